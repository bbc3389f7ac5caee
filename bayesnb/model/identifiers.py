"""Columns that name or number the rows, which say nothing of a new row's class."""

import math
import re
from collections.abc import Hashable

from bayesnb.data.profile import ENOUGH_CELLS, NEARLY_ALL, ColumnProfile
from bayesnb.families.base import LeftOut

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

ROW_NUMBERS = LeftOut.because("it numbers the rows")
_NAMED_IDENTIFIER = LeftOut.because("an identifier (all distinct, and named like one)")


def largest_identifier(name: Hashable, n_rows: float) -> float:
    """The largest number that a column may hold and still be left out as an identifier."""
    return math.inf if is_named_as_identifier(name, n_rows) else n_rows / _ROWS_LEFT


def is_named_as_identifier(name: Hashable, n_rows: float) -> bool:
    return isinstance(name, str) and bool(
        _IDENTIFIER.search(name) or (n_rows >= ENOUGH_CELLS and _NUMBERED.search(name))
    )


def as_identifier(name: Hashable, column: ColumnProfile, alone: bool) -> LeftOut | None:
    """Why a column of numbers is left out, if it is. It is `alone` if X has no other column."""
    values, cells = column.counts.keys(), sum(column.counts.values())
    if column.repeats or len(values) < max(3, NEARLY_ALL * cells):
        return None
    if not all(float(value).is_integer() for value in values):
        return None
    if is_named_as_identifier(name, column.cells):
        return _NAMED_IDENTIFIER
    from_the_start = 0 <= min(values) <= max(values) / 5
    dense = column.cells >= max(ENOUGH_CELLS, _ROWS_LEFT * max(values))
    # Among a few cells, a measurement can be nearly distinct by chance.
    distinct = len(values) >= 0.98 * cells
    return ROW_NUMBERS if from_the_start and dense and distinct and not alone else None
