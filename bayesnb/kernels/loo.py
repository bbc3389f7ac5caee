"""Each row's log likelihood under its own class, once `removed` of the row has left it."""

import math

import numpy as np

from bayesnb.arrays import Array, Floats, Ints
from bayesnb.kernels.jit import inner, kernel
from bayesnb.kernels.lanes import WIDTH, Lanes, every, full, load, prefetch, store, total, where
from bayesnb.kernels.special import log, log1p, log_rising

MODE, MEAN, PREDICTIVE = 0, 1, 2

#: Less weight than this, relative to what was removed, is rounding error: nothing is left.
NOTHING = 1e-9


@inner
def _factors(posterior: Floats, k: int, j: int, w: float, rule: int) -> tuple[Lanes, Lanes]:
    """The two numbers of a term that do not depend on x.

    For the predictive: its log constant, and what turns (x - mu)**2 into x's share of beta. Else:
    how much farther x is from the mean without it, and what turns beta into a variance.
    """
    kappa, alpha = load(posterior, (k, 1, j)) - w, load(posterior, (k, 2, j)) - w / 2
    growth, beta = 1 + w / kappa, load(posterior, (k, 3, j))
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
    out: Floats,
) -> None:
    """`posterior` is (classes, 4, columns): mu, kappa, alpha and beta.

    `by_column` is (5, columns): exponent, least variance, and the pooled mean, variance and weight,
    which stand in for an emptied class.
    """
    n_classes, _, n_columns = posterior.shape
    whole_row = np.empty((n_classes, 2, n_columns))  # most rows leave whole, so this is kept
    for k in range(n_classes):
        for j in range(0, n_columns, WIDTH):
            first, second = _factors(posterior, k, j, 1.0, rule)
            store(whole_row, (k, 0, j), first)
            store(whole_row, (k, 1, j), second)
    for i in range(X.shape[0]):
        k, w, score = labels[i], removed[i], full(0)
        for j in range(0, n_columns, WIDTH):
            prefetch(X, (i + 8, j))
            x, alpha = load(X, (i, j)), load(posterior, (k, 2, j)) - w / 2
            near = x - load(posterior, (k, 0, j))
            first, second = load(whole_row, (k, 0, j)), load(whole_row, (k, 1, j))
            if w != 1:
                first, second = _factors(posterior, k, j, w, rule)
            if rule == PREDICTIVE:
                term = first + alpha * log1p(0 - near * second * near)
                if w != 1:  # a whole row is scored, though only part of one left
                    kappa, beta = load(posterior, (k, 1, j)), load(posterior, (k, 3, j))
                    rest = near * near * kappa * (1 - w) / (2 * beta * (kappa + 1 - w))
                    term -= (alpha + 0.5) * log1p(rest)
            else:
                gap = near * first
                variance = (load(posterior, (k, 3, j)) - w / 2 * near * gap) * second
                least, remains = (
                    load(by_column, (1, j)),
                    load(posterior, (k, 1, j)) - w > NOTHING * w,
                )
                if not every(remains):
                    n, far = load(by_column, (4, j)), x - load(by_column, (2, j))
                    gap = where(remains, gap, far * n / (n - w))
                    pooled = (n * load(by_column, (3, j)) - w * far * gap) / (n - w)
                    variance = where(remains, variance, pooled)
                variance = where(variance > least, variance, least)
                term = -0.5 * (log(2 * math.pi * variance) + gap * gap / variance)
            exponent = where(x == x, load(by_column, (0, j)), 0)
            score += where(exponent > 0, exponent * term, 0)
        out[i] = total(score)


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
    """`posterior` is (classes, 2, columns): shape and rate, the shape less 1 for the mode.

    `by_column` is (3, columns): exponent, and the pooled total and weight, which stand in for an
    emptied class. log(x!) is left out.
    """
    for i in range(X.shape[0]):
        k, w, score = labels[i], removed[i], full(0)
        for j in range(0, X.shape[1], WIDTH):
            x = load(X, (i, j))
            alpha, beta = load(posterior, (k, 0, j)) - w * x, load(posterior, (k, 1, j)) - w
            if rule == PREDICTIVE:
                term = log_rising(alpha, x) - alpha * log1p(1 / beta) - x * log1p(beta)
            else:
                rate = where(alpha > 1e-12 * w * x, alpha / beta, 0)
                pooled = (load(by_column, (1, j)) - w * x) / (load(by_column, (2, j)) - w)
                rate = where(beta > NOTHING * w, rate, where(pooled > 0, pooled, 0))
                term = where(x > 0, x * log(rate), 0) - rate
            exponent = where(x == x, load(by_column, (0, j)), 0)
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
    """`table` is (entries, classes): concentrations, less 1 and clipped at 0 for the mode.

    `sums` holds each class's sum over the table.
    """
    held = np.empty(len(values))
    for i in range(len(labels)):
        for cell in range(np.uintp(starts[i]), np.uintp(starts[i + 1])):
            held[cell] = table[np.uintp(indices[cell]), np.uintp(labels[i])]
    place = np.arange(float(WIDTH))
    for i in range(len(labels)):
        w, score, length, lost = removed[i], full(0), full(0), full(0)
        for cell in range(starts[i], starts[i + 1], WIDTH):
            x = where(load(place, (0,)) < starts[i + 1] - cell, load(values, (cell,)), 0)
            before = load(held, (cell,))
            after = before - w * x
            if rule == PREDICTIVE:
                score += where(x > 0, log_rising(after, x), 0)
            else:
                after = where(after > 1e-14 * before, after, 0)
                score += where(x > 0, x * log(after), 0)
            length += x
            lost += before - after
        words, left = total(length), sums[labels[i]] - total(lost)
        if words == 0:
            out[i] = 0
        elif rule == PREDICTIVE:
            out[i] = total(score) - total(log_rising(full(left), full(words))) / WIDTH
        elif left > 1e-12 * sums[labels[i]]:
            out[i] = total(score) - words * math.log(left)
        else:
            out[i] = -words * math.log(table.shape[0])
