"""The multivariate Gaussian family."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Literal, get_args

import numpy as np

from bayesnb.arrays import Array, Bools, Floats, Ints, Names, Parameters, Tensor
from bayesnb.checks import MAX_TABLE, check_choice, check_size
from bayesnb.data.table import Table
from bayesnb.deferred import pm, pt
from bayesnb.families import shrinkage, stated, wishart_given_row
from bayesnb.families.base import LeftOut, Support
from bayesnb.families.conjugate import ConjugateFamily
from bayesnb.families.curves import refuse_extreme
from bayesnb.families.downdates import LeaveOneOut, WishartUpdate
from bayesnb.families.ellipsoids import (
    Ellipsoids,
    cholesky,
    conditionals,
    inverse_of_lower,
    log_normal,
    log_student,
)
from bayesnb.families.gaussian import Gaussian
from bayesnb.families.given_row import DrawScorer
from bayesnb.families.moments import RANGE
from bayesnb.families.scatter import Scatter, diagonals, outer
from bayesnb.families.scoring import UNTEMPERED, LooScorer, Scorer
from bayesnb.families.update import Method, Update
from bayesnb.families.wishart import NormalInverseWishartArray, SharedNormalInverseWishartArray
from bayesnb.kernels.threads import one_blas_thread
from bayesnb.priors import FittedPriors

type Covariance = Literal["pooled", "shared", "separate"]

#: Beyond this squared distance, rounding hides the differences between classes of equal covariance.
_FARTHEST = 1e24


@dataclass(frozen=True, repr=False)
class MultivariateGaussian(ConjugateFamily[Scatter, NormalInverseWishartArray]):
    """Measurements that vary together within a class, declared for a tuple of columns.

        covariance[label] ~ InverseWishart(nu, scale)
        mu[label]         ~ MvNormal(mu, covariance[label] / kappa)
        x[row]            ~ MvNormal(mu[label[row]], covariance[label[row]])

    After n rows of mean m and scatter matrix S about it, the posterior is of the same form:

        kappa' = kappa + n    mu'    = (kappa mu + n m) / kappa'
        nu'    = nu + n       scale' = scale + S + (kappa n / kappa') (m - mu)(m - mu)^T

    For d columns, the predictive is the multivariate t with nu' - d + 1 degrees of freedom, centre
    mu' and shape scale' (1 + 1 / kappa') / (nu' - d + 1).

    A missing cell is marginalised when predicting. In training, each correlation comes from the
    rows that have both its columns, so with gaps the posterior is an approximation.

    Parameters
    ----------
    prior : NormalInverseWishart, "flat" or mapping, optional
        A mapping gives each class label its own prior. The default is learned from the data and
        ignores the columns' units and origins.
    covariance : {"pooled", "shared", "separate"}, default "pooled"
        "shared" is one covariance for all classes, as in linear discriminant analysis. The others
        have one for each class, as in quadratic discriminant analysis, and differ in the default
        prior: "separate" shrinks each towards a diagonal, and "pooled" towards the shared one.
    """

    joint = multivariate = True
    parameters: ClassVar[Mapping[str, Support]] = {"mu": "real", "covariance": "real"}

    covariance: Covariance = "pooled"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("covariance", self.covariance, get_args(Covariance.__value__))
        if not (isinstance(self.prior, FittedPriors) or stated.is_conjugate(self.prior)):
            raise ValueError(
                "MultivariateGaussian takes a NormalInverseWishart as its prior, and no Prior. "
                "For another, give Custom a function that returns pm.MvNormal.dist(...)."
            )

    @property
    def conjugate(self) -> type[NormalInverseWishartArray]:  # type: ignore[override]
        is_shared = self.covariance == "shared"
        return SharedNormalInverseWishartArray if is_shared else NormalInverseWishartArray

    @property
    def dims(self) -> dict[str, tuple[str, ...]]:
        return {"mu": ("label", "feature"), "covariance": ("label", "feature", "other_feature")}

    def other_coords(self, statistics: Scatter, columns: Names) -> dict[str, Sequence[Any]]:
        return {"other_feature": statistics.layout(columns).short_names}

    def size_of_draw(self, n_classes: int, n_entries: int) -> int:
        return n_entries * (n_classes + n_entries * (1 if self.conjugate.is_shared else n_classes))

    def distribution(
        self,
        statistics: Scatter,
        parameters: Mapping[str, Tensor],
        label: Ints,
        feature: Ints,
        x: Floats,
    ) -> Tensor:
        mu, covariance = parameters["mu"][label], parameters["covariance"]
        if self.conjugate.is_shared and not np.isnan(x).any():
            return pm.MvNormal.dist(mu, covariance[0])
        remedy = "Call to_pymc() without rows for the same posterior, from the statistics."
        check_size(x.size * x.shape[1], "A covariance for each row", remedy, MAX_TABLE)
        return pm.MvNormal.dist(mu, covariance[label])

    def log_likelihood(self, statistics: Scatter, parameters: Mapping[str, Tensor]) -> Tensor:
        rows, d = statistics.completed(), statistics.shape[1]
        gap = rows.mean - parameters["mu"]
        squares = rows.squares + rows.n[:, None, None] * outer(gap)
        factor = pt.linalg.cholesky(parameters["covariance"], lower=True)
        inverse = pt.linalg.solve_triangular(factor, np.eye(d), lower=True, b_ndim=2)
        log_det = 2 * pt.log((factor * np.eye(d)).sum(axis=2)).sum(axis=1)
        distances = (pt.matmul(inverse, squares) * inverse).sum(axis=(1, 2))
        return -(rows.n * (d * np.log(2 * np.pi) + log_det) + distances)[:, None] / 2

    def sample(
        self,
        statistics: Scatter,
        parameters: Parameters,
        rng: np.random.Generator,
        like: Floats | None,
    ) -> Array:
        return self.simulate(statistics, parameters, np.arange(len(parameters["mu"])), rng, like)

    def simulate(
        self,
        statistics: Scatter,
        parameters: Parameters,
        labels: Ints,
        rng: np.random.Generator,
        like: Floats | None,
    ) -> Array:
        # Class by class, since a matrix for each row would not fit in memory.
        x = rng.standard_normal((len(labels), parameters["mu"].shape[1]))
        for k in np.unique(labels).tolist():
            rows = labels == k
            x[rows] = parameters["mu"][k] + x[rows] @ cholesky(parameters["covariance"][k]).T
        return x

    def summarise(self, table: Table, labels: Ints, weights: Floats, n_classes: int) -> Scatter:
        X = table.numbers()
        if float(np.fmax.reduce(np.abs(X), axis=None, initial=0)) >= RANGE:
            refuse_extreme(table, np.abs(X), type(self).__name__)
        return Scatter.of_rows(X, labels, weights, n_classes)

    def left_out(self, statistics: Scatter, columns: Names, method: Method) -> dict[int, LeftOut]:
        # A given prior is over all the columns, so it keeps them under every method.
        kept_by = "posterior" if self.has_given_prior(columns[0]) else method
        return Gaussian(self.prior).left_out(statistics.moments, columns, kept_by)

    def collapsed(self, statistics: Scatter) -> Bools:
        return shrinkage.room_above_floors(statistics, self.conjugate.is_shared) <= 1

    def count_parameters(self, statistics: Scatter) -> int:
        n_classes, d = statistics.shape
        return n_classes * d + (1 if self.conjugate.is_shared else n_classes) * d * (d + 1) // 2

    @one_blas_thread()
    def means_given(self, parameters: Parameters, x: Floats) -> Floats:
        mu, covariance = parameters["mu"], parameters["covariance"]
        sd = np.sqrt(diagonals(covariance))
        correlations, means = covariance / outer(sd), np.empty((len(x), *mu.shape))
        patterns, pattern_of = np.unique(~np.isnan(x), axis=0, return_inverse=True)
        for pattern, known in enumerate(patterns):
            rows, across = np.flatnonzero(pattern_of.ravel() == pattern), correlations[:, known]
            slopes = np.linalg.solve(across[:, :, known], across)
            scores = ((x[rows, None] - mu) / sd)[:, :, known]
            means[rows] = mu + sd * np.einsum("iko,koj->ikj", scores, slopes)
        return means

    def constant_value(self, statistics: Scatter) -> Array:
        return Gaussian().constant_value(statistics.moments)

    def plausible_range(self, statistics: Scatter) -> tuple[Floats, Floats]:
        return Gaussian().plausible_range(statistics.moments)

    def class_moments(self, statistics: Scatter) -> tuple[Floats, Floats, Floats]:
        return Gaussian().class_moments(statistics.moments)

    def root_mean_square(self, statistics: Scatter) -> Floats | None:
        return Gaussian().root_mean_square(statistics.moments)

    def default_prior(self, statistics: Scatter) -> NormalInverseWishartArray:
        return shrinkage.learned_prior(self.conjugate, statistics, self.covariance == "pooled")

    def over_default_priors(self, update: WishartUpdate) -> NormalInverseWishartArray:
        """The same correlations, with the variances that each column would have on its own."""
        posterior = update.posterior
        moments, family = update.statistics.moments, Gaussian()
        if not moments.pooled().squares.all():
            return posterior
        if posterior.is_shared:  # every row tells of it, so the prior need only stay out of the way
            return self.update(update.prior.scaled(1 / 16), update.statistics)
        prior = family.default_prior(moments)
        alone = Update(
            moments, prior, partial(family.update, prior, moments), "posterior", UNTEMPERED
        )
        return posterior.with_margins(family.over_default_priors(alone))

    def update(
        self, prior: NormalInverseWishartArray, statistics: Scatter
    ) -> NormalInverseWishartArray:
        return prior.after(statistics.completed())

    def log_base_measure(self, statistics: Scatter) -> Floats:
        rows = statistics.moments.n.max(axis=1, keepdims=True)
        return np.asarray(-rows * statistics.shape[1] / 2 * np.log(2 * np.pi))

    def log_evidence(self, prior: NormalInverseWishartArray, statistics: Scatter) -> Floats:
        n_classes, d = statistics.shape
        if n_classes == 1:  # which has nothing to share, under each class's prior in turn
            prior = NormalInverseWishartArray(prior.mu, prior.kappa, prior.nu, prior.scale)
        prior = prior.broadcast((max(n_classes, prior.n_classes), d))
        evidence = super().log_evidence(prior, statistics)
        if statistics.has_gaps:
            # Each cell that the statistics were completed with gives back what one usually costs.
            n, covariances = statistics.moments.n, self.update(prior, statistics).mean()[1]
            precisions = (inverse_of_lower(cholesky(covariances)) ** 2).sum(axis=1)
            absent = n.max(axis=1, keepdims=True) - n
            evidence += (absent * np.log(2 * np.pi * np.e / precisions)).sum(axis=1)[:, None] / 2
        return evidence

    def evidence_apart_and_pooled(
        self, statistics: Scatter, prior: NormalInverseWishartArray | None
    ) -> tuple[Floats, Floats]:
        if prior is None:
            pooled = statistics.pooled()
            mu, covariance = self.update(self.default_prior(pooled), pooled).mean()
            prior = self.conjugate.over(pooled.simplexes, mu, 1, mu.size + 2, covariance)
        return super().evidence_apart_and_pooled(statistics, prior)

    def mle(self, statistics: Scatter) -> Parameters:
        mu, covariances = shrinkage.maximum_likelihood(statistics, self.conjugate.is_shared)
        return {"mu": mu, "covariance": np.broadcast_to(covariances, statistics.squares.shape)}

    def likelihood(self, statistics: Scatter, parameters: Parameters, exponents: Floats) -> Scorer:
        one_draw = {name: parameters[name][None] for name in self.parameters}
        return self.likelihood_of_draws(statistics, one_draw, exponents)

    def likelihood_of_draws(
        self, statistics: Scatter, draws: Parameters, exponents: Floats
    ) -> Scorer:
        covariances, d = draws["covariance"], draws["mu"].shape[-1]
        if covariances.strides[1] == 0 or (covariances == covariances[:, :1]).all():
            covariances = covariances[:, :1]
        shapes = Ellipsoids.of(draws["mu"].reshape(-1, d), covariances.reshape(-1, d, d))
        farthest = _FARTHEST if covariances.shape[1] == 1 else np.inf
        return _scorer(shapes, partial(log_normal, divisor=np.ones(1)), exponents, farthest)

    def predictive(
        self, statistics: Scatter, posterior: NormalInverseWishartArray, exponents: Floats
    ) -> Scorer:
        nu, scale = posterior.of_covariances
        freedom, kappa = nu - posterior.size + 1, posterior.kappa[:, 0]
        shapes = Ellipsoids.of(posterior.mu, scale)
        return _scorer(shapes, partial(log_student, freedom=freedom, kappa=kappa), exponents)

    def by_chain_rule(self, update: WishartUpdate, X: Floats) -> Floats:
        if update.method == "posterior":
            (nu, matrices), centres = update.posterior.of_covariances, update.posterior.mu
            freedom, kappa = nu - update.posterior.size + 1, update.posterior.kappa[:, 0]
            density = partial(log_student, freedom=freedom, kappa=kappa)
        else:
            estimate = self.estimate(update)
            centres, matrices = estimate["mu"], estimate["covariance"]
            density = partial(log_normal, divisor=np.ones(1))
        terms = conditionals(X, centres, matrices, density)
        backwards = X[:, ::-1], centres[:, ::-1], matrices[:, ::-1, ::-1]
        terms += conditionals(*backwards, density)[:, ::-1]
        terms *= update.exponents / 2
        return terms

    def given_row(self, update: WishartUpdate, n: int, rng: np.random.Generator) -> DrawScorer:
        draw = (
            wishart_given_row.shared if update.posterior.is_shared else wishart_given_row.separate
        )
        return draw(update.posterior, float(update.exponents[0]), n, rng)

    def leave_one_out(self, update: WishartUpdate) -> LooScorer:
        return LeaveOneOut(update, self.scorer)


def _scorer(
    shapes: Ellipsoids,
    log_density: Callable[[Floats, Floats, Any], Floats],
    exponents: Floats,
    farthest: float = np.inf,
) -> Scorer:
    def score(table: Table, out: Floats) -> None:
        X = table.numbers()
        with np.errstate(over="ignore", invalid="ignore"):
            distances, log_det, sizes = shapes.measure(X)
            if not distances.max(initial=0) < farthest:
                refuse_extreme(table, np.abs(shapes.standardised(X)), "MultivariateGaussian")
        out += exponents * log_density(distances, log_det, sizes)

    return score
