"""The normal-inverse-Wishart distribution over arrays: a covariance for each class, or one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy import special, stats

from bayesnb import priors
from bayesnb.arrays import Bools, Floats, Ints, Parameters, Tensor
from bayesnb.conjugates import Conjugate, Dims, NormalInverseGammaArray, ratio
from bayesnb.deferred import pm, pt
from bayesnb.families import bartlett
from bayesnb.families.ellipsoids import cholesky, log_determinant
from bayesnb.families.scatter import Complete, diagonals, outer, transposed
from bayesnb.families.wishart_entry import wishart_entry
from bayesnb.kernels.threads import one_blas_thread


@dataclass(frozen=True, eq=False)
class NormalInverseWishartArray(Conjugate):
    """`scale` is (classes or 1, entries, entries). `kappa` and `nu` are the same for all entries.

    A learned prior's scale may hold `pooling` times the scatter within the classes. That is the
    scatter of the training rows, of weight `pooled_rows`, and leave-one-out takes a row out of it.
    """

    plain = priors.NormalInverseWishart
    #: As for one column. `over` lowers nu by one for each further column.
    flat = (0.0, 0.0, -3.0, 0.0)
    #: Whether the classes have one covariance between them.
    is_shared: ClassVar[bool] = False

    mu: Floats
    kappa: Floats
    nu: Floats
    scale: Floats
    pooling: float = 0.0
    pooled_rows: float = 0.0

    @classmethod
    def over(cls, starts: Ints, *hyperparameters: Floats | float) -> Self:
        d, scale = int(starts[-1]), np.asarray(hyperparameters[3], float)
        mu, kappa, nu = (np.atleast_2d(np.asarray(value, float)) for value in hyperparameters[:3])
        scale = (scale * np.eye(d) if scale.ndim < 2 else scale).reshape(-1, d, d)
        if ((kappa > 0) & (nu <= d - 1)).any():
            raise ValueError(
                f"NormalInverseWishart's nu must be above {d - 1} for {d} columns, but it is "
                f"{nu.min():g}. With nu={d + 2}, scale is the mean of the covariance."
            )
        if cls.is_shared and ((scale != scale[0]).any() or np.ptp(nu)):
            raise ValueError(
                "The classes share one covariance, so their priors need the same nu and scale. "
                'Make them equal, or use covariance="separate".'
            )
        return cls(mu, kappa[:, :1], np.where(nu < 0, -d - 2.0, nu)[:, :1], scale)

    @property
    def size(self) -> int:
        return int(self.scale.shape[-1])

    @property
    def of_covariances(self) -> tuple[Floats, Floats]:
        """nu and scale, once for each covariance."""
        n = 1 if self.is_shared else self.n_classes
        nu = np.broadcast_to(self.nu[:n, 0], n)
        return nu, np.broadcast_to(self.scale[:n], (n, self.size, self.size))

    def by_class(self, matrices: Floats) -> Floats:
        """(..., covariances, entries, entries) as a view with one matrix for each class."""
        shape = (*matrices.shape[:-3], self.n_classes, self.size, self.size)
        return np.broadcast_to(matrices, shape)

    def scatter_of(self, rows: Complete) -> Floats:
        """What each class adds to the scale: its scatter, and its mean's distance from `mu`."""
        kappa = self.kappa[:, 0]
        weight = kappa * rows.n / np.maximum(kappa + rows.n, 1e-300)
        return rows.squares + outer(np.sqrt(weight)[:, None] * (rows.mean - self.mu))

    def after(self, rows: Complete) -> Self:
        n, scatter = rows.n[:, None], self.scatter_of(rows)
        kappa = self.kappa[:, :1] + n
        mu = self.mu + n / np.where(kappa > 0, kappa, 1) * (rows.mean - self.mu)
        if not self.is_shared:
            return type(self)(mu, kappa, self.nu[:, :1] + n, self.scale + scatter)
        # Under a flat prior, each mean costs a degree of freedom.
        nu = self.nu[:1, :1] + n.sum() - (len(n) - 1) * self.is_flat()
        return type(self)(mu, kappa, nu, self.scale[:1] + scatter.sum(axis=0))

    def take(self, entries: Ints, starts: Ints) -> Self:
        mu = self.mu[:, entries] if self.mu.shape[1] > 1 else self.mu
        nu, scale = self.nu[:, :1] - (self.size - len(entries)), self.scale[:, entries]
        return replace(self, mu=mu, kappa=self.kappa[:, :1], nu=nu, scale=scale[..., entries])

    def scaled(self, factor: float) -> Self:
        # The weight is what nu has beyond the least that gives a mean, or else a density.
        least = np.where(self.nu > self.size + 1, self.size + 1, self.size - 1)
        nu = least + factor * (self.nu - least)
        return replace(super().scaled(factor), nu=nu, pooling=factor * self.pooling)

    def with_margins(self, margins: NormalInverseGammaArray) -> Self:
        """With each column's mean and mean precision from `margins`, and their average weight."""
        kappa, alpha = (
            1 / (1 / v).mean(axis=1, keepdims=True) for v in (margins.kappa, margins.alpha)
        )
        stretch = np.sqrt(2 * alpha * margins.beta / margins.alpha / diagonals(self.scale))
        return type(self)(margins.mu, kappa, 2 * alpha + self.size - 1, self.scale * outer(stretch))

    def is_flat(self) -> bool:
        return bool((self.kappa == 0).all() and (self.nu < 0).all())

    def improper(self) -> Bools:
        lacks_rows = (self.kappa <= 0) | (self.nu <= self.size - 1)
        return np.asarray(lacks_rows | (diagonals(self.scale) <= 0))

    def divisor(self, nu: Floats, of_mode: bool) -> Floats:
        """What divides the scale to give the covariance at the joint mode, or its mean."""
        if of_mode:
            return nu + self.size + 1 + (self.n_classes if self.is_shared else 1)
        # Where the covariance has no finite mean, it is the inverse of the mean precision.
        return np.where(nu > self.size + 1, nu - self.size - 1, nu)

    def _point(self, of_mode: bool) -> tuple[Floats, Floats]:
        nu, scale = self.of_covariances
        return self.mu, self.by_class(ratio(scale, self.divisor(nu, of_mode)[:, None, None]))

    def mode(self) -> tuple[Floats, Floats]:
        return self._point(of_mode=True)

    def mean(self) -> tuple[Floats, Floats]:
        return self._point(of_mode=False)

    def strengths(self) -> tuple[Floats, Floats]:
        return self.kappa, (self.nu - self.size + 1)[..., None]

    def marginals(self) -> tuple[Any, Any]:
        freedom = self.nu - self.size + 1
        spread = np.sqrt(diagonals(self.scale) / (freedom * self.kappa))
        unit = outer(np.sqrt(diagonals(self.scale)))
        r = np.where(np.eye(self.size), 1, np.clip(self.scale / unit, -1, 1))
        return stats.t(freedom, self.mu, spread), wishart_entry(freedom[..., None], r, scale=unit)

    def log_profile(self, parameter: int, at: tuple[int, int], x: Floats) -> Floats | None:
        mean, n, rows, squares = self.mu[at], self.kappa[at], self.nu[at], self.scale[*at, at[1]]
        if parameter or not n > 0:
            return None
        return np.asarray(-rows / 2 * np.log(squares + n * (x - mean) ** 2))

    @one_blas_thread()
    def draw(self, n: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        factor = bartlett.draw_factors(*self.of_covariances, n, rng)
        noise = (factor @ rng.standard_normal((n, self.n_classes, self.size, 1)))[..., 0]
        return self.mu + noise / np.sqrt(self.kappa), self.by_class(factor @ transposed(factor))

    def side_by_side(self, hyperparameters: Parameters) -> NormalInverseWishartArray:
        # Classes that share a covariance have the predictive of classes that each have its law.
        pairs = hyperparameters["mu"].shape[:2]
        each = {k: np.broadcast_to(v, pairs + v.shape[2:]) for k, v in hyperparameters.items()}
        mu, kappa, nu, scale = (v.reshape(-1, *v.shape[2:]) for v in each.values())
        return NormalInverseWishartArray(mu, kappa, nu, scale)

    @one_blas_thread()
    def _log_wishart_normaliser(self) -> Floats:
        (nu, scale), d = self.of_covariances, self.size
        of_scale = nu / 2 * (d * np.log(2) - log_determinant(cholesky(scale)))
        return np.asarray(special.multigammaln(nu / 2, d) + of_scale)

    def log_normaliser(self) -> Floats:
        wishart, d = self._log_wishart_normaliser(), self.size
        share = 1 / self.n_classes if self.is_shared else 1
        return np.asarray(share * wishart[:, None] + d / 2 * np.log(2 * np.pi / self.kappa[:, :1]))

    @one_blas_thread()
    def log_density(self, values: Sequence[Floats]) -> tuple[Floats, Floats]:
        (nu, scale), d, kappa = self.of_covariances, self.size, self.kappa[:, 0]
        gap, covariances = values[0] - self.mu, values[1][:, : len(nu)]
        precisions, log_det = np.linalg.inv(covariances), np.linalg.slogdet(covariances)[1]
        distances = (gap * (precisions @ gap[..., None])[..., 0]).sum(axis=-1)
        of_mu = -(d * np.log(2 * np.pi / kappa) + log_det + kappa * distances) / 2
        kernel = -((nu + d + 1) * log_det + (precisions * scale).sum(axis=(-2, -1))) / 2
        return of_mu, kernel - self._log_wishart_normaliser()

    def declare(self, names: Sequence[str], dims: Sequence[Dims]) -> tuple[Any, Any]:
        matrices = bartlett.declare(names[1], *self.of_covariances, self.is_flat())
        by_class = pt.broadcast_to(matrices, self.scale.shape)
        covariance = pm.Deterministic(names[1], by_class, dims=dims[1])
        if self.is_flat():
            return pm.Flat(names[0], dims=dims[0]), covariance
        of_mean = covariance / self.kappa[:, :1, None]
        return pm.MvNormal(names[0], self.mu, of_mean, dims=dims[0]), covariance

    def log_jacobian(self, names: Sequence[str]) -> Tensor:
        return bartlett.log_jacobian(names[1])

    def variables_at(self, names: Sequence[str], values: Sequence[Floats]) -> Parameters:
        scale = self.of_covariances[1]
        return bartlett.variables_at(names[1], values[1][: len(scale)], scale, self.is_flat())


@dataclass(frozen=True, eq=False)
class SharedNormalInverseWishartArray(NormalInverseWishartArray):
    is_shared = True
