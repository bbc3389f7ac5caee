"""Naive Bayes with Student's t in place of the bell curve. It has no closed form."""

import pymc as pm


def model(data):
    """Measurements with outliers: heavy tails let a wild value pass without moving the centre."""
    mu = pm.Normal("mu", data.mean, 3 * data.sd, dims=("label", "feature"))
    sigma = pm.LogNormal("sigma", pm.math.log(data.sd / 2), 1.5, dims=("label", "feature"))
    return pm.StudentT.dist(nu=4, mu=mu[data.label], sigma=sigma[data.label])
