"""A data file as typed batches of rows."""

import re
import shlex
import unicodedata
import warnings
from collections.abc import Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from bayesnb.data.errors import show
from bayesnb.data.files.delimited import Delimited
from bayesnb.data.files.layout import find_layout
from bayesnb.data.files.options import ROW, Options
from bayesnb.data.files.survey import ColumnType, Kind, Survey
from bayesnb.data.files.workbook import Workbook
from bayesnb.data.table import did_you_mean

PARQUET_CELLS = 2**19

#: A file whose cells take fewer bytes than this is parsed once, however often it is gone through.
KEPT_BYTES = 2**25

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_TOTALS = re.compile(r"(?i)((grand )?totals?|sum|합\s?계|총\s?계|총합계?):?")


def _loosely(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold()) or name


class DataFile:
    """A table on disk, or a `frame` that stands for one.

    `names` are its columns. Every batch also has the column `ROW`.
    """

    def __init__(self, path: str | PathLike[str], options: Options, frame: Any = None) -> None:
        self.path, self.options = Path(path).expanduser(), options
        self.names: tuple[str, ...]
        self.has_header, self.unnamed = True, frozenset[str]()
        self._kept: list[pl.DataFrame] | None = None
        self._passes = 0
        self._source: Delimited | Workbook | None = None
        if frame is not None:
            self.names = tuple(frame.columns)
            self._kept = [pl.DataFrame(frame).with_row_index(ROW, 1)]
            return
        with self.path.open("rb") as file:
            signature = file.read(4)
        if signature == b"PAR1":
            with self._parquet() as parquet:  # pandas stores its index as one more column
                names = parquet.schema_arrow.names
            self.names = tuple(name for name in names if not name.startswith("__index_level_"))
            return
        if signature in _WORKBOOKS:
            self._source = Workbook(self.path, options)
        else:
            self._source = Delimited(self.path, options)
        layout = find_layout(self._source.head, options)
        if layout is None:
            raise ValueError(f"{self.path.name} is empty.")
        self._skip, self.names = layout.skip, layout.names
        self.has_header, self.unnamed = layout.has_header, layout.unnamed

    def find(self, wanted: str) -> str:
        """The column of that name, allowing for letter case, spaces and punctuation."""
        return self.find_all([wanted])[0]

    def find_all(self, wanted: list[str]) -> list[str]:
        exact, alike = set(self.names), dict[str, list[str]]()
        if not exact.issuperset(wanted):
            for name in self.names:
                alike.setdefault(_loosely(name), []).append(name)
        found = [[name] if name in exact else alike.get(_loosely(name), []) for name in wanted]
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
        kept: list[pl.DataFrame] = []
        size, self._passes = 0.0, self._passes + 1
        for batch in self._text_batches(self._source) if self._source else self._parquet_batches():
            size += batch.estimated_size() + 16 * batch.height * batch.width
            kept = [*kept, batch] if size < KEPT_BYTES and self._passes == 1 else []
            yield batch
        if not size:
            raise ValueError(f"{self.path.name} has column names but no rows.")
        self._kept = kept or None

    def _parquet(self) -> Any:
        import pyarrow as pa
        from pyarrow import parquet

        try:
            return parquet.ParquetFile(self.path, pre_buffer=False, buffer_size=2**16)
        except pa.ArrowException as error:
            raise ValueError(f"{self.path.name} is not a readable Parquet file: {error}") from None

    def _parquet_batches(self) -> Iterator[pl.DataFrame]:
        first, size = 1, min(2**15, PARQUET_CELLS // len(self.names) + 1)
        with self._parquet() as file:
            for arrow in file.iter_batches(size, use_threads=False):
                yield pl.DataFrame(arrow).with_columns(
                    pl.col(pl.Categorical, pl.Enum, pl.Null).cast(pl.String),
                    pl.col(pl.Decimal).cast(pl.Float64),
                    pl.int_range(first, first + len(arrow)).alias(ROW),
                )
                first += len(arrow)

    def _text_batches(self, source: Delimited | Workbook) -> Iterator[pl.DataFrame]:
        previous = None
        for grid in source.grids(self._skip, len(self.names)):
            if len(grid := _without_empty_rows(grid)):
                grid.columns = [*self.names, ROW]
                if previous is not None:
                    yield previous
                previous = grid
        if previous is not None and len(last := self._without_footer(previous)):
            yield last

    def _without_footer(self, batch: pl.DataFrame) -> pl.DataFrame:
        *cells, number = batch.row(-1)
        if "".join(filter(None, cells)).strip() == "```":  # the table was copied from Markdown
            return batch[:-1]
        words = [cell.strip() for cell in cells if cell and any(map(str.isalpha, cell))]
        if len(words) != 1 or not _TOTALS.fullmatch(words[0]):
            return batch
        column = batch.to_series([cell and cell.strip() for cell in cells].index(words[0]))
        if (column == column[-1]).sum() > 1:  # it is a level like any other
            return batch
        if self._passes == 1:
            warnings.warn(f"Row {number} holds totals, so it is left out.", stacklevel=2)
        return batch[:-1]

    def survey(self, kinds: Mapping[str, Kind | None]) -> dict[str, ColumnType]:
        """The types of some columns, from one pass over the file. A kind of None is unknown.

        A column of unknown kind that has neither a name nor a value is left out.
        """
        surveys = {
            name: Survey(name, self.options, kind)
            for name, kind in kinds.items()
            # Parquet's strings are meant as strings.
            if kind in ("number", "date") or (kind != "text" and self._source)
        }
        for batch in self.cells():
            rows = batch[ROW]
            for name, survey in surveys.items():
                if (cells := batch[name]).dtype == pl.String:
                    survey.add(cells, rows)
        shown = set[str]().union(*(survey.shows() for survey in surveys.values()))
        separator = self._source.separator if self._source else None
        types = dict.fromkeys(kinds, ColumnType())
        for name, survey in surveys.items():
            if name in self.unnamed and not (survey.present or survey.kind):
                del types[name]
            else:
                types[name] = survey.decide(shown, separator, self._as_text(name))
        return types

    def _as_text(self, name: str) -> str:
        if self.options.as_flags:
            return f"--family {shlex.quote(f'{name}=Categorical')}"
        return f"text=[{name!r}]"

    def typed(self, batch: pl.DataFrame, types: Mapping[str, ColumnType]) -> pl.DataFrame:
        """The surveyed columns of a batch of cells, in their types."""
        columns = [
            kind.read(cells, self.options) if (cells := batch[name]).dtype == pl.String else cells
            for name, kind in types.items()
        ]
        return pl.DataFrame(
            [*(c.alias(n) for c, n in zip(columns, types, strict=True)), batch[ROW]]
        )

    def whole(self, types: Mapping[str, ColumnType]) -> pl.DataFrame:
        return pl.concat(self.typed(batch, types) for batch in self.cells())


def _without_empty_rows(grid: pl.DataFrame) -> pl.DataFrame:
    empty = grid
    for name in grid.columns[:-1]:  # most grids run out of suspects at their first column
        empty = empty.filter(empty[name].str.strip_chars().fill_null("") == "")
        if not len(empty):
            return grid
    return grid.filter(~grid[ROW].is_in(empty[ROW].implode()))
