import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from skdiversity._utils.splitting import hold_out


@given(st.lists(st.integers(0, 9), max_size=40), st.floats(0.1, 0.9))
def test_hold_out_is_stratified_and_every_class_trains(labels, fraction):
    strata = np.array([3] * 20 + labels)
    train, held = hold_out(strata, fraction, np.random.RandomState(0))
    assert sorted([*train, *held]) == list(range(len(strata)))
    assert set(strata[train]) == set(strata)
    wanted = fraction * np.bincount(strata, minlength=10)
    assert (abs(np.bincount(strata[held], minlength=10) - wanted) <= 1).all()
