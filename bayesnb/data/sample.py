"""A bounded sample of labelled rows, which depends on neither their order nor their batches.

It holds the distinct rows with the smallest hashes, each with the weight of all its copies. A row
with very many copies, such as one of zeros, would be all or nothing there, so it is always held.
"""

import math
import re
import zlib
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from bayesnb.arrays import Array, Bools, Floats, Ints, Names
from bayesnb.data.cells import for_kernels
from bayesnb.data.columns import Column, as_boolean
from bayesnb.data.examples import Examples
from bayesnb.data.labels import joined_classes, positions_in
from bayesnb.data.table import Table
from bayesnb.kernels.hashing import hash_column, hash_rows, scramble
from bayesnb.kernels.threads import chunks, in_threads

#: The sample has as many distinct rows as hold so many cells, within these bounds.
_CELLS, _FEWEST_ROWS, _MOST_ROWS = 2**22, 512, 8192

_CHUNK_ROWS = 2**16

#: A row with fewer copies is sampled like any other.
_MANY_COPIES = 256

#: A short word or mostly digits. It quickly rules out texts, for which `float` would raise.
_MAY_BE_SPELT = re.compile(r".{,5}+|[-+.,/_eE\d\s]+")


class ColumnSample(NamedTuple):
    """A column's distinct `values` in rising order, their `weights`, and all its ordered levels."""

    values: Floats
    weights: Floats
    order: tuple[Hashable, ...] = ()


@dataclass(frozen=True, eq=False)
class RowSample:
    """`x` is (rows, columns), in the order of the `hashes`. A cell that is present but
    spells no number is 0. `total`, `low` and `high` are the weight and range of all rows."""

    hashes: Array
    x: Floats
    labels: Ints
    weights: Floats
    classes: Array
    total: float
    low: Floats
    high: Floats

    @classmethod
    def of(cls, examples: Examples, n_threads: int | None) -> RowSample:
        """The sample of rows that all have positive weight."""
        table, total = examples.table, float(examples.class_counts.sum())
        cells = _Cells(table)
        hashes, low, high = cells.hash(n_threads)
        of_classes = [
            zlib.crc32(str(c).encode(errors="replace")) for c in examples.classes.tolist()
        ]
        hashes += np.array(of_classes, np.uint64)[examples.labels]
        scramble(hashes)
        rows, weights = _kept(hashes, examples.weights, total, _size(len(table.names)))
        x, labels = cells.read(rows), examples.labels[rows]
        return cls(hashes[rows], x, labels, weights, examples.classes, total, low, high)

    def merge(self, other: RowSample) -> RowSample:
        classes, both = joined_classes(self.classes, other.classes), (self, other)
        labels = np.concatenate([positions_in(classes, s.classes)[s.labels] for s in both])
        hashes, total = np.concatenate([s.hashes for s in both]), self.total + other.total
        weights = np.concatenate([s.weights for s in both])
        rows, weights = _kept(hashes, weights, total, _size(self.x.shape[1]))
        x = np.concatenate([self.x, other.x])[rows]
        low, high = np.fmin(self.low, other.low), np.fmax(self.high, other.high)
        return RowSample(hashes[rows], x, labels[rows], weights, classes, total, low, high)

    def finished(self) -> RowSample:
        """The sample once all rows are in, weighted as if each had had the same chance."""
        size = _size(self.x.shape[1])
        if len(self.hashes) <= size:
            return self
        is_heavy = self.weights >= max(self.total / size, _MANY_COPIES)
        chance = float(self.hashes[size]) / 2.0**64
        rows = is_heavy | (np.arange(len(is_heavy)) < size)
        weights = np.where(is_heavy, chance * self.weights, self.weights)[rows]
        hashes, x, labels = self.hashes[rows], self.x[rows], self.labels[rows]
        return replace(self, hashes=hashes, x=x, labels=labels, weights=weights)

    @cached_property
    def observations(self) -> Floats:
        """How many observations each row is.

        The copies or weight of a row that is too particular to recur by chance come from
        oversampling, and are no further evidence. Gaps and least values, such as 0, recur easily.
        """
        if (self.weights == 1).all():
            return self.weights
        log_patterns = (self.x > self.low) @ np.log(count_distinct(self.x))
        n_rows = max(float(self.weights.sum()), len(self.weights))
        is_particular = log_patterns > np.log(100 * n_rows)
        # The other rows are counted in the same unit, whatever the scale of the weights.
        unit = self.weights[is_particular].min() if is_particular.any() else 1
        return np.where(is_particular, 1, self.weights / unit)

    @property
    def is_class(self) -> Bools:
        """False for the class None, in which the rows without a label are."""
        return np.array([label is not None for label in self.classes.tolist()])

    @property
    def labelled(self) -> Ints | slice:
        """The rows that have a label."""
        return slice(None) if self.is_class.all() else np.flatnonzero(self.is_class[self.labels])

    @property
    def one_row(self) -> float:
        """The weight that one of all the rows has in the sample."""
        return float(self.weights.sum() / self.total)

    def column(self, position: int) -> ColumnSample:
        """A column's values, with its extremes as one row each if the sample missed them."""
        x, low, high = self.x[:, position].copy(), self.low[position], self.high[position]
        order = np.argsort(x)[: np.count_nonzero(x == x)]
        values, weights = x[order], self.observations[order]
        if low <= high and not (len(values) and values[0] == low):
            values, weights = np.append(low, values), np.append(self.one_row, weights)
        if low <= high and values[-1] < high:
            values, weights = np.append(values, high), np.append(weights, self.one_row)
        firsts = np.flatnonzero(np.append(len(values) > 0, values[1:] > values[:-1]))
        return ColumnSample(
            values[firsts], np.add.reduceat(weights, firsts) if len(firsts) else weights
        )


def count_distinct(X: Floats) -> Ints:
    """How many distinct numbers each column has, or 1 if it has none."""
    X = np.sort(X, axis=0)
    return np.asarray((X[1:] > X[:-1]).sum(axis=0) + 1)


def _size(n_columns: int) -> int:
    return min(max(_CELLS // n_columns, _FEWEST_ROWS), _MOST_ROWS)


def _kept(hashes: Array, weights: Floats | None, total: float, size: int) -> tuple[Ints, Floats]:
    """One position of each distinct row to keep, in the order of the hashes, and its total weight.

    These are the `size + 1` smallest, and any that may have many copies once all batches are in.
    """
    many = max(total / (4 * size), 2)
    chance = 2 * size / len(hashes)
    candidates: Bools | bool = True
    if chance < 1:  # only rows in crowded buckets can have many copies
        buckets = (hashes >> np.uint64(48)).astype(np.intp)
        candidates = (np.bincount(buckets, weights) >= many)[buckets]
    while True:
        limit = np.uint64(min(int(chance * 2**64), 2**64 - 1))
        rows = np.flatnonzero(candidates | (hashes <= limit))
        distinct, firsts, codes = np.unique(hashes[rows], return_index=True, return_inverse=True)
        if chance >= 1 or np.count_nonzero(distinct <= limit) > size:
            break
        chance *= 4
    totals = np.bincount(codes, None if weights is None else weights[rows]).astype(float)
    kept = (np.arange(len(distinct)) <= size) | (totals >= many)
    return rows[firsts[kept]], totals[kept]


class _Cells:
    """A table as the numbers that a sample holds."""

    def __init__(self, table: Table) -> None:
        self.table = table
        columns = [] if table.is_numeric() else map(table.column, range(len(table.names)))
        self.coded = {j: _as_numbers(c) for j, c in enumerate(columns) if c.values is not None}
        self.plain = np.setdiff1d(np.arange(len(table.names)), list(self.coded))
        names: Names = [table.names[j] for j in self.plain.tolist()] if self.coded else table.names
        self.numbers = table.select(names)

    def hash(self, n_threads: int | None) -> tuple[Array, Floats, Floats]:
        """Each row's hash, and the least and greatest value of each column."""
        n_rows, n_columns = len(self.table), len(self.table.names)
        multipliers, hashes = np.arange(n_columns, dtype=np.uint64), np.zeros(n_rows, np.uint64)
        scramble(multipliers)
        multipliers |= np.uint64(1)
        by_column = self.table.is_stored_by_column() and n_rows > _CHUNK_ROWS / 16

        def work(rows: slice) -> Floats:
            ranges = np.array([[np.inf], [-np.inf]]).repeat(n_columns, axis=1)
            columns = {j: np.zeros(1) if x is None else x[rows] for j, x in self.coded.items()}
            if by_column:
                part = self.table.rows(rows)
                columns |= {j: part.column(j).data for j in self.plain.tolist()}
            elif len(self.plain):
                low, high = ranges[:, self.plain].copy()
                X = self.numbers.rows(rows).numbers()
                hash_rows(X, multipliers[self.plain], hashes[rows], low, high)
                ranges[:, self.plain] = low, high
            for j, x in columns.items():
                ranges[:, j] = hash_column(for_kernels(x), multipliers[j], hashes[rows])
            return ranges

        parts = chunks(n_rows, 1, _CHUNK_ROWS) if by_column else chunks(n_rows, n_columns)
        low, high = np.stack(list(in_threads(work, parts, n_threads)), axis=1)
        return hashes, np.fmin.reduce(low), np.fmax.reduce(high)

    def read(self, rows: Ints) -> Floats:
        x, order = np.zeros((len(rows), len(self.table.names))), rows.argsort()
        if len(self.plain):  # in their own order, in which memory is quicker
            at = (order[:, None], self.plain) if self.coded else order
            x[at] = self.numbers.rows(rows[order]).numbers()
        for j, values in self.coded.items():
            x[:, j] = 0 if values is None else values[rows]
        return x


def _as_numbers(column: Column) -> Floats | None:
    """Strings that spell numbers as those, and others as 0. None stands for zeros without a gap.

    A cell's number must not depend on the other cells, which differ from batch to batch.
    """
    values = column.values or []
    numbers = np.append(np.zeros(len(values)), np.nan)
    for j in compress(range(len(values)), map(_MAY_BE_SPELT.fullmatch, map(str, values))):
        numbers[j] = _spelt_number(values[j])
    return numbers[column.data] if numbers[:-1].any() or column.gaps().any() else None


def _spelt_number(value: Any) -> float:
    if (truth := as_boolean(value)) is not None:
        return float(truth)
    try:
        number = float(value)
    except TypeError, ValueError:
        return 0.0
    return number if math.isfinite(number) else 0.0
