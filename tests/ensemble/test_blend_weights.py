"""What the blenders' weights are, against derivatives and plain least squares."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logit

from skdiversity import ProbabilityBlender, RegressionBlender


def test_the_weights_are_the_slopes_of_the_blend_at_even_odds():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=20_000)
    margins = (2 * y[:, None] - 1) * 0.7 + rng.normal(size=(20_000, 3))
    # The second member's evidence is linear in its probability, not in its log odds.
    table = np.c_[
        expit(margins[:, 0]),
        (0.5 + margins[:, 1] / 4).clip(0, 1),
        expit(3 * margins[:, 2]),
    ]
    blend = ProbabilityBlender().fit(table, y)
    nudged = 0.5 + 1e-4 * np.vstack([np.zeros(3), np.eye(3)])
    log_odds = logit(blend.predict_proba(nudged)[:, 1])
    slopes = np.abs(log_odds[1:] - log_odds[0])
    assert_allclose(blend.weights_, slopes / slopes.sum(), atol=2e-3)


@pytest.mark.parametrize(("weight", "share_kept"), [(-0.005, 0.5), (-0.3, 1.0)])
def test_a_negative_weight_is_halved_unless_it_clearly_helps(weight, share_kept):
    rng = np.random.default_rng(0)
    table, noise = rng.normal(size=(50_000, 3)), rng.normal(size=50_000)
    design = np.c_[table, np.ones(50_000)]
    noise -= design @ np.linalg.lstsq(design, noise, rcond=None)[0]
    y = table @ [0.7, 0.3 - weight, weight] + noise
    assert RegressionBlender().fit(table, y).weights_[2] == pytest.approx(
        share_kept * weight, rel=0.05
    )
