"""One sheet of a workbook as a grid of cells."""

import warnings
from collections.abc import Iterator
from pathlib import Path

import fastexcel
import polars as pl

from bayesnb.data.errors import show
from bayesnb.data.files.options import ROW, Options

_HEAD_ROWS = 200


class Workbook:
    """A sheet and its first rows. Cells become text, so that they are typed as a CSV file's are."""

    separator = None

    def __init__(self, path: Path, options: Options) -> None:
        try:
            book = fastexcel.read_excel(path.read_bytes())
            name = _choose_sheet(book, path, options)
            texts, numbers = (
                book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype).to_polars()
                for dtype in ("string", "float")
            )
        except fastexcel.FastExcelError:
            raise ValueError(
                f"{path.name} is not a readable workbook. Save it again as .xlsx or CSV."
            ) from None
        columns = map(_in_full, texts.get_columns(), numbers.get_columns())
        self.grid = pl.DataFrame({str(j): column for j, column in enumerate(columns)})
        self.head = [list(row) for row in self.grid.head(_HEAD_ROWS).fill_null("").rows()]

    def grids(self, skip: int, width: int) -> Iterator[pl.DataFrame]:
        yield self.grid.with_columns(pl.int_range(1, len(self.grid) + 1).alias(ROW))[skip:]


def _in_full(texts: pl.Series, numbers: pl.Series) -> pl.Series:
    """The cells as text, with the digits that fastexcel's own text rounds away."""
    rounded = (texts.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return numbers.cast(pl.String).zip_with(rounded, texts)


def _choose_sheet(book: "fastexcel.ExcelReader", path: Path, options: Options) -> str:
    names: list[str] = book.sheet_names
    if options.sheet is not None:
        if options.sheet not in names:
            raise ValueError(f"{path.name} has no sheet {show(options.sheet)}, only {names}.")
        return options.sheet
    if len(names) == 1:
        return names[0]
    sheets = (book.load_sheet(name, header_row=None) for name in names)
    sizes = {sheet.name: sheet.height * sheet.width for sheet in sheets if sheet.height}
    largest: str = max(sizes, key=sizes.__getitem__, default=names[0])
    if others := [name for name in sizes if name != largest]:
        warnings.warn(
            f"Reading {show(largest)}, the largest sheet of {path.name}. For another, use "
            f"{options.spell('sheet', others[0])}.",
            stacklevel=2,
        )
    return largest
