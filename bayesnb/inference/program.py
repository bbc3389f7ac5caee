"""A probabilistic program: one family's prior and likelihood, to declare in PyMC and score with."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bayesnb.arrays import Array, Floats, Ints, Names, Parameters, Tensor
from bayesnb.conjugates import Conjugate, Dims
from bayesnb.deferred import DropsCaches
from bayesnb.families.base import Family
from bayesnb.families.scoring import Scorer
from bayesnb.families.statistics import Statistics
from bayesnb.families.update import Method
from bayesnb.inference.naming import Naming

#: The potential that holds a likelihood. Any other potential is part of the prior.
LIKELIHOOD = "likelihood"
#: The potential that acts as a Jacobian: sampling needs it, and a mode must ignore it.
VOLUME = "volume"

#: How many scores of rows under draws are held at once.
SCORES_AT_ONCE = 2**19


class Observed(NamedTuple):
    """Rows as `Family.observed` gives them, with their labels, and weights by row or by cell."""

    x: Floats
    labels: Ints
    weights: Floats | None


class WorkingModel(NamedTuple):
    """A PyMC model in its fastest form, with hints about some of its variables, by name."""

    model: Any
    start: Parameters
    on_log_scale: set[str]


def count_draws(draws: Parameters) -> int:
    return len(next(iter(draws.values())))


@dataclass(frozen=True, eq=False)
class Program(DropsCaches, ABC):
    """`positions` choose among the `columns`, and `exponents` has an item for each, or for all."""

    family: Family[Any]
    statistics: Statistics
    columns: Names
    classes: Array

    @property
    @abstractmethod
    def dims(self) -> dict[str, Dims]:
        """The dimensions of each variable that is reported."""

    @property
    @abstractmethod
    def other_coords(self) -> dict[str, Sequence[Any]]:
        """The coordinates of any dimensions besides "label" and "feature"."""

    @property
    def conjugate_prior(self) -> Conjugate | None:
        return None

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

    def declare_by_class(self, naming: Naming, x: Floats) -> Tensor:
        """Add the prior, and give the log likelihood of `observed` rows as (rows, classes)."""
        raise ValueError(
            f"{self.family.title(self.columns)} needs the label of every row. Use a built-in "
            "family, or drop the rows that have none."
        )

    @abstractmethod
    def working_model(self) -> WorkingModel: ...

    def check_data(self, density: Any) -> None:
        """Refuse training rows that the working model cannot take."""

    def mode_in_closed_form(self, method: Method) -> Parameters | None:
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
    def simulate(
        self, parameters: Parameters, labels: Ints, rng: np.random.Generator, like: Floats | None
    ) -> Array:
        """An observed row for each label, of the size of those in `like`."""

    @abstractmethod
    def log_prior(self, draws: Parameters) -> Parameters:
        """From draws of every variable, the log density of each that has a prior, draws first."""

    @abstractmethod
    def draw_prior(self, n: int, rng: np.random.Generator) -> Parameters | None:
        """Draws of every variable from the prior, or None if it is improper."""
