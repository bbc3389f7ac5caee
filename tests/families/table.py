"""The shared test table: every conjugate family, a proper prior, and data that suit it."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pytest

import bayesnb as bnb


class Case(NamedTuple):
    family: object
    prior: object
    cells: Callable  # (generator, a shift for each cell's class) -> values

    def given(self, prior=None):
        return replace(self.family, prior=self.prior if prior is None else prior)

    def data(self, rows=40, columns=3, classes=3, missing=0.0, seed=0):
        rng = np.random.default_rng(seed)
        y = np.arange(rows) % classes
        X = self.cells(rng, rng.random((classes, columns))[y]).astype(float)
        X[rng.random(X.shape) < missing] = np.nan
        return X, y


CASES = [
    Case(bnb.Gaussian(), bnb.NormalInverseGamma(1, 0.5, 2, 3), lambda r, s: r.normal(3 * s, 1 + s)),
    Case(bnb.Bernoulli(), bnb.Beta(2, 1.5), lambda r, s: r.binomial(1, 0.25 + s / 2)),
    Case(bnb.Categorical(), bnb.Dirichlet(1.5), lambda r, s: r.binomial(2, 0.3 + s / 3)),
    Case(bnb.Multinomial(), bnb.Dirichlet(1.5), lambda r, s: r.poisson(1 + 8 * s)),
    Case(bnb.Poisson(), bnb.Gamma(2, 0.5), lambda r, s: r.poisson(1 + 8 * s)),
    Case(bnb.Exponential(), bnb.Gamma(2, 0.5), lambda r, s: r.exponential(1 + 3 * s)),
    Case(bnb.LogNormal(), bnb.NormalInverseGamma(1, 0.5, 2, 3), lambda r, s: r.lognormal(s, 1 + s)),
    Case(bnb.Binned(bins=[0.5, 2]), bnb.Dirichlet(1.5), lambda r, s: r.normal(0.5 + s, 1 + s)),
    Case(bnb.Nonparametric(cuts=[0, 1, 2, 3]), bnb.Beta(2, 1.5), lambda r, s: r.normal(1 + s, 1.5)),
]

every_family = pytest.mark.parametrize("case", CASES, ids=lambda case: type(case.family).__name__)
every_method = pytest.mark.parametrize("method", ["mle", "map", "mean", "posterior"])
