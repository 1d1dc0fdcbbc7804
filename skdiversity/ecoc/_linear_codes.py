"""Generator matrices of binary linear codes, and code books drawn from them."""

import numpy as np

from .._utils.validation import Array


def binary_digits(numbers: Array, width: int) -> Array:
    """A row of bits for each number, the least significant first."""
    return (numbers[:, None] >> np.arange(width)) & 1


def hadamard_generator(degree: int) -> Array:
    """The generator of Sylvester's Hadamard matrix, without its constant column."""
    return binary_digits(np.arange(1, 2**degree), degree).T


def _field_powers(degree: int) -> Array:
    """The powers of a primitive element of GF(2**degree), as bit patterns."""
    size = 2**degree
    for polynomial in range(size + 1, 2 * size, 2):
        powers = [1]
        for _ in range(size - 2):
            doubled = powers[-1] << 1
            powers.append(doubled ^ polynomial if doubled >= size else doubled)
        if len(set(powers)) == size - 1:
            break
    return np.array(powers)


def bch_generator(degree: int, dimension: int, first_root: int) -> Array:
    """The BCH code of length 2**degree - 1 with the most roots for this dimension."""
    length, powers = 2**degree - 1, _field_powers(degree)
    roots: set[int] = set()
    for root in range(first_root, length):
        more = roots | {root * 2**i % length for i in range(degree)}
        if length - len(more) < dimension:
            break
        roots = more
    logarithm = np.zeros(length + 1, dtype=int)
    logarithm[powers] = np.arange(length)
    polynomial = np.array([1])
    for root in roots:  # multiply by (x - alpha**root)
        scaled = powers[(logarithm[polynomial] + root) % length] * (polynomial > 0)
        polynomial = np.append(0, polynomial) ^ np.append(scaled, 0)
    padded = np.pad(polynomial, (0, length - len(polynomial)))
    return np.array([np.roll(padded, i) for i in range(length - len(roots))])


def codewords(generator: Array, n_classes: int, n_bits: int | None) -> Array:
    """Codewords as rows of bits, cut down to the `n_bits` best columns.

    The first codeword is zero, so no column is the complement of another.
    """
    # With every row of the generator among the codewords, the columns differ most.
    generator = generator[: min(n_classes - 1, 14)]
    basis = np.append(0, 2 ** np.arange(len(generator)))
    others = np.setdiff1d(np.arange(n_classes + len(basis)), basis)
    messages = np.concatenate([basis, others])[:n_classes]
    first = np.unique(generator, axis=1, return_index=True)[1]
    generator = generator[:, np.sort(first)]
    generator = generator[:, generator.any(axis=0)].astype(np.float32)

    def encode(numbers: Array) -> Array:
        return binary_digits(numbers, len(generator)).astype(np.float32) @ generator % 2

    if n_bits is not None and n_bits < generator.shape[1]:
        # In a linear code, two codewords differ by a third.
        differences = encode(np.unique(messages[:, None] ^ messages)[1:])
        generator = generator[:, _best_columns(differences, n_bits)]
    return encode(messages).astype(bool)


def _best_columns(differences: Array, n_bits: int) -> Array:
    """Choose `n_bits` columns greedily, to keep the closest codewords far apart."""
    chosen = np.zeros(differences.shape[1], dtype=bool)
    adding = n_bits <= len(chosen) // 2
    if not adding:
        chosen[:] = True
    distance = differences @ chosen.astype(np.float32)
    while chosen.sum() != n_bits:
        urgency = np.exp(np.maximum(2 * (distance.min() - distance), -40))
        worth = urgency @ differences
        if adding:
            column = np.where(chosen, -np.inf, worth).argmax()
        else:
            column = np.where(chosen, worth, np.inf).argmin()
        chosen[column] = adding
        distance += differences[:, column] if adding else -differences[:, column]
    return chosen
