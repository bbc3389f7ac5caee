"""What a diagnosis holds, and how it reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from bayesnb.data.errors import show
from bayesnb.printing.report import Report, Section
from bayesnb.printing.words import first_few

#: The chance that one kind of test raises any alarm on data that come from the model.
FALSE_ALARM = 1e-3

_HEADINGS = {
    "rhat": "The chains disagree",
    "ess": "There are too few independent draws",
    "divergences": "The sampler diverged",
    "mode": "The MAP does not exist",
    "prior": "The prior decides, not the data",
    "fit": "The family fits badly",
    "dependence": "Columns depend on each other within a class",
}
_SHOWN = 8


class Finding(NamedTuple):
    check: str
    subject: str
    value: float
    finding: str
    advice: str


def some(names: Sequence[Any]) -> str:
    return first_few(map(show, names), 3)


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis(Report):
    """`table` has a row for each worry: its check, subject, value, finding and advice.

    The checks are "rhat", "ess", "divergences", "mode", "prior", "fit" and "dependence". `notes`
    say what was checked only in part.
    """

    table: pd.DataFrame
    notes: tuple[str, ...]

    @classmethod
    def of(cls, findings: list[Finding], notes: list[str]) -> "Diagnosis":
        return cls(pd.DataFrame(findings, columns=list(Finding._fields)), tuple(notes))

    @property
    def ok(self) -> bool:
        return bool(self.table.empty)

    def _sections(self) -> list[Section]:
        sections = []
        if self.ok:
            sections.append(Section("Nothing to worry about", notes=["Every check passed."]))
        for check, rows in self.table.groupby("check", sort=False):
            shown = rows.head(_SHOWN)
            more = [f"{len(rows) - _SHOWN:,} more are in the table."] if len(rows) > _SHOWN else []
            lines = [*shown["finding"], *more, *shown["advice"].unique()]
            sections.append(Section(_HEADINGS[check], notes=lines))
        return [*sections, Section.of_notes(self.notes)]
