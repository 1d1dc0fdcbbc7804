"""Load pickles from older versions. No other file refers to an old name.

A pickle finds a class by its module and name, so each removed module is registered as a
stub that holds its classes. `Versioned` then runs one upgrade for each later format.

Formats 1 to 3 stored no number, so their upgrades check the state for what is left to
do.
"""

import sys
from dataclasses import replace
from datetime import timezone
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from ._data.answer_log import AnswerLog
from ._data.columns.kinds import ColumnKind
from ._data.layout import Layout
from ._data.task import TASKS
from ._utils.arrays import column_names
from ._utils.persistence import UPGRADES, Versioned
from ._utils.rendering import Block, Lead, to_text
from .ecoc import ECOCMonolithicClassifier, ECOCParallelClassifier
from .ecoc._base import BaseECOC
from .ensemble import (
    BKSClassifier,
    BlendedClassifier,
    BlendedRegressor,
    BlendedSearchCV,
    DiversitySelector,
    PanelCombiner,
    ProbabilityBlender,
    PrunedEnsembleClassifier,
)
from .ensemble._blend.base import Blender
from .ensemble._candidates.bounded import BoundedRegressor
from .ensemble._candidates.column_features import Levels, Scale
from .ensemble._candidates.encoded import ModelInput
from .ensemble._candidates.encoding import ColumnEncoder
from .ensemble._candidates.wide import WideReduction
from .ensemble._combiner import TableCombiner
from .inspection import DiversityReport
from .inspection._report.findings.types import no_findings
from .members import MemberOutputs
from .members._combining_rules import ModelRule
from .members._fit_cache import FitsMembers
from .metrics import Measure, PairwiseCounts
from .metrics._counts import Binned
from .metrics._registry import MEASURES
from .model_selection._scorer import DiversityScorer

#: Maps old paths to current ones, both relative to ``skdiversity``.
MOVED = {
    "_data.answers.Answers": "_data.answers.SparseAnswers",
    "ensemble._bks_classifier.BKSClassifier": "ensemble.BKSClassifier",
    "ensemble._blend_input.Layout": "_data.layout.Layout",
    "ensemble._blend_linear.Linear": "ensemble._blend.regression.LinearBlend",
    "ensemble._blend_members.Columns": "ensemble._blend.members.SomeMembers",
    "ensemble._blend_pools.Average": "ensemble._blend.probabilities.Average",
    "ensemble._blend_pools.Pools": "ensemble._blend.probabilities.ProbabilityBlend",
    "ensemble._blended.BlendedClassifier": "ensemble.BlendedClassifier",
    "ensemble._blended.BlendedRegressor": "ensemble.BlendedRegressor",
    "ensemble._blender.ProbabilityBlender": "ensemble.ProbabilityBlender",
    "ensemble._blender.RegressionBlender": "ensemble.RegressionBlender",
    "ensemble._candidates.BoundedClassifier": (
        "ensemble._candidates.bounded.BoundedClassifier"
    ),
    "ensemble._candidates.BoundedRegressor": (
        "ensemble._candidates.bounded.BoundedRegressor"
    ),
    "ensemble._candidates.RBFFeatures": "ensemble._candidates.features.RBFFeatures",
    "ensemble._candidates.encoding.RBFFeatures": (
        "ensemble._candidates.features.RBFFeatures"
    ),
    "ensemble._candidates.TableEncoder": "_migrations.TableEncoder",
    "ensemble._candidates.encoding.TableEncoder": "_migrations.TableEncoder",
    "ensemble._genome.EvolvedNetwork": "ensemble.EvolvedNetwork",
    "ensemble._panel_model.PanelModel": "ensemble._panel.model.PanelModel",
    "ensemble._pruned.PrunedEnsembleClassifier": "ensemble.PrunedEnsembleClassifier",
    "ensemble._selector.DiversitySelector": "ensemble.DiversitySelector",
    "ensemble._smoother.Smoother": "ensemble._bks.smoother.Smoother",
    "members._ensembles.InputCheck": "members._libraries.ensembles.InputCheck",
    "members._ensembles._CalibratedCopy": "members._libraries.ensembles.CalibratedCopy",
    "members._read._inverse": "members._discovery._inverse",
    "members._wrappers.HandedOn": "members._libraries.wrappers.HandedOn",
    "metrics._predictions.Predictions": "_data.predictions.Predictions",
}


#: Modules that moved whole, in the same form.
MOVED_MODULES = {
    "ensemble._blend.search": "ensemble._search.search",
    "ensemble._blend.search_scorers": "ensemble._search.scorers",
    "members._member_outputs": "members._discovery",
    "members._rules": "members._combining_rules",
}


class TableEncoder(Versioned):
    """The encoder of each candidate up to format 4. It is upgraded to two steps."""


def install() -> None:
    """Make every old path importable, and register the upgrades with `Versioned`."""
    for old_path, new_path in MOVED_MODULES.items():
        sys.modules[f"skdiversity.{old_path}"] = import_module(
            f"skdiversity.{new_path}"
        )
    for old_path, new_path in MOVED.items():
        old_module, _, old_name = f"skdiversity.{old_path}".rpartition(".")
        new_module, _, new_name = f"skdiversity.{new_path}".rpartition(".")
        stub = sys.modules.setdefault(old_module, ModuleType(old_module))
        setattr(stub, old_name, getattr(import_module(new_module), new_name))
    UPGRADES.update(
        {1: _to_format_2, 2: _to_format_3, 3: _to_format_4, 4: _to_format_5}
    )


def _add(item: Any, **defaults: Any) -> None:
    """Give an object the attributes that it lacks."""
    vars(item).update(defaults | vars(item))


def _to_format_2(item: Any) -> None:
    state = vars(item)
    if isinstance(item, DiversitySelector) and "_seen" in state:
        truth, *rest = state["_seen"]
        state["_seen"] = truth.reshape(-1, 1), *rest
        _add(item, _gaps=(None, None))
    if isinstance(item, PairwiseCounts):
        _add(item, missing="raise")


def _to_format_3(item: Any) -> None:
    state = vars(item)
    if isinstance(item, TableCombiner) and "n_features_in_" in state:
        _add_layout(item)
    if isinstance(item, BlendedClassifier | BlendedRegressor):
        _add(item, missing="raise")
    if isinstance(item, BlendedClassifier | ProbabilityBlender | PanelCombiner):
        _add(item, threshold=None)
    if isinstance(item, PanelCombiner) and "_model" in state:
        _add(item, _is_open=False)
    if isinstance(item, DiversitySelector) and "_seen" in state:
        _add(item, _labels=None)
    if isinstance(item, DiversityReport):
        _add(item, pair_correlation=item.correlation)
        if "is_regression" in state["_findings"]:
            state["_findings"] = _completed(state["_findings"])
    if isinstance(item, MemberOutputs) and "_model_rule" not in state:
        _join_rule(item)


def _completed(stored: Any) -> dict[str, Any]:
    """The findings of formats 1 and 2, with a default for each key that they lack."""
    old = stored["dependence"]
    size = old.get("answers_per_sample", stored["n_members"])
    defaults: dict[str, Any] = {
        "summary": "",
        "scoring": None,
        "source": "table",
        "answer_kind": "classes",
        "failed_candidates": {},
        "failures": {
            "share": None,
            "rows": [],
            "slices": [],
            "index": None,
            "loss": "",
        },
        "early_exit": None,
        "early_exit_code": None,
        "n_left_out": 0,
        "n_groups": None,
        "n_blocks": None,
        "all_identical": False,
        "no_better_than_chance": [],
        "suspected_leaks": [],
        "notes": [],
        "remedies": [],
        "outcome": "not asked",
        "blend_curve": [],
        "code": None,
        "ensemble": dict.fromkeys(
            ["limit", "enough_members", "constant_loss", "gain_over_constant"]
        ),
        "chance": {"within_classes": not stored["is_regression"]},
        "dependence": {
            "effective_members": None,
            "answers_per_sample": size,
            "score_correlation": None,
            "n_samples_of_I_E": old["n_samples"],
            "worth": old.get("effective_members"),
            "worth_basis": "residuals" if stored["is_regression"] else "errors",
            "worth_correlation": old["correlation"],
            "worth_of": size,
        },
    }
    parts = "ensemble", "chance", "dependence"
    findings = defaults | stored | {key: defaults[key] | stored[key] for key in parts}
    of_a_remedy = dict.fromkeys(["gain_over_threshold", "threshold", "added"])
    return findings | {"remedies": [of_a_remedy | r for r in findings["remedies"]]}


def _add_layout(combiner: Any) -> None:
    """Rebuild a combiner's `Layout`. Formats 1 and 2 had none, or an older one."""
    state, task = vars(combiner), combiner._task
    stored = vars(state["_layout"]) if "_layout" in state else {}
    if "task" in stored:
        return
    size, names = state["n_features_in_"], state.get("feature_names_in_")
    keys = None if names is None else tuple(names)
    labels = combiner.classes_ if task in TASKS.values() else None
    if labels is not None and stored["order"] is not None:
        labels = labels[np.argsort(stored["order"])]
    state["_layout"] = Layout(
        task,
        stored.get("names", list(keys or column_names(None, size))),
        stored.get("shape", (size,)),
        stored.get("columns", np.arange(size)),
        labels,
        keys,
    )


def _join_rule(outputs: Any) -> None:
    """Rebuild the `ModelRule` and the table, which formats 1 and 2 stored in parts."""
    state = vars(outputs)
    stored = state.pop
    rule = ModelRule(
        stored("_rule"),
        stored("_rule_is_own"),
        stored("origin", "table"),
        stored("_whole", None),
    )
    predict = stored("_predict", None)
    state["_model_rule"] = rule if predict is None else rule.learned(predict())
    task, failed = stored("_task", None), stored("_failed", None)
    if task is not None or failed is not None:
        answers = outputs._answers
        asked = answers.asked if failed is None else answers.asked | failed
        state["_answers"] = replace(answers, task=task or answers.task, asked=asked)


#: Notes in old reports about misread input, which is now read correctly or refused.
_OLD_DOUBTS = {
    "other labels": "Some answers seem to be in other labels than the truth.",
    "row order": "Two indexes differ in order, and rows were matched by position.",
    "other class": "The probabilities seem to be those of the other class.",
    "row numbers": "A column that seems to number the rows was read as a member.",
    "gap marker": "A value that seems to mean no answer was read as an answer.",
    "empty cells": "The empty cells of a sparse table were read as the answer 0.",
    "open answers": "The answers seem to differ by item, but were not read as open.",
    "constant truth": "The truth is constant, and the answers may be marks.",
    "two values": "The truth has two values, but the table was read as a regression.",
    "training samples": "These seem to be the model's training samples.",
}


def _to_format_4(item: Any) -> None:
    state = vars(item)
    if isinstance(item, DiversityReport):
        findings = state["_findings"]
        doubts = [_OLD_DOUBTS[n] for n in findings["notes"] if n in _OLD_DOUBTS]
        ensemble = {"beats_constant": False, **findings["ensemble"]}
        state["_findings"] = {**findings, "ensemble": ensemble, "stored_doubts": doubts}
        if level := findings["dependence"].get("level"):
            added = {"ordinal_alpha": None, "are_real": level == "interval"}
            state["_findings"]["dependence"] = added | findings["dependence"]
    if isinstance(item, TableEncoder):
        fitted = {"means_": {}, "dates_": [], "svd_mean_": 0.0}
        _add(item, most_levels=30, **(fitted if "levels_" in state else {}))
    if isinstance(item, BoundedRegressor):
        _add(item, log=False, **({"log_range_": None} if "mean_" in state else {}))
    if isinstance(item, AnswerLog):
        _add(item, _order=None)
    if isinstance(item, PanelCombiner) and "_model" in state:
        _add(item, _vote_weights=None, _keeps_to_answers=False)
    if isinstance(item, DiversitySelector) and "_seen" in state:
        _add(item, _method="heldout")
    if isinstance(item, DiversityScorer):
        state["_measures"] = list(map(_with_old_defaults, state["_measures"]))
        _add(item, _is_auto=False, _group_request=False, _gives_size=False)
    if isinstance(item, FitsMembers | BlendedSearchCV):
        _add(item, memory=None)
    if isinstance(item, BlendedSearchCV) and "blender_" in state:
        names = list(state["cv_results_"])
        first = next(n for n in names if n.startswith("mean_test_"))[
            len("mean_test_") :
        ]
        _add(item, _key=item.refit if f"mean_test_{item.refit}" in names else first)
    if isinstance(item, BlendedClassifier | BlendedRegressor):
        _add(item, verbose=False)
    if isinstance(item, Blender | PanelCombiner):
        state.pop("random_state", None)
    if isinstance(item, BKSClassifier) and "_members" in state:
        state["_pool"] = state.pop("_members")._pool
    if isinstance(item, BaseECOC) and "code_book_" in state:
        _add(item, _auto=None)
    if isinstance(item, ECOCMonolithicClassifier | ECOCParallelClassifier):
        _add(item, scale=False, **({"_scaler": None} if "_stack" in state else {}))


def _with_old_defaults(measure: Measure) -> Measure:
    """Restore the old default method: "heldout" for I_E and I_SE, else "plugin"."""
    if (
        MEASURES.get(measure.name) is not measure
        or "method" not in measure.parameters()
    ):
        return measure
    assert measure.whole is not None
    if measure.name in ("I_E", "I_SE"):
        return replace(measure, whole=partial(measure.whole, method="heldout"))
    return replace(measure, whole=partial(_plugin, measure.name))


def _plugin(
    name: str, data: Binned, *, diagonal: bool = False, normalize: str | None = None
) -> float:
    """Compute I_O or an index with the plug-in estimate, as old scorers did."""
    options = {} if name == "I_O" else {"diagonal": diagonal}
    function = MEASURES[name].function(pairwise=False)
    return function(data, method="plugin", normalize=normalize, **options)


def _to_format_5(item: Any) -> None:
    state = vars(item)
    if isinstance(item, Blender | BlendedClassifier | BlendedRegressor):
        _add(item, convex="auto")
        blender = state.get("blender_", item)
        if (rule := getattr(blender, "_rule", None)) is not None:
            is_mean = rule.weights.min() >= 0 and np.isclose(rule.weights.sum(), 1)
            is_bare = not hasattr(rule, "bias") and not getattr(rule, "intercept", 0)
            _add(item, convex_=bool(is_mean and is_bare))
        elif "blender_" in state:
            _add(item, convex_=False)
    if isinstance(item, BlendedSearchCV) and "best_estimator_" in state:
        _add(item, _best=state["best_estimator_"])
    if isinstance(item, PrunedEnsembleClassifier):
        state.pop("estimators_", None)
    if isinstance(item, DiversityReport):
        _upgrade_report(item)
    if isinstance(item, BoundedRegressor):
        _add(item, poisson=False, **({"floor_": -np.inf} if "mean_" in state else {}))
    if isinstance(item, TableEncoder):
        options = {key: state[key] for key in ("squash", "keep_wide", "most_levels")}
        steps = [("columns", _column_encoder(state)), ("input", ModelInput(**options))]
        item.__class__, item.__dict__ = Pipeline, vars(Pipeline(steps))


def _column_encoder(old: dict[str, Any]) -> ColumnEncoder:
    """An encoder that gives the features of a `TableEncoder` with this state."""
    new = ColumnEncoder(task="auto")
    if "levels_" not in old:
        return new
    new.n_features_in_ = size = old["n_features_in_"]
    new.keys_ = list(old.get("feature_names_in_", range(size)))
    # Dates with a time zone were read in UTC.
    kinds = dict.fromkeys(old["dates_"], ColumnKind("date", zone=timezone.utc))
    kinds |= dict.fromkeys(old["levels_"], ColumnKind("category"))
    new.kinds_ = [kinds.get(i, ColumnKind("number")) for i in range(size)]
    new.scales_ = {i: Scale(*values) for i, values in old["ranges_"].items()}
    new.levels_, new.texts_, new.wide_ = {}, {}, None
    for i, common in old["levels_"].items():
        levels, means = old["means_"].get(i, (common, None))
        numbers = {level: n for n, level in enumerate(levels.tolist())}
        new.levels_[i] = Levels(numbers, len(common), means)
    if (scale := old["wide_scale_"]) is not None and old["svd_"] is None:
        new.wide_ = WideReduction(scale, True, np.zeros((size, 0)), np.zeros(0))
    elif scale is not None:
        parts = old["svd_"].components_.T, np.asarray(old["svd_mean_"])
        new.wide_ = WideReduction(scale, False, *(p / old["svd_scale_"] for p in parts))
    return new


class ReportWithStoredText(DiversityReport):
    """An old report with sentences that no current finding corresponds to."""

    _stored_text: list[str]

    def details(self) -> str:
        return f"{super().details()}\n{to_text('', list(map(Lead, self._stored_text)))}"

    def _content(self) -> tuple[str, list[Block]]:
        title, blocks = super()._content()
        return title, [*map(Lead, self._stored_text), *blocks]


def _upgrade_report(report: Any) -> None:
    """Convert the three smaller layouts of findings, up to format 4, to the current."""
    old = dict(report._findings)
    new: Any = no_findings([row["name"] for row in old["members"]])
    if old["kind"] == "no truth":
        old["agreement"] = old["dependence"]
    for key in "ensemble", "dependence", "failures":
        old[key] = new[key] | old.get(key, {})
    blank_rows = zip(new["members"], old["members"])
    old["members"] = [blank | row for blank, row in blank_rows]
    if old["kind"] == "one model":
        for row in old["members"]:
            row["loss"] = row["loss"] or dict.fromkeys(["value", "low", "high"])
    of_a_remedy = dict.fromkeys(
        ["gain_over_threshold", "threshold", "added", "seconds"]
    )
    old["remedies"] = [of_a_remedy | remedy for remedy in old["remedies"]]
    part, failures, loss = old["dependence"], old["failures"], old.get("loss", "")
    part["by_class"] = [{"n_samples_of_I_E": 0} | row for row in part["by_class"]]
    part["needs_delta"] = part["why_not"] == "they need a delta"
    failures["is_rate"] = failures["loss"] in ("error", "members' error")
    key = loss[len("1 - ") :] if loss.startswith("1 - ") else f"neg_{loss}"
    defaults = {"error rate": None, "mean squared error": None, "negated score": ""}
    old["score_key"] = old.get("scoring") or defaults.get(loss, key)
    text = old.pop("stored_doubts", [])
    text = text and [" ".join(["The figures here may be wrong.", *text])]
    if not old["summary"]:  # format 1 had only sentences of advice
        text += old["advice"]
    report._findings = new | old
    if text:
        report.__class__, report._stored_text = ReportWithStoredText, text
