"""Columns whose values do not look like those that the model would generate."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import stats

from bayesnb.analysis.findings import FALSE_ALARM, Finding, some
from bayesnb.analysis.selection import Selection
from bayesnb.arrays import Floats, Ints, Parameters
from bayesnb.data.errors import show
from bayesnb.data.table import Table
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
    def of(cls, selection: Selection, table: Table, labels: Ints) -> "CheckedCells":
        family, statistics, cells = (
            selection.block.family,
            selection.block.statistics,
            selection.cells,
        )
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

    def replicate(self, parameters: Parameters, rng: np.random.Generator) -> Floats:
        like = self.x
        if len(self.cells) < len(self.selection.cells):  # all the other words act as one
            ((name, p),) = parameters.items()
            others = np.clip(1 - p[:, self.cells].sum(axis=1), 0, 1)
            parameters = {name: np.column_stack([p[:, self.cells], others])}
            like = np.column_stack([self.x, self.rest])
        return self.selection.posterior.simulate(parameters, self.labels, rng, like)[
            :, : len(self.cells)
        ]


def _ranks(sample: CheckedCells, rng: np.random.Generator) -> Floats:
    """Each cell's rank from 0 to 1 among replicates of its class: uniform if the model is right."""
    block, replicates = sample.selection.block, []
    for _ in range(_REPLICATES):
        if block.method == "posterior":
            parameters = {name: values[0] for name, values in block.draw(1, rng).items()}
        else:
            parameters = block.estimate()
        replicates.append(sample.replicate(parameters, rng))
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


def _advice(x: Floats) -> str:
    x = x[~np.isnan(x)]
    if (x % 1 == 0).all() and len(np.unique(x)) <= 20:
        return "For a few whole values, try Categorical(), or a zero-inflated Custom model."
    if (x > 0).all() and x.mean() > np.median(x) + 0.1 * x.std():
        return "For positive values with a long right tail, try LogNormal() or Binned()."
    return "Try Binned(), which takes any shape, or a Custom model such as Student's t."


def misfits(samples: list[CheckedCells], rng: np.random.Generator) -> Iterator[Finding]:
    level = FALSE_ALARM / max(1, sum(len(sample.cells) for sample in samples))
    for sample in samples:
        block, names = sample.selection.block, sample.names
        tests = (_departure(ranks, sample.labels, level) for ranks in _ranks(sample, rng).T)
        failed = sorted(((*test, j) for j, test in enumerate(tests) if test), reverse=True)
        if failed and sample.are_words:
            finding = (
                f"{block.title} does not fit the counts of {some([names[j] for *_, j in failed])}. "
                "Counts that come in bursts do that."
            )
            advice = 'For counts, try presence alone: Bernoulli(), or Text(event="presence").'
            yield Finding("fit", block.title, failed[0][0], finding, advice)
            continue
        for gap, shape, j in failed:
            finding = (
                f"Column {show(names[j])} {shape}. {type(block.family).__name__} misplaces at "
                f"least {gap:.0%} of its values."
            )
            advice = _advice(sample.x[:, j])
            if sample.selection.layout.has_levels:  # levels can take any shape
                advice = "Check the prior, and whether these rows are like the training rows."
            yield Finding("fit", str(names[j]), gap, finding, advice)
