"""Parsing dates and times, and choosing the century of two-digit years."""

from collections.abc import Collection

import polars as pl

#: What a date must look like before any format is tried on it.
DATE_SHAPE = r"^(?:\d{1,4}[-/.년 ] ?\w{1,9}[-/.월, ]{1,2}\d|[A-Za-z]{3,9} \d{1,2},? \d{4})"
#: The end of the window in which POSIX puts two-digit years.
POSIX_LATEST_YEAR = 2068

_DATE_AND_TIME = (
    r"^(?<date>.+?)(?:(?:T|,? )(?:(?<before>오전|오후) )?(?<hour>[01]?\d|2[0-3]):(?<minute>[0-5]\d)"
    r"(?::(?<second>[0-5]\d(?:\.\d+)?))? ?(?<after>[AaPp][Mm])? ?"
    r"(?:Z|UTC|(?<sign>[-+])(?<zone_hour>\d\d):?(?<zone_minute>\d\d)?)?)?$"
)
_SHORT_DATE = r"^(?:\d\d?/\d\d?/\d\d?|\d\d-\d\d-\d\d|\d\d\.\d\d\.\d\d\.?)$"

#: Dates this many years ahead, in a column that also has recent ones, are taken as deadlines.
_NEAR_FUTURE = 10


def _parse_day(order: str, latest_year: int) -> pl.Expr:
    """An expression that parses the column "date", which has no time of day."""
    written = pl.col("date")
    date = written.str.replace_all(r"[-/.,년월일 ]+", " ").str.strip_chars()

    def with_century(digits: pl.Expr) -> pl.Expr:
        years_back = (latest_year - digits.cast(pl.Int32, strict=False)) % 100
        return (latest_year - years_back).cast(pl.String)

    year_last = date.str.head(-2) + with_century(date.str.tail(2))
    year_first = with_century(date.str.head(2)) + date.str.slice(2)
    # Nobody who writes dots puts the month first.
    dotted = written.str.contains(r"^\d\d?\.")
    # Each is a condition, the text to parse where it holds, and its strptime format.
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


def parse_dates(cells: pl.Series, order: str, latest_year: int = POSIX_LATEST_YEAR) -> pl.Series:
    distinct = cells.unique()  # days recur, and parsing is slow
    parts = distinct.str.extract_groups(_DATE_AND_TIME).struct.unnest()

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64, strict=False).fill_null(0)

    am_pm = pl.coalesce("before", "after").str.to_lowercase()
    hour = (
        pl.when(am_pm.is_null())
        .then(number("hour"))
        .when(am_pm.is_in(["pm", "오후"]))
        .then(number("hour") % 12 + 12)
        .otherwise(number("hour") % 12)
    )
    zone_sign = pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    zone = zone_sign * (60 * number("zone_hour") + number("zone_minute"))
    seconds = 60 * (60 * hour + number("minute") - zone) + number("second")
    elapsed = pl.duration(microseconds=(1e6 * seconds).round().cast(pl.Int64))
    moment = _parse_day(order, latest_year).cast(pl.Datetime("us")) + elapsed
    moments = parts.select(moment).to_series()
    return cells.replace_strict(distinct, moments, default=None, return_dtype=moments.dtype)


def has_full_year(cells: pl.Series) -> pl.Series:
    return cells.str.contains(r"^\d{4}|^[^:]*[-/., ]\d{4}")


def centred_window_end(years: Collection[int]) -> int:
    """The last year of the 100-year window that is centred on these years."""
    return max(max(years), (min(years) + max(years)) // 2 + 50)


def find_latest_year(posix_years: Collection[int], this_year: int) -> int | None:
    """The end of the window for a column's two-digit years, or None if they do not show it.

    `posix_years` are the years as POSIX reads them. Those in the future may be a century too late.
    """
    future = [year for year in posix_years if year > this_year]
    if not future:
        return centred_window_end(posix_years)
    past = [year - 100 if year > this_year else year for year in posix_years]
    is_near = max(future) <= this_year + _NEAR_FUTURE
    if is_near and len(future) < len(posix_years):
        return centred_window_end(posix_years)
    has_last_century = min(posix_years) < 2000
    is_far = min(future) > this_year + _NEAR_FUTURE
    is_tighter = max(past) - min(past) <= max(posix_years) - min(posix_years)
    if has_last_century and (is_far or is_tighter):
        return centred_window_end(past)
    return None


def latest_year_choices(this_year: int) -> tuple[int, int]:
    """Windows to suggest: one for dates that are all past, and one that reaches ahead."""
    return this_year, max(POSIX_LATEST_YEAR, this_year + 40)
