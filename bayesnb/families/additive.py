"""What the other strata of a parent tell about the mean and the variance of a number in one.

Arrays are (classes, strata). A class's mean is taken to be the stratum's level plus the class's
effect. The effect comes from the other strata alone, so that no row is in its own class's prior.
"""

import numpy as np
from scipy import special

from bayesnb.arrays import Floats

#: The overall shares of the classes count as so many more rows of each stratum. With none, a small
#: stratum's level would give its labels away to leave-one-out.
_USUAL_MIX = 8


def shrunk(values: Floats, noise: Floats) -> Floats:
    """Estimates with these variances, moved to their mean as far as noise explains their spread."""
    weights = 1 / noise
    deviations = values - np.average(values, weights=weights)
    excess = np.maximum(weights @ deviations**2 - (len(values) - 1), 0)  # DerSimonian and Laird
    between = excess / np.maximum(weights.sum() - weights @ weights / weights.sum(), 1e-300)
    centre = np.average(values, weights=1 / (noise + between))
    return np.asarray(centre + between / (between + noise) * (values - centre))


def variances(n: Floats, squares: Floats, otherwise: float) -> Floats:
    """Each stratum's variance within its classes, shrunk towards the others' on the log scale."""
    half, total = (n - np.minimum(n, 1)).sum(axis=0) / 2, squares.sum(axis=0)
    if not (known := (half >= 0.5) & (total > 0)).any():
        return np.full(len(total), otherwise)
    logs = np.log(total[known] / 2) - special.digamma(half[known])
    logs = shrunk(logs, special.polygamma(1, half[known]))
    found = np.full(len(total), logs.mean())
    found[known] = logs
    return np.asarray(np.exp(found))


def means(n: Floats, mean: Floats, variance: Floats) -> Floats:
    """Each stratum's level plus each class's effect in the other strata."""
    sizes = n.sum(axis=0)
    shares, levels = n.sum(axis=1, keepdims=True) / sizes.sum(), (n * mean).sum(axis=0) / sizes

    def elsewhere(values: Floats) -> Floats:
        return np.asarray(values.sum(axis=-1, keepdims=True) - values)

    # A class is compared with the rest within each stratum, so that unequal mixes do not confound.
    leads, weights = n * (mean - levels) / variance, n * (1 - n / sizes) / variance
    effects = (1 - shares) * elsewhere(leads) / (np.maximum(elsewhere(weights), 0) + 1 / variance)
    mix = (n + _USUAL_MIX * shares) / (sizes + _USUAL_MIX)
    return np.asarray(shrunk(levels - (mix * effects).sum(axis=0), variance / sizes) + effects)
