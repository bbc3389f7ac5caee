"""The ways in which files spell numbers, booleans and dates. A cell that does not fit is null."""

from collections.abc import Callable
from functools import partial

import polars as pl

_CURRENCY = r"^([-+]?)\s?[$€£¥₩]\s?|\s?[%$€£¥₩]$"
_DATE_AND_TIME = (
    r"^(?<date>.+?)(?:(?:T|,? )(?:(?<before>오전|오후) )?(?<hour>[01]?\d|2[0-3]):(?<minute>[0-5]\d)"
    r"(?::(?<second>[0-5]\d(?:\.\d+)?))? ?(?<after>[AaPp][Mm])? ?"
    r"(?:Z|UTC|(?<sign>[-+])(?<zone_hour>\d\d):?(?<zone_minute>\d\d)?)?)?$"
)
#: What a date must look like before any format is tried on it.
DATE_SHAPE = r"^(?:\d{1,4}[-/.년 ] ?\w{1,9}[-/.월, ]{1,2}\d|[A-Za-z]{3,9} \d{1,2},? \d{4})"


def clean(cells: pl.Series, markers: list[str]) -> pl.Series:
    """Cells without the spaces around them, in composed Unicode, and null where missing."""
    cells = cells.str.strip_chars()
    if cells.str.contains(r"[^\x01-\x7f]").any():
        cells = cells.str.normalize("NFC").str.replace_all("\xa0", " ").str.strip_chars("\0 ")
    return cells.set(cells.is_in(markers).fill_null(False), None)


def _numbers(point: str, group: str, cells: pl.Series) -> pl.Series:
    tidied = (
        pl.first()
        .str.normalize("NFKC")
        .str.replace("−", "-")
        .str.replace(r"^\((.+)\)$", "-$1")
        .str.replace(r"^([\d.,]+)-$", "-$1")
        .str.replace(_CURRENCY, "$1")
    )
    text = cells.to_frame().select(tidied).to_series()
    grouped = text.str.contains(rf"^[-+]?[1-9]\d{{0,2}}([{group} ']\d{{3}})+([{point}]\d*)?$")
    text = text.str.replace_all(f"[{group} ']", "").zip_with(grouped.fill_null(False), text)
    text = text.str.replace(group, "!", literal=True).str.replace(point, ".", literal=True)
    return text.cast(pl.Float64, strict=False)


def _booleans(cells: pl.Series) -> pl.Series:
    words = {"true": True, "false": False}
    return cells.str.to_lowercase().replace_strict(words, default=None, return_dtype=pl.Boolean)


def _dates(order: str, cells: pl.Series) -> pl.Series:
    parts = cells.str.extract_groups(_DATE_AND_TIME).struct.unnest()
    date = pl.col("date").str.replace_all(r"[-/.,년월일 ]+", " ").str.strip_chars()
    # Nobody who writes dots puts the month first.
    dotted = pl.col("date").str.contains(r"^\d\d?\.")
    formats = [
        (date.str.contains(r"^\d{4} "), "%Y %m %d"),
        (date.str.contains(r"^\d\d? \d\d? \d{4}$") & ~dotted, f"{order} %Y"),
        (date.str.contains(r" \d{4}$") & dotted, "%d %m %Y"),
        (pl.col("date").str.contains(r"^\d\d?/\d\d?/\d\d$"), f"{order} %y"),
        (date.str.contains(r"^\d\d? [A-Za-z]+ \d{4}$"), "%d %B %Y"),
        (date.str.contains(r"^\d\d? [A-Za-z]+ \d\d$"), "%d %B %y"),
        (date.str.contains(r"^[A-Za-z]+ \d\d? \d{4}$"), "%B %d %Y"),
    ]
    day = pl.coalesce(
        pl.when(fits).then(date).str.to_date(form, strict=False) for fits, form in formats
    )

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
    return parts.select((day.cast(pl.Datetime("us")) + elapsed).alias(cells.name)).to_series()


#: Each reads clean cells. The keys of numbers and dates are the values of the options.
SPELLINGS: dict[str, Callable[[pl.Series], pl.Series]] = {
    ".": partial(_numbers, ".", ","),
    ",": partial(_numbers, ",", "."),
    "boolean": _booleans,
    "day-first": partial(_dates, "%d %m"),
    "month-first": partial(_dates, "%m %d"),
}


def plain_numbers(cells: pl.Series) -> pl.Series | None:
    """The quick way for the usual column: its numbers, if every cell is empty or reads as one."""
    if cells.head(8).cast(pl.Float64, strict=False).null_count() > cells.head(8).null_count():
        return None
    numbers = cells.cast(pl.Float64, strict=False)
    is_plain = numbers.null_count() == cells.null_count() and not numbers.is_nan().any()
    return numbers if is_plain else None
