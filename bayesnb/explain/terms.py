"""A model's joint log probability, taken apart into one term for each column or word."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from bayesnb.arrays import Array, Floats, Ints
from bayesnb.blocks import Block, ExactBlock
from bayesnb.conjugates import Betas
from bayesnb.data.columns import Column
from bayesnb.data.table import ArrayTable, FrameTable, SparseTable, Table
from bayesnb.explain.tables import by_column, entry_names
from bayesnb.families import counting
from bayesnb.families.base import Method, Scorer, tempered
from bayesnb.families.bernoulli import Bernoulli
from bayesnb.families.statistics import LevelCounts
from bayesnb.fitted import Fitted
from bayesnb.kernels.threads import chunks

PRIOR = "(class prior)"

#: Beyond so many columns of sparse or of dense counts, the zeros of a row make one term.
_MANY_SPARSE, _MANY_DENSE = 100, 1000


@dataclass(frozen=True)
class Contrast:
    """Each row's two classes, and the interval that is wanted for their log ratio, if any."""

    target: Ints
    reference: Ints
    prob: float | None = None
    draws: int = 1000
    seed: int = 0

    def rows(self, rows: slice | Ints) -> "Contrast":
        return replace(self, target=self.target[rows], reference=self.reference[rows])

    def of(self, logs: Floats, index: Ints) -> Floats:
        """Target minus reference in `logs[index]`, whose last axis is the classes."""
        with np.errstate(invalid="ignore"):  # a value that rules out both gives NaN
            return np.asarray(logs[index, ..., self.target] - logs[index, ..., self.reference])

    def ends(self, draws: Floats) -> Floats:
        """The (2, terms) ends of the intervals of (terms, draws) weights."""
        tail = (1 - (self.prob or 0)) / 2
        # No interpolation, which would turn infinite weights into NaN.
        return np.asarray(np.quantile(draws, [tail, 1 - tail], axis=1, method="inverted_cdf"))


@dataclass(frozen=True)
class Terms:
    """Term i belongs to row `rows[i]`, is called `names[codes[i]]`, and adds `logs[index[i]]` to
    the classes' scores. `bounds` holds the ends of the intervals of the terms' weights."""

    names: Sequence[Hashable]
    codes: Ints
    rows: Ints
    logs: Floats
    index: Ints
    values: Callable[[], Array]
    bounds: Floats | None = None

    @classmethod
    def for_every_row(
        cls,
        name: Hashable,
        logs: Floats,
        values: Callable[[], Array] | None = None,
        bounds: Floats | None = None,
    ) -> "Terms":
        rows = np.arange(len(logs))
        blank = values or (lambda: np.full(len(rows), "", object))
        return cls([name], np.zeros(len(rows), np.int32), rows, logs, rows, blank, bounds)

    def weights(self, contrast: Contrast) -> Floats:
        return contrast.rows(self.rows).of(self.logs, self.index)


def terms_of(fitted: Fitted, table: Table, contrast: Contrast) -> Iterator[Terms]:
    """The class prior, then the terms of each block. They add up to the joint log probability."""
    n_rows, rng, bounds = len(table), np.random.default_rng(contrast.seed), None
    if contrast.prob:
        logs = counting.log(fitted.class_prior.draw(contrast.draws, rng))[None]
        bounds = _by_chunks(contrast, 1, lambda rows, part: part.of(logs, 0 * part.target))
    prior = np.broadcast_to(fitted.log_prior, (n_rows, len(fitted.classes)))
    yield Terms.for_every_row(PRIOR, prior, bounds=bounds)
    for block, view in zip(fitted.blocks, fitted.views(table), strict=True):
        yield from _Splitter(block, view, fitted.settings.method, contrast, rng).terms()


def _by_chunks(
    contrast: Contrast, width: int, weigh: Callable[[slice, Contrast], Floats]
) -> Floats:
    """The ends of the intervals, holding the draws of only a few terms at a time."""
    parts = chunks(len(contrast.target), width * contrast.draws)
    return np.hstack([contrast.ends(weigh(at, contrast.rows(at))) for at in parts])


def _scores(score: Scorer, table: Table, width: int) -> Floats:
    out = np.zeros((len(table), width))
    if len(table):
        score(table, out)
    return out


def _spelt(column: Column) -> Array:
    """The cells as the user wrote them, with None for missing."""
    codes, values = column.coded()
    values = list(map(bool, values)) if column.kind == "boolean" else values
    return np.fromiter([*values, None], object)[codes]


@dataclass(frozen=True)
class _Splitter:
    block: Block
    view: Table
    method: Method
    contrast: Contrast
    rng: np.random.Generator

    @property
    def n_classes(self) -> int:
        return self.block.statistics.shape[0]

    @property
    def counts_model(self) -> Any:
        """The family that scores counts: the block's own, unless it first has to count words."""
        return getattr(self.block.family, "counts_model", self.block.family)

    def terms(self) -> Iterator[Terms]:
        family, model = self.block.family, self.counts_model
        many = _MANY_SPARSE if isinstance(self.view, SparseTable) else _MANY_DENSE
        wide = family.reads_sparse and len(self.block.columns) > many
        if isinstance(model, Bernoulli) and (wide or family.joint):
            return self._ones_and_zeros()
        if family.joint and hasattr(family, "read"):
            return self._words()
        if wide and not family.joint and not self.contrast.prob:
            return self._counts_and_zeros()
        return self._columns()

    def _columns(self) -> Iterator[Terms]:
        parts, view = by_column(self.block), self.view
        if len(parts) < len(self.block.columns):
            yield self._whole(self.block, view, self._called("together"), None)
            return
        rest = None  # columns that share a hyperprior say something together that none says alone
        if not isinstance(self.block, ExactBlock) and len(self.block.parts()) < len(parts):
            rest = _scores(self.block.score, view, self.n_classes)
        if isinstance(view, SparseTable):
            view = ArrayTable(view.numbers(), view.names)
        for j, part in enumerate(parts):
            column = view.column(j)
            alone = FrameTable([column].__getitem__, part.columns, len(view), True)
            yield (terms := self._whole(part, alone, part.columns[0], column))
            if rest is not None:
                with np.errstate(invalid="ignore"):
                    rest = np.nan_to_num(rest - terms.logs, posinf=0, neginf=-np.inf)
        if rest is not None:
            yield self._rest("together", rest)

    def _whole(self, part: Block, view: Table, name: Hashable, column: Column | None) -> Terms:
        contrast, bounds = self.contrast, None
        if contrast.prob:
            score = part.scorer_at(part.draw(contrast.draws, self.rng))

            def weigh(rows: slice, chosen: Contrast) -> Floats:
                logs = _scores(score, view.rows(rows), contrast.draws * self.n_classes)
                by_draw = logs.reshape(len(logs), contrast.draws, -1)
                return chosen.of(by_draw, np.arange(len(logs)))

            bounds = _by_chunks(contrast, self.n_classes, weigh)
        logs = _scores(part.score, view, self.n_classes)
        if column is None:
            return Terms.for_every_row(name, logs, bounds=bounds)

        def values() -> Array:
            cells = _spelt(column)
            if isinstance(part.statistics, LevelCounts):
                lost = np.isnan(part.family.observed(view, part.statistics)[:, 0])
                for row in np.flatnonzero(lost).tolist():
                    cells[row] = cells[row] if cells[row] is None else f"{cells[row]} (unseen)"
            return cells

        return Terms.for_every_row(name, logs, values, bounds)

    def _counts_scorer(self) -> Scorer:
        block, model = self.block, self.counts_model
        if isinstance(block, ExactBlock):
            return (
                block.fit.score if model is block.family else replace(block.fit, family=model).score
            )
        score: Scorer = model.likelihood(
            block.statistics, block.estimate(self.method), block.exponents
        )
        return score

    def _alone(self, entries: Ints, values: Array) -> Floats:
        """The scores of rows that each store one cell."""
        shape = (len(entries), self.block.statistics.shape[1])
        rows = sparse.csr_array((values, entries, np.arange(len(entries) + 1)), shape)
        return _scores(self._counts_scorer(), SparseTable(rows), self.n_classes)

    def _cells(self, stored: Any, logs: Floats, index: Ints, bounds: Floats | None) -> Terms:
        """One term for each cell of a COO matrix."""
        names = entry_names(self.block.statistics, self.block.columns)

        def values() -> Array:
            return _spelt(Column("number", stored.data))

        return Terms(names, stored.col, stored.row, logs, index, values, bounds)

    def _called(self, what: str) -> str:
        return f"({what}: {self.block.columns[0]}{', ...' * (len(self.block.columns) > 1)})"

    def _rest(self, what: str, logs: Floats) -> Terms:
        return Terms.for_every_row(self._called(what), logs)

    def _words(self) -> Iterator[Terms]:
        block: Any = self.block
        stored = _stored(block.family.read(self.view, block.statistics))
        entries, counts, index = _distinct(stored)
        logs = self._alone(entries, counts)
        yield self._cells(stored, logs, index, self._log_ratio_bounds(stored))
        if self.method == "posterior":
            # With the probabilities integrated out, words are not quite independent.
            shape = (len(self.view), len(logs))
            adder = sparse.csr_array((np.ones(len(index)), (stored.row, index)), shape)
            with np.errstate(invalid="ignore"):
                rest = _scores(block.score, self.view, self.n_classes) - adder @ logs
            if (np.abs(rest) > 1e-11).any():
                yield self._rest("length", np.nan_to_num(rest, posinf=0, neginf=0))

    def _ones_and_zeros(self) -> Iterator[Terms]:
        block: Any = self.block
        read = block.family.read(self.view, block.statistics)
        marked = _stored(getattr(read, "counts", read)).astype(float)
        if (gaps := getattr(read, "gaps", None)) is not None:
            marked = (marked + _stored(gaps).astype(float) * np.nan).tocoo()
        estimate = block.estimate(self.method)
        logs = tempered(counting.log(estimate["p"]), block.exponents)
        logs = np.vstack([logs.T, np.zeros(self.n_classes)])  # the last is for a missing cell
        index = np.where(np.isnan(marked.data), len(logs) - 1, marked.col)
        yield self._cells(marked, logs, index, self._log_ratio_bounds(marked))
        score = Bernoulli().likelihood(block.statistics, estimate, block.exponents)
        zeros = _scores(score, SparseTable((marked * np.nan).tocsr()), self.n_classes)
        if block.family.joint:  # a missing text lacks no word
            zeros[self.view.column(0).coded()[0] < 0] = 0
        yield self._rest("absent", zeros)

    def _counts_and_zeros(self) -> Iterator[Terms]:
        stored = _stored(self.view.stored()).astype(float)
        entries, counts, index = _distinct(stored)
        logs = self._alone(entries, counts) - self._alone(entries, counts * np.nan)
        yield self._cells(stored, logs, index, None)
        gapped = SparseTable((stored * np.nan).tocsr())
        yield self._rest("absent", _scores(self.block.score, gapped, self.n_classes))

    def _log_ratio_bounds(self, stored: Any) -> Floats | None:
        """The intervals of count * log(p[target] / p[reference]), drawing only the p needed."""
        if not (self.contrast.prob and stored.nnz):
            return None
        block, contrast = self.block, self.contrast.rows(stored.row)
        shape = (block.statistics.shape[1], self.n_classes, self.n_classes)
        keys = np.ravel_multi_index((stored.col, contrast.target, contrast.reference), shape)
        keys, index = np.unique(keys, return_inverse=True)
        entries, target, reference = np.unravel_index(keys, shape)
        draw = self._probability_draws()

        def weigh(at: slice, pairs: Contrast) -> Floats:
            logs = (counting.log(draw(k, entries[at])) for k in (pairs.target, pairs.reference))
            with np.errstate(invalid="ignore"):
                return np.asarray(next(logs) - next(logs)).T

        ends = _by_chunks(replace(contrast, target=target, reference=reference), 2, weigh)
        powers = np.broadcast_to(block.exponents, shape[0])[stored.col]
        return tempered(ends[:, index], powers * np.nan_to_num(stored.data))

    def _probability_draws(self) -> Callable[[Ints, Ints], Floats]:
        """A function from classes and entries to (draws, entries) of their probabilities."""
        block, n = self.block, self.contrast.draws
        if not isinstance(block, ExactBlock):
            draws = block.draw(n, self.rng)["p"]
            return lambda k, entries: draws[:, k, entries]
        block.require_proper()
        alpha, beta = np.broadcast_arrays(*block.fit.posterior.marginals()[0].args)
        return lambda k, entries: Betas(alpha[k, entries], beta[k, entries]).draw(n, self.rng)[0]


def _stored(cells: Any) -> Any:
    """The cells that are not 0, as a COO matrix."""
    matrix = cells.cells().to_csr()
    matrix.eliminate_zeros()
    return matrix.tocoo()


def _distinct(stored: Any) -> tuple[Ints, Array, Ints]:
    """The distinct pairs of entry and count, and each cell's position among them."""
    counts, codes = np.unique(stored.data, return_inverse=True)
    keys, index = np.unique(stored.col * np.int64(len(counts)) + codes, return_inverse=True)
    entries, codes = np.divmod(keys, max(len(counts), 1))
    return entries, counts[codes], index
