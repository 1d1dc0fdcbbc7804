"""One answer from a panel of judges or a crowd, with or without true labels."""

import warnings
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..._data.misreadings import _plain
from ..._data.predictions import Predictions, read_groups
from ..._utils.arrays import as_array, check_same_family, distinct_labels, encode
from ..._utils.fitting import all_or_nothing
from ..._utils.validation import (
    Array,
    abbreviate,
    check_choice,
    check_limit,
    check_weights,
)
from ...members import MemberOutputs
from .._budget import check_budget
from .._combiner import TakesLabels, encode_answers
from .._goal import Goal
from .fitting import PanelFit, probabilities

_MAX_ANSWERS = 50_000_000
_MAX_PROBABILITIES = 20_000_000
# A complete y with this many samples of each class is taken to show all classes.
_WELL_SEEN = 5
# On fewer labels than this, some member's honest errors can look like other labels.
_ENOUGH_TO_ACCUSE = 100


def _as_one_member(table: Predictions) -> Predictions:
    """All answers in one column, each beside its truth."""
    truth = np.repeat(table.targets(), len(table.names), axis=0)
    there = None if table.answered is None else table.answered.reshape(-1, 1)
    return Predictions(
        truth, table.y_pred.reshape(-1, 1), None, ["all"], answered=there
    )


class PanelCombiner(ClassifierMixin, TakesLabels):
    """Combine the labels of judges, workers or models, with few true labels or none.

    X has a column for each member. NaN, None or a mask is no answer, and casts no vote.
    Without labels, each member's confusions are learned from how the members agree
    (Dawid and Skene, 1979), and that answer is mixed with the vote. **This cannot see
    errors that most members share**, and `fit` warns of it. True labels correct the
    answer, the further the more they contradict it; a few dozen can be enough.

    `fit` takes at most 50 million answers, and 20 million samples times classes.

    Parameters
    ----------
    labels : array-like, default=None
        The answers that can be true; any other casts no vote. By default all that are
        in X or y, or just those in y if it is complete and has each five times or more.
    max_members : int, default=None
        The most members to keep.
    costs : array-like of shape (n_members,) or dict, default=None
        What each member costs. It goes with `budget`.
    budget : float, default=None
        The most that the kept members may cost together.
    strategy : {"blend", "average", "best"}, default="blend"
        "average" is the plain vote. "best" is the one member that does best on all
        samples of `fit`, counting an even guess where it did not answer.
    scoring : str or scorer, default=None
        What `predict` and "best" aim at, such as "f1"; by default accuracy. It needs
        labels, and does not change a blend's probabilities.
    random_state : int, RandomState or None, default=None
        Has no effect, since nothing is drawn. It is there as in the other combiners.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The answers that can be true, sorted.
    member_accuracy_ : ndarray of shape (n_members,)
        The share of each member's answers that are right: by y, and by the panel's
        belief where y is unknown. With under 20 answers it is drawn toward the mean.
    support_ : ndarray of shape (n_members,)
        A mask of the members that are kept. The others have no effect.

    Examples
    --------
    >>> from skdiversity import PanelCombiner
    >>> answers = [["a", "a", "b"], ["b", "b", None], ["b", "a", "a"], ["b", "?", "b"]]
    >>> panel = PanelCombiner(labels=["a", "b"]).fit(answers, ["a", "b", None, None])
    >>> panel.predict(answers).tolist()
    ['a', 'b', 'a', 'b']
    """

    missing = "skip"

    def __init__(
        self,
        *,
        labels: ArrayLike | None = None,
        max_members: int | None = None,
        costs: Any = None,
        budget: float | None = None,
        strategy: str = "blend",
        scoring: Any = None,
        random_state: Any = None,
    ) -> None:
        self.labels = labels
        self.max_members = max_members
        self.costs = costs
        self.budget = budget
        self.strategy = strategy
        self.scoring = scoring
        self.random_state = random_state

    @all_or_nothing
    def fit(
        self,
        X: Any,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> "PanelCombiner":
        """Learn from the answers X, and from `y` wherever it is not missing.

        The scale of the weights does not matter. Nothing is validated inside, so
        `groups` change nothing.
        """
        [fitted] = self._path(X, y, [self.max_members], sample_weight, groups)
        self.__dict__ = fitted.__dict__
        return self

    def _path(
        self,
        X: Any,
        y: Any,
        sizes: Sequence[int | None],
        sample_weight: Any = None,
        groups: Any = None,
    ) -> list["PanelCombiner"]:
        """Fitted copies with each of the `sizes` as `max_members`."""
        check_choice("strategy", self.strategy, ("blend", "average", "best"))
        base = copy(self)
        table, known = base._read_panel(X, y, sample_weight, groups)
        budgets = [check_budget(s, self.costs, self.budget, table.names) for s in sizes]
        truth = table.targets()[known, 0] if known.any() else None
        base._find_classes(table, truth)
        goal = base._goal(truth)
        shared = base._prepare(table, known)
        base.member_accuracy_ = shared.member_accuracy()
        if truth is None:
            warnings.warn(
                "Without true labels, PanelCombiner cannot see errors that most "
                "members share: it takes agreement for truth, in member_accuracy_ too. "
                "Pass y with a few dozen labels, and None or NaN elsewhere.",
                UserWarning,
                stacklevel=4,
            )
        path = []
        kept = shared.choose(budgets[0], [budget.size for budget in budgets], goal)
        for size, members in zip(sizes, kept):
            fitted = copy(base)
            fitted.max_members = size
            fitted.support_ = np.isin(np.arange(len(table.names)), members)
            fitted._model = shared.model(members)
            fitted._multipliers = shared.multipliers(fitted._model, members, goal)
            path.append(fitted)
        return path

    def _read_panel(
        self, X: Any, y: Any, sample_weight: Any, groups: Any
    ) -> tuple[Predictions, Array]:
        """The rows that have a weight, and a mask of those with a truth."""
        if y is None:
            table = self._read_table(X, reset=True)
            known = np.zeros(len(table.y_pred), dtype=bool)
            table = replace(table, weight=check_weights(sample_weight, len(known)))
        else:
            table, known = self._read_training(X, y, sample_weight)
        read_groups(groups, len(known))
        if table.weight is not None and not table.weight.all():
            kept = table.weight > 0
            table, known = table.take(kept), known[kept]
        answered = table.answered
        n_answers = table.y_pred.size if answered is None else int(answered.sum())
        if not n_answers:
            raise ValueError("X has no answer on a sample with a weight above 0.")
        cure = "Fit on some of the samples; predict takes any number."
        check_limit("The number of answers", n_answers, _MAX_ANSWERS, cure)
        return table, known

    def _find_classes(self, table: Predictions, truth: Array | None) -> None:
        there = table.answered
        said = distinct_labels(table.y_pred if there is None else table.y_pred[there])
        classes, is_whole = said, False
        if truth is not None:
            check_same_family(truth, "y", said, "X")
            classes, counts = np.unique(truth, return_counts=True)
            unsaid = set(classes.tolist()) - set(said.tolist())
            if self.labels is None and (marks := unsaid & {-1, ""}):
                warnings.warn(
                    f"y holds {marks.pop()!r}, which no member answers, and it counts "
                    "as a class. Mark an unknown truth with None or NaN.",
                    UserWarning,
                    stacklevel=5,
                )
            is_whole = len(truth) == len(table.y_pred) and counts.min() >= _WELL_SEEN
        in_y = classes[: 0 if truth is None else None]
        if self.labels is not None:
            classes = distinct_labels(as_array(self.labels, "labels"))
            check_same_family(classes, "labels", said, "X")
            if len(strangers := np.setdiff1d(in_y, classes)):
                raise ValueError(
                    f"y holds {abbreviate(strangers)}, which is not among labels. Add "
                    "it there, or mark an unknown truth with None or NaN."
                )
        elif not is_whole:
            classes = np.union1d(classes, said)
            if in_y.dtype.kind in "iu" and np.can_cast(np.int64, classes.dtype):
                classes = classes.astype(np.int64)  # gaps turn whole numbers to floats
        if len(classes) < 2:
            raise ValueError(
                f"There is only one class, {classes[0]}. List two or more in labels."
            )
        check_limit(
            "The number of samples times classes",
            len(table.y_pred) * len(classes),
            _MAX_PROBABILITIES,
            "Where options differ by question, number them within each question. Else "
            "pass labels, or fit on some of the samples.",
        )
        self.classes_, self._answers = classes, np.union1d(classes, said)
        # Codes put the classes of y first, since a scorer is shown only those.
        self._coded = classes[np.argsort(~np.isin(classes, in_y), kind="stable")]

    def _goal(self, truth: Array | None) -> Goal | None:
        if self.scoring is None:
            return None
        n_seen = 0 if truth is None else len(distinct_labels(truth))
        if n_seen < 2:
            raise ValueError("scoring needs true labels of two classes or more in y.")
        return Goal.of(self.scoring, self._coded[:n_seen])

    def _prepare(self, table: Predictions, known: Array) -> PanelFit:
        k = len(self.classes_)
        y = np.full(len(known), k)
        if known.any():
            y[known] = encode(table.targets()[known, 0], self._coded)
        self._check_labels(table, known)
        weight = np.ones(len(y)) if table.weight is None else table.weight
        # Against the priors, unequal weights count as Kish's effective number of rows.
        weight = weight / weight.max()
        weight *= weight.sum() / (weight @ weight)
        codes = encode_answers(table, self._coded)
        return PanelFit(codes, table.answered, y, weight, k, self.strategy)

    def _check_labels(self, table: Predictions, known: Array) -> None:
        """Warn of answers that seem to be classes in another spelling."""
        listed = None if self.labels is None else self.classes_
        if known.all():
            return self._check_spelling(table, listed)
        labelled = table.take(known)
        if known.sum() >= _ENOUGH_TO_ACCUSE:
            self._check_spelling(labelled, listed)
        elif known.any():
            self._check_spelling(_as_one_member(labelled), listed)
        if listed is not None:
            return self._check_spelling(replace(table, y_true=None), listed)
        spellings: dict[Any, list[Any]] = {}
        for label in self.classes_.tolist():
            spellings.setdefault(_plain(label), []).append(label)
        in_y = set(labelled.targets().ravel().tolist()) if known.any() else set()
        alike = [s for s in spellings.values() if s[1:] and set(s) - in_y]
        if alike:
            warnings.warn(
                f"These answers differ only in spelling, and count as different "
                f"classes: {abbreviate(alike, 3)}. Mind case and spaces, or list them "
                "all in labels.",
                UserWarning,
                stacklevel=6,
            )

    def _combine(self, X: Any) -> tuple[Array, Array]:
        """The kept members' codes, and the probabilities in the codes' order."""
        check_is_fitted(self)
        columns = None if self.support_.all() else self.support_
        codes = encode_answers(self._read_new(X, self._answers, columns), self._coded)
        return codes, probabilities(self._model, codes, len(self._coded))

    def predict_proba(self, X: Any) -> Array:
        """The probability of each class. Classes that are tied get equal ones."""
        return self._combine(X)[1][:, encode(self.classes_, self._coded)]

    def predict(self, X: Any) -> Array:
        """The best class. A tie goes to the first member that voted for one of them."""
        codes, proba = self._combine(X)
        proba *= self._multipliers
        best, top = proba.argmax(axis=1), proba == proba.max(axis=1, keepdims=True)
        tied = np.flatnonzero(top.sum(axis=1) > 1)
        top = np.pad(top[tied], [(0, 0), (0, 1)])
        backs = np.take_along_axis(top, codes[tied], axis=1)
        first = codes[tied, backs.argmax(axis=1)]
        best[tied] = np.where(backs.any(axis=1), first, best[tied])
        return self._coded[best]

    def member_outputs(
        self, X: Any, y: Any = None, response: str = "predict"
    ) -> MemberOutputs:
        """The kept columns of X as members; see :func:`.member_outputs`."""
        check_is_fitted(self)
        return self._columns_as_members(X, y, response, self.support_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = False
        # scikit-learn's test of accuracy passes features, which are no answers.
        tags.classifier_tags.poor_score = True
        return tags
