"""Multivariate normal and Student-t log densities, with missing cells marginalised."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import special
from scipy.linalg import lapack

from bayesnb.arrays import Bools, Floats, Ints
from bayesnb.families.scatter import diagonals, transposed
from bayesnb.kernels.threads import chunks, one_blas_thread

#: Numbers in a working array.
_CELLS = 2**19


def cholesky(matrices: Floats) -> Floats:
    try:
        return np.asarray(np.linalg.cholesky(matrices))
    except np.linalg.LinAlgError:
        raise ValueError(
            "A covariance of MultivariateGaussian is singular: some columns determine another, "
            "and the prior is too weak to make up for it. Use the default prior, or a larger nu "
            "and scale."
        ) from None


def inverse_of_lower(factors: Floats) -> Floats:
    stack = factors.reshape(-1, *factors.shape[-2:])
    inverses = np.empty(stack.shape)
    for factor, inverse in zip(stack, inverses, strict=True):
        inverse.T[:] = lapack.dtrtri(factor.T)[0]
    return inverses.reshape(factors.shape)


def log_determinant(factors: Floats) -> Floats:
    """Of the matrices that have these Cholesky factors."""
    return np.asarray(2 * np.log(diagonals(factors)).sum(axis=-1))


def squared_norms(vectors: Floats) -> Floats:
    return np.asarray(np.einsum("...i,...i->...", vectors, vectors))


def log_normal(distance: Floats, log_det: Floats, size: Ints | int, divisor: Floats) -> Floats:
    """Of covariance S / divisor, from the squared distance under S and its log determinant."""
    return np.asarray(-(size * np.log(2 * np.pi / divisor) + log_det + distance * divisor) / 2)


def log_student(
    distance: Floats, log_det: Floats, size: Ints | int, freedom: Floats, kappa: Floats
) -> Floats:
    """As `log_normal`, for Student's t of shape S (1 + 1 / kappa) / freedom."""
    width, power = 1 + 1 / kappa, (freedom + size) / 2
    constant = special.gammaln(power) - special.gammaln(freedom / 2)
    constant = constant - size / 2 * np.log(np.pi * width)
    return np.asarray(constant - log_det / 2 - power * np.log1p(distance / width))


@one_blas_thread()
def conditionals(
    X: Floats, centres: Floats, matrices: Floats, log_density: Callable[[Any, Any, Any], Floats]
) -> Floats:
    """Each cell's log density given the cells before it, as (rows, columns, centres). A gap has 0.

    The leading corner of a Cholesky factor is the factor of that corner of the matrix, so one
    factor serves every run of leading columns. There is one matrix, or one for each centre.
    """
    found, present = np.zeros((*X.shape, len(centres))), ~np.isnan(X)
    alike: dict[bytes, list[int]] = {}
    for row, pattern in enumerate(np.packbits(present, axis=1)):
        alike.setdefault(pattern.tobytes(), []).append(row)
    for rows in map(np.array, alike.values()):
        if not len(at := np.flatnonzero(present[rows[0]])):
            continue
        factors = cholesky(matrices[:, at[:, None], at])
        whiteners, sizes = transposed(inverse_of_lower(factors)), np.arange(1, len(at) + 1)
        log_det = 2 * np.log(diagonals(factors)).cumsum(axis=1).T
        for part in chunks(len(rows), len(at) * len(centres), _CELLS):
            cells = rows[part, None], at
            white = (X[cells] - centres[:, None, at]) @ whiteners
            distances = (white**2).cumsum(axis=2).transpose(1, 2, 0)
            so_far = log_density(distances, log_det, sizes[:, None])
            so_far[:, 1:] -= so_far[:, :-1].copy()
            found[cells] = so_far
    return found


@dataclass(frozen=True, eq=False)
class Ellipsoids:
    """Matrices, each factored once for all its centres, in units of `unit` from `origin`.

    `centres` is (matrices, centres of each, columns), and results have a column for each centre.
    """

    origin: Floats
    unit: Floats
    centres: Floats
    whiteners: Floats
    log_det: Floats

    @classmethod
    @one_blas_thread()
    def of(cls, centres: Floats, matrices: Floats) -> Self:
        """Each matrix serves an equal run of the (centres, columns)."""
        origin, unit = centres.mean(axis=0), np.sqrt(diagonals(matrices).mean(axis=0))
        factors = cholesky(matrices)
        centres = ((centres - origin) / unit).reshape(len(matrices), -1, len(unit))
        whiteners = inverse_of_lower(factors) * unit
        return cls(origin, unit, centres, whiteners, log_determinant(factors))

    def standardised(self, X: Floats) -> Floats:
        return (X - self.origin) / self.unit

    def whitened(self, Z: Floats) -> Iterator[tuple[slice, Floats, Floats]]:
        """For runs of the matrices: standardised rows and the centres, times their whiteners."""
        for run in chunks(len(self.centres), Z.size + len(Z) * self.centres.shape[1], _CELLS):
            whiteners = transposed(self.whiteners[run])
            yield run, Z @ whiteners, self.centres[run] @ whiteners

    @one_blas_thread()
    def measure(self, X: Floats) -> tuple[Floats, Floats, Ints | int]:
        """Squared distances, log determinants and sizes, over the cells that each row has."""
        Z, gaps, each = self.standardised(X), np.isnan(X), self.centres.shape[1]
        if not gaps.any():
            return self._distances(Z), self.log_det.repeat(each), X.shape[1]
        Z[gaps] = 0
        counts, distances = gaps.sum(axis=1), np.zeros((len(X), len(self.centres) * each))
        log_det = np.zeros((len(X), len(self.centres)))
        precisions = transposed(self.whiteners) @ self.whiteners
        for count in np.unique(counts[counts < X.shape[1]]).tolist():
            alike = np.flatnonzero(counts == count)
            width = len(self.centres) * (count * (count + each) + X.shape[1])
            for part in chunks(len(alike), width, _CELLS):
                rows = alike[part]
                distances[rows], log_det[rows] = self._distances(Z[rows]), self.log_det
                if count:
                    less, more = self._of_gaps(Z[rows], gaps[rows], precisions)
                    distances[rows] -= less
                    log_det[rows] += more
        return np.maximum(distances, 0), log_det.repeat(each, axis=1), X.shape[1] - counts[:, None]

    def _distances(self, Z: Floats) -> Floats:
        found = np.empty((len(Z), *self.centres.shape[:2]))
        for run, rows, centres in self.whitened(Z):
            found[:, run] = distances_between(rows, centres).swapaxes(0, 1)
        return found.reshape(len(Z), -1)

    def _of_gaps(self, Z: Floats, gaps: Bools, precisions: Floats) -> tuple[Floats, Floats]:
        """What marginalising takes from the distances and adds to the log determinants.

        The rows have equally many gaps, and only that corner of each precision is factored.
        """
        at = np.nonzero(gaps)[1].reshape(len(Z), -1)
        corners = precisions[:, at[:, :, None], at[:, None, :]]
        of_rows = np.take_along_axis(Z @ precisions, at[None], axis=2)
        pulls = of_rows[..., None] - (precisions @ transposed(self.centres))[:, at]
        less = (pulls * np.linalg.solve(corners, pulls)).sum(axis=2)
        more = np.linalg.slogdet(corners)[1] - 2 * np.log(self.unit)[at].sum(axis=1)
        return less.swapaxes(0, 1).reshape(len(Z), -1), more.T


def distances_between(rows: Floats, centres: Floats) -> Floats:
    """Squared distances from (..., rows, columns) to (..., centres, columns)."""
    if centres.shape[-2] == 1:
        return squared_norms(rows - centres)[..., None]
    found = squared_norms(centres)[..., None, :] - 2 * (rows @ transposed(centres))
    return np.maximum(found + squared_norms(rows)[..., None], 0)
