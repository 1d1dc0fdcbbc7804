"""Collect the labels and scores of a fitted model and its members."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from .._data.predictions import MemberScores, Predictions
from .._data.task import TASKS
from .._losses.scorers import OutputsByMethod
from .._utils.validation import Array
from ._combining_rules import (
    MeanScore,
    ModelRule,
    Rule,
    Vote,
    explains,
    flat,
    same_numbers,
    vote_or_mean,
)
from ._discovery import ask_members
from ._libraries.ensembles import pool_of
from ._libraries.wrappers import look_inside
from ._member import Member
from ._outputs import MemberOutputs, make_outputs
from ._pool import Pool, own_pool
from ._subsets import OutOfFoldRule, respond


def ask_model(
    model: Any, X: Any, y: Any, wanted: Collection[str], missing: str, oob: bool = False
) -> MemberOutputs:
    """The labels of a model and its members, with the `wanted` kinds of score."""
    if isinstance(model, Mapping | list | tuple | Pool) and (pool := pool_of(model)):
        model = replace(pool, missing=missing)
    outputs = combined = ask_members(model, X, y, "auto", oob)
    scores = {}
    for response, task in TASKS.items():
        if (table := combined._answers).task == task:
            scores = dict(table.scores or {response: MemberScores.of_all(table.y_pred)})
            outputs = ask_members(model, X, y, "predict", oob)
    answers = _as_labels(outputs)
    if outputs.kind == "classifier":
        for response in set(wanted) - set(scores):
            if fetched := _member_scores(model, X, y, outputs, response):
                scores[response] = fetched
        proba = scores.get("predict_proba")
        # A blend takes the margins of the members that have no probabilities.
        lacks = "predict_proba" in wanted and not (proba and proba.available.all())
        lacks &= "decision_function" not in {*wanted, *scores}
        if lacks and (
            fetched := _member_scores(model, X, y, outputs, "decision_function")
        ):
            scores["decision_function"] = fetched
    answers = replace(answers, scores=scores)

    responses = combined._model_rule.responses
    if hasattr(model, "predict") and not (oob or isinstance(model, Pool)):
        responses = _model_responses(model, X, outputs, wanted)
    model_rule = replace(combined._model_rule, responses=responses)
    rules = {"predict": model_rule.rule}
    if outputs.kind != "separate outputs":
        means = {}
        if outputs.kind == "classifier":
            means = _mean_scores(answers, outputs.classes, model_rule.rule, wanted)
        if responses is None:
            rules |= _assumed_rules(model, model_rule, means, wanted)
        else:
            rules, model_rule = _verified_rules(
                model, model_rule, means, wanted, answers
            )
    rule = OutOfFoldRule.of_one_model(rules, outputs.classes, len(answers.names))
    return make_outputs(
        answers,
        outputs.classes,
        replace(model_rule, rule=rule),
        target=outputs.target,
        kind=outputs.kind,
    )


def pool_with(model: Any, names: list[str]) -> Pool | None:
    """Find the members with these names, in the model or in a step before it."""
    inside = look_inside(model)
    parts = [*inside.steps, inside.model]
    for i in reversed(range(len(parts))):
        is_last = i == len(inside.steps)
        pool = pool_of(parts[i]) if is_last else own_pool(parts[i])
        if pool is not None and set(names) <= set(pool.names):
            if pool.names != names:
                pool = pool.subset([pool.names.index(name) for name in names])
            return replace(pool, steps=parts[:i] + pool.steps)
    return None


def _as_labels(outputs: MemberOutputs) -> Predictions:
    """The answers as labels; a user's own method may always give probabilities."""
    answers = outputs._answers
    if answers.y_pred.ndim == 2:
        return answers
    if outputs.classes is None:
        raise ValueError(
            "MemberOutputs holds probabilities but no classes. Pass classes, in the "
            "order of the probability columns."
        )
    labels = outputs.classes[answers.y_pred.argmax(axis=2)]
    return replace(answers, y_pred=labels, task="labels")


def _member_scores(
    model: Any, X: Any, y: Any, outputs: MemberOutputs, response: str
) -> MemberScores | None:
    assert outputs.classes is not None
    if (pool := pool_with(model, outputs.names)) is not None:
        scores = pool.scores(X, response, outputs.classes, some=True)
        return scores if scores.available.any() else None
    with suppress(ValueError):  # raised if the members lack this method
        values = np.asarray(ask_members(model, X, y, response).y_pred)
        # A user's own method may give its labels whatever it is asked for.
        is_flat = response == "decision_function" and len(outputs.classes) == 2
        is_other = values.ndim == 3 or not np.array_equal(values, outputs.y_pred)
        if values.ndim == (2 if is_flat else 3) and is_other:
            return MemberScores.of_all(values)
    return None


def _model_responses(
    model: Any, X: Any, outputs: MemberOutputs, wanted: Collection[str]
) -> OutputsByMethod:
    responses = {"predict": flat(model.predict(X))}
    is_separate = outputs.kind == "separate outputs"
    for response in (r for r in wanted if hasattr(model, r)):
        # Some models have a method that their inner estimators do not support.
        with suppress(AttributeError, ValueError):
            if is_separate and outputs._answers.task == "bits":
                scores = getattr(model, response)(X)
                if isinstance(scores, list):
                    scores = np.column_stack([output[:, -1] for output in scores])
                responses[response] = scores
            elif not is_separate and outputs.classes is not None:
                whole = Member("model", model)
                responses[response] = whole.scores(
                    X, response, outputs.classes, fill=True
                )
    return responses


def _mean_scores(
    answers: Predictions, classes: Array | None, rule: Rule, wanted: Collection[str]
) -> dict[str, Rule]:
    """The mean of each kind of score that all members have, weighted as in `rule`."""
    weights = getattr(rule, "weights", np.ones(len(answers.names)))
    return {
        response: vote_or_mean(scores, classes, weights, response, rule.answered)
        for response in wanted
        if (scores := answers.scores_of_all(response)) is not None
    }


def _assumed_rules(
    model: Any, model_rule: ModelRule, means: dict[str, Rule], wanted: Collection[str]
) -> dict[str, Rule]:
    """A rule for each kind of score, when no prediction is there to verify it."""
    rule, rules = model_rule.rule, {}
    for response in wanted:
        if response == "predict_proba":
            has_own = isinstance(rule, MeanScore) or model_rule.origin != "table"
            rules[response] = rule if has_own else means.get(response, rule)
        elif hasattr(model, response) and response in means:
            rules[response] = means[response]
    return rules


def _verified_rules(
    model: Any,
    model_rule: ModelRule,
    means: dict[str, Rule],
    wanted: Collection[str],
    answers: Predictions,
) -> tuple[dict[str, Rule], ModelRule]:
    """For each of the model's responses, the rule that reproduces it.

    If some response has none, the model's rule counts as learned.
    """
    rule, responses = model_rule.rule, dict(model_rule.responses or {})
    everyone = np.arange(len(answers.names))
    rules, total = {"predict": rule}, rule.total(everyone)
    holds = explains(rule, total, responses["predict"], slice(None))
    for response in responses.keys() & wanted:
        rules[response], mean = rule, means.get(response)
        if not _reproduces(rule, total, response, responses[response]):
            rules[response] = mean or rule
            holds &= mean is not None and _reproduces(
                mean, mean.total(everyone), response, responses[response]
            )
    origin = "fixed" if model_rule.origin == "table" else model_rule.origin
    origin = origin if holds else "learned"
    lacks = "predict_proba" in wanted and not hasattr(model, "predict_proba")
    if lacks and isinstance(rule, Vote) and origin != "learned":
        rules["predict_proba"] = rule
        responses |= respond(rule, total, "predict_proba")
    return rules, replace(model_rule, origin=origin, responses=responses)


def _reproduces(rule: Rule, total: Array, response: str, theirs: Array) -> bool:
    ours = respond(rule, total, response).get(response)
    if ours is None:
        return False
    if response == "decision_function":  # a sum of margins ranks as their mean does
        ours, theirs = (s / (np.abs(s).max() or 1) for s in (ours, theirs))
    return same_numbers(ours, theirs)
