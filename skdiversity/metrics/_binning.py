"""Bin the members' errors or outputs into integer codes."""

from typing import Any

import numpy as np

from .._data.predictions import Predictions
from .._utils.arrays import distinct_labels, has_fractions, row_blocks
from .._utils.validation import Array, check_integer, check_real
from ._counts import MAX_BINS, Binned


def check_error_bins(delta: Any, n_bins: Any, max_error: Any) -> Array | None:
    """Validate the arguments, and return the inner edges of the error bins.

    The result is None for labels, and if the edges depend on a `max_error` that was not
    given.
    """
    n_bins = check_integer("n_bins", n_bins, 2, MAX_BINS)
    if max_error is not None:
        check_real("max_error", max_error, 0, ends="()")
    if delta is None:
        if n_bins > 2:
            raise ValueError(
                f"n_bins={n_bins} needs delta: a label is only right or wrong. Pass "
                "delta for real outputs, or leave n_bins at 2."
            )
        return None
    if np.ndim(delta) > 0:
        edges = np.array([check_real("delta", edge, 0, ends="()") for edge in delta])
        if not 0 < len(edges) < MAX_BINS or (np.diff(edges) <= 0).any():
            raise ValueError(
                f"delta as a sequence must hold 1 to {MAX_BINS - 1} increasing bin "
                f"edges, got {delta!r}."
            )
        if n_bins not in (2, len(edges) + 1):
            raise ValueError(
                f"delta gives {len(edges) + 1} bins, but n_bins={n_bins}. Leave n_bins "
                "out."
            )
        return edges
    delta = check_real("delta", delta, 0, ends="()")
    if n_bins == 2:
        return np.array([delta])
    if max_error is None:
        return None
    if max_error <= delta:
        raise ValueError(f"max_error must exceed delta={delta}, got {max_error}.")
    return np.linspace(delta, max_error, n_bins)[:-1]


def require_fixed_edges(delta: Any, n_bins: Any, max_error: Any) -> None:
    """Raise if the bin edges would depend on the samples."""
    if check_error_bins(delta, n_bins, max_error) is None and delta is not None:
        raise ValueError(
            f"n_bins={n_bins} needs max_error here, so that all values share one set "
            "of bin edges. Pass max_error, or all the edges as delta."
        )


def _absolute_errors(y_true: Array, y_pred: Array, rows: slice) -> Array:
    difference = np.subtract(y_true[rows], y_pred[rows], dtype=np.float64)
    return np.abs(difference, out=difference)


def greatest_error(predictions: Predictions) -> float:
    """The greatest absolute error of any member."""
    y_true, y_pred = predictions.targets(), predictions.numbers("delta")
    answered = predictions.answered
    return max(
        _absolute_errors(y_true, y_pred, rows).max(
            initial=0, where=True if answered is None else answered[rows]
        )
        for rows in row_blocks(*y_pred.shape)
    )


def _digitize(values: Array, edges: Array) -> Array:
    if len(edges) > 32:
        return np.searchsorted(edges, values, side="right")
    # A few vectorised comparisons beat a binary search for each value.
    return sum(((values >= e).view(np.uint8) for e in edges), np.zeros((), np.uint8))


def bin_errors(
    predictions: Predictions,
    *,
    delta: Any = None,
    n_bins: int = 2,
    max_error: float | None = None,
) -> Binned:
    """Bin each prediction by the size of its error. Bin 0 means correct."""
    edges = check_error_bins(delta, n_bins, max_error)
    y_true = predictions.targets()
    if delta is None and predictions.task == "bits":
        edges = np.array([0.5]) if predictions.y_pred.dtype.kind == "f" else None
    if delta is None and edges is None:
        return _binned(_mismatches(predictions), 2, predictions, are_errors=True)
    y_pred = predictions.numbers("delta")
    if edges is None:
        top = max(delta, greatest_error(predictions))
        edges = np.linspace(delta, top, n_bins)[:-1]
    codes = np.empty(y_pred.shape, dtype=np.min_scalar_type(len(edges)))
    for rows in row_blocks(*y_pred.shape):
        codes[rows] = _digitize(_absolute_errors(y_true, y_pred, rows), edges)
    return _binned(codes, len(edges) + 1, predictions, are_errors=True)


def _binned(
    codes: Array, n_bins: int, predictions: Predictions, *, are_errors: bool = False
) -> Binned:
    """Wrap codes with the table's weights and gaps. Failures go in the last bin."""
    if (failed := predictions.failed) is not None:
        codes = codes.astype(np.min_scalar_type(n_bins - 1), copy=False)
        codes[failed] = n_bins - 1
    asked = predictions.asked
    if asked is not None:
        codes *= asked
    weight, names, groups = predictions.weight, predictions.names, predictions.groups
    # Row order is checked only for errors: outputs follow y, so they are expected to be
    # ordered if the rows are sorted by y.
    source = predictions if are_errors else None
    return Binned(codes, n_bins, weight, names, {}, asked, groups, source)


def right_or_wrong(predictions: Predictions, *, delta: Any = None) -> Binned:
    """Code 0 is right and code 1 is wrong."""
    edges = check_error_bins(delta, 2, None)
    return bin_errors(predictions, delta=None if edges is None else edges[0])


def _mismatches(predictions: Predictions) -> Array:
    y_true, y_pred = predictions.targets(), predictions.answers()
    is_open = predictions.answer_kind == "open"
    if not is_open and (has_fractions(y_true) or has_fractions(y_pred)):
        raise ValueError(
            "y_true or y_pred holds real numbers, not labels. Pass delta, the least "
            'absolute difference that counts as an error, or labels="open" if only the '
            "exact answer is right."
        )
    return (y_pred != y_true).view(np.uint8)


def bin_outputs(
    predictions: Predictions,
    *,
    n_bins: int | None = None,
    output_range: tuple[float, float] | None = None,
) -> Binned:
    """One code for each label, or `n_bins` of equal width over the outputs.

    A failure to answer is an output of its own.
    """
    any_failed = predictions.failed is not None
    if n_bins is None:
        y_pred = predictions.answers()
        if has_fractions(y_pred):
            raise ValueError("y_pred holds real numbers, not labels. Pass n_bins.")
        present = predictions.answered
        labels = distinct_labels(
            y_pred if present is None or not present.any() else y_pred[present]
        )
        codes = predictions.encode_answers(labels)
        return _binned(codes, len(labels) + any_failed, predictions)
    n_bins = check_integer("n_bins", n_bins, 2, MAX_BINS)
    y_pred = predictions.numbers("n_bins")
    if output_range is None:
        outputs = (
            y_pred if predictions.answered is None else y_pred[predictions.answered]
        )
        low, high = float(outputs.min()), float(outputs.max())
    elif np.shape(output_range) == (2,):
        low = check_real("output_range[0]", output_range[0], -np.inf)
        high = check_real("output_range[1]", output_range[1], low)
    else:
        raise ValueError(f"output_range must be (low, high), got {output_range!r}.")
    edges = np.linspace(low, high, n_bins + 1)[1:-1]
    codes = np.empty(y_pred.shape, dtype=np.min_scalar_type(n_bins - 1))
    for rows in row_blocks(*y_pred.shape):
        codes[rows] = _digitize(y_pred[rows].astype(np.float64), edges)
    return _binned(codes, n_bins + any_failed, predictions)
