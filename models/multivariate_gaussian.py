"""Columns that vary together, as in quadratic discriminant analysis.

The same model as `MultivariateGaussian(NormalInverseWishart(mean, 0.1, d + 2, sd**2))`.
"""

import numpy as np
import pymc as pm
import pytensor.tensor as pt


def model(data):
    """Measurements: a tilted bell for each class, with an inverse Wishart covariance.

    Bartlett's decomposition builds that from chi-squares and normals. MAP is the mode of those,
    which is not the mode of the covariance.
    """
    d, nu = data.n_features, data.n_features + 2
    freedom = nu - np.arange(d)[::-1]
    squares = pm.Gamma("squares", alpha=freedom / 2, beta=0.5, dims=("label", "feature"))
    below = pm.Normal("below", shape=(data.n_classes, d * (d - 1) // 2))
    slots = np.eye(d * d)[np.flatnonzero(np.tri(d, k=-1))]  # where each of those goes
    lower = (below @ slots).reshape((data.n_classes, d, d))
    lower += pt.sqrt(squares)[..., None] * np.eye(d)
    factor = data.sd[:, None] * pt.linalg.solve_triangular(lower, np.eye(d), lower=True, b_ndim=2)
    covariance = pt.matmul(factor, factor.mT)
    mu = pm.MvNormal("mu", data.mean, covariance / 0.1, dims=("label", "feature"))
    return pm.MvNormal.dist(mu[data.label], covariance[data.label])
