import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from skdiversity import AnswerLog, BKSCombiner, PanelCombiner
from skdiversity._data import answers as long_form
from skdiversity._data.reader import read_table
from skdiversity.members._from_table import outputs_of_table
from skdiversity.metrics import (
    _sparse_pairs,
    diversity_score,
    independence_test,
    list_measures,
    pairwise_diversity,
)

WORDS = np.array(["cat", "dog", "emu"], object)


def crowd(n=120, m=6, share=0.7, seed=0, labels=WORDS):
    """A shuffled long frame, its wide table, and the truth by item."""
    rng = np.random.default_rng(seed)
    y = rng.integers(3, size=n)
    item, member = np.nonzero(rng.random((n, m)) < share)
    knows = rng.random(len(item)) < np.linspace(0.3, 0.9, m)[member]
    answer = np.where(knows, y[item], rng.integers(3, size=len(item)))
    ids = np.array([f"q{i}" for i in range(n)], object)
    frame = pd.DataFrame({"item": ids[item], "worker": 7 * member + 3})
    frame = frame.assign(label=labels[answer]).sample(frac=1, random_state=seed)
    table = frame.pivot(index="item", columns="worker", values="label")
    return frame, table, pd.Series(labels[y], ids).loc[table.index]


def log_of(frame):
    return AnswerLog(frame["item"], frame["worker"], frame["label"])


@settings(max_examples=12, deadline=None)
@given(
    st.integers(0, 999),
    st.sampled_from([0, 25, 120]),
    st.sampled_from([None, "open"]),
    st.sampled_from([{}, {"max_members": 3}, {"strategy": "best"}]),
)
def test_a_log_is_combined_as_its_wide_table(seed, n_labels, labels, options):
    frame, table, y = crowd(seed=seed)
    log, few = log_of(frame), y.sample(n_labels, random_state=0)
    weight = pd.Series(np.arange(len(y)) % 3, y.index)
    wide = PanelCombiner(labels=labels, **options)
    wide.fit(table, few.reindex(y.index), weight)
    long = PanelCombiner(labels=labels, **options).fit(log, dict(few), weight[::-1])
    assert_array_equal(log.items, table.index)
    assert_array_equal(log.members, table.columns)
    assert_allclose(long.member_accuracy_, wide.member_accuracy_)
    for model, X in ((long, log), (long, table), (wide, log)):
        assert_array_equal(model.predict(X), wide.predict(table))
        assert_allclose(model.confidence(X), wide.confidence(table))
    assert long.score(log, y[::-1]) == np.mean(wide.predict(table) == y.to_numpy())


@pytest.mark.parametrize(
    "measure", [m.name for m in list_measures() if m.input != "probabilities"]
)
@pytest.mark.filterwarnings("ignore:ratio_errors is undefined")
@pytest.mark.parametrize("sparse_share", [0, 1])
def test_a_log_is_measured_as_its_wide_table(measure, sparse_share, monkeypatch):
    info = {m.name: m for m in list_measures()}[measure]
    on_numbers = info.input in ("real_outputs", "signed_residuals")
    frame, table, y = crowd(labels=np.array([1.5, 2, 4]) if on_numbers else WORDS)
    function = pairwise_diversity if info.pairwise else diversity_score
    weight = np.linspace(1, 2, len(y))
    options = {"measure": measure, "sample_weight": weight}
    expected = function(y, table, missing="skip", **options)
    monkeypatch.setattr(_sparse_pairs, "_SPARSE_SHARE", sparse_share)
    assert_allclose(function(y[::-1], log_of(frame), **options), expected, atol=1e-12)


def test_a_log_is_tested_as_its_wide_table():
    frame, table, y = crowd()
    options = {"n_permutations": 49, "random_state": 0, "measure": "correlation"}
    wide = independence_test(y, table, strata=y, missing="skip", **options)
    long = independence_test(y[::-1], log_of(frame), strata=y[::-1], **options)
    assert_allclose(long.null_distribution, wide.null_distribution)


def test_other_columns_beside_the_members_are_no_long_frame():
    _, table, y = crowd()
    panel = PanelCombiner().fit(table, y)
    wider = table.assign(item=table.index, model="m")
    assert_array_equal(panel.predict(wider), panel.predict(table))


def test_containers_agree():
    frame, _, y = crowd()
    expected = PanelCombiner().fit(log_of(frame), y).predict_proba(log_of(frame))
    lists = frame.to_dict("list")
    arrays = {key: np.array(column) for key, column in lists.items()}
    for columns in (lists, arrays, pl.DataFrame(lists), frame.astype("category")):
        log = pickle.loads(pickle.dumps(log_of(columns)))
        repeated = y.loc[frame["item"]]
        for truth in (y.tolist(), y.to_numpy(), repeated, y.to_frame(), dict(y)):
            assert_allclose(
                PanelCombiner().fit(log, truth).predict_proba(log), expected
            )


@pytest.mark.parametrize("as_codes", [False, True])
def test_the_wide_table_keeps_the_users_labels(as_codes):
    frame, wide, y = crowd()
    groups = {item: len(item) for item in y.index}
    table = read_table(log_of(frame), y[:50], groups=groups, as_codes=as_codes)
    assert table.y_pred.itemsize == (1 if as_codes else 8)
    assert_array_equal(table.answered, wide.notna())
    cells = table.answered
    assert_array_equal(table.decode(table.y_pred)[cells], wide.to_numpy()[cells])
    assert_array_equal(table.groups, pd.factorize(y.index.str.len())[0])
    outputs = outputs_of_table(table)
    assert_array_equal(outputs.table.decode(outputs.classes), WORDS)
    assert_array_equal(outputs.table.decode(outputs.y_true), y[:50])


def test_a_missing_answer_is_not_an_absent_one():
    log = AnswerLog([1, 1, 2, 2, 3], list("ababa"), ["x", None, "y", "y", "y"])
    with pytest.raises(ValueError, match="answer of b for the item 1 is missing"):
        read_table(log, list("xyx"))
    skipped, failed = (
        read_table(log, list("xyx"), missing=m) for m in ("skip", "wrong")
    )
    assert skipped.asked.tolist() == [[1, 0], [1, 1], [1, 0]]
    assert failed.failed.tolist() == [[0, 1], [0, 0], [0, 0]]


def test_a_new_member_counts_as_an_average_one():
    frame, _, y = crowd(n=900)
    for labels, truth in ((None, None), (None, y), ("open", None), ("open", y)):
        panel = PanelCombiner(labels=labels).fit(log_of(frame), truth)
        alone = AnswerLog(range(3), [3, 1000, 38], ["dog"] * 3)
        worst, new, best = panel.confidence(alone)
        assert worst == new == best == 1 if truth is None else worst < new < best
        outvoted = AnswerLog([0] * 3, [17, 1000, 1001], ["cat", "emu", "emu"])
        assert panel.predict(outvoted).tolist() == ["emu"]
    best = PanelCombiner(strategy="best").fit(log_of(frame), y)
    outvoted = AnswerLog([0] * 3, [38, 1000, 1001], ["emu", "cat", "cat"])
    assert best.predict(outvoted).tolist() == ["emu"]
    with pytest.raises(ValueError, match="item 0 has answers only by 'ann'"):
        best.predict(AnswerLog([0], ["ann"], ["cat"]))


@pytest.mark.parametrize("labels", [None, "open", "sparse"])
def test_memory_is_in_proportion_to_the_answers(labels):
    rng, n = np.random.default_rng(0), 20_000
    item, y = np.arange(n).repeat(3), rng.integers(1, 4, n)
    member = (item + np.tile([0, 1, 5], n)) % 10_000
    answer = np.where(rng.random(3 * n) < 0.8, y[item], rng.integers(1, 4, 3 * n))
    X = AnswerLog(item, member, answer)
    if labels == "sparse":
        X, labels = sparse.coo_array((answer, (item, member))), [1, 2, 3]
    tracemalloc.start()
    accuracy = PanelCombiner(labels=labels).fit(X).score(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert accuracy > 0.94
    assert peak < 500 * len(item)  # the wide table has 200 million cells


def test_a_wide_table_past_the_limit_is_refused(monkeypatch):
    frame, _, y = crowd()
    monkeypatch.setattr(long_form, "_SAMPLE_ROWS", 5)
    monkeypatch.setattr(long_form, "_MAX_BYTES", 1000)
    with pytest.raises(ValueError, match="past the limit of 500. .*PanelCombiner"):
        diversity_score(y, log_of(frame), measure="q")


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (([1, 1], ["a", "a"], [0, 1]), "'a' answers the item 1 more than once.*drop_"),
        (([1, 2], ["a"], [0, 1]), "three columns of equal length"),
        (([1, None], ["a", "b"], [0, 1]), r"items\[1\] is None"),
        (([1, 2], ["a", 3], [0, 1]), "members mixes numbers and strings"),
    ],
)
def test_a_bad_log_is_refused(columns, message):
    with pytest.raises(ValueError, match=message):
        AnswerLog(*columns)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": ["a"] * 6}, "y has 6 values, but the log has 3 items"),
        ({"y": {"1": "a"}}, "the log has no item '1'"),
        ({"y": pd.Series(list("aba"))}, "the log has no item 0"),
        ({"y": pd.Series(list("ab"), [1, 1])}, "several values for the item 1"),
        ({"y": {1: 0}}, "y holds numbers"),
        ({"sample_weight": {1: 2}}, "sample_weight lacks the items 2, 3"),
    ],
)
def test_columns_that_do_not_go_with_the_log_are_refused(arguments, message):
    log, panel = (
        AnswerLog([1, 2, 3] * 2, list("uuuvvv"), list("abaabb")),
        PanelCombiner(),
    )
    with pytest.raises(ValueError, match=message):
        panel.fit(log, **arguments)
    assert vars(panel) == panel.get_params()


def test_a_log_gets_the_checks_of_a_table():
    frame, _, y = crowd(n=300)
    panel = PanelCombiner().fit(log_of(frame), {**y, "other": "cat"})
    frame.loc[frame["worker"] == 3, "label"] += "."
    with pytest.warns(UserWarning, match="'3' often answered"):
        panel.predict(log_of(frame))
    with pytest.raises(ValueError, match="answers of '3' are not classes"):
        read_table(log_of(frame), y)
    with pytest.raises(TypeError, match="X must be an array"):
        BKSCombiner().fit(log_of(frame), y)


@pytest.mark.filterwarnings("ignore:X has feature names")
@pytest.mark.parametrize("form", ["named", "renamed", "array", "numbers", "tiny"])
def test_a_long_frame_is_refused(form):
    frame, table, y = crowd()
    X = {
        "named": frame,
        "renamed": frame.set_axis(list("uvw"), axis=1),
        "array": frame.to_numpy(),
        "numbers": frame.apply(lambda column: pd.factorize(column)[0]).to_numpy(),
        "tiny": frame[:4],
    }[form]
    panel = PanelCombiner().fit(table.iloc[:, :3].to_numpy(), y.to_numpy())
    for call in (PanelCombiner().fit, read_table, panel.predict):
        with pytest.raises(ValueError, match="a row for each answer.*AnswerLog"):
            call(X)


@pytest.mark.parametrize("n_values", [5, 30, 100, 1000])
def test_members_with_many_labels_are_no_long_frame(n_values):
    rng = np.random.default_rng(0)
    for n_rows in (50, 80, 200, 1000):
        assert read_table(rng.integers(n_values, size=(n_rows, 4))).task == "labels"


def test_the_empty_cells_of_a_sparse_matrix_name_the_log():
    X = sparse.csr_array(np.random.default_rng(0).integers(3, size=(30, 4)))
    with pytest.raises(ValueError, match="empty cells.*AnswerLog"):
        read_table(X)
    with pytest.raises(ValueError, match="past the limit.*AnswerLog"):
        read_table(sparse.coo_array(([1], ([0], [0])), shape=(10**5, 10**5)))


@pytest.mark.parametrize("dtype", [bool, int, float])
def test_marks_of_right_and_wrong_give_the_same_dependence(dtype):
    _, table, y = crowd(share=1)
    marks = table.eq(y, axis=0).astype(dtype)
    log = AnswerLog(*marks.stack().reset_index().to_numpy().T)
    for X in (marks, log):
        for measure in ("effective_members", "I_E", "double_fault"):
            actual = diversity_score(None, X, measure=measure, labels="correct")
            assert actual == pytest.approx(diversity_score(y, table, measure=measure))
        outputs = outputs_of_table(read_table(X, labels="correct"))
        assert outputs.table.answer_kind == "correct"


@pytest.mark.parametrize(
    ("y", "X", "options", "message"),
    [
        (None, [[0, 2]], {"labels": "correct"}, "must hold 1 or True for right"),
        ([0], [[0, 1]], {"labels": "correct"}, "Pass None as the true labels"),
        ([0], [[0, 1]], {"labels": "closed"}, 'or be "open" or "correct"'),
        ([0], [[0, 1]], {"labels": "open", "delta": 1}, "only right or wrong"),
        ([0], [[[0, 1], [1, 0]]], {"labels": "open"}, "must have shape"),
        (["0"], [[0, 1]], {"labels": "open"}, "could never match"),
    ],
)
def test_kinds_of_answer_refuse_what_does_not_go_with_them(y, X, options, message):
    with pytest.raises(ValueError, match=message):
        diversity_score(y, X, measure="q", **options)
