"""The Gaussian family."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
from scipy import special

from bayesnb.arrays import Array, Bools, Floats, Ints, Names, Parameters, Tensor
from bayesnb.checks import MAX_TABLE, check_count
from bayesnb.conjugates import NormalInverseGammaArray
from bayesnb.data.cells import by_eights, for_kernels
from bayesnb.data.errors import show
from bayesnb.data.table import ArrayTable, Table
from bayesnb.deferred import pm
from bayesnb.families import additive, given_row, hierarchy, information
from bayesnb.families.base import CONSTANT, NO_VALUES, LeftOut, Support
from bayesnb.families.conjugate import Alternative, ConjugateFamily
from bayesnb.families.contrasts import Contrasting
from bayesnb.families.curves import normal_or_t_scorer, refuse_extreme
from bayesnb.families.given_row import DrawScorer
from bayesnb.families.moments import LEAST_VARIANCE, RANGE, Moments
from bayesnb.families.scoring import LooScorer, with_own_class
from bayesnb.families.soft import SoftRows
from bayesnb.families.statistics import check_table
from bayesnb.families.update import Method, Update
from bayesnb.kernels import gaussian as kernels
from bayesnb.kernels import loo
from bayesnb.kernels import moments as moment_kernels

_KAPPAS, _ALPHAS = 2.0 ** np.arange(-6, 7), 2.0 ** np.arange(7)

#: Log-normal around kappa = 1/2 and alpha = 2. Without it, a few rows that look alike by chance
#: choose a prior that is sure the classes are equal, and intervals come out far too narrow.
_LOG_HYPERPRIOR = -(np.log(2 * _KAPPAS[:, None]) ** 2 + np.log(_ALPHAS / 2) ** 2) / (2 * 1.5**2)


@dataclass(frozen=True, repr=False)
class Gaussian(ConjugateFamily[Moments, NormalInverseGammaArray]):
    """Measurements.

        variance[label, feature] ~ InverseGamma(alpha, beta)
        mu[label, feature]       ~ Normal(mu, variance / kappa)
        x[row, feature]          ~ Normal(mu[label[row], feature], variance[label[row], feature])

    After n rows of mean m and sum of squares S about it, the posterior is of the same form:

        kappa' = kappa + n        mu'   = (kappa mu + n m) / kappa'
        alpha' = alpha + n / 2    beta' = beta + S / 2 + kappa n (m - mu)**2 / (2 kappa')

    The predictive is Student's t with 2 alpha' degrees of freedom, centre mu' and squared scale
    beta' (1 + 1 / kappa') / alpha'.

    Parameters
    ----------
    prior : NormalInverseGamma, "flat" or mapping, optional
        A mapping gives each class label its own prior, or a `Prior` to "mu" and to "sigma".
        The default is learned from the data and ignores a column's unit and origin.
    ddof : int, default 0
        The MLE's variance is S / (n - ddof), and so is MAP's under a flat prior: 1 gives the sample
        variance. Where n is at most `ddof` it stays S / n. The posterior does not depend on it.
    """

    conjugate = NormalInverseGammaArray
    parameters: ClassVar[Mapping[str, Support]] = {"mu": "real", "variance": "positive"}
    alternatives: ClassVar = {
        "sigma": Alternative("positive", "variance", lambda sigma: sigma**2, np.sqrt)
    }

    ddof: int = field(default=0, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("ddof", self.ddof, 0)

    @property
    def corrects_mle(self) -> bool:
        return self.ddof > 0

    def distribution(
        self,
        statistics: Moments,
        parameters: Mapping[str, Tensor],
        label: Ints,
        feature: Ints,
        x: Floats,
    ) -> Tensor:
        sigma = pm.math.sqrt(parameters["variance"])
        return pm.Normal.dist(parameters["mu"][label, feature], sigma[label, feature])

    def log_likelihood(self, statistics: Moments, parameters: Mapping[str, Tensor]) -> Tensor:
        n, variance = statistics.n, parameters["variance"]
        squares = statistics.squares + n * (statistics.mean - parameters["mu"]) ** 2
        return -(n * pm.math.log(2 * np.pi * variance) + squares / variance) / 2

    def sample(
        self,
        statistics: Moments,
        parameters: Parameters,
        rng: np.random.Generator,
        like: Floats | None,
    ) -> Array:
        return rng.normal(parameters["mu"], np.sqrt(parameters["variance"]))

    def summarise(self, table: Table, labels: Ints, weights: Floats, n_classes: int) -> Moments:
        # Three moments and four hyperparameters for each entry, where counts have one of each.
        check_table(n_classes, len(table.names), MAX_TABLE // 4)
        moments = np.empty((3, n_classes, len(table.names)))
        if len(weights) > 1 and weights.min() < 1e-6 * weights.max():
            # Sums are taken around a class's first value, which must not be a weightless outlier.
            order = np.argsort(-weights, kind="stable")
            X = for_kernels(table.numbers()[order])
            moment_kernels.moments(X, labels[order], weights[order], moments)
        elif columns := table.long_columns():
            for eight in by_eights(columns):
                moment_kernels.moments_of_eight(*eight, labels, weights, moments)
        else:
            moment_kernels.moments(table.numbers(), labels, weights, moments)
        if not moment_kernels.are_moderate(moments, RANGE):
            refuse_extreme(table, np.abs(table.numbers()))
        return Moments(moments[0], moments[1], moments[2])

    def soft_rows(self, table: Table, statistics: Moments) -> SoftRows[Moments]:
        X = table.numbers()

        def summarise(shares: Floats) -> Moments:
            moments = np.zeros((3, shares.shape[1], X.shape[1]))
            moment_kernels.soft_moments(X, shares, moments)
            return Moments(*moments)

        return SoftRows(summarise, self.scores_of_rows(ArrayTable(X, table.names), statistics))

    def collapsed(self, statistics: Moments) -> Bools:
        pooled = statistics.pooled()
        least = LEAST_VARIANCE * statistics.n * pooled.squares / pooled.n
        return np.asarray((statistics.squares < least).any(axis=1))

    def left_out(self, statistics: Moments, columns: Names, method: Method) -> dict[int, LeftOut]:
        pooled, reasons = statistics.pooled(), {}
        for j in (pooled.squares <= pooled.n / RANGE**2).nonzero()[1].tolist():
            if pooled.squares[0, j] or len(set(statistics.mean[statistics.n[:, j] > 0, j])) > 1:
                raise ValueError(
                    f"Column {show(columns[j])} varies by less than 1e-140, which is too little "
                    "to square. Multiply it by a constant."
                )
            if method == "mle" or not self.has_given_prior(columns[j]):
                reasons[j] = CONSTANT if pooled.n[0, j] else NO_VALUES
        return reasons

    def means_given(self, parameters: Parameters, x: Floats) -> Floats:
        return parameters["mu"]

    def constant_value(self, statistics: Moments) -> Array:
        return np.asarray(statistics.pooled().mean[0])

    def plausible_range(self, statistics: Moments) -> tuple[Floats, Floats]:
        return statistics.within(10)

    def class_moments(self, statistics: Moments) -> tuple[Floats, Floats, Floats]:
        n = statistics.n
        return n, statistics.mean, statistics.squares / np.where(n > 0, n, 1)

    def root_mean_square(self, statistics: Moments) -> Floats | None:
        pooled = statistics.pooled()
        return np.sqrt(pooled.squares / pooled.n + pooled.mean**2)[0] if pooled.n.all() else None

    def default_prior(self, statistics: Moments) -> NormalInverseGammaArray:
        """Centred on the pooled mean and variance, with the most probable kappa and alpha."""
        pooled = statistics.pooled()
        spread = moment_kernels.within_variances(
            statistics.n, statistics.squares, pooled.n, pooled.squares
        )
        kappa, alpha = _most_probable_strengths(statistics, pooled.mean, spread)
        return NormalInverseGammaArray(pooled.mean, kappa, alpha, alpha * spread)

    def over_default_priors(
        self, update: Update[Moments, NormalInverseGammaArray]
    ) -> NormalInverseGammaArray:
        moments = update.statistics
        wider = hierarchy.of_normals(moments.n, moments.mean, moments.squares, update.prior)
        pairs = zip(update.posterior.hyperparameters.values(), wider, strict=True)
        return NormalInverseGammaArray(*(np.where(moments.tied, *pair) for pair in pairs))

    def default_prior_by_stratum(self, statistics: Moments) -> NormalInverseGammaArray:
        """Centred on additive means, with a kappa that says how well they hold in all strata."""
        n_classes, n_strata = statistics.shape[0], statistics.shape[1] - 1
        if n_strata < 2:
            return self.default_prior(statistics)
        whole = self.default_prior(statistics.take(np.array([n_strata])))
        # In the column's own units, where precisions can be squared.
        origin, unit = whole.mu.item(), (whole.beta / whole.alpha).item()
        n, squares = statistics.n[:, :-1], statistics.squares[:, :-1] / unit
        mean = np.where(n > 0, statistics.mean[:, :-1] - origin, 0) / np.sqrt(unit)
        spread = additive.variances(n, squares, 1.0)
        centre = additive.means(n, mean, spread)
        gaps = (mean - centre) / np.sqrt(spread)
        cells = Moments(*(each.reshape(-1, 1) for each in (n, gaps, squares / spread)))
        kappa, alpha = _most_probable_strengths(cells, np.zeros((1, 1)), np.ones((1, 1)))
        # A stratum's level comes from its own rows, so the centre is worth no more than they are.
        kappa = 1 / (1 / kappa + 1 / (n.sum(axis=0) + 1))
        strata = origin + centre * np.sqrt(unit), kappa, alpha, alpha * spread * unit
        mu, kappa, alpha, beta = (
            np.hstack([np.broadcast_to(own, n.shape), np.full((n_classes, 1), last.item())])
            for own, last in zip(strata, whole.hyperparameters.values(), strict=True)
        )
        return NormalInverseGammaArray(mu, kappa, alpha, beta)

    def update(
        self, prior: NormalInverseGammaArray, statistics: Moments
    ) -> NormalInverseGammaArray:
        # The prior acts as kappa earlier rows with mean mu and squares 2 beta.
        merged = Moments(prior.kappa, prior.mu, 2 * prior.beta).merge(statistics)
        alpha = prior.alpha + statistics.n / 2
        return NormalInverseGammaArray(merged.mean, merged.n, alpha, merged.squares / 2)

    def log_base_measure(self, statistics: Moments) -> Floats:
        return np.asarray(-statistics.n / 2 * np.log(2 * np.pi))

    def mle(self, statistics: Moments) -> Parameters:
        pooled, seen = statistics.pooled(), statistics.n > 0
        overall = pooled.squares / np.where(pooled.n > 0, pooled.n, np.nan)
        # The margin is for fractional weights, whose sum may exceed ddof by rounding alone.
        n = np.where(statistics.n > self.ddof * (1 + 1e-9), statistics.n - self.ddof, statistics.n)
        variance = np.where(seen, statistics.squares / np.where(seen, n, 1), overall)
        return {
            "mu": np.where(seen, statistics.mean, pooled.mean),
            "variance": np.maximum(variance, LEAST_VARIANCE * overall),
        }

    def information(self, statistics: Moments, estimate: Parameters) -> Floats:
        mu, sd = estimate["mu"], np.sqrt(estimate["variance"])

        def cdf(at: Ints, cuts: Floats) -> Floats:
            return np.asarray(special.ndtr((cuts - mu[:, at, None]) / sd[:, at, None]))

        return information.of_distributions(statistics.n, mu, sd, cdf, discrete=False)

    def likelihood(
        self, statistics: Moments, parameters: Parameters, exponents: Floats
    ) -> Contrasting:
        variance = parameters["variance"]
        constant = -np.log(2 * np.pi * variance) / 2
        return normal_or_t_scorer(
            parameters["mu"], exponents / (2 * variance), exponents * constant, None
        )

    def predictive(
        self, statistics: Moments, posterior: NormalInverseGammaArray, exponents: Floats
    ) -> Contrasting:
        mu, kappa, alpha, beta = map(np.ascontiguousarray, posterior.hyperparameters.values())
        terms = kernels.student_t_terms(kappa, alpha, beta, np.ascontiguousarray(exponents))
        return normal_or_t_scorer(mu, terms[0], terms[1], terms[2])

    def given_row(
        self, update: Update[Moments, NormalInverseGammaArray], n: int, rng: np.random.Generator
    ) -> DrawScorer:
        mu, kappa, alpha, beta = update.posterior.hyperparameters.values()
        terms = given_row.normal_terms(2 * alpha, kappa, update.exponents, n, rng)

        def score(table: Table, joined: Ints, out: Floats) -> None:
            gaps = np.isnan(X := table.numbers())

            def features(k: int) -> given_row.ClassFeatures:
                r = np.where(gaps, 0, np.square((X - mu[k]) / np.sqrt(2 * beta[k])))
                return given_row.normal_features(r, 2 * alpha[k], kappa[k], update.exponents)

            terms.add_dense(features, gaps, joined, out)

        return score

    def leave_one_out(self, update: Update[Moments, NormalInverseGammaArray]) -> LooScorer:
        in_full, held_out = self.scorer(update), _HeldOut(self, update)

        def score(table: Table, labels: Ints, removed: Floats) -> Floats:
            table = held_out.usable(table, removed)
            own = held_out.terms(table.numbers(), labels, removed, by_column=False)[:, 0]
            return with_own_class(in_full, table, labels, own, len(held_out.posterior))

        return score

    def leave_one_out_by_column(
        self, update: Update[Moments, NormalInverseGammaArray]
    ) -> LooScorer:
        held_out = _HeldOut(self, update)

        def score(table: Table, labels: Ints, removed: Floats) -> Floats:
            X, classes = held_out.usable(table, removed).numbers(), range(len(held_out.posterior))
            each = ((np.full_like(labels, k), removed * (labels == k)) for k in classes)
            return np.stack([held_out.terms(X, *leaving) for leaving in each], axis=1)

        return score


class _HeldOut:
    """Scores each row under one class, from which some weight of it has been taken."""

    def __init__(self, family: Gaussian, update: Update[Moments, NormalInverseGammaArray]) -> None:
        statistics, self.pooled = update.statistics, update.statistics.pooled()
        flat = NormalInverseGammaArray.over(statistics.simplexes, *NormalInverseGammaArray.flat)
        posterior = family.update(flat, statistics) if update.is_mle else update.posterior
        self.posterior = np.ascontiguousarray(np.stack([*posterior.hyperparameters.values()], 1))
        n, mean = self.pooled.n[0], self.pooled.mean[0]
        overall = self.pooled.squares[0] / np.maximum(n, 1e-300)
        least = LEAST_VARIANCE * overall if update.is_mle else 0.0
        self.by_column = np.stack(np.broadcast_arrays(update.exponents, least, mean, overall, n))
        self.rule = {"posterior": loo.PREDICTIVE, "mean": loo.MEAN}.get(update.method, loo.MODE)
        self.ddof = float(family.ddof if update.is_mle else 0)
        self.is_fragile = update.is_mle and ((statistics.squares > 0).sum(axis=0) <= 1).any()

    def usable(self, table: Table, removed: Floats) -> Table:
        """Without the cells whose column is constant once they have left, and so left out."""
        if not self.is_fragile:
            return table
        X, w, pooled = table.numbers(), removed[:, None], self.pooled
        lost = w * pooled.n * (X - pooled.mean) ** 2
        was_all = lost >= (1 - 1e-12) * pooled.squares * (pooled.n - w)
        return ArrayTable(np.where(was_all, np.nan, X), table.names)

    def terms(self, X: Array, labels: Ints, removed: Floats, by_column: bool = True) -> Floats:
        out = np.empty((len(X), X.shape[1] if by_column else 1))
        model = self.posterior, self.by_column, self.rule, self.ddof
        loo.own_gaussian(X, labels, removed, *model, out)
        return out


def _most_probable_strengths(
    statistics: Moments, centre: Floats, spread: Floats
) -> tuple[Floats, Floats]:
    """Each column's kappa and alpha, for a prior with this centre and this beta / alpha."""
    n, mean, squares = map(
        np.ascontiguousarray, (statistics.n, statistics.mean, statistics.squares)
    )
    best = kernels.best_kappa_alpha(
        n, mean, squares, centre, spread, _KAPPAS, _ALPHAS, _LOG_HYPERPRIOR
    )
    if np.count_nonzero(statistics.squares) < statistics.squares.size:
        best[1] = np.where(statistics.tied, np.maximum(best[1], 8), best[1])
    return best[:1], best[1:]
