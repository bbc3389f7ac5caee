"""All that a model keeps of its training rows. Threads, batches and machines merge these alike."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from bayesnb.arrays import Array, Floats, Ints
from bayesnb.data.labels import as_classes, positions_in, read_labels, read_weights
from bayesnb.data.table import Table
from bayesnb.families.statistics import Statistics, check_table
from bayesnb.kernels.threads import CHUNK_CELLS, chunks, in_threads
from bayesnb.plan import Group, Plan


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
        classes, labels, class_counts = read_labels(y, len(table), weights, classes)
        return cls(table, classes, labels, weights, class_counts)

    def rows(self, rows: Ints) -> "Examples":
        """Some of the rows, with the same classes."""
        labels = self.labels[rows]
        weights = None if self.weights is None else self.weights[rows]
        counted = slice(None) if weights is None else weights > 0
        counts = np.bincount(
            labels[counted], None if weights is None else weights[counted], len(self.classes)
        )
        return Examples(self.table.rows(rows), self.classes, labels, weights, counts.astype(float))


@dataclass(frozen=True, eq=False)
class Summary:
    """The weight of each class, and the statistics of each of the plan's groups."""

    plan: Plan
    classes: Array
    class_counts: Floats
    statistics: tuple[Statistics, ...]

    def among(self, classes: Array) -> "Summary":
        """The same summary among `classes`, which include all of its own."""
        if len(classes) == len(self.classes):
            return self
        positions = positions_in(classes, self.classes)
        counts = np.bincount(positions, self.class_counts, len(classes))
        statistics = tuple(part.regroup(positions, len(classes)) for part in self.statistics)
        return Summary(self.plan, classes, counts, statistics)

    def merge(self, other: "Summary") -> "Summary":
        if (self.plan.groups, self.plan.dates) != (other.plan.groups, other.plan.dates):
            raise ValueError(
                "The models have different columns or families, so their statistics do not add up. "
                "Declare the same features for both, with the columns in the same order."
            )
        classes = as_classes([*self.classes.tolist(), *other.classes.tolist()])
        if self.classes.dtype == other.classes.dtype:
            classes = classes.astype(self.classes.dtype)
        ours, theirs = self.among(classes), other.among(classes)
        statistics = tuple(
            a.merge(b) for a, b in zip(ours.statistics, theirs.statistics, strict=True)
        )
        return Summary(self.plan, ours.classes, ours.class_counts + theirs.class_counts, statistics)


def summarise(plan: Plan, examples: Examples, n_threads: int | None) -> Summary:
    """One pass over the rows, for every method at once."""
    statistics = tuple(_summarise(plan, group, examples, n_threads) for group in plan.groups)
    return Summary(plan, examples.classes, examples.class_counts, statistics)


def _summarise(plan: Plan, group: Group, examples: Examples, n_threads: int | None) -> Statistics:
    table, n_classes = plan.view(examples.table, group.columns, n_threads), len(examples.classes)
    check_table(n_classes, len(group.columns))

    def summarise_rows(rows: slice) -> Statistics:
        part, labels = table.rows(rows), examples.labels[rows]
        weights = np.ones(len(labels)) if examples.weights is None else examples.weights[rows]
        if examples.weights is not None and not weights.all():
            kept = np.flatnonzero(weights)
            part, labels, weights = part.rows(kept), labels[kept], weights[kept]
        statistics: Statistics = group.family.summarise(part, labels, weights, n_classes)
        return statistics

    # A chunk must be large beside its statistics, or merging them would be most of the work.
    width = table.stored_width() if group.family.reads_sparse else len(group.columns)
    cells = max(2 * CHUNK_CELLS, 8 * n_classes * len(group.columns), 512 * width)
    parts = chunks(len(table), width, cells)
    if examples.weights is not None:
        parts = [rows for rows in parts if examples.weights[rows].any()]
    return reduce(lambda a, b: a.merge(b), in_threads(summarise_rows, parts, n_threads))
