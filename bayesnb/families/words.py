"""The statistics of a column of text, and the two models of them that `Text` chooses between."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import special

from bayesnb.arrays import Bools, Floats, Ints
from bayesnb.data.cells import Cells
from bayesnb.data.table import SparseTable
from bayesnb.data.text import as_strings
from bayesnb.deferred import pc
from bayesnb.families import counting
from bayesnb.families.base import Fit, tempered
from bayesnb.families.bernoulli import Bernoulli
from bayesnb.families.multinomial import Multinomial
from bayesnb.families.statistics import LevelCounts


@dataclass(frozen=True, eq=False)
class WordCounts(LevelCounts):
    """The weighted count of each word, and the weight of the texts as (classes, 1)."""

    by_class = ("rows",)

    rows: Floats

    @property
    def words(self) -> tuple[str, ...]:
        return self.levels.by_column[0]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.counts, self.levels, self.rows)

    @cached_property
    def _strings(self) -> Any:
        return as_strings(self.words)

    def find(self, words: Any) -> Ints:
        """The entry of each word of an Arrow array, or the number of entries if it has none."""
        if 20 * len(words) < len(self.words):  # Arrow hashes the whole vocabulary at every call
            return self.levels.entries_of([words.to_pylist()])
        return np.asarray(pc.index_in(words, self._strings).fill_null(len(self.words)))

    # As `Totals`, which is how Bernoulli reads them.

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


class Bag(Multinomial):
    """A text is a bag of words, drawn one by one."""

    def held_out(
        self, fit: Fit[Any, Any], cells: Cells, unseen: Bools, labels: Ints, removed: Floats
    ) -> Floats:
        """Leave-one-out scores, where the `unseen` cells' words leave the vocabulary too."""
        kept = cells.with_values(cells.values * ~unseen)
        scores = fit.score_held_out(SparseTable(kept.to_csr()), labels, removed)
        if not unseen.any():
            return scores
        # Those words take their mass out of every class's total, which rescales the others.
        mass, rows = fit.masses("alpha", fit.statistics.counts), np.arange(len(labels))
        row = np.repeat(rows, np.diff(cells.starts))
        lost = np.minimum(mass[labels[row], cells.indices], removed[row] * kept.values)
        before = np.tile(sums := mass.sum(axis=1), (len(rows), 1))
        before[rows, labels] -= np.bincount(row, lost, len(rows))
        after = before.copy()
        cells.with_values(-1.0 * unseen).add_dot(counting.by_entry(mass), after)
        length = np.bincount(row, kept.values, len(rows))[:, None]
        remains = after > 1e-12 * sums
        before, after = np.where(remains, before, 1), np.where(remains, after, 1)
        if fit.method == "posterior":
            gain = _log_rising(before, length) - _log_rising(after, length)
        else:
            gain = length * np.log(before / after)
        n_words = mass.shape[1] - np.bincount(row, unseen, len(rows))[:, None]
        equal_shares = tempered(-special.xlogy(length, n_words), fit.exponents)
        return np.where(remains, scores + tempered(gain, fit.exponents), equal_shares)


class Checklist(Bernoulli):
    """A text answers yes or no for every word of the vocabulary."""

    def held_out(
        self, fit: Fit[Any, Any], cells: Cells, unseen: Bools, labels: Ints, removed: Floats
    ) -> Floats:
        """Leave-one-out scores, where the `unseen` cells' words leave the vocabulary too."""
        gapped = cells.with_values(np.where(unseen, np.nan, cells.values))
        return fit.score_held_out(SparseTable(gapped.to_csr()), labels, removed)


def _log_rising(base: Floats, length: Any) -> Floats:
    return np.asarray(special.gammaln(base + length) - special.gammaln(base))
