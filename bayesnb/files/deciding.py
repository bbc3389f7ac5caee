"""A column's type, from its survey, the file's other columns, and a model's training file."""

import datetime
import re
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import NoReturn

import polars as pl

from bayesnb.data.errors import show
from bayesnb.data.levels import loosely
from bayesnb.files.centuries import find_latest_year, latest_year_choices, window_around
from bayesnb.files.column_type import ColumnType
from bayesnb.files.reading import ColumnReading
from bayesnb.files.spellings import DECIMAL_MARKS, SPELLINGS
from bayesnb.files.survey import MOST_VALUES, RIVALS, Cell, Survey
from bayesnb.files.units import are_alike, is_sign

_USUAL_DECIMAL = {",": ".", ";": ","}


@dataclass(frozen=True)
class Context:
    """What is known besides a column's own cells."""

    #: None for a workbook or Parquet.
    separator: str | None
    #: Columns that a workbook stores as numbers. Their text has a point, whatever the locale.
    true_numbers: frozenset[str]
    #: For each column, how the model's training file had it, and that file's separator.
    trained: Mapping[str, ColumnReading]
    trained_separator: str | None


def decide_types(surveys: Mapping[str, Survey], context: Context) -> dict[str, ColumnType]:
    shown, changed = set[str](), set[str]()
    for name, survey in surveys.items():
        spellings = set() if name in context.true_numbers else survey.shows()
        shown |= spellings
        changed |= spellings - {context.trained.get(name, ColumnReading()).spelling}
    return {
        name: _Decision(survey, context, shown, changed).column_type()
        for name, survey in surveys.items()
    }


class _Decision:
    """`shown` are the spellings that some column proves; `changed`, those new since training."""

    def __init__(self, survey: Survey, context: Context, shown: set[str], changed: set[str]):
        self.survey, self.context, self.shown, self.changed = survey, context, shown, changed
        self.options, self.kind = survey.options, survey.kind
        self.trained = context.trained.get(survey.name, ColumnReading())
        self.fits, self.misfits = survey.fits.copy(), dict(survey.misfits)
        self.words = set(survey.words)

    def column_type(self) -> ColumnType:
        survey = self.survey
        if not survey.present:
            return ColumnType(RIVALS["date" if self.kind == "date" else "number"][0])
        if self.kind != "date" and "boolean" not in self.misfits:
            return ColumnType("boolean")
        if survey.has_leading_zero and self.kind in (None, "categories"):
            return ColumnType()
        unit = self._unit()
        allowed = self._allowed()
        for kind, spellings in allowed.items():
            if fitting := [spelling for spelling in spellings if spelling not in self.misfits]:
                spelling, is_evident = self._choose(kind, fitting)
                if kind == "date":
                    latest_year = self._latest_year(spelling)
                    return ColumnType(spelling, latest_year=latest_year, is_evident=is_evident)
                return self._number_type(spelling, unit, is_evident)
        if self.kind not in ("categories", "levels"):
            pairs = [(kind, spelling) for kind in allowed for spelling in allowed[kind]]
            kind, best = max(pairs, key=lambda pair: self.fits[pair[1]])
            if self.kind in RIVALS or self._has_strays(kind, best, unit):
                self._refuse_stray(kind, best)
        self._warn_of_lookalikes()
        return ColumnType()

    def _allowed(self) -> dict[str, tuple[str, ...]]:
        """The spellings that the column's kind and the options leave."""
        decimal = "." if self.survey.name in self.context.true_numbers else self.options.decimal
        numbers = {"number": (decimal,) if decimal else RIVALS["number"]}
        dates = {"date": (self.options.dates,) if self.options.dates else RIVALS["date"]}
        if self.kind in (None, "measure"):
            return {**numbers, **dates}
        return {**dates} if self.kind == "date" else {**numbers}

    def _unit(self) -> str | None:
        """The column's unit. Numbers in any other are counted as misfits."""
        units, first = self.survey.units, self.survey.first_with_unit
        named = [unit for unit, _ in units.most_common() if unit]
        if not named:
            return None
        unit = named[0]
        is_word = not is_sign(unit)
        # Among bare numbers, a rare suffix is a slip of the finger or a level, such as "5more".
        is_rare = 2 * units[unit] <= self.fits.most_common(1)[0][1] and unit != self.trained.unit
        accepted = {""} if is_word and (is_rare or self.kind == "categories") else {"", unit}
        is_numeric = bool(self.survey.fitting(DECIMAL_MARKS)) and self.kind != "categories"
        if is_numeric and len(named) > 1 and all(map(is_sign, named)):
            self._refuse_mixture(first[unit], first[named[1]], "Convert them to one unit.")
        if unit == "%" and "" in units and not self.options.percent:
            accepted = {unit}
            if is_numeric:
                cure = f"Say what a bare number is, with {self.options.spell_percent()}."
                self._refuse_mixture(first[unit], first[""], cure)
        for odd in units.keys() - accepted:
            self.words.add(first[odd].text)
            for mark in DECIMAL_MARKS:
                self.fits[mark] -= units[odd]
                self.misfits[mark] = min(first[odd], self.misfits.get(mark, first[odd]))
        return unit if unit in accepted else None

    def _number_type(self, spelling: str, unit: str | None, is_evident: bool) -> ColumnType:
        if self.kind == "categories" and self._merges_values(spelling):
            return ColumnType()
        if unit and self.trained.unit and not are_alike(unit, self.trained.unit):
            raise ValueError(
                f"{self._holds(self.survey.first_with_unit[unit])}, but its unit in training was "
                f"{show(self.trained.unit)}. Convert the column to that unit."
            )
        whole = spelling not in self.survey.fractional
        return ColumnType(spelling, whole, unit, is_evident=is_evident)

    def _merges_values(self, spelling: str) -> bool:
        """Whether cells such as 1.1 and 1.10 would become one level. 1 and 1.0 are meant to."""
        cells = pl.Series(list(self.survey.values))
        written = cells.str.replace(rf"[{spelling}]0*$", "")
        return SPELLINGS[spelling](cells).n_unique() < written.n_unique()

    def _choose(self, kind: str, fitting: list[str]) -> tuple[str, bool]:
        """One of the spellings that read every cell, and whether there was a reason for it."""
        ambiguous = self.survey.ambiguous
        elsewhere = [spelling for spelling in fitting if spelling in self.shown]
        cells = [ambiguous[pair] for pair in combinations(fitting, 2) if pair in ambiguous]
        if len(fitting) == 1:
            is_stored = self.survey.name in self.context.true_numbers
            return fitting[0], not is_stored
        if not cells:
            return (elsewhere[0], True) if len(elsewhere) == 1 else (fitting[0], False)
        if spelling := self._settle(kind, fitting, elsewhere, min(cells)):
            return spelling, True
        option = "decimal" if kind == "number" else "dates"
        cures = " or ".join(self.options.spell(option, spelling) for spelling in fitting)
        raise ValueError(
            f"{self._holds(min(cells))}, which can be read in more than one way. Use {cures}."
        )

    def _settle(
        self, kind: str, fitting: list[str], elsewhere: list[str], cell: Cell
    ) -> str | None:
        """The spelling that the rest of the file or the training file points to, if any."""
        separator, trained = self.context.separator, self.trained.spelling
        if trained in fitting and self.changed.intersection(fitting) <= {trained}:
            # Another separator can mean another locale, and then training is no guide.
            is_new = kind == "number" and separator != self.context.trained_separator
            usual = _USUAL_DECIMAL.get(separator or "", trained)
            return trained if elsewhere or not is_new or usual == trained else None
        # Where commas mark decimals, files are separated by semicolons.
        looks_english = separator == "," or (separator != ";" and "," not in cell.text)
        if kind == "number" and looks_english and "," not in elsewhere:
            return "."
        return elsewhere[0] if len(elsewhere) == 1 else None

    def _latest_year(self, order: str) -> int | None:
        short, full = self.survey.short_years[order], self.survey.full_years[order]
        if known := self.options.latest_year or self.trained.latest_year:
            # Centred anew, so that a model can read the dates of later years too.
            years = {known - (known - year) % 100 for year in short}
            return window_around(years or full)
        if not short:
            return window_around(full)
        this_year = datetime.date.today().year
        if found := find_latest_year(short, this_year):
            return found
        past, ahead = (self.options.spell("latest_year", y) for y in latest_year_choices(this_year))
        raise ValueError(
            f"Column {show(self.survey.name)} has two-digit years, and {max(short) % 100} can be "
            f"{max(short) - 100} or {max(short)}. Use {past} for past dates, or else {ahead}."
        )

    def _has_strays(self, kind: str, spelling: str, unit: str | None) -> bool:
        """Whether a few cells spoil a column, unlike the "5more" among levels 2, 3 and 4."""
        present = self.survey.present
        strays = present - self.fits[spelling]
        if any(rival not in self.misfits for rival in RIVALS[kind]):
            return True  # the option contradicts the file
        if unit and not is_sign(unit) and not self._is_varied():
            return False  # levels such as 4G, 5G and LTE
        few_words = len(self.words) <= 3 and len(self.survey.values) > 20
        mostly = strays < self.fits[spelling]
        return mostly and (kind == "date" or few_words or strays <= max(1, present // 50))

    def _is_varied(self) -> bool:
        """Whether the column has more values than a few levels would give it."""
        return len(self.survey.values) > min(12, self.survey.present // 2)

    def _refuse_stray(self, kind: str, spelling: str) -> NoReturn:
        cell = self.misfits[spelling]
        is_needed = self.kind in RIVALS
        rule = f"the model needs {kind}s there" if is_needed else f"it is a column of {kind}s"
        if kind == "date" and re.fullmatch(r"\d{5}(\.\d+)?", cell.text):
            rule += ". If that is a spreadsheet's serial number, format the column as dates"
        raise ValueError(
            f"{self._holds(cell)}, but {rule}. Correct the cell, delete the row, or mark it as "
            f"missing with {self.options.spell('missing', cell.text)}.{self._text_cure()}"
        )

    def _refuse_mixture(self, one: Cell, other: Cell, cure: str) -> NoReturn:
        raise ValueError(
            f"{self._holds(one)} and {show(other.text)} in row {other.row}, which differ in "
            f"unit. {cure}{self._text_cure()}"
        )

    def _text_cure(self) -> str:
        if self.kind not in (None, "measure"):
            return ""
        return f" If the column holds categories, use {self.options.spell_text(self.survey.name)}."

    def _holds(self, cell: Cell) -> str:
        return f"Column {show(self.survey.name)} holds {show(cell.text)} in row {cell.row}"

    def _warn_of_lookalikes(self) -> None:
        survey = self.survey
        is_varied = self._is_varied() and len(survey.values) > len(survey.units)
        if is_varied and survey.fitting(DECIMAL_MARKS) and 1 < len(survey.units) <= 4:
            one, other, *_ = (cell.text for cell in survey.first_with_unit.values())
            warnings.warn(
                f"Column {show(survey.name)} is read as text, because {show(one)} and "
                f"{show(other)} differ in unit. If they are measurements, convert them to one.",
                stacklevel=2,
            )
        if len(survey.values) < MOST_VALUES:
            _warn_of_twins(survey.name, survey.values)


def _warn_of_twins(name: str, values: Iterable[str]) -> None:
    """Point out values that may be one, typed in several ways."""
    alike: dict[str, list[str]] = {}
    for value in sorted(values):
        alike.setdefault(loosely(value), []).append(show(value))
    if twins := [" and ".join(group) for group in alike.values() if len(group) > 1]:
        warnings.warn(
            f"Column {show(name)} holds {'; '.join(twins[:5])}, which count as different values. "
            "If they are one, spell them alike.",
            stacklevel=2,
        )
