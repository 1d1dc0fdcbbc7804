"""A comparison of models over folds or restarts."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._utils.persistence import Versioned
from .._utils.validation import check_choice
from ..model_selection import Comparison
from ..model_selection._comparison import defined_measures, mean_and_spread, score_keys
from ._matplotlib import BLUE, LITERAL, ORANGE, name_ticks, pyplot


class ComparisonDisplay(Versioned):
    """A plot of a comparison of models, with a panel for each measure.

    Each dot is a model's value on one fold or restart. A grey line joins the dots of
    the same run, and a diamond marks each model's mean.

    Parameters
    ----------
    comparison : Comparison
        The result of :func:`.compare_models`.

    Attributes
    ----------
    figure_ : matplotlib Figure
        The figure, after :meth:`plot`.
    axes_ : ndarray of matplotlib Axes
        The panels.
    ax_ : matplotlib Axes
        The first panel.

    See Also
    --------
    skdiversity.model_selection.compare_models : Make the comparison.
    PairwiseDiversityDisplay : Show the dependence within one ensemble.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
    >>> from skdiversity import compare_models
    >>> from skdiversity.inspection import ComparisonDisplay
    >>> models = {"bagging": BaggingClassifier(), "forest": RandomForestClassifier(10)}
    >>> comparison = compare_models(models, *load_digits(return_X_y=True), cv=3)
    >>> len(ComparisonDisplay(comparison).plot().axes_)
    5
    """

    def __init__(self, comparison: Comparison) -> None:
        if not isinstance(comparison, Comparison):
            raise TypeError(
                f"comparison must come from compare_models, got {comparison!r}."
            )
        self.comparison = comparison

    def _default_measures(self, n_axes: int | None) -> list[str]:
        every = self.comparison.measures
        defined = defined_measures(self.comparison) or every
        if n_axes != 1:
            return every if n_axes == len(every) else defined
        start = defined.index("member_error") + 1 if "member_error" in defined else 0
        return defined[start : start + 1] or defined[:1]

    def plot(
        self, ax: Any = None, *, measures: str | Sequence[str] | None = None
    ) -> "ComparisonDisplay":
        """Draw the panels.

        Parameters
        ----------
        ax : matplotlib Axes or a sequence of them, default=None
            One Axes for each measure. By default a new figure is made.
        measures : str or sequence of str, default=None
            The scores, measures or times to draw. By default all measures that have a
            value are drawn; in a single `ax`, the first measure of diversity.

        Returns
        -------
        display : ComparisonDisplay
            This display.
        """
        models = list(self.comparison.scores)
        if measures is None:
            measures = self._default_measures(None if ax is None else np.size(ax))
        chosen = [measures] if isinstance(measures, str) else list(measures)
        for measure in chosen:
            check_choice("measures", measure, score_keys(self.comparison))
        if ax is None:
            size = 1.5 + 2.2 * len(chosen), min(1.6 + 0.4 * len(models), 9)
            ax = pyplot().subplots(
                1, len(chosen), sharey=True, figsize=size, layout="constrained"
            )[1]
        axes = np.ravel(ax)
        if len(axes) != len(chosen):
            raise ValueError(f"ax must hold {len(chosen)} Axes, one for each measure.")
        for panel, measure in zip(axes, chosen):
            runs = np.array(
                [self.comparison.scores[model][measure] for model in models]
            )
            rows = np.arange(len(models))
            panel.plot(runs, rows, "o-", color="0.75", lw=0.7, ms=4, mfc=BLUE, mew=0)
            panel.plot([mean_and_spread(r)[0] for r in runs], rows, "D", color=ORANGE)
            for row in rows[np.isnan(runs).all(axis=1)]:
                place = panel.get_yaxis_transform()
                panel.text(
                    0.5,
                    row,
                    "n/a",
                    color="0.5",
                    ha="center",
                    va="center",
                    transform=place,
                )
            name_ticks(panel.yaxis, models)
            panel.set_ylim(len(models) - 0.5, -0.5)
            panel.locator_params(axis="x", nbins=4)
            panel.set_xlabel(measure, **LITERAL)
            if len(models) == 2:
                pvalue = self.comparison.pvalue(models[0], models[1], measure)
                title = "" if np.isnan(pvalue) else f"p = {pvalue:.2g}"
                panel.set_title(title, fontsize="medium")
        self.figure_, self.axes_, self.ax_ = axes[0].figure, axes, axes[0]
        return self
