"""Data as users hold it, and the mistakes that they make."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import dok_array
from sklearn.ensemble import BaggingRegressor
from sklearn.exceptions import UndefinedMetricWarning

from skdiversity import member_outputs
from skdiversity.datasets import make_dependent_errors
from skdiversity.metrics import diversity_score, pairwise_diversity

Y, PRED, _ = make_dependent_errors(40, 3, structure="chain", random_state=0)
WORDS = np.array(["no", "certainly"])
SHUFFLED = np.random.default_rng(0).permutation(40)


@pytest.mark.parametrize("measure", ["I_E", "label_kappa"])
@pytest.mark.parametrize(
    ("y_true", "y_pred"),
    [
        (Y.tolist(), PRED.tolist()),
        (Y[:, None], PRED.astype(float)),
        (Y.astype(bool), PRED),
        (Y, dok_array(PRED)),
        (Y.astype(object), PRED.astype(bool)),
        (WORDS[Y], WORDS[PRED].astype(object)),
        (WORDS[Y].tolist(), WORDS[PRED].tolist()),
        (pd.Series(Y, index=SHUFFLED + 100), pd.DataFrame(PRED)),
        (pd.Series(Y, dtype="Int64"), pd.DataFrame(PRED).astype({0: bool, 1: "Int8"})),
        (pd.Categorical(WORDS[Y]), pd.DataFrame(WORDS[PRED], dtype="category")),
        (pd.Series(WORDS[Y], dtype="string"), pd.DataFrame(WORDS[PRED])),
        (pl.Series(WORDS[Y], dtype=pl.Categorical), pl.DataFrame(WORDS[PRED])),
        (pl.Series(Y.astype(bool)), pl.DataFrame(PRED.astype(bool))),
    ],
)
def test_containers_give_the_result_of_arrays(y_true, y_pred, measure):
    expected = pairwise_diversity(Y, PRED, measure=measure)
    assert_array_equal(pairwise_diversity(y_true, y_pred, measure=measure), expected)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_column_names_become_member_names(frame):
    y_pred = frame({"a": PRED[:, 0], "b": PRED[:, 1], "oracle": Y})
    with pytest.warns(UndefinedMetricWarning, match="'oracle'"):
        pairwise_diversity(Y, y_pred, measure="q")


@pytest.mark.parametrize(
    ("y_true", "y_pred", "message"),
    [
        ([], [], "y_pred is empty"),
        (Y[:-1], PRED, "y_true has 39 samples"),
        (Y, PRED.T, r"\(40, n_members\).*y_pred\.T"),
        (Y, PRED[:, :1], "two members"),
        (Y, PRED[:, 0], "two members"),
        (PRED[:, :2], PRED, "y_true must have shape"),
        (None, PRED, "y_true cannot be None"),
        (WORDS[Y], PRED, "y_true holds strings but y_pred holds numbers"),
        (Y, PRED + 0.5, "or delta"),
        ([0, 1], [[0, 1], [1]], "one length"),
        ([0, 1], [[0, 1], [np.nan, 1]], r"y_pred\[1, 0\] is nan"),
        ([0, np.inf], [[0, 1], [0, 1]], r"y_true\[1\] is inf"),
        (["a", "b"], [["a", None], ["a", "b"]], r"y_pred\[0, 1\] is None"),
        (["a", np.nan], [["a", "b"], ["a", "b"]], r"y_true\[1\] is nan"),
        (
            pd.array(["a", None], dtype="string"),
            [["a", "b"]] * 2,
            r"y_true\[1\] is <NA>",
        ),
        (["a", "b"], [["a", 1], ["b", 0]], "y_pred mixes numbers and strings"),
        (Y, np.full((40, 3, 4), 0.25), "labels="),
    ],
)
def test_bad_data(y_true, y_pred, message):
    with pytest.raises(ValueError, match=message):
        diversity_score(y_true, y_pred)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        *(({"delta": bad}, "delta") for bad in (0, -1, np.nan, np.inf, "a", True, [])),
        ({"delta": [2, 1]}, "increasing"),
        ({"delta": [1, 2], "n_bins": 5}, "n_bins=5"),
        *(({"delta": 1, "n_bins": bad}, "n_bins") for bad in (1, 2.5, None, 10**9)),
        ({"n_bins": 3}, "needs delta"),
        ({"delta": 1, "n_bins": 3, "max_error": 1}, "max_error must exceed"),
        ({"measure": "Q"}, "measure must be one of.*'I_E'.*'q'"),
        ({"measure": len}, "make_measure"),
        ({"method": "exact"}, "method must be one of"),
        ({"normalize": True}, "normalize must be one of"),
        ({"measure": "q", "diagonal": False}, "diagonal is not a parameter of q"),
        ({"measure": "symmetric_kl"}, "probabilities"),
        ({"sample_weight": np.ones(3)}, "sample_weight must have shape"),
        ({"sample_weight": -np.ones(40)}, r"sample_weight\[0\]"),
        ({"sample_weight": np.zeros(40)}, "sample_weight is all zero"),
    ],
)
def test_bad_parameters(params, message):
    with pytest.raises((ValueError, TypeError), match=message):
        diversity_score(Y, PRED, **params)


def test_a_whole_ensemble_measure_has_no_matrix():
    with pytest.raises(ValueError, match="no matrix"):
        pairwise_diversity(Y, PRED, measure="entropy")


def test_scores_are_not_probabilities():
    with pytest.raises(ValueError, match="summing to 1"):
        diversity_score(None, np.ones((4, 2, 3)), measure="symmetric_kl")


def test_whole_number_regression_is_not_wrong_in_silence(diabetes):
    X_train, X, y_train, y = diabetes
    outputs = member_outputs(
        BaggingRegressor(random_state=0).fit(X_train, y_train), X, y
    )
    with pytest.raises(ValueError, match="or pass delta"):
        diversity_score(y, outputs.y_pred, measure="double_fault")


@pytest.mark.parametrize(
    ("shape", "params"),
    [
        ((3, 100_000), {"measure": "q"}),
        ((3, 100_000), {"measure": "pearson"}),
        ((3, 2000), {"delta": 1, "n_bins": 1000}),
    ],
)
def test_huge_matrices_are_refused(shape, params):
    with pytest.raises(ValueError, match="past the limit"):
        pairwise_diversity(np.zeros(3), np.zeros(shape), **params)
