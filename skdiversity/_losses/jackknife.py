"""An interval for a score that has no formula here, from calls to its scorer."""

import warnings

import numpy as np

from .._utils.validation import Array
from .estimate import Estimate, Units
from .formulas import average_precision
from .replay import RESPONSES
from .scorers import OutputsByMethod, score, takes_weights
from .targets import Targets
from .ties import even_guess

# The jackknife is not valid for these scores, because they are not smooth.
_NOT_SMOOTH = "neg_max_error", "neg_median_absolute_error"


def jackknife(responses: OutputsByMethod, targets: Targets, units: Units) -> Estimate:
    """Leave out each block of rows in turn. `units` has the weights to use."""
    scoring = targets.scoring
    source, responses, part = _resolve_ties(responses, targets)
    y, block = targets.y[source], targets.row_block[source]
    weight = units.share[source] * part / units.share.max()

    precision = None
    if scoring.key == "average_precision" and np.array_equal(targets.codes, y == 1):
        scores = next(responses[r] for r in scoring.responses if r in responses)
        precision = average_precision(scores.reshape(len(y), -1)[:, -1], y == 1)

    def loss_on(rows: Array) -> float:
        if precision is not None:
            return 1 - precision(weight * rows)
        some = {name: values[rows] for name, values in responses.items()}
        weights = None if (weight[rows] == 1).all() else weight[rows]
        return scoring.best_score - score(
            scoring.scorer, some, targets.classes, y[rows], weights
        )

    blocks = Units(np.bincount(targets.row_block, units.share))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            value = loss_on(weight > 0) if units.count else np.nan
        except AttributeError as error:
            raise ValueError(
                f"scoring asks for more than the model gives: {error}"
            ) from error
        try:
            kept = ((weight > 0) & (block != b) for b in range(len(blocks.share)))
            without = np.array(list(map(loss_on, kept)))
        except ValueError:  # as where a block holds all of a class
            without = np.full(len(blocks.share), np.nan)
    deviations = (value - without) * (1 - blocks.share)
    deviations -= blocks.share * deviations.sum()
    is_stable = np.isfinite(deviations).all() and scoring.key not in _NOT_SMOOTH
    # A score on labels may not vary at all until one more sample of a rare class is
    # wrong.
    step = 0.0
    if targets.classes is not None and scoring.best_score and not scoring.is_on_scores:
        step = 0.5 / (targets.rarest * max(1, targets.n_classes / 2))
    return Estimate(
        value,
        np.nan_to_num(deviations),
        blocks,
        bounds=(scoring.least_loss, np.inf),
        unseen=(step, step),
        doubt=None if is_stable else "unstable score",
    )


def _resolve_ties(
    responses: OutputsByMethod, targets: Targets
) -> tuple[Array, OutputsByMethod, Array]:
    """Resolve ties; return each new row's source row, responses and weight.

    A tied row becomes one row per tied class. If the scorer takes no weights, one of
    the tied classes is drawn at random instead.
    """
    rows, tied, classes = (
        np.arange(len(targets.y)),
        responses.get("tied"),
        targets.classes,
    )
    responses = {name: responses[name] for name in responses.keys() & RESPONSES}
    if tied is None or classes is None or "predict" not in targets.scoring.responses:
        return rows, responses, np.ones(len(rows))
    if takes_weights(targets.scoring.scorer):
        rows, guess = np.nonzero(tied)
        part = even_guess(tied)[rows, guess]
    else:
        # Draws follow the order in which classes first occur, so renaming them changes
        # nothing.
        first = np.full(len(classes) + 1, len(rows))
        np.minimum.at(first, targets.codes, rows)
        draws = np.random.RandomState(targets.seed).rand(*tied.shape) + 1
        rank = np.argsort(np.argsort(first[:-1], kind="stable"))
        guess, part = (draws[:, rank] * tied).argmax(axis=1), np.ones(len(rows))
    responses = {name: values[rows] for name, values in responses.items()}
    return rows, responses | {"predict": classes[guess]}, part
