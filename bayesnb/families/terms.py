"""A block's log likelihood as a sum of terms, for families whose rows are mostly zeros.

Most families have one term for each column. Words and wide counts get one for each cell that is
stored, and one for all the rest.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from bayesnb.arrays import Array, Floats, Ints, Parameters
from bayesnb.data.cells import Stored
from bayesnb.data.columns import Column
from bayesnb.data.table import SparseTable, Table
from bayesnb.families.layout import Layout
from bayesnb.families.scoring import Scorer, scores_of

#: Beyond so many columns of sparse or of dense counts, the zeros of a row make one term.
_MANY_SPARSE, _MANY_DENSE = 100, 1000


@dataclass(frozen=True)
class Terms:
    """Term i belongs to row `rows[i]`, is called `names[codes[i]]`, and adds `logs[index[i]]` to
    the classes' scores. `values()` gives the cell behind each.

    With `counts`, term i is `counts[i]` times the log probability of the entry `codes[i]`.
    """

    names: Sequence[Hashable]
    codes: Ints
    rows: Ints
    logs: Floats
    index: Ints
    values: Callable[[], Array]
    counts: Array | None = None

    @classmethod
    def for_every_row(
        cls, name: Hashable, logs: Floats, values: Callable[[], Array] | None = None
    ) -> Terms:
        rows = np.arange(len(logs))
        blank = values or (lambda: np.full(len(rows), "", object))
        return cls([name], np.zeros(len(rows), np.int32), rows, logs, rows, blank)

    def times(self, row_exponents: Floats) -> Terms:
        """The terms under an exponent for each row, given as (rows, 1)."""
        factors = row_exponents[self.rows]
        counts = None if self.counts is None else self.counts * factors[:, 0]
        logs = self.logs[self.index] * factors
        return replace(self, logs=logs, index=np.arange(len(logs)), counts=counts)


@dataclass(frozen=True)
class FittedTerms:
    """What a family needs of its fit to split the scores of some rows."""

    layout: Layout
    n_classes: int
    totals: Callable[[], Floats]  # the rows' own scores, which the terms must add up to
    scorer: Callable[[], Scorer]  # of encoded cells
    estimate: Callable[[], Parameters]
    exponents: Floats
    integrated: bool  # whether the parameters are integrated out, and not plugged in
    with_intervals: bool

    def is_wide(self, table: Table) -> bool:
        many = _MANY_SPARSE if isinstance(table, SparseTable) else _MANY_DENSE
        return self.layout.words or len(self.layout) > many

    def of_cells(self, stored: Any, logs: Floats, index: Ints, are_counts: bool = True) -> Terms:
        """One term for each cell of a COO matrix."""

        def values() -> Array:
            return Column("number", stored.data).as_written()

        counts = stored.data if are_counts else None
        return Terms(self.layout.names, stored.col, stored.row, logs, index, values, counts)

    def of_rest(self, what: str, logs: Floats) -> Terms:
        return Terms.for_every_row(shared_name(what, self.layout.columns), logs)

    def remainder(self, terms: Terms) -> Floats:
        """What the rows' scores hold besides the terms, as (rows, classes)."""
        totals = self.totals()
        shape = (len(totals), len(terms.logs))
        adder = sparse.csr_array((np.ones(len(terms.rows)), (terms.rows, terms.index)), shape)
        with np.errstate(invalid="ignore"):
            return np.asarray(np.nan_to_num(totals - adder @ terms.logs, posinf=0, neginf=0))

    def alone(self, entries: Ints, values: Array) -> Floats:
        """The scores of rows that each store one cell."""
        shape = (len(entries), len(self.layout))
        rows = sparse.csr_array((values, entries, np.arange(len(entries) + 1)), shape)
        return scores_of(self.scorer(), SparseTable(rows), self.n_classes)


def shared_name(what: str, columns: Sequence[Hashable]) -> str:
    """The name of a term that belongs to no one column or word, such as "(length: note)"."""
    return f"({what}: {columns[0]}, ...)" if len(columns) > 1 else f"({what}: {columns[0]})"


def as_coo(cells: Stored) -> Any:
    """The cells that are not 0."""
    matrix = cells.cells().to_csr()
    matrix.eliminate_zeros()
    return matrix.tocoo()


def _distinct(stored: Any) -> tuple[Ints, Array, Ints]:
    """The distinct pairs of entry and count, and each cell's position among them."""
    counts, codes = np.unique(stored.data, return_inverse=True)
    keys, index = np.unique(stored.col * np.int64(len(counts)) + codes, return_inverse=True)
    entries, codes = np.divmod(keys, max(len(counts), 1))
    return entries, counts[codes], index


def word_terms(fit: FittedTerms, counts: Stored) -> Iterator[Terms]:
    """Each word as if it were the whole text, and what the words add together."""
    stored = as_coo(counts)
    entries, times, index = _distinct(stored)
    words = fit.of_cells(stored, fit.alone(entries, times), index)
    yield words
    if fit.integrated:  # then the words of a text are not quite independent
        rest = fit.remainder(words)
        if (np.abs(rest) > 1e-11).any():
            yield fit.of_rest("length", rest)


def count_terms(fit: FittedTerms, table: Table) -> Iterator[Terms]:
    """Each count that is not 0, and all the zeros of a row as one."""
    stored = as_coo(table.stored()).astype(float)
    entries, counts, index = _distinct(stored)
    logs = fit.alone(entries, counts) - fit.alone(entries, counts * np.nan)
    cells = fit.of_cells(stored, logs, index, are_counts=False)
    yield cells
    yield zero_terms(fit, cells, stored, fit.scorer())


def zero_terms(fit: FittedTerms, cells: Terms, stored: Any, score: Scorer) -> Terms:
    """One term for all the cells of each row that are not `stored`, and so are 0."""
    if fit.integrated:  # with anything that the cells say only together, as under a hyperprior
        return fit.of_rest("absent", fit.remainder(cells))
    only_zeros = SparseTable((stored * np.nan).tocsr())
    return fit.of_rest("absent", scores_of(score, only_zeros, fit.n_classes))
