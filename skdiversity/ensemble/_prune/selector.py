"""Member selection as a step of a pipeline."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

from ..._data.predictions import Predictions
from ..._data.reader import read_like
from ..._data.refusals import check_not_renamed
from ..._utils.arrays import (
    check_same_family,
    column_names,
    distinct_labels,
    encode,
    family,
)
from ..._utils.fitting import all_or_nothing
from ..._utils.frames import column_keys, columns_of, is_categorical, is_dict, row_index
from ..._utils.validation import Array
from ...members import MemberOutputs
from ...metrics import Measure
from ...metrics._evaluation import Evaluation
from ...metrics._registry import MEASURES
from .._combiner import TableCombiner
from .strategies import select


class DiversitySelector(SelectorMixin, TableCombiner):
    """Select the members that are accurate and fail on different samples.

    This is a feature selector for a table with a column of predicted labels for each
    member. A member that repeats another's errors adds little to a vote, so the
    selection weighs diversity as well as accuracy. Fit it on predictions for samples
    that the members were not trained on, such as those that :class:`.MemberTransformer`
    gives in a pipeline.

    Read more in the :doc:`User Guide </guide/other_ensembles>`.

    Parameters
    ----------
    n_members : int, "auto" or "all", default="auto"
        The number of members to keep. "auto" chooses the number, from 3 to 100, with
        the lowest error of the combined prediction. "all" keeps every member.
    measure : str or Measure, default="I_E"
        The pairwise diversity measure that gives the distance between two members; see
        :func:`.list_measures`. The default is the mutual information between the
        members' errors [2]_.
    strategy : {"greedy", "reduced_error", "cluster"}, default="greedy"
        How the members are selected.

        - "greedy" starts from the most accurate member, and repeatedly adds the one
          with the best balance of accuracy and distance to the nearest selected member.
          Accuracy counts for more when the differences in it exceed the sampling noise.
        - "reduced_error" repeatedly adds the member that lowers the ensemble's error
          most [1]_.
        - "cluster" groups the members by single linkage, and keeps the most accurate
          member of each cluster.

        An exact copy of a selected member is taken only when nothing else is left.
    missing : {"raise", "skip", "wrong"}, default="raise"
        What NaN or None in X means: invalid input ("raise"), that the member was not
        asked ("skip"), or that it failed to answer ("wrong"). A masked value always
        means not asked. Samples whose y is missing are ignored. A member is selected
        last if it was asked fewer than 20 times and less than half as often as some
        other member. `transform` keeps missing values. See :ref:`missing`.

    Attributes
    ----------
    selected_ : ndarray of shape (n_selected,)
        The indices of the selected columns.
    support_ : ndarray of bool of shape (`n_features_in_`,)
        A mask of the selected columns.
    I_E_ : float
        The mutual information among the errors of all input columns, in nats, estimated
        on held-out samples where that is needed. It is computed on first access, which
        raises an error if answers were skipped.
    I_SE_ : float
        The part of `I_E_` that comes from samples on which two or more members are
        wrong. It is computed in the same way.
    R_ : ndarray of shape (`n_features_in_`, `n_features_in_`)
        The I_E of each pair of input columns, computed on access.
    S_ : ndarray of shape (`n_features_in_`, `n_features_in_`)
        The I_SE of each pair of input columns, computed on access.
    M_ : ndarray of shape (`n_features_in_`, `n_features_in_`)
        The mutual information between the labels (I_O) of each pair of input columns,
        computed on access.
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    member_names_ : list of str
        The names of all members.
    n_features_in_ : int
        The number of columns of X seen during `fit`.
    feature_names_in_ : ndarray of shape (`n_features_in_`,)
        The names of those columns. Defined only if X names its columns.

    See Also
    --------
    PrunedEnsembleClassifier : Fit an ensemble and prune it in one estimator.
    skdiversity.members.MemberTransformer : Make the table of out-of-fold labels.
    BKSCombiner : Combine the selected columns.

    References
    ----------
    .. [1] D. D. Margineantu and T. G. Dietterich, "Pruning adaptive boosting", ICML
       1997.
    .. [2] F. Masulli and G. Valentini, "Mutual information methods for evaluating
       dependence among outputs in learning machines", Technical Report DISI TR-01-02,
       2001.

    Examples
    --------
    The first two members are identical, so only one of them is kept:

    >>> from skdiversity import DiversitySelector
    >>> y = [0, 0, 0, 1, 1, 1]
    >>> a, b = [1, 0, 0, 1, 1, 1], [0, 0, 0, 1, 1, 0]
    >>> DiversitySelector(2).fit(list(zip(a, a, b)), y).selected_
    array([0, 2])
    """

    def __init__(
        self,
        n_members: int | str = "auto",
        *,
        measure: str | Measure = "I_E",
        strategy: str = "greedy",
        missing: str = "raise",
    ) -> None:
        self.n_members = n_members
        self.measure = measure
        self.strategy = strategy
        self.missing = missing

    @all_or_nothing
    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> "DiversitySelector":
        """Select columns of X by their accuracy and diversity.

        Parameters
        ----------
        X : array-like, dataframe or dict of shape (n_samples, n_members)
            The label that each member predicted for each sample; see :ref:`tables`.
        y : array-like of shape (n_samples,)
            The true class labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Sample weights. If None, all samples count equally.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        table = self._read_labelled_rows(X, y, sample_weight)
        if len(table.names) < 2:
            raise ValueError(
                "Diversity needs two members, but X has 1 feature(s). Pass a column "
                "for each member."
            )
        check_same_family(self.classes_, "y", table.y_pred, "X")
        answers = distinct_labels(table.y_pred)
        check_not_renamed(answers, table.targets(), ("X", "y"))
        known = np.union1d(self.classes_, answers)
        # Store the labels as small integer codes, to compute the measures on demand.
        truth, codes = (encode(a, known) for a in (table.targets(), table.y_pred))
        self._seen = truth, codes, table.weight
        self._gaps = table.asked, table.answered
        self._labels: Array | None = known
        self._method = "auto"
        self.__dict__.pop("_joint", None)
        self.selected_ = select(
            self, replace(self._table(), labels=np.arange(len(known)))
        )
        return self

    def transform(self, X: Any) -> Any:
        """Reduce X to the selected columns.

        Parameters
        ----------
        X : array-like, dataframe or dict of shape (n_samples, n_members)
            A column for each member seen during `fit`. It may hold the members' scores
            instead of their labels.

        Returns
        -------
        X_selected : array-like of shape (n_samples, n_selected)
            The selected columns.
        """
        support, keys = self.get_support(), column_keys(X)
        if sparse.issparse(X):
            return super().transform(X)
        anything, owner = replace(self._layout, task="any"), type(self).__name__
        table = read_like(
            X,
            anything,
            self.selected_,
            owner=owner,
            missing=self.missing,
            labels=self._labels,
        )
        is_text = family(table.y_pred) == "strings"  # its spelling may be normalised
        if np.ma.isMaskedArray(X) or (isinstance(X, np.ndarray) and not is_text):
            return X[:, support]
        keeps_frame = row_index(X) is not None and not (is_dict(X) or is_text)
        if keeps_frame and any(map(is_categorical, columns_of(X))):
            # scikit-learn would cast a gap among integer categories to an integer.
            keeps_frame = not X.isna().any(axis=None)
        if keeps_frame and keys == tuple(getattr(self, "feature_names_in_", ())):
            return super().transform(X)  # which keeps the columns' types in a frame
        if table.answered is None:
            return table.y_pred
        gap: Any = np.nan if family(table.y_pred) == "numbers" else None
        return np.where(table.answered, table.y_pred, gap)

    def _table(self) -> Predictions:
        truth, codes, weight = self._seen
        names = column_names(None, codes.shape[1])
        return Predictions(truth, codes, weight, names, None, "labels", *self._gaps)

    def _evaluation(self) -> Evaluation:
        check_is_fitted(self)
        return Evaluation(self._table(), {"method": self._method})

    @cached_property
    def _joint(self) -> list[float]:
        evaluation = self._evaluation()
        return [evaluation.score(MEASURES[name]) for name in ("I_E", "I_SE")]

    @property
    def I_E_(self) -> float:
        """The mutual information among the errors of all input columns."""
        return self._joint[0]

    @property
    def I_SE_(self) -> float:
        """The part of `I_E_` from samples on which two or more members are wrong."""
        return self._joint[1]

    @property
    def R_(self) -> Array:
        """The mutual information between the errors of each pair of input columns."""
        return self._evaluation().matrix(MEASURES["I_E"])

    @property
    def S_(self) -> Array:
        """The part of `R_` from samples on which both members are wrong."""
        return self._evaluation().matrix(MEASURES["I_SE"])

    @property
    def M_(self) -> Array:
        """The mutual information between the labels of each pair of input columns."""
        return self._evaluation().matrix(MEASURES["I_O"])

    @property
    def support_(self) -> Array:
        """A mask of the selected columns."""
        return self._get_support_mask()

    def _get_support_mask(self) -> Array:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.selected_)

    def member_outputs(
        self, X: Any, y: Any = None, response: str = "predict"
    ) -> MemberOutputs:
        """Get the selected columns of X as the predictions of an ensemble's members.

        Parameters
        ----------
        X : array-like, dataframe or dict of shape (n_samples, n_members)
            The label that each member predicted for each sample; see :ref:`tables`.
        y : array-like of shape (n_samples,), default=None
            The true targets. Measures of the members' errors need them.
        response : {"predict"}, default="predict"
            Only "predict" is supported, because X holds labels.

        Returns
        -------
        outputs : MemberOutputs
            The members' outputs, with the true targets. Its ``y_true`` and ``y_pred``
            can be passed to the functions of :mod:`skdiversity.metrics`; see
            :func:`.member_outputs`.
        """
        return self._columns_as_members(
            X, y, response, self.get_support(), self._labels
        )
