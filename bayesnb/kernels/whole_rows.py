"""Leave-one-out at the speed of prediction, for the usual case that a whole row leaves."""

import math

import numpy as np

from bayesnb.arrays import Array, Floats, Ints
from bayesnb.kernels.jit import kernel
from bayesnb.kernels.lanes import WIDE, every, full_wide, load_wide, store, where
from bayesnb.kernels.special import log1p


@kernel
def own_or_other(labels: Ints, own: Floats, other: Floats, out: Floats) -> None:
    """Write `other` to each row of (rows, classes), but `own` at its label."""
    for i in range(len(labels)):
        for k in range(len(other)):
            out[i, k] = other[k]
        label = np.uintp(labels[i])
        out[i, label] = own[label]


@kernel
def own_bell(X: Array, labels: Ints, curves: Floats, out: Floats) -> None:
    """Write each row's Gaussian or Student-t log density in its class, once it has left that.

    `curves` is (classes, columns, 6): centre, scale, constant, power, slope and limit. The row
    holds the share u = scale * (x - centre)**2 of its class's squares, and a term is
    constant + power * log(1 - u) - slope * u / (1 - u). Unless u < limit, the row gets NaN.
    """
    n_classes, n_columns, _ = curves.shape
    # Rows wait until their class has enough to fill the lanes.
    waiting, counts = np.zeros((n_classes, WIDE), np.uintp), np.zeros(n_classes, np.uintp)
    tile, scores = np.empty((n_columns, WIDE)), np.empty(WIDE)
    for i in range(len(labels) + n_classes):
        k = np.uintp(labels[i] if i < len(labels) else i - len(labels))
        if i < len(labels):
            waiting[k, counts[k]] = i
            counts[k] += np.uintp(1)
            for j in range(0, n_columns, 8):  # reading in order lets the processor fetch ahead
                out[i] += X[i, j]
        if counts[k] < (WIDE if i < len(labels) else 1):
            continue
        for lane in range(WIDE):
            row = waiting[k, lane]
            for j in range(n_columns):
                tile[j, lane] = X[row, j]
        score, excess = full_wide(0), full_wide(0)
        for j in range(n_columns):
            x, power = load_wide(tile, (j, 0)), curves[k, j, 3]
            gap = x - curves[k, j, 0]
            u = where(x == x, gap * curves[k, j, 1] * gap, 0)
            score += where(u < curves[k, j, 5], where(x == x, curves[k, j, 2], 0), math.nan)
            if curves[k, j, 4] > 0:
                score -= curves[k, j, 4] * u / (1 - u)
            excess = excess * (1 - u) - u  # the product of the (1 - u), less 1
            if j + 1 == n_columns or curves[k, j + 1, 3] != power or not every(excess > -0.9):
                score += power * log1p(excess)
                excess = full_wide(0)
        store(scores, (0,), score)
        for lane in range(counts[k]):
            out[waiting[k, lane]] = scores[lane]
        counts[k] = 0
