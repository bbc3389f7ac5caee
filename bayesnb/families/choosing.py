"""The family that suits an undeclared column, judged by its values."""

import re
import warnings
from itertools import compress
from typing import Any

import numpy as np

from bayesnb.arrays import Bools
from bayesnb.data.columns import Column, Kind
from bayesnb.data.errors import show
from bayesnb.data.table import Table
from bayesnb.data.text import mean_words
from bayesnb.deferred import pd
from bayesnb.families.base import Family
from bayesnb.families.categorical import Categorical
from bayesnb.families.gaussian import Gaussian
from bayesnb.families.text import Text
from bayesnb.kernels.threads import CHUNK_CELLS

#: Fewer rows than this cannot show that a column's values are meant to be unique.
_ENOUGH_ROWS = 20

#: Strings are nearly all distinct when at least this share of them is.
_NEARLY_ALL = 0.9

#: Codes that a few rows share, as a family shares a ticket: this share of this many is distinct.
_MOST, _MANY_VALUES = 0.6, 50

_IDENTIFIER = re.compile(
    r"(^|[\W_])(?i:id|idx|rownames?|serial|uid|uuid)[\W_]*$|[a-z](Id|ID)$"
    r"|^(?i:id[\W_]|unnamed: \d+$)|^[\W_]*(?i:(row[\W_]?)?(index|key|no|nr|num|number)?)[\W_]*$"
    r"|^(?i:(row|user|customer|passenger|patient|student|record|case|sample|item|order)id)$"
    r"|(번호|아이디|학번|사번|순번|연번)$"
)

#: Counts have such names too ("visit_number"), and in a few rows they differ by chance.
_NUMBERED = re.compile(r"[\W_](?i:key|no|nr|num|number)[\W_]*$|[a-z](No|Number|Key)$")

_GAUSSIAN, _CATEGORICAL, _TEXT = Gaussian(), Categorical(), Text()


class LeftOut(str):
    """Why a column is no feature. Given back in `features`, it drops the column."""

    __slots__ = ()

    @classmethod
    def because(cls, reason: str) -> "LeftOut":
        return cls(f"left out: {reason}")


Choice = Family[Any] | LeftOut


def is_bare(table: Table) -> bool:
    """Whether X was a list or a Series: its one column has a name, but is matched by position."""
    return not table.named and not isinstance(table.names, range) and len(table.names) == 1


def choose(table: Table, bare: bool) -> list[Choice]:
    """A family for each column, or why it gets none."""
    kinds: tuple[Kind, ...] = table.kinds()
    choices: list[Choice] = [_GAUSSIAN] * len(kinds)
    numbers = [j for j, kind in enumerate(kinds) if kind == "number"]
    if numbers:
        view = (
            table if len(numbers) == len(kinds) else table.select([table.names[j] for j in numbers])
        )
        for j, two_valued in zip(numbers, _two_valued(view), strict=True):
            if two_valued:
                choices[j] = _CATEGORICAL
            elif _named_as_identifier(table, j) and _all_distinct(table.column(j)):
                choices[j] = LeftOut.because("an identifier (all distinct, and named like one)")
    for j, kind in enumerate(kinds):
        if kind == "boolean" or (kind == "date" and table.column(j).values is not None):
            choices[j] = _CATEGORICAL
        elif kind == "string":
            choices[j] = _for_strings(table, j, bare)
    return choices


def _two_valued(table: Table) -> Bools:
    """Which columns hold exactly two values, both whole. Most are ruled out by their first rows."""
    low, high = np.full((2, len(table.names)), np.nan)
    candidates, first, size = np.arange(len(table.names)), 0, 256
    while candidates.size and first < len(table):
        size = max(1, min(size, CHUNK_CELLS // len(candidates)))
        names = (
            table.names
            if len(candidates) == len(table.names)
            else [table.names[j] for j in candidates.tolist()]
        )
        X = table.select(names).rows(slice(first, first + size)).numbers()
        before = np.stack([low[candidates], high[candidates]])
        low[candidates] = least = np.fmin(before[0], np.fmin.reduce(X))
        high[candidates] = most = np.fmax(before[1], np.fmax.reduce(X))
        between = ((least < X) & (most > X)).any(axis=0) | ((least < before) & (most > before)).any(
            axis=0
        )
        candidates = candidates[~(between | (least > np.floor(least)) | (most > np.floor(most)))]
        first, size = first + size, 8 * size
    two_valued = np.zeros(len(table.names), bool)
    two_valued[candidates] = True
    return np.asarray(two_valued & (low < high) & np.isfinite(low) & np.isfinite(high))


def _all_distinct(column: Column) -> bool:
    codes, values = column.coded()
    return len(values) == len(codes) > 2 and all(float(value).is_integer() for value in values)


def _named_as_identifier(table: Table, position: int) -> bool:
    name = table.names[position]
    return isinstance(name, str) and bool(
        _IDENTIFIER.search(name) or (len(table) >= _ENOUGH_ROWS and _NUMBERED.search(name))
    )


def _for_strings(table: Table, position: int, bare: bool) -> Choice:
    codes, values = table.column(position).coded()
    counts = np.bincount(codes.astype(np.intp) + 1, minlength=len(values) + 1)[1:]
    used = list(compress(values, counts.tolist()))
    present, distinct = int(counts.sum()), len(used)
    share = distinct / max(present, 1)
    unique = (present >= _ENOUGH_ROWS and share >= _NEARLY_ALL) or (
        distinct >= _MANY_VALUES and share >= _MOST
    )
    # Levels may be long too, but there are few of them, and each comes back many times.
    varied = share >= _NEARLY_ALL or (distinct >= _ENOUGH_ROWS and distinct**2 >= present)
    words = mean_words(used) if bare or unique or varied else 0
    if bare and (words > 1 or any(isinstance(v, str) and len(v.split()) > 1 for v in used)):
        return _TEXT
    if (unique and words >= 1.5) or (varied and words >= 3):
        return _TEXT
    _check_for_strays(table, position, used)
    if not unique:
        return _CATEGORICAL
    if not words and _are_measurements(used) and not _named_as_identifier(table, position):
        return _GAUSSIAN
    return LeftOut.because("a unique code (most values are distinct)")


def _are_measurements(values: list[Any]) -> bool:
    """Whether strings all spell numbers, without the leading zeros that mark a code."""
    numbers = pd.to_numeric(np.array(values, object), errors="coerce").astype(float)
    return bool(np.isfinite(numbers).all()) and not any(re.match(r"0\d", str(v)) for v in values)


def _check_for_strays(table: Table, position: int, values: list[Any]) -> None:
    """Stop a column of numbers from passing for categories because of a few stray cells."""
    if len(values) <= _ENOUGH_ROWS and all(isinstance(value, str) for value in values):
        return
    if pd.isna(pd.to_numeric(np.array(values[:8], object), errors="coerce")).sum() > 3:
        return
    numbers = pd.to_numeric(np.array(values, object), errors="coerce").astype(float)
    is_word = np.isnan(numbers)
    if not 0 < is_word.sum() <= 3 or is_word.sum() * 2 >= len(values):
        return
    stray = values[int(is_word.argmax())]
    codes, all_values = table.column(position).coded()
    row = int(np.argmax(codes == all_values.index(stray)))
    reason = (
        "its other values are numbers. Mark it as missing, or declare the column Categorical()."
    )
    # Strings that spell whole numbers may well be codes, but fractions are measurements.
    if (numbers > np.floor(numbers)).any() or not all(isinstance(value, str) for value in values):
        table.refuse_cell(row, position, stray, reason)
    warnings.warn(
        f"Column {show(table.names[position])} is read as strings because it holds {show(stray)} "
        f"in row {table.row_numbers[row]}, but {reason}",
        stacklevel=2,
    )
