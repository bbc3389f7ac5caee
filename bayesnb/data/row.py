"""One row of plain values, as a server gets it. Reading it builds no frame."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from bayesnb.arrays import Array, Ints, Names
from bayesnb.data import columns
from bayesnb.data.table import FrameTable, Table, positions_of

_NUMBERS = frozenset({float, int, bool, type(None), np.float64, np.float32, np.int64, np.bool_})
_PLAIN = _NUMBERS | {str}


def are_plain(values: Any) -> bool:
    """Whether all are numbers, strings, booleans or None."""
    return _PLAIN.issuperset(map(type, values))


class RowTable(Table):
    """Its cells `are_plain`. What a prediction does not ask of it, a `FrameTable` answers."""

    named, row_numbers = True, range(1)

    def __init__(self, names: Names, cells: tuple[Any, ...]) -> None:
        self.names, self.cells = names, cells
        self._numbers: Array | None = None
        self._views: dict[tuple[Hashable, ...], Table] = {}

    @classmethod
    def of(cls, row: Mapping[Hashable, Any]) -> RowTable:
        return cls(tuple(row), tuple(row.values()))

    def _as_frame(self) -> Table:
        return FrameTable(self.column, self.names, 1, self.named)

    def rows(self, rows: slice | Ints) -> Table:
        return self._as_frame().rows(rows)

    def renamed(self, names: Names) -> Table:
        return RowTable(names, self.cells)

    def select(self, names: Names) -> Table:
        if names == self.names:
            return self
        if (view := self._views.get(key := tuple(names))) is None:
            cells = tuple([self.cells[j] for j in positions_of(names, self.names)])
            view = self._views[key] = RowTable(names, cells)
        return view

    def column(self, position: int) -> columns.Column:
        return columns.from_value(self.names[position], self.cells[position])

    def kinds(self) -> tuple[columns.Kind, ...]:
        return self._as_frame().kinds()

    def with_dates(self, position: int) -> Table:
        return self._as_frame().with_dates(position)

    def only_row(self) -> tuple[Any, ...]:
        return self.cells

    def is_numeric(self) -> bool:
        return self._as_frame().is_numeric()

    def numbers(self) -> Array:
        if self._numbers is None:
            if not _NUMBERS.issuperset(map(type, self.cells)):
                return self._as_frame().numbers()
            try:
                self._numbers = np.array([self.cells], float)
            except OverflowError:
                return self._as_frame().numbers()
            self._numbers.setflags(write=False)
        return self._numbers
