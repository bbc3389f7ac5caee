"""The model as PyMC and ArviZ see it."""

from bayesnb.estimators.base import Core


class Bayesian(Core):
    pass
