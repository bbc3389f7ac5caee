"""A first family for an undeclared column, from its name and the type of its values."""

import re
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from bayesnb.data.levels import sorted_levels
from bayesnb.data.profile import ENOUGH_CELLS, NEARLY_ALL, ColumnProfile
from bayesnb.data.text import mean_words
from bayesnb.deferred import pd
from bayesnb.families.base import LeftOut
from bayesnb.families.categorical import Categorical
from bayesnb.families.gaussian import Gaussian
from bayesnb.families.multinomial import Multinomial
from bayesnb.families.text import Text
from bayesnb.model.declarations import Choice
from bayesnb.model.identifiers import as_identifier, is_named_as_identifier
from bayesnb.model.profile import Profile

#: Codes that a few rows share, as a family shares a ticket: this share of this many is distinct.
_MOST, _MANY_VALUES = 0.6, 50


class Chosen(NamedTuple):
    """A column's family and the reason for it, or why it is left out."""

    choice: Choice
    reason: str = ""


NUMBERS = Chosen(Gaussian(), "numbers")
LEVELS = Chosen(Categorical(), "levels")
_TEXTS = Chosen(Text(), "texts of several words")
_COUNTS = Chosen(Multinomial(), "a sparse matrix of counts")
_CODES = Chosen(LeftOut.because("a unique code (most values are distinct)"))


def families_by_type(profile: Profile) -> dict[Any, Chosen]:
    """`NUMBERS` for numbers and dates, and a family of levels, texts or counts for the others."""
    if profile.are_counts:
        return {profile.undeclared: _COUNTS}
    if profile.are_sentences:
        return {profile.names[0]: _TEXTS}
    alone = len(profile.names) == 1
    # A list or a Series has a name for its one column, but is matched by position.
    bare = alone and not profile.named and not isinstance(profile.names, range)
    return {n: _by_type(n, profile.columns[n], alone, bare) for n in profile.undeclared}


def _by_type(name: Hashable, column: ColumnProfile, alone: bool, bare: bool) -> Chosen:
    if column.kind == "string":
        return _for_strings(name, column, bare)
    if column.kind == "number":
        if (left_out := as_identifier(name, column, alone)) is not None:
            return Chosen(left_out)
        # Codes past 2**53 that floats cannot tell apart are no measurements.
        if not column.varied and len(set(map(float, column.counts))) < min(len(column.counts), 3):
            return _CODES if _are_unique(column) else LEVELS
        return NUMBERS
    # Dates have values of their own only in a pandas categorical.
    return NUMBERS if column.kind == "date" and not column.counts else LEVELS


def _are_unique(column: ColumnProfile) -> bool:
    share = column.distinct / max(column.cells, 1)
    return (column.cells >= ENOUGH_CELLS and share >= NEARLY_ALL) or (
        column.distinct >= _MANY_VALUES and share >= _MOST
    )


def _for_strings(name: Hashable, column: ColumnProfile, bare: bool) -> Chosen:
    values, cells, distinct = list(column.counts), column.cells, column.distinct
    share, unique = distinct / max(cells, 1), _are_unique(column)
    # Levels may be long too, but there are few of them, and each comes back many times.
    varied = share >= NEARLY_ALL or (distinct >= ENOUGH_CELLS and distinct**2 >= cells)
    words = mean_words(list(sorted_levels(values))) if bare or unique or varied else 0
    if bare and (words > 1 or any(isinstance(v, str) and len(v.split()) > 1 for v in values)):
        return _TEXTS
    none_recurs = share >= NEARLY_ALL and cells >= 4
    if (words >= 1.5 and (unique or none_recurs)) or (words >= 3 and varied):
        return _TEXTS
    if not unique:
        return LEVELS
    if not words and _are_measurements(values) and not is_named_as_identifier(name, cells):
        return NUMBERS
    return _CODES


def _are_measurements(values: list[Any]) -> bool:
    """Whether strings all spell numbers, without the leading zeros that mark a code."""
    numbers = pd.to_numeric(np.array(values, object), errors="coerce").astype(float)
    return bool(np.isfinite(numbers).all()) and not any(re.match(r"0\d", str(v)) for v in values)
