import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import run_check
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.special import softmax
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.utils.estimator_checks import parametrize_with_checks

from skdiversity import (
    BKSCombiner,
    EarlyExitCombiner,
    PanelCombiner,
    ProbabilityBlender,
    RegressionBlender,
)

JUDGES, CLASSES = list("vwxyz"), np.array(["A", "B", "C"], object)
rng = np.random.default_rng(0)
CODES = rng.integers(3, size=3000)
LOGITS = 2.5 * np.eye(3)[CODES, None] + rng.normal(size=(3000, 1, 3))
LOGITS = LOGITS + rng.normal(size=(3000, 5, 3)) * np.linspace(0.4, 1, 5)[:, None]
FAILS = pd.DataFrame(rng.random((3000, 5)) < 0.03, columns=JUDGES)
TABLE = pd.DataFrame(CLASSES[LOGITS.argmax(axis=2)], columns=JUDGES).mask(FAILS)
y, PAST, NEW = CLASSES[CODES], TABLE[:1500], TABLE[1500:]


def loop(model, full, fails=None):
    """The user's loop over an array: the labels, and which members were asked."""
    so_far = np.full(full.shape, np.nan, full.dtype)
    asked = np.zeros(full.shape[:2], bool)
    fails = asked.copy() if fails is None else fails
    while True:
        members = model.next_member(so_far, asked & fails)
        rows = np.flatnonzero(pd.notna(members))
        if not len(rows):
            return model.predict(so_far, asked & fails), asked
        columns = members[rows].astype(int)
        assert not asked[rows, columns].any()
        so_far[rows, columns], asked[rows, columns] = full[rows, columns], True


ANSWERS = TABLE.to_numpy(object)
CASES = {
    "panel": (PanelCombiner(), ANSWERS),
    "three judges": (PanelCombiner(max_members=3), ANSWERS),
    "BKS": (BKSCombiner(missing="skip"), ANSWERS),
    "probabilities": (ProbabilityBlender(), softmax(LOGITS, axis=2)),
    "classes in another order": (
        ProbabilityBlender(labels=CLASSES[::-1]),
        softmax(LOGITS, axis=2)[:, :, ::-1],
    ),
    "margins": (ProbabilityBlender(response="decision_function"), 40 * LOGITS),
}


@pytest.mark.parametrize("name", CASES)
def test_the_loop_gives_the_labels_of_the_full_table(name):
    combiner, table = CASES[name]
    model = EarlyExitCombiner(combiner, tolerance=0.02).fit(table[:1500], y[:1500])
    model, new = pickle.loads(pickle.dumps(model)), table[1500:]
    fails = FAILS[1500:].to_numpy() & (table.ndim == 2)
    labels, asked = loop(model, new, fails)
    assert_array_equal(labels, model.predict(new, fails))
    whole = model.combiner_.predict(new)
    assert np.mean(labels != whole) < 0.032
    assert asked.sum(axis=1).mean() < 0.65 * len(model.order_)
    in_order = asked[:, model.order_]
    assert in_order.sum() == asked.sum()
    assert (in_order[:, :-1] >= in_order[:, 1:]).all()
    assert_array_equal(labels[in_order[:, -1]], whole[in_order[:, -1]])


@pytest.fixture(scope="module")
def model():
    return EarlyExitCombiner(PanelCombiner()).fit(PAST, y[:1500])


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from([*CLASSES, None]), min_size=5, max_size=5))
def test_answers_that_were_not_asked_for_change_nothing(model, answers):
    full, so_far = dict(zip(JUDGES, answers)), {judge: [None] for judge in JUDGES}
    failed = {judge: [False] for judge in JUDGES}
    while (judge := model.next_member(so_far, failed)[0]) is not None:
        with pytest.raises(ValueError, match=f"not decided.*answer of '{judge}'"):
            model.predict(so_far, failed)
        so_far[judge], failed[judge] = [full[judge]], [full[judge] is None]
    row = pd.DataFrame([full])
    assert model.predict(so_far, failed) == model.predict(row, row.isna())


def test_members_are_named_as_the_user_names_them(model):
    first = model.order_[0]
    empty = pd.DataFrame(index=range(2), columns=JUDGES[::-1])
    assert model.next_member(empty).tolist() == [JUDGES[first]] * 2
    assert model.next_member(pl.DataFrame({j: [None] for j in JUDGES})) == JUDGES[first]
    ids = [42, 7, (1, 2), 0.5, 3]
    other = EarlyExitCombiner(PanelCombiner()).fit(PAST.set_axis(ids, axis=1), y[:1500])
    assert other.next_member({key: [None] for key in ids}).tolist() == [ids[first]]


def test_a_column_for_each_member_and_class():
    names = [f"{judge}__{label}" for judge in JUDGES for label in CLASSES]
    flat = pd.DataFrame(softmax(LOGITS, axis=2).reshape(3000, -1), columns=names)
    model = EarlyExitCombiner(ProbabilityBlender()).fit(flat, y)
    first, second = (JUDGES[member] for member in model.order_[:2])
    empty = flat[:1] * np.nan
    assert model.next_member(empty).tolist() == [first]
    for failed in (
        {name: [name[0] == first] for name in names[::-1]},
        {name: [name == first] for name in JUDGES[::-1]},
        [[name[0] == first for name in names]],
        [[name == first for name in JUDGES]],
    ):
        assert model.next_member(empty, failed).tolist() == [second]


def test_failed_is_matched_by_name_and_checked(model):
    failed = NEW.isna()
    expected = model.predict(NEW, failed)
    assert_array_equal(model.predict(NEW, failed[JUDGES[::-1]]), expected)
    assert_array_equal(model.predict(NEW.fillna("A"), failed), expected)
    for mask, words in [
        (None, "say so in failed"),
        (failed[:5], "failed must be a mask like X"),
        (failed.to_numpy()[:, :2], "failed must be a mask like X"),
        (NEW, "only True and False"),
        (failed.rename(columns={"v": "u"}), "failed lacks the columns 'v'"),
    ]:
        with pytest.raises(ValueError, match=words):
            model.predict(NEW, mask)


def test_a_frozen_combiner_and_none_of_the_truth(model):
    frozen = EarlyExitCombiner(FrozenEstimator(model.combiner_)).fit(PAST)
    assert frozen.combiner_.estimator is model.combiner_
    assert_array_equal(frozen.predict(NEW, NEW.isna()), model.predict(NEW, NEW.isna()))
    unsupervised = EarlyExitCombiner(PanelCombiner()).fit(PAST)
    assert unsupervised.order_[0] == 0


def test_costs_lower_the_bill():
    costs, bills = np.array([20, 10, 1, 1, 1]), []
    for known in costs, None:
        model = EarlyExitCombiner(PanelCombiner(), costs=known).fit(
            ANSWERS[:900], y[:900]
        )
        bills.append(
            (loop(model, ANSWERS[-500:], FAILS[-500:].to_numpy())[1] @ costs).mean()
        )
    assert bills[0] < bills[1] / 2


def test_cells_that_bks_never_saw_are_allowed_for():
    answers = np.random.default_rng(0).random((3000, 9)) < 0.85
    noisy = np.where(answers, CODES[:, None] % 2, 2)
    bks = BKSCombiner(smoothing=0, reject_label=-1)
    model = EarlyExitCombiner(bks, tolerance=0.05).fit(noisy[:300], CODES[:300] % 2)
    whole = model.combiner_.predict(noisy[300:])
    assert np.mean(whole == -1) > 0.15
    assert np.mean(model.predict(noisy[300:]) != whole) < 0.08


def rare_positives(n_rows, seed):
    rng = np.random.default_rng(seed)
    margin = rng.normal(size=(n_rows, 1)) - 2.05
    scores = 1 / (1 + np.exp(-3 * (margin + 0.3 * rng.normal(size=(n_rows, 8)))))
    return scores, margin[:, 0] > 0


def test_a_rare_class_is_protected():
    (table, truth), new = rare_positives(5000, 0), rare_positives(30000, 1)[0]
    model = EarlyExitCombiner(ProbabilityBlender(), tolerance=0.05)
    whole = model.fit(table, truth).combiner_.predict(new)
    assert np.mean(~model.predict(new)[whole]) < 0.12
    labels, asked = loop(
        model.set_params(class_weight="balanced").fit(table, truth), new
    )
    assert (np.mean(~labels[whole]) + np.mean(labels[~whole])) / 2 < 0.07
    assert asked.sum(axis=1).mean() < 4
    with pytest.warns(UserWarning, match="too few.*rarest label, True"):
        model.fit(table[:300], truth[:300])
    frozen = FrozenEstimator(model.combiner_)
    with pytest.warns(UserWarning, match="never answers True"):
        model.set_params(combiner=frozen).fit(table[~frozen.predict(table)])
    assert loop(model, new[:50])[1].all()


def test_rows_without_weight_do_not_count(model):
    weight = np.r_[np.ones(1500), np.zeros(1500)]
    other = EarlyExitCombiner(PanelCombiner()).fit(TABLE, y, sample_weight=weight)
    assert_array_equal(other.next_member(NEW), model.next_member(NEW))
    with pytest.warns(UserWarning, match="too few"):
        other.fit(TABLE, y, sample_weight=np.r_[100, np.ones(2999)])
    with pytest.warns(UserWarning, match="30 groups are too few.*99 groups"):
        other.fit(TABLE, y, groups=np.arange(3000) % 30)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"combiner": RandomForestClassifier()}, "use EarlyExitClassifier"),
        ({"combiner": RegressionBlender()}, "combiner must be a PanelCombiner"),
        ({"tolerance": 1}, "tolerance must be a number"),
        ({"costs": "time"}, "cannot be timed"),
        ({"costs": [1, 1, 1, 1, -1]}, "none negative"),
    ],
)
def test_refusals_change_nothing(options, words):
    model = EarlyExitCombiner(**{"combiner": PanelCombiner()} | options)
    with pytest.raises((TypeError, ValueError), match=words):
        model.fit(PAST, y[:1500])
    with pytest.raises(NotFittedError):
        model.next_member(PAST)


def expected_failures(model):
    fractions = "the check passes fractions as labels, despite the categorical tag"
    return {
        "check_sample_weight_equivalence_on_dense_data": fractions,
        "check_sample_weight_equivalence_on_sparse_data": fractions,
        "check_classifiers_classes": "it passes numbers as answers to a y of strings",
        "check_class_weight_classifiers": "class_weight weighs only the promise",
        "check_estimators_pickle": "its NaN leave rows undecided, which are refused",
        "check_positive_only_tag_during_fit": fractions,
    }


@pytest.mark.filterwarnings("ignore:Every member will be asked")
@parametrize_with_checks(
    [EarlyExitCombiner(PanelCombiner())], expected_failed_checks=expected_failures
)
def test_scikit_learn_checks(estimator, check):
    run_check(check, estimator)
