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

_MAX_SUBSETS = 5


@dataclass
class _Run:
    """The results of one fitted model on its test set."""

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
    """The smallest ensemble size, for each measure that must be taken at one size.

    A mean over pairs does not depend on the size, so it is not listed.
    """
    sizes = {
        measure.name: {len(t.names) for t in tables if _is_applicable(measure, t)}
        for measure in measures
        if measure.whole is not None
    }
    return {name: min(found) for name, found in sizes.items() if len(found) > 1}


def _is_applicable(measure: Measure, table: Predictions) -> bool:
    return table.asked is None or not measure.is_joint


def _subsets(table: Predictions, size: int) -> list[Predictions]:
    """Tables of a few random subsets of `size` members, with minimal overlap."""
    n_members = len(table.names)
    order = np.random.RandomState(0).permutation(n_members)
    n_sets = min(-(-n_members // size), _MAX_SUBSETS)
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
    """Compute one run's measures, skipping those that need answers it lacks."""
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
    """The `params` with bin edges fixed, so that all models and runs share them."""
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
    """Validate `models`, and return whether they are classifiers."""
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
    """Compare models' scores, run times and diversity, with significance tests.

    Every model is fitted once per run, where a run is a cross-validation fold or a
    restart with new seeds. All models get the same splits and the same bin edges, so
    their results can be compared run by run. Besides the scores and the measures, the
    result has "member_error": the members' mean error rate, or their mean squared error
    for regressors.

    Read more in the :doc:`User Guide </guide/comparing>`.

    Parameters
    ----------
    models : dict of str to estimator
        Two or more models by name, either all classifiers or all regressors. A model
        that is not an ensemble, or that is gradient boosting, gets scores and times,
        and NaN for the rest.
    X : array-like of shape (n_samples, n_features)
        Samples, in any form that the models accept.
    y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        Target values.
    measures : str, Measure, or list of them, default=None
        The measures of diversity or dependence. If None, "I_E", "I_SE" and
        "correlation" for classifiers. Regressors get "residual_correlation", and the
        other three too if ``delta`` is given.

        A measure that needs every member's prediction for every sample is NaN for a
        one-vs-one model, or for an output code with zeros. A measure that depends on
        the number of members, such as I_E, is computed on random subsets of the size of
        the smallest ensemble.
    scoring : str, callable, list or dict, default=None
        The scores of the whole model, as in scikit-learn. If None, "accuracy" for
        classifiers and "r2" for regressors. The printed summary ranks the models by the
        first score.
    cv : int, cross-validation generator or iterable, default=10
        The splits. An int is the number of folds, which are stratified for classifiers
        and keep `groups` together.
    groups : array-like of shape (n_samples,), default=None
        Group labels for related samples. They are passed to `cv`, to models that run
        their own cross-validation, and to the information measures.
    sample_weight : array-like of shape (n_samples,), default=None
        Sample weights, used in the fits, the scores and the measures.
    n_restarts : int, default=None
        If given, the runs are this many fits on the first split of `cv`, each with new
        seeds for every ``random_state`` in each model. If None, the runs are the splits
        of `cv`.
    test : {"auto", "paired", "corrected", "unpaired"}, default="auto"
        The t-test that compares two models.

        - "paired": the paired test.
        - "corrected": the paired test, corrected for the overlap of the training sets
          [1]_.
        - "unpaired": Student's two-sample test.
        - "auto": "corrected" for folds and "paired" for restarts.
    n_jobs : int, default=None
        Number of fits to run in parallel. None means 1 unless in a
        ``joblib.parallel_config`` context, and -1 means all processors.
    verbose : bool, default=False
        Whether to show a progress bar.
    random_state : int, RandomState instance or None, default=None
        Controls the seeds of the restarts. With folds, it controls only the models'
        seeds that are None. If it is given and `cv` is an int, the samples are also
        shuffled before splitting.
    **params : dict
        Parameters of the measures, such as ``delta``, with the same defaults as in
        :func:`make_diversity_scorer`.

    Returns
    -------
    comparison : Comparison
        The results of every run, and the tests. Print it for a summary.

    See Also
    --------
    paired_ttest : Test scores that you already have.
    make_diversity_scorer : Measure diversity in scikit-learn's own cross-validation.
    skdiversity.inspection.ComparisonDisplay : Plot the comparison.

    References
    ----------
    .. [1] C. Nadeau and Y. Bengio, "Inference for the generalization error", Machine
           Learning 52, 2003.

    Examples
    --------
    On these data, bagged trees have more dependent errors than a forest's trees:

    >>> from sklearn.datasets import load_digits
    >>> from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
    >>> from skdiversity import compare_models
    >>> X, y = load_digits(return_X_y=True)
    >>> models = {"bagging": BaggingClassifier(), "forest": RandomForestClassifier(10)}
    >>> comparison = compare_models(models, X, y, cv=5, random_state=0)
    >>> comparison.relative_difference("bagging", "forest", "I_E") > 0
    True
    >>> comparison.pvalue("bagging", "forest", "I_E") < 0.05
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
        raise ValueError(
            "cv must give two splits or more. To use a single split, pass n_restarts."
        )
    restarts = n_restarts is not None
    # Each run gets its own seeds, so that the tests compare methods rather than seeds.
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
