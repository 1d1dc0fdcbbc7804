"""The findings on one plain model: which others fail elsewhere, and a blend of them."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from ..._data.task import TASKS
from ..._utils.validation import Array
from ...members import MemberOutputs
from ...members._cross_fit import CrossFit
from ...members._pool import regresses
from ...members._subsets import answering_as, of_member
from ...metrics._registry import MEASURES
from .findings.candidates import Recorded, fit_candidates, record_on_folds
from .findings.member_losses import MemberLosses
from .findings.new_members import free_name
from .findings.remedies import recommend, why_too_little
from .findings.remedy_folds import RemedyFolds, Tried
from .findings.types import Options, take_doubts
from .reading import read_losses
from .render.code import one_model_code
from .render.one_model import ONE_MODEL, summarize

_SIZES = 2, 3, 4, 6


def _pool(cross: CrossFit, recorded: dict[str, Recorded], wanted: Any) -> MemberOutputs:
    """The model and the candidates as members, with the model's answer as today's."""
    renamed = [
        [replace(member, name=name) for member in each.folds]
        for name, each in recorded.items()
    ]
    return answering_as(cross.join(renamed, wanted), 0)


def _blends(fitter: RemedyFolds) -> tuple[list[Tried], Tried | None]:
    """Blends of growing size, and the smallest of the best if it beats the model."""
    if fitter.ensemble.has_few_rows_for(fitter.ensemble.size):
        return [], None
    sizes = [size for size in _SIZES if size < fitter.ensemble.size]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tried = [t for t in fitter.combiners([], sizes) if not t.is_constant]
    chosen = recommend(tried)
    if chosen is not None:
        chosen.kept = fitter.members_kept(chosen)
        # The printed blend needs two members.
        chosen.kept[int(chosen.kept[0])] |= chosen.kept.sum() < 2
    return tried, chosen


def _member_rows(
    losses: MemberLosses, tested: Array | None, correlation: Array, seconds: Array
) -> list[dict[str, Any]]:
    rows = []
    for member, name in enumerate(losses.names):
        loss, alike = losses.alone.get(member), float(correlation[0, member])
        if loss is not None and tested is not None:
            own = of_member(losses.outputs, member)
            loss = losses.loss.on(tested).estimate(
                {k: v[tested] for k, v in own.items()}
            )
        rows.append(
            {
                "name": name,
                "loss": None if loss is None else loss.interval(),
                "correlation": alike if np.isfinite(alike) else None,
                "seconds": seconds[member].tolist(),
            }
        )
    return rows


def assemble_one_model(
    cross: CrossFit, options: Options, candidates: Any
) -> tuple[dict[str, Any], Array]:
    """The findings, and the correlations of the model's and the candidates' errors."""
    classify = not regresses(options.model)
    wanted = list(TASKS) if classify else []
    own, _ = record_on_folds(
        [("model", options.model)],
        cross,
        may_fail=False,
        is_timed=True,
        responses=wanted,
    )
    kind = "classifier" if classify else "regressor"
    found = fit_candidates(candidates, cross, kind, is_timed=True)
    if not found.tables:
        raise ValueError(f"None of the candidates could be fitted: {found.failed}")
    keys = {free_name(name, ["model"]): name for name in found.recorded}
    recorded = own | {name: found.recorded[k] for name, k in keys.items()}
    options = replace(options, candidates=found)
    reading = read_losses(_pool(cross, recorded, wanted), options)
    losses, blocks = reading.losses, reading.blocks
    measure = MEASURES["correlation" if classify else "residual_correlation"]
    correlation = reading.evaluation.matrix(measure, warn=False)
    seconds = np.array([each.seconds for each in recorded.values()])

    fitter = RemedyFolds(
        losses, options.splits, np.random.RandomState(reading.seeds[4]), reading.form
    )
    outcome = why_too_little(losses, fitter, blocks is not None)
    tried, chosen = ([], None) if outcome else _blends(fitter)
    remedies = [
        {
            "name": t.name,
            "members": [losses.names[member] for member in np.flatnonzero(t.kept)],
            "loss": t.loss.interval(),
            "gain": t.gain.interval(),
            "seconds": seconds[t.kept].sum(axis=0).tolist(),
            "recommended": t is chosen,
        }
        for t in tried
    ]
    code = None
    if chosen is not None:
        kept = {
            losses.names[i]: keys.get(losses.names[i])
            for i in np.flatnonzero(chosen.kept)
        }
        code = one_model_code(kept, options, not classify, losses.loss.scoring.argument)
    doubts = {"ordered rows": blocks is not None, "later rows": options.splits}
    findings: dict[str, Any] = {
        "kind": ONE_MODEL,
        "n_samples": len(losses.errors),
        "n_groups": None
        if cross.samples.units is None
        else int(cross.samples.units.max()) + 1,
        "n_copies": options.n_copies,
        "n_blocks": None if blocks is None else int(blocks.max()) + 1,
        "n_members": losses.size,
        "member_word": "model",
        "loss": losses.loss.scoring.loss_name,
        "scoring": options.scoring if isinstance(options.scoring, str) else None,
        # All losses are on the rows that the blends were scored on.
        "model_loss": (fitter.today if tried else losses.whole).interval(),
        "members": _member_rows(
            losses, fitter.tested if tried else None, correlation, seconds
        ),
        "remedies": remedies,
        "outcome": "helps" if chosen else "cannot tell" if tried else "too few samples",
        "code": code,
        "failed_candidates": found.failed,
        "notes": [note for note, holds in doubts.items() if holds],
    }
    findings["notes"] += sorted(take_doubts(findings))
    findings["summary"] = summarize(findings)
    findings["advice"] = [findings["summary"], *filter(None, [code])]
    return findings, correlation
