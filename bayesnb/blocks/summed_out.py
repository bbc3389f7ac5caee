"""What is known of a family's parameters when some rows have no label.

Given a *completion*, which is a label for every row, the posterior is conjugate. With the labels
summed out it is a mixture of those, and Gibbs sampling draws its components.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayesnb.arrays import Array, Floats, Ints, Names, Parameters
from bayesnb.blocks.chains import Chains
from bayesnb.blocks.posterior import ConjugatePosterior, NoModeError, OfOwnParameters
from bayesnb.checks import check_size
from bayesnb.conjugates import Conjugate
from bayesnb.data.table import Table
from bayesnb.families.given_row import DrawScorer
from bayesnb.families.scoring import Scorer, log_mean_exp
from bayesnb.families.update import Method, Update
from bayesnb.kernels.threads import chunks

ONLY_A_MODE = (
    "This model has only the estimate that EM found, since expected counts are no posterior. Fit "
    'it with method="posterior", which samples the hidden labels.'
)

#: A prediction averages over at most so many completions.
_MOST_AVERAGED = 200


def in_order(n: int, n_completions: int) -> Ints:
    """The completion behind each of n draws. All parts of a model agree on it, so draws pair up."""
    return np.arange(n) * n_completions // n


def averaged(n_completions: int) -> Ints:
    """The completions that a prediction averages over."""
    return in_order(min(n_completions, _MOST_AVERAGED), n_completions)


def log_average(start: Floats, scorers: Sequence[Scorer], tables: Sequence[Table]) -> Floats:
    """(rows, classes) logs of the mean over completions, of scores that begin at `start`."""
    out = np.empty((len(tables[0]), start.shape[1]))
    for rows in chunks(len(out), start.size):
        scores = np.tile(start.ravel(), (rows.stop - rows.start, 1))
        for score, table in zip(scorers, tables, strict=True):
            score(table.rows(rows), scores)
        out[rows] = log_mean_exp(scores.reshape(-1, *start.shape), axis=1)
    return out


@dataclass(frozen=True, eq=False)
class SummedOutPosterior(OfOwnParameters):
    """`statistics` are the expected ones at which EM stopped, and give the estimate of `method`.

    `completions` holds the hyperparameters of each conjugate posterior along a first axis, with
    `n_chains` chains end to end. Under MLE and MAP there are none.
    """

    prior: Conjugate
    method: Method
    completions: Parameters | None = None
    n_chains: int = 1
    seed: int = 0

    @cached_property
    def _at_expected_counts(self) -> ConjugatePosterior:
        return ConjugatePosterior(self.family, self.statistics, self.prior)

    @property
    def conjugate_prior(self) -> Conjugate:
        return self.prior

    @property
    def _sampled(self) -> Parameters:
        if self.completions is None:
            raise ValueError(ONLY_A_MODE)
        return self.completions

    @property
    def n_completions(self) -> int:
        return len(next(iter(self._sampled.values())))

    def given(self, completion: int) -> Conjugate:
        values = {name: each[completion] for name, each in self._sampled.items()}
        return replace(self._at_expected_counts.distribution, **values)

    def with_only(self, completion: int) -> Self:
        one = {name: each[completion, None] for name, each in self._sampled.items()}
        return replace(self, completions=one, n_chains=1)

    def given_row(self, exponents: Floats, n: int, rng: np.random.Generator) -> DrawScorer | None:
        if self.n_completions > 1:
            return None
        whole = self.given(0).broadcast(self.statistics.shape)
        update = Update(self.statistics, self.prior, lambda: whole, "posterior", exponents)
        return self.family.given_row(update, n, rng)

    @property
    def size_given_row(self) -> int:
        return self._at_expected_counts.size_given_row

    @cached_property
    def _mean(self) -> Parameters:
        means = (self.given(each).mean() for each in range(self.n_completions))
        return self.family.named(tuple(np.mean(each, axis=0) for each in zip(*means, strict=True)))

    def estimate(self, method: Method) -> Parameters:
        if self.completions is not None and method in ("mean", "posterior"):
            return self._mean
        if method != self.method:
            raise NoModeError(f'With hidden labels, each method needs its own fit: "{method}".')
        return self._at_expected_counts.estimate(method)

    def draw(self, n: int, rng: np.random.Generator, entries: Ints | None = None) -> Parameters:
        parts, sizes = [], np.bincount(in_order(n, self.n_completions))
        for each in np.flatnonzero(sizes).tolist():
            whole = self.given(each).broadcast(self.statistics.shape)
            marginal, positions = (whole, None) if entries is None else whole.marginal(entries)
            parts.append(self.narrow(self.family.named(marginal.draw(sizes[each], rng)), positions))
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _fixed_draws(self, n: int, entries: Ints | None) -> Parameters:
        n_classes, n_entries = self.statistics.shape
        size = self.family.size_of_draw(n_classes, n_entries if entries is None else len(entries))
        check_size(n * size, f"{n:,} draws", "Ask for fewer draws or features.")
        return self.draw(n, np.random.default_rng(self.seed), entries)

    def chains(self, shape: tuple[int, int] | None = None) -> Chains | None:
        if self.completions is None:
            return None
        shape = shape or (self.n_chains, self.n_completions // self.n_chains)
        draws = self._fixed_draws(shape[0] * shape[1], None)
        by_chain = {name: v.reshape(*shape, *v.shape[1:]) for name, v in draws.items()}
        return Chains(by_chain, {"diverging": np.zeros(shape, bool)})  # Gibbs cannot diverge

    def _of_draws(self, figure: Any, entries: Ints | None) -> Parameters:
        if self.completions is not None:
            draws = self._fixed_draws(4000, entries)
        else:
            estimate = self.narrow(self.estimate(self.method), entries)
            draws = {name: np.full((1, *values.shape), np.nan) for name, values in estimate.items()}
        return {name: figure(values) for name, values in draws.items()}

    def sd(self, entries: Ints | None = None) -> Parameters:
        return self._of_draws(lambda draws: draws.std(axis=0), entries)

    def quantile(self, probs: Floats, entries: Ints | None = None) -> Parameters:
        return self._of_draws(lambda draws: np.quantile(draws, probs, axis=0), entries)

    def take(self, positions: Ints) -> Self:
        part, entries = (
            self._at_expected_counts.take(positions),
            self.statistics.entries_of(positions),
        )
        completions = self.completions and {
            name: each.take(entries, axis=2) if each.shape[2] > 1 else each
            for name, each in self.completions.items()
        }
        return replace(self, statistics=part.statistics, prior=part.prior, completions=completions)

    def scorer_of_completions(self, exponents: Floats) -> Scorer:
        """The predictive of each `averaged` one, for an `out` of (rows, completions * classes)."""
        chosen = {name: each[averaged(len(each))] for name, each in self._sampled.items()}
        together = self._at_expected_counts.distribution.side_by_side(chosen)
        return self.family.predictive(self.statistics, together, exponents)

    def scorer(self, method: Method, exponents: Floats) -> Scorer:
        if method != "posterior":
            return self.family.likelihood(self.statistics, self.estimate(method), exponents)
        start = np.zeros((len(averaged(self.n_completions)), self.statistics.shape[0]))
        of_completions = self.scorer_of_completions(exponents)

        def score(table: Table, out: Floats) -> None:
            out += log_average(start, [of_completions], [table])

        return score

    def draw_prior(self, n: int, rng: np.random.Generator) -> Parameters | None:
        return self._at_expected_counts.draw_prior(n, rng)

    def stated_prior(self, columns: Names, classes: Array) -> Any:
        return self._at_expected_counts.stated_prior(columns, classes)
