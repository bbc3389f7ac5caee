"""Weights, means and sums of squares by class and column, and higher moments."""

import math

import numpy as np

from bayesnb.arrays import Array, Floats, Ints
from bayesnb.kernels.columns import eight_rows
from bayesnb.kernels.jit import inlined, kernel
from bayesnb.kernels.lanes import (
    WIDTH,
    Lanes,
    every,
    full,
    load,
    store,
    where,
)

#: Positions in the running sums.
_WEIGHT, _SUM, _SQUARES, _SHIFT = range(4)


@inlined
def _add(state: Floats, k: int, part: int, x: Lanes, weight: float) -> None:
    """Sums are taken around the first value of the class, so a far origin costs no precision."""
    n, shift = load(state, (k, part, _WEIGHT, 0)), load(state, (k, part, _SHIFT, 0))
    present = x == x
    if not every(n > 0):
        shift = where(n > 0, shift, where(present, x, 0))
        store(state, (k, part, _SHIFT, 0), shift)
    gap = where(present, x - shift, 0)
    store(state, (k, part, _WEIGHT, 0), n + where(present, weight, 0))
    store(state, (k, part, _SUM, 0), load(state, (k, part, _SUM, 0)) + weight * gap)
    store(state, (k, part, _SQUARES, 0), load(state, (k, part, _SQUARES, 0)) + weight * gap * gap)


@inlined
def _finish(state: Floats, first: int, out: Floats) -> None:
    """From the running sums, the moments of the columns from `first` on."""
    for k in range(state.shape[0]):
        for part in range(state.shape[1]):
            n, shifted_sum = load(state, (k, part, _WEIGHT, 0)), load(state, (k, part, _SUM, 0))
            offset, j = where(n > 0, shifted_sum / n, 0), first + part * WIDTH
            squares = load(state, (k, part, _SQUARES, 0)) - shifted_sum * offset
            store(out, (0, k, j), n)
            store(out, (1, k, j), load(state, (k, part, _SHIFT, 0)) + offset)
            store(out, (2, k, j), where(squares < 0, 0, squares))


@kernel
def moments(X: Array, labels: Ints, weights: Floats, out: Floats) -> None:
    """Write each class's sum(w), mean and sum(w (x - mean)**2) to (3, classes, columns)."""
    state = np.zeros((out.shape[1], (out.shape[2] + WIDTH - 1) // WIDTH, 4, WIDTH))
    for i in range(X.shape[0]):
        k, weight = labels[i], weights[i]
        for part in range(state.shape[1]):
            _add(state, k, part, load(X, (i, part * WIDTH)), weight)
    _finish(state, 0, out)


@kernel
def moments_of_eight(
    columns: tuple[Floats, ...], first: int, labels: Ints, weights: Floats, out: Floats
) -> None:
    """As `moments`, for the eight columns from `first` on, as a frame stores them."""
    state = np.zeros((out.shape[1], 1, 4, WIDTH))
    for i in range(0, len(labels), WIDTH):
        rows = eight_rows(columns, i)
        for row in range(WIDTH):
            if i + row < len(labels):
                _add(state, labels[np.uintp(i + row)], 0, rows[row], weights[np.uintp(i + row)])
    _finish(state, first, out)


@inlined
def _at(table: Floats, k: int, j: int) -> float:
    """With one row or one column standing for all."""
    return float(table[min(k, table.shape[0] - 1), min(j, table.shape[1] - 1)])


@kernel
def merge(
    n: Floats, mean: Floats, squares: Floats, other_n: Floats, other_mean: Floats, more: Floats
) -> Floats:
    """The (3, classes, columns) weights, means and squares of two sets of rows together."""
    n_classes = max(len(n), len(mean), len(squares), len(other_n))
    out = np.empty((3, n_classes, other_n.shape[1]))
    for k in range(n_classes):
        for j in range(out.shape[2]):
            ours, theirs = _at(n, k, j), _at(other_n, k, j)
            share = theirs / (ours + theirs) if ours + theirs > 0 else theirs
            gap = _at(other_mean, k, j) - _at(mean, k, j)
            out[0, k, j], out[1, k, j] = ours + theirs, _at(mean, k, j) + share * gap
            out[2, k, j] = _at(squares, k, j) + _at(more, k, j) + ours * share * gap**2
    return out


@kernel
def bounds(n: Floats, mean: Floats, squares: Floats, deviations: float) -> Floats:
    """So many standard deviations below and above the first class's means, as (2, columns)."""
    out = np.empty((2, n.shape[1]))
    for j in range(n.shape[1]):
        has_spread = n[0, j] > 2 and squares[0, j] > 0
        margin = deviations * math.sqrt(squares[0, j] / n[0, j]) if has_spread else math.inf
        out[0, j], out[1, j] = mean[0, j] - margin, mean[0, j] + margin
    return out


@kernel
def pool(n: Floats, mean: Floats, squares: Floats, out: Floats) -> None:
    """Write the moments of all the classes together to (3, 1, columns)."""
    for j in range(n.shape[1]):
        # Around the mean of the largest class, so that a constant column has exactly no spread.
        largest, total, offset, pooled = 0, 0.0, 0.0, 0.0
        for k in range(n.shape[0]):
            largest, total = k if n[k, j] > n[largest, j] else largest, total + n[k, j]
        origin = mean[largest, j]
        for k in range(n.shape[0]):
            offset += n[k, j] * (mean[k, j] - origin)
        offset = offset / total if total > 0 else offset
        for k in range(n.shape[0]):
            pooled += squares[k, j] + n[k, j] * (mean[k, j] - origin - offset) ** 2
        out[0, 0, j], out[1, 0, j], out[2, 0, j] = total, origin + offset, pooled


@kernel
def are_moderate(moments: Floats, largest: float) -> bool:
    """Whether the (3, classes, columns) moments are those of values below about `largest`."""
    for k in range(moments.shape[1]):
        for j in range(moments.shape[2]):
            if not (
                abs(moments[1, k, j]) < largest and moments[2, k, j] < 1e10 * largest * largest
            ):
                return False
    return True


@kernel
def within_variances(n: Floats, squares: Floats, all_n: Floats, all_squares: Floats) -> Floats:
    """Each column's variance within the classes, with its overall one as one more observation."""
    variances = np.empty(all_n.shape)
    for j in range(n.shape[1]):
        within, freedom = all_squares[0, j] / all_n[0, j], all_n[0, j]
        for k in range(n.shape[0]):
            within, freedom = within + squares[k, j], freedom - (n[k, j] > 0)
        variances[0, j] = within / (max(freedom, 0) + 1)
    return variances


@kernel
def soft_moments(X: Array, memberships: Floats, out: Floats) -> None:
    """As `moments`, for (rows, classes) weights. The first pass finds the means."""
    for k in range(memberships.shape[1]):
        for j in range(0, X.shape[1], WIDTH):
            n, total, squares = full(0), full(0), full(0)
            for i in range(X.shape[0]):
                x = load(X, (i, j))
                n += where(x == x, memberships[i, k], 0)
                total += where(x == x, memberships[i, k] * x, 0)
            mean = where(n > 0, total / n, 0)
            for i in range(X.shape[0]):
                gap = load(X, (i, j)) - mean
                squares += where(gap == gap, memberships[i, k] * gap * gap, 0)
            store(out, (0, k, j), n)
            store(out, (1, k, j), mean)
            store(out, (2, k, j), squares)


@kernel
def shape_sums(
    X: Floats, labels: Ints, weights: Floats, centre: Floats, unit: Floats, out: Floats
) -> None:
    """Add each cell's weight times z**p to out[label, p, column], for p from 0 to 4.

    z is (x - centre[label, column]) * unit[column]. Missing cells are skipped.
    """
    for i in range(X.shape[0]):
        k = np.uintp(labels[i])
        for j in range(X.shape[1]):
            present = X[i, j] == X[i, j]
            z = (X[i, j] - centre[k, j]) * unit[j] if present else 0.0
            term = weights[i] if present else 0.0
            for p in range(5):
                out[k, p, j] += term
                term *= z
