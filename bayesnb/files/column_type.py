"""How one column's cells become values."""

from dataclasses import dataclass, replace

import polars as pl

from bayesnb.files.dates import POSIX_LATEST_YEAR, parse_dates
from bayesnb.files.formats import (
    PARSERS,
    clean_cells,
    null_missing_numbers,
    parse_plain_numbers,
    times_power_of_ten,
)
from bayesnb.files.options import DATE_ORDERS, Options


@dataclass(frozen=True)
class ColumnType:
    """`format` is a key of `PARSERS`, or None for text and for Parquet's own types."""

    format: str | None = None
    is_integer: bool = False
    unit: str | None = None
    latest_year: int | None = None
    #: False if the format is arbitrary, as for plain integers, which fit either decimal mark.
    format_is_known: bool = False
    #: The power of ten that brings percentages to a model's scale.
    rescale_power: int = 0

    def parse(self, cells: pl.Series, options: Options) -> pl.Series:
        if cells.dtype == pl.String:
            values = self._parse_strings(cells, options)
        elif cells.dtype.is_numeric():
            values = null_missing_numbers(cells, options.missing)
        else:
            values = cells
        return times_power_of_ten(values, self.rescale_power) if self.rescale_power else values

    def _parse_strings(self, cells: pl.Series, options: Options) -> pl.Series:
        if self.format is None:
            return clean_cells(cells, options.missing_markers())
        # The fast path is tried twice, since most columns need no cleaning.
        values = parse_plain_numbers(cells) if self.format == "." else None
        if values is None:
            cells = clean_cells(cells, options.missing_markers(among_numbers=True))
            values = parse_plain_numbers(cells) if self.format == "." else None
        if self.format in DATE_ORDERS:
            return parse_dates(cells, self.format, self.latest_year or POSIX_LATEST_YEAR)
        if values is None:
            values = PARSERS[self.format](cells)
        if self.format == "boolean":
            return values
        values = null_missing_numbers(values.fill_nan(None), options.missing, self.format)
        if self.unit == "%" and options.percent != "points":
            has_sign = cells.str.contains("[%％]").fill_null(False)
            return times_power_of_ten(values, -2).zip_with(has_sign, values)
        if not self.is_integer:
            return values
        integers = values.cast(pl.Int64)
        if (values.abs() >= 2**53).any():  # as floats, distinct long IDs would round to one
            exact = cells.cast(pl.Int64, strict=False)
            return exact.fill_null(integers).set(integers.is_null(), None)
        return integers

    def matches_marker(self, marker: str, cells: pl.Series, options: Options) -> bool:
        """Whether this marker of missing values matches any of the cells."""
        if cells.dtype == pl.String and (cells.str.strip_chars() == marker).any():
            return True
        # As text too, since a marker that is no number is null among numbers either way.
        for column_type in self, ColumnType():
            marked = column_type.parse(cells, replace(options, missing=[marker]))
            unmarked = column_type.parse(cells, replace(options, missing=[]))
            if marked.null_count() > unmarked.null_count():
                return True
        return False
