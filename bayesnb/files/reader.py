"""A data file as typed batches of rows."""

import re
import unicodedata
import warnings
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import pandas as pd
import polars as pl

from bayesnb.data.errors import show
from bayesnb.data.table import did_you_mean
from bayesnb.files.column_type import ColumnType
from bayesnb.files.delimited import Delimited
from bayesnb.files.footer import CODE_FENCE, find_footer
from bayesnb.files.options import Options
from bayesnb.files.parquet import Parquet
from bayesnb.files.reading import FRACTIONS, ColumnReading
from bayesnb.files.rows import ROW, Head, empty_rows, header_repeats, without_rows
from bayesnb.files.scan import STRICT, ColumnScan, Expected
from bayesnb.files.table_layout import find_layout
from bayesnb.files.type_inference import FileContext, choose_types
from bayesnb.files.workbook import UNCOMPUTED, Workbook

#: A file whose cells take fewer bytes than this stays in memory between passes.
CACHE_BYTES = 2**25

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # zip, and the older .xls


def normalise_name(name: str) -> str:
    """A name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold()) or name


class DataFile:
    """A table on disk, or a `frame` that stands for one.

    Call `infer_types` once, then `parse` on each of `raw_batches`. Every batch has the columns in
    `names`, and `ROW`. With `keep_all_rows`, as for predictions, empty rows and rows that look like
    a footer are kept.
    """

    def __init__(
        self,
        path: str | PathLike[str],
        options: Options,
        *,
        frame: pd.DataFrame | None = None,
        keep_all_rows: bool = False,
    ) -> None:
        self.path = Path(path).expanduser()
        self.options, self.keep_all_rows = options, keep_all_rows
        self.names: tuple[str, ...]
        #: The header's cells as written, and the columns for which that is empty.
        self.header: tuple[str, ...] = ()
        self.unnamed: frozenset[str] = frozenset()
        self.has_header = True
        #: Empty for Parquet and for a frame, which have names and types of their own.
        self.head: Head = []
        self.separator: str | None = None
        self._cache: list[pl.DataFrame] | None = None
        self._is_large = False
        self._warned: set[str] = set()
        self._refusing_text: set[str] = set()
        self._source: Delimited | Workbook | Parquet | None = None
        if frame is not None:
            self.names = tuple(frame.columns)
            self._cache = [pl.DataFrame(frame).with_row_index(ROW, 1)]
            return
        with self.path.open("rb") as file:
            signature = file.read(4)
        if signature == b"PAR1":
            self._source = Parquet(self.path)
            self.names = self._source.names
            return
        if signature in _WORKBOOK_SIGNATURES:
            self._source = Workbook(self.path, options)
        else:
            self._source = Delimited(self.path, options)
        self.head, self.separator = self._source.head, self._source.separator
        self.locate_table(options.header_row)

    def locate_table(self, header_row: int | None) -> None:
        """Set the names and the layout. `header_row` is 0 for no header, and None to detect it."""
        layout = find_layout(self.head, replace(self.options, header_row=header_row))
        if layout is None:
            raise ValueError(f"{self.path.name} is empty.")
        if self.keep_all_rows and not layout.header:  # a row with one value is no title here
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

    def find_columns(self, wanted: list[str]) -> list[str]:
        """The columns of these names, allowing for letter case, spaces and punctuation."""
        exact = set(self.names)
        by_normalised: dict[str, list[str]] = {}
        if not exact.issuperset(wanted):
            for name in self.names:
                by_normalised.setdefault(normalise_name(name), []).append(name)
        found = []
        for name in wanted:
            matches = [name] if name in exact else by_normalised.get(normalise_name(name), [])
            if len(matches) != 1:
                hint = did_you_mean(name, self.names)
                if not self.has_header:
                    hint += f" If row 1 holds names, use {self.options.hint('header_row', 1)}."
                raise ValueError(f"{self.path.name} has no column {show(name)}. {hint}")
            found.append(matches[0])
        return found

    @property
    def is_small(self) -> bool:
        """Whether a pass has shown that the whole file fits easily in memory."""
        return self._cache is not None

    def raw_batches(self) -> Iterator[pl.DataFrame]:
        """Batches as the file has them: strings, or Parquet's own types."""
        if self._cache is not None:
            yield from self._cache
            return
        source = self._source
        assert source is not None
        batches = source.batches() if isinstance(source, Parquet) else self._data_rows(source)
        cache: list[pl.DataFrame] = []
        n_bytes = 0.0
        for batch in batches:
            n_bytes += batch.estimated_size() + 16 * batch.height * batch.width
            if n_bytes >= CACHE_BYTES:
                self._is_large = True
            cache = [] if self._is_large else [*cache, batch]
            yield batch
        if not n_bytes:
            raise ValueError(f"{self.path.name} has column names but no rows.")
        self._cache = cache or None

    def _warn_once(self, message: str) -> None:
        """Every pass over the file would repeat the warning."""
        if message not in self._warned:
            self._warned.add(message)
            warnings.warn(message, stacklevel=2)

    def _data_rows(self, source: Delimited | Workbook) -> Iterator[pl.DataFrame]:
        layout = self._layout
        if layout.has_other_tables:
            self._warn_once(
                f"Only the table from {show(self.names[0])} to {show(self.names[-1])} is read. "
                "Empty columns part it from the other cells: if those belong to it, close the gap."
            )
        # A footer may begin in the last batch but one, so two are held back.
        held: deque[pl.DataFrame] = deque()
        for grid in source.grids(layout.skip, layout.grid_width, keep_empty=self.keep_all_rows):
            grid = grid[[*grid.columns[layout.start : layout.start + len(self.names)], ROW]]
            grid.columns = [*self.names, ROW]
            if len(repeats := header_repeats(grid, self.header)):
                self._warn_once("Rows that repeat the header are left out.")
                grid = without_rows(grid, repeats)
            if not self.keep_all_rows:
                grid = without_rows(grid, empty_rows(grid))
            if len(grid):
                held.append(grid)
            if len(held) > 2:
                yield held.popleft()
        if held and len(last := self._without_footer(pl.concat(held))):
            yield last

    def _without_footer(self, batch: pl.DataFrame) -> pl.DataFrame:
        # In these two cases, trailing empty rows are blank lines, or lie beside a longer table.
        if len(self.names) == 1 or self._layout.has_other_tables:
            blank = empty_rows(batch)
            if len(self.names) == 1:  # pandas writes a missing value as "", which is a row
                blank = blank.filter(~blank.is_in(batch[ROW].filter(batch[:, 0] == "").implode()))
            filled = without_rows(batch, blank)
            batch = batch.filter(batch[ROW] <= (filled[ROW].max() or 0))
        for row in find_footer(batch):
            where = f"Row {row.number}, {show(row.label)},"
            is_fence = row.label == CODE_FENCE
            cannot_be_data = is_fence or row.column in self._refusing_text
            if cannot_be_data or (row.certain and not self.keep_all_rows):
                batch = batch.filter(batch[ROW] != row.number)
                if not is_fence:
                    self._warn_once(f"{where} is a summary or a note, so it is left out.")
            elif row.certain or not self.keep_all_rows:
                self._warn_once(
                    f"{where} is read as data. If it is a summary or a note, delete it."
                )
        return batch

    def infer_types(
        self,
        expected: Mapping[str, Expected | None],
        trained: Mapping[str, ColumnReading] | None = None,
        trained_separator: str | None = None,
    ) -> dict[str, ColumnType]:
        """The types of the columns in `expected`, from one pass over the file.

        A column that has neither a name nor a value is left out, unless a model needs it.
        """
        self._refusing_text = {name for name in expected if expected[name] in STRICT}
        scans = {
            name: ColumnScan(name, self.options, expected[name])
            for name in expected
            # Parquet's strings are meant as strings.
            if name in self._refusing_text or (expected[name] != "text" and self.head)
        }
        for batch in self.raw_batches():
            rows = batch[ROW]
            if isinstance(self._source, Workbook):
                for name in expected:
                    self._refuse_uncomputed(batch[name], rows)
            for name, scan in scans.items():
                if (cells := batch[name]).dtype == pl.String:
                    scan.add(cells, rows)
        context = FileContext(
            separator=self.separator,
            stored_as_numbers=frozenset(self._stored_as_numbers()),
            trained=trained or {},
            trained_separator=trained_separator,
        )
        types = dict.fromkeys(expected, ColumnType()) | choose_types(scans, context)
        for name, scan in scans.items():
            is_blank = name in self.unnamed and not scan.n_present
            if is_blank and scan.expected in (None, "number_or_date"):
                del types[name]
        return types

    def _stored_as_numbers(self) -> Iterator[str]:
        if isinstance(self._source, Workbook):
            for column, name in enumerate(self.names, self._layout.start):
                if self._source.is_stored_as_numbers(column, self._layout.skip):
                    yield name

    def _refuse_uncomputed(self, cells: pl.Series, rows: pl.Series) -> None:
        if len(found := rows.filter(cells == UNCOMPUTED)):
            raise ValueError(
                f"Column {show(cells.name)} has a formula with no saved value in row {found[0]}. "
                f"Open {self.path.name} in a spreadsheet program and save it, which computes them."
            )

    def parse(self, batch: pl.DataFrame, types: Mapping[str, ColumnType]) -> pl.DataFrame:
        """The columns of a raw batch that are in `types`, parsed, and `ROW`."""
        columns = (types[name].parse(batch[name], self.options).alias(name) for name in types)
        return pl.DataFrame([*columns, batch[ROW]])

    def warn_of_unused_markers(
        self, types: Mapping[str, ColumnType], markers: Sequence[str]
    ) -> None:
        """A missing-value marker that matches nothing may be a typo for one that occurs."""
        if not markers:
            return
        unused = list(markers)
        for batch in self.raw_batches():
            for name, column_type in types.items():
                cells, options = batch[name], self.options
                unused = [m for m in unused if not column_type.matches_marker(m, cells, options)]
            if not unused:
                return
        for marker in unused:
            option = self.options.hint("missing", marker)
            warnings.warn(f"{option} matches no cell of {self.path.name}.", stacklevel=3)


def read_frame(path: str | PathLike[str], options: Options, text: list[str]) -> pd.DataFrame:
    """A whole file as a pandas frame. The columns named in `text` stay text."""
    file = DataFile(path, options)
    as_text = file.find_columns(text)
    types = file.infer_types({name: "text" if name in as_text else None for name in file.names})
    file.warn_of_unused_markers(types, options.missing)
    frame = pl.concat(file.parse(b, types) for b in file.raw_batches()).drop(ROW).to_pandas()
    fractions = [name for name in types if types[name].unit == "%"]
    if fractions and options.percent is None:
        frame.attrs[FRACTIONS] = fractions
    return frame
