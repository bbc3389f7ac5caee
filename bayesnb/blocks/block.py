"""A block: one family fitted to its columns. A model's log likelihood is the sum of its blocks'."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayesnb.arrays import Array, Floats, Ints, Names, Parameters
from bayesnb.blocks.posterior import ConjugatePosterior, Posterior
from bayesnb.checks import check_size
from bayesnb.conjugates import Conjugate
from bayesnb.data.errors import show
from bayesnb.data.table import Table
from bayesnb.deferred import DropsCaches
from bayesnb.families import stated
from bayesnb.families.base import Family
from bayesnb.families.conjugate import AnyConjugate
from bayesnb.families.layout import Layout
from bayesnb.families.scoring import UNTEMPERED, LooScorer, Scorer
from bayesnb.families.statistics import Statistics
from bayesnb.families.update import Method


@dataclass(frozen=True, eq=False)
class Block(DropsCaches):
    """It predicts from its posterior by `method`. Tables given to it hold its columns only.

    The likelihood is raised to the `exponents`: one for each of `parts()`, or one for all.
    """

    columns: Names
    posterior: Posterior
    method: Method
    exponents: Floats

    @classmethod
    def in_closed_form(
        cls,
        family: AnyConjugate,
        statistics: Statistics,
        columns: Names,
        classes: Array,
        method: Method,
        by_stratum: bool = False,
    ) -> Self:
        """The family's conjugate prior, as the method uses it, updated by the statistics."""
        prior = stated.resolve(family, statistics, columns, classes, method, by_stratum)
        posterior = ConjugatePosterior(family, statistics, prior)
        block = cls(columns, posterior, method, UNTEMPERED)
        if method in ("mean", "posterior"):
            block.require_proper(classes)
        if method == "map" and posterior.lacks_mode:
            warnings.warn(
                f"The posterior of {block.title} has no mode where a concentration plus its count "
                "is below 1, so MAP sets those parameters to 0. Use concentrations of at least 1, "
                'alpha=, or method="mean".',
                stacklevel=2,
            )
        return block

    @property
    def family(self) -> Family[Any]:
        return self.posterior.family

    @property
    def statistics(self) -> Statistics:
        return self.posterior.statistics

    @cached_property
    def layout(self) -> Layout:
        return self.statistics.layout(self.columns)

    @property
    def title(self) -> str:
        """How a message names the block."""
        return self.family.title(self.columns)

    def width(self, table: Table) -> float:
        """About how many cells of each row the block reads."""
        return table.stored_width() if self.family.reads_sparse else len(self.columns)

    # Scores and parameters.

    @cached_property
    def score(self) -> Scorer:
        return self.posterior.scorer(self.method, self.exponents)

    def scorer_of_draws(self, draws: Parameters) -> Scorer:
        """Scores under each of the draws, for an `out` of shape (rows, draws * classes)."""
        return self.posterior.scorer_of_draws(draws, self.exponents)

    def estimate(self) -> Parameters:
        """The parameters by the block's method, where "posterior" gives their mean."""
        return self.posterior.estimate(self.method)

    def draw(self, n: int, rng: np.random.Generator, entries: Ints | None = None) -> Parameters:
        """Draws from the posterior, provided that it is proper and that they fit in memory."""
        self.require_proper()
        n_classes, n_entries = self.statistics.shape
        n_entries = n_entries if entries is None else len(entries)
        size = n * self.family.size_of_draw(n_classes, n_entries)
        check_size(size, f"{n:,} draws of {self.title}", "Ask for fewer draws or features.")
        return self.posterior.draw(n, rng, entries)

    def require_proper(self, classes: Array | None = None) -> None:
        """Refuse a posterior that does not integrate, as a flat prior on few rows gives."""
        exact = self.posterior.exact
        if exact is None or not exact.prior.improper().any():
            return
        if (improper := exact.distribution.improper()).any():
            k, entry = np.argwhere(improper)[0]
            column = self.columns[self.layout.owners[entry]]
            which = "a class" if classes is None else f"class {show(classes[k])}"
            raise ValueError(
                f"The posterior of {self.family!r} is improper in column {show(column)}, where "
                f"{which} has too few rows or no variation. Give it a proper prior, or use "
                'method="mle" or "map".'
            )

    # What only closed forms give.

    def exact(self, what: str = "This") -> ConjugatePosterior:
        """The posterior, provided that it has the closed forms that `what` needs."""
        if (exact := self.posterior.exact) is None:
            raise ValueError(
                f"{what} needs closed forms, but {self.title} was fitted by PyMC. Use "
                'conjugate priors with engine="auto".'
            )
        return exact

    @cached_property
    def leave_one_out(self) -> LooScorer:
        exact = self.exact("Leave-one-out")
        return exact.family.leave_one_out(exact.update(self.method, self.exponents))

    def log_evidence(self) -> Floats:
        """The log marginal likelihood of each of `parts()`, given the labels."""
        exact = self.exact("log_evidence")
        if exact.prior.improper().any():
            raise ValueError(
                f"The prior of {self.title} is improper, so it has no marginal likelihood. "
                "Give it a proper prior."
            )
        return np.asarray(exact.family.log_evidence(exact.prior, self.statistics).sum(axis=0))

    def with_prior(self, prior: Conjugate) -> Self:
        return replace(self, posterior=replace(self.exact("Another prior"), prior=prior))

    # Related blocks.

    def tempered(self, exponents: Floats) -> Self:
        return replace(self, exponents=exponents)

    def with_method(self, method: Method) -> Self:
        """The same posterior predicting by another method, which reuses any draws."""
        return replace(self, posterior=self.posterior.ready_for(method), method=method)

    def column(self, position: int) -> Self:
        """The block of one column on its own, or this block if its columns are modelled jointly."""
        if len(self.columns) == 1 or not self.posterior.separable:
            return self
        exponents = self.exponents[[position]] if len(self.exponents) > 1 else self.exponents
        posterior = self.posterior.take(np.array([position]))
        return type(self)((self.columns[position],), posterior, self.method, exponents)

    def by_column(self) -> list[Self]:
        """Each distinct `column`."""
        return [self.column(j) for j in range(len(self.columns) if self.posterior.separable else 1)]

    @property
    def is_sum_of_columns(self) -> bool:
        """Whether its scores are the sum of those of `by_column`, unlike under a hyperprior."""
        return self.posterior.independent or self.method != "posterior"

    def parts(self) -> list[Self]:
        """The smallest blocks whose scores add up to this one's."""
        return self.by_column() if self.is_sum_of_columns else [self]
