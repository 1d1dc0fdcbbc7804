"""Fit several models on the same runs, and measure each fit once."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state
from sklearn.utils.parallel import delayed

from .._data.predictions import Predictions
from .._data.samples import Samples
from .._utils.fitting import MAX_SEED, clone_model, seed_names, seeded
from .._utils.parallel import Jobs
from .._utils.rendering import quoted
from .._utils.validation import (
    abbreviate,
    check_choice,
    check_integer,
    prefix_errors,
)
from ..members._cross_fit import CrossFit
from ..members._fit_jobs import Fold
from ..members._libraries.quirks import classifies
from ..members._member import Member, check_fittable
from ..metrics import Measure
from ..metrics._binning import greatest_error
from ..metrics._evaluation import Evaluation
from ..metrics._overlap import NeedsWholeRows
from ._comparison import TIMES, Comparison
from ._measuring import (
    check_measures,
    members_if_any,
    response_for,
)
from ._scorer import apply_scorers, named_scorers

_MOST_SUBSETS = 5


@dataclass
class _Run:
    """One fitted model on its test set."""

    scores: dict[str, float]
    predict_time: float
    #: The members' answers by response; empty for a model without members.
    tables: dict[str, Predictions]


def _read(
    responses: set[str], scorers: Mapping[str, Any], fitted: Member, fold: Fold
) -> _Run:
    """Time one fitted model on its test set, score it, and ask its members."""
    model, X, y, weight = fitted.model, fold.test.X, fold.test.y, fold.test.weight
    with prefix_errors(f"In fold {fold.number + 1}: Model {fitted.name!r} failed"):
        start = perf_counter()
        model.predict(X)
        predict_time = perf_counter() - start
        tables = {
            response: outputs.table.grouped(fold.test.groups).weighted(weight)
            for response in sorted(responses)
            if (outputs := members_if_any(model, X, y, response)) is not None
        }
        return _Run(apply_scorers(scorers, model, X, y, weight), predict_time, tables)


def _common_sizes(tables: list[Predictions], measures: list[Measure]) -> dict[str, int]:
    """For each measure that depends on the number of members, the fewest in any run.

    A mean over pairs does not depend on it.
    """
    sizes = {
        measure.name: {len(t.names) for t in tables if _can_have(measure, t)}
        for measure in measures
        if measure.whole is not None
    }
    return {name: min(found) for name, found in sizes.items() if len(found) > 1}


def _can_have(measure: Measure, table: Predictions) -> bool:
    return table.asked is None or not measure.is_joint


def _subsets(table: Predictions, size: int) -> list[Predictions]:
    """The tables of a few random sets of `size` members, which overlap the least."""
    n_members = len(table.names)
    order = np.random.RandomState(0).permutation(n_members)
    n_sets = min(-(-n_members // size), _MOST_SUBSETS)
    return [
        table.take_members(np.sort(members)).usable_rows()
        for members in np.resize(order, (n_sets, size))
    ]


def _measure(
    tables: dict[str, Predictions],
    measures: list[Measure],
    params: Mapping[str, Any],
    sizes: Mapping[str, int],
) -> dict[str, float]:
    """One run's measures, without those that its members cannot have."""
    if not tables:
        return {}
    n_members = len(tables["predict"].names)

    @cache
    def evaluations(response: str, size: int) -> list[Evaluation]:
        table = tables[response]
        parts = _subsets(table, size) if size < n_members else [table]
        return [Evaluation.of_model(part, params) for part in parts]

    values = {"member_error": evaluations("predict", n_members)[0].member_error()}
    for measure in measures:
        parts = evaluations(response_for(measure), sizes.get(measure.name, n_members))
        with suppress(NeedsWholeRows):
            values[measure.name] = float(np.mean([p.score(measure) for p in parts]))
    return values


def _shared_edges(
    tables: list[Predictions], measures: list[Measure], params: Mapping[str, Any]
) -> dict[str, Any]:
    """The bin edges that would otherwise move with each model and run."""
    shared, inputs = dict(params), {measure.input for measure in measures}
    effective = [(table, Evaluation.of_model(table, params).params) for table in tables]
    unbounded = any("max_error" not in defaults for _, defaults in effective)
    if "binned_errors" in inputs and unbounded and np.isscalar(params.get("delta")):
        top = max(map(greatest_error, tables))
        shared["max_error"] = top if top > params["delta"] else 2 * params["delta"]
    if "binned_outputs" in inputs and params.get("output_range") is None:
        binned = [
            p.numbers("n_bins") for p, defaults in effective if "n_bins" in defaults
        ]
        if binned:
            low, high = min(map(np.min, binned)), max(map(np.max, binned))
            shared["output_range"] = float(low), float(high)
    return shared


def _size_notes(sizes: Mapping[str, int]) -> Iterator[str]:
    for size in sorted(set(sizes.values())):
        names = [name for name in sizes if sizes[name] == size]
        yield (
            f"The ensembles differ in size, so each is measured on random sets of "
            f"{size} of its members for {', '.join(names)}."
        )


def _model_notes(
    models: Mapping[Any, Any],
    values: list[dict[str, float]],
    measures: list[Measure],
    restarts: bool,
) -> Iterator[str]:
    fixed = []
    for i, (name, model) in enumerate(models.items()):
        measured, params = set().union(*values[i :: len(models)]), model.get_params()
        if not measured:
            yield f"{quoted(str(name))} has no members with errors of their own."
        elif absent := [m.name for m in measures if m.name not in measured]:
            yield (
                f"{quoted(str(name))} has no {' or '.join(absent)}: its members do not "
                "all answer the same samples. Read a pairwise measure, such as "
                "correlation."
            )
        if measured and any(params[key] is not None for key in seed_names(model)):
            fixed.append(quoted(str(name)))
    if fixed and not restarts:
        yield (
            f"The seeds of {abbreviate(fixed)} are the same in every fold, so the "
            "tests are about these seeds: two seeds of one model can differ, above all "
            "in member_error and dependence. To compare the methods, leave the models' "
            "random_state at None."
        )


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
    kinds = {classifies(model) for model in models.values()}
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
    sample_weight: ArrayLike | None = None,
    n_restarts: int | None = None,
    test: str = "auto",
    n_jobs: int | None = None,
    verbose: bool = False,
    random_state: Any = None,
    **params: Any,
) -> Comparison:
    """Compare models' scores, their times and their members' dependence, with tests.

    Every model gets the same splits and bin edges, and is fitted once for each run.
    Beside the measures stand the model's score and ``"member_error"``: the members'
    mean error rate, or for regressors their mean squared error.

    Parameters
    ----------
    models : dict of name to estimator
        Two or more, all classifiers or all regressors. A plain model, which includes
        gradient boosting, has its score and times, and NaN for the rest.
    X, y : object and array-like
        The samples, in any form that the models take, and their targets.
    measures : str, Measure, or list of them, default=None
        By default ``I_E``, ``I_SE`` and ``correlation`` for classifiers. For
        regressors ``residual_correlation``, and with a ``delta`` the other three too.
        Those that need every member's answer to every sample are NaN for a
        one-vs-one model or a code with zeros. Those that change with the number of
        members, such as I_E, are taken on as many members as the smallest ensemble has.
    scoring : str, callable, list or dict, default=None
        By default ``"accuracy"`` or ``"r2"``. The first decides the printed verdict.
    cv : int, splitter or iterable of splits, default=10
        A number of folds is stratified for classifiers, and keeps `groups` together.
    groups : array-like of shape (n_samples,), default=None
        For the splitter, the models' own folds and the information measures.
    sample_weight : array-like of shape (n_samples,), default=None
        Weights the fits, the scores and the measures.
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
    if clash := set(scorers) & {"member_error", *TIMES, *(m.name for m in chosen)}:
        raise ValueError(f"scoring repeats the key {clash.pop()!r}; rename it.")
    samples = Samples.read(X, y, sample_weight, groups, many_targets=True)
    rng = check_random_state(random_state)
    cross = CrossFit(samples, n_jobs=n_jobs, verbose=verbose)
    splits = cross.split(cv, classify, None if random_state is None else rng).splits
    if n_restarts is not None:
        splits = [splits[0]] * check_integer("n_restarts", n_restarts, 2)
    elif len(splits) < 2:
        raise ValueError("cv must give two splits or more; for one, pass n_restarts.")
    restarts = n_restarts is not None
    # Each run has seeds of its own, so that the tests are about the methods.
    seeds = rng.randint(MAX_SEED, size=(len(splits), len(models))).T
    named = [
        (
            name,
            [
                seeded(
                    clone_model(f"models[{name!r}]", model), seed, overwrite=restarts
                )
                for seed in own_seeds
            ],
        )
        for (name, model), own_seeds in zip(models.items(), seeds)
    ]
    read = partial(_read, {"predict", *map(response_for, chosen)}, scorers)
    by_model = replace(cross, splits=splits).run(named, read, keep_y=True)
    fits = [fit for of_split in zip(*by_model) for fit in of_split]

    runs: list[_Run] = [fit.result for fit in fits]
    label_tables = [run.tables["predict"] for run in runs if run.tables]
    params = _shared_edges(label_tables, chosen, params)
    sizes = _common_sizes(label_tables, chosen)
    calls = [delayed(_measure)(run.tables, chosen, params, sizes) for run in runs]
    with Jobs("Measuring", len(calls), n_jobs, verbose) as jobs:
        values = jobs.run(calls, is_counted=True)
    blank = dict.fromkeys(["member_error", *(m.name for m in chosen)], np.nan)
    rows = [
        run.scores
        | blank
        | measured
        | dict(zip(TIMES, (fit.seconds, run.predict_time)))
        for fit, run, measured in zip(fits, runs, values)
    ]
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
        test_train_ratio=float(np.mean([len(b) / len(a) for a, b in splits])),
        notes=[
            *_size_notes(sizes),
            *_model_notes(models, values, chosen, restarts),
        ],
    )
