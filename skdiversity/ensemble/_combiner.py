"""The base class of estimators whose X is a table of the members' predictions."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._data.answer_log import AnswerLog, by_item
from .._data.drift import Profile
from .._data.layout import Layout
from .._data.names import are_default
from .._data.predictions import AnswerKind, Predictions
from .._data.reader import read_like, read_table
from .._data.row_labels import matched
from .._utils.fitting import find_classes, require_target
from .._utils.frames import is_dict
from .._utils.persistence import Versioned
from .._utils.validation import Array, check_choice
from ..members._outputs import MemberOutputs, make_outputs, plain_rule, read_y
from ._budget import Budget, check_budget

STRATEGIES = ("blend", "average", "best")
_Self = TypeVar("_Self", bound="TableCombiner")


class AlignedScoreMixin:
    """A `score` that matches the rows of X and y by index or by item, as `fit` does.

    List it before scikit-learn's mixin, whose `score` matches rows by position.
    """

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Compute the accuracy of a classifier, or the R² of a regressor.

        The rows of X, y and the weights are matched as in `fit`; see :ref:`tables`.

        Parameters
        ----------
        X : array-like, dataframe or dict
            The members' predictions, in any form that `predict` accepts.
        y : array-like of shape (n_samples,)
            The true targets.
        sample_weight : array-like of shape (n_samples,), default=None
            Sample weights. If None, all samples count equally.

        Returns
        -------
        score : float
            The accuracy or R² of ``predict(X)`` with respect to y.
        """
        if isinstance(X, AnswerLog):
            y = by_item(X, y, "y", needs_all=True)
            sample_weight = by_item(X, sample_weight, "sample_weight", needs_all=True)
        X, y, sample_weight = matched(X=X, y=y, sample_weight=sample_weight)
        return super().score(X, y, sample_weight)  # type: ignore[misc]


class TableCombiner(Versioned, BaseEstimator):
    """Base class that learns the layout of X in `fit`, and applies it to later tables.

    Inside the package, X may be a `Predictions`, which is used without conversion.
    """

    classes_: Array
    missing = "raise"
    #: What X holds, as in `Predictions.task`.
    _task = "labels"
    _answer_kind: AnswerKind = "classes"
    #: A summary of the training table, to warn of drift. None for labels or few rows.
    _profile: Profile | None = None

    def _read_training(
        self, X: Any, y: Any, sample_weight: Any, groups: Any = None, **options: Any
    ) -> Predictions:
        """Read all rows of the training table, and store its layout for `_read_new`."""
        if isinstance(X, Predictions):
            table = X
        else:
            if get_tags(self).target_tags.required:
                require_target(y)
            table = read_table(
                X,
                y,
                task=self._task,
                sample_weight=sample_weight,
                groups=groups,
                missing=self.missing,
                for_estimator=True,
                **options,
            )
        self._keep_layout(table.layout_or_default(), X)
        return table

    @property
    def member_names_(self) -> list[str]:
        """The names of all members seen during `fit`."""
        return list(self._layout.names)

    def _keep_layout(self, layout: Layout, X: Any) -> None:
        self._layout, self.n_features_in_ = layout, layout.shape[0]
        self.__dict__.pop("feature_names_in_", None)
        if layout.keys is not None and (is_dict(X) or not are_default(layout.keys)):
            self.feature_names_in_ = np.array(list(map(str, layout.keys)), dtype=object)

    def _read_labelled_rows(self, X: Any, y: Any, sample_weight: Any) -> Predictions:
        """Read the usable rows of a table of labels. Set `classes_` from all rows."""
        table = self._read_training(X, y, sample_weight)
        if table.y_true is None:
            raise ValueError("Every value of y is missing. Pass some true labels.")
        self.classes_ = find_classes(table.y_true[:, 0])[0]
        table = table.usable_rows()
        if table.answered is not None and not table.answered.any():
            raise ValueError(
                "No sample has both a true label in y and an answer in X. Pass labels "
                "for samples that some member answered."
            )
        return table

    def _read_new(
        self, X: Any, members: Array | None = None, labels: Array | None = None
    ) -> Predictions:
        """Read a table with the layout of `fit`, keeping the `members` of a mask.

        `labels` are the answers that `fit` saw.
        """
        check_is_fitted(self)
        everyone = np.arange(len(self._layout.names))
        kept = everyone if members is None else everyone[members]
        if isinstance(X, Predictions):
            return X if len(X.names) == len(kept) else X.take_members(kept)
        owner = type(self).__name__
        table = read_like(
            X,
            self._layout,
            kept,
            owner=owner,
            missing=self.missing,
            labels=labels,
            kind=self._answer_kind,
        )
        if self._profile is not None:
            self._profile.check(table, kept, "X")
        return table

    @available_if(lambda self: hasattr(self, "max_members"))
    def fit_path(
        self: _Self,
        X: Any,
        y: ArrayLike | None,
        sizes: Sequence[int | None],
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> list[_Self]:
        """Fit a copy of the estimator for each of several values of `max_members`.

        The copies share most of the work, so this is much faster than calling `fit` for
        each value. The estimator itself is not changed. Only estimators with a
        `max_members` parameter have this method.

        Parameters
        ----------
        X : array-like, dataframe or dict
            The members' predictions, in any form that `fit` accepts.
        y : array-like of shape (n_samples,) or None
            The true targets. None is allowed if `fit` allows it.
        sizes : sequence of int or None
            The values of `max_members`. None means no limit.
        sample_weight : array-like of shape (n_samples,), default=None
            Sample weights, used as in `fit`.
        groups : array-like of shape (n_samples,), default=None
            Group labels, used as in `fit`.

        Returns
        -------
        path : list of estimators
            A fitted copy for each value in `sizes`.
        """
        base: Any = copy(self)
        check_choice("strategy", base.strategy, STRATEGIES)
        table = base._read_training(X, y, sample_weight, groups)
        budgets = [
            check_budget(size, base.costs, base.budget, table.names) for size in sizes
        ]
        path = [copy(fitted) for fitted in base._fit_each(table, budgets)]
        for fitted, size in zip(path, sizes):
            fitted.max_members = size
        return path

    def _fit_each(
        self: _Self, table: Predictions, budgets: list[Budget]
    ) -> list[_Self]:
        """A fitted copy for each budget, if the estimator has `max_members`."""
        raise NotImplementedError

    def _columns_as_members(
        self, X: Any, y: Any, response: str, members: Array | None, labels: Any
    ) -> MemberOutputs:
        """Implement `member_outputs` for a table of labels."""
        if response != "predict":
            raise ValueError(
                f"{type(self).__name__} sees only labels, so it has no {response}. Use "
                "response='predict', or a measure on labels."
            )
        X, y = matched(X=X, y=y)
        table = self._read_new(X, members, labels)
        target = read_y(y, len(table.y_pred), self.classes_)
        truth = None if target is None else target.reshape(len(target), -1)
        # The caller may go on to overwrite X.
        table = replace(table, y_true=truth, y_pred=table.y_pred.copy())
        rule = plain_rule(table, self.classes_)
        if hasattr(self, "predict"):
            rule = rule.learned(self.predict(table))
        return make_outputs(table, self.classes_, rule)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.categorical = self._task == "labels"
        tags.input_tags.allow_nan = self.missing != "raise"
        tags.target_tags.required = True
        return tags
