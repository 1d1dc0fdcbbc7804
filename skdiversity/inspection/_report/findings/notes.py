"""How the samples and the model were read, as short codes."""

from typing import Any

import numpy as np

from .member_losses import MemberLosses
from .types import Note, Options


def notes_on(losses: MemberLosses, options: Options) -> list[Note]:
    outputs = losses.outputs
    is_table, is_classifier = not options.has_model, outputs.kind == "classifier"
    splits = options.splits
    tested = None if splits is None else np.concatenate([test for _, test in splits])
    applies: dict[Note, Any] = {
        "learned": outputs.origin == "learned",
        "boosted": outputs.origin == "boosted",
        "out of bag": options.is_oob,
        "skipped": losses.asked is not None and not options.is_oob,
        "cut": is_classifier
        and losses.has_probabilities
        and (is_table or losses.loss.scoring.is_on_scores),
        "shifted decision": is_classifier
        and losses.loss.n_classes > 2
        and losses.loss.scoring.shifts_decision,
        "unscored": len(losses.alone) < np.count_nonzero(losses.asked_share),
        "later rows": tested is not None
        and (not is_table or len(set(tested)) < len(losses.errors)),
    }
    return [note for note, holds in applies.items() if holds]
