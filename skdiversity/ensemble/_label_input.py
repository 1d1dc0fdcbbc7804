"""The base of the steps whose X is a column of labels for each member."""

from typing import Any

from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from .._arrays import as_array, has_fractions
from .._validation import Array
from ..members import MemberOutputs
from ..members._outputs import read_y


class TakesLabels(BaseEstimator):
    classes_: Array

    def _read_labels(self, X: Any, *, reset: bool) -> Array:
        given = X
        X = validate_data(
            self,
            X,
            reset=reset,
            dtype=None,
            accept_sparse="csr",
            ensure_all_finite=False,
        )
        # numpy has spelled any NaN in a list of strings as text.
        labels = as_array(given if isinstance(given, list) else X, "X")
        if has_fractions(labels):
            raise ValueError(
                f"{type(self).__name__} takes the members' class labels, but X holds "
                "real numbers. Put a MemberTransformer before it."
            )
        return labels

    def _columns_as_members(
        self, X: Any, y: Any, response: str, columns: Any = slice(None), **rule: Any
    ) -> MemberOutputs:
        check_is_fitted(self)
        if response != "predict":
            raise ValueError(
                f"{type(self).__name__} sees only labels, so it has no {response}. Use "
                "a measure on labels."
            )
        labels = self._read_labels(X, reset=False)[:, columns]
        names = getattr(self, "feature_names_in_", None)
        target = read_y(y, len(labels), self.classes_)
        names = None if names is None else names[columns]
        return MemberOutputs(target, labels, names, self.classes_, **rule)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.sparse = True
        tags.target_tags.required = True
        return tags
