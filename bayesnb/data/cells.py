"""The non-zero cells of some rows: the form in which counts reach the kernels."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from bayesnb.arrays import Array, Floats, Ints
from bayesnb.kernels import cells as kernels
from bayesnb.kernels.columns import take_columns, write_eight
from bayesnb.kernels.jit import require_shape

_KERNEL_TYPES = frozenset(map(np.dtype, (np.float64, np.float32, np.int64, np.int32, np.uint8)))

MALFORMED = "The sparse matrix is malformed: its indices do not fit its shape. Build it again."


def for_kernels(values: Array) -> Array:
    """A contiguous, read-only array of one of a few types, so that few kernels are compiled."""
    if values.dtype not in _KERNEL_TYPES:
        values = values.view(np.uint8) if values.dtype == bool else values.astype(float, order="C")
    values = np.ascontiguousarray(values).view()
    values.setflags(write=False)
    return values


def are_long(n_rows: int, n_columns: int) -> bool:
    """Whether so many cells are worth a kernel that rearranges them."""
    return n_rows >= 256 and n_columns > 1 and n_rows * n_columns >= 2**16


def by_rows(X: Array, positions: Ints | None = None) -> Array:
    """`for_kernels(X[:, positions])`."""
    is_ready = positions is None and X.flags.c_contiguous
    if is_ready or X.dtype not in _KERNEL_TYPES or not are_long(*X.shape):
        return for_kernels(X if positions is None else X[:, positions])
    positions = np.arange(X.shape[1]) if positions is None else positions
    take_columns(X, positions, out := np.empty((len(X), len(positions)), X.dtype))
    return for_kernels(out)


def by_eights(columns: list[Array]) -> Iterator[tuple[tuple[Array, ...], int]]:
    """Each eight of the columns as floats, and the position of the first. The last repeat one."""
    for first in range(0, len(columns), 8):
        some = [for_kernels(x.astype(float, copy=False)) for x in columns[first : first + 8]]
        yield tuple(some + some[:1] * (8 - len(some))), first


def side_by_side(columns: list[Array]) -> Array:
    """Columns of numbers as (rows, columns) floats for the kernels."""
    if not are_long(len(columns[0]), len(columns)):
        return for_kernels(np.array(columns, float).T)
    out = np.empty((len(columns[0]), len(columns)))
    for eight in by_eights(columns):
        write_eight(*eight, out)
    return for_kernels(out)


@dataclass(frozen=True, slots=True)
class Cells:
    """CSR rows: i holds `values[starts[i]:starts[i + 1]]`, in the distinct `indices[...]`."""

    starts: Ints
    indices: Ints
    values: Array
    n_columns: int

    @classmethod
    def from_dense(cls, X: Array) -> Cells:
        starts = np.empty(len(X) + 1, np.int64)
        indices, values = np.empty(X.size + 1, np.int32), np.empty(X.size, X.dtype)
        kernels.compress(X, starts, indices, values)
        size = starts[-1]
        return cls(starts, for_kernels(indices[:size]), for_kernels(values[:size]), X.shape[1])

    @classmethod
    def from_csr(cls, matrix: sparse.csr_array, first: int = 0, last: int | None = None) -> Cells:
        """Rows `first` to `last` of a CSR matrix, checked, and copied only if cells repeat."""
        stop = None if last is None else last + 1
        starts = matrix.indptr[first:stop].astype(np.int64)
        inside = slice(starts[0], starts[-1])
        indices, values = for_kernels(matrix.indices[inside]), for_kernels(matrix.data[inside])
        cells = cls(starts - starts[0], indices, values, matrix.shape[1])
        status = kernels.inspect_indices(cells.starts, indices, cells.n_columns)
        if status == kernels.OUT_OF_RANGE:
            raise ValueError(MALFORMED)
        if status == kernels.VALID:
            return cells
        summed = cells.to_csr().astype(float)
        summed.sum_duplicates()
        return cls.from_csr(summed)

    def to_csr(self) -> sparse.csr_array:
        shape = (len(self.starts) - 1, self.n_columns)
        return sparse.csr_array((self.values, self.indices, self.starts), shape=shape, copy=True)

    def with_values(self, values: Array) -> Cells:
        return Cells(self.starts, self.indices, for_kernels(values), self.n_columns)

    def row_of(self, cell: int) -> int:
        return int(np.searchsorted(self.starts, cell, side="right")) - 1

    def cells(self) -> Cells:
        return self

    def class_sums(self, labels: Ints, weights: Floats, n_classes: int) -> Floats:
        """The (classes, columns) weighted sums of each class's rows."""
        # Column-major, which is how the scoring kernels read a table.
        sums = np.zeros((n_classes, self.n_columns), order="F")
        kernels.sparse_sums(self.starts, self.indices, self.values, labels, weights, sums)
        return sums

    def soft_sums(self, memberships: Floats) -> Floats:
        """As `class_sums`, for rows that have a weight in every class."""
        require_shape(memberships, len(self.starts) - 1, memberships.shape[1])
        sums = np.zeros((self.n_columns, memberships.shape[1]))
        kernels.soft_sums(self.starts, self.indices, self.values, memberships, sums)
        return sums.T

    def add_dot(self, table: Floats, out: Floats) -> None:
        """Add the product with a (columns, classes) table to `out`, taking 0 * log(0) as 0."""
        require_shape(table, self.n_columns, out.shape[1])
        kernels.dot(self.starts, self.indices, self.values, table, out)


@dataclass(frozen=True, slots=True)
class Dense:
    """All cells of some rows, flattened. It has the methods of `Cells`, so either will do."""

    values: Array
    n_columns: int

    def with_values(self, values: Array) -> Dense:
        return Dense(for_kernels(values), self.n_columns)

    def cells(self) -> Cells:
        return Cells.from_dense(self.values.reshape(-1, self.n_columns))

    def class_sums(self, labels: Ints, weights: Floats, n_classes: int) -> Floats:
        sums = np.zeros((n_classes, self.n_columns))
        kernels.dense_sums(self.values.reshape(-1, self.n_columns), labels, weights, sums)
        return sums

    def add_dot(self, table: Floats, out: Floats) -> None:
        self.cells().add_dot(table, out)


type Stored = Cells | Dense
