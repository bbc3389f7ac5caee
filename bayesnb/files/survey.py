"""What all of a column's cells show, so that its first rows cannot mislead."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import combinations
from typing import Literal, NamedTuple

import polars as pl

from bayesnb.data.columns import BOOLEAN_WORDS
from bayesnb.files.options import Options
from bayesnb.files.spellings import (
    DATE_ORDERS,
    DATE_SHAPE,
    DECIMAL_MARKS,
    GROUPED,
    LEADING_ZERO,
    SPELLINGS,
    clean,
    has_full_year,
    plain_numbers,
    without_markers,
)
from bayesnb.files.units import NUMBER_SHAPE, units_of

#: What a column must be. Besides the plain three:
#:
#: - "measure": numbers or dates, so a leading zero marks no code;
#: - "categories": numbers only if that keeps apart the values that are written apart;
#: - "levels": numbers if they all can be, and otherwise text, with no complaint.
Kind = Literal["number", "date", "text", "measure", "categories", "levels"]

RIVALS: dict[str, tuple[str, ...]] = {"number": DECIMAL_MARKS, "date": DATE_ORDERS}
MOST_VALUES = 200


class Cell(NamedTuple):
    row: int
    text: str


@dataclass
class Survey:
    """What the cells so far show. `kind` is what the column must be, if that is known."""

    name: str
    options: Options
    kind: Kind | None = None
    present: int = 0
    #: For each spelling: how many cells it reads, the first that it cannot, and if all are whole.
    fits: Counter[str] = field(default_factory=Counter)
    misfits: dict[str, Cell] = field(default_factory=dict)
    fractional: set[str] = field(default_factory=set)
    #: For each pair of rival spellings, the first cell that they read differently.
    ambiguous: dict[tuple[str, str], Cell] = field(default_factory=dict)
    #: The first distinct values (all, of categories), and those among them that are no numbers.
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
        numbers = plain_numbers(cells)
        if (
            numbers is None
            or without_markers(numbers, self.options.missing).count() < cells.count()
        ):
            cells = clean(cells, self.options.markers(among_numbers=True))
            numbers = plain_numbers(cells)
        if not cells.count():
            return
        self.present += cells.count()
        if self.kind == "categories":
            self.values.update(cells.drop_nulls().unique())
        elif len(self.values) < MOST_VALUES:
            self.values.update(cells.drop_nulls().unique(maintain_order=True).head(MOST_VALUES))
        readings = None if numbers is None else _plain_readings(cells, numbers)
        if numbers is not None:
            self._count_unit("", numbers != 0, cells, rows)
        if readings is None:
            readings = self._read_every_way(cells)
        if numbers is None and "." in readings:
            self._count_units(readings["."].fill_null(readings[","]), cells, rows)
        self._count(readings, cells, rows)
        if not (self.has_leading_zero or "." in self.fractional):
            self.has_leading_zero = cells.str.contains(LEADING_ZERO).any()

    def _read_every_way(self, cells: pl.Series) -> dict[str, pl.Series]:
        """Each distinct cell is read once, and only in spellings that its shape allows."""
        distinct = cells.drop_nulls().unique()
        readings: dict[str, pl.Series] = {}
        # Words such as "yes" stay as they are written, unless a model needs 0 and 1.
        booleans = "|".join(BOOLEAN_WORDS) if self.kind == "number" else "true|false"
        for spellings, shape in (
            (DECIMAL_MARKS, NUMBER_SHAPE),
            (("boolean",), f"^(?i:{booleans})$"),
            (DATE_ORDERS, DATE_SHAPE),
        ):
            likely = distinct.filter(distinct.str.contains(shape))
            # A date that begins with its full year is the same in every order.
            is_iso = spellings == DATE_ORDERS and likely.str.contains(r"^\d{4}").all()
            for spelling in spellings if len(likely) else ():
                if is_iso and spellings[0] in readings:
                    readings[spelling] = readings[spellings[0]]
                else:
                    values = SPELLINGS[spelling](likely)
                    readings[spelling] = cells.replace_strict(likely, values, default=None)
        if len(self.words) < MOST_VALUES:
            words = cells.filter(readings["."].is_null()) if "." in readings else distinct
            self.words.update(words.drop_nulls().unique().head(MOST_VALUES))
        return readings

    def _count_units(self, numbers: pl.Series, cells: pl.Series, rows: pl.Series) -> None:
        distinct = cells.filter(numbers.is_not_null()).unique()
        if distinct.is_empty():
            return
        units = cells.replace_strict(distinct, units_of(distinct), default=None)
        units = units.set(((units == "") & (numbers == 0)).fill_null(False), None)
        for unit in units.drop_nulls().unique(maintain_order=True).head(MOST_VALUES):
            if unit in self.units or len(self.units) < MOST_VALUES:
                self._count_unit(unit, units == unit, cells, rows)

    def _count_unit(self, unit: str, where: pl.Series, cells: pl.Series, rows: pl.Series) -> None:
        if unit not in self.units and (cell := _first(where, cells, rows)):
            self.first_with_unit[unit] = cell
        if unit in self.first_with_unit:
            self.units[unit] += int(where.sum())

    def _count(self, readings: dict[str, pl.Series], cells: pl.Series, rows: pl.Series) -> None:
        for spelling in SPELLINGS:
            values = readings.get(spelling)
            read = 0 if values is None else values.count()
            self.fits[spelling] += read
            if spelling not in self.misfits and read < cells.count():
                unread = cells.is_not_null()
                unread = unread if values is None else unread & values.is_null()
                self.misfits[spelling] = _first(unread, cells, rows) or Cell(0, "")
            if values is None:
                continue
            if spelling in DATE_ORDERS and spelling not in self.misfits:
                years, is_full = values.dt.year(), has_full_year(cells)
                self.full_years[spelling].update(years.filter(is_full).unique())
                self.short_years[spelling].update(years.filter(~is_full).unique())
            if values.dtype.is_float() and spelling not in self.fractional:
                values = values.drop_nans()
                if ((values != values.floor()) | (values.abs() >= 2.0**63)).any():
                    self.fractional.add(spelling)
        for rivals in RIVALS.values():
            for pair in combinations(self.fitting(rivals), 2):
                differ = readings[pair[0]] != readings[pair[1]]
                if pair not in self.ambiguous and (cell := _first(differ, cells, rows)):
                    self.ambiguous[pair] = cell

    def fitting(self, spellings: tuple[str, ...]) -> list[str]:
        """Those of the spellings that read every cell."""
        return [spelling for spelling in spellings if spelling not in self.misfits]

    def shows(self) -> set[str]:
        """The spellings that read this whole column when their rivals do not."""
        found = (self.fitting(rivals) for rivals in RIVALS.values())
        return {fitting[0] for fitting in found if len(fitting) == 1}


def _plain_readings(cells: pl.Series, numbers: pl.Series) -> dict[str, pl.Series] | None:
    """Plain numbers under each decimal mark, unless all their points could group thousands."""
    pointed = cells.str.contains(".", literal=True).fill_null(False)
    if pointed.any() and cells.filter(pointed).str.contains(GROUPED).all():
        return None
    return {".": numbers, ",": numbers.set(pointed, None)}


def _first(where: pl.Series, cells: pl.Series, rows: pl.Series) -> Cell | None:
    found = where.arg_true()
    return Cell(rows[found[0]], cells[found[0]]) if len(found) else None
