"""One sheet of a workbook as a grid of cells."""

import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import fastexcel
import polars as pl

from bayesnb.data.errors import show
from bayesnb.files.options import ROW, Options
from bayesnb.files.sheet_xml import CellNotes, SheetXml
from bayesnb.files.spellings import GROUPED, shifted

#: Stands in the grid for a formula whose value was not saved.
UNCOMPUTED = "=…"

_HEAD_ROWS = 200


class Workbook:
    """A sheet and its first rows. Cells become text, so that they are typed as a CSV file's are."""

    separator = None

    def __init__(self, path: Path, options: Options) -> None:
        self.path, content = path, path.read_bytes()
        try:
            self._xml: SheetXml | None = SheetXml(content)
        except (zipfile.BadZipFile, KeyError, ParseError):  # .xls, .xlsb, .ods, or damaged
            self._xml = None
        try:
            self._book = fastexcel.read_excel(content)
        except fastexcel.FastExcelError:
            raise self._unreadable() from None
        name = self._choose_sheet(options)
        # Read as booleans, the cells that are stored as text are null.
        texts, numbers, flags = (
            self._load(name, dtypes=dtype).to_polars() for dtype in ("string", "float", "boolean")
        )
        notes = self._xml.notes(name) if self._xml else CellNotes()
        self._is_number = [flag.is_not_null() for flag in flags]
        columns = {}
        for j, is_number in enumerate(self._is_number):
            cells = _as_shown(texts[:, j], numbers[:, j], is_number, notes, notes.first_column + j)
            columns[str(j)] = cells
        self.grid = pl.DataFrame(columns)
        self.head = [list(row) for row in self.grid.head(_HEAD_ROWS).fill_null("").rows()]

    def _unreadable(self) -> ValueError:
        return ValueError(
            f"{self.path.name} is not a readable workbook. Remove any password, and save it again "
            "as .xlsx or CSV."
        )

    def _load(self, name: str, **options: Any) -> Any:
        try:
            return self._book.load_sheet(name, header_row=None, skip_rows=0, **options)
        except fastexcel.FastExcelError:
            try:
                found = self._xml.new_error(name) if self._xml else None
            except (zipfile.BadZipFile, KeyError, ParseError):
                found = None
            if found is None:
                raise self._unreadable() from None
            raise ValueError(
                f"Cell {found[0]} of the sheet {show(name)} in {self.path.name} holds the error "
                f"{found[1]}. Correct its formula or clear the cell."
            ) from None

    def _choose_sheet(self, options: Options) -> str:
        names: list[str] = self._book.sheet_names
        if options.sheet is not None:
            if options.sheet not in names:
                raise ValueError(
                    f"{self.path.name} has no sheet {show(options.sheet)}, only {names}."
                )
            return options.sheet
        if len(names) == 1:
            return names[0]
        sheets = (self._load(name, dtypes="string") for name in names)
        sizes = {s.name: s.height * s.width for s in sheets if s.height and s.visible == "visible"}
        if not sizes:
            raise ValueError(
                f"The visible sheets of {self.path.name} are empty. To read a hidden one of "
                f"{names}, name it, as in {options.spell('sheet', names[-1])}."
            )
        largest: str = max(sizes, key=sizes.__getitem__)
        if others := [name for name in sizes if name != largest]:
            warnings.warn(
                f"Reading {show(largest)}, the largest sheet of {self.path.name}. For another, use "
                f"{options.spell('sheet', others[0])}.",
                stacklevel=2,
            )
        return largest

    def holds_true_numbers(self, column: int, skip: int) -> bool:
        """Whether the column's figures are all stored as numbers, and none as text."""
        is_number = self._is_number[column][skip:]
        texts = self.grid[skip:, column].filter(~is_number)
        return is_number.any() and not texts.str.contains(r"\d[.,]\d").any()

    def grids(self, skip: int, width: int, keep_empty: bool) -> Iterator[pl.DataFrame]:
        """The rows after the first `skip`. A sheet has no blank lines besides its empty rows."""
        grid = self.grid[:, :width]
        yield grid.with_columns(pl.int_range(1, len(grid) + 1).alias(ROW))[skip:]


def _as_shown(
    texts: pl.Series, numbers: pl.Series, is_number: pl.Series, notes: CellNotes, column: int
) -> pl.Series:
    """A column as text, with the digits that fastexcel's own text rounds away."""
    written = texts.cast(pl.Float64, strict=False)
    cells = numbers.cast(pl.String).zip_with((written != numbers).fill_null(False), texts)
    is_number = is_number & written.is_not_null()
    if cells.filter(~is_number).str.contains(r"^[-+]?[\d.]*\d,\d+$").any():
        # Beside text that has commas, a stored 1.234 must not pass for thousands.
        cells = (cells + "0").zip_with(is_number & cells.str.contains(GROUPED), cells)
    if (form := notes.formats.get(column)) == "%":
        points = shifted(numbers, 2).cast(pl.String).str.strip_suffix(".0")
        cells = (points + "%").zip_with(is_number, cells)
    elif form:
        cells = cells.str.zfill(len(form)).zip_with(is_number, cells)
    if rows := [row for row in notes.uncomputed.get(column, []) if row < len(cells)]:
        cells = cells.scatter(rows, UNCOMPUTED)
    return cells
