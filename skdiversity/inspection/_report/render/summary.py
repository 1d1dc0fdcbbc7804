"""The report's answer: what the members are worth, and what would help."""

from ...._utils.rendering import Code, number, quoted
from ..findings.shared import NEGLIGIBLE
from ..findings.types import BLENDS, Findings, Outcome, Remedy
from .formatting import names_of, span, told_apart, value_of
from .no_truth import NEEDS_LABELS, about_alpha
from .score_table import recommended, remedy_named, score_rows
from .scores import Score

_NOT_MEASURED: dict[Outcome, str] = {
    "own targets": "Each member has its own target, so they cannot be recombined.",
    "only marks": "A table of right and wrong does not show how the members would "
    "vote. To test that, pass their answers.",
    "out of bag": "Other ways to combine them cannot be tested out of bag; pass cv=5.",
    "too few samples": "There are too few independent samples to tell what would help.",
    "too many members": "There are too many members to try a blend. Pass a subset.",
    "suspected leak": "Nothing is advised while a member seems to leak the answers.",
    "will not help": "Recombining them will not help.",
}
#: After these outcomes, the number of members is beside the point.
_SETTLED = "helps", "no error", "suspected leak"
_SUGGESTIONS = {
    "folds": 'To test other kinds of model, pass candidates="auto".',
    "fitted model": "To test other kinds of model, pass the training samples with cv=5 "
    'and candidates="auto".',
    "table": "To test other kinds of model, pass the models to diversity_report with "
    'candidates="auto".',
}


def _recombinations(findings: Findings) -> list[Remedy]:
    return [remedy for remedy in findings["remedies"] if remedy["added"] is None]


def _worth(findings: Findings) -> str:
    """The sentence on how many independent members they are worth, without its stop."""
    part, word = findings["dependence"], findings["member_word"]
    count = findings["n_members"] - len(findings["no_better_than_chance"])
    who = f"these {count:,} {word}s"
    if count < findings["n_members"]:
        who = f"the other {count:,} {word}s"
    if findings["all_identical"]:
        return f"{who.capitalize()} are identical, and worth one"
    if count < 2:
        return f"Only one {word} is better than chance"
    if part["worth_correlation"] is None:
        return f"There are too few errors to tell what {who} are worth"
    size, worth = part["worth_of"], part["worth"]
    k, subject = f"{size:,.0f}", f"{who.capitalize()} are"
    if size < count - 0.05:
        k = f"{size:,.1f}"
        subject = f"On average {k} of {who} answer a sample, and they are"
    if worth is None or (worth["value"] or 0) > size:
        return f"{subject} worth at least {k} independent ones"
    verb = "worth roughly" if worth["low"] is None else "worth"
    return f"{subject} {verb} {worth['value']:,.1f} independent ones"


def _against_constant(findings: Findings) -> str:
    """A warning clause; empty if the ensemble beats a constant prediction."""
    gain = findings["ensemble"]["gain_over_constant"]
    if gain is None or findings["ensemble"]["beats_constant"]:
        return ""
    if (gain["high"] or 0) < 0:
        return ", and together they do worse than a constant guess"
    return ", and together they are not shown to beat a constant guess"


def _action(remedy: Remedy, findings: Findings) -> str:
    kept = remedy["members"]
    if findings["kind"] == "one model":
        return f"Blending {names_of(kept, 6)}"
    if remedy["name"] == "threshold":
        return f"Moving the threshold to {remedy['threshold']:.3g}"
    if remedy["name"] == "best member":
        return f"Using only the best one, {quoted(kept[0])},"
    if remedy["added"] is not None:
        return f"Adding {quoted(remedy['added'])} to a blend"
    if remedy["name"] == "average":
        return f"A plain, unweighted average of {len(kept):,}"
    if findings["all_identical"]:
        action = "Recalibrating them"
    elif len(kept) == 1:
        action = f"Recalibrating {quoted(kept[0])} alone"
    elif len(kept) == findings["n_members"] - len(findings["no_better_than_chance"]):
        action = "Blending them"
    else:
        action = f"Blending {len(kept):,} of them"
    if "shifted decision" in findings["notes"]:
        action += ", with the decision shifted to suit this score,"
    return action


def _remedy(remedy: Remedy, findings: Findings) -> str:
    score, after = Score.of(findings), remedy["loss"]["value"] or 0
    before, now = told_apart(
        score.value(after + (remedy["gain"]["value"] or 0)), score.value(after)
    )
    figures = {key: each.figure for key, each in score_rows(findings).items()}
    row = remedy["name"] if remedy["name"] in ("best member", "threshold") else "blend"
    if findings["kind"] == "one model":
        before = f"the model's {before}"
    elif "later rows" not in findings["notes"] and row in figures:
        before, now = figures["ensemble"], figures[row]
    where = " on the folds after the first" if "later rows" in findings["notes"] else ""
    action = _action(remedy, findings)
    threshold = remedy_named(findings, "threshold")
    if remedy["name"] in BLENDS and threshold and (threshold["gain"]["value"] or 0) > 0:
        # A blend moves the threshold too, and is credited only with the rest.
        cut = told_apart(score.value(threshold["loss"]["value"]), score.value(after))[0]
        cut = figures.get("threshold", cut)
        if cut != before:
            return (
                f"Moving the threshold alone {score.improves} from {before} to "
                f"{cut}{where}, and {action[0].lower()}{action[1:]} takes it to {now}."
            )
    if before == now:  # the intervals are wide, and the gain is paired
        gain = number(remedy["gain"]["value"] or 0, 2)
        return f"{action} {score.improves} by {gain}{where}."
    return f"{action} {score.improves} from {before} to {now}{where}."


def most_promising(findings: Findings) -> Remedy:
    """The remedy whose gain has the highest upper end."""
    # An average that gains exactly nothing is the present rule.
    tried = _recombinations(findings)
    remedies = [r for r in tried if r["name"] != "average" or r["gain"]["value"]]
    return max(remedies or tried, key=lambda r: (r["gain"]["high"] or 0, r["name"]))


def _more_members(findings: Findings) -> str | None:
    part, word = findings["ensemble"], findings["member_word"]
    limit, now = value_of(part["limit"]), value_of(part["loss"])
    if limit is None or now is None:
        return None
    score, enough = Score.of(findings), part["enough_members"]
    if enough is not None and enough <= findings["n_members"]:
        return (
            f"{enough:,} {word if enough == 1 else word + 's'} would do, coming within "
            f"1% of the loss of an unlimited number, whose {score.name} is about "
            f"{number(score.value(limit))}."
        )
    if limit >= now:
        return f"These samples show no gain from more {word}s."
    how_many = (
        "" if enough is None else f", and {enough:,} would come within 1% of that"
    )
    return (
        f"More {word}s would bring the {score.name} to about "
        f"{told_apart(score.value(limit), score.value(now))[0]}{how_many}."
    )


def _what_would_help(findings: Findings) -> str | None:
    """One sentence on the advised remedy, or on why there is none."""
    outcome, score = findings["outcome"], Score.of(findings)
    if remedy := recommended(findings):
        return _remedy(remedy, findings)
    if outcome == "no error":
        if not findings["dependence"]["member_error"]["value"]:
            return (
                "There is no error to explain; check that these are not training "
                "samples, or pass cv=5."
            )
        if findings["loss"] != "error rate":
            return f"Together their {score.name} is already {score.value(0):g}."
        return "The members make errors, and the ensemble corrects them all."
    if outcome == "cannot tell":
        action = "a blend" if findings["kind"] == "one model" else "recombining them"
        sentence = f"These samples cannot tell whether {action} would help"
        if any(r["gain"]["high"] is None for r in _recombinations(findings)):
            return f"{sentence}."
        most = number(most_promising(findings)["gain"]["high"] or 0, 2)
        return (
            f"{sentence}; at best it would {score.improve} the {score.name} by {most}."
        )
    if outcome == "will not help" and findings["kind"] == "one model":
        return "A blend with the candidates will not help."
    beats_best = findings["ensemble"]["verdict"] == "better than the best member"
    if outcome == "will not help" and beats_best:
        return "Combined as they are, they already do as well as a blend would."
    return _NOT_MEASURED.get(outcome)


def _better_score(findings: Findings) -> str | None:
    """Another scoring, where a rare class makes the error rate say little."""
    part = findings["ensemble"]
    if findings["loss"] != "error rate" or part["beats_constant"]:
        return None
    if recommended(findings) or not 0 < (value_of(part["constant_loss"]) or 0) < 0.25:
        return None
    scores = '"neg_log_loss", or for two classes "roc_auc"'
    scores = '"balanced_accuracy"' if findings["source"] == "labels" else scores
    return f"Always guessing the commonest class scores well, so try scoring={scores}."


def _other_models(findings: Findings) -> str | None:
    """What the candidates came to unless one is advised, or how to try some."""
    tried = [remedy for remedy in findings["remedies"] if remedy["added"] is not None]
    sentences, score = [], Score.of(findings)
    if hint := _better_score(findings):
        sentences.append(hint)
    if tried and not any(remedy["recommended"] for remedy in tried):
        names = names_of([remedy["added"] or "" for remedy in tried], 7)
        sentence = f"Of the candidates tried ({names}), none is advised"
        ends = [remedy["gain"]["high"] for remedy in tried]
        if None not in ends:
            most = number(max(0, *(end or 0 for end in ends)), 2)
            sentence += (
                f"; adding one would {score.improve} the blend's {score.name} by "
                f"{most} at most"
            )
        sentences.append(f"{sentence}.")
    if failed := list(findings["failed_candidates"]):
        sentences.append(f"{names_of(failed)} could not be used.")
    is_open = findings["outcome"] in ("will not help", "cannot tell")
    if is_open and not (sentences or tried or findings["kind"] == "one model"):
        return _SUGGESTIONS.get(findings["source"])
    return " ".join(sentences) or None


def summarize(findings: Findings) -> str:
    """The worth, what would help, and where that is nothing, what else to try."""
    if findings["agreement"] is not None:
        alpha = about_alpha(findings["agreement"], findings["n_members"])
        return f"{alpha} {NEEDS_LABELS}"
    cure, is_open = _what_would_help(findings), findings["outcome"] not in _SETTLED
    start = f"{_worth(findings)}{_against_constant(findings)}."
    if findings["kind"] == "one model":
        score, loss = Score.of(findings), value_of(findings["model_loss"])
        start = f"The model's {score.name} is {number(score.value(loss))}." * is_open
    cure = (is_open and _more_members(findings)) or cure
    return " ".join(filter(None, [start, cure, _other_models(findings)]))


def _evidence(findings: Findings) -> str:
    """The figures behind the sentence on what would help."""
    if remedy := recommended(findings):
        sentence = f"The gain is {span(remedy['gain'])}"
        if not remedy["added"] and 1 < len(remedy["members"]) < findings["n_members"]:
            sentence += f", keeping {names_of(remedy['members'], 4)}"
        return f"{sentence}. To apply it:"
    remedy = most_promising(findings)
    if findings["outcome"] == "cannot tell":
        gain = f"The {remedy['name']} gains {span(remedy['gain'], signed=True)}"
        if any((r["gain"]["low"] or 0) > 0 for r in _recombinations(findings)):
            return f"{gain}, but among several remedies so small a gain may be chance."
        return f"{gain}; more samples would narrow that."
    if findings["all_identical"]:
        return "They say the same on every sample: only a new member can help."
    alike = (value_of(findings["dependence"]["worth_correlation"]) or 0) > 0.5
    why = "They err on the same samples" if alike else "They are already combined well"
    return f"{why}: none of the remedies tried can gain {NEGLIGIBLE:.0%} of the loss."


def advice_blocks(findings: Findings) -> list[str | Code]:
    """The advice in full: the remedy, its evidence, its code, and what else to try."""
    answer = NEEDS_LABELS if findings["agreement"] else _what_would_help(findings)
    if findings["remedies"]:
        answer = f"{answer} {_evidence(findings)}"
    code = findings["code"] and Code(findings["code"])
    blocks = answer, code, _more_members(findings), _other_models(findings)
    return [block for block in blocks if block]


def advise(findings: Findings) -> list[str]:
    return [b.text if isinstance(b, Code) else b for b in advice_blocks(findings)]
