"""The complement classifier of Rennie, Shih, Teevan and Karger (2003)."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from bayesnb.arrays import Floats, Ints, Parameters, Tensor
from bayesnb.conjugates import DirichletArray
from bayesnb.data.table import Table
from bayesnb.families import counting
from bayesnb.families.conjugate import ConjugateFamily
from bayesnb.families.multinomial import Counts, Multinomial
from bayesnb.families.scoring import LooScorer, Scorer, tempered
from bayesnb.families.update import Update
from bayesnb.kernels import loo

#: Without smoothing, a word that no other class has would be worth infinitely much.
_LEAST_LOG = float(np.log(np.finfo(float).tiny))


@dataclass(frozen=True, repr=False)
class Complement(Multinomial):
    """Counts, scored by how badly they fit all the other classes together.

        p[label]          ~ Dirichlet(alpha), updated by the counts of every other class
        score[row, label] = -log Multinomial(x[row] | p[label])

    That helps when classes differ in size, but it is no model of how the rows came about.

    Parameters
    ----------
    prior, alpha
        As in `Multinomial`.
    norm : bool, default False
        Divide each class's log probabilities by their sum. That needs point estimates, so
        "posterior" then predicts as "mean" does.
    """

    generative = False

    _: KW_ONLY
    norm: bool = False

    @property
    def generative_family(self) -> Multinomial:
        return Multinomial()  # the counts are ordinary ones, but the prior is about other classes

    def log_likelihood(self, statistics: Counts, parameters: Mapping[str, Tensor]) -> Tensor:
        return super().log_likelihood(_of_others(statistics), parameters)

    def update(self, prior: DirichletArray, statistics: Counts) -> DirichletArray:
        return super().update(prior, _of_others(statistics))

    def mle(self, statistics: Counts) -> Parameters:
        return super().mle(_of_others(statistics))

    def weights(self, p: Floats) -> Floats:
        """What one count of each column adds to each class's score."""
        weights = -np.maximum(counting.log(p), _LEAST_LOG)
        if not self.norm:
            return weights
        return np.asarray(weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-300))

    def scorer(self, update: Update[Counts, DirichletArray]) -> Scorer:
        return ConjugateFamily.scorer(self, update)  # a class's own counts are not its posterior's

    def likelihood(self, statistics: Counts, parameters: Parameters, exponents: Floats) -> Scorer:
        return self._linear(self.weights(parameters["p"]), exponents)

    def predictive(
        self, statistics: Counts, posterior: DirichletArray, exponents: Floats
    ) -> Scorer:
        if self.norm:
            return self.likelihood(statistics, self.named(posterior.mean()), exponents)
        return self._dirichlet_multinomial(posterior.alpha, -exponents[0])

    def leave_one_out(self, update: Update[Counts, DirichletArray]) -> LooScorer:
        if self.norm:
            raise ValueError(
                "Leave-one-out and calibration are not available with norm=True. Use norm=False."
            )
        mass = update.masses("alpha", _of_others(update.statistics).counts)
        by_entry, sums = counting.by_entry(mass), mass.sum(axis=1)

        def score(table: Table, labels: Ints, removed: Floats) -> Floats:
            cells, scores = self.read(table).cells(), np.empty((len(mass), len(table)))
            arrays = cells.starts, cells.indices, cells.values
            row = np.repeat(np.arange(len(table)), np.diff(cells.starts))
            for k, out in enumerate(scores):
                taken = removed * (labels != k)  # a row is in every complement but its own class's
                if update.method == "posterior":
                    rule, same = loo.PREDICTIVE, np.full_like(labels, k)
                    loo.own_multinomial(*arrays, same, taken, by_entry, sums, rule, out)
                    continue
                before = mass[k, cells.indices]
                lost = np.minimum(before, taken[row] * cells.values)
                total = sums[k] - np.bincount(row, lost, len(table))[row]
                total = np.where(total > 1e-12 * sums[k], total + lost, 0)
                logs = counting.log_share_without(before, total, lost, mass.shape[1])
                out[:] = np.bincount(row, cells.values * np.maximum(logs, _LEAST_LOG), len(table))
            return tempered(-scores.T, update.exponents).copy()

        return score


def _of_others(statistics: Counts) -> Counts:
    counts = statistics.counts
    return replace(statistics, counts=counts.sum(axis=0) - counts)
