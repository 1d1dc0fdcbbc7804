"""The lines that apply a remedy, in the names of the report's own arguments."""

import textwrap
from collections.abc import Mapping, Sequence
from numbers import Integral
from os import PathLike, fspath
from typing import Any

from ...._utils.rendering import WIDTH
from ....ensemble._blend.blended import BlendedClassifier
from ....members._libraries.ensembles import separate_members
from ....members._named_estimators import is_pair
from ....members._one_by_one import OneByOne
from ....members._outputs import MemberOutputs, NotAnEnsemble
from ..findings.new_members import free_name
from ..findings.remedies import Advice
from ..findings.types import Options


def code_for(advice: Advice, options: Options, outputs: MemberOutputs) -> str:
    """Lines that define `better` from `model, X, y`, or from `y_pred, y_true`."""
    if advice.method is not None:
        return _threshold_of_model(advice, options, outputs)
    params, name = advice.combiner.get_params(), type(advice.combiner).__name__
    arguments = [_scoring(params["scoring"])]
    if params["strategy"] != "blend":
        arguments.append(f"strategy={params['strategy']!r}")
    if params["max_members"] is not None:
        arguments.append(f"max_members={params['max_members']}")
    if params["strategy"] == "blend" and params.get("convex") is True:
        arguments.append("convex=True")
    if advice.threshold is not None:
        arguments = ["strategy='average'", f"threshold={advice.threshold}"]
    if options.missing != "raise" and ("missing" in params or options.has_model):
        arguments.append(f"missing={options.missing!r}")
    if options.has_model:
        if name == "PanelCombiner":
            arguments.append("response='predict'")
        name = "BlendedRegressor" if outputs.classes is None else "BlendedClassifier"
        return _blend_of_model(name, _members_of(options), arguments, options)
    if outputs.table.answer_kind == "open":
        arguments[0] = "labels='open'"
    if name == "ProbabilityBlender":
        arguments += _layout_arguments(options, outputs)
    imports = [f"from skdiversity import {name}"]
    return _lines(imports, name, arguments, _data("y_pred, y_true", options))


def _scoring(scoring: Any) -> str:
    return f"scoring={scoring!r}" if isinstance(scoring, str) else "scoring=scoring"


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
    if "labels" in options.passed:
        arguments.append("labels=labels")
    return arguments


def _members_of(options: Options) -> str:
    """The model, as an expression that a blend takes."""
    model = options.model
    # In a list of pairs, a name must not pass for a parameter of the blend.
    names = (
        [item[0] for item in model if is_pair(item)]
        if isinstance(model, list | tuple)
        else []
    )
    taken = BlendedClassifier(None).get_params()
    return (
        "dict(model)"
        if any(name in taken or "__" in name for name in names)
        else "model"
    )


def _folds(options: Options, lines: list[str]) -> list[str]:
    """The arguments for the folds, seed and cache. It adds any `lines` they need."""
    folds = str(options.cv) if isinstance(options.cv, Integral) else "cv"
    if options.n_spent_folds is not None:
        folds = str(max(2, options.n_spent_folds))
        if options.splits is not None:
            lines.insert(0, "from sklearn.model_selection import TimeSeriesSplit")
            folds = f"TimeSeriesSplit({folds})"
        lines.append(
            "# Your cv was an iterator, and is used up. Pass its folds again in place "
            "of these."
        )
    arguments = [f"cv={folds}"]
    if options.seed is not None:
        arguments.append(f"random_state={options.seed}")
    if isinstance(options.memory, str | PathLike):
        arguments.append(f"memory={fspath(options.memory)!r}")
    elif options.memory is not None:
        arguments.append("memory=memory")
    return arguments


def _blend_of_model(
    name: str,
    members: str,
    arguments: list[str],
    options: Options,
    setup: Sequence[str] = (),
) -> str:
    """The lines for a blend of these `members`."""
    lines = [f"from skdiversity import {name}", *setup]
    if options.cv is None:
        lines.insert(0, "from sklearn.frozen import FrozenEstimator")
        members = f"FrozenEstimator({members})"
    else:
        arguments = [*arguments, *_folds(options, lines)]
    return _lines(lines, name, [members, *arguments], _data("X, y", options))


def _threshold_of_model(
    advice: Advice, options: Options, outputs: MemberOutputs
) -> str:
    """The model stays as it is, and scikit-learn's wrapper cuts its scores."""
    lines = ["from sklearn.model_selection import FixedThresholdClassifier"]
    arguments = ["model", f"threshold={advice.threshold}"]
    if advice.method != "predict_proba":
        arguments.append(f"response_method={advice.method!r}")
    data = "X, y"
    if options.cv is None:
        lines.insert(0, "from sklearn.frozen import FrozenEstimator")
        arguments[0] = "FrozenEstimator(model)"
    elif "sample_weight" in options.passed:
        data = "X, y, sample_weight=sample_weight"
    if outputs.table.n_left_out and options.missing != "raise":
        lines += ["import pandas as pd", "known = pd.notna(y)"]
        data = data.replace("X, y", "X[known], y[known]").replace(
            "=sample_weight", "=sample_weight[known]"
        )
    return _lines(lines, "FixedThresholdClassifier", arguments, data)


def _data(names: str, options: Options) -> str:
    keywords = [f"{k}={k}" for k in ("sample_weight", "groups") if k in options.passed]
    return ", ".join([names, *keywords])


def _lines(
    before: list[str],
    name: str,
    arguments: list[str],
    data: str,
    result: str = "better",
) -> str:
    listed, fit = ", ".join(arguments), f".fit({data})"
    call = f"{result} = {name}({listed}){fit}"
    if len(call) > WIDTH - 4:
        wrapped = textwrap.wrap(
            listed, WIDTH - 8, break_long_words=False, break_on_hyphens=False
        )
        call = "\n".join(
            [f"{result} = {name}(", *(f"    {line}" for line in wrapped), f"){fit}"]
        )
    return "\n".join([*before, call])


def _members_and(model: Any, name: str) -> str:
    """An expression for the model's members and the candidate."""
    candidate = f"candidates[{name!r}]"
    if isinstance(model, Mapping):
        members, names = "**model", list(map(str, model))
    elif separate_members(model) is None:
        members, names = "'model': model", ["model"]
    elif not isinstance(model, list | tuple):
        members, names = "**dict(model.estimators)", [n for n, _ in model.estimators]
    elif all(map(is_pair, model)):
        members, names = "**dict(model)", [n for n, _ in model]
    else:
        return f"[*model, {candidate}]"
    return f"{{{members}, {free_name(name, names)!r}: {candidate}}}"


def new_member_code(
    name: str, options: Options, is_regression: bool, scoring: Any
) -> str:
    """The lines for the blend of the model's members and this candidate."""
    members = f"members = {_members_and(options.model, name)}"
    return _with_candidates([members], options, is_regression, scoring)


def one_model_code(
    kept: Mapping[str, str | None], options: Options, is_regression: bool, scoring: Any
) -> str:
    """The lines for a blend. `kept` has each candidate's key; the model's is None."""
    keys = tuple(key for name, key in kept.items() if name == key)
    lines = [
        f"members = {{k: candidates[k] for k in {list(keys)}}}"
        if keys
        else "members = {}"
    ]
    lines += [
        f"members[{name!r}] = {'model' if key is None else f'candidates[{key!r}]'}"
        for name, key in kept.items()
        if name != key
    ]
    return _with_candidates(lines, options, is_regression, scoring)


def _with_candidates(
    members: list[str], options: Options, is_regression: bool, scoring: Any
) -> str:
    assert options.candidates is not None
    blend = "BlendedRegressor" if is_regression else "BlendedClassifier"
    arguments, imports = [_scoring(scoring)], blend
    if (seed := options.candidates.seed) is not None:
        task = "regression" if is_regression else "classification"
        made = f"candidates = make_candidates(X, {task!r}, random_state={seed})"
        members, imports = [made, *members], f"{blend}, make_candidates"
    if options.missing != "raise":
        arguments.append(f"missing={options.missing!r}")
    code = _blend_of_model(blend, "members", arguments, options, members)
    return code.replace(f"import {blend}", f"import {imports}")


def early_exit_code(options: Options, outputs: MemberOutputs) -> str | None:
    """Lines that define `cheaper`; None where no line gives this very ensemble."""
    if "weights" in options.passed or options.missing != "raise":
        return None
    if not options.has_model:
        table, arguments = outputs.table, ["strategy='average'"]
        name = "ProbabilityBlender" if table.scores else "PanelCombiner"
        if table.scores:
            arguments += _layout_arguments(options, outputs)
        return _lines(
            [f"from skdiversity import EarlyExitCombiner, {name}"],
            "EarlyExitCombiner",
            [f"{name}({', '.join(arguments)})"],
            _data("y_pred, y_true", options),
            "cheaper",
        )
    model, lines = _members_of(options), ["from skdiversity import EarlyExitClassifier"]
    is_fitted, arguments = options.cv is None or options.is_oob, []
    if is_fitted:
        lines.insert(0, "from sklearn.frozen import FrozenEstimator")
        model = f"FrozenEstimator({model})"
    else:
        arguments = _folds(options, lines)
    if isinstance(options.model, Mapping | list | tuple):
        lines = [
            line.replace("import Early", "import BlendedClassifier, Early")
            for line in lines
        ]
        vote = [model, "strategy='average'", "response='predict'", *arguments[:1]]
        lines.append(f"vote = BlendedClassifier({', '.join(vote)})")
        model = "vote"
    elif not _can_ask_one_by_one(options.model, is_fitted):
        return None
    return _lines(
        lines,
        "EarlyExitClassifier",
        [model, *arguments],
        _data("X, y", options),
        "cheaper",
    )


def _can_ask_one_by_one(model: Any, is_fitted: bool) -> bool:
    if not is_fitted:
        is_ours = type(model).__module__.startswith("skdiversity.")
        return is_ours or not hasattr(model, "member_outputs")
    try:
        OneByOne.of(model)
    except NotAnEnsemble:
        return False
    return True
