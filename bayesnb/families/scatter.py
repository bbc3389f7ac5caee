"""The statistics of columns that vary together: means, and sums of products about them."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple, Self

import numpy as np

from bayesnb.arrays import Array, Floats, Ints
from bayesnb.checks import MAX_TABLE, check_size
from bayesnb.families.moments import Moments
from bayesnb.families.statistics import Statistics
from bayesnb.kernels.threads import one_blas_thread


def check_matrices(n_classes: int, n_columns: int) -> None:
    what = f"The covariances of {n_columns:,} columns in {n_classes:,} classes"
    remedy = "Model fewer columns together, and give the others Gaussian()."
    check_size(n_classes * n_columns**2, what, remedy, MAX_TABLE // 4)


def outer(vectors: Array) -> Array:
    return vectors[..., :, None] * vectors[..., None, :]


def diagonals(matrices: Floats) -> Floats:
    return np.diagonal(matrices, axis1=-2, axis2=-1)


def transposed(matrices: Array) -> Array:
    return matrices.swapaxes(-1, -2)


def with_eigenvalues(vectors: Floats, values: Floats) -> Floats:
    roots = vectors * np.sqrt(values)[..., None, :]
    return roots @ transposed(roots)


class Complete(NamedTuple):
    """Rows without gaps: their weight (classes), mean (classes, columns) and scatter matrix."""

    n: Floats
    mean: Floats
    squares: Floats


@dataclass(frozen=True, eq=False)
class Scatter(Statistics):
    """At [class, i, j], for the rows that have both columns: their weight, their `mean` in column i
    and their `spread`, the sum of squares about it, and their sum of products about both means.

    While no row has a gap, only `squares` depends on j, and the others' last axis has length 1.
    """

    signed = ("mean", "squares")

    n: Floats
    mean: Floats
    spread: Floats
    squares: Floats

    @classmethod
    @one_blas_thread()
    def of_rows(cls, X: Floats, labels: Ints, weights: Floats, n_classes: int) -> Scatter:
        d, gaps = X.shape[1], np.isnan(X)
        check_matrices(n_classes, d)
        if has_gaps := bool(gaps.any()):
            kept = ~gaps.all(axis=1)  # a blank row says nothing, and costs no pairwise arrays
            X, labels, weights = X[kept], labels[kept], weights[kept]
            has_gaps = bool(gaps[kept].any())
        n, mean, spread = np.zeros((3, n_classes, d, d if has_gaps else 1))
        squares = np.zeros((n_classes, d, d))
        order, ends = np.argsort(labels, kind="stable"), np.bincount(labels).cumsum()
        for k, rows in enumerate(np.split(order, ends[:-1])):
            if len(rows):
                summarise = _of_pairs if has_gaps else _of_complete
                n[k], mean[k], spread[k], squares[k] = summarise(X[rows], weights[rows])
        return Scatter(n, mean, spread, squares)

    @property
    def has_gaps(self) -> bool:
        return bool(self.n.shape[2] > 1)

    @property
    def moments(self) -> Moments:
        """The statistics of each column alone."""
        n, mean = (diagonals(a) if self.has_gaps else a[..., 0] for a in (self.n, self.mean))
        return Moments(n, mean, diagonals(self.squares))

    @property
    def cells(self) -> Floats:
        return np.asarray(self.moments.n.sum(axis=1, keepdims=True))

    def is_sound(self, n_classes: int, n_columns: int) -> bool:
        return (
            super().is_sound(n_classes, n_columns)
            and self.squares.shape[2:] == (n_columns,)
            and self.n.shape[2:] == self.mean.shape[2:] == self.spread.shape[2:]
            and self.n.shape[2:] in ((1,), (n_columns,))
            and bool((diagonals(self.squares) >= 0).all())
        )

    def merge(self, other: Scatter) -> Self:
        n, gap = self.n + other.n, other.mean - self.mean
        share = other.n / np.where(n > 0, n, 1)
        squares = self.squares + other.squares + self.n * share * gap * transposed(gap)
        spread = self.spread + other.spread + self.n * share * gap**2
        return replace(self, n=n, mean=self.mean + share * gap, spread=spread, squares=squares)

    def without(self, x: Floats, label: int, weight: float) -> Self:
        """The statistics after some weight of one row has left."""
        there = ~np.isnan(x)
        removed = np.zeros(self.squares.shape if self.has_gaps else self.n.shape)
        removed[label] = weight * (outer(there) if self.has_gaps else there.all())
        n = self.n - removed
        n[n <= 1e-12 * self.n] = 0
        gap, share = np.nan_to_num(x)[:, None] - self.mean, removed / np.where(n > 0, n, np.inf)
        squares = self.squares - self.n * share * gap * transposed(gap)
        spread = self.spread - self.n * share * gap**2
        # Where a column has no spread left, the subtraction leaves only rounding.
        varies = (spread > 1e-12 * self.spread) & (n > 0)
        squares *= varies & transposed(varies)
        mean = (self.mean - share * gap) * (n > 0)
        return replace(self, n=n, mean=mean, spread=spread * varies, squares=squares)

    def regroup(self, positions: Ints, n_classes: int) -> Self:
        check_matrices(n_classes, self.shape[1])
        return super().regroup(positions, n_classes)

    def take(self, columns: Ints) -> Self:
        rows = {name: array[:, columns] for name, array in self.arrays.items()}
        both = {name: a[..., columns] if a.shape[2] > 1 else a for name, a in rows.items()}
        return replace(self, **both)

    def pooled(self) -> Self:
        classes = (
            replace(self, **{name: array[k : k + 1] for name, array in self.arrays.items()})
            for k in range(len(self.n))
        )
        return reduce(lambda a, b: a.merge(b), classes)

    def completed(self) -> Complete:
        """The statistics as if no row had a gap.

        A correlation is that of the rows that have both its columns, and a variance that of all
        its column's values. Filling in means instead would pull every correlation towards 0.
        """
        alone = self.moments
        n = alone.n.max(axis=1)
        if not self.has_gaps:
            return Complete(n, alone.mean, self.squares)
        freedom, whole = np.maximum(self.n - 1, 0), np.maximum(n - 1, 1e-300)[:, None, None]
        # For a pair that a class seldom has, all the classes together are up to one more row.
        within = self.squares.sum(axis=0) / (freedom.sum(axis=0) + 1)
        extra = (1 - freedom / whole) * (n > 1)[:, None, None]
        roots = np.sqrt(self.spread + extra * within.diagonal()[:, None])
        products, scales = self.squares + extra * within, roots * transposed(roots)
        correlations = np.clip(products / np.where(scales > 0, scales, np.inf), -1, 1)
        sizes = diagonals(products * whole / np.maximum(freedom + extra, 1e-300))
        sizes = np.where(n[:, None] > 1, sizes, diagonals(self.squares))
        mean = np.where(alone.n > 0, alone.mean, alone.pooled().mean)
        return Complete(n, mean, _without_negative_directions(correlations) * outer(np.sqrt(sizes)))


def _of_complete(X: Floats, weights: Floats) -> tuple[float, Floats, Floats, Floats]:
    # Around one of the rows, so that a constant column has exactly no spread.
    origin, n = X[weights.argmax()].astype(float), float(weights.sum())
    centred = X - origin
    offset = weights @ centred / n
    centred -= offset
    centred *= np.sqrt(weights)[:, None]
    squares = centred.T @ centred
    return n, (origin + offset)[:, None], squares.diagonal()[:, None], squares


def _of_pairs(X: Floats, weights: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    there, root = ~np.isnan(X), np.sqrt(weights)[:, None]
    origin = np.nan_to_num(X[(there * root).argmax(axis=0), np.arange(X.shape[1])].astype(float))
    centred, present = np.where(there, X - origin, 0) * root, there * root
    n, sums = present.T @ present, centred.T @ present
    offset = sums / np.where(n > 0, n, 1)
    squares = centred.T @ centred - n * (offset * offset.T)
    spread = np.maximum((centred**2).T @ there - n * offset**2, 0)
    np.fill_diagonal(squares, spread.diagonal())
    return n, (origin[:, None] + offset) * (n > 0), spread, squares


@one_blas_thread()
def _without_negative_directions(correlations: Floats) -> Floats:
    """Correlations that rows without gaps could have given."""
    values, vectors = np.linalg.eigh(correlations)
    if (wrong := values[:, 0] < -1e-12).any():
        # The most negative eigenvalue shows how large the errors are, so none smaller is believed.
        raised = with_eigenvalues(vectors[wrong], np.maximum(values[wrong], -values[wrong, :1]))
        correlations[wrong] = raised / outer(np.sqrt(diagonals(raised)))
    return correlations
