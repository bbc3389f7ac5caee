"""Poisson Naive Bayes. The same model as `Poisson(Gamma(2, 0.5))`."""

import pymc as pm


def model(data):
    """Counts of events: a rate for each class and column."""
    rate = pm.Gamma("rate", alpha=2, beta=0.5, dims=("label", "feature"))
    return pm.Poisson.dist(rate[data.label])
