"""The blocks of columns that have parents, and the rows as those blocks see them."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayesnb.arrays import Ints, Names
from bayesnb.blocks.block import Block
from bayesnb.data.table import Table
from bayesnb.model.edges import ByStratum, Edge, SpreadTable
from bayesnb.model.plan import Plan
from bayesnb.model.training import Training


@dataclass(frozen=True, eq=False)
class Conditional:
    """An edge's derived `columns`, and for each stratum the position of the one that scores it.

    A stratum with too few rows for the family has no column, and counts as unknown.
    """

    edge: Edge
    by_stratum: ByStratum
    columns: Names
    owners: Ints

    @classmethod
    def among(cls, training: Training, blocks: Sequence[Block]) -> dict[Hashable, Self]:
        """For each derived column of the blocks, its edge."""
        modelled = (
            {name for block in blocks for name in block.columns} if training.by_stratum else ()
        )
        found: dict[Hashable, Self] = {}
        for edge, by_stratum in zip(training.plan.edges, training.by_stratum, strict=True):
            names = edge.columns(by_stratum.strata)
            has_column = np.array([name in modelled for name in names])
            columns = tuple(name for name in names if name in modelled)
            owners = np.where(has_column, np.cumsum(has_column), len(columns)) - 1
            found |= dict.fromkeys(columns, cls(edge, by_stratum, columns, owners))
        return found

    def owners_of(self, parent: Table) -> Ints:
        """The position of the column that scores each row."""
        return np.asarray(self.owners[self.edge.find(parent, self.by_stratum.strata)])

    def view(self, plan: Plan, table: Table, n_threads: int | None) -> Table:
        child, parent = (
            plan.view(table, (n,), n_threads) for n in (self.edge.child, self.edge.parent)
        )
        return SpreadTable(child, self.owners_of(parent), self.columns)

    def margin(self, block: Block) -> Block:
        """From the edge's block, that of the child given the class alone."""
        return replace(block.column(len(block.columns) - 1), columns=(self.edge.child,))

    def log_evidence(self, block: Block) -> float:
        """The last column has all the rows, but only those of no other column are news to it."""
        others = np.flatnonzero(self.owners < len(self.columns) - 1)
        evidence = float(block.log_evidence().sum())
        if not len(others):
            return evidence
        margin = self.margin(block).exact()
        again = margin.family.log_evidence(margin.prior, self.by_stratum.of_strata(others))
        return evidence - float(again.sum())
