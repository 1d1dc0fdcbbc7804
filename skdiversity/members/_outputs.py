"""What the members of one model said about some samples."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import as_array, check_same_family, column_names
from .._validation import Array, abbreviate
from ._rules import Rule, vote_or_mean


def check_two_members(n_members: int, owner: str) -> None:
    """Refuse a pool of one."""
    if n_members < 2:
        raise ValueError(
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
        What they said.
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
        that is not the vote or the mean.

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
        self.y_pred = np.asarray(y_pred)
        if self.y_pred.ndim < 2:
            raise ValueError(
                f"y_pred must have a column for each member, got {self.y_pred.shape}."
            )
        size = self.y_pred.shape[1]
        self.names = column_names(y_pred, size) if names is None else list(names)
        self.classes = None if classes is None else np.asarray(classes)
        self.target = self.y_true if target is None else np.asarray(target)
        weights = np.ones(size) if weights is None else np.asarray(weights, float)
        if len(self.names) != size or weights.shape != (size,):
            raise ValueError(f"names and weights must each have {size} items.")
        if not (np.isfinite(weights).all() and weights.min() >= 0):
            raise ValueError(f"weights must be finite and not negative, got {weights}.")
        self._rule = vote_or_mean(self.y_pred, self.classes, weights)
        self._rule_is_own = False
        self._predict = predict

    def _with_rule(self, rule: Rule, own: bool) -> "MemberOutputs":
        self._rule, self._rule_is_own = rule, own
        return self

    @property
    def is_own_rule(self) -> bool:
        return self._rule_is_own or self._predict is not None

    @property
    def rule(self) -> str:
        words = self._rule.description
        if self._rule_is_own:
            return words
        if self._predict is not None:
            return f"the model's own for all members; {words} for fewer"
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
            each chosen output.
        """
        everyone = np.arange(len(self.names))
        chosen = everyone if members is None else self._positions(members)
        if self._predict is not None and np.array_equal(np.sort(chosen), everyone):
            return self._predict()
        return self._rule.decide(self._rule.total(chosen))

    def _probabilities(self) -> Array:
        """Of all members together, for a vote or a mean of probabilities."""
        proba = self._rule.proba(self._rule.total(np.arange(len(self.names))))
        assert proba is not None
        return proba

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
