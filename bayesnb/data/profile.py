"""What the choice of a family needs to know about a column, in bounded memory.

Profiles of batches or partitions merge into the profile of the whole table, in any order. So `fit`,
Dask and the command line choose the same families.
"""

import warnings
import zlib
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress, repeat
from typing import Any

import numpy as np

from bayesnb.arrays import Array, Bools, Floats, Ints
from bayesnb.data.columns import Column, Kind
from bayesnb.data.errors import show
from bayesnb.data.table import Table
from bayesnb.deferred import pd
from bayesnb.kernels.threads import CHUNK_CELLS, chunks

#: Distinct values kept in a profile. They estimate the number of all with an error of about 1.6%.
_SAMPLE_SIZE = 4096

#: Fewer cells than this cannot show whether a column's values are meant to be distinct.
ENOUGH_CELLS = 20

#: The share of distinct cells from which a column counts as nearly all distinct.
NEARLY_ALL = 0.9


@dataclass(frozen=True)
class ColumnProfile:
    """A summary of a column with `cells` cells present.

    `counts` holds the frequencies of the values with the smallest hashes (a bottom-k sketch), a
    sample that does not depend on the order of the rows. It is not filled in for numbers whose
    first rows settle the choice of a family. Then `varied` means that there is a fraction or a
    third distinct value, and `repeats` that the column cannot be an identifier.
    """

    kind: Kind
    cells: int = 0
    counts: dict[Any, int] = field(default_factory=dict)
    varied: bool = False
    repeats: bool = False
    #: All the levels of an ordered categorical.
    order: tuple[Any, ...] = ()

    @property
    def is_blank(self) -> bool:
        return not (self.counts or self.varied)

    @cached_property
    def distinct(self) -> float:
        """The number of distinct values: exact, or estimated from the k smallest hashes."""
        if len(self.counts) < _SAMPLE_SIZE:
            return len(self.counts)
        covered = float(_hashes(list(self.counts), self.kind).max()) / 2.0**64
        return min(self.cells, (_SAMPLE_SIZE - 1) / covered)

    def merge(self, other: ColumnProfile) -> ColumnProfile:
        if self.is_blank or other.is_blank:
            return other if self.is_blank else self
        kinds = {self.kind, other.kind}
        kind = self.kind
        if len(kinds) > 1:
            kind = "string" if "string" in kinds else "number"
        counts = Counter(self.counts)
        counts.update(other.counts)
        return ColumnProfile(
            kind,
            cells=self.cells + other.cells,
            counts=_sample(list(counts), np.array(list(counts.values()), int), kind),
            varied=self.varied or other.varied,
            repeats=self.repeats or other.repeats,
            order=self.order if self.order == other.order else (),
        )


_VARIED_NUMBERS = ColumnProfile("number", varied=True, repeats=True)


def _hashes(values: list[Any], kind: Kind) -> Array:
    """Hashes that are the same in every process, as Python's own are not."""
    if kind == "string":
        values = list(
            map(zlib.crc32, map(str.encode, map(str, values), repeat("utf-8"), repeat("replace")))
        )
    return np.asarray(pd.util.hash_array(np.array(values, float)))


def _sample(values: list[Any], counts: Ints, kind: Kind) -> dict[Any, int]:
    if len(values) > _SAMPLE_SIZE:
        kept = np.argpartition(_hashes(values, kind), _SAMPLE_SIZE)[:_SAMPLE_SIZE]
        values, counts = [values[i] for i in kept.tolist()], counts[kept]
    return dict(zip(values, counts.tolist(), strict=True))


def _value_counts(column: Column) -> tuple[list[Any], Ints]:
    """The values that occur, and how often each does."""
    codes, values = column.coded()
    counts = np.bincount(codes.astype(np.intp) + 1, minlength=len(values) + 1)[1:]
    return list(compress(values, counts.tolist())), counts[counts > 0]


def profile_columns(
    table: Table, largest_identifier: Floats, is_whole: bool
) -> list[ColumnProfile]:
    """The profile of each column. The table `is_whole` if no other rows will be merged in.

    Column j cannot be an identifier if it holds an x with |x| > `largest_identifier[j]`.
    """
    kinds = table.kinds()
    numbers = np.array([j for j, kind in enumerate(kinds) if kind == "number"], np.intp)
    candidates = _may_be_identifiers(table, numbers, largest_identifier, is_whole)
    profiles = _profile_non_identifiers(table, numbers[~candidates])
    for j, kind in enumerate(kinds):
        if j in profiles:
            continue
        column = table.column(j)
        if kind == "date" and column.values is None:
            has_dates = not np.isnan(column.data).all()
            profiles[j] = ColumnProfile(kind, varied=has_dates)
            continue
        values, counts = _value_counts(column)
        if kind == "string":
            _check_words_among_numbers(table, j, values)
        order = tuple(column.coded()[1]) if column.ordered else ()
        sample = _sample(values, counts, kind)
        profiles[j] = ColumnProfile(kind, int(counts.sum()), sample, order=order)
    return [profiles[j] for j in range(len(kinds))]


def _numbers(table: Table, columns: Ints, rows: slice) -> Array:
    if len(columns) < len(table.names):
        table = table.select([table.names[j] for j in columns.tolist()])
    return table.rows(rows).numbers()


def _may_be_identifiers(table: Table, columns: Ints, largest: Floats, is_whole: bool) -> Bools:
    """Which columns' first rows are whole numbers that are nearly all distinct."""
    possible = np.ones(len(columns), bool)
    for size in 256, 4096, 65536:
        remaining = np.flatnonzero(possible)
        if not remaining.size:
            break
        for part in chunks(len(remaining), min(size, len(table))):
            chosen = columns[remaining[part]]
            X = np.sort(_numbers(table, chosen, slice(0, size)), axis=0).astype(float)
            cells = (X == X).sum(axis=0)
            repeating = (X[1:] == X[:-1]).sum(axis=0) > (1 - NEARLY_ALL) * cells
            if not is_whole:  # later rows could outweigh a few repeats
                repeating &= cells >= ENOUGH_CELLS
            ruled_out = ((np.floor(X) < X) | (np.abs(X) > largest[chosen])).any(axis=0)
            possible[remaining[part]] = ~(repeating | ruled_out)
        if size >= len(table):
            break
    return possible


def _profile_non_identifiers(table: Table, columns: Ints) -> dict[int, ColumnProfile]:
    """Profile each column by reading it until a fraction or a third distinct value appears.

    Whole numbers past 2**53 may differ although their floats do not, so those get no profile here.
    """
    low, high = np.full((2, len(table.names)), np.nan)
    profiles = dict.fromkeys(columns.tolist(), _VARIED_NUMBERS)
    first, size = 0, 256
    while columns.size and first < len(table):
        size = max(1, min(size, CHUNK_CELLS // len(columns)))
        X = _numbers(table, columns, slice(first, first + size))
        before = np.stack([low[columns], high[columns]])
        low[columns] = least = np.fmin(before[0], np.fmin.reduce(X))
        high[columns] = most = np.fmax(before[1], np.fmax.reduce(X))
        varied = (least > np.floor(least)) | (most > np.floor(most))
        for values in X, before:
            varied |= ((least < values) & (most > values)).any(axis=0)
        columns = columns[~varied]
        first += size
        size *= 8
    for j in columns.tolist():  # these have at most two values
        ends = (low[j].item(), high[j].item())
        if 2**53 <= abs(ends[0]) < 2**64:
            del profiles[j]
            continue
        profiles[j] = ColumnProfile("number", counts=dict.fromkeys(ends, 0), repeats=True)
    return profiles


def _check_words_among_numbers(table: Table, position: int, values: list[Any]) -> None:
    """Raise or warn if one to three words are all that keep a column from being numbers."""
    if len(values) <= ENOUGH_CELLS and all(isinstance(value, str) for value in values):
        return
    if pd.isna(pd.to_numeric(np.array(values[:8], object), errors="coerce")).sum() > 3:
        return
    numbers = pd.to_numeric(np.array(values, object), errors="coerce").astype(float)
    is_word = np.isnan(numbers)
    if not 0 < is_word.sum() <= 3 or is_word.sum() * 2 >= len(values):
        return
    word = values[int(is_word.argmax())]
    codes, all_values = table.column(position).coded()
    row = int(np.argmax(codes == all_values.index(word)))
    reason = (
        "its other values are numbers. Mark it as missing, or declare the column Categorical()."
    )
    # Strings of whole numbers may well be codes, but fractions are measurements.
    if (numbers > np.floor(numbers)).any() or not all(isinstance(value, str) for value in values):
        table.refuse_cell(row, position, word, reason)
    warnings.warn(
        f"Column {show(table.names[position])} is read as strings because it holds {show(word)} "
        f"in row {table.row_numbers[row]}, but {reason}",
        stacklevel=2,
    )
