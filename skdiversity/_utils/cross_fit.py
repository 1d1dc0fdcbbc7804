"""The one loop that fits models on some rows and reads them on others."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Any

from sklearn.utils.parallel import Parallel, delayed
from tqdm.auto import tqdm

from .fitting import clone_model
from .metadata import fit_weighted
from .splitting import take_rows, take_samples
from .validation import Array


@dataclass
class Fold:
    """What was read from one fitted model, on the test `rows`."""

    rows: Array
    result: Any
    fit_time: float


def fit_clone(model: Any, X: Any, y: Any, weight: Array | None, groups: Any) -> Any:
    """Fit a copy. A frozen estimator stays as it is."""
    return fit_weighted(clone_model("the model", model), X, y, weight, groups)


def _run(
    model: Any,
    split: tuple[Array, Array],
    X: Any,
    y: Any,
    weight: Array | None,
    groups: Any,
    fit: Callable[..., Any],
    read: Callable[..., Any],
) -> Fold:
    train, test = split
    seen = [take_samples(model, X, train, train)]
    seen += [take_rows(data, train) for data in (y, weight, groups)]
    start = perf_counter()
    fitted = fit(model, *seen)
    fit_time = perf_counter() - start
    unseen = take_samples(model, X, test, train)
    result = read(fitted, unseen, take_rows(y, test), take_rows(weight, test))
    return Fold(test, result, fit_time)


def cross_fit(
    models: Any,
    X: Any,
    y: Any,
    splits: Sequence[tuple[Array, Array]],
    read: Callable[[Any, Any, Any, Array | None], Any],
    *,
    sample_weight: Array | None = None,
    groups: Any = None,
    n_jobs: int | None = None,
    verbose: bool = False,
    fit: Callable[[Any, Any, Any, Array | None, Any], Any] = fit_clone,
) -> list[Fold]:
    """For each split, ``read(fitted, X, y, weight)`` on its test rows.

    `models` is one estimator, or a list with one for each split. Each is fitted by
    ``fit(model, X, y, weight, groups)`` on the training rows.
    """
    if not isinstance(models, list | tuple):
        models = [models] * len(splits)
    folds = Parallel(n_jobs=n_jobs, return_as="generator" if verbose else "list")(
        delayed(_run)(model, split, X, y, sample_weight, groups, fit, read)
        for model, split in zip(models, splits, strict=True)
    )
    return list(tqdm(folds, desc="Fitting", total=len(splits)) if verbose else folds)
