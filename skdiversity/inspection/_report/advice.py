"""The report's answer: what the members are worth, and what would help."""

from typing import Any

from ..._data.layout import Layout
from ..._utils.rendering import WIDTH, number, quoted
from ..._utils.validation import abbreviate
from .findings.remedies import NEGLIGIBLE
from .findings.types import Findings, Options, Outcome, Remedy
from .formatting import span, told_apart, value_of

_NOT_MEASURED: dict[Outcome, str] = {
    "own targets": "Each member has its own target, so they cannot be recombined.",
    "out of bag": "Out of bag, other ways to combine them cannot be tested; cv=5 can.",
    "training samples": "These seem to be training samples, which cannot tell what "
    "would help; pass others, or cv=5.",
    "too few samples": "These samples are too few to tell what would help.",
    "too many members": "They are too many to try a blend of; pass some of them.",
}


def loss_name(findings: Findings) -> str:
    name = findings["loss"]
    return (
        f"loss ({name})"
        if name.startswith("1 - ")
        else name.replace("_", " ").replace("brier", "Brier")
    )


def _worth(findings: Findings) -> str:
    part, size = findings["dependence"], findings["dependence"]["answers_per_sample"]
    who = f"{findings['n_members']:,} {findings['member_word']}s"
    if findings["all_identical"]:
        return f"These {who} are identical, and worth one."
    if part["correlation"] is None:
        return f"Too few errors vary to tell what these {who} are worth."
    k, subject = f"{size:,.0f}", f"These {who} are"
    if size < findings["n_members"] - 0.05:
        k = f"{size:,.1f}"
        subject = f"Of these {who}, the {k} that answer a sample are"
    worth = part["effective_members"]
    if worth is None or (worth["value"] or 0) > size:
        return f"{subject} worth at least {k} independent ones."
    roughly = "roughly " * (worth["low"] is None)
    return f"{subject} worth {roughly}{worth['value']:,.1f} independent ones."


def _action(remedy: Remedy, findings: Findings) -> str:
    kept = remedy["members"]
    if remedy["name"] == "best member":
        return f"Using only the best one, {quoted(kept[0])},"
    if remedy["name"] == "average":
        return "A plain, unweighted average"
    if len(kept) == 1:
        return f"Recalibrating {quoted(kept[0])} alone"
    if len(kept) == findings["n_members"]:
        return "Blending them"
    return f"Blending {len(kept):,} of them"


def _most_promising(findings: Findings) -> Remedy:
    """Among equals, as where all gain nothing, the one that might gain most."""
    return max(findings["remedies"], key=lambda r: (r["gain"]["high"] or 0, r["name"]))


def _more_members(findings: Findings) -> str | None:
    part, word = findings["ensemble"], findings["member_word"]
    if part["limit"] is None or part["loss"] is None:
        return None
    limit, enough = part["limit"]["value"] or 0, part["enough_members"]
    if enough is not None and enough <= findings["n_members"]:
        return (
            f"{enough:,} {word}{'s' * (enough > 1)} would do, coming within 1% of the "
            f"{loss_name(findings)} of endlessly many, about {number(limit)}."
        )
    if limit >= (part["loss"]["value"] or 0):
        return f"These samples show no gain from more {word}s."
    how_many = (
        "" if enough is None else f", and {enough:,} would come within 1% of that"
    )
    return (
        f"More {word}s would bring the {loss_name(findings)} to about "
        f"{told_apart(limit, part['loss']['value'] or 0)[0]}{how_many}."
    )


def _what_would_help(findings: Findings) -> str | None:
    """In one sentence."""
    outcome = findings["outcome"]
    if outcome == "helps":
        (remedy,) = (r for r in findings["remedies"] if r["recommended"])
        after = remedy["loss"]["value"] or 0
        before, now = told_apart(after + (remedy["gain"]["value"] or 0), after)
        where = " on the samples that cv tests" * ("later rows" in findings["notes"])
        action = _action(remedy, findings)
        return (
            f"{action} lowers the {loss_name(findings)} from {before} to {now}{where}."
        )
    if outcome == "no error":
        if not findings["dependence"]["member_error"]["value"]:
            return (
                "There is no error to explain; check that these are not training "
                "samples, or pass cv=5."
            )
        if findings["loss"] != "error rate":
            return f"Together their {loss_name(findings)} is already 0."
        return "The members make errors, and the ensemble corrects them all."
    if outcome == "will not help":
        return "Recombining them will not help."
    if outcome == "cannot tell":
        return "These samples cannot tell whether recombining them would help."
    return _NOT_MEASURED.get(outcome)


def summarize(findings: Findings) -> str:
    """Two sentences at most."""
    cure = _what_would_help(findings)
    if findings["outcome"] not in ("helps", "no error", "training samples"):
        cure = _more_members(findings) or cure
    return f"{_worth(findings)} {cure or ''}".strip()


def _evidence(findings: Findings) -> str:
    """What the remedies' figures say for that sentence."""
    if findings["outcome"] == "helps":
        (remedy,) = (r for r in findings["remedies"] if r["recommended"])
        kept = abbreviate(map(quoted, remedy["members"]), 4)
        which = f", keeping {kept}" * (
            1 < len(remedy["members"]) < findings["n_members"]
        )
        return f"The gain is {span(remedy['gain'])}{which}. To apply it:"
    remedy = _most_promising(findings)
    if findings["outcome"] == "cannot tell":
        gain = f"The {remedy['name']} gains {span(remedy['gain'], signed=True)}"
        if any((r["gain"]["low"] or 0) > 0 for r in findings["remedies"]):
            return f"{gain}, and with several tried, a gain as slight may be chance."
        return f"{gain}; more samples would narrow that."
    if findings["all_identical"]:
        return "They say the same on every sample: only a different member can."
    alike = (value_of(findings["dependence"]["correlation"]) or 0) > 0.5
    why = "They err on the same samples" if alike else "The present rule suits them"
    return f"{why}: no remedy can gain {NEGLIGIBLE:.0%} of the loss."


def advise(findings: Findings) -> list[str]:
    """Only what was measured."""
    answer = _what_would_help(findings)
    if findings["remedies"]:
        answer = f"{answer} {_evidence(findings)}"
    return [
        line for line in (answer, findings["code"], _more_members(findings)) if line
    ]


def _call(name: str, *arguments: str) -> str:
    return f"{name}({', '.join(arguments)})"


def code_for(combiner: Any, options: Options, layout: Layout | None) -> str:
    """The lines that apply a combiner to the report's arguments, by their names."""
    params, name = combiner.get_params(), type(combiner).__name__
    scoring = params["scoring"]
    arguments = [
        f"scoring={scoring!r}" if isinstance(scoring, str) else "scoring=scoring"
    ]
    if params["strategy"] != "blend":
        arguments.append(f"strategy={params['strategy']!r}")
    if params["max_members"] is not None:
        arguments.append(f"max_members={params['max_members']}")
    imports, data = [], ["y_pred", "y_true"]
    if options.has_model:
        data, model = ["X", "y"], "model"
        if name == "PanelCombiner":
            arguments.append("response='predict'")
        name = (
            "BlendedRegressor" if name == "RegressionBlender" else "BlendedClassifier"
        )
        if options.cv is None:
            imports, model = (
                ["from sklearn.frozen import FrozenEstimator"],
                "FrozenEstimator(model)",
            )
        else:
            arguments.append(
                f"cv={options.cv}" if isinstance(options.cv, int) else "cv=cv"
            )
        arguments.insert(0, model)
    elif name == "ProbabilityBlender":
        if layout is not None and layout.columns.ndim == len(layout.shape) == 1:
            arguments.append("layout='member'")
        if "labels" in options.passed:
            arguments.append("labels=labels")
    if options.missing != "raise" and "missing" in params and not options.has_model:
        arguments.append(f"missing={options.missing!r}")
    data += [f"{k}={k}" for k in ("sample_weight", "groups") if k in options.passed]
    build, fit = f"better = {_call(name, *arguments)}", _call(".fit", *data)
    if len(build + fit) > WIDTH - 4:
        build = f"better = {name}(\n    {', '.join(arguments)}\n)"
    return "\n".join([*imports, f"from skdiversity import {name}", build + fit])
