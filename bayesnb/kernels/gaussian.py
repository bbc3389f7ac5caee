"""Normal and Student-t densities, and the search for a Gaussian's default prior."""

import math

import numpy as np

from bayesnb.arrays import Array, Floats, Ints
from bayesnb.kernels.jit import kernel
from bayesnb.kernels.lanes import (
    WIDE,
    WIDTH,
    every,
    full,
    full_wide,
    load,
    load_wide,
    store,
    where,
)
from bayesnb.kernels.special import log, log1p, log_rising

#: Positions along the last axis of `curves`.
_CENTRE, _SCALE, _CONSTANT, _POWER = range(4)


@kernel
def student_t_terms(kappa: Floats, alpha: Floats, beta: Floats, exponents: Floats) -> Floats:
    """The scale, constant and power of a normal-inverse-gamma's predictive, along a first axis."""
    terms = np.empty((3, *kappa.shape))
    for k in range(kappa.shape[0]):
        for j in range(0, kappa.shape[1], WIDTH):
            w = load(exponents, (j,)) if len(exponents) > 1 else full(exponents[0])
            shape, width = load(alpha, (k, j)), 2 * load(beta, (k, j))
            width *= 1 + 1 / load(kappa, (k, j))
            store(terms, (0, k, j), 1 / width)
            store(terms, (1, k, j), w * (log_rising(shape, full(0.5)) - log(math.pi * width) / 2))
            store(terms, (2, k, j), w * (shape + 0.5))
    return terms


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
    # WIDE rows of X, transposed so that each lane is a row, and below them their scores by class.
    tile, constants = np.empty((n_columns + curves.shape[0], WIDE)), np.zeros(curves.shape[0])
    for k in range(curves.shape[0]):
        for j in range(n_columns):
            constants[k] += curves[k, j, _CONSTANT]
    for first in range(0, n_rows, WIDE):
        rows = min(WIDE, n_rows - first)
        for j in range(n_columns if rows < WIDE else 0):  # spare lanes repeat the first row
            store(tile, (place[j], 0), full_wide(X[first, j]))
        for i in range(rows):
            for j in range(n_columns):
                tile[np.uintp(place[j]), i] = X[np.uintp(first + i), j]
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
            store(tile, (n_columns + k, 0), score)
        for i in range(rows):
            for k in range(curves.shape[0]):
                out[np.uintp(first + i), k] += tile[n_columns + k, i]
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
