"""What a family's entries are, and what users call them.

Statistics and parameters have a row for each class and a column for each *entry*:

| The family has | An entry is | Its name |
|---|---|---|
| a parameter for each column | that column | `Age` |
| one for each level of each column | a level | `Sex=male` |
| one for each word of one column | a word | `note=free`, or just `free` |
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from bayesnb.arrays import Ints, Names
from bayesnb.data.levels import Levels

#: The dimensions along which the entries lie. A matrix, such as a covariance, has both.
ENTRY_DIMS = ("feature", "other_feature")


@dataclass(frozen=True)
class Layout:
    """Without `levels`, an entry is a column. If they are `words`, a cell holds many of them."""

    #: Whether the entries are numbers made from the cells, which are not expected to fit.
    is_derived: ClassVar[bool] = False

    columns: Names
    levels: Levels | None = None
    words: bool = False

    def __len__(self) -> int:
        return len(self.columns if self.levels is None else self.levels)

    @property
    def has_levels(self) -> bool:
        """Whether each cell takes exactly one of its column's entries."""
        return self.levels is not None and not self.words

    @cached_property
    def keys(self) -> Sequence[Any]:
        """Each entry's column, level or word: what a prior or a table is keyed by."""
        return self.columns if self.levels is None else self.levels.flat()

    @cached_property
    def owners(self) -> Ints:
        """The position of each entry's column."""
        return np.arange(len(self.columns)) if self.levels is None else self.levels.owners

    @cached_property
    def names(self) -> Sequence[Hashable]:
        """Names that are unique in a model, such as "Sex=male" and "note=free"."""
        if self.levels is None:
            return self.columns
        pairs = zip(self.owners.tolist(), self.keys, strict=True)
        return [f"{self.columns[j]}={key}" for j, key in pairs]

    @property
    def short_names(self) -> Sequence[Hashable]:
        """Names that are unique in the block, where a word needs no column."""
        return self.keys if self.words else self.names

    @property
    def cell_dim(self) -> str:
        """The dimension of an observed row in PyMC and ArviZ."""
        return "column" if self.has_levels else "feature"

    @property
    def cell_names(self) -> Sequence[Hashable]:
        """What lies along `cell_dim`."""
        return self.columns if self.has_levels else self.keys

    @property
    def coords(self) -> dict[str, Sequence[Hashable]]:
        """The coordinates of "feature", and of `cell_dim` if that is another."""
        return {"feature": self.short_names, self.cell_dim: self.cell_names}

    def cells_of(self, entries: Ints) -> Ints:
        """The positions in an observed row that involve these entries."""
        return np.unique(self.owners[entries]) if self.has_levels else entries

    def find(self, wanted: set[Hashable]) -> tuple[Ints, set[Hashable]]:
        """The entries that any of the `wanted` columns or names select, and which of them did."""
        chosen = np.array([name in wanted for name in self.columns])[self.owners]
        found = wanted.intersection(self.columns)
        for names in (self.names, self.keys) if self.words else (self.names,):
            chosen |= np.fromiter((name in wanted for name in names), bool, len(names))
            found |= wanted.intersection(names)
        return np.flatnonzero(chosen), found


@dataclass(frozen=True, kw_only=True)
class DerivedLayout(Layout):
    """The `entries` are numbers derived from the columns at `positions`, such as indicators."""

    is_derived = True

    entries: tuple[Hashable, ...]
    positions: tuple[int, ...]

    def __len__(self) -> int:
        return len(self.entries)

    @cached_property
    def keys(self) -> Sequence[Any]:
        return self.entries

    @cached_property
    def owners(self) -> Ints:
        return np.array(self.positions)

    @cached_property
    def names(self) -> Sequence[Hashable]:
        return self.entries
