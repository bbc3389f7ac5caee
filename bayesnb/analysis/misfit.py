"""Columns whose values do not look like those that the model would generate."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import stats

from bayesnb.analysis.findings import FALSE_ALARM, Finding, Remedy, some
from bayesnb.analysis.remedies import Adviser
from bayesnb.analysis.selection import Selection
from bayesnb.analysis.simulation import parameters_to_simulate
from bayesnb.analysis.spikes import Spike, find_spike
from bayesnb.arrays import Floats, Ints, Parameters
from bayesnb.blocks.block import Block
from bayesnb.data.errors import show
from bayesnb.data.table import Table
from bayesnb.families.bernoulli import Bernoulli
from bayesnb.families.categorical import Categorical
from bayesnb.families.lognormal import LogNormal
from bayesnb.kernels.threads import chunks

_REPLICATES, _MOST_WORDS = 20, 50

#: A smaller gap between two distribution functions is no worry, however sure it is.
_LEAST_GAP = 0.04

#: What the first Legendre polynomials of the ranks mean, when negative and when positive.
_SHAPES = (
    ("lies lower than the model expects", "lies higher than the model expects"),
    (
        "is more bunched than the model expects, as outliers cause",
        "is more spread than the model expects",
    ),
    ("is skewed to the left", "is skewed to the right"),
    ("has two peaks, or a flat top", "has a sharper peak and heavier tails than the model"),
)


@dataclass(frozen=True, eq=False)
class CheckedCells:
    """Some `cells` of a block's observed rows, and for joint columns the sum of the `rest`."""

    selection: Selection
    table: Table
    labels: Ints
    cells: Ints
    x: Floats
    rest: Floats

    @classmethod
    def of(cls, selection: Selection, table: Table, labels: Ints) -> CheckedCells:
        family, statistics = selection.block.family, selection.block.statistics
        cells = selection.cells
        if (frequencies := family.word_frequencies(statistics)) is not None:
            cells = np.sort(np.argsort(-frequencies, kind="stable")[:_MOST_WORDS])
        parts = chunks(len(table), len(selection.cells), 2**23)
        whole = (family.observed(table.rows(rows), statistics) for rows in parts)
        kept = np.vstack([np.column_stack([x[:, cells], np.nansum(x, axis=1)]) for x in whole])
        x = kept[:, :-1]
        rest = np.maximum(kept[:, -1] - np.nansum(x, axis=1), 0)
        return cls(selection, table, labels, cells, x, rest)

    @property
    def are_words(self) -> bool:
        block = self.selection.block
        return block.family.word_frequencies(block.statistics) is not None

    @property
    def names(self) -> list[Hashable]:
        names = self.selection.layout.cell_names
        return [names[j] for j in self.cells.tolist()]

    def is_as_given(self, j: int) -> bool:
        """Whether the family models a column's own numbers, and not bins, levels or words."""
        if self.are_words or self.selection.layout.levels is not None:
            return False
        given = self.table.column(int(self.cells[j])).numbers()
        return np.array_equal(given, self.x[:, j], equal_nan=True)

    def replicate(self, parameters: Parameters, rng: np.random.Generator) -> Floats:
        like = self.x
        if len(self.cells) < len(self.selection.cells):  # all the other words act as one
            ((name, p),) = parameters.items()
            others = np.clip(1 - p[:, self.cells].sum(axis=1), 0, 1)
            parameters = {name: np.column_stack([p[:, self.cells], others])}
            like = np.column_stack([self.x, self.rest])
        x = self.selection.posterior.simulate(parameters, self.labels, rng, like)
        return x[:, : len(self.cells)]


def _replicates(sample: CheckedCells, rng: np.random.Generator) -> list[Floats]:
    block = sample.selection.block
    return [sample.replicate(parameters_to_simulate(block, rng), rng) for _ in range(_REPLICATES)]


def _ranks(sample: CheckedCells, replicates: list[Floats], rng: np.random.Generator) -> Floats:
    """Each cell's rank from 0 to 1 among replicates of its class: uniform if the model is right."""
    ranks, jitter = np.empty(sample.x.shape), rng.random(sample.x.shape)  # it breaks ties
    for k in np.unique(sample.labels):
        rows = sample.labels == k
        references = np.sort(np.vstack([replicate[rows] for replicate in replicates]).T)
        for j, (reference, x) in enumerate(zip(references, sample.x[rows].T, strict=True)):
            below, upto = np.searchsorted(reference, x), np.searchsorted(reference, x, "right")
            ranks[rows, j] = (below + jitter[rows, j] * (upto - below + 1)) / (len(reference) + 1)
    return np.where(np.isnan(sample.x), np.nan, ranks)


def _departure(ranks: Floats, labels: Ints, level: float) -> tuple[float, str] | None:
    """Neyman's smooth test of uniformity, over all classes and by class. If it fails, the largest
    gap between the distribution functions, and the departure in words."""
    labels, ranks = labels[~np.isnan(ranks)], ranks[~np.isnan(ranks)]
    if len(ranks) < 20:
        return None
    terms = np.polynomial.legendre.legvander(2 * ranks - 1, 4)[:, 1:] * np.sqrt([3, 5, 7, 9])
    large = np.flatnonzero(np.bincount(labels) >= 20)
    for groups in [np.ones(len(ranks), bool)], [labels == k for k in large]:
        z = np.array([terms[rows].sum(axis=0) / np.sqrt(rows.sum()) for rows in groups])
        # The replicates are finite, which adds to the variance of the terms.
        if z.size and stats.chi2.sf((z**2).sum() / (1 + 1 / _REPLICATES), z.size) < level / 2:
            group, term = np.unravel_index(abs(z).argmax(), z.shape)
            gap = stats.kstest(ranks[groups[group]], "uniform", method="asymp").statistic
            if gap > _LEAST_GAP:
                return float(gap), _SHAPES[term][int(z[group, term] > 0)]
    return None


def _is_lognormal(x: Floats, labels: Ints) -> bool:
    """Whether the logarithms of positive values pass the same test, even where it fails 1 in 50."""
    ranks = np.full(len(x), np.nan)
    for k in np.unique(labels):
        rows = (labels == k) & ~np.isnan(x)
        if len(logs := np.log(x[rows])) and np.ptp(logs):
            ranks[rows] = stats.norm.cdf(logs, logs.mean(), logs.std())
    return int(np.isfinite(ranks).sum()) >= 20 and _departure(ranks, labels, 0.02) is None


def _column_remedy(sample: CheckedCells, j: int, adviser: Adviser, whole: Table) -> Remedy:
    name, block = adviser.fitted.source_of(sample.names[j]), sample.selection.block
    if not block.posterior.separable:
        return Remedy(f"Change the distribution that {block.family!r} gives {show(name)}")
    if sample.is_as_given(j):
        # All the rows are asked, since one zero outside the sample would stop the fit.
        is_positive = not (whole.select((name,)).column(0).numbers() <= 0).any()
        is_new = block.family.with_prior(None) != LogNormal()
        if is_positive and is_new and _is_lognormal(sample.x[:, j], sample.labels):
            return adviser.replace_family(
                f"Model the logarithm of {show(name)}", (name,), LogNormal()
            )
        return adviser.any_shape(name)
    if not block.layout.has_levels and sample.table.kinds()[sample.cells[j]] == "string":
        return adviser.replace_family(f"Give {show(name)} free levels", (name,), Categorical())
    # Levels and bins take any shape, so it is the prior, or these are not the training rows.
    return adviser.learned_prior((name,)) or Remedy(
        f"Fit on rows like these, since {show(name)} was different in training", "model.fit(X, y)"
    )


def _words_remedy(block: Block, adviser: Adviser) -> Remedy:
    sentence = f"Count only whether each word of {some(block.columns)} is present"
    if not block.layout.words:
        return adviser.replace_family(sentence, block.columns, Bernoulli())
    if block.family.options().get("event", "bernoulli") != "bernoulli":
        # A prior on shares of words is none on their presence.
        prior = {} if block.family.options().get("prior") is None else {"prior": None}
        return adviser.adjust(sentence, block.columns, event="bernoulli", **prior)
    return adviser.learned_prior(block.columns) or Remedy(
        f"Fit on rows like these, since {some(block.columns)} differed in training",
        "model.fit(X, y)",
    )


def _spike_finding(name: Hashable, spike: Spike, block: Block, adviser: Adviser) -> Finding:
    finding = (
        f"Column {show(name)} is {show(spike.value)} in {spike.share:.1%} of its cells, where "
        f"{type(block.family).__name__} expects {spike.expected:.1%}."
    )
    name = adviser.fitted.source_of(name)
    return Finding("zeros", str(name), spike.share, finding, (adviser.any_shape(name),))


def _spikes(sample: CheckedCells, replicates: list[Floats], level: float) -> dict[int, Spike]:
    """By the position of their columns, with the largest excess first."""
    if sample.are_words or sample.selection.layout.levels is not None:
        return {}
    found = [
        (j, spike)
        for j, x in enumerate(sample.x.T if sample.selection.posterior.separable else ())
        if (spike := find_spike(x, sample.labels, np.array([r[:, j] for r in replicates]), level))
        and sample.is_as_given(j)
    ]
    return dict(sorted(found, key=lambda pair: pair[1].expected - pair[1].share))


def misfits(
    samples: list[CheckedCells],
    adviser: Adviser,
    whole: Table,
    explained: set[Hashable],
    rng: np.random.Generator,
) -> Iterator[Finding]:
    """At most one finding for each column that is not `explained`. `whole` has all the rows."""
    level = FALSE_ALARM / max(1, sum(len(sample.cells) for sample in samples))
    fitted = adviser.fitted
    # A child is judged within its strata: it may have one peak in each, and several in all.
    margins = {each.edge.child for each in fitted.conditionals.values()}
    explained = set(explained)

    def is_new(name: Hashable) -> bool:
        if name in margins or (source := fitted.source_of(name)) in explained:
            return False
        explained.add(source)
        return True

    for sample in samples:
        block, names, replicates = sample.selection.block, sample.names, _replicates(sample, rng)
        ranks = _ranks(sample, replicates, rng)
        tests = (_departure(column, sample.labels, level) for column in ranks.T)
        failed = sorted(((*test, j) for j, test in enumerate(tests) if test), reverse=True)
        if failed and sample.are_words:
            finding = (
                f"{block.title} does not fit the counts of {some([names[j] for *_, j in failed])}. "
                "Counts that come in bursts do that."
            )
            remedy = _words_remedy(block, adviser)
            yield Finding("fit", block.title, failed[0][0], finding, (remedy,))
            continue
        spikes = _spikes(sample, replicates, level)
        for j, spike in spikes.items():
            if is_new(names[j]):
                yield _spike_finding(names[j], spike, block, adviser)
        for gap, shape, j in failed:
            if not is_new(names[j]):
                continue
            finding = (
                f"Column {show(names[j])} {shape}. {type(block.family).__name__} misplaces at "
                f"least {gap:.0%} of its values."
            )
            remedy = _column_remedy(sample, j, adviser, whole)
            yield Finding("fit", str(fitted.source_of(names[j])), gap, finding, (remedy,))
