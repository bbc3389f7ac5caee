"""A data file as typed batches of rows."""

import re
import unicodedata
import warnings
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from bayesnb.data.errors import show
from bayesnb.data.table import did_you_mean
from bayesnb.files import margins
from bayesnb.files.column_type import ColumnType
from bayesnb.files.deciding import Context, decide_types
from bayesnb.files.delimited import Delimited
from bayesnb.files.layout import Head, find_layout
from bayesnb.files.options import ROW, Options
from bayesnb.files.parquet import Parquet
from bayesnb.files.reading import ColumnReading
from bayesnb.files.survey import Kind, Survey
from bayesnb.files.workbook import UNCOMPUTED, Workbook

#: A file whose cells take fewer bytes than this is parsed once, however often it is gone through.
KEPT_BYTES = 2**25

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def bare_name(name: str) -> str:
    """A name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold()) or name


class DataFile:
    """A table on disk, or a `frame` that stands for one.

    `names` are its columns. Every batch also has the column `ROW`. With `every_row`, as for
    predictions, empty rows and rows that look like a footer are kept.
    """

    def __init__(
        self,
        path: str | PathLike[str],
        options: Options,
        frame: Any = None,
        every_row: bool = False,
    ) -> None:
        self.path, self.options, self.every_row = Path(path).expanduser(), options, every_row
        self.names: tuple[str, ...]
        self.header: tuple[str, ...] = ()
        self.has_header, self.unnamed = True, frozenset[str]()
        self.head: Head = []
        self.separator: str | None = None
        self._kept: list[pl.DataFrame] | None = None
        self._is_large = False
        self._warned: set[str] = set()
        self._numeric: set[str] = set()
        self._source: Delimited | Workbook | Parquet | None = None
        if frame is not None:
            self.names = tuple(frame.columns)
            self._kept = [pl.DataFrame(frame).with_row_index(ROW, 1)]
            return
        with self.path.open("rb") as file:
            signature = file.read(4)
        if signature == b"PAR1":
            self._source = Parquet(self.path)
            self.names = self._source.names
            return
        self._source = (Workbook if signature in _WORKBOOKS else Delimited)(self.path, options)
        self.head, self.separator = self._source.head, self._source.separator
        self.lay_out(options.header_row)

    def lay_out(self, header_row: int | None) -> None:
        """Find the table, given the row of its names: 0 for none, or None if that is unknown."""
        layout = find_layout(self.head, replace(self.options, header_row=header_row))
        if layout is None:
            raise ValueError(f"{self.path.name} is empty.")
        if self.every_row and not layout.header:  # a row with one value is no title here
            width = len(layout.names)
            skip = next(i for i, row in enumerate(self.head) if len(row) >= width)
            layout = replace(layout, skip=min(skip, layout.skip))
        self._layout, self.names, self.unnamed = layout, layout.names, layout.unnamed
        self.header, self.has_header = layout.header, bool(layout.header)

    @property
    def first_rows(self) -> list[dict[str, str]]:
        """The first rows under the header, as text."""
        rows = self.head[self._layout.skip :] if self.head else []
        cells = ([cell.strip() for cell in row[self._layout.start :]] for row in rows)
        return [dict(zip(self.names, row, strict=False)) for row in cells]

    def find(self, wanted: str) -> str:
        """The column of that name, allowing for letter case, spaces and punctuation."""
        return self.find_all([wanted])[0]

    def find_all(self, wanted: list[str]) -> list[str]:
        exact, alike = set(self.names), dict[str, list[str]]()
        if not exact.issuperset(wanted):
            for name in self.names:
                alike.setdefault(bare_name(name), []).append(name)
        found = [[name] if name in exact else alike.get(bare_name(name), []) for name in wanted]
        for name, matches in zip(wanted, found, strict=True):
            if len(matches) != 1:
                hint = did_you_mean(name, self.names)
                if not self.has_header:
                    hint += f" If row 1 holds names, use {self.options.spell('header_row', 1)}."
                raise ValueError(f"{self.path.name} has no column {show(name)}. {hint}")
        return [matches[0] for matches in found]

    @property
    def is_small(self) -> bool:
        """Whether a pass has shown that the whole file fits easily in memory."""
        return self._kept is not None

    def cells(self) -> Iterator[pl.DataFrame]:
        """Batches as the file has them: strings, or Parquet's own types."""
        if self._kept is not None:
            yield from self._kept
            return
        source, kept, size = self._source, list[pl.DataFrame](), 0.0
        assert source is not None
        for batch in source.batches() if isinstance(source, Parquet) else self._batches(source):
            size += batch.estimated_size() + 16 * batch.height * batch.width
            self._is_large |= size >= KEPT_BYTES
            kept = [] if self._is_large else [*kept, batch]
            yield batch
        if not size:
            raise ValueError(f"{self.path.name} has column names but no rows.")
        self._kept = kept or None

    def _warn(self, message: str) -> None:
        """Warn once, however often the file is gone through."""
        if message not in self._warned:
            self._warned.add(message)
            warnings.warn(message, stacklevel=2)

    def _batches(self, source: Delimited | Workbook) -> Iterator[pl.DataFrame]:
        layout = self._layout
        if layout.has_neighbours:
            self._warn(
                f"Only the table from {show(self.names[0])} to {show(self.names[-1])} is read. "
                "Empty columns part it from the other cells: if those belong to it, close the gap."
            )
        # A footer may begin in the last batch but one, so two are held back.
        held: deque[pl.DataFrame] = deque()
        for grid in source.grids(layout.skip, layout.grid_width, self.every_row):
            grid = grid[[*grid.columns[layout.start : layout.start + len(self.names)], ROW]]
            grid.columns = [*self.names, ROW]
            if len(repeats := margins.header_repeats(grid, self.header)):
                self._warn("Rows that repeat the header are left out.")
                grid = margins.without_rows(grid, repeats)
            if not self.every_row:
                grid = margins.without_rows(grid, margins.empty_rows(grid))
            if len(grid):
                held.append(grid)
            if len(held) > 2:
                yield held.popleft()
        if held and len(last := self._without_footer(pl.concat(held))):
            yield last

    def _without_footer(self, batch: pl.DataFrame) -> pl.DataFrame:
        # Here, empty rows at the end are only blank lines, or the room beside a longer table.
        if len(self.names) == 1 or self._layout.has_neighbours:
            blank = margins.empty_rows(batch)
            if len(self.names) == 1:  # pandas writes a missing value as "", which is a row
                blank = blank.filter(~blank.is_in(batch[ROW].filter(batch[:, 0] == "").implode()))
            filled = margins.without_rows(batch, blank)
            batch = batch.filter(batch[ROW] <= (filled[ROW].max() or 0))
        for row in margins.find_footer(batch):
            where = f"Row {row.number}, {show(row.name)},"
            is_fence = row.name == "```"  # the table was copied from Markdown
            cannot_be_row = is_fence or row.column in self._numeric
            if cannot_be_row or (row.certain and not self.every_row):
                batch = batch.filter(batch[ROW] != row.number)
                if not is_fence:
                    self._warn(f"{where} is a summary or a note, so it is left out.")
            elif row.certain or not self.every_row:
                self._warn(f"{where} is read as data. If it is a summary or a note, delete it.")
        return batch

    def survey(
        self,
        kinds: Mapping[str, Kind | None],
        trained: Mapping[str, ColumnReading] | None = None,
        trained_separator: str | None = None,
    ) -> dict[str, ColumnType]:
        """The types of some columns, from one pass over the file. A kind of None is unknown.

        A column of unknown kind that has neither a name nor a value is left out.
        """
        self._numeric = {name for name, kind in kinds.items() if kind in ("number", "date")}
        surveys = {
            name: Survey(name, self.options, kind)
            for name, kind in kinds.items()
            # Parquet's strings are meant as strings.
            if name in self._numeric or (kind != "text" and self.head)
        }
        for batch in self.cells():
            rows = batch[ROW]
            for name in kinds if isinstance(self._source, Workbook) else ():
                self._refuse_uncomputed(batch[name], rows)
            for name, survey in surveys.items():
                if (cells := batch[name]).dtype == pl.String:
                    survey.add(cells, rows)
        true_numbers = frozenset(self._true_numbers())
        context = Context(self.separator, true_numbers, trained or {}, trained_separator)
        types = dict.fromkeys(kinds, ColumnType()) | decide_types(surveys, context)
        for name, survey in surveys.items():
            if name in self.unnamed and not survey.present and survey.kind in (None, "measure"):
                del types[name]
        return types

    def _true_numbers(self) -> Iterator[str]:
        if isinstance(self._source, Workbook):
            for column, name in enumerate(self.names, self._layout.start):
                if self._source.holds_true_numbers(column, self._layout.skip):
                    yield name

    def _refuse_uncomputed(self, cells: pl.Series, rows: pl.Series) -> None:
        if len(found := rows.filter(cells == UNCOMPUTED)):
            raise ValueError(
                f"Column {show(cells.name)} has a formula with no saved value in row {found[0]}. "
                f"Open {self.path.name} in a spreadsheet program and save it, which computes them."
            )

    def typed(self, batch: pl.DataFrame, types: Mapping[str, ColumnType]) -> pl.DataFrame:
        """The surveyed columns of a batch of cells, in their types."""
        columns = (kind.read(batch[name], self.options).alias(name) for name, kind in types.items())
        return pl.DataFrame([*columns, batch[ROW]])

    def whole(self, types: Mapping[str, ColumnType]) -> pl.DataFrame:
        return pl.concat(self.typed(batch, types) for batch in self.cells())
