"""The predictions of one model's members on some samples."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._data.containers import Cells
from .._data.predictions import Predictions
from .._data.probabilities import are_unit_outputs
from .._data.task import TASKS
from .._utils.arrays import as_array, check_same_family, column_names
from .._utils.persistence import Versioned
from .._utils.validation import Array, abbreviate
from ._combining_rules import ModelRule, SideBySide, vote_or_mean


class NotAnEnsemble(TypeError):
    """The model has no members whose errors could be compared."""


class TooFewMembers(NotAnEnsemble, ValueError):
    pass


def check_two_members(n_members: int, owner: str) -> None:
    """Raise if there are fewer than two members."""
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


class MemberOutputs(Versioned):
    """Predictions of each member of an ensemble, and the rule that combines them.

    :func:`member_outputs` returns this object. Pass its `y_true` and `y_pred` to the
    functions of :mod:`skdiversity.metrics`, or call :meth:`combine` to see what a
    subset of the members would predict. Create one yourself only to return it from the
    ``member_outputs`` method of your own ensemble.

    Read more in the :doc:`User Guide </reference/models>`.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_samples, n_members), or None
        The members' true targets, with one column per member if each has its own.
    y_pred : array-like of shape (n_samples, n_members[, n_classes])
        The members' predictions. Use a masked array if some members were not asked
        about some samples.
    names : sequence of str, default=None
        Names of the members. If None, the column names of a dataframe, or else
        ``member_0``, ``member_1`` and so on.
    classes : array-like of shape (n_classes,), default=None
        The model's classes, in the order of any probability columns. None for a
        regressor.
    target : array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
        The target of the whole model, if it differs from the members' targets, as it
        does for an output code. If None, `y_true` is used.
    weights : array-like of shape (n_members,), default=None
        Weight of each member in the vote or the mean. If None, the weights are equal.
    predict : array-like of shape (n_samples,), default=None
        The model's own predictions for these samples. Pass them if they are not the
        vote or the mean of the members.

    Attributes
    ----------
    y_true : ndarray or None
        The members' true targets.
    y_pred : ndarray of shape (n_samples, n_members[, n_classes])
        The members' predictions, masked where a member gave none.
    names : list of str
        Names of the members.
    classes : ndarray of shape (n_classes,) or None
        The model's classes. None for a regressor.
    target : ndarray or None
        The target of the whole model.
    rule : str
        Description of how :meth:`combine` combines the members.
    is_own_rule : bool
        Whether ``combine()`` gives the model's own predictions.

    See Also
    --------
    member_outputs : Get the members' predictions from a fitted ensemble.

    Examples
    --------
    >>> from skdiversity.members import MemberOutputs
    >>> outputs = MemberOutputs(
    ...     ["a", "b"], [["a", "a", "b"], ["a", "b", "b"]], classes=["a", "b"])
    >>> outputs.combine().tolist()
    ['a', 'b']
    >>> outputs.combine([0]).tolist()
    ['a', 'a']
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
        predict: ArrayLike | None = None,
    ) -> None:
        self.y_true = None if y_true is None else np.asarray(y_true)
        values, answered = np.asarray(y_pred), None
        if values.ndim < 2:
            raise ValueError(
                f"y_pred must have a column for each member, got {values.shape}."
            )
        self.y_pred: Array = (
            np.ma.asarray(y_pred) if np.ma.isMaskedArray(y_pred) else values
        )
        if np.ma.is_masked(y_pred):
            values, _, answered = Cells.of(y_pred, "y_pred", "skip").answers("skip")
        size = values.shape[1]
        self.names = column_names(y_pred, size) if names is None else list(names)
        self.classes = None if classes is None else np.asarray(classes)
        self.target = self.y_true if target is None else np.asarray(target)
        weights = check_member_weights(weights, size)
        if len(self.names) != size:
            raise ValueError(f"names must have {size} items, got {len(self.names)}.")
        rule = ModelRule(vote_or_mean(values, self.classes, weights, answered=answered))
        self._model_rule = (
            rule if predict is None else rule.learned(as_array(predict, "predict"))
        )

    @cached_property
    def _answers(self) -> Predictions:
        """The table of all rows. `make_outputs` sets it; otherwise it is read here."""
        values, asked, answered = Cells.of(self.y_pred, "y_pred", "raise").answers(
            "raise"
        )
        y_true = None
        if self.y_true is not None:
            y_true = as_array(self.y_true, "y_true").reshape(len(self.y_true), -1)
            if len(y_true) != len(values) or y_true.shape[1] not in (
                1,
                values.shape[1],
            ):
                raise ValueError(
                    f"y_true of shape {self.y_true.shape} does not match y_pred of "
                    f"shape {values.shape}. Give both the same samples."
                )
        task = "regression" if self.classes is None else "labels"
        if values.ndim == 3:
            task = "probabilities"
        elif self._has_own_targets and are_unit_outputs(y_true, values):
            task = "bits"
        return Predictions(
            y_true, values, None, self.names, None, task, asked, answered
        )

    @property
    def _has_own_targets(self) -> bool:
        return self.y_true is not None and self.y_true.shape[1:] not in ((), (1,))

    @cached_property
    def kind(self) -> str:
        """The kind of ensemble, as a string.

        It is "classifier" or "regressor" if all members predict the same target,
        "output code" if each predicts one bit of the class's codeword, and "separate
        outputs" if each predicts one of several targets.
        """
        many = self.target is not None and self.target.shape[1:] not in ((), (1,))
        if many or isinstance(self._model_rule.rule, SideBySide):
            return "separate outputs"
        if self.classes is None:
            return "regressor"
        return "output code" if self._has_own_targets else "classifier"

    @cached_property
    def table(self) -> Predictions:
        """The validated predictions, without the samples that no member was asked."""
        table = self._answers
        if table.y_true is not None and table.task not in TASKS.values():
            check_same_family(table.y_true, "y_true", table.y_pred, "y_pred")
        has_classes = self.kind == "classifier" and table.task != "bits"
        return replace(
            table, labels=self.classes if has_classes else None
        ).usable_rows()

    @property
    def origin(self) -> str:
        """Where the rule that combines the members comes from, as a string.

        - "table": no rule of the model is known for these predictions, so a vote or
          mean is used.
        - "fixed": the model's own rule, which also applies to a subset of the members.
        - "exchangeable": the same, for members drawn at random, as in a forest.
        - "boosted": the same, for members that were fitted in sequence.
        - "learned": only the prediction of all members together is the model's own, as
          in stacking.
        """
        return self._model_rule.origin

    @property
    def is_own_rule(self) -> bool:
        """Whether ``combine()`` gives the model's own predictions."""
        rule = self._model_rule
        return rule.is_own or bool(rule.responses)

    @property
    def rule(self) -> str:
        """Description of how :meth:`combine` combines the members."""
        words = self._model_rule.rule.description
        if self._model_rule.is_own:
            return words
        if self.is_own_rule:
            return f"the model's own rule for all members, and {words} for fewer"
        return f"{words} (the model has no rule of its own)"

    def combine(self, members: ArrayLike | Sequence[str] | None = None) -> Array:
        """Combine the predictions of some or all members.

        The attribute `rule` describes how they are combined.

        Parameters
        ----------
        members : sequence of int, str or bool, default=None
            The members to combine, as positions, names or a boolean mask. If None, all
            members are combined.

        Returns
        -------
        prediction : ndarray of shape (n_samples,) or (n_samples, n_selected)
            The combined predictions, in the original labels. A model with several
            targets gives one column per selected output. Samples that no selected
            member answered are masked.
        """
        everyone = np.arange(len(self.names))
        chosen = everyone if members is None else self._positions(members)
        rule, responses = self._model_rule.rule, self._model_rule.responses
        if responses and np.array_equal(np.sort(chosen), everyone):
            if responses["predict"].ndim == 1 or not isinstance(rule, SideBySide):
                return responses["predict"].copy()
            return responses["predict"][:, chosen]
        prediction, answered = rule.predict(chosen), rule.answered
        if answered is None or (has_answer := answered[:, chosen].any(axis=1)).all():
            return prediction
        return np.ma.masked_array(prediction, ~has_answer)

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


def make_outputs(
    answers: Predictions,
    classes: Array | None,
    model_rule: ModelRule,
    *,
    target: Array | None = None,
    kind: str | None = None,
) -> MemberOutputs:
    """Build `MemberOutputs` from a validated table and its combining rule.

    `target` is the user's y, if that differs from the members' own targets.
    """
    y_true = answers.y_true
    if y_true is not None and y_true.shape[1] == 1 and kind != "output code":
        y_true = y_true[:, 0]
    outputs = MemberOutputs.__new__(MemberOutputs)
    vars(outputs).update(
        y_true=y_true,
        y_pred=masked(answers.y_pred, answers.answered),
        names=answers.names,
        classes=classes,
        target=y_true if target is None else target,
        _answers=answers,
        _model_rule=model_rule,
        **({} if kind is None else {"kind": kind}),
    )
    return outputs


def with_rule(outputs: MemberOutputs, model_rule: ModelRule) -> MemberOutputs:
    """A copy of the outputs with another combining rule."""
    changed = copy(outputs)
    changed._model_rule = model_rule
    return changed


def with_prediction(outputs: MemberOutputs, prediction: Any) -> MemberOutputs:
    """A copy of the outputs for a model with a learned rule and this `prediction`."""
    return with_rule(outputs, outputs._model_rule.learned(prediction))


def with_answers(outputs: MemberOutputs, answers: Predictions) -> MemberOutputs:
    """A copy of the outputs with another table of the same answers."""
    classes, rule = outputs.classes, outputs._model_rule
    return make_outputs(
        answers,
        classes,
        rule,
        target=outputs.target,
        kind=outputs.kind,
    )


def plain_rule(table: Predictions, classes: Array | None) -> ModelRule:
    """The unweighted vote or mean, as a fallback for an unknown rule."""
    weights = np.ones(len(table.names))
    return ModelRule(
        vote_or_mean(table.y_pred, classes, weights, answered=table.answered)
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


def masked(values: Array, asked: Array | None) -> Array:
    """The answers, with a mask where the member was not asked."""
    if asked is None:
        return values
    mask = ~asked.reshape(asked.shape + (1,) * (values.ndim - 2))
    return np.ma.masked_array(values, np.broadcast_to(mask, values.shape).copy("K"))


def all_answers(outputs: MemberOutputs) -> Predictions:
    """Like `MemberOutputs.table`, but with a row for every sample."""
    return replace(outputs._answers, labels=outputs.classes)
