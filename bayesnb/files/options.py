"""What a user can say about a file, where the file itself leaves doubt."""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from bayesnb.files.reading import Percent

#: The column of a batch that holds each row's number as a spreadsheet shows it.
ROW = "\nrow"  # no name from a header has a line break

_MISSING = (
    *("", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "NaT"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"),
)
#: These may be real levels ("None", "-"), so they are missing only among numbers and dates.
_NO_NUMBER = ("-", "--", "–", "—", ".", "na", "Na", "None", "none", "Null", "NAN", "N.A.", "n.a.")

_CHOICES = {
    "decimal": (".", ","),
    "dates": ("day-first", "month-first", "year-first"),
    "percent": ("fraction", "points"),
    "quotes": ("strict", "plain"),
}


@dataclass(frozen=True, kw_only=True)
class Options:
    """See `bayesnb.datasets.read`. With `as_flags`, messages spell these as on a command line."""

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
            if (given := getattr(self, name)) not in (None, *choices):
                raise ValueError(f"{name} must be one of {choices}, but it is {given!r}.")
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise ValueError(f"The separator must be one character, but it is {self.separator!r}.")
        if self.latest_year is not None and not 1100 <= self.latest_year <= 9999:
            raise ValueError(f"The latest year must be such as 2030, but it is {self.latest_year}.")
        if self.header_row is not None and self.header_row < 0:
            raise ValueError(f"The header row counts from 1, but it is {self.header_row}.")

    def markers(self, among_numbers: bool = False) -> list[str]:
        """The cells that mean "missing"."""
        usual = (*_MISSING, *_NO_NUMBER) if among_numbers else _MISSING
        kept = [word for word in usual if among_numbers or word not in self.not_missing]
        return [*kept, *self.missing]

    def spell(self, name: str, value: str | int) -> str:
        """An option as the user would type it."""
        if not self.as_flags:
            return f"{name}={value!r}"
        flag, text = f"--{name.replace('_', '-')}", str(value)
        # After a space, a value that begins with a dash would be taken for another flag.
        return (
            f"{flag}={_for_shell(text)}" if text.startswith("-") else f"{flag} {_for_shell(text)}"
        )

    def spell_text(self, column: str) -> str:
        """The option that has a column read as categories."""
        if self.as_flags:
            return self.spell("family", f"{column}=Categorical")
        return f"text=[{column!r}]"

    def spell_percent(self) -> str:
        fraction, points = (self.spell("percent", scale) for scale in _CHOICES["percent"])
        return f"{fraction} (86% is 0.86) or {points} (86% is 86)"


def _for_shell(text: str) -> str:
    """One argument. Double quotes are the only kind that cmd.exe and POSIX shells both remove."""
    if re.fullmatch(r"[\w./=+-]+", text):
        return text
    if os.name != "nt" and re.search(r'["$`\\!]', text):
        return shlex.quote(text)
    return '"' + text.replace('"', '""') + '"'
