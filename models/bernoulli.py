"""Bernoulli Naive Bayes. The same model as `Bernoulli(Beta(2, 2), binarize=None)`."""

import pymc as pm


def model(data):
    """Zeros and ones: a coin for each class and column."""
    p = pm.Beta("p", alpha=2, beta=2, dims=("label", "feature"))
    return pm.Bernoulli.dist(p[data.label])
