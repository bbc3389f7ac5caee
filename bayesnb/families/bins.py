"""Cuts, and the bins between them. A value on a cut belongs to the bin above."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from bayesnb.arrays import Array, Floats, Ints
from bayesnb.data.table import Table
from bayesnb.families.categorical import Categorical
from bayesnb.families.statistics import LevelCounts, check_table
from bayesnb.kernels.bins import count_bins, find_bins
from bayesnb.kernels.jit import require_shape
from bayesnb.kernels.lanes import WIDTH

type Cuts = tuple[float, ...]

#: Just short of half way, so that rounding cannot decide the bin of a value that is half way.
_BETWEEN = 0.5 - 2.0**-24


class BinLevels(Categorical):
    """Categorical on cells that already are entries, as a `Binner` gives them."""

    @property
    def has_fixed_levels(self) -> bool:
        return True  # no bin becomes unseen when its only row is left out

    def entries(self, table: Table, statistics: LevelCounts) -> Ints:
        return table.numbers()


def between(low: Floats, high: Floats) -> Cuts:
    """A cut above each of `low` and no higher than each of `high`."""
    middle = low * (1 - _BETWEEN) + high * _BETWEEN
    return tuple(np.clip(middle, np.nextafter(low, high), high).tolist())


def read_cuts(given: Any) -> Cuts | None:
    """A list of increasing numbers as cuts, or None if it is anything else."""
    cuts = np.asarray(given)
    if cuts.dtype.kind in "iuf" and cuts.ndim == 1 and (cuts[1:] > cuts[:-1]).all():
        return tuple(cuts[np.isfinite(cuts)].astype(float).tolist())  # outer bins are unbounded
    return None


class Binner:
    """Finds the bins of each column's cuts, numbered end to end as entries are."""

    def __init__(self, cuts: Sequence[Cuts]) -> None:
        self.starts = np.cumsum([0, *(len(each) + 1 for each in cuts)])
        # A search tree in which each node holds the last cut of each of its `WIDTH` branches.
        self._depth = depth = max(1, math.ceil(max(map(len, cuts)).bit_length() / 3))
        padded = np.full((len(cuts), WIDTH**depth), np.nan)
        for row, each in zip(padded, cuts, strict=True):
            row[: len(each)] = each
        steps = WIDTH ** np.arange(depth)[::-1]
        self._tree = np.hstack([padded[:, step - 1 :: step] for step in steps.tolist()])

    def __call__(self, table: Table, X: Array) -> Ints:
        """The entry of each of the table's numbers X, or the number of entries for NaN."""
        entries = np.empty(X.shape, np.int32)
        require_shape(self._tree, X.shape[1], self._tree.shape[1])
        if not find_bins(X, self._tree, self._depth, self.starts, entries):
            table.refuse(np.isinf, "bins need finite values. Mark the value as missing.")
        return entries

    def count(
        self, table: Table, labels: Ints, weights: Floats, n_classes: int
    ) -> tuple[Floats, Floats]:
        """By class and entry: the weight of the cells, and the weighted sum of their values."""
        check_table(n_classes, 2 * int(self.starts[-1]))
        totals = np.zeros((n_classes, self.starts[-1] + 1, 2))  # the last is for missing cells
        count_bins(X := table.numbers(), self(table, X), labels, weights, totals)
        return totals[:, :-1, 0].copy(), totals[:, :-1, 1].copy()


def far_bounds(first: Floats, last: Floats) -> tuple[Floats, Floats]:
    """Bounds ten times as far out as the range is wide. Without a range, no bounds."""
    margin = np.where(last > first, 10 * (last - first), np.inf)
    return first - margin, last + margin


@lru_cache(maxsize=4096)  # each chunk of rows asks again
def bin_names(cuts: Cuts) -> tuple[str, ...]:
    """The bins as intervals, with as many digits as tell their ends apart."""
    for digits in range(6, 18):
        ends = ["-inf", *(f"{cut:.{digits}g}" for cut in cuts), "inf"]
        if len(set(ends)) == len(ends):
            break
    return tuple(f"[{low}, {high})" for low, high in pairwise(ends))


def bin_centres(cuts: Cuts) -> Floats:
    """A value inside each bin. An outer bin counts as wide as its neighbour."""
    widths = np.diff(cuts) if len(cuts) > 1 else [abs(cuts[0]) or 1]
    ends = np.array([cuts[0] - widths[0], *cuts, cuts[-1] + widths[-1]])
    return np.asarray(ends[:-1] / 2 + ends[1:] / 2)
