"""The curvature of a multinomial log loss, as rows whose Gram matrix is its Hessian."""

import numpy as np

from bayesnb.arrays import Floats
from bayesnb.kernels.jit import kernel

#: A class that is less likely than this does not bend the loss.
_NEGLIGIBLE = 1e-7


@kernel
def hessian_roots(terms: Floats, p: Floats, weights: Floats, out: Floats) -> int:
    """Fill the first rows of `out` from (rows, classes, parts) terms, and say how many.

    A row's part of the Hessian is the covariance of its terms under `p`. Welford's recurrence gives
    that as a sum of squares, one for each class after the likeliest.
    """
    n_rows, n_classes, n_parts = terms.shape
    mean, filled = np.empty(n_parts), 0
    for i in range(n_rows):
        first = 0
        for k in range(n_classes):
            first = k if p[i, k] > p[i, first] else first
        mass = p[i, first]
        for j in range(n_parts):
            mean[j] = terms[i, first, j]
        for k in range(n_classes):
            if k != first and p[i, k] > _NEGLIGIBLE:
                share = p[i, k] / (mass + p[i, k])
                root = np.sqrt(weights[i] * mass * share)
                for j in range(n_parts):
                    gap = terms[i, k, j] - mean[j]
                    out[filled, j] = root * gap
                    mean[j] += share * gap
                mass += p[i, k]
                filled += 1
    return filled
