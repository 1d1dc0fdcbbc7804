"""How many independent members these are worth, under the user's scoring."""

from typing import NamedTuple

import numpy as np

from ...._losses.ranks import ranks_within
from ...._utils.validation import Array
from .correlation import correlation_matrix, effective_members, mean_correlation
from .member_losses import MemberLosses
from .ranks import true_class_scores
from .types import Basis, Errors, Worth


class Likeness(NamedTuple):
    """What the members are compared on."""

    basis: Basis
    #: Errors of 0 or 1, residuals, or the ranks of the scores within each class.
    values: Array
    #: What they come from, to tell members that are identical.
    responses: Array
    #: Each pair's correlation of the values.
    matrix: Array


def likeness(ensemble: MemberLosses, error_correlation: Array) -> Likeness:
    """Compare the members on scores if the scoring reads those, or else on errors."""
    table, loss = ensemble.outputs.table, ensemble.loss
    scores = None
    if ensemble.outputs.kind == "classifier" and loss.scoring.is_on_scores:
        scores = true_class_scores(table, loss)
    if scores is None:
        basis: Basis = "residuals" if loss.classes is None else "errors"
        return Likeness(basis, ensemble.errors, table.y_pred, error_correlation)
    ranks = np.empty(scores.shape, np.float32, order="F")
    for member, column in enumerate(scores.T):
        weight = table.weight
        if table.answered is not None:
            weight = loss.units.share * table.answered[:, member]
        ranks[:, member] = ranks_within(column, loss.codes, weight)
    matrix = correlation_matrix(ranks, table.answered, loss.units)
    return Likeness("scores", ranks, scores, matrix)


def how_much_worth(
    ensemble: MemberLosses, alike: Likeness, counted: Array, errors: Errors
) -> Worth:
    """Kish's number for the `counted` members. `errors` describes those of all."""
    values, asked = alike.values, ensemble.asked
    if alike.basis == "scores":
        asked = ensemble.answered
    if not counted.all():
        values, asked = values[:, counted], None if asked is None else asked[:, counted]
    shares, is_centred = ensemble.asked_share[counted], alike.basis != "residuals"
    varies = (np.diag(alike.matrix) > 0)[counted] if is_centred else values.any(axis=0)
    correlation = None
    # Where most pairs have no correlation, the few that do cannot speak for them.
    if _pair_weight(shares[varies]) >= _pair_weight(shares) / 2 > 0:
        if alike.basis == "errors" and counted.all():
            correlation = errors["correlation"]
        elif estimate := mean_correlation(
            values,
            asked,
            ensemble.loss.units,
            alike.basis == "errors",
            centre=is_centred,
        ):
            correlation = estimate.interval()
    return {
        "worth": effective_members(correlation, float(shares.sum())),
        "worth_basis": alike.basis,
        "worth_correlation": correlation,
        "worth_of": float(shares.sum()),
    }


def _pair_weight(shares: Array) -> float:
    return float(shares.sum() ** 2 - shares @ shares)
