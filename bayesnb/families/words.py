"""The statistics of a column of text, and the two models of them that `Text` chooses between."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import special

from bayesnb.arrays import Bools, Floats, Ints, Names
from bayesnb.data.cells import Cells
from bayesnb.data.levels import Levels
from bayesnb.data.table import SparseTable
from bayesnb.data.text import as_strings
from bayesnb.deferred import DropsCaches, pc
from bayesnb.families import counting
from bayesnb.families.bernoulli import Bernoulli
from bayesnb.families.given_row import log_rising
from bayesnb.families.layout import Layout
from bayesnb.families.multinomial import Multinomial
from bayesnb.families.scoring import LooScorer, tempered
from bayesnb.families.statistics import LevelCounts
from bayesnb.families.update import Update


@dataclass(frozen=True, eq=False)
class WordCounts(DropsCaches, LevelCounts):
    """The weighted count of each word, and the weight of the texts as (classes, 1)."""

    by_class = ("rows",)

    rows: Floats
    max_words: int | None = None

    @classmethod
    def of_strings(cls, counts: Floats, words: Any, rows: Floats, max_words: int | None) -> Self:
        """From the words as an Arrow array, which is kept for `find`."""
        levels = Levels((tuple(words.to_numpy(zero_copy_only=False).tolist()),))
        statistics = cls(counts, levels, rows, max_words)
        vars(statistics)["_strings"] = words
        return statistics

    @property
    def words(self) -> tuple[str, ...]:
        return self.levels.by_column[0]

    def of_words(self, entries: Ints) -> Self:
        levels = Levels((tuple(map(self.words.__getitem__, entries.tolist())),))
        return replace(self, counts=self.counts[:, entries], levels=levels)

    def merge(self, other: Self) -> Self:
        merged = super().merge(other)
        if self.max_words is None or len(merged.words) <= self.max_words:
            return merged
        return merged.of_words(commonest(merged.counts, self.max_words))

    def layout(self, columns: Names) -> Layout:
        return Layout(columns, self.levels, words=True)

    @cached_property
    def _strings(self) -> Any:
        return as_strings(self.words)

    def find(self, words: Any) -> Ints:
        """The entry of each word of an Arrow array, or the number of entries if it has none."""
        if 20 * len(words) < len(self.words):  # Arrow hashes the whole vocabulary at every call
            return self.levels.entries_of([words.to_pylist()])
        return np.asarray(pc.index_in(words, self._strings).fill_null(len(self.words)))

    # As `Counts` and `Totals`, which is how Multinomial and Bernoulli read them.

    running = None

    @property
    def n(self) -> Floats:
        return np.broadcast_to(self.rows, self.counts.shape)

    @property
    def total(self) -> Floats:
        return self.counts

    def is_sound(self, n_classes: int, n_columns: int) -> bool:
        return super().is_sound(n_classes, n_columns) and set(map(type, self.words)) <= {str}

    def take(self, columns: Ints) -> Self:
        return self


def commonest(counts: Floats, most: int | None) -> Ints:
    """The entries of at most so many words that were counted. Equally common ones go together."""
    pooled = counts.sum(axis=0)
    too_few = 0 if most is None or len(pooled) <= most else -np.partition(-pooled, most)[most]
    return np.flatnonzero(pooled > too_few)


class BagOfWords(Multinomial):
    """A text is a bag of words, drawn one by one."""

    def without_unseen(
        self,
        update: Update[Any, Any],
        score: LooScorer,
        cells: Cells,
        unseen: Bools,
        labels: Ints,
        removed: Floats,
    ) -> Floats:
        """The leave-one-out `score`, where the `unseen` cells' words leave the vocabulary too."""
        kept = cells.with_values(cells.values * ~unseen)
        scores = score(SparseTable(kept.to_csr()), labels, removed)
        if not unseen.any():
            return scores
        # Those words take their mass out of every class's total, which rescales the others.
        mass, rows = update.masses("alpha", update.statistics.counts), np.arange(len(labels))
        row = np.repeat(rows, np.diff(cells.starts))
        lost = np.minimum(mass[labels[row], cells.indices], removed[row] * kept.values)
        before = np.tile(sums := mass.sum(axis=1), (len(rows), 1))
        before[rows, labels] -= np.bincount(row, lost, len(rows))
        after = before.copy()
        cells.with_values(-1.0 * unseen).add_dot(counting.by_entry(mass), after)
        length = np.bincount(row, kept.values, len(rows))[:, None]
        remains = after > 1e-12 * sums
        before, after = np.where(remains, before, 1), np.where(remains, after, 1)
        if update.method == "posterior":
            gain = log_rising(before, length) - log_rising(after, length)
        else:
            gain = length * np.log(before / after)
        n_words = mass.shape[1] - np.bincount(row, unseen, len(rows))[:, None]
        equal_shares = tempered(-special.xlogy(length, n_words), update.exponents)
        return np.where(remains, scores + tempered(gain, update.exponents), equal_shares)


class WordPresence(Bernoulli):
    """A text answers yes or no for every word of the vocabulary."""

    def without_unseen(
        self,
        update: Update[Any, Any],
        score: LooScorer,
        cells: Cells,
        unseen: Bools,
        labels: Ints,
        removed: Floats,
    ) -> Floats:
        """The leave-one-out `score`, where the `unseen` cells' words leave the vocabulary too."""
        gapped = cells.with_values(np.where(unseen, np.nan, cells.values))
        return score(SparseTable(gapped.to_csr()), labels, removed)
