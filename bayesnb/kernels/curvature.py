"""A multinomial log loss over (rows, classes, parts) terms: their centring, and its curvature."""

import numpy as np

from bayesnb.arrays import Array, Bools, Floats, Ints
from bayesnb.kernels.jit import kernel

#: A class that is less likely than this does not bend the loss.
_NEGLIGIBLE = 1e-7


@kernel
def relative_to_own(
    terms: Floats, labels: Ints, largest: float, offsets: Floats, vetoing: Bools
) -> None:
    """Subtract the terms of each row's own class, and clip at `largest`.

    A term that is not finite becomes 0. It sets its class's offset to -inf, and marks its part.
    """
    n_rows, n_classes, n_parts = terms.shape
    for i in range(n_rows):
        for k in range(n_classes):
            for j in range(n_parts):
                if not abs(terms[i, k, j]) < np.inf:
                    terms[i, k, j], offsets[i, k], vetoing[j] = 0, -np.inf, True
        own = terms[i, labels[i]].copy()
        for k in range(n_classes):
            for j in range(n_parts):
                terms[i, k, j] = min(max(terms[i, k, j] - own[j], -largest), largest)


@kernel
def hessian_roots(terms: Floats, p: Floats, weights: Floats, out: Array) -> int:
    """Fill the first rows of `out`, whose Gram matrix is then the Hessian, and say how many.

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
