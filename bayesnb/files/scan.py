"""One pass over a column, noting which formats parse all of its cells."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import combinations
from typing import Literal, NamedTuple

import polars as pl

from bayesnb.data.columns import BOOLEAN_WORDS
from bayesnb.files.dates import DATE_SHAPE, has_full_year
from bayesnb.files.formats import (
    BOOLEAN_INITIALS,
    LEADING_ZERO,
    MAYBE_THOUSANDS,
    PARSERS,
    clean_cells,
    null_missing_numbers,
    parse_plain_numbers,
)
from bayesnb.files.options import DATE_ORDERS, DECIMAL_MARKS, Options
from bayesnb.files.units import NUMBER_SHAPE, units_of

#: What the caller expects of a column. None stands for no expectation.
#:
#: - "number", "date", "text": exactly that, or an error;
#: - "boolean": as "number", but also words such as yes and no, and Y, N, T and F;
#: - "number_or_date": as None, except that a leading zero does not make it text;
#: - "categories": numbers, unless that would merge values such as 1.1 and 1.10, and else text;
#: - "number_or_text": numbers if every cell is one, and else text, with no error.
type Expected = Literal[
    "number", "boolean", "date", "text", "number_or_date", "categories", "number_or_text"
]
#: Where a cell that does not parse is always an error.
STRICT = ("number", "boolean", "date")

#: The formats among which a column of each type must choose.
FORMATS: dict[str, tuple[str, ...]] = {"number": DECIMAL_MARKS, "date": DATE_ORDERS}
#: Distinct values and units kept for each column.
MAX_DISTINCT = 200

#: A batch of one column, parsed in each format that fits some of its cells.
type _Parsed = dict[str, pl.Series]


class Cell(NamedTuple):
    row: int
    text: str


@dataclass
class ColumnScan:
    """What the batches of one column have shown so far."""

    name: str
    options: Options
    expected: Expected | None = None
    n_present: int = 0
    #: For each format, how many cells it parses, and the first that it cannot.
    n_parsed: Counter[str] = field(default_factory=Counter)
    first_failure: dict[str, Cell] = field(default_factory=dict)
    #: The formats in which some number is not an Int64.
    fractional: set[str] = field(default_factory=set)
    #: For each pair of formats of one type, the first cell that they parse differently.
    ambiguous: dict[tuple[str, str], Cell] = field(default_factory=dict)
    #: The first distinct values (all of them, for categories), and the first non-numeric ones.
    values: set[str] = field(default_factory=set)
    words: set[str] = field(default_factory=set)
    has_leading_zero: bool = False
    #: How many numbers have each unit, and the first that has it. "" is for bare ones besides 0.
    units: Counter[str] = field(default_factory=Counter)
    first_with_unit: dict[str, Cell] = field(default_factory=dict)
    #: For each order of dates, the years that are written in full, and those in two digits.
    full_years: defaultdict[str, set[int]] = field(default_factory=lambda: defaultdict(set))
    short_years: defaultdict[str, set[int]] = field(default_factory=lambda: defaultdict(set))

    def add(self, cells: pl.Series, rows: pl.Series) -> None:
        numbers = parse_plain_numbers(cells)
        missing = self.options.missing
        if numbers is None or null_missing_numbers(numbers, missing).count() < cells.count():
            cells = clean_cells(cells, self.options.missing_markers(among_numbers=True))
            numbers = parse_plain_numbers(cells)
        if not cells.count():
            return
        self.n_present += cells.count()
        if self.expected == "categories":
            self.values.update(cells.drop_nulls().unique())
        elif len(self.values) < MAX_DISTINCT:
            self.values.update(cells.drop_nulls().unique(maintain_order=True).head(MAX_DISTINCT))
        parsed = None
        if numbers is not None:
            parsed = _plain_by_decimal_mark(cells, numbers)
            self._count_unit("", numbers != 0, cells, rows)
        if parsed is None:
            parsed = self._parse_in_every_format(cells)
        if numbers is None and "." in parsed:
            self._count_units(parsed["."].fill_null(parsed[","]), cells, rows)
        self._count_parsed(parsed, cells, rows)
        self._note_ambiguity(parsed, cells, rows)
        if not (self.has_leading_zero or "." in self.fractional):
            self.has_leading_zero = cells.str.contains(LEADING_ZERO).any()

    def _parse_in_every_format(self, cells: pl.Series) -> _Parsed:
        """Each distinct cell is parsed once, and only in formats that its shape allows."""
        distinct = cells.drop_nulls().unique()
        parsed: _Parsed = {}
        # Words such as "yes" stay text, unless a model needs 0 and 1.
        booleans = "true|false"
        if self.expected == "boolean":
            booleans = "|".join(BOOLEAN_WORDS | BOOLEAN_INITIALS)
        for formats, shape in (
            (DECIMAL_MARKS, NUMBER_SHAPE),
            (("boolean",), f"^(?i:{booleans})$"),
            (DATE_ORDERS, DATE_SHAPE),
        ):
            likely = distinct.filter(distinct.str.contains(shape))
            if likely.is_empty():
                continue
            # A date that begins with its full year is the same in every order.
            is_iso = formats == DATE_ORDERS and likely.str.contains(r"^\d{4}").all()
            for fmt in formats:
                if is_iso and formats[0] in parsed:
                    parsed[fmt] = parsed[formats[0]]
                else:
                    values = PARSERS[fmt](likely)
                    parsed[fmt] = cells.replace_strict(likely, values, default=None)
        if len(self.words) < MAX_DISTINCT:
            words = cells.filter(parsed["."].is_null()) if "." in parsed else distinct
            self.words.update(words.drop_nulls().unique().head(MAX_DISTINCT))
        return parsed

    def _count_units(self, numbers: pl.Series, cells: pl.Series, rows: pl.Series) -> None:
        distinct = cells.filter(numbers.is_not_null()).unique()
        if distinct.is_empty():
            return
        units = cells.replace_strict(distinct, units_of(distinct), default=None)
        units = units.set(((units == "") & (numbers == 0)).fill_null(False), None)
        for unit in units.drop_nulls().unique(maintain_order=True).head(MAX_DISTINCT):
            if unit in self.units or len(self.units) < MAX_DISTINCT:
                self._count_unit(unit, units == unit, cells, rows)

    def _count_unit(self, unit: str, where: pl.Series, cells: pl.Series, rows: pl.Series) -> None:
        if unit not in self.units and (cell := _first_cell(where, cells, rows)):
            self.first_with_unit[unit] = cell
        if unit in self.first_with_unit:
            self.units[unit] += int(where.sum())

    def _count_parsed(self, parsed: _Parsed, cells: pl.Series, rows: pl.Series) -> None:
        for fmt in PARSERS:
            values = parsed.get(fmt)
            n_parsed = 0 if values is None else values.count()
            self.n_parsed[fmt] += n_parsed
            if fmt not in self.first_failure and n_parsed < cells.count():
                failed = cells.is_not_null()
                if values is not None:
                    failed &= values.is_null()
                self.first_failure[fmt] = _first_cell(failed, cells, rows) or Cell(0, "")
            if values is None:
                continue
            if fmt in DATE_ORDERS and fmt not in self.first_failure:
                years, is_full = values.dt.year(), has_full_year(cells)
                self.full_years[fmt].update(years.filter(is_full).unique())
                self.short_years[fmt].update(years.filter(~is_full).unique())
            if values.dtype.is_float() and fmt not in self.fractional:
                values = values.drop_nans()
                if ((values != values.floor()) | (values.abs() >= 2.0**63)).any():
                    self.fractional.add(fmt)

    def _note_ambiguity(self, parsed: _Parsed, cells: pl.Series, rows: pl.Series) -> None:
        for formats in FORMATS.values():
            for pair in combinations(self.viable(formats), 2):
                differ = parsed[pair[0]] != parsed[pair[1]]
                if pair not in self.ambiguous and (cell := _first_cell(differ, cells, rows)):
                    self.ambiguous[pair] = cell

    def viable(self, formats: tuple[str, ...]) -> list[str]:
        """Those of the formats that parse every cell."""
        return [fmt for fmt in formats if fmt not in self.first_failure]

    def proven_formats(self) -> set[str]:
        """The formats that are the only one of their type to parse every cell."""
        found = (self.viable(formats) for formats in FORMATS.values())
        return {viable[0] for viable in found if len(viable) == 1}


def _plain_by_decimal_mark(cells: pl.Series, numbers: pl.Series) -> _Parsed | None:
    """Plain numbers under each decimal mark, unless all their points could group thousands."""
    has_point = cells.str.contains(".", literal=True).fill_null(False)
    if has_point.any() and cells.filter(has_point).str.contains(MAYBE_THOUSANDS).all():
        return None
    return {".": numbers, ",": numbers.set(has_point, None)}


def _first_cell(where: pl.Series, cells: pl.Series, rows: pl.Series) -> Cell | None:
    found = where.arg_true()
    return Cell(rows[found[0]], cells[found[0]]) if len(found) else None
