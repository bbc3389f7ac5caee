"""The conjugate distributions over arrays. A prior and its posterior are the same type.

Every hyperparameter broadcasts to (classes, entries, ...), where an entry is a column, a level or a
word. Methods give one array for each of the family's parameters, in its order.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cache, cached_property, reduce
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np
from scipy import special, stats

from bayesnb import priors
from bayesnb.arrays import Array, Bools, Floats, Ints, Parameters, Tensor
from bayesnb.deferred import pm

type Dims = tuple[str, ...]


def ratio(top: Floats, bottom: Floats) -> Floats:
    """`top / bottom`, with NaN for an estimate that no data defines."""
    with np.errstate(divide="ignore", invalid="ignore"):
        quotient: Floats = top / np.where(bottom > 0, bottom, np.nan)
    return quotient


@cache
def _hyperparameter_names(plain: Any) -> tuple[str, ...]:
    return tuple(field.name for field in fields(plain))


def _log_gammas(shape: Floats, n: int, rng: np.random.Generator) -> Floats:
    """Logs of Gamma(shape, 1) draws. The draws themselves underflow when the shape is small."""
    size = (n, *shape.shape)
    draws: Floats = (
        np.log(rng.standard_gamma(shape + 1, size)) - rng.standard_exponential(size) / shape
    )
    return draws


@dataclass(frozen=True, eq=False)
class Conjugate(ABC):
    #: The plain prior with the same hyperparameters, and their values for a constant density.
    plain: ClassVar[type[priors.ConjugatePrior]]
    flat: ClassVar[tuple[float, ...]]

    @property
    def hyperparameters(self) -> dict[str, Floats]:
        plain: Any = self.plain
        return {name: getattr(self, name) for name in _hyperparameter_names(plain)}

    @classmethod
    def over(cls, starts: Ints, *hyperparameters: Floats | float) -> Self:
        """Build one for entries that `starts` divides into simplexes."""
        return cls(*(np.atleast_2d(np.asarray(value, float)) for value in hyperparameters))

    @classmethod
    def unit_information(cls, means: tuple[Floats, ...], one_row: Any = 1.0) -> Self:
        """A prior with these means that is worth one row, or as many as hold one of each outcome.

        With less, a rare outcome would seem telling whenever it occurs.
        """
        no_simplex = np.zeros(0, int)
        prior = cls.over(no_simplex, *cls.plain.centred(one_row, *means))
        counts = [prior.hyperparameters[name] for name in prior.pseudo_counts]
        least = np.min([np.ones_like(means[0]), *counts], axis=0)
        return cls.over(no_simplex, *cls.plain.centred(one_row / least, *means))

    @property
    def n_classes(self) -> int:
        """1 if all the classes share the distribution."""
        return max(map(len, self.hyperparameters.values()))

    def each_against_rest(self) -> BetaArray | None:
        """If the entries are probabilities: the distribution of each alone."""
        return None

    def log_profile(self, parameter: int, at: tuple[int, int], x: Floats) -> Floats | None:
        """The log likelihood of one parameter at (class, entry), with any others at their best.

        `self` is a family's `data_alone`. None means that there are no data, or no formula.
        """
        if (beta := self.each_against_rest()) is None:
            return None
        ones, zeros = beta.alpha[at], beta.beta[at]
        return special.xlogy(ones, x) + special.xlog1py(zeros, -x) if ones + zeros > 0 else None

    def take(self, entries: Ints, starts: Ints) -> Self:
        values = self.hyperparameters.values()
        return self.over(starts, *(v[:, entries] if v.shape[1] > 1 else v for v in values))

    def marginal(self, entries: Ints) -> tuple[Self, Ints]:
        """A smaller distribution that agrees on some entries, and where those are in it."""
        return self.take(entries, np.array([0, len(entries)])), np.arange(len(entries))

    def broadcast(self, shape: tuple[int, int]) -> Self:
        values = self.hyperparameters.items()
        return replace(self, **{k: np.broadcast_to(v, shape + v.shape[2:]) for k, v in values})

    def is_flat(self) -> bool:
        pairs = zip(self.hyperparameters.values(), self.flat, strict=True)
        return all((value == flat).all() for value, flat in pairs)

    def improper(self) -> Bools:
        """Where the density has no finite integral."""
        values = (v for name, v in self.hyperparameters.items() if name not in self.plain.signed)
        least = (v.min(axis=tuple(range(2, v.ndim))) if v.ndim > 2 else v for v in values)
        wrong: Bools = reduce(np.fmin, least) <= 0
        return wrong

    def scaled(self, factor: float) -> Self:
        """With the same centre, and so many times the weight."""
        values = self.hyperparameters.items()
        return replace(self, **{k: v * factor for k, v in values if k not in self.plain.signed})

    def plus_one(self) -> Self:
        """With each pseudo-count one higher, which puts the mode where the mean was."""
        return replace(
            self, **{name: self.hyperparameters[name] + 1 for name in self.pseudo_counts}
        )

    def lacks_mode(self) -> bool:
        """Whether the density is unbounded at an edge, where `mode` clips to that edge."""
        return any(self.hyperparameters[name].min() < 1 for name in self.pseudo_counts)

    def side_by_side(self, hyperparameters: Parameters) -> Conjugate:
        """From (draws, classes, ...) hyperparameters, one distribution whose classes are pairs."""
        return replace(self, **{k: v.reshape(-1, *v.shape[2:]) for k, v in hyperparameters.items()})

    #: The hyperparameters that act as counts, and so are one higher for MAP.
    pseudo_counts: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def mode(self) -> tuple[Floats, ...]: ...

    @abstractmethod
    def mean(self) -> tuple[Floats, ...]: ...

    @abstractmethod
    def strengths(self) -> tuple[Floats, ...]:
        """How many observations it is worth, about each parameter."""

    @abstractmethod
    def marginals(self) -> tuple[Any, ...]:
        """Each parameter's marginal, as a frozen SciPy distribution."""

    @abstractmethod
    def draw(self, n: int, rng: np.random.Generator) -> tuple[Floats, ...]:
        """Independent draws, each array of shape (n, classes, entries, ...)."""

    @abstractmethod
    def log_normaliser(self) -> Floats:
        """The log integral of the unnormalised density, for each class and independent part."""

    def log_density(self, values: Sequence[Floats]) -> tuple[Floats, ...]:
        """From draws of the parameters, terms that add up to each one's log density, draws first.

        Where the distribution is improper, they leave out its infinite normaliser. By default the
        parameters and their entries are taken to be independent.
        """
        marginals = zip(self.marginals(), values, strict=True)
        return tuple(marginal.logpdf(value) for marginal, value in marginals)

    @cached_property
    def _finite_log_normaliser(self) -> Floats:
        with np.errstate(all="ignore"):
            return np.nan_to_num(self.log_normaliser(), posinf=0, neginf=0)

    @abstractmethod
    def declare(self, names: Sequence[str], dims: Sequence[Dims]) -> tuple[Any, ...]:
        """Add the parameters to the current PyMC model, each with its name and dimensions."""

    def log_jacobian(self, names: Sequence[str]) -> Tensor | None:
        """If `declare` built the parameters from other variables: that of the first by those."""
        return None

    def variables_at(self, names: Sequence[str], values: Sequence[Floats]) -> Parameters:
        """Any such variables by name, where the parameters have these values."""
        return {}


@dataclass(frozen=True, eq=False)
class BetaArray(Conjugate):
    plain = priors.Beta
    flat = (1.0, 1.0)
    pseudo_counts = ("alpha", "beta")

    alpha: Floats
    beta: Floats

    def each_against_rest(self) -> BetaArray:
        return self

    def mode(self) -> tuple[Floats]:
        ones, zeros = np.maximum(self.alpha - 1, 0), np.maximum(self.beta - 1, 0)
        return (ratio(ones, ones + zeros),)

    def mean(self) -> tuple[Floats]:
        return (self.alpha / (self.alpha + self.beta),)

    def strengths(self) -> tuple[Floats]:
        return (self.alpha + self.beta,)

    def marginals(self) -> tuple[Any]:
        return (stats.beta(self.alpha, self.beta),)

    def draw(self, n: int, rng: np.random.Generator) -> tuple[Floats]:
        # A draw that rounds to 0 or 1 would rule out what the posterior only finds unlikely.
        p = rng.beta(self.alpha, self.beta, (n, *self.alpha.shape))
        return (np.clip(p, 1e-300, 1 - 2**-53, out=p),)

    def log_normaliser(self) -> Floats:
        return np.asarray(special.betaln(self.alpha, self.beta))

    def log_density(self, values: Sequence[Floats]) -> tuple[Floats]:
        p = np.clip(values[0], 1e-300, 1 - 2**-53)
        kernel = (self.alpha - 1) * np.log(p) + (self.beta - 1) * np.log1p(-p)
        return (kernel - self._finite_log_normaliser,)

    def declare(self, names: Sequence[str], dims: Sequence[Dims]) -> tuple[Any]:
        return (pm.Beta(names[0], self.alpha, self.beta, dims=dims[0]),)


@dataclass(frozen=True, eq=False)
class DirichletArray(Conjugate):
    """Simplexes laid end to end: simplex j covers the entries from `starts[j]` to the next."""

    plain = priors.Dirichlet
    flat = (1.0,)
    pseudo_counts = ("alpha",)

    alpha: Floats
    starts: Ints

    @classmethod
    def over(cls, starts: Ints, *hyperparameters: Floats | float) -> Self:
        return cls(np.atleast_2d(np.asarray(hyperparameters[0], float)), starts)

    def marginal(self, entries: Ints) -> tuple[Self, Ints]:
        # Adding up neighbouring shares leaves a Dirichlet, so each run of others becomes one.
        edges = np.unique(np.concatenate([self.starts, entries, entries + 1]))
        alpha = np.add.reduceat(self.alpha, edges[:-1], axis=-1)
        starts = np.searchsorted(edges, self.starts)
        return self.over(starts, alpha), np.searchsorted(edges, entries)

    def sums(self, values: Floats) -> Floats:
        """The sum over each simplex."""
        if len(self.starts) == 2:
            return np.asarray(values.sum(axis=-1, keepdims=True))
        return np.add.reduceat(values, self.starts[:-1], axis=-1)

    def spread(self, values: Array) -> Array:
        """One value for each simplex, repeated over its entries."""
        return values if len(self.starts) == 2 else np.repeat(values, np.diff(self.starts), axis=-1)

    def shares(self, values: Floats) -> Floats:
        return ratio(values, self.spread(self.sums(values)))

    def each_against_rest(self) -> BetaArray:
        return BetaArray(self.alpha, self.spread(self.sums(self.alpha)) - self.alpha)

    def shares_or_equal(self) -> Floats:
        """The shares of `alpha` itself, and equal shares in a simplex where it is all zero."""
        sums = self.sums(self.alpha)
        return self.shares(self.alpha if sums.all() else self.alpha + self.spread(sums == 0))

    def mode(self) -> tuple[Floats]:
        return (self.shares(np.maximum(self.alpha - 1, 0)),)

    def mean(self) -> tuple[Floats]:
        return (self.shares(self.alpha),)

    def strengths(self) -> tuple[Floats]:
        return (self.spread(self.sums(self.alpha)),)

    def marginals(self) -> tuple[Any]:
        return self.each_against_rest().marginals()

    def draw(self, n: int, rng: np.random.Generator) -> tuple[Floats]:
        logs = _log_gammas(self.alpha, n, rng)
        logs -= self.spread(np.maximum.reduceat(logs, self.starts[:-1], axis=-1))
        return (self.shares(np.exp(np.maximum(logs, -690, out=logs), out=logs)),)

    def log_normaliser(self) -> Floats:
        log_gamma = special.gammaln
        return np.asarray(self.sums(log_gamma(self.alpha)) - log_gamma(self.sums(self.alpha)))

    def log_density(self, values: Sequence[Floats]) -> tuple[Floats]:
        kernel = (self.alpha - 1) * np.log(np.maximum(values[0], 1e-300))
        return (self.sums(kernel) - self._finite_log_normaliser,)

    def declare(self, names: Sequence[str], dims: Sequence[Dims]) -> tuple[Any]:
        if len(self.starts) == 2:
            return (pm.Dirichlet(names[0], self.alpha, dims=dims[0]),)
        parts = [
            pm.Dirichlet(f"{names[0]}_{j}", self.alpha[:, first:last])
            for j, (first, last) in enumerate(pairwise(self.starts))
        ]
        return (pm.Deterministic(names[0], pm.math.concatenate(parts, axis=-1), dims=dims[0]),)


@dataclass(frozen=True, eq=False)
class GammaArray(Conjugate):
    plain = priors.Gamma
    flat = (1.0, 0.0)
    pseudo_counts = ("alpha",)

    alpha: Floats
    beta: Floats

    def log_profile(self, parameter: int, at: tuple[int, int], x: Floats) -> Floats | None:
        events, exposure = self.alpha[at], self.beta[at]
        return special.xlogy(events, x) - exposure * x if exposure > 0 else None

    def mode(self) -> tuple[Floats]:
        return (ratio(np.maximum(self.alpha - 1, 0), self.beta),)

    def mean(self) -> tuple[Floats]:
        return (self.alpha / self.beta,)

    def strengths(self) -> tuple[Floats]:
        return (self.beta,)

    def marginals(self) -> tuple[Any]:
        return (stats.gamma(self.alpha, scale=1 / self.beta),)

    def draw(self, n: int, rng: np.random.Generator) -> tuple[Floats]:
        draws = rng.standard_gamma(self.alpha, (n, *self.alpha.shape)) / self.beta
        return (np.maximum(draws, 1e-300),)

    def log_normaliser(self) -> Floats:
        return np.asarray(special.gammaln(self.alpha) - self.alpha * np.log(self.beta))

    def log_density(self, values: Sequence[Floats]) -> tuple[Floats]:
        kernel = special.xlogy(self.alpha - 1, values[0]) - self.beta * values[0]
        return (kernel - self._finite_log_normaliser,)

    def declare(self, names: Sequence[str], dims: Sequence[Dims]) -> tuple[Any]:
        if self.is_flat():
            return (pm.HalfFlat(names[0], dims=dims[0]),)
        return (pm.Gamma(names[0], alpha=self.alpha, beta=self.beta, dims=dims[0]),)


@dataclass(frozen=True, eq=False)
class NormalInverseGammaArray(Conjugate):
    plain = priors.NormalInverseGamma
    flat = (0.0, 0.0, -1.5, 0.0)

    mu: Floats
    kappa: Floats
    alpha: Floats
    beta: Floats

    def log_profile(self, parameter: int, at: tuple[int, int], x: Floats) -> Floats | None:
        mean, n, half_n, half_squares = (value[at] for value in self.hyperparameters.values())
        if not n > 0:
            return None
        if parameter == 0:
            return np.asarray(-half_n * np.log(2 * half_squares + n * (x - mean) ** 2))
        return np.asarray(-half_n * np.log(x) - half_squares / x)

    def mode(self) -> tuple[Floats, Floats]:
        return self.mu, ratio(self.beta, self.alpha + 1.5)

    def mean(self) -> tuple[Floats, Floats]:
        # For alpha <= 1 the variance has no finite mean, so it is one over the mean precision.
        return self.mu, self.beta / np.where(self.alpha > 1, self.alpha - 1, self.alpha)

    def strengths(self) -> tuple[Floats, Floats]:
        return self.kappa, 2 * self.alpha

    def marginals(self) -> tuple[Any, Any]:
        scale = np.sqrt(self.beta / (self.alpha * self.kappa))
        return stats.t(2 * self.alpha, self.mu, scale), stats.invgamma(self.alpha, scale=self.beta)

    def draw(self, n: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        size = (n, *self.mu.shape)
        variance = self.beta / np.maximum(rng.standard_gamma(self.alpha, size), 1e-100)
        return self.mu + np.sqrt(variance / self.kappa) * rng.standard_normal(size), variance

    def log_normaliser(self) -> Floats:
        inverse_gamma = special.gammaln(self.alpha) - self.alpha * np.log(self.beta)
        return np.asarray(inverse_gamma + np.log(2 * np.pi / self.kappa) / 2)

    def log_density(self, values: Sequence[Floats]) -> tuple[Floats, Floats]:
        mu, variance = values
        of_mu = stats.norm.logpdf(mu, self.mu, np.sqrt(variance / self.kappa))
        return of_mu, stats.invgamma.logpdf(variance, self.alpha, scale=self.beta)

    def declare(self, names: Sequence[str], dims: Sequence[Dims]) -> tuple[Any, Any]:
        if self.is_flat():
            return pm.Flat(names[0], dims=dims[0]), pm.HalfFlat(names[1], dims=dims[1])
        variance = pm.InverseGamma(names[1], alpha=self.alpha, beta=self.beta, dims=dims[1])
        sigma = pm.math.sqrt(variance / self.kappa)
        return pm.Normal(names[0], self.mu, sigma, dims=dims[0]), variance
