"""Rows with their labels and weights."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesnb.arrays import Array, Floats, Ints, Names
from bayesnb.data.labels import known_labels, read_labels, read_weights, require_weight
from bayesnb.data.table import Table

#: The label of a row that has none.
HIDDEN = -1


@dataclass(frozen=True, eq=False)
class Examples:
    """Labelled rows. `labels` are positions in `classes`, and no `weights` means ones."""

    table: Table
    classes: Array
    labels: Ints
    weights: Floats | None
    class_counts: Floats

    @classmethod
    def read(cls, table: Table, y: Any, sample_weight: Any = None, classes: Any = None) -> Examples:
        weights = read_weights(sample_weight, len(table))
        require_weight(weights)
        classes, labels, class_counts = read_labels(y, len(table), weights, classes)
        return cls(table, classes, labels, weights, class_counts)

    @classmethod
    def of(cls, table: Table, classes: Array, labels: Ints, weights: Floats | None) -> Examples:
        counts = np.bincount(labels, weights, len(classes)).astype(float)
        return cls(table, classes, labels, weights, counts)

    @classmethod
    def read_partly_labelled(
        cls, table: Table, y: Any, sample_weight: Any = None, classes: Any = None
    ) -> Examples:
        """As `read`, but a missing label is `HIDDEN`, and counts for no class."""
        rows, known = known_labels(y, len(table), classes)
        weights = read_weights(sample_weight, len(table))
        some = cls.read(
            table.rows(rows), known, None if weights is None else weights[rows], classes
        )
        labels = np.full(len(table), HIDDEN, np.int32)
        labels[rows] = some.labels
        return replace(some, table=table, labels=labels, weights=weights)

    @property
    def has_hidden(self) -> bool:
        """Whether any row that has weight has no label."""
        return bool(self.labels.min() == HIDDEN and self.all_weights[self.labels == HIDDEN].any())

    def labelled(self) -> Examples:
        """With no weight on the rows whose label is hidden."""
        if (known := self.labels != HIDDEN).all():
            return self
        return replace(self, labels=self.labels * known, weights=self.all_weights * known)

    def with_hidden_weight(self, weight: float) -> Examples:
        return replace(self, weights=np.where(self.labels == HIDDEN, weight, 1) * self.all_weights)

    def with_whole_hidden_rows(self) -> Examples:
        """With the weights of those rows rounded up or down, so that their sum hardly changes.

        A sampler cannot draw the label of a fraction of a row, so under a weight of 0.1 it takes
        every tenth row. The order is shuffled, always alike, in case the rows come in a cycle.
        """
        weights = self.all_weights.copy()
        rows = np.flatnonzero((self.labels == HIDDEN) & (weights > 0))
        rows = np.random.default_rng(0).permutation(rows)
        fractions, whole = np.modf(weights[rows])
        weights[rows] = whole + np.diff(np.floor(np.cumsum(fractions) + 0.5), prepend=0)
        return replace(self, weights=weights)

    def with_any_labels(self) -> Examples:
        """With the hidden labels dealt out in turn, for statistics whose entries alone matter."""
        dealt = np.arange(len(self.labels), dtype=np.int32) % len(self.classes)
        labels = np.where(self.labels == HIDDEN, dealt, self.labels)
        return self.of(self.table, self.classes, labels, self.weights)

    def hidden_as_class(self) -> Examples:
        """With one more class, None, of the rows whose label is hidden."""
        n_classes = len(self.classes)
        labels = np.where(self.labels == HIDDEN, np.int32(n_classes), self.labels)
        classes = np.fromiter([*self.classes.tolist(), None], object)
        return self.of(self.table, classes, labels, self.weights)

    @property
    def all_weights(self) -> Floats:
        return np.ones(len(self.labels)) if self.weights is None else self.weights

    def rows(self, rows: Ints) -> Examples:
        """Some of the rows, with the same classes."""
        labels = self.labels[rows]
        weights = None if self.weights is None else self.weights[rows]
        counted = (labels != HIDDEN) & (weights is None or weights > 0)
        counts = np.bincount(
            labels[counted], None if weights is None else weights[counted], len(self.classes)
        )
        return Examples(self.table.rows(rows), self.classes, labels, weights, counts.astype(float))

    def select(self, names: Names) -> Examples:
        """Some of the columns."""
        return replace(self, table=self.table.select(names))
