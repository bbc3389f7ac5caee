"""The multinomial family."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np

from bayesnb.arrays import Array, Floats, Ints, Parameters
from bayesnb.conjugates import Dirichlets
from bayesnb.data.cells import Stored
from bayesnb.data.table import Table
from bayesnb.data.text import refuse_texts
from bayesnb.families import counting
from bayesnb.families.base import ConjugateFamily, Fit, HeldOutScorer, Scorer, Support, tempered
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
        refuse_texts(table, type(self).__name__)
        return counting.read_counts(table, type(self).__name__).counts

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
        log_p = counting.by_entry(tempered(counting.log(parameters["p"]), exponents))
        return lambda table, out: self.read(table, statistics).add_dot(log_p, out)

    def predictive(self, statistics: Counts, posterior: Dirichlets, exponents: Floats) -> Scorer:
        rising, sums = counting.Rising(posterior.alpha), posterior.alpha.sum(axis=1)

        def score(table: Table, out: Floats) -> None:
            cells = self.read(table, statistics).cells()
            scores = out if exponents[0] == 1 else np.zeros_like(out)
            rising(cells, scores)
            subtract_rising(cells.starts, cells.values, sums, scores)
            if scores is not out:
                out += tempered(scores, exponents)

        return score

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
