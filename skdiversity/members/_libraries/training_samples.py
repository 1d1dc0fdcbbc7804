"""Recognise a fitted model's training samples, and find those out of bag."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import sklearn
from sklearn.base import is_classifier
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import BaseEnsemble
from sklearn.feature_selection import SelectorMixin, VarianceThreshold
from sklearn.preprocessing import TargetEncoder
from sklearn.tree import BaseDecisionTree
from sklearn.utils import get_tags

from ..._utils.arrays import encode, n_rows
from ..._utils.validation import Array
from .._member import Member
from .._outputs import read_y
from .._pool import HasPool, Pool
from .ensembles import BAGGING, FORESTS, pool_of
from .wrappers import HandedOn, Inside, look_inside, predicts_in_a_known_way, transform

_MAX_TREES = 10
#: With fewer leaves than this, other samples could match them by chance.
_MIN_LEAVES = 20
#: The fraction of samples that may reach another leaf, because of rounding in an
#: earlier step.
_MISMATCH_RATE = 0.002
#: Before 1.8, scikit-learn routes some NaN differently at predict than in training.
_MISMATCH_RATE_WITH_NAN = (
    0.08 if sklearn.__version__.startswith(("1.6.", "1.7.")) else _MISMATCH_RATE
)


def _count_mismatches(
    tree: Member, X: Any, y: Array | None, rows: Array
) -> tuple[int, int]:
    """Count a tree's training samples that `rows` do not explain, and its leaves.

    Each leaf stores the number of its training samples, and their classes or mean.
    """
    X = X if tree.columns is None else X[:, tree.columns]
    nodes, reached = tree.model.tree_, tree.model.apply(X).ravel()[rows]
    is_leaf = nodes.children_left < 0
    lacking = nodes.n_node_samples - np.bincount(reached, minlength=nodes.node_count)
    lacking = np.maximum(lacking, 0)
    if y is not None and nodes.n_outputs == 1:
        value = nodes.value[:, 0]
        if tree.classes is not None:
            is_present = np.zeros((len(value), value.shape[1] + 1), dtype=bool)
            is_present[reached, encode(y[rows], tree.classes)] = True
            fits = (is_present[:, :-1] | (value <= 0)).all(axis=1)
        else:
            low, high = np.full((2, len(value)), [[np.inf], [-np.inf]])
            np.minimum.at(low, reached, y[rows])
            np.maximum.at(high, reached, y[rows])
            tolerance = 1e-6 * np.abs(y).max()
            fits = (low - tolerance <= value[:, 0]) & (value[:, 0] <= high + tolerance)
        # Under a constraint, a leaf's value need not be that of its samples.
        if getattr(tree.model, "monotonic_cst", None) is None:
            lacking = np.where(fits, lacking, nodes.n_node_samples)
    return int(lacking[is_leaf].sum()), int(is_leaf.sum())


def _is_tree(model: Any) -> bool:
    """Whether a model is a tree, or a one-tree forest made by `_forest_of`."""
    return isinstance(model, BaseDecisionTree | BaseEnsemble) and hasattr(
        model, "tree_"
    )


def n_trained(model: Any) -> int | None:
    """The number of samples that a forest or bagging was fitted on."""
    return getattr(model, "_n_samples", None)


def _resamples(model: Any) -> bool:
    """Whether it is an imbalanced-learn ensemble, which does not record its rows."""
    return hasattr(model, "sampling_strategy")


def _trees_of(model: Any, X: Any) -> Iterator[tuple[Member, Any, Array]]:
    """The first members, if they are trees, each with its X and its training rows."""
    pool = pool_of(model)
    if pool is None or not _is_tree(pool.members[0].model):
        return
    drawn = model.estimators_samples_
    if len(drawn) != len(pool.members):  # a warm start forgets the earlier draws
        return
    for i, (tree, features) in enumerate(islice(pool.each(X), _MAX_TREES)):
        rows = np.unique(drawn[i])
        # A row that was drawn twice counts twice, unless it got a weight instead.
        repeats = tree.model.tree_.n_node_samples[0] > len(rows)
        yield tree, features, drawn[i] if repeats else rows


def _leaves_match(trees: Any, y: Array | None) -> tuple[bool, int]:
    """Whether the trees' leaves match these samples, and the number of leaves."""
    mismatches = leaves = grown_from = 0
    allowed_rate = _MISMATCH_RATE
    for tree, X, rows in trees:
        if isinstance(X, np.ndarray) and X.dtype.kind == "f" and np.isnan(X).any():
            allowed_rate = _MISMATCH_RATE_WITH_NAN
        counts = _count_mismatches(tree, X, y, rows)
        mismatches, leaves = mismatches + counts[0], leaves + counts[1]
        grown_from += tree.model.tree_.n_node_samples[0]
    return mismatches <= allowed_rate * grown_from, leaves


def _fills_small_leaves(trees: Any, y: Array | None) -> bool:
    """Whether the samples, in any order, include all that the trees were grown from.

    Other samples would leave many of the smallest leaves empty.
    """
    trees = [(tree, X, np.arange(n_rows(X))) for tree, X, _ in trees]
    n_small = sum(np.sum(tree.model.tree_.n_node_samples <= 2) for tree, _, _ in trees)
    if n_small < 3 * _MIN_LEAVES:
        return False
    return (
        sum(_count_mismatches(tree, X, y, rows)[0] for tree, X, rows in trees)
        <= n_small / 50
    )


def was_trained_on(model: Any, X: Any, y: Array | None, any_order: bool = True) -> bool:
    """Whether some tree in the model shows that these are its training samples.

    With `any_order`, they may be permuted, and mixed with up to half as many others.
    """
    inside = look_inside(model)
    model, size = inside.model, n_rows(X)
    if isinstance(model, TransformedTargetRegressor):
        return was_trained_on(
            model.regressor_, transform(inside.steps, X), None, any_order
        )
    if y is not None and y.ndim > 1:
        y = None
    if isinstance(model, FORESTS + BAGGING):
        trained = 0 if _resamples(model) else n_trained(model) or 0
        trees: Any = _trees_of(model, transform(inside.steps, X))
    elif _is_tree(model):
        trained = model.tree_.n_node_samples[0]
        trees = [(Member("", model), transform(inside.steps, X), np.arange(size))]
    elif (pool := pool_of(model)) is not None:
        # The members may have been trained on other labels than the user's.
        each = islice(pool.each(transform(inside.steps, X)), _MAX_TREES)
        return any(
            was_trained_on(member.model, features, _as_seen_by(member, y), any_order)
            for member, features in each
        )
    else:
        return False
    if not trained <= size <= (1.5 if any_order else 1) * trained:
        return False
    trees = list(trees)
    matches, leaves = _leaves_match(trees, y) if size == trained else (False, 0)
    is_in_order = matches and leaves >= _MIN_LEAVES
    return is_in_order or (any_order and _fills_small_leaves(trees, y))


def _as_seen_by(member: Member, y: Array | None) -> Array | None:
    return y if y is None or member.labels is None else encode(y, member.labels)


def check_training_repeats(inside: Inside) -> None:
    """Refuse wrappers whose training rows or values cannot be reproduced from X."""
    if inside.resamplers or _resamples(inside.model):
        culprit = [inside.model, *inside.resamplers][-1]
        raise ValueError(
            f"{type(culprit).__name__} chooses the rows to train on, so it is not "
            "known which samples were out of bag. Use cv=5, or a test set."
        )
    for step in inside.steps:
        parts = [step, *(step.get_params().values() if hasattr(step, "fit") else ())]
        for part in parts:
            if isinstance(part, TargetEncoder | HasPool):
                raise ValueError(
                    f"The fit_transform of {type(part).__name__} differs from its "
                    "transform, so the samples that were out of bag cannot be rebuilt. "
                    "Use cv=5, or a test set."
                )
            if hasattr(part, "transform") and _learns_from_y(part):
                raise ValueError(
                    f"{type(part).__name__} has learned from the y of every sample, so "
                    "none is out of bag. Use cv=5, or a test set."
                )


def _learns_from_y(step: Any) -> bool:
    if isinstance(step, HandedOn | SelectorMixin):
        return not isinstance(step, VarianceThreshold)
    is_estimator = hasattr(step, "__sklearn_tags__") and not isinstance(step, type)
    return is_estimator and get_tags(step).target_tags.required


def check_out_of_bag(inside: Inside) -> None:
    """Refuse a model that has no prediction out of bag."""
    model = inside.model
    name = "a list" if isinstance(model, Pool) else type(model).__name__
    cure = "Use cv=5, or a test set."
    if not isinstance(model, FORESTS + BAGGING):
        raise TypeError(
            "Out-of-bag evaluation needs a forest or bagging from scikit-learn; got "
            f"{name}. " + cure
        )
    if pool_of(model) is None:
        raise ValueError(f"Out-of-bag evaluation needs a model with one target. {cure}")
    check_training_repeats(inside)
    if not model.bootstrap:
        raise ValueError(
            f"Out-of-bag evaluation needs bootstrap=True, and this {name} has "
            "bootstrap=False. Refit it with bootstrap=True, or use cv=5 or a test set."
        )
    if inside.decides:
        raise ValueError(
            f"The threshold or calibration around {name} has no out-of-bag prediction. "
            f"Pass the {name} itself, or use cv=5 or a test set."
        )
    if not predicts_in_a_known_way(model):
        raise ValueError(
            f"{name} overrides predict or predict_proba, so its out-of-bag prediction "
            f"is unknown. {cure}"
        )
    if len(model.estimators_samples_) != len(model.estimators_):
        raise ValueError(
            f"{name} was grown with warm_start, and no longer records which samples "
            f"its earlier members were trained on. {cure}"
        )


def out_of_bag(inside: Inside, X: Any, y: Any) -> Array:
    """For each sample and member, whether the member was trained without it."""
    check_out_of_bag(inside)
    model, size = inside.model, n_rows(X)
    name, drawn = type(model).__name__, model.estimators_samples_
    y = read_y(y, size, model.classes_ if is_classifier(model) else None)
    same_size = n_trained(model) in (None, size) and max(map(np.max, drawn)) < size
    if not same_size or not _leaves_match(_trees_of(model, X), y)[0]:
        raise ValueError(
            f"X and y are not the samples that {name} was trained on, in their order, "
            "or a step before it transforms them differently in training. Pass the "
            "training samples in their original order, or evaluate other samples "
            "without oob."
        )
    asked = np.ones((len(drawn), size), dtype=bool)
    for is_out, rows in zip(asked, drawn):
        is_out[rows] = False
    return asked.T
