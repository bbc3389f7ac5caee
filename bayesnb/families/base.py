"""What a family is: one likelihood, as a PyMC model and in closed form."""

import copy
import reprlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, ClassVar, Generic, Literal, TypeAlias, TypeVar

import numpy as np

from bayesnb.arrays import Array, Bools, Floats, Ints, Names, Parameters
from bayesnb.conjugates import Conjugate
from bayesnb.data.table import Table
from bayesnb.families.statistics import LevelCounts, Statistics
from bayesnb.priors import Dirichlet, FittedPriors, PriorLike

S = TypeVar("S", bound=Statistics)
C = TypeVar("C", bound=Conjugate)

Method: TypeAlias = Literal["mle", "map", "mean", "posterior"]
Support: TypeAlias = Literal["real", "positive", "unit", "simplex"]

#: `score(table, out)` adds the log likelihood of each row to `out`, of shape (rows, classes).
Scorer: TypeAlias = Callable[[Table, Floats], None]

#: `score(table, labels, removed)` gives (rows, classes) log likelihoods, each row's computed
#: after the weight `removed` of that row has been taken out of its class.
HeldOutScorer: TypeAlias = Callable[[Table, Ints, Floats], Floats]

#: The exponents of a likelihood that is not calibrated.
UNTEMPERED = np.ones(1)

#: Why a column is left out, until a later batch has values for it.
NO_VALUES = "no values in training"


def tempered(log_values: Floats, exponents: Floats) -> Floats:
    """Log likelihoods times their exponents. An exponent of 0 silences even a zero."""
    if (exponents == 1).all():
        return log_values
    return np.where(exponents > 0, log_values, 0) * exponents


@dataclass(frozen=True, repr=False)
class Family(ABC, Generic[S]):
    """A likelihood for some columns, with its options. It holds no data.

    Tables that reach a family hold its columns only, and few enough rows to copy. Parameters
    have shape (classes, entries). Exponents have one item for each column, or one for all.
    """

    #: Whether the columns make one observation together, as the words of a document do.
    joint: ClassVar[bool] = False
    #: Whether columns with equal families may share a block. If not, each has its own.
    groups_columns: ClassVar[bool] = True
    #: Whether sparse rows are read as they are stored.
    reads_sparse: ClassVar[bool] = False
    #: Whether the scores are the log density of a model that could have generated the data.
    generative: ClassVar[bool] = True

    def __repr__(self) -> str:
        given = [(f.name, getattr(self, f.name)) for f in fields(self) if f.repr]
        defaults = {f.name: f.default for f in fields(self)}
        shown = [
            f"{name}={reprlib.repr(value) if isinstance(value, tuple) else repr(value)}"
            for name, value in given
            if value is not defaults[name] and not (np.isscalar(value) and value == defaults[name])
        ]
        return f"{type(self).__name__}({', '.join(shown)})"

    @abstractmethod
    def summarise(self, table: Table, labels: Ints, weights: Floats, n_classes: int) -> S:
        """The sufficient statistics of some rows, all of positive weight."""

    def without_prior(self) -> "Family[S]":
        """The family with only those options that its statistics may depend on."""
        return self

    def usable(self, statistics: S) -> S:
        """What the model sees of the statistics, when some are only kept for later batches."""
        return statistics

    def left_out(self, statistics: S, columns: Names, method: Method) -> dict[int, str]:
        """The positions of the columns that the data so far cannot model, with the reasons."""
        return {}

    def plausible_range(self, statistics: S) -> tuple[Floats, Floats] | None:
        """For numbers: the bounds of each column beyond which a changed unit is likely."""
        return None

    def seen_levels(self, statistics: S) -> LevelCounts | None:
        """For cells that are matched by value: the levels, of which any other is skipped."""
        return None

    def observed(self, table: Table, statistics: S) -> Floats:
        """The cells as the PyMC model sees them, with NaN for missing."""
        return table.numbers().astype(float)

    def spell(self, statistics: S, observed: Array) -> list[Array]:
        """The reverse of `observed`: one array for each column, in the user's own values."""
        return list(observed.T)


@dataclass(frozen=True, repr=False)
class ConjugateFamily(Family[S], Generic[S, C]):
    """A family with sufficient statistics and a conjugate prior. Other priors go to PyMC."""

    conjugate: ClassVar[type[Conjugate]]
    #: The parameters, in the order that `conjugate` gives them.
    parameters: ClassVar[dict[str, Support]]
    #: Other parameters that may carry a `Prior`: their support, what each replaces, and how.
    alternatives: ClassVar[dict[str, tuple[Support, str, Callable[[Any], Any]]]] = {}

    prior: PriorLike = None

    def __post_init__(self) -> None:
        # Copies, so that the caller's later changes cannot reach a fitted model.
        if isinstance(self.prior, Mapping):
            object.__setattr__(self, "prior", copy.copy(self.prior))
        alpha = self.pseudo_count
        if hasattr(alpha, "__len__"):
            with suppress(ValueError):  # fitting says what is wrong with it
                object.__setattr__(self, "alpha", Dirichlet(alpha).alpha)

    def without_prior(self) -> Family[S]:
        return replace(self, **{f.name: None for f in fields(self) if f.name in ("prior", "alpha")})

    @property
    def pseudo_count(self) -> Any:
        """The user's `alpha`, in the families that take one."""
        return getattr(self, "alpha", None)

    def has_given_prior(self, column: Any) -> bool:
        if isinstance(self.prior, FittedPriors):
            return column in self.prior
        return self.prior is not None and self.prior != "flat"

    def unguided(self, lacking: Bools | np.bool_, columns: Names, method: Method) -> list[int]:
        """The positions of the columns `lacking` data where no given prior stands in for it."""
        positions = np.flatnonzero(lacking).tolist()
        return [j for j in positions if method == "mle" or not self.has_given_prior(columns[j])]

    def likelihood_of_draws(self, statistics: S, draws: Parameters, exponents: Floats) -> Scorer:
        """Scores under (draws, classes, entries) parameters, as if each pair were a class."""
        stacked = {name: values.reshape(-1, values.shape[-1]) for name, values in draws.items()}
        return self.likelihood(statistics, stacked, exponents)

    def named(self, values: tuple[Floats, ...]) -> Parameters:
        return dict(zip(self.parameters, values, strict=True))

    # The PyMC model. Its prior is `conjugate.declare`.

    @abstractmethod
    def distribution(
        self, statistics: S, parameters: Mapping[str, Any], label: Any, feature: Any, x: Floats
    ) -> Any:
        """The `.dist()` of the cells `x`, whose classes and columns are `label` and `feature`."""

    @abstractmethod
    def log_likelihood(self, statistics: S, parameters: Mapping[str, Any]) -> Any:
        """The log likelihood of all rows as a (classes, entries) tensor, from their statistics."""

    @abstractmethod
    def sample(
        self, statistics: S, parameters: Parameters, rng: np.random.Generator, like: Floats | None
    ) -> Array:
        """One `observed` row for each row of the parameters, of the size of those in `like`."""

    # The closed forms.

    @abstractmethod
    def default_prior(self, statistics: S) -> C:
        """A prior learned from the statistics alone."""

    @abstractmethod
    def update(self, prior: C, statistics: S) -> C:
        """The posterior."""

    @abstractmethod
    def mle(self, statistics: S) -> Parameters: ...

    @abstractmethod
    def likelihood(self, statistics: S, parameters: Parameters, exponents: Floats) -> Scorer:
        """Scores under known parameters. These may have any number of rows, such as draws."""

    @abstractmethod
    def predictive(self, statistics: S, posterior: C, exponents: Floats) -> Scorer:
        """Scores with the parameters integrated out."""

    @abstractmethod
    def leave_one_out(self, fit: "Fit[S, C]") -> HeldOutScorer: ...

    def log_base_measure(self, statistics: S) -> Floats | float:
        """The part of the log likelihood that no parameter touches, by class and column."""
        return 0.0

    def log_evidence(self, prior: C, statistics: S) -> Floats:
        """The log marginal likelihood, by class and column (one column if they are `joint`)."""
        before = prior.broadcast(
            (len(next(iter(prior.hyperparameters.values()))), statistics.shape[1])
        )
        after = self.update(prior, statistics)
        return after.log_normaliser() - before.log_normaliser() + self.log_base_measure(statistics)


@dataclass(frozen=True, eq=False)
class Fit(Generic[S, C]):
    """A family's statistics with a prior, and what follows from them under one method."""

    family: ConjugateFamily[S, C]
    statistics: S
    prior: C
    method: Method
    exponents: Floats

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, field.name) for field in fields(self))

    @cached_property
    def posterior(self) -> C:
        return self.family.update(self.prior, self.statistics)

    @property
    def is_mle(self) -> bool:
        return self.method == "mle" or (self.method == "map" and self.prior.is_flat())

    def estimate(self, method: Method) -> Parameters:
        """The parameters by `method`, where "posterior" gives their mean."""
        if method == "mle" or (method == "map" and self.prior.is_flat()):
            return self.family.mle(self.statistics)
        if method != "map":
            return self.family.named(self.posterior.mean())
        mode = self.family.named(self.posterior.mode())
        if any(np.isnan(value).any() for value in mode.values()):  # no rows, and no prior mode
            mle = self.family.mle(self.statistics)
            return {
                name: np.where(np.isnan(value), mle[name], value) for name, value in mode.items()
            }
        return mode

    @cached_property
    def score(self) -> Scorer:
        if self.method == "posterior":
            return self.family.predictive(self.statistics, self.posterior, self.exponents)
        return self.family.likelihood(self.statistics, self.estimate(self.method), self.exponents)

    @cached_property
    def score_held_out(self) -> HeldOutScorer:
        return self.family.leave_one_out(self)

    def masses(self, name: str, counts: Floats) -> Floats:
        """What the method makes of `counts` and their pseudo-count `name`: its estimates are
        proportional to these."""
        if self.method == "mle":
            return counts
        pseudo_counts = self.prior.hyperparameters[name]
        return (
            np.maximum(counts + (pseudo_counts - 1), 0)
            if self.method == "map"
            else counts + pseudo_counts
        )

    def with_own(self, table: Table, labels: Ints, own: Floats) -> Floats:
        """The scores of the rows, with `own` in place of those under their own classes."""
        scores = np.zeros((len(table), self.statistics.shape[0]))
        self.score(table, scores)
        scores.reshape(-1)[np.arange(0, scores.size, scores.shape[1]) + labels] = own
        return scores
