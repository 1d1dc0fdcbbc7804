"""From a table of outputs to its losses, with the rows' order allowed for."""

from dataclasses import replace
from typing import NamedTuple

from sklearn.utils import check_random_state

from ..._data.task import TASKS
from ..._losses.loss import Loss
from ..._losses.row_order import ordered_blocks
from ..._losses.scoring import Scoring
from ..._utils.fitting import MAX_SEED
from ..._utils.validation import Array
from ...members import MemberOutputs
from ...members._libraries.quirks import has_a_shape
from ...members._outputs import with_answers
from ...members._subsets import precision_of
from ...metrics._counts import check_matrix_size
from ...metrics._evaluation import Evaluation
from .findings.dependence import errors_of
from .findings.member_losses import MemberLosses
from .findings.remedy_folds import BlendForm
from .findings.types import (
    Options,
)


class Reading(NamedTuple):
    losses: MemberLosses
    evaluation: Evaluation
    #: Each row's block, where the rows are in order.
    blocks: Array | None
    #: Whether only the ids of a log's items put them in order.
    has_ordered_items: bool
    seeds: Array
    form: BlendForm


def read_losses(outputs: MemberOutputs, options: Options) -> Reading:
    check_matrix_size(len(outputs.names))
    # The measures get the table as it came, and so equal those of the functions.
    evaluation = Evaluation.of_model(outputs.table, options.params)
    groups, blocks = outputs.table.groups, ordered_blocks(outputs.table)
    has_ordered_items = blocks is not None and options.is_log and options.splits is None
    blocks = None if has_ordered_items else blocks
    in_time_order = options.has_model and options.splits is not None
    form = BlendForm(
        groups, blocks is not None, in_time_order, has_a_shape(options.model)
    )
    if blocks is not None:
        outputs = with_answers(outputs, replace(outputs.table, groups=blocks))
    table, is_regression = outputs.table, outputs.classes is None
    # Each part draws from its own stream, so that leaving one out changes no other.
    seeds = check_random_state(evaluation.params.get("random_state", 0)).randint(
        MAX_SEED, size=5
    )
    assert outputs.target is not None
    scoring = Scoring.of(options.scoring, outputs.classes)
    if table.answer_kind != "classes" and scoring.key != "accuracy":
        raise ValueError(
            f'With labels="{table.answer_kind}" an answer is only right or wrong, so '
            f'scoring must be None or "accuracy"; got {options.scoring!r}.'
        )
    if outputs.kind != "separate outputs":
        scoring.check()
    eps = precision_of(outputs)
    loss = Loss.of(
        scoring, outputs.target, table.weight, table.groups, seed=seeds[0], eps=eps
    )
    methods = [method for method in TASKS if hasattr(options.model, method)]
    losses = MemberLosses(outputs, loss, errors_of(evaluation, is_regression), methods)
    return Reading(losses, evaluation, blocks, has_ordered_items, seeds, form)
