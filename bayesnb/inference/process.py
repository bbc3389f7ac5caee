"""A block as a process that generates data: its prior, its likelihood, and rows drawn from both."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bayesnb.arrays import Array, Floats, Ints, Names, Parameters
from bayesnb.families.base import Family, Method, Scorer
from bayesnb.families.statistics import Statistics
from bayesnb.inference.naming import Naming, coordinate

#: The potential that holds a likelihood. Any other potential is part of the prior.
LIKELIHOOD = "likelihood"
#: The potential that acts as a Jacobian: sampling needs it, and a mode must ignore it.
VOLUME = "volume"

#: How many scores of rows under draws are held at once.
SCORES_AT_ONCE = 2**19


class Observed(NamedTuple):
    """Rows as `Family.observed` gives them, with their labels and weights."""

    x: Floats
    labels: Ints
    weights: Floats | None


def log_mean_exp(scores: Floats, axis: int) -> Floats:
    """It overwrites `scores`, which SciPy's logsumexp would copy several times."""
    peak = scores.max(axis=axis, keepdims=True)
    peak[np.isneginf(peak)] = 0
    scores -= peak
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(np.exp(scores, out=scores).mean(axis=axis)) + peak.squeeze(axis))


def count_draws(draws: Parameters) -> int:
    return len(next(iter(draws.values())))


@dataclass(frozen=True, eq=False)
class Process(ABC):
    """`positions` choose among the `columns`, and `exponents` has an item for each, or for all."""

    family: Family[Any]
    statistics: Statistics
    columns: Names
    classes: Array

    def __reduce__(self) -> tuple[Any, ...]:  # without what is cached: a pm.Model does not pickle
        return type(self), tuple(getattr(self, field.name) for field in fields(self))

    @cached_property
    def entries(self) -> Sequence[Hashable]:
        """What lies along the "feature" dimension: columns, words, or levels as "Sex=male"."""
        keys = self.statistics.keys(self.columns)
        if keys is self.columns or self.has_words:
            return keys
        owners = self.statistics.owners().tolist()
        return [f"{self.columns[j]}={key}" for j, key in zip(owners, keys, strict=True)]

    @property
    def has_words(self) -> bool:
        """Whether one column is read as many entries, each of them observed."""
        return self.family.joint and self.statistics.keys(self.columns) is not self.columns

    @property
    def cell_dim(self) -> str:
        """The dimension of an observed row: "column" if a cell takes one of many entries."""
        return "feature" if self.has_words or self.entries is self.columns else "column"

    def add_coords(self, model: Any, naming: Naming) -> None:
        model.add_coord(naming("label"), coordinate(self.classes))
        model.add_coord(naming("feature"), coordinate(self.entries))
        if self.cell_dim == "column":
            model.add_coord(naming("column"), coordinate(self.columns))

    @property
    @abstractmethod
    def dims(self) -> dict[str, tuple[str, ...]]:
        """The dimensions of each variable that is reported."""

    @property
    def other_coords(self) -> dict[str, Sequence[Any]]:
        """The coordinates of any dimensions besides "label" and "feature"."""
        return {}

    @property
    @abstractmethod
    def separable(self) -> bool:
        """Whether the likelihood is a product over columns."""

    @property
    @abstractmethod
    def independent(self) -> bool:
        """Whether the posterior is too, so that each column is averaged over draws alone."""

    @abstractmethod
    def stated_prior(self, positions: Ints) -> Any: ...

    @abstractmethod
    def declare(self, naming: Naming, rows: Observed | None) -> None:
        """Add the prior and the likelihood of `rows`, or of the training rows, to the model."""

    @abstractmethod
    def working_model(self) -> tuple[Any, Parameters]:
        """The PyMC model in its fastest form, and starting values for some of its variables."""

    def check_data(self, density: Any) -> None:  # noqa: B027
        """Refuse training rows that the working model cannot take."""

    def shortcut(self, method: Method) -> Parameters | None:
        """An estimate that needs no optimiser, or that no optimiser can reach."""
        return None

    @abstractmethod
    def parameters(self, values: Parameters, positions: Ints | None = None) -> Parameters:
        """Of all the variables, what the likelihood of some columns needs."""

    @abstractmethod
    def scorer(self, draws: Parameters, positions: Ints, exponents: Floats) -> Scorer:
        """Scores under each draw, for an `out` of shape (rows, draws * classes)."""

    @abstractmethod
    def predictive(self, draws: Parameters, positions: Ints, exponents: Floats) -> Scorer:
        """Scores of the likelihood averaged over the draws."""

    @abstractmethod
    def sample(
        self, parameters: Parameters, labels: Ints, rng: np.random.Generator, like: Floats | None
    ) -> Array:
        """An observed row for each label, of the size of those in `like`."""

    @abstractmethod
    def draw_prior(self, n: int, rng: np.random.Generator) -> Parameters | None:
        """Draws of every variable from the prior, or None if it is improper."""
