"""What a diagnosis holds, and how it reads."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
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
    "sentinel": "One value lies far from all the others",
    "zeros": "One value is far too common for the family",
    "gaps": "The model skips gaps that tell the class",
    "fit": "The family fits badly",
    "dependence": "Columns depend on each other within a class",
}
_SHOWN, _WIDTH = 8, 79


class Remedy(NamedTuple):
    """What to do, as a `sentence` without its stop, and the change in `python` and in `flags`.

    Either form is None if it cannot make the change, as neither can add rows.
    """

    sentence: str
    python: str | None = None
    flags: str | None = None


class Finding(NamedTuple):
    """Any one of the `remedies` will do."""

    check: str
    subject: str
    value: float
    finding: str
    remedies: tuple[Remedy, ...]


def some(names: Sequence[Any]) -> str:
    return first_few(map(show, names), 3)


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis(Report):
    """`table` has a row for each worry: its check, subject, value, finding and advice.

    The checks are "rhat", "ess", "divergences", "mode", "prior", "sentinel", "zeros", "gaps", "fit"
    and "dependence". `findings` holds the same rows with their remedies as values. `notes` say what
    was checked only in part.
    """

    findings: tuple[Finding, ...]
    notes: tuple[str, ...]
    as_flags: bool = False

    @cached_property
    def table(self) -> pd.DataFrame:
        rows = [(*found[:-1], self._advice(found)) for found in self.findings]
        return pd.DataFrame(rows, columns=[*Finding._fields[:-1], "advice"])

    @property
    def ok(self) -> bool:
        return not self.findings

    def with_flags(self) -> Diagnosis:
        """The diagnosis with its advice spelt for the command line."""
        return replace(self, as_flags=True)

    def _steps(self, found: Finding) -> Iterator[tuple[str, str]]:
        """Each remedy's sentence, and what to type, if anything."""
        remedies = list(found.remedies)
        if self.as_flags:
            remedies = [remedy for remedy in remedies if remedy.flags] or remedies
        for i, (sentence, python, flags) in enumerate(remedies):
            change = (flags or python) if self.as_flags else python
            if i:
                sentence = f"Or {sentence[0].lower()}{sentence[1:]}"
            if self.as_flags and python and not flags:
                sentence += ". No flag does that, but Python does"
            yield (f"{sentence}:", change) if change else (f"{sentence}.", "")

    def _advice(self, found: Finding, separator: str = "\n") -> str:
        return separator.join(" ".join(step).rstrip() for step in self._steps(found))

    def _groups(self) -> Iterator[tuple[str, list[Finding], list[str]]]:
        """For each check with findings: its heading, those to show, and a line on the others."""
        where = "in diagnose --json" if self.as_flags else "in the table"
        for check in dict.fromkeys(found.check for found in self.findings):
            own = [found for found in self.findings if found.check == check]
            more = [f"{len(own) - _SHOWN:,} more are {where}."] if len(own) > _SHOWN else []
            yield _HEADINGS[check], own[:_SHOWN], more

    def _sections(self) -> list[Section]:
        sections = []
        if self.ok:
            sections.append(Section("Nothing to worry about", notes=["Every check passed."]))
        for heading, shown, more in self._groups():
            lines = [f"{found.finding} {self._advice(found, ' — ')}" for found in shown]
            sections.append(Section(heading, notes=[*lines, *more]))
        return [*sections, Section.of_notes(self.notes)]

    def __repr__(self) -> str:
        """What is to be pasted has a line of its own, which is never wrapped."""
        if self.ok:
            return super().__repr__()
        parts = []
        for heading, shown, more in self._groups():
            lines = [heading]
            for found in shown:
                lines.append(_wrapped(found.finding))
                for sentence, change in self._steps(found):
                    lines.append(_wrapped(sentence, "    "))
                    lines += [f"        {change}"] if change else []
            parts.append([*lines, *map(_wrapped, more)])
        parts += [["Notes", *map(_wrapped, self.notes)]] if self.notes else []
        return "\n\n".join(map("\n".join, parts))


def _wrapped(text: str, start: str = "  - ") -> str:
    return textwrap.fill(
        text, _WIDTH, initial_indent=start, subsequent_indent="    ", break_on_hyphens=False
    )
