"""The family that suits an undeclared column, judged by its name and its profile."""

import math
import re
from collections.abc import Hashable
from typing import Any

import numpy as np

from bayesnb.data.levels import sorted_levels
from bayesnb.data.profile import ENOUGH_CELLS, NEARLY_ALL, ColumnProfile
from bayesnb.data.text import mean_words
from bayesnb.deferred import pd
from bayesnb.families.base import Family, LeftOut
from bayesnb.families.categorical import Categorical
from bayesnb.families.gaussian import Gaussian
from bayesnb.families.text import Text

#: Codes that a few rows share, as a family shares a ticket: this share of this many is distinct.
_MOST, _MANY_VALUES = 0.6, 50

#: Row numbers are still told when only this share of the rows is left, as in a training set.
_ROWS_LEFT = 0.6

_IDENTIFIER = re.compile(
    r"(^|[\W_])(?i:id|idx|rownames?|serial|uid|uuid)[\W_]*$|[a-z](Id|ID)$"
    r"|^(?i:id[\W_]|unnamed: \d+$)|^[\W_]*(?i:(row[\W_]?)?(index|key|no|nr|num|number)?)[\W_]*$"
    r"|^(?i:(row|user|customer|passenger|patient|student|record|case|sample|item|order)id)$"
    r"|^(?i:obs|observation|seq|순서)$|(번호|아이디|학번|사번|순번|연번)$"
)

#: Counts have such names too ("visit_number"), and in a few rows they differ by chance.
_NUMBERED = re.compile(r"[\W_](?i:key|no|nr|num|number)[\W_]*$|[a-z](No|Number|Key)$")

_GAUSSIAN, _CATEGORICAL, _TEXT = Gaussian(), Categorical(), Text()


Choice = Family[Any] | LeftOut

ROW_NUMBERS = LeftOut.because("it numbers the rows")


def largest_identifier(name: Hashable, n_rows: float) -> float:
    """The largest number that a column may hold and still be left out as an identifier."""
    return math.inf if _named_as_identifier(name, n_rows) else n_rows / _ROWS_LEFT


def choose(name: Hashable, column: ColumnProfile, alone: bool, bare: bool) -> Choice:
    """A column's family, or why it gets none.

    It is `alone` if X has no other column, and `bare` if X was a list or a Series.
    """
    if column.kind == "string":
        return _for_strings(name, column, bare)
    if column.varied:
        return _GAUSSIAN
    if column.kind == "number":
        return _for_numbers(name, column, alone)
    # Dates have values of their own only in a pandas categorical.
    return _GAUSSIAN if column.kind == "date" and column.is_blank else _CATEGORICAL


def _named_as_identifier(name: Hashable, n_rows: float) -> bool:
    return isinstance(name, str) and bool(
        _IDENTIFIER.search(name) or (n_rows >= ENOUGH_CELLS and _NUMBERED.search(name))
    )


def _for_numbers(name: Hashable, column: ColumnProfile, alone: bool) -> Choice:
    values = column.counts.keys()
    if len(values) < 2 or not all(float(value).is_integer() for value in values):
        return _GAUSSIAN
    if len(values) == 2:
        return _CATEGORICAL
    if column.repeats or len(values) < NEARLY_ALL * sum(column.counts.values()):
        return _GAUSSIAN
    if _named_as_identifier(name, column.cells):
        return LeftOut.because("an identifier (all distinct, and named like one)")
    from_the_start = 0 <= min(values) <= max(values) / 5
    dense = column.cells >= max(ENOUGH_CELLS, _ROWS_LEFT * max(values))
    # Among a few cells, a measurement can be nearly distinct by chance.
    distinct = len(values) >= 0.98 * sum(column.counts.values())
    return ROW_NUMBERS if from_the_start and dense and distinct and not alone else _GAUSSIAN


def _for_strings(name: Hashable, column: ColumnProfile, bare: bool) -> Choice:
    values, cells, distinct = list(column.counts), column.cells, column.distinct
    share = distinct / max(cells, 1)
    unique = (cells >= ENOUGH_CELLS and share >= NEARLY_ALL) or (
        distinct >= _MANY_VALUES and share >= _MOST
    )
    # Levels may be long too, but there are few of them, and each comes back many times.
    varied = share >= NEARLY_ALL or (distinct >= ENOUGH_CELLS and distinct**2 >= cells)
    words = mean_words(list(sorted_levels(values))) if bare or unique or varied else 0
    if bare and (words > 1 or any(isinstance(v, str) and len(v.split()) > 1 for v in values)):
        return _TEXT
    if (unique and words >= 1.5) or (varied and words >= 3):
        return _TEXT
    if not unique:
        return _CATEGORICAL
    if not words and _are_measurements(values) and not _named_as_identifier(name, cells):
        return _GAUSSIAN
    return LeftOut.because("a unique code (most values are distinct)")


def _are_measurements(values: list[Any]) -> bool:
    """Whether strings all spell numbers, without the leading zeros that mark a code."""
    numbers = pd.to_numeric(np.array(values, object), errors="coerce").astype(float)
    return bool(np.isfinite(numbers).all()) and not any(re.match(r"0\d", str(v)) for v in values)
