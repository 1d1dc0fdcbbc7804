"""The result of comparing models."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from .._losses.estimate import LEVEL
from .._utils.persistence import Versioned
from .._utils.rendering import (
    Block,
    Heading,
    Lead,
    Rendered,
    Table,
    number,
    one_line,
    quoted,
)
from .._utils.validation import Array, abbreviate, check_choice
from ..metrics._registry import MEASURES
from ._ttest import TTestResult, holm, paired_ttest, unpaired_ttest

TIMES = ("fit_time", "predict_time")
_TEST_NAMES = {
    "corrected": "Paired t-test, corrected for the overlap of the training sets",
    "paired": "Paired t-test",
    "unpaired": "Unpaired t-test",
}


class Comparison(Versioned, Rendered):
    """Results of several models on the same runs, with significance tests.

    :func:`compare_models` returns this object. Print it or display it in a notebook for
    a summary, or save that summary with :meth:`to_html`. Each parameter is available as
    an attribute.

    Read more in the :doc:`User Guide </guide/comparing>`.

    Parameters
    ----------
    scores : dict of dict of ndarray
        ``scores[model][measure]`` holds one value per run. Measures of dependence are
        not negated, and are NaN for a model without members. "fit_time" and
        "predict_time" are the seconds taken for one training set and one test set.
    test : {"paired", "corrected", "unpaired"}
        The t-test that :meth:`pvalue` uses.
    runs : {"folds", "restarts"}
        Whether the runs differ in their split or only in their seeds.
    test_train_ratio : float
        Mean ratio of the size of the test set to that of the training set, used by the
        corrected test.
    notes : sequence of str, default=()
        Caveats, printed at the end of the summary.

    See Also
    --------
    compare_models : Run the comparison.
    skdiversity.inspection.ComparisonDisplay : Plot the comparison.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from skdiversity import compare_models
    >>> X, y = load_digits(return_X_y=True)
    >>> models = {
    ...     "forest": RandomForestClassifier(10), "tree": DecisionTreeClassifier()}
    >>> comparison = compare_models(models, X, y, cv=5, random_state=0)
    >>> comparison.measures
    ['accuracy', 'member_error', 'I_E', 'I_SE', 'correlation']
    >>> comparison.scores["forest"]["accuracy"].shape
    (5,)
    >>> comparison.pvalue("forest", "tree", "accuracy") < 0.05
    True
    """

    def __init__(
        self,
        scores: dict[Any, dict[str, Array]],
        *,
        test: str,
        runs: str,
        test_train_ratio: float,
        notes: Sequence[str] = (),
    ) -> None:
        self.scores = scores
        self.test = test
        self.runs = runs
        self.test_train_ratio = test_train_ratio
        self.notes = list(notes)

    @property
    def measures(self) -> list[str]:
        """Names of the scores and measures, without the fit and predict times."""
        return [key for key in score_keys(self) if key not in TIMES]

    def _values(self, a: Any, b: Any, measure: str) -> tuple[Array, Array]:
        if a == b or a not in self.scores or b not in self.scores:
            raise ValueError(
                f"a and b must be two of the models {list(self.scores)}; got {a!r} and "
                f"{b!r}."
            )
        check_choice("measure", measure, score_keys(self))
        return self.scores[a][measure], self.scores[b][measure]

    def _test(self, a: Any, b: Any, measure: str) -> TTestResult:
        first, second = self._values(a, b, measure)
        defined = np.isfinite(first) & np.isfinite(second)
        if defined.sum() < 2:
            return TTestResult(np.nan, np.nan, 0, np.nan, np.nan)
        if self.test == "unpaired":
            return unpaired_ttest(first[defined], second[defined])
        ratio = self.test_train_ratio if self.test == "corrected" else None
        return paired_ttest(first[defined], second[defined], test_train_ratio=ratio)

    def _pvalues(self, measure: str) -> dict[frozenset[Any], float]:
        pairs = list(combinations(self.scores, 2))
        pvalues = holm(np.array([self._test(*pair, measure).pvalue for pair in pairs]))
        return dict(zip(map(frozenset, pairs), pvalues.tolist()))

    def pvalue(self, a: Any, b: Any, measure: str) -> float:
        """Return the p-value for a difference between two models.

        Runs in which the measure is undefined are left out. With more than two models,
        Holm's correction is applied over all pairs of models.

        Parameters
        ----------
        a : str
            Name of the first model.
        b : str
            Name of the second model.
        measure : str
            One of `measures`, or "fit_time" or "predict_time".

        Returns
        -------
        pvalue : float
            Two-sided p-value. NaN if the measure is defined for both models in fewer
            than two runs.
        """
        self._values(a, b, measure)
        return self._pvalues(measure)[frozenset((a, b))]

    def relative_difference(self, a: Any, b: Any, measure: str) -> float:
        """Return the relative difference between two models' mean values.

        Parameters
        ----------
        a : str
            Name of the first model.
        b : str
            Name of the second model.
        measure : str
            One of `measures`, or "fit_time" or "predict_time".

        Returns
        -------
        difference : float
            ``(A - B) / (abs(A) + abs(B))``, where A and B are the means over the runs.
            It ranges from -1 to 1, and is positive if `a` has the larger mean.
        """
        first, second = (mean_and_spread(v)[0] for v in self._values(a, b, measure))
        return (first - second) / ((abs(first) + abs(second)) or 1)

    def to_frame(self, *, times: bool = False) -> Any:
        """Return the results of every run as a pandas DataFrame.

        Parameters
        ----------
        times : bool, default=False
            Whether to include the columns "fit_time" and "predict_time", which are not
            reproducible.

        Returns
        -------
        frame : DataFrame
            One row per model and run, indexed by both, and one column per score or
            measure.
        """
        try:
            import pandas as pd
        except ImportError as error:
            raise ImportError("to_frame needs pandas: pip install pandas") from error
        frames = {model: pd.DataFrame(scores) for model, scores in self.scores.items()}
        frame = pd.concat(frames, names=["model", "run"])
        return frame if times else frame[self.measures]

    def _means(self, keys: list[str]) -> Table:
        rows = [
            [str(model), *(_summary(scores[key]) for key in keys)]
            for model, scores in self.scores.items()
        ]
        return Table(["model", *keys], rows)

    def _verdict(self) -> Iterator[Lead]:
        """Name the best model by the first score, its lead, and any close rivals."""
        key = self.measures[0]
        means = {model: mean_and_spread(s[key])[0] for model, s in self.scores.items()}
        scored = [model for model in means if not np.isnan(means[model])]
        if len(scored) < 2 or key in (*MEASURES, "member_error"):
            return
        best, *others = sorted(scored, key=lambda model: -means[model])
        name = {model: quoted(str(model)) for model in scored}
        pvalues = {model: self.pvalue(best, model, key) for model in others}
        text = f"{name[best]} has the best {one_line(key, 40)}, {number(means[best])}"
        lead = self._test(best, others[0], key)
        if not np.isnan(lead.pvalue):
            # Widen the interval as much as Holm's correction raised the p-value, so
            # that they agree.
            level = LEVEL * (lead.pvalue / pvalues[others[0]] if lead.pvalue else 1)
            low, high = (number(end, 2) for end in lead.confidence_interval(1 - level))
            text += (
                f", and leads {name[others[0]]} by {number(lead.difference, 2)} "
                f"(95% interval {low} to {high})"
            )
        if close := [name[model] for model in others if not pvalues[model] < LEVEL]:
            yield Lead(f"{text}. These runs cannot tell it from {abbreviate(close)}.")
        elif len(others) > 1:
            yield Lead(f"{text}. It is significantly better than all the others.")
        else:
            yield Lead(f"{text}. That lead is significant.")

    def _content(self) -> tuple[str, list[Block]]:
        measures = defined_measures(self)
        pairs = list(combinations(self.scores, 2))
        pvalues = {key: self._pvalues(key) for key in measures}
        tested = [k for k in measures if not np.isnan([*pvalues[k].values()]).all()]
        tests = [
            [
                f"{one_line(str(a), 18)} vs {one_line(str(b), 18)}",
                *(format_pvalue(pvalues[key][frozenset((a, b))]) for key in tested),
            ]
            for a, b in pairs
        ]
        times: list[Block] = []
        if keys := [key for key in score_keys(self) if key in TIMES]:
            times = [Heading("Seconds for one run"), self._means(keys)]
        note = _TEST_NAMES[self.test]
        note += ", with Holm's correction." if len(self.scores) > 2 else "."
        if self.runs == "restarts":
            note += " Restarts only test whether the models differ on this split."
        n_runs = len(next(iter(self.scores.values()))[self.measures[0]])
        return f"Comparison over {n_runs} {self.runs}", [
            *self._verdict(),
            Heading("Mean (standard deviation)"),
            self._means(measures),
            *times,
            Heading("p-values"),
            Table(["pair", *tested], tests),
            note,
            *self.notes,
        ]


def mean_and_spread(values: Array) -> tuple[float, float]:
    """The mean and the standard deviation of the runs in which a measure is defined."""
    values = values[np.isfinite(values)]
    mean = float(values.mean()) if len(values) else np.nan
    return mean, float(values.std(ddof=1)) if len(values) > 1 else np.nan


def _summary(values: Array) -> str:
    mean, spread = mean_and_spread(values)
    if np.isnan(mean):
        return "-"
    return f"{number(mean)} ({'-' if np.isnan(spread) else number(spread, 2)})"


def format_pvalue(pvalue: float) -> str:
    if np.isnan(pvalue):
        return "-"
    return "<0.001" if pvalue < 0.001 else f"{pvalue:.3f}"


def score_keys(comparison: Comparison) -> list[str]:
    """The keys of each model's scores, with the two times."""
    return list(next(iter(comparison.scores.values())))


def defined_measures(comparison: Comparison) -> list[str]:
    """The measures that some model has a value for."""
    models = comparison.scores.values()
    return [
        key
        for key in comparison.measures
        if not all(np.isnan(scores[key]).all() for scores in models)
    ]
