"""What can be averaged over both the training rows and a new batch, column by column.

Training is known only by its statistics. But the average of anything over a batch should be the
mean of its averages in the classes, weighted by their shares, whether or not the model is right.
"""

from collections.abc import Hashable, Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy import sparse

from bayesnb.arrays import Array, Floats
from bayesnb.blocks.block import Block
from bayesnb.data.errors import show
from bayesnb.data.table import Table
from bayesnb.families.statistics import LevelCounts
from bayesnb.model.fitted import Fitted

#: Of levels and words, only so many of the commonest are looked at.
_MOST_ENTRIES = 100

type Kind = Literal["gaps", "new levels", "values"]


class Averages(NamedTuple):
    """Some quantities of one column, each with one of the `names`.

    `by_class` is (classes, quantities), from training. `variance` is that of a row's quantity, and
    is None where that is 0 or 1.
    """

    column: Hashable
    kind: Kind
    names: Sequence[str]
    by_class: Floats
    found: Floats
    variance: Floats | None = None


def averages_of(fitted: Fitted, table: Table) -> Iterator[Averages]:
    """A missing cell counts as 0 in every quantity but the share of gaps."""
    fitted, rows = fitted.ignoring_gaps(), np.maximum(fitted.training.class_counts, 1e-300)[:, None]
    for block, view in zip(fitted.blocks, fitted.views(table), strict=True):
        family, statistics = block.family, block.statistics
        if (words := family.word_counts(view, statistics)) is not None:
            yield from _of_words(block, view, sparse.csc_array(words, dtype=float), rows)
        elif (moments := family.class_moments(statistics)) is not None:
            encoded = family.encode(view, statistics)
            for j, name in enumerate(block.columns):
                x = family.encoded_family.observed(encoded.select([name]), statistics)[:, 0]
                variance = None if moments[2] is None else moments[2][:, [j]]
                yield from _of_numbers(
                    name, x, rows, moments[0][:, [j]], moments[1][:, [j]], variance
                )
        elif isinstance(statistics, LevelCounts):
            for part in block.by_column():
                yield from _of_levels(part, view.select(part.columns), rows)


def _gaps(name: Hashable, present: Floats, gaps: Array) -> Averages:
    found = gaps.mean(keepdims=True)
    return Averages(name, "gaps", ["missing"], np.clip(1 - present, 0, 1), found)


def _of_numbers(
    name: Hashable, x: Floats, rows: Floats, n: Floats, mean: Floats, variance: Floats | None
) -> Iterator[Averages]:
    yield _gaps(name, n / rows, np.isnan(x))
    centre = np.average(mean, weights=n + 1e-300)
    # Counts and waits have no variance in their statistics, and seldom less than this.
    spread = np.minimum(mean * np.abs(1 - mean), mean) if variance is None else variance
    squares = spread + (mean - centre) ** 2
    unit = np.sqrt(np.average(squares, weights=n + 1e-300)) or 1
    z = np.nan_to_num((x - centre) / unit).clip(-1e50, 1e50)
    found, by_class, usual = np.c_[z], (mean - centre) / unit, [1.0]
    if variance is not None:
        found, by_class, usual = np.c_[z, z**2], np.c_[by_class, squares / unit**2], [1.0, 2.0]
    names = ["the mean", "the spread"][: len(usual)]
    variances = np.maximum(found.var(axis=0), usual)
    yield Averages(name, "values", names, by_class * n / rows, found.mean(axis=0), variances)
    if variance is not None:
        # By Chebyshev's inequality, at most 1% of training lay here, whatever its shape.
        far = (np.abs(z) > 10).mean(keepdims=True)
        yield Averages(name, "values", ["far out"], np.minimum(far, 0.01) + 0 * n, far)


def _of_levels(block: Block, table: Table, rows: Floats) -> Iterator[Averages]:
    statistics, (name,) = block.statistics, block.columns
    assert isinstance(statistics, LevelCounts)
    counts, gaps = statistics.counts, table.column(0).gaps()
    codes = block.family.observed(table, statistics)[:, 0]
    yield _gaps(name, statistics.cells / rows, gaps)
    found = np.bincount(codes[codes == codes].astype(int), minlength=counts.shape[1]) / len(table)
    if block.family.seen_levels(statistics) is None:  # bins, which have an order
        below = np.unique(np.linspace(0, counts.shape[1] - 2, 16).astype(int))
        names = [f"below {str(block.layout.keys[j]).rpartition(', ')[2][:-1]}" for j in below]
        by_class = counts.cumsum(axis=1)[:, below] / rows
        yield Averages(name, "values", names, by_class, found.cumsum()[below])
        return
    # Good and Turing: new levels are to be expected as often as training had a level only once.
    once = counts[:, counts.sum(axis=0) <= 1].sum(axis=1, keepdims=True) / rows
    yield Averages(name, "new levels", ["new"], once, (np.isnan(codes) & ~gaps).mean(keepdims=True))
    common = np.argsort(-counts.sum(axis=0), kind="stable")[:_MOST_ENTRIES]
    names = [show(block.layout.keys[j]) for j in common.tolist()]
    yield Averages(name, "values", names, counts[:, common] / rows, found[common])


def _of_words(
    block: Block, table: Table, words: sparse.csc_array, rows: Floats
) -> Iterator[Averages]:
    statistics = block.statistics.arrays
    name = block.key
    if block.layout.words:
        yield _gaps(name, statistics["rows"] / rows, table.column(0).gaps())
    counts = statistics["counts"]
    common = np.argsort(-counts.sum(axis=0), kind="stable")[:_MOST_ENTRIES]
    words, usual = words[:, common], counts[:, common].sum(axis=0) / rows.sum()
    found = words.mean(axis=0)
    # Words come in bursts, which a batch without any cannot show.
    variance = np.maximum(words.power(2).mean(axis=0) - found**2, 2 * usual)
    names = [f"the count of {show(block.layout.keys[j])}" for j in common.tolist()]
    yield Averages(name, "values", names, counts[:, common] / rows, found, variance)
