"""One answer from a panel of judges or a crowd, with or without true labels."""

from copy import copy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from ..._data.answer_kinds import read_kind
from ..._data.answer_log import AnswerLog, by_item
from ..._data.answers import LongTable
from ..._data.long_reader import read_long, read_long_like
from ..._data.predictions import AnswerKind, Predictions
from ..._data.refusals import MANY_LABELS
from ..._data.row_labels import matched
from ..._data.spelling import folded
from ..._data.truth import read_truth
from ..._losses.scoring import Scoring
from ..._losses.ties import top_classes
from ..._utils.arrays import check_same_family, distinct_labels, encode, family
from ..._utils.fitting import all_or_nothing
from ..._utils.validation import Array, abbreviate, check_limit, check_weights, warn
from ...members import MemberOutputs
from .._budget import Budget
from .._combiner import TableCombiner
from .._decision import check_threshold, decision_threshold
from .classes import find_panel_classes, recoded
from .fitting import PanelFit, probabilities
from .open_fitting import OpenFit, leading_answers
from .votes import with_unseen_member

_MAX_ANSWERS = 50_000_000


def _has_classes(panel: "PanelCombiner") -> bool:
    return not (isinstance(panel.labels, str) and panel.labels == "open")


class PanelCombiner(ClassifierMixin, TableCombiner):
    """Combine the labels of judges, workers or models, with few or no true labels.

    A plain vote trusts all members equally. This combiner learns whom to trust. Without
    true labels, it estimates each member's confusion matrix from how the members agree,
    by the method of Dawid and Skene [1]_, and mixes the result with the vote.
    **Agreement cannot reveal errors that most members share**, so no accuracy is
    reported in that case. Any true labels are used to correct the result, the more
    strongly the more they contradict it; a few dozen can be enough.

    X is an :class:`.AnswerLog`, or a table with a column for each member. NaN, None or
    a masked value means no answer, and casts no vote.

    Read more in the :doc:`User Guide </guide/judges>`.

    Parameters
    ----------
    labels : array-like or "open", default=None
        The answers that can be true.

        - An array lists the classes. Any other answer casts no vote.
        - By default the classes are those in y and in X. An answer that is common but
          never true in y is left out. If none of a sample's answers is a class,
          `predict` returns its most frequent answer.
        - "open" is for answers that differ from item to item, such as the results of
          arithmetic problems. They are only compared for equality, ignoring case and
          surrounding spaces. There is then no `classes_` and no `predict_proba`.
    max_members : int, default=None
        The maximum number of members to keep. If None, there is no limit.
    costs : array-like of shape (n_members,) or dict, default=None
        The cost of each member, by position or by name, in any unit. Requires `budget`.
    budget : float, default=None
        The maximum total cost of the members that are kept. Requires `costs`.
    strategy : {"blend", "average", "best"}, default="blend"
        How the members are combined.

        - "blend" learns whom to trust, as described in the Notes.
        - "average" is the unweighted vote.
        - "best" uses the single member that does best over all samples of `fit`,
          counting a uniform guess where it did not answer.
    scoring : str or callable, default=None
        The score that `predict` and ``strategy="best"`` optimise, such as "f1". If
        None, accuracy. It needs true labels, and does not change the probabilities of a
        blend.
    threshold : float, default=None
        For two classes, `predict` returns the second class if its probability is at
        least this value. If None, the threshold follows from `scoring`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The answers that can be true, sorted. Not defined with ``labels="open"``.
    member_accuracy_ : ndarray of shape (n_members,)
        The estimated fraction of each member's answers that are right, judged by y
        where it is known and by the panel's estimate elsewhere. With fewer than 20
        answers, it is shrunk toward the mean. An answer counts only if a true label or
        another vote can check it. A member with no such answer gets the mean, or NaN if
        it gave 20 answers or more. All are NaN if `fit` had no true labels.
    support_ : ndarray of bool of shape (n_members,)
        A mask of the members that are kept. The others have no effect, and their
        columns may be left out of a dataframe passed to `predict`.
    threshold_ : float
        The probability of the second class at which `predict` switches to it. Defined
        only for two classes.
    member_names_ : list of str
        The names of all members.
    n_features_in_ : int
        The number of columns of X seen during `fit`.
    feature_names_in_ : ndarray of shape (`n_features_in_`,)
        The names of those columns. Defined only if X names its columns.

    See Also
    --------
    EarlyExitCombiner : Ask only as many members as each sample needs.
    BKSCombiner : Combine labels with a lookup table, given many true labels.
    ProbabilityBlender : Combine probabilities instead of labels.

    Notes
    -----
    Let ``n_c`` be a sample's votes for class ``c``, and ``f_c`` that class's frequency.
    The probabilities are computed in three steps:

    1. The vote shares are ``s_c = (n_c + f_c) / sum(n + f)``.
    2. Ten steps of Dawid and Skene's EM [1]_ give a posterior ``d_c``. Each member's
       confusion matrix is shrunk toward its accuracy, and that toward the panel's
       accuracy. EM is stopped early, since dependent errors make it drift from the
       truth. Without true labels, the result is ``p_c = (2 s_c + d_c) / 3``.
    3. With true labels, the result is the softmax over the classes of ``(1 + t) log p_c
       + b_c + sum_m (w_m [a_m = c] + C_m[a_m, c])``, where ``a_m`` is member ``m``'s
       answer. The parameters ``t``, ``b``, ``w`` and ``C`` minimise the log loss on the
       labelled samples plus a pseudo-Huber penalty. A few labels therefore move them
       little, unless they clearly contradict the panel.

    For a sample with fewer answers than was usual in `fit`, the result of step 3 is
    recalibrated, using labelled samples from which answers were removed.

    An open answer scores ``log e + sum_m log(a_m / (1 - a_m) / e)``, summed over the
    members that gave it, and "none of these" scores 0. EM estimates the accuracies
    ``a``, and the probability ``e`` that two wrong answers are equal. True labels then
    correct the scores as in step 3, with a temperature, a bias, a term in the log of
    the votes, and member weights.

    A subset of the members is chosen by forward selection, on how well their votes
    explain the true labels and the whole panel's estimates. Step 3 is then fitted to
    those estimates.

    In a log, a member that `fit` never saw is treated as an average member. If `fit`
    dropped some members, a new member casts no vote instead, and an item that only new
    members answered raises an error.

    `fit` accepts at most 50 million answers, and 20 million samples times classes.

    References
    ----------
    .. [1] A. P. Dawid and A. M. Skene, "Maximum likelihood estimation of observer
       error-rates using the EM algorithm", Applied Statistics 28, 1979.

    Examples
    --------
    Only the first two samples have a true label, and "?" casts no vote:

    >>> from skdiversity import PanelCombiner
    >>> answers = [["a", "a", "b"], ["b", "b", None], ["b", "a", "a"], ["b", "?", "b"]]
    >>> panel = PanelCombiner(labels=["a", "b"]).fit(answers, ["a", "b", None, None])
    >>> panel.predict(answers).tolist()
    ['a', 'b', 'a', 'b']

    With open answers, each sample has its own possible answers:

    >>> sums = [[93, 93, 4], [7, 12, 12], [0.5, None, 0.5]]
    >>> PanelCombiner(labels="open").fit(sums, [93, None, None]).predict(sums).tolist()
    [93.0, 12.0, 0.5]
    """

    missing = "skip"
    _model: Any
    #: Without labels, the weight of each kept member in `confidence`; else None.
    _vote_weights: Array | None

    def __init__(
        self,
        *,
        labels: ArrayLike | str | None = None,
        max_members: int | None = None,
        costs: Any = None,
        budget: float | None = None,
        strategy: str = "blend",
        scoring: Any = None,
        threshold: float | None = None,
    ) -> None:
        self.labels = labels
        self.max_members = max_members
        self.costs = costs
        self.budget = budget
        self.strategy = strategy
        self.scoring = scoring
        self.threshold = threshold

    @all_or_nothing
    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        groups: ArrayLike | None = None,
    ) -> "PanelCombiner":
        """Learn whom to trust from the members' answers and any true labels.

        Parameters
        ----------
        X : AnswerLog, array-like, dataframe or dict
            The members' answers: a log, or a table of shape (n_samples, n_members) with
            NaN or None where a member gave no answer.
        y : array-like of shape (n_samples,), dict or Series, default=None
            The true labels, with NaN or None where they are unknown. With a log, it may
            be a dict or a Series indexed by item id that covers only some of the items.
            If None, only the agreement between the members is used.
        sample_weight : array-like of shape (n_samples,), default=None
            Sample weights. Only their ratios matter.
        groups : array-like of shape (n_samples,), default=None
            Has no effect, because `fit` holds out no samples.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        [fitted] = self.fit_path(X, y, [self.max_members], sample_weight, groups)
        self.__dict__ = fitted.__dict__
        return self

    def _read_training(  # type: ignore[override]
        self, X: Any, y: Any, sample_weight: Any, groups: Any = None
    ) -> LongTable:
        """Read the rows of positive weight, with or without a true label."""
        kind, _ = read_kind(self.labels)
        if kind == "correct":
            raise ValueError(
                'labels="correct" does not say what the members answered, so there is '
                'nothing to combine. Pass their answers, with labels=None or "open".'
            )
        self._is_open = kind == "open"
        if self._is_open and self.scoring not in (None, "accuracy"):
            raise ValueError(
                'With labels="open" an answer is only right or wrong, so scoring must '
                f'be None or "accuracy"; got {self.scoring!r}.'
            )
        table = read_long(X, y, sample_weight, groups, self.labels)
        assert table.layout is not None
        self._keep_layout(table.layout, X)
        if table.weight is not None and not table.weight.all():
            table = table.take(np.flatnonzero(table.weight))
        if not (n_answers := len(table.answers.rows)):
            raise ValueError("X has no answer on a sample with a weight above 0.")
        cure = "Fit on some of the samples; predict takes any number."
        check_limit("The number of answers", n_answers, _MAX_ANSWERS, cure)
        if self._is_open:
            self.__dict__.pop("classes_", None)
            self._answers = table.vocabulary[:1].copy()  # for their type
            return table
        self.classes_, self._coded, self._answers = find_panel_classes(
            table, self.labels
        )
        self._keeps_to_answers = self.labels is None
        return table

    def _fit_each(  # type: ignore[override]
        self, table: LongTable, budgets: list[Budget]
    ) -> list["PanelCombiner"]:
        scoring = None if self._is_open else self._scoring(table.truths)
        if self._is_open and self.threshold is not None:
            raise ValueError(
                'threshold is for two classes, and cannot be used with labels="open". '
                "Leave it as None."
            )
        check_threshold(self.threshold, 0 if self._is_open else len(self.classes_))
        shared = self._prepare(table)
        accuracy = shared.member_accuracy
        self.member_accuracy_ = accuracy if shared.has_labels else accuracy * np.nan
        if shared.has_labels:
            _warn_of_unchecked(accuracy, table.names)
        path = []
        for members in shared.choose(budgets[0], [b.size for b in budgets], scoring):
            fitted = copy(self)
            fitted.support_ = np.isin(np.arange(len(table.names)), members)
            fitted._model = model = shared.model(members)
            fitted._vote_weights = None
            if not shared.has_labels:
                fitted._vote_weights = shared.vote_weights(members)
            if isinstance(shared, PanelFit):
                fitted._multipliers = shared.multipliers(model, members, scoring)
            path.append(fitted)
        return path

    def _scoring(self, truth: Array | None) -> Scoring | None:
        if self.scoring is None:
            return None
        n_seen = 0 if truth is None else len(distinct_labels(truth))
        if n_seen < 2:
            raise ValueError(
                "scoring needs true labels of two classes or more in y. Pass more "
                "labels, or scoring=None."
            )
        return Scoring.of(self.scoring, self._coded[:n_seen]).check()

    def _prepare(self, table: LongTable) -> PanelFit | OpenFit:
        labels = table.vocabulary if self._is_open else self._coded
        y = np.full(table.answers.n_rows, len(labels))
        if (truths := table.truths) is not None:
            y[table.known] = encode(truths, labels)
        weight = np.ones(len(y)) if table.weight is None else table.weight
        # Scale the weights to sum to Kish's effective sample size, which sets how much
        # the data count against the priors.
        weight = weight / weight.max()
        weight *= weight.sum() / (weight @ weight)
        if self._is_open:
            return OpenFit(table.answers, y, table.known, weight, self.strategy)
        return PanelFit(recoded(table, labels), y, weight, len(labels), self.strategy)

    def _read_answers(self, X: Any) -> LongTable:
        """Read the answers of the members that are kept."""
        check_is_fitted(self)
        kind: AnswerKind = "open" if self._is_open else "classes"
        owner = type(self).__name__
        return read_long_like(
            X, self._layout, self.support_, owner, self._answers, kind
        )

    def _probabilities(self, table: LongTable) -> Array:
        """The probabilities, with their columns in the order of `classes_`."""
        answers, size = recoded(table, self._coded), int(self.support_.sum())
        proba = probabilities(self._model, answers, len(self._coded), size)
        order = encode(self.classes_, self._coded)
        return proba if (np.diff(order.astype(int)) > 0).all() else proba[:, order]

    def _decide(self, table: LongTable) -> tuple[Array, Array]:
        """Each row's answer, and its probability."""
        if not self._is_open:
            proba = self._probabilities(table)
            factors = self._multipliers[encode(self.classes_, self._coded)]
            best = top_classes(proba * factors, tolerance=0).argmax(axis=1)
            if self.threshold is not None:
                best = 1 * (proba[:, 1] >= self.threshold)
            labels, chance = self.classes_[best], proba[np.arange(len(best)), best]
            if self._keeps_to_answers:
                return self._fall_back_to_vote(table, labels, chance)
            return labels, chance
        rows, codes, chance = leading_answers(self._model, table.answers)
        first = np.flatnonzero(np.diff(rows, prepend=-1))
        labels, proba = table.vocabulary[codes[first]], np.zeros(table.answers.n_rows)
        proba[rows[first]] = chance[first]
        if len(labels) == len(proba):
            return labels, proba
        with_gaps = np.full(len(proba), None)
        with_gaps[rows[first]] = labels
        return with_gaps, proba

    def _fall_back_to_vote(
        self, table: LongTable, labels: Array, chance: Array
    ) -> tuple[Array, Array]:
        """Use the plain vote and its share in rows where no answer is a class.

        With very many classes, also use it where it has more votes than the predicted
        label, since `fit` may never have seen the voted answer.
        """
        answers = table.answers
        is_class = encode(table.vocabulary, self.classes_) < len(self.classes_)
        has_many = len(self.classes_) > MANY_LABELS
        if not len(answers.rows) or (is_class.all() and not has_many):
            return labels, chance
        rows, codes, share = leading_answers(None, answers)
        first = np.flatnonzero(np.diff(rows, prepend=-1))
        rows, codes, share = rows[first], codes[first], share[first]
        needs_vote = np.bincount(answers.rows, is_class[answers.codes])[rows] == 0
        if has_many:
            own = _share_of(labels, table, np.ones(answers.n_members))[rows]
            needs_vote |= (own == 0) | (~is_class[codes] & (share > own))
        if not needs_vote.any():
            return labels, chance
        voted = table.vocabulary[codes[needs_vote]]
        labels = labels.astype(np.result_type(labels, voted))
        labels[rows[needs_vote]], chance[rows[needs_vote]] = voted, share[needs_vote]
        return labels, chance

    @property
    def threshold_(self) -> float:
        """The probability at which `predict` switches to the second of two classes."""
        order = encode(self.classes_, self._coded)
        return decision_threshold(self.threshold, self._multipliers[order])

    @available_if(_has_classes)
    def predict_proba(self, X: Any) -> Array:
        """Predict the probability of each class.

        Tied classes get exactly equal probabilities. This method is not available with
        ``labels="open"``.

        Parameters
        ----------
        X : AnswerLog, array-like, dataframe or dict
            The members' answers: a log, or a table of shape (n_samples, n_members) with
            NaN or None where a member gave no answer.

        Returns
        -------
        proba : ndarray of shape (n_samples, n_classes)
            The probability of each class, in the order of `classes_`.
        """
        return self._probabilities(self._read_answers(X))

    def predict(self, X: Any) -> Array:
        """Predict one answer for each sample.

        A tie goes to the first of the tied labels in sorted order.

        Parameters
        ----------
        X : AnswerLog, array-like, dataframe or dict
            The members' answers: a log, or a table of shape (n_samples, n_members) with
            NaN or None where a member gave no answer.

        Returns
        -------
        y_pred : ndarray of shape (n_samples,)
            The combined answers. With ``labels="open"``, each is an answer that some
            member gave for that sample, or None if no member answered.
        """
        return self._decide(self._read_answers(X))[0]

    def confidence(self, X: Any) -> Array:
        """Estimate the probability that each answer of `predict` is right.

        The more true labels `fit` had, the better this is calibrated. Without any, no
        probability can be estimated, and the result is the answer's share of the votes,
        with each member weighted by its agreement with the others. With
        ``strategy="average"``, it is the unweighted share.

        Parameters
        ----------
        X : AnswerLog, array-like, dataframe or dict
            The members' answers: a log, or a table of shape (n_samples, n_members) with
            NaN or None where a member gave no answer.

        Returns
        -------
        confidence : ndarray of shape (n_samples,)
            Values from 0 to 1. A tie between two answers gives 0.5 or less.
        """
        table = self._read_answers(X)
        labels, proba = self._decide(table)
        if self._vote_weights is not None:
            return _share_of(labels, table, self._vote_weights)
        if self.strategy == "best":
            return np.where(proba == 1, self.member_accuracy_[self.support_][0], proba)
        return proba

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Compute the accuracy of `predict` on the samples that have a true label.

        Parameters
        ----------
        X : AnswerLog, array-like, dataframe or dict
            The members' answers: a log, or a table of shape (n_samples, n_members) with
            NaN or None where a member gave no answer.
        y : array-like of shape (n_samples,), dict or Series
            The true labels, with NaN or None where they are unknown. With a log, it may
            be a dict or a Series indexed by item id.
        sample_weight : array-like of shape (n_samples,), default=None
            Sample weights. If None, all samples count equally.

        Returns
        -------
        score : float
            The weighted fraction of the labelled samples that are predicted correctly.
        """
        answers = self.predict(X)
        if isinstance(X, AnswerLog):
            y = by_item(X, y, "y")
            sample_weight = by_item(X, sample_weight, "sample_weight", needs_all=True)
        _, y, sample_weight = matched(X=X, y=y, sample_weight=sample_weight)
        classes = None if self._is_open else self.classes_
        truth, no_truth = read_truth(y, "y", "skip", True, classes)
        if truth is None or len(truth) != len(answers):
            raise ValueError(
                f"y must have a value for each of the {len(answers):,} samples of X, "
                "and not all of them missing."
            )
        check_same_family(truth, "y", self._answers, "the X of fit")
        weight = check_weights(sample_weight, len(truth))
        known = slice(None) if no_truth is None else ~no_truth[:, 0]
        if self._is_open and family(truth) == "strings":  # as fit compares them
            fold = np.frompyfunc(lambda text: text and folded(text), 1, 1)
            answers, truth = fold(answers), fold(truth)
        is_right = (answers == truth[:, 0])[known]
        return float(
            np.average(is_right, weights=None if weight is None else weight[known])
        )

    def member_outputs(
        self, X: Any, y: Any = None, response: str = "predict"
    ) -> MemberOutputs:
        """Get the kept columns of X as the predictions of an ensemble's members.

        This does not support an :class:`.AnswerLog` or ``labels="open"``.

        Parameters
        ----------
        X : array-like, dataframe or dict of shape (n_samples, n_members)
            The label that each member predicted for each sample; see :ref:`tables`.
        y : array-like of shape (n_samples,), default=None
            The true targets. Measures of the members' errors need them.
        response : {"predict"}, default="predict"
            Only "predict" is supported, because X holds labels.

        Returns
        -------
        outputs : MemberOutputs
            The members' outputs, with the true targets. Its ``y_true`` and ``y_pred``
            can be passed to the functions of :mod:`skdiversity.metrics`; see
            :func:`.member_outputs`.
        """
        check_is_fitted(self)
        if self._is_open or isinstance(X, AnswerLog):
            raise TypeError(
                "PanelCombiner.member_outputs needs a wide table of classes, with a "
                "column for each member. Pass an AnswerLog or open answers directly to "
                "the measures, or to DiversityReport.from_predictions."
            )
        return self._columns_as_members(X, y, response, self.support_, self._answers)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = False
        # scikit-learn's test of accuracy passes features, which are no answers.
        tags.classifier_tags.poor_score = True
        if not _has_classes(self):  # scorers and splitters would ask for its classes
            tags.estimator_type = tags.classifier_tags = None
        return tags


def tied_answers(panel: PanelCombiner, table: Predictions, classes: Array) -> Array:
    """A mask of the `classes` tied for first place, for open answers as row ids."""
    long = panel._read_answers(table)
    rows, codes, _ = leading_answers(panel._model, long.answers)
    tied = np.zeros((long.answers.n_rows, len(classes)), bool)
    tied[rows, encode(long.vocabulary, classes)[codes]] = True
    tied[~tied.any(axis=1), :-1] = True  # no answer is a wrong answer
    return tied


def _share_of(labels: Array, table: LongTable, weights: Array) -> Array:
    """The weighted share of each row's answers that equal its label; 0 with none."""
    answers = table.answers
    weight = with_unseen_member(weights, answers)[answers.members]
    agrees = table.vocabulary[answers.codes] == labels[answers.rows]
    part, total = (
        np.bincount(answers.rows, each, answers.n_rows)
        for each in (weight * agrees, weight)
    )
    return part / np.where(total > 0, total, 1)


def _warn_of_unchecked(accuracy: Array, names: list[str]) -> None:
    unknown = [names[i] for i in np.flatnonzero(np.isnan(accuracy))]
    if unknown:
        warn(
            f"The accuracy of {abbreviate(map(repr, unknown), 4)} cannot be learned, "
            "and is NaN in member_accuracy_: no label and no other member checks any "
            "of their answers. Label some of the samples that they answered."
        )
