"""Each refusal, its cure, and the correct input that looks most like the mistake."""

from decimal import Decimal
from io import BytesIO, StringIO

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from sklearn.metrics import log_loss
from sklearn.model_selection import ShuffleSplit, cross_val_predict, cross_val_score

from skdiversity import (
    AnswerLog,
    DiversityReport,
    EarlyExitCombiner,
    PanelCombiner,
    ProbabilityBlender,
    RegressionBlender,
)
from skdiversity._utils.frames import category_order
from skdiversity.metrics import diversity_samples, diversity_score

rng = np.random.default_rng(0)
N = 400
Y = rng.integers(2, size=N)
LOGITS = 2 * Y[:, None] - 1 + rng.normal(size=(N, 3))
VOTES, GAPS = 1 * (LOGITS > 0), rng.random((N, 3)) < 0.15
WORDS = np.array(["no", "yes"], object)
PRICE = rng.normal(50, 10, N)
PRICES = PRICE[:, None] + rng.normal(0, 5, (N, 3))
COUNTS = np.rint(PRICE), np.rint(PRICES)
IDS = np.array([f"q{i}" for i in range(N)])
ORDER = rng.permutation(N)
FRAME = pd.DataFrame(VOTES, columns=list("abc"))


def losses(y, table, **options):
    """Each member's loss in the report."""
    quick = {"remedies": False, "n_permutations": 19, "method": "plugin"}
    found = DiversityReport.from_predictions(y, table, **quick, **options).to_dict()
    return [member["loss"]["value"] for member in found["members"]]


ERRORS = (Y[:, None] != VOTES).mean(axis=0)
SKIPPED = np.mean(Y[:, None] != VOTES, axis=0, where=~GAPS)
SQUARES = (PRICES - PRICE[:, None]) ** 2
MSE = {"scoring": "neg_mean_squared_error"}
SHUFFLED_Y = pd.Series(Y).iloc[ORDER]
ONE_ODD = pd.Series(Y, ["odd", *IDS[1:]]).iloc[ORDER]
LONG = FRAME.melt(var_name="judge", ignore_index=False).reset_index(names="item")

# The mistake, words of the message, the cured call, and its losses.
REFUSED = {
    "0 to n - 1 and a permutation": (
        (SHUFFLED_Y, FRAME), r"y_true.loc\[table.index\]",
        (SHUFFLED_Y.loc[FRAME.index], FRAME, {}), ERRORS),
    "an id without a partner": (
        (ONE_ODD, FRAME.set_axis(IDS)), "'odd', 'q0' are in only one of them",
        (ONE_ODD.rename({"odd": "q0"}), FRAME.set_axis(IDS), {}), ERRORS),
    "-1 for no answer": (
        (Y, np.where(GAPS, -1, VOTES)), r"\{-1\}.*NaN",
        (Y, np.where(GAPS, np.nan, VOTES), {"missing": "skip"}), SKIPPED),
    "no class, as an error": (
        (WORDS[Y], np.where(GAPS, "unsure", WORDS[VOTES])), "'unsure'.*in labels",
        (WORDS[Y], np.where(GAPS, "unsure", WORDS[VOTES]), {"labels": WORDS}),
        (GAPS | (Y[:, None] != VOTES)).mean(axis=0)),
    "0 and 1 for 1 and 2": (
        (Y + 1, VOTES), "same labels", (Y + 1, VOTES + 1, {}), ERRORS),
    "the other class": (
        (Y, expit(-LOGITS)), r"labels=\[1, 0\]",
        (Y, expit(-LOGITS), {"labels": [1, 0]}), ERRORS),
    "logits": (
        (Y, LOGITS), "decision_function",
        (Y, LOGITS, {"response": "decision_function"}), ERRORS),
    "percentages": (
        (Y, 100 * expit(LOGITS)), "by 100", (Y, expit(LOGITS), {}), ERRORS),
    "counts": (
        COUNTS, "near misses", (*COUNTS, MSE),
        ((COUNTS[1] - COUNTS[0][:, None]) ** 2).mean(axis=0)),
    "-999": (
        (PRICE, np.where(GAPS, -999, PRICES)), "-999.*NaN",
        (PRICE, np.where(GAPS, np.nan, PRICES), {"missing": "skip"}),
        SQUARES.mean(axis=0, where=~GAPS)),
    "a row for each answer": (
        (np.tile(Y, 3), LONG), "AnswerLog",
        (Y, AnswerLog(LONG["item"], LONG["judge"], LONG["value"]), {}), ERRORS),
    "two cases in y": (
        (np.where(GAPS[:, 0] & (Y == 1), "Yes", WORDS[Y]), WORDS[VOTES]), "in labels",
        (np.where(GAPS[:, 0] & (Y == 1), "Yes", WORDS[Y]), WORDS[VOTES],
         {"labels": WORDS}), ERRORS),
}  # fmt: skip


@pytest.mark.parametrize("case", REFUSED)
def test_a_refusal_and_its_cure(case):
    mistake, words, (y, table, options), expected = REFUSED[case]
    with pytest.raises(ValueError, match=words):
        losses(*mistake)
    assert_allclose(losses(y, table, **options), expected)


MANY = rng.integers(1000, size=3000)
MANY_VOTES = np.where(
    rng.random((3000, 3)) < 0.6, rng.integers(1000, size=(3000, 3)), MANY[:, None]
)
DAYS = pd.date_range("2024-01-01", periods=N + 1)
BLANKS = np.where(GAPS, rng.choice(["", " ", "nan", "<NA>"], (N, 3)), WORDS[VOTES])
READ = {
    "ids in two orders": (
        pd.Series(Y, IDS).iloc[ORDER],
        FRAME.set_axis(IDS),
        {},
        ERRORS,
    ),
    "y after dropna": (pd.Series(Y, np.arange(N) * 7 // 6), FRAME, {}, ERRORS),
    "a forecast's dates": (
        pd.Series(Y, DAYS[1:]),
        FRAME.set_axis(DAYS[:-1]),
        {},
        ERRORS,
    ),
    "-1 as a class": (2 * Y - 1, 2 * VOTES - 1, {}, ERRORS),
    "1,000 classes": (MANY, MANY_VOTES, {}, (MANY[:, None] != MANY_VOTES).mean(axis=0)),
    "a regression on two values": (
        Y,
        LOGITS,
        MSE,
        ((LOGITS - Y[:, None]) ** 2).mean(0),
    ),
    "prices around -999": (PRICE - 1049, PRICES - 1049, {}, SQUARES.mean(axis=0)),
    "members named user and item": (
        Y,
        FRAME.set_axis(["user", "item", "c"], axis=1),
        {},
        ERRORS,
    ),
    "members named for classes": (
        WORDS[Y],
        pd.DataFrame(WORDS[VOTES[:, :2]], columns=WORDS),
        {},
        ERRORS[:2],
    ),
    "another case": (np.array(["No", "Yes"])[Y], " " + WORDS[VOTES], {}, ERRORS),
    "classes a and A": (
        np.array(["a", "A"])[Y],
        np.array(["a", "A"])[VOTES],
        {},
        ERRORS,
    ),
    "nan as a class": (
        np.array(["nan", "x"])[Y],
        np.array(["nan", "x"])[VOTES],
        {},
        ERRORS,
    ),
    "blanks": (WORDS[Y], BLANKS, {"missing": "skip"}, SKIPPED),
    "blanks in a log": (
        WORDS[Y],
        AnswerLog(LONG["item"], LONG["judge"], BLANKS.T.ravel()),
        {"missing": "skip"},
        SKIPPED,
    ),
    "nulls in a dictionary": (
        WORDS[Y],
        pa.table(
            pd.DataFrame(WORDS[VOTES]).add_prefix("m").mask(GAPS).astype("category")
        ),
        {"missing": "skip"},
        SKIPPED,
    ),
    "NaN among integer categories": (
        Y,
        FRAME.astype("category").mask(GAPS),
        {"missing": "skip"},
        SKIPPED,
    ),
    "large ids with a gap": (
        Y + 2**60,
        (FRAME + 2**60).astype("Int64").mask(GAPS),
        {"missing": "skip"},
        SKIPPED,
    ),
    "large ids in polars": (
        Y + 2**60,
        pl.from_pandas((FRAME + 2**60).astype("Int64").mask(GAPS)),
        {"missing": "skip"},
        SKIPPED,
    ),
    "decimals": (
        PRICE,
        [[Decimal(x) for x in row] for row in PRICES],
        {},
        SQUARES.mean(axis=0),
    ),
}


@pytest.mark.parametrize("case", READ)
def test_what_looks_like_a_mistake_is_read(case):
    y, table, options, expected = READ[case]
    assert_allclose(losses(y, table, **options), expected)


def test_folds_of_a_shuffled_y_beside_a_new_frame_go_by_position():
    y, cv = pd.Series(PRICE, ORDER * 7 // 6), ShuffleSplit(3, random_state=0)
    scores = cross_val_score(RegressionBlender(), pd.DataFrame(PRICES), y, cv=cv)
    assert_allclose(scores, cross_val_score(RegressionBlender(), PRICES, PRICE, cv=cv))


@given(
    st.integers(0, 10**6), st.sampled_from([2, 3, 10, 26]), st.sampled_from([20, 100])
)
def test_honest_answers_on_few_rows_are_not_refused(seed, n_classes, n_rows):
    rng = np.random.default_rng(seed)
    shares = rng.dirichlet(np.ones(n_classes))
    y = rng.choice(n_classes, n_rows, p=shares)
    guesses = rng.choice(n_classes, (n_rows, 5), p=shares)
    table = np.where(rng.random((n_rows, 5)) < 0.5, guesses, y[:, None])
    expected = np.mean((y != table[:, 0]) & (y != table[:, 1]))
    found = diversity_score(y, table[:, :2], measure="double_fault")
    assert found == pytest.approx(expected)


@pytest.mark.parametrize(
    "ids",
    [
        2**60 + np.arange(N),
        np.datetime64("2024-01-01", "ns") + np.arange(N).astype("m8[ns]"),
        np.array([Decimal(i) / 10 + 2**60 for i in range(N)]),
    ],
)
def test_ids_are_exact(ids):
    log = AnswerLog(pd.Series(np.tile(ids, 3)), LONG["judge"], LONG["value"])
    assert_array_equal(log.items, ids)
    assert_allclose(losses(pd.Series(Y, ids).iloc[ORDER], log), ERRORS)


def test_features_beside_a_log_go_by_item():
    is_hard = ORDER < 80
    votes = np.where(is_hard[:, None], 1 - Y[:, None], VOTES)
    log = AnswerLog(np.tile(IDS, 3), LONG["judge"], votes.T.ravel())
    X = pd.DataFrame({"hard": is_hard}, IDS)
    report = DiversityReport.from_predictions(
        pd.Series(Y, IDS), log, X=X, remedies=False
    )
    assert report.to_dict()["failures"]["slices"][0]["loss"] == pytest.approx(1)


def test_a_long_answer_takes_its_own_memory():
    log = AnswerLog(range(200_000), [0] * 200_000, ["x" * 100_000, *["y"] * 199_999])
    assert len(PanelCombiner(labels="open").fit(log).predict(log)[0]) == 100_000


def test_names_are_not_matched_by_their_look():
    log = AnswerLog(
        LONG["item"], np.repeat(["gpt-4", "gpt-4.0", "c"], N), LONG["value"]
    )
    panel = PanelCombiner().fit(log, Y)
    table = FRAME.set_axis(["gpt-4", "gpt-4.0", "c"], axis=1)
    assert_allclose(panel.predict_proba(log), panel.predict_proba(table))


def test_an_ordered_categorical_gives_the_order():
    levels = np.clip(np.rint(PRICES / 10) - 4, 0, 2).astype(int)
    kind = pd.CategoricalDtype(["low", "mid", "high"], ordered=True)
    frame = pd.DataFrame(kind.categories.to_numpy()[levels]).astype(kind)
    log = AnswerLog(
        LONG["item"], LONG["judge"], pd.concat([frame[i] for i in range(3)])
    )
    alpha = {"measure": "krippendorff_alpha", "level": "ordinal"}
    named = frame.add_prefix("m")
    file = BytesIO(named.to_parquet(row_group_size=150))
    on_arrow = pd.read_parquet(file, dtype_backend="pyarrow")
    in_polars = pl.DataFrame(named.astype(object).to_dict("list"))
    enums = in_polars.cast(pl.Enum(list(kind.categories)))
    # Its order is only that of first appearance, or of the alphabet.
    assert category_order(in_polars.cast(pl.Categorical)) is None
    for table in frame, log, on_arrow, pa.table(named), enums:
        assert diversity_score(None, table, **alpha) == pytest.approx(
            diversity_score(None, levels, **alpha)
        )


def test_members_first_without_y_needs_a_layout():
    proba = softmax(rng.normal(size=(4, 50, 3)), axis=2)
    kl = {"measure": "jensen_shannon"}
    with pytest.raises(ValueError, match='layout="members_first"'):
        diversity_score(None, proba, **kl)
    assert diversity_score(None, proba, layout="members_first", **kl) == pytest.approx(
        diversity_score(None, proba.swapaxes(0, 1), **kl)
    )


@pytest.mark.parametrize("n_labels", [60, N])
def test_a_marker_casts_no_vote_in_the_combiner(n_labels):
    y = np.where(np.arange(N) < n_labels, Y, np.nan)
    some = ~GAPS.all(axis=1)
    marked, holed = (np.where(GAPS, gap, VOTES)[some] for gap in (-1, np.nan))
    assert_allclose(
        PanelCombiner().fit(marked, y[some]).predict_proba(marked),
        PanelCombiner().fit(holed, y[some]).predict_proba(holed),
    )


def test_the_same_checks_at_predict():
    with pytest.raises(ValueError, match="-999"):
        RegressionBlender().fit(PRICES, PRICE).predict([[51.2, -999, 48.0]])
    with pytest.warns(UserWarning, match="labels seen in fit"):
        PanelCombiner().fit(VOTES + 1, Y + 1).predict(VOTES - 1)
    blend = ProbabilityBlender().fit(expit(LOGITS), Y)
    middling = np.argsort(np.abs(blend.predict_proba(expit(LOGITS))[:, 1] - 0.5))[:110]
    assert len(blend.predict(expit(LOGITS[middling]))) == 110


def test_a_mask_of_failures_follows_the_frame():
    early = EarlyExitCombiner(PanelCombiner(), tolerance=0.05).fit(FRAME, Y)
    names = list(FRAME.columns[early.order_[::-1]])
    answers = pd.DataFrame(np.nan, [0], names)
    assert early.next_member(answers, [[False, False, True]]).tolist() == [names[1]]


def test_confidence_without_labels_is_a_weighted_share():
    panel = PanelCombiner().fit(np.c_[VOTES, rng.integers(2, size=N)])
    assert np.isnan(panel.member_accuracy_).all()
    all_agree, guesser_differs, good_one_differs = panel.confidence(
        [[1, 1, 1, 1], [1, 1, 1, 0], [0, 1, 1, 1]]
    )
    assert all_agree == 1 and guesser_differs > 0.9 and 0.6 < good_one_differs < 0.75


CSV = pd.DataFrame(WORDS[VOTES], columns=list("abc")).assign(truth=WORDS[Y])
CSV = CSV.to_csv(index=False)


@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv])
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CSV.replace("no,yes,", "NO , Yes,"), None),
        (CSV + ",,,\n,,,\n", None),
        (CSV.replace("\n", ",\n"), "had no name"),
        (CSV + CSV, "repeats the names"),
        ("Judges,,,truth\n" + CSV, "had no name"),
    ],
    ids=["case and spaces", "blank rows", "trailing separator", "joined", "title"],
)
def test_a_csv_as_people_save_it(text, cause, read):
    frame = read(StringIO(text))
    table = frame[[name for name in frame.columns if name != "truth"]]
    if cause is None:
        return assert_allclose(losses(frame["truth"], table, missing="skip"), ERRORS)
    with pytest.raises(ValueError, match=cause):
        losses(frame["truth"], table, missing="skip")


def test_minus_one_for_an_unknown_truth_is_refused_unless_it_is_listed():
    truth = np.arange(200) % 2
    table = np.column_stack([truth, truth ^ (np.arange(200) % 5 == 0)])
    truth = np.where(np.arange(200) < 100, truth, -1)
    with pytest.raises(ValueError, match="holds -1, which no member answers"):
        diversity_score(truth, table, measure="double_fault")
    assert (
        diversity_score(truth, table, measure="double_fault", labels=[-1, 0, 1]) == 0.5
    )


@pytest.mark.parametrize("key", ["split", "fold", "id", "user_id"])
def test_a_column_of_listed_labels_is_a_member_under_any_name(key):
    table = FRAME.rename(columns={"a": key})
    assert_allclose(losses(Y, table, labels=[0, 1]), ERRORS)
    marks = table.eq(Y, axis=0).astype(int)
    assert diversity_score(
        None, marks[[key, "b"]], measure="double_fault", labels="correct"
    ) == pytest.approx(np.mean((Y[:, None] != VOTES[:, :2]).all(axis=1)))
    panel = PanelCombiner(labels=[0, 1], strategy="average").fit(table)
    assert_array_equal(panel.predict(table), VOTES.sum(axis=1) > 1)
    assert_array_equal(panel.predict(table[:1]), VOTES[:1].sum(axis=1) > 1)
    with pytest.raises(ValueError, match="number the rows or the folds"):
        losses(Y, table.assign(**{key: np.arange(N)}), labels=[0, 1])


def test_listed_labels_are_no_header():
    table = pd.DataFrame([list("ABC"), list("BBB"), list("CCB")], columns=list("ABC"))
    with pytest.raises(ValueError, match="repeats the names.*in labels"):
        PanelCombiner().fit(table)
    vote = PanelCombiner(labels=list("ABC"), strategy="average").fit(table)
    assert vote.predict(table).tolist() == list("ABC")


@pytest.mark.parametrize("value", [-1, -9, 0, 5])
def test_a_number_that_can_be_a_prediction_is_one(value):
    counts = 1 * (np.arange(N) % 4 == 0) + 10 * (value == 0)
    table = np.where(GAPS, value, counts[:, None])
    squares = (table - counts[:, None]) ** 2
    assert_allclose(losses(counts, table, **MSE), squares.mean(axis=0))
    mean = RegressionBlender(strategy="average")
    assert_allclose(cross_val_predict(mean, table, counts), table.mean(axis=1))


@pytest.mark.parametrize("marker", [-99, -999, -99999])
def test_fit_decides_what_a_marker_is(marker):
    row = [51.0, marker, 48.0]
    mean = RegressionBlender(strategy="average").fit(PRICES, PRICE)
    for table in [row], [row, [marker + 1] * 3]:
        with pytest.raises(ValueError, match=f"'member_1' has {marker}.*NaN"):
            mean.predict(table)
    mean.fit(PRICES + marker - 50, PRICE + marker - 50)
    assert_allclose(mean.predict([row]), np.mean(row))


def test_minus_one_in_a_panel_is_a_class_unless_labels_or_y_rule_it_out():
    marked, holed = (np.where(GAPS, gap, VOTES) for gap in (-1, np.nan))
    assert PanelCombiner().fit(marked).classes_.tolist() == [-1, 0, 1]
    panel = PanelCombiner(labels=[0, 1])
    assert_allclose(
        panel.fit(marked).predict_proba(marked), panel.fit(holed).predict_proba(holed)
    )


@pytest.mark.parametrize("word", ["None", "none", "Nan", "NA"])
@pytest.mark.parametrize("missing", ["raise", "skip"])
def test_a_rare_word_that_y_lacks_is_a_wrong_answer(word, missing):
    table = WORDS[VOTES]
    table[:3, 0] = word
    expected = (table != WORDS[Y][:, None]).mean(axis=0)
    assert_allclose(losses(WORDS[Y], table, missing=missing), expected)


LETTERS = np.array(list("aAbB"), object)
GLYPH = rng.integers(4, size=N)
READINGS = np.where(
    rng.random((N, 5)) < 0.3, rng.integers(4, size=(N, 5)), GLYPH[:, None]
)


@pytest.mark.parametrize("as_log", [False, True])
def test_labels_say_whether_case_matters(as_log):
    table = LETTERS[READINGS]
    if as_log:
        table = AnswerLog(*np.indices(table.shape).reshape(2, -1), table.ravel())
    alpha = {"measure": "krippendorff_alpha"}
    pairs = {"measure": "label_disagreement"}
    for call in (
        PanelCombiner().fit,
        lambda X: PanelCombiner().fit(X, ["a"] + [None] * (N - 1)),
        lambda X: diversity_score(None, X, **alpha),
        lambda X: diversity_samples(X, **pairs),
    ):
        with pytest.raises(ValueError, match="only in case.*classes in labels"):
            call(table)
    for labels, codes in (LETTERS, READINGS), (LETTERS[::2], READINGS // 2):
        assert diversity_score(None, table, labels=labels, **alpha) == pytest.approx(
            diversity_score(None, codes, **alpha)
        )
        assert_allclose(
            diversity_samples(table, labels=labels, **pairs),
            (codes[:, :, None] != codes[:, None]).sum(axis=(1, 2)) / 20,
        )
        vote = PanelCombiner(labels=labels, strategy="average").fit(table)
        shares = (labels[codes][:, :, None] == vote.classes_).mean(axis=1)
        assert_allclose(vote.predict_proba(table), shares)
    early = EarlyExitCombiner(PanelCombiner(labels=LETTERS)).fit(table)
    assert set(early.predict(LETTERS[READINGS])) == set(LETTERS)


def test_a_y_with_both_cases_shows_that_case_matters():
    y = np.where((np.arange(N) < 30) & (GLYPH < 3), LETTERS[GLYPH], None)
    panel = PanelCombiner().fit(LETTERS[READINGS], y)
    assert panel.predict([["B"] * 5, ["b"] * 5]).tolist() == ["B", "b"]


def test_a_log_with_no_answer_is_refused_by_fit():
    log = AnswerLog([1, 2], ["a", "b"], [None, None])
    with pytest.raises(ValueError, match="Every value of X is missing"):
        PanelCombiner().fit(log)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_masked_logits_are_blended_as_probabilities_of_zero(n_classes):
    rng = np.random.default_rng(0)
    is_true = np.eye(n_classes, dtype=bool)[y := rng.integers(n_classes, size=N)]
    is_masked = (rng.random(is_true.shape) < 0.3) & ~is_true
    logits = rng.normal(size=(N, 3, n_classes)) + is_true[:, None]
    logits = np.where(is_masked[:, None], -np.inf, logits)
    expected = softmax(logits, axis=2)
    table = logits if n_classes > 2 else logits[:, :, 1] - logits[:, :, 0]
    margins, log = {"response": "decision_function"}, {"scoring": "neg_log_loss"}
    assert_allclose(losses(y, table, **margins, **log), losses(y, expected, **log))
    proba = ProbabilityBlender(**margins).fit(logits, y).predict_proba(logits)
    assert proba[is_masked].max() < 1e-9
    assert log_loss(y, proba) < log_loss(y, expected.mean(axis=1))
    with pytest.raises(ValueError, match="rules out the true class.*softmax"):
        ProbabilityBlender(**margins).fit(logits, y[::-1])
    with pytest.raises(ValueError, match="a logit for each class"):
        ProbabilityBlender(**margins).fit(logits[:, :, 1], y == 1)
