"""Code books: a codeword for each class, and a two-class problem in each column."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from .._utils.arrays import as_array, family
from .._utils.validation import (
    Array,
    abbreviate,
    check_choice,
    check_integer,
    check_limit,
)
from ._linear_codes import bch_generator, binary_digits, codewords, hadamard_generator

MAX_CLASSES = 2048
MAX_BITS = 2047
MAX_PAIRED_CLASSES = 128


def _min_bits(n_classes: int) -> int:
    return (n_classes - 1).bit_length()


def _max_bits(n_classes: int) -> int:
    """The number of different ways to split the classes in two."""
    return 2 ** (n_classes - 1) - 1


def _max_sparse_bits(n_classes: int) -> int:
    """The number of different ways to set some classes against some others."""
    return (3**n_classes + 1) // 2 - 2**n_classes


def _default_bits(n_classes: int) -> int:
    """At least 10 log2(n_classes), rounded up to the length of a designed code."""
    wanted = max(63, int(np.ceil(10 * np.log2(n_classes))))
    return min(2 ** wanted.bit_length() - 1, _max_bits(n_classes))


def _signs(code: Array) -> Array:
    return np.where(code, 1, -1) if code.dtype == bool else code


def _distances(code: Array) -> Array:
    """The number of columns that put each pair of rows on opposite sides."""
    signs = _signs(code)
    opposed = (signs > 0).astype(np.float32) @ (signs < 0).T.astype(np.float32)
    np.fill_diagonal(opposed, np.inf)
    return opposed + opposed.T


def _min_distance(code: Array) -> int:
    return int(_distances(code).min())


def _canonical_columns(columns: Array) -> Array:
    """Flip the signs of `columns`, one to a row, so that complements become equal."""
    first = columns[np.arange(len(columns)), (columns != 0).argmax(axis=1)]
    return columns * first[:, None]


def _has_both_sides(columns: Array) -> Array:
    return (columns.max(axis=1) > 0) & (columns.min(axis=1) < 0)


def _n_draws(n_classes: int, n_bits: int) -> int:
    return 20 if n_classes * n_bits < 50_000 else 2


def _farthest_apart(candidates: list[Array], n_bits: int | None = None) -> Array:
    return max(candidates, key=lambda c: (c.shape[1] == n_bits, _min_distance(c)))


def _exhaustive(n_classes: int, n_bits: int | None, rng: Any) -> Array:
    size = _max_bits(n_classes)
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
    degree = max(_min_bits(n_classes), (n_bits or 0).bit_length())
    return codewords(hadamard_generator(degree), n_classes, n_bits)


def _bch(n_classes: int, n_bits: int | None, rng: Any) -> Array:
    degree = max(2, (n_bits or _default_bits(n_classes)).bit_length())
    generators = [bch_generator(degree, _min_bits(n_classes), root) for root in (0, 1)]
    return _farthest_apart(
        [codewords(g, n_classes, n_bits) for g in generators], n_bits
    )


def _random(n_classes: int, n_bits: int | None, rng: Any) -> Array:
    """The best of a few random codes, each valid by construction."""
    n_bits, fewest = n_bits or _default_bits(n_classes), _min_bits(n_classes)
    draws = []
    for _ in range(_n_draws(n_classes, n_bits)):
        # The binary digits of distinct numbers already tell all classes apart.
        fresh = binary_digits(rng.permutation(2**fewest)[:n_classes], fewest).T == 1
        columns: dict[bytes, Array] = {}
        while len(columns) < n_bits:
            for column in fresh[fresh.any(axis=1) & ~fresh.all(axis=1)]:
                columns.setdefault((column ^ column[0]).tobytes(), column)
            fresh = rng.rand(n_bits, n_classes) < 0.5
        draws.append(np.transpose(list(columns.values())[:n_bits]))
    return _farthest_apart(draws)


def _one_against_one(n_classes: int, n_bits: int | None, rng: Any) -> Array:
    name, cure = "With code='ovo', the number of classes", "Use code='sparse'."
    check_limit(name, n_classes, MAX_PAIRED_CLASSES, cure)
    first, second = np.triu_indices(n_classes, 1)
    classes = np.arange(n_classes)[:, None]
    return (classes == second).astype(int) - (classes == first)


def _sparse(n_classes: int, n_bits: int | None, rng: Any) -> Array:
    """The best of a few sparse random codes (Allwein, Schapire and Singer, 2000)."""
    usual = int(np.ceil(15 * np.log2(n_classes)))
    n_bits = n_bits or min(usual, _max_sparse_bits(n_classes))
    draws = []
    for _ in range(_n_draws(n_classes, n_bits)):
        columns: dict[bytes, Array] = {}
        while len(columns) < n_bits:
            fresh = rng.choice([-1, 0, 0, 1], (n_bits, n_classes))
            fresh = fresh[_has_both_sides(fresh)]
            for problem, column in zip(_canonical_columns(fresh), fresh):
                columns.setdefault(problem.tobytes(), column)
        draws.append(np.transpose(list(columns.values())[:n_bits]))
    return _farthest_apart(draws)


def _auto(n_classes: int, n_bits: int | None, rng: Any) -> Array:
    n_bits = n_bits or _default_bits(n_classes)
    if n_bits == _max_bits(n_classes):
        return _exhaustive(n_classes, n_bits, rng)
    designed = [make(n_classes, n_bits, rng) for make in (_hadamard, _bch)]
    # A random code can be better at lengths that suit neither construction. Its seed is
    # fixed, so that "auto" is deterministic.
    drawn = _random(n_classes, n_bits, np.random.RandomState(0))
    return _farthest_apart([*designed, drawn], n_bits)


#: Each function takes n_classes, n_bits (or None) and a random generator. It returns a
#: boolean code book, or one of -1, 0 and +1 if its columns leave classes out.
CODES: dict[str, Callable[[int, int | None, Any], Array]] = {
    "auto": _auto,
    "exhaustive": _exhaustive,
    "bch": _bch,
    "hadamard": _hadamard,
    "random": _random,
    "ova": _one_against_all,
    "ovo": _one_against_one,
    "sparse": _sparse,
}


def _describe_duplicates(rows: Array) -> str:
    """Name the rows that equal an earlier one."""
    first: dict[bytes, int] = {}
    pairs = [(first.setdefault(row.tobytes(), i), i) for i, row in enumerate(rows)]
    return abbreviate(f"{i} and {j}" for i, j in pairs if i != j)


def _check_code_array(code: ArrayLike, n_classes: int) -> Array:
    values = as_array(code, "code")
    if values.ndim != 2 or len(values) != n_classes:
        raise ValueError(
            f"code must have a row for each of the {n_classes} classes and a column "
            f"for each bit; got shape {values.shape}."
        )
    symbols = set(np.unique(values).tolist())
    if family(values) != "numbers" or not symbols <= {-1, 0, 1}:
        raise ValueError(
            "code must hold only -1 and +1, with 0 for a class that a column leaves "
            "out, or only 0 and 1."
        )
    signs = _signs(values.astype(int) if -1 in symbols else values > 0)
    if same := _describe_duplicates(signs):
        raise ValueError(
            f"Rows {same} of code are equal. Give each class its own codeword."
        )
    if constant := abbreviate(np.flatnonzero(~_has_both_sides(signs.T))):
        raise ValueError(
            f"Columns {constant} of code are constant, with no class on one of their "
            "two sides; remove them."
        )
    if same := _describe_duplicates(_canonical_columns(signs.T)):
        raise ValueError(
            f"Columns {same} of code are equal or complementary, so they define the "
            "same binary problem. Remove one of each pair."
        )
    pairs = np.argwhere(np.triu(_distances(signs) == 0))
    if same := abbreviate(f"{i} and {j}" for i, j in pairs):
        raise ValueError(
            f"Rows {same} of code are never on opposite sides, so nothing learns to "
            "tell them apart. Add a column with -1 for one and +1 for the other."
        )
    return signs


def make_code(
    n_classes: int,
    code: str | ArrayLike = "auto",
    *,
    n_bits: int | None = None,
    random_state: Any = None,
) -> Array:
    """Make an error-correcting output code for a multiclass problem.

    An output code [1]_ has a row for each class, called its codeword. Each column
    splits the classes in two, and so defines a binary problem. The further apart the
    codewords are, the more wrong binary predictions can be corrected.

    The code is always valid: any two rows are on opposite sides of some column, and no
    column is constant, repeated or the complement of another.

    Read more in the :doc:`User Guide </guide/ecoc>`.

    Parameters
    ----------
    n_classes : int
        The number of classes, from 2 to 2048.
    code : str or array-like of shape (n_classes, n_bits), default="auto"
        The kind of code to make, or your own code to validate.

        - "auto": exhaustive for up to 7 classes. For more, the candidate code whose two
          closest rows are furthest apart, with 63 bits, or 127 bits from 79 classes up.
        - "exhaustive": every split of the classes in two, for up to 12 classes.
        - "bch": codewords of a BCH code, by default as long as "auto".
        - "hadamard": rows of a Hadamard matrix, by default the smallest that has enough
          rows.
        - "random": the best of a few random codes, by default as long as "auto".
        - "ova": one class against all others, for each class.
        - "ovo": one class against another, for each pair of up to 128 classes.
        - "sparse": the best of a few random codes whose columns leave out about half of
          the classes [2]_, by default with 15 log2(n_classes) bits.
        - An array of -1 and +1, with 0 where a column leaves a class out. In an array
          without any -1, the 0 stands for -1.
    n_bits : int, default=None
        The number of columns, up to 2047. A BCH or Hadamard code is shortened to this
        length. If None, `code` decides.
    random_state : int, RandomState instance or None, default=None
        Controls the "random" and "sparse" codes. The others do not depend on it.

    Returns
    -------
    code_book : ndarray of shape (n_classes, n_bits)
        The codeword of each class: -1 and +1 for the two sides of a column, and 0 if
        the column leaves that class out.

    See Also
    --------
    ECOCClassifier : Fit any estimator to each column of a code.
    ECOCParallelClassifier : Fit a small neural network to each column.
    ECOCMonolithicClassifier : Fit one neural network to all columns.

    References
    ----------
    .. [1] T. G. Dietterich and G. Bakiri, "Solving multiclass learning problems via
       error-correcting output codes", Journal of Artificial Intelligence Research 2,
       1995.
    .. [2] E. L. Allwein, R. E. Schapire and Y. Singer, "Reducing multiclass to binary:
       a unifying approach for margin classifiers", Journal of Machine Learning Research
       1, 2000.

    Examples
    --------
    >>> from skdiversity.ecoc import make_code
    >>> make_code(3)
    array([[ 1,  1,  1],
           [ 1, -1, -1],
           [-1,  1, -1]])
    >>> make_code(26, n_bits=31).shape
    (26, 31)
    >>> make_code(3, "ovo")
    array([[-1, -1,  0],
           [ 1,  0, -1],
           [ 0,  1,  1]])
    """
    n_classes = check_integer("n_classes", n_classes, 2)
    cure = "Group the classes, or use OneVsRestClassifier."
    check_limit("The number of classes", n_classes, MAX_CLASSES, cure)
    is_named = code is None or isinstance(code, str)
    if n_bits is not None:
        most = np.inf  # a code of fixed length is compared with n_bits below
        if is_named and code != "ovo":
            count = _max_sparse_bits if code == "sparse" else _max_bits
            most = min(count(n_classes), MAX_BITS)
        name = f"With {n_classes} classes, n_bits"
        n_bits = check_integer(name, n_bits, _min_bits(n_classes), most)
    if is_named:
        check_choice("code", code, CODES)
        bits = CODES[str(code)](n_classes, n_bits, check_random_state(random_state))
        what = f"The {code!s} code for {n_classes} classes"
    else:
        bits, what = _check_code_array(code, n_classes), "code"
    if n_bits not in (None, bits.shape[1]):
        raise ValueError(
            f"{what} has {bits.shape[1]} bits, not n_bits={n_bits}. Leave n_bits out, "
            "or use code='auto' or 'random', which take any length."
        )
    if _min_distance(bits) == 0:
        raise ValueError(
            f"{what} cannot tell them apart with n_bits={n_bits}: some classes are "
            "never on opposite sides. Use more bits, or code='auto' or 'random', which "
            "take any length."
        )
    return _signs(bits)
