"""Missing cells, given the rest of their row:

    p(cell | rest) = sum over classes of P(class | rest) * p(cell | class, rest)

The second factor involves the rest only in a `MultivariateGaussian` and among parents.
"""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from bayesnb.arrays import Array, Floats, Ints, Parameters
from bayesnb.blocks.block import Block
from bayesnb.data.columns import Column
from bayesnb.data.inputs import as_table
from bayesnb.data.table import FrameTable, Table
from bayesnb.families.scoring import scores_of
from bayesnb.kernels.choosing import choose
from bayesnb.kernels.threads import chunks
from bayesnb.model.fitted import Fitted
from bayesnb.model.fitting import fit
from bayesnb.model.stack import Predictor, mixture_of

#: Numbers with so few values are codes, whose mean would be none of them.
_FEW_VALUES = 7

#: How many simulated values stand for a distribution that has no formula here.
_SIMULATED, _CANDIDATES = 20_000, 200

#: For each column that has gaps, a value for each of them.
type Fillings = dict[Hashable, Array]


@dataclass(frozen=True, eq=False)
class _Gaps:
    """One column's missing cells: its smallest `block`, its place there, and their rows."""

    name: Hashable
    block: Block
    position: int
    rows: Ints

    @cached_property
    def candidates(self) -> tuple[Array, Floats]:
        """Values to try, and the log density by which they were chosen."""
        if (levels := _levels(self.block)) is not None:
            return levels[0], np.zeros(len(levels[0]))
        # Importance sampling from the column alone, with the classes equally likely.
        values, by_class = _simulated(self)
        below = by_class.mean(axis=0).cumsum()
        values = values[np.searchsorted(below, (np.arange(_CANDIDATES) + 0.5) / _CANDIDATES)]
        logs = scores_of(self.block.score, as_table({self.name: values}), len(by_class))
        return values, special.logsumexp(logs, axis=1)


@dataclass(frozen=True, eq=False)
class Imputer:
    """A stack gives the class, and its first member the cell."""

    model: Predictor
    table: Table

    @cached_property
    def _fitted(self) -> Fitted:
        """The generative model, in which a child is scored once and nothing is tempered."""
        fitted = mixture_of(self.model).members[0]
        fitted.require_generative("impute")
        if not fitted.conditionals:
            return fitted
        return fit(fitted.training, replace(fitted.settings, keeps_margins=False, exponent=1.0))

    @cached_property
    def _memberships(self) -> Floats:
        return self.model.proba(self.table)

    def _gaps(self) -> Iterator[_Gaps]:
        """Of every column that has a distribution for one cell, which words have not."""
        for block in self._fitted.naive.ignoring_gaps().blocks:
            if block.family.word_frequencies(block.statistics) is None:
                for j, name in enumerate(block.columns):
                    if len(rows := np.flatnonzero(_column(self.table, name).gaps())):
                        part = block.column(j)
                        yield _Gaps(name, part, part.columns.index(name), rows)

    @cached_property
    def _trees(self) -> dict[Hashable, Fitted]:
        """For each column that has a parent or a child, the model of its tree alone."""
        fitted, parents = self._fitted.ignoring_gaps(), self._fitted.plan.parents
        roots = {name: name for name in (*parents, *parents.values())}
        for name in roots:
            while roots[name] in parents:
                roots[name] = parents[roots[name]]
        blocks: dict[Hashable, dict[Block, None]] = {root: {} for root in roots.values()}
        for block in fitted.blocks:
            for j, name in enumerate(block.columns):
                if (source := fitted.source_of(name)) in roots:
                    blocks[roots[source]][block.column(j) if source == name else block] = None
        trees = {root: replace(fitted, blocks=tuple(own)) for root, own in blocks.items()}
        return {name: trees[root] for name, root in roots.items()}

    def _observed(self, gaps: _Gaps, table: Table) -> Floats:
        (view,) = self._fitted.naive.views(table, [gaps.block])
        return gaps.block.family.observed(view.rows(gaps.rows), gaps.block.statistics)

    def best_guesses(self) -> Fillings:
        """The mean of a number, and the most probable level or code."""
        return {gaps.name: self._best_guess(gaps) for gaps in self._gaps()}

    def _best_guess(self, gaps: _Gaps) -> Array:
        block, memberships = gaps.block, self._memberships[gaps.rows]
        if gaps.name in self._trees:
            values, by_class = self._among_relatives(gaps, self.table)
            return _summary(values, np.einsum("ik,ikv->iv", memberships, by_class))
        if (levels := _levels(block)) is not None:
            return _summary(levels[0], memberships @ levels[1])
        means = block.family.means_given(block.estimate(), self._observed(gaps, self.table))
        if means is None:
            values, by_class = _simulated(gaps)
            return _summary(values, memberships @ by_class)
        return np.asarray((memberships * means[..., gaps.position]).sum(axis=1))

    def draws(self, n: int, rng: np.random.Generator) -> list[Fillings]:
        """Each has its own class for every row, and under "posterior" its own parameters."""
        every, parameters = list(self._gaps()), dict[Block, Parameters]()
        for block in dict.fromkeys(gaps.block for gaps in every):
            estimate = {
                name: np.broadcast_to(v, (n, *v.shape)) for name, v in block.estimate().items()
            }
            parameters[block] = block.draw(n, rng) if block.method == "posterior" else estimate
        found = []
        for i in range(n):
            labels = choose(self._memberships, rng)
            fillings: Fillings = {}
            filled: dict[Hashable, Column] = {}
            for gaps in every:
                own = {name: values[i] for name, values in parameters[gaps.block].items()}
                table = _with_columns(self.table, filled)
                drawn = fillings[gaps.name] = self._draw(gaps, table, own, labels[gaps.rows], rng)
                filled[gaps.name] = _column(self.table, gaps.name).with_cells(gaps.rows, drawn)
            found.append(fillings)
        return found

    def _draw(
        self, gaps: _Gaps, table: Table, own: Parameters, labels: Ints, rng: np.random.Generator
    ) -> Array:
        """Given the cells that `table` has, which include those drawn before."""
        block, each = gaps.block, np.arange(len(labels))
        if gaps.name in self._trees:
            values, by_class = self._among_relatives(gaps, table)
            return np.asarray(values[choose(by_class[each, labels], rng)])
        drawn = block.posterior.simulate(own, labels, rng, None)
        if len(block.columns) > 1:
            # Matheron's rule: a free draw, moved by how its known cells differ from the row's.
            x = self._observed(gaps, table)
            ours = block.family.means_given(own, x)
            theirs = block.family.means_given(own, np.where(np.isnan(x), np.nan, drawn))
            if ours is not None and theirs is not None:
                drawn = drawn + (ours - theirs)[each, labels]
        return block.family.decode(block.statistics, drawn)[gaps.position]

    def _among_relatives(self, gaps: _Gaps, table: Table) -> tuple[Array, Floats]:
        """Values to try, and their (rows, classes, values) probabilities given the whole row."""
        (values, log_proposal), tree = gaps.candidates, self._trees[gaps.name]
        logs = np.empty((len(gaps.rows), len(values), len(tree.classes)))
        for part in chunks(len(logs), len(values) * (len(tree.blocks) + len(tree.classes)), 2**22):
            rows = table.rows(gaps.rows[part].repeat(len(values)))
            cells = np.tile(values, len(logs[part]))
            tried = _column(rows, gaps.name).with_cells(np.arange(len(rows)), cells)
            found = tree.joint_log_proba(_with_columns(rows, {gaps.name: tried}))
            logs[part] = found.reshape(logs[part].shape)
        logs = logs.swapaxes(1, 2) - log_proposal
        return values, special.softmax(np.nan_to_num(logs, neginf=-1e300), axis=2)


def _levels(block: Block) -> tuple[Array, Floats] | None:
    """If one column takes a few values: those, and their (classes, values) probabilities."""
    family, statistics = block.family, block.statistics
    if (
        found := family.level_probabilities(statistics, block.estimate(), block.columns[0])
    ) is None:
        return None
    return family.decode(statistics, np.arange(len(found[0]))[:, None])[0], found[1]


def _simulated(gaps: _Gaps) -> tuple[Array, Floats]:
    """As `_levels`, from cells that are simulated with a fixed seed."""
    block, rng = gaps.block, np.random.default_rng(0)
    n_classes = block.statistics.shape[0]
    labels = np.arange(n_classes).repeat(max(_SIMULATED // n_classes, 20))
    drawn = block.posterior.simulate(block.estimate(), labels, rng, None)
    values, codes = np.unique(
        block.family.decode(block.statistics, drawn)[gaps.position], return_inverse=True
    )
    counts = np.zeros((n_classes, len(values)))
    np.add.at(counts, (labels, codes), 1)
    return values, counts / counts.sum(axis=1, keepdims=True)


def _summary(values: Array, probabilities: Floats) -> Array:
    if values.dtype.kind in "fi" and len(values) > _FEW_VALUES:
        return np.asarray(probabilities @ values)
    return np.asarray(values[probabilities.argmax(axis=1)])


def _column(table: Table, name: Hashable) -> Column:
    return table.select([name]).column(0)


def _with_columns(table: Table, changed: Mapping[Hashable, Column]) -> Table:
    names = table.names
    return FrameTable(
        lambda j: changed.get(names[j]) or table.column(j), names, len(table), table.named
    )
