"""A pipeline step that transforms samples into the members' predictions."""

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
            "cv must partition the samples, or at least test each, but it never tests "
            f"{untested} of them, and fit_transform must return a row for each. Use "
            "KFold or GroupKFold. BKSClassifier, BlendedClassifier and "
            "BlendedRegressor take any splitter."
        )


class MemberTransformer(TransformerMixin, NamedMembers):
    """Fit several models, and transform samples into their predictions.

    This is the first stage of stacking as a pipeline step: the next step learns to
    combine or to select the members. So that it does not learn from predictions on the
    members' own training samples, :meth:`fit_transform` returns out-of-fold
    predictions, as in ``TargetEncoder``. It therefore differs from
    ``fit(X, y).transform(X)``.

    Read more in the :doc:`User Guide </guide/other_ensembles>`.

    Parameters
    ----------
    estimators : list of (str, estimator) tuples
        The members. Each receives `X` unchanged, and its parameters can be set as
        ``name__param``. To use a member that is already fitted, wrap it in
        ``FrozenEstimator`` and fit on samples that it has not seen.
    cv : int, cross-validation generator or iterable, default=5
        The splits used by :meth:`fit_transform`. An int is the number of folds, which
        are stratified for classifiers and keep any ``groups`` together. Every sample
        must be in a test set. A sample that is in several gets the mean of its numeric
        outputs, or the labels from the first.
    response : str, default="predict"
        The method to call on each member.

        - "predict": one column per member.
        - "predict_proba" or "decision_function": one column per member and class, named
          ``name__class``. With two classes, "decision_function" gives one column per
          member.
        - "auto": for each classifier, the first of those two methods that it has, or
          else its one-hot encoded label. For regressors, "predict".
    n_jobs : int, default=None
        Number of fits to run in parallel. None means 1 unless in a
        ``joblib.parallel_config`` context, and -1 means all processors.

    Attributes
    ----------
    named_estimators_ : dict of str to estimator
        The members, fitted on all samples.
    member_names_ : list of str
        Names of the members.
    classes_ : ndarray of shape (n_classes,) or None
        The class labels. None if the members are regressors.
    n_features_in_ : int
        Number of features seen during :meth:`fit`. Only defined if `X` has columns.
    feature_names_in_ : ndarray of shape (`n_features_in_`,)
        Names of the features seen during :meth:`fit`. Only defined if `X` has column
        names that are all strings.

    See Also
    --------
    DiversityTransformer : Transform samples into the members' disagreement.
    member_outputs : Get the members' predictions from a fitted ensemble.
    skdiversity.ensemble.BKSCombiner : Combine the members' labels in the next step.
    skdiversity.ensemble.ProbabilityBlender : Combine their probabilities in the next
        step.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> from skdiversity import MemberTransformer
    >>> X, y = load_iris(return_X_y=True)
    >>> members = [("nb", GaussianNB()), ("knn", KNeighborsClassifier())]
    >>> transformer = MemberTransformer(members)
    >>> transformer.fit_transform(X, y).shape
    (150, 2)
    >>> transformer.get_feature_names_out().tolist()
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
        """Validate the input; return a `CrossFit`, the members and the classes."""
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
        """Fit each member on all samples.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Training samples, in any form that the members accept.
        y : array-like of shape (n_samples,)
            Target values.
        sample_weight : array-like of shape (n_samples,), default=None
            Sample weights, passed to the ``fit`` of each member.
        groups : array-like of shape (n_samples,), default=None
            Group labels for related samples, passed to members that run their own
            cross-validation.

        Returns
        -------
        self : MemberTransformer
            The fitted transformer.
        """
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
        """Fit the members, and return their out-of-fold predictions.

        Each sample is predicted by copies of the members that were fitted without it.
        The members are also fitted on all samples, for :meth:`transform`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Training samples, in any form that the members accept.
        y : array-like of shape (n_samples,)
            Target values.
        sample_weight : array-like of shape (n_samples,), default=None
            Sample weights, passed to the ``fit`` of each member.
        groups : array-like of shape (n_samples,), default=None
            Group labels for related samples. They are passed to `cv`, and to members
            that run their own cross-validation.

        Returns
        -------
        predictions : ndarray of shape (n_samples, n_features_out)
            The members' out-of-fold predictions, in the columns that
            :meth:`get_feature_names_out` names.
        """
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
        """Return the predictions of the members that were fitted on all samples.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Samples, in any form that the members accept.

        Returns
        -------
        predictions : ndarray of shape (n_samples, n_features_out)
            The members' predictions, in the columns that :meth:`get_feature_names_out`
            names.
        """
        check_is_fitted(self)
        return self._columns(ask_best(self._pool, X, self._preferred(), fill=False))

    def member_outputs(
        self, X: Any, y: Any = None, response: str = "predict"
    ) -> MemberOutputs:
        """Get each member's predictions, as :func:`.member_outputs` does.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Samples, in any form that the members accept.
        y : array-like of shape (n_samples,), default=None
            True targets. They are needed for measures on errors.
        response : {"predict", "predict_proba", "decision_function"}, default="predict"
            The method to call on each member.

        Returns
        -------
        outputs : MemberOutputs
            Predictions of the members that were fitted on all samples.
        """
        check_is_fitted(self)
        return self._pool.outputs(X, y, response)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """Get the names of the output columns.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Not used, except to check it against the features seen in :meth:`fit`.

        Returns
        -------
        feature_names_out : ndarray of str objects
            The member's name for a member with one column, and ``name__class`` for a
            member with one column per class.
        """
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
