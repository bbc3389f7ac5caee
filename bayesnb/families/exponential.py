"""The exponential family."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from bayesnb.arrays import Array, Bools, Floats, Ints, Names, Parameters, Tensor
from bayesnb.conjugates import GammaArray, ratio
from bayesnb.data.table import ArrayTable, Table
from bayesnb.deferred import pm
from bayesnb.families import given_row, hierarchy
from bayesnb.families.base import LeftOut, Support
from bayesnb.families.conjugate import ConjugateFamily
from bayesnb.families.counting import Present
from bayesnb.families.curves import normal_or_t_scorer
from bayesnb.families.given_row import DrawScorer
from bayesnb.families.poisson import most_probable_gamma, proportional_rates
from bayesnb.families.scoring import LooScorer, Scorer, with_own_class
from bayesnb.families.statistics import Totals
from bayesnb.families.update import Method, Update

#: Under maximum likelihood, a class's mean is at least this share of its column's.
_LEAST_MEAN = 1e-9


@dataclass(frozen=True, repr=False)
class Exponential(ConjugateFamily[Totals, GammaArray]):
    """Waiting times.

        rate[label, feature] ~ Gamma(alpha, beta)
        x[row, feature]      ~ Exponential(rate[label[row], feature])

    The posterior is Gamma(alpha' = alpha + rows, beta' = beta + sum). The predictive is Lomax:

        p(x) = alpha' / beta' * (1 + x / beta') ** -(alpha' + 1)

    Parameters
    ----------
    prior : Gamma, Prior, "flat" or mapping from class label to Gamma, optional
        The default is centred on each column's overall rate, with a shape learned from the data.
    """

    conjugate = GammaArray
    parameters: ClassVar[Mapping[str, Support]] = {"rate": "positive"}

    def distribution(
        self,
        statistics: Totals,
        parameters: Mapping[str, Tensor],
        label: Ints,
        feature: Ints,
        x: Floats,
    ) -> Tensor:
        return pm.Exponential.dist(lam=parameters["rate"][label, feature])

    def log_likelihood(self, statistics: Totals, parameters: Mapping[str, Tensor]) -> Tensor:
        rate = parameters["rate"]
        return statistics.n * pm.math.log(rate) - statistics.total * rate

    def sample(
        self,
        statistics: Totals,
        parameters: Parameters,
        rng: np.random.Generator,
        like: Floats | None,
    ) -> Array:
        return np.asarray(rng.exponential(1 / parameters["rate"]))

    def summarise(self, table: Table, labels: Ints, weights: Floats, n_classes: int) -> Totals:
        present = Present.split(ArrayTable(_read(table)).stored())
        by_class = labels, weights, n_classes
        return Totals(present.rows_present(*by_class), present.counts.class_sums(*by_class))

    def left_out(self, statistics: Totals, columns: Names, method: Method) -> dict[int, LeftOut]:
        unidentified = self.unidentified(~statistics.total.any(axis=0), columns, method)
        return dict.fromkeys(unidentified, LeftOut.because("no values above 0 in training"))

    def means_given(self, parameters: Parameters, x: Floats) -> Floats:
        return 1 / parameters["rate"]

    def class_moments(self, statistics: Totals) -> tuple[Floats, Floats, None]:
        return statistics.moments

    def plausible_range(self, statistics: Totals) -> tuple[Floats, Floats]:
        return statistics.up_to(20)

    def default_prior(self, statistics: Totals) -> GammaArray:
        pooled = statistics.pooled()
        return most_probable_gamma(self, statistics, pooled.n / pooled.total)

    def default_prior_by_stratum(self, statistics: Totals) -> GammaArray:
        return proportional_rates(self, statistics)

    def strength_of_one_row(self, first_mean: Any) -> Any:
        return 1 / first_mean  # a Gamma's strength is its exposure, and one row's is the mean wait

    def over_default_priors(self, update: Update[Totals, GammaArray]) -> GammaArray:
        return hierarchy.of_rates(update.statistics.n, update.statistics.total, update.prior)

    def update(self, prior: GammaArray, statistics: Totals) -> GammaArray:
        return GammaArray(prior.alpha + statistics.n, prior.beta + statistics.total)

    def mle(self, statistics: Totals) -> Parameters:
        pooled = statistics.pooled()
        return {"rate": _mle(statistics.n, statistics.total, ratio(pooled.total, pooled.n))}

    def collapsed(self, statistics: Totals) -> Bools:
        pooled = statistics.pooled()
        least = _LEAST_MEAN * statistics.n * ratio(pooled.total, pooled.n)
        return np.asarray((statistics.total < least).any(axis=1))

    def likelihood(self, statistics: Totals, parameters: Parameters, exponents: Floats) -> Scorer:
        rate = np.maximum(parameters["rate"], 1e-300)
        return _via_square_root(exponents * rate, exponents * np.log(rate), None)

    def predictive(self, statistics: Totals, posterior: GammaArray, exponents: Floats) -> Scorer:
        alpha, beta = posterior.alpha, posterior.beta
        return _via_square_root(1 / beta, exponents * np.log(alpha / beta), exponents * (alpha + 1))

    def given_row(
        self, update: Update[Totals, GammaArray], n: int, rng: np.random.Generator
    ) -> DrawScorer:
        w, alpha = (
            np.broadcast_to(update.exponents, update.statistics.shape[1]),
            update.posterior.alpha,
        )
        terms, rates = given_row.Linear(alpha.shape, 1, n), given_row.gammas(alpha, n, rng)
        rates = np.stack([rates, rates + given_row.gammas(w, n, rng)])  # in units of 1 / beta
        terms.at_zero[:] = w[:, None] * np.log(rates) - given_row.log_rising(alpha, w)[..., None]
        terms.slopes[0][:] = -rates

        def score(table: Table, joined: Ints, out: Floats) -> None:
            gaps = np.isnan(X := _read(table))

            def features(k: int) -> given_row.ClassFeatures:
                waits = np.where(gaps, 0, w * X / update.posterior.beta[k])
                constants = np.stack([alpha[k] + w, alpha[k]]) @ np.log1p(waits).T
                return [waits], [waits / (1 + waits)], constants

            terms.add_dense(features, gaps, joined, out)

        return score

    def leave_one_out(self, update: Update[Totals, GammaArray]) -> LooScorer:
        in_full, n_classes = self.scorer(update), update.statistics.shape[0]
        statistics, pooled = update.statistics, update.statistics.pooled()
        shapes = update.masses("alpha", statistics.n)
        sums = statistics.total if update.is_mle else update.posterior.beta

        def score(table: Table, labels: Ints, removed: Floats) -> Floats:
            X, w = _read(table), removed[:, None]
            alpha, beta = shapes[labels] - w, sums[labels] - w * X
            with np.errstate(divide="ignore", invalid="ignore"):
                if update.method == "posterior":
                    terms = np.log(alpha / beta) - (alpha + 1) * np.log1p(X / beta)
                else:
                    overall = (pooled.total - w * X) / (pooled.n - w)
                    rows = np.where(alpha > 1e-12 * w, alpha, 0)  # not what rounding left
                    rate = _mle(rows, beta, overall) if update.is_mle else alpha / beta
                    terms = np.log(np.maximum(rate, 1e-300)) - rate * X
            return with_own_class(
                in_full, table, labels, np.nansum(update.exponents * terms, axis=1), n_classes
            )

        return score


def _mle(n: Floats, total: Floats, overall_mean: Floats) -> Floats:
    mean = np.where(n > 0, ratio(total, n), overall_mean)
    return np.asarray(1 / np.maximum(mean, _LEAST_MEAN * overall_mean))


def _read(table: Table) -> Floats:
    X = table.numbers().astype(float, copy=False)
    if ((X < 0) | (X > 1e140)).any():
        table.refuse(
            lambda values: (values < 0) | (values > np.float64(1e140)),
            "Exponential needs values from 0 to 1e140. Use Gaussian() for this column, or mark the "
            "value as missing.",
        )
    return X


def _via_square_root(scale: Floats, constant: Floats, power: Floats | None) -> Scorer:
    """In sqrt(x), the exponential and Lomax densities have the shapes of the normal and t."""
    score = normal_or_t_scorer(np.zeros_like(scale), scale, constant, power)
    return score.after(lambda table: ArrayTable(np.sqrt(_read(table)), table.names))
