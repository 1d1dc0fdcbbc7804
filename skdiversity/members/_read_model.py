"""From a model, fitted or not, to its members' answers on samples they did not see."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import NotFittedError

from .._data.containers import MISSING
from .._data.misreadings import check_row_order
from .._data.reader import ABOUT_NO_TRUTH, read_groups
from .._data.task import TASKS
from .._utils.arrays import n_rows, read_with_gaps
from .._utils.splitting import make_splits
from .._utils.validation import check_choice, check_weights, warn
from ._ask_model import ask_model
from ._join_folds import join_folds
from ._libraries.ensembles import named_models
from ._libraries.quirks import classifies
from ._libraries.training_samples import was_trained_on
from ._member import check_fittable
from ._member_outputs import check_enough_members
from ._out_of_fold import out_of_fold
from ._outputs import MemberOutputs, check_two_members, with_answers


def read_model(
    model: Any,
    X: Any,
    y: Any,
    *,
    responses: Collection[str] = (),
    cv: Any = None,
    groups: Any = None,
    sample_weight: ArrayLike | None = None,
    n_jobs: int | None = None,
    missing: str = "raise",
) -> MemberOutputs:
    """The members' answers on X: as they are, out of bag, or over the folds of `cv`.

    `responses` are the kinds of score to fetch, of the model and of its members.
    """
    check_choice("missing", missing, MISSING)
    if y is None:
        raise ValueError("y cannot be None: the report is about errors.")
    target, _, gaps = read_with_gaps(
        y, "y", ABOUT_NO_TRUTH if missing == "raise" else None
    )
    size = len(target)
    if hasattr(X, "shape") and n_rows(X) != size:
        raise ValueError(
            f"X has {n_rows(X)} samples but y has {size}; pass the same samples."
        )
    doubts = check_row_order(X, "X", y=y)
    weight, units = check_weights(sample_weight, size), read_groups(groups, size)
    wanted = [response for response in TASKS if response in responses]
    has_truth: Any = None if gaps is None else ~gaps.reshape(size, -1).any(axis=1)
    y = y if gaps is None else target
    if oob := isinstance(cv, str):
        check_choice("cv, if not a number or a splitter,", cv, ["oob"])
    if cv is None or oob:
        try:
            fold = ask_model(model, X, y, wanted, missing, oob)
        except NotFittedError as error:
            raise NotFittedError(
                f"{error} Or pass cv=5, and the report fits the model itself."
            ) from error
        saw_samples = not oob and was_trained_on(model, X, fold.target)
        outputs = join_folds(
            [fold], np.arange(size), weight, units, has_truth, saw_samples=saw_samples
        )
    else:
        unfitted, is_classifier = _check_fittable(model)
        outputs = out_of_fold(
            unfitted,
            X,
            y,
            make_splits(cv, X, y, groups, is_classifier),
            wanted,
            sample_weight=weight,
            groups=groups,
            has_truth=has_truth,
            missing=missing,
            n_jobs=n_jobs,
        )
    check_enough_members(outputs, model)
    if outputs.saw_samples:
        warn(
            "These are the samples that the model was trained on, so its errors here "
            'say little about new ones. Pass other samples, or cv=5, or cv="oob" for a '
            "forest or bagging."
        )
    return with_answers(outputs, outputs._answers.with_doubts(doubts))


def _check_fittable(model: Any) -> tuple[Any, bool]:
    """The model or its list of (name, estimator), and whether it classifies."""
    if not isinstance(model, Mapping | list | tuple):
        check_fittable("With cv, model", model)
        return model, classifies(model)
    pairs = named_models(model)
    check_two_members(len(pairs), "model")
    for name, member in pairs:
        check_fittable(f"With cv, member {name!r}", member)
    return pairs, any(classifies(member) for _, member in pairs)
