"""Get the members' answers on unseen samples, from a fitted or unfitted model."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from scipy import stats
from sklearn.exceptions import NotFittedError

from .._data.samples import Samples
from .._data.task import TASKS
from .._utils.arrays import distinct_labels
from ._cross_fit import CrossFit
from ._discovery import check_enough_members, check_same_labels
from ._join_folds import join_folds
from ._labels_and_scores import ask_model
from ._libraries.ensembles import named_models
from ._libraries.quirks import classifies
from ._libraries.training_samples import check_out_of_bag, n_trained, was_trained_on
from ._libraries.wrappers import look_inside
from ._member import check_fittable
from ._outputs import MemberOutputs, check_two_members


def with_folds(cross: CrossFit, model: Any, cv: Any) -> CrossFit:
    """Check that the model can be fitted, and add the splits of `cv` to `cross`."""
    is_list = isinstance(model, Mapping | list | tuple)
    pairs = named_models(model) if is_list else [("model", model)]
    if is_list:
        check_two_members(len(pairs), "model")
    for name, member in pairs:
        check_fittable(
            f"With cv, member {name!r}" if is_list else "With cv, model", member
        )
    return cross.split(cv, any(classifies(member) for _, member in pairs))


def as_unseen(model: Any, samples: Samples) -> tuple[Any, bool]:
    """Return a fitted model, and whether it must be evaluated out of bag.

    It must if its trees show that it was trained on these samples. If their order has
    changed, the bags are unknown, so a clone is fitted on the new order. A model that
    was trained on them and cannot be evaluated out of bag is refused.
    """
    X, y = samples.X, samples.y
    in_order = was_trained_on(model, X, y, any_order=False)
    if not (in_order or was_trained_on(model, X, y)):
        return model, False
    inside = look_inside(model)
    try:
        check_out_of_bag(inside)
        if not in_order:
            if n_trained(inside.model) != len(samples) or inside.is_frozen:
                raise ValueError(
                    "The samples are not in their training order, and the model cannot "
                    "be refitted on them."
                )
            model = CrossFit(samples).fit_whole(model)
    except (TypeError, ValueError) as error:
        raise ValueError(
            "These are samples that the model was trained on, so its errors on them "
            "say nothing about new samples, and it cannot be evaluated out of bag. "
            "Pass cv=5, or other samples."
        ) from error
    return model, True


def unseen_outputs(
    model: Any, cross: CrossFit, responses: Collection[str] = (), *, oob: bool = False
) -> MemberOutputs:
    """The members' answers: cross-validated, out of bag, or from the fitted model.

    `responses` are the kinds of score to fetch, of the model and of its members.
    """
    samples, wanted = cross.samples, [r for r in TASKS if r in responses]
    X, units = samples.X, samples.units
    if cross.splits:
        is_list = isinstance(model, Mapping | list | tuple)
        outputs = cross.outputs(named_models(model) if is_list else model, wanted)
    else:
        if oob and units is not None and units.max() + 1 < len(samples):
            raise ValueError(
                "Out-of-bag evaluation cannot respect groups: a member has still seen "
                "other rows of the same group, so its loss would be too low. With "
                "groups, use cv=5."
            )
        try:
            fold = ask_model(model, X, samples.y, wanted, cross.missing, oob)
        except NotFittedError as error:
            raise NotFittedError(
                f"{error} Or pass cv=5, and the report fits the model itself."
            ) from error
        if oob:
            _check_every_class_is_out(fold)
        rows = np.arange(len(samples))
        outputs = join_folds([fold], rows, samples.weight, units, samples.has_truth)
        check_same_labels(outputs, isinstance(model, Mapping | list | tuple))
    check_enough_members(outputs, model)
    return outputs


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
                "every member's bag, which class or sample weights can cause, so that "
                "class cannot be evaluated out of bag. Use cv=5, or a test set."
            )
