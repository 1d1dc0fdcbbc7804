"""One call that says why an ensemble is not better."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._data.answer_kinds import refuse_unstated_marks
from ..._data.answer_log import AnswerLog, rows_by_item
from ..._data.reader import read_table
from ..._data.row_labels import matched
from ..._data.samples import Samples
from ..._data.task import TASKS
from ..._losses.loss import expected_task
from ..._losses.scoring import Scoring
from ..._utils.arrays import n_rows
from ..._utils.persistence import Versioned
from ..._utils.rendering import Block, Picture, Rendered, to_text
from ..._utils.splitting import in_time_order, make_splits
from ..._utils.validation import (
    Array,
    check_choice,
)
from ...members._cross_fit import CrossFit
from ...members._from_table import outputs_of_logits, outputs_of_table
from ...members._outputs import NotAnEnsemble
from ...members._unseen_outputs import as_unseen, unseen_outputs, with_folds
from ...metrics._alpha import LEVELS
from .._matplotlib import pyplot
from .assemble import assemble
from .findings.candidates import check_candidates, fit_candidates, model_and_candidates
from .findings.types import Findings
from .inputs import (
    by_member,
    check_arguments,
    features_of,
    index_of,
    passed_among,
)
from .options import Options
from .render.pages import in_full, on_one_screen, title_of
from .render.plot import as_png, plot_report

#: These scores do not look at a label's spelling, so a log may be read as codes.
_BLIND_TO_SPELLING = None, "accuracy", "balanced_accuracy", "f1_macro"


class DiversityReport(Versioned, Rendered):
    """A report on whether an ensemble helps, why not, and what to do about it.

    Make one with :func:`diversity_report` or :meth:`from_predictions`. Printed, it fits
    one screen, and :meth:`details` has every table. Show it in a notebook, save it with
    :meth:`to_html`, or read it with :meth:`to_dict`. It keeps neither the model nor the
    samples. Read more in the :ref:`tutorial <tutorial>`.

    Parameters
    ----------
    findings : dict
        The measured figures. Only the two functions above make them.
    correlation : ndarray of shape (n_members, n_members)
        The attribute of that name.
    pair_correlation : ndarray of shape (n_members, n_members), default=None
        The attribute of that name; by default `correlation`.

    Attributes
    ----------
    correlation : ndarray of shape (n_members, n_members)
        The correlation of each pair's errors, or for regressors of their residuals.
    pair_correlation : ndarray of shape (n_members, n_members)
        The matrix that the text and the heat map show. It is usually `correlation`.
        Under a scoring of probabilities or ranks, it is the rank correlation of the
        members' scores within a class. Without true labels, it is each pair's kappa.

    See Also
    --------
    diversity_report : Make the report for a model.
    skdiversity.model_selection.compare_models : Compare several ensembles.

    Examples
    --------
    >>> from skdiversity import DiversityReport
    >>> from skdiversity.datasets import make_dependent_errors
    >>> y_true, y_pred, _ = make_dependent_errors(
    ...     500, 5, structure="difficulty", random_state=0)
    >>> report = DiversityReport.from_predictions(y_true, y_pred)
    >>> print(report.to_dict()["summary"])
    These 5 members are worth 2... independent ones. ...
    >>> report.correlation.shape
    (5, 5)
    """

    def __init__(
        self,
        findings: Findings,
        correlation: Array,
        pair_correlation: Array | None = None,
    ) -> None:
        self._findings = findings
        self.correlation = correlation
        self.pair_correlation = (
            correlation if pair_correlation is None else pair_correlation
        )

    @classmethod
    def from_predictions(
        cls,
        y_true: Any,
        y_pred: Any,
        *,
        names: Sequence[str] | None = None,
        labels: ArrayLike | str | None = None,
        weights: ArrayLike | None = None,
        scoring: Any = None,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        missing: str = "raise",
        cv: Any = None,
        remedies: bool = True,
        X: Any = None,
        response: str | None = None,
        layout: str = "auto",
        level: str | None = None,
        verbose: bool = False,
        random_state: Any = None,
        **params: Any,
    ) -> "DiversityReport":
        """Make the report for a table of predictions, from any library.

        Parameters
        ----------
        y_true : array-like of shape (n_samples,) or (n_samples, n_members), or None
            The true targets. For an :class:`.AnswerLog`, it may be a dict or a Series
            by item. With None, the report describes only how far the members agree.
        y_pred : array-like of shape (n_samples, n_members[, n_classes]) or AnswerLog
            The members' predictions for samples that they were not trained on. Labels
            are combined by a plurality vote, and probabilities by their mean. With two
            classes, numbers in [0, 1] are probabilities of the second class. Other real
            numbers are a regression, as are any numbers with ``delta`` or a `scoring`
            for regressors. :ref:`tables` has the forms that a table may take.
        names : sequence of str, default=None
            The members' names. By default they are a frame's column names.
        labels : array-like of shape (n_classes,), "open" or "correct", default=None
            The class of each column of probabilities. Pass "open" for answers that
            differ by item, which are only compared for equality. Pass "correct" for a
            table of 1 for right and 0 for wrong, which needs no `y_true`.
        weights : array-like of shape (n_members,), default=None
            The members' weights in the vote or the mean.
        scoring : str or callable, default=None
            A scikit-learn score's name, or a scorer that does not read X. By default
            the error rate or the mean squared error is used.
        groups : array-like of shape (n_samples,), default=None
            Rows of one group count as one unit in every interval and test.
        sample_weight : array-like of shape (n_samples,), default=None
            The rows' weights in every figure. Only their proportions matter.
        missing : {"raise", "skip", "wrong"}, default="raise"
            What a NaN or None among the answers means; see :ref:`missing`.
        cv : int, splitter or iterable of splits, default=None
            The folds on which remedies are tested, such as ``TimeSeriesSplit()`` for
            rows in order of time. By default they are random, and keep `groups` whole.
        remedies : bool, default=True
            Whether to measure other ways to combine the members, and advise on them.
        X : array-like of shape (n_samples, n_features), default=None
            The features, to find the regions in which the loss is highest.
        response : {"predict_proba", "decision_function"}, default=None
            The method that gave `y_pred`. By default the values show it.
        layout : {"auto", "member_class", "member", "members_first"}, default="auto"
            How probabilities are arranged; see :class:`.ProbabilityBlender`.
        level : {"nominal", "ordinal", "interval"}, default=None
            The level of Krippendorff's alpha, in a report without `y_true`. By default
            labels are nominal and real numbers interval. Ratings in whole numbers get
            the ordinal alpha too.
        verbose : bool, default=False
            Whether to show a progress bar.
        random_state : int, RandomState or None, default=None
            Seeds the report's folds and permutations. With None they are the same in
            every call.
        **params : dict
            ``delta``, ``n_bins``, ``max_error`` and ``method``, as in
            :func:`.make_diversity_scorer`, and ``n_permutations`` for the test of
            independence, by default 199.

        Returns
        -------
        report : DiversityReport
            The report.

        Examples
        --------
        >>> from skdiversity.datasets import make_dependent_errors
        >>> from skdiversity.inspection import DiversityReport
        >>> y_true, y_pred, _ = make_dependent_errors(
        ...     500, 5, structure="difficulty", random_state=0)
        >>> report = DiversityReport.from_predictions(y_true, y_pred)
        >>> report.to_dict()["chance"]["dependent"]
        True
        """
        responses = check_arguments(scoring, remedies, params, has_model=False)
        check_choice("response", response, (None, *TASKS))
        check_choice("level", level, (None, *LEVELS))
        is_regression = params.get("delta") is not None
        if isinstance(y_pred, AnswerLog):
            X = rows_by_item(y_pred, X)
        else:
            y_pred, y_true, X, sample_weight, groups = matched(
                y_pred=y_pred,
                y_true=y_true,
                X=X,
                sample_weight=sample_weight,
                groups=groups,
            )
        table = read_table(
            y_pred,
            y_true,
            task=TASKS.get(response or ""),
            expect="regression" if is_regression else expected_task(scoring),
            layout=layout,
            labels=labels,
            names=names,
            sample_weight=sample_weight,
            groups=groups,
            missing=missing,
            as_codes=scoring in _BLIND_TO_SPELLING and level != "interval",
        )
        if table.y_true is None:
            return cls(*assemble(table, Options(level=level)))
        if level is not None:
            raise ValueError(
                "level is for Krippendorff's alpha, which the report gives where "
                "y_true is None. With true ratings, pass delta, so that a near miss "
                "is near."
            )
        if X is not None and n_rows(X) != len(table.y_pred):
            raise ValueError(
                f"X has {n_rows(X):,} samples but y_pred has {len(table.y_pred):,}; "
                "pass the same samples, in the same order."
            )
        refuse_unstated_marks(table)
        if table.task == "margins" and response is None and labels is None:
            table.probabilities()  # nothing says that they are meant to be margins
        is_on_proba = Scoring.of(scoring, np.arange(2)).responses == ("predict_proba",)
        read = (
            outputs_of_logits
            if table.task == "margins" and is_on_proba
            else outputs_of_table
        )
        outputs = read(by_member(table), weights, responses)
        splits = None
        if cv is not None:
            # Rows that were left out still have their place in the caller's splits.
            y = table.targets()
            groups = table.groups if isinstance(y_pred, AnswerLog) else groups
            splits = make_splits(cv, y, y, groups, outputs.kind == "classifier")
        passed = passed_among(
            sample_weight=sample_weight, groups=groups, labels=labels, weights=weights
        )
        options = Options(
            scoring,
            remedies,
            missing,
            passed,
            params | {"random_state": random_state},
            splits=splits,
            verbose=bool(verbose),
            X=X,
            index=index_of(y_pred, X, y_true),
            is_log=isinstance(y_pred, AnswerLog),
        )
        return cls(*assemble(outputs, options))

    def to_dict(self) -> dict[str, Any]:
        """Give every finding as a dict of types that JSON takes.

        Returns
        -------
        findings : dict
            An estimate is ``{"value", "low", "high"}``, or None where the samples
            cannot give it. :ref:`report-keys` lists the keys.
        """
        findings: dict[str, Any] = deepcopy(dict(self._findings))
        findings["dependence"] |= findings.pop("agreement") or {}
        return findings

    def details(self) -> str:
        """Give the full report, with every table.

        Returns
        -------
        text : str
            The text to print.
        """
        return to_text(title_of(self._findings), in_full(self._findings))

    def plot(self) -> Any:
        """Draw the loss curve, the correlations, the members and the remedies.

        Returns
        -------
        figure : matplotlib Figure
            A new figure, with a panel for each of those that the report has.
        """
        return plot_report(self._findings, self.pair_correlation, pyplot().figure)

    def _content(self) -> tuple[str, list[Block]]:
        plot = partial(plot_report, self._findings, self.pair_correlation)
        picture = Picture("The report's tables as plots", partial(as_png, plot))
        return title_of(self._findings), on_one_screen(self._findings, picture)


def diversity_report(
    model: Any,
    X: Any,
    y: ArrayLike,
    *,
    scoring: Any = None,
    cv: Any = None,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    remedies: bool = True,
    missing: str = "raise",
    n_jobs: int | None = None,
    candidates: Any = None,
    verbose: bool = False,
    random_state: Any = None,
    memory: Any = None,
    **params: Any,
) -> DiversityReport:
    """Say whether an ensemble helps, how dependent its errors are, and what to do.

    The report compares the ensemble with its members, and says how many independent
    members they are worth. It then cross-validates other ways to combine them, and
    prints the code for one that helps. Read more in the :ref:`tutorial <tutorial>`.

    Parameters
    ----------
    model : estimator, or list or dict of estimators
        An ensemble, or its members; see :doc:`/reference/models`. It must be fitted,
        unless `cv` is given. With `candidates` it may be one plain model, and the
        report then looks for a small blend that beats it.
    X : array-like of shape (n_samples, n_features)
        Samples in any form that the model takes. Without `cv`, the model must not have
        been trained on them. A forest that recognises its training set is read out of
        bag.
    y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        The true targets.
    scoring : str or callable, default=None
        A scikit-learn score's name, or a scorer that does not read X. By default the
        error rate or the mean squared error is used. `to_dict` gives it as a loss:
        ``1 - score``, or for ``neg_`` names and callables ``-score``. A vote without
        probabilities is scored on its shares of the votes.
    cv : int, splitter, iterable of splits or "oob", default=None
        Refit the model on these folds, and measure it on the rows that they test. The
        intervals leave out how the fits vary. With "oob", a fitted forest or bagging is
        read on its training samples, each member where it was out of bag.
    groups : array-like of shape (n_samples,), default=None
        Rows of one group count as one unit in every interval and test. The groups also
        reach `cv` and the model's own folds. If `cv` is a number, copies of a row are
        a group by default.
    sample_weight : array-like of shape (n_samples,), default=None
        The rows' weights in every figure, and with `cv` in the fits. A row counts as
        one sample in the intervals, whatever its weight.
    remedies : bool, default=True
        Whether to measure other ways to combine the members, and advise on them.
    missing : {"raise", "skip", "wrong"}, default="raise"
        What a NaN or None among the answers means; see :ref:`missing`.
    n_jobs : int, default=None
        The number of fits to run in parallel.
    candidates : dict or "auto", default=None
        Unfitted models by name, each to be tried as one more member of a blend. "auto"
        takes those of :func:`.make_candidates`. It needs `cv`.
    verbose : bool, default=False
        Whether to show progress bars, over the folds and over the report's stages.
    random_state : int, RandomState or None, default=None
        Seeds the report's folds and permutations. With None they are the same in every
        call. With `cv`, it also seeds each member that has no seed of its own.
    memory : str, path or joblib.Memory, default=None
        With `cv`, a folder that caches every fit of a member, so that the printed code
        and later reports reuse them; see :ref:`memory`.
    **params : dict
        ``delta``, ``n_bins``, ``max_error`` and ``method``, as in
        :func:`.make_diversity_scorer`, and ``n_permutations`` for the test of
        independence, by default 199.

    Returns
    -------
    report : DiversityReport
        Print it, or show it in a notebook.

    See Also
    --------
    DiversityReport.from_predictions : The same report for a table of predictions.
    skdiversity.ensemble.BlendedClassifier : The blend that the report may advise.
    skdiversity.model_selection.make_diversity_scorer : One measure, as a scorer.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> from skdiversity import diversity_report
    >>> X, y = load_digits(return_X_y=True)
    >>> forest = RandomForestClassifier(20, random_state=0).fit(X[500:], y[500:])
    >>> diversity_report(forest, X[:500], y[:500]).to_dict()["ensemble"]["verdict"]
    'better than the best member'
    """
    responses = check_arguments(scoring, remedies, params, has_model=True)
    if candidates is not None:
        check_candidates(candidates, cv)
        if not remedies:
            raise ValueError(
                "candidates are tried as remedies; leave out remedies=False."
            )
        responses = list(TASKS)
    if y is None:
        raise ValueError("y cannot be None: the report is about errors.")
    samples = Samples.read(
        X, y, sample_weight, groups, missing=missing, many_targets=True
    )
    cross = CrossFit.of(
        samples,
        random_state,
        memory,
        n_jobs=n_jobs,
        verbose=bool(verbose),
        missing=missing,
    )
    if isinstance(cv, str):
        check_choice("cv, if not a number or a splitter,", cv, ["oob"])
    elif cv is not None:
        cross = with_folds(cross, model, cv)
    else:
        model, is_training_set = as_unseen(model, samples)
        cv = "oob" if is_training_set else None
    is_in_time = bool(cross.splits) and in_time_order(cross.splits)
    options = Options(
        scoring,
        remedies,
        missing,
        passed_among(sample_weight=sample_weight, groups=groups),
        params | {"random_state": random_state},
        model,
        cv,
        # Where the model may not see the future, the remedies may not either.
        splits=cross.splits if is_in_time else None,
        model_splits=() if is_in_time else cross.splits,
        verbose=bool(verbose),
        X=features_of(model, X),
        index=index_of(X, y),
        seed=cross.seed,
        n_copies=cross.samples.n_copies,
        memory=memory,
    )
    try:
        outputs = unseen_outputs(model, cross, responses, oob=isinstance(cv, str))
    except NotAnEnsemble as error:
        if candidates is None:
            raise type(error)(
                f"{error} To find models that blend well with this one, pass cv=5 and "
                'candidates="auto".'
            ) from None
        outputs, found = model_and_candidates(options, candidates, cross)
        return DiversityReport(*assemble(outputs, replace(options, candidates=found)))
    if candidates is not None:
        if outputs.kind not in ("classifier", "regressor"):
            raise ValueError(
                "candidates are tried in a blend, but this model's members each have a "
                "target of their own. Leave candidates out."
            )
        found, _ = fit_candidates(
            candidates, cross, outputs.kind == "classifier", scoring
        )
        options = replace(options, candidates=found)
    return DiversityReport(*assemble(outputs, options))
