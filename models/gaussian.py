"""Gaussian Naive Bayes. The same model as `Gaussian(NormalInverseGamma(mean, 0.1, 2, sd**2))`."""

import pymc as pm


def model(data):
    """Measurements: a bell curve for each class and column, on the column's own scale."""
    variance = pm.InverseGamma("variance", alpha=2, beta=data.sd**2, dims=("label", "feature"))
    mu = pm.Normal("mu", data.mean, pm.math.sqrt(variance / 0.1), dims=("label", "feature"))
    return pm.Normal.dist(mu[data.label], pm.math.sqrt(variance)[data.label])
