"""From samples to their members' outputs, inside a pipeline."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin, is_regressor
from sklearn.utils import Tags
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted, validate_data

from .._fitting import all_or_nothing, check_input_features, find_classes, read_target
from .._splitting import make_splits, restore_order, take_rows
from .._validation import Array, check_choice, check_weights
from ._member import Member, fit_member
from ._named import NamedMembers
from ._outputs import MemberOutputs
from ._pool import Pool
from ._read import RESPONSES


def _fit_on(
    name: str,
    estimator: Any,
    X: Any,
    y: Array,
    weight: Array | None,
    rows: Array | None,
) -> Member:
    if rows is not None:
        X, y, weight = (take_rows(data, rows) for data in (X, y, weight))
    return fit_member(name, estimator, X, y, weight)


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
        It must partition the samples. A number of folds is stratified for
        classifiers, and keeps any ``groups`` together.
    response : {"predict", "predict_proba", "decision_function"}, default="predict"
        Labels give a column for each member. Scores for several classes are flat
        columns, ``name__class``.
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

    @all_or_nothing
    def _fit(
        self, X: Any, y: Any, groups: Any, sample_weight: Any, out_of_fold: bool
    ) -> Array:
        pairs = self._checked_pairs()
        check_choice("response", self.response, RESPONSES)
        for name, estimator in pairs:
            if self.response != "predict" and is_regressor(estimator):
                raise ValueError(
                    f"Member {name!r} is a regressor: use response='predict'."
                )
        classify = not all(is_regressor(estimator) for _, estimator in pairs)
        y = read_target(X, y)
        classes = find_classes(y)[0] if classify else None
        weight = check_weights(sample_weight, len(y))
        validate_data(self, X, y, skip_check_array=True)
        splits = make_splits(self.cv, X, y, groups, classify) if out_of_fold else []
        order = restore_order(splits, len(y)) if out_of_fold else np.arange(0)

        members = Parallel(n_jobs=self.n_jobs)(
            delayed(_fit_on)(name, estimator, X, y, weight, rows)
            for rows in [None, *(train for train, _ in splits)]
            for name, estimator in pairs
        )
        size = len(pairs)
        self._pool = Pool.of(members[:size], classes)
        self.classes_ = self._pool.classes
        self.named_estimators_ = {m.name: m.model for m in self._pool.members}
        parts = [
            self._columns(
                Pool.of(members[i * size :][:size], self.classes_), take_rows(X, test)
            )
            for i, (_, test) in enumerate(splits, start=1)
        ]
        return np.concatenate(parts)[order] if parts else order

    def _columns(self, pool: Pool, X: Any) -> Array:
        y_pred = pool.outputs(X, None, self.response).y_pred
        return y_pred.reshape(len(y_pred), -1)

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> "MemberTransformer":
        """Fit each member on all samples. Only `fit_transform` uses the `groups`."""
        self._fit(X, y, groups, sample_weight, out_of_fold=False)
        return self

    def fit_transform(
        self,
        X: Any,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Array:
        """Fit, and give each sample's outputs from members that never saw it."""
        return self._fit(X, y, groups, sample_weight, out_of_fold=True)

    def transform(self, X: Any) -> Array:
        """The outputs of the members that were fitted on all samples."""
        check_is_fitted(self)
        return self._columns(self._pool, X)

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
        names = self._pool.names
        classes = [] if self.classes_ is None else self.classes_.tolist()
        one_score = self.response == "decision_function" and len(classes) == 2
        if self.response != "predict" and not one_score:
            names = [f"{name}__{label}" for name in names for label in classes]
        return np.array(names, dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags
