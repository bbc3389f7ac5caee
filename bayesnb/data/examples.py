"""Rows with their labels and weights."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesnb.arrays import Array, Floats, Ints, Names
from bayesnb.data.labels import read_labels, read_weights, require_weight
from bayesnb.data.table import Table


@dataclass(frozen=True, eq=False)
class Examples:
    """Labelled rows. `labels` are positions in `classes`, and no `weights` means ones."""

    table: Table
    classes: Array
    labels: Ints
    weights: Floats | None
    class_counts: Floats

    @classmethod
    def read(
        cls, table: Table, y: Any, sample_weight: Any = None, classes: Any = None
    ) -> "Examples":
        weights = read_weights(sample_weight, len(table))
        require_weight(weights)
        classes, labels, class_counts = read_labels(y, len(table), weights, classes)
        return cls(table, classes, labels, weights, class_counts)

    @property
    def all_weights(self) -> Floats:
        return np.ones(len(self.labels)) if self.weights is None else self.weights

    def rows(self, rows: Ints) -> "Examples":
        """Some of the rows, with the same classes."""
        labels = self.labels[rows]
        weights = None if self.weights is None else self.weights[rows]
        counted = slice(None) if weights is None else weights > 0
        counts = np.bincount(
            labels[counted], None if weights is None else weights[counted], len(self.classes)
        )
        return Examples(self.table.rows(rows), self.classes, labels, weights, counts.astype(float))

    def select(self, names: Names) -> "Examples":
        """Some of the columns."""
        return replace(self, table=self.table.select(names))
