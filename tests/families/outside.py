"""Two families that the package knows nothing of, written as a user would write them."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import special, stats

import bayesnb as bnb
from bayesnb.conjugates import BetaArray, Conjugate
from bayesnb.deferred import pm
from bayesnb.families.conjugate import ConjugateFamily
from bayesnb.families.statistics import Statistics, Totals


def by_class(values, labels, weights, n_classes):
    """The weighted sums of (rows, ...) values in each class."""
    members = (labels == np.arange(n_classes)[:, None]) * weights
    return np.tensordot(members, np.nan_to_num(values), 1)


def scorer(log_pmf, exponents):
    """From a function of (rows, 1, columns) cells that gives (rows, classes, columns) terms."""

    def score(table, out):
        out += np.nansum(exponents * log_pmf(table.numbers()[:, None].astype(float)), axis=2)

    return score


@dataclass(frozen=True, repr=False)
class Geometric(ConjugateFamily[Totals, BetaArray]):
    """The number of the try that first succeeds.

    p[label, feature] ~ Beta(alpha, beta)
    x[row, feature]   ~ Geometric(p[label[row], feature])
    """

    conjugate = BetaArray
    parameters: ClassVar = {"p": "unit"}

    def distribution(self, statistics, parameters, label, feature, x):
        return pm.Geometric.dist(parameters["p"][label, feature])

    def log_likelihood(self, statistics, parameters):
        p, failures = parameters["p"], statistics.total - statistics.n
        return statistics.n * pm.math.log(p) + failures * pm.math.log(1 - p)

    def sample(self, statistics, parameters, rng, like):
        return rng.geometric(np.maximum(parameters["p"], 1e-9))

    def summarise(self, table, labels, weights, n_classes):
        X = table.numbers()
        return Totals(*(by_class(v, labels, weights, n_classes) for v in (X == X, X)))

    def default_prior(self, statistics):
        return BetaArray.over(statistics.simplexes, 1, 1)

    def update(self, prior, statistics):
        return BetaArray(prior.alpha + statistics.n, prior.beta + statistics.total - statistics.n)

    def mle(self, statistics):
        return {"p": statistics.n / statistics.total}

    def likelihood(self, statistics, parameters, exponents):
        p = parameters["p"]
        return scorer(lambda x: np.log(p) + special.xlog1py(x - 1, -p), exponents)

    def predictive(self, statistics, posterior, exponents):
        a, b = posterior.alpha, posterior.beta
        return scorer(lambda x: special.betaln(a + 1, b + x - 1) - special.betaln(a, b), exponents)


STARS = np.arange(3)


@dataclass(frozen=True, eq=False)
class StarCounts(Statistics):
    n: np.ndarray
    counts: np.ndarray  # (classes, columns, stars)


@dataclass(frozen=True, eq=False)
class StarShares(Conjugate):
    """A Dirichlet along the last axis."""

    plain = bnb.Dirichlet
    flat = (1.0,)
    pseudo_counts = ("alpha",)

    alpha: np.ndarray

    @classmethod
    def over(cls, starts, alpha):
        return cls(np.atleast_3d(alpha) * np.ones(len(STARS)))

    @property
    def total(self):
        return self.alpha.sum(axis=-1, keepdims=True)

    def mode(self):
        return ((self.alpha - 1) / (self.total - len(STARS)),)

    def mean(self):
        return (self.alpha / self.total,)

    def strengths(self):
        return (self.total,)

    def marginals(self):
        return (stats.beta(self.alpha, self.total - self.alpha),)

    def draw(self, n, rng):
        gammas = rng.standard_gamma(self.alpha, (n, *self.alpha.shape))
        return (gammas / gammas.sum(axis=-1, keepdims=True),)

    def log_normaliser(self):
        return special.gammaln(self.alpha).sum(axis=-1) - special.gammaln(self.total[..., 0])

    def declare(self, names, dims):
        return (pm.Dirichlet(names[0], self.alpha, dims=dims[0]),)


@dataclass(frozen=True, repr=False)
class Stars(ConjugateFamily[StarCounts, StarShares]):
    """Ratings of 0, 1 or 2 stars. Its parameter has a dimension of its own, as a covariance would.

    share[label, feature] ~ Dirichlet(alpha)
    x[row, feature]       ~ Categorical(share[label[row], feature])
    """

    conjugate = StarShares
    parameters: ClassVar = {"share": "unit"}
    dims: ClassVar = {"share": ("label", "feature", "stars")}

    def other_coords(self, statistics, columns):
        return {"stars": STARS.tolist()}

    def distribution(self, statistics, parameters, label, feature, x):
        return pm.Categorical.dist(parameters["share"][label, feature])

    def log_likelihood(self, statistics, parameters):
        return (statistics.counts * pm.math.log(parameters["share"])).sum(axis=-1)

    def sample(self, statistics, parameters, rng, like):
        return rng.multinomial(1, parameters["share"]).argmax(axis=-1)

    def summarise(self, table, labels, weights, n_classes):
        counts = by_class(table.numbers()[..., None] == STARS, labels, weights, n_classes)
        return StarCounts(counts.sum(axis=-1), counts)

    def default_prior(self, statistics):
        return StarShares.over(statistics.simplexes, 1.0)

    def update(self, prior, statistics):
        return StarShares(prior.alpha + statistics.counts)

    def mle(self, statistics):
        return {"share": statistics.counts / statistics.n[..., None]}

    def likelihood(self, statistics, parameters, exponents):
        logs = np.log(parameters["share"])
        return scorer(lambda x: ((x[..., None] == STARS) * logs).sum(axis=-1), exponents)

    def predictive(self, statistics, posterior, exponents):
        return self.likelihood(statistics, self.named(posterior.mean()), exponents)
