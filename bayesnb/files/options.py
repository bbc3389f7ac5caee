"""What a user can say about a file, where the file itself leaves doubt."""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from bayesnb.checks import check_choice
from bayesnb.files.reading import Percent

DECIMAL_MARKS = (".", ",")
DATE_ORDERS = ("day-first", "month-first", "year-first")
EXCEL_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!")

_MISSING = ("", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "NaT", *EXCEL_ERRORS)
#: These may be real levels ("None", "-"), so they are missing only among numbers and dates.
_NO_NUMBER = ("-", "--", "–", "—", ".", "na", "Na", "None", "none", "Null", "NAN", "N.A.", "n.a.")

_CHOICES = {
    "decimal": DECIMAL_MARKS,
    "dates": DATE_ORDERS,
    "percent": ("fraction", "points"),
    "quotes": ("strict", "plain"),
}


@dataclass(frozen=True, kw_only=True)
class Options:
    """See `bayesnb.datasets.read`. With `as_flags`, messages name command-line flags."""

    encoding: str = "utf-8"
    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    dates: Literal["day-first", "month-first", "year-first"] | None = None
    latest_year: int | None = None
    percent: Percent | None = None
    quotes: Literal["strict", "plain"] | None = None
    header_row: int | None = None
    sheet: str | None = None
    missing: Sequence[str] = ()
    not_missing: Sequence[str] = ()
    as_flags: bool = False

    def __post_init__(self) -> None:
        for name in "missing", "not_missing":
            given = getattr(self, name)
            words = map(str, [given] if isinstance(given, str | int | float) else given)
            object.__setattr__(self, name, tuple(words))
        for name, choices in _CHOICES.items():
            if getattr(self, name) is not None:
                check_choice(name, getattr(self, name), choices)
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise ValueError(f"The separator must be one character, but it is {self.separator!r}.")
        if self.latest_year is not None and not 1100 <= self.latest_year <= 9999:
            raise ValueError(f"The latest year must be such as 2030, but it is {self.latest_year}.")
        if self.header_row is not None and self.header_row < 0:
            raise ValueError(f"The header row counts from 1, but it is {self.header_row}.")

    def missing_markers(self, among_numbers: bool = False) -> list[str]:
        """The cells that mean "missing"."""
        if among_numbers:
            return [*_MISSING, *_NO_NUMBER, *self.missing]
        defaults = [word for word in _MISSING if word not in self.not_missing]
        return [*defaults, *self.missing]

    def hint(self, name: str, value: str | int) -> str:
        """An option as the user would type it, for a message."""
        if not self.as_flags:
            return f"{name}={value!r}"
        flag, text = f"--{name.replace('_', '-')}", str(value)
        # After a space, a value that begins with a dash would be taken for another flag.
        joint = "=" if text.startswith("-") else " "
        return f"{flag}{joint}{_shell_quote(text)}"

    def text_hint(self, column: str) -> str:
        """The option that has a column read as categories."""
        if self.as_flags:
            return self.hint("family", f"{column}=Categorical")
        return f"text=[{column!r}]"

    def percent_hint(self) -> str:
        fraction, points = (self.hint("percent", scale) for scale in _CHOICES["percent"])
        return f"{fraction} (86% is 0.86) or {points} (86% is 86)"


def _shell_quote(text: str) -> str:
    """Prefers double quotes, the only kind that both cmd.exe and POSIX shells remove."""
    if re.fullmatch(r"[\w./=+-]+", text):
        return text
    if os.name != "nt" and re.search(r'["$`\\!]', text):
        return shlex.quote(text)
    return '"' + text.replace('"', '""') + '"'
