"""The members' answers on the rows that each was not trained on."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from .._data.truth import read_groups
from .._utils.arrays import n_rows
from .._utils.cross_fit import cross_fit, fit_clone
from .._utils.splitting import take_rows, tested_rows
from .._utils.validation import Array, prefix_errors
from ._ask_model import ask_model
from ._join_folds import join_folds
from ._member import Member, fit_member
from ._outputs import MemberOutputs
from ._pool import Pool
from ._recording import record


def out_of_fold(
    model: Any,
    X: Any,
    y: Any,
    splits: Sequence[tuple[Array, Array]],
    responses: Sequence[str] = (),
    *,
    sample_weight: Array | None = None,
    groups: Any = None,
    has_truth: Array | None = None,
    keep_weightless: bool = False,
    missing: str = "raise",
    n_jobs: int | None = None,
    verbose: bool = False,
    **recording: Any,
) -> MemberOutputs:
    """Fit on each split, and join the answers on the tested rows, sorted, with repeats.

    `model` is an ensemble, or a list of (name, estimator). Those are fitted one by one,
    and `recording` has the options of `record` for them. Rows without a truth neither
    train nor count. With `keep_weightless`, the weights reach only the fits.
    """
    rows = tested_rows(splits)
    if has_truth is not None:
        splits = [(train[has_truth[train]], test) for train, test in splits]
    fit_each = partial(
        cross_fit,
        X=X,
        y=y,
        sample_weight=sample_weight,
        groups=groups,
        n_jobs=n_jobs,
        verbose=verbose,
    )
    places = [f"In fold {i + 1} of {len(splits)}" for i in range(len(splits))]
    if isinstance(model, list):
        jobs = fit_each(
            [(place, *pair) for place in places for pair in model],
            splits=[split for split in splits for _ in model],
            fit=_fit_member,
            read=partial(_record, responses, missing, recording),
        )
        folds = []
        for start in range(0, len(jobs), len(model)):
            pool = Pool.of([job.result for job in jobs[start : start + len(model)]])
            y_test = take_rows(y, jobs[start].rows)
            wanted = [response for response in responses if response != "predict"]
            folds.append(ask_model(pool, None, y_test, wanted, missing))
    else:
        jobs = fit_each(
            [(place, model) for place in places],
            splits=splits,
            fit=_fit_ensemble,
            read=partial(_ask_ensemble, responses, missing),
        )
        folds = [job.result for job in jobs]
    weight = None if keep_weightless else sample_weight
    return join_folds(folds, rows, weight, read_groups(groups, n_rows(y)), has_truth)


def _fit_member(job: tuple[str, str, Any], *training: Any) -> Member:
    place, name, estimator = job
    with prefix_errors(place):
        return fit_member(name, estimator, *training)


def _record(
    responses: Sequence[str],
    missing: str,
    options: dict[str, Any],
    member: Member,
    X: Any,
    *_: Any,
) -> Member:
    return record(member, X, responses, missing=missing, **options)


def _fit_ensemble(job: tuple[str, Any], *training: Any) -> Any:
    place, model = job
    with prefix_errors(place):
        return fit_clone(model, *training)


def _ask_ensemble(
    responses: Sequence[str], missing: str, model: Any, X: Any, y: Any, *_: Any
) -> MemberOutputs:
    return ask_model(model, X, y, responses, missing)
