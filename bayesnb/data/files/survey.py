"""A column's type, decided from all of its cells, so that its first rows cannot mislead."""

import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, NoReturn

import polars as pl

from bayesnb.data.errors import show
from bayesnb.data.files.options import Options
from bayesnb.data.files.spellings import DATE_SHAPE, SPELLINGS, clean, plain_numbers

#: "levels" are numbers if they all can be, and otherwise text, with no complaint.
Kind = Literal["number", "date", "text", "levels"]

_RIVALS = {"number": (".", ","), "date": ("day-first", "month-first")}
_MOST_VALUES = 200
_GROUPED = r"^[-+]?[1-9]\d{0,2}\.\d{3}$"
_WITH_UNIT = re.compile(r"-?\d[\d.,]* ?(\D{1,6})")


class Cell(NamedTuple):
    row: int
    text: str


@dataclass(frozen=True)
class ColumnType:
    """How to read a column of strings. Without a spelling it stays text."""

    spelling: str | None = None
    whole: bool = False

    def read(self, cells: pl.Series, options: Options) -> pl.Series:
        if self.spelling is None:
            return clean(cells, options.markers())
        values = plain_numbers(cells) if self.spelling == "." and not options.missing else None
        if values is None:
            cells = clean(cells, options.markers(among_numbers=True))
            values = plain_numbers(cells) if self.spelling == "." else None
        values = SPELLINGS[self.spelling](cells) if values is None else values
        values = values.fill_nan(None) if values.dtype.is_float() else values
        if not self.whole:
            return values
        whole = values.cast(pl.Int64)
        if (values.abs() >= 2**53).any():  # floats would run long codes together
            return cells.cast(pl.Int64, strict=False).fill_null(whole)
        return whole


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
    #: For each kind, the first cell that its two spellings read differently.
    ambiguous: dict[str, Cell] = field(default_factory=dict)
    #: The first distinct values, and those among them that are no numbers.
    values: set[str] = field(default_factory=set)
    words: set[str] = field(default_factory=set)

    def add(self, cells: pl.Series, rows: pl.Series) -> None:
        numbers = None if self.options.missing else plain_numbers(cells)
        if numbers is None:
            cells = clean(cells, self.options.markers(among_numbers=True))
            numbers = plain_numbers(cells)
        if not cells.count():
            return None
        self.present += cells.count()
        if len(self.values) < _MOST_VALUES:
            self.values.update(cells.drop_nulls().unique(maintain_order=True).head(_MOST_VALUES))
        if numbers is not None:
            pointed = cells.str.contains(".", literal=True).fill_null(False)
            if not (pointed.any() and cells.filter(pointed).str.contains(_GROUPED).all()):
                return self._count({".": numbers, ",": numbers.set(pointed, None)}, cells, rows)
        return self._count(self._read_every_way(cells), cells, rows)

    def _read_every_way(self, cells: pl.Series) -> dict[str, pl.Series]:
        """Each distinct cell is read once, and only in spellings that its shape allows."""
        distinct, readings = cells.drop_nulls().unique(), {}
        for spellings, shape in (
            (_RIVALS["number"], r"^[^\p{L}]*\d[^\p{L}]*([eE][-+]?\d+)?$|^[-+]?(?i:inf|infinity)$"),
            (("boolean",), r"^(?i:true|false)$"),
            (_RIVALS["date"], DATE_SHAPE),
        ):
            likely = distinct.filter(distinct.str.contains(shape))
            for spelling in spellings if len(likely) else ():
                values = SPELLINGS[spelling](likely)
                readings[spelling] = cells.replace_strict(likely, values, default=None)
        if len(self.words) < _MOST_VALUES:
            words = cells.filter(readings["."].is_null()) if "." in readings else distinct
            self.words.update(words.drop_nulls().unique().head(_MOST_VALUES))
        return readings

    def _count(self, readings: dict[str, pl.Series], cells: pl.Series, rows: pl.Series) -> None:
        def first(where: pl.Series) -> Cell | None:
            found = where.arg_true()
            return Cell(rows[found[0]], cells[found[0]]) if len(found) else None

        for spelling in SPELLINGS:
            values = readings.get(spelling)
            read = 0 if values is None else values.count()
            self.fits[spelling] += read
            if spelling not in self.misfits and read < cells.count():
                unread = (
                    cells.is_not_null()
                    if values is None
                    else cells.is_not_null() & values.is_null()
                )
                self.misfits[spelling] = first(unread) or Cell(0, "")
            if values is not None and values.dtype.is_float() and spelling not in self.fractional:
                values = values.drop_nans()
                if ((values != values.floor()) | (values.abs() >= 2.0**63)).any():
                    self.fractional.add(spelling)
        for kind, (one, other) in _RIVALS.items():
            undecided = kind not in self.ambiguous and self.misfits.keys().isdisjoint((one, other))
            if undecided and (cell := first(readings[one] != readings[other])):
                self.ambiguous[kind] = cell

    def shows(self) -> set[str]:
        """The spellings that read this whole column when their rival does not."""
        fitting = [set(rivals) - set(self.misfits) for rivals in _RIVALS.values()]
        return {spelling for found in fitting if len(found) == 1 for spelling in found}

    def decide(self, shown: set[str], separator: str | None, as_text: str) -> ColumnType:
        """The type, given the spellings that other columns show. `as_text` is a cure for strays."""
        if not self.present and self.kind in _RIVALS:
            return ColumnType(_RIVALS[self.kind][0])
        if not self.present:
            return ColumnType(".")
        if self.kind != "date" and "boolean" not in self.misfits:
            return ColumnType("boolean")
        stated = {"number": self.options.decimal, "date": self.options.dates}
        allowed = {
            kind: (choice,) if (choice := stated[kind]) else rivals
            for kind, rivals in _RIVALS.items()
            if kind == ("number" if self.kind == "levels" else self.kind or kind)
        }
        for kind, spellings in allowed.items():
            if fitting := [spelling for spelling in spellings if spelling not in self.misfits]:
                in_doubt = len(fitting) > 1 and kind in self.ambiguous
                spelling = self._settle(kind, shown, separator) if in_doubt else fitting[0]
                return ColumnType(spelling, kind == "number" and spelling not in self.fractional)
        options = [(kind, spelling) for kind in allowed for spelling in allowed[kind]]
        kind, best = max(options, key=lambda option: self.fits[option[1]])
        if self.kind != "levels" and (self.kind or self._has_strays(kind, best)):
            self._refuse_stray(kind, best, as_text)
        self._warn_of_lookalikes()
        return ColumnType()

    def _settle(self, kind: str, shown: set[str], separator: str | None) -> str:
        """Choose between two spellings that both read every cell, or else ask."""
        cell, rivals = self.ambiguous[kind], _RIVALS[kind]
        elsewhere = shown.intersection(rivals)
        # Where commas mark decimals, files are separated by semicolons.
        looks_english = separator == "," or (separator != ";" and "," not in cell.text)
        if kind == "number" and looks_english and "," not in elsewhere:
            return "."
        # A workbook's true numbers have points, whatever its text cells have.
        if len(elsewhere) == 1 and (separator or elsewhere != {","}):
            return elsewhere.pop()
        option = "decimal" if kind == "number" else "dates"
        cures = " or ".join(self.options.spell(option, rival) for rival in rivals)
        raise ValueError(f"{self._holds(cell)}, which can be read in two ways. Use {cures}.")

    def _has_strays(self, kind: str, spelling: str) -> bool:
        """Whether a few cells spoil a column, unlike the "5more" among levels 2, 3 and 4."""
        strays = self.present - self.fits[spelling]
        if any(rival not in self.misfits for rival in _RIVALS[kind]):
            return True  # the option contradicts the file
        few_words = len(self.words) <= 3 and len(self.values) > 20
        mostly = strays < self.fits[spelling]
        return mostly and (kind == "date" or few_words or strays <= max(1, self.present // 50))

    def _refuse_stray(self, kind: str, spelling: str, as_text: str) -> NoReturn:
        cell = self.misfits[spelling]
        rule = f"the model needs {kind}s there" if self.kind else f"it is a column of {kind}s"
        raise ValueError(
            f"{self._holds(cell)}, but {rule}. Correct the cell, delete the row, or mark it as "
            f"missing with {self.options.spell('missing', cell.text)}."
            + ("" if self.kind else f" If the column holds categories, use {as_text}.")
        )

    def _holds(self, cell: Cell) -> str:
        return f"Column {show(self.name)} holds {show(cell.text)} in row {cell.row}"

    def _warn_of_lookalikes(self) -> None:
        units = {match and match[1] for match in map(_WITH_UNIT.fullmatch, self.values)}
        if (
            len(units) == 1
            and (unit := units.pop())
            and len(self.values) > min(12, self.present // 2)
        ):
            warnings.warn(
                f"Column {show(self.name)} is read as text, because its numbers are followed by "
                f"{show(unit)}. If they are measurements, remove the unit from the cells.",
                stacklevel=2,
            )
        if len(self.values) < _MOST_VALUES:
            warn_of_twins(self.name, self.values)


def warn_of_twins(name: str, values: Iterable[str]) -> None:
    """Point out two values that may be one, typed in two ways."""
    seen: dict[str, str] = {}
    for value in sorted(values):
        twin = seen.setdefault(unicodedata.normalize("NFKC", value).casefold().rstrip("."), value)
        if twin != value:
            warnings.warn(
                f"Column {show(name)} holds both {show(twin)} and {show(value)}, which count as "
                "different values. If they are one, spell them alike.",
                stacklevel=2,
            )
            return
