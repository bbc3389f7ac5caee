"""Families by type for a course's table, which has too few rows for some of the usual signs."""

import re
from collections.abc import Hashable
from typing import Any

from bayesnb.data.profile import ENOUGH_CELLS, ColumnProfile
from bayesnb.data.text import mean_words
from bayesnb.families.text import Text
from bayesnb.model.by_type import LEVELS, NUMBERS, Chosen, families_by_type
from bayesnb.model.identifiers import ROW_NUMBERS
from bayesnb.model.profile import Profile

#: What exercises call their rows. Under another name, 1 to n may well be hours of study.
_ROW_NAME = re.compile(
    r"(day|example|instance|case|row|record|sample|item|person|patient|student|customer"
    r"|doc|document|rid|tid|s|sl|sr)[\W_]*(id|no|number)?[\W_]*",
    re.IGNORECASE,
)
_NUMBERED = re.compile(r"(\D+)(\d{1,9})")

#: Fewer cells than this count from 1 to n by chance, and so do the quarters Q1 to Q4.
_FEWEST_NAMED, _FEWEST_PREFIXED = 3, 5


def families_of_small_table(profile: Profile) -> dict[Any, Chosen]:
    """`families_by_type`, which also knows row numbers and documents among a few rows."""
    chosen = families_by_type(profile)
    for name, found in chosen.items():
        if (found is NUMBERS or found is LEVELS) and profile.columns[name].cells < ENOUGH_CELLS:
            column = profile.columns[name]
            if len(profile.names) > 1 and _numbers_the_rows(name, column):
                chosen[name] = Chosen(ROW_NUMBERS)
            elif column.kind == "string" and _are_documents(column):
                chosen[name] = Chosen(Text(), "texts of several words")
    return chosen


def _numbers_the_rows(name: Hashable, column: ColumnProfile) -> bool:
    """Whether the cells are 1 to n under a name such as Day, or D1 to Dn under any."""
    numbers, is_named = list(column.counts), bool(_ROW_NAME.fullmatch(str(name)))
    if column.kind == "string":
        parts = [found for value in numbers if (found := _NUMBERED.fullmatch(str(value)))]
        if len({part[1] for part in parts}) != 1:
            return False
        numbers = [int(part[2]) for part in parts]
    elif not (column.kind == "number" and is_named):
        return False
    n = len(numbers)
    if n != column.cells or n < (_FEWEST_NAMED if is_named else _FEWEST_PREFIXED):
        return False
    return sorted(numbers) in (list(range(n)), list(range(1, n + 1)))


def _are_documents(column: ColumnProfile) -> bool:
    """Whether strings are longer than levels tend to be, and seldom recur."""
    return column.distinct >= 0.75 * column.cells and mean_words(list(column.counts)) > 2
