"""The Poisson family."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import special

from bayesnb.arrays import Array, Floats, Ints, Names, Parameters, Tensor
from bayesnb.conjugates import GammaArray, ratio
from bayesnb.data.cells import Cells, Stored, for_kernels
from bayesnb.data.table import Table
from bayesnb.deferred import pm
from bayesnb.families import counting, given_row, hierarchy, information, large_counts
from bayesnb.families.base import NO_VALUES, LeftOut, Support
from bayesnb.families.conjugate import ConjugateFamily
from bayesnb.families.contrasts import Contrast, Contrasting
from bayesnb.families.given_row import DrawScorer
from bayesnb.families.scoring import LooScorer, Scorer, tempered, with_own_class
from bayesnb.families.soft import SoftRows
from bayesnb.families.statistics import Totals
from bayesnb.families.terms import FittedTerms, Terms, count_terms
from bayesnb.families.update import Method, Update
from bayesnb.kernels import loo
from bayesnb.kernels.cells import log_factorials
from bayesnb.kernels.threads import chunks


@dataclass(frozen=True, eq=False)
class Events(Totals):
    """Totals, and the weighted sum of log(x!) that the evidence needs."""

    signed = ("log_factorials",)  # x! is below 1 for a fraction

    log_factorials: Floats


@dataclass(frozen=True, repr=False)
class Poisson(ConjugateFamily[Events, GammaArray]):
    """Counts of events.

        rate[label, feature] ~ Gamma(alpha, beta)
        x[row, feature]      ~ Poisson(rate[label[row], feature])

    The posterior is Gamma(a = alpha + sum, b = beta + rows). The predictive is negative binomial:

        P(x) = Gamma(a + x) / (Gamma(a) x!) * (b / (b + 1)) ** a * (b + 1) ** -x

    Fractions are accepted, with the gamma function for the factorial.

    Parameters
    ----------
    prior : Gamma, Prior, "flat" or mapping from class label to Gamma, optional
        The default is centred on each column's overall rate, with a shape learned from the data.
    """

    conjugate = GammaArray
    parameters: ClassVar[Mapping[str, Support]] = {"rate": "positive"}
    reads_sparse = True

    def distribution(
        self,
        statistics: Events,
        parameters: Mapping[str, Tensor],
        label: Ints,
        feature: Ints,
        x: Floats,
    ) -> Tensor:
        return pm.Poisson.dist(parameters["rate"][label, feature])

    def log_likelihood(self, statistics: Events, parameters: Mapping[str, Tensor]) -> Tensor:
        rate = parameters["rate"]
        events = counting.weighted_log(statistics.total, rate)
        return events - statistics.n * rate - statistics.log_factorials

    def sample(
        self,
        statistics: Events,
        parameters: Parameters,
        rng: np.random.Generator,
        like: Floats | None,
    ) -> Array:
        return np.asarray(rng.poisson(parameters["rate"]))

    def summarise(self, table: Table, labels: Ints, weights: Floats, n_classes: int) -> Events:
        present, by_class = _read(table), (labels, weights, n_classes)
        return Events(
            present.rows_present(*by_class),
            present.counts.class_sums(*by_class),
            _log_factorials(present.counts).class_sums(*by_class),
        )

    def soft_rows(self, table: Table, statistics: Events) -> SoftRows[Events]:
        present = _read(table)
        totals, log_factorials = present.soft_totals(), _log_factorials(present.counts).cells()
        return SoftRows(
            lambda shares: Events(*totals(shares), log_factorials.soft_sums(shares)),
            self.scores_of_rows(table, statistics),
        )

    def left_out(self, statistics: Events, columns: Names, method: Method) -> dict[int, LeftOut]:
        unidentified = self.unidentified(~statistics.n.any(axis=0), columns, method)
        return dict.fromkeys(unidentified, NO_VALUES)

    def means_given(self, parameters: Parameters, x: Floats) -> Floats:
        return parameters["rate"]

    def class_moments(self, statistics: Events) -> tuple[Floats, Floats, None]:
        return statistics.moments

    def plausible_range(self, statistics: Events) -> tuple[Floats, Floats]:
        return statistics.up_to(20, least_mean=1)

    def default_prior(self, statistics: Events) -> GammaArray:
        pooled = statistics.pooled()
        return most_probable_gamma(self, statistics, (pooled.total + 0.5) / pooled.n)

    def over_default_priors(self, update: Update[Events, GammaArray]) -> GammaArray:
        return hierarchy.of_rates(update.statistics.total, update.statistics.n, update.prior)

    def default_prior_by_stratum(self, statistics: Events) -> GammaArray:
        return proportional_rates(self, statistics)

    def update(self, prior: GammaArray, statistics: Events) -> GammaArray:
        return GammaArray(prior.alpha + statistics.total, prior.beta + statistics.n)

    def log_base_measure(self, statistics: Events) -> Floats:
        return -statistics.log_factorials

    def mle(self, statistics: Events) -> Parameters:
        rate, pooled = ratio(statistics.total, statistics.n), statistics.pooled()
        return {"rate": np.where(statistics.n > 0, rate, ratio(pooled.total, pooled.n))}

    def information(self, statistics: Events, estimate: Parameters) -> Floats:
        rate = estimate["rate"]

        def cdf(at: Ints, cuts: Floats) -> Floats:
            return np.asarray(special.pdtr(cuts, rate[:, at, None]))

        return information.of_distributions(statistics.n, rate, np.sqrt(rate), cdf, discrete=True)

    def terms(self, fit: FittedTerms, table: Table, statistics: Events) -> Iterator[Terms] | None:
        return count_terms(fit, table) if fit.is_wide(table) and not fit.with_intervals else None

    def likelihood(self, statistics: Events, parameters: Parameters, exponents: Floats) -> Scorer:
        rate = parameters["rate"]

        def log_pmf(x: Floats, k: int, columns: Ints) -> Floats:
            return large_counts.poisson(x, rate[k, columns])

        return _scorer(-rate, counting.log(rate), None, log_pmf, exponents)

    def predictive(self, statistics: Events, posterior: GammaArray, exponents: Floats) -> Scorer:
        alpha, beta = posterior.alpha, posterior.beta

        def log_pmf(x: Floats, k: int, columns: Ints) -> Floats:
            return large_counts.negative_binomial(x, alpha[k, columns], beta[k, columns])

        return _scorer(-alpha * np.log1p(1 / beta), -np.log1p(beta), alpha, log_pmf, exponents)

    def given_row(
        self, update: Update[Events, GammaArray], n: int, rng: np.random.Generator
    ) -> DrawScorer:
        posterior = update.posterior
        alpha, w = posterior.alpha, np.broadcast_to(update.exponents, update.statistics.shape[1])
        terms, without = given_row.Linear(alpha.shape, 2, n), given_row.gammas(alpha, n, rng)
        scales = w / np.stack([posterior.beta, posterior.beta + w])
        usual, (if_any, by_count) = np.log1p(scales[0])[..., None], terms.slopes
        terms.at_zero[:] = alpha[..., None] * usual - scales[..., None] * without
        if_any[0], by_count[0] = 0, w[:, None] * (np.log(without) + usual)
        # With the row, the Gamma depends on the count. So it is taken out here, and drawn apart.
        if_any[1], by_count[1] = scales[1, ..., None] * without, 0
        add_own = given_row.counts_adder(alpha, scales[1], n, rng, own_only=True)
        rising = counting.RisingFactorials(alpha)

        def score(table: Table, joined: Ints, out: Floats) -> None:
            cells = (present := _read(table)).counts.cells()
            terms.add_sparse(
                [cells.with_values(cells.values > 0), cells], present.gaps, joined, out
            )
            weighted = cells.with_values(cells.values * w[cells.indices])
            add_own(weighted, joined, out)
            rising(weighted, factorials := np.zeros(out.shape[:2]))
            out -= factorials[..., None]

        return score

    def leave_one_out(self, update: Update[Events, GammaArray]) -> LooScorer:
        in_full, n_classes = self.scorer(update), update.statistics.shape[0]
        statistics, pooled = update.statistics, update.statistics.pooled()
        rows = statistics.n if update.is_mle else update.posterior.beta
        state = np.ascontiguousarray(
            np.stack([update.masses("alpha", statistics.total), rows], axis=1)
        )
        by_column = np.stack(np.broadcast_arrays(update.exponents, pooled.total[0], pooled.n[0]))
        rule = loo.PREDICTIVE if update.method == "posterior" else loo.MEAN

        def score(table: Table, labels: Ints, removed: Floats) -> Floats:
            own, base = np.empty(len(table)), np.zeros((len(table), 1))
            for part in chunks(len(table), len(table.names)):
                X = table.rows(part).numbers()
                loo.own_poisson(X, labels[part], removed[part], state, by_column, rule, own[part])
            _log_factorials(_read(table).counts.cells()).add_dot(by_column[0].reshape(-1, 1), base)
            return with_own_class(in_full, table, labels, own - base[:, 0], n_classes)

        return score


def most_probable_gamma(
    family: ConjugateFamily[Any, GammaArray], statistics: Totals, rate: Floats
) -> GammaArray:
    """For each column, the prior of mean `rate` whose shape the data make most probable."""
    best, shape = np.full(rate.shape, -np.inf), np.ones(rate.shape)
    for alpha, log_hyperprior in zip(counting.STRENGTHS, counting.log_hyperprior(), strict=True):
        candidate = GammaArray(np.full((1, 1), alpha), alpha / rate)
        evidence = family.log_evidence(candidate, statistics).sum(axis=0) + log_hyperprior
        shape[evidence > best] = alpha
        best = np.maximum(best, evidence)
    return GammaArray(shape, shape / rate)


def proportional_rates(family: ConjugateFamily[Any, GammaArray], statistics: Totals) -> GammaArray:
    """For strata and then all rows: each stratum's rate, times the class's ratio in the others.

    That ratio is the class's events over those that the strata's rates would have given it.
    """
    n_classes, n_strata = statistics.shape[0], statistics.shape[1] - 1
    usual = family.default_prior(statistics).broadcast(statistics.shape)
    if n_strata < 2:
        return usual
    data, rate = family.data_alone(statistics), usual.alpha / usual.beta
    events, expected = data.alpha[:, :-1], (rate * data.beta)[:, :-1]
    seen, due = (each.sum(axis=1, keepdims=True) - each + 2 for each in (events, expected))
    centre = rate[:, :-1] * seen / due
    strata = statistics.take(np.arange(n_strata))
    evidence = [
        family.log_evidence(GammaArray(np.full((1, 1), shape), shape / centre), strata).sum()
        for shape in counting.STRENGTHS
    ]
    shape = counting.STRENGTHS[np.argmax(evidence + counting.log_hyperprior())]
    # A stratum's rate comes from its own events, so the centre is worth no more than they are.
    shapes = np.tile(1 / (1 / shape + 1 / (events.sum(axis=0) + 1)), (n_classes, 1))
    return GammaArray(
        np.hstack([shapes, usual.alpha[:, -1:]]), np.hstack([shapes / centre, usual.beta[:, -1:]])
    )


def _read(table: Table) -> counting.Present:
    return counting.read_counts(table, "Poisson")


def _log_factorials(counts: Stored) -> Stored:
    values = np.empty(len(counts.values))
    log_factorials(counts.values, values)
    return counts.with_values(values)


def _scorer(
    at_zero: Floats,
    slope: Floats,
    alpha: Floats | None,
    log_pmf: Callable[[Floats, int, Ints], Floats],
    exponents: Floats,
) -> Scorer:
    """Scores at_zero + slope * x - log(x!), summed over the columns that are present.

    With `alpha`, each term also has log Gamma(alpha + x) - log Gamma(alpha). For large counts or
    rates those parts cancel, so such columns are left to `log_pmf(x, class, columns)`.
    """
    at_zero, slope = tempered(at_zero, exponents), tempered(slope, exponents)
    all_zeros = at_zero.sum(axis=1)
    for_count, for_gap = counting.by_entry(slope), counting.by_entry(-at_zero)
    by_column = np.broadcast_to(exponents, at_zero.shape[1]).copy()
    uneven = None if (exponents == 1).all() else by_column
    rising = None if alpha is None else counting.RisingFactorials(alpha, uneven)
    large_rates = np.flatnonzero(at_zero.min(axis=0) < -large_counts.LARGE)

    def add_ordinary(counts: Stored, gaps: Stored | None, zeros: Floats, out: Floats) -> None:
        cells, base = counts.cells(), np.zeros((len(out), 1))
        _log_factorials(cells).add_dot(by_column.reshape(-1, 1), base)
        out += zeros - base
        cells.add_dot(for_count, out)
        if rising is not None:
            rising(counts, out)
        if gaps is not None:
            gaps.add_dot(for_gap, out)

    def score(table: Table, out: Floats) -> None:
        present = _read(table)
        if not (present.has_large or len(large_rates)):
            add_ordinary(present.counts, present.gaps, all_zeros, out)
            return
        cells = present.counts.cells()
        large = np.union1d(large_rates, cells.indices[cells.values > large_counts.LARGE])
        gaps = None if present.gaps is None else _without(present.gaps.cells(), large)
        add_ordinary(_without(cells, large), gaps, np.delete(at_zero, large, 1).sum(axis=1), out)
        X = table.select([table.names[j] for j in large.tolist()]).numbers().astype(float)
        for k in range(out.shape[1]):
            out[:, k] += np.nansum(tempered(log_pmf(X, k, large), by_column[large]), axis=1)

    def contrast(table: Table, reference: int) -> Contrast:
        present = _read(table)
        cells = present.counts.cells()
        every_column = Cells.from_dense(for_kernels(np.ones((1, len(by_column)))))
        total = large_counts.linear_contrast(cells, slope, reference)
        total = total.plus(large_counts.linear_contrast(every_column, at_zero, reference))
        if present.gaps is not None:
            total = total.plus(
                large_counts.linear_contrast(present.gaps.cells(), -at_zero, reference)
            )
        if alpha is None:
            return total
        return total.plus(large_counts.rising_contrast(cells, alpha, exponents, reference))

    return Contrasting(score, contrast)


def _without(cells: Cells, columns: Ints) -> Cells:
    return cells.with_values(np.where(np.isin(cells.indices, columns), 0, cells.values))
