"""Warnings about columns that hold other values at prediction than they did in training.

An unseen level is skipped, and a number in another unit outweighs every other column. Neither shows
in the probabilities, and only the user knows which spelling or unit was meant.
"""

import warnings
from collections.abc import Callable
from functools import cache, partial

import numpy as np
from scipy import special

from bayesnb.arrays import Floats, Names
from bayesnb.blocks.block import Block
from bayesnb.data.errors import show
from bayesnb.data.levels import loosely
from bayesnb.data.table import SparseTable, Table
from bayesnb.families.statistics import LevelCounts
from bayesnb.kernels.bins import are_within
from bayesnb.model.fitted import Fitted

#: So many cells are looked at, in rows spread evenly over X, within these numbers of rows.
_CELLS, _FEWEST_ROWS, _MOST_ROWS = 8192, 16, 256

#: The share of a column's cells that must be out of range. Fewer are taken for outliers.
_OUT_OF_RANGE = 0.2

type Check = Callable[[Table], None]


class UnseenLevelWarning(UserWarning):
    """A column's levels are spelt otherwise than in training."""


class OutOfRangeWarning(UserWarning):
    """A column's numbers lie far from those of training."""


def warn_of_unfamiliar(fitted: Fitted, table: Table) -> None:
    """Look at a sample of an aligned table's rows, beside a model without parents."""
    for columns, check in fitted.remember(_checks):
        view = fitted.plan.view(table, columns, fitted.settings.n_threads)
        if (n_rows := len(view.row_numbers)) > _FEWEST_ROWS:
            most = min(max(_CELLS // len(columns), _FEWEST_ROWS), _MOST_ROWS)
            if n_rows > most:
                view = view.rows(np.linspace(0, n_rows - 1, most).astype(np.intp))
        check(view)


def _checks(fitted: Fitted) -> list[tuple[Names, Check]]:
    return [(b.columns, check) for b in fitted.blocks if (check := _check_of(b, fitted))]


def _check_of(block: Block, fitted: Fitted) -> Check | None:
    if fitted.marks_gaps(block):
        return None
    if (bounds := block.family.plausible_range(block.statistics)) is not None:
        limits = np.array(bounds, float).reshape(2, -1)
        if fitted.plan.dates and block.layout.has_levels:
            # Later dates are to be expected, and in the last bin they outweigh nothing.
            limits[:, [name in fitted.plan.dates for name in block.columns]] = [[-np.inf], [np.inf]]
        return partial(_check_range, limits)
    if (levels := block.family.seen_levels(block.statistics)) is not None:
        return _level_check(levels)
    return None


def _check_range(limits: Floats, table: Table) -> None:
    if type(table) is SparseTable:  # a sparse matrix has no units to mistake
        return
    if are_within(X := table.numbers(), limits):
        return
    outside = (limits[0] > X) | (limits[1] < X)
    for j in np.flatnonzero(outside.sum(axis=0) > _OUT_OF_RANGE * (X == X).sum(axis=0))[:5]:
        warnings.warn(
            f"Column {show(table.names[j])} holds values far outside those of training, which can "
            "outweigh every other column. Check that its unit is the same, and that no number "
            "stands for a missing value.",
            OutOfRangeWarning,
            stacklevel=5,
        )


def _level_check(statistics: LevelCounts) -> Check:
    levels = statistics.levels

    @cache
    def spellings(column: int) -> dict[str, object]:
        return {loosely(level): level for level in levels.by_column[column]}

    def chance_of_new(column: int) -> float:
        """Good and Turing's estimate: the share of training cells whose level occurred once."""
        counts = statistics.counts[:, levels.starts[column] : levels.starts[column + 1]].sum(axis=0)
        if not counts.any():  # the levels were stated, so there are no others
            return 0.0
        return min(1.0, float(np.count_nonzero(counts <= 1) + 1) / float(counts.sum() + 1))

    def check(table: Table) -> None:
        if not np.count_nonzero(skipped := levels.find(table) == len(levels)):
            return
        for j in np.flatnonzero(skipped.any(axis=0)).tolist():
            codes, values = table.column(j).coded()
            unseen = [values[code] for code in codes[skipped[:, j] & (codes >= 0)]]
            misspelt = [value for value in unseen if loosely(value) in spellings(j)]
            cells = np.count_nonzero(codes >= 0)
            mostly = 2 * len(unseen) > cells
            if misspelt or (
                mostly and special.bdtrc(len(unseen) - 1, cells, chance_of_new(j)) < 0.01
            ):
                warnings.warn(
                    f"Column {show(table.names[j])} holds values never seen in training, such as "
                    f"{show((misspelt or unseen)[0])}. They count as missing. Its levels are "
                    f"{show(list(levels.by_column[j][:7]))}.",
                    UnseenLevelWarning,
                    stacklevel=5,
                )

    return check
