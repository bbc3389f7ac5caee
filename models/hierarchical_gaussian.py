"""Gaussian Naive Bayes with partial pooling across classes. It has no closed form."""

import pymc as pm


def model(data):
    """Measurements in small classes: each class borrows from the others as far as they agree."""
    centre = pm.Normal("centre", data.mean, data.sd, dims="feature")
    # A half-normal spread would make the density unbounded at 0, and leave the model no MAP.
    spread = pm.InverseGamma("spread", alpha=3, beta=data.sd, dims="feature")
    mu = pm.Normal("mu", centre, spread, dims=("label", "feature"))

    typical = pm.Normal("typical_log_sigma", pm.math.log(data.sd), 1, dims="feature")
    sigma = pm.LogNormal("sigma", typical, 0.5, dims=("label", "feature"))
    return pm.Normal.dist(mu[data.label], sigma[data.label])
