"""What the report knows: members' outputs on unseen samples, pooled over any folds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.utils.parallel import Parallel, delayed

from .._arrays import column_names, distinct_labels, encode, family, has_fractions
from .._splitting import make_splits, restore_order, take_rows
from .._validation import Array
from ..members import MemberOutputs, member_outputs
from ..members._member import check_fittable
from ..members._rules import SideBySide
from ..metrics._predictions import check_predictions
from ..model_selection._measuring import Answers


@dataclass
class Prediction:
    """Labels or numbers for all samples, and probabilities if a scorer may ask."""

    answers: Array
    proba: Array | None = None


@dataclass
class Part:
    """One fitted model on one set of samples."""

    #: The members' own answers, and the response that the model combines.
    said: MemberOutputs
    combined: MemberOutputs
    whole: Prediction

    @classmethod
    def of(cls, model: Any, X: Any, y: Any, with_proba: bool) -> "Part":
        said = combined = member_outputs(model, X, y, response="auto")
        if said.y_pred.ndim == 3:
            said = member_outputs(model, X, y)
        whole = Prediction(combined.combine())
        if with_proba and hasattr(model, "predict_proba"):
            whole.proba = model.predict_proba(X)
        return cls(said, combined, whole)


def _fit_part(
    model: Any, X: Any, y: Any, split: tuple[Array, Array], with_proba: bool
) -> Part:
    train, test = ([take_rows(data, rows) for data in (X, y)] for rows in split)
    return Part.of(clone(model).fit(*train), test[0], test[1], with_proba)


class Evidence:
    """Members are matched across folds by position."""

    def __init__(self, parts: Sequence[Part], with_proba: bool) -> None:
        self.parts, self.with_proba = parts, with_proba
        first = parts[0].said
        if len({len(part.said.names) for part in parts}) > 1:
            raise ValueError(
                "cv cannot pool folds with different numbers of members. Fix their "
                "number, or fit the model and pass unseen samples without cv."
            )
        same = all(part.said.names == first.names for part in parts)
        self.names = first.names if same else column_names(None, len(first.names))
        y_true, y_pred, self.target = (
            np.concatenate([getattr(part.said, key) for part in parts])
            for key in ("y_true", "y_pred", "target")
        )
        self.classes = None
        if first.classes is not None:
            self.classes = np.unique(np.concatenate([p.said.classes for p in parts]))
        self.answers = Answers.of(
            MemberOutputs(y_true, y_pred, self.names, self.classes)
        )
        if isinstance(first._rule, SideBySide) or self.target.ndim == 2:
            self.kind = "separate outputs"
        elif self.classes is None:
            self.kind = "regressor"
        else:
            self.kind = "output code" if y_true.ndim == 2 else "classifier"

    @classmethod
    def from_model(
        cls,
        model: Any,
        X: Any,
        y: Any,
        cv: Any,
        groups: Any,
        n_jobs: int | None,
        with_proba: bool,
    ) -> "Evidence":
        if y is None:
            raise ValueError("y cannot be None: the report is about errors.")
        if cv is None:
            if groups is not None:
                raise ValueError("groups is for the splits; pass cv too.")
            try:
                return cls([Part.of(model, X, y, with_proba)], with_proba)
            except NotFittedError as error:
                raise NotFittedError(
                    f"{error} Or pass cv=5, and the report fits the model itself."
                ) from error
        check_fittable("With cv, model", model)
        splits = make_splits(cv, X, y, groups, is_classifier(model))
        restore_order(splits, len(np.asarray(y)))
        jobs = (delayed(_fit_part)(model, X, y, split, with_proba) for split in splits)
        return cls(Parallel(n_jobs=n_jobs)(jobs), with_proba)

    @classmethod
    def from_predictions(
        cls,
        y_true: Any,
        y_pred: Any,
        labels: Any,
        names: Any,
        weights: Any,
        has_delta: bool,
        with_proba: bool,
    ) -> "Evidence":
        given = check_predictions(y_true, y_pred, None, labels)
        target, values, classes = given.targets(), given.y_pred, None
        real = has_delta or has_fractions(target) or has_fractions(values)
        in_unit = (
            real
            and family(values) == "numbers"
            and 0 <= values.min() <= values.max() <= 1
        )
        zero_one = in_unit and ((target == 0) | (target == 1)).all()
        target = target[:, 0] if target.shape[1] == 1 else target
        if values.ndim == 3:
            values, classes = given.probabilities(), given.with_labels().labels
        elif zero_one and target.ndim == 2:
            classes = np.array([0, 1])
        elif zero_one and not has_delta:
            values, classes = np.stack([1 - values, values], axis=2), np.array([0, 1])
        elif not real:
            classes = np.union1d(distinct_labels(target), distinct_labels(values))
        names = given.names if names is None else [str(name) for name in names]
        said = combined = MemberOutputs(target, values, names, classes, weights=weights)
        if classes is not None and values.ndim == 3:
            said = MemberOutputs(target, classes[values.argmax(axis=2)], names, classes)
        whole = values if target.ndim == 2 else combined.combine()
        return cls([Part(said, combined, Prediction(whole))], with_proba)

    def _pool(self, totals: Sequence[Array]) -> Prediction:
        rules = [part.combined._rule for part in self.parts]
        answers = np.concatenate([r.decide(total) for r, total in zip(rules, totals)])
        if not self.with_proba:
            return Prediction(answers)
        return Prediction(
            answers, self._align([r.proba(t) for r, t in zip(rules, totals)])
        )

    def _align(self, probas: Sequence[Array | None]) -> Array | None:
        """One array over all classes, though a fold may have missed some."""
        blocks = []
        for part, proba in zip(self.parts, probas):
            if proba is None or self.classes is None or part.combined.classes is None:
                return None
            blocks.append(np.zeros((len(proba), len(self.classes))))
            blocks[-1][:, encode(part.combined.classes, self.classes)] = proba
        return np.concatenate(blocks)

    def combine(self, members: Array) -> Prediction:
        return self._pool([part.combined._rule.total(members) for part in self.parts])

    def alone(self, member: int) -> Prediction:
        proba = self.combine(np.array([member])).proba if self.with_proba else None
        return Prediction(self.answers.predictions.y_pred[:, member], proba)

    def without_each(self) -> Iterator[Prediction]:
        each = (
            part.combined._rule.without_each(len(self.names)) for part in self.parts
        )
        return map(self._pool, zip(*each))

    def whole(self) -> Prediction:
        """The model's own prediction."""
        proba = self._align([part.whole.proba for part in self.parts])
        if proba is None and self.with_proba:
            proba = self.combine(np.arange(len(self.names))).proba
        return Prediction(np.concatenate([p.whole.answers for p in self.parts]), proba)
