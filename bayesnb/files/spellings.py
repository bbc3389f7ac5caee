"""The ways in which files spell numbers, booleans and dates. A cell that does not fit is null."""

import re
from collections.abc import Callable, Sequence
from functools import partial

import polars as pl

from bayesnb.data.columns import BOOLEAN_WORDS
from bayesnb.files.units import without_unit

DECIMAL_MARKS = (".", ",")
DATE_ORDERS = ("day-first", "month-first", "year-first")

#: A number whose point could be a thousands separator.
GROUPED = r"^[-+]?[1-9]\d{0,2}\.\d{3}$"
LEADING_ZERO = r"^0\d+$"

#: What a date must look like before any format is tried on it.
DATE_SHAPE = r"^(?:\d{1,4}[-/.년 ] ?\w{1,9}[-/.월, ]{1,2}\d|[A-Za-z]{3,9} \d{1,2},? \d{4})"
#: The end of the window in which POSIX puts two-digit years.
USUAL_LATEST_YEAR = 2068

#: Besides spaces, what text copied from a web page or a joined file may carry at its ends.
_UNSEEN = "\0 \u200b\ufeff"

_DATE_AND_TIME = (
    r"^(?<date>.+?)(?:(?:T|,? )(?:(?<before>오전|오후) )?(?<hour>[01]?\d|2[0-3]):(?<minute>[0-5]\d)"
    r"(?::(?<second>[0-5]\d(?:\.\d+)?))? ?(?<after>[AaPp][Mm])? ?"
    r"(?:Z|UTC|(?<sign>[-+])(?<zone_hour>\d\d):?(?<zone_minute>\d\d)?)?)?$"
)
_SHORT_DATE = r"^(?:\d\d?/\d\d?/\d\d?|\d\d-\d\d-\d\d|\d\d\.\d\d\.\d\d\.?)$"


def clean(cells: pl.Series, markers: list[str]) -> pl.Series:
    """Cells without the spaces around them, in composed Unicode, and null where missing."""
    cells = cells.str.strip_chars()
    if cells.str.contains(r"[^\x01-\x7f]").any():
        cells = cells.str.normalize("NFC").str.replace_all("\xa0", " ").str.strip_chars(_UNSEEN)
    is_missing = cells.is_in(markers)
    if values := _marker_values(markers, "."):
        # 007 is a code, and 999.000 may be in thousands: neither is plainly a marker's value.
        is_plain = ~cells.str.contains(f"{LEADING_ZERO}|{GROUPED}")
        is_missing |= is_plain & cells.cast(pl.Float64, strict=False).is_in(values)
    return cells.set(is_missing.fill_null(False), None)


def _marker_values(markers: Sequence[str], decimal: str) -> list[float]:
    figures = [marker for marker in markers if re.fullmatch(r"[-+]?[\d.,]*\d[\deE+-]*", marker)]
    if not figures:
        return []
    texts = pl.Series(figures)
    numbers = SPELLINGS[decimal](texts).fill_null(texts.cast(pl.Float64, strict=False))
    return numbers.drop_nulls().to_list()


def without_markers(numbers: pl.Series, markers: Sequence[str], decimal: str = ".") -> pl.Series:
    """Numbers that are null where they equal a marker of missing cells."""
    values = pl.Series(_marker_values(markers, decimal), dtype=pl.Float64)
    if values.is_empty():
        return numbers
    if numbers.dtype == pl.Float32:
        values = values.cast(pl.Float32).cast(pl.Float64)
    return numbers.set(numbers.cast(pl.Float64).is_in(values.to_list()).fill_null(False), None)


def shifted(numbers: pl.Series, places: int) -> pl.Series:
    """Numbers times a power of ten. Done on the digits, so that 7% is exactly what 0.07 is."""
    exact = (numbers.cast(pl.String) + f"e{places}").cast(pl.Float64, strict=False)
    return exact.fill_null(numbers.cast(pl.Float64) * 10.0**places)


def _numbers(point: str, group: str, cells: pl.Series) -> pl.Series:
    text = without_unit(cells)
    thousands = rf"[1-9]\d{{0,2}}([{group} '’]\d{{3}})+"
    lakhs = r"[1-9]\d?(,\d\d)+,\d{3}"
    grouped = text.str.contains(rf"^[-+]?({thousands}|{lakhs})([{point}]\d*)?$")
    text = text.str.replace_all(f"[{group} '’]", "").zip_with(grouped.fill_null(False), text)
    text = text.str.replace(group, "!", literal=True).str.replace(point, ".", literal=True)
    return text.cast(pl.Float64, strict=False)


def _booleans(cells: pl.Series) -> pl.Series:
    words = cells.str.to_lowercase()
    return words.replace_strict(BOOLEAN_WORDS, default=None, return_dtype=pl.Boolean)


def _day(order: str, latest_year: int) -> pl.Expr:
    """The day that the column "date" spells."""
    written = pl.col("date")
    date = written.str.replace_all(r"[-/.,년월일 ]+", " ").str.strip_chars()

    def with_century(digits: pl.Expr) -> pl.Expr:
        years_back = (latest_year - digits.cast(pl.Int32, strict=False)) % 100
        return (latest_year - years_back).cast(pl.String)

    year_last = date.str.head(-2) + with_century(date.str.tail(2))
    year_first = with_century(date.str.head(2)) + date.str.slice(2)
    # Nobody who writes dots puts the month first.
    dotted = written.str.contains(r"^\d\d?\.")
    formats = [
        (date.str.contains(r"^\d{4} "), date, "%Y %m %d"),
        (date.str.contains(r" \d{4}$") & dotted, date, "%d %m %Y"),
        (written.str.contains(r"^\d\d년"), year_first, "%Y %m %d"),
        (date.str.contains(r"^\d\d? [A-Za-z]+ \d{4}$"), date, "%d %B %Y"),
        (date.str.contains(r"^\d\d? [A-Za-z]+ \d\d$"), year_last, "%d %B %Y"),
        (date.str.contains(r"^[A-Za-z]+ \d\d? \d{4}$"), date, "%B %d %Y"),
    ]
    short = written.str.contains(_SHORT_DATE)
    if order == "year-first":
        formats.append((short & date.str.contains(r"^\d\d "), year_first, "%Y %m %d"))
    else:
        form = "%d %m %Y" if order == "day-first" else "%m %d %Y"
        short = short if order == "day-first" else short & ~dotted
        formats.append((date.str.contains(r"^\d\d? \d\d? \d{4}$") & ~dotted, date, form))
        formats.append((short & date.str.contains(r" \d\d$"), year_last, form))
    return pl.coalesce(
        pl.when(fits).then(text).str.to_date(form, strict=False) for fits, text, form in formats
    )


def read_dates(order: str, cells: pl.Series, latest_year: int = USUAL_LATEST_YEAR) -> pl.Series:
    distinct = cells.unique()  # days recur, and parsing is slow
    parts = distinct.str.extract_groups(_DATE_AND_TIME).struct.unnest()

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64, strict=False).fill_null(0)

    half = pl.coalesce("before", "after").str.to_lowercase()
    hour = (
        pl.when(half.is_null())
        .then(number("hour"))
        .otherwise(number("hour") % 12 + 12 * half.is_in(["pm", "오후"]))
    )
    zone = (60 * number("zone_hour") + number("zone_minute")) * (
        pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    )
    seconds = 60 * (60 * hour + number("minute") - zone) + number("second")
    elapsed = pl.duration(microseconds=(1e6 * seconds).round().cast(pl.Int64))
    moment = _day(order, latest_year).cast(pl.Datetime("us")) + elapsed
    moments = parts.select(moment).to_series()
    return cells.replace_strict(distinct, moments, default=None, return_dtype=moments.dtype)


def has_full_year(cells: pl.Series) -> pl.Series:
    return cells.str.contains(r"^\d{4}|^[^:]*[-/., ]\d{4}")


#: Each reads clean cells. The keys of numbers and dates are the values of the options.
SPELLINGS: dict[str, Callable[[pl.Series], pl.Series]] = {
    ".": partial(_numbers, ".", ","),
    ",": partial(_numbers, ",", "."),
    "boolean": _booleans,
    **{order: partial(read_dates, order) for order in DATE_ORDERS},
}


def plain_numbers(cells: pl.Series) -> pl.Series | None:
    """The quick way for the usual column: its numbers, if every cell is empty or reads as one."""
    if cells.head(8).cast(pl.Float64, strict=False).null_count() > cells.head(8).null_count():
        return None
    numbers = cells.cast(pl.Float64, strict=False)
    is_plain = numbers.null_count() == cells.null_count() and not numbers.is_nan().any()
    return numbers if is_plain else None
