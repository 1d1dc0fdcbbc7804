"""Pairwise matrices from predictions that never sit in memory together."""

from collections.abc import Sized
from copy import copy
from typing import Any

from numpy.typing import ArrayLike

from .._data.containers import MISSING
from .._data.names import find_names, same_names
from .._utils.arrays import NoSamplesError, column_names
from .._utils.persistence import Versioned
from .._utils.validation import (
    Array,
    abbreviate,
    check_choice,
    check_limit,
    check_parameter_names,
)
from ._binning import bin_errors, check_error_bins, require_fixed_edges
from ._counts import MAX_PRODUCT_COLUMNS, Cooccurrence
from ._evaluation import matrix_of
from ._input import read_predictions
from ._registry import ERROR_INPUTS, MEASURES, Measure, get_measure, keywords
from ._warnings import warn_undefined


def _are_named(counts: Cooccurrence) -> bool:
    size = len(counts.names)
    numbered = set(counts.names) == set(map(str, range(size)))
    return not numbered and counts.names != column_names(None, size)


class PairwiseCounts(Versioned):
    """Count how pairs of members err, batch by batch, in constant memory.

    Counts add up with ``a + b`` or ``sum``, and they pickle, so batches may lie on
    several machines. They are exact up to 2**53 samples.

    Parameters
    ----------
    delta, n_bins, max_error
        As in :func:`mutual_information_error`. Over two bins need `max_error`, so
        that all batches share their edges.
    missing : {"raise", "skip", "wrong"}, default="raise"
        As in :func:`diversity_score`.

    Attributes
    ----------
    n_samples : float
        The number of samples so far, or their weight.

    Examples
    --------
    >>> from skdiversity.metrics import PairwiseCounts
    >>> here = PairwiseCounts().update([0, 1], [[1, 1], [1, 1]])
    >>> there = PairwiseCounts().update([0, 1], [[0, 1], [1, 1]])
    >>> (here + there).pairwise("double_fault")
    array([[0.25, 0.25],
           [0.25, 0.5 ]])
    """

    def __init__(
        self,
        *,
        delta: ArrayLike | None = None,
        n_bins: int = 2,
        max_error: float | None = None,
        missing: str = "raise",
    ) -> None:
        check_choice("missing", missing, MISSING)
        self.missing = missing
        require_fixed_edges(delta, n_bins, max_error)
        self.delta, self.n_bins, self.max_error = delta, n_bins, max_error
        edges = check_error_bins(delta, n_bins, max_error)
        self._edges = None if edges is None else edges.tolist()
        self._counts: Cooccurrence | None = None

    @property
    def n_samples(self) -> float:
        return 0 if self._counts is None else self._counts.total

    def update(
        self,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        missing: str | None = None,
        labels: ArrayLike | str | None = None,
    ) -> "PairwiseCounts":
        """Add a batch, of the shapes that :func:`pairwise_diversity` takes.

        Every batch has the same members, matched by name if they have names; an
        empty one adds nothing. `missing` overrides that of the counts, and `labels` is
        as in :func:`diversity_score`. Returns the counts themselves.
        """
        if all(isinstance(p, Sized) and len(p) == 0 for p in (y_true, y_pred)):
            return self
        try:
            batch = read_predictions(
                y_true,
                y_pred,
                sample_weight,
                labels,
                missing=self.missing if missing is None else missing,
                delta=self.delta,
                as_numbers=True,
            )
        except NoSamplesError:
            return self
        classes = [0, 1] if batch.labels is None else batch.labels.tolist()
        if batch.task == "bits" and classes != [0, 1]:
            raise ValueError(
                "With one probability from each member, y_true must be 0 or 1 here, "
                f"since a batch may lack a class. Pass y_true == {classes[1]!r}."
            )
        check_limit(
            "Members x (bins - 1) in PairwiseCounts",
            len(batch.names) * len(self._edges or [0]),
            MAX_PRODUCT_COLUMNS,
            "Use fewer bins, or a random subset of the members.",
        )
        self._add(bin_errors(batch, delta=self._edges).cooccurrence)
        return self

    def _add(self, new: Cooccurrence | None) -> None:
        old = self._counts
        if old is None or new is None:
            self._counts = old or new
            return
        if same_names(old.names, new.names):
            new = new.take_members(find_names(old.names, new.names) or [])
        elif new.names != old.names and (
            len(new.names) != len(old.names) or (_are_named(old) and _are_named(new))
        ):
            raise ValueError(
                f"y_pred must have the same {len(old.names)} members in every batch: "
                f"{abbreviate(old.names)}; got {len(new.names)}: "
                f"{abbreviate(new.names)}."
            )
        self._counts = (
            new + old if _are_named(new) and not _are_named(old) else old + new
        )

    def __add__(self, other: "PairwiseCounts") -> "PairwiseCounts":
        if not isinstance(other, PairwiseCounts):
            return NotImplemented
        if self._edges != other._edges:
            raise ValueError(
                "Counts add up only under the same delta, n_bins and max_error; got "
                f"the edges {self._edges} and {other._edges}."
            )
        total = copy(self)
        total._add(other._counts)
        return total

    def __radd__(self, other: Any) -> "PairwiseCounts":
        # sum() starts from 0.
        return copy(self) if isinstance(other, int) and other == 0 else NotImplemented

    def pairwise(self, measure: str | Measure = "I_E", **params: Any) -> Array:
        """The matrix that :func:`pairwise_diversity` gives on all batches at once.

        `measure` is a built-in one on binned errors or on right or wrong. ``"I_E"``
        and ``"I_SE"`` take ``normalize``.
        """
        measure = get_measure(measure)
        valid = [m for m in MEASURES.values() if m.matrix and m.input in ERROR_INPUTS]
        if measure not in valid:
            raise ValueError(
                f"measure must be one of {', '.join(m.name for m in valid)}, which "
                f"follow from counts of errors; got {measure.name!r}."
            )
        taken = sorted(keywords(measure.function(pairwise=True)))
        check_parameter_names(params, taken, f"{measure.name} here")
        counts = self._counts
        if counts is None:
            raise ValueError("There are no samples yet; call update first.")
        if measure.input == "right_or_wrong":
            counts = counts.right_or_wrong()
        matrix = matrix_of(measure, counts, params)
        warn_undefined(matrix, counts.names, measure.name)
        return matrix

    def __repr__(self) -> str:
        return f"<PairwiseCounts of {self.n_samples:,.0f} samples>"
