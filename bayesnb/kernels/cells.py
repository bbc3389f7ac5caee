"""Sums and scores over the non-zero cells of rows, stored as in a CSR matrix.

Row i holds `values[starts[i]:starts[i + 1]]`, in the columns `indices[starts[i]:starts[i + 1]]`.
Tables are (columns, classes), so one load serves eight classes.
"""

import math

import numpy as np

from bayesnb.arrays import Array, Floats, Ints
from bayesnb.kernels.jit import inlined, kernel
from bayesnb.kernels.lanes import (
    WIDTH,
    Lanes,
    bitmask,
    every,
    floor_log2,
    full,
    load,
    power_of_two,
    prefetch,
    store,
    total,
    where,
)
from bayesnb.kernels.special import log, log_rising

VALID, REPEATED, OUT_OF_RANGE = 0, 1, 2

#: Rising factorials of whole counts up to this are multiplied out; others use Stirling's series.
_MAX_SMALL_COUNT = 32

#: For counts of 2, 3 and 4: the slope and intercept in a of the third and the fourth factor.
_FACTORS = np.array([[0, 1, 0, 1], [1, 2, 0, 1], [1, 2, 1, 3]], float)

#: A table of more numbers than this outgrows the CPU's cache, so its rows are prefetched.
_CACHE_SIZE = 2**17
_CELLS_AHEAD, _CACHE_LINE = 24, 64

#: Indexed by a bitmask of lanes: the lanes in order with the unset ones first, and their number.
_MASK_BITS = np.arange(2**WIDTH)[:, None] >> np.arange(WIDTH) & 1
_UNSET_LANES = np.argsort(_MASK_BITS, kind="stable").astype(np.uint8)
_N_UNSET_LANES = (WIDTH - _MASK_BITS.sum(axis=1)).astype(np.uintp)

_LOG_FACTORIALS = np.array([math.lgamma(count + 1) for count in range(256)])


@kernel
def inspect_indices(starts: Ints, indices: Ints, n_columns: int) -> int:
    """Whether the column indices are `VALID`, `REPEATED` within a row, or `OUT_OF_RANGE`."""
    lowest, highest, descents = 0, 0, 0
    for cell in range(len(indices)):
        lowest, highest = min(lowest, indices[cell]), max(highest, indices[cell])
    if lowest < 0 or highest >= n_columns:
        return OUT_OF_RANGE
    # Indices that rise within every row cannot repeat. Descents between two rows do not count.
    for cell in range(len(indices) - 1):
        descents += indices[cell + 1] <= indices[cell]
    for i in range(1, len(starts) - 1):
        if 0 < starts[i] < starts[i + 1]:
            descents -= indices[starts[i]] <= indices[starts[i] - 1]
    if descents == 0:
        return VALID
    last_row = np.zeros(n_columns, np.int32)
    for i in range(1, len(starts)):
        for cell in range(np.uintp(starts[i - 1]), np.uintp(starts[i])):
            if last_row[np.uintp(indices[cell])] == i:
                return REPEATED
            last_row[np.uintp(indices[cell])] = i
    return VALID


@kernel
def compress(X: Array, starts: Ints, indices: Ints, values: Array) -> None:
    """Write (rows, columns) X in CSR form to `starts`, `indices` and `values`."""
    cell = np.uintp(0)
    starts[0] = 0
    for i in range(X.shape[0]):
        first = cell
        for j in range(0, X.shape[1], WIDTH):
            zeros = bitmask(load(X, (i, j)) == 0)
            store(indices, (cell,), load(_UNSET_LANES, (zeros, 0)) + j)
            cell += _N_UNSET_LANES[zeros]
        for kept in range(first, cell):
            values[kept] = X[i, np.uintp(indices[kept])]
        starts[i + 1] = cell


@kernel
def inspect_counts(values: Array, most: float, whole: bool) -> tuple[bool, bool]:
    """Whether all but NaN are from 0 to `most` (and integers, if `whole`), and if none is NaN."""
    wrong, missing = full(0), full(0)
    for cell in range(0, len(values), WIDTH):
        x = load(values, (cell,))
        missing = where(x == x, missing, 1)
        wrong = where(x < 0, 1, where(x > most, 1, wrong))
        if whole:
            error = (x + 2.0**52) - 2.0**52 - x  # round(x) - x
            wrong = where(error * error > 0, 1, wrong)
    return every(wrong == 0), every(missing == 0)


@kernel
def dense_sums(X: Array, labels: Ints, weights: Floats, out: Floats) -> None:
    """out[labels[i], j] += weights[i] * X[i, j], where `out` is (classes, columns)."""
    for i in range(X.shape[0]):
        k, weight = labels[i], weights[i]
        for j in range(0, X.shape[1], WIDTH):
            store(out, (k, j), load(out, (k, j)) + weight * load(X, (i, j)))


@kernel
def sparse_sums(
    starts: Ints, indices: Ints, values: Array, labels: Ints, weights: Floats, out: Floats
) -> None:
    """As `dense_sums`, for X in CSR form."""
    for i in range(len(labels)):
        k, weight = np.uintp(labels[i]), weights[i]
        for cell in range(np.uintp(starts[i]), np.uintp(starts[i + 1])):
            out[k, np.uintp(indices[cell])] += weight * values[cell]


@kernel
def soft_sums(
    starts: Ints, indices: Ints, values: Array | None, memberships: Floats, out: Floats
) -> None:
    """out += X.T @ memberships, where `out` is (columns, classes). No `values` means ones."""
    for i in range(memberships.shape[0]):
        for k in range(0, memberships.shape[1], WIDTH):
            shares = load(memberships, (i, k))
            for cell in range(np.uintp(starts[i]), np.uintp(starts[i + 1])):
                at = (indices[cell], k)
                store(out, at, load(out, at) + (1.0 if values is None else values[cell]) * shares)


@inlined
def _prefetch_row(table: Floats, indices: Ints, cell: int) -> None:
    """Prefetch the row of the table that the cell `_CELLS_AHEAD` further on will need."""
    row = indices[min(cell + np.uintp(_CELLS_AHEAD), np.uintp(len(indices) - 1))]
    last = min(table.shape[1], 3 * WIDTH) - 1
    prefetch(table, (row, 0))
    prefetch(table, (row, last))
    if last * table.itemsize > _CACHE_LINE:
        prefetch(table, (row, min(last, WIDTH)))
        prefetch(table, (row, min(last, 2 * WIDTH)))


@kernel
def dot(starts: Ints, indices: Ints, values: Array | None, table: Floats, out: Floats) -> None:
    """out += X @ table, where `out` is (rows, classes). If `values` is None, they are all 1."""
    is_large = table.size > _CACHE_SIZE
    last_vector = (out.shape[1] - 1) // WIDTH * WIDTH
    for i in range(out.shape[0]):
        cells = range(np.uintp(starts[i]), np.uintp(starts[i + 1]))
        for k in range(0, out.shape[1], 2 * WIDTH):
            # Two vectors of classes a pass. If only one is left, k2 == k and sum2 is dropped.
            k2 = min(k + WIDTH, last_vector)
            sum1, sum2 = full(0), full(0)
            for cell in cells:
                if is_large and k == 0:
                    _prefetch_row(table, indices, cell)
                value = 1.0 if values is None else values[cell]
                if value != 0:  # 0 * log(0) is 0
                    sum1 += value * load(table, (indices[cell], k))
                    sum2 += value * load(table, (indices[cell], k2))
            store(out, (i, k), load(out, (i, k)) + sum1)
            if k2 > k:
                store(out, (i, k2), load(out, (i, k2)) + sum2)


@inlined
def _folded(product: Lanes, logs: Lanes) -> tuple[Lanes, Lanes]:
    """The product brought back to between 1 and 2, and `logs` plus what that took from it."""
    digits = floor_log2(product)
    return product * power_of_two(0 - digits), logs + digits * math.log(2)


@inlined
def _is_whole_up_to(x: float, most: int) -> bool:
    return x <= most and x == int(x)


@inlined
def _rising(a: Lanes, count: int) -> Lanes:
    """a (a + 1) ... (a + count - 1)."""
    if count == 1:
        return a
    if 2 <= count <= 4:  # one formula, since the CPU would mispredict a loop's length
        n, f = np.uintp(count - 2), _FACTORS
        return (a * (a + 1)) * ((a * f[n, 0] + f[n, 1]) * (a * f[n, 2] + f[n, 3]))
    product = full(1)
    for step in range(count):
        product *= a + step
    return product


@kernel
def add_log_rising(
    starts: Ints,
    indices: Ints,
    values: Array,
    table: Array,
    offset: float,
    exponents: Floats | None,
    longest: int,
    lengths: Floats,
    out: Floats,
) -> None:
    """out[i, k] += sum over j of exponents[j] * log (table[j, k] + offset)_x, where x = X[i, j].

    (a)_x = Gamma(a + x) / Gamma(a) is the rising factorial. For a small whole x it is the product
    a (a + 1) ... (a + x - 1), of which `longest` factors stay in range. `exponents` is (columns,),
    or None for ones. `lengths` receives the sum of each row.
    """
    n_classes, is_large = out.shape[1], table.size > _CACHE_SIZE
    # Flat, so that loads need no mask: lanes past the last class read on, and are dropped.
    flat = table.reshape(table.size)
    most = min(longest, _MAX_SMALL_COUNT) if exponents is None else 0
    for i in range(out.shape[0]):
        cells, has_others = range(np.uintp(starts[i]), np.uintp(starts[i + 1])), False
        for k in range(0, n_classes, 3 * WIDTH):  # three vectors of classes a pass
            has_2, has_3, room = k + WIDTH < n_classes, k + 2 * WIDTH < n_classes, longest
            product1, product2, product3 = full(1), full(1), full(1)
            sum1, sum2, sum3, length = full(0), full(0), full(0), 0
            for cell in cells:
                if is_large and k == 0:
                    _prefetch_row(table, indices, cell)
                if not _is_whole_up_to(values[cell], most):
                    has_others = True
                    continue
                count, at = int(values[cell]), np.intp(indices[cell]) * n_classes + k
                if room < count:
                    product1, sum1 = _folded(product1, sum1)
                    product2, sum2 = _folded(product2, sum2)
                    product3, sum3 = _folded(product3, sum3)
                    room = longest
                room, length = room - count, length + count
                product1 *= _rising(load(flat, (at,)) + offset, count)
                if has_2:
                    product2 *= _rising(load(flat, (at + WIDTH,)) + offset, count)
                if has_3:
                    product3 *= _rising(load(flat, (at + 2 * WIDTH,)) + offset, count)
            lengths[i] = length
            if length:
                store(out, (i, k), load(out, (i, k)) + sum1 + log(product1))
            if length and has_2:
                store(out, (i, k + WIDTH), load(out, (i, k + WIDTH)) + sum2 + log(product2))
            if length and has_3:
                store(out, (i, k + 2 * WIDTH), load(out, (i, k + 2 * WIDTH)) + sum3 + log(product3))
        # Stirling's series has its own loop, or it would crowd the products out of the registers.
        for k in range(0, n_classes if has_others else 0, WIDTH):
            logs = full(0)
            for cell in cells:
                x, j = values[cell], np.intp(indices[cell])
                if not _is_whole_up_to(x, most):
                    term = log_rising(load(flat, (j * n_classes + k,)) + offset, full(x))
                    logs += term if exponents is None else exponents[j] * term
                    lengths[i] += x if k == 0 else 0
            store(out, (i, k), load(out, (i, k)) + logs)


@kernel
def add_by_count(X: Array, terms: Floats, lengths: Floats, out: Floats) -> None:
    """out[i] += the sum of terms[X[i, j], j] over the columns, and lengths[i] = sum(X[i])."""
    n_classes, flat = np.uintp(out.shape[1]), terms.reshape(terms.size)
    stride = np.uintp(terms[0].size)
    for i in range(X.shape[0]):
        length = full(0)
        for j in range(0, X.shape[1], WIDTH):
            length += load(X, (i, j))
        lengths[i] = total(length)
        for k in range(0, out.shape[1], 2 * WIDTH):
            k2 = np.uintp(WIDTH if k + WIDTH < out.shape[1] else 0)  # two vectors, as in `dot`
            sum1, sum2 = full(0), full(0)
            for j in range(np.uintp(X.shape[1])):
                at = np.uintp(X[i, j]) * stride + j * n_classes + np.uintp(k)
                sum1 += load(flat, (at,))
                sum2 += load(flat, (at + k2,))
            store(out, (i, k), load(out, (i, k)) + sum1)
            if k2:
                store(out, (i, k + WIDTH), load(out, (i, k + WIDTH)) + sum2)


@kernel
def subtract_log_rising(lengths: Floats, bases: Floats, out: Floats) -> None:
    """out[i, k] -= log Gamma(bases[k] + lengths[i]) - log Gamma(bases[k])."""
    # Rows of equal lengths are common, so results are cached in a small hash table.
    cached_lengths = np.zeros(min(256, out.shape[0]))
    cached_terms = np.empty((len(cached_lengths), out.shape[1]))
    for i in range(out.shape[0]):
        length = lengths[i]
        if length > 0:
            slot = np.uintp(min(length, 2.0**53)) % np.uintp(len(cached_lengths))
            for k in range(0, out.shape[1], WIDTH):
                if cached_lengths[slot] != length:
                    store(cached_terms, (slot, k), log_rising(load(bases, (k,)), full(length)))
                store(out, (i, k), load(out, (i, k)) - load(cached_terms, (slot, k)))
            cached_lengths[slot] = length


@kernel
def log_factorials(values: Array, out: Floats) -> None:
    """Write log(value!) for each of the counts."""
    for cell in range(len(values)):
        count = values[cell]
        in_table = 0 <= count < len(_LOG_FACTORIALS) and count == int(count)
        out[cell] = _LOG_FACTORIALS[int(count)] if in_table else math.lgamma(count + 1.0)
