"""The candidates read a frame as read_csv gives it, and each row as in a batch."""

import io
import json
import pickle
from datetime import date, datetime, time

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

from skdiversity import DiversityReport, describe_columns, make_candidates
from skdiversity._data.columns.kinds import kind_of
from skdiversity._data.columns.reading import read_column
from skdiversity._data.columns.table import RawColumn

RNG = np.random.default_rng(0)
U = (RNG.uniform(0, 3000, 300)).round(2)
WHEN = pd.Series(
    pd.Timestamp("2020-01-01") + pd.to_timedelta(RNG.integers(2e4, size=300), "h")
)


def read(values, stated=None):
    column = RawColumn("u", np.array(list(values), dtype=object))
    return read_column(column, kind_of(column, stated)).values


def model_of(X, y, name="linear", task="regression", **options):
    return make_candidates(X, task, random_state=0, **options)[name].fit(X, y)


def swapped(text):
    return text.translate(str.maketrans(",.", ".,"))


@pytest.mark.parametrize(
    "spell",
    [
        str,
        "{:,.2f}".format,
        "{:.6e}".format,
        lambda u: swapped(f"{u:.2f}"),
        lambda u: swapped(f"{u:,.2f} €"),
        lambda u: f"{u:,.2f}".replace(",", "\u202f").replace(".", ","),
        lambda u: f"{u:,.2f}".replace(",", "'"),
        " {} kg ".format,
        "{}%".format,
        lambda u: f"${u:,.2f}" if u >= 0 else f"(${-u:,.2f})",
        lambda u: f"{u:.2f}".replace("-", "\N{MINUS SIGN}"),
        lambda u: "".join(chr(ord(c) + 0xFEE0) for c in str(u)),
    ],
)
@given(st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=5))
def test_the_spellings_of_numbers(spell, cents):
    values = np.array([123456, -250, *cents]) / 100
    assert_allclose(read(map(spell, values.tolist())), values, rtol=1e-6)


def test_a_comma_marks_thousands_unless_the_column_shows_otherwise():
    assert_array_equal(read(["1,234", "12,345"]), [1234, 12345])
    assert_array_equal(read(["1,234", "12,3"]), [1.234, 12.3])
    assert_array_equal(read(["1.234", "12.345.678"]), [1234, 12345678])
    assert_array_equal(read(["1 kg", "2 kg", "3", "4 lb"]), [1, 2, 3, np.nan])


@pytest.mark.parametrize(
    "format",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S.000Z",
        "%Y/%m/%d %H:%M",
        "%d/%m/%Y %H:%M",
        "%m/%d/%y %I:%M %p",
        "%d.%m.%Y, %H:%M",
        "%d-%b-%Y %H:%M",
        "%B %d, %Y %I:%M%p",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%A, %B %d, %Y at %I:%M %p",
        "%a., %b. %d, %y %H:%M",
        "%a %Y-%m-%d %H:%M",
        "%dth of %B, %Y %H:%M",
        "%b %d, %Y at %I:%M\u202f%p EST",
        "%a %b %d %H:%M:%S %Y",
        "%a %b %d %H:%M:%S +0000 %Y",
    ],
)
def test_the_spellings_of_dates(format):
    assert_array_equal(read(WHEN.dt.strftime(format)), WHEN.to_numpy("M8[us]"))


@pytest.mark.parametrize("period", ["M", "Q", "W", "D"])
def test_periods_and_their_text_are_their_first_days(period):
    periods = WHEN.dt.to_period(period)
    for values in periods, periods.astype(str):
        assert_array_equal(read(values), periods.dt.start_time.to_numpy("M8[us]"))


@pytest.mark.parametrize("format", ["date", "%b. %d, %Y", "%b %d, %Y", "%b %dth, %Y"])
def test_dots_and_ordinals_in_dates(format):
    texts = ["Sep. 3rd, 2021 3:15 p.m.", "May 21st, 2022 12 AM", "Aug. 2, 2020"]
    expected = ["2021-09-03T15:15", "2022-05-21", "2020-08-02"]
    assert_array_equal(read(texts, format), np.array(expected, "M8[us]"))


def test_times_of_day_and_stated_formats():
    assert_array_equal(read([time(9, 30), time(21)]), read(["9:30 am", "21:00:00"]))
    expected = np.array(["2024-02-01", "2024-04-03"], "M8[us]")
    assert_array_equal(read(["01/02/2024", "03/04/2024"], "%d/%m/%Y"), expected)
    assert_array_equal(read(WHEN.dt.strftime("%c"), "%c"), WHEN.to_numpy("M8[us]"))
    assert_array_equal(read([20240201, 20240403.0], "%Y%m%d"), expected)


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("u", ["10-14", "15-19", "20-24"], "category"),
        ("u", ["3.1.2", "3.1.12", "10.2.1"], "category"),
        ("u", ["A12", "A13", "B7"], "category"),
        ("u", ["5081-10", "7841-09", "2011-03"], "category"),
        ("u", ["2699-01-15", "2699-12-31"], "date"),
        ("u", ["2700-01-15", "2700-12-31"], "category"),
        ("u", ["02134", "10001", "94105"], "category"),
        ("u", ["007", "12", "1", "3500"], "number"),
        ("u", ["True", "false"], "number"),
        ("u", pd.Categorical([1, 2, 3]), "category"),
        ("u", pd.Categorical(["2020-01-01", "2020-01-02"]), "date"),
        ("u", [date(2020, 1, 1), "unknown"] * 2, "date"),
        ("u", [f"town {i}" for i in range(30)] * 2, "category"),
        ("u", [f"town {i}" for i in range(31)] * 2, "text"),
        ("u", ["what a very good book", "this is a bad one"], "text"),
        *(
            (name, range(9), "ignore")
            for name in ("id", "user_id", "PassengerId", "index")
        ),
        *((name, range(9), "ignore") for name in ("rownames", "Unnamed: 0", "")),
        *((name, range(9), "number") for name in ("paid", "price_index", "year")),
        ("order_id", ["a-1", "b-2", "c-3"], "ignore"),
        ("store_id", [1, 2, 1, 2], "number"),
        ("id", [0.5, 1.5], "number"),
        ("index", ["2020-01-01", "2020-01-02"], "date"),
    ],
)
def test_the_kinds(name, values, kind):
    assert describe_columns(pd.DataFrame({name: values})) == {name: kind}


@pytest.mark.parametrize(
    "odd", ["?", "#DIV/0!", "about 3", 1e20, -3.4e38, -99999, np.inf]
)
@pytest.mark.parametrize("name", ["linear", "extra_trees"])
def test_one_odd_value_does_not_erase_a_column(odd, name):
    X = pd.DataFrame({"u": [odd, *U[1:].astype(type(odd))]})
    assert model_of(X[:200], U[:200], name).score(X[200:], U[200:]) > 0.99


def test_text_among_numbers_is_also_a_category():
    X = pd.DataFrame(
        {"u": np.where(U < 300, "low", np.where(U > 2700, "high", U.astype(str)))}
    )
    predictions = model_of(X, U).predict(pd.DataFrame({"u": ["LOW ", "high"]}))
    assert_allclose(predictions, [U[U < 300].mean(), U[U > 2700].mean()], rtol=0.02)


def test_an_id_is_ignored_and_may_be_left_out():
    X = pd.DataFrame({"id": range(300), "u": U})
    model = model_of(X, np.arange(300) // 150, "boosting", "classification")
    assert_array_equal(model.predict_proba(X), model.predict_proba(X[["u"]]))


FRAME = pd.DataFrame(
    {
        "when": WHEN.dt.tz_localize("UTC").dt.tz_convert("America/New_York"),
        "day": WHEN.dt.date.where(U > 100),
        "price": np.where(U > 200, U, np.nan),
        "count": pd.array(np.where(U < 2900, U // 100, None), "Int64"),
        "is_new": U % 2 < 1,
        "plan": RNG.choice(["Home", "intl", "7", None], 300),
        "note": [
            " ".join(RNG.choice(["red", "big", "old", "12", "!"], 1 + i % 5))
            for i in range(300)
        ],
    }
)
TARGET = U / 1000 + FRAME["when"].dt.hour / 8 + FRAME["note"].str.count("red")
CSV = FRAME.to_csv(index=False)
FORMS = {
    "typed": lambda: FRAME,
    "objects": lambda: FRAME.astype(object),
    "read_csv": lambda: pd.read_csv(io.StringIO(CSV)),
    "all text": lambda: pd.read_csv(io.StringIO(CSV), dtype=str, keep_default_na=False),
    "pyarrow backend": lambda: FRAME.convert_dtypes(dtype_backend="pyarrow"),
    "polars": lambda: pl.from_pandas(FRAME),
    "polars read_csv": lambda: pl.read_csv(io.StringIO(CSV)),
    "arrow": lambda: pa.Table.from_pandas(FRAME),
    "reordered": lambda: FRAME[FRAME.columns[::-1]].assign(spare=1),
}


@pytest.mark.parametrize(
    "fitted_on", ["typed", "read_csv", "polars", "arrow", "all text"]
)
def test_every_form_of_a_frame_gives_the_same_predictions(fitted_on):
    expected = model_of(FRAME, TARGET).predict(FRAME)
    assert np.corrcoef(expected, TARGET)[0, 1] > 0.9
    model = pickle.loads(pickle.dumps(model_of(FORMS[fitted_on](), TARGET)))
    for name, form in FORMS.items():
        assert_allclose(model.predict(form()), expected, atol=1e-6, err_msg=name)


def test_each_line_of_a_file_is_read_alone_as_in_the_batch():
    model, (header, *lines) = model_of(FORMS["read_csv"](), TARGET), CSV.splitlines()
    for read_csv in pd.read_csv, pl.read_csv:
        alone = [
            model.predict(read_csv(io.StringIO(f"{header}\n{x}"))) for x in lines[:60]
        ]
        assert_allclose(np.ravel(alone), model.predict(FRAME)[:60])


def test_one_level_in_several_spellings():
    X = pd.DataFrame({"zip": ["02134", "10001", "94105"] * 20})
    model = model_of(X, np.arange(60) % 3)
    for spelling in 2134, 2134.0, " 2134":
        assert_allclose(
            model.predict(pd.DataFrame({"zip": [spelling]})), model.predict(X[:1])
        )


def test_dates_from_json():
    X = FRAME[["when"]]
    model = model_of(X, TARGET)
    as_iso = pd.DataFrame(json.loads(X.to_json(orient="records", date_format="iso")))
    assert_allclose(model.predict(as_iso), model.predict(X))
    with pytest.raises(ValueError, match="'when' of X held dates.*number"):
        model.predict(pd.DataFrame({"when": [1577836800000]}))
    assert np.isfinite(model.predict(pd.DataFrame({"when": [np.nan, "soon"]}))).all()


def test_dates_that_could_be_either_day_are_refused():
    X = pd.DataFrame(
        {"when": [f"0{day}/0{month}/2024" for day in (1, 2) for month in (3, 4)]}
    )
    with pytest.raises(ValueError, match="column 'when'.*columns={'when': '%m/%d/%Y'}"):
        make_candidates(X, "regression")
    model = model_of(X, [1, 3, 2, 4], columns={"when": "%d/%m/%Y"})
    assert model.predict({"when": [datetime(2024, 3, 2)]}) == model.predict(X[2:3])
    with pytest.raises(ValueError, match="column 'when' of X holds '12/25/2024'"):
        model.predict({"when": ["12/25/2024"]})


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"Plan": "text"}, "columns names 'Plan', which X lacks"),
        ({"plan": "words"}, r"columns\['plan'\] must be one of 'number'"),
        ({"price": "date"}, "'price' holds dates, but"),
        ({"day": "number"}, "'day' holds numbers, but"),
        (["plan"], "columns must be a dict"),
    ],
)
def test_wrong_columns(columns, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make_candidates(FRAME, "regression", columns=columns)


def test_a_column_that_is_lacking_is_named():
    with pytest.raises(ValueError, match="X lacks the columns 'plan'"):
        model_of(FRAME, TARGET).predict(FRAME.drop(columns="plan"))


@pytest.mark.parametrize(
    ("letters", "space"),
    [
        ("abcdefghij", " "),
        ("abcdefghij", ""),
        ("абвгдежзик", " "),
        ("的一是不了人我在有他", ""),
    ],
)
def test_the_words_of_a_text_help_in_any_script(letters, space):
    rng = np.random.default_rng(0)
    words = np.array(["".join(rng.choice(list(letters), 5)) for _ in range(200)])
    chosen = rng.integers(200, size=(2000, 10))
    y = (chosen < 20).sum(axis=1) > (chosen >= 180).sum(axis=1)
    X = pd.DataFrame({"text": [space.join(row) for row in words[chosen]]})
    model = model_of(X[:1500], y[:1500], task="classification")
    auc = roc_auc_score(y[1500:], model.predict_proba(X[1500:])[:, 1])
    peer = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(
        X.text[:1500], y[:1500]
    )
    assert auc > max(
        0.7, roc_auc_score(y[1500:], peer.decision_function(X.text[1500:])) - 0.04
    )


@pytest.mark.parametrize(
    ("values", "rule"),
    [
        (WHEN.dt.strftime("%d/%m/%Y"), "when > 2021-"),
        ([f"{u} kg" for u in WHEN.dt.year], "when > 2020"),
        (
            np.where(WHEN.dt.year > 2020, "01/02/2024", "03/04/2024"),
            "when is '01/02/2024'",
        ),
    ],
)
def test_the_slices_of_the_report_read_columns_alike_and_never_refuse(values, rule):
    is_late = np.tile(WHEN >= "2021-01-05", 4)
    y, X = np.arange(1200) % 2, pd.DataFrame({"when": np.tile(values, 4)})
    errs = (
        np.random.default_rng(0).random((1200, 3))
        < np.where(is_late, 0.9, 0.02)[:, None]
    )
    report = DiversityReport.from_predictions(y, y[:, None] ^ errs, X=X, remedies=False)
    assert report.to_dict()["failures"]["slices"][0]["rule"].startswith(rule)


@pytest.mark.parametrize(
    ("spell", "stated"),
    [
        ("{:.0f} sq ft".format, None),
        ("Rs. {:.0f}".format, None),
        ("Rs.{:.0f}".format, None),
        ("approx. {:.0f}".format, "number"),
        (lambda value: swapped(f"{value:,.0f} €"), None),
    ],
)
def test_units_of_several_words_and_dots_between_thousands(spell, stated):
    assert_allclose(read(map(spell, U.round()), stated), U.round())


def test_letters_before_digits_make_a_code():
    codes = pd.DataFrame({"u": [f"A{value:.0f}" for value in U]})
    assert describe_columns(codes) == {"u": "text"}


def test_dotted_thousands_that_read_csv_took_for_a_fraction_are_refused():
    X = pd.DataFrame({"u": [swapped(f"{value:,.0f}") for value in 700 * U]})
    model = model_of(X, 700 * U)
    for value in "597.627", 597_627, 597_627.0:
        found = model.predict(pd.DataFrame({"u": [value]}))
        assert_allclose(found, 597_627, rtol=0.01)
    with pytest.raises(ValueError, match="dtype=str"):
        model.predict(pd.read_csv(io.StringIO("u\n597.627")))


def test_years_of_two_digits():
    days = WHEN.dt.normalize()
    with pytest.raises(ValueError, match="'%y-%m-%d'"):
        read(days.dt.strftime("%y-%m-%d"))
    assert_array_equal(read(days.dt.strftime("%y-%m-%d"), "%y-%m-%d"), days)
    assert_array_equal(read(days.dt.strftime("%d/%m/%y")), days)
    births = pd.Series(pd.date_range("1945", "2000", freq="67D"))
    assert_array_equal(read(births.dt.strftime("%m/%d/%y")), births)


def test_months_that_are_not_english_are_refused_and_a_typo_is_a_gap():
    texts = WHEN.dt.strftime("%d %b %Y")
    with pytest.raises(ValueError, match="Okt"):
        read(texts.str.replace("Oct", "Okt"))
    assert_array_equal(read(texts.str.replace("Sep", "Sept")), WHEN.dt.normalize())
    assert np.isnat(read(["03 Jnu 2021", *texts])).sum() == 1


def test_minutes_and_seconds_keep_their_order_past_24():
    seconds = np.arange(300, 3600, 11)
    values = read(f"{s // 60}:{s % 60:02}" for s in seconds)
    assert_array_equal((values - values[0]) / np.timedelta64(1, "m"), seconds - 300)


def test_offsets_in_text_give_the_zone_in_which_other_instants_are_read():
    local = WHEN.dt.tz_localize("UTC").dt.tz_convert("America/New_York")
    text = pd.DataFrame({"when": local.astype(str)})
    model = model_of(text, local.dt.hour, "extra_trees")
    in_utc = pd.DataFrame({"when": local.dt.tz_convert("UTC")})
    assert_array_equal(model.predict(in_utc), model.predict(text))


@pytest.mark.parametrize("n_far", [10, 50, 70])
def test_a_real_cluster_of_far_values_is_not_flattened(n_far):
    u = np.r_[np.linspace(0, 10, 300 - n_far), np.linspace(100, 1000, n_far)]
    found = model_of(u[:, None], u, "extra_trees").predict([[200], [500], [900]])
    assert_allclose(found, [200, 500, 900], atol=60)


def test_letter_case_counts_only_where_the_target_shows_it():
    codes = np.arange(300) % 3
    X = pd.DataFrame({"gene": np.array(["AA", "Aa", "aa"])[codes]})
    assert model_of(X, codes).score(X, codes) > 0.99
    dirty = pd.DataFrame({"plan": np.array(["Home", "home", "work"])[codes]})
    assert len(set(model_of(dirty, U + 500 * (codes == 2)).predict(dirty))) == 2


def test_columns_with_numbers_as_names_are_matched_by_name():
    X = pd.DataFrame(np.c_[U, U[::-1], U % 7])
    model = model_of(X, U)
    for other in X[[2, 1, 0]], X[[2, 1, 0]].rename(columns=str):
        assert_array_equal(model.predict(other), model.predict(X))


def test_many_genotypes_with_a_small_effect_each():
    genes = np.random.default_rng(0).binomial(2, 0.5, (300, 10))
    X, y = pd.DataFrame(np.array(["AA", "Aa", "aa"])[genes]), genes.sum(axis=1)
    assert model_of(X, y).score(X, y) > 0.99
    for row, marker in enumerate(["?", "NA", "unknown"]):
        X.iloc[row] = marker
    assert model_of(X, y).score(X[3:], y[3:]) > 0.99


def test_genotypes_that_act_only_together_with_another_column():
    rng = np.random.default_rng(0)
    genes = rng.choice(["AA", "Aa", "aa", "BB", "Bb", "unknown"], 600)
    X = pd.DataFrame({"gene": genes, "sign": rng.choice([-1, 1], 600)})
    y = X["sign"] * np.where(genes == "Aa", 1, -1)
    assert model_of(X, y, "extra_trees").score(X, y) > 0.95


def test_a_whole_number_among_three_decimals_makes_no_thousands():
    values = read(["12 kg", "-999", *(f"{1 + u / 100:.3f} kg" for u in U)])
    assert_allclose(values, [12, -999, *(1 + U / 100)], atol=1e-3)


@pytest.mark.parametrize("form", ["{},-", "CHF {}.-", "PKR {}", "{} l/100km"])
def test_more_prices_and_units(form):
    assert_allclose(read(map(form.format, U.astype(int))), U.astype(int))


def test_short_and_long_month_names_mix():
    days = WHEN.dt.normalize()
    texts = days.dt.strftime("%d %b %y").str.replace("Jun", "June")
    texts = texts.str.replace("Sep", "Sept.").str.replace("Jan", "Jan.")
    assert_array_equal(read(texts), days)


def test_durations_below_and_above_an_hour():
    values = read(["12:00", "56:27", "1:04:01"])
    assert_array_equal(np.diff(values) / np.timedelta64(1, "s"), [2667, 454])


def test_an_instant_from_a_far_zone_is_read_in_the_offset_of_fit():
    local = WHEN.dt.tz_localize("Asia/Kolkata")
    text = pd.DataFrame({"when": local.astype(str)})
    model = model_of(text, local.dt.hour)
    far = pd.DataFrame({"when": local.dt.tz_convert("Europe/Berlin")})
    assert_array_equal(model.predict(far), model.predict(text))
