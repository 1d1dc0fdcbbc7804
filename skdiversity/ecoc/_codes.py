"""Code books: a codeword for each class, and a two-class problem in each column."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from .._arrays import as_array, family
from .._validation import Array, abbreviate, check_choice, check_integer, check_limit
from ._linear_codes import bch_generator, binary_digits, codewords, hadamard_generator

MAX_CLASSES = 2048
MAX_BITS = 2047


def _fewest_bits(n_classes: int) -> int:
    return (n_classes - 1).bit_length()


def _most_bits(n_classes: int) -> int:
    """The number of different ways to split the classes in two."""
    return 2 ** (n_classes - 1) - 1


def _usual_bits(n_classes: int) -> int:
    """At least 10 log2(n_classes), rounded up to the length of a designed code."""
    wanted = max(63, int(np.ceil(10 * np.log2(n_classes))))
    return min(2 ** wanted.bit_length() - 1, _most_bits(n_classes))


def _least_distance(bits: Array) -> int:
    """The number of bits in which the two closest rows differ."""
    signs = np.where(bits, np.float32(1), np.float32(-1))
    agreement = signs @ signs.T
    np.fill_diagonal(agreement, -np.inf)
    return int(bits.shape[1] - agreement.max()) // 2


def _farthest_apart(candidates: list[Array], n_bits: int | None = None) -> Array:
    return max(candidates, key=lambda c: (c.shape[1] == n_bits, _least_distance(c)))


def _exhaustive(n_classes: int, n_bits: int | None, rng: Any) -> Array:
    size = _most_bits(n_classes)
    if size > MAX_BITS:
        written = f"{size:,}" if n_classes < 64 else f"2**{n_classes - 1} - 1"
        raise ValueError(
            f"The exhaustive code for {n_classes} classes has {written} bits, past the "
            f"limit of {MAX_BITS:,}. Use code='auto', 'bch', 'hadamard' or 'random'."
        )
    return binary_digits(np.arange(1, size + 1), n_classes)[:, ::-1].T == 0


def _one_against_all(n_classes: int, n_bits: int | None, rng: Any) -> Array:
    # With two classes, the second column would only mirror the first.
    return np.eye(n_classes, dtype=bool)[:, int(n_classes == 2) :]


def _hadamard(n_classes: int, n_bits: int | None, rng: Any) -> Array:
    degree = max(_fewest_bits(n_classes), (n_bits or 0).bit_length())
    return codewords(hadamard_generator(degree), n_classes, n_bits)


def _bch(n_classes: int, n_bits: int | None, rng: Any) -> Array:
    degree = max(2, (n_bits or _usual_bits(n_classes)).bit_length())
    generators = [
        bch_generator(degree, _fewest_bits(n_classes), root) for root in (0, 1)
    ]
    return _farthest_apart(
        [codewords(g, n_classes, n_bits) for g in generators], n_bits
    )


def _random(n_classes: int, n_bits: int | None, rng: Any) -> Array:
    """The best of a few draws, each valid by construction."""
    n_bits, fewest = n_bits or _usual_bits(n_classes), _fewest_bits(n_classes)
    draws = []
    for _ in range(20 if n_classes * n_bits < 50_000 else 2):
        # The binary digits of distinct numbers already tell all classes apart.
        fresh = binary_digits(rng.permutation(2**fewest)[:n_classes], fewest).T == 1
        columns: dict[bytes, Array] = {}
        while len(columns) < n_bits:
            for column in fresh[fresh.any(axis=1) & ~fresh.all(axis=1)]:
                columns.setdefault((column ^ column[0]).tobytes(), column)
            fresh = rng.rand(n_bits, n_classes) < 0.5
        draws.append(np.transpose(list(columns.values())[:n_bits]))
    return _farthest_apart(draws)


def _auto(n_classes: int, n_bits: int | None, rng: Any) -> Array:
    n_bits = n_bits or _usual_bits(n_classes)
    if n_bits == _most_bits(n_classes):
        return _exhaustive(n_classes, n_bits, rng)
    designed = [make(n_classes, n_bits, rng) for make in (_hadamard, _bch)]
    # Far from the designed lengths a drawn code can win; its seed is fixed.
    drawn = _random(n_classes, n_bits, np.random.RandomState(0))
    return _farthest_apart([*designed, drawn], n_bits)


#: Each takes the number of classes, of bits if given, and a generator; gives booleans.
CODES: dict[str, Callable[[int, int | None, Any], Array]] = {
    "auto": _auto,
    "exhaustive": _exhaustive,
    "bch": _bch,
    "hadamard": _hadamard,
    "random": _random,
    "ova": _one_against_all,
}


def _repeats(rows: Array) -> str:
    """Name the rows that equal an earlier one."""
    first: dict[bytes, int] = {}
    pairs = [(first.setdefault(row.tobytes(), i), i) for i, row in enumerate(rows)]
    return abbreviate(f"{i} and {j}" for i, j in pairs if i != j)


def _users_code(code: ArrayLike, n_classes: int) -> Array:
    values = as_array(code, "code")
    if values.ndim != 2 or len(values) != n_classes:
        raise ValueError(
            f"code must have a row for each of the {n_classes} classes and a column "
            f"for each bit; got shape {values.shape}."
        )
    symbols = set(np.unique(values).tolist())
    if symbols == {-1, 0, 1}:
        partial = abbreviate(np.flatnonzero((values == 0).any(axis=0)))
        raise ValueError(
            f"code leaves classes out of columns {partial}, which the measures cannot "
            "allow for. Give every class -1 or +1 there."
        )
    if family(values) != "numbers" or not (symbols <= {-1, 1} or symbols <= {0, 1}):
        raise ValueError("code must hold only -1 and +1, or only 0 and 1.")
    bits = values > 0
    if same := _repeats(bits):
        raise ValueError(f"Rows {same} of code are equal; give each class its own.")
    columns = (bits ^ bits[0]).T
    if constant := abbreviate(np.flatnonzero(~columns.any(axis=1))):
        raise ValueError(f"Columns {constant} of code are constant; remove them.")
    if same := _repeats(columns):
        raise ValueError(
            f"Columns {same} of code are equal or complementary, so they pose one "
            "problem twice; remove one."
        )
    return bits


def make_code(
    n_classes: int,
    code: str | ArrayLike = "auto",
    *,
    n_bits: int | None = None,
    random_state: Any = None,
) -> Array:
    """A valid error-correcting output code.

    Its rows differ, and no column is constant, repeated or the complement of another.

    Parameters
    ----------
    n_classes : int
        From 2 to 2048.
    code : str or array-like of shape (n_classes, n_bits), default="auto"
        - "auto": exhaustive up to 7 classes. Beyond, the code whose two closest rows
          lie furthest apart, with 63 bits, or 127 from 79 classes up.
        - "exhaustive": every split of the classes in two, up to 12 classes.
        - "bch": codewords of a BCH code, by default as long as "auto".
        - "hadamard": rows of a Hadamard matrix, by default the smallest that will do.
        - "random": the best of a few random codes, by default as long as "auto".
        - "ova": each class against all others.
        - An array of -1 and +1, or of 0 and 1, is checked.
    n_bits : int, default=None
        The number of columns, up to 2047. A designed code is cut down to it.
    random_state : int, RandomState instance or None, default=None
        Draws the "random" code. The others do not depend on it.

    Returns
    -------
    code_book : ndarray of shape (n_classes, n_bits)
        Of -1 and +1.

    Examples
    --------
    >>> from skdiversity.ecoc import make_code
    >>> make_code(3)
    array([[ 1,  1,  1],
           [ 1, -1, -1],
           [-1,  1, -1]])
    >>> make_code(26, n_bits=31).shape
    (26, 31)
    """
    n_classes = check_integer("n_classes", n_classes, 2)
    cure = "Group the classes, or use OneVsRestClassifier."
    check_limit("The number of classes", n_classes, MAX_CLASSES, cure)
    if n_bits is not None:
        most = min(_most_bits(n_classes), MAX_BITS)
        name = f"With {n_classes} classes, n_bits"
        n_bits = check_integer(name, n_bits, _fewest_bits(n_classes), most)
    if code is None or isinstance(code, str):
        check_choice("code", code, CODES)
        bits = CODES[str(code)](n_classes, n_bits, check_random_state(random_state))
        what = f"The {code} code for {n_classes} classes"
    else:
        bits, what = _users_code(code, n_classes), "code"
    if n_bits not in (None, bits.shape[1]):
        raise ValueError(
            f"{what} has {bits.shape[1]} bits, not n_bits={n_bits}. Leave n_bits out, "
            "or use code='auto' or 'random', which take any length."
        )
    if _least_distance(bits) == 0:
        raise ValueError(
            f"{what} cannot tell them apart with n_bits={n_bits}. Use more bits, or "
            "code='auto' or 'random', which take any length."
        )
    return np.where(bits, 1, -1)
