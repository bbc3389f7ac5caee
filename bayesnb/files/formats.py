"""Parsers of numbers, booleans and dates, by format. A cell that does not parse becomes null."""

import re
from collections.abc import Callable, Sequence
from functools import partial

import polars as pl

from bayesnb.data.columns import BOOLEAN_WORDS
from bayesnb.files.dates import parse_dates
from bayesnb.files.options import DATE_ORDERS
from bayesnb.files.units import without_unit

#: A number whose point could be a thousands separator.
MAYBE_THOUSANDS = r"^[-+]?[1-9]\d{0,2}\.\d{3}$"
LEADING_ZERO = r"^0\d+$"

#: Too often levels, such as F for female, to be booleans unless a model expects booleans.
BOOLEAN_INITIALS = {"t": True, "y": True, "f": False, "n": False}

#: Besides spaces, what text copied from a web page or a joined file may carry at its ends.
_INVISIBLE = "\0 \u200b\ufeff"


def clean_cells(cells: pl.Series, markers: list[str]) -> pl.Series:
    """Cells without the spaces around them, in composed Unicode, and null where missing."""
    cells = cells.str.strip_chars()
    if cells.str.contains(r"[^\x01-\x7f]").any():
        cells = cells.str.normalize("NFC").str.replace_all("\xa0", " ").str.strip_chars(_INVISIBLE)
    is_missing = cells.is_in(markers)
    if values := _marker_values(markers, "."):
        # 007 is a code, and 999.000 may be in thousands: neither is plainly a marker's value.
        is_plain = ~cells.str.contains(f"{LEADING_ZERO}|{MAYBE_THOUSANDS}")
        is_missing |= is_plain & cells.cast(pl.Float64, strict=False).is_in(values)
    return cells.set(is_missing.fill_null(False), None)


def _marker_values(markers: Sequence[str], decimal: str) -> list[float]:
    numeric = [marker for marker in markers if re.fullmatch(r"[-+]?[\d.,]*\d[\deE+-]*", marker)]
    if not numeric:
        return []
    texts = pl.Series(numeric)
    numbers = PARSERS[decimal](texts).fill_null(texts.cast(pl.Float64, strict=False))
    return numbers.drop_nulls().to_list()


def null_missing_numbers(
    numbers: pl.Series, markers: Sequence[str], decimal: str = "."
) -> pl.Series:
    """Numbers that are null where they equal a marker of missing cells."""
    values = pl.Series(_marker_values(markers, decimal), dtype=pl.Float64)
    if values.is_empty():
        return numbers
    if numbers.dtype == pl.Float32:
        values = values.cast(pl.Float32).cast(pl.Float64)
    return numbers.set(numbers.cast(pl.Float64).is_in(values.to_list()).fill_null(False), None)


def times_power_of_ten(numbers: pl.Series, power: int) -> pl.Series:
    """Numbers times a power of ten. Done on the digits, so that 7% is exactly what 0.07 is."""
    exact = (numbers.cast(pl.String) + f"e{power}").cast(pl.Float64, strict=False)
    return exact.fill_null(numbers.cast(pl.Float64) * 10.0**power)


def _parse_numbers(cells: pl.Series, point: str, group: str) -> pl.Series:
    """`point` is the decimal mark, and `group` the thousands separator."""
    text = without_unit(cells)
    thousands = rf"[1-9]\d{{0,2}}([{group} '’]\d{{3}})+"
    lakhs = r"[1-9]\d?(,\d\d)+,\d{3}"
    grouped = text.str.contains(rf"^[-+]?({thousands}|{lakhs})([{point}]\d*)?$")
    text = text.str.replace_all(f"[{group} '’]", "").zip_with(grouped.fill_null(False), text)
    # A separator that is still there is misplaced, and "!" makes the cast fail.
    text = text.str.replace(group, "!", literal=True).str.replace(point, ".", literal=True)
    return text.cast(pl.Float64, strict=False)


def _parse_booleans(cells: pl.Series) -> pl.Series:
    words = cells.str.to_lowercase()
    return words.replace_strict(
        BOOLEAN_WORDS | BOOLEAN_INITIALS, default=None, return_dtype=pl.Boolean
    )


#: A format is a decimal mark, an order of dates, or "boolean". Each parser takes cleaned cells.
PARSERS: dict[str, Callable[[pl.Series], pl.Series]] = {
    ".": partial(_parse_numbers, point=".", group=","),
    ",": partial(_parse_numbers, point=",", group="."),
    "boolean": _parse_booleans,
    **{order: partial(parse_dates, order=order) for order in DATE_ORDERS},
}


def parse_plain_numbers(cells: pl.Series) -> pl.Series | None:
    """The fast path: a plain cast to floats, or None if some cell needs more than that."""
    if cells.head(8).cast(pl.Float64, strict=False).null_count() > cells.head(8).null_count():
        return None
    numbers = cells.cast(pl.Float64, strict=False)
    is_plain = numbers.null_count() == cells.null_count() and not numbers.is_nan().any()
    return numbers if is_plain else None
