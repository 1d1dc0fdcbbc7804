"""The kappa-error diagram of Margineantu and Dietterich."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._utils.arrays import has_fractions
from .._utils.persistence import Versioned
from .._utils.rendering import one_line
from .._utils.validation import Array
from ..members import member_outputs
from ..members._discovery import check_same_labels
from ..metrics._evaluation import Evaluation
from ..metrics._input import read_predictions
from ..metrics._registry import MEASURES
from ._matplotlib import BLUE, LITERAL, axes_or_new, pyplot

_MAX_ANNOTATED = 6


def _mean_error(table: Array) -> Array:
    return table[1, 1] + (table[0, 1] + table[1, 0]) / 2


class KappaErrorDisplay(Versioned):
    """A kappa-error diagram: each pair of members, by agreement and mean error.

    Pairs toward the lower left are both diverse and accurate. Agreement is Cohen's
    kappa of the two members' labels. For outputs in [0, 1], or with a ``delta``, it is
    the kappa of being right or wrong. Where answers are skipped, a pair is measured on
    the samples that both answered.

    Make one with :meth:`from_estimator` or :meth:`from_predictions`.

    Parameters
    ----------
    kappa : array-like of shape (n_pairs,)
        Each pair's agreement.
    error : array-like of shape (n_pairs,)
        Each pair's mean error rate.
    pairs : sequence of (str, str), default=None
        The members of each pair, written beside the points when there are few.

    Attributes
    ----------
    figure_ : matplotlib Figure
        The figure, after :meth:`plot`.
    ax_ : matplotlib Axes
        The axes.
    scatter_ : matplotlib PathCollection
        The points.

    See Also
    --------
    PairwiseDiversityDisplay : Show a measure of each pair as a heat map.
    skdiversity.metrics.pairwise_diversity : Compute a measure for each pair.

    References
    ----------
    .. [1] D. Margineantu and T. Dietterich, "Pruning Adaptive Boosting", ICML, 1997.

    Examples
    --------
    >>> from skdiversity.datasets import make_dependent_errors
    >>> from skdiversity.inspection import KappaErrorDisplay
    >>> y_true, y_pred, _ = make_dependent_errors(500, 10, structure="twins")
    >>> KappaErrorDisplay.from_predictions(y_true, y_pred).kappa.shape
    (45,)
    """

    def __init__(
        self,
        kappa: ArrayLike,
        error: ArrayLike,
        *,
        pairs: Sequence[tuple[str, str]] | None = None,
    ) -> None:
        self.kappa, self.error = np.asarray(kappa, float), np.asarray(error, float)
        self.pairs = pairs

    def plot(
        self, ax: Any = None, *, name: str | None = None, **style: Any
    ) -> "KappaErrorDisplay":
        """Draw the points.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; several ensembles may share it. By default a new figure.
        name : str, default=None
            This ensemble's entry in the legend.
        **style : dict
            Keyword arguments for matplotlib's ``scatter``.

        Returns
        -------
        display : KappaErrorDisplay
            This display.
        """
        ax = axes_or_new(ax)
        colors, markers = (BLUE, "#e69f00", "#009e73", "#cc79a7"), "o^sD"
        turn, crowd = len(ax.collections) % 4, max(1, len(self.kappa) / 50)
        look = {"color": colors[turn], "marker": markers[turn], "linewidths": 0}
        look |= {"s": max(4, 40 / crowd**0.4), "alpha": max(0.15, crowd**-0.25)}
        if "c" in style:
            del look["color"]
        self.scatter_ = ax.scatter(self.kappa, self.error, gid=name, **(look | style))
        if self.pairs is not None and len(self.pairs) <= _MAX_ANNOTATED:
            ax.margins(0.2)
            for pair, *point in zip(self.pairs, self.kappa, self.error):
                text = ", ".join(one_line(str(member), 16) for member in pair)
                place = {
                    "xytext": (0, 6),
                    "textcoords": "offset points",
                    "ha": "center",
                }
                ax.annotate(text, point, fontsize="small", **place, **LITERAL)
        ax.set(xlabel="kappa (lower is more diverse)", ylabel="mean error of the pair")
        if name is not None:
            named = [points for points in ax.collections if points.get_gid()]
            # Named afterwards, since a legend skips names that start with "_".
            legend = ax.legend(named, ["name"] * len(named))
            for points, text, handle in zip(
                named, legend.get_texts(), legend.legend_handles
            ):
                text.set(text=one_line(points.get_gid()), **LITERAL)
                handle.set(alpha=1, sizes=[30])
        self.figure_, self.ax_ = ax.figure, ax
        return self

    @classmethod
    def _of(cls, evaluation: Evaluation) -> "KappaErrorDisplay":
        table = evaluation.predictions
        wrong = evaluation.input_of(MEASURES["error_consistency"])
        is_real = table.task == "bits" and has_fractions(table.y_pred)
        on_labels = evaluation.params.get("delta") is None and not is_real
        kappa = evaluation.matrix(
            MEASURES["label_kappa" if on_labels else "error_consistency"]
        )
        with np.errstate(invalid="ignore"):
            error = wrong.pairwise(_mean_error)
        first, second = np.triu_indices(len(kappa), 1)
        pairs = None
        if len(first) <= _MAX_ANNOTATED:
            pairs = [(wrong.names[i], wrong.names[j]) for i, j in zip(first, second)]
        return cls(kappa[first, second], error[first, second], pairs=pairs)

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: ArrayLike,
        *,
        delta: float | None = None,
        sample_weight: ArrayLike | None = None,
        name: str | None = None,
        ax: Any = None,
    ) -> "KappaErrorDisplay":
        """Plot a fitted ensemble's pairs.

        Parameters
        ----------
        estimator : estimator, or list or dict of estimators
            A fitted ensemble, or its members.
        X : array-like of shape (n_samples, n_features)
            Samples that it was not trained on.
        y : array-like of shape (n_samples,)
            The true targets.
        delta : float, default=None
            The least absolute error that counts as wrong. Regressors need it.
        sample_weight : array-like of shape (n_samples,), default=None
            The samples' weights.
        name : str, default=None
            This ensemble's entry in the legend.
        ax : matplotlib Axes, default=None
            Where to draw. By default a new figure is made.

        Returns
        -------
        display : KappaErrorDisplay
            The display, already drawn.
        """
        pyplot()
        outputs = member_outputs(estimator, X, y)
        check_same_labels(outputs)
        table = outputs.table.weighted(sample_weight)
        evaluation = Evaluation.of_model(table, {"delta": delta})
        return cls._of(evaluation).plot(ax, name=name)

    @classmethod
    def from_predictions(
        cls,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        *,
        delta: float | None = None,
        sample_weight: ArrayLike | None = None,
        labels: ArrayLike | None = None,
        missing: str = "raise",
        names: Sequence[str] | None = None,
        name: str | None = None,
        ax: Any = None,
    ) -> "KappaErrorDisplay":
        """Plot the pairs in a table of predictions.

        Parameters
        ----------
        y_true : array-like of shape (n_samples,)
            The true targets.
        y_pred : array-like of shape (n_samples, n_members)
            The members' predictions, in any form that :ref:`tables` lists.
        delta : float, default=None
            The least absolute error that counts as wrong. Regressors need it.
        sample_weight : array-like of shape (n_samples,), default=None
            The samples' weights.
        labels : array-like of shape (n_classes,), default=None
            The classes, in the order of any columns of probabilities.
        missing : {"raise", "skip", "wrong"}, default="raise"
            What a NaN or None among the answers means; see :ref:`missing`.
        names : sequence of str, default=None
            The members' names. By default they are a frame's column names.
        name : str, default=None
            This ensemble's entry in the legend.
        ax : matplotlib Axes, default=None
            Where to draw. By default a new figure is made.

        Returns
        -------
        display : KappaErrorDisplay
            The display, already drawn.
        """
        pyplot()
        table = read_predictions(
            y_true,
            y_pred,
            sample_weight,
            labels,
            missing=missing,
            names=names,
            delta=delta,
            as_numbers=delta is not None,
        )
        return cls._of(Evaluation(table, {"delta": delta})).plot(ax, name=name)
