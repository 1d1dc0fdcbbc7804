"""All that the report needs of one fitted model on one set of samples."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._losses.scorers import Responses
from .._utils.validation import Array
from ._libraries.ensembles import pool_of
from ._libraries.wrappers import look_inside
from ._member import Member
from ._member_outputs import read
from ._outputs import TASKS, MemberOutputs, flat
from ._pool import Pool
from ._responses import respond
from ._rules import MeanScore, Rule, Vote, explains, same_numbers, vote_or_mean


@dataclass
class Reading:
    #: The members' own answers, and the scores of those that have them.
    said: MemberOutputs
    scores: dict[str, tuple[Array, Array]]
    #: The model's own results, if there is a model, and the rule that gives each.
    whole: Responses | None
    rules: dict[str, Rule]
    origin: str


def pool_with(model: Any, names: list[str]) -> Pool | None:
    """The members of these names, in the model or in a step before it."""
    inside = look_inside(model)
    parts = [*inside.steps, inside.model]
    for i in reversed(range(len(parts))):
        is_last = i == len(inside.steps)
        pool = pool_of(parts[i]) if is_last else getattr(parts[i], "_pool", None)
        if pool is not None and set(names) <= set(pool.names):
            if pool.names != names:
                pool = pool.subset([pool.names.index(name) for name in names])
            return replace(pool, steps=parts[:i] + pool.steps)
    return None


def _member_scores(
    model: Any, X: Any, y: Any, said: MemberOutputs, response: str
) -> tuple[Array, Array] | None:
    assert said.classes is not None
    if (pool := pool_with(model, said.names)) is not None:
        scores, has = pool.scores(X, response, said.classes, some=True)
        return (scores, has) if has.any() else None
    with suppress(ValueError):  # how a model says that its members lack the response
        outputs = read(model, X, y, response)
        scores = np.asarray(outputs.y_pred)
        # A user's own method may give its labels whatever it is asked for.
        is_flat = response == "decision_function" and len(said.classes) == 2
        if scores.ndim == 3 - is_flat and not np.array_equal(scores, said.y_pred):
            return scores, np.ones(len(said.names), dtype=bool)
    return None


def _own_results(
    model: Any, X: Any, said: MemberOutputs, wanted: Collection[str]
) -> Responses:
    whole = {"predict": flat(model.predict(X))}
    for response in (r for r in wanted if hasattr(model, r)):
        # Some models offer a method that their parts cannot serve.
        with suppress(AttributeError, ValueError):
            if said.kind == "separate outputs" and said._task == "bits":
                scores = getattr(model, response)(X)
                if isinstance(scores, list):
                    scores = np.column_stack([output[:, -1] for output in scores])
                whole[response] = scores
            elif said.kind != "separate outputs" and said.classes is not None:
                own = Member("model", model)
                whole[response] = own.scores(X, response, said.classes, fill=True)
    return whole


def _gives(rule: Rule, total: Array, response: str, own: Array) -> bool:
    ours = respond(rule, total, response).get(response)
    if ours is None:
        return False
    if response == "decision_function":  # a sum of margins ranks as their mean does
        ours, own = (scores / (np.abs(scores).max() or 1) for scores in (ours, own))
    return same_numbers(ours, own)


def examine(
    model: Any, X: Any, y: Any, wanted: Collection[str], missing: str, oob: bool = False
) -> Reading:
    """Ask the model and its members for labels, and for the `wanted` scores."""
    if isinstance(model, Mapping | list | tuple | Pool) and (pool := pool_of(model)):
        model = replace(pool, missing=missing)
    said = combined = read(model, X, y, "auto", oob)
    rule, everyone = combined._rule, np.arange(len(combined.names))
    scores = {}
    for response, task in TASKS.items():
        if combined._find_task() == task:
            scores[response] = np.asarray(combined.y_pred), everyone >= 0
            said = read(model, X, y, "predict", oob)
    if said.y_pred.ndim == 3:
        said = _most_probable(said)
    means = {}
    if said.kind == "classifier":
        for response in wanted:
            found = scores.get(response) or _member_scores(model, X, y, said, response)
            if found is not None:
                scores[response] = found
            if found is not None and found[1].all():
                weights = getattr(rule, "weights", np.ones(len(everyone)))
                means[response] = vote_or_mean(
                    found[0], said.classes, weights, response, rule.answered
                )
    reading = Reading(said, scores, None, {"predict": rule}, combined.origin)
    if hasattr(model, "predict") and not (oob or isinstance(model, Pool)):
        reading.whole = _own_results(model, X, said, wanted)
    elif own := combined._own_responses():
        reading.whole = dict(own)
    _find_rules(reading, means, wanted, model)
    return reading


def _most_probable(outputs: MemberOutputs) -> MemberOutputs:
    """For a user's own method that gives probabilities whatever it is asked for."""
    if outputs.classes is None:
        raise ValueError("MemberOutputs of probabilities need their classes.")
    labels = outputs.classes[outputs.y_pred.argmax(axis=2)]
    return MemberOutputs(outputs.y_true, labels, outputs.names, outputs.classes)


def _find_rules(
    reading: Reading, means: dict[str, Rule], wanted: Collection[str], model: Any
) -> None:
    """Give each of the model's responses the rule that reproduces it, if one does."""
    rules, whole = reading.rules, reading.whole
    rule, everyone = rules["predict"], np.arange(len(reading.said.names))
    if reading.said.kind == "separate outputs":
        return
    if whole is None:
        for response in wanted:
            has_own = isinstance(rule, MeanScore) or reading.origin != "table"
            if response == "predict_proba":
                rules[response] = rule if has_own else means.get(response, rule)
            elif hasattr(model, response) and response in means:
                rules[response] = means[response]
        return
    total = rule.total(everyone)
    holds = explains(rule, total, whole["predict"], slice(None))
    for response in whole.keys() & wanted:
        rules[response], mean = rule, means.get(response)
        if not _gives(rule, total, response, whole[response]):
            rules[response] = mean or rule
            holds &= mean is not None and _gives(
                mean, mean.total(everyone), response, whole[response]
            )
    if not holds:
        reading.origin = "learned"
    elif reading.origin == "table":
        reading.origin = "fixed"
    lacks = "predict_proba" in wanted and not hasattr(model, "predict_proba")
    if lacks and isinstance(rule, Vote) and reading.origin != "learned":
        rules["predict_proba"] = rule
        whole |= respond(rule, total, "predict_proba")
