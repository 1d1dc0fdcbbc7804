"""A pairwise matrix as a heat map."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import squareform
from sklearn.metrics import euclidean_distances

from .._utils.arrays import column_names
from .._utils.persistence import Versioned
from .._utils.rendering import number
from .._utils.validation import Array
from ..members import member_outputs
from ..members._discovery import check_same_labels
from ..metrics import Measure
from ..metrics._evaluation import Evaluation, check_parameters
from ..metrics._registry import get_measure
from ..metrics._scores import evaluation_of
from ..model_selection._measuring import response_for
from ._matplotlib import LITERAL, axes_or_new, name_ticks, pyplot

_MAX_ANNOTATED = 8


def _cluster_order(matrix: Array) -> Array:
    """Members whose rows are alike come together."""
    finite = matrix[np.isfinite(matrix)]
    low, high = finite.min(initial=0), finite.max(initial=0)
    rows = np.nan_to_num(matrix, posinf=high, neginf=low)
    distances = squareform(euclidean_distances(rows), checks=False)
    return leaves_list(linkage(distances, "average"))


class PairwiseDiversityDisplay(Versioned):
    """A heat map of a measure for every pair of members.

    Make one with :meth:`from_estimator` or :meth:`from_predictions`. Subtracting two
    displays, ``a - b``, gives a display of their difference, on a diverging scale.

    Parameters
    ----------
    matrix : array-like of shape (n_members, n_members)
        The measure of each pair, as :func:`.pairwise_diversity` gives it.
    names : sequence of str, default=None
        The members' names.
    measure : str, default="I_E"
        The label of the colour bar.
    is_difference : bool, default=False
        Whether the scale diverges from 0.

    Attributes
    ----------
    figure_ : matplotlib Figure
        The figure, after :meth:`plot`.
    ax_ : matplotlib Axes
        The axes.
    im_ : matplotlib AxesImage
        The heat map.
    order_ : ndarray of shape (n_members,)
        The member in each row of the image.

    See Also
    --------
    skdiversity.metrics.pairwise_diversity : Compute the matrix without a plot.
    KappaErrorDisplay : Plot each pair's agreement against its error.

    Examples
    --------
    >>> from skdiversity.datasets import make_dependent_errors
    >>> from skdiversity.inspection import PairwiseDiversityDisplay
    >>> y_true, y_pred, _ = make_dependent_errors(500, 20, structure="families")
    >>> PairwiseDiversityDisplay.from_predictions(y_true, y_pred).matrix.shape
    (20, 20)
    """

    def __init__(
        self,
        matrix: ArrayLike,
        *,
        names: Sequence[str] | None = None,
        measure: str = "I_E",
        is_difference: bool = False,
    ) -> None:
        self.matrix = np.asarray(matrix, dtype=float)
        size = len(np.atleast_1d(self.matrix))
        self.names = column_names(matrix, size) if names is None else list(names)
        if self.matrix.shape != (size, size) or size < 2 or len(self.names) != size:
            raise ValueError(
                "matrix must be square, with a row for each of two or more names; got "
                f"shape {self.matrix.shape} and {len(self.names)} names."
            )
        self.measure = measure
        self.is_difference = is_difference

    def __sub__(self, other: "PairwiseDiversityDisplay") -> "PairwiseDiversityDisplay":
        if (self.matrix.shape, self.measure) != (other.matrix.shape, other.measure):
            raise ValueError(
                "A difference needs one measure and equally many members; got "
                f"{self.measure} of {len(self.names)} and {other.measure} of "
                f"{len(other.names)}."
            )
        theirs = other.matrix
        if sorted(set(self.names)) == sorted(other.names):
            order = [other.names.index(name) for name in self.names]
            theirs = theirs[np.ix_(order, order)]
        with np.errstate(invalid="ignore"):
            matrix = self.matrix - theirs
        return type(self)(
            matrix, names=self.names, measure=self.measure, is_difference=True
        )

    def plot(
        self,
        ax: Any = None,
        *,
        cluster: bool = True,
        mask_diagonal: bool = True,
        cmap: Any = None,
        colorbar: bool = True,
    ) -> "PairwiseDiversityDisplay":
        """Draw the matrix. Undefined pairs stay blank.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. By default a new figure is made.
        cluster : bool, default=True
            Whether to put similar members next to each other.
        mask_diagonal : bool, default=True
            Whether to leave the diagonal blank. It says nothing of dependence, and
            would take over the colour scale.
        cmap : str or Colormap, default=None
            The colour map. By default it is "viridis", or "RdBu_r" for a difference.
        colorbar : bool, default=True
            Whether to add a colour bar.

        Returns
        -------
        display : PairwiseDiversityDisplay
            This display.
        """
        ax, size = axes_or_new(ax), len(self.names)
        order = _cluster_order(self.matrix) if cluster else np.arange(size)
        shown = np.ma.masked_invalid(self.matrix[np.ix_(order, order)])
        if mask_diagonal:
            shown[np.diag_indices(size)] = np.ma.masked
        values = shown.compressed()
        # The scale reaches 0, or else slight differences would look large.
        low, high, colors = values.min(initial=0), values.max(initial=0), "viridis"
        if self.is_difference:
            high, colors = max(high, -low) or 1, "RdBu_r"
            low = -high
        image = ax.imshow(
            shown, cmap=cmap or colors, vmin=low, vmax=high, interpolation="nearest"
        )
        names = [self.names[i] for i in order]
        name_ticks(ax.xaxis, names, rotation=45, ha="right", rotation_mode="anchor")
        name_ticks(ax.yaxis, names)
        for i, j in (
            np.argwhere(~np.ma.getmaskarray(shown)) if size <= _MAX_ANNOTATED else ()
        ):
            is_dark = np.dot(image.to_rgba(shown[i, j])[:3], [0.3, 0.6, 0.1]) < 0.5
            style = {"ha": "center", "va": "center", "fontsize": "small"}
            ax.text(
                j, i, number(shown[i, j], 2), color="w" if is_dark else "k", **style
            )
        if colorbar:
            label = (
                f"difference in {self.measure}" if self.is_difference else self.measure
            )
            ax.figure.colorbar(image, ax=ax, shrink=0.8).set_label(label, **LITERAL)
        self.figure_, self.ax_, self.im_, self.order_ = ax.figure, ax, image, order
        return self

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: ArrayLike | None = None,
        *,
        measure: str | Measure | None = None,
        baseline: Any = None,
        ax: Any = None,
        sample_weight: ArrayLike | None = None,
        **params: Any,
    ) -> "PairwiseDiversityDisplay":
        """Plot a fitted ensemble's matrix.

        Parameters
        ----------
        estimator : estimator, or list or dict of estimators
            A fitted ensemble, or its members.
        X : array-like of shape (n_samples, n_features)
            Samples that it was not trained on.
        y : array-like of shape (n_samples,), default=None
            The true targets. Measures of errors need them.
        measure : str or Measure, default=None
            Any measure with a matrix. By default it is ``"I_E"``, or for regressors
            without a ``delta``, ``"residual_correlation"``.
        baseline : estimator, default=None
            A second fitted ensemble with as many members, whose matrix is subtracted.
        ax : matplotlib Axes, default=None
            Where to draw. By default a new figure is made.
        sample_weight : array-like of shape (n_samples,), default=None
            The samples' weights.
        **params : dict
            The measure's parameters, as in :func:`.make_diversity_scorer`.

        Returns
        -------
        display : PairwiseDiversityDisplay
            The display, already drawn.
        """
        pyplot()
        requested = None if measure is None else get_measure(measure)

        def display_of(model: Any) -> "PairwiseDiversityDisplay":
            response = "predict" if requested is None else response_for(requested)
            outputs = member_outputs(model, X, y, response=response)
            check_same_labels(outputs)
            table = outputs.table.weighted(sample_weight)
            signed = table.task == "regression" and params.get("delta") is None
            chosen = requested or get_measure(
                "residual_correlation" if signed else "I_E"
            )
            check_parameters([chosen], params, pairwise=True)
            matrix = Evaluation.of_model(table, params).matrix(chosen)
            return cls(matrix, names=table.names, measure=chosen.name)

        display = display_of(estimator)
        return (display if baseline is None else display - display_of(baseline)).plot(
            ax
        )

    @classmethod
    def from_predictions(
        cls,
        y_true: ArrayLike | None,
        y_pred: ArrayLike,
        *,
        measure: str | Measure = "I_E",
        baseline: ArrayLike | None = None,
        names: Sequence[str] | None = None,
        ax: Any = None,
        missing: str = "raise",
        **params: Any,
    ) -> "PairwiseDiversityDisplay":
        """Plot the matrix of a table of predictions.

        Parameters
        ----------
        y_true : array-like of shape (n_samples,) or None
            The true targets. Measures of errors need them.
        y_pred : array-like of shape (n_samples, n_members)
            The members' predictions, in any form that :ref:`tables` lists.
        measure : str or Measure, default="I_E"
            Any measure with a matrix; :func:`.list_measures` names them.
        baseline : array-like of shape (n_samples, n_members), default=None
            A second table of predictions, whose matrix is subtracted.
        names : sequence of str, default=None
            The members' names. By default they are a frame's column names.
        ax : matplotlib Axes, default=None
            Where to draw. By default a new figure is made.
        missing : {"raise", "skip", "wrong"}, default="raise"
            What a NaN or None among the answers means; see :ref:`missing`.
        **params : dict
            The measure's parameters, as in :func:`.pairwise_diversity`.

        Returns
        -------
        display : PairwiseDiversityDisplay
            The display, already drawn.
        """
        pyplot()
        chosen = get_measure(measure)

        def display_of(predictions: ArrayLike) -> "PairwiseDiversityDisplay":
            evaluation = evaluation_of(
                y_true, predictions, chosen, params, True, missing=missing, names=names
            )
            member_names = evaluation.predictions.names
            return cls(
                evaluation.matrix(chosen), names=member_names, measure=chosen.name
            )

        display = display_of(y_pred)
        return (display if baseline is None else display - display_of(baseline)).plot(
            ax
        )
