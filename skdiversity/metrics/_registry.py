"""The registry of measures, used by the scorers, the selector and the manual."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from inspect import Parameter, signature
from typing import Any, NamedTuple

import numpy as np

from .._utils.persistence import Versioned
from .._utils.validation import Array, check_choice, check_flag
from . import _agreement, _binning, _real, _tables
from . import _information as _info
from ._alpha import krippendorff_alpha
from ._counts import Binned, Formula
from ._effective import effective_members
from ._overlap import require_whole_rows
from ._real import Real

#: Each kind of input, and the function that makes it from checked predictions.
INPUTS: dict[str, Callable[..., Any]] = {
    "binned_errors": _binning.bin_errors,
    "binned_outputs": _binning.bin_outputs,
    "right_or_wrong": _binning.right_or_wrong,
    "signed_residuals": _real.signed_residuals,
    "real_outputs": _real.real_outputs,
    "probabilities": _real.probabilities,
}
ERROR_INPUTS = ("binned_errors", "right_or_wrong")


@cache
def keywords(function: Callable[..., Any]) -> frozenset[str]:
    """The names of a function's keyword-only parameters."""
    parameters = signature(function).parameters.values()
    return frozenset(p.name for p in parameters if p.kind is Parameter.KEYWORD_ONLY)


@dataclass(frozen=True)
class Measure(Versioned):
    """A measure of diversity or dependence.

    Every function that takes the name of a measure also takes a `Measure`. Create one
    with :func:`make_measure` rather than directly. Each parameter is available as an
    attribute.

    Parameters
    ----------
    name : str
        Name of the measure in results and messages.
    input : str
        The kind of input that the measure is computed from, such as "right_or_wrong".
        :func:`make_measure` lists the kinds.
    greater_is_diverse : bool
        True if larger values mean more diversity, and False if they mean more
        dependence.
    reference : str
        Source or usual name of the measure.
    matrix : callable, default=None
        Function that computes the pairwise matrix. None if the measure is not pairwise.
    whole : callable, default=None
        Function that computes one value for the whole ensemble. If None, that value is
        the mean over all pairs.

    See Also
    --------
    make_measure : Create a measure from a function.
    list_measures : List the built-in measures.

    Examples
    --------
    >>> from skdiversity.metrics import make_measure
    >>> def both_right(a, b):
    ...     return (a & b).mean()
    >>> measure = make_measure(
    ...     both_right, input="right_or_wrong", pairwise=True, greater_is_diverse=False)
    >>> measure.name, sorted(measure.parameters())
    ('both_right', ['delta'])
    """

    name: str
    input: str
    greater_is_diverse: bool
    reference: str
    matrix: Callable[..., Array] | None = field(default=None, repr=False)
    whole: Callable[..., float] | None = field(default=None, repr=False)

    def function(self, pairwise: bool) -> Callable[..., Any]:
        """Return the function that computes the measure.

        Parameters
        ----------
        pairwise : bool
            Whether the pairwise matrix is wanted, rather than one value for the whole
            ensemble.

        Returns
        -------
        function : callable
            `matrix` if `pairwise` is True. Otherwise `whole`, or `matrix` if the
            measure is a mean over pairs.

        Raises
        ------
        ValueError
            If `pairwise` is True and the measure has no matrix.
        """
        function = self.matrix if pairwise else self.whole or self.matrix
        if function is None:
            valid = ", ".join(m.name for m in MEASURES.values() if m.matrix)
            raise ValueError(
                f"measure {self.name!r} is one number for the whole ensemble, and has "
                f"no matrix. The pairwise measures are: {valid}."
            )
        return function

    @property
    def is_joint(self) -> bool:
        """Whether the measure is I_E, I_SE or I_O, which allow no skipped answers."""
        return self.whole in (_info.information, _info.specific_information)

    def parameters(self, pairwise: bool = False) -> frozenset[str]:
        """Return the names of the measure's parameters.

        Parameters
        ----------
        pairwise : bool, default=False
            Whether to list the parameters of the pairwise matrix, rather than those of
            the value for the whole ensemble.

        Returns
        -------
        names : frozenset of str
            Parameter names, without those that every measure accepts, such as
            ``sample_weight``.
        """
        return keywords(INPUTS[self.input]) | keywords(self.function(pairwise))

    def __reduce_ex__(self, protocol: Any) -> Any:
        # A built-in measure is pickled by name, so that its code can be moved.
        if MEASURES.get(self.name) is self:
            return get_measure, (self.name,)
        return super().__reduce_ex__(protocol)


def _on_tables(formula: Formula) -> Callable[[Binned], Array]:
    return lambda data: data.pairwise(formula)


_MASULLI = "Masulli and Valentini (2001)"
_KUNCHEVA = "Kuncheva and Whitaker (2003)"
_KIM = "Kim and Cho"
_R, _S = _info.information_matrix, _info.specific_information_matrix
_ERRORS, _OUTPUTS, _RIGHT, _RESIDUALS, _REAL, _PROBA = INPUTS

# fmt: off
MEASURES: dict[str, Measure] = {m.name: m for m in [
    Measure("I_E", _ERRORS, False, _MASULLI, _R, _info.information),
    Measure("I_SE", _ERRORS, False, _MASULLI, _S, _info.specific_information),
    Measure("phi_R", _ERRORS, False, _MASULLI, whole=partial(_info.index, "phi_R")),
    Measure("phi_S", _ERRORS, False, _MASULLI, whole=partial(_info.index, "phi_S")),
    Measure("I_O", _OUTPUTS, False, _MASULLI, _R, _info.information),
    Measure("phi_M", _OUTPUTS, False, _MASULLI, whole=partial(_info.index, "phi_M")),
    Measure("cramers_v", _OUTPUTS, False, "Cramér's V", _on_tables(_tables.cramers_v)),
    Measure("contingency", _OUTPUTS, False, "Pearson's contingency coefficient",
            _on_tables(_tables.contingency)),
    Measure("label_disagreement", _OUTPUTS, True, "Hamming distance",
            _agreement.label_disagreement),
    Measure("label_kappa", _OUTPUTS, False, "Cohen's kappa", _agreement.label_kappa),
    Measure("krippendorff_alpha", _OUTPUTS, False, "Krippendorff (2011)",
            whole=krippendorff_alpha),
    Measure("q", _RIGHT, False, _KUNCHEVA, _on_tables(_tables.q)),
    Measure("correlation", _RIGHT, False, _KUNCHEVA, _on_tables(_tables.correlation)),
    Measure("disagreement", _RIGHT, True, _KUNCHEVA, _on_tables(_tables.disagreement)),
    Measure("double_fault", _RIGHT, False, _KUNCHEVA, _on_tables(_tables.double_fault)),
    Measure("ratio_errors", _RIGHT, True, "Only one wrong, over both wrong",
            _on_tables(_tables.ratio_errors)),
    Measure("error_consistency", _RIGHT, False, "Cohen's kappa",
            _on_tables(_tables.error_consistency)),
    Measure("entropy", _RIGHT, True, _KUNCHEVA, whole=_agreement.entropy),
    Measure("kohavi_wolpert", _RIGHT, True, _KUNCHEVA, whole=_agreement.kohavi_wolpert),
    Measure("interrater_kappa", _RIGHT, False, _KUNCHEVA,
            whole=_agreement.interrater_kappa),
    Measure("difficulty", _RIGHT, False, _KUNCHEVA, whole=_agreement.difficulty),
    Measure("generalized_diversity", _RIGHT, True, _KUNCHEVA,
            whole=_agreement.generalized_diversity),
    Measure("coincident_failure", _RIGHT, True, _KUNCHEVA,
            whole=_agreement.coincident_failure),
    Measure("effective_members", _RIGHT, True, "Kish's design effect",
            whole=effective_members),
    Measure("residual_correlation", _RESIDUALS, False, "Pearson's r", _real.pearson),
    Measure("covariance", _REAL, False, "Sample covariance", _real.covariance),
    Measure("pearson", _REAL, False, "Pearson's r", _real.pearson),
    Measure("spearman", _REAL, False, "Spearman's rho", _real.spearman),
    Measure("kendall", _REAL, False, "Kendall's tau-b", _real.kendall),
    Measure("gaussian_mi", _REAL, False, "Liu and Yao", _real.gaussian_mi),
    Measure("symmetric_kl", _PROBA, True, _KIM, _real.symmetric_kl),
    Measure("jensen_shannon", _PROBA, True, "Jensen-Shannon divergence",
            _real.jensen_shannon),
    Measure("average_output", _PROBA, True, _KIM, _real.average_output),
    Measure("pearson_proba", _PROBA, False, _KIM, _real.pearson_proba),
]}
# fmt: on


def get_measure(measure: str | Measure, argument: str = "measure") -> Measure:
    """Look up a measure by name. A `Measure` is returned unchanged."""
    if isinstance(measure, Measure):
        return measure
    if callable(measure):
        raise TypeError(f"{argument} is a bare function; wrap it with make_measure.")
    check_choice(argument, measure, MEASURES)
    return MEASURES[measure]


class MeasureInfo(NamedTuple):
    """One row of :func:`list_measures`."""

    name: str
    input: str
    greater_is_diverse: bool
    reference: str
    pairwise: bool
    parameters: tuple[str, ...]


def list_measures() -> list[MeasureInfo]:
    """List the built-in measures of diversity and dependence.

    Any of their names can be passed as ``measure`` to :func:`diversity_score`. Use
    ``pandas.DataFrame(list_measures())`` to view them as a table.

    Read more in the :ref:`User Guide <measures>`.

    Returns
    -------
    measures : list of named tuples
        One tuple per measure, with these fields:

        - ``name``: the name to pass as ``measure``.
        - ``input``: the kind of input that it is computed from; see
          :func:`make_measure`.
        - ``greater_is_diverse``: False if larger values mean more dependence.
        - ``reference``: its source or usual name.
        - ``pairwise``: whether :func:`pairwise_diversity` accepts it.
        - ``parameters``: the names of its parameters.

    See Also
    --------
    diversity_score : Compute a measure for a whole ensemble.
    make_measure : Create a measure from a function.

    Examples
    --------
    >>> from skdiversity.metrics import list_measures
    >>> [m.name for m in list_measures() if m.input == "binned_errors"]
    ['I_E', 'I_SE', 'phi_R', 'phi_S']
    """
    return [
        MeasureInfo(
            m.name,
            m.input,
            m.greater_is_diverse,
            m.reference,
            m.matrix is not None,
            tuple(sorted(m.parameters())),
        )
        for m in MEASURES.values()
    ]


def _call_users(
    func: Callable[..., float], kind: str, pairwise: bool, data: Binned | Real
) -> Any:
    if data.weight is not None and "sample_weight" not in signature(func).parameters:
        raise TypeError(
            "sample_weight was given, but the function of this measure has no "
            "sample_weight parameter. Add one, or pass no weights."
        )

    def call(*arguments: Any) -> float:
        *columns, weight = arguments
        return (
            func(*columns) if weight is None else func(*columns, sample_weight=weight)
        )

    if isinstance(data, Real):
        values = data.take(slice(None))
    else:
        values = data.codes == 0 if kind == _RIGHT else data.codes.astype(np.intp)
    if pairwise:
        return _real.pair_by_pair(values, data.weight, data.asked, call)
    require_whole_rows(data.asked, "A function of all members")
    return call(values, data.weight)


def make_measure(
    func: Callable[..., float],
    *,
    input: str,
    pairwise: bool,
    greater_is_diverse: bool,
    name: str | None = None,
) -> Measure:
    """Create a measure of diversity from a function.

    The result can be used wherever the name of a built-in measure can. The predictions
    are validated and converted to the chosen kind of input first, so the function only
    has to do the arithmetic.

    Parameters
    ----------
    func : callable
        Function that returns a float, or NaN if the measure is undefined. If `pairwise`
        is True, it is called as ``func(a, b)`` with the columns of two members, and
        must be symmetric. With skipped answers, the columns hold only the samples that
        both members answered. Otherwise it is called as ``func(values)`` with the
        columns of all members. If there are sample weights, it also receives
        ``sample_weight``.
    input : str
        What the columns passed to `func` hold.

        - "right_or_wrong": True for a correct prediction.
        - "binned_errors": the bin of the error, where 0 is correct.
        - "binned_outputs": an integer code for each label or bin.
        - "signed_residuals": the output minus the target.
        - "real_outputs": the outputs themselves.
        - "probabilities": the probability of each class.
    pairwise : bool
        Whether `func` compares two members, rather than all at once.
    greater_is_diverse : bool
        True if larger values mean more diversity, and False if they mean more
        dependence.
    name : str, default=None
        Name of the measure in results. If None, the name of `func`.

    Returns
    -------
    measure : Measure
        The new measure. It can be pickled if `func` can.

    See Also
    --------
    list_measures : List the built-in measures.
    skdiversity.model_selection.make_diversity_scorer : Use a measure in
        cross-validation or a search.

    Examples
    --------
    The fraction of samples on which at least one member is right:

    >>> from skdiversity.metrics import diversity_score, make_measure
    >>> def someone_right(right):
    ...     return right.any(axis=1).mean()
    >>> oracle = make_measure(
    ...     someone_right, input="right_or_wrong", pairwise=False,
    ...     greater_is_diverse=True)
    >>> diversity_score([0, 1], [[0, 1], [0, 0]], measure=oracle)
    0.5
    """
    if not callable(func):
        raise TypeError(f"func must be a function, got {func!r}.")
    check_choice("input", input, INPUTS)
    check_flag("pairwise", pairwise)
    check_flag("greater_is_diverse", greater_is_diverse)
    call = partial(_call_users, func, input, pairwise)
    return Measure(
        name or str(getattr(func, "__name__", "measure")),
        input,
        greater_is_diverse,
        "the user's own",
        matrix=call if pairwise else None,
        whole=None if pairwise else call,
    )
