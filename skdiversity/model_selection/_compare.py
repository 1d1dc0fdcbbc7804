"""Fit several models on the same runs, and measure each fit once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone, is_classifier
from sklearn.utils import check_random_state
from sklearn.utils.parallel import Parallel, delayed
from tqdm.auto import tqdm

from .._fitting import MAX_SEED, seed_names, seeded
from .._splitting import make_splits, take_rows
from .._validation import Array, check_choice, check_integer
from ..members._member import check_fittable
from ..metrics import Measure
from ..metrics._binning import greatest_error
from ._comparison import Comparison
from ._measuring import Answers, ask, check_measures, measure_answers, response_for
from ._scorer import named_scorers


@dataclass
class _Run:
    """One model on one split, with one seed."""

    name: Any
    label: str
    model: Any
    train: Array
    test: Array

    def fit(
        self, X: Any, y: Any, responses: list[str], scorers: Mapping[str, Any]
    ) -> tuple[dict[str, float], dict[str, Answers]]:
        try:
            model = clone(self.model).fit(
                take_rows(X, self.train), take_rows(y, self.train)
            )
            X, y = take_rows(X, self.test), take_rows(y, self.test)
            answers = ask(model, X, y, responses)
            return {k: score(model, X, y) for k, score in scorers.items()}, answers
        except Exception as error:
            raise ValueError(
                f"Model {self.name!r} failed on {self.label}: "
                f"{type(error).__name__}: {error}"
            ) from error


def _measure(
    answers: dict[str, Answers], measures: list[Measure], params: Mapping[str, Any]
) -> dict[str, float]:
    error = answers["predict"].member_error(params)
    return {"member_error": error} | measure_answers(answers, measures, params)


def _shared_edges(
    answers: list[Answers], measures: list[Measure], params: Mapping[str, Any]
) -> dict[str, Any]:
    """The bin edges that would otherwise move with each model and run."""
    shared, inputs = dict(params), {measure.input for measure in measures}
    effective = [(a.predictions, a.with_defaults(params)) for a in answers]
    unbounded = any("max_error" not in own for _, own in effective)
    if "binned_errors" in inputs and unbounded and np.isscalar(params.get("delta")):
        top = max(greatest_error(predictions) for predictions, _ in effective)
        shared["max_error"] = top if top > params["delta"] else 2 * params["delta"]
    if "binned_outputs" in inputs and params.get("output_range") is None:
        binned = [p.numbers("n_bins") for p, own in effective if "n_bins" in own]
        if binned:
            low, high = min(map(np.min, binned)), max(map(np.max, binned))
            shared["output_range"] = float(low), float(high)
    return shared


def _size_notes(
    answers: list[Answers], measures: list[Measure], params: Mapping[str, Any]
) -> list[str]:
    sizes = {len(given.predictions.names) for given in answers}
    sums = [m.name for m in measures if "normalize" in m.parameters()]
    if len(sizes) == 1 or not sums or params.get("normalize") is not None:
        return []
    return [
        f"The ensembles have {min(sizes)} to {max(sizes)} members, and more members "
        f"raise {', '.join(sums)}. To allow for that, pass normalize='entropy'."
    ]


def _check_models(models: Any, n_restarts: int | None) -> bool:
    """Return whether the models are classifiers."""
    if not isinstance(models, Mapping) or len(models) < 2:
        raise ValueError("models must be a dict of two or more names and estimators.")
    for name, model in models.items():
        check_fittable(f"models[{name!r}]", model)
        if n_restarts is not None and not seed_names(model):
            raise ValueError(
                f"n_restarts needs new seeds, but model {name!r} has no random_state. "
                "Compare over folds instead."
            )
    kinds = {is_classifier(model) for model in models.values()}
    if len(kinds) > 1:
        raise ValueError("models mixes classifiers and regressors; compare one kind.")
    return kinds.pop()


def compare_models(
    models: Mapping[Any, Any],
    X: Any,
    y: ArrayLike,
    *,
    measures: str | Measure | Sequence[str | Measure] | None = None,
    scoring: Any = None,
    cv: Any = 10,
    groups: ArrayLike | None = None,
    n_restarts: int | None = None,
    test: str = "auto",
    n_jobs: int | None = None,
    verbose: bool = False,
    random_state: Any = None,
    **params: Any,
) -> Comparison:
    """Compare ensembles' scores and the dependence of their errors, with tests.

    Every model gets the same splits and bin edges, and is fitted once for each run.
    Beside the measures stand the model's score and ``"member_error"``: the members'
    mean error rate, or for regressors their mean squared error.

    Parameters
    ----------
    models : dict of name to estimator
        Two or more ensembles, all classifiers or all regressors.
    X, y : object and array-like
        The samples, in any form that the models take, and their targets.
    measures : str, Measure, or list of them, default=None
        By default ``I_E``, ``I_SE`` and ``correlation`` for classifiers. For
        regressors ``residual_correlation``, and with a ``delta`` the other three too.
    scoring : str, callable, list or dict, default=None
        By default ``"accuracy"`` or ``"r2"``.
    cv : int, splitter or iterable of splits, default=10
        A number of folds is stratified for classifiers, and keeps `groups` together.
    groups : array-like of shape (n_samples,), default=None
        For the splitter.
    n_restarts : int, default=None
        In place of folds, refit so many times on the first split of `cv`, with new
        seeds for every ``random_state`` in each model.
    test : {"auto", "paired", "corrected", "unpaired"}, default="auto"
        "auto" is the corrected test for folds and the paired one for restarts.
    n_jobs : int, default=None
        The number of fits at once.
    verbose : bool, default=False
        Whether to show a progress bar.
    random_state : int, RandomState instance or None, default=None
        Draws the restarts' seeds, and over folds those that are None. If given, it
        also shuffles the samples before a number of folds is cut.
    **params : dict
        The measures' parameters, with the defaults of :func:`make_diversity_scorer`.

    Returns
    -------
    comparison : Comparison
        The scores of every run, and the tests.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
    >>> from skdiversity import compare_models
    >>> models = {"bagging": BaggingClassifier(), "forest": RandomForestClassifier(10)}
    >>> result = compare_models(
    ...     models, *load_digits(return_X_y=True), cv=5, random_state=0)
    >>> result.relative_difference("bagging", "forest", "I_E") > 0
    True
    >>> result.pvalue("bagging", "forest", "I_E") < 0.05
    True
    """
    classify = _check_models(models, n_restarts)
    check_choice("test", test, ("auto", "paired", "corrected", "unpaired"))
    if measures is None:
        measures = [] if classify else ["residual_correlation"]
        if classify or params.get("delta") is not None:
            measures += ["I_E", "I_SE", "correlation"]
    chosen = check_measures(measures, params, "measures")
    scorers = named_scorers(scoring) or named_scorers("accuracy" if classify else "r2")
    if clash := set(scorers) & {"member_error", *(m.name for m in chosen)}:
        raise ValueError(f"scoring repeats the key {clash.pop()!r}; rename it.")

    rng = check_random_state(random_state)
    shuffle = None if random_state is None else rng
    splits = make_splits(cv, X, y, groups, classify, shuffle)
    if n_restarts is not None:
        splits = splits[:1] * check_integer("n_restarts", n_restarts, 2)
    elif len(splits) < 2:
        raise ValueError("cv must give two splits or more; for one, pass n_restarts.")
    restarts = n_restarts is not None
    runs = [
        _Run(
            name,
            f"restart {i}" if restarts else f"split {i}",
            seeded(clone(model), rng.randint(MAX_SEED), overwrite=restarts),
            *split,
        )
        for i, split in enumerate(splits)
        for name, model in models.items()
    ]

    responses = ["predict", *map(response_for, chosen)]
    fits = Parallel(n_jobs=n_jobs, return_as="generator")(
        delayed(run.fit)(X, y, responses, scorers) for run in runs
    )
    fitted = list(tqdm(fits, desc="Fitting", total=len(runs), disable=not verbose))
    said = [answers["predict"] for _, answers in fitted]
    params = _shared_edges(said, chosen, params)
    values = Parallel(n_jobs=n_jobs, return_as="generator")(
        delayed(_measure)(answers, chosen, params) for _, answers in fitted
    )
    values = list(tqdm(values, desc="Measuring", total=len(runs), disable=not verbose))
    rows = [scores | measured for (scores, _), measured in zip(fitted, values)]
    return Comparison(
        {
            name: {
                key: np.array([r[key] for r in rows[i :: len(models)]])
                for key in rows[0]
            }
            for i, name in enumerate(models)
        },
        test={"auto": "paired" if restarts else "corrected"}.get(test, test),
        runs="restarts" if restarts else "folds",
        test_train_ratio=float(np.mean([len(r.test) / len(r.train) for r in runs])),
        notes=_size_notes(said, chosen, params),
    )
