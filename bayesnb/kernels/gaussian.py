"""Moments, normal and Student-t densities, and the search for a Gaussian's default prior."""

import math

import numpy as np

from bayesnb.arrays import Array, Floats, Ints
from bayesnb.kernels.jit import kernel
from bayesnb.kernels.lanes import WIDE, WIDTH, every, full, full_wide, load, load_wide, store, where
from bayesnb.kernels.special import log, log1p, log_rising


@kernel
def moments(X: Array, labels: Ints, weights: Floats, out: Floats) -> None:
    """Write each class's weight, mean and centred sum of squares to (3, classes, columns)."""
    _, n_classes, n_columns = out.shape
    # Sums are taken around the first value of the class, so a far origin costs no precision.
    state = np.zeros((n_classes, (n_columns + WIDTH - 1) // WIDTH, 4, WIDTH))
    for i in range(X.shape[0]):
        k, weight = labels[i], weights[i]
        for part in range(state.shape[1]):
            x = load(X, (i, part * WIDTH))
            n = load(state, (k, part, 0, 0))
            shift = load(state, (k, part, 3, 0))
            present = x == x
            if not every(n > 0):
                shift = where(n > 0, shift, where(present, x, 0))
                store(state, (k, part, 3, 0), shift)
            gap = where(present, x - shift, 0)
            store(state, (k, part, 0, 0), n + where(present, weight, 0))
            store(state, (k, part, 1, 0), load(state, (k, part, 1, 0)) + weight * gap)
            store(state, (k, part, 2, 0), load(state, (k, part, 2, 0)) + weight * gap * gap)
    for k in range(n_classes):
        for part in range(state.shape[1]):
            n, first = load(state, (k, part, 0, 0)), load(state, (k, part, 1, 0))
            offset = where(n > 0, first / n, 0)
            squares = load(state, (k, part, 2, 0)) - first * offset
            store(out, (0, k, part * WIDTH), n)
            store(out, (1, k, part * WIDTH), load(state, (k, part, 3, 0)) + offset)
            store(out, (2, k, part * WIDTH), where(squares < 0, 0, squares))


@kernel
def normal_or_t(X: Array, place: Ints, curves: Floats, heavy: bool, out: Floats) -> bool:
    """Add the log densities of bell curves to (rows, classes). False if one overflows.

    `curves[k, place[j]]` holds the centre, scale, constant and power for column j. With
    t = scale * (x - centre)**2, a term is constant - t, or constant - power * log(1 + t) if
    `heavy`. Neighbours of equal power are multiplied and share one logarithm.
    """
    n_rows, n_columns = X.shape
    tile = np.zeros((n_columns, WIDE))
    scores = np.empty((curves.shape[0], WIDE))
    constants = np.zeros(curves.shape[0])
    for k in range(curves.shape[0]):
        for j in range(n_columns):
            constants[k] += curves[k, j, 2]
    for first in range(0, n_rows, WIDE):
        rows = min(WIDE, n_rows - first)
        for i in range(WIDE):
            row = np.uintp(first + min(i, rows - 1))
            for j in range(n_columns):
                tile[np.uintp(place[j]), i] = X[row, j]
        probe = full_wide(0)
        for j in range(n_columns):
            probe += load_wide(tile, (j, 0))
        complete = every(probe == probe)
        for k in range(curves.shape[0]):
            longest = 64
            while True:
                score, excess, run = full_wide(constants[k] if complete else 0), full_wide(0), 0
                for j in range(n_columns):
                    x = load_wide(tile, (j, 0))
                    gap = x - curves[k, j, 0]
                    t = gap * curves[k, j, 1] * gap
                    if not complete:
                        t = where(x == x, t, 0)
                        score += where(x == x, curves[k, j, 2], 0)
                    if not heavy:
                        score -= t
                        continue
                    excess = excess * (1 + t) + t  # the product of the (1 + t), less 1
                    run += 1
                    power = curves[k, j, 3]
                    if j + 1 == n_columns or run == longest or curves[k, j + 1, 3] != power:
                        score -= power * log1p(excess)
                        excess, run = full_wide(0), 0
                if every(score > -math.inf):
                    break
                if longest == 1:
                    return False
                longest = 1
            store(scores, (k, 0), score)
        for i in range(rows):
            for k in range(curves.shape[0]):
                out[np.uintp(first + i), k] += scores[k, i]
    return True


@kernel
def best_strengths(
    n: Floats,
    gaps: Floats,
    squares: Floats,
    kappas: Floats,
    alphas: Floats,
    log_prior: Floats,
    out: Floats,
) -> None:
    """Write each column's most probable kappa and alpha to (2, columns).

    The prior is NormalInverseGamma(0, kappa, alpha, alpha), so `gaps` (the squared class means)
    and `squares` must be standardised. `log_prior` is the (kappas, alphas) hyperprior.
    """
    n_classes, n_columns = n.shape
    evidence = np.empty((len(kappas), len(alphas), WIDTH))
    gammas = np.empty((len(alphas), WIDTH))
    for j in range(0, n_columns, WIDTH):
        evidence.fill(0)
        for k in range(n_classes):
            rows, gap, within = load(n, (k, j)), load(gaps, (k, j)), load(squares, (k, j))
            for a in range(len(alphas)):
                gamma = log_rising(full(alphas[a]), rows / 2) - rows / 2 * math.log(alphas[a])
                store(gammas, (a, 0), gamma)
            for c in range(len(kappas)):
                kept = kappas[c] / (kappas[c] + rows)
                spread, shrinkage = (within + kept * rows * gap) / 2, log(kept) / 2
                for a in range(len(alphas)):
                    misfit = (alphas[a] + rows / 2) * log1p(spread * (1 / alphas[a]))
                    term = load(gammas, (a, 0)) + shrinkage - misfit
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
