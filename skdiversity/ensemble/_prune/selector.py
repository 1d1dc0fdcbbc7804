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
    """Keep the columns of member labels that are accurate and fail apart.

    Fit it on predictions for samples that the members were not trained on, as
    :class:`.MemberTransformer` gives them in a pipeline.

    Parameters
    ----------
    n_members : int, "auto" or "all", default="auto"
        "auto" takes the number, from 3 to 100, at which the vote errs least. "all"
        measures and drops nothing.
    measure : str or Measure, default="I_E"
        A pairwise measure, which gives the distance between members.
    strategy : {"greedy", "reduced_error", "cluster"}, default="greedy"
        - "greedy" starts from the most accurate member, and adds the one with the
          best balance of accuracy and distance to the nearest one chosen. Accuracy
          leads as far as the samples can tell the members apart.
        - "reduced_error" adds the one that lowers the vote's error most.
        - "cluster" keeps the most accurate member of each single-linkage cluster.

        An exact copy of a chosen member is taken only when nothing else is left.
    missing : {"raise", "skip", "wrong"}, default="raise"
        What NaN or None in X means: an error in the input, that the member was not
        asked, or that it failed. A masked cell always means not asked. Samples with
        no truth are left out, and a member that was asked fewer than 20 times, and
        under half as often as another, is chosen last. `transform` keeps the gaps.

    Attributes
    ----------
    selected_ : ndarray of shape (n_selected,)
        The positions of the kept columns.
    I_E_, I_SE_ : float
        The held-out estimates for all input columns, computed when first read. They
        are refused where answers were skipped.
    R_, S_, M_ : ndarray of shape (n_columns, n_columns)
        Their pairwise matrices, computed when read.

    Examples
    --------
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
        """Choose among the columns of X, by how they predict `y`."""
        table = self._read_labelled_rows(X, y, sample_weight)
        if len(table.names) < 2:
            raise ValueError("Diversity needs two members, but X has 1 feature(s).")
        check_same_family(self.classes_, "y", table.y_pred, "X")
        answers = distinct_labels(table.y_pred)
        check_not_renamed(answers, table.targets(), ("X", "y"))
        known = np.union1d(self.classes_, answers)
        # One byte for each label, from which the measures are taken on demand.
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
        """The kept columns of X, which may also hold the members' scores."""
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
        is_text = family(table.y_pred) == "strings"  # which may have been respelt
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
        return self._joint[0]

    @property
    def I_SE_(self) -> float:
        return self._joint[1]

    @property
    def R_(self) -> Array:
        return self._evaluation().matrix(MEASURES["I_E"])

    @property
    def S_(self) -> Array:
        return self._evaluation().matrix(MEASURES["I_SE"])

    @property
    def M_(self) -> Array:
        return self._evaluation().matrix(MEASURES["I_O"])

    @property
    def support_(self) -> Array:
        """A mask of the members kept."""
        return self._get_support_mask()

    def _get_support_mask(self) -> Array:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.selected_)

    def member_outputs(
        self, X: Any, y: Any = None, response: str = "predict"
    ) -> MemberOutputs:
        """The kept columns of X as members; see :func:`.member_outputs`."""
        return self._columns_as_members(
            X, y, response, self.get_support(), self._labels
        )
