"""The century of two-digit years."""

from collections.abc import Collection

from bayesnb.files.spellings import USUAL_LATEST_YEAR

#: Dates this many years ahead, in a column that also has recent ones, are taken as deadlines.
_NEAR_FUTURE = 10


def window_around(years: Collection[int]) -> int:
    """The last of the hundred years that have these in their middle."""
    return max(max(years), (min(years) + max(years)) // 2 + 50)


def find_latest_year(usual: Collection[int], this_year: int) -> int | None:
    """The end of the window for a column's two-digit years, or None if they do not show it.

    `usual` are the years as POSIX reads them. Those in the future may be a century too late.
    """
    future = [year for year in usual if year > this_year]
    if not future:
        return window_around(usual)
    past = [year - 100 if year > this_year else year for year in usual]
    is_near = max(future) <= this_year + _NEAR_FUTURE
    if is_near and len(future) < len(usual):
        return window_around(usual)
    has_last_century = min(usual) < 2000
    is_far = min(future) > this_year + _NEAR_FUTURE
    is_tighter = max(past) - min(past) <= max(usual) - min(usual)
    if has_last_century and (is_far or is_tighter):
        return window_around(past)
    return None


def latest_year_choices(this_year: int) -> tuple[int, int]:
    """Windows to suggest: one for dates that are all past, and one that reaches ahead."""
    return this_year, max(USUAL_LATEST_YEAR, this_year + 40)
