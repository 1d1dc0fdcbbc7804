from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.spatial.distance import pdist

from skdiversity.ecoc import make_code


def least_distance(code):
    return round(pdist(code, "hamming").min() * code.shape[1])


def assert_valid(code, n_classes):
    assert len(np.unique(code, axis=0)) == len(code) == n_classes
    assert set(code.ravel()) == {-1, 1}
    assert (abs(code.sum(axis=0)) < n_classes).all()
    assert len(np.unique((code * code[0]).T, axis=0)) == code.shape[1]


@pytest.mark.parametrize("code", ["auto", "bch", "hadamard", "random", "ova"])
def test_valid_for_any_number_of_classes(code):
    for n_classes in [*range(2, 35), 63, 64, 65, 128, 129, 257, 1000]:
        assert_valid(make_code(n_classes, code, random_state=0), n_classes)


@given(st.integers(2, 70), st.sampled_from(["auto", "random"]), st.data())
def test_any_possible_length(n_classes, code, data):
    lengths = st.integers(
        (n_classes - 1).bit_length(), min(2 ** (n_classes - 1) - 1, 140)
    )
    n_bits = data.draw(lengths)
    book = make_code(n_classes, code, n_bits=n_bits, random_state=n_bits)
    assert book.shape[1] == n_bits
    assert_valid(book, n_classes)


@pytest.mark.parametrize(
    ("n_classes", "code", "n_bits", "distance"),
    [
        (5, "exhaustive", 15, 8),
        (12, "exhaustive", 2047, 1024),
        (16, "hadamard", 15, 8),
        (32, "bch", 15, 7),
        (128, "bch", 15, 5),
        (1000, "bch", 63, 27),
        (10, "auto", 31, 16),
        (1000, "auto", 127, 56),
    ],
)
def test_textbook_distances(n_classes, code, n_bits, distance):
    assert least_distance(make_code(n_classes, code, n_bits=n_bits)) == distance


def test_the_random_code_for_three_classes_is_always_valid():
    for seed in range(200):
        assert_valid(make_code(3, "random", random_state=seed), 3)


def assert_valid_with_zeros(code):
    assert set(code.ravel()) <= {-1, 0, 1}
    assert (code.max(axis=0) == 1).all() and (code.min(axis=0) == -1).all()
    assert len(np.unique(np.r_[code.T, -code.T], axis=0)) == 2 * code.shape[1]
    assert all((a * b == -1).any() for a, b in combinations(code, 2))
    assert_array_equal(make_code(len(code), code, n_bits=code.shape[1]), code)


@pytest.mark.parametrize("n_classes", [2, 3, 10, 70])
def test_one_against_one_has_each_pair_once(n_classes):
    code = make_code(n_classes, "ovo")
    assert_valid_with_zeros(code)
    pairs = list(zip(code.argmin(axis=0), code.argmax(axis=0)))
    assert pairs == list(combinations(range(n_classes), 2))
    assert np.count_nonzero(code) == 2 * len(pairs)


@given(st.integers(2, 60), st.integers(0, 1000))
def test_sparse_codes_are_valid(n_classes, seed):
    code = make_code(n_classes, "sparse", random_state=seed)
    assert_valid_with_zeros(code)
    usual = np.ceil(15 * np.log2(n_classes))
    assert code.shape[1] == {2: 1, 3: 6, 4: 25}.get(n_classes, usual)


def test_a_sparse_code_is_half_zeros_and_follows_its_seed():
    first, again, other = (make_code(200, "sparse", random_state=s) for s in (0, 0, 1))
    assert np.mean(first == 0) == pytest.approx(0.5, abs=0.02)
    assert np.mean(first == 1) == pytest.approx(0.25, abs=0.02)
    assert_array_equal(first, again)
    assert (first != other).any()
    assert_valid_with_zeros(make_code(4, "sparse", n_bits=20, random_state=0))


def test_a_users_code_of_zeros_and_ones():
    assert make_code(3, [[0, 0], [0, 1], [1, 0]]).tolist() == [
        [-1, -1],
        [-1, 1],
        [1, -1],
    ]


@pytest.mark.parametrize(
    ("n_classes", "code", "n_bits", "message"),
    [
        (26, "exhaustive", None, "33,554,431 bits.*'bch'"),
        (1000, "exhaustive", None, r"2\*\*999"),
        (5, "ova", 4, "has 5 bits"),
        (5, "auto", 16, "n_bits must be an integer from 3 to 15"),
        (1, "auto", None, "n_classes"),
        (10**6, "auto", None, "past the limit"),
        (3, "golay", None, "code must be one of"),
        (3, [[1, 1], [1, -1]], None, "a row for each of the 3"),
        (3, [[1, 1], [-1, -1], [1, 1]], None, "Rows 0 and 2"),
        (
            3,
            [[1, 1, 1], [-1, 1, 1], [1, 1, -1]],
            None,
            "Columns 1 of code are constant",
        ),
        (3, [[1, 1, -1], [-1, 1, 1], [1, -1, -1]], None, "Columns 0 and 2"),
        (3, [[1, 1], [-1, 0], [0, -1]], None, "Rows 1 and 2 .* never on opposite"),
        (3, [[1, 1], [-1, 0], [0, 1]], None, "Columns 1 .* no class on one"),
        (3, [[0, 1, 0], [1, -1, -1], [-1, -1, 1]], None, "Columns 0 and 2"),
        (129, "ovo", None, "limit of 128.*'sparse'"),
        (5, "ovo", 9, "has 10 bits"),
        (4, "sparse", 26, "from 2 to 25"),
        (26, "sparse", 8, "cannot tell them apart"),
        (2, [[2], [1]], None, r"only -1 and \+1"),
    ],
)
def test_refusals(n_classes, code, n_bits, message):
    with pytest.raises(ValueError, match=message):
        make_code(n_classes, code, n_bits=n_bits)
