"""Sums and scores over the non-zero cells of rows, stored as in a CSR matrix.

Tables are (entries, classes), so one load serves eight classes.
"""

import math
from typing import Any

import numpy as np

from bayesnb.arrays import Array, Floats, Ints
from bayesnb.kernels.jit import inner, kernel
from bayesnb.kernels.lanes import WIDTH, bits, every, full, load, prefetch, store, where
from bayesnb.kernels.special import log, log_rising

SOUND, REPEATED, OUT_OF_RANGE = 0, 1, 2

#: Whole counts up to this are multiplied out; the rest go through the gamma function.
_STEPS = 32
_COUNTING = np.arange(float(_STEPS))

#: Tables of more numbers than this outgrow the cache, and are fetched so many cells ahead.
_CACHED, _AHEAD = 2**17, 24


#: For each set of lanes, as bits: the positions of the other lanes first, and how many those are.
_LANES_SET = np.arange(2**WIDTH)[:, None] >> np.arange(WIDTH) & 1
_OTHER_LANES = np.argsort(_LANES_SET, kind="stable").astype(np.uint8)
_N_OTHER_LANES = (WIDTH - _LANES_SET.sum(axis=1)).astype(np.uintp)

_LOG_FACTORIALS = np.array([math.lgamma(count + 1) for count in range(256)])


@kernel
def inspect_indices(starts: Ints, indices: Ints, n_columns: int) -> int:
    """Whether the column indices are `SOUND`, `REPEATED` within a row, or `OUT_OF_RANGE`."""
    lowest, highest, descents = 0, 0, 0
    for cell in range(len(indices)):
        lowest, highest = min(lowest, indices[cell]), max(highest, indices[cell])
    if lowest < 0 or highest >= n_columns:
        return OUT_OF_RANGE
    for cell in range(len(indices) - 1):
        descents += indices[cell + 1] <= indices[cell]
    for i in range(1, len(starts) - 1):
        if 0 < starts[i] < starts[i + 1]:
            descents -= indices[starts[i]] <= indices[starts[i] - 1]
    if descents == 0:
        return SOUND
    last_row = np.zeros(n_columns, np.int32)
    for i in range(1, len(starts)):
        for cell in range(np.uintp(starts[i - 1]), np.uintp(starts[i])):
            if last_row[np.uintp(indices[cell])] == i:
                return REPEATED
            last_row[np.uintp(indices[cell])] = i
    return SOUND


@kernel
def compress(X: Array, starts: Ints, indices: Ints, values: Array) -> None:
    """Write the cells of a dense array that are not zero."""
    cell = np.uintp(0)
    starts[0] = 0
    for i in range(X.shape[0]):
        first = cell
        for j in range(0, X.shape[1], WIDTH):
            zeros = bits(load(X, (i, j)) == 0)
            store(indices, (cell,), load(_OTHER_LANES, (zeros, 0)) + j)
            cell += _N_OTHER_LANES[zeros]
        for kept in range(first, cell):
            values[kept] = X[i, np.uintp(indices[kept])]
        starts[i + 1] = cell


@kernel
def inspect_counts(values: Array, most: float, whole: bool) -> tuple[bool, bool]:
    """Whether every value present is a count from 0 to `most`, and whether none is missing."""
    wrong, missing = full(0), full(0)
    for cell in range(0, len(values), WIDTH):
        x = load(values, (cell,))
        missing = where(x == x, missing, 1)
        wrong = where(x < 0, 1, where(x > most, 1, wrong))
        if whole:
            error = (x + 2.0**52) - 2.0**52 - x
            wrong = where(error * error > 0, 1, wrong)
    return every(wrong == 0), every(missing == 0)


@kernel
def dense_sums(X: Array, labels: Ints, weights: Floats, out: Floats) -> None:
    """Add each weighted row to its class in (classes, columns)."""
    for i in range(X.shape[0]):
        k, weight = labels[i], weights[i]
        for j in range(0, X.shape[1], WIDTH):
            store(out, (k, j), load(out, (k, j)) + weight * load(X, (i, j)))


@kernel
def sparse_sums(
    starts: Ints, indices: Ints, values: Array, labels: Ints, weights: Floats, out: Floats
) -> None:
    """Add each weighted row to its class in (classes, columns)."""
    for i in range(len(labels)):
        k, weight = np.uintp(labels[i]), weights[i]
        for cell in range(np.uintp(starts[i]), np.uintp(starts[i + 1])):
            out[k, np.uintp(indices[cell])] += weight * values[cell]


@inner
def _fetch_ahead(table: Floats, indices: Ints, cell: Any) -> None:
    """A large table's rows come from memory, so ask early for one that is needed soon."""
    row = indices[min(cell + np.uintp(_AHEAD), np.uintp(len(indices) - 1))]
    last = table.shape[1] - 1
    for k in (0, WIDTH, 2 * WIDTH, 3 * WIDTH):
        prefetch(table, (row, min(k, last)))


@kernel
def dot(starts: Ints, indices: Ints, values: Array | None, table: Floats, out: Floats) -> None:
    """Add value * table[index] over each row's cells to (rows, classes). No values means ones."""
    far, last = table.size > _CACHED, (out.shape[1] - 1) // WIDTH * WIDTH
    for i in range(out.shape[0]):
        cells = range(np.uintp(starts[i]), np.uintp(starts[i + 1]))
        for k in range(0, out.shape[1], 2 * WIDTH):
            # Two vectors a pass. Where one is enough, the second repeats it and is dropped.
            second = min(k + WIDTH, last)
            low, high = full(0), full(0)
            for cell in cells:
                if far and k == 0:
                    _fetch_ahead(table, indices, cell)
                value = 1.0 if values is None else values[cell]
                if value != 0:  # 0 * log(0) is 0
                    low += value * load(table, (indices[cell], k))
                    high += value * load(table, (indices[cell], second))
            store(out, (i, k), load(out, (i, k)) + low)
            if second > k:
                store(out, (i, second), load(out, (i, second)) + high)


@kernel
def rising(
    starts: Ints,
    indices: Ints,
    values: Array,
    table: Floats,
    exponents: Floats | None,
    longest: int,
    out: Floats,
) -> None:
    """Add log Gamma(table[index] + value) - log Gamma(table[index]) over each row's cells.

    For a small whole value that is the log of a product. `longest` factors share a logarithm.
    `exponents` multiply the terms of each index.
    """
    far, last, widest = table.size > _CACHED, (out.shape[1] - 1) // WIDTH * WIDTH, 0
    for i in range(out.shape[0]):
        widest = max(widest, starts[i + 1] - starts[i])
    entries = np.empty(_STEPS * widest + WIDTH, np.int32)
    steps = np.empty_like(entries)
    others, counting = np.empty(widest, np.uintp), load(_COUNTING, (0,))
    for i in range(out.shape[0]):
        # List the factors table[entry] + step first, so that the loops over classes do not branch.
        n_factors, n_left = np.uintp(0), 0
        for cell in range(np.uintp(starts[i]), np.uintp(starts[i + 1])):
            if far:
                _fetch_ahead(table, indices, cell)
            value, entry = values[cell], full(indices[cell])
            if exponents is None and 0 <= value <= _STEPS and value == int(value):
                store(entries, (n_factors,), entry)
                store(steps, (n_factors,), counting)
                if value > WIDTH:
                    for step in range(WIDTH, int(value), WIDTH):
                        store(entries, (n_factors + np.uintp(step),), entry)
                        store(steps, (n_factors + np.uintp(step),), counting + step)
                n_factors += np.uintp(value)
            else:
                others[n_left] = cell
                n_left += 1
        for k in range(0, out.shape[1], 2 * WIDTH):
            second, done = min(k + WIDTH, last), np.uintp(0)
            low, high = load(out, (i, k)), load(out, (i, second))
            while done < n_factors:
                end, lows, highs = min(done + np.uintp(longest), n_factors), full(1), full(1)
                for f in range(done, end):
                    offset = _COUNTING[np.uintp(steps[f])]
                    lows *= load(table, (entries[f], k)) + offset
                    if second > k:
                        highs *= load(table, (entries[f], second)) + offset
                low, done = low + log(lows), end
                if second > k:
                    high += log(highs)
            store(out, (i, second), high)
            store(out, (i, k), low)
        for other in range(n_left):
            row, value = indices[others[other]], values[others[other]]
            for k in range(0, out.shape[1], WIDTH):
                term = log_rising(load(table, (row, k)), full(value))
                term = term if exponents is None else term * exponents[row]
                store(out, (i, k), load(out, (i, k)) + term)


@kernel
def subtract_rising(starts: Ints, values: Array, bases: Floats, out: Floats) -> None:
    """Subtract log Gamma(base + total) - log Gamma(base), where total is the row's sum."""
    # Rows of equal totals are common, so recent results are kept.
    lengths = np.zeros(min(256, out.shape[0]))
    known = np.empty((len(lengths), out.shape[1]))
    for i in range(out.shape[0]):
        length = 0.0
        for cell in range(np.uintp(starts[i]), np.uintp(starts[i + 1])):
            length += values[cell]
        if length > 0:
            slot = np.uintp(min(length, 2.0**53)) % np.uintp(len(lengths))
            for k in range(0, out.shape[1], WIDTH):
                if lengths[slot] != length:
                    store(known, (slot, k), log_rising(load(bases, (k,)), full(length)))
                store(out, (i, k), load(out, (i, k)) - load(known, (slot, k)))
            lengths[slot] = length


@kernel
def log_factorials(values: Array, out: Floats) -> None:
    """Write log(value!) for each of the counts."""
    for cell in range(len(values)):
        count = values[cell]
        known = 0 <= count < len(_LOG_FACTORIALS) and count == int(count)
        out[cell] = _LOG_FACTORIALS[int(count)] if known else math.lgamma(count + 1.0)
