"""Sufficient statistics: small, immutable and mergeable."""

from dataclasses import dataclass, fields, replace
from typing import ClassVar, Self

import numpy as np

from bayesnb.arrays import Floats, Ints, Names
from bayesnb.checks import MAX_TABLE, check_size
from bayesnb.data.levels import Levels, distinct
from bayesnb.families.layout import Layout


def check_table(n_classes: int, n_entries: int, limit: int = MAX_TABLE) -> None:
    if n_classes * n_entries <= limit:
        return
    what = f"The statistics of {n_classes:,} classes and {n_entries:,} columns or levels"
    check_size(n_classes * n_entries, what, "Use fewer classes, columns or levels.", limit)


@dataclass(frozen=True, eq=False)
class Statistics:
    """Arrays of shape (classes, entries, ...) that add up. `layout` says what an entry is."""

    #: The arrays that may be negative, and those of shape (classes, 1).
    signed: ClassVar[tuple[str, ...]] = ()
    by_class: ClassVar[tuple[str, ...]] = ()

    @property
    def arrays(self) -> dict[str, Floats]:
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}

    @property
    def _by_entry(self) -> dict[str, Floats]:
        return {name: a for name, a in self.arrays.items() if name not in self.by_class}

    @property
    def shape(self) -> tuple[int, int]:
        n_classes, n_entries = next(iter(self.arrays.values())).shape[:2]
        return n_classes, n_entries

    @property
    def simplexes(self) -> Ints:
        """The boundaries of the runs of entries whose probabilities sum to 1, if any do."""
        return np.array([0, self.shape[1]])

    @property
    def cells(self) -> Floats:
        """The weight of the cells or words that were counted, by class and part: by default `n`."""
        return self.arrays["n"]

    def layout(self, columns: Names) -> Layout:
        return Layout(columns)

    def entries_of(self, columns: Ints) -> Ints:
        """The entries of the columns at these positions."""
        return columns

    def is_sound(self, n_classes: int, n_columns: int) -> bool:
        """Whether these could be the statistics of so many classes and columns."""
        declared = {field.name for field in fields(self) if field.type == Floats}
        return declared <= self.arrays.keys() and all(
            array.dtype == float
            and array.shape[:2] == (n_classes, 1 if name in self.by_class else n_columns)
            and np.isfinite(array).all()
            and (name in self.signed or (array >= 0).all())
            for name, array in self.arrays.items()
        )

    def merge(self, other: Self) -> Self:
        """The statistics of both sets of rows. The classes must already be the same."""
        return replace(self, **{name: a + other.arrays[name] for name, a in self.arrays.items()})

    def could_include(self, other: Self) -> bool:
        """Whether the rows behind `other` may be among those behind these."""
        unsigned = (name for name in self.arrays if name not in self.signed)
        return all((other.arrays[n] <= self.arrays[n] * (1 + 1e-9) + 1e-12).all() for n in unsigned)

    def regroup(self, positions: Ints, n_classes: int) -> Self:
        """With class i moved to `positions[i]`, among `n_classes` that are otherwise empty."""
        check_table(n_classes, self.shape[1])
        wider = {name: np.zeros((n_classes, *a.shape[1:])) for name, a in self.arrays.items()}
        for name, array in self.arrays.items():
            wider[name][positions] = array
        return replace(self, **wider)

    def take(self, columns: Ints) -> Self:
        """The statistics of the columns at these positions."""
        entries = self.entries_of(columns)
        taken = {n: a.take(entries, axis=1) for n, a in self._by_entry.items()}
        return replace(self, **taken)

    def pooled(self) -> Self:
        """The statistics of one class that holds every row."""
        return replace(self, **{n: a.sum(axis=0, keepdims=True) for n, a in self.arrays.items()})


@dataclass(frozen=True, eq=False)
class Totals(Statistics):
    """The weight of the cells that are not missing, and their weighted sum."""

    n: Floats
    total: Floats

    def merge(self, other: Self) -> Self:
        if type(self) is not Totals or self.n.strides[1] or other.n.strides[1]:
            return super().merge(other)
        # Without gaps, `n` is one column repeated, and stays so.
        n = np.broadcast_to(self.n[:, :1] + other.n[:, :1], self.n.shape)
        return replace(self, n=n, total=self.total + other.total)

    @property
    def moments(self) -> tuple[Floats, Floats, None]:
        return self.n, self.total / np.where(self.n > 0, self.n, 1), None

    def up_to(self, means: float, least_mean: float = 0) -> tuple[Floats, Floats]:
        """No lower bound, and so many times each column's mean. Without data, no bounds."""
        n, total = self.n.sum(axis=0), self.total.sum(axis=0)
        mean = np.where(total > 0, total / np.where(n > 0, n, 1), np.inf)
        return np.full(len(n), -np.inf), means * np.maximum(mean, least_mean)


@dataclass(frozen=True, eq=False)
class LevelCounts(Statistics):
    """The weight of each level of each column. An entry is a level."""

    counts: Floats
    levels: Levels

    @property
    def simplexes(self) -> Ints:
        return self.levels.starts

    @property
    def cells(self) -> Floats:
        return np.add.reduceat(self.counts, self.simplexes[:-1], axis=1)

    def layout(self, columns: Names) -> Layout:
        return Layout(columns, self.levels)

    def entries_of(self, columns: Ints) -> Ints:
        starts = self.levels.starts
        return np.concatenate([np.arange(starts[j], starts[j + 1]) for j in columns])

    def is_sound(self, n_classes: int, n_columns: int) -> bool:
        by_column = self.levels.by_column
        return (
            super().is_sound(n_classes, len(self.levels))
            and len(by_column) == n_columns
            and all(isinstance(each, tuple) and len(set(each)) == len(each) for each in by_column)
        )

    def over(self, levels: Levels) -> Self:
        """The same counts among `levels`, which include all of these."""
        if levels == self.levels:
            return self
        check_table(len(self.counts), len(levels))
        entries, counts = levels.match(self.levels.by_column), self.counts
        wider = np.zeros((len(counts), len(levels)))
        if np.bincount(entries).max(initial=0) > 1:  # two spellings of one level
            np.add.at(wider.T, entries, counts.T)
        else:
            wider[:, entries] = counts
        return replace(self, counts=wider, levels=levels)

    def sorted(self) -> Self:
        return self.over(Levels(tuple(map(distinct, self.levels.by_column))))

    def merge(self, other: Self) -> Self:
        levels = self.levels.union(other.levels)
        return Statistics.merge(self.over(levels), other.over(levels))

    def could_include(self, other: Self) -> bool:
        levels = self.levels.union(other.levels)
        return Statistics.could_include(self.over(levels), other.over(levels))

    def take(self, columns: Ints) -> Self:
        levels = Levels(tuple(self.levels.by_column[j] for j in columns))
        return replace(super().take(columns), levels=levels)
