"""One answer from a panel of judges or a crowd, with or without true labels."""

from copy import copy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..._data.label_checks import check_new_labels
from ..._data.predictions import Predictions
from ..._losses.recognition import scoring_to_fit
from ..._losses.scoring import Scoring
from ..._losses.ties import top_classes
from ..._utils.arrays import (
    as_array,
    check_same_family,
    distinct_labels,
    encode,
    has_fractions,
)
from ..._utils.fitting import all_or_nothing, find_classes
from ..._utils.validation import (
    Array,
    abbreviate,
    check_limit,
    warn,
)
from ...members import MemberOutputs
from .._budget import Budget
from .._combiner import TableCombiner
from .fitting import PanelFit, probabilities

_MAX_ANSWERS = 50_000_000
_MAX_PROBABILITIES = 20_000_000
# A complete y with this many samples of each class is taken to show all classes.
_WELL_SEEN = 5


class PanelCombiner(ClassifierMixin, TableCombiner):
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
        A mask of the members that are kept. The others have no effect, and a frame to
        predict on need not have their columns.

    Notes
    -----
    Let ``n_c`` be a sample's votes for class ``c``, and ``f_c`` that class's frequency.
    The probabilities come in three steps:

    1. The vote's shares are ``s_c = (n_c + f_c) / sum(n + f)``.
    2. Ten steps of Dawid and Skene's EM [1]_ give a posterior ``d_c``. Each member's
       confusion matrix is shrunk toward its accuracy, and that toward the panel's. EM
       is stopped early, since dependent errors make it drift from the truth. Without
       labels the answer is ``p_c = (2 s_c + d_c) / 3``.
    3. With labels, it is the softmax over the classes of ``(1 + t) log p_c + b_c +
       sum_m (w_m [a_m = c] + C_m[a_m, c])``, where ``a_m`` is member ``m``'s answer.
       The parameters ``t``, ``b``, ``w`` and ``C`` minimise the log loss on the
       labelled samples plus a pseudo-Huber penalty. A few labels therefore move them
       little, unless they contradict the panel outright.

    Fewer members are chosen by forward selection, on how well their votes explain the
    labels and the whole panel's belief. Step 3 is then fitted to that belief.

    References
    ----------
    .. [1] A. P. Dawid and A. M. Skene, "Maximum likelihood estimation of observer
       error-rates using the EM algorithm", Applied Statistics 28, 1979.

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
        [fitted] = self.fit_path(X, y, [self.max_members], sample_weight, groups)
        self.__dict__ = fitted.__dict__
        return self

    def _read_training(
        self, X: Any, y: Any, sample_weight: Any, groups: Any = None, **options: Any
    ) -> Predictions:
        """The rows that have a weight, with or without a truth."""
        table = super()._read_training(X, y, sample_weight, groups, labels=self.labels)
        if table.weight is not None and not table.weight.all():
            table = table.take(table.weight > 0)
        answered = table.answered
        n_answers = table.y_pred.size if answered is None else int(answered.sum())
        if not n_answers:
            raise ValueError("X has no answer on a sample with a weight above 0.")
        cure = "Fit on some of the samples; predict takes any number."
        check_limit("The number of answers", n_answers, _MAX_ANSWERS, cure)
        return table

    def _fit_each(
        self, table: Predictions, budgets: list[Budget]
    ) -> list["PanelCombiner"]:
        known = np.full(len(table.y_pred), table.y_true is not None)
        known = known if table.has_truth is None else table.has_truth
        truth = table.targets()[known, 0] if known.any() else None
        self._find_classes(table, truth)
        scoring = self._scoring(truth)
        shared = self._prepare(table, known)
        self.member_accuracy_ = shared.member_accuracy()
        if truth is None:
            warn(
                "Without true labels, PanelCombiner cannot see errors that most "
                "members share: it takes agreement for truth, in member_accuracy_ too. "
                "Pass y with a few dozen labels, and None or NaN elsewhere."
            )
        path = []
        for members in shared.choose(budgets[0], [b.size for b in budgets], scoring):
            fitted = copy(self)
            fitted.support_ = np.isin(np.arange(len(table.names)), members)
            fitted._model = shared.model(members)
            fitted._multipliers = shared.multipliers(fitted._model, members, scoring)
            path.append(fitted)
        return path

    def _find_classes(self, table: Predictions, truth: Array | None) -> None:
        there = table.answered
        answers = distinct_labels(
            table.y_pred if there is None else table.y_pred[there]
        )
        classes, is_whole = answers, False
        if truth is not None:
            check_same_family(truth, "y", answers, "X")
            if has_fractions(truth):
                find_classes(truth)  # it refuses them
            classes, counts = np.unique(truth, return_counts=True)
            unanswered = set(classes.tolist()) - set(answers.tolist())
            if self.labels is None and (marks := unanswered & {-1, ""}):
                warn(
                    f"y holds {marks.pop()!r}, which no member answers, and it counts "
                    "as a class. Mark an unknown truth with None or NaN.",
                )
            is_whole = len(truth) == len(table.y_pred) and counts.min() >= _WELL_SEEN
        in_y = classes[: 0 if truth is None else None]
        if self.labels is not None:
            classes = distinct_labels(as_array(self.labels, "labels"))
            check_same_family(classes, "labels", answers, "X")
            if len(strangers := np.setdiff1d(in_y, classes)):
                raise ValueError(
                    f"y holds {abbreviate(strangers)}, which is not among labels. Add "
                    "it there, or mark an unknown truth with None or NaN."
                )
        elif not is_whole:
            classes = np.union1d(classes, answers)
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
        self.classes_, self._answers = classes, np.union1d(classes, answers)
        # Codes put the classes of y first, since a scorer is shown only those.
        self._coded = classes[np.argsort(~np.isin(classes, in_y), kind="stable")]

    def _scoring(self, truth: Array | None) -> Scoring | None:
        if self.scoring is None:
            return None
        n_seen = 0 if truth is None else len(distinct_labels(truth))
        if n_seen < 2:
            raise ValueError("scoring needs true labels of two classes or more in y.")
        return scoring_to_fit(self.scoring, self._coded[:n_seen], self._coded)

    def _prepare(self, table: Predictions, known: Array) -> PanelFit:
        k = len(self.classes_)
        y = np.full(len(known), k)
        if known.any():
            y[known] = encode(table.targets()[known, 0], self._coded)
        weight = np.ones(len(y)) if table.weight is None else table.weight
        # Against the priors, unequal weights count as Kish's effective number of rows.
        weight = weight / weight.max()
        weight *= weight.sum() / (weight @ weight)
        codes = table.encode_answers(self._coded)
        return PanelFit(codes, table.answered, y, weight, k, self.strategy)

    def _combine(self, X: Any) -> tuple[Array, Array]:
        """The kept members' codes, and the probabilities in the codes' order."""
        check_is_fitted(self)
        table = self._read_new(X, self.support_, self._answers)
        if not isinstance(X, Predictions):
            check_new_labels(table, self._answers)
        codes = table.encode_answers(self._coded)
        return codes, probabilities(self._model, codes, len(self._coded))

    def predict_proba(self, X: Any) -> Array:
        """The probability of each class. Classes that are tied get equal ones."""
        return self._combine(X)[1][:, encode(self.classes_, self._coded)]

    def predict(self, X: Any) -> Array:
        """The best class. A tie goes to the first member that voted for one of them."""
        codes, proba = self._combine(X)
        proba *= self._multipliers
        best, top = proba.argmax(axis=1), top_classes(proba, tolerance=0)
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
        return self._columns_as_members(X, y, response, self.support_, self._answers)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = False
        # scikit-learn's test of accuracy passes features, which are no answers.
        tags.classifier_tags.poor_score = True
        return tags
