"""Moments, normal and Student-t densities, and the search for a Gaussian's default prior."""

import math

import numpy as np

from bayesnb.arrays import Array, Floats, Ints
from bayesnb.kernels.columns import eight_rows
from bayesnb.kernels.jit import inlined, kernel
from bayesnb.kernels.lanes import (
    WIDE,
    WIDTH,
    Lanes,
    every,
    full,
    full_wide,
    load,
    load_wide,
    store,
    where,
)
from bayesnb.kernels.special import log, log1p, log_rising

#: Positions in the running state of `moments`, and along the last axis of `curves`.
_WEIGHT, _SUM, _SQUARES, _SHIFT = range(4)
_CENTRE, _SCALE, _CONSTANT, _POWER = range(4)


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


@kernel
def merge_moments(into: Floats, n: Floats, mean: Floats, squares: Floats) -> None:
    """Add other rows' moments to the (3, classes, columns) weights, means and squares."""
    for k in range(n.shape[0]):
        for j in range(n.shape[1]):
            before, gap = into[0, k, j], mean[k, j] - into[1, k, j]
            into[0, k, j] += n[k, j]
            share = n[k, j] / into[0, k, j] if into[0, k, j] > 0 else n[k, j]
            into[1, k, j] += share * gap
            into[2, k, j] = into[2, k, j] + squares[k, j] + before * share * gap**2


@kernel
def pool_moments(n: Floats, mean: Floats, squares: Floats, out: Floats) -> None:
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
def normal_or_t(X: Array, place: Ints, curves: Floats, heavy: bool, out: Floats) -> bool:
    """Add normal or Student-t log densities to (rows, classes). False if one overflows.

    `curves` is (classes, columns, 4), and `curves[k, place[j]]` holds the centre, scale, constant
    and power for column j. With t = scale * (x - centre)**2, a cell adds

        constant - t                     (normal)
        constant - power * log(1 + t)    (Student-t, if `heavy`)

    Adjacent columns of equal power multiply their (1 + t) and share one logarithm.
    """
    n_rows, n_columns = X.shape
    tile = np.zeros((n_columns, WIDE))  # WIDE rows of X, transposed: each lane is a row
    scores = np.empty((curves.shape[0], WIDE))
    constants = np.zeros(curves.shape[0])
    for k in range(curves.shape[0]):
        for j in range(n_columns):
            constants[k] += curves[k, j, _CONSTANT]
    for first in range(0, n_rows, WIDE):
        rows = min(WIDE, n_rows - first)
        for i in range(WIDE):
            row = np.uintp(first + min(i, rows - 1))
            for j in range(n_columns):
                tile[np.uintp(place[j]), i] = X[row, j]
        row_sums = full_wide(0)
        for j in range(n_columns):
            row_sums += load_wide(tile, (j, 0))
        complete = every(row_sums == row_sums)
        for k in range(curves.shape[0]):
            max_run = 64
            while True:
                score = full_wide(constants[k] if complete else 0)
                excess, run = full_wide(0), 0
                for j in range(n_columns):
                    x = load_wide(tile, (j, 0))
                    gap = x - curves[k, j, _CENTRE]
                    t = gap * curves[k, j, _SCALE] * gap
                    if not complete:
                        t = where(x == x, t, 0)
                        score += where(x == x, curves[k, j, _CONSTANT], 0)
                    if not heavy:
                        score -= t
                        continue
                    excess = excess * (1 + t) + t  # the product of the (1 + t), less 1
                    run += 1
                    power = curves[k, j, _POWER]
                    if j + 1 == n_columns or run == max_run or curves[k, j + 1, _POWER] != power:
                        score -= power * log1p(excess)
                        excess, run = full_wide(0), 0
                if every(score > -math.inf):
                    break
                if max_run == 1:
                    return False
                max_run = 1  # a product may have overflowed, so retry with a logarithm a column
            store(scores, (k, 0), score)
        for i in range(rows):
            for k in range(curves.shape[0]):
                out[np.uintp(first + i), k] += scores[k, i]
    return True


@kernel
def best_kappa_alpha(
    n: Floats,
    mean: Floats,
    squares: Floats,
    centre: Floats,
    spread: Floats,
    kappas: Floats,
    alphas: Floats,
    log_prior: Floats,
) -> Floats:
    """Each column's most probable kappa and alpha of a grid, as (2, columns).

    The prior is NormalInverseGamma(centre, kappa, alpha, alpha * spread). In units of the spread,
    with gaps = (mean - centre)**2, each class adds its log evidence to the (kappas, alphas)
    `log_prior`. Up to a constant, that is:

        log Gamma(alpha + n/2) - log Gamma(alpha) - n/2 log(alpha) + log(r) / 2
        - (alpha + n/2) log(1 + (squares + r n gaps) / (2 alpha)),    r = kappa / (kappa + n)
    """
    n_classes, n_columns = n.shape
    evidence = np.empty((len(kappas), len(alphas), WIDTH))
    alpha_terms, out = np.empty((len(alphas), WIDTH)), np.empty((2, n_columns))
    for j in range(0, n_columns, WIDTH):
        evidence.fill(0)
        unit = load(spread, (0, j))
        for k in range(n_classes):
            rows, within = load(n, (k, j)), load(squares, (k, j)) / unit
            gap = where(rows > 0, load(mean, (k, j)) - load(centre, (0, j)), 0)
            gap = gap * gap / unit
            for a in range(len(alphas)):
                term = log_rising(full(alphas[a]), rows / 2) - rows / 2 * math.log(alphas[a])
                store(alpha_terms, (a, 0), term)
            for c in range(len(kappas)):
                r = kappas[c] / (kappas[c] + rows)
                excess, half_log_r = (within + r * rows * gap) / 2, log(r) / 2
                for a in range(len(alphas)):
                    misfit = (alphas[a] + rows / 2) * log1p(excess * (1 / alphas[a]))
                    term = load(alpha_terms, (a, 0)) + half_log_r - misfit
                    store(evidence, (c, a, 0), load(evidence, (c, a, 0)) + term)
        best, kappa, alpha = full(-math.inf), full(1), full(1)
        for c in range(len(kappas)):
            for a in range(len(alphas)):
                candidate = load(evidence, (c, a, 0)) + log_prior[c, a]
                better = candidate > best + 1e-7  # rounding must not decide a tie
                best = where(better, candidate, best)
                kappa, alpha = where(better, kappas[c], kappa), where(better, alphas[a], alpha)
        store(out, (0, j), kappa)
        store(out, (1, j), alpha)
    return out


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
