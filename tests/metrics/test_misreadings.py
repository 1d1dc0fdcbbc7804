"""Tables that would silently give a wrong number, and valid ones like them."""

from io import StringIO

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skdiversity.metrics import PairwiseCounts, diversity_score, pairwise_diversity
from skdiversity.metrics._input import read_predictions


def answers(shares=(0.5, 0.5), n=300, seed=0, error=0.3):
    rng = np.random.default_rng(seed)
    y = rng.choice(len(shares), n, p=shares)
    guesses = rng.choice(len(shares), (n, 4), p=shares)
    return y, np.where(rng.random((n, 4)) < error, guesses, y[:, None])


Y, PRED = answers()
PROBA = np.abs(PRED - np.random.default_rng(0).random(PRED.shape) / 2)
WORDS = np.array(["no", "yes"], dtype=object)


@pytest.mark.parametrize(
    ("y_true", "labels"),
    [
        (Y, None),
        (Y + 1, None),
        (2 * Y - 1, None),
        (Y == 1, None),
        (WORDS[Y], None),
        (WORDS[1 - Y], ["yes", "no"]),
        (1 - Y, [1, 0]),
    ],
)
def test_one_probability_from_each_member(y_true, labels):
    proba = PROBA.astype(np.float32)
    proba[PRED[:, 0].argmax(), 0] = 1.0000001
    table = read_predictions(y_true, proba, labels=labels)
    assert table.task == "probabilities"
    assert_array_equal(table.answers() == table.y_true, Y[:, None] == PRED)
    both = np.stack([1 - proba, proba], axis=2).clip(0, 1)
    for params, expected in [
        ({"measure": "q"}, PRED),
        ({"measure": "q", "delta": 0.5}, PRED),
        ({"measure": "label_kappa"}, PRED),
        ({"measure": "symmetric_kl"}, both),
    ]:
        assert_allclose(
            pairwise_diversity(y_true, proba, labels=labels, **params),
            pairwise_diversity(Y, expected, **params),
        )
    assert_allclose(
        pairwise_diversity(
            y_true, proba, labels=labels, measure="residual_correlation"
        ),
        np.corrcoef((proba - Y[:, None]).T),
    )


def test_the_probability_of_the_class_that_sorts_first():
    y_true = np.array(["ok", "fraud"])[Y]
    with pytest.raises(ValueError, match=r"labels=\['ok', 'fraud'\]"):
        diversity_score(y_true, PROBA)
    found = diversity_score(
        y_true, PROBA, labels=["ok", "fraud"], measure="double_fault"
    )
    assert found == diversity_score(Y, PRED, measure="double_fault")


def test_an_even_chance_is_wrong_in_either_class():
    assert diversity_score(["a", "b"], [[0.5, 0.5]] * 2, measure="double_fault") == 1


def test_one_probability_needs_two_known_classes():
    with pytest.raises(ValueError, match="that of 2 against 1, but y_true holds 0, 1"):
        diversity_score(Y, PROBA, labels=[1, 2])
    with pytest.raises(ValueError, match="Pass y_true == 2"):
        PairwiseCounts().update(Y + 1, PROBA)


@pytest.mark.parametrize(
    ("y_true", "y_pred", "params", "task"),
    [
        (Y, PRED.astype(float), {}, "labels"),
        (Y, PRED, {"delta": 1}, "regression"),
        (Y, 3 * PROBA, {"delta": 1}, "regression"),
        (Y / 2, PROBA, {}, "regression"),
        (np.arange(300) % 3, PROBA, {}, "regression"),
        (Y, PROBA - 0.5, {"labels": [0, 1]}, "margins"),
        (Y, np.stack([PROBA, PROBA], axis=2), {}, "margins"),
        (0 * Y, PROBA, {}, "probabilities"),
        (PRED, PROBA, {}, "bits"),
        (Y, PROBA, {"task": "regression"}, "regression"),
    ],
)
def test_the_task(y_true, y_pred, params, task):
    assert read_predictions(y_true, y_pred, **params).task == task


@pytest.mark.parametrize(
    "read", [pd.read_csv, lambda file: pd.read_csv(file, dtype=str), pl.read_csv]
)
@pytest.mark.parametrize("y_pred", [PRED, PROBA, WORDS[PRED]])
def test_a_csv_files_row_numbers(y_pred, read):
    text = (
        pd.DataFrame(y_pred, columns=list("abcd"))
        .sample(frac=1, random_state=0)
        .to_csv()
    )
    with pytest.raises(ValueError, match=r"column '(Unnamed: 0)?' of y_pred"):
        diversity_score(Y, read(StringIO(text)))


def test_row_numbers_under_any_name():
    counter = np.arange(1, 301)
    columns = {"a": PRED[:, 0], "b": PRED[:, 1]}
    with pytest.raises(ValueError, match="column 'question'"):
        diversity_score(Y, columns | {"question": counter}, measure="double_fault")
    with pytest.raises(ValueError, match="the numbers are in 'question'"):
        diversity_score(
            WORDS[Y], {"a": WORDS[Y], "b": WORDS[Y], "question": counter**2}
        )
    trend = {"a": counter + PROBA[:, 0], "naive": counter - 1}
    assert read_predictions(counter, trend).names == ["a", "naive"]


@pytest.mark.parametrize("container", [dict, pa.table])
def test_a_dict_is_a_frame(container):
    columns = container({name: list(WORDS[a]) for name, a in zip("abcd", PRED.T)})
    table = read_predictions(WORDS[Y], columns)
    assert table.names == list("abcd")
    assert_array_equal(table.y_pred, WORDS[PRED])


def test_a_dict_of_probabilities_and_one_of_masked_arrays():
    both = np.stack([1 - PROBA, PROBA], axis=2)
    table = read_predictions(Y, dict(enumerate(both.swapaxes(0, 1))))
    assert_array_equal(table.answers(), PRED)
    table = read_predictions(Y, {"a": Y, "b": np.ma.masked_equal(Y, 1)})
    assert_array_equal(table.asked, np.c_[Y >= 0, Y == 0])


@pytest.mark.parametrize("y_pred", [{"a": list(Y), "b": [0]}, set(range(5000)), {}])
def test_an_error_does_not_print_the_table(y_pred):
    with pytest.raises((TypeError, ValueError), match="y_pred") as caught:
        diversity_score(Y, y_pred)
    assert len(str(caught.value)) < 200
