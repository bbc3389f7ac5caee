"""The family of histograms."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any, Self

import numpy as np

from bayesnb.arrays import Array, Floats, Ints
from bayesnb.conjugates import DirichletArray
from bayesnb.data.errors import show
from bayesnb.data.levels import Levels
from bayesnb.data.table import ArrayTable, Table
from bayesnb.deferred import DropsCaches
from bayesnb.families.bins import (
    BinLevels,
    Binner,
    Cuts,
    bin_centres,
    bin_names,
    far_bounds,
    read_cuts,
)
from bayesnb.families.encoded import Encoded
from bayesnb.families.statistics import LevelCounts
from bayesnb.families.tally import Tally
from bayesnb.kernels.threads import CHUNK_CELLS, in_threads
from bayesnb.priors import Hyperparameter


@dataclass(frozen=True, eq=False)
class BinCounts(DropsCaches, LevelCounts):
    """The weight of each bin. Learned cuts move as rows arrive, so they keep their `tallies`."""

    cuts: tuple[Cuts, ...]
    bins: int = 0
    tallies: tuple[Tally, ...] = ()

    @cached_property
    def binner(self) -> Binner:
        return Binner(self.cuts)

    def could_include(self, other: Self) -> bool:
        if other.cuts == self.cuts:
            return super().could_include(other)
        return bool((other.cells <= self.cells * (1 + 1e-9)).all())

    @classmethod
    def learned(
        cls, bins: int, tallies: Sequence[Tally], n_classes: int, n_threads: int | None = 1
    ) -> Self:
        def cut(tally: Tally) -> tuple[Cuts, Floats]:
            return (cuts := tally.cuts(bins)), tally.counts(cuts, n_classes)

        cuts, counts = zip(*in_threads(cut, tallies, n_threads), strict=True)
        return cls(
            np.hstack(counts), Levels(tuple(map(bin_names, cuts))), cuts, bins, tuple(tallies)
        )

    def is_sound(self, n_classes: int, n_columns: int) -> bool:
        return (
            super().is_sound(n_classes, n_columns)
            and self.levels.by_column == tuple(map(bin_names, self.cuts))
            and isinstance(self.bins, int)
            and len(self.tallies) in (0, n_columns)
            and all(tally.is_sound(n_classes) for tally in self.tallies)
        )

    def merge(self, other: Self) -> Self:
        if not self.tallies:
            return super().merge(other)
        tallies = [a.merge(b) for a, b in zip(self.tallies, other.tallies, strict=True)]
        return self.learned(self.bins, tallies, len(self.counts))

    def regroup(self, positions: Ints, n_classes: int) -> Self:
        tallies = tuple(replace(tally, labels=positions[tally.labels]) for tally in self.tallies)
        return replace(super().regroup(positions, n_classes), tallies=tallies)

    def take(self, columns: Ints) -> Self:
        cuts = tuple(self.cuts[j] for j in columns)
        tallies = tuple(self.tallies[j] for j in columns) if self.tallies else ()
        return replace(super().take(columns), cuts=cuts, tallies=tallies)


@dataclass(frozen=True, repr=False)
class Binned(Encoded[BinCounts, DirichletArray]):
    """Numbers of no standard shape, as a histogram for each class.

        p[label, bins of a feature] ~ Dirichlet(alpha)
        bin of x[row, feature]      ~ Categorical(p[label[row], bins of the feature])

    This is `Categorical` on the bins, of which the outer two are unbounded. Scores and evidence
    are probabilities of bins, not densities, so they do not compare with Gaussian's.

    Parameters
    ----------
    prior : Dirichlet, Prior, "flat" or mapping from class label to Dirichlet, optional
        The default is centred on each column's overall shares, with a learned strength.
    alpha : float, optional
        A pseudo-count for every bin, in place of `prior`.
    bins : int or sequence of float, default 10
        A number asks for that many bins of equal weight, or fewer where values repeat. The model
        then keeps each distinct training value, so that `partial_fit` and `merge` stay exact.
        A sequence gives the cuts themselves and keeps only counts: [18, 65] makes three bins.
        A value on a cut belongs to the bin above.
    """

    inner = BinLevels()

    _: KW_ONLY
    alpha: Hyperparameter | None = None
    bins: int | Sequence[float] = 10

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.bins, Integral) and int(self.bins) >= 2:
            object.__setattr__(self, "bins", int(self.bins))
            return
        if cuts := read_cuts(self.bins):
            object.__setattr__(self, "bins", cuts)
            return
        raise ValueError(
            "bins must be a number of bins, 2 or more, or a list of increasing cuts, but it is "
            f"{show(self.bins)}."
        )

    def with_entries_of(self, statistics: BinCounts, column: Any) -> Self:
        return replace(self, bins=statistics.cuts[0])

    def encode(self, table: Table, statistics: BinCounts) -> Table:
        return ArrayTable(statistics.binner(table, table.numbers()), table.names)

    def decode(self, statistics: BinCounts, observed: Array) -> list[Array]:
        columns = zip(statistics.cuts, observed.T.astype(int), strict=True)
        return [bin_centres(cuts)[codes] for cuts, codes in columns]

    def summarise(self, table: Table, labels: Ints, weights: Floats, n_classes: int) -> BinCounts:
        if isinstance(self.bins, int):
            return self.summarise_whole(table, labels, weights, n_classes, 1)
        cuts = (tuple(self.bins),) * len(table.names)
        counts, _ = Binner(cuts).count(table, labels, weights, n_classes)
        return BinCounts(counts, Levels(tuple(map(bin_names, cuts))), cuts)

    @property
    def summarises_whole(self) -> bool:
        return isinstance(self.bins, int)

    def summarise_whole(
        self, table: Table, labels: Ints, weights: Floats, n_classes: int, n_threads: int | None
    ) -> BinCounts:
        assert isinstance(self.bins, int)
        X = table.numbers()
        n_threads = n_threads if X.size > CHUNK_CELLS else 1
        tallies = Tally.of_columns(X, labels, weights, n_threads)
        if any(tally.has_infinity for tally in tallies):
            table.refuse(np.isinf, "Binned needs finite values. Mark the value as missing.")
        return BinCounts.learned(self.bins, tallies, n_classes, n_threads)

    def plausible_range(self, statistics: BinCounts) -> tuple[Floats, Floats]:
        return far_bounds(*np.array([(cuts[0], cuts[-1]) for cuts in statistics.cuts]).T)

    @property
    def can_have_parent(self) -> bool:
        return not isinstance(self.bins, int)  # learned bins move with tallies of all the rows

    def usable(self, statistics: BinCounts) -> BinCounts:
        return replace(statistics, tallies=())
