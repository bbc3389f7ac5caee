"""The statistics of columns that vary together: means, and sums of products about them."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple, Self

import numpy as np

from bayesnb.arrays import Array, Floats, Ints
from bayesnb.checks import MAX_TABLE, check_size
from bayesnb.families.gaussian import Moments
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


def transposed(matrices: Floats) -> Floats:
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
    """At [class, i, j], for the rows that have both columns: their weight, their mean in column i,
    and their sum of products about the two means.

    While no row has a gap, `n` and `mean` do not depend on j, and their last axis has length 1.
    """

    signed = ("mean", "squares")

    n: Floats
    mean: Floats
    squares: Floats

    @classmethod
    @one_blas_thread()
    def of_rows(cls, X: Floats, labels: Ints, weights: Floats, n_classes: int) -> "Scatter":
        d, gaps = X.shape[1], np.isnan(X)
        check_matrices(n_classes, d)
        if has_gaps := bool(gaps.any()):
            kept = ~gaps.all(axis=1)  # a blank row says nothing, and costs no pairwise arrays
            X, labels, weights = X[kept], labels[kept], weights[kept]
            has_gaps = bool(gaps[kept].any())
        n, mean = np.zeros((2, n_classes, d, d if has_gaps else 1))
        squares = np.zeros((n_classes, d, d))
        order, ends = np.argsort(labels, kind="stable"), np.bincount(labels).cumsum()
        for k, rows in enumerate(np.split(order, ends[:-1])):
            if len(rows):
                summarise = _of_pairs if has_gaps else _of_complete
                n[k], mean[k], squares[k] = summarise(X[rows], weights[rows])
        return Scatter(n, mean, squares)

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
            and self.n.shape[2:] == self.mean.shape[2:] in ((1,), (n_columns,))
            and bool((diagonals(self.squares) >= 0).all())
        )

    def merge(self, other: "Scatter") -> Self:
        n, gap = self.n + other.n, other.mean - self.mean
        share = other.n / np.where(n > 0, n, 1)
        squares = self.squares + other.squares + self.n * share * gap * transposed(gap)
        return replace(self, n=n, mean=self.mean + share * gap, squares=squares)

    def without(self, x: Floats, label: int, weight: float) -> Self:
        """The statistics after some weight of one row has left."""
        there = ~np.isnan(x)
        removed = np.zeros(self.squares.shape if self.has_gaps else self.n.shape)
        removed[label] = weight * (outer(there) if self.has_gaps else there.all())
        n = self.n - removed
        n[n <= 1e-12 * self.n] = 0
        gap, share = np.nan_to_num(x)[:, None] - self.mean, removed / np.where(n > 0, n, np.inf)
        squares = self.squares - self.n * share * gap * transposed(gap)
        # Where a column has no spread left, the subtraction leaves only rounding.
        varies = diagonals(squares) > 1e-12 * diagonals(self.squares)
        squares *= outer(varies) & (n > 0)
        return replace(self, n=n, mean=(self.mean - share * gap) * (n > 0), squares=squares)

    def regroup(self, positions: Ints, n_classes: int) -> Self:
        check_matrices(n_classes, self.shape[1])
        return super().regroup(positions, n_classes)

    def take(self, columns: Ints) -> Self:
        rows = {name: array[:, columns] for name, array in self.arrays.items()}
        both = {name: a[..., columns] if a.shape[2] > 1 else a for name, a in rows.items()}
        return replace(self, **both)

    def pooled(self) -> Self:
        classes = (
            replace(self, n=n[None], mean=mean[None], squares=squares[None])
            for n, mean, squares in zip(self.n, self.mean, self.squares, strict=True)
        )
        return reduce(lambda a, b: a.merge(b), classes)

    def completed(self) -> Complete:
        """The statistics as if no row had a gap.

        Each absent product counts as its pair's covariance in the rows that have both columns.
        Filling in means instead would pull every correlation towards 0.
        """
        alone = self.moments
        n = alone.n.max(axis=1)
        if not self.has_gaps:
            return Complete(n, alone.mean, self.squares)
        freedom = np.maximum(self.n - 1, 0)
        within = self.squares.sum(axis=0) / np.maximum(freedom.sum(axis=0), 1)
        # All the classes together are one more row, for a pair that a class seldom has.
        covariance = (self.squares + within) / (freedom + 1)
        absent = np.maximum(n - 1, 0)[:, None, None] - freedom
        mean = np.where(alone.n > 0, alone.mean, alone.pooled().mean)
        return Complete(n, mean, _without_negative_directions(self.squares + absent * covariance))


def _of_complete(X: Floats, weights: Floats) -> tuple[float, Floats, Floats]:
    # Around one of the rows, so that a constant column has exactly no spread.
    origin, n = X[weights.argmax()].astype(float), float(weights.sum())
    centred = X - origin
    offset = weights @ centred / n
    centred -= offset
    centred *= np.sqrt(weights)[:, None]
    return n, (origin + offset)[:, None], centred.T @ centred


def _of_pairs(X: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    there, root = ~np.isnan(X), np.sqrt(weights)[:, None]
    origin = np.nan_to_num(X[(there * root).argmax(axis=0), np.arange(X.shape[1])].astype(float))
    centred, present = np.where(there, X - origin, 0) * root, there * root
    n, sums = present.T @ present, centred.T @ present
    offset = sums / np.where(n > 0, n, 1)
    squares = centred.T @ centred - n * (offset * offset.T)
    np.fill_diagonal(squares, np.maximum(squares.diagonal(), 0))
    return n, (origin[:, None] + offset) * (n > 0), squares


@one_blas_thread()
def _without_negative_directions(squares: Floats) -> Floats:
    """Matrices of the same diagonals that rows without gaps could have given."""
    spread = np.sqrt(diagonals(squares))
    values, vectors = np.linalg.eigh(squares / outer(np.where(spread > 0, spread, 1)))
    if (wrong := values[:, 0] < -1e-12).any():
        # The most negative eigenvalue shows how large the errors are, so none smaller is believed.
        raised = with_eigenvalues(vectors[wrong], np.maximum(values[wrong], -values[wrong, :1]))
        squares[wrong] = raised * outer(spread[wrong] / np.sqrt(diagonals(raised)))
    return squares
