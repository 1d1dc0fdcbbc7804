"""Every finding of the report, as sentences and tables."""

from collections.abc import Iterator
from typing import Any

from ...._utils.rendering import Block, Code, Heading, Table, quoted
from ..findings.types import Dependence, Findings, is_regression
from .doubts import about_failed_candidates, about_the_input, notes_of
from .formatting import names_of, span, spans, value_of
from .score_table import remedy_named
from .scores import Score
from .sentences import (
    BASES,
    about_early_exit,
    about_members,
    about_rows,
    about_slices,
    change_of,
)
from .summary import advice_blocks

_VERDICTS = {
    "better than the best member": "It beats even its best member.",
    "worse than the best member": "No. Its best member does better alone.",
    "better than the average member": "It beats its average member, but is not "
    "shown to beat its best.",
    "no clear difference": "These samples show no clear difference from its members.",
}


def _how_it_was_read(findings: Findings) -> Iterator[str]:
    if findings["ensemble"]["loss"] is not None:
        yield f"The members are combined by: {findings['rule']}."
    yield from notes_of(findings, in_full=True)
    yield from (text for _, text in about_the_input(findings))


def _verdict(findings: Findings) -> str:
    part = findings["ensemble"]
    verdict, gain = _VERDICTS[part["verdict"] or ""], part["gain_over_constant"]
    is_unclear = gain is not None and gain["low"] is not None and gain["low"] <= 0
    if is_unclear and not part["beats_constant"]:
        return f"{verdict} But it is not shown to beat a constant guess."
    return "Yes. " * (part["verdict"] == "better than the best member") + verdict


def _helps(findings: Findings) -> Iterator[Block]:
    part, score = findings["ensemble"], Score.of(findings)
    rows: dict[str, Any] = {"ensemble": (part["loss"], None)}
    if part["verdict"] is not None:
        best = f"best member, {part['best_member']}"
        rows[best] = part["best_member_loss"], part["gain_over_best"]
        rows["average member"] = part["average_member_loss"], part["gain_over_average"]
    rows["constant guess"] = part["constant_loss"], part["gain_over_constant"]
    rows = {name: pair for name, pair in rows.items() if pair[0] is not None}
    if part["verdict"] is not None:
        yield _verdict(findings)
    elif findings["answer_kind"] == "correct":
        yield "A table of right and wrong does not show how the members would vote."
    elif part["loss"] is None:
        yield "Each output has its own target, and nothing combines them."
    elif findings["kind"] == "output code":
        yield "Each member has its own two-class problem, so none is compared."
    else:
        yield "No member gives what the scoring needs, so none can be compared."
    if rows:
        losses, gains = zip(*rows.values())
        columns = spans(list(map(score, losses))), ["", *spans(gains[1:], True)]
        yield Table(["", score.name, "the ensemble's gain"], list(zip(rows, *columns)))
    alone = [row["loss"]["value"] for row in findings["members"]]
    if part["verdict"] is not None and value_of(part["best_member_loss"]) not in alone:
        yield (
            "The best member is chosen on some samples and scored on the others, so "
            "its figure here differs from that in the table of members."
        )
    if curve := [p for p in part["curve"] if p["loss"]["value"] is not None]:
        sizes = [str(point["n_members"]) for point in curve]
        yield Table(
            ["members drawn at random", score.name],
            list(zip(sizes, spans([score(point["loss"]) for point in curve]))),
            bars=[point["loss"]["value"] or 0 for point in curve],
        )
    if part["limit"] is not None:
        yield f"With unlimited members it would be {span(score(part['limit']))}."


def _correlations(findings: Findings) -> Iterator[str]:
    part = findings["dependence"]
    correlation, worth = part["worth_correlation"], part["worth"]
    if correlation is None:
        yield "The correlation cannot be estimated: there are too few errors."
    else:
        what = BASES[part["worth_basis"]]
        if part["worth_basis"] == "residuals":
            what += ", with any shared bias,"
        yield f"The mean {what} is {span(correlation)}; copies would have 1."
    if worth is not None and (worth["value"] or 0) <= part["worth_of"]:
        yield f"The members are worth {span(worth)} independent ones."
    if findings["no_better_than_chance"]:
        yield f"That leaves out {names_of(findings['no_better_than_chance'])}."
    if is_regression(findings) and part["correlation"] is not None:
        centred = span(part["correlation"])
        yield f"Without their means, the residuals correlate at {centred}."
    if "cut" in findings["notes"]:
        where = "at 0.5" if len(part["by_class"]) == 2 else "at the likeliest class"
        yield f"To count errors, probabilities were cut {where}."


def _residual_dependence(part: Dependence) -> Iterator[str]:
    if terms := part["decomposition"]:
        keys = "ensemble_loss", "member_loss", "diversity"
        ensemble, members, diversity = spans([terms[key] for key in keys])
        yield (
            f"The squared error of their plain mean, {ensemble}, is the members' own, "
            f"{members}, minus their diversity, {diversity}."
        )
    if part["I_E"] is not None:
        yield f"In nats, I_E is {span(part['I_E'])} and I_SE is {span(part['I_SE'])}."


def _class_table(part: Dependence) -> Table:
    titles = {"member_error": "members' error", "correlation": "errors' correlation"}
    if part["I_E"] is not None:
        titles |= {"I_E": "I_E (nats)", "I_SE": "I_SE (nats)"}
    classes = sorted(
        part["by_class"], key=lambda row: -(row["member_error"]["value"] or 0)
    )
    parts: list[Any] = [part, *classes]
    columns = [spans([row[key] for row in parts]) for key in titles]
    names = ["all classes", *(str(row["class"]) for row in classes)]
    return Table(["class", *titles.values()], list(zip(names, *columns)))


def _about_information(part: Dependence) -> Iterator[str]:
    if part["I_E"] is None:
        yield (
            "I_E and I_SE, the information that the errors share, cannot be estimated: "
            f"{part['why_not']}."
        )
        return
    yield (
        "I_E is the information that the errors share, 0 if they are independent; "
        "I_SE is the part of it from samples on which two or more members err."
    )
    if part["n_samples_of_I_E"] < part["n_samples"]:
        yield f"Both are from {part['n_samples_of_I_E']:,} samples drawn at random."
    elif any(0 < c["n_samples_of_I_E"] < c["n_samples"] for c in part["by_class"]):
        yield "For large classes, both are from samples drawn at random."
    if gaps := [row for row in part["by_class"] if row["I_E"] is None]:
        is_every = len(gaps) == len(part["by_class"])
        which = "a class alone" if is_every else f"{len(gaps)} of the classes"
        reasons = " or ".join(dict.fromkeys(str(row["why_not"]) for row in gaps))
        yield f"They cannot be estimated for {which}: {reasons}."


def _dependence(findings: Findings) -> Iterator[Block]:
    part = findings["dependence"]
    yield " ".join(_correlations(findings))
    if is_regression(findings):
        yield from _residual_dependence(part)
    else:
        yield _class_table(part)
    yield " ".join(_about_information(part))


def _chance(findings: Findings) -> str:
    part = findings["chance"]
    if part["pvalue"] is None:
        return "It cannot be tested: there are too few errors, groups or blocks."
    pvalue = f"(p = {part['pvalue']:.3g})"
    if part["dependent"]:
        return f"Yes: the errors are more dependent than shuffled ones {pvalue}."
    answer = f"These samples do not show it {pvalue}."
    correlation = findings["dependence"]["correlation"]
    if part["within_classes"] and correlation and (correlation["low"] or 0) > 0:
        answer += (
            " A class that is hard for all members may be what makes their errors "
            "correlate, and lowers their worth."
        )
    return answer


def _near_calls(findings: Findings) -> Iterator[str]:
    """Sentences on gains that the table suggests, but that are not significant."""
    better = [row["name"] for row in findings["members"] if change_of(row, "high") < 0]
    if findings["drop_helps"] or "boosted" in findings["notes"]:
        return
    if better:
        yield (
            f"The ensemble does better without {names_of(better)}, but among "
            f"{findings['n_members']:,} tried that is too small or unsure to act on."
        )
    elif findings["drop"] is not None:
        yield f"Dropping {quoted(findings['drop'])} is not shown to change anything."
    if "learned" in findings["notes"]:
        yield "The model learned how to combine all of them, so none is left out."


def _members(findings: Findings) -> Iterator[Block]:
    yield " ".join([about_members(findings), *_near_calls(findings)]).strip()
    rows = sorted(findings["members"], key=change_of)
    score, alone = Score.of(findings), Score.of_members(findings)
    columns = {"": [row["name"] for row in rows]}
    if rows[0]["change_if_dropped"] is not None:
        changes = [score.change(row["change_if_dropped"]) for row in rows]
        columns["change if dropped"] = spans(changes, True)
    columns[f"{alone.name} alone"] = spans([alone(row["loss"]) for row in rows])
    yield Table(
        list(columns),
        list(zip(*columns.values())),
        marked=[i for i, row in enumerate(rows) if row["name"] == findings["drop"]],
        bars=[row["loss"]["value"] or 0 for row in rows],
    )


def _candidates(findings: Findings) -> Iterator[Block]:
    score = Score.of(findings)
    if tried := [r for r in findings["remedies"] if r["added"] is not None]:
        names = [remedy["added"] or "" for remedy in tried]
        losses = spans([score(remedy["loss"]) for remedy in tried])
        gains = spans([remedy["gain"] for remedy in tried], True)
        yield Table(
            ["blend with a candidate", score.name, "gain over the blend"],
            list(zip(names, losses, gains)),
            marked=[i for i, remedy in enumerate(tried) if remedy["recommended"]],
        )
    yield from about_failed_candidates(findings)


def _remedies(findings: Findings) -> Iterator[Block]:
    # Where the average is the present rule, it has nothing to show.
    remedies = [
        r
        for r in findings["remedies"]
        if r["added"] is None and (r["name"] != "average" or r["gain"]["value"])
    ]
    score = Score.of(findings)
    if remedies:
        columns = {
            "remedy, cross-validated": [remedy["name"] for remedy in remedies],
            "members": [f"{len(remedy['members']):,}" for remedy in remedies],
            score.name: spans([score(remedy["loss"]) for remedy in remedies]),
            "gain": spans([remedy["gain"] for remedy in remedies], True),
        }
        if remedy_named(findings, "threshold"):
            columns["over the threshold"] = spans(
                [r["gain_over_threshold"] for r in remedies], True
            )
        marked = [i for i, remedy in enumerate(remedies) if remedy["recommended"]]
        yield Table(list(columns), list(zip(*columns.values())), marked=marked)
    yield from _candidates(findings)
    if remedies and "skipped" in findings["notes"] and findings["kind"] == "classifier":
        yield "Remedies are scored on all samples, and guess where no member answered."
    if remedies and "later rows" in findings["notes"]:
        yield "These figures leave out the earliest rows, which remedies learn from."
    yield from advice_blocks(findings)


def _failures(findings: Findings) -> list[Block]:
    texts = list(filter(None, [about_rows(findings, 20), *about_slices(findings)]))
    return [Heading("Where do the members fail together?"), *texts] if texts else []


def _early_exit(findings: Findings) -> Iterator[Block]:
    if (part := findings["early_exit"]) is None:
        return
    yield Heading("Would early exit save work?")
    if part["members"] > 0.95 * findings["n_members"]:
        yield "These samples do not show it: it would ask nearly all members."
        return
    yield f"{about_early_exit(findings)} That share is {span(part['agreement'])}."
    if findings["early_exit_code"]:
        yield Code(findings["early_exit_code"])


def details(findings: Findings) -> list[Block]:
    """The sections of the full report, after its opening paragraph."""
    within = ", given the class" if findings["chance"]["within_classes"] else ""
    return [
        " ".join(_how_it_was_read(findings)),
        Heading("1. Does the ensemble help?"),
        *_helps(findings),
        Heading("2. How dependent are the errors?"),
        *_dependence(findings),
        Heading(f"3. Is that more than chance{within}?"),
        _chance(findings),
        Heading("4. Which members matter?"),
        *_members(findings),
        *([Heading("5. What would help?")] if advice_blocks(findings) else []),
        *_remedies(findings),
        *_failures(findings),
        *_early_exit(findings),
    ]
