"""Members that all predict one target, and the rule that joins them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.base import is_regressor

from .._arrays import check_same_family, distinct_labels, family, has_fractions
from .._validation import Array
from ._member import Member
from ._outputs import MemberOutputs, read_y
from ._rules import Median, vote_or_mean


@dataclass
class Pool:
    """All that is needed to ask the members, and nothing else of their ensemble."""

    members: list[Member]
    #: None for regressors, and for models that do not say.
    classes: Array | None
    weights: Array
    #: The response that the ensemble averages or votes on; None if it does neither.
    combines: str | None = None
    uses_median: bool = False
    #: Objects whose ``transform`` X passes through before the members see it.
    steps: list[Any] = field(default_factory=list)

    @classmethod
    def of(cls, members: list[Member], classes: Array | None = None) -> "Pool":
        """Separate models, with the union of their classes."""
        known = [(m.name, m.classes) for m in members if m.classes is not None]
        regressors = [m.name for m in members if _is_regressor(m.model)]
        if known and regressors:
            raise ValueError(
                f"Member {known[0][0]!r} is a classifier and {regressors[0]!r} is a "
                "regressor. Use members of one kind."
            )
        if known:
            known += [] if classes is None else [("y", classes)]
            _check_one_family(known)
            classes = np.unique(np.concatenate([own for _, own in known]))
        return cls(members, classes, np.ones(len(members)))

    @property
    def names(self) -> list[str]:
        return [member.name for member in self.members]

    def subset(self, chosen: Sequence[int] | Array) -> "Pool":
        members = [self.members[i] for i in chosen]
        return replace(self, members=members, weights=self.weights[list(chosen)])

    def relabelled(self, labels: Array) -> "Pool":
        """The pool of an ensemble that was trained on positions in `labels`."""
        members = [replace(member, labels=labels) for member in self.members]
        return replace(self, members=members, classes=labels)

    def outputs(self, X: Any, y: Any, response: str) -> MemberOutputs:
        """Ask every member."""
        if response == "auto":
            response = self.combines or "predict"
        for step in self.steps:
            X = step.transform(X)
        classes = self.classes
        if response == "predict":
            answers = [member.predict(X) for member in self.members]
            _check_one_family(list(zip(self.names, answers)))
            # Stacking by member and viewing by sample saves a strided copy.
            y_pred = np.stack(answers).T
            if classes is None and self._says_labels(y_pred):
                classes = distinct_labels(y_pred)
        else:
            classes = self._classes_of_scores(y, response)
            scores = [member.scores(X, response, classes) for member in self.members]
            y_pred = np.stack(scores).swapaxes(0, 1)
        target = read_y(y, len(y_pred), classes)
        if target is not None and target.ndim > 1:
            raise ValueError(
                f"The members predict one target, but y has shape {target.shape}."
            )
        rule = vote_or_mean(y_pred, classes, self.weights, response)
        if self.uses_median:
            rule = Median(y_pred, self.weights)
        outputs = MemberOutputs(target, y_pred, self.names, classes)
        return outputs._with_rule(rule, own=response == self.combines)

    def _says_labels(self, y_pred: Array) -> bool:
        """For models from other libraries, the answers show what they are."""
        if any(_is_regressor(member.model) for member in self.members):
            return False
        return family(y_pred) != "numbers" or not has_fractions(y_pred)

    def _classes_of_scores(self, y: Any, response: str) -> Array:
        if self.classes is not None:
            return self.classes
        if y is None or any(_is_regressor(m.model) for m in self.members):
            raise ValueError(
                f"response={response!r} needs classifiers with a classes_ attribute. "
                "Use response='predict', or a measure on labels or real outputs."
            )
        return np.unique(y)


def _is_regressor(model: Any) -> bool:
    return hasattr(model, "__sklearn_tags__") and is_regressor(model)


def _check_one_family(named: list[tuple[str, Array]]) -> None:
    first, labels = named[0]
    for name, other in named[1:]:
        check_same_family(labels, repr(first), other, repr(name))
