"""One call that says why an ensemble is not better."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from .._fitting import MAX_SEED
from .._render import Block, Rendered
from .._validation import Array, check_integer, check_parameter_names
from ..metrics._counts import check_matrix_size
from ..metrics._registry import MEASURES
from ..model_selection._measuring import check_measures
from ._advice import advise
from ._dependence import beyond_chance, how_dependent
from ._estimates import Loss, needs_scorer
from ._evidence import Evidence
from ._members import closest_pair, does_it_help, own_losses, who_matters
from ._report_plot import plot_report
from ._wording import describe

_MEASURE_PARAMETERS = ("delta", "n_bins", "max_error", "method", "random_state")
_N_PERMUTATIONS = 199


def _check_params(params: Mapping[str, Any]) -> None:
    check_parameter_names(
        params, (*_MEASURE_PARAMETERS, "n_permutations"), "the report"
    )
    check_measures(
        "I_E", {k: params[k] for k in _MEASURE_PARAMETERS if k in params}, ""
    )
    check_integer("n_permutations", params.get("n_permutations", _N_PERMUTATIONS), 19)


def _summarize(
    evidence: Evidence, scoring: Any, params: Mapping[str, Any]
) -> tuple[dict[str, Any], Array]:
    names, is_regression = evidence.names, evidence.classes is None
    check_matrix_size(len(names))
    evaluation = evidence.answers.evaluation([], params)
    rng = check_random_state(evaluation.params["random_state"])
    if is_regression:
        errors = evaluation.data("signed_residuals").take(slice(None))
    else:
        errors = evaluation.data("right_or_wrong").codes
    has_bins = not is_regression or "delta" in evaluation.params
    binned = evaluation.data("binned_errors") if has_bins else None
    measure = MEASURES["residual_correlation" if is_regression else "correlation"]
    correlation = evaluation.matrix(measure, warn=False)

    loss = Loss(evidence, scoring, rng.randint(MAX_SEED))
    own, outputs = own_losses(evidence, loss, errors), evidence.parts[0].combined
    found = {
        "kind": evidence.kind,
        "is_regression": is_regression,
        "n_samples": len(errors),
        "n_members": len(names),
        "member_word": "tree" if names[:2] == ["tree_0", "tree_1"] else "member",
        "loss": loss.name,
        "rule": outputs.rule,
        "rule_is_fixed": outputs._predict is None,
        "ensemble": does_it_help(evidence, loss, own, rng),
        "dependence": how_dependent(evidence, errors, binned, evaluation.params),
        "chance": beyond_chance(
            evidence, errors, params.get("n_permutations", _N_PERMUTATIONS), rng
        ),
        **who_matters(evidence, loss, own),
        "pair": closest_pair(evidence, errors, correlation),
    }
    return found | {"advice": advise(found)}, correlation


class DiversityReport(Rendered):
    """Whether an ensemble helps, how dependent its errors are, and what to do.

    Make one with :func:`diversity_report` or :meth:`from_predictions`. Print it, show
    it in a notebook, save it with :meth:`to_html`, or read it with :meth:`to_dict`.
    It keeps neither the model nor the samples.

    Attributes
    ----------
    correlation : ndarray of shape (n_members, n_members)
        Of the members' errors, or for regressors of their residuals.
    """

    def __init__(self, findings: dict[str, Any], correlation: Array) -> None:
        self._findings = findings
        self.correlation = correlation

    @classmethod
    def from_predictions(
        cls,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        *,
        names: Sequence[str] | None = None,
        labels: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        scoring: Any = None,
        **params: Any,
    ) -> "DiversityReport":
        """The report on bare predictions, from any library.

        Parameters
        ----------
        y_true : array-like of shape (n_samples,) or (n_samples, n_members)
            The targets.
        y_pred : array-like of shape (n_samples, n_members[, n_classes])
            Labels are combined by a plurality vote, and probabilities by their mean.
            Numbers in [0, 1] with targets of 0 and 1 are probabilities of class 1.
            Other real numbers, and any with ``delta``, are a regression.
        names : sequence of str, default=None
            By default a frame's column names.
        labels : array-like of shape (n_classes,), default=None
            The class of each column of probabilities.
        weights : array-like of shape (n_members,), default=None
            The members' weights in the vote or the mean.
        scoring, **params
            As in :func:`diversity_report`.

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
        _check_params(params)
        has_delta = params.get("delta") is not None
        evidence = Evidence.from_predictions(
            y_true, y_pred, labels, names, weights, has_delta, needs_scorer(scoring)
        )
        return cls(*_summarize(evidence, scoring, params))

    def to_dict(self) -> dict[str, Any]:
        """Every finding, for all members and classes, as types that JSON takes.

        An estimate is ``{"value", "low", "high"}``, or None where the samples cannot
        give it. :ref:`report-keys` lists the keys.
        """
        return deepcopy(self._findings)

    def plot(self) -> Any:
        """Draw the loss curve, the correlations and the members; return the figure."""
        return plot_report(self._findings, self.correlation)

    def _content(self) -> tuple[str, list[Block]]:
        return describe(self._findings)


def diversity_report(
    model: Any,
    X: Any,
    y: ArrayLike,
    *,
    scoring: Any = None,
    cv: Any = None,
    groups: ArrayLike | None = None,
    n_jobs: int | None = None,
    **params: Any,
) -> DiversityReport:
    """Say whether an ensemble helps, how dependent its errors are, and what to do.

    Parameters
    ----------
    model : ensemble
        Anything that :func:`.member_outputs` reads; fitted, unless `cv` is given.
    X, y : object and array-like
        Samples that the model has not seen, and their targets.
    scoring : str or callable, default=None
        By default the loss is the error rate or the mean squared error. A name gives
        the loss ``1 - score``, or for ``neg_`` names and callables ``-score``. Its
        intervals come from a jackknife, which is slow with hundreds of members. A
        vote without probabilities is scored on its shares.
    cv : int, splitter or iterable of splits, default=None
        Refit the model on folds that partition the samples, and pool the out-of-fold
        outputs. The intervals then leave out how the fits vary.
    groups : array-like of shape (n_samples,), default=None
        For `cv`.
    n_jobs : int, default=None
        The number of folds fitted at once.
    **params : dict
        ``delta``, ``n_bins``, ``max_error``, ``method`` and ``random_state``, as in
        :func:`.make_diversity_scorer`, and ``n_permutations``, by default 199.

    Returns
    -------
    report : DiversityReport
        Print it, or show it in a notebook.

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
    _check_params(params)
    evidence = Evidence.from_model(
        model, X, y, cv, groups, n_jobs, needs_scorer(scoring)
    )
    return DiversityReport(*_summarize(evidence, scoring, params))
