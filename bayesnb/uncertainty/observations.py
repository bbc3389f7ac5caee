"""What counts as one observation, when rows have weights or come more than once.

A held-out score is honest only if the whole observation is held out. A row of weight 19 may be 19
patients of a frequency table, or one patient of a rare class that was weighted or oversampled.
"""

from dataclasses import dataclass, replace

import numpy as np

from bayesnb.arrays import Array, Bools, Floats, Ints
from bayesnb.data.cells import Cells
from bayesnb.data.examples import Examples
from bayesnb.data.table import ArrayTable, Table
from bayesnb.deferred import pd
from bayesnb.model.fitted import Fitted

#: Equal rows are copies if they are so many times as common as independent columns would make them.
_BEYOND_CHANCE = 5

#: A kind of row is rare in a class that has fewer of it, and a class may have so many kinds.
_RARE, _MANY_KINDS = 4, 10

#: Rows of more columns than this, and texts, are taken never to be equal by chance.
_MANY_COLUMNS = 50


@dataclass(frozen=True, eq=False)
class Observations:
    """`examples` in which the first of a row's copies has the weight of them all.

    `units` is the weight of one observation of each row, and `first` the row that stands for it.
    If they `are_new`, the model has not learned them.
    """

    examples: Examples
    units: Floats
    first: Ints
    are_new: bool = False

    @classmethod
    def find(cls, fitted: Fitted, examples: Examples) -> Observations:
        weights, rows = examples.all_weights, np.arange(len(examples.labels))
        repeats = fitted.settings.repeats
        are_counts = repeats == "counts" or (repeats == "auto" and _may_be_counts(examples))
        units = np.minimum(weights, 1) if are_counts else weights
        if repeats == "counts" or not fitted.blocks:
            return cls(examples, units, rows)
        patterns = _patterns(fitted, examples.table)
        groups = pd.factorize(patterns * len(examples.classes) + examples.labels.clip(0))[0]
        first = np.unique(groups, return_index=True)[1][groups]
        totals = np.bincount(groups, weights)[groups]
        copies = totals > _largest(groups, units)
        if repeats == "auto" and copies.any():
            only_class = totals >= np.bincount(patterns, weights)[patterns] * (1 - 1e-9)
            oversampled = _oversampled(examples, first, groups)
            copies &= oversampled | _beyond_chance(fitted, examples, totals, copies & only_class)
        if not copies.any():
            return cls(examples, units, rows)
        gathered = np.where(copies, totals * (first == rows), weights)
        units, first = np.where(copies, totals, units), np.where(copies, first, rows)
        return cls(replace(examples, weights=gathered), units, first)

    @property
    def counts(self) -> Floats:
        """How many observations each row holds."""
        return self.examples.all_weights / np.where(self.units > 0, self.units, 1)

    @property
    def removed(self) -> Floats:
        """The weight to take out of the model, for it not to have seen each row."""
        return self.units * (not self.are_new)

    def choose(self, most: int, rng: np.random.Generator) -> Ints:
        """At most so many of the rows that have weight, at random, in their original order."""
        rows = np.flatnonzero(self.examples.all_weights)
        return rows if len(rows) <= most else np.sort(rng.choice(rows, most, replace=False))

    def sample(self, most: int, rng: np.random.Generator) -> Observations:
        """Those of the rows that `choose` gives."""
        if len(rows := self.choose(most, rng)) == len(self.units):
            return self
        return Observations(
            self.examples.rows(rows), self.units[rows], np.arange(len(rows)), self.are_new
        )

    def without(self, rows: Ints, held: Floats) -> Observations:
        """The rest, once the weights `held` are taken from some rows."""
        examples, weights = self.examples, self.examples.all_weights.copy()
        weights[rows] -= held
        counts = np.bincount(examples.labels.clip(0), weights, len(examples.classes))
        rest = replace(examples, weights=weights, class_counts=counts.astype(float))
        return replace(self, examples=rest, units=np.minimum(self.units, weights))


def removed_weights(fitted: Fitted, examples: Examples) -> Floats:
    """How much of each row leaves when it is left out: all of it, unless its weight is a count."""
    if examples.weights is None:
        return examples.all_weights
    return np.minimum(examples.weights, Observations.find(fitted, examples).units)


def effective(weights: Floats, counts: Floats) -> Floats:
    """Weights rescaled to add up to Kish's effective number of observations."""
    return weights * (weights.sum() / (weights**2 / counts).sum()) if len(weights) else weights


def _may_be_counts(examples: Examples) -> bool:
    """Whether the weights are whole numbers that vary within a class, as class weights do not."""
    if (weights := examples.weights) is None:
        return True
    labels, weights = examples.labels[weights > 0], weights[weights > 0]
    return not (weights % 1).any() and bool((weights < _largest(labels, weights)).any())


def _largest(groups: Ints, values: Floats) -> Floats:
    """For each value, the largest in its group."""
    largest = np.zeros(groups.max() + 1)
    np.maximum.at(largest, groups, values)
    return largest[groups]


def _cells(table: Table) -> Cells:
    """The non-zero cells, with a code for each value that is no number."""
    if not table.is_numeric():
        table = ArrayTable(np.column_stack([table.column(j).data for j in range(len(table.names))]))
    return table.stored().cells()


def _patterns(fitted: Fitted, table: Table) -> Ints:
    """A number for each row, shared by the rows that are equal in the model's columns."""

    def fingerprints(rows: slice, views: list[Table]) -> Array:
        sums = np.zeros(rows.stop - rows.start, np.uint64)
        for cells in map(_cells, views):
            values = np.nan_to_num(cells.values.astype(float), nan=np.pi)
            hashes = pd.util.hash_array(
                pd.util.hash_array(values) + cells.indices.astype(np.uint64)
            )
            running = np.concatenate([np.zeros(1, np.uint64), (hashes * (values != 0)).cumsum()])
            sums = pd.util.hash_array(sums + np.diff(running[cells.starts]))
        return sums

    return np.asarray(pd.factorize(np.concatenate(fitted.in_chunks(table, fingerprints)))[0])


def _oversampled(examples: Examples, first: Ints, groups: Ints) -> Bools:
    """The rows of classes with many kinds of row and no rare one, where another has many rare ones.

    With few levels, any one row's copies could be chance. That none of the rows is rare could not.
    """
    has_weight, n_classes = examples.all_weights > 0, len(examples.classes)
    times = np.bincount(groups, has_weight)[groups]
    kinds = (first == np.arange(len(first))) & (times > 0)
    labels, times = examples.labels[kinds], times[kinds]
    n_kinds, n_rare = (np.bincount(labels, v, n_classes) for v in (None, times < _RARE))
    many = n_kinds >= _MANY_KINDS
    lacks_rare = many & (n_rare == 0) & (many & (n_rare >= n_kinds / 4)).any()
    return np.asarray(lacks_rare[examples.labels.clip(0)])


def _beyond_chance(fitted: Fitted, examples: Examples, totals: Floats, suspects: Bools) -> Bools:
    """Which of the `suspects` are too common in their class to be equal by chance."""
    labels, weights = examples.labels.clip(0).astype(np.int64), examples.all_weights
    in_class = np.maximum(examples.class_counts[labels], 1e-300)
    shares = totals / in_class
    suspects = suspects & (shares <= 0.5)  # without such a row, too little of its class is left
    n_columns = sum(len(block.columns) for block in fitted.blocks)
    if n_columns > _MANY_COLUMNS or any(block.family.joint for block in fitted.blocks):
        return suspects
    chance = np.ones(len(labels))
    views = fitted.views(examples.table)
    for column in (view.column(j) for view in views for j in range(len(view.names))):
        if (shares > _BEYOND_CHANCE * chance)[suspects].all():
            break
        codes = column.coded()[0].astype(np.int64)
        cells = pd.factorize(codes * len(examples.classes) + labels)[0]
        chance *= np.bincount(cells, weights)[cells] / in_class
    return suspects & (shares > _BEYOND_CHANCE * chance)
