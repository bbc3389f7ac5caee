"""Priors as plain values: printable, comparable and picklable.

A hyperparameter is a number, a list with one number for each column (or level), or a mapping
from column (or level) to number.
"""

import reprlib
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar, TypeAlias

import numpy as np

Hyperparameter: TypeAlias = float | Sequence[float] | Mapping[Any, float]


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
    if isinstance(value, dict):
        shown = [f"{key!r}: {_short(item)}" for key, item in list(value.items())[:6]]
        return "{" + ", ".join(shown + ["..."] * (len(value) > 6)) + "}"
    if isinstance(value, tuple):
        return "[" + ", ".join([*map(_short, value[:6]), *["..."] * (len(value) > 6)]) + "]"
    return repr(value)


@dataclass(frozen=True, repr=False)
class ConjugatePrior:
    """A prior that some family updates in closed form."""

    signed: ClassVar[tuple[str, ...]] = ()

    def __post_init__(self) -> None:
        for name, given in self.hyperparameters.items():
            value = _plain(given)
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

    @property
    def hyperparameters(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __repr__(self) -> str:
        shown = (f"{name}={_short(value)}" for name, value in self.hyperparameters.items())
        return f"{type(self).__name__}({', '.join(shown)})"


@dataclass(frozen=True, repr=False)
class Beta(ConjugatePrior):
    """A prior on a probability, with mean `alpha / (alpha + beta)`."""

    alpha: Hyperparameter
    beta: Hyperparameter


@dataclass(frozen=True, repr=False)
class Dirichlet(ConjugatePrior):
    """A prior on probabilities that sum to 1. A single number is given to every level."""

    alpha: Hyperparameter


@dataclass(frozen=True, repr=False)
class Gamma(ConjugatePrior):
    """A prior on a rate, with shape `alpha` and rate `beta`, so with mean `alpha / beta`."""

    alpha: Hyperparameter
    beta: Hyperparameter


@dataclass(frozen=True, repr=False)
class NormalInverseGamma(ConjugatePrior):
    """variance ~ InverseGamma(alpha, beta) and mean ~ Normal(mu, variance / kappa)."""

    signed = ("mu",)

    mu: Hyperparameter
    kappa: Hyperparameter
    alpha: Hyperparameter
    beta: Hyperparameter


@dataclass(frozen=True, init=False, repr=False)
class Prior:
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

    def __repr__(self) -> str:
        shown = [repr(self.name), *(f"{key}={_short(item)}" for key, item in self.params.items())]
        if self.dims is not None:
            shown.append(f"dims={self.dims!r}")
        return f"Prior({', '.join(shown)})"


class ByColumn(dict[Hashable, Any]):
    """A mapping from each column, or tuple of columns that share one value, to that value."""

    def __missing__(self, column: Hashable) -> Any:
        for key, value in self.items():
            if isinstance(key, tuple) and column in key:
                return value
        raise KeyError(column)

    def __repr__(self) -> str:
        lines = [f"{reprlib.repr(key)}: {value!r}" for key, value in list(self.items())[:60]]
        if len(self) > len(lines):
            lines.append(f"... and {len(self) - len(lines):,} more")
        return "{" + ",\n ".join(lines) + "}"


class FittedPriors(ByColumn):
    """The prior of every column as a fit used it. Any family takes the whole as its `prior`."""

    #: The prior on the classes, to give back as `class_prior`.
    class_prior: Any = None


#: What a family accepts as `prior`.
PriorLike: TypeAlias = ConjugatePrior | Prior | Mapping[Any, Any] | str | None
