"""The base of the steps whose X is a column of labels for each member."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from .._data.misreadings import check_labels_match, check_row_numbers, check_same_index
from .._data.predictions import Predictions, read_answers
from .._utils.arrays import (
    check_same_family,
    column_names,
    encode,
    family,
    given_names,
    has_fractions,
    read_with_gaps,
)
from .._utils.fitting import find_classes, read_target
from .._utils.validation import Array, abbreviate, check_weights
from ..members import MemberOutputs
from ..members._outputs import from_table, masked, read_y, with_prediction


def encode_answers(
    table: Predictions, labels: Array, rows: slice = slice(None)
) -> Array:
    """Each answer's position in `labels`; ``len(labels)`` for any other, or none."""
    answers = table.y_pred[rows]
    if table.answered is None:
        return encode(answers, labels)
    there = table.answered[rows]
    codes = np.full(answers.shape, len(labels), np.min_scalar_type(len(labels)))
    codes[there] = encode(answers[there], labels)
    return codes


class TakesLabels(BaseEstimator):
    classes_: Array
    missing = "raise"

    def _read_table(self, X: Any, *, reset: bool) -> Predictions:
        """X, with its gaps read as `missing` says. All rows are kept."""
        source = self._check_columns(X.tocsr() if sparse.issparse(X) else X, reset)
        labels, asked, answered = read_answers(
            source, "X", self.missing, may_be_empty=True
        )
        if labels.ndim != 2 or has_fractions(labels):
            raise ValueError(
                f"{type(self).__name__} takes the members' class labels, but X holds "
                "real numbers. Put a MemberTransformer before it."
            )
        names = column_names(X, labels.shape[1])
        return Predictions(None, labels, None, names, asked=asked, answered=answered)

    def _check_columns(self, X: Any, reset: bool) -> Any:
        """Note or check the members and their names, and return X ready to be read."""
        names = given_names(X)
        if names is None:
            checked = validate_data(
                self,
                X,
                reset=reset,
                dtype=None,
                accept_sparse="csr",
                ensure_all_finite=False,
            )
            # That drops a mask, and spells any NaN in a list of strings as text.
            return X if isinstance(X, list | tuple | np.ma.MaskedArray) else checked
        if hasattr(X, "iloc"):
            validate_data(self, X, reset=reset, skip_check_array=True)
        else:
            self._check_keys(names, reset)
        head = X
        if not isinstance(X, Mapping):
            # Converting a wide frame takes longer than all that follows, so do it once.
            X = np.asarray(X)
            # Only a column that starts without repeats can number the rows.
            head = {n: c for n, c in zip(names, X.T) if len({*map(str, c[:5])}) == 5}
        if reset:
            check_row_numbers(head, name="X")
        return X

    def _check_keys(self, keys: list[str], reset: bool) -> None:
        """Hold a dict, or any frame, to what scikit-learn asks of one from pandas."""
        if reset:
            self.n_features_in_ = len(keys)
            self.feature_names_in_ = np.array(keys, dtype=object)
        seen = list(getattr(self, "feature_names_in_", keys))
        if keys != seen or len(keys) != self.n_features_in_:
            raise ValueError(
                f"X must have the {self.n_features_in_} members of fit, in that order, "
                f"but it has {abbreviate(keys)}."
            )

    def _read_training(
        self, X: Any, y: Any, sample_weight: Any
    ) -> tuple[Predictions, Array]:
        """The table with its `y_true` and weights, and a mask of the rows with a truth.

        The truth can have gaps unless `missing` is "raise".
        """
        table, gaps = self._read_table(X, reset=True), None
        check_same_index(y, X, "y")
        check_same_index(sample_weight, X, "sample_weight")
        if y is not None and self.missing != "raise":
            y, _, gaps = read_with_gaps(y, "y", may_be_empty=True)
        target = read_target(table.y_pred, y)
        known = np.ones(len(target), dtype=bool) if gaps is None else ~gaps.ravel()
        if has_fractions(target):
            find_classes(target)  # refuses them
        weight = check_weights(sample_weight, len(known))
        return replace(table, y_true=target[:, None], weight=weight), known

    def _read_labelled(self, X: Any, y: Any, sample_weight: Any) -> Predictions:
        """The rows that have a truth, and on which a member was asked."""
        table, kept = self._read_training(X, y, sample_weight)
        if table.asked is not None:
            kept = kept & table.asked.any(axis=1)
        if not (kept if table.answered is None else table.answered[kept]).any():
            raise ValueError("No sample has both a truth in y and an answer in X.")
        table = table if kept.all() else table.take(kept)
        self._check_spelling(table)
        return table

    def _check_spelling(self, table: Predictions, labels: Array | None = None) -> None:
        """Warn of answers that seem to stand for the truth or for `labels`."""
        truth = table.y_true
        classes: Any = labels if truth is None else truth
        if family(table.y_pred) == family(classes):
            source = "fit" if truth is None else "y"
            answers = table.y_pred, table.answered, table.names
            check_labels_match(truth, *answers, labels=labels, name="X", source=source)

    def _read_new(
        self, X: Any, labels: Array, columns: Any = None, *, warn: bool = True
    ) -> Predictions:
        """Some columns of X after fit, checked against the `labels` seen then."""
        table = self._read_table(X, reset=False)
        table = table if columns is None else _take_columns(table, columns)
        if table.answered is None or table.answered.any():
            check_same_family(table.y_pred, "X", labels, "the X of fit")
            if warn:
                self._check_spelling(table, labels)
        return table

    def _columns_as_members(
        self, X: Any, y: Any, response: str, columns: Any = slice(None)
    ) -> MemberOutputs:
        check_is_fitted(self)
        if response != "predict":
            raise ValueError(
                f"{type(self).__name__} sees only labels, so it has no {response}. Use "
                "a measure on labels."
            )
        table = _take_columns(self._read_table(X, reset=False), columns)
        target = read_y(y, len(table.y_pred), self.classes_)
        names = getattr(self, "feature_names_in_", None)
        names = (
            column_names(None, len(table.names))
            if names is None
            else list(names[columns])
        )
        # The caller may go on to overwrite X.
        labels = table.y_pred.copy()
        if table.failed is None:
            labels = masked(labels, table.answered)
            outputs = MemberOutputs(target, labels, names, self.classes_)
        else:
            truth = None if target is None else target[:, None]
            table = replace(table, y_true=truth, y_pred=labels, names=names)
            outputs = from_table(replace(table, labels=self.classes_), self.classes_)
        if hasattr(self, "predict"):
            return with_prediction(outputs, self.predict(X))
        return outputs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.missing != "raise"
        tags.target_tags.required = True
        return tags


def _take_columns(table: Predictions, columns: Any) -> Predictions:
    asked, answered = (
        None if mask is None else mask[:, columns]
        for mask in (table.asked, table.answered)
    )
    return replace(
        table,
        y_pred=table.y_pred[:, columns],
        names=np.array(table.names, dtype=object)[columns].tolist(),
        asked=asked,
        answered=answered,
    )
