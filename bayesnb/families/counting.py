"""What the families of counts have in common."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayesnb.arrays import Array, Floats, Ints, Parameters
from bayesnb.checks import MAX_COUNT
from bayesnb.data.cells import Cells, Dense, Stored
from bayesnb.data.level_patterns import LevelPatterns
from bayesnb.data.table import Table
from bayesnb.deferred import pm
from bayesnb.families.large_counts import LARGE
from bayesnb.kernels import cells as kernels
from bayesnb.kernels.jit import require_shape
from bayesnb.kernels.levels import best_concentrations

#: The strengths that a default prior chooses from.
STRENGTHS = 2.0 ** np.arange(-6, 12)

#: The most numbers in a table of rising factorials by count, entry and class.
_MOST_KNOWN = 2**21


def log_hyperprior(median: Any = 2.0) -> Floats:
    """The log density of each of `STRENGTHS`, along a new last axis: log-normal around `median`."""
    return np.asarray(-((np.log(STRENGTHS / np.expand_dims(median, -1)) / 1.5) ** 2) / 2)


@dataclass(frozen=True, slots=True)
class Present:
    """`counts` with 0 in place of each missing cell, and if there are any, `gaps` with 1 there."""

    counts: Stored
    gaps: Stored | None
    has_large: bool = False  # whether a count is above `LARGE`

    @classmethod
    def split(cls, stored: Stored) -> Present:
        if stored.values.dtype.kind != "f" or not (missing := np.isnan(stored.values)).any():
            return cls(stored, None)
        counts = stored.with_values(np.where(missing, 0, stored.values))
        return cls(counts, stored.with_values(missing))

    def rows_present(self, labels: Ints, weights: Floats, n_classes: int) -> Floats:
        """The weight of the cells that are not missing, by class and column."""
        missing = self.gaps.class_sums(labels, weights, n_classes) if self.gaps else None
        return self._without(np.bincount(labels, weights, n_classes).astype(float), missing)

    def soft_totals(self) -> Callable[[Floats], tuple[Floats, Floats]]:
        """From (rows, classes) memberships to `rows_present` and the sums of the counts."""
        counts, gaps = self.counts.cells(), self.gaps and self.gaps.cells()

        def totals(shares: Floats) -> tuple[Floats, Floats]:
            missing = gaps.soft_sums(shares) if gaps else None
            return self._without(shares.sum(axis=0), missing), counts.soft_sums(shares)

        return totals

    def _without(self, rows: Floats, missing: Floats | None) -> Floats:
        if missing is None:
            return np.broadcast_to(rows[:, None], (len(rows), self.counts.n_columns))
        present = rows[:, None] - missing
        return np.where(present > 1e-13 * rows[:, None], present, 0)


def read_counts(table: Table, family: str) -> Present:
    stored = table.stored()
    ordinary, complete = kernels.inspect_counts(stored.values, LARGE, False)
    if not ordinary and (stored.values < 0).any():
        table.refuse(
            lambda values: values < 0,
            f"{family} needs counts of 0 or more. Negative values in data need Gaussian() for "
            "this column, or to be marked as missing.",
        )
    if not ordinary and (stored.values > MAX_COUNT).any():
        table.refuse(
            lambda values: values > MAX_COUNT,
            f"{family} needs finite counts of at most 2**53. Mark the value as missing.",
        )
    present = Present(stored, None) if complete else Present.split(stored)
    return present if ordinary else replace(present, has_large=True)


def by_entry(table: Floats) -> Floats:
    """A (classes, entries) table as the kernels read it."""
    return np.ascontiguousarray(table.T)


def log(values: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(values)


def scores_of_counts(cells: Cells | LevelPatterns) -> Callable[[Parameters, Floats], None]:
    """Adds the sum of count * log(p) over each row's entries."""
    return lambda values, out: cells.add_dot(by_entry(log(values["p"])), out)


def log_share_without(mass: Floats, total: Floats, removed: Any, n_levels: Any) -> Floats:
    """log(mass / total) once `removed` is taken from both. With nothing left, levels are equal."""
    lost = np.minimum(mass, removed)
    left, rest = mass - lost, total - lost
    left = np.where(left > 1e-14 * mass, left, 0)
    remains = rest > 1e-12 * total
    return log(np.where(remains, left, 1) / np.where(remains, rest, n_levels))


def learned_pseudo_counts(counts: Floats, starts: Ints) -> Floats:
    """Pseudo-counts in the proportions of the pooled levels, with the most probable strength."""
    sizes, smoothed = np.diff(starts), counts.sum(axis=0) + 1
    shares = smoothed / np.repeat(np.add.reduceat(smoothed, starts[:-1]), sizes)
    runs, medians = np.arange(len(starts)), np.full(len(sizes), 2.0)
    strengths = most_probable_strengths(counts, shares, starts, runs, medians)
    return np.asarray(np.repeat(strengths, sizes) * shares)[None]


def stratum_pseudo_counts(
    counts: Floats, overall: Floats, strength: Any = 4, smoothing: Any = 2
) -> Floats:
    """For (classes, strata, ..., levels) counts: the stratum's shares, tilted as each class's are.

    The tilt comes from the other strata alone, so that no row is in its own class's prior. It and
    the stratum's shares are each drawn towards the pooled ones by `smoothing` rows.
    """

    def shares(masses: Floats) -> Floats:
        return np.asarray(masses / masses.sum(axis=-1, keepdims=True))

    others = np.maximum(counts.sum(axis=1, keepdims=True) - counts, 0)
    usual = shares(others.sum(axis=0) + 1)
    tilt = shares(others + smoothing * usual) / usual
    own = counts.sum(axis=0) + smoothing * shares(overall.sum(axis=0) + 1)
    return np.asarray(strength * shares(tilt * own))


def most_probable_strengths(
    counts: Floats, shares: Floats, starts: Ints, runs: Ints, medians: Floats
) -> Floats:
    """For each run of simplexes, the s of the prior Dirichlet(s * shares) on all of them."""
    strengths, counts = np.empty(len(medians)), np.ascontiguousarray(counts)
    best_concentrations(counts, shares, starts, runs, STRENGTHS, log_hyperprior(medians), strengths)
    return strengths


class RisingFactorials:
    """Adds log Gamma(a + x) - log Gamma(a) over each row's counts x, for a = alpha + offset."""

    def __init__(self, alpha: Floats, exponents: Floats | None = None, offset: float = 0) -> None:
        self.table, self.exponents, self.offset = by_entry(alpha), exponents, float(offset)
        least, self.most = offset or alpha.min(), alpha.max() + offset
        digits = max(-np.log10(least), np.log10(self.most + 100))
        self.longest = max(1, int(300 / digits))  # so many factors cannot leave float64's range
        self.n_known = min(_MOST_KNOWN // alpha.size, 256)

    @cached_property
    def _known(self) -> Floats:
        """The terms of each small count, as (counts, entries, classes)."""
        known = np.zeros((self.n_known, *self.table.shape))
        steps = self.offset + np.arange(self.n_known - 1.0)[:, None, None]
        np.cumsum(np.log(self.table + steps), axis=0, out=known[1:])
        return known if self.exponents is None else known * self.exponents[:, None]

    @cached_property
    def _compact(self) -> Array:
        """Whole counts are exact in a narrower type, of which more stay in the cache."""
        if not self.offset or self.table.size <= _MOST_KNOWN // 8:
            return self.table
        narrow = self.table.astype(np.uint16 if self.most < 2**16 else np.float32)
        return narrow if np.array_equal(narrow, self.table) else self.table

    def _are_known(self, counts: Dense) -> bool:
        """Whether all the counts are in `_known`, and are many and dense enough to pay for it."""
        values, n_known = counts.values, self.n_known
        if n_known < 8 or len(values) < n_known * counts.n_columns or values[:4096].mean() < 1 / 4:
            return False
        return kernels.inspect_counts(values, n_known - 1.0, True)[0]

    def __call__(self, counts: Stored, out: Floats) -> Floats:
        """It returns the sum of each row."""
        require_shape(self.table, counts.n_columns, out.shape[1])
        lengths = np.empty(len(out))
        if isinstance(counts, Dense) and self._are_known(counts):
            kernels.add_by_count(counts.values.reshape(len(out), -1), self._known, lengths, out)
            return lengths
        cells = counts.cells()
        table = self._compact if 2 * len(cells.values) >= len(self.table) else self.table
        model = table, self.offset, self.exponents, self.longest
        kernels.add_log_rising(cells.starts, cells.indices, cells.values, *model, lengths, out)
        return lengths


def weighted_log(weights: Floats, p: Any) -> Any:
    """weights * log(p) as a tensor, where a weight of 0 gives 0 and no gradient even if p is 0."""
    return weights * pm.math.log(pm.math.switch(weights > 0, p, 1))
