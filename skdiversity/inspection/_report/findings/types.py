"""What the report finds, as typed records. These are the keys of ``to_dict()``."""

from types import NoneType
from typing import (
    Any,
    Literal,
    TypedDict,
    get_args,
    get_origin,
    get_type_hints,
    is_typeddict,
)

from ...._losses.estimate import Doubt, Interval

Kind = Literal[
    "classifier",
    "regressor",
    "output code",
    "separate outputs",
    "one model",
    "no truth",
]
Verdict = Literal[
    "better than the best member",
    "worse than the best member",
    "better than the average member",
    "no clear difference",
]
RemedyName = Literal[
    "best member", "average", "blend", "smaller blend", "threshold", "new member"
]
BLENDS = "blend", "smaller blend"
#: What the members are compared on, for their worth and for near copies.
Basis = Literal["errors", "scores", "residuals"]
#: What the remedies come to.
Outcome = Literal[
    "helps",
    "will not help",
    "cannot tell",
    "no error",
    "not asked",
    "own targets",
    "only marks",
    "out of bag",
    "too few samples",
    "too many members",
    "suspected leak",
]
#: How the samples and the model were read.
Note = Literal[
    "learned",
    "boosted",
    "out of bag",
    "skipped",
    "cut",
    "unscored",
    "later rows",
    "ordered rows",
    "ordered items",
    "suspected leak",
    "no better than chance",
    "shifted decision",
]
#: A table of labels or of other outputs, a fitted model, or one to fit on folds.
Source = Literal["labels", "table", "fitted model", "folds"]


class Point(TypedDict):
    n_members: int
    loss: Interval


class BlendPoint(Point):
    gain: Interval


class Ensemble(TypedDict):
    loss: Interval | None
    best_member: str | None
    best_member_loss: Interval | None
    average_member_loss: Interval | None
    gain_over_best: Interval | None
    gain_over_average: Interval | None
    verdict: Verdict | None
    curve: list[Point]
    limit: Interval | None
    enough_members: int | None
    constant_loss: Interval | None
    gain_over_constant: Interval | None
    beats_constant: bool


class Errors(TypedDict):
    n_samples: int
    member_error: Interval
    correlation: Interval | None
    I_E: Interval | None
    I_SE: Interval | None
    #: Fewer than `n_samples` where a random sample of them was used.
    n_samples_of_I_E: int
    why_not: str | None


class Worth(TypedDict):
    worth: Interval | None
    worth_basis: Basis
    #: The rho and the k in the worth. Members no better than chance are left out.
    worth_correlation: Interval | None
    worth_of: float


_OfClass = TypedDict("_OfClass", {"class": Any})


class ClassErrors(Errors, _OfClass):
    """The errors on the samples of one true class."""


class Dependence(Errors, Worth):
    by_class: list[ClassErrors]
    #: Whether I_E is missing only because a regression has no `delta`.
    needs_delta: bool
    decomposition: dict[str, Interval] | None
    effective_members: Interval | None
    #: The k of `effective_members`: with skipped answers, their mean for a sample.
    answers_per_sample: float
    score_correlation: Interval | None


class Chance(TypedDict):
    n_samples: int
    n_members: int
    within_classes: bool
    measure: str | None
    statistic: float | None
    expected: float | None
    pvalue: float | None
    dependent: bool | None


class Member(TypedDict):
    name: str
    loss: Interval
    change_if_dropped: Interval | None
    #: Beside one plain model: the correlation with its errors, and the seconds that
    #: predicting one row and 1,000 rows take.
    correlation: float | None
    seconds: list[float] | None


class Pair(TypedDict):
    names: list[str]
    correlation: float
    identical: bool


class Remedy(TypedDict):
    name: RemedyName
    members: list[str]
    loss: Interval
    gain: Interval
    #: What it adds to the threshold, where that was tried.
    gain_over_threshold: Interval | None
    #: For the remedy of that name, the least score that gives the second class.
    threshold: float | None
    #: For a new member, its name. Its gain is over the blend without it.
    added: str | None
    seconds: list[float] | None
    recommended: bool


class Condition(TypedDict):
    #: A frame's column name, or else the position.
    column: Any
    #: A gap meets only "is missing".
    op: Literal["<=", ">", "in", "is missing"]
    #: A number or an ISO date; for "in" a list; for "is missing" None.
    value: Any


class Slice(TypedDict):
    rule: str
    conditions: list[Condition]
    #: The slice's share of all samples.
    share: float
    #: The mean losses, on the half of the samples that the search did not see.
    loss: float
    loss_elsewhere: float


class Failures(TypedDict):
    #: The share of samples that every member gets wrong; a regression needs `delta`.
    share: Interval | None
    #: Positions in the caller's y, worst first, and their names if the input has any.
    rows: list[int]
    index: list[str] | None
    slices: list[Slice]
    #: The name of a slice's loss, and whether that is a share of the samples.
    loss: str
    is_rate: bool


class EarlyExit(TypedDict):
    """The mean number of members asked, and the share of labels that stay the same."""

    members: float
    agreement: Interval


class NearCopy(TypedDict):
    names: list[str]
    kappa: float
    #: Whether they say the same on every sample that both answered.
    identical: bool
    n_shared: int


class Agreement(TypedDict):
    #: By default "nominal" for labels and probabilities, and else "interval".
    level: str
    #: None if it is undefined, and then `why_not` says why.
    alpha: Interval | None
    why_not: str | None
    #: Beside a nominal alpha that nobody asked for, of three or more whole numbers.
    ordinal_alpha: Interval | None
    #: Whether the pairs have Lin's concordance in place of Cohen's kappa.
    are_real: bool
    #: The number of samples with two answers or more.
    n_compared: int
    answers_per_sample: float
    #: Over the `n_pairs` that share enough samples, each counted by those samples.
    mean_kappa: float | None
    n_pairs: int
    #: The most alike first.
    near_copies: list[NearCopy]


class Columns(TypedDict):
    """The columns that the candidates read as dates or text, parsed or ignored."""

    date: list[str]
    text: list[str]
    number: list[str]
    ignore: list[str]


class Findings(TypedDict):
    """Every report has these keys. What it did not measure is None or empty."""

    #: The renderers write these two last, for `to_dict`, and never read them.
    summary: str
    advice: list[str]
    kind: Kind
    n_samples: int
    n_left_out: int
    n_groups: int | None
    n_copies: int
    #: Blocks of consecutive rows serve as groups where the rows are in order.
    n_blocks: int | None
    n_members: int
    member_word: str
    loss: str
    #: scikit-learn's name, if the caller gave one.
    scoring: str | None
    #: The same, but empty for a callable; None for the default.
    score_key: str | None
    source: Source
    #: "classes", or what `labels` says: "open" or "correct".
    answer_kind: str
    rule: str
    ensemble: Ensemble
    dependence: Dependence
    chance: Chance
    pair: Pair | None
    all_identical: bool
    #: The names of the members under each of these two doubts.
    no_better_than_chance: list[str]
    suspected_leaks: list[str]
    failed_candidates: dict[str, str]
    members: list[Member]
    drop: str | None
    drop_helps: bool
    weak: list[str]
    needed: list[str]
    remedies: list[Remedy]
    outcome: Outcome
    #: The loss of a blend against the most members that it may keep.
    blend_curve: list[BlendPoint]
    #: Applies the recommended remedy.
    code: str | None
    columns: Columns | None
    #: The loss of one plain model, on the samples that scored the remedies.
    model_loss: Interval | None
    #: Only without any truth. `to_dict` shows it in `dependence`.
    agreement: Agreement | None
    failures: Failures
    early_exit: EarlyExit | None
    early_exit_code: str | None
    notes: list[Note | Doubt]


def _blank(record: Any) -> Any:
    """A record with the empty value of each field's type: None, 0, False or []."""
    if is_typeddict(record):
        return {key: _blank(kind) for key, kind in get_type_hints(record).items()}
    if get_origin(record) is Literal:
        return get_args(record)[0]
    return None if NoneType in get_args(record) else (get_origin(record) or record)()


def no_findings(names: list[str]) -> Findings:
    """The findings on these members before anything is measured."""
    findings: Findings = _blank(Findings)
    findings["members"] = [_blank(Member) | {"name": name} for name in names]
    findings["n_members"], findings["member_word"] = len(names), "member"
    findings["kind"], findings["source"] = "no truth", "table"
    findings["outcome"] = "not asked"
    return findings


def is_regression(findings: Findings) -> bool:
    """Whether the members give numbers, for one target or for several."""
    return findings["dependence"]["worth_basis"] == "residuals"


def take_doubts(part: Any) -> set[Doubt]:
    """Remove the doubts from every interval in some findings, and return them."""
    doubts: set[Doubt] = set()
    if isinstance(part, dict):
        doubts.update(part.pop("doubts", ()))
        part = list(part.values())
    for item in part if isinstance(part, list) else ():
        doubts |= take_doubts(item)
    return doubts
