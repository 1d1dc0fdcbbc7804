"""A row gets the same result alone and in any batch, and is accepted in both.

The estimators are found in the public API, so a new one is tested too.
"""

import inspect
from dataclasses import dataclass, field
from functools import cache
from io import StringIO
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import softmax
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import skdiversity as sk
from skdiversity.metrics import diversity_samples

pytestmark = [
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
    pytest.mark.filterwarnings("ignore:In X, .* often answered"),  # a drift warning
]

# The first rows are for fit. The later ones start with those that are awkward alone.
N_FIT, N_ODD, N = 150, 8, 180
FIT, NEW = np.arange(N_FIT), np.arange(N_FIT, N)
rng = np.random.default_rng(0)
CODES = rng.integers(3, size=N)
LOGITS = rng.normal(size=(N, 4, 3)) + 2 * np.eye(3)[CODES][:, None]
VOTES, PROBA = LOGITS.argmax(axis=2), softmax(LOGITS, axis=2)
NUMBERS = rng.poisson(3, N) + 0.0
GAPS = (rng.random((N, 4)) < 0.2) & (np.arange(4) != np.arange(N)[:, None] % 4)
GAPS[N_FIT : N_FIT + N_ODD] = False
GAPS[N_FIT + N_ODD - 1], GAPS[N_FIT + N_ODD - 2, 1:] = True, True
NAMES, WORDS = list("ABCD"), np.array(list("ABC"), object)


def starting_with(table, *rows):
    """A copy whose first new rows are these."""
    table = table.copy()
    table[N_FIT : N_FIT + len(rows)] = rows
    return table


def with_gaps(table, gap=np.nan):
    return np.where(GAPS.reshape(GAPS.shape + (1,) * (table.ndim - 2)), gap, table)


TEXT = starting_with(
    WORDS[VOTES],
    NAMES,
    ["a", " A", "b", "B "],
    ["new", "New", "New", "other"],
    ["new", "new", "NEW", "None"],
)
DIGITS = np.array(["1", "02", "unsure"], object)
VERDICTS = np.array(["True", "False", "unsure"], object)
OPEN = starting_with(
    np.char.add("town ", (VOTES + 3 * np.arange(N)[:, None]).astype(str)).astype(
        object
    ),
    ["Rome", "rome", "Paris", "Oslo"],
    ["rome", "rome", "Rome", "Paris"],
    ["Rome", "Rome", " rome", "Rome"],
    ["93", "93", "7", "0.5"],
)
WHOLE = starting_with(VOTES, [0, 0, 0, 0], [0, 1, 1, 0], [7, 7, 8, 9])
FROM_ONE = with_gaps(VOTES + 1, 0)
FROM_ONE[N_FIT + N_ODD - 2, 0] = 7
SECOND = starting_with(
    PROBA[:, :, 1], [0.1, 0.9, 0.1, 0.9], [0, 1, 1, 0], [0.25] * 4, [0, 0, 0, 0]
)
SCORES = starting_with(PROBA, np.eye(3)[[0, 1, 1, 2]], PROBA[0].round(2))
MASKED = starting_with(LOGITS, LOGITS[0] + [0, -np.inf, 0], PROBA[0], LOGITS[0].round())
REAL = starting_with(
    NUMBERS[:, None] + LOGITS[:, :, 0], [3, -1, -1, -1], [0, 0, 0, 0], [0, 2, 5, 0]
)
# Rounding to two decimals takes the sum of many classes far from 1.
MANY = starting_with(
    softmax(rng.normal(size=(N, 4, 12)) + np.eye(12)[np.arange(N) % 12, None], axis=2),
    np.full((4, 12), 0.08),
)
FLAT_NAMES = [f"{member}__{label}" for member in NAMES for label in range(3)]


def as_lists(table):
    return table.tolist()


def as_dict(table):
    return dict(zip(NAMES, table.swapaxes(0, 1)))


def as_frame(table):
    """With the types that these rows alone would get."""
    return pd.DataFrame(table.tolist(), columns=NAMES)


def as_categories(table):
    return as_frame(table).astype("Int64").astype(object).astype("category")


def as_polars(table):
    return pl.DataFrame({name: list(column) for name, column in as_dict(table).items()})


def as_csv(table):
    text = as_frame(table).to_csv(index=False)
    return pd.read_csv(StringIO(text), keep_default_na=False, na_values=[""])


def as_flat(table):
    return table.reshape(len(table), -1)


def as_named_flat(table):
    return pd.DataFrame(as_flat(table), columns=FLAT_NAMES)


def as_sparse(table):
    """The zeros of a row that starts with 7 are stored, and the others are not."""
    rows, members = np.nonzero((table != 0) | (table[:, :1] == 7))
    return sparse.csr_array((table[rows, members], (rows, members)), table.shape)


def as_log(table):
    """Only a row with no answer at all keeps its gaps. "new" is given by a newcomer."""
    is_gap = pd.isna(table)
    rows, members = np.nonzero(~is_gap | is_gap.all(axis=1, keepdims=True))
    answers = table[rows, members]
    ids = np.where([answer == "new" for answer in answers], members + 4, members)
    return sk.AnswerLog(rows, ids, answers.tolist())


@dataclass
class Table:
    kind: str
    values: np.ndarray
    y: np.ndarray
    container: Any = np.asarray
    #: What `diversity_samples` must be told, since it has no y.
    stated: dict = field(default_factory=dict)

    def rows(self, rows):
        return self.container(self.values[rows])


def in_each(name, kind, values, y, *containers):
    return {f"{name}, {c.__name__}": Table(kind, values, y, c) for c in containers}


WIDE = np.asarray, as_lists, as_dict, as_frame
IS_SECOND, FEATURES = CODES == 1, as_flat(LOGITS)[:, :4].round(1)
TABLES = {
    **in_each("text", "labels", with_gaps(TEXT, None), WORDS[CODES],
              *WIDE, as_polars, as_csv, as_log),
    **in_each("blanks", "labels", with_gaps(TEXT, ""), WORDS[CODES], as_lists),
    **in_each("digits as text", "text in a CSV", with_gaps(DIGITS[VOTES], None),
              DIGITS[CODES], as_csv),
    **in_each("booleans as text", "text in a CSV", with_gaps(VERDICTS[VOTES], None),
              VERDICTS[CODES], as_csv),
    **in_each("whole", "labels", with_gaps(WHOLE), CODES,
              np.asarray, as_csv, as_categories, as_log),
    **in_each("booleans", "labels", with_gaps(VOTES == 1, None), IS_SECOND, as_frame),
    "sparse zeros": Table("labels", WHOLE, CODES, as_sparse, {"labels": range(10)}),
    "sparse gaps": Table("labels", FROM_ONE, CODES + 1, as_sparse,
                         {"labels": [1, 2, 3]}),
    **in_each("open", "open", with_gaps(OPEN, None), OPEN[np.arange(N), 0],
              np.asarray, as_polars, as_log),
    **in_each("sums", "open", with_gaps(WHOLE / 2), CODES / 2, as_lists, as_log),
    **in_each("second class", "probabilities", with_gaps(SECOND), IS_SECOND, *WIDE),
    "sparse probabilities": Table("probabilities", SECOND, IS_SECOND, as_sparse),
    **in_each("all classes", "probabilities", with_gaps(SCORES), CODES,
              np.asarray, as_lists, as_dict, as_named_flat),
    "flat": Table("probabilities", with_gaps(SCORES), CODES, as_flat,
                  {"layout": "member_class", "labels": range(3)}),
    "members first": Table("probabilities", SCORES, CODES, lambda t: t.swapaxes(0, 1),
                           {"layout": "members_first"}),
    "many classes": Table("probabilities", MANY, np.arange(N) % 12),
    **in_each("logits", "margins", with_gaps(MASKED), CODES, np.asarray, as_named_flat),
    **in_each("margins", "margins", with_gaps(MASKED[:, :, 0]), IS_SECOND, as_frame),
    **in_each("numbers", "numbers", with_gaps(REAL), NUMBERS, *WIDE, as_csv, as_log),
    "sparse numbers": Table("numbers", REAL, NUMBERS, as_sparse),
    **in_each("features", "features", FEATURES, WORDS[CODES], np.asarray, as_frame),
    "features for numbers": Table("features for numbers", FEATURES, NUMBERS),
}  # fmt: skip

MEMBERS = [
    ("bayes", GaussianNB()),
    ("tree", DecisionTreeClassifier(max_depth=3, random_state=0)),
    ("knn", KNeighborsClassifier()),
]
FOREST = RandomForestClassifier(12, max_depth=3, random_state=0)
NETWORK = {"hidden_units": 4, "max_iter": 10}
SKIP, LOGIT = {"missing": "skip"}, {"response": "decision_function"}
ON_LABELS = [
    sk.PanelCombiner(),
    sk.PanelCombiner(strategy="average"),
    sk.PanelCombiner(max_members=2),
    sk.BKSCombiner(**SKIP),
    sk.BKSCombiner(smoothing=0, missing="wrong"),
    sk.DiversitySelector(2, **SKIP),
    sk.EarlyExitCombiner(sk.PanelCombiner(), tolerance=0.1),
    sk.EarlyExitCombiner(sk.BKSCombiner(**SKIP), tolerance=0.1),
]
ESTIMATORS = {
    "labels": ON_LABELS,
    "text in a CSV": ON_LABELS,
    "open": [
        sk.PanelCombiner(labels="open"),
        sk.EarlyExitCombiner(sk.PanelCombiner(labels="open"), tolerance=0.1),
    ],
    "probabilities": [
        sk.ProbabilityBlender(**SKIP),
        sk.EarlyExitCombiner(sk.ProbabilityBlender(**SKIP), tolerance=0.1),
    ],
    "margins": [sk.ProbabilityBlender(**SKIP, **LOGIT)],
    "numbers": [
        sk.RegressionBlender(**SKIP),
        sk.RegressionBlender(max_members=2, **SKIP),
    ],
    "features": [
        sk.BKSClassifier(MEMBERS, cv=2),
        sk.BlendedClassifier(MEMBERS, cv=2),
        sk.BlendedClassifier([*MEMBERS, ("ridge", RidgeClassifier())], cv=2),
        sk.BlendedClassifier(MEMBERS, response="predict", cv=2),
        sk.BlendedSearchCV(KNeighborsClassifier(), {"n_neighbors": [3, 15]}, cv=2),
        sk.DiversityTransformer(FOREST, cv=2),
        sk.EarlyExitClassifier(FOREST, tolerance=0.1),
        sk.EarlyExitClassifier(VotingClassifier(MEMBERS), tolerance=0.1, cv=2),
        sk.ECOCClassifier(LogisticRegression()),
        sk.ECOCMonolithicClassifier(**NETWORK),
        sk.ECOCParallelClassifier(**NETWORK),
        sk.MemberTransformer(MEMBERS, cv=2),
        sk.MemberTransformer(MEMBERS, response="predict_proba", cv=2),
        sk.PrunedEnsembleClassifier(FOREST, n_members=4),
        sk.SpeciatedEnsembleClassifier(population_size=4, n_generations=2),
    ],
    "features for numbers": [
        sk.BlendedRegressor([("ridge", Ridge()), ("tree", DecisionTreeRegressor())]),
        sk.BlendedSearchCV(Ridge(), {"alpha": [1, 1000]}, cv=2),
    ],
}  # fmt: skip
MEASURES = {
    "labels": ["predictive_entropy", "label_disagreement"],
    "open": ["predictive_entropy", "label_disagreement"],
    "probabilities": ["mutual_information", "predictive_entropy", "label_disagreement"],
    "margins": ["mutual_information", "member_entropy"],
    "numbers": ["variance"],
}


def row_methods(model):
    """Every public method that takes X and no y, and so answers for each row."""
    for name in dir(type(model)):
        if name.startswith("_") or not inspect.isroutine(getattr(type(model), name)):
            continue
        if callable(getattr(model, name, None)):
            parameters = inspect.signature(getattr(model, name)).parameters
            if "X" in parameters and "y" not in parameters and "inverse" not in name:
                yield name


def takes(model, table):
    """Whether the estimator accepts this form; only two accept a log at predict."""
    is_for_logs = isinstance(model, sk.PanelCombiner) or is_regressor(model)
    return is_for_logs or table.container is not as_log


@cache
def fitted(name, position):
    table = TABLES[name]
    model = clone(ESTIMATORS[table.kind][position])
    if "random_state" in model.get_params():
        model.set_params(random_state=0)
    return model.fit(table.rows(FIT), table.y[FIT])


def ask(model, method, table, rows):
    options = {}
    if isinstance(model, sk.EarlyExitCombiner) and method == "predict":
        # Every member has had its turn, so that each row is decided.
        options["failed"] = GAPS[rows]
    return getattr(model, method)(table.rows(rows), **options)


def assert_same(found, expected):
    found, expected = (
        np.asarray(each.toarray() if sparse.issparse(each) else each)
        for each in (found, expected)
    )
    assert_array_equal(is_gap := pd.isna(found), pd.isna(expected))
    if expected.dtype.kind == "f":  # the networks compute in single precision
        found = found[~is_gap].astype(float)
        assert_allclose(found, expected[~is_gap], rtol=1e-5, atol=1e-6)
    else:
        assert found[~is_gap].tolist() == expected[~is_gap].tolist()


def check_batches(result_of):
    """Each awkward row alone, and random batches, against all the new rows at once."""
    whole = result_of(NEW)

    @settings(max_examples=5)
    @given(st.lists(st.sampled_from(range(len(NEW))), min_size=1, max_size=12))
    @example([0, 1, 2, 3])  # as many rows as members
    def check(rows):
        assert_same(result_of(NEW[rows]), whole[rows])

    for row in range(N_ODD):
        assert_same(result_of(NEW[[row]]), whole[[row]])
    check()


def test_every_public_estimator_is_here():
    packages = sk, sk.ecoc, sk.ensemble, sk.members, sk.model_selection, sk.inspection
    public = {
        getattr(package, name) for package in packages for name in package.__all__
    }
    expected = {
        item
        for item in public
        if inspect.isclass(item) and issubclass(item, BaseEstimator)
    }
    assert {type(model) for each in ESTIMATORS.values() for model in each} == expected
    methods = set(row_methods(sk.PanelCombiner()))
    assert methods == {"predict", "predict_proba", "confidence"}


@pytest.mark.parametrize(
    ("name", "position"),
    [
        pytest.param(name, i, id=f"{name}-{type(model).__name__}-{i}")
        for name, table in TABLES.items()
        for i, model in enumerate(ESTIMATORS[table.kind])
        if takes(model, table)
    ],
)
def test_an_estimator_gives_a_row_the_same_in_any_batch(name, position):
    model, table = fitted(name, position), TABLES[name]
    methods = list(row_methods(model))
    assert methods
    for method in methods:
        check_batches(lambda rows, method=method: ask(model, method, table, rows))


@pytest.mark.parametrize(
    ("name", "measure"),
    [(name, m) for name, table in TABLES.items() for m in MEASURES.get(table.kind, ())],
)
def test_diversity_samples_gives_a_row_the_same_in_any_batch(name, measure):
    table = TABLES[name]
    options = {"measure": measure, **SKIP, **table.stated}
    options |= {"open": {"labels": "open"}, "margins": LOGIT}.get(table.kind, {})
    if name.startswith(("text", "blanks")):
        options["labels"] = WORDS
    check_batches(lambda rows: diversity_samples(table.rows(rows), **options))


def test_judges_may_answer_their_own_names():
    frame = pd.DataFrame(WORDS[VOTES[:, :3]], columns=list("ABC"))
    vote = sk.PanelCombiner(strategy="average").fit(frame, WORDS[CODES])
    row = pd.DataFrame([list("ABC")], columns=list("ABC"))
    assert_allclose(vote.predict_proba(row), [[1 / 3] * 3])


def test_an_open_answer_is_spelt_as_its_own_row_spells_it():
    vote = sk.PanelCombiner(labels="open", strategy="average").fit(OPEN[FIT])
    rows = OPEN[NEW[:3]]
    assert vote.predict(rows).tolist() == ["Rome", "rome", "Rome"]
    assert_allclose(vote.confidence(rows), [0.5, 0.75, 1])
    assert vote.score(rows, ["ROME", "Rome", "Oslo"]) == pytest.approx(2 / 3)


@pytest.mark.parametrize("size", [1, 200])
def test_unknown_labels_are_treated_as_fit_treats_them(size):
    table, rows = WORDS[VOTES], [["X", "Y", "Y", "Y"]] * size
    for labels, expected in (None, "Y"), (WORDS, "A"):
        vote = sk.PanelCombiner(labels=labels, strategy="average")
        assert set(vote.fit([*table, *rows]).predict(rows)) == {expected}
        assert set(vote.fit(table).predict(rows)) == {expected}


def test_an_item_that_only_new_members_answered():
    table = as_log(VOTES)
    alone = sk.AnswerLog([0] * 3, [7, 8, 9], [2, 2, 1])
    among = sk.AnswerLog([0, 0, 0, 1], [7, 8, 9, 0], [2, 2, 1, 0])
    panel = sk.PanelCombiner().fit(table, CODES)
    assert panel.predict(alone)[0] == panel.predict(among)[0] == 2
    assert_allclose(panel.predict_proba(alone)[0], panel.predict_proba(among)[0])
    with pytest.warns(UserWarning, match="only new members"):
        panel.predict(sk.AnswerLog(range(100), [7] * 100, [2] * 100))
    for model in sk.PanelCombiner(max_members=2), sk.RegressionBlender():
        for log in alone, among:
            with pytest.raises(ValueError, match="item 0 has answers only by 7, 8, 9"):
                model.fit(table, CODES).predict(log)


def test_fit_decides_what_the_empty_cells_of_open_answers_mean():
    table = sparse.csr_array(with_gaps(VOTES + 1, 0))
    vote = sk.PanelCombiner(labels="open").fit(table, CODES + 1)
    assert vote.predict(sparse.csr_array([[0, 0, 0, 5]])).tolist() == [5]


def test_fit_decides_which_axis_has_the_members():
    mean = sk.ProbabilityBlender(strategy="average").fit(PROBA.swapaxes(0, 1), CODES)
    assert_allclose(
        mean.predict_proba(PROBA[:4].swapaxes(0, 1)), PROBA[:4].mean(axis=1)
    )
    with pytest.raises(ValueError, match="first axis must be the members"):
        mean.predict(PROBA)
