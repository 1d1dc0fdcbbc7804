"""The outputs of a model, a member or a subset of members, ready for scoring."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._losses.formulas import eps_of
from .._losses.replay import RESPONSES
from .._losses.scorers import OutputsByMethod
from .._losses.ties import top_classes
from .._utils.validation import Array
from ._combining_rules import ByClass, MeanScore, Rule
from ._member import align
from ._outputs import MemberOutputs, with_rule


def _rounded(values: Array) -> Array:
    """Round off the last bits, which depend on the order of summation."""
    spread = values * (2**12 + 1)
    return spread - (spread - values)


def respond(rule: Rule, total: Array, response: str) -> OutputsByMethod:
    """A dict with one response of a rule; empty if the rule lacks that response."""
    if response == "predict":
        if not isinstance(rule, ByClass):
            return {response: rule.decide(total)}
        tied = top_classes(rule.support(total))
        return {response: rule.classes[tied.argmax(axis=1)], "tied": tied}
    scores = rule.proba(total) if response == "predict_proba" else rule.margins(total)
    if scores is None:
        return {}
    uneven = np.ptp(getattr(rule, "weights", 0))
    return {response: _rounded(scores) if uneven else scores}


@dataclass
class FoldRules:
    """One fitted model's rules, for its own samples, classes and members."""

    #: The rule that gives each response.
    rules: dict[str, Rule]
    classes: Array | None
    #: Each pooled member's position in this model, or -1.
    members: Array

    def _respond(self, totals: Iterable[Array]) -> OutputsByMethod:
        by_rule = dict(zip(map(id, self._distinct), totals))
        responses: OutputsByMethod = {}
        for response, rule in self.rules.items():
            responses |= respond(rule, by_rule[id(rule)], response)
        return responses

    @property
    def _distinct(self) -> list[Rule]:
        return list({id(rule): rule for rule in self.rules.values()}.values())

    def only(self, responses: Collection[str]) -> "FoldRules":
        return replace(
            self, rules={k: v for k, v in self.rules.items() if k in responses}
        )

    def of(self, members: Array) -> OutputsByMethod:
        positions = self.members[members]
        return self._respond(
            rule.total(positions[positions >= 0]) for rule in self._distinct
        )

    def without_each(self) -> Iterator[OutputsByMethod]:
        each = (rule.without_each(self.members) for rule in self._distinct)
        return map(self._respond, zip(*each))


@dataclass
class OutOfFoldRule(Rule):
    """The rules of one model, or of one for each fold."""

    parts: Sequence[FoldRules]
    classes: Array | None
    #: The positions of the table's rows among the concatenated rows of the parts.
    order: Array | slice

    @classmethod
    def of_one_model(
        cls, rules: dict[str, Rule], classes: Array | None, n_members: int
    ) -> "OutOfFoldRule":
        return cls(
            [FoldRules(rules, classes, np.arange(n_members))], classes, slice(None)
        )

    @property
    def description(self) -> str:
        rules = self.parts[0].rules
        labels = rules["predict"].description
        scores = rules.get("predict_proba", rules["predict"]).description
        return labels if scores == labels else f"{labels}, and for scores the {scores}"

    def predict(self, members: Array) -> Array:
        return self.join([part.of(members) for part in self.parts])["predict"]

    def join(self, each: Sequence[OutputsByMethod]) -> OutputsByMethod:
        """The responses that all parts have, over all rows and classes."""
        joined = {}
        for key in (
            key for key in each[0] if all(key in responses for responses in each)
        ):
            blocks = [responses[key] for responses in each]
            if key != "predict" and self.classes is not None:
                blocks = [
                    align(block, part.classes, self.classes, key)
                    for block, part in zip(blocks, self.parts)
                    if part.classes is not None
                ]
            joined[key] = end_to_end(blocks, self.order)
        if "tied" in joined and joined["tied"].sum() == len(joined["tied"]):
            del joined["tied"]
        return joined


def end_to_end(blocks: Sequence[Array], order: Array | slice) -> Array:
    return (blocks[0] if len(blocks) == 1 else np.concatenate(blocks))[order]


def _rule_of(outputs: MemberOutputs) -> OutOfFoldRule:
    rule = outputs._model_rule.rule
    if isinstance(rule, OutOfFoldRule):
        return rule
    rules = dict.fromkeys(("predict", "predict_proba", "decision_function"), rule)
    return OutOfFoldRule.of_one_model(rules, outputs.classes, len(outputs.names))


def combined_response(outputs: MemberOutputs) -> str:
    """The members' method that the rule for labels combines; "predict" in a vote."""
    rule = _rule_of(outputs).parts[0].rules["predict"]
    if not isinstance(rule, MeanScore):
        return "predict"
    return "predict_proba" if rule.are_probabilities else "decision_function"


def of_members(
    outputs: MemberOutputs,
    positions: Sequence[int] | Array,
    responses: Collection[str] = RESPONSES,
) -> OutputsByMethod:
    """Combine some members, for each of the `responses` that the rule supports.

    If any row is tied, the key "tied" holds a mask of each row's top classes. In a row
    without answers, all classes are tied, or the predicted number is NaN.
    """
    rule, chosen = _rule_of(outputs), np.asarray(positions, dtype=np.intp)
    return rule.join([part.only(responses).of(chosen) for part in rule.parts])


def without_each(
    outputs: MemberOutputs, responses: Collection[str] = RESPONSES
) -> Iterator[OutputsByMethod]:
    """`of_members` for all members but the first, all but the second, and so on."""
    rule = _rule_of(outputs)
    return map(
        rule.join, zip(*(part.only(responses).without_each() for part in rule.parts))
    )


def of_model(outputs: MemberOutputs) -> OutputsByMethod:
    """The model's own results; where there is no model, the rule's."""
    responses = outputs._model_rule.responses
    return dict(responses or of_members(outputs, np.arange(len(outputs.names))))


def answering_as(outputs: MemberOutputs, member: int) -> MemberOutputs:
    """A copy in which the model's results are those of one member."""
    own = of_member(outputs, member)
    return with_rule(outputs, replace(outputs._model_rule, responses=own))


def of_member(outputs: MemberOutputs, member: int) -> OutputsByMethod:
    """One member's own outputs, with placeholders where it gave no answer."""
    return {"predict": outputs.table.answers()[:, member]} | {
        response: values[:, member].astype(
            "f4" if is_single[member] else values.dtype, copy=False
        )
        for response, (values, available, is_single) in (
            outputs.table.scores or {}
        ).items()
        if available[member]
    }


def precision_of(outputs: MemberOutputs) -> float:
    """The log loss's clipping threshold, from the precision of the probabilities."""
    if (
        proba := (outputs._model_rule.responses or {}).get("predict_proba")
    ) is not None:
        return eps_of(proba)
    scores = (outputs.table.scores or {}).get("predict_proba")
    return float(np.finfo("f4").eps) if scores and scores.is_single.all() else 0.0
