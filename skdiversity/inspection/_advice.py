"""What to try next, given the findings."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from .._render import quoted


def _suggestions(found: dict[str, Any]) -> Iterator[str]:
    kind, verdict = found["kind"], found["ensemble"]["verdict"]
    dependence, classifier = found["dependence"], kind == "classifier"
    perfect = dependence["member_error"]["value"] == 0
    if perfect or (found["ensemble"]["loss"] or {}).get("value") == 0:
        yield (
            "There is no error to explain. Check that these are not training samples, "
            "or pass cv=5."
        )
        return
    if found["drop"] is not None and kind != "output code":
        yield (
            f"Drop {quoted(found['drop'])}, and check the result on fresh samples or "
            "with compare_models."
        )
    if found["pair"] is not None and kind in ("classifier", "regressor"):
        a, b = map(quoted, found["pair"]["names"])
        how = " PrunedEnsembleClassifier finds such copies." if classifier else ""
        yield f"Replace one of {a} and {b} by a different kind of model.{how}"
    if found["n_samples"] < 200 or dependence["why_not"] == "there are too few errors":
        yield (
            "Measure on more samples: with cv=5 the report tests on all that you have."
        )
    if (
        classifier
        and verdict != "better than the best member"
        and found["rule_is_fixed"]
    ):
        yield (
            "BKSClassifier learns which members to trust, where a vote or a mean "
            "cannot."
        )
    if kind == "output code":
        yield (
            "Try a longer code (n_bits), or a separate model for each bit "
            "(ECOCParallelClassifier), and test it with compare_models."
        )
    elif found["chance"]["dependent"] and kind != "separate outputs":
        measure = "" if classifier else "'residual_correlation'"
        yield (
            "Vary the members' features or kinds, and watch "
            f"make_diversity_scorer({measure}) beside your score."
        )
    elif verdict == "better than the best member":
        yield "Add more members like these, and test the gain with compare_models."
    else:
        yield "Improve the members themselves, and test the change with compare_models."
    if classifier and found["n_members"] >= 20:
        yield (
            "For a faster model, at some cost in accuracy, use "
            "PrunedEnsembleClassifier."
        )


def advise(found: dict[str, Any]) -> list[str]:
    """At most three steps, the most specific first."""
    return list(islice(_suggestions(found), 3))
