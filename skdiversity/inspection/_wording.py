"""The findings as sentences and tables that fit one screen."""

from collections.abc import Iterator, Sequence
from math import floor, log10
from statistics import median
from typing import Any

from .._render import Block, Heading, Table, number, quoted
from .._validation import abbreviate

Found = dict[str, Any]
_MOST_MEMBERS, _MOST_CLASSES = 6, 3

_VERDICTS = {
    "better than the best member": "Yes. It beats even its best member.",
    "worse than the best member": "No. Its best member does better alone.",
    "better than the average member": "It beats its average member, but is not "
    "shown to beat its best.",
    "no clear difference": "These samples cannot tell it from its members.",
}


def _spans(estimates: Sequence[Found | None], signed: bool = False) -> list[str]:
    """Values and their intervals, with the decimals that the widths call for."""
    known = [e for e in estimates if e and e["low"] is not None]
    widths = [e["high"] - e["low"] for e in known]
    widths = [w for w, e in zip(widths, known) if w > 1e-6 * abs(e["value"])]
    decimals = max(0, 1 - floor(log10(2 * median(widths)))) if widths else 3
    is_extreme = decimals > 6 or any(abs(e["high"]) > 1e6 for e in known)
    style = ".3g" if is_extreme else f".{decimals}f"

    def span(estimate: Found | None) -> str:
        if estimate is None or estimate["value"] is None:
            return "-"
        value, low, high = estimate.values()
        text = f"{value:{'+' * signed}{style}}"
        return text if low is None else f"{text} [{low:{style}}, {high:{style}}]"

    return [span(estimate) for estimate in estimates]


def _span(estimate: Found | None) -> str:
    return _spans([estimate])[0]


def _names(names: list[str]) -> str:
    return abbreviate(map(quoted, names), 3)


def own_loss_name(found: Found) -> str:
    """What a member's own loss is. With a target of its own, it ignores `scoring`."""
    if found["kind"] in ("classifier", "regressor"):
        return found["loss"]
    return "mean squared error" if found["is_regression"] else "error rate"


def _helps(found: Found) -> Iterator[Block]:
    part = found["ensemble"]
    names = ["ensemble", f"best member, {part['best_member']}", "average member"]
    keys = "loss", "best_member_loss", "average_member_loss"
    losses = _spans([part[key] for key in keys])
    if part["verdict"] is not None:
        yield _VERDICTS[part["verdict"]]
        gains = _spans([part["gain_over_best"], part["gain_over_average"]], True)
        header = ["", found["loss"], "the ensemble's gain"]
        yield Table(header, list(zip(names, losses, ["", *gains])))
    else:
        if part["loss"] is None:
            yield "Each output has its own target, and nothing combines them."
        else:
            yield (
                f"Its {found['loss']} is {losses[0]}. Each member solves its own "
                "two-class problem, so their errors do not compare with that."
            )
        yield Table(["", own_loss_name(found)], list(zip(names, losses))[1:])
    if curve := [p for p in part["curve"] if p["loss"]["value"] is not None]:
        sizes, losses = (
            [str(p["n_members"]) for p in curve],
            _spans([p["loss"] for p in curve]),
        )
        points = [f"{size}: {loss.split()[0]}" for size, loss in zip(sizes, losses)]
        yield f"By number of members, {', '.join(points)}."
        yield Table(
            ["members", found["loss"]],
            list(zip(sizes, losses)),
            bars=[p["loss"]["value"] for p in curve],
            folded="The loss of random subsets of members",
        )


def _residual_dependence(part: Found) -> Iterator[Block]:
    if part["correlation"] is not None:
        yield f"The mean correlation of the residuals is {_span(part['correlation'])}."
    if part["decomposition"]:
        ensemble, members, diversity = _spans(list(part["decomposition"].values()))
        yield (
            f"For their plain mean, the members' squared error {members} less their "
            f"diversity {diversity} leaves {ensemble}."
        )
    if part["I_E"] is not None:
        yield f"In nats, I_E is {_span(part['I_E'])} and I_SE is {_span(part['I_SE'])}."


def _error_dependence(part: Found) -> Iterator[Block]:
    classes = part["by_class"]
    header = ["class", "members' error", "correlation", "I_E (nats)", "I_SE (nats)"]
    columns = [
        _spans([row[key] for row in (part, *classes)])
        for key in ("member_error", "correlation", "I_E", "I_SE")
    ]
    rows = list(zip(["(all)", *(str(row["class"]) for row in classes)], *columns))
    shown = len(classes) if len(classes) <= _MOST_CLASSES else _MOST_CLASSES - 1
    yield Table(header, rows[: 1 + shown])
    note = "Independent errors score 0."
    if shown < len(classes):
        note += f" Of {len(classes)} classes, these have the most errors."
    gaps = [row for row in classes if row["I_E"] is None]
    if gaps and part["I_E"] is not None:
        which = "any class" if gaps == classes else f"{len(gaps)} of the classes"
        reasons = " or ".join(dict.fromkeys(row["why_not"] for row in gaps))
        note += f" I_E cannot be estimated for {which}: {reasons}."
    yield note
    if shown < len(classes):
        yield Table(header, rows[1:], folded="All classes")


def _dependence(found: Found) -> Iterator[Block]:
    part = found["dependence"]
    yield from (_residual_dependence if found["is_regression"] else _error_dependence)(
        part
    )
    if part["I_E"] is None:
        yield f"I_E and I_SE cannot be estimated: {part['why_not']}."
    if part["correlation"] is None:
        yield "The correlation cannot be estimated: too few errors vary."


def _chance(found: Found) -> str:
    part = found["chance"]
    if part["pvalue"] is None:
        return "It cannot be tested: too few members err, on too few samples."
    answer = "Yes" if part["dependent"] else "These samples do not show it"
    return (
        f"{answer}: {part['measure']} is {number(part['statistic'])}, against "
        f"{number(part['expected'], 2)} for shuffled errors (p = {part['pvalue']:.2g})."
    )


def _who_stands_out(found: Found) -> Iterator[str]:
    pair, drop = found["pair"], found["drop"]
    if drop is not None and found["drop_helps"]:
        yield f"Dropping {quoted(drop)} lowers the loss, by more than chance."
    elif drop is not None:
        yield (
            f"The one to drop is {quoted(drop)}: it is clearly weak, and the loss is "
            "no higher without it, though a gain is not certain."
        )
    elif found["weak"]:
        yield f"Clearly weak, but not shown to do harm: {_names(found['weak'])}."
    if found["needed"]:
        yield f"The loss clearly rises without {_names(found['needed'])}."
    if pair is not None:
        both = " and ".join(map(quoted, pair["names"]))
        if pair["identical"]:
            yield f"{both} give the same answer on every sample."
        else:
            yield f"{both} err almost alike (correlation {pair['correlation']:.2f})."


def telling_members(found: Found, most: int) -> list[Found]:
    """Those that stand out, then the greatest changes; the most harmful first."""

    def change(row: Found) -> float:
        return (row["change_if_dropped"] or {}).get("value") or 0

    named = [found["drop"], *(found["pair"] or {}).get("names", [])]
    flagged = {*found["weak"], *found["needed"]}
    ranked = sorted(
        found["members"],
        key=lambda r: (
            r["name"] not in named,
            r["name"] not in flagged,
            -abs(change(r)),
        ),
    )
    return sorted(ranked[:most], key=change)


def _member_table(found: Found, most: int, folded: str | None = None) -> Table:
    rows, size = telling_members(found, most), found["n_members"]
    corner = f"{len(rows)} of {size}" if len(rows) < size else ""
    losses = _spans([row["loss"] for row in rows])
    changes = _spans([row["change_if_dropped"] for row in rows], True)
    return Table(
        [corner, "change in loss if dropped", f"{own_loss_name(found)} alone"],
        list(zip([row["name"] for row in rows], changes, losses)),
        marked=[i for i, row in enumerate(rows) if row["name"] == found["drop"]],
        bars=[row["loss"]["value"] or 0 for row in rows],
        folded=folded,
    )


def _members(found: Found) -> Iterator[Block]:
    nobody = f"No {found['member_word']} or pair stands out from the noise."
    yield " ".join(_who_stands_out(found)) or nobody
    size = found["n_members"]
    if size <= _MOST_MEMBERS:
        yield _member_table(found, size)
    else:
        yield _member_table(found, _MOST_MEMBERS - 2)
        yield _member_table(found, size, "All members")


def describe(found: Found) -> tuple[str, list[Block]]:
    """The title and the blocks of the report."""
    title = (
        f"Diversity report: {found['n_members']:,} {found['member_word']}s, "
        f"{found['n_samples']:,} samples, 95% intervals"
    )
    given = "" if found["is_regression"] else ", given the class"
    rule = [] if found["kind"] == "separate outputs" else [f"Rule: {found['rule']}."]
    return title, [
        *rule,
        Heading("1. Does the ensemble help?"),
        *_helps(found),
        Heading("2. How dependent are the errors?"),
        *_dependence(found),
        Heading(f"3. Is that more than chance{given}?"),
        _chance(found),
        Heading("4. Which members matter?"),
        *_members(found),
        Heading("What to try next"),
        *found["advice"],
    ]
