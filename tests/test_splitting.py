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


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 19)), max_size=40))
def test_hold_out_keeps_units_whole_and_its_parts_apart(rows):
    strata, units = np.array([*((0, unit) for unit in range(20)), *rows]).T
    first, second = (
        hold_out(strata, 1 / 2, np.random.RandomState(0), units, part)
        for part in (0, 1)
    )
    assert not set(first[1]) & set(second[1])
    for train, held in first, second:
        assert not set(units[train]) & set(units[held])
        assert set(strata[train]) == set(strata)
