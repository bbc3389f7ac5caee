"""A model's joint log probability as a sum of terms, and each term's weight of evidence."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from bayesnb.arrays import Array, Floats, Ints
from bayesnb.blocks.block import Block
from bayesnb.conjugates import BetaArray
from bayesnb.data.columns import Column
from bayesnb.data.errors import show
from bayesnb.data.table import ArrayTable, FrameTable, SparseTable, Table
from bayesnb.families import counting
from bayesnb.families.conjugate import ConjugateFamily, as_conjugate
from bayesnb.families.contrasts import ROUNDING
from bayesnb.families.scoring import Scorer, scores_of, tempered
from bayesnb.families.terms import FittedTerms, Terms, shared_name
from bayesnb.kernels.threads import chunks
from bayesnb.model.fitted import Fitted
from bayesnb.model.partly_labelled import PartlyLabelled

PRIOR = "(class prior)"

#: What columns say together, and none alone, because all learn from the same hidden labels.
HIDDEN_LABELS = "(hidden labels)"


@dataclass(frozen=True)
class ClassPairs:
    """Each row's two classes, and the interval that is wanted for their log ratio, if any."""

    target: Ints
    reference: Ints
    prob: float | None = None
    draws: int = 1000
    seed: int = 0

    def rows(self, rows: slice | Ints) -> ClassPairs:
        return replace(self, target=self.target[rows], reference=self.reference[rows])

    def log_ratio(self, logs: Floats, index: Ints) -> Floats:
        """Target minus reference in `logs[index]`, whose last axis is the classes."""
        with np.errstate(invalid="ignore"):  # a value that rules out both gives NaN
            return np.asarray(logs[index, ..., self.target] - logs[index, ..., self.reference])

    def weights(self, terms: Terms) -> Floats:
        pairs = self.rows(terms.rows)
        weights = pairs.log_ratio(terms.logs, terms.index)
        rounding = ROUNDING * np.abs(terms.logs[terms.index, pairs.target])
        lost = np.isfinite(rounding) & (rounding > 1e-4 * np.maximum(np.abs(weights), 1))
        if lost.any():
            raise ValueError(
                f"The value of {show(terms.names[terms.codes[lost.argmax()]])} is so far out that "
                "rounding would decide its weight of evidence. Check the value and its unit."
            )
        return weights

    def intervals(self, width: int, weigh: Callable[[slice, ClassPairs], Floats]) -> Floats:
        """The (2, pairs) ends of the intervals of weights, which `weigh` draws as (pairs, draws).

        It is asked for a few pairs at a time, and holds `width` numbers for each pair and draw.
        """
        tail = (1 - (self.prob or 0)) / 2
        parts = chunks(len(self.target), width * self.draws)
        draws = (weigh(at, self.rows(at)) for at in parts)
        # No interpolation, which would turn infinite weights into NaN.
        ends = [np.quantile(d, [tail, 1 - tail], axis=1, method="inverted_cdf") for d in draws]
        return np.hstack(ends)


class Weighed(NamedTuple):
    """Terms, and the (2, terms) ends of their weights' intervals, if they have any."""

    terms: Terms
    bounds: Floats | None = None


class _Factor(NamedTuple):
    """A block, and its columns of the rows."""

    block: Block
    table: Table


def terms_of(
    fitted: Fitted, table: Table, pairs: ClassPairs, split: bool = False
) -> Iterator[Weighed]:
    """The class prior, then the terms of each block. They add up to the joint log probability.

    With `split`, each column of a multivariate family has a term, without an interval.
    """
    if not isinstance(fitted, PartlyLabelled) or fitted.is_sum_of_blocks:
        yield from _terms_of_blocks(fitted, table, pairs, split)
        return
    rest = fitted.joint_log_proba(table)
    for weighed in _terms_of_blocks(fitted, table, pairs, split):
        np.subtract.at(rest, weighed.terms.rows, weighed.terms.logs[weighed.terms.index])
        yield weighed
    yield Weighed(Terms.for_every_row(HIDDEN_LABELS, np.nan_to_num(rest, posinf=0, neginf=0)))


def _terms_of_blocks(
    fitted: Fitted, table: Table, pairs: ClassPairs, split: bool
) -> Iterator[Weighed]:
    rng, bounds = np.random.default_rng(pairs.seed), None
    if pairs.prob:
        logs = counting.log(fitted.class_prior.draw(pairs.draws, rng))[None]
        bounds = pairs.intervals(1, lambda rows, some: some.log_ratio(logs, 0 * some.target))
    prior = np.broadcast_to(fitted.log_prior, (len(table), len(fitted.classes)))
    yield Weighed(Terms.for_every_row(PRIOR, prior), bounds)
    gaps = {
        fitted.plan.gap_sources[part.columns[0]]: _Factor(part, view.select(part.columns))
        for block, view in zip(fitted.blocks, fitted.views(table), strict=True)
        if fitted.marks_gaps(block)
        for part in block.by_column()
    }
    values = fitted.ignoring_gaps()
    for block, view in zip(values.blocks, values.views(table), strict=True):
        if (conditional := fitted.conditional_of(block)) is not None:
            written = table.select([conditional.edge.child]).column(0).as_written
            yield _as_one_term([_Factor(block, view)], conditional.edge.term, written, pairs, rng)
            continue
        if split and (by_column := _by_chain_rule(block, view)):
            yield from by_column
            continue
        fit = FittedTerms(
            layout=block.layout,
            n_classes=len(fitted.classes),
            totals=partial(_scores, block, view),
            scorer=partial(_encoded_scorer, block),
            estimate=block.estimate,
            exponents=block.exponents,
            integrated=block.method == "posterior",
            with_intervals=bool(pairs.prob),
        )
        if (own := block.family.terms(fit, view, block.statistics)) is None:
            yield from _by_column(block, view, gaps, pairs, rng)
        else:
            yield from (Weighed(each, _word_bounds(block, each, pairs, rng)) for each in own)
    for name, factor in gaps.items():  # of columns that have no term of their own to join
        written = table.select([name]).column(0).as_written
        yield _as_one_term([factor], name, written, pairs, rng)


def _scores(block: Block, table: Table) -> Floats:
    return scores_of(block.score, table, block.statistics.shape[0])


def _encoded_scorer(block: Block) -> Scorer:
    if block.family.encoded_family is block.family:
        return block.score
    family = as_conjugate(block.family.encoded_family, "explain", block.title)
    if (exact := block.posterior.exact) is None:
        return family.likelihood(block.statistics, block.estimate(), block.exponents)
    return family.scorer(exact.update(block.method, block.exponents))


def _by_chain_rule(block: Block, table: Table) -> list[Weighed]:
    """A term for each column of a multivariate family, or none if its scores do not split."""
    if not (isinstance(block.family, ConjugateFamily) and block.family.multivariate):
        return []
    exact, owners = block.exact("explain"), block.layout.owners
    cells = exact.family.encode(table, block.statistics).numbers()
    update = exact.update(block.method, block.exponents)
    if (logs := exact.family.encoded_family.by_chain_rule(update, cells)) is None:
        return []
    by_column = (logs[:, owners == j].sum(axis=1) for j in range(len(block.columns)))
    return [
        Weighed(Terms.for_every_row(name, own, table.column(j).as_written))
        for j, (name, own) in enumerate(zip(block.columns, by_column, strict=True))
    ]


def _by_column(
    block: Block,
    table: Table,
    gaps: dict[Hashable, _Factor],
    pairs: ClassPairs,
    rng: np.random.Generator,
) -> Iterator[Weighed]:
    """A column's term includes that of its informative gaps, which is taken out of `gaps`."""
    parts, together = block.by_column(), shared_name("together", block.columns)
    if len(parts) < len(block.columns):
        yield _as_one_term([_Factor(block, table)], together, None, pairs, rng)
        return
    # Columns that share a hyperprior say something together that none says alone.
    rest = None if len(parts) == 1 or block.is_sum_of_columns else _scores(block, table)
    if isinstance(table, SparseTable):
        table = ArrayTable(table.numbers(), table.names)
    for j, part in enumerate(parts):
        column = table.column(j)
        alone = FrameTable([column].__getitem__, part.columns, len(table), True)
        values = partial(_cells_as_written, part, alone, column)
        name, factors = part.columns[0], [_Factor(part, alone)]
        if name in gaps:
            factors.append(gaps.pop(name))
        yield _as_one_term(factors, name, values, pairs, rng)
        if rest is not None:
            with np.errstate(invalid="ignore"):
                rest = np.nan_to_num(rest - _scores(part, alone), posinf=0, neginf=-np.inf)
    if rest is not None:
        yield Weighed(Terms.for_every_row(together, rest))


def _as_one_term(
    factors: list[_Factor],
    name: Hashable,
    values: Callable[[], Array] | None,
    pairs: ClassPairs,
    rng: np.random.Generator,
) -> Weighed:
    terms = Terms.for_every_row(name, reduce(np.add, (_scores(*f) for f in factors)), values)
    if not pairs.prob:
        return Weighed(terms)
    scorers = [block.scorer_of_draws(block.draw(pairs.draws, rng)) for block, _ in factors]
    n_classes = terms.logs.shape[1]

    def weigh(rows: slice, some: ClassPairs) -> Floats:
        logs = np.zeros((len(some.target), pairs.draws * n_classes))
        for score, (_, table) in zip(scorers, factors, strict=True):
            score(table.rows(rows), logs)
        return some.log_ratio(logs.reshape(len(logs), pairs.draws, -1), np.arange(len(logs)))

    return Weighed(terms, pairs.intervals(n_classes, weigh))


def _cells_as_written(block: Block, table: Table, column: Column) -> Array:
    cells = column.as_written()
    if block.layout.has_levels:
        skipped = np.isnan(block.family.observed(table, block.statistics)[:, 0])
        for row in np.flatnonzero(skipped).tolist():
            cells[row] = None if cells[row] is None else f"{cells[row]} (unseen)"
    return cells


def _word_bounds(
    block: Block, terms: Terms, pairs: ClassPairs, rng: np.random.Generator
) -> Floats | None:
    """The intervals of count * log(p[target] / p[reference]), drawing only the p needed."""
    if not pairs.prob or terms.counts is None or not len(terms.counts):
        return None
    (n_classes, n_entries), pairs = block.statistics.shape, pairs.rows(terms.rows)
    shape = (n_entries, n_classes, n_classes)
    keys = np.ravel_multi_index((terms.codes, pairs.target, pairs.reference), shape)
    keys, index = np.unique(keys, return_inverse=True)
    entries, target, reference = np.unravel_index(keys, shape)
    draw = _probability_draws(block, pairs.draws, rng)

    def weigh(at: slice, some: ClassPairs) -> Floats:
        of_target = counting.log(draw(some.target, entries[at]))
        of_reference = counting.log(draw(some.reference, entries[at]))
        with np.errstate(invalid="ignore"):
            return np.asarray(of_target - of_reference).T

    ends = replace(pairs, target=target, reference=reference).intervals(2, weigh)
    exponents = np.broadcast_to(block.exponents, n_entries)[terms.codes]
    return tempered(ends[:, index], exponents * np.nan_to_num(terms.counts))


def _probability_draws(
    block: Block, n: int, rng: np.random.Generator
) -> Callable[[Ints, Ints], Floats]:
    """A function from classes and entries to (draws, entries) of their probabilities."""
    exact = block.posterior.exact
    if exact is None or (each := exact.distribution.each_against_rest()) is None:
        (draws,) = block.draw(n, rng).values()
        return lambda k, entries: draws[:, k, entries]
    block.require_proper()
    alpha, beta = np.broadcast_arrays(each.alpha, each.beta)
    return lambda k, entries: BetaArray(alpha[k, entries], beta[k, entries]).draw(n, rng)[0]
