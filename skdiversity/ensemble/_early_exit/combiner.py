"""Early exit for members that the user calls, such as paid judges."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, check_random_state, get_tags
from sklearn.utils.validation import check_is_fitted

from ..._data.answer_log import AnswerLog, as_columns, by_item
from ..._data.names import find_names
from ..._data.predictions import Predictions
from ..._data.row_labels import matched
from ..._data.truth import read_groups, read_truth
from ..._losses.estimate import Units
from ..._losses.scorers import OutputsByMethod
from ..._utils.arrays import (
    NoSamplesError,
    column_names,
    distinct_labels,
    encode,
    gather,
    n_rows,
    read_with_gaps,
)
from ..._utils.fitting import all_or_nothing
from ..._utils.frames import column_keys
from ..._utils.metadata import fit_weighted
from ..._utils.splitting import make_splits
from ..._utils.validation import Array, abbreviate, check_weights
from .._bks import BKSCombiner
from .._combiner import AlignedScoreMixin, TableCombiner
from .._table_folds import over_folds
from .cascade import N_FOLDS, check_guarantee, fit_cascade, read_costs
from .open_answers import N_ANSWER_IDS, answer_ids, asking_order, numbered
from .support import check_size, support_in_table


class EarlyExitCombiner(AlignedScoreMixin, ClassifierMixin, TableCombiner):
    """Choose which member to ask next, and stop once the label is almost certain.

    This saves calls to members that you run yourself, such as paid language-model
    judges. Fit it on a table of past answers from all members. For new samples, ask the
    members that `next_member` names until every sample is decided, and then call
    `predict`.

    It guarantees that, on new samples like those passed to `fit`, the expected fraction
    of labels that differ from what `combiner` would predict from all answers is at most
    `tolerance`. The stopping threshold is set by conformal risk control [1]_. If there
    are too few samples for the guarantee, `fit` warns and every member is asked.

    Read more in the :doc:`User Guide </guide/early_exit>`.

    Parameters
    ----------
    combiner : PanelCombiner, ProbabilityBlender or BKSCombiner
        The combiner whose labels are to be matched. It also determines how X is read.
        If it is wrapped in ``FrozenEstimator``, it is not refitted, so call `fit` on
        samples that it has not seen. With ``PanelCombiner(labels="open")``, members are
        asked until enough answers agree.
    tolerance : float, default=0.01
        The fraction of labels that may differ from the combiner's. The guarantee needs
        at least ``1 / tolerance - 1`` samples, and the full saving needs several times
        as many.
    costs : array-like of shape (n_members,) or dict, default=None
        The cost of asking each member, by position or by name. If None, all costs are
        equal.
    class_weight : {None, "balanced"}, default=None
        With "balanced", `tolerance` applies to the mean over the classes that the
        combiner predicts, which protects rare classes. With None, it applies to all
        samples together, and no class loses more than a tenth of its predictions.
        Ignored for open answers, which have no classes.
    random_state : int, RandomState instance or None, default=None
        Controls the folds that set the stopping threshold. If None, the same folds are
        used in every fit.

    Attributes
    ----------
    combiner_ : estimator
        The fitted combiner.
    order_ : ndarray of shape (n_members_kept,)
        The indices of the members, in the order in which they are asked. Members that
        `combiner` does not keep are never asked.
    member_names_ : list of str
        The names of all members.
    support_ : ndarray of bool of shape (n_members,)
        A mask of the members that may be asked.
    classes_ : ndarray of shape (n_classes,)
        The class labels. Not defined for open answers.
    n_features_in_ : int
        The number of columns of X seen during `fit`.
    feature_names_in_ : ndarray of shape (`n_features_in_`,)
        The names of those columns. Defined only if X names its columns.

    See Also
    --------
    EarlyExitClassifier : Early exit for an ensemble of models. Its Notes describe the
        method.
    PanelCombiner : Combine the answers of judges or workers.

    Notes
    -----
    The number of samples times members times classes in `fit` is limited to 250
    million.

    References
    ----------
    .. [1] A. N. Angelopoulos, S. Bates, A. Fisch, L. Lei and T. Schuster, "Conformal
       risk control", ICLR 2024.

    Examples
    --------
    The cheapest member is asked first. The third sample is decided, because two of the
    three members agree:

    >>> import numpy as np
    >>> from skdiversity import EarlyExitCombiner, PanelCombiner
    >>> rng = np.random.default_rng(0)
    >>> y = rng.integers(2, size=1000)
    >>> past = {name: y ^ (rng.random(1000) < 0.2) for name in "abc"}
    >>> panel = PanelCombiner(strategy="average")
    >>> early = EarlyExitCombiner(panel, costs=[1, 5, 2]).fit(past, y)
    >>> so_far = {"a": [None, 1, 1, 1], "b": [None] * 4, "c": [None, None, 1, 0]}
    >>> early.next_member(so_far).tolist()
    ['a', 'c', None, 'b']
    """

    missing = "skip"

    def __init__(
        self,
        combiner: Any,
        *,
        tolerance: float = 0.01,
        costs: Any = None,
        class_weight: str | None = None,
        random_state: Any = None,
    ) -> None:
        self.combiner = combiner
        self.tolerance = tolerance
        self.costs = costs
        self.class_weight = class_weight
        self.random_state = random_state

    @all_or_nothing
    def fit(
        self,
        X: Any,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> "EarlyExitCombiner":
        """Fit the combiner, and learn when a sample can stop early.

        Parameters
        ----------
        X : array-like, dataframe, dict or AnswerLog
            Past answers, in any form that `combiner` accepts. Every member should have
            been asked about every sample: a missing answer counts as a failure to
            answer.
        y : array-like of shape (n_samples,), default=None
            The true labels, if `combiner` needs them. The guarantee does not.
        sample_weight : array-like of shape (n_samples,), default=None
            Sample weights, passed to `combiner`. `tolerance` then applies to the
            weighted fraction of labels.
        groups : array-like of shape (n_samples,), default=None
            Group labels. The samples of a group count as one sample for the guarantee,
            which then holds for new groups.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        self._check_parameters()
        if isinstance(X, AnswerLog):
            y = by_item(X, y, "y")
            sample_weight = by_item(X, sample_weight, "sample_weight", needs_all=True)
            groups = by_item(X, groups, "groups", needs_all=True)
            X = as_columns(X, "X")
        beside = {"y": y, "sample_weight": sample_weight, "groups": groups}
        X, y, sample_weight, groups = matched(X=X, **beside)
        rng = check_random_state(0 if self.random_state is None else self.random_state)
        weight = check_weights(sample_weight, n_rows(X))
        units = read_groups(groups, n_rows(X))
        if isinstance(self.combiner, FrozenEstimator):
            check_is_fitted(self.combiner.estimator)
            self.combiner_ = self.combiner
        else:
            self.combiner_ = fit_weighted(clone(self.combiner), X, y, weight, groups)
        self._adopt_layout()
        costs = read_costs(self.costs, self.member_names_)[self._kept]
        table = self._read_new(X, self._kept, self._known_answers())
        table = replace(table, weight=weight, groups=units)

        labels = self._labels_to_match(table, y, rng)
        if weight is not None and not weight.all():
            table, labels = table.take(weight > 0), labels[weight > 0]
        order = np.arange(len(costs))
        if is_open := self._answer_kind == "open":
            order = asking_order(table, labels, costs)
            table, answers = numbered(table, order)
            labels = answer_ids(labels, answers)
        self._labels = np.arange(N_ANSWER_IDS) if is_open else self.classes_
        if (reject := getattr(self._inner, "reject_label", None)) is not None:
            self._labels = np.append(self.classes_, reject)
        check_size(len(labels), len(costs), len(self._labels))
        support = np.empty((len(costs), len(self._labels), len(labels)), np.float32)
        for place, member in enumerate(order.tolist()):
            support[place] = support_in_table(table, member, slice(None), self._labels)
        cascade = fit_cascade(
            support,
            # A label that is no class had no votes, and such rows never stop early.
            encode(labels, self._labels).astype(np.intp) % len(self._labels),
            Units.of(len(labels), table.weight, table.groups),
            costs[order],
            classes=self._labels,
            expected=self._labels if is_open else self._expected_classes(y),
            tolerance=self.tolerance,
            class_weight=None if is_open else self.class_weight,
            rng=rng,
            keeps_order=is_open,
            has_classes=not is_open,
        )
        self._cascade = cascade.of_members(list(order[:, None]))
        self.order_ = self._kept[self._cascade.order]
        return self

    def _check_parameters(self) -> None:
        check_guarantee(self.tolerance, self.class_weight)
        inner = _unfrozen(self.combiner)
        is_combiner = isinstance(inner, TableCombiner) and isinstance(
            inner, ClassifierMixin
        )
        if not is_combiner or isinstance(inner, EarlyExitCombiner):
            raise TypeError(
                "combiner must be a PanelCombiner, ProbabilityBlender or BKSCombiner, "
                f"got {self.combiner!r}. For an ensemble of models, use "
                "EarlyExitClassifier."
            )
        if isinstance(self.costs, str):
            raise ValueError(
                f"costs must have a number for each member, got {self.costs!r}. "
                "Members that you call yourself cannot be timed here."
            )

    @property
    def _inner(self) -> Any:
        return _unfrozen(self.combiner_)

    def _adopt_layout(self) -> None:
        """Copy the fitted combiner's layout, so that tables are read the same way."""
        inner = self._inner
        self._layout, self.n_features_in_ = inner._layout, inner.n_features_in_
        self._answer_kind = "classes" if hasattr(inner, "classes_") else "open"
        for name in ("classes_", "feature_names_in_"):
            self.__dict__.pop(name, None)
            if hasattr(inner, name):
                setattr(self, name, getattr(inner, name))
        everyone = np.ones(len(self.member_names_), bool)
        self.support_ = getattr(inner, "support_", everyone)
        self._kept = np.flatnonzero(self.support_)

    def _known_answers(self) -> Array | None:
        """The answers that the combiner's own fit saw; None for scores."""
        if self._layout.task != "labels":
            return None
        inner = self._inner
        return inner._labels if isinstance(inner, BKSCombiner) else inner._answers

    def _expected_classes(self, y: Any) -> Array:
        """The indices of the classes that occur in y, or of all if y is missing."""
        everything = np.arange(len(self.classes_))
        if y is None or self.class_weight is None:
            return everything
        truth, _, gaps = read_with_gaps(y, "y", may_be_empty=True)
        if gaps is not None and gaps.all():
            return everything
        return np.intersect1d(everything, encode(distinct_labels(truth), self.classes_))

    def _labels_to_match(
        self, table: Predictions, y: Any, rng: np.random.RandomState
    ) -> Array:
        """The combiner's labels, as it would give them if these rows were new."""
        labels = self._inner.predict(table)
        if not isinstance(self.combiner_, BKSCombiner) or len(labels) < 2 * N_FOLDS:
            return labels
        # BKS memorises the cells of its training rows, so use out-of-fold labels.
        truth, gaps = read_truth(y, "y", "skip", True)
        has_truth = None if gaps is None else ~gaps.ravel()
        table = replace(table, y_true=truth, has_truth=has_truth)
        rows = np.arange(len(labels))

        def ask(train: Array, test: Array) -> list[OutputsByMethod]:
            if not _can_fit(part := table.take(train)):
                return [{"predict": labels[test]}]
            fitted = clone(self.combiner).fit(part, None)
            return [{"predict": fitted.predict(table.take(test))}]

        n_groups = len(rows) if table.groups is None else table.groups.max() + 1
        groups = table.groups if n_groups >= N_FOLDS else None
        splits = make_splits(N_FOLDS, rows, rows, groups, False, rng)
        return over_folds(splits, ask)[1][0]["predict"]

    def _read_answers(self, X: Any, failed: Any) -> tuple[Predictions, Array]:
        """The kept members' answers so far, and a mask of those that were asked."""
        check_is_fitted(self)
        if isinstance(X, AnswerLog):
            raise TypeError(
                "X must be a table with a column for each member, including those not "
                "yet asked. An AnswerLog is accepted only by fit."
            )
        table = self._read_new(X, self._kept, self._known_answers())
        answered = np.ones(table.y_pred.shape[:2], bool)
        answered = answered if table.answered is None else table.answered
        asked = answered
        if failed is not None:
            failed = matched(X=X, failed=failed)[1]
            has_failed = self._read_failed(failed, len(answered), column_keys(X))
            asked, answered = answered | has_failed, answered & ~has_failed
            table = replace(table, asked=answered, answered=answered)
        # Check for drift only on a full table: members that are asked only about hard
        # samples would look as if they had changed.
        if self._inner._profile is not None and asked.all():
            self._inner._profile.check(table, self._kept, "X")
        return table, asked

    def _read_failed(self, failed: Any, size: int, of_table: Any) -> Array:
        """Read `failed` as a mask of shape (size, members kept).

        It may have the columns of X, or one for each member. If it has no column names,
        it follows the columns of X, whose names are `of_table`.
        """
        layout, keys = self._layout, column_keys(failed)
        mask = np.asarray(gather(failed, "failed"))
        if keys is None and of_table and mask.shape[1:2] == (len(of_table),):
            keys = of_table
        if mask.dtype != bool and not all(v in (0, 1) for v in set(mask.ravel())):
            raise ValueError(
                "failed must hold only True and False: True where a member was asked "
                "and gave no answer."
            )
        columns = layout.columns[self._kept].reshape(len(self._kept), -1)
        names = [layout.names[member] for member in self._kept]
        positions: Any = None
        if layout.columns.ndim > 1 and keys is not None:
            positions = find_names(names, keys)
        if positions is None:
            positions = layout.find_columns(keys, columns.ravel(), "failed")
        widths = layout.shape[0], len(layout.names)
        fits = mask.ndim > 1 and (positions is not None or mask.shape[1] in widths)
        if not fits or len(mask) != size:
            raise ValueError(
                f"failed must be a mask like X, of shape ({size}, {widths[1]}); got "
                f"{mask.shape}."
            )
        if positions is None:
            positions = columns.ravel() if mask.shape[1] == widths[0] else self._kept
        by_member = mask[:, positions].astype(bool).reshape(size, len(names), -1)
        return np.asarray(by_member.any(axis=2))

    def _decide(self, table: Predictions, asked: Array) -> tuple[Array, Array, Array]:
        """Each row's early label, whether it has one, and its next member or -1."""
        answers = np.broadcast_to(self._labels, (len(asked), len(self._labels)))
        if self._answer_kind == "open":
            table, answers = numbered(table, self._cascade.order)

        def ask(members: Array, rows: Array) -> Array:
            each = [support_in_table(table, m, rows, self._labels) for m in members]
            return np.sum(each, axis=0) / len(members)

        cascade = self._cascade
        codes, needed = cascade.run(ask, len(asked), len(self._labels))
        labels, is_early = answers[np.arange(len(codes)), codes], codes >= 0
        if self._answer_kind == "open":  # a row stops only on an answer already given
            seen = np.maximum.accumulate(table.y_pred[:, cascade.order], axis=1)
            is_early &= (codes <= seen[np.arange(len(codes)), needed - 1]) & (
                codes < N_ANSWER_IDS - 1
            )
            needed[~is_early] = len(cascade.order)
        # Ignore answers that come after a member that has not been asked yet.
        is_lacking = ~asked[:, cascade.order]
        first = is_lacking.argmax(axis=1)
        is_open = is_lacking.any(axis=1) & (first < needed)
        return labels, is_early, np.where(is_open, self.order_[first], -1)

    def _member_ids(self) -> Array:
        """The user's name or position for each member, followed by None."""
        layout, size = self._layout, len(self.member_names_)
        ids: Any = range(size)
        if layout.keys is not None and layout.columns.ndim == 1:
            ids = [layout.keys[column] for column in layout.columns]
        elif layout.names != column_names(None, size):
            ids = layout.names
        return np.fromiter([*ids, None], dtype=object)

    def next_member(self, X: Any, failed: Any = None) -> Array:
        """Find the member to ask next for each sample.

        Parameters
        ----------
        X : array-like, dataframe or dict
            The answers so far, with a column for each member, and NaN or None where a
            member was not asked. An answer that arrives before its turn in `order_` is
            used only once its turn has come.
        failed : array-like, dataframe or dict of bool, default=None
            A mask with the shape of X that is True where a member was asked but gave no
            answer. That member is not asked again, and its value in X is ignored.

        Returns
        -------
        members : ndarray of object of shape (n_samples,)
            The name of the member to ask, or its position if the table passed to `fit`
            had no column names. None for a sample that is decided.
        """
        *_, members = self._decide(*self._read_answers(X, failed))
        return self._member_ids()[members]

    def predict(self, X: Any, failed: Any = None) -> Array:
        """Predict the label of each sample from the answers collected so far.

        Every sample must be decided, which means that `next_member` returns None for
        it. Answers beyond those that `next_member` asked for have no effect.

        Parameters
        ----------
        X : array-like, dataframe or dict
            The answers so far, with a column for each member, and NaN or None where a
            member was not asked. An answer that arrives before its turn in `order_` is
            used only once its turn has come.
        failed : array-like, dataframe or dict of bool, default=None
            A mask with the shape of X that is True where a member was asked but gave no
            answer. That member is not asked again, and its value in X is ignored.

        Returns
        -------
        y_pred : ndarray of shape (n_samples,)
            The predicted class labels.
        """
        table, asked = self._read_answers(X, failed)
        labels, is_early, members = self._decide(table, asked)
        if len(undecided := np.flatnonzero(members >= 0)):
            raise ValueError(
                f"{len(undecided):,} of the {len(labels):,} rows of X are not decided, "
                f"at positions {abbreviate(undecided, 5)}. The first needs the answer "
                f"of {self._member_ids()[members[undecided[0]]]!r}, which is NaN or "
                "None. Ask the members that next_member names. Where one was asked and "
                "gave no answer, say so in failed."
            )
        if not is_early.all():
            of_all = self._inner.predict(table.take(~is_early))
            labels = labels.astype(np.result_type(labels, of_all))
            labels[~is_early] = of_all
        return labels

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), _unfrozen(self.combiner)
        if isinstance(inner, TableCombiner) and isinstance(inner, ClassifierMixin):
            theirs = get_tags(inner)
            tags.estimator_type = theirs.estimator_type
            tags.input_tags = theirs.input_tags
            tags.classifier_tags = theirs.classifier_tags
            is_frozen = inner is not self.combiner
            tags.target_tags.required = theirs.target_tags.required and not is_frozen
        return tags


def _unfrozen(combiner: Any) -> Any:
    return combiner.estimator if isinstance(combiner, FrozenEstimator) else combiner


def _can_fit(table: Predictions) -> bool:
    """Whether the usable rows of the table have at least two true classes."""
    try:
        return len(distinct_labels(table.usable_rows().targets())) > 1
    except NoSamplesError:
        return False
