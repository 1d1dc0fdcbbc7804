"""From a model, fitted or not, to its members' answers on samples they did not see."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.utils import check_random_state

from .._data.containers import MISSING
from .._data.misreadings import check_row_order
from .._data.task import TASKS
from .._data.truth import ABOUT_NO_TRUTH, read_groups
from .._utils.arrays import distinct_labels, n_rows, read_with_gaps
from .._utils.fitting import MAX_SEED, clone_model, seeded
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
    random_state: Any = None,
    verbose: bool = False,
) -> MemberOutputs:
    """The members' answers on X: as they are, out of bag, or over the folds of `cv`.

    `responses` are the kinds of score to fetch, of the model and of its members. A
    `random_state` seeds what is fitted and has no seed of its own.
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
        if units is not None and units.max() + 1 < size:
            raise ValueError(
                "Out of bag, a member has still seen other rows of the same group, so "
                "its loss would be too low. With groups, use cv=5."
            )
    if cv is None or oob:
        try:
            fold = ask_model(model, X, y, wanted, missing, oob)
        except NotFittedError as error:
            raise NotFittedError(
                f"{error} Or pass cv=5, and the report fits the model itself."
            ) from error
        if oob:
            _check_every_class_is_out(fold)
        saw_samples = not oob and was_trained_on(model, X, fold.target)
        outputs = join_folds(
            [fold], np.arange(size), weight, units, has_truth, saw_samples=saw_samples
        )
    else:
        unfitted, is_classifier = _unfitted(model, random_state)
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
            verbose=verbose,
        )
    check_enough_members(outputs, model)
    if outputs.saw_samples:
        warn(
            "These are the samples that the model was trained on, so its errors here "
            'say little about new ones. Pass other samples, or cv=5, or cv="oob" for a '
            "forest or bagging."
        )
    return with_answers(outputs, outputs._answers.with_doubts(doubts))


def _check_every_class_is_out(outputs: MemberOutputs) -> None:
    """Refuse a class whose samples are in every bag far more often than the others'."""
    asked, y = outputs._answers.asked, outputs.target
    if asked is None or y is None or outputs.classes is None:
        return
    is_lost: Any = ~asked.any(axis=1)
    for label in distinct_labels(y[is_lost]).tolist() if is_lost.any() else ():
        lost, others = is_lost[y == label], is_lost[y != label]
        usual = (others.sum() + 1) / (len(others) + 2)
        if (
            lost.mean() > usual + 0.1
            and stats.binom.sf(lost.sum() - 1, len(lost), usual) < 1e-3
        ):
            raise ValueError(
                f"{lost.sum()} of the {len(lost)} samples of class {label!r} are in "
                "every member's bag, as class or sample weights can make them, so out "
                "of bag that class would go untested. Use cv=5, or a test set."
            )


def _unfitted(model: Any, random_state: Any) -> tuple[Any, bool]:
    """The model or its list of (name, estimator), and whether it classifies."""
    is_list = isinstance(model, Mapping | list | tuple)
    pairs = named_models(model) if is_list else [("model", model)]
    if is_list:
        check_two_members(len(pairs), "model")
    for name, member in pairs:
        check_fittable(
            f"With cv, member {name!r}" if is_list else "With cv, model", member
        )
    if random_state is not None:
        rng = check_random_state(random_state)
        pairs = [
            (
                name,
                m
                if isinstance(m, FrozenEstimator)
                else seeded(clone_model(repr(name), m), rng.randint(MAX_SEED)),
            )
            for name, m in pairs
        ]
    return pairs if is_list else pairs[0][1], any(classifies(m) for _, m in pairs)
