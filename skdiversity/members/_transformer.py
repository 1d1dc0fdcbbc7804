"""From samples to their members' outputs, inside a pipeline."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from .._losses.scorers import RESPONSES
from .._utils.cross_fit import cross_fit
from .._utils.fitting import (
    all_or_nothing,
    check_input_features,
    find_classes,
    read_target,
)
from .._utils.splitting import make_splits, tested_rows
from .._utils.validation import Array, check_choice, check_weights
from ._member import Member, fit_member
from ._named import NamedMembers
from ._outputs import MemberOutputs
from ._pool import Pool, check_one_family, fit_pool

Pairs = Sequence[tuple[str, Any]]


def _fit_named(pair: tuple[str, Any], *data: Any) -> Member:
    return fit_member(*pair, *data)


def _ask(
    responses: dict[str, str], classes: Any, member: Member, X: Any, *_: Any
) -> Array:
    response = responses[member.name]
    if response in ("predict_proba", "decision_function"):
        return member.scores(X, response, classes)
    labels = member.predict(X)
    return (labels[:, None] == classes).astype(float) if response == "votes" else labels


def _each_out_of_fold(
    pairs: Pairs,
    X: Any,
    y: Array,
    splits: Sequence[tuple[Array, Array]],
    ask: Any,
    **fitting: Any,
) -> tuple[Array, list[Array]]:
    rows = tested_rows(splits)
    order, size = np.argsort(rows, kind="stable"), len(pairs)
    repeated = [split for split in splits if len(split[1]) for _ in pairs]
    models = list(pairs) * (len(repeated) // size)
    folds = cross_fit(models, X, y, repeated, ask, fit=_fit_named, **fitting)
    each = [np.concatenate([f.result for f in folds[i::size]]) for i in range(size)]
    return rows[order], [own[order] for own in each]


def out_of_fold(
    pairs: Pairs,
    X: Any,
    y: Array,
    response: str,
    splits: Sequence[tuple[Array, Array]],
    *,
    classes: Array | None = None,
    **fitting: Any,
) -> tuple[Array, Array]:
    """The tested rows, sorted and with any repeats, and the members' outputs there.

    `fitting` may hold `sample_weight`, `groups` and `n_jobs`.
    """
    if classes is None and response != "predict":
        frozen = [
            Member(*pair) for pair in pairs if isinstance(pair[1], FrozenEstimator)
        ]
        classes = Pool.of(frozen, np.unique(y)).classes
    ask = partial(_ask, {name: response for name, _ in pairs}, classes)
    rows, each = _each_out_of_fold(pairs, X, y, splits, ask, **fitting)
    check_one_family([(name, own) for (name, _), own in zip(pairs, each)])
    return rows, np.stack(each, axis=1)


class MemberTransformer(TransformerMixin, NamedMembers):
    """Fit several models, and turn samples into their outputs.

    ``fit_transform`` gives out-of-fold outputs, as ``TargetEncoder`` does, so the next
    step of a pipeline never sees a member on its own training samples. It therefore
    differs from ``fit(X, y).transform(X)``.

    Parameters
    ----------
    estimators : list of (str, estimator)
        The members, tunable as ``name__param``. Each gets X as it was given. Wrap one
        that is already fitted in ``FrozenEstimator``, and then fit on other samples.
    cv : int, splitter or iterable of splits, default=5
        It must test every sample. One that is tested again gets the mean of its
        numbers, or its first labels. A number of folds is stratified for classifiers,
        and keeps any ``groups`` together.
    response : str, default="predict"
        "predict" gives a column for each member. With "predict_proba" or
        "decision_function", scores for several classes are flat columns,
        ``name__class``. "auto" takes the first of those two that each member has, or
        else its label as a 1 among zeros.
    n_jobs : int, default=None
        The number of fits at once.

    Attributes
    ----------
    named_estimators_ : dict
        The members, fitted on all samples.
    classes_ : ndarray of shape (n_classes,) or None
        None for regressors.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> from skdiversity import MemberTransformer
    >>> members = [("nb", GaussianNB()), ("knn", KNeighborsClassifier())]
    >>> step = MemberTransformer(members)
    >>> step.fit_transform(*load_iris(return_X_y=True)).shape
    (150, 2)
    >>> step.get_feature_names_out().tolist()
    ['nb', 'knn']
    """

    def __init__(
        self,
        estimators: list[tuple[str, Any]],
        *,
        cv: Any = 5,
        response: str = "predict",
        n_jobs: int | None = None,
    ) -> None:
        self.estimators = estimators
        self.cv = cv
        self.response = response
        self.n_jobs = n_jobs

    def _check(self, X: Any, y: Any, weight: Any) -> tuple[Pairs, Array, Any, Any]:
        """The members, y, the weights and the classes."""
        pairs = self._checked_pairs()
        check_choice("response", self.response, (*RESPONSES, "auto"))
        for name, estimator in pairs:
            if self.response not in ("predict", "auto") and is_regressor(estimator):
                raise ValueError(
                    f"Member {name!r} is a regressor: use response='predict'."
                )
        classify = not all(is_regressor(estimator) for _, estimator in pairs)
        y = read_target(X, y)
        classes = find_classes(y)[0] if classify else None
        validate_data(self, X, y, skip_check_array=True)
        return pairs, y, check_weights(weight, len(y)), classes

    def _keep(self, pool: Pool) -> None:
        self._pool, self.classes_ = pool, pool.classes
        self.named_estimators_ = {member.name: member.model for member in pool.members}

    def _responses(self) -> dict[str, str]:
        if self.response != "auto" or self.classes_ is None:
            response = self.response.replace("auto", "predict")
            return dict.fromkeys(self._pool.names, response)
        return {
            name: next((r for r in RESPONSES[1:] if hasattr(model, r)), "votes")
            for name, model in self.named_estimators_.items()
        }

    def _side_by_side(self, each: list[Array]) -> Array:
        check_one_family(list(zip(self._pool.names, each)))
        return np.column_stack(each)

    @all_or_nothing
    def _fit_tested(
        self, X: Any, y: Any, groups: Any, sample_weight: Any, *, every: bool = False
    ) -> tuple[Array, Array]:
        """Fit; the tested rows, sorted and with any repeats, and the outputs there."""
        pairs, y, weight, classes = self._check(X, y, sample_weight)
        splits = make_splits(self.cv, X, y, groups, classes is not None)
        untested = len(y) - len(np.unique(tested_rows(splits)))
        if every and untested:
            raise ValueError(
                f"cv must partition the samples, or at least test each, but it never "
                f"tests {untested} of them, and fit_transform owes a row for each. Use "
                "KFold or GroupKFold. BKSClassifier, BlendedClassifier and "
                "BlendedRegressor take any splitter."
            )
        jobs = {"n_jobs": self.n_jobs}
        self._keep(fit_pool(pairs, X, y, weight, groups, classes=classes, **jobs))
        ask = partial(_ask, self._responses(), self.classes_)
        rows, each = _each_out_of_fold(
            pairs, X, y, splits, ask, sample_weight=weight, groups=groups, **jobs
        )
        return rows, self._side_by_side(each)

    @all_or_nothing
    def fit(
        self,
        X: Any,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> "MemberTransformer":
        """Fit each member on all samples. The `groups` reach any folds of its own."""
        pairs, y, weight, classes = self._check(X, y, sample_weight)
        self._keep(
            fit_pool(pairs, X, y, weight, groups, classes=classes, n_jobs=self.n_jobs)
        )
        return self

    def fit_transform(
        self,
        X: Any,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Array:
        """Fit, and give each sample's outputs from members that never saw it."""
        rows, columns = self._fit_tested(X, y, groups, sample_weight, every=True)
        _, first, repeats = np.unique(rows, return_index=True, return_counts=True)
        are_labels = self.response == "predict" and self.classes_ is not None
        if are_labels or len(first) == len(rows):
            return columns[first]
        return np.add.reduceat(columns, first) / repeats[:, None]

    def transform(self, X: Any) -> Array:
        """The outputs of the members that were fitted on all samples."""
        check_is_fitted(self)
        ask = partial(_ask, self._responses(), self.classes_)
        return self._side_by_side([ask(*pair) for pair in self._pool.each(X)])

    def member_outputs(
        self, X: Any, y: Any = None, response: str = "predict"
    ) -> MemberOutputs:
        """Each member's answers; see :func:`.member_outputs`."""
        check_is_fitted(self)
        return self._pool.outputs(X, y, response)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """The members' names, or ``name__class``."""
        check_is_fitted(self)
        check_input_features(self, input_features)
        names, classes = [], [] if self.classes_ is None else self.classes_.tolist()
        for name, response in self._responses().items():
            one_score = response == "decision_function" and len(classes) == 2
            is_flat = response == "predict" or one_score
            names += [name] if is_flat else [f"{name}__{label}" for label in classes]
        return np.array(names, dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags
