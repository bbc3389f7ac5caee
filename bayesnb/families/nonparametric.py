"""The family that takes any shape: a Pólya tree."""

import reprlib
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from scipy import special

from bayesnb.arrays import Array, Floats, Ints, Names, Parameters
from bayesnb.checks import check_choice
from bayesnb.conjugates import DirichletArray, ratio
from bayesnb.data.columns import Column
from bayesnb.data.errors import show
from bayesnb.data.levels import Levels
from bayesnb.data.sample import ColumnSample
from bayesnb.data.table import ArrayTable, FrameTable, Table
from bayesnb.deferred import DropsCaches
from bayesnb.families import counting, given_row, hierarchy, information
from bayesnb.families.base import NO_VALUES, LeftOut, Reads
from bayesnb.families.bins import (
    BinLevels,
    Binner,
    Cuts,
    between,
    bin_centres,
    bin_names,
    far_bounds,
    read_cuts,
)
from bayesnb.families.categorical import (
    Categorical,
    LogWithout,
    checked_levels,
    evidence_given_levels,
)
from bayesnb.families.encoded import Encoded
from bayesnb.families.polya_tree import PolyaTreeArray, splits_of
from bayesnb.families.soft import SoftRows
from bayesnb.families.statistics import LevelCounts
from bayesnb.families.update import Method, Update
from bayesnb.kernels.bins import halve
from bayesnb.priors import Beta

#: How many times over the rows are halved, which gives up to 64 bins.
_HALVINGS = 6

#: Later batches may well vary, but they come too late for a cut.
_ONE_BIN = LeftOut.because("constant in the rows that set its cuts")


@dataclass(frozen=True, eq=False)
class TreeCounts(DropsCaches, LevelCounts):
    """The weight of each bin, and the weighted sum of its values. Ordered levels have no `cuts`."""

    signed = ("sums",)

    sums: Floats
    cuts: tuple[Cuts, ...]

    @cached_property
    def binner(self) -> Binner:
        return Binner(self.cuts)

    @cached_property
    def values(self) -> list[Floats]:
        """For each column, the mean of each bin in training, or its centre if it was empty."""
        means = ratio(self.sums.sum(axis=0), self.counts.sum(axis=0))
        by_column = zip(np.split(means, self.simplexes[1:-1]), self.cuts, strict=True)
        return [np.where(np.isnan(m), bin_centres(c) if c else 0, m) for m, c in by_column]

    def is_sound(self, n_classes: int, n_columns: int) -> bool:
        fit_cuts = not self.cuts or self.levels.by_column == tuple(map(bin_names, self.cuts))
        return super().is_sound(n_classes, n_columns) and fit_cuts

    def take(self, columns: Ints) -> Self:
        cuts = tuple(self.cuts[j] for j in columns) if self.cuts else ()
        return replace(super().take(columns), cuts=cuts)


class _TreeOverBins(BinLevels):
    """The closed forms, on cells that are entries. Only the prior differs from `Categorical`."""

    conjugate = PolyaTreeArray  # type: ignore[assignment]

    def default_prior(self, statistics: LevelCounts) -> Any:
        splits, n_entries = splits_of(statistics.simplexes), statistics.shape[1]
        above, below = splits.sums(statistics.counts)
        share = (above.sum(axis=0) + 1) / ((above + below).sum(axis=0) + 2)
        # The splits of one column at one depth share a strength.
        runs = statistics.levels.owners * (len(splits.paths) + 1) + splits.depth
        order = np.argsort(runs, kind="stable")
        _, firsts, run_of = np.unique(runs[order], return_index=True, return_inverse=True)
        strengths = counting.most_probable_strengths(
            np.stack([above[:, order], below[:, order]], axis=-1).reshape(len(above), -1),
            np.column_stack([share[order], 1 - share[order]]).ravel(),
            np.arange(0, 2 * n_entries + 1, 2),
            np.append(firsts, n_entries),
            _usual_strength(splits.depth[order[firsts]]),
        )
        strength = np.empty(n_entries)
        strength[order] = strengths[run_of]
        return PolyaTreeArray.over(statistics.simplexes, strength * share, strength * (1 - share))

    def default_prior_by_stratum(self, statistics: LevelCounts) -> Any:
        """As `Categorical`'s, split by split, with the most probable strength at each depth."""
        starts, n_classes = statistics.simplexes, statistics.shape[0]
        whole = self.default_prior(statistics.take(np.array([len(starts) - 2])))
        depth = splits_of(starts[:2]).depth
        counts = np.stack(splits_of(starts).sums(statistics.counts), axis=-1)
        counts = counts.reshape(n_classes, -1, len(depth), 2)
        strata, smoothing = counts[:, :-1], _usual_strength(depth)[:, None]
        prior = counting.stratum_pseudo_counts(strata, counts[:, -1:], 1, smoothing)
        # Every class has its own shares, so the splits of one depth go in one long row.
        order, run_of = np.argsort(depth, kind="stable"), np.cumsum([0, *np.bincount(depth)])
        in_runs, shares = (np.moveaxis(each, 2, 0)[order].ravel() for each in (strata, prior))
        prior *= counting.most_probable_strengths(
            in_runs[None],
            shares,
            np.arange(0, len(shares) + 1, 2),
            run_of * strata.shape[0] * strata.shape[1],
            _usual_strength(np.arange(depth.max() + 1)),
        )[depth, None]
        alpha, beta = (
            np.hstack([prior[..., side].reshape(n_classes, -1), last.repeat(n_classes, axis=0)])
            for side, last in enumerate([whole.alpha, whole.beta])
        )
        return PolyaTreeArray(alpha, beta, starts)

    def over_default_priors(self, update: Update[LevelCounts, Any]) -> Any:
        statistics = update.statistics
        splits, n_classes = splits_of(statistics.simplexes), statistics.shape[0]
        runs = statistics.levels.owners * (len(splits.paths) + 1) + splits.depth
        _, firsts, runs = np.unique(runs, return_index=True, return_inverse=True)
        betas = update.prior.betas.broadcast(statistics.shape)
        counts, alpha = (
            np.stack(sides, axis=-1).reshape(n_classes, -1)
            for sides in (splits.sums(statistics.counts), (betas.alpha, betas.beta))
        )
        pairs = DirichletArray(alpha, np.arange(0, alpha.shape[1] + 1, 2))
        wider = hierarchy.of_shares(counts, pairs, runs, _usual_strength(splits.depth[firsts]))
        return PolyaTreeArray(wider[:, ::2], wider[:, 1::2], statistics.simplexes)

    def update(self, prior: Any, statistics: LevelCounts) -> Any:
        above, below = splits_of(statistics.simplexes).sums(statistics.counts)
        return PolyaTreeArray(prior.alpha + above, prior.beta + below, statistics.simplexes)

    def draw_table(self, posterior: Any, w: Floats, n: int, rng: np.random.Generator) -> Floats:
        n_classes, n_bins = posterior.alpha.shape
        branches = np.zeros((2, n_classes, 2 * n_bins + 1, n))
        above, below = branches[:, :, :n_bins], branches[:, :, n_bins:-1]
        given_row.log_betas(posterior.betas, w, rng, above, below)
        table = np.zeros(above.shape)
        for step in posterior.splits.paths:
            table += branches.take(step, axis=2)
        return table

    def log_probability_without(self, update: Update[LevelCounts, Any]) -> LogWithout:
        statistics = update.statistics
        splits = splits_of(statistics.simplexes)
        above, below = splits.sums(statistics.counts)
        above, below = update.masses("alpha", above), update.masses("beta", below)
        unused = np.ones((len(above), 1))
        mass, total = np.hstack([above, below, unused]), np.hstack([*[above + below] * 2, unused])

        def without(k: Ints, entries: Ints, removed: Any) -> Floats:
            logs = np.zeros(np.broadcast_shapes(k.shape, entries.shape))
            for branch in splits.paths[:, entries]:
                share = counting.log_share_without(mass[k, branch], total[k, branch], removed, 2)
                logs += np.where(branch < 0, 0, share)
            return logs

        return without

    def mle(self, statistics: LevelCounts) -> Parameters:
        flat = PolyaTreeArray.over(statistics.simplexes, *PolyaTreeArray.flat)
        unseen = self.update(flat, statistics).mode()[0]  # for a class without rows
        shares = DirichletArray(statistics.counts, statistics.simplexes).mean()[0]
        return {"p": np.where(np.isnan(shares), unseen, shares)}

    def information(self, statistics: LevelCounts, estimate: Parameters) -> Floats:
        # Of the estimate, since the raw counts of so many bins would make noise look informative.
        expected = estimate["p"] * statistics.cells[:, statistics.levels.owners]
        return information.of_counts(expected, statistics.simplexes)

    def evidence_apart_and_pooled(
        self, statistics: LevelCounts, prior: Any
    ) -> tuple[Floats, Floats]:
        """Without a prior, that of the labels given the bins, averaged over the tree's depths.

        The cuts come from the values, so the values themselves are no fair test.
        """
        if prior is not None:
            return super().evidence_apart_and_pooled(statistics, prior)
        starts, depth = statistics.simplexes, splits_of(statistics.simplexes).depth
        deepest, by_depth = np.maximum.reduceat(depth, starts[:-1]), []
        for cut_at in range(1, deepest.max() + 1):
            firsts = np.flatnonzero(depth <= cut_at)
            merged = np.add.reduceat(statistics.counts, firsts, axis=1)
            apart, pooled = evidence_given_levels(merged, np.searchsorted(firsts, starts))
            by_depth.append(np.where(cut_at <= deepest, apart - np.log(deepest), -np.inf))
        return special.logsumexp(by_depth, axis=0), pooled


def _usual_strength(depth: Ints) -> Floats:
    """Growing as the square of the depth, as a Pólya tree's must for its densities to exist."""
    return np.asarray(2.0 * np.maximum(depth, 1) ** 2)


@dataclass(frozen=True, repr=False)
class Nonparametric(Encoded[TreeCounts, PolyaTreeArray]):
    """Numbers of any shape, codes, dates and ordered levels.

    The bins between the cuts are split in two, and each half again, down to single bins:

        above[label, split] ~ Beta(alpha, beta)
        p[label, bin]       = the product of above or 1 - above, over the splits that lead to it
        bin of x[row]       ~ Categorical(p[label[row]])

    The posterior is Beta(alpha + rows above, beta + rows below) at each split, and the predictive
    is categorical at its mean. Neighbouring bins share their upper splits, and so their evidence.
    The outer bins are unbounded. Scores are probabilities of bins, not densities.

    Parameters
    ----------
    prior : Beta, "flat" or mapping from class label to Beta, optional
        On every split. The default is centred on the pooled rows, with a strength for each depth
        that is learned from the data.
    cuts : sequence of float, or mapping from column to such, optional
        By default the first rows are halved at their median, six times over, and equal values
        share a bin. The cuts then stay as they are, and `features_` holds them.
    levels : sequence, optional
        Ordered levels, in place of cuts. An ordered pandas categorical brings its own.
    others : {"error", "ignore"}, default "error"
        What training does with a value that is not among the `levels`, such as "Don't know".
    missing : {"ignore", "informative"}, default "ignore"
    """

    inner = _TreeOverBins()

    cuts: Sequence[float] | Mapping[Hashable, Sequence[float]] | None = None
    _: KW_ONLY
    levels: Sequence[Any] | None = None
    others: Literal["error", "ignore"] = "error"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("others", self.others, ("error", "ignore"))
        if self.levels is not None and self.cuts is not None:
            raise ValueError("Nonparametric takes cuts or levels, but it is given both.")
        if self.levels is not None:
            object.__setattr__(self, "levels", checked_levels(self.levels))
        elif isinstance(self.cuts, Mapping):
            object.__setattr__(self, "cuts", {k: _checked(v) for k, v in self.cuts.items()})
        elif self.cuts is not None:
            object.__setattr__(self, "cuts", _checked(self.cuts))

    def _shown(self, option: Any) -> str:
        cuts = self.cuts
        if cuts is None or option is not cuts:
            return super()._shown(option)
        if isinstance(cuts, Mapping):
            return reprlib.repr(dict.fromkeys(cuts, ...)).replace("Ellipsis", "...")
        rest = ", ..." if len(cuts) > 3 else ""
        return f"[{', '.join(f'{cut:.4g}' for cut in cuts[:3])}{rest}]"

    def prior_from_means(self, rows: float, *means: Any) -> Beta:
        """Each split gets the rows that would lie on either side, which makes it a Dirichlet."""
        counts = rows * np.array([list(means[0].values())])
        if not counts.all():
            raise ValueError("A bin of probability 0 has no proper prior.")
        splits = splits_of(np.array([0, counts.size]))
        above, below = np.where(splits.is_split, splits.sums(counts), 1)[:, 0].tolist()
        return Beta(above, below)

    # The cuts.

    def _cuts_of(self, column: Hashable) -> Cuts | None:
        cuts = self.cuts.get(column) if isinstance(self.cuts, Mapping) else self.cuts
        return None if cuts is None else tuple(cuts)

    @property
    def needs_sample(self) -> bool:
        return self.levels is None and not isinstance(self.cuts, tuple)

    def frozen(self, column: Hashable, sample: ColumnSample) -> Self:
        if (cuts := self._cuts_of(column)) is not None:
            return replace(self, cuts=cuts)
        if sample.order:
            return replace(self, cuts=None, levels=sample.order)
        return replace(self, cuts=median_cuts(sample))

    @property
    def named_columns(self) -> Names:
        return tuple(self.cuts) if isinstance(self.cuts, Mapping) else ()

    def unfrozen(self) -> Self:
        return self if self.cuts is None else replace(self, cuts=None)

    def for_columns(self, families: Mapping[Hashable, Self]) -> Self:
        if self.levels is not None:
            return self
        return replace(
            self, cuts={name: each._cuts_of(name) or () for name, each in families.items()}
        )

    def of_column(self, column: Hashable) -> Self:
        return replace(self, cuts=self._cuts_of(column))

    def with_entries_of(self, statistics: TreeCounts, column: Any) -> Self:
        if statistics.cuts:
            return replace(self, cuts=statistics.cuts[0], levels=None)
        return replace(self, cuts=None, levels=statistics.levels.by_column[0])

    # Cells.

    @property
    def reads(self) -> Reads:
        return "numbers" if self.levels is None else "levels"

    def encode(self, table: Table, statistics: TreeCounts) -> Table:
        if not statistics.cuts:
            return ArrayTable(statistics.levels.find(table), table.names)
        return ArrayTable(statistics.binner(table, table.numbers()), table.names)

    def simulate(
        self,
        statistics: TreeCounts,
        parameters: Parameters,
        labels: Ints,
        rng: np.random.Generator,
        like: Floats | None,
    ) -> Array:
        return self.inner.simulate(statistics, parameters, labels, rng, like)

    def decode(self, statistics: TreeCounts, observed: Array) -> list[Array]:
        if not statistics.cuts:
            return self.inner.decode(statistics, observed)
        columns = zip(statistics.values, observed.T.astype(int), strict=True)
        return [values[bins] for values, bins in columns]

    def summarise(self, table: Table, labels: Ints, weights: Floats, n_classes: int) -> TreeCounts:
        if self.levels is not None:
            family, cells = Categorical(levels=self.levels), table
            if self.others == "ignore":
                cells = _only(table, Levels((tuple(self.levels),) * len(table.names)))
            found = family.summarise(cells, labels, weights, n_classes)
            return TreeCounts(found.counts, found.levels, np.zeros(found.shape), ())
        cuts = tuple(self._cuts_of(name) or () for name in table.names)
        counts, sums = Binner(cuts).count(table, labels, weights, n_classes)
        return TreeCounts(counts, Levels(tuple(map(bin_names, cuts))), sums, cuts)

    def soft_rows(self, table: Table, statistics: TreeCounts) -> SoftRows[TreeCounts]:
        values = np.concatenate(statistics.values) if statistics.cuts else 0
        of_bins = super().soft_rows(table, statistics)
        return of_bins.then(lambda found, _: replace(found, sums=found.counts * values))

    def left_out(
        self, statistics: TreeCounts, columns: Names, method: Method
    ) -> dict[int, LeftOut]:
        has_values, sizes = statistics.cells.sum(axis=0) > 0, np.diff(statistics.simplexes)
        one_bin = np.flatnonzero(sizes < 2).tolist()
        return {j: _ONE_BIN if has_values[j] else NO_VALUES for j in one_bin}

    def seen_levels(self, statistics: TreeCounts) -> LevelCounts | None:
        return None if statistics.cuts else statistics

    def plausible_range(self, statistics: TreeCounts) -> tuple[Floats, Floats] | None:
        if not statistics.cuts:
            return None
        return far_bounds(*np.array([values[[0, -1]] for values in statistics.values]).T)

    def root_mean_square(self, statistics: TreeCounts) -> Floats | None:
        if not (statistics.cuts and statistics.cells.any(axis=0).all()):
            return None
        squares = statistics.counts.sum(axis=0) * np.concatenate(statistics.values) ** 2
        by_column = np.add.reduceat(squares, statistics.simplexes[:-1])
        return np.asarray(np.sqrt(by_column / statistics.cells.sum(axis=0)))

    def count_cells(self, table: Table, statistics: TreeCounts) -> tuple[Floats, Floats]:
        used, unseen = super().count_cells(table, statistics)
        if (bounds := self.plausible_range(statistics)) is None:
            return used, unseen
        X = table.numbers()
        foreign = (bounds[0] > X) | (bounds[1] < X)  # although the outer bins take them in
        return np.where(foreign, 0, used), unseen + foreign.sum(axis=1)

    def bin_edges(self, statistics: TreeCounts) -> Cuts | None:
        return statistics.cuts[0] if statistics.cuts else None


def _only(table: Table, levels: Levels) -> Table:
    """The table with every value that is not among the levels as a missing one."""
    entries = levels.find(table)
    codes = np.where(entries < len(levels), entries - levels.starts[:-1], -1)
    columns = [Column("string", c, list(v)) for c, v in zip(codes.T, levels.by_column, strict=True)]
    return FrameTable(columns.__getitem__, table.names, len(table), table.named)


def _checked(given: Any) -> Cuts:
    if (cuts := read_cuts(given)) is None:
        raise ValueError(f"cuts must be a list of increasing numbers, but it is {show(given)}.")
    return cuts


def median_cuts(sample: ColumnSample) -> Cuts:
    """Halve the rows at their median, and each half again. Few values each get their own bin."""
    finite = np.isfinite(sample.values)  # fitting refuses the others
    values, below = sample.values[finite], np.append(0, np.cumsum(sample.weights[finite]))
    chosen = np.full(len(below), len(values) <= 2**_HALVINGS)
    chosen[[0, -1]] = True
    halve(below, _HALVINGS, chosen)
    gaps = np.flatnonzero(chosen)[1:-1]
    return between(values[gaps - 1], values[gaps])
