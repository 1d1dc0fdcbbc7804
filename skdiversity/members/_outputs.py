"""What the members of one model said about some samples."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse

from .._data.misreadings import Misreading
from .._data.predictions import (
    Predictions,
    are_unit_outputs,
    check_predictions,
    read_answers,
)
from .._losses.scorers import Responses
from .._utils.arrays import as_array, check_same_family, column_names
from .._utils.validation import Array, abbreviate
from ._rules import Rule, SideBySide, vote_or_mean

TASKS = {"predict_proba": "probabilities", "decision_function": "margins"}


class NotAnEnsemble(TypeError):
    """The model has no members whose errors could be compared."""


class TooFewMembers(NotAnEnsemble, ValueError):
    pass


def check_two_members(n_members: int, owner: str) -> None:
    """Refuse a pool of one."""
    if n_members < 2:
        raise TooFewMembers(
            f"Diversity needs two members or more, but {owner} has {n_members}."
        )


def read_y(y: Any, n_samples: int, classes: Array | None = None) -> Array | None:
    """The user's y as an array that can be compared with the model's answers."""
    if y is None:
        return None
    target = as_array(y, "y")
    if len(target) != n_samples:
        raise ValueError(
            f"X has {n_samples} samples but y has {len(target)}; pass the same samples."
        )
    if classes is not None:
        check_same_family(target, "y", classes, "the model's classes")
    return target[:, 0] if target.shape[1:] == (1,) else target


class MemberOutputs:
    """Each member's answers, ready for :mod:`skdiversity.metrics`.

    :func:`member_outputs` returns one. Build it yourself only in the
    ``member_outputs`` method of your own ensemble.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_samples, n_members), or None
        What the members should have said.
    y_pred : array-like of shape (n_samples, n_members[, n_classes])
        What they said. In a masked array, the mask is where a member was not asked.
    names : sequence of str, default=None
        By default a frame's column names, or ``member_0``, ``member_1``, ...
    classes : array-like, default=None
        The model's classes, in the order of any probabilities. None for regressors.
    target : array-like, default=None
        The user's y. By default `y_true`.
    weights : array-like of shape (n_members,), default=None
        The members' weights in the vote or the mean.
    predict : callable, default=None
        Takes no argument and gives the model's prediction on these samples, where
        that is not the vote or the mean. It is called once, here.

    Attributes
    ----------
    rule : str
        How :meth:`combine` works, in words.
    is_own_rule : bool
        Whether ``combine()`` gives the model's own predictions.

    Examples
    --------
    >>> from skdiversity.members import MemberOutputs
    >>> outputs = MemberOutputs(
    ...     ["a", "b"], [["a", "a", "b"], ["a", "b", "b"]], classes=["a", "b"])
    >>> outputs.combine().tolist(), outputs.combine([0]).tolist()
    (['a', 'b'], ['a', 'a'])
    """

    #: What stands behind the rule: "table" (no model), "fixed" (the model's rule, which
    #: also holds for fewer members), the same for "exchangeable" or "boosted" members,
    #: or "learned" (only the prediction of all members is the model's own).
    origin = "table"
    #: Whether the model could tell that these are its training samples.
    saw_samples = False
    _misread: Collection[Misreading] = ()
    _task: str | None = None
    #: Where a masked answer is a failure to answer, and so an error.
    _failed: Array | None = None
    #: What the model itself said, and for each kind of score, those of the members
    #: with a mask of the members that have it.
    _whole: Responses | None = None
    _scores: Mapping[str, tuple[Array, Array]] = {}
    #: Stands for `_whole` in a pickle of format 1.
    _predict: Callable[[], Array] | None = None

    def __init__(
        self,
        y_true: ArrayLike | None,
        y_pred: ArrayLike,
        names: Sequence[str] | None = None,
        classes: ArrayLike | None = None,
        target: ArrayLike | None = None,
        *,
        weights: ArrayLike | None = None,
        predict: Callable[[], Array] | None = None,
    ) -> None:
        self.y_true = None if y_true is None else np.asarray(y_true)
        values, answered = np.asarray(y_pred), None
        if values.ndim < 2:
            raise ValueError(
                f"y_pred must have a column for each member, got {values.shape}."
            )
        self.y_pred: Array = values
        if np.ma.isMaskedArray(y_pred):
            self.y_pred = np.ma.asarray(y_pred)
        if np.ma.is_masked(y_pred):
            values, _, answered = read_answers(y_pred, "y_pred", "skip")
        size = values.shape[1]
        self.names = column_names(y_pred, size) if names is None else list(names)
        self.classes = None if classes is None else np.asarray(classes)
        self.target = self.y_true if target is None else np.asarray(target)
        weights = check_member_weights(weights, size)
        if len(self.names) != size:
            raise ValueError(f"names must have {size} items, got {len(self.names)}.")
        self._rule = vote_or_mean(values, self.classes, weights, answered=answered)
        self._rule_is_own = False
        if predict is not None:
            with_prediction(self, predict())

    def _with_rule(
        self, rule: Rule, own: bool, origin: str = "fixed"
    ) -> "MemberOutputs":
        self._rule, self._rule_is_own = rule, own
        self.origin = origin if own else "table"
        return self

    def _own_responses(self) -> Responses | None:
        if self._predict is not None:
            self._whole, self._predict = {"predict": self._predict()}, None
        return self._whole

    @property
    def _has_own_targets(self) -> bool:
        return self.y_true is not None and self.y_true.shape[1:] not in ((), (1,))

    @cached_property
    def kind(self) -> str:
        """Either "classifier", "regressor", "output code" or "separate outputs"."""
        many = self.target is not None and self.target.shape[1:] not in ((), (1,))
        if many or isinstance(self._rule, SideBySide):
            return "separate outputs"
        if self.classes is None:
            return "regressor"
        return "output code" if self._has_own_targets else "classifier"

    def _find_task(self) -> str:
        if self._task is not None:
            return self._task
        if self.y_pred.ndim == 3:
            return "probabilities"
        if self._has_own_targets and are_unit_outputs(self.y_true, self.y_pred):
            return "bits"
        return "regression" if self.classes is None else "labels"

    @cached_property
    def table(self) -> Predictions:
        """The checked table, without the samples that no member was asked about."""
        task = self._find_task()
        labels = self.classes if self.kind == "classifier" and task != "bits" else None
        return check_predictions(
            self.y_true, self.y_pred, None, labels, names=self.names, task=task
        )

    def _cells(self) -> tuple[Array, Array, Array]:
        """The values, where a member was asked, and where it answered."""
        values, _, answered = read_answers(self.y_pred, "y_pred")
        if answered is None:
            answered = np.ones(values.shape[:2], dtype=bool)
        failed = self._failed
        return values, answered if failed is None else answered | failed, answered

    @property
    def is_own_rule(self) -> bool:
        return self._rule_is_own or bool(self._whole or self._predict)

    @property
    def rule(self) -> str:
        words = self._rule.description
        if self._rule_is_own:
            return words
        if self.is_own_rule:
            return f"the model's own for all members; {words} for fewer (a stand-in)"
        return f"{words} (a stand-in, not a rule of the model's own)"

    def combine(self, members: ArrayLike | Sequence[str] | None = None) -> Array:
        """The prediction of some members together, by the rule that `rule` names.

        Parameters
        ----------
        members : sequence of positions, of names or of booleans, default=None
            By default all.

        Returns
        -------
        prediction : ndarray of shape (n_samples,)
            In the user's labels. A model with several targets keeps a column for
            each chosen output. It is masked where no chosen member has an answer.
        """
        everyone = np.arange(len(self.names))
        chosen = everyone if members is None else self._positions(members)
        if np.array_equal(np.sort(chosen), everyone) and (own := self._own_responses()):
            if own["predict"].ndim == 1 or not isinstance(self._rule, SideBySide):
                return own["predict"].copy()
            return own["predict"][:, chosen]
        prediction, answered = self._rule.predict(chosen), self._rule.answered
        if answered is None or (heard := answered[:, chosen].any(axis=1)).all():
            return prediction
        return np.ma.masked_array(prediction, ~heard)

    def _positions(self, members: Any) -> Array:
        chosen, size = np.atleast_1d(members), len(self.names)
        if chosen.dtype.kind == "b" and chosen.shape == (size,):
            chosen = np.flatnonzero(chosen)
        elif chosen.dtype.kind in "UO" and set(chosen) <= set(self.names):
            chosen = np.array([self.names.index(name) for name in chosen])
        valid = chosen.ndim == 1 and chosen.size and chosen.dtype.kind in "iu"
        if not valid or chosen.min() < -size or chosen.max() >= size:
            raise ValueError(
                f"members must be one or more positions below {size}, or names among "
                f"{abbreviate(self.names)}; got {members!r}."
            )
        return chosen.astype(np.intp) % size

    def __repr__(self) -> str:
        return (
            f"<MemberOutputs of {len(self.names)} members on {len(self.y_pred)} "
            f"samples; rule: {self.rule}>"
        )


def check_member_weights(weights: ArrayLike | None, size: int) -> Array:
    """One weight for each member, by default 1."""
    checked = np.ones(size) if weights is None else np.asarray(weights, float)
    if checked.shape != (size,):
        raise ValueError(
            f"weights must have {size} items, one for each member; got {checked.shape}."
        )
    if not (np.isfinite(checked).all() and checked.min() >= 0 and checked.any()):
        raise ValueError(
            f"weights must be finite, not negative and not all 0, got "
            f"{abbreviate(checked)}."
        )
    return checked


def flat(prediction: Any) -> Array:
    """A model's prediction as an array of its own, without a needless second axis."""
    values = prediction.toarray() if issparse(prediction) else np.array(prediction)
    return values[:, 0] if values.shape[1:] == (1,) else values


def with_prediction(outputs: MemberOutputs, prediction: Any) -> MemberOutputs:
    """Say that the model has a rule of its own, and what that rule predicts."""
    outputs._whole = {"predict": flat(prediction)}
    outputs._rule_is_own, outputs.origin = False, "learned"
    return outputs


def masked(values: Array, asked: Array | None) -> Array:
    """The answers, with a mask where the member was not asked."""
    if asked is None:
        return values
    mask = ~asked.reshape(asked.shape + (1,) * (values.ndim - 2))
    return np.ma.masked_array(values, np.broadcast_to(mask, values.shape).copy("K"))


def from_table(
    table: Predictions, classes: Array | None, weights: ArrayLike | None = None
) -> MemberOutputs:
    """The outputs of a checked table, under the plain vote or mean."""
    y_true = table.y_true
    if y_true is not None and y_true.shape[1] == 1:
        y_true = y_true[:, 0]
    outputs = MemberOutputs(y_true, table.y_pred, table.names, classes, weights=weights)
    outputs.y_pred, outputs.table = masked(table.y_pred, table.answered), table
    outputs._task, outputs._failed = table.task, table.failed
    outputs._rule.answered = table.answered
    return outputs
