"""A block's observed cells as ArviZ gets them, and replicates of those cells."""

from typing import Any

import numpy as np
import pandas as pd

from bayesnb.analysis.selection import Selection
from bayesnb.arrays import Array, Floats, Ints, Parameters
from bayesnb.data.table import Table
from bayesnb.inference.naming import coordinate
from bayesnb.kernels.threads import chunks


class ObservedCells:
    """The chosen cells as (rows, features), with NaN for a gap.

    ArviZ knows counts and levels by their integer type, which has no NaN. So if those have gaps,
    the cells that are present lie end to end along "cell", as they do in `to_pymc`.
    """

    def __init__(
        self, selection: Selection, table: Table, labels: Ints, parameters: Parameters
    ) -> None:
        """`parameters` are any one value of them, to find the type that the block generates."""
        self.selection, self.table, self.labels = selection, table, labels
        x = np.empty((len(labels), len(selection.cells)))
        for rows in self._chunks():
            x[rows] = self._read(rows)[:, selection.cells]
        self.present = ~np.isnan(x)
        first, rng = slice(0, 1), np.random.default_rng(0)
        generated = selection.posterior.simulate(parameters, labels[first], rng, self._read(first))
        whole = generated.dtype.kind in "biu" and not (x % 1 > 0).any()
        self.by_cell = whole and not self.present.all()
        self.dtype = np.dtype(np.int64 if whole else float)
        self.values = (x[self.present] if self.by_cell else x).astype(self.dtype, copy=False)

    def _chunks(self) -> list[slice]:
        return chunks(len(self.labels), self.selection.block.statistics.shape[1])

    def _read(self, rows: slice) -> Floats:
        block = self.selection.block
        return block.family.observed(self.table.rows(rows), block.statistics)

    @property
    def dims(self) -> tuple[str, ...]:
        dims = ("cell",) if self.by_cell else ("row", self.selection.layout.cell_dim)
        return self.selection.naming.dims(*dims)

    def cell_coords(self) -> dict[str, Any]:
        """The row and the feature of each cell, if the cells lie end to end."""
        if not self.by_cell:
            return {}
        selection, (rows, positions) = self.selection, np.nonzero(self.present)
        names = pd.Index(coordinate(selection.cell_names)).to_numpy()
        return {
            selection.naming("cell_row"): (self.dims, rows),
            selection.naming(selection.layout.cell_dim): (self.dims, names[positions]),
        }

    def replicate(self, draws: Parameters, which: Ints, rng: np.random.Generator) -> Array:
        """Cells like these, with the same labels and gaps, under each of the draws in `which`."""
        posterior, cells = self.selection.posterior, self.selection.cells
        out = np.empty((len(which), *self.values.shape), self.dtype)
        start = 0
        for rows in self._chunks():
            like, present = self._read(rows), self.present[rows]
            stop = start + (int(present.sum()) if self.by_cell else len(present))
            for replicate, draw in zip(out, which.tolist(), strict=True):
                parameters = {name: values[draw] for name, values in draws.items()}
                x = posterior.simulate(parameters, self.labels[rows], rng, like)[:, cells]
                if self.by_cell:
                    x = x[present]
                elif not present.all():
                    x = np.where(present, x, np.nan)
                replicate[start:stop] = x
            start = stop
        return out
