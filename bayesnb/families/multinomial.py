"""The multinomial family."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np

from bayesnb.arrays import Array, Floats, Ints, Parameters
from bayesnb.conjugates import Dirichlets
from bayesnb.data.cells import Cells, Stored, for_kernels
from bayesnb.data.table import Table
from bayesnb.data.text import refuse_texts
from bayesnb.families import counting, large_counts
from bayesnb.families.base import (
    UNTEMPERED,
    ConjugateFamily,
    Fit,
    HeldOutScorer,
    Scorer,
    Support,
    tempered,
)
from bayesnb.families.contrasts import TOLERANCE, Contrast, Contrasting, refuse_blurred
from bayesnb.families.statistics import Statistics
from bayesnb.kernels import held_out
from bayesnb.kernels.cells import subtract_rising
from bayesnb.priors import Hyperparameter


@dataclass(frozen=True, eq=False)
class Counts(Statistics):
    """The weighted sum of each column, and the weight of the rows as (classes, 1)."""

    by_class = ("rows",)

    counts: Floats
    rows: Floats


@dataclass(frozen=True, repr=False)
class Multinomial(ConjugateFamily[Counts, Dirichlets]):
    """Counts that share a total, such as the words of a document. They may be fractions (tf-idf).

        p[label] ~ Dirichlet(alpha)
        x[row]   ~ Multinomial(the row's total, p[label[row]])

    The posterior is Dirichlet(alpha + counts); the predictive is Dirichlet-multinomial. Scores
    are those of the sequence of words: they omit the multinomial coefficient, which is the same
    in every class.

    Parameters
    ----------
    prior : Dirichlet, Prior, "flat" or mapping from class label to Dirichlet, optional
        The default gives each column a pseudo-count of one over the number of classes.
    alpha : float, optional
        A pseudo-count for every column, in place of `prior`.
    """

    conjugate = Dirichlets
    parameters: ClassVar[dict[str, Support]] = {"p": "simplex"}
    joint = True
    reads_sparse = True

    _: KW_ONLY
    alpha: Hyperparameter | None = None

    def distribution(
        self, statistics: Counts, parameters: Mapping[str, Any], label: Any, feature: Any, x: Floats
    ) -> Any:
        import pymc as pm

        return pm.Multinomial.dist(n=np.rint(x.sum(axis=-1)).astype(int), p=parameters["p"][label])

    def log_likelihood(self, statistics: Counts, parameters: Mapping[str, Any]) -> Any:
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

    def read(self, table: Table, statistics: Any = None) -> Stored:
        """The counts, where a missing one counts for nothing."""
        return self._present(table).counts

    def _present(self, table: Table) -> counting.Present:
        refuse_texts(table, type(self).__name__)
        return counting.read_counts(table, type(self).__name__)

    def observed(self, table: Table, statistics: Counts) -> Floats:
        return np.asarray(self.read(table, statistics).cells().to_csr().toarray(), float)

    def summarise(self, table: Table, labels: Ints, weights: Floats, n_classes: int) -> Counts:
        counts = self.read(table).class_sums(labels, weights, n_classes)
        return Counts(counts, np.bincount(labels, weights, n_classes)[:, None].astype(float))

    def default_prior(self, statistics: Counts) -> Dirichlets:
        return Dirichlets.over(statistics.simplexes, 1 / statistics.shape[0])

    def update(self, prior: Dirichlets, statistics: Counts) -> Dirichlets:
        return Dirichlets(prior.alpha + statistics.counts, statistics.simplexes)

    def mle(self, statistics: Counts) -> Parameters:
        return {"p": Dirichlets(statistics.counts, statistics.simplexes).shares_or_equal()}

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
                _require_digits(table, scores, totals[:, None] * exponents[0])
                out += scores

        def contrast(table: Table, reference: int) -> Contrast:
            return large_counts.linear_contrast(self.read(table).cells(), slopes, reference)

        return Contrasting(score, contrast)

    def predictive(self, statistics: Counts, posterior: Dirichlets, exponents: Floats) -> Scorer:
        return self._dirichlet_multinomial(posterior.alpha, exponents[0])

    def _dirichlet_multinomial(self, alpha: Floats, power: float) -> Contrasting:
        """Scores `power` times the log probability of the sequence of words."""
        rising, sums = counting.Rising(alpha), alpha.sum(axis=1)

        def score(table: Table, out: Floats) -> None:
            present = self._present(table)
            cells = present.counts.cells()
            if present.has_large:
                scores, cancelled = large_counts.dirichlet_multinomial(cells, alpha)
                _require_digits(table, scores, cancelled)
            else:
                scores = out if power == 1 else np.zeros_like(out)
                rising(cells, scores)
                subtract_rising(cells.starts, cells.values, sums, scores)
            if scores is not out:
                out += power * scores

        def contrast(table: Table, reference: int) -> Contrast:
            cells = self.read(table).cells()
            totals = Cells.from_dense(for_kernels(large_counts.totals_of(cells)[:, None]))
            of_words = large_counts.rising_contrast(cells, alpha, UNTEMPERED, reference)
            of_totals = large_counts.rising_contrast(totals, sums[:, None], UNTEMPERED, reference)
            return of_words.plus(of_totals.times(-1)).times(power)

        return Contrasting(score, contrast)

    def leave_one_out(self, fit: Fit[Counts, Dirichlets]) -> HeldOutScorer:
        mass = counting.by_entry(fit.masses("alpha", fit.statistics.counts))
        rule = held_out.PREDICTIVE if fit.method == "posterior" else held_out.MEAN
        sums = mass.sum(axis=0)

        def score(table: Table, labels: Ints, removed: Floats) -> Floats:
            cells, own = self.read(table, fit.statistics).cells(), np.empty(len(table))
            arrays = (cells.starts, cells.indices, cells.values)
            held_out.own_multinomial(*arrays, labels, removed, mass, sums, rule, own)
            return fit.with_own(table, labels, tempered(own, fit.exponents))

        return score


def _require_digits(table: Table, scores: Floats, cancelled: Floats) -> None:
    """Refuse small scores that are left when huge terms cancel.

    That takes a huge count of a word whose probability is within rounding of 1.
    """
    lost = np.finfo(float).eps * cancelled > TOLERANCE * np.maximum(np.abs(scores), 1)
    if len(rows := np.flatnonzero((lost & (scores != 0)).any(axis=1))):
        refuse_blurred(table, int(rows[0]))
