"""Leave-one-out for the multivariate Gaussian: a row takes a matrix of rank one from a scatter."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from bayesnb.arrays import Bools, Floats, Ints
from bayesnb.data.table import ArrayTable, Table
from bayesnb.families import shrinkage
from bayesnb.families.ellipsoids import (
    Ellipsoids,
    distances_between,
    log_normal,
    log_student,
    squared_norms,
)
from bayesnb.families.scatter import Scatter, transposed
from bayesnb.families.scoring import UNTEMPERED, Scorer, scores_of, tempered
from bayesnb.families.update import Update
from bayesnb.families.wishart import NormalInverseWishartArray
from bayesnb.kernels.threads import one_blas_thread

type WishartUpdate = Update[Scatter, NormalInverseWishartArray]

#: A row that leaves less than this share of a determinant is refitted: the update loses digits.
_LEAST_SHARE = 1e-6


class LeaveOneOut:
    """A `LooScorer`, by Sherman and Morrison's formula. Where there are gaps, or the MLE's floor
    matters, the row leaves the statistics instead, and `scorer` scores it from what remains."""

    @one_blas_thread()
    def __init__(self, update: WishartUpdate, scorer: Callable[[WishartUpdate], Scorer]) -> None:
        self.update, self.scorer, statistics = update, scorer, update.statistics
        self.rows, self.state, prior = statistics.completed(), update.posterior, update.prior
        # A prior that was learned from other rows holds nothing of these.
        is_own = np.isclose(prior.pooled_rows, self.rows.n.sum(), rtol=1e-12, atol=0)
        self.pooling = prior.pooling if is_own and not update.is_mle else 0.0
        self.least_share = _LEAST_SHARE
        if update.is_mle:
            self.state = prior.over(statistics.simplexes, 0, 0, 0, 0).after(self.rows)
            room = shrinkage.room_above_floors(statistics, prior.is_shared).min()
            self.least_share = max(_LEAST_SHARE, 2 / max(float(room), 1))

    @one_blas_thread()
    def __call__(self, table: Table, labels: Ints, removed: Floats) -> Floats:
        X = table.numbers()
        scores: Floats
        if self.update.statistics.has_gaps or self.least_share >= 1:
            scores, sound = np.empty((len(X), len(self.rows.n))), np.zeros(len(X), bool)
        else:
            with np.errstate(divide="ignore", invalid="ignore"):
                scores, sound = self._downdated(X, labels, removed)
        for i in np.flatnonzero(~sound).tolist():
            scores[i] = self._refitted(X[i].astype(float), labels[i], removed[i])
        return tempered(scores, self.update.exponents)

    @cached_property
    def _shapes(self) -> Ellipsoids:
        return Ellipsoids.of(self.state.mu, self.state.of_covariances[1])

    def _downdated(self, X: Floats, labels: Ints, removed: Floats) -> tuple[Floats, Bools]:
        """The scores, and the rows for which they hold."""
        state, shapes, d = self.state, self._shapes, X.shape[1]
        kappa, nu = state.kappa[:, 0], state.of_covariances[0]
        own, w = labels[:, None] == np.arange(len(kappa)), removed[:, None]
        # Without the row, its class's mean is `stretch` times as far from it.
        stretch = kappa[labels, None] / (kappa[labels, None] - w)
        distance, along, lengths = self._products(shapes.standardised(X), labels)
        distance = np.where(own, stretch**2 * lengths, distance)
        along = np.where(own, stretch * lengths, along)
        lost = w * stretch * (1 if state.is_shared else self.pooling + own)
        share = 1 - lost * lengths
        distance += lost * along**2 / share
        log_det = shapes.log_det + np.log(share)

        def log_density(at: Bools | slice, nu: Floats, kappa: Floats) -> Floats:
            parts = distance[at], np.broadcast_to(log_det, own.shape)[at], d
            if self.update.method == "posterior":
                return log_student(*parts, np.where(nu > d - 1, nu - d + 1, np.nan), kappa)
            is_map = self.update.method == "map"
            return log_normal(*parts, nu if self.update.is_mle else state.divisor(nu, is_map))

        # Gamma functions are slow, so equal weights share theirs.
        fewer = w if np.ptp(removed) else w[:1]
        scores = log_density(slice(None), nu - fewer if state.is_shared else nu, kappa)
        own_nu = nu - fewer[:, 0] if state.is_shared else nu[labels] - removed
        scores[own] = log_density(own, own_nu, kappa[labels] - removed)
        sound = (share > self.least_share) & np.isfinite(scores)
        return scores, sound.all(axis=1) & (kappa[labels] - removed > _LEAST_SHARE * removed)

    def _products(self, Z: Floats, labels: Ints) -> tuple[Floats, Floats, Floats]:
        """u'u, u'r and r'r under each class's inverse scale, where u is a row less the class's
        mean, and r is the row less the mean of its own class."""
        shapes, n_classes = self._shapes, len(self.rows.n)
        if self.state.is_shared:
            _, (rows,), (centres,) = next(shapes.whitened(Z))
            residuals = rows - centres[labels]
            along = np.einsum("ij,ij->i", rows, residuals)[:, None] - residuals @ centres.T
            return distances_between(rows, centres), along, squared_norms(residuals)[:, None]
        found, means = np.empty((3, n_classes, len(Z))), shapes.centres[:, 0]
        for k, whitener in enumerate(transposed(shapes.whiteners)):
            rows, centres = Z @ whitener, means @ whitener
            residuals = rows - centres[labels]
            rows -= centres[k]
            along = np.einsum("ij,ij->i", rows, residuals)
            found[:, k] = squared_norms(rows), along, squared_norms(residuals)
        return found[0].T, found[1].T, found[2].T

    def _refitted(self, x: Floats, label: int, removed: float) -> Floats:
        update, prior, n_classes = self.update, self.update.prior, len(self.rows.n)
        statistics = update.statistics.without(x, label, removed)
        if update.is_mle:  # a column that only this row varies is left out with it
            before, after = (shrinkage.overall(s)[1] for s in (update.statistics, statistics))
            x, posterior = np.where(after > 1e-12 * before, x, np.nan), update.posterior
        else:
            rows = statistics.completed()
            if self.pooling:
                change = (prior.scatter_of(rows) - prior.scatter_of(self.rows)).sum(axis=0)
                prior = replace(prior, scale=prior.scale + self.pooling * change)
            if (posterior := prior.after(rows)).improper().any():
                return np.full(n_classes, np.nan)
        score = self.scorer(Update(statistics, prior, lambda: posterior, update.method, UNTEMPERED))
        return np.asarray(scores_of(score, ArrayTable(x[None]), n_classes)[0])
