"""Sums over very many columns, to which a few sparse rows are added without copying them all."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayesnb.arrays import Floats, Ints
from bayesnb.data.cells import Cells
from bayesnb.deferred import DropsCaches

#: A smaller table is quick to copy. A larger one takes in recent cells at this share of its size.
_LEAST_SIZE, _MOST_RECENT = 2**16, 1 / 64


def are_few(n_cells: int, shape: tuple[int, ...]) -> bool:
    """Whether so many cells take far less time than a pass over a table of this shape."""
    size = shape[0] * shape[1]
    return size >= _LEAST_SIZE and n_cells <= _MOST_RECENT * size


@dataclass(frozen=True, eq=False)
class RunningSums(DropsCaches):
    """A (classes, columns) table: the `settled` one, if any, plus the cells of recent rows.

    Cell i adds `values[i]` at `labels[i], columns[i]`. The `totals` by class are of both parts.
    """

    shape: tuple[int, int]
    settled: Floats | None
    labels: Ints
    columns: Ints
    values: Floats
    totals: Floats

    @classmethod
    def of(cls, cells: Cells, labels: Ints, weights: Floats, n_classes: int) -> RunningSums:
        sizes = np.diff(cells.starts)
        labels, values = labels.repeat(sizes), weights.repeat(sizes) * cells.values
        totals = np.bincount(labels, values, n_classes).astype(float)
        return cls((n_classes, cells.n_columns), None, labels, cells.indices.copy(), values, totals)

    def after(self, earlier: RunningSums | Floats) -> RunningSums | Floats:
        """The sum of both."""
        if isinstance(earlier, np.ndarray):
            none = np.zeros(0, np.int32)
            earlier = RunningSums(self.shape, earlier, none, none, none * 0.0, earlier.sum(axis=1))
        if self.settled is not None:
            return earlier.whole + self.whole
        labels, columns, values = (
            np.concatenate([getattr(earlier, name), getattr(self, name)])
            for name in ("labels", "columns", "values")
        )
        totals = earlier.totals + self.totals
        both = RunningSums(self.shape, earlier.settled, labels, columns, values, totals)
        return both if are_few(len(values), self.shape) else both.whole

    @cached_property
    def whole(self) -> Floats:
        table = np.zeros(self.shape, order="F") if self.settled is None else self.settled.copy("F")
        np.add.at(table, (self.labels, self.columns), self.values)
        return table

    def take(self, columns: Ints) -> Floats:
        """Some distinct columns of the whole, in rising order."""
        shape = (self.shape[0], len(columns))
        table = np.zeros(shape) if self.settled is None else self.settled[:, columns]
        is_wanted = np.zeros(self.shape[1], bool)
        is_wanted[columns] = True
        recent = np.flatnonzero(is_wanted.take(self.columns))
        places = np.zeros(self.shape[1], np.int32)
        places[columns] = np.arange(len(columns))
        np.add.at(table, (self.labels[recent], places[self.columns[recent]]), self.values[recent])
        return table


class WholeWhenRead:
    """A dataclass field that may be given `RunningSums`, and always reads as an array."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __set__(self, record: Any, value: Any) -> None:
        vars(record)[self.name] = value

    def __get__(self, record: Any, owner: type) -> Any:
        if record is None:
            raise AttributeError(self.name)  # which tells the dataclass that there is no default
        value = vars(record)[self.name]
        return value.whole if isinstance(value, RunningSums) else value
