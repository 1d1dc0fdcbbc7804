"""How far do the members agree, where nobody knows the truth?"""

from dataclasses import replace
from typing import Any

import numpy as np

from ...._data.answers import SparseAnswers
from ...._data.predictions import Predictions
from ...._losses.estimate import MIN_UNITS, Estimate, Interval, Units
from ...._utils.arrays import family
from ...._utils.validation import Array
from ....metrics._alpha import Disagreement, on_scale
from ....metrics._evaluation import Evaluation, matrix_of
from ....metrics._real import concordance
from ....metrics._registry import MEASURES
from ....metrics._warnings import UndefinedError
from .types import Agreement, NearCopy

# Near copies have this kappa or more, and are shown to have more than the second.
_NEAR_COPY, _AT_LEAST = 0.9, 0.75
_MAX_LISTED, _MAX_TESTED = 10, 200


def how_much_agreement(
    table: Predictions, asked: str | None
) -> tuple[Agreement, Array]:
    """The findings, and Cohen's kappa of each pair, with NaN where it is undefined.

    For real numbers, Lin's concordance takes its place, which is the kappa of squared
    differences. Nothing is drawn at random. `asked` is the caller's level of alpha.
    """
    table = table.usable_rows().with_both_classes()
    if table.y_pred.ndim == 3 and table.labels is None:
        table = replace(table, labels=np.arange(table.y_pred.shape[2]))
    elif table.task == "margins" and table.y_pred.ndim == 2:
        table = replace(table, y_pred=table.y_pred > 0)
    level = "interval" if table.task == "regression" else "nominal"
    evaluation = Evaluation(table, {})
    if level == "nominal":
        data = evaluation.data("binned_outputs")
        values, kappa = data.codes, matrix_of(MEASURES["label_kappa"], data, {})
    else:
        table.refuse_failures("size")
        data = evaluation.data("real_outputs")
        values, kappa = data.outputs, concordance(data)
    answers = SparseAnswers.of(values, data.asked)
    units = Units.of(answers.n_rows, table.weight, table.groups)
    ordinal = None
    try:
        scaled = answers if asked in (None, "nominal") else _on_scale(table, asked)
        alpha, why_not = _alpha(scaled, units, asked or level), None
        if asked is None and (ratings := _ratings(table, answers)) is not None:
            ordinal = _alpha(ratings, units, "ordinal")
    except UndefinedError as error:
        alpha, why_not = None, str(error)
    pairs = np.triu(~np.isnan(kappa), 1)
    shared = np.ones(kappa.shape)
    if data.overlap is not None:
        shared = data.overlap.weight
        # On few samples a kappa is too low on average.
        pairs &= data.overlap.count >= min(2 * MIN_UNITS, answers.n_rows / 2)
    mean = np.average(kappa[pairs], weights=shared[pairs]) if pairs.any() else None
    findings: Agreement = {
        "level": asked or level,
        "ordinal_alpha": ordinal,
        "are_real": level == "interval",
        "alpha": alpha,
        "why_not": why_not,
        "n_compared": int(np.count_nonzero(answers.sizes > 1)),
        "answers_per_sample": float(units.share @ answers.sizes),
        "mean_kappa": None if mean is None else float(mean),
        "n_pairs": int(pairs.sum()),
        "near_copies": _near_copies(table, values, kappa, shared, units, level),
    }
    return findings, kappa


def _on_scale(table: Predictions, level: Any) -> SparseAnswers:
    return SparseAnswers.of(on_scale(table, level).answers(), table.answered)


def _ratings(table: Predictions, answers: SparseAnswers) -> SparseAnswers | None:
    """The answers as numbers, if they are three or more whole ones."""
    if table.task != "labels" or table.answer_kind != "classes":
        return None
    if table.failed is not None or len(np.unique(answers.codes)) < 3:
        return None
    numbers = SparseAnswers.of(table.y_pred, table.answered)
    values = table.decode(numbers.codes)
    return replace(numbers, codes=values) if family(values) == "numbers" else None


def _alpha(answers: SparseAnswers, units: Units, level: str) -> Interval:
    """Alpha on the samples with two answers, with the delta method's interval."""
    parts = Disagreement.of(answers, units.share, level)
    units = units.weighted(parts.sizes > 1)
    size, observed, expected = (
        units.share @ terms for terms in (parts.sizes, parts.observed, parts.expected)
    )
    # Each answer enters the expected disagreement on both sides of a pair.
    chance_terms = 2 * parts.expected - parts.sizes * expected / size
    influence = (observed / expected * chance_terms - parts.observed) / expected
    estimate = units.linear(parts.alpha, influence)
    if level != "nominal":
        step = 1 / units.count
        return estimate.within(-1, 1, (step, 0)).interval()
    # An unseen sample may hold a dissenting answer, or agreement on a rare label.
    step = 1 / (units.count * expected)
    up = step * (1 - max(parts.alpha, 0))
    estimate = estimate.within(-1, 1, (step, up))
    if units.count * estimate.rows_per_unit * expected < 2 * MIN_UNITS:
        estimate = estimate.withheld("rare class")
    return estimate.interval()


def _near_copies(
    table: Predictions,
    values: Array,
    kappa: Array,
    shared: Array,
    units: Units,
    level: str,
) -> list[NearCopy]:
    """The pairs whose high kappa holds after allowing for the number of pairs."""
    n_pairs = np.count_nonzero(np.triu(~np.isnan(kappa), 1))
    first, second = np.nonzero(np.triu(kappa >= _NEAR_COPY, 1))
    best_known = np.argsort(-shared[first, second], kind="stable")[:_MAX_TESTED]
    copies: list[NearCopy] = []
    for i, j in zip(first[best_known], second[best_known]):
        both = np.ones(len(values), bool)
        if table.asked is not None:
            both = table.asked[:, i] & table.asked[:, j]
        pair, some = values[:, [i, j]][both], units.take(both)
        if _beyond_the_least(pair, some, level).exceeds_zero(n_pairs / 2):
            copies.append(
                {
                    "names": sorted([table.names[i], table.names[j]]),
                    "kappa": float(kappa[i, j]),
                    "identical": bool((pair[:, 0] == pair[:, 1]).all()),
                    "n_shared": len(pair),
                }
            )
    copies.sort(key=lambda copy: (-round(copy["kappa"], 9), copy["names"]))
    return copies[:_MAX_LISTED]


def _beyond_the_least(pair: Array, units: Units, level: str) -> Estimate:
    """How much less two members differ than they would with the least kappa."""
    if level == "interval":
        first, second = (pair - units.share @ pair).T
        by_chance = first**2 + second**2 + (units.share @ np.diff(pair)[:, 0]) ** 2
        return units.mean((1 - _AT_LEAST) * by_chance - np.diff(pair)[:, 0] ** 2)
    first, second = (np.bincount(c, units.share, int(pair.max()) + 1) for c in pair.T)
    by_chance = units.mean(1 - (first[pair[:, 1]] + second[pair[:, 0]]) / 2)
    return by_chance.times(1 - _AT_LEAST) - units.rate(1.0 * (pair[:, 0] != pair[:, 1]))
