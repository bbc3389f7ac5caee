"""Naive Bayes for counts with more zeros than a Poisson allows. It has no closed form."""

import pymc as pm


def model(data):
    """A count is Poisson with probability psi, and otherwise 0."""
    psi = pm.Beta("psi", alpha=2, beta=2, dims=("label", "feature"))
    rate = pm.Gamma("rate", alpha=2, beta=1 / (data.mean + 1), dims=("label", "feature"))
    return pm.ZeroInflatedPoisson.dist(psi=psi[data.label], mu=rate[data.label])
