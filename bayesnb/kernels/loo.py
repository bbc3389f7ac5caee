"""Leave-one-out log likelihoods of each row under its own class, written to (rows,) `out`.

Row i is scored once the weight w = `removed[i]` of it is subtracted from its class's posterior.
`rule` chooses the likelihood at the posterior's mode or mean, or the posterior predictive.
"""

import math

import numpy as np

from bayesnb.arrays import Array, Floats, Ints
from bayesnb.kernels.jit import inlined, kernel
from bayesnb.kernels.lanes import WIDTH, Lanes, every, full, load, prefetch, store, total, where
from bayesnb.kernels.special import log, log1p, log_rising

MODE, MEAN, PREDICTIVE = 0, 1, 2

#: A class is empty if its remaining weight is below this share of the weight removed.
_NEGLIGIBLE = 1e-9

#: Positions in `posterior` and `by_column`, for `own_gaussian` and then for `own_poisson`.
_MU, _KAPPA, _ALPHA, _BETA = range(4)
_EXPONENT, _MIN_VARIANCE, _POOLED_MEAN, _POOLED_VARIANCE, _POOLED_WEIGHT = range(5)
_SHAPE, _RATE = range(2)
_POOLED_EVENTS, _POOLED_EXPOSURE = 1, 2


@inlined
def _gaussian_factors(
    posterior: Floats, k: int, j: int, w: float, rule: int
) -> tuple[Lanes, Lanes]:
    """Two factors that do not depend on x, in the notation of `own_gaussian`.

    For the predictive: the log normalising constant, and (1 - beta' / beta) / (x - mu)**2.
    Otherwise: (x - mu') / (x - mu), and variance / beta'.
    """
    kappa, alpha = load(posterior, (k, _KAPPA, j)) - w, load(posterior, (k, _ALPHA, j)) - w / 2
    growth, beta = 1 + w / kappa, load(posterior, (k, _BETA, j))
    if rule != PREDICTIVE:
        return growth, 1 / (alpha + 1.5 if rule == MODE else where(alpha > 1, alpha - 1, alpha))
    constant = log_rising(alpha, full(0.5)) - log(2 * math.pi * beta * (1 + 1 / kappa)) / 2
    return constant, w * growth / (2 * beta)


@kernel
def own_gaussian(
    X: Array,
    labels: Ints,
    removed: Floats,
    posterior: Floats,
    by_column: Floats,
    rule: int,
    ddof: float,
    out: Floats,
) -> None:
    """Normal or Student-t log densities. Without the row, the Normal-Inverse-Gamma has

        kappa' = kappa - w        x - mu' = (x - mu) kappa / kappa'
        alpha' = alpha - w / 2    beta' = beta - w (x - mu) (x - mu') / 2

    `posterior` is (classes, 4, columns): mu, kappa, alpha, beta. `by_column` is (5, columns):
    exponent, minimum variance, and the pooled mean, variance and weight, used for an emptied class.
    `ddof` is for a flat prior, under which kappa' is the class's remaining weight. `out` is (rows,
    columns), or (rows, 1) for their sum.
    """
    n_classes, _, n_columns = posterior.shape
    # The factors for the usual weights, 0 and 1, and those of the row at hand for any other.
    factors, is_known = np.empty((n_classes, 3, 2, n_columns)), np.zeros((n_classes, 3), np.bool_)
    for i in range(X.shape[0]):
        k, w, score = labels[i], removed[i], full(0)
        case = 0 if w == 0 else 1 if w == 1 else 2
        if not is_known[k, case]:
            is_known[k, case] = case < 2
            for j in range(0, n_columns, WIDTH):
                first, second = _gaussian_factors(posterior, k, j, w, rule)
                store(factors, (k, case, 0, j), first)
                store(factors, (k, case, 1, j), second)
        for j in range(0, n_columns, WIDTH):
            prefetch(X, (i + 8, j))
            x, alpha = load(X, (i, j)), load(posterior, (k, _ALPHA, j)) - w / 2
            residual = x - load(posterior, (k, _MU, j))
            first, second = load(factors, (k, case, 0, j)), load(factors, (k, case, 1, j))
            if rule == PREDICTIVE:
                term = first + alpha * log1p(0 - residual * second * residual)
                if w != 1:  # the row is scored with weight 1, whatever weight was removed
                    kappa, beta = load(posterior, (k, _KAPPA, j)), load(posterior, (k, _BETA, j))
                    t = residual * residual * kappa * (1 - w) / (2 * beta * (kappa + 1 - w))
                    term -= (alpha + 0.5) * log1p(t)
            else:
                loo_residual = residual * first
                loo_beta = load(posterior, (k, _BETA, j)) - w / 2 * residual * loo_residual
                variance = loo_beta * second
                if ddof > 0:
                    left = load(posterior, (k, _KAPPA, j)) - w
                    corrected = variance * left / (left - ddof)
                    variance = where(left > ddof * (1 + _NEGLIGIBLE), corrected, variance)
                min_variance = load(by_column, (_MIN_VARIANCE, j))
                remains = load(posterior, (k, _KAPPA, j)) - w > _NEGLIGIBLE * w
                if not every(remains):
                    n = load(by_column, (_POOLED_WEIGHT, j))
                    pooled_residual = x - load(by_column, (_POOLED_MEAN, j))
                    loo_residual = where(remains, loo_residual, pooled_residual * n / (n - w))
                    squares = n * load(by_column, (_POOLED_VARIANCE, j))
                    pooled = (squares - w * pooled_residual * loo_residual) / (n - w)
                    variance = where(remains, variance, pooled)
                variance = where(variance > min_variance, variance, min_variance)
                term = -0.5 * (log(2 * math.pi * variance) + loo_residual * loo_residual / variance)
            exponent = where(x == x, load(by_column, (_EXPONENT, j)), 0)
            term = where(exponent > 0, exponent * term, 0)
            score += term
            if out.shape[1] > 1:
                store(out, (i, j), term)
        if out.shape[1] == 1:
            out[i, 0] = total(score)


@kernel
def own_poisson(
    X: Array,
    labels: Ints,
    removed: Floats,
    posterior: Floats,
    by_column: Floats,
    rule: int,
    out: Floats,
) -> None:
    """Poisson or negative binomial log probabilities, without the term -log(x!).

    Without the row, the posterior is Gamma(shape - w x, rate - w). `posterior` is (classes, 2,
    columns): shape (less 1 for the mode) and rate. `by_column` is (3, columns): exponent, and the
    pooled total and weight, used for an emptied class.
    """
    for i in range(X.shape[0]):
        k, w, score = labels[i], removed[i], full(0)
        for j in range(0, X.shape[1], WIDTH):
            x = load(X, (i, j))
            alpha = load(posterior, (k, _SHAPE, j)) - w * x
            beta = load(posterior, (k, _RATE, j)) - w
            if rule == PREDICTIVE:
                term = log_rising(alpha, x) - alpha * log1p(1 / beta) - x * log1p(beta)
            else:
                rate = where(alpha > 1e-12 * w * x, alpha / beta, 0)
                events = load(by_column, (_POOLED_EVENTS, j)) - w * x
                pooled = events / (load(by_column, (_POOLED_EXPOSURE, j)) - w)
                rate = where(beta > _NEGLIGIBLE * w, rate, where(pooled > 0, pooled, 0))
                term = where(x > 0, x * log(rate), 0) - rate
            exponent = where(x == x, load(by_column, (_EXPONENT, j)), 0)
            score += where(exponent > 0, exponent * term, 0)
        out[i] = total(score)


@kernel
def own_multinomial(
    starts: Ints,
    indices: Ints,
    values: Array,
    labels: Ints,
    removed: Floats,
    table: Floats,
    sums: Floats,
    rule: int,
    out: Floats,
) -> None:
    """Log probabilities of CSR rows of counts x, without the multinomial coefficient.

    With a = table[:, k] - w x, a row scores sum(x log(a / sum(a))), or for the predictive
    sum(log_rising(a, x)) - log_rising(sum(a), sum(x)). `table` is (columns, classes):
    concentrations, less 1 and clipped at 0 for the mode. `sums` is `table.sum(axis=0)`.
    """
    concentrations = np.empty(len(values))
    for i in range(len(labels)):
        for cell in range(np.uintp(starts[i]), np.uintp(starts[i + 1])):
            concentrations[cell] = table[np.uintp(indices[cell]), np.uintp(labels[i])]
    lane_numbers = np.arange(float(WIDTH))
    for i in range(len(labels)):
        w, score, counts, lost = removed[i], full(0), full(0), full(0)
        for cell in range(starts[i], starts[i + 1], WIDTH):
            in_row = load(lane_numbers, (0,)) < starts[i + 1] - cell
            x = where(in_row, load(values, (cell,)), 0)
            before = load(concentrations, (cell,))
            after = before - w * x
            if rule == PREDICTIVE:
                score += where(x > 0, log_rising(after, x), 0)
            else:
                after = where(after > 1e-14 * before, after, 0)
                score += where(x > 0, x * log(after), 0)
            counts += x
            lost += before - after
        n, remaining = total(counts), sums[labels[i]] - total(lost)
        if n == 0:
            out[i] = 0
        elif rule == PREDICTIVE:  # total / WIDTH reads a number back from equal lanes
            out[i] = total(score) - total(log_rising(full(remaining), full(n))) / WIDTH
        elif remaining > 1e-12 * sums[labels[i]]:
            out[i] = total(score) - n * math.log(remaining)
        else:  # the class is empty, so all columns are equally likely
            out[i] = -n * math.log(table.shape[0])
