"""The multinomial family."""

from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from bayesnb.arrays import Array, Floats, Ints, Parameters, Tensor
from bayesnb.conjugates import DirichletArray
from bayesnb.data.cells import Cells, Stored, for_kernels
from bayesnb.data.table import SparseTable, Table
from bayesnb.data.text import refuse_texts
from bayesnb.deferred import pm
from bayesnb.families import counting, given_row, information, large_counts
from bayesnb.families.base import Support
from bayesnb.families.conjugate import ConjugateFamily
from bayesnb.families.contrasts import TOLERANCE, Contrast, Contrasting, refuse_imprecise
from bayesnb.families.given_row import DrawScorer
from bayesnb.families.running import RunningSums, WholeWhenRead, are_few
from bayesnb.families.scoring import UNTEMPERED, LooScorer, Scorer, tempered, with_own_class
from bayesnb.families.soft import SoftRows
from bayesnb.families.statistics import Statistics
from bayesnb.families.terms import FittedTerms, Terms, word_terms
from bayesnb.families.update import Update
from bayesnb.kernels import loo
from bayesnb.kernels.cells import subtract_log_rising
from bayesnb.priors import Hyperparameter

#: With more classes times entries, a row's words are drawn as they are met, and no others at all.
_MOST_DRAWN = 2**12


@dataclass(frozen=True, eq=False)
class Counts(Statistics):
    """The weighted sum of each column, and the weight of the rows as (classes, 1)."""

    by_class = ("rows",)

    counts: Floats
    rows: Floats

    if not TYPE_CHECKING:
        counts = WholeWhenRead()

    @property
    def running(self) -> RunningSums | None:
        """The counts, if the last few rows are still held apart from the others."""
        counts = vars(self)["counts"]
        return counts if isinstance(counts, RunningSums) else None

    @property
    def arrays(self) -> dict[str, Floats]:
        return {"counts": self.counts} | super().arrays if self.running else super().arrays

    @property
    def shape(self) -> tuple[int, int]:
        return self.running.shape if self.running else super().shape

    def merge(self, other: Counts) -> Counts:
        if other.running is None:
            return super().merge(other)
        counts: Any = other.running.after(self.running or self.counts)
        return Counts(counts, self.rows + other.rows)

    @property
    def cells(self) -> Floats:
        return np.asarray(self.counts.sum(axis=1, keepdims=True))


@dataclass(frozen=True, repr=False)
class Multinomial(ConjugateFamily[Counts, DirichletArray]):
    """Counts that share a total, such as the words of a document. They may be fractions (tf-idf).

        p[label] ~ Dirichlet(alpha)
        x[row]   ~ Multinomial(the row's total, p[label[row]])

    The posterior is Dirichlet(a = alpha + counts). The predictive is Dirichlet-multinomial:

        P(x) = Gamma(sum(a)) / Gamma(sum(a + x)) * product(Gamma(a + x) / Gamma(a))

    That is the probability of the sequence of words. It omits the multinomial coefficient, which is
    the same in every class.

    Parameters
    ----------
    prior : Dirichlet, Prior, "flat" or mapping from class label to Dirichlet, optional
        The default gives each column a pseudo-count of one over the number of classes.
    alpha : float, optional
        A pseudo-count for every column, in place of `prior`.
    """

    conjugate = DirichletArray
    parameters: ClassVar[Mapping[str, Support]] = {"p": "simplex"}
    joint = True
    reads_sparse = True

    _: KW_ONLY
    alpha: Hyperparameter | None = None

    def distribution(
        self,
        statistics: Counts,
        parameters: Mapping[str, Tensor],
        label: Ints,
        feature: Ints,
        x: Floats,
    ) -> Tensor:
        return pm.Multinomial.dist(n=np.rint(x.sum(axis=-1)).astype(int), p=parameters["p"][label])

    def log_likelihood(self, statistics: Counts, parameters: Mapping[str, Tensor]) -> Tensor:
        return counting.weighted_log(statistics.counts, parameters["p"])

    def sample(
        self,
        statistics: Counts,
        parameters: Parameters,
        rng: np.random.Generator,
        like: Floats | None,
    ) -> Array:
        p = parameters["p"]
        if like is not None:
            return rng.multinomial(np.rint(like.sum(axis=1)).astype(int), p)
        # The model is silent about totals, so they scatter around the average in training.
        rows = statistics.rows.sum()
        return rng.multinomial(
            rng.poisson(statistics.counts.sum() / rows if rows else 10, len(p)), p
        )

    def read(self, table: Table) -> Stored:
        """The counts, where a missing one counts for nothing."""
        return self._present(table).counts

    def _present(self, table: Table) -> counting.Present:
        refuse_texts(table, type(self).__name__)
        return counting.read_counts(table, type(self).__name__)

    def observed(self, table: Table, statistics: Counts) -> Floats:
        return np.asarray(self.word_counts(table, statistics).toarray(), float)

    def word_counts(self, table: Table, statistics: Counts) -> Any:
        return self.read(table).cells().to_csr()

    def word_frequencies(self, statistics: Counts) -> Floats:
        return np.asarray(self.mle(statistics)["p"].sum(axis=0))

    def count_cells(self, table: Table, statistics: Counts) -> tuple[Floats, Floats]:
        totals = self.word_counts(table, statistics).astype(float).sum(axis=1)
        return totals[:, None], np.zeros(len(table))

    def terms(self, fit: FittedTerms, table: Table, statistics: Counts) -> Iterator[Terms]:
        return word_terms(fit, self.read(table))

    def information(self, statistics: Counts, estimate: Parameters) -> Floats:
        return information.of_counts(statistics.counts, statistics.simplexes)

    def summarise(self, table: Table, labels: Ints, weights: Floats, n_classes: int) -> Counts:
        cells, shape = self.read(table), (n_classes, len(table.names))
        if isinstance(cells, Cells) and are_few(4 * len(cells.values), shape):
            counts: Any = RunningSums.of(cells, labels, weights, n_classes)
        else:
            counts = cells.class_sums(labels, weights, n_classes)
        return Counts(counts, np.bincount(labels, weights, n_classes)[:, None].astype(float))

    def soft_rows(self, table: Table, statistics: Counts) -> SoftRows[Counts]:
        cells = self.read(table).cells()

        def summarise(shares: Floats) -> Counts:
            rows = shares.sum(axis=0)[:, None]
            return replace(statistics, counts=cells.soft_sums(shares), rows=rows)

        return SoftRows(summarise, counting.scores_of_counts(cells))

    def default_prior(self, statistics: Counts) -> DirichletArray:
        return DirichletArray.over(statistics.simplexes, 1 / statistics.shape[0])

    def update(self, prior: DirichletArray, statistics: Counts) -> DirichletArray:
        return DirichletArray(prior.alpha + statistics.counts, statistics.simplexes)

    def mle(self, statistics: Counts) -> Parameters:
        return {"p": DirichletArray(statistics.counts, statistics.simplexes).shares_or_equal()}

    def scorer(self, update: Update[Counts, DirichletArray]) -> Scorer:
        """Straight from the counts where the prior allows, which spares copies of a wide table."""
        statistics, pseudo_counts = update.statistics, update.prior.alpha
        offset = float(pseudo_counts.flat[0]) - (update.method == "map")
        if update.method == "mle" or pseudo_counts.size > 1 or offset <= 0:
            return super().scorer(update)

        def of_counts(counts: Floats, totals: Floats) -> Contrasting:
            sums = totals + offset * statistics.shape[1]
            if update.method == "posterior":
                return self._dirichlet_multinomial(counts, update.exponents[0], offset, sums)
            p = counts + offset
            p /= sums[:, None]
            return self._linear(np.log(p, out=p), update.exponents)

        whole = cache(lambda: of_counts(statistics.counts, statistics.cells[:, 0]))
        if (running := statistics.running) is None:
            return whole()

        def score(table: Table, out: Floats) -> None:
            """A few rows need only the columns of their own words."""
            cells = (present := self._present(table)).counts.cells()
            if present.has_large or not are_few(len(cells.values) * out.shape[1], running.shape):
                whole()(table, out)
            elif len(cells.values):
                words, places = np.unique(cells.indices, return_inverse=True)
                narrow = Cells(cells.starts, places, cells.values, len(words)).to_csr()
                of_counts(running.take(words), running.totals)(SparseTable(narrow), out)

        return Contrasting(score, lambda table, reference: whole().contrast(table, reference))

    def likelihood(self, statistics: Counts, parameters: Parameters, exponents: Floats) -> Scorer:
        return self._linear(counting.log(parameters["p"]), exponents)

    def _linear(self, slopes: Floats, exponents: Floats) -> Contrasting:
        """Scores the sum of x * slope, where `slopes` is (classes, entries)."""
        slopes = tempered(slopes, exponents)
        by_entry = counting.by_entry(slopes)

        def score(table: Table, out: Floats) -> None:
            present = self._present(table)
            scores = np.zeros_like(out) if present.has_large else out
            present.counts.add_dot(by_entry, scores)
            if present.has_large:
                totals = large_counts.totals_of(present.counts.cells())
                _refuse_if_cancelled(table, scores, totals[:, None] * exponents[0])
                out += scores

        def contrast(table: Table, reference: int) -> Contrast:
            return large_counts.linear_contrast(self.read(table).cells(), slopes, reference)

        return Contrasting(score, contrast)

    def predictive(
        self, statistics: Counts, posterior: DirichletArray, exponents: Floats
    ) -> Scorer:
        return self._dirichlet_multinomial(posterior.alpha, exponents[0])

    def _dirichlet_multinomial(
        self, alpha: Floats, exponent: float, offset: float = 0, sums: Floats | None = None
    ) -> Contrasting:
        """Scores `exponent` times the log probability of the sequence of words.

        The concentrations are `alpha + offset`, and `sums` is theirs over all the words.
        """
        rising = counting.RisingFactorials(alpha, offset=offset)
        totals = alpha.sum(axis=1) if sums is None else sums

        def score(table: Table, out: Floats) -> None:
            present = self._present(table)
            if present.has_large:
                cells = present.counts.cells()
                scores, cancelled = large_counts.dirichlet_multinomial(cells, alpha + offset)
                _refuse_if_cancelled(table, scores, cancelled)
            else:
                scores = out if exponent == 1 else np.zeros_like(out)
                subtract_log_rising(rising(present.counts, scores), totals, scores)
            if scores is not out:
                out += exponent * scores

        def contrast(table: Table, reference: int) -> Contrast:
            cells = self.read(table).cells()
            lengths = Cells.from_dense(for_kernels(large_counts.totals_of(cells)[:, None]))
            of_words = large_counts.rising_contrast(cells, alpha + offset, UNTEMPERED, reference)
            of_totals = large_counts.rising_contrast(
                lengths, totals[:, None], UNTEMPERED, reference
            )
            return of_words.plus(of_totals.times(-1)).times(exponent)

        return Contrasting(score, contrast)

    def given_row(
        self, update: Update[Counts, DirichletArray], n: int, rng: np.random.Generator
    ) -> DrawScorer:
        alpha, drawn = update.posterior.alpha, None
        if alpha.size <= _MOST_DRAWN:
            without = given_row.gammas(alpha, n, rng)
            drawn = np.zeros((2, *without.shape))
            np.log(without / without.sum(axis=1, keepdims=True), out=drawn[0])
        add_met = given_row.counts_adder(alpha, None, n, rng, own_only=drawn is not None)
        rising, sums = counting.RisingFactorials(alpha), alpha.sum(axis=1)

        def score(table: Table, joined: Ints, out: Floats) -> None:
            cells, usual = self.read(table).cells(), np.zeros(out.shape[:2])
            cells = cells.with_values(cells.values * update.exponents)
            subtract_log_rising(rising(cells, usual), sums, usual)
            out -= usual[..., None]
            add_met(cells, joined, out)
            if drawn is not None:
                given_row.add_cells(drawn, cells, joined, out)

        return score

    def size_given_row(self, n_classes: int, n_entries: int) -> int:
        return n_classes * n_entries if n_classes * n_entries <= _MOST_DRAWN else 0

    def leave_one_out(self, update: Update[Counts, DirichletArray]) -> LooScorer:
        in_full, n_classes = self.scorer(update), update.statistics.shape[0]
        mass = counting.by_entry(update.masses("alpha", update.statistics.counts))
        rule = loo.PREDICTIVE if update.method == "posterior" else loo.MEAN
        sums = mass.sum(axis=0)

        def score(table: Table, labels: Ints, removed: Floats) -> Floats:
            cells, own = self.read(table).cells(), np.empty(len(table))
            arrays = (cells.starts, cells.indices, cells.values)
            loo.own_multinomial(*arrays, labels, removed, mass, sums, rule, own)
            return with_own_class(
                in_full, table, labels, tempered(own, update.exponents), n_classes
            )

        return score


def _refuse_if_cancelled(table: Table, scores: Floats, cancelled: Floats) -> None:
    """Refuse small scores that are left when huge terms cancel.

    That takes a huge count of a word whose probability is within rounding of 1.
    """
    lost = np.finfo(float).eps * cancelled > TOLERANCE * np.maximum(np.abs(scores), 1)
    if len(rows := np.flatnonzero((lost & (scores != 0)).any(axis=1))):
        refuse_imprecise(table, int(rows[0]))
