"""Member selection as a step of a pipeline."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

from .._arrays import check_same_family, distinct_labels, encode
from .._fitting import all_or_nothing, find_classes, read_target
from .._validation import Array, check_weights
from ..members import MemberOutputs
from ..metrics import Measure
from ..metrics._evaluation import TRUSTED, Evaluation
from ..metrics._predictions import check_predictions
from ..metrics._registry import MEASURES
from ._label_input import TakesLabels
from ._selection import select


class DiversitySelector(SelectorMixin, TakesLabels):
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
          greatest product of relative accuracy and distance to those chosen.
        - "reduced_error" adds the one that lowers the vote's error most.
        - "cluster" keeps the most accurate member of each single-linkage cluster.

        An exact copy of a chosen member is taken only when nothing else is left.

    Attributes
    ----------
    selected_ : ndarray of shape (n_selected,)
        The positions of the kept columns.
    I_E_, I_SE_ : float
        The held-out estimates for all input columns, computed when first read.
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
    ) -> None:
        self.n_members = n_members
        self.measure = measure
        self.strategy = strategy

    @all_or_nothing
    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> "DiversitySelector":
        """Choose among the columns of X, by how they predict `y`."""
        labels = self._read_labels(X, reset=True)
        self.classes_, indices = find_classes(read_target(labels, y))
        if labels.shape[1] < 2:
            raise ValueError("Diversity needs two members, but X has 1 feature(s).")
        check_same_family(self.classes_, "y", labels, "X")
        weight = check_weights(sample_weight, len(labels))
        known = np.union1d(self.classes_, distinct_labels(labels))
        truth, codes = encode(self.classes_, known)[indices], encode(labels, known)
        self.selected_ = select(
            self, MemberOutputs(truth, codes, classes=np.arange(len(known))), weight
        )
        # One byte for each label, from which the measures are taken on demand.
        self._seen = truth, codes, weight
        self.__dict__.pop("_joint", None)
        return self

    def _evaluation(self) -> Evaluation:
        check_is_fitted(self)
        return Evaluation(check_predictions(*self._seen), TRUSTED)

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

    def _get_support_mask(self) -> Array:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.selected_)

    def member_outputs(
        self, X: Any, y: Any = None, response: str = "predict"
    ) -> MemberOutputs:
        """The kept columns of X as members; see :func:`.member_outputs`."""
        return self._columns_as_members(X, y, response, self._get_support_mask())
