"""A block: one family fitted to its columns. A model's log likelihood is the sum of its blocks'."""

import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from bayesnb.arrays import Array, Floats, Ints, Names, Parameters
from bayesnb.data.errors import show
from bayesnb.data.table import Table
from bayesnb.families import stated
from bayesnb.families.base import UNTEMPERED, ConjugateFamily, Family, Fit, Method, Scorer
from bayesnb.families.statistics import Statistics
from bayesnb.limits import check_size


class Block(ABC):
    """The tables that a block is given hold its `columns` only."""

    @property
    @abstractmethod
    def family(self) -> Family[Any]: ...

    @property
    @abstractmethod
    def statistics(self) -> Statistics: ...

    @property
    @abstractmethod
    def exponents(self) -> Floats:
        """The powers of the likelihood: one for each of `parts()`, or one for all."""

    columns: Names

    #: Whether the block comes from its statistics, so that more rows or another method change it.
    learns: ClassVar[bool] = True

    @abstractmethod
    def score(self, table: Table, out: Floats) -> None:
        """Add each row's log likelihood, by the block's method, to (rows, classes)."""

    @abstractmethod
    def estimate(self, method: Method) -> Parameters:
        """Point estimates, where "posterior" gives the mean."""

    @abstractmethod
    def draw(self, n: int, rng: np.random.Generator) -> Parameters:
        """Draws from the posterior, each array of shape (n, classes, entries)."""

    @abstractmethod
    def scorer_at(self, draws: Parameters) -> Scorer:
        """Scores under each of the draws, for an `out` of shape (rows, draws * classes)."""

    @abstractmethod
    def parts(self) -> list[Self]:
        """The same model as one block for each column, or as itself if its columns are joint."""

    @abstractmethod
    def tempered(self, exponents: Floats) -> Self:
        """The same block with other `exponents`."""

    @abstractmethod
    def stated_prior(self, classes: Array) -> Any:
        """The prior as used, in the form that a family takes."""

    def width(self, table: Table) -> float:
        """About how many cells of each row the block reads."""
        return table.stored_width() if self.family.reads_sparse else len(self.columns)

    @property
    def title(self) -> str:
        """How a message names the block."""
        more = f" and {len(self.columns) - 1:,} more" if len(self.columns) > 1 else ""
        return f"{type(self.family).__name__} on column {show(self.columns[0])}{more}"


@dataclass(frozen=True, eq=False)
class ExactBlock(Block):
    """A block with a conjugate prior, and so with closed forms for everything."""

    fit: Fit[Any, Any]
    columns: Names

    @classmethod
    def build(
        cls,
        family: ConjugateFamily[Any, Any],
        statistics: Statistics,
        columns: Names,
        classes: Array,
        method: Method,
    ) -> Self:
        prior = stated.resolve(family, statistics, columns, classes, method)
        block = cls(Fit(family, statistics, prior, method, UNTEMPERED), columns)
        if method in ("mean", "posterior"):
            block.require_proper(classes)
        if method == "map" and prior.lacks_mode() and block.fit.posterior.lacks_mode():
            warnings.warn(
                f"The posterior of {block.title} has no mode where a concentration plus its count "
                "is below 1, so MAP sets those parameters to 0. Use concentrations of at least 1, "
                'alpha=, or method="mean".',
                stacklevel=2,
            )
        return block

    def require_proper(self, classes: Array | None = None) -> None:
        """Refuse a posterior that does not integrate, as a flat prior on few rows gives."""
        if self.fit.prior.improper().any() and (improper := self.fit.posterior.improper()).any():
            k, entry = np.argwhere(improper)[0]
            column = self.columns[self.statistics.owners()[entry]]
            which = "a class" if classes is None else f"class {show(classes[k])}"
            raise ValueError(
                f"The posterior of {self.family!r} is improper in column {show(column)}, where "
                f"{which} has too few rows or no variation. Give it a proper prior, or use "
                'method="mle" or "map".'
            )

    @property
    def family(self) -> ConjugateFamily[Any, Any]:
        return self.fit.family

    @property
    def statistics(self) -> Statistics:
        statistics: Statistics = self.fit.statistics
        return statistics

    @property
    def exponents(self) -> Floats:
        return self.fit.exponents

    def score(self, table: Table, out: Floats) -> None:
        self.fit.score(table, out)

    def leave_one_out(self, table: Table, labels: Ints, removed: Floats) -> Floats:
        """(rows, classes) log likelihoods, each with the weight `removed` of its row taken out."""
        return self.fit.score_held_out(table, labels, removed)

    def log_evidence(self) -> Floats:
        """The log marginal likelihood of each of `parts()`, given the labels."""
        if self.fit.prior.improper().any():
            raise ValueError(
                f"The prior of {self.title} is improper, so it has no marginal likelihood. "
                "Give it a proper prior."
            )
        return np.asarray(self.family.log_evidence(self.fit.prior, self.statistics).sum(axis=0))

    def estimate(self, method: Method) -> Parameters:
        return self.fit.estimate(method)

    def draw(self, n: int, rng: np.random.Generator) -> Parameters:
        self.require_proper()
        n_classes, n_entries = self.statistics.shape
        what = f"{n:,} draws of {self.title}"
        check_size(n * n_classes * n_entries, what, "Ask for fewer draws or features.")
        return self.family.named(self.fit.posterior.draw(n, rng))

    def scorer_at(self, draws: Parameters) -> Scorer:
        return self.family.likelihood_of_draws(self.statistics, draws, self.exponents)

    def select(self, positions: Ints) -> Self:
        """The block of some of the columns, which must not be joint."""
        statistics = self.statistics.take(positions)
        prior = self.fit.prior.take(self.statistics.entries_of(positions), statistics.simplexes)
        exponents = self.exponents[positions] if len(self.exponents) > 1 else self.exponents
        fit = Fit(self.family, statistics, prior, self.fit.method, exponents)
        return type(self)(fit, tuple(self.columns[j] for j in positions.tolist()))

    def parts(self) -> list[Self]:
        if self.family.joint or len(self.columns) == 1:
            return [self]
        return [self.select(np.array([j])) for j in range(len(self.columns))]

    def tempered(self, exponents: Floats) -> Self:
        return replace(self, fit=replace(self.fit, exponents=exponents))

    def stated_prior(self, classes: Array) -> Any:
        return stated.as_stated(self.fit.prior, self.statistics, self.columns, classes)
