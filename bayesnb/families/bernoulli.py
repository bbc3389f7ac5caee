"""The Bernoulli family."""

import math
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import lru_cache
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from bayesnb.arrays import Array, Floats, Ints, Names, Parameters, Tensor
from bayesnb.conjugates import BetaArray, ratio
from bayesnb.data.cells import Dense
from bayesnb.data.level_patterns import LevelPatterns
from bayesnb.data.table import Table
from bayesnb.data.text import refuse_texts
from bayesnb.deferred import pm
from bayesnb.families import counting, given_row, information
from bayesnb.families.base import LeftOut, Reads, Support
from bayesnb.families.conjugate import ConjugateFamily
from bayesnb.families.counting import Present
from bayesnb.families.given_row import DrawScorer
from bayesnb.families.scoring import UNTEMPERED, LooScorer, Scorer, tempered, with_own_class
from bayesnb.families.soft import SoftRows
from bayesnb.families.statistics import Totals
from bayesnb.families.terms import FittedTerms, Terms, as_coo, zero_terms
from bayesnb.families.update import Method, Update
from bayesnb.kernels.cells import inspect_counts
from bayesnb.kernels.threads import chunks
from bayesnb.priors import Hyperparameter


@dataclass(frozen=True, repr=False)
class Bernoulli(ConjugateFamily[Totals, BetaArray]):
    """Yes or no, where a no is evidence too.

        p[label, feature] ~ Beta(alpha, beta)
        x[row, feature]   ~ Bernoulli(p[label[row], feature])

    The posterior is Beta(alpha + ones, beta + zeros). The predictive is Bernoulli at its mean:

        P(x = 1) = (alpha + ones) / (alpha + beta + ones + zeros)

    Parameters
    ----------
    prior : Beta, Prior, "flat" or mapping from class label to Beta, optional
        The default gives ones and zeros a pseudo-count of one over the number of classes.
    alpha : float, optional
        A pseudo-count for ones and for zeros, in place of `prior`.
    binarize : float or None, default 0.0
        Values above it are ones. With None, every value must be 0 or 1 already.
    """

    conjugate = BetaArray
    parameters: ClassVar[Mapping[str, Support]] = {"p": "unit"}
    reads_sparse = True
    takes_booleans = True

    _: KW_ONLY
    alpha: Hyperparameter | None = None
    binarize: float | None = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.binarize is not None and not (
            isinstance(self.binarize, Real) and math.isfinite(self.binarize)
        ):
            raise ValueError(
                f"binarize must be a finite number or None, but it is {self.binarize!r}."
            )

    def distribution(
        self,
        statistics: Totals,
        parameters: Mapping[str, Tensor],
        label: Ints,
        feature: Ints,
        x: Floats,
    ) -> Tensor:
        return pm.Bernoulli.dist(p=parameters["p"][label, feature])

    def log_likelihood(self, statistics: Totals, parameters: Mapping[str, Tensor]) -> Tensor:
        p = parameters["p"]
        return counting.weighted_log(statistics.total, p) + counting.weighted_log(
            _zeros(statistics), 1 - p
        )

    def sample(
        self,
        statistics: Totals,
        parameters: Parameters,
        rng: np.random.Generator,
        like: Floats | None,
    ) -> Array:
        return (rng.random(parameters["p"].shape) < parameters["p"]).astype(np.int64)

    def decode(self, statistics: Totals, observed: Array) -> list[Array]:
        # The whole numbers on either side of the threshold, which binarise to the same again.
        return list(observed.T + math.floor(self.binarize or 0))

    @property
    def reads(self) -> Reads:
        return "flags" if self.binarize is None else "numbers"

    def read(self, table: Table) -> Present:
        """Where the cells are ones, and where they are missing."""
        refuse_texts(table, type(self).__name__)
        threshold = self.binarize
        if threshold is None:
            stored = table.stored()
            if not inspect_counts(stored.values, 1.0, True)[0]:
                table.refuse(
                    lambda values: (values == values) & (values != 0) & (values != 1),
                    "Bernoulli(binarize=None) needs 0 or 1. Give binarize a threshold.",
                )
            return Present.split(stored)
        stored = (
            table.stored()
            if threshold >= 0
            else Dense(table.numbers().reshape(-1), len(table.names))
        )
        values = stored.values
        if values.dtype.kind != "f":  # comparing whole numbers with a float would convert them all
            return Present(stored.with_values(values > math.floor(threshold)), None)
        missing = np.isnan(values)
        gaps = stored.with_values(missing) if missing.any() else None
        return Present(stored.with_values(values > np.float64(threshold)), gaps)

    def observed(self, table: Table, statistics: Totals) -> Floats:
        present = self.read(table)
        ones = present.counts.cells().to_csr().toarray().astype(float)
        if present.gaps is not None:
            ones[present.gaps.cells().to_csr().toarray() > 0] = np.nan
        return np.asarray(ones)

    def summarise(self, table: Table, labels: Ints, weights: Floats, n_classes: int) -> Totals:
        present = self.read(table)
        n = present.rows_present(labels, weights, n_classes)
        return Totals(n, present.counts.class_sums(labels, weights, n_classes))

    def soft_rows(self, table: Table, statistics: Totals) -> SoftRows[Totals]:
        present = self.read(table)
        if isinstance(present.counts, Dense):
            return _as_two_levels(present)
        totals = present.soft_totals()
        return SoftRows(
            lambda shares: Totals(*totals(shares)),
            lambda values, out: _at(values["p"], UNTEMPERED)(present, out),
        )

    def left_out(self, statistics: Totals, columns: Names, method: Method) -> dict[int, LeftOut]:
        pooled = statistics.pooled()
        if self.binarize is not None and pooled.n.max() > 1 and not _zeros(pooled).any():
            warnings.warn(
                f"Every value is above binarize={self.binarize}, so every cell is 1 and the "
                "columns tell the classes nothing. Choose a threshold inside their range.",
                stacklevel=2,
            )
        return {}

    def default_prior(self, statistics: Totals) -> BetaArray:
        # Columns are often words, and a prior centred on pooled rates counts a rare one twice.
        return BetaArray.over(statistics.simplexes, *[1 / statistics.shape[0]] * 2)

    def default_prior_by_stratum(self, statistics: Totals) -> BetaArray:
        """As `Categorical`'s, with two levels."""
        counts = np.stack([statistics.total, _zeros(statistics)], axis=2)
        prior = np.full(counts.shape, 1 / len(counts))
        prior[:, :-1] = counting.stratum_pseudo_counts(counts[:, :-1], counts[:, -1:])
        return BetaArray(prior[..., 0].copy(), prior[..., 1].copy())

    def update(self, prior: BetaArray, statistics: Totals) -> BetaArray:
        return BetaArray(prior.alpha + statistics.total, prior.beta + _zeros(statistics))

    def mle(self, statistics: Totals) -> Parameters:
        p = ratio(statistics.total, statistics.total + _zeros(statistics))
        return {"p": np.nan_to_num(p, nan=0.5)}

    def scorer(self, update: Update[Totals, BetaArray]) -> Scorer:
        """In place, which spares copies of a wide table."""
        if update.method == "mle":
            return super().scorer(update)
        ones, zeros = _masses(update)
        if not (totals := ones + zeros).all():  # a class has neither rows nor a prior mode
            return super().scorer(update)
        with np.errstate(divide="ignore"):
            logs = [np.log(np.divide(each, totals, out=each), out=each) for each in (ones, zeros)]
        add = _linear(logs[0], logs[1], update.exponents)
        return lambda table, out: add(self.read(table), out)

    def likelihood(self, statistics: Totals, parameters: Parameters, exponents: Floats) -> Scorer:
        add = _at(parameters["p"], exponents)
        return lambda table, out: add(self.read(table), out)

    def predictive(self, statistics: Totals, posterior: BetaArray, exponents: Floats) -> Scorer:
        return self.likelihood(statistics, self.named(posterior.mean()), exponents)

    def class_moments(self, statistics: Totals) -> tuple[Floats, Floats, None]:
        return statistics.moments

    def given_row(
        self, update: Update[Totals, BetaArray], n: int, rng: np.random.Generator
    ) -> DrawScorer:
        terms = given_row.Linear(update.statistics.shape, 1, n)
        w = np.broadcast_to(update.exponents, update.statistics.shape[1])
        given_row.log_betas(update.posterior, w, rng, terms.slopes[0], terms.at_zero)
        terms.slopes[0] -= terms.at_zero

        def score(table: Table, joined: Ints, out: Floats) -> None:
            present = self.read(table)
            terms.add_sparse([present.counts], present.gaps, joined, out)

        return score

    def level_probabilities(
        self, statistics: Totals, estimate: Parameters, column: Any
    ) -> tuple[Sequence[Any], Floats]:
        return [0, 1], np.hstack([1 - estimate["p"], estimate["p"]])

    def information(self, statistics: Totals, estimate: Parameters) -> Floats:
        return information.of_ones_and_zeros(statistics.total, _zeros(statistics))

    def terms(self, fit: FittedTerms, table: Table, statistics: Totals) -> Iterator[Terms] | None:
        """Each one, and all the zeros of a row together."""
        if not fit.is_wide(table):
            return None
        present, estimate = self.read(table), fit.estimate()
        marked = as_coo(present.counts).astype(float)
        if present.gaps is not None:
            marked = (marked + as_coo(present.gaps).astype(float) * np.nan).tocoo()
        logs = tempered(counting.log(estimate["p"]), fit.exponents)
        logs = np.vstack([logs.T, np.zeros(fit.n_classes)])  # the last is for a missing cell
        index = np.where(np.isnan(marked.data), len(logs) - 1, marked.col)
        score = Bernoulli().likelihood(statistics, estimate, fit.exponents)
        ones = fit.of_cells(marked, logs, index)
        return iter([ones, zero_terms(fit, ones, marked, score)])

    def leave_one_out_by_column(self, update: Update[Totals, BetaArray]) -> LooScorer:
        p, own_cells = self.estimate(update)["p"], self._held_out_cells(update)
        log_one, log_zero = (tempered(counting.log(v), update.exponents) for v in (p, 1 - p))

        def score(table: Table, labels: Ints, removed: Floats) -> Floats:
            x = self.observed(table, update.statistics)
            scores = np.where(x[:, None] == 1, log_one, log_zero)
            scores.swapaxes(1, 2)[np.isnan(x)] = 0
            scores[np.arange(len(x)), labels] = own_cells(x, labels, removed)
            return scores

        return score

    def _held_out_cells(self, update: Update[Totals, BetaArray]) -> Callable[..., Floats]:
        """From `observed` cells, their labels and weights: each one's term in its own class."""
        ones, zeros = _masses(update)
        totals = ones + zeros

        def terms(x: Floats, labels: Ints, removed: Floats) -> Floats:
            mass = np.where(x == 1, ones[labels], zeros[labels])
            logs = counting.log_share_without(mass, totals[labels], removed[:, None], 2)
            return tempered(logs, np.where(np.isnan(x), 0, update.exponents))

        return terms

    def leave_one_out(self, update: Update[Totals, BetaArray]) -> LooScorer:
        in_full, n_classes = self.scorer(update), update.statistics.shape[0]
        (ones, zeros), own_cells = _masses(update), self._held_out_cells(update)
        exponents = np.broadcast_to(update.exponents, ones.shape[1])

        @lru_cache(maxsize=4)
        def without(weight: float) -> Callable[[Present, Floats], None]:
            log_one = counting.log_share_without(ones, ones + zeros, weight, 2)
            log_zero = counting.log_share_without(zeros, ones + zeros, weight, 2)
            return _linear(log_one, log_zero, exponents)

        def score(table: Table, labels: Ints, removed: Floats) -> Floats:
            own, weights = np.empty(len(table)), np.unique(removed).tolist()
            if len(weights) > 8:  # a table for each weight would cost more
                for part in chunks(len(table), ones.shape[1]):
                    x = self.observed(table.rows(part), update.statistics)
                    own[part] = own_cells(x, labels[part], removed[part]).sum(axis=1)
                weights = []
            for weight in weights:
                rows = np.flatnonzero(removed == weight)
                scores = np.zeros((len(rows), len(ones)))
                chosen = table if len(weights) == 1 else table.rows(rows)
                without(weight)(self.read(chosen), scores)
                own[rows] = scores[np.arange(len(rows)), labels[rows]]
            return with_own_class(in_full, table, labels, own, n_classes)

        return score


def _zeros(statistics: Totals) -> Floats:
    zeros = np.subtract(statistics.n, statistics.total, out=np.empty_like(statistics.total))
    zeros[zeros <= 1e-13 * statistics.n.max(axis=1, keepdims=True)] = 0  # rounding error
    return zeros


def _masses(update: Update[Totals, BetaArray]) -> tuple[Floats, Floats]:
    zeros = update.masses("beta", _zeros(update.statistics))
    return update.masses("alpha", update.statistics.total), zeros


def _as_two_levels(present: Present) -> SoftRows[Totals]:
    """Each column as the entries no and yes, which pack into few patterns."""
    n_columns = present.counts.n_columns
    starts = 2 * np.arange(n_columns + 1)
    entries = starts[:-1] + (present.counts.values.reshape(-1, n_columns) > 0)
    if present.gaps is not None:
        entries[present.gaps.values.reshape(entries.shape) > 0] = starts[-1]
    cells = LevelPatterns.of(entries, starts)

    def summarise(shares: Floats) -> Totals:
        counts = cells.soft_sums(shares)
        return Totals(counts[:, ::2] + counts[:, 1::2], counts[:, 1::2].copy())

    def score(values: Parameters, out: Floats) -> None:
        both = np.stack([1 - values["p"], values["p"]], axis=2).reshape(out.shape[1], -1)
        cells.add_dot(counting.by_entry(counting.log(both)), out)

    return SoftRows(summarise, score)


def _at(p: Floats, exponents: Floats) -> Callable[[Present, Floats], None]:
    with np.errstate(divide="ignore"):
        return _linear(np.log(p), np.log1p(-p), exponents)


def _linear(
    log_one: Floats, log_zero: Floats, exponents: Floats
) -> Callable[[Present, Floats], None]:
    """Score a row as all zeros, then correct for its ones and gaps, so that zeros cost nothing.

    It takes over the arrays.
    """
    log_one, log_zero = tempered(log_one, exponents), tempered(log_zero, exponents)
    # A certain one makes log_zero infinite, which no correction undoes: those are tallied apart.
    certain = np.isinf(log_zero)
    tally = counting.by_entry(certain.astype(float)) if certain.any() else None
    log_zero[certain] = 0
    log_one -= log_zero
    all_zeros, for_one = log_zero.sum(axis=1), counting.by_entry(log_one)
    for_gap = lru_cache(lambda: counting.by_entry(-log_zero))

    def add(present: Present, out: Floats) -> None:
        out += all_zeros
        present.counts.add_dot(for_one, out)
        if present.gaps is not None:
            present.gaps.add_dot(for_gap(), out)
        if tally is not None:
            met = np.zeros_like(out)
            for stored in filter(None, (present.counts, present.gaps)):
                stored.add_dot(tally, met)
            out[met < tally.sum(axis=0)] = -np.inf

    return add
