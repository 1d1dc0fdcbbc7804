"""Pairwise matrices from batches of predictions, in constant memory."""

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
    """Accumulate the joint errors of every pair of members, batch by batch.

    Use it when the predictions do not fit in memory. It keeps only a contingency table
    for each pair of members, so its size does not grow with the number of samples.
    Counts can be pickled and added with ``a + b`` or ``sum``, so batches can be counted
    on different machines. They are exact up to 2**53 samples.

    Read more in the :doc:`User Guide </guide/large_data>`.

    Parameters
    ----------
    delta : float or sequence of float, default=None
        Smallest absolute difference that counts as an error, for real outputs: a
        prediction is wrong if ``abs(y_true - y_pred) >= delta``. An increasing sequence
        gives all the inner bin edges. Leave it at None for labels of any type, where
        any mismatch is an error.
    n_bins : int, default=2
        Number of bins for the size of an error. Bin 0 is ``[0, delta)`` and means
        correct. The others have equal width up to `max_error`, and the last also takes
        larger errors. More than two bins require `delta`.
    max_error : float, default=None
        Upper end of the binned range. It is required with more than two bins, unless
        `delta` lists the edges, so that all batches use the same edges.
    missing : {"raise", "skip", "wrong"}, default="raise"
        How to treat NaN, None or ``pd.NA`` in `y_pred`. See :ref:`missing`.

        - "raise": raise an error.
        - "skip": the member was not asked, so it makes no error.
        - "wrong": the member failed to answer, which counts as an error.

    Attributes
    ----------
    n_samples : float
        Number of samples counted so far, or their total weight.

    See Also
    --------
    pairwise_diversity : Compute the same matrices from all predictions at once.

    Examples
    --------
    >>> from skdiversity.metrics import PairwiseCounts
    >>> first = PairwiseCounts().update([0, 1], [[1, 1], [1, 1]])
    >>> second = PairwiseCounts().update([0, 1], [[0, 1], [1, 1]])
    >>> (first + second).pairwise("double_fault")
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
        """Number of samples counted so far, or their total weight."""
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
        """Add a batch of predictions to the counts.

        Every batch must have the same members, which are matched by name if they have
        names. An empty batch adds nothing.

        Parameters
        ----------
        y_true : array-like of shape (n_samples,) or (n_samples, n_members)
            True targets of the batch. With one probability per member, they must be 0
            or 1.
        y_pred : array-like of shape (n_samples, n_members[, n_classes])
            Each member's predicted labels, real outputs or class probabilities.
        sample_weight : array-like of shape (n_samples,), default=None
            Sample weights. If None, all samples have equal weight.
        missing : {"raise", "skip", "wrong"}, default=None
            How to treat missing predictions in this batch. If None, the value given to
            the constructor is used.
        labels : array-like of shape (n_classes,), "open" or "correct", default=None
            The classes, in the order of any probability columns; each member's most
            probable class is then its prediction. If None, they are the sorted classes
            of `y_true`. Use "open" if the possible answers differ by sample and are
            only compared for equality, even if they are numbers. Use "correct", with
            None as `y_true`, if `y_pred` holds 1 for right and 0 for wrong.

        Returns
        -------
        self : PairwiseCounts
            The updated counts.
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
                "Counts can be added only if they have the same delta, n_bins and "
                f"max_error; got the edges {self._edges} and {other._edges}."
            )
        total = copy(self)
        total._add(other._counts)
        return total

    def __radd__(self, other: Any) -> "PairwiseCounts":
        # sum() starts from 0.
        return copy(self) if isinstance(other, int) and other == 0 else NotImplemented

    def pairwise(self, measure: str | Measure = "I_E", **params: Any) -> Array:
        """Compute a measure for every pair of members from the counts.

        Parameters
        ----------
        measure : str or Measure, default="I_E"
            A built-in pairwise measure whose input is "binned_errors" or
            "right_or_wrong"; see :func:`list_measures`.
        **params : dict
            Parameters of the measure. "I_E" and "I_SE" accept ``normalize``.

        Returns
        -------
        matrix : ndarray of shape (n_members, n_members)
            The matrix that :func:`pairwise_diversity` would give on all batches
            together.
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
