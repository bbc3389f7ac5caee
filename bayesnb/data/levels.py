"""The levels of categorical columns. They are matched by value, never by code."""

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from bayesnb.arrays import Array, Ints
from bayesnb.data.cells import for_kernels
from bayesnb.data.table import Table
from bayesnb.kernels.cells import inspect_counts
from bayesnb.kernels.levels import look_up

#: Whole numbers below this serve as their own codes.
_SMALL = 256


def starts_of(groups: Iterable[Sequence[Any]]) -> Ints:
    """Where each group begins, and the last one ends, once they are laid end to end."""
    return np.cumsum([0, *map(len, groups)])


def canonical(level: Any) -> Any:
    """One spelling for values that are equal, so 1.0 becomes 1."""
    level = level.item() if isinstance(level, np.generic) else level
    return int(level) if isinstance(level, float) and level.is_integer() else level


def in_order(levels: Iterable[Any]) -> tuple[Any, ...]:
    """Sorted, also when numbers and strings are mixed."""
    levels = list(levels)
    try:
        return tuple(sorted(levels))
    except TypeError:
        return tuple(sorted(levels, key=lambda level: (isinstance(level, str), str(level))))


def _as_number(level: Hashable) -> Hashable:
    try:
        return float(level) if isinstance(level, str) else level
    except ValueError:
        return level


class Coded(NamedTuple):
    """(rows, columns) codes, and for each column the values that its codes stand for."""

    codes: Array
    values: list[Sequence[Any]]


def encode(table: Table) -> Coded:
    if table.is_numeric():
        numbers = table.numbers()
        for width in 16, _SMALL:
            if inspect_counts(numbers.reshape(-1), width - 1.0, True)[0]:
                return Coded(numbers, [range(width)] * numbers.shape[1])
    return _encode_by_column(table)


def _encode_by_column(table: Table) -> Coded:
    codes = np.empty((len(table), len(table.names)), np.int32)
    values: list[Sequence[Any]] = []
    for j in range(len(table.names)):
        codes[:, j], seen = table.column(j).coded()
        values.append(seen)
    return Coded(for_kernels(codes), values)


@dataclass(frozen=True)
class Levels:
    """Each column's levels. Laid end to end, they number the entries of a table of counts."""

    by_column: tuple[tuple[Any, ...], ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return Levels, (self.by_column,)

    @cached_property
    def starts(self) -> Ints:
        return starts_of(self.by_column)

    def __len__(self) -> int:
        return int(self.starts[-1])

    def flat(self) -> list[Any]:
        return list(chain.from_iterable(self.by_column))

    def union(self, other: "Levels") -> "Levels":
        pairs = zip(self.by_column, other.by_column, strict=True)
        return Levels(tuple(a if a == b else in_order({*a, *b}) for a, b in pairs))

    @cached_property
    def _entries(self) -> list[dict[Any, int]]:
        return [
            dict(zip(levels, range(start, start + len(levels)), strict=True))
            for levels, start in zip(self.by_column, self.starts.tolist(), strict=False)
        ]

    def entries_of(self, values: Sequence[Sequence[Any]]) -> Ints:
        """The entry of each of each column's values, end to end. `len(self)` means none."""
        absent, columns = len(self), zip(self._entries, values, strict=True)
        return np.array([known.get(v, absent) for known, seen in columns for v in seen], np.int32)

    @cached_property
    def _respelt(self) -> list[dict[Any, int]]:
        # Files spell one level as 1, 1.0 or "1". An exact match still comes first.
        return [
            {_as_number(v): entry for v, entry in known.items()} | known for known in self._entries
        ]

    @cached_property
    def _by_number(self) -> tuple[Ints, Ints] | None:
        """A table for `look_up` in which small whole numbers are their own codes."""
        flat = self.flat()
        if not all(isinstance(level, int) and 0 <= level < _SMALL for level in flat):
            return None
        numbers = [range(max(levels, default=0) + 1) for levels in self.by_column]
        return starts_of(numbers), self.entries_of(numbers)

    def find(self, table: Table) -> Ints:
        """Each cell's entry, as (rows, columns). A missing or unseen level gets `len(self)`."""
        absent = len(self)
        if self._by_number is not None and table.is_numeric():
            codes, (starts, entries) = table.numbers(), self._by_number
        else:
            codes, values = _encode_by_column(table)
            found = [
                known[value] if value in known else known.get(_as_number(value), absent)
                for known, seen in zip(self._respelt, values, strict=True)
                for value in seen
            ]
            starts, entries = starts_of(values), np.array(found, np.int32)
        out = np.empty(codes.shape, np.int32)
        look_up(codes, starts, entries, absent, out)
        return out


def is_infinite(level: Any) -> bool:
    return isinstance(level, float) and math.isinf(level)
