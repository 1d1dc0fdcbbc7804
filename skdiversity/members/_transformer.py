"""From samples to their members' outputs, inside a pipeline."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin, is_regressor
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from .._data.predictions import Predictions
from .._data.samples import Samples
from .._data.task import TASKS
from .._losses.replay import RESPONSES
from .._utils.fitting import (
    all_or_nothing,
    check_input_features,
    find_classes,
)
from .._utils.splitting import tested_rows
from .._utils.validation import Array, check_choice
from ._cross_fit import CrossFit, Named
from ._named_estimators import NamedMembers
from ._outputs import MemberOutputs
from ._pool import Pool
from ._table_to_blend import BEST_FIRST, ask_best


def check_tests_every_row(cross: CrossFit) -> None:
    if untested := len(cross.samples) - len(np.unique(tested_rows(cross.splits))):
        raise ValueError(
            f"cv must partition the samples, or at least test each, but it never "
            f"tests {untested} of them, and fit_transform owes a row for each. Use "
            "KFold or GroupKFold. BKSClassifier, BlendedClassifier and "
            "BlendedRegressor take any splitter."
        )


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
    member_names_ : list of str
        Their names.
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

    def _check(self, samples: Samples) -> tuple[CrossFit, Named, Array | None]:
        """What fits the members, the members, and the classes."""
        pairs = self._checked_pairs()
        check_choice("response", self.response, (*RESPONSES, "auto"))
        for name, estimator in pairs:
            if self.response not in ("predict", "auto") and is_regressor(estimator):
                raise ValueError(
                    f"Member {name!r} is a regressor: use response='predict'."
                )
        classify = not all(is_regressor(estimator) for _, estimator in pairs)
        classes = find_classes(samples.y)[0] if classify else None
        validate_data(self, samples.X, samples.y, skip_check_array=True)
        return CrossFit(samples, n_jobs=self.n_jobs), pairs, classes

    def _keep(self, pool: Pool) -> None:
        self._keep_pool(pool)
        self.classes_, self.member_names_ = pool.classes, pool.names

    def _responses(self) -> dict[str, str]:
        if self.response != "auto" or self.classes_ is None:
            response = self.response.replace("auto", "predict")
            return dict.fromkeys(self._pool.names, response)
        return {
            m.name: next((r for r in RESPONSES[1:] if hasattr(m.model, r)), "votes")
            for m in self._pool.members
        }

    def _preferred(self) -> Sequence[str]:
        return BEST_FIRST if self.response == "auto" else [self.response]

    def _columns(self, table: Predictions) -> Array:
        """Each member's output of its own kind, side by side."""
        columns = []
        for member, response in enumerate(self._responses().values()):
            if response in TASKS:
                columns.append((table.scores or {})[response].values[:, member])
            elif response == "votes":
                columns.append(
                    (table.y_pred[:, [member]] == self.classes_).astype(float)
                )
            else:
                columns.append(table.y_pred[:, member])
        return np.column_stack(columns)

    @all_or_nothing
    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> "MemberTransformer":
        """Fit each member on all samples. The `groups` reach any folds of its own."""
        cross, pairs, classes = self._check(Samples.read(X, y, sample_weight, groups))
        self._keep(cross.pool(pairs, classes))
        return self

    @all_or_nothing
    def fit_transform(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Array:
        """Fit, and give each sample's outputs from members that never saw it."""
        cross, pairs, classes = self._check(Samples.read(X, y, sample_weight, groups))
        cross = cross.split(self.cv, classes is not None)
        check_tests_every_row(cross)
        rows = np.sort(tested_rows(cross.splits))
        self._keep(cross.pool(pairs, classes))
        options: Any = {"classes": self.classes_, "first_only": True, "fill": False}
        outputs = cross.outputs(
            list(pairs), self._preferred(), all_rows=True, **options
        )
        columns = self._columns(outputs.table)
        _, first, repeats = np.unique(rows, return_index=True, return_counts=True)
        are_labels = self.response == "predict" and self.classes_ is not None
        if are_labels or len(first) == len(rows):
            return columns[first]
        return np.add.reduceat(columns, first) / repeats[:, None]

    def transform(self, X: Any) -> Array:
        """The outputs of the members that were fitted on all samples."""
        check_is_fitted(self)
        return self._columns(ask_best(self._pool, X, self._preferred(), fill=False))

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
