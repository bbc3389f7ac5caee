"""A column's type, from its scan, the file's other columns, and a model's training file."""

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
from bayesnb.files.column_type import ColumnType
from bayesnb.files.dates import centred_window_end, find_latest_year, latest_year_choices
from bayesnb.files.formats import PARSERS
from bayesnb.files.options import DATE_ORDERS, DECIMAL_MARKS
from bayesnb.files.reading import ColumnReading
from bayesnb.files.scan import FORMATS, MAX_DISTINCT, STRICT, Cell, ColumnScan
from bayesnb.files.units import is_same_unit, is_symbol
from bayesnb.printing.words import listed

_DECIMAL_BY_SEPARATOR = {",": ".", ";": ","}


@dataclass(frozen=True, kw_only=True)
class FileContext:
    """What is known besides a column's own cells."""

    #: None for a workbook or Parquet.
    separator: str | None
    #: Columns that a workbook stores as numbers. Their text has a point, whatever the locale.
    stored_as_numbers: frozenset[str]
    #: For each column, how the model's training file had it, and that file's separator.
    trained: Mapping[str, ColumnReading]
    trained_separator: str | None


def choose_types(scans: Mapping[str, ColumnScan], context: FileContext) -> dict[str, ColumnType]:
    proven, changed = set[str](), set[str]()
    for name, scan in scans.items():
        if name not in context.stored_as_numbers:
            formats = scan.proven_formats()
            proven |= formats
            changed |= formats - {context.trained.get(name, ColumnReading()).format}
    return {
        name: _TypeChooser(scan, context, proven, changed).choose() for name, scan in scans.items()
    }


class _TypeChooser:
    """The rules for one column. A `type_name` is "number" or "date".

    `proven` are the formats that some column of the file needs. `changed` are those of them that
    the same column did not have in training.
    """

    def __init__(self, scan: ColumnScan, context: FileContext, proven: set[str], changed: set[str]):
        self.scan, self.context, self.proven, self.changed = scan, context, proven, changed
        self.options, self.expected = scan.options, scan.expected
        self.trained = context.trained.get(scan.name, ColumnReading())
        self.is_stored_as_numbers = scan.name in context.stored_as_numbers
        self.refuses_text = self.expected in STRICT
        # Copies, since `_choose_unit` counts numbers in other units as failures.
        self.n_parsed = scan.n_parsed.copy()
        self.first_failure = dict(scan.first_failure)
        self.words = set(scan.words)

    def choose(self) -> ColumnType:
        if not self.scan.n_present:
            return ColumnType(DATE_ORDERS[0] if self.expected == "date" else ".")
        if self.expected != "date" and "boolean" not in self.first_failure:
            return ColumnType("boolean")
        if self.scan.has_leading_zero and self.expected in (None, "categories"):
            return ColumnType()
        unit = self._choose_unit()
        allowed = self._allowed_formats()
        for type_name, formats in allowed.items():
            if viable := [fmt for fmt in formats if fmt not in self.first_failure]:
                fmt, is_known = self._choose_format(type_name, viable)
                if type_name == "number":
                    return self._number_type(fmt, unit, is_known)
                return ColumnType(fmt, latest_year=self._latest_year(fmt), format_is_known=is_known)
        if self.expected not in ("categories", "number_or_text"):
            pairs = [(type_name, fmt) for type_name in allowed for fmt in allowed[type_name]]
            type_name, best = max(pairs, key=lambda pair: self.n_parsed[pair[1]])
            if self.refuses_text or self._has_few_bad_cells(type_name, best, unit):
                self._refuse_bad_cell(type_name, best)
        self._warn_of_mixed_units()
        if len(self.scan.values) < MAX_DISTINCT:
            _warn_of_near_duplicates(self.scan.name, self.scan.values)
        return ColumnType()

    def _allowed_formats(self) -> dict[str, tuple[str, ...]]:
        """By type name, the formats that the options and the expected type permit."""
        decimal = "." if self.is_stored_as_numbers else self.options.decimal
        marks = (decimal,) if decimal else DECIMAL_MARKS
        orders = (self.options.dates,) if self.options.dates else DATE_ORDERS
        if self.expected in (None, "number_or_date"):
            return {"number": marks, "date": orders}
        return {"date": orders} if self.expected == "date" else {"number": marks}

    def _choose_unit(self) -> str | None:
        """The column's commonest unit. Numbers in any other are counted as failures to parse."""
        units, first = self.scan.units, self.scan.first_with_unit
        named = [unit for unit, _ in units.most_common() if unit]
        if not named:
            return None
        unit = named[0]
        is_categorical = self.expected == "categories"
        # Among bare numbers, a rare suffix is a typo or a level, such as "5more".
        is_rare = 2 * units[unit] <= max(self.n_parsed.values()) and unit != self.trained.unit
        accepted = {""} if not is_symbol(unit) and (is_rare or is_categorical) else {"", unit}
        is_numeric = bool(self.scan.viable(DECIMAL_MARKS)) and not is_categorical
        if is_numeric and len(named) > 1 and all(map(is_symbol, named)):
            self._refuse_mixed_units(first[unit], first[named[1]], "Convert them to one unit.")
        if unit == "%" and "" in units and not self.options.percent:
            accepted = {unit}
            if is_numeric:
                cure = f"Say what a bare number is, with {self.options.percent_hint()}."
                self._refuse_mixed_units(first[unit], first[""], cure)
        for rejected in units.keys() - accepted:
            cell = first[rejected]
            self.words.add(cell.text)
            for mark in DECIMAL_MARKS:
                self.n_parsed[mark] -= units[rejected]
                self.first_failure[mark] = min(cell, self.first_failure.get(mark, cell))
        return unit if unit in accepted else None

    def _number_type(self, mark: str, unit: str | None, is_known: bool) -> ColumnType:
        if self.expected == "categories" and self._merges_values(mark):
            return ColumnType()
        if unit and self.trained.unit and not is_same_unit(unit, self.trained.unit):
            raise ValueError(
                f"{self._where(self.scan.first_with_unit[unit])}, but its unit in training was "
                f"{show(self.trained.unit)}. Convert the column to that unit."
            )
        is_integer = mark not in self.scan.fractional
        return ColumnType(mark, is_integer=is_integer, unit=unit, format_is_known=is_known)

    def _merges_values(self, mark: str) -> bool:
        """Whether cells such as 1.1 and 1.10 would become one level. 1 and 1.0 are meant to."""
        cells = pl.Series(list(self.scan.values))
        written = cells.str.replace(rf"[{mark}]0*$", "")
        return PARSERS[mark](cells).n_unique() < written.n_unique()

    def _choose_format(self, type_name: str, viable: list[str]) -> tuple[str, bool]:
        """One of the formats that parse every cell, and whether it is more than a default."""
        if len(viable) == 1:
            return viable[0], not self.is_stored_as_numbers
        proven = [fmt for fmt in viable if fmt in self.proven]
        ambiguous = self.scan.ambiguous
        cells = [ambiguous[pair] for pair in combinations(viable, 2) if pair in ambiguous]
        if not cells:
            return (proven[0], True) if len(proven) == 1 else (viable[0], False)
        if fmt := self._resolve_ambiguity(type_name, viable, proven, min(cells)):
            return fmt, True
        option = "decimal" if type_name == "number" else "dates"
        cures = " or ".join(self.options.hint(option, fmt) for fmt in viable)
        raise ValueError(
            f"{self._where(min(cells))}, which can be read in more than one way. Use {cures}."
        )

    def _resolve_ambiguity(
        self, type_name: str, viable: list[str], proven: list[str], cell: Cell
    ) -> str | None:
        """The format that the rest of the file or the training file points to, if any."""
        separator, trained = self.context.separator, self.trained.format
        if trained in viable and self.changed.intersection(viable) <= {trained}:
            if proven or type_name == "date" or separator == self.context.trained_separator:
                return trained
            # Another separator can mean another locale, and then training is no guide.
            usual = _DECIMAL_BY_SEPARATOR.get(separator or "", trained)
            return trained if usual == trained else None
        # Where commas mark decimals, files are separated by semicolons.
        looks_english = separator == "," or (separator != ";" and "," not in cell.text)
        if type_name == "number" and looks_english and "," not in proven:
            return "."
        return proven[0] if len(proven) == 1 else None

    def _latest_year(self, order: str) -> int | None:
        short, full = self.scan.short_years[order], self.scan.full_years[order]
        if known := self.options.latest_year or self.trained.latest_year:
            # Centred anew, so that a model can read the dates of later years too.
            years = {known - (known - year) % 100 for year in short}
            return centred_window_end(years or full)
        if not short:
            return centred_window_end(full)
        this_year = datetime.date.today().year
        if found := find_latest_year(short, this_year):
            return found
        past, ahead = (self.options.hint("latest_year", y) for y in latest_year_choices(this_year))
        raise ValueError(
            f"Column {show(self.scan.name)} has two-digit years, and {max(short) % 100} can be "
            f"{max(short) - 100} or {max(short)}. Use {past} for past dates, or else {ahead}."
        )

    def _has_few_bad_cells(self, type_name: str, fmt: str, unit: str | None) -> bool:
        """Whether this is a column of numbers or dates with typos, rather than one of levels."""
        if any(other not in self.first_failure for other in FORMATS[type_name]):
            return True  # the option contradicts the file
        if unit and not is_symbol(unit) and not self._has_many_values():
            return False  # levels such as 4G, 5G and LTE
        n_failed = self.scan.n_present - self.n_parsed[fmt]
        if n_failed >= self.n_parsed[fmt]:
            return False
        few_words = len(self.words) <= 3 and len(self.scan.values) > 20
        return type_name == "date" or few_words or n_failed <= max(1, self.scan.n_present // 50)

    def _has_many_values(self) -> bool:
        return len(self.scan.values) > min(12, self.scan.n_present // 2)

    def _refuse_bad_cell(self, type_name: str, fmt: str) -> NoReturn:
        cell = self.first_failure[fmt]
        if self.refuses_text:
            rule = f"the model needs {type_name}s there"
        else:
            rule = f"it is a column of {type_name}s"
        if type_name == "date" and re.fullmatch(r"\d{5}(\.\d+)?", cell.text):
            rule += ". If that is a spreadsheet's serial number, format the column as dates"
        raise ValueError(
            f"{self._where(cell)}, but {rule}. Correct the cell, delete the row, or mark it as "
            f"missing with {self.options.hint('missing', cell.text)}.{self._text_cure()}"
        )

    def _refuse_mixed_units(self, one: Cell, other: Cell, cure: str) -> NoReturn:
        raise ValueError(
            f"{self._where(one)} and {show(other.text)} in row {other.row}, which differ in "
            f"unit. {cure}{self._text_cure()}"
        )

    def _text_cure(self) -> str:
        if self.expected not in (None, "number_or_date"):
            return ""
        return f" If the column holds categories, use {self.options.text_hint(self.scan.name)}."

    def _where(self, cell: Cell) -> str:
        return f"Column {show(self.scan.name)} holds {show(cell.text)} in row {cell.row}"

    def _warn_of_mixed_units(self) -> None:
        scan = self.scan
        is_varied = self._has_many_values() and len(scan.values) > len(scan.units)
        if is_varied and scan.viable(DECIMAL_MARKS) and 1 < len(scan.units) <= 4:
            one, other, *_ = (cell.text for cell in scan.first_with_unit.values())
            warnings.warn(
                f"Column {show(scan.name)} is read as text, because {show(one)} and "
                f"{show(other)} differ in unit. If they are measurements, convert them to one.",
                stacklevel=2,
            )


def _warn_of_near_duplicates(name: str, values: Iterable[str]) -> None:
    """Point out values that differ only in letter case, spaces or the width of characters."""
    alike: dict[str, list[str]] = {}
    for value in sorted(values):
        alike.setdefault(loosely(value), []).append(show(value))
    if groups := [listed(group) for group in alike.values() if len(group) > 1]:
        warnings.warn(
            f"Column {show(name)} holds {'; '.join(groups[:5])}, which count as different values. "
            "If they are one, spell them alike.",
            stacklevel=2,
        )
