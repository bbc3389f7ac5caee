"""A Pólya tree, for numbers of any shape. `Nonparametric(Beta(2, 2), cuts)` is the same model."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import stats

#: Three halvings make 8 bins. These cuts, in standard deviations, give a bell equal shares.
DEPTH = 3
CUTS = stats.norm.ppf([i / 2**DEPTH for i in range(1, 2**DEPTH)])


def model(data):
    """Each class splits the rows in two, and each half again, with a Beta on every split."""
    shape = (data.n_classes, data.n_features)
    p = pt.ones((*shape, 1))
    for depth in range(DEPTH):
        above = pm.Beta(f"above_{depth + 1}", 2, 2, shape=(*shape, 2**depth))
        p = pt.stack([p * (1 - above), p * above], axis=-1).reshape((*shape, -1))
    p = pm.Deterministic("p", p)

    def log_probability_of_bin(x, *shares):
        bins = pt.ge(((x - data.mean) / data.sd)[..., None], CUTS).sum(axis=-1)
        return pt.log(sum(share * pt.eq(bins, b) for b, share in enumerate(shares)))

    def value_in_a_bin(*shares, rng, size):
        bins = (rng.random(size) > np.cumsum(shares, axis=0)).sum(axis=0)
        return data.mean + data.sd * stats.norm.ppf((bins + 0.5) / 2**DEPTH)

    shares = [p[data.label, :, b] for b in range(2**DEPTH)]
    return pm.CustomDist.dist(*shares, logp=log_probability_of_bin, random=value_in_a_bin)
