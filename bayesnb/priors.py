"""Priors as plain values: printable, comparable and picklable.

A hyperparameter is a number, a list with one number for each column (or level), or a mapping
from column (or level) to number.
"""

import math
import reprlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy import optimize, special

from bayesnb.checks import check_between, check_share
from bayesnb.printing.by_column import ByColumn
from bayesnb.tuning import Tunable

type Hyperparameter = float | Sequence[float] | Mapping[Any, float]


def _plain(value: Any) -> Any:
    """Arrays and Series as tuples and dicts, so that `==` gives one answer."""
    if hasattr(value, "items"):
        return {key: _plain(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        value = value.tolist()
    return tuple(map(_plain, value)) if isinstance(value, list | tuple) else value


def _short(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4g}"
    if not isinstance(value, dict | tuple):
        return repr(value)
    rest = ", ..." if len(value) > 6 else ""
    if isinstance(value, tuple):
        return f"[{', '.join(map(_short, value[:6]))}{rest}]"
    shown = [f"{key!r}: {_short(item)}" for key, item in list(value.items())[:6]]
    return "{" + ", ".join(shown) + rest + "}"


def _check_each(name: str, given: Any, least: float = 0, most: float = math.inf) -> list[float]:
    value = _plain(given)
    value = tuple(value.values()) if isinstance(value, dict) else value
    numbers = list(value) if isinstance(value, tuple) else [value]
    for number in numbers:
        check_between(name, number, least, most)
    return numbers


def _is_nested(value: Any) -> bool:
    items = value.values() if isinstance(value, dict) else value
    return isinstance(value, dict | tuple) and any(isinstance(v, dict | tuple) for v in items)


def _check_matrix(name: str, value: Any) -> None:
    with suppress(ValueError, TypeError, LookupError), np.errstate(all="ignore"):
        rows = [[value[i][j] for j in value] for i in value] if isinstance(value, dict) else value
        matrix = np.array(rows, float)
        unit = np.sqrt(np.outer(matrix.diagonal(), matrix.diagonal()))
        if matrix.shape == unit.shape and (np.abs(matrix - matrix.T) / unit).max() < 1e-9:
            np.linalg.cholesky(matrix)
            return
    raise ValueError(
        f"{name} must be a symmetric, positive definite matrix, but it is {reprlib.repr(value)}."
    )


def _tail(lower: float, upper: float, prob: float, least: float, most: float) -> float:
    """The probability on either side of a stated interval."""
    check_share("prob", prob)
    check_between("lower", lower, least, most)
    check_between("upper", upper, lower, most)
    return (1 - prob) / 2


def _solve(equation: Callable[[float], float], least: float = 1e-2) -> float:
    """The concentration at which a monotone function of it is 0."""
    try:
        return math.exp(optimize.brentq(lambda log: equation(math.exp(log)), math.log(least), 25))
    except ValueError:
        raise ValueError(
            "The interval is too narrow or too wide to solve for. State a mean and a strength."
        ) from None


@dataclass(frozen=True, repr=False)
class ConjugatePrior(Tunable):
    """A prior that some family updates in closed form."""

    signed: ClassVar[tuple[str, ...]] = ()
    #: The hyperparameters that may be positive definite matrices: lists of lists, or frames.
    matrices: ClassVar[tuple[str, ...]] = ()

    def __post_init__(self) -> None:
        for name, given in self.hyperparameters.items():
            value = _plain(given)
            if name in self.matrices and _is_nested(value):
                _check_matrix(f"{type(self).__name__}'s {name}", value)
                object.__setattr__(self, name, value)
                continue
            numbers = np.asarray(list(value.values()) if isinstance(value, dict) else value)
            least = -np.inf if name in self.signed else 0
            if not (
                numbers.dtype.kind in "iuf"
                and numbers.ndim <= 1
                and numbers.size
                and np.all((numbers > least) & (numbers < np.inf))
            ):
                rule = "finite" if name in self.signed else "positive and finite"
                raise ValueError(
                    f"{type(self).__name__}'s {name} must be {rule} (a number, a list or a "
                    f"mapping of numbers), but it is {reprlib.repr(given)}."
                )
            object.__setattr__(self, name, value)

    @staticmethod
    def centred(strength: Any, *means: Any) -> tuple[Any, ...]:
        """The hyperparameters under which the parameters have these means, and which count as
        `strength` observations. Arrays work too."""
        raise NotImplementedError

    @classmethod
    def from_means(cls, strength: float, *means: Any) -> Self:
        """The prior whose parameters, in their family's order, have these means."""
        check_between("strength", strength)
        plain = [_plain(mean) for mean in means]
        if keyed := [mean for mean in plain if isinstance(mean, dict)]:
            keys = list(keyed[0])
            plain = [[m.get(key) for key in keys] if isinstance(m, dict) else m for m in plain]
        values = cls.centred(strength, *(np.asarray(mean, float) for mean in plain))
        if keyed:
            values = tuple(dict(zip(keys, v, strict=True)) if np.ndim(v) else v for v in values)
        return cls(*values)

    @property
    def hyperparameters(self) -> dict[str, Any]:
        return self.options()

    def __repr__(self) -> str:
        shown = (f"{name}={_short(value)}" for name, value in self.hyperparameters.items())
        return f"{type(self).__name__}({', '.join(shown)})"


@dataclass(frozen=True, repr=False)
class Beta(ConjugatePrior):
    """A prior on a probability, with mean `alpha / (alpha + beta)`."""

    alpha: Hyperparameter
    beta: Hyperparameter

    @staticmethod
    def centred(strength: Any, *means: Any) -> tuple[Any, ...]:
        return strength * means[0], strength * (1 - means[0])

    @classmethod
    def from_mean(cls, mean: Hyperparameter, strength: float) -> Self:
        """The prior with this mean that is worth `strength` observations.

        >>> Beta.from_mean(0.8, strength=20)
        Beta(alpha=16, beta=4)
        """
        _check_each("mean", mean, 0, 1)
        return cls.from_means(strength, mean)

    @classmethod
    def from_interval(cls, lower: float, upper: float, prob: float = 0.9) -> Self:
        """The prior that puts `prob` between the two, and half of the rest on either side."""
        tail = _tail(lower, upper, prob, 0, 1)

        def beta(alpha: float) -> float:  # the one that gets the lower tail right
            return float(special.btdtrib(alpha, tail, lower))

        alpha = _solve(lambda alpha: special.betainc(alpha, beta(alpha), upper) - (1 - tail))
        return cls(alpha, beta(alpha))


@dataclass(frozen=True, repr=False)
class Dirichlet(ConjugatePrior):
    """A prior on probabilities that sum to 1. A single number is given to every level."""

    alpha: Hyperparameter

    @staticmethod
    def centred(strength: Any, *means: Any) -> tuple[Any, ...]:
        return (strength * means[0],)

    @classmethod
    def from_mean(cls, mean: Sequence[float] | Mapping[Any, float], strength: float) -> Self:
        """The prior with these mean probabilities that is worth `strength` observations.

        >>> Dirichlet.from_mean({"sun": 0.7, "rain": 0.3}, strength=10)
        Dirichlet(alpha={'sun': 7, 'rain': 3})
        """
        if abs((total := sum(_check_each("mean", mean))) - 1) > 1e-6:
            raise ValueError(f"mean must hold probabilities that sum to 1, but its sum is {total}.")
        return cls.from_means(strength, mean)


@dataclass(frozen=True, repr=False)
class Gamma(ConjugatePrior):
    """A prior on a rate, with shape `alpha` and rate `beta`, so with mean `alpha / beta`."""

    alpha: Hyperparameter
    beta: Hyperparameter

    @staticmethod
    def centred(strength: Any, *means: Any) -> tuple[Any, ...]:
        return strength * means[0], strength

    @classmethod
    def from_mean(cls, mean: Hyperparameter, strength: float) -> Self:
        """The prior with this mean rate that is worth `strength` counts, or for waiting times,
        so much time."""
        _check_each("mean", mean)
        return cls.from_means(strength, mean)

    @classmethod
    def from_interval(cls, lower: float, upper: float, prob: float = 0.9) -> Self:
        """The prior that puts `prob` between the two, and half of the rest on either side."""
        tail, quantile = _tail(lower, upper, prob, 0, math.inf), special.gammaincinv
        alpha = _solve(lambda a: quantile(a, tail) / quantile(a, 1 - tail) - lower / upper)
        return cls(alpha, quantile(alpha, tail) / lower)


@dataclass(frozen=True, repr=False)
class NormalInverseGamma(ConjugatePrior):
    """variance ~ InverseGamma(alpha, beta) and mean ~ Normal(mu, variance / kappa)."""

    signed = ("mu",)

    mu: Hyperparameter
    kappa: Hyperparameter
    alpha: Hyperparameter
    beta: Hyperparameter

    @staticmethod
    def centred(strength: Any, *means: Any) -> tuple[Any, ...]:
        return means[0], strength, 1 + strength / 2, means[1] * strength / 2

    @classmethod
    def from_mean(cls, mean: Hyperparameter, variance: Hyperparameter, strength: float) -> Self:
        """The prior that expects values of this mean and variance, worth `strength` of them."""
        _check_each("mean", mean, -math.inf)
        _check_each("variance", variance)
        return cls.from_means(strength, mean, variance)

    @classmethod
    def from_interval(
        cls, lower: float, upper: float, prob: float = 0.9, *, variance: float, strength: float = 2
    ) -> Self:
        """The prior under which the mean lies between the two with probability `prob`.

        `variance` is that expected of single values, and is worth `strength` observations.
        """
        tail = _tail(lower, upper, prob, -math.inf, math.inf)
        check_between("variance", variance)
        check_between("strength", strength)
        mu, _, alpha, beta = cls.centred(strength, (lower + upper) / 2, variance)
        scale = (upper - mu) / special.stdtrit(2 * alpha, 1 - tail)
        return cls(mu, beta / (alpha * scale**2), alpha, beta)


@dataclass(frozen=True, repr=False)
class NormalInverseWishart(ConjugatePrior):
    """covariance ~ InverseWishart(nu, scale) and mean ~ MvNormal(mu, covariance / kappa).

    `scale` is a matrix, or its diagonal as a number, a list or a mapping. For d columns, `nu` must
    be above d - 1, and the mean of the covariance is scale / (nu - d - 1).
    """

    signed = ("mu",)
    matrices = ("scale",)

    mu: Hyperparameter
    kappa: float
    nu: float
    scale: Hyperparameter | Sequence[Sequence[float]] | Mapping[Any, Mapping[Any, float]]

    def __post_init__(self) -> None:
        check_between("NormalInverseWishart's kappa", self.kappa)
        check_between("NormalInverseWishart's nu", self.nu)
        super().__post_init__()

    @staticmethod
    def centred(strength: Any, *means: Any) -> tuple[Any, ...]:
        size = max(len(np.atleast_1d(mean)) for mean in means)
        return means[0], strength, size + 1 + strength, strength * means[1]


@dataclass(frozen=True, init=False, repr=False)
class Prior(Tunable):
    """Any PyMC distribution by name, such as `Prior("StudentT", nu=3, mu=0, sigma=10)`.

    A parameter may itself be a `Prior`, which makes a hierarchy. A nested prior is one value
    shared by everything below it, unless `dims` gives it one for each "label" or "feature".
    """

    name: str
    params: dict[str, Any]
    dims: tuple[str, ...] | None

    def __init__(self, name: str, /, *, dims: str | Sequence[str] | None = None, **params: Any):
        object.__setattr__(self, "name", name)
        object.__setattr__(self, "params", _plain(params))
        object.__setattr__(self, "dims", (dims,) if isinstance(dims, str) else _plain(dims))

    def options(self) -> dict[str, Any]:
        return dict(self.params)

    def with_options(self, **changes: Any) -> Self:
        return type(self)(self.name, dims=self.dims, **self.params | changes)

    def __repr__(self) -> str:
        shown = [repr(self.name), *(f"{key}={_short(item)}" for key, item in self.params.items())]
        if self.dims is not None:
            shown.append(f"dims={self.dims!r}")
        return f"Prior({', '.join(shown)})"


class FittedPriors(ByColumn):
    """The prior of every column as a fit used it. Any family takes the whole as its `prior`."""

    #: The prior on the classes, to give back as `class_prior`.
    class_prior: Any = None


#: What a family accepts as `prior`.
type PriorLike = ConjugatePrior | Prior | Mapping[Any, Any] | str | None
