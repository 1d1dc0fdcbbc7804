"""Everything that takes a table reads it alike, in every form that users hold.

The functions and estimators are found in the public API, so a new one is tested too.
"""

import inspect
from functools import cache
from io import BytesIO

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.base import is_regressor
from sklearn.utils import get_tags

from skdiversity import ensemble, inspection, metrics
from skdiversity.ensemble._combiner import TableCombiner

NAMES, CLASSES = ["d", "a__x", "c", "b"], np.array(["ant", "bee", "cat"], object)
OTHER_ORDER = [2, 0, 3, 1]
rng = np.random.default_rng(0)
CODES = rng.integers(3, size=150)
LOGITS = rng.normal(size=(150, 4, 3))
LOGITS += np.eye(3)[CODES][:, None] * np.array([3, 2, 1.5, 0.5])[:, None]
NUMBERS = rng.normal(size=150)
#: For each kind of table, the clean array and y.
CLEAN = {
    "labels": (CLASSES[LOGITS.argmax(axis=2)], CLASSES[CODES]),
    "numbers": (NUMBERS[:, None] + rng.normal(size=(150, 4)) * [1, 2, 1, 3], NUMBERS),
    "probabilities": (softmax(LOGITS, axis=2), CLASSES[CODES]),
}


def as_dict(table, names, order, part=np.asarray):
    return {names[i]: part(table[:, i]) for i in order}


def as_flat(table, order, classes=(0, 1, 2), name="{}__{}".format):
    return {name(NAMES[i], CLASSES[k]): table[:, i, k] for i in order for k in classes}


def as_frames(table, order, frame, columns=CLASSES):
    """Each member's frame has the classes in an order of its own, but most agree."""
    turns = [[0, 1, 2], [2, 0, 1], [0, 1, 2], [0, 1, 2]]
    return {
        NAMES[i]: frame({columns[k]: table[:, i, k] for k in turns[i]}) for i in order
    }


def untidy(table):
    table = table.copy()
    table[::4, 1], table[::5, 2] = table[::4, 1] + " ", [*map(str.upper, table[::5, 2])]
    return table


def from_parquet(frame):
    """Its columns are backed by Arrow, in several chunks."""
    file = BytesIO(frame.to_parquet(row_group_size=60))
    return pd.read_parquet(file, dtype_backend="pyarrow")


def as_lists(columns):
    return {name: list(column) for name, column in columns.items()}


IDS = {
    "strings": NAMES,
    "worker ids": [42, 7, 1000, 3],
    "positions": [0, 1, 2, 3],
    "floats": [0.5, 0.1, 1.0, 2.5],
    "tuples": [("gpt", 4), ("gpt", 3), ("other", 1), ("small", 2)],
    "mixed": ["a", 1, 2.5, None],
}
# From a clean table and an order of the members to a form. Those without names come
# last, and are never reordered.
NAMED_2D = {
    **{f"dict, {k}": lambda t, o, n=n: as_dict(t, n, o) for k, n in IDS.items()},
    **{
        f"pandas, {k}": lambda t, o, n=n: pd.DataFrame(
            t[:, o], columns=pd.Index([n[i] for i in o])
        )
        for k, n in IDS.items()
    },
    "dict of series": lambda t, o: as_dict(t, NAMES, o, pd.Series),
    "dict of lists": lambda t, o: as_dict(t, NAMES, o, list),
    "nullable": lambda t, o: pd.DataFrame(as_dict(t, NAMES, o)).convert_dtypes(),
    "polars": lambda t, o: pl.DataFrame(as_lists(as_dict(t, NAMES, o))),
    "pyarrow": lambda t, o: pa.table(as_lists(as_dict(t, NAMES, o))),
    "pandas on arrow": lambda t, o: pd.DataFrame(as_dict(t, NAMES, o)).convert_dtypes(
        dtype_backend="pyarrow"
    ),
    "categorical": lambda t, o: pd.DataFrame(as_dict(t, NAMES, o)).astype("category"),
    "arrow dictionary": lambda t, o: pa.table(
        as_dict(t, NAMES, o, lambda column: pa.array(column).dictionary_encode())
    ),
}
ONLY_TEXT = {
    "polars categorical": lambda t, o: NAMED_2D["polars"](t, o).cast(pl.Categorical),
    "polars enum": lambda t, o: NAMED_2D["polars"](t, o).cast(pl.Enum(list(CLASSES))),
    "string dtype": lambda t, o: pd.DataFrame(as_dict(t, NAMES, o), dtype="string"),
    "categories from parquet": lambda t, o: from_parquet(NAMED_2D["categorical"](t, o)),
    "case and spaces": lambda t, o: as_dict(untidy(t), NAMES, o),
}
NAMED_3D = {
    **{f"dict, {k}": lambda t, o, n=n: as_dict(t, n, o) for k, n in IDS.items()},
    "flat pandas": lambda t, o: pd.DataFrame(as_flat(t, o)),
    "flat, classes turned": lambda t, o: pd.DataFrame(
        as_flat(t, o, np.roll([0, 1, 2], o[0] + 2))
    ),
    "flat polars": lambda t, o: pl.DataFrame(as_flat(t, o)),
    "flat dict": as_flat,
    "MultiIndex": lambda t, o: pd.DataFrame(
        as_flat(t, o, (2, 1, 0), lambda *pair: pair)
    ),
    "dict of frames": lambda t, o: as_frames(t, o, pd.DataFrame),
    "dict of polars frames": lambda t, o: as_frames(t, o, pl.DataFrame),
    "dict of numbered frames": lambda t, o: as_frames(t, o, pd.DataFrame, [0, 1, 2]),
    "dict of other frames": lambda t, o: as_frames(t, o, pd.DataFrame, ["p", "q", "r"]),
}
UNNAMED = {
    "lists": lambda t, _: t.tolist(),
    "Fortran": lambda t, _: np.asfortranarray(t),
    "masked": lambda t, _: np.ma.array(t),
    "flat array": lambda t, _: t.reshape(len(t), -1),
}
FORMS = {
    kind: (NAMED_3D if kind == "probabilities" else NAMED_2D) | UNNAMED
    for kind in CLEAN
}
FORMS["labels"] |= ONLY_TEXT
FORMS["probabilities"]["members first"] = lambda t, _: t.swapaxes(0, 1)
#: What `diversity_samples` must be told, since one row would not show it.
STATED = {
    "members first": {"layout": "members_first"},
    "flat array": {"layout": "member_class", "labels": range(3)},
}
MEASURE = {
    "labels": "q",
    "numbers": "residual_correlation",
    "probabilities": "symmetric_kl",
}


def public(*modules):
    return [getattr(module, name) for module in modules for name in module.__all__]


def takes_a_table(function):
    return callable(function) and "y_pred" in inspect.signature(function).parameters


FUNCTIONS = {
    function.__qualname__: function
    for item in public(metrics, inspection)
    for function in (
        [getattr(item, m, None) for m in ("from_predictions", "update")]
        if inspect.isclass(item)
        else [item]
    )
    if takes_a_table(function)
}
ESTIMATORS = {
    item.__name__: item
    for item in public(ensemble)
    if inspect.isclass(item) and issubclass(item, TableCombiner)
}


def make(estimator):
    """Create the estimator with defaults, around a panel if it wraps a combiner."""
    wraps = "combiner" in inspect.signature(estimator).parameters
    return estimator(ensemble.PanelCombiner()) if wraps else estimator()


def kind_of(estimator):
    if is_regressor(make(estimator)):
        return "numbers"
    return (
        "labels"
        if get_tags(make(estimator)).input_tags.categorical
        else "probabilities"
    )


def call(name, kind, table, y):
    """A function's result as numbers. A report is asked only for its losses."""
    function = FUNCTIONS[name]
    parameters = inspect.signature(function).parameters
    options = {"random_state": 0, "n_permutations": 19, "measure": MEASURE[kind]}
    options["loss"] = {"labels": "zero_one", "numbers": "squared"}.get(kind, "log")
    if name == "independence_test" and kind == "probabilities":
        options["measure"] = "q"
    if name == "diversity_samples":
        options["measure"] = "variance" if kind == "numbers" else "predictive_entropy"
    options = {key: value for key, value in options.items() if key in parameters}
    if kind == "numbers" and "measure" not in options:
        options |= {key: 2 for key in ("delta", "n_bins") if key in parameters}
    if name == "PairwiseCounts.update":
        counts = metrics.PairwiseCounts(delta=2 if kind == "numbers" else None)
        return function(counts, y, table).pairwise("q")
    if "y_true" not in parameters:
        return function(table, **options)
    if name.startswith("DiversityReport"):
        quick = {"remedies": False, "n_permutations": 19, "method": "plugin"}
        findings = function(y, table, **quick).to_dict()
        parts = [findings["ensemble"], *findings["members"]]
        return [part["loss"]["value"] for part in parts]
    result = function(y, table, **options)
    numbers = "matrix", "kappa", "statistic", "diversity"
    return next((getattr(result, n) for n in numbers if hasattr(result, n)), result)


def answer(model, table):
    methods = "predict_proba", "predict", "transform"
    return next(getattr(model, m) for m in methods if hasattr(model, m))(table)


def assert_same(found, expected):
    if np.asarray(expected).dtype.kind == "f":
        assert_allclose(found, expected, rtol=1e-6, atol=1e-9)
    else:
        assert_array_equal(found, expected)


@cache
def clean_result(name, kind):
    table, y = CLEAN[kind]
    if name in ESTIMATORS:
        return answer(make(ESTIMATORS[name]).fit(table, y), table)
    return call(name, kind, table, y)


KINDS = [(name, kind_of(estimator)) for name, estimator in ESTIMATORS.items()] + [
    (name, kind)
    for name in FUNCTIONS
    for kind in CLEAN
    # Without y, nothing says which class a column is for.
    if (name, kind) != ("mutual_information_outputs", "probabilities")
]


def test_the_api_is_searched():
    assert {"diversity_score", "DiversityReport.from_predictions"} < set(FUNCTIONS)
    assert {"PanelCombiner", "ProbabilityBlender", "DiversitySelector"} < set(
        ESTIMATORS
    )


@pytest.fixture(autouse=True)
def no_drawing(monkeypatch):
    for display in inspection.KappaErrorDisplay, inspection.PairwiseDiversityDisplay:
        monkeypatch.setattr(display, "plot", lambda self, *args, **kwargs: self)


@pytest.mark.filterwarnings("ignore::skdiversity.metrics.SaturationWarning")
@pytest.mark.parametrize(
    ("name", "kind", "form"),
    [(name, kind, form) for name, kind in KINDS for form in FORMS[kind]],
)
def test_every_form_gives_the_clean_result(name, kind, form):
    (table, y), shape = CLEAN[kind], FORMS[kind][form]
    given = shape(table, range(4))
    if name == "diversity_samples" and kind == "probabilities" and form in STATED:
        options = {"measure": "predictive_entropy", **STATED[form]}
        return assert_same(FUNCTIONS[name](given, **options), clean_result(name, kind))
    if name in FUNCTIONS:
        return assert_same(call(name, kind, given, y), clean_result(name, kind))
    model = make(ESTIMATORS[name]).fit(given, y)
    for order in range(4), OTHER_ORDER:
        assert_same(answer(model, shape(table, order)), clean_result(name, kind))


def indexed(kind):
    """A table whose columns have their rows in different orders, and y in another."""
    ids = [f"id{i}" for i in range(150)]
    table = {k: v.set_axis(ids) for k, v in by_member(kind).items()}
    table["c"] = table["c"].sort_index()
    return table, pd.Series(CLEAN[kind][1], ids)[::-1]


@pytest.mark.parametrize(("name", "kind"), KINDS)
def test_rows_are_matched_by_label(name, kind):
    table, y = indexed(kind)
    if name in FUNCTIONS:
        return assert_same(call(name, kind, table, y), clean_result(name, kind))
    model = make(ESTIMATORS[name]).fit(table, y)
    assert_same(answer(model, table), clean_result(name, kind))
    if hasattr(model, "score"):
        assert model.score(table, y) == model.score(table, CLEAN[kind][1])


def by_member(kind):
    """A dict with a pandas object for each member."""
    part = pd.DataFrame if kind == "probabilities" else pd.Series
    return as_dict(CLEAN[kind][0], NAMES, range(4), part)


def with_column(kind, name, values):
    table = CLEAN[kind][0]
    columns = as_flat(table, range(4)) if table.ndim == 3 else by_member(kind)
    return pd.DataFrame(columns | {name: values})


def with_gap(kind):
    table = CLEAN[kind][0].copy()
    table[7] = None if kind == "labels" else np.nan
    return table


def with_header(kind):
    table = CLEAN[kind][0].copy()
    table[70] = NAMES
    return pd.DataFrame(table, columns=NAMES)


def respelt(spell):
    table = CLEAN["labels"][0].copy()
    table[:60] = np.vectorize(spell)(table[:60])
    return table


# A fault, from the kind of table; and the words with which it is refused.
FAULTS = {
    "shuffled index": (
        lambda kind: {
            k: v[::-1] if k == "d" else v for k, v in by_member(kind).items()
        },
        "same index in different orders",
    ),
    "gap": (with_gap, r"\[7, 0.* is (nan|None).*missing=.skip"),
    "row numbers": (lambda kind: with_column(kind, "id", np.arange(150) * 3), "'id'"),
    "folds": (lambda kind: with_column(kind, "fold", np.arange(150) % 5), "'fold'"),
    "brackets": (lambda _: respelt("({})".format), r"'\(ant\)'"),
    "marker": (lambda _: respelt(lambda _: "N/A"), "'N/A'.*NaN or None"),
    "header": (with_header, "repeats the names"),
    "title": (lambda kind: with_column(kind, "Unnamed: 4", None), "had no name"),
}
ONLY_LABELS = "brackets", "marker", "header"


@pytest.mark.parametrize(
    ("name", "kind", "fault"),
    [
        (name, kind, fault)
        for name, kind in KINDS
        for fault in FAULTS
        if kind == "labels" or fault not in ONLY_LABELS
        # Without y no answer is strange, and a combiner learns what each one means.
        if fault not in ("brackets", "marker")
        or name not in (*ESTIMATORS, "mutual_information_outputs", "diversity_samples")
        if fault != "gap"
        or name not in ESTIMATORS
        or make(ESTIMATORS[name]).missing == "raise"
    ],
)
def test_every_fault_is_named_at_fit_and_at_predict(name, kind, fault):
    (clean, y), (spoil, words) = CLEAN[kind], FAULTS[fault]
    table = spoil(kind)
    calls = [lambda: call(name, kind, table, y)]
    if name in ESTIMATORS:
        model = make(ESTIMATORS[name])
        calls = [lambda: model.fit(table, y)]
        if not isinstance(table, pd.DataFrame):  # at predict, spare columns are ignored
            fitted_on = by_member(kind) if isinstance(table, dict) else clean
            calls.append(lambda: answer(model.fit(fitted_on, y), table))
    for each in calls:
        with pytest.raises(ValueError, match=words):
            each()


@pytest.mark.parametrize("name", ESTIMATORS)
def test_other_names_are_refused_unless_they_are_positions(name):
    kind = kind_of(ESTIMATORS[name])
    table, y = CLEAN[kind]
    model = make(ESTIMATORS[name]).fit(as_dict(table, IDS["worker ids"], range(4)), y)
    numbered = as_dict(table, range(4), range(4))
    assert_same(answer(model, numbered), clean_result(name, kind))
    with pytest.raises(ValueError, match="lacks the columns 42"):
        answer(model, as_dict(table, [43, 7, 1000, 3], range(4)))
    as_text = as_dict(table, list(map(str, IDS["worker ids"])), OTHER_ORDER)
    assert_same(answer(model, as_text), clean_result(name, kind))
