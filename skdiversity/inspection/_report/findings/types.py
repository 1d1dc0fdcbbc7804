"""What the report finds. These are the keys of ``DiversityReport.to_dict()``."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypedDict

from ...._data.predictions import Predictions
from ...._losses.estimate import Doubt, Interval
from ...._utils.splitting import Splits
from .early_exit import EarlyExit
from .failures import Failures

Kind = Literal["classifier", "regressor", "output code", "separate outputs"]
Verdict = Literal[
    "better than the best member",
    "worse than the best member",
    "better than the average member",
    "no clear difference",
]
RemedyName = Literal[
    "best member", "average", "blend", "smaller blend", "threshold", "new member"
]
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


@dataclass(frozen=True)
class Candidates:
    """Models of other kinds, fitted on the members' folds."""

    tables: dict[str, Predictions]
    #: The reason, for each one that could not be fitted.
    failed: dict[str, str]
    #: The seed of `make_candidates`; None for the caller's own models.
    seed: int | None
    #: The `Recorded` answers and costs behind each table.
    recorded: dict[str, Any]


@dataclass(frozen=True)
class Options:
    """What the caller asked of the report, and how the data was given."""

    scoring: Any
    remedies: bool
    missing: str
    #: The names of the arguments that were passed, among sample_weight, groups, labels.
    passed: tuple[str, ...]
    #: For the measures, and `n_permutations`.
    params: Mapping[str, Any]
    #: The model, or None for a table.
    model: Any = None
    #: The caller's `cv`, and the number of its folds if it was an iterator.
    cv: Any = None
    n_spent_folds: int | None = None
    #: Folds over the caller's rows that the remedies must keep to.
    splits: Splits | None = None
    verbose: bool = False
    #: The features, to find slices in, and the name of each of the caller's rows.
    X: Any = None
    index: Any = None
    candidates: Candidates | None = None
    #: What seeded the members, and the caller's `memory`.
    seed: int | None = None
    memory: Any = None
    #: Whether the rows are the items of a log, and so in the order of their ids.
    is_log: bool = False
    #: The number of rows that share their fold with a copy of themselves.
    n_copies: int = 0

    @property
    def is_oob(self) -> bool:
        return isinstance(self.cv, str)

    @property
    def has_model(self) -> bool:
        return self.model is not None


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


class Dependence(Errors, Worth):
    #: Each also has the key "class".
    by_class: list[dict[str, Any]]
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


class Standouts(TypedDict):
    members: list[Member]
    drop: str | None
    drop_helps: bool
    weak: list[str]
    needed: list[str]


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
    recommended: bool


class Remedies(TypedDict):
    remedies: list[Remedy]
    outcome: Outcome
    #: The loss of a blend against the most members that it may keep.
    blend_curve: list[BlendPoint]
    #: Applies the recommended remedy.
    code: str | None


class SharedFailures(Failures):
    #: The names of the `rows`, where the input has an index.
    index: list[str] | None
    #: What a slice's loss is a mean of.
    loss: str


class Findings(Standouts, Remedies):
    summary: str
    kind: Kind
    n_samples: int
    n_left_out: int
    n_groups: int | None
    n_copies: int
    #: Of consecutive rows, which serve as groups where the rows are in order.
    n_blocks: int | None
    n_members: int
    member_word: str
    loss: str
    #: scikit-learn's name, if the caller gave one.
    scoring: str | None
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
    failures: SharedFailures
    early_exit: EarlyExit | None
    early_exit_code: str | None
    notes: list[Note | Doubt]
    advice: list[str]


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
