"""The findings as sentences and tables that fit one screen."""

from collections.abc import Iterator
from typing import Any

from ..._utils.rendering import Block, Code, Heading, Lead, Picture, Table, quoted
from ..._utils.validation import abbreviate
from .advice import loss_name
from .findings.types import Dependence, Findings, Member
from .formatting import span, spans, value_of

_MOST_MEMBERS, _MOST_CLASSES = 6, 3

_VERDICTS = {
    "better than the best member": "Yes. It beats even its best member.",
    "worse than the best member": "No. Its best member does better alone.",
    "better than the average member": "It beats its average member, but is not "
    "shown to beat its best.",
    "no clear difference": "These samples cannot tell it from its members.",
}
_MISREADINGS = {
    "other labels": "Some members seem to answer in other labels than the truth has, "
    "and those answers count as errors; give both in the same labels.",
    "row order": "The inputs have the same index in different orders, and rows were "
    "matched by position; put them in one order.",
    "other class": "The probabilities seem to be those of the other class; pass labels "
    "with their class last.",
    "row numbers": "A column that seems to number the rows was read as a member; drop "
    "it.",
    "gap marker": "A value that seems to mean no answer, such as -1, was read as an "
    "answer; replace it with NaN or None, and pass missing.",
    "empty cells": "The empty cells of a sparse table were read as the answer 0; if "
    "they mean not asked, pass labels.",
    "two values": "The truth has two values, but the table was read as a regression; "
    "pass response='decision_function' for margins, or a regression's scoring.",
}
_NOTES = {
    "training samples": "These seem to be the model's training samples, on which it "
    "looks more accurate and its members more independent than they are.",
    "out of bag": "Out of bag, each sample is judged by about a third of the members, "
    "so the loss is that of a smaller ensemble.",
    "skipped": "Each member, and the gain over it, is judged on the samples that it "
    "was asked.",
    "ordered scores": "The whole numbers were read as labels, so a near miss is as "
    "wrong as any; to read them as scores, pass delta.",
    "unscored": "Members that do not give what the scoring needs have no loss of "
    "their own.",
    "few units": "Figures on under 10 samples or groups have no interval.",
    "rare class": "The rarest class is too small for intervals under this loss.",
    "outlier": "Where one sample makes half of a loss, it has no interval.",
    "heavy tails": "The losses have a heavy tail, so their intervals reach far upward.",
    "unstable score": "This score changes too abruptly between samples for intervals.",
}


def _names(names: list[str]) -> str:
    return abbreviate(map(quoted, names), 3)


def own_loss_name(findings: Findings) -> str:
    """What a member's own loss is. With a target of its own, it ignores `scoring`."""
    if findings["kind"] in ("classifier", "regressor"):
        return loss_name(findings)
    return "mean squared error" if findings["is_regression"] else "error rate"


def _opening(findings: Findings) -> str:
    doubts = [_MISREADINGS[note] for note in findings["notes"] if note in _MISREADINGS]
    caution = ["The figures and the advice here may be wrong."] * bool(doubts)
    return " ".join([*caution, *doubts, findings["summary"]])


def _how_it_was_read(findings: Findings) -> Iterator[str]:
    if findings["kind"] != "separate outputs":
        yield f"Rule: {findings['rule']}."
    if findings["n_left_out"]:
        count = findings["n_left_out"]
        yield f"Left out, for no truth or no answer: {count:,} samples."
    yield from (text for note, text in _NOTES.items() if note in findings["notes"])


def _helps(findings: Findings) -> Iterator[Block]:
    part = findings["ensemble"]
    names = ["ensemble", f"best member, {part['best_member']}", "average member"]
    losses = spans(
        [part["loss"], part["best_member_loss"], part["average_member_loss"]]
    )
    if part["verdict"] is not None:
        own = [row["loss"]["value"] for row in findings["members"]]
        note = ""
        if value_of(part["best_member_loss"]) not in own:
            names[1] = "best member*"
            note = (
                f" *Chosen on some samples and scored on the others; on all, it is "
                f"{quoted(part['best_member'] or '')}."
            )
        yield _VERDICTS[part["verdict"]]
        gains = spans([part["gain_over_best"], part["gain_over_average"]], True)
        header = ["", loss_name(findings), "the ensemble's gain"]
        yield Table(header, list(zip(names, losses, ["", *gains])))
        yield from [note.strip()] * bool(note)
    elif part["loss"] is None:
        yield "Each output has its own target, and nothing combines them."
    elif findings["kind"] == "output code":
        yield (
            f"Its {loss_name(findings)} is {losses[0]}. Each member solves its own "
            "two-class problem, so their errors do not compare with that."
        )
    else:
        yield f"Its {loss_name(findings)} is {losses[0]}; no member has one to compare."
    if part["verdict"] is None and part["best_member"] is not None:
        yield Table(["", own_loss_name(findings)], list(zip(names, losses))[1:])
    if curve := [p for p in part["curve"] if p["loss"]["value"] is not None]:
        sizes = [str(p["n_members"]) for p in curve]
        losses = spans([p["loss"] for p in curve])
        points = [f"{size}: {loss.split()[0]}" for size, loss in zip(sizes, losses)]
        yield f"By number of members drawn at random, {', '.join(points)}."
        yield Table(
            ["members", loss_name(findings)],
            list(zip(sizes, losses)),
            bars=[p["loss"]["value"] or 0 for p in curve],
            folded="The loss of random subsets of members",
        )
    if part["limit"] is not None:
        yield f"With endlessly many it would be {span(part['limit'])}."


def _correlations(findings: Findings) -> Iterator[str]:
    part = findings["dependence"]
    what = "residuals" if findings["is_regression"] else "errors"
    if part["correlation"] is None:
        yield "The correlation cannot be estimated: too few errors vary."
    else:
        yield f"The {what} correlate at {span(part['correlation'])} (clones: 1)."
    worth = part["effective_members"]
    if worth is not None and (worth["value"] or 0) <= part["answers_per_sample"]:
        yield f"Their mean is as steady as that of {span(worth)} independent ones."
    if "cut" in findings["notes"]:
        where = "at 0.5" if len(part["by_class"]) == 2 else "at the likeliest class"
        yield f"To count errors, probabilities were cut {where}."
    if part["score_correlation"] is not None:
        yield (
            "The members' scores themselves correlate at "
            f"{span(part['score_correlation'])} within a class."
        )


def _residual_dependence(part: Dependence) -> Iterator[str]:
    if terms := part["decomposition"]:
        keys = "ensemble_loss", "member_loss", "diversity"
        ensemble, members, diversity = spans([terms[key] for key in keys])
        yield (
            f"For their plain mean, the members' squared error {members} less their "
            f"diversity {diversity} leaves {ensemble}."
        )
    if part["I_E"] is not None:
        yield f"In nats, I_E is {span(part['I_E'])} and I_SE is {span(part['I_SE'])}."


def _class_table(part: Dependence) -> Iterator[Block]:
    classes = part["by_class"]
    titles = {"member_error": "members' error", "correlation": "correlation"}
    if part["I_E"] is not None:
        titles |= {"I_E": "I_E (nats)", "I_SE": "I_SE (nats)"}
    parts: list[Any] = [part, *classes]
    columns = [spans([row[key] for row in parts]) for key in titles]
    rows = list(zip(["all classes", *(str(row["class"]) for row in classes)], *columns))
    header = ["class", *titles.values()]
    if len(classes) <= _MOST_CLASSES:
        yield Table(header, rows)
    else:
        corner = f"{_MOST_CLASSES - 1} of {len(classes):,}"
        yield Table([corner, *header[1:]], rows[:_MOST_CLASSES])
        yield Table(header, rows[1:], folded="All classes")


def _about_information(findings: Findings) -> Iterator[str]:
    part = findings["dependence"]
    if len(part["by_class"]) > _MOST_CLASSES:
        yield "These classes have the most errors."
    if part["I_E"] is None:
        yield (
            "I_E and I_SE, the information that the errors share, cannot be estimated: "
            f"{part['why_not']}."
        )
    else:
        yield (
            "I_E is the information that the errors share, 0 if they are independent; "
            "I_SE is its part from samples on which two or more err."
        )
        if gaps := [row for row in part["by_class"] if row["I_E"] is None]:
            every = len(gaps) == len(part["by_class"])
            which = "a class alone" if every else f"{len(gaps)} of the classes"
            reasons = " or ".join(dict.fromkeys(row["why_not"] for row in gaps))
            yield f"I_E cannot be estimated for {which}: {reasons}."
    if "few errors" in findings["notes"]:
        yield "Figures on under 10 errors for each member have no interval."


def _dependence(findings: Findings) -> Iterator[Block]:
    yield " ".join(_correlations(findings))
    if findings["is_regression"]:
        yield from _residual_dependence(findings["dependence"])
    else:
        yield from _class_table(findings["dependence"])
    yield " ".join(_about_information(findings))


def _chance(findings: Findings) -> str:
    part = findings["chance"]
    if part["pvalue"] is None:
        return (
            "It cannot be tested: too few members err, on too few comparable samples."
        )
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


def _change(row: Member, end: Any = "value") -> float:
    change: Any = row["change_if_dropped"] or {}
    return change.get(end) or 0


def _about_dropping(findings: Findings) -> Iterator[str]:
    drop = findings["drop"]
    if "boosted" in findings["notes"]:
        yield "Each boosted member builds on those before it, so all have to stay."
    elif drop is not None and findings["drop_helps"]:
        others = sum(_change(row, "high") < 0 for row in findings["members"]) > 1
        how = " the most" * others
        yield f"Dropping {quoted(drop)} lowers the loss{how}, by more than chance."
    elif findings["weak"]:
        yield f"Clearly weak: {_names(findings['weak'])}."
    if findings["needed"]:
        yield f"The loss rises most clearly without {_names(findings['needed'])}."


def _near_calls(findings: Findings) -> Iterator[str]:
    """What the table seems to show, and the tests do not."""
    lower = [row["name"] for row in findings["members"] if _change(row, "high") < 0]
    if findings["drop_helps"] or "boosted" in findings["notes"]:
        return
    if lower:
        yield (
            f"The loss is lower without {_names(lower)}, but among "
            f"{findings['n_members']:,} tried that is too small or unsure to act on."
        )
    elif findings["drop"] is not None:
        yield f"Dropping {quoted(findings['drop'])} is not shown to change the loss."
    if "learned" in findings["notes"]:
        yield "The model's rule holds only for all of them, so none is tried without."


def _who_stands_out(findings: Findings) -> Iterator[str]:
    pair = findings["pair"]
    yield from _about_dropping(findings)
    on_scores = findings["dependence"]["score_correlation"] is not None
    if findings["all_identical"]:
        yield "All of them give the same answer on every sample."
    elif pair is not None:
        both = " and ".join(map(quoted, pair["names"]))
        if pair["identical"]:
            yield f"{both} give the same answer on every sample."
        else:
            verb = "score" if on_scores else "err"
            yield f"{both} {verb} almost alike (correlation {pair['correlation']:.3g})."


def telling_members(findings: Findings, most: int) -> list[Member]:
    """Those that stand out, then the greatest changes; the most harmful first."""
    named = [findings["drop"], *(findings["pair"]["names"] if findings["pair"] else [])]
    flagged = {
        *findings["weak"],
        *findings["needed"],
        findings["ensemble"]["best_member"],
    }
    ranked = sorted(
        findings["members"],
        key=lambda r: (
            r["name"] not in named,
            r["name"] not in flagged,
            -abs(_change(r)),
        ),
    )
    return sorted(ranked[:most], key=_change)


def _member_table(findings: Findings, most: int, folded: str | None = None) -> Table:
    rows, size = telling_members(findings, most), findings["n_members"]
    columns = {
        f"{len(rows)} of {size:,}" * (len(rows) < size): [r["name"] for r in rows]
    }
    if rows[0]["change_if_dropped"] is not None:
        changes = spans([row["change_if_dropped"] for row in rows], True)
        columns["change in loss if dropped"] = changes
    columns[f"{own_loss_name(findings)} alone"] = spans([row["loss"] for row in rows])
    return Table(
        list(columns),
        list(zip(*columns.values())),
        marked=[i for i, row in enumerate(rows) if row["name"] == findings["drop"]],
        bars=[row["loss"]["value"] or 0 for row in rows],
        folded=folded,
    )


def _members(findings: Findings) -> Iterator[Block]:
    nobody = f"No {findings['member_word']} or pair stands out from the noise."
    yield " ".join(
        [" ".join(_who_stands_out(findings)) or nobody, *_near_calls(findings)]
    )
    size = findings["n_members"]
    if size <= _MOST_MEMBERS:
        yield _member_table(findings, size)
    else:
        yield _member_table(findings, _MOST_MEMBERS - 2)
        yield _member_table(findings, size, "All members")


def _remedies(findings: Findings) -> Iterator[Block]:
    # Where the average is the present rule, it has nothing to show.
    remedies = [
        r for r in findings["remedies"] if r["name"] != "average" or r["gain"]["value"]
    ]
    if remedies:
        yield Table(
            ["tested on unseen folds", "members", loss_name(findings), "gain"],
            list(
                zip(
                    [remedy["name"] for remedy in remedies],
                    [f"{len(remedy['members']):,}" for remedy in remedies],
                    spans([remedy["loss"] for remedy in remedies]),
                    spans([remedy["gain"] for remedy in remedies], True),
                )
            ),
            marked=[i for i, remedy in enumerate(remedies) if remedy["recommended"]],
        )
    if remedies and "skipped" in findings["notes"] and findings["kind"] == "classifier":
        yield "Where none of its members was asked, a remedy has to guess."
    for line in findings["advice"]:
        yield Code(line) if line == findings["code"] else line


def describe(findings: Findings, picture: Picture) -> tuple[str, list[Block]]:
    """The title and the blocks of the report."""
    groups = (
        "" if findings["n_groups"] is None else f" in {findings['n_groups']:,} groups"
    )
    title = (
        f"Diversity report: {findings['n_members']:,} {findings['member_word']}s, "
        f"{findings['n_samples']:,} samples{groups}, 95% intervals"
    )
    given = ", given the class" * findings["chance"]["within_classes"]
    return title, [
        *([Lead(_opening(findings))] if findings["summary"] else []),
        " ".join(_how_it_was_read(findings)),
        picture,
        Heading("1. Does the ensemble help?"),
        *_helps(findings),
        Heading("2. How dependent are the errors?"),
        *_dependence(findings),
        Heading(f"3. Is that more than chance{given}?"),
        _chance(findings),
        Heading("4. Which members matter?"),
        *_members(findings),
        *([Heading("5. What would help?")] if findings["advice"] else []),
        *_remedies(findings),
    ]
