"""A block: one family fitted to its columns. A model's log likelihood is the sum of its blocks'."""

import warnings
from collections.abc import Hashable, Iterator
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
from bayesnb.families.given_row import DrawScorer
from bayesnb.families.layout import Layout
from bayesnb.families.scoring import UNTEMPERED, LooScorer, Scorer, scores_of
from bayesnb.families.statistics import Statistics
from bayesnb.families.update import Method
from bayesnb.kernels.draws import add_resampled

#: How many draws a calibration keeps of the errors of its exponents.
N_EXPONENT_DRAWS = 256


@dataclass(frozen=True, eq=False)
class Block(DropsCaches):
    """It predicts from its posterior by `method`. Tables given to it hold its columns only.

    The likelihood is raised to the `exponents`: one for each of `parts()`, or one for all. If they
    were learned, `exponent_errors` holds (draws, exponents) of how far they may be off. The draws
    are joint, over all the blocks of a model.
    """

    columns: Names
    posterior: Posterior
    method: Method
    exponents: Floats
    exponent_errors: Floats | None = None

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
        is_learned = family.prior is None and family.pseudo_count is None
        posterior = ConjugatePosterior(family, statistics, prior, is_learned)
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
    def key(self) -> Hashable:
        """What tables and priors list it under: its one column, or the tuple of them."""
        return self.columns[0] if len(self.columns) == 1 else tuple(self.columns)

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

    def given_row(self, n: int, rng: np.random.Generator) -> DrawScorer:
        """Scores under n draws that have seen the row, as `families.given_row` describes."""
        self.require_proper()
        if (exact := self.posterior.given_row(self.exponents, n, rng)) is not None:
            return exact
        # Importance resampling, which needs the fewer draws the smaller its parts are.
        parts = [(part.columns, part.scorer_of_draws(part.draw(n, rng))) for part in self.parts()]

        def score(table: Table, joined: Ints, out: Floats) -> None:
            for columns, scorer in parts:
                logs = scores_of(scorer, table.select(columns), out[0].size)
                logs = logs.reshape(len(out), n, -1).swapaxes(1, 2).clip(-1e300, order="C")
                logs -= logs.max(axis=2, keepdims=True)
                likelihoods = np.exp(logs)
                mean = likelihoods.mean(axis=2, keepdims=True)
                add_resampled(logs - np.log(mean), likelihoods / mean, joined, out)

        return score

    def require_proper(self, classes: Array | None = None) -> None:
        """Refuse a posterior that does not integrate, as a flat prior on few rows gives."""
        exact = self.posterior.exact
        if exact is None or not np.count_nonzero(exact.prior.improper()):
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

    @cached_property
    def leave_one_out_by_column(self) -> LooScorer:
        """As (rows, classes, columns), up to a term that is the same in every class."""
        exact = self.exact("Leave-one-out")
        if score := exact.family.leave_one_out_by_column(exact.update(self.method, self.exponents)):
            return score
        parts = [(part.columns, part.leave_one_out) for part in self.by_column()]
        return lambda table, *leaving: np.stack(
            [score_one(table.select(columns), *leaving) for columns, score_one in parts], axis=2
        )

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
        posterior = replace(self.exact("Another prior"), prior=prior, is_learned=False)
        return replace(self, posterior=posterior)

    # Related blocks.

    def tempered(self, exponents: Floats, errors: Floats | None = None) -> Self:
        return replace(self, exponents=exponents, exponent_errors=errors)

    def errors_by_column(self) -> Iterator[tuple[Hashable, Floats]]:
        """Each column with the draws of its exponent's error, if there are any."""
        if (errors := self.exponent_errors) is not None:
            by_column = np.broadcast_to(errors, (len(errors), len(self.columns))).T
            yield from zip(self.columns, by_column, strict=True)

    def with_method(self, method: Method) -> Self:
        """The same posterior predicting by another method, which reuses any draws."""
        return replace(self, posterior=self.posterior.ready_for(method), method=method)

    def column(self, position: int) -> Self:
        """The block of one column on its own, or this block if its columns are modelled jointly."""
        if len(self.columns) == 1 or not self.posterior.separable:
            return self
        own = [position if len(self.exponents) > 1 else 0]
        errors = None if self.exponent_errors is None else self.exponent_errors[:, own]
        posterior = self.posterior.take(np.array([position]))
        return type(self)(
            (self.columns[position],), posterior, self.method, self.exponents[own], errors
        )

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
