"""A comparison of models over folds or restarts."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._validation import check_choice
from ..model_selection import Comparison
from ..model_selection._comparison import mean_and_spread
from ._matplotlib import BLUE, LITERAL, ORANGE, name_ticks, pyplot


class ComparisonDisplay:
    """Each model's runs, with a panel for each measure.

    A grey line joins the values of one fold or restart, and a diamond marks the mean.

    Parameters
    ----------
    comparison : Comparison
        From :func:`.compare_models`.

    Attributes
    ----------
    figure_, axes_ : matplotlib objects
        The figure and an array of its panels, after :meth:`plot`. ``ax_`` is the first.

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

    def plot(
        self, ax: Any = None, *, measures: str | Sequence[str] | None = None
    ) -> "ComparisonDisplay":
        """Draw the panels.

        Parameters
        ----------
        ax : matplotlib Axes or a sequence of them, default=None
            One for each measure. By default those of a new figure.
        measures : str or sequence of str, default=None
            By default all; in a single `ax`, the first measure of diversity.

        Returns
        -------
        display : ComparisonDisplay
            Itself.
        """
        known, models = self.comparison.measures, list(self.comparison.scores)
        if measures is None:
            after_scores = (
                known.index("member_error") + 1 if "member_error" in known else 0
            )
            measures = (
                known[after_scores] if ax is not None and np.size(ax) == 1 else known
            )
        chosen = [measures] if isinstance(measures, str) else list(measures)
        for measure in chosen:
            check_choice("measures", measure, known)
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
            name_ticks(panel.yaxis, models)
            panel.set_ylim(len(models) - 0.5, -0.5)
            panel.locator_params(axis="x", nbins=4)
            panel.set_xlabel(measure, **LITERAL)
            if len(models) == 2:
                pvalue = self.comparison.pvalue(models[0], models[1], measure)
                panel.set_title(f"p = {pvalue:.2g}", fontsize="medium")
        self.figure_, self.axes_, self.ax_ = axes[0].figure, axes, axes[0]
        return self
