"""The lines that apply a remedy, in the names of the report's own arguments."""

import textwrap
from collections.abc import Sequence
from numbers import Integral

from ..._utils.rendering import WIDTH
from ...ensemble._blend.blended import BlendedClassifier
from ...members._named import is_pair
from ...members._outputs import MemberOutputs
from .findings.remedies import Advice
from .findings.types import Options


def code_for(advice: Advice, options: Options, outputs: MemberOutputs) -> str:
    """Lines that define `better` from `model, X, y`, or from `y_pred, y_true`."""
    if advice.method is not None:
        return _threshold_of_model(advice, options, outputs)
    params, name = advice.combiner.get_params(), type(advice.combiner).__name__
    scoring = params["scoring"]
    arguments = [
        f"scoring={scoring!r}" if isinstance(scoring, str) else "scoring=scoring"
    ]
    if params["strategy"] != "blend":
        arguments.append(f"strategy={params['strategy']!r}")
    if params["max_members"] is not None:
        arguments.append(f"max_members={params['max_members']}")
    if advice.threshold is not None:
        arguments = ["strategy='average'", f"threshold={advice.threshold}"]
    if options.missing != "raise" and ("missing" in params or options.has_model):
        arguments.append(f"missing={options.missing!r}")
    if options.has_model:
        if name == "PanelCombiner":
            arguments.append("response='predict'")
        name = "BlendedRegressor" if outputs.classes is None else "BlendedClassifier"
        return blend_of_model(name, members_of(options), arguments, options)
    layout = outputs.table.layout
    if name == "ProbabilityBlender" and layout is not None:
        if params["response"] != "predict_proba":
            arguments.append(f"response={params['response']!r}")
        if layout.columns.ndim == len(layout.shape) == 1:
            arguments.append("layout='member'")
        elif (
            layout.task == "margins"
            and layout.columns.ndim == 2
            and layout.keys is None
        ):
            arguments.append("layout='member_class'")
        if "labels" in options.passed:
            arguments.append("labels=labels")
    return _lines(
        [f"from skdiversity import {name}"],
        name,
        arguments,
        _data("y_pred, y_true", options),
    )


def members_of(options: Options) -> str:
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


def blend_of_model(
    name: str,
    members: str,
    arguments: list[str],
    options: Options,
    imports: Sequence[str] = (),
) -> str:
    """The lines for a blend of these `members`, with the report's folds and seed."""
    lines = [f"from skdiversity import {name}", *imports]
    if options.cv is None:
        lines.insert(0, "from sklearn.frozen import FrozenEstimator")
        members = f"FrozenEstimator({members})"
    elif isinstance(options.cv, Integral):
        arguments = [*arguments, f"cv={options.cv}"]
    elif options.n_spent_folds is None:
        arguments = [*arguments, "cv=cv"]
    else:
        folds = str(max(2, options.n_spent_folds))
        if options.splits is not None:
            lines.insert(0, "from sklearn.model_selection import TimeSeriesSplit")
            folds = f"TimeSeriesSplit({folds})"
        lines.append(
            "# Your cv was an iterator, and is used up. Pass its folds again in place "
            "of these."
        )
        arguments = [*arguments, f"cv={folds}"]
    seed = options.params.get("random_state")
    if options.cv is not None and isinstance(seed, Integral):
        arguments = [*arguments, f"random_state={seed}"]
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
    if outputs.table.n_left_out and options.missing != "raise":
        lines.append("# Fit it on the rows whose y is known.")
    if options.cv is None:
        lines.insert(0, "from sklearn.frozen import FrozenEstimator")
        arguments[0] = "FrozenEstimator(model)"
    elif "sample_weight" in options.passed:
        data = "X, y, sample_weight=sample_weight"
    return _lines(lines, "FixedThresholdClassifier", arguments, data)


def _data(names: str, options: Options) -> str:
    keywords = [f"{k}={k}" for k in ("sample_weight", "groups") if k in options.passed]
    return ", ".join([names, *keywords])


def _lines(before: list[str], name: str, arguments: list[str], data: str) -> str:
    listed, fit = ", ".join(arguments), f".fit({data})"
    call = f"better = {name}({listed}){fit}"
    if len(call) > WIDTH - 4:
        wrapped = textwrap.wrap(
            listed, WIDTH - 8, break_long_words=False, break_on_hyphens=False
        )
        call = "\n".join(
            [f"better = {name}(", *(f"    {line}" for line in wrapped), f"){fit}"]
        )
    return "\n".join([*before, call])
