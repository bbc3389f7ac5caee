"""Cutting numbers into bins, and counting them."""

import numpy as np

from bayesnb.arrays import Array, Floats, Ints
from bayesnb.kernels.jit import kernel
from bayesnb.kernels.lanes import WIDTH, count, load


@kernel
def find_bins(X: Array, tree: Floats, depth: int, starts: Ints, out: Ints) -> bool:
    """out[i, j] = starts[j] + how many of j's cuts are at most X[i, j], or starts[-1] for NaN.

    `tree[j]` holds the nodes of a search tree, level by level. Each is `WIDTH` cuts, padded with
    NaN, so one comparison picks a branch. Returns whether no value is infinite.
    """
    finite, absent, flat, width = True, starts[-1], tree.reshape(tree.size), np.uintp(WIDTH)
    for i in range(X.shape[0]):
        for j in range(X.shape[1]):
            x, level = np.float64(X[i, j]), np.uintp(j * tree.shape[1])
            below, size = count(load(flat, (level,)) <= x), width
            for _ in range(1, depth):
                level, size = level + size, size * width
                below = below * width + count(load(flat, (level + below * width,)) <= x)
            finite &= abs(x) != np.inf
            out[i, j] = starts[j] + np.intp(below) if x == x else absent
    return finite


@kernel
def are_within(X: Array, limits: Floats) -> bool:
    """Whether no X[i, j] is below limits[0, j] or above limits[1, j]."""
    if X.shape[1] != limits.shape[1]:
        return False
    for i in range(X.shape[0]):
        for j in range(X.shape[1]):
            if X[i, j] < limits[0, j] or X[i, j] > limits[1, j]:
                return False
    return True


@kernel
def count_bins(X: Array, bins: Ints, labels: Ints, weights: Floats, out: Floats) -> None:
    """Add each cell's weight, and its weight times its value, to out[label, bin]."""
    for i in range(X.shape[0]):
        k, weight = np.uintp(labels[i]), weights[i]
        for j in range(X.shape[1]):
            out[k, np.uintp(bins[i, j]), 0] += weight
            out[k, np.uintp(bins[i, j]), 1] += weight * X[i, j]


@kernel
def halve(below: Floats, times: int, chosen: Array) -> None:
    """Choose the gaps that halve the weight of some sorted values, and each half, `times` over.

    Gap i lies before value i, and has the weight below[i] before it. The first and last are chosen.
    """
    for _ in range(times):
        first = 0
        for last in np.flatnonzero(chosen)[1:]:
            if last - first > 1:
                # The margin keeps rounding from choosing between two gaps that are equally near.
                middle = (below[first] + below[last]) / 2 - 1e-12 * below[-1]
                gap = first + 1 + np.searchsorted(below[first + 1 : last - 1], middle)
                if gap > first + 1 and middle - below[gap - 1] < below[gap] - middle:
                    gap -= 1
                chosen[gap] = True
            first = last
