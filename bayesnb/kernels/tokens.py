"""Loops over coded tokens, where text i holds `codes[starts[i]:starts[i + 1]]`."""

import numpy as np

from bayesnb.arrays import Ints
from bayesnb.kernels.jit import kernel


@kernel
def expand(starts: Ints, codes: Ints, inner_starts: Ints, inner_codes: Ints) -> tuple[Ints, Ints]:
    """The starts and codes once each code c is replaced by the codes of inner text c."""
    size = 0
    for code in codes:
        size += inner_starts[code + 1] - inner_starts[code]
    new_starts, new_codes = np.zeros(len(starts), np.int64), np.empty(size, np.int32)
    size = 0
    for i in range(len(starts) - 1):
        for token in range(starts[i], starts[i + 1]):
            for inner in range(inner_starts[codes[token]], inner_starts[codes[token] + 1]):
                new_codes[size] = inner_codes[inner]
                size += 1
        new_starts[i + 1] = size
    return new_starts, new_codes


@kernel
def tally(starts: Ints, codes: Ints, n_words: int) -> tuple[Ints, Ints, Ints]:
    """The starts, indices and counts of the (texts, words) CSR matrix, found without sorting."""
    new_starts, cell_of = np.zeros(len(starts), np.int32), np.full(n_words, -1, np.int32)
    indices, counts = np.empty(len(codes), np.int32), np.zeros(len(codes), np.int32)
    size = 0
    for i in range(len(starts) - 1):
        for token in range(starts[i], starts[i + 1]):
            code = codes[token]
            if cell_of[code] < new_starts[i]:  # not yet seen in this text
                cell_of[code], indices[size] = size, code
                size += 1
            counts[cell_of[code]] += 1
        new_starts[i + 1] = size
    return new_starts, indices[:size], counts[:size]
