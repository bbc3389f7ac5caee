"""The levels of categorical columns. They are matched by value, never by code."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple
from unicodedata import is_normalized, normalize

import numpy as np

from bayesnb.arrays import Array, Ints
from bayesnb.data.cells import for_kernels
from bayesnb.data.columns import as_boolean, from_array
from bayesnb.data.table import Table
from bayesnb.deferred import DropsCaches
from bayesnb.kernels.cells import inspect_counts
from bayesnb.kernels.levels import look_up

#: Whole numbers below this serve as their own codes.
_OWN_CODE_LIMIT = 256


def starts_of(groups: Iterable[Sequence[Any]]) -> Ints:
    """Where each group begins, and the last one ends, once they are laid end to end."""
    return np.cumsum([0, *map(len, groups)])


def canonical(level: Any) -> Any:
    """A level as a plain Python value, with whole floats as int, so 1.0 becomes 1."""
    level = level.item() if isinstance(level, np.generic) else level
    return int(level) if isinstance(level, float) and level.is_integer() else level


def as_levels(values: Iterable[Any]) -> tuple[Any, ...]:
    """Declared levels as a column of them would be read, with None for a missing one."""
    values = tuple(values)
    if set(map(type, values)) <= {str, int, bool}:  # avoids importing pandas
        return values
    codes, read = from_array("levels", np.fromiter(values, object)).coded()
    return tuple(None if code < 0 else canonical(read[code]) for code in codes)


def sorted_levels(levels: Iterable[Any]) -> tuple[Any, ...]:
    """Sorted, also when numbers and strings are mixed."""
    levels = list(levels)
    try:
        return tuple(sorted(levels))
    except TypeError:
        return tuple(sorted(levels, key=lambda level: (isinstance(level, str), str(level))))


def _equivalents(level: Any) -> tuple[Any, ...]:
    """Other forms of a level: a string parsed or in NFC, or a fraction rounded to float32."""
    if isinstance(level, float):
        rounded = float(np.float32(level)) if abs(level) < 2**23 else level
        return () if rounded == level or rounded.is_integer() else (rounded,)
    if not isinstance(level, str):
        return ()
    truth = as_boolean(level)
    if truth is not None:
        return (truth,)
    if not level.isascii():  # macOS writes 가 as two characters
        return () if is_normalized("NFC", level) else (normalize("NFC", level),)
    for parse in int, float:  # int first, or long codes would round to one number
        with suppress(ValueError):
            number = parse(level)
            return (number, *_equivalents(number))
    return ()


def distinct(levels: Iterable[Any]) -> tuple[Any, ...]:
    """Sorted, without duplicates. "1" is a duplicate of 1, but "01" is not one of "1"."""
    levels = dict.fromkeys(levels)
    types = set(map(type, levels))
    if types == {int} or (types == {str} and is_normalized("NFC", " ".join(levels))):
        return sorted_levels(levels)
    return sorted_levels(v for v in levels if levels.keys().isdisjoint(_equivalents(v)))


class Coded(NamedTuple):
    """(rows, columns) codes, and for each column the values that its codes stand for."""

    codes: Array
    values: list[Sequence[Any]]


def as_codes(table: Table, room: int) -> Coded:
    """Code each column. Small whole numbers are their own codes if `room` entries hold them."""
    if table.is_numeric():
        numbers = table.numbers()
        for width in 16, _OWN_CODE_LIMIT:
            if width * numbers.shape[1] > room:
                break
            are_codes, _ = inspect_counts(numbers.reshape(-1), most=width - 1.0, whole=True)
            if are_codes:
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
class Levels(DropsCaches):
    """Each column's levels. Laid end to end, they number the entries of a table of counts."""

    by_column: tuple[tuple[Any, ...], ...]

    @cached_property
    def starts(self) -> Ints:
        return starts_of(self.by_column)

    @property
    def owners(self) -> Ints:
        """The position of each entry's column."""
        return np.repeat(np.arange(len(self.by_column)), np.diff(self.starts))

    def __len__(self) -> int:
        return self.starts.item(-1)

    def flat(self) -> list[Any]:
        return list(chain.from_iterable(self.by_column))

    def union(self, other: Levels) -> Levels:
        pairs = zip(self.by_column, other.by_column, strict=True)
        return Levels(tuple(a if a == b else distinct(a + b) for a, b in pairs))

    @cached_property
    def _entries(self) -> list[dict[Any, int]]:
        return [
            dict(zip(levels, range(start, start + len(levels)), strict=True))
            for levels, start in zip(self.by_column, self.starts.tolist(), strict=False)
        ]

    def entries_of(self, values: Sequence[Sequence[Any]]) -> Ints:
        """The entries of each column's `values`, concatenated. An unknown one gets `len(self)`."""
        absent = len(self)
        columns = zip(self._entries, values, strict=True)
        return np.array([known.get(v, absent) for known, seen in columns for v in seen], np.int32)

    @cached_property
    def _entries_by_equivalent(self) -> list[dict[Any, int]]:
        return [
            {other: entry for level, entry in known.items() for other in _equivalents(level)}
            for known in self._entries
        ]

    def match(self, values: Sequence[Sequence[Any]]) -> Ints:
        """As `entries_of`, but an unknown value may match an equivalent level, as "1" does 1."""
        columns = enumerate(zip(self._entries, values, strict=True))
        found = [
            known[v] if v in known else self._equivalent_entry(j, v)
            for j, (known, seen) in columns
            for v in seen
        ]
        return np.array(found, np.int32)

    def _equivalent_entry(self, column: int, value: Any) -> int:
        if value is None:
            return len(self)
        known, others = self._entries[column], _equivalents(value)
        if value in self._entries_by_equivalent[column]:
            return self._entries_by_equivalent[column][value]
        if isinstance(value, str) and not value.isascii() and as_boolean(value) is not None:
            # 아니요 for 아니오, and 네 for 예.
            return self._entries_by_equivalent[column].get(
                others[0], known.get(others[0], len(self))
            )
        if others and isinstance(value, str):
            # A file of whole numbers with gaps among them is often written as 1.0 for 1.
            others += value.removesuffix(".0"), f"{value}.0"
        return next((known[other] for other in others if other in known), len(self))

    @cached_property
    def _integer_lookup(self) -> tuple[Ints, Ints] | None:
        """The starts and table for `look_up`, if all levels are small enough to be codes."""
        flat = self.flat()
        if not all(isinstance(level, int) and 0 <= level < _OWN_CODE_LIMIT for level in flat):
            return None
        numbers = [range(max(levels, default=0) + 1) for levels in self.by_column]
        return starts_of(numbers), self.entries_of(numbers)

    def find(self, table: Table) -> Ints:
        """Each cell's entry, as (rows, columns). A missing or unseen level gets `len(self)`."""
        if (cells := table.only_row()) is not None:
            return self.match([(cell,) for cell in cells])[None]
        absent = len(self)
        if self._integer_lookup is not None and table.is_numeric():
            codes, (starts, entries) = table.numbers(), self._integer_lookup
        else:
            codes, values = _encode_by_column(table)
            starts, entries = starts_of(values), self.match(values)
        out = np.empty(codes.shape, np.int32)
        look_up(codes, starts, entries, absent, out)
        return out


def loosely(value: Any) -> str:
    """A key for comparing values that ignores case, spacing, character width and final dots."""
    return " ".join(normalize("NFKC", str(value)).split()).casefold().rstrip(".")


def is_infinite(level: Any) -> bool:
    return isinstance(level, float) and math.isinf(level)
