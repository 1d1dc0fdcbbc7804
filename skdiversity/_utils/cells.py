"""Find the distinct rows of a table of integer codes. Each is called a cell."""

import numpy as np

from .arrays import row_blocks
from .validation import Array


def pack_rows(codes: Array, n_bins: int) -> Array:
    """Each row of codes as a few 64-bit words; equal rows give equal words."""
    n_samples, n_members = codes.shape
    bits = max(1, (n_bins - 1).bit_length())
    per_word = 64 // bits
    words = np.zeros((n_samples, -(-n_members // per_word)), dtype=np.uint64)
    shifts = np.uint64(1) << (bits * np.arange(per_word)).astype(np.uint64)
    for rows in row_blocks(n_samples, n_members):
        block = codes[rows]
        if bits == 1:
            packed = np.packbits(np.ascontiguousarray(block), axis=1)
            words.view(np.uint8)[rows, : packed.shape[1]] = packed
            continue
        for word, start in enumerate(range(0, n_members, per_word)):
            part = block[:, start : start + per_word].astype(np.uint64)
            words[rows, word] = part @ shifts[: part.shape[1]]
    return words


def cell_ids(codes: Array, n_bins: int) -> Array:
    """Number the distinct rows from 0, exactly, for any number of members."""
    first, *others = pack_rows(codes, n_bins).T
    _, ids, sizes = np.unique(first, return_inverse=True, return_counts=True)
    if not others:
        return ids
    # Only rows that still share a cell need their next word looked at.
    tied, n_ids = np.flatnonzero(sizes[ids] > 1), len(sizes)
    for word in others:
        rank = np.unique(word[tied], return_inverse=True)[1]
        _, split, sizes = np.unique(
            ids[tied] * len(tied) + rank, return_inverse=True, return_counts=True
        )
        ids[tied] = n_ids + split
        tied, n_ids = tied[sizes[split] > 1], n_ids + len(sizes)
    used = np.zeros(n_ids, dtype=bool)
    used[ids] = True
    return (np.cumsum(used) - 1)[ids]
