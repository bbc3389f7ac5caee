"""A column that depends on another, its parent, as well as on the class.

    child[row] ~ its own family, with parameters[label[row], stratum of parent[row]]

A stratum is a level of the parent, or for numbers a range of them. The child is spread over one
derived column for each stratum, which is missing in the rows of the others, so any family of single
columns can have a parent. One more has all the rows, and stands in for a stratum that has too few.
"""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Self

import numpy as np

from bayesnb.arrays import Array, Bools, Floats, Ints, Names
from bayesnb.data.cells import for_kernels
from bayesnb.data.columns import Column, Kind
from bayesnb.data.errors import show
from bayesnb.data.levels import Levels, canonical, distinct
from bayesnb.data.table import Table, positions_of
from bayesnb.families.bins import Cuts, bin_names
from bayesnb.families.statistics import Statistics

MOST_STRATA = 1000


@dataclass(frozen=True)
class Edge:
    """The parent's strata lie between the `cuts`, or without any are its levels."""

    child: Hashable
    parent: Hashable
    cuts: Cuts | None = None

    @property
    def name(self) -> str:
        return f"{self.child} | {self.parent}"

    @property
    def term(self) -> str:
        """Its name in an explanation, where the child's value follows it."""
        return f"{self.child} (given {self.parent})"

    def strata_in(self, parent: Table) -> Levels:
        """The strata that some rows need."""
        if self.cuts is not None:
            return Levels((bin_names(self.cuts),))
        codes, values = parent.column(0).coded()
        seen = np.flatnonzero(np.bincount(codes + 1)[1:]).tolist()
        return self.limited(Levels((distinct(canonical(values[code]) for code in seen),)))

    def limited(self, strata: Levels) -> Levels:
        if len(strata) > MOST_STRATA:
            raise ValueError(
                f"Column {show(self.parent)} has {len(strata):,} levels, and a parent may have "
                f"{MOST_STRATA:,}. Join the rare ones, or choose another parent."
            )
        return strata

    def find(self, parent: Table, strata: Levels) -> Ints:
        """Each row's stratum, or `len(strata)` if it is missing or unseen."""
        if self.cuts is None:
            return strata.find(parent)[:, 0]
        if not self.cuts:  # it was constant or blank in training, so its type is unknown
            return parent.column(0).gaps().astype(int)
        x = parent.numbers()[:, 0]
        return np.where(np.isnan(x), len(strata), np.searchsorted(self.cuts, x, "right"))

    def columns(self, strata: Levels) -> tuple[str, ...]:
        """The names of the derived columns. The last is for an unknown stratum."""
        relation = "=" if self.cuts is None else " in "
        return (*(f"{self.name}{relation}{each}" for each in strata.flat()), f"{self.name} unknown")


@dataclass(frozen=True, eq=False, repr=False)
class Parents(Mapping[Hashable, Hashable]):
    """Each child's parent. Given back as `parents`, it also brings each parent's `cuts`."""

    by_child: dict[Hashable, Hashable]
    cuts: dict[Hashable, Cuts | None]

    def __getitem__(self, child: Hashable) -> Hashable:
        return self.by_child[child]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self.by_child)

    def __len__(self) -> int:
        return len(self.by_child)

    def __or__(self, more: Mapping[Hashable, Hashable]) -> Self:
        return replace(self, by_child={**self, **more})

    def __repr__(self) -> str:
        return repr(self.by_child)


@dataclass(frozen=True, eq=False)
class ByStratum:
    """A child's statistics, in which each pair of a stratum and a class is one class.

    The rows whose parent is missing come last, as one more stratum. `rows` is the weight of each
    pair's rows. If the child is cut into strata too, it is split among those, after a first column
    for the rows in none.
    """

    strata: Levels
    statistics: Statistics
    rows: Floats

    @property
    def n_classes(self) -> int:
        return self.statistics.shape[0] // (len(self.strata) + 1)

    def regroup(self, positions: Ints, n_classes: int, strata: Levels | None = None) -> Self:
        """With class i moved to `positions[i]`, and among `strata`, which include its own."""
        strata = self.strata if strata is None else strata
        places = np.append(strata.match(self.strata.by_column), len(strata))
        pairs = (places[:, None] * n_classes + positions).ravel()
        rows = np.zeros(((len(strata) + 1) * n_classes, self.rows.shape[1]))
        rows[pairs] = self.rows
        return type(self)(strata, self.statistics.regroup(pairs, len(rows)), rows)

    def merge(self, other: Self, edge: Edge) -> Self:
        strata, classes = edge.limited(self.strata.union(other.strata)), np.arange(self.n_classes)
        ours, theirs = (each.regroup(classes, len(classes), strata) for each in (self, other))
        # A child that was blank at first had no strata of its own then.
        narrow, wide = sorted((ours.rows, theirs.rows), key=lambda rows: rows.shape[1])
        wide[:, : narrow.shape[1]] += narrow
        return type(self)(strata, ours.statistics.merge(theirs.statistics), wide)

    def of_strata(self, positions: Ints) -> Statistics:
        """The statistics of some strata together."""
        arrays, n = self.statistics.arrays.items(), self.n_classes
        each = ({name: a[at * n : (at + 1) * n] for name, a in arrays} for at in positions)
        return reduce(lambda a, b: a.merge(b), (replace(self.statistics, **part) for part in each))

    def all_unknown(self, edge: Edge) -> Self:
        """Only the rows whose parent is missing, among the strata that `edge` starts with."""
        statistics = self.of_strata(np.array([len(self.strata)]))
        unknown = type(self)(Levels(((),)), statistics, self.rows[-self.n_classes :])
        strata = None if edge.cuts is None else Levels((bin_names(edge.cuts),))
        return unknown.regroup(np.arange(self.n_classes), self.n_classes, strata)

    def spread(self, whole: Statistics) -> Statistics:
        """The statistics of the derived columns, of which the last has the `whole` of the rows."""
        n_classes, arrays = self.n_classes, {}
        for name, array in self.statistics.arrays.items():
            stacked = np.concatenate([array[:-n_classes], whole.arrays[name]])
            by_class = stacked.reshape(-1, n_classes, *array.shape[1:]).swapaxes(0, 1)
            arrays[name] = np.ascontiguousarray(by_class.reshape(n_classes, -1, *array.shape[2:]))
        return replace(whole.take(np.zeros(len(self.strata) + 1, int)), **arrays)


class SpreadTable(Table):
    """A child's derived columns. A cell is in the one at its stratum's place, or with -1 in none.

    The last of the `places` is for an unknown stratum. `summed` holds the (rows, classes) log
    likelihoods of such rows with the parent summed out, once they are known.
    """

    summed: Floats | None = None

    def __init__(self, child: Table, strata: Ints, places: Ints, names: Names) -> None:
        self.child, self.strata, self.places = child, strata, places
        self.names, self.named, self.row_numbers = names, True, child.row_numbers

    @property
    def owners(self) -> Ints:
        return np.asarray(self.places[self.strata])

    @property
    def lacks_parent(self) -> Bools:
        return np.asarray(self.strata == len(self.places) - 1)

    def with_summed(self, summed: Floats) -> Table:
        return self._with(summed=summed)

    def rows(self, rows: slice | Ints) -> Table:
        view = SpreadTable(self.child.rows(rows), self.strata[rows], self.places, self.names)
        return view if self.summed is None else view.with_summed(self.summed[rows])

    def select(self, names: Names) -> Table:
        if names == self.names:
            return self
        moved = np.full(len(self.names) + 1, -1)
        moved[positions_of(names, self.names)] = np.arange(len(names))
        return SpreadTable(self.child, self.strata, moved[self.places], names)

    def column(self, position: int) -> Column:
        return self.child.column(0).only(self.owners == position)

    def kinds(self) -> tuple[Kind, ...]:
        return self.child.kinds() * len(self.names)

    def only_row(self) -> tuple[Any, ...] | None:
        if (cells := self.child.only_row()) is None:
            return None
        owner = int(self.places[self.strata[0]])
        return tuple(cells[0] if j == owner else None for j in range(len(self.names)))

    def is_numeric(self) -> bool:
        return self.child.is_numeric()

    def numbers(self) -> Array:
        owned = self.owners[:, None] == np.arange(len(self.names))
        return for_kernels(np.where(owned, self.child.numbers(), np.nan))

    def refuse_cell(self, row: int, column: int, value: Any, reason: str) -> Any:
        self.child.refuse_cell(row, 0, value, reason)
