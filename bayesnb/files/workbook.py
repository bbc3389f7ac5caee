"""One sheet of a workbook as a grid of cells."""

import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import ParseError

import fastexcel
import polars as pl

from bayesnb.data.errors import show
from bayesnb.files.formats import MAYBE_THOUSANDS, times_power_of_ten
from bayesnb.files.options import Options
from bayesnb.files.rows import HEAD_ROWS, with_row_numbers
from bayesnb.files.sheet_xml import CellMetadata, SheetXml

#: Stands in the grid for a formula whose value was not saved.
UNCOMPUTED = "=…"


class Workbook:
    """A sheet and its first rows. Cells become text, so that they are typed as a CSV file's are."""

    separator = None

    def __init__(self, path: Path, options: Options) -> None:
        self.path, content = path, path.read_bytes()
        try:
            self._xml: SheetXml | None = SheetXml(content)
        except zipfile.BadZipFile, KeyError, ParseError:  # .xls, .xlsb, .ods, or damaged
            self._xml = None
        try:
            self._book = fastexcel.read_excel(content)
        except fastexcel.FastExcelError:
            raise self._unreadable() from None
        name = self._choose_sheet(options)
        # Read as booleans, the cells that are stored as text are null.
        texts, numbers, booleans = (
            self._load(name, dtypes=dtype).to_polars() for dtype in ("string", "float", "boolean")
        )
        metadata = self._xml.metadata(name) if self._xml else CellMetadata()
        self._is_number = [column.is_not_null() for column in booleans]
        columns = {}
        for j, is_number in enumerate(self._is_number):
            sheet_column = metadata.first_column + j
            columns[str(j)] = _as_shown(
                texts[:, j],
                numbers[:, j],
                is_number,
                number_format=metadata.formats.get(sheet_column),
                uncomputed_rows=metadata.uncomputed.get(sheet_column, []),
            )
        self.grid = pl.DataFrame(columns)
        self.head = [list(row) for row in self.grid.head(HEAD_ROWS).fill_null("").rows()]

    def _unreadable(self) -> ValueError:
        return ValueError(
            f"{self.path.name} is not a readable workbook. Remove any password, and save it again "
            "as .xlsx or CSV."
        )

    def _load(self, name: str, dtypes: str) -> fastexcel.ExcelSheet:
        try:
            return self._book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtypes)
        except fastexcel.FastExcelError:
            try:
                found = self._xml.find_unsupported_error(name) if self._xml else None
            except zipfile.BadZipFile, KeyError, ParseError:
                found = None
            if found is None:
                raise self._unreadable() from None
            reference, error = found
            raise ValueError(
                f"Cell {reference} of the sheet {show(name)} in {self.path.name} holds the error "
                f"{error}. Correct its formula or clear the cell."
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
                f"{names}, name it, as in {options.hint('sheet', names[-1])}."
            )
        largest: str = max(sizes, key=sizes.__getitem__)
        if others := [name for name in sizes if name != largest]:
            warnings.warn(
                f"Reading {show(largest)}, the largest sheet of {self.path.name}. For another, use "
                f"{options.hint('sheet', others[0])}.",
                stacklevel=2,
            )
        return largest

    def is_stored_as_numbers(self, column: int, skip: int) -> bool:
        """Whether the column's numbers are all stored as numbers, and none as text."""
        is_number = self._is_number[column][skip:]
        texts = self.grid[skip:, column].filter(~is_number)
        return is_number.any() and not texts.str.contains(r"\d[.,]\d").any()

    def grids(self, skip: int, width: int, keep_empty: bool) -> Iterator[pl.DataFrame]:
        """The rows after the first `skip`. A sheet has no blank lines besides its empty rows."""
        yield with_row_numbers(self.grid[:, :width], first=1)[skip:]


def _as_shown(
    texts: pl.Series,
    numbers: pl.Series,
    is_number: pl.Series,
    number_format: str | None,
    uncomputed_rows: list[int],
) -> pl.Series:
    """A column as text, with the digits that fastexcel's own text rounds away."""
    written = texts.cast(pl.Float64, strict=False)
    cells = numbers.cast(pl.String).zip_with((written != numbers).fill_null(False), texts)
    is_number = is_number & written.is_not_null()
    if cells.filter(~is_number).str.contains(r"^[-+]?[\d.]*\d,\d+$").any():
        # Beside text that has commas, a stored 1.234 must not pass for thousands.
        cells = (cells + "0").zip_with(is_number & cells.str.contains(MAYBE_THOUSANDS), cells)
    if number_format == "%":
        points = times_power_of_ten(numbers, 2).cast(pl.String).str.strip_suffix(".0")
        cells = (points + "%").zip_with(is_number, cells)
    elif number_format:
        cells = cells.str.zfill(len(number_format)).zip_with(is_number, cells)
    if rows := [row for row in uncomputed_rows if row < len(cells)]:
        cells = cells.scatter(rows, UNCOMPUTED)
    return cells
