"""Each row's log likelihood under its own class, once `removed` of the row has left it."""

import math

import numpy as np

from bayesnb.arrays import Array, Floats, Ints
from bayesnb.kernels.jit import kernel
from bayesnb.kernels.lanes import WIDTH, every, full, load, store, total, where
from bayesnb.kernels.special import log, log1p, log_rising

MODE, MEAN, PREDICTIVE = 0, 1, 2

#: Less weight than this, relative to what was removed, is rounding error: nothing is left.
NOTHING = 1e-9


@kernel
def own_gaussian(
    X: Array,
    labels: Ints,
    removed: Floats,
    posterior: Floats,
    spare: Floats,
    rule: int,
    out: Floats,
) -> None:
    """`posterior` is (classes, 4, columns): mu, kappa, alpha and beta.

    `spare` is (4, columns): exponent, least variance, and the mean and variance of an empty class.
    """
    n_classes, _, n_columns = posterior.shape
    whole_row = np.empty((n_classes, n_columns))
    for k in range(n_classes if rule == PREDICTIVE else 0):
        for j in range(0, n_columns, WIDTH):
            store(whole_row, (k, j), log_rising(load(posterior, (k, 2, j)) - 0.5, full(0.5)))
    for i in range(X.shape[0]):
        k, w, score = labels[i], removed[i], full(0)
        for j in range(0, n_columns, WIDTH):
            x, kappa = load(X, (i, j)), load(posterior, (k, 1, j)) - w
            alpha, growth = load(posterior, (k, 2, j)) - w / 2, 1 + w / kappa
            near = x - load(posterior, (k, 0, j))
            gap = near * growth
            beta = load(posterior, (k, 3, j)) - w / 2 * near * gap
            if rule == PREDICTIVE:
                width = 2 * beta * (1 + 1 / kappa)
                gamma = load(whole_row, (k, j)) if w == 1 else log_rising(alpha, full(0.5))
                term = gamma - log(math.pi * width) / 2 - (alpha + 0.5) * log1p(gap * gap / width)
            else:
                variance = beta / (
                    alpha + 1.5 if rule == MODE else where(alpha > 1, alpha - 1, alpha)
                )
                least = load(spare, (1, j))
                variance = where(variance > least, variance, least)
                remains = kappa > NOTHING * w
                if not every(remains):
                    gap = where(remains, gap, x - load(spare, (2, j)))
                    variance = where(remains, variance, load(spare, (3, j)))
                term = -0.5 * (log(2 * math.pi * variance) + gap * gap / variance)
            exponent = where(x == x, load(spare, (0, j)), 0)
            score += where(exponent > 0, exponent * term, 0)
        out[i] = total(score)


@kernel
def own_poisson(
    X: Array,
    labels: Ints,
    removed: Floats,
    posterior: Floats,
    spare: Floats,
    rule: int,
    out: Floats,
) -> None:
    """`posterior` is (classes, 2, columns): shape and rate, the shape less 1 for the mode.

    `spare` is (2, columns): exponent, and the rate of an empty class. log(x!) is left out.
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
                rate = where(beta > NOTHING * w, rate, load(spare, (1, j)))
                term = where(x > 0, x * log(rate), 0) - rate
            exponent = where(x == x, load(spare, (0, j)), 0)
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
