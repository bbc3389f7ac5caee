"""How one column's cells become values."""

from dataclasses import dataclass

import polars as pl

from bayesnb.files.options import Options
from bayesnb.files.spellings import (
    DATE_ORDERS,
    SPELLINGS,
    USUAL_LATEST_YEAR,
    clean,
    plain_numbers,
    read_dates,
    shifted,
    without_markers,
)


@dataclass(frozen=True)
class ColumnType:
    """Without a spelling, strings stay text. Parquet's other types need none."""

    spelling: str | None = None
    whole: bool = False
    unit: str | None = None
    latest_year: int | None = None
    #: Whether the file or the user chose the spelling. Plain whole numbers fit either.
    is_evident: bool = False
    #: The power of ten that brings percentages to a model's scale.
    places: int = 0

    def read(self, cells: pl.Series, options: Options) -> pl.Series:
        if cells.dtype == pl.String:
            values = self._parse(cells, options)
        elif cells.dtype.is_numeric():
            values = without_markers(cells, options.missing)
        else:
            values = cells
        return shifted(values, self.places) if self.places else values

    def _parse(self, cells: pl.Series, options: Options) -> pl.Series:
        if self.spelling is None:
            return clean(cells, options.markers())
        values = plain_numbers(cells) if self.spelling == "." else None
        if values is None:
            cells = clean(cells, options.markers(among_numbers=True))
            values = plain_numbers(cells) if self.spelling == "." else None
        if self.spelling in DATE_ORDERS:
            return read_dates(self.spelling, cells, self.latest_year or USUAL_LATEST_YEAR)
        values = SPELLINGS[self.spelling](cells) if values is None else values
        if self.spelling == "boolean":
            return values
        values = without_markers(values.fill_nan(None), options.missing, self.spelling)
        if self.unit == "%" and options.percent != "points":
            return shifted(values, -2).zip_with(
                cells.str.contains("[%％]").fill_null(False), values
            )
        if not self.whole:
            return values
        whole = values.cast(pl.Int64)
        if (values.abs() >= 2**53).any():  # floats would run long codes together
            return cells.cast(pl.Int64, strict=False).fill_null(whole).set(whole.is_null(), None)
        return whole
