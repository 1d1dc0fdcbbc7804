"""A pipeline step that measures the members' disagreement on each sample."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from .._data.predictions import Predictions
from .._data.samples import Samples
from .._data.task import TASKS
from .._utils.fitting import all_or_nothing, check_input_features
from .._utils.validation import Array, check_choice
from ..metrics._evaluation import Evaluation
from ..metrics._registry import MEASURES
from ..metrics._samples import SAMPLE_MEASURES, on_samples
from ._cross_fit import CrossFit
from ._discovery import member_outputs
from ._labels_and_scores import ask_model
from ._libraries.ensembles import named_models
from ._named_estimators import NamedMembers
from ._outputs import MemberOutputs
from ._table_to_blend import table_to_blend
from ._transformer import check_tests_every_row
from ._unseen_outputs import as_unseen, unseen_outputs, with_folds


class DiversityTransformer(TransformerMixin, NamedMembers):
    """Transform samples into measures of how much an ensemble's members disagree.

    Members tend to disagree on samples that are unlike the training data, so these
    measures can be useful features for a later step. Members agree far more on their
    own training samples than on new ones. :meth:`fit_transform` therefore uses
    out-of-fold predictions, and differs from ``fit(X, y).transform(X)``.

    Read more in the :doc:`User Guide </guide/uncertainty>`.

    Parameters
    ----------
    estimator : ensemble, or list or dict of estimators
        Any model that :func:`member_outputs` supports.

        A model wrapped in ``FrozenEstimator`` is not refitted and needs no `y`. It is
        measured directly on the samples passed to :meth:`fit`, or out of bag if it is a
        forest and they are its training samples. Only about a third of the trees then
        predict each sample, so with fewer than about 100 trees the mutual information
        is too low.
    measures : sequence of str, default=("mutual_information",)
        The measures to compute, one per output column: "mutual_information",
        "member_entropy", "predictive_entropy" or "label_disagreement" for classifiers,
        and "variance" for regressors. :func:`.diversity_samples` defines them.
    cv : int, cross-validation generator or iterable, default=5
        The splits for the out-of-fold predictions. An int is the number of folds. Every
        sample must be in a test set, and a sample that is in several gets the mean of
        its values.
    n_jobs : int, default=None
        Number of fits to run in parallel. None means 1 unless in a
        ``joblib.parallel_config`` context, and -1 means all processors.

    Attributes
    ----------
    estimator_ : ensemble
        The ensemble, fitted on all samples.
    I_E_ : float or None
        Mutual information among the members' out-of-fold errors; see
        :func:`.mutual_information_error`. None for regressors, or if no `y` was given.
        NaN if the ensemble was measured out of bag.
    I_SE_ : float or None
        The part of `I_E_` that is due to coincident errors; see
        :func:`.mutual_information_specific_error`. None or NaN in the same cases.
    R_ : ndarray of shape (n_members, n_members) or None
        I_E for each pair of members. None if `I_E_` is None.
    S_ : ndarray of shape (n_members, n_members) or None
        I_SE for each pair of members. None if `I_E_` is None.
    n_features_in_ : int
        Number of features seen during :meth:`fit`. Only defined if `X` has columns.
    feature_names_in_ : ndarray of shape (`n_features_in_`,)
        Names of the features seen during :meth:`fit`. Only defined if `X` has column
        names that are all strings.

    See Also
    --------
    skdiversity.metrics.diversity_samples : Compute the same measures from predictions.
    MemberTransformer : Transform samples into the members' predictions.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> from skdiversity import DiversityTransformer
    >>> X, y = load_wine(return_X_y=True)
    >>> transformer = DiversityTransformer(RandomForestClassifier(10, random_state=0))
    >>> transformer.fit_transform(X, y).shape
    (178, 1)
    >>> transformer.R_.shape
    (10, 10)
    """

    _members_parameter = "estimator"

    def __init__(
        self,
        estimator: Any,
        *,
        measures: Sequence[str] = ("mutual_information",),
        cv: Any = 5,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.measures = measures
        self.cv = cv
        self.n_jobs = n_jobs

    def fit(
        self,
        X: Any,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> "DiversityTransformer":
        """Fit the ensemble, and measure the dependence of its out-of-fold errors.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Training samples, in any form that the ensemble accepts.
        y : array-like of shape (n_samples,), default=None
            Target values. They are required unless `estimator` is frozen.
        sample_weight : array-like of shape (n_samples,), default=None
            Sample weights, used to fit the ensemble and to measure the dependence of
            its errors.
        groups : array-like of shape (n_samples,), default=None
            Group labels for related samples. They are passed to `cv`, and to members
            that run their own cross-validation.

        Returns
        -------
        self : DiversityTransformer
            The fitted transformer.
        """
        self._fit(X, y, sample_weight, groups)
        return self

    def fit_transform(
        self,
        X: Any,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Array:
        """Fit the ensemble, and return each sample's out-of-fold disagreement.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Training samples, in any form that the ensemble accepts.
        y : array-like of shape (n_samples,), default=None
            Target values. They are required unless `estimator` is frozen.
        sample_weight : array-like of shape (n_samples,), default=None
            Sample weights, used to fit the ensemble and to measure the dependence of
            its errors.
        groups : array-like of shape (n_samples,), default=None
            Group labels for related samples. They are passed to `cv`, and to members
            that run their own cross-validation.

        Returns
        -------
        disagreement : ndarray of shape (n_samples, n_measures)
            One column per measure, computed from members that were fitted without that
            sample.
        """
        return self._fit(X, y, sample_weight, groups)

    @all_or_nothing
    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Array:
        names = [self.measures] if isinstance(self.measures, str) else self.measures
        self._measures = list(names)
        for measure in self._measures or [""]:
            check_choice("Each of measures", measure, SAMPLE_MEASURES)
        self.I_E_ = self.I_SE_ = self.R_ = self.S_ = None
        self.estimator_, is_frozen = self.estimator, _is_frozen(self.estimator)
        validate_data(
            self, X, skip_check_array=True, y="no_validation" if is_frozen else y
        )
        if is_frozen and y is None:
            _, oob = as_unseen(self.estimator, Samples(X, None))
            outputs = ask_model(self.estimator, X, None, list(TASKS), "raise", oob)
            return self._fill_gaps(self._columns(self._choose_response(outputs)), X)
        samples = Samples.read(X, y, sample_weight, groups)
        outputs = self._fit_and_ask_unseen(
            CrossFit(samples, n_jobs=self.n_jobs), is_frozen
        )
        columns, rows = (
            self._columns(self._choose_response(outputs)),
            outputs.table.rows,
        )
        if outputs.classes is not None:
            self._measure_errors(outputs.table, samples.weight)
        rows = np.arange(len(columns)) if rows is None else rows
        totals = [np.bincount(rows, column, len(samples)) for column in columns.T]
        with np.errstate(invalid="ignore"):
            means = np.transpose(totals / np.bincount(rows, minlength=len(samples)))
        return self._fill_gaps(means, X)

    def _fill_gaps(self, columns: Array, X: Any) -> Array:
        """Use the whole ensemble for rows with too few out-of-bag members."""
        gaps = np.isnan(columns)
        return np.where(gaps, self._ask(X), columns) if gaps.any() else columns

    def _fit_and_ask_unseen(self, cross: CrossFit, is_frozen: bool) -> MemberOutputs:
        """Fit `estimator_`, and return the members' answers on unseen rows."""
        model, wanted = self.estimator, list(TASKS)
        if is_frozen:
            _, oob = as_unseen(model, cross.samples)
            unweighted = CrossFit(replace(cross.samples, weight=None))
            return unseen_outputs(model, unweighted, wanted, oob=oob)
        cross = with_folds(cross, model, self.cv)
        check_tests_every_row(cross)
        if isinstance(model, Mapping | list | tuple):
            model = named_models(model)
            self.estimator_ = cross.pool(model, None)
        else:
            self.estimator_ = cross.fit_whole(model)
        return cross.outputs(model, wanted, all_rows=True)

    def _choose_response(self, outputs: MemberOutputs) -> Predictions:
        """Choose probabilities, margins or labels: the first that all members have."""
        if outputs.kind not in ("classifier", "regressor"):
            raise ValueError(
                "The members of estimator each have a target of their own, so their "
                "answers on a sample cannot be compared."
            )
        known = (r for r in TASKS if outputs.table.scores_of_all(r) is not None)
        self._response = next(known, "predict")
        return table_to_blend(outputs.table, self._response)

    def _measure_errors(self, table: Predictions, weight: Array | None) -> None:
        if weight is not None:
            weight = weight if table.rows is None else weight[table.rows]
        evaluation = Evaluation.of_model(
            replace(table, weight=weight).usable_rows(), {}
        )
        for name, matrix in ("I_E", "R_"), ("I_SE", "S_"):
            try:
                value = evaluation.score(MEASURES[name])
            except ValueError:  # out of bag, no row has every member's answer
                value = np.nan
            setattr(self, f"{name}_", value)
            setattr(self, matrix, evaluation.matrix(MEASURES[name], warn=False))

    def _columns(self, table: Predictions) -> Array:
        return np.column_stack([on_samples(table, m) for m in self._measures])

    def _ask(self, X: Any) -> Array:
        outputs = member_outputs(self.estimator_, X, response=self._response)
        return self._columns(outputs.table)

    def transform(self, X: Any) -> Array:
        """Measure the disagreement of the ensemble that was fitted on all samples.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Samples, in any form that the ensemble accepts.

        Returns
        -------
        disagreement : ndarray of shape (n_samples, n_measures)
            One column per measure, in the order of `measures`.
        """
        check_is_fitted(self)
        return self._ask(X)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """Get the names of the output columns.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Not used, except to check it against the features seen in :meth:`fit`.

        Returns
        -------
        feature_names_out : ndarray of str objects
            The names in `measures`.
        """
        check_is_fitted(self)
        check_input_features(self, input_features)
        return np.array(self._measures, dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        tags.target_tags.required = not _is_frozen(self.estimator)
        return tags


def _is_frozen(model: Any) -> bool:
    return isinstance(model, FrozenEstimator)
