"""The lines that apply a remedy, in the names of the report's own arguments."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import compress
from numbers import Integral
from os import PathLike, fspath
from textwrap import TextWrapper
from typing import Any

from ...._utils.rendering import WIDTH
from ....ensemble._blend.blended import BlendedClassifier
from ....members._libraries.ensembles import separate_members
from ....members._named_estimators import is_pair
from ....members._one_by_one import OneByOne
from ....members._outputs import MemberOutputs, NotAnEnsemble
from ..findings.new_members import free_name
from ..findings.remedy_folds import Trial
from ..options import Options
from .formatting import names_of

_WRAPPER = TextWrapper(WIDTH - 8, break_long_words=False, break_on_hyphens=False)


@dataclass
class _Script:
    """Imports and other lines, which end in one call of ``fit``."""

    options: Options
    imports: dict[str, set[str]] = field(default_factory=dict)
    lines: list[str] = field(default_factory=list)

    def use(self, name: str, module: str = "skdiversity") -> str:
        self.imports.setdefault(module, set()).add(name)
        return name

    def frozen(self, model: str) -> str:
        return f"{self.use('FrozenEstimator', 'sklearn.frozen')}({model})"

    def folds(self) -> list[str]:
        """The arguments for the folds, the seed and the cache."""
        options = self.options
        folds = str(options.cv) if isinstance(options.cv, Integral) else "cv"
        if isinstance(options.cv, Iterator):
            self.lines.append("# Your cv was an iterator. Pass its folds again as cv.")
            folds = str(max(2, len(options.splits or options.model_splits)))
            if options.splits is not None:
                splitter = self.use("TimeSeriesSplit", "sklearn.model_selection")
                folds = f"{splitter}({folds})"
        if folds == "cv":
            self.lines.append("# cv is the splitter that you passed to the report.")
        arguments = [f"cv={folds}"]
        if options.seed is not None:
            arguments.append(f"random_state={options.seed}")
        if isinstance(options.memory, str | PathLike):
            arguments.append(f"memory={fspath(options.memory)!r}")
        elif options.memory is not None:
            arguments.append("memory=memory")
        return arguments

    def fit(self, result: str, name: str, arguments: list[str], data: str = "") -> str:
        """The whole text. By default the call fits on the report's own data."""
        passed = [k for k in ("sample_weight", "groups") if k in self.options.passed]
        names = "X, y" if self.options.has_model else "y_pred, y_true"
        data = data or ", ".join([names, *(f"{k}={k}" for k in passed)])
        listed = ", ".join(arguments)
        if len(f"{result} = {name}({listed}).fit({data})") > WIDTH - 4:
            lines = _WRAPPER.wrap(listed)
            listed = "".join(f"\n    {line}" for line in lines) + "\n"
        imports = [
            f"from {module} import {', '.join(sorted(self.imports[module]))}"
            for module in sorted(self.imports, key=lambda m: (m == "skdiversity", m))
        ]
        call = f"{result} = {name}({listed}).fit({data})"
        return "\n".join([*imports, *self.lines, call])


def remedy_code(
    trial: Trial, combiner: Any, options: Options, outputs: MemberOutputs
) -> str:
    """Lines that define `better`. `combiner` has the arguments of all the blends."""
    script, params = _Script(options), combiner.get_params() | trial.params
    if params.get("method") is not None:
        return _threshold_of_model(script, params, outputs)
    scoring, is_blend = params["scoring"], params["strategy"] == "blend"
    arguments = [
        f"scoring={scoring!r}" if isinstance(scoring, str) else "scoring=scoring"
    ]
    if trial.name == "threshold":
        arguments = ["strategy='average'", f"threshold={params['threshold']}"]
    elif not is_blend:
        arguments.append(f"strategy={params['strategy']!r}")
    elif params.get("convex") is True:
        arguments.append("convex=True")
    if params["max_members"] is not None and not options.is_one_model:
        arguments.append(f"max_members={params['max_members']}")
    if params["costs"] is not None:
        who = names_of(list(compress(outputs.names, params["costs"])))
        script.lines.append(f"# A cost of 1 leaves out {who}: no better than chance.")
        arguments += [f"costs={params['costs'] + [0] * bool(trial.added)}", "budget=0"]
    if options.missing != "raise" and ("missing" in params or options.has_model):
        arguments.append(f"missing={options.missing!r}")
    name = type(combiner).__name__
    if not options.has_model:
        if outputs.table.answer_kind == "open":
            arguments[0] = "labels='open'"
        if name == "ProbabilityBlender":
            arguments += _layout_arguments(options, outputs)
        return script.fit("better", script.use(name), arguments)
    if trial.added or options.is_one_model:
        members = _with_candidates(script, trial, outputs)
    else:
        members = _members_of(options.model)
        arguments += ["response='predict'"] * (name == "PanelCombiner")
    name = "BlendedRegressor" if outputs.classes is None else "BlendedClassifier"
    if options.cv is None:
        members = script.frozen(members)
        script.lines.append("# X and y must be samples that the model has not seen.")
    else:
        arguments += script.folds()
    return script.fit("better", script.use(name), [members, *arguments])


def _layout_arguments(options: Options, outputs: MemberOutputs) -> list[str]:
    """What a `ProbabilityBlender` needs to read the table as the report did."""
    layout, arguments = outputs.table.layout, []
    if layout is None:
        return []
    if layout.task == "margins":
        arguments.append("response='decision_function'")
    if layout.columns.ndim == len(layout.shape) == 1:
        arguments.append("layout='member'")
    elif layout.task == "margins" and layout.columns.ndim == 2 and layout.keys is None:
        arguments.append("layout='member_class'")
    return arguments + ["labels=labels"] * ("labels" in options.passed)


def _members_of(model: Any) -> str:
    """The model, as an expression that a blend takes."""
    # In a list of pairs, a name must not pass for a parameter of the blend.
    pairs = filter(is_pair, model) if isinstance(model, list | tuple) else ()
    taken = BlendedClassifier(None).get_params()
    return "dict(model)" if any(n in taken or "__" in n for n, _ in pairs) else "model"


def _threshold_of_model(script: _Script, params: Any, outputs: MemberOutputs) -> str:
    """The model stays as it is, and scikit-learn's wrapper cuts its scores."""
    options, rows = script.options, ""
    model = script.frozen("model") if options.cv is None else "model"
    arguments = [model, f"threshold={params['threshold']}"]
    if params["method"] != "predict_proba":
        arguments.append(f"response_method={params['method']!r}")
    if outputs.table.n_left_out and options.missing != "raise":
        script.lines, rows = [f"known = {script.use('notna', 'pandas')}(y)"], "[known]"
    data = f"X{rows}, y{rows}"
    if options.cv is not None and "sample_weight" in options.passed:
        data += f", sample_weight=sample_weight{rows}"
    name = script.use("FixedThresholdClassifier", "sklearn.model_selection")
    return script.fit("better", name, arguments, data)


def _with_candidates(script: _Script, trial: Trial, outputs: MemberOutputs) -> str:
    """Add the lines that define `members`, of which some are candidates."""
    model, candidates = script.options.model, script.options.candidates
    assert candidates is not None
    if candidates.seed is not None:
        task = "regression" if outputs.classes is None else "classification"
        arguments = f"X, {task!r}, random_state={candidates.seed}"
        script.lines.append(
            f"candidates = {script.use('make_candidates')}({arguments})"
        )
    else:
        script.lines.append("# candidates is the dict that you passed to the report.")
    keys = {
        free_name(key, ["model"]): f"candidates[{key!r}]" for key in candidates.tables
    }
    added = f"{trial.kept[-1]!r}: candidates[{trial.added!r}]"
    if trial.added is None:
        items = (f"{name!r}: {keys.get(name, 'model')}" for name in trial.kept)
        script.lines += ["members = {", *(f"    {item}," for item in items), "}"]
    elif separate_members(model) is None:
        script.lines.append(f"members = {{'model': model, {added}}}")
    elif not isinstance(model, list | tuple) or all(map(is_pair, model)):
        pairs = (
            "model" if isinstance(model, Mapping | list | tuple) else "model.estimators"
        )
        script.lines.append(f"members = {{**dict({pairs}), {added}}}")
    else:
        script.lines.append(f"members = [*model, candidates[{trial.added!r}]]")
    return "members"


def early_exit_code(options: Options, outputs: MemberOutputs) -> str | None:
    """Lines that define `cheaper`; None where no line gives this very ensemble."""
    script, arguments = _Script(options), ["strategy='average'"]
    if "weights" in options.passed or options.missing != "raise":
        return None
    if not options.has_model:
        name = "ProbabilityBlender" if outputs.table.scores else "PanelCombiner"
        arguments += _layout_arguments(options, outputs) * bool(outputs.table.scores)
        vote = f"{script.use(name)}({', '.join(arguments)})"
        return script.fit("cheaper", script.use("EarlyExitCombiner"), [vote])
    model = _members_of(options.model)
    folds = [] if options.is_fitted else script.folds()
    model = script.frozen(model) if options.is_fitted else model
    if isinstance(options.model, Mapping | list | tuple):
        listed = ", ".join([model, *arguments, "response='predict'", *folds[:1]])
        script.lines.append(f"vote = {script.use('BlendedClassifier')}({listed})")
        model = "vote"
    elif not _can_ask_one_by_one(options.model, options.is_fitted):
        return None
    return script.fit("cheaper", script.use("EarlyExitClassifier"), [model, *folds])


def _can_ask_one_by_one(model: Any, is_fitted: bool) -> bool:
    if not is_fitted:
        is_ours = type(model).__module__.startswith("skdiversity.")
        return is_ours or not hasattr(model, "member_outputs")
    try:
        OneByOne.of(model)
    except NotAnEnsemble:
        return False
    return True
