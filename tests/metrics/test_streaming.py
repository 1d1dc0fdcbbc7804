import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from skdiversity.metrics import PairwiseCounts, pairwise_diversity

MEASURES = ["I_E", "I_SE", "q", "correlation", "disagreement", "ratio_errors"]


@given(
    st.lists(st.integers(0, 200), max_size=5),
    st.sampled_from([2, 4, 20]),
    st.booleans(),
)
def test_any_batches_equal_the_whole(cuts, n_bins, weighted):
    rng = np.random.default_rng(0)
    y, y_pred, weight = rng.normal(size=200), rng.normal(size=(200, 4)), rng.random(200)
    arrays = (y, y_pred, weight) if weighted else (y, y_pred)
    bins = {"delta": 0.8, "n_bins": n_bins, "max_error": 3}
    running, parts = PairwiseCounts(**bins), []
    for batch in zip(*(np.split(array, sorted(cuts)) for array in arrays)):
        running.update(*batch)
        parts.append(pickle.loads(pickle.dumps(PairwiseCounts(**bins).update(*batch))))
    for measure in MEASURES:
        params = bins if measure.startswith("I_") else {"delta": 0.8}
        expected = pairwise_diversity(
            y,
            y_pred,
            measure=measure,
            sample_weight=weight if weighted else None,
            **params,
        )
        assert_allclose(running.pairwise(measure), expected, atol=1e-12)
        assert_allclose(sum(parts).pairwise(measure), expected, atol=1e-12)


def test_counts_stay_exact_past_float32():
    n = 2**24 + 3
    y_pred = np.ones((n, 2), dtype=np.int8)
    y_pred[-1, 0] = 0
    counts = PairwiseCounts().update(np.zeros(n, dtype=np.int8), y_pred)
    counts += PairwiseCounts().update([0], [[0, 1]])
    assert counts.n_samples == n + 1
    assert counts.pairwise("disagreement")[0, 1] == 2 / (n + 1)


def test_a_refused_batch_changes_nothing():
    frame = pd.DataFrame({"a": [0, 1], "b": [1, 1]})
    counts = PairwiseCounts().update([0, 1], frame)
    for y_pred in (
        frame.rename(columns={"a": "c"}),
        np.ones((2, 3)),
        [[0, None], [1, 1]],
    ):
        with pytest.raises(ValueError, match="y_pred"):
            counts.update([0, 1], y_pred)
    assert counts.n_samples == 2
    assert counts.update([0, 1], frame.to_numpy()).n_samples == 4


def test_refusals():
    counts = PairwiseCounts().update([0], [[0, 1]])
    for call, message in [
        (lambda: PairwiseCounts(delta=1, n_bins=3), "needs max_error"),
        (lambda: counts + PairwiseCounts(delta=1), "same delta"),
        (lambda: counts.pairwise("pearson"), "measure must be one of I_E"),
        (lambda: PairwiseCounts().pairwise(), "no samples"),
        (lambda: PairwiseCounts().update([0], np.zeros((1, 50_000))), "past the limit"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
