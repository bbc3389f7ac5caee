"""The categorical family."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from itertools import compress, pairwise
from typing import Any, ClassVar, Self

import numpy as np
from scipy import special

from bayesnb.arrays import Array, Floats, Ints, Names, Parameters, Tensor
from bayesnb.checks import MAX_VALUES
from bayesnb.conjugates import DirichletArray
from bayesnb.data.cells import Cells, for_kernels
from bayesnb.data.errors import show
from bayesnb.data.level_patterns import LevelPatterns
from bayesnb.data.levels import Levels, as_codes, as_levels, canonical, is_infinite, starts_of
from bayesnb.data.table import Table
from bayesnb.deferred import pm
from bayesnb.families import counting, given_row, hierarchy, information
from bayesnb.families.base import CONSTANT, NO_VALUES, LeftOut, Reads, Support
from bayesnb.families.conjugate import ConjugateFamily
from bayesnb.families.given_row import DrawScorer
from bayesnb.families.scoring import LooScorer, Scorer, tempered
from bayesnb.families.soft import SoftRows
from bayesnb.families.statistics import LevelCounts, check_table
from bayesnb.families.update import Method, Update
from bayesnb.kernels.cells import dot
from bayesnb.kernels.jit import require_shape
from bayesnb.kernels.levels import count_codes
from bayesnb.priors import Hyperparameter

type LogWithout = Callable[[Ints, Ints, Any], Floats]


@dataclass(frozen=True, repr=False)
class Categorical(ConjugateFamily[LevelCounts, DirichletArray]):
    """One of a few levels: strings, booleans or codes.

        p[label, levels of a feature] ~ Dirichlet(alpha)
        x[row, feature]               ~ Categorical(p[label[row], levels of the feature])

    The posterior is Dirichlet(alpha + counts). The predictive is categorical at its mean:

        P(x = level) = (alpha[level] + counts[level]) / sum(alpha + counts)

    Parameters
    ----------
    prior : Dirichlet, Prior, "flat" or mapping from class label to Dirichlet, optional
        The default is centred on each column's overall shares, with a learned strength.
    alpha : float, optional
        A pseudo-count for every level, in place of `prior`.
    levels : sequence, optional
        All possible levels. By default they are those seen in training, in sorted order, and at
        prediction any other is left out of the product.
    """

    conjugate = DirichletArray
    parameters: ClassVar[Mapping[str, Support]] = {"p": "simplex"}

    _: KW_ONLY
    alpha: Hyperparameter | None = None
    levels: Sequence[Any] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.levels is not None:
            object.__setattr__(self, "levels", checked_levels(self.levels))

    def distribution(
        self,
        statistics: LevelCounts,
        parameters: Mapping[str, Tensor],
        label: Ints,
        feature: Ints,
        x: Floats,
    ) -> Tensor:
        # Columns with fewer levels than the widest are padded with levels of probability 0.
        starts = statistics.levels.starts
        entries = starts[:-1, None] + np.arange(np.diff(starts).max())
        real = entries < starts[1:, None]
        padded = parameters["p"][:, np.where(real, entries, 0)] * real
        return pm.Categorical.dist(p=padded[label, feature])

    def log_likelihood(self, statistics: LevelCounts, parameters: Mapping[str, Tensor]) -> Tensor:
        return counting.weighted_log(statistics.counts, parameters["p"])

    def sample(
        self,
        statistics: LevelCounts,
        parameters: Parameters,
        rng: np.random.Generator,
        like: Floats | None,
    ) -> Array:
        return self.simulate(statistics, parameters, np.arange(len(parameters["p"])), rng, like)

    def simulate(
        self,
        statistics: LevelCounts,
        parameters: Parameters,
        labels: Ints,
        rng: np.random.Generator,
        like: Floats | None,
    ) -> Array:
        # The classes' distribution functions lie end to end, so one search serves all the rows.
        p, codes = parameters["p"], []
        offsets = 2.0 * np.arange(len(p))
        for first, last in pairwise(statistics.levels.starts):
            steps = np.nan_to_num(p[:, first : last - 1]).cumsum(axis=1) + offsets[:, None]
            found = steps.ravel().searchsorted(rng.random(len(labels)) + offsets[labels], "right")
            codes.append(found - labels.astype(np.int64) * steps.shape[1])
        return np.stack(codes, axis=1)

    @property
    def reads(self) -> Reads:
        return "levels"

    @property
    def has_fixed_levels(self) -> bool:
        return self.levels is not None

    def with_levels(self, levels: Sequence[Any]) -> Self:
        return replace(self, levels=levels)

    def entries(self, table: Table, statistics: LevelCounts) -> Ints:
        """Each cell's entry, or the number of entries if it is missing or unseen."""
        return statistics.levels.find(table)

    def observed(self, table: Table, statistics: LevelCounts) -> Floats:
        entries, levels = self.entries(table, statistics), statistics.levels
        return np.where(entries < len(levels), entries - levels.starts[:-1], np.nan)

    def decode(self, statistics: LevelCounts, observed: Array) -> list[Array]:
        columns = zip(statistics.levels.by_column, observed.T.astype(int), strict=True)
        return [np.fromiter(levels, object)[codes] for levels, codes in columns]

    def summarise(self, table: Table, labels: Ints, weights: Floats, n_classes: int) -> LevelCounts:
        codes, values = as_codes(table, room=MAX_VALUES // 16 // n_classes)
        starts = starts_of(values)
        check_table(n_classes, int(starts[-1]))
        counts = np.zeros((n_classes, starts[-1]))
        count_codes(codes, starts, labels, weights, counts)
        used = np.asarray(counts.any(axis=0))
        flags, seen = used.tolist(), []
        for j, (first, last) in enumerate(pairwise(starts.tolist())):
            levels = tuple(compress(values[j], flags[first:last]))
            seen.append(levels if isinstance(values[j], range) else tuple(map(canonical, levels)))
            if self.levels is not None or not isinstance(values[j], range):
                self._check_levels(table, j, codes[:, j], values[j], seen[j])
        statistics = LevelCounts(counts[:, used], Levels(tuple(seen)))
        if self.levels is None:
            return statistics.sorted()
        return statistics.over(Levels((tuple(self.levels),) * len(seen)))

    def _check_levels(
        self, table: Table, column: int, codes: Array, values: Sequence[Any], seen: Sequence[Any]
    ) -> None:
        if self.levels is None:
            wrong, reason = list(filter(is_infinite, seen)), "an infinity is no level."
        else:
            declared = Levels((tuple(self.levels),))
            wrong = list(compress(seen, declared.match([seen]) == len(declared)))
            reason = f"it is not among the levels {show(list(self.levels))}."
        if wrong:
            row = int(np.argmax(codes == values.index(wrong[0])))
            table.refuse_cell(row, column, wrong[0], f"{reason} Correct it, or mark it as missing.")

    def left_out(
        self, statistics: LevelCounts, columns: Names, method: Method
    ) -> dict[int, LeftOut]:
        by_column = enumerate(statistics.levels.by_column)
        return {j: CONSTANT if levels else NO_VALUES for j, levels in by_column if len(levels) < 2}

    def seen_levels(self, statistics: LevelCounts) -> LevelCounts | None:
        return statistics

    def default_prior(self, statistics: LevelCounts) -> DirichletArray:
        starts = statistics.simplexes
        return DirichletArray(counting.learned_pseudo_counts(statistics.counts, starts), starts)

    def default_prior_by_stratum(self, statistics: LevelCounts) -> DirichletArray:
        n_classes, starts = len(statistics.counts), statistics.simplexes
        counts = statistics.counts.reshape(n_classes, len(starts) - 1, -1)
        by_stratum = counting.stratum_pseudo_counts(counts[:, :-1], counts[:, -1:])
        overall = counting.learned_pseudo_counts(counts[:, -1].copy(), starts[:2])
        alpha = np.hstack([by_stratum.reshape(n_classes, -1), overall.repeat(n_classes, axis=0)])
        return DirichletArray(alpha, starts)

    def over_default_priors(self, update: Update[LevelCounts, DirichletArray]) -> DirichletArray:
        statistics = update.statistics
        runs = np.arange(len(statistics.simplexes) - 1)
        alpha = hierarchy.of_shares(statistics.counts, update.prior, runs, np.full(len(runs), 2.0))
        return DirichletArray(alpha, statistics.simplexes)

    def update(self, prior: DirichletArray, statistics: LevelCounts) -> DirichletArray:
        return DirichletArray(prior.alpha + statistics.counts, statistics.simplexes)

    def mle(self, statistics: LevelCounts) -> Parameters:
        starts = np.unique(statistics.simplexes)  # a column without values has no levels
        return {"p": DirichletArray(statistics.counts, starts).shares_or_equal()}

    def likelihood(
        self, statistics: LevelCounts, parameters: Parameters, exponents: Floats
    ) -> Scorer:
        require_shape(parameters["p"], len(parameters["p"]), len(statistics.levels))
        add = _adder(tempered(counting.log(parameters["p"]), _by_level(statistics, exponents)))
        return lambda table, out: add(self.entries(table, statistics), out)

    def predictive(
        self, statistics: LevelCounts, posterior: DirichletArray, exponents: Floats
    ) -> Scorer:
        return self.likelihood(statistics, self.named(posterior.mean()), exponents)

    def soft_rows(self, table: Table, statistics: LevelCounts) -> SoftRows[LevelCounts]:
        cells = LevelPatterns.of(self.entries(table, statistics), statistics.simplexes)
        return SoftRows(
            lambda shares: replace(statistics, counts=cells.soft_sums(shares)),
            counting.scores_of_counts(cells),
        )

    def draw_table(self, posterior: Any, w: Floats, n: int, rng: np.random.Generator) -> Floats:
        """The table of each entry's probability, where the entries have the exponents `w`."""
        alpha, starts, sizes = posterior.alpha, posterior.starts[:-1], np.diff(posterior.starts)
        drawn, more = given_row.gammas(alpha, n, rng), given_row.gammas(w[starts], n, rng)
        sums, totals = (np.add.reduceat(v, starts, axis=1).repeat(sizes, 1) for v in (alpha, drawn))
        table = np.empty((2, *drawn.shape))
        given_row.log_shares(alpha, sums, drawn, totals, w, more.repeat(sizes, 0), table)
        return table

    def given_row(
        self, update: Update[LevelCounts, DirichletArray], n: int, rng: np.random.Generator
    ) -> DrawScorer:
        statistics = update.statistics
        drawn = self.draw_table(update.posterior, _by_level(statistics, update.exponents), n, rng)

        def score(table: Table, joined: Ints, out: Floats) -> None:
            entries, absent = self.entries(table, statistics), statistics.shape[1]
            seen = entries[present := entries < absent]
            starts = np.append(0, present.sum(axis=1).cumsum())
            given_row.add_cells(drawn, Cells(starts, seen, np.ones(len(seen)), absent), joined, out)

        return score

    def level_probabilities(
        self, statistics: LevelCounts, estimate: Parameters, column: Any
    ) -> tuple[Sequence[Any], Floats]:
        return statistics.levels.flat(), estimate["p"]

    def information(self, statistics: LevelCounts, estimate: Parameters) -> Floats:
        return information.of_counts(statistics.counts, statistics.simplexes)

    def evidence_apart_and_pooled(
        self, statistics: LevelCounts, prior: DirichletArray | None
    ) -> tuple[Floats, Floats]:
        if prior is None:
            return evidence_given_levels(statistics.counts, statistics.simplexes)
        return super().evidence_apart_and_pooled(statistics, prior)

    def log_probability_without(self, update: Update[LevelCounts, Any]) -> LogWithout:
        """A function of classes, entries and weights: the log probability of the entry in the
        class, once that weight of it has been taken out."""
        statistics = update.statistics
        simplexes = DirichletArray(update.masses("alpha", statistics.counts), statistics.simplexes)
        mass = simplexes.alpha
        total = np.broadcast_to(simplexes.spread(simplexes.sums(mass)), mass.shape)
        sizes = np.diff(statistics.simplexes)[statistics.levels.owners]
        return lambda k, e, removed: counting.log_share_without(
            mass[k, e], total[k, e], removed, sizes[e]
        )

    def leave_one_out(self, update: Update[LevelCounts, DirichletArray]) -> LooScorer:
        score = self._held_out_entries(update)
        return lambda table, *leaving: score(self.entries(table, update.statistics), *leaving)

    def leave_one_out_by_column(self, update: Update[LevelCounts, DirichletArray]) -> LooScorer:
        score = self._held_out_entries(update)

        def score_cells(table: Table, labels: Ints, removed: Floats) -> Floats:
            """An entry tells its column, so each cell can be scored as a row."""
            cells, n = self.entries(table, update.statistics).reshape(-1, 1), len(table.names)
            scores = score(cells, labels.repeat(n), removed.repeat(n))
            return scores.reshape(len(table), n, -1).swapaxes(1, 2)

        return score_cells

    def _held_out_entries(
        self, update: Update[LevelCounts, DirichletArray]
    ) -> Callable[[Ints, Ints, Floats], Floats]:
        statistics, without = update.statistics, self.log_probability_without(update)
        n_classes, absent = statistics.shape
        exponents = _by_level(statistics, update.exponents)
        add_all = _adder(tempered(counting.log(self.estimate(update)["p"]), exponents))
        whole_row = tempered(
            without(np.arange(n_classes)[:, None], np.arange(absent), 1), exponents
        )
        add_own = _adder(np.hstack([whole_row, np.zeros((n_classes, 1))]).reshape(1, -1))
        pooled = np.append(statistics.counts.sum(axis=0), np.inf)
        rarest = np.inf if self.has_fixed_levels else pooled.min()

        def score(entries: Ints, labels: Ints, removed: Floats) -> Floats:
            # A level that only this row has is unseen without it.
            if rarest <= removed.max() * (1 + 1e-12):
                entries[pooled[entries] <= removed[:, None] * (1 + 1e-12)] = absent
            scores, own = np.zeros((len(entries), n_classes)), np.zeros((len(entries), 1))
            add_all(entries, scores)
            add_own(entries + (labels * np.int32(absent + 1))[:, None], own)
            if (part := np.flatnonzero(removed != 1)).size:
                present = entries[part] < absent
                k, e = labels[part, None], np.where(present, entries[part], 0)
                logs = without(k, e, removed[part, None])
                own[part, 0] = tempered(logs, exponents[e] * present).sum(axis=1)
            scores[np.arange(len(entries)), labels] = own[:, 0]
            return scores

        return score


def checked_levels(given: Any) -> tuple[Any, ...]:
    levels = as_levels(given) if np.iterable(given) and not isinstance(given, str) else ()
    if not levels or None in levels or len(set(levels)) < len(levels):
        raise ValueError(
            f"levels must be a list of distinct values, none of them missing, but it is {given!r}."
        )
    return levels


def evidence_given_levels(counts: Floats, simplexes: Ints) -> tuple[Floats, Floats]:
    """The evidence for each level having class shares of its own, and for all having the same.

    Asked the other way round, every level seen once would seem to belong to its class, and a long
    tail of rare levels or words would make noise certain to matter.
    """
    starts = simplexes[:-1]
    totals = np.add.reduceat(counts, starts, axis=1)
    alpha = len(counts) * (totals + 1) / (totals + 1).sum(axis=0)

    def evidence(alpha: Floats, counts: Floats) -> Floats:
        rising = special.gammaln(alpha + counts) - special.gammaln(alpha)
        whole = special.gammaln(len(counts) + counts.sum(axis=0)) - special.gammaln(len(counts))
        return np.asarray(rising.sum(axis=0) - whole)[None]

    apart = np.add.reduceat(
        evidence(alpha.repeat(np.diff(simplexes), axis=1), counts), starts, axis=1
    )
    return apart, evidence(alpha, totals)


def _by_level(statistics: LevelCounts, exponents: Floats) -> Floats:
    return np.broadcast_to(exponents, len(statistics.levels.by_column))[statistics.levels.owners]


def _adder(log_p: Floats) -> Callable[[Ints, Floats], None]:
    """Adds up the (classes, entries) table over each row's entries. One past the last adds 0."""
    table = np.zeros((log_p.shape[1] + 1, len(log_p)))
    table[:-1] = log_p.T

    def add(entries: Ints, out: Floats) -> None:
        require_shape(out, len(entries), table.shape[1])
        starts = np.arange(0, entries.size + 1, entries.shape[1])
        dot(starts, for_kernels(entries.reshape(-1)), None, table, out)

    return add
