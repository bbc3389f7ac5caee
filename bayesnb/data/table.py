"""Tables: cheap views of the user's data. Only the chunk that a kernel is reading is converted."""

import difflib
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NoReturn

import numpy as np

from bayesnb.arrays import Array, Bools, Ints, Names
from bayesnb.data.cells import Cells, Dense, Stored, are_long, by_rows, for_kernels, side_by_side
from bayesnb.data.columns import Column, Kind
from bayesnb.data.errors import CellError, show
from bayesnb.kernels.threads import in_threads

#: Positions of rows in X.
type RowIndex = range | Ints


def did_you_mean(name: Hashable, names: Names) -> str:
    """A sentence that offers the nearest of `names`, or else lists the first few."""
    by_folded = {str(known).casefold(): known for known in names[:10_000]}
    if close := difflib.get_close_matches(str(name).casefold(), by_folded, n=1):
        return f"Did you mean {show(by_folded[close[0]])}?"
    more = ", ..." if len(names) > 12 else ""
    return f"The columns are {', '.join(map(show, names[:12]))}{more}."


def positions_of(wanted: Names, names: Names) -> list[int]:
    """Where each wanted column is among `names`. An absent one is an error."""
    known = dict(zip(names, range(len(names)), strict=True))
    try:
        return [known[name] for name in wanted]
    except KeyError as error:
        name = error.args[0]
        raise ValueError(f"X has no column {show(name)}. {did_you_mean(name, names)}") from None


def _take(rows: RowIndex, chosen: slice | Ints) -> RowIndex:
    if isinstance(chosen, slice):
        return rows[chosen]
    return rows.start + chosen if isinstance(rows, range) else rows[chosen]


def _as_indexer(rows: RowIndex) -> slice | Ints:
    return slice(rows.start, rows.stop) if isinstance(rows, range) else rows


class Table(ABC):
    """Some rows and columns of X.

    `names` are the columns, `named` tells whether they are matched by name or by position, and
    `row_numbers` are the rows' positions in X.
    """

    names: Names
    named: bool
    row_numbers: RowIndex

    def __len__(self) -> int:
        return len(self.row_numbers)

    def _with(self, **changes: Any) -> Table:
        """A shallow copy with some attributes replaced. It shares the data and cached columns."""
        view = object.__new__(type(self))
        view.__dict__ = self.__dict__ | changes
        return view

    def rows(self, rows: slice | Ints) -> Table:
        """The rows in a slice without a step, or at some positions."""
        return self._with(row_numbers=_take(self.row_numbers, rows))

    @abstractmethod
    def select(self, names: Names) -> Table:
        """The named columns, in that order."""

    def renamed(self, names: Names) -> Table:
        """The same columns under other names."""
        return self if names == self.names else self._with(names=names)

    @abstractmethod
    def column(self, position: int) -> Column: ...

    @abstractmethod
    def kinds(self) -> tuple[Kind, ...]: ...

    @abstractmethod
    def numbers(self) -> Array:
        """A contiguous (rows, columns) array, with NaN for missing."""

    def long_columns(self) -> list[Array] | None:
        """The `numbers` as a list of columns, if they are stored so and are many."""
        return None

    def load(self, n_threads: int | None) -> None:  # noqa: B027
        """Convert and cache whole columns, if that is needed, before the rows are split."""

    def is_stored_by_column(self) -> bool:
        """Whether `column` is quicker than `numbers`, which would have to transpose."""
        return True

    def has_dates(self) -> bool:
        return False

    def with_dates(self, position: int) -> Table:
        """The table with a column of ISO 8601 strings read as dates."""
        return self

    def only_row(self) -> tuple[Any, ...] | None:
        """The cells as Python values, if the table is one row that holds them so."""
        return None

    def is_numeric(self) -> bool:
        """Whether every column is stored as numbers, rather than as codes."""
        return True

    def stored(self) -> Stored:
        """The numbers, still sparse if X is."""
        return Dense(self.numbers().reshape(-1), len(self.names))

    def stored_width(self) -> float:
        """How many cells a row stores, on average."""
        return len(self.names)

    def refuse(self, is_bad: Callable[[Array], Bools], reason: str) -> NoReturn:
        """Raise a `CellError` for the first non-zero cell of which `is_bad` holds."""
        cells = self.stored().cells()
        cell = int(np.argmax(is_bad(cells.values)))
        self.refuse_cell(cells.row_of(cell), cells.indices[cell], cells.values[cell], reason)

    def refuse_cell(self, row: int, column: int, value: Any, reason: str) -> NoReturn:
        raise CellError(self.names[column], value, int(self.row_numbers[row]), reason)

    def require_parsed(self, position: int, column: Column, parsed: Array, reason: str) -> None:
        """Raise a `CellError` for the first cell of a coded column that parsing turned to NaN."""
        if column.values is None:
            return
        failed = np.isnan(parsed) & (column.data >= 0)
        if failed.any():
            row = int(failed.argmax())
            self.refuse_cell(row, position, column.values[column.data[row]], reason)


class ArrayTable(Table):
    """A two-dimensional array of numbers."""

    def __init__(self, source: Any, names: Names | None = None) -> None:
        self.source = source
        self.named = names is not None
        self.names = range(source.shape[1]) if names is None else names
        self.row_numbers = range(source.shape[0])
        self.positions: Ints | None = None  # of the selected columns in `source`; None for all

    def select(self, names: Names) -> Table:
        if names == self.names:
            return self
        positions = np.array(positions_of(names, self.names), dtype=np.intp)
        chosen = positions if self.positions is None else self.positions[positions]
        return self._with(names=names, positions=chosen)

    def is_stored_by_column(self) -> bool:
        return isinstance(self.source, np.ndarray) and self.source.flags.f_contiguous

    def _kind(self) -> Kind:
        return "boolean" if self.source.dtype == bool else "number"

    def kinds(self) -> tuple[Kind, ...]:
        return (self._kind(),) * len(self.names)

    def _values(self, positions: Ints | None) -> Array:
        rows = _as_indexer(self.row_numbers)
        if positions is None:
            values = self.source[rows]
        elif isinstance(rows, slice):
            values = self.source[rows][:, positions]
        else:
            values = self.source[rows[:, None], positions]
        if isinstance(values, np.ma.MaskedArray):
            return np.asarray(np.ma.filled(values.astype(float), np.nan))
        return np.asarray(values)

    def column(self, position: int) -> Column:
        at = np.array([position]) if self.positions is None else self.positions[[position]]
        if type(self.source) is np.ndarray:  # a view will do
            return Column(self._kind(), self.source[_as_indexer(self.row_numbers), at[0]])
        return Column(self._kind(), self._values(at)[:, 0])

    def long_columns(self) -> list[Array] | None:
        X, rows = self.source, self.row_numbers
        if not (are_long(len(rows), len(self.names)) and isinstance(rows, range)):
            return None
        if type(X) is not np.ndarray or X.dtype != float or not self.is_stored_by_column():
            return None
        positions = range(X.shape[1]) if self.positions is None else self.positions.tolist()
        return [X[rows.start : rows.stop, j] for j in positions]

    def numbers(self) -> Array:
        if columns := self.long_columns():
            return side_by_side(columns)
        if type(self.source) is np.ndarray and isinstance(rows := self.row_numbers, range):
            return by_rows(self.source[rows.start : rows.stop], self.positions)
        return by_rows(self._values(self.positions))


class ArrayRow(ArrayTable):
    """An array of one row. A prediction reads it several times, so it is converted once."""

    named, row_numbers, positions = False, range(1), None

    def __init__(self, source: Array) -> None:
        self.source, self.names, self._numbers = source, range(source.size), for_kernels(source)

    def numbers(self) -> Array:
        is_whole = self.positions is None and len(self.row_numbers) == 1
        return self._numbers if is_whole else super().numbers()


class SparseTable(ArrayTable):
    """A CSR matrix. A cell that is not stored is a zero, never a missing value."""

    def _cells(self, positions: Ints | None) -> Cells:
        rows = self.row_numbers
        if isinstance(rows, range):
            cells = Cells.from_csr(self.source, rows.start, rows.stop)
        else:
            cells = Cells.from_csr(self.source[rows])
        return cells if positions is None else Cells.from_csr(cells.to_csr()[:, positions])

    def _values(self, positions: Ints | None) -> Array:
        return np.asarray(self._cells(positions).to_csr().toarray())

    def stored(self) -> Stored:
        return self._cells(self.positions)

    def stored_width(self) -> float:
        return float(self.source.indptr[-1] / self.source.shape[0])


class FrameTable(Table):
    """Columns of different types. Each is read when first needed, and once for all views."""

    def __init__(self, read: Callable[[int], Column], names: Names, n_rows: int, named: bool):
        self.names, self.named, self.row_numbers = names, named, range(n_rows)
        self.positions: Sequence[int] = range(len(names))
        self._read = read
        self._columns: dict[int, Column] = {}

    def _full_column(self, position: int) -> Column:
        if position not in self._columns:
            self._columns[position] = self._read(position)
        return self._columns[position]

    def load(self, n_threads: int | None) -> None:
        unread = [position for position in self.positions if position not in self._columns]
        if len(self) <= 20_000:  # too little work to pay for threads
            n_threads = 1
        shares = [unread[first::8] for first in range(min(8, len(unread)))]
        list(in_threads(lambda some: list(map(self._full_column, some)), shares, n_threads))

    def select(self, names: Names) -> Table:
        if names == self.names:
            return self
        positions = [self.positions[at] for at in positions_of(names, self.names)]
        return self._with(names=names, positions=positions)

    def kinds(self) -> tuple[Kind, ...]:
        return tuple(self._full_column(position).kind for position in self.positions)

    def column(self, position: int) -> Column:
        return self._full_column(self.positions[position]).rows(_as_indexer(self.row_numbers))

    def has_dates(self) -> bool:
        return "date" in self.kinds()

    def with_dates(self, position: int) -> Table:
        in_source = self.positions[position]
        dates = self._full_column(in_source).as_dates()
        view = self._with(_columns=self._columns | {in_source: dates})
        reason = 'it held dates in training. Write them as "2024-01-31", or convert the column.'
        self.require_parsed(position, self.column(position), view.column(position).data, reason)
        return view

    def is_numeric(self) -> bool:
        return all(self._full_column(position).values is None for position in self.positions)

    def long_columns(self) -> list[Array] | None:
        return self._number_columns() if are_long(len(self), len(self.names)) else None

    def numbers(self) -> Array:
        return side_by_side(self._number_columns()) if self.names else np.empty((len(self), 0))

    def _number_columns(self) -> list[Array]:
        reason = (
            "its family needs numbers. Mark the value as missing, or use Categorical() for this "
            "column."
        )
        by_column = []
        for j in range(len(self.names)):
            column = self.column(j)
            numbers = column.numbers()
            self.require_parsed(j, column, numbers, reason)
            by_column.append(numbers)
        return by_column
