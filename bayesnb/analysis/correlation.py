"""Pearson's correlation of two columns within the classes, on the values that the user gave."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from bayesnb.analysis.misfit import CheckedCells
from bayesnb.arrays import Floats, Ints
from bayesnb.data.errors import show

#: A class with fewer rows says too little about dependence.
FEWEST_ROWS = 8
_MOST_LEVELS = 12


@dataclass(frozen=True, eq=False)
class Variable:
    """The column or word at a `position` among a sample's cells."""

    name: Hashable
    sample: CheckedCells
    position: int

    @classmethod
    def all_of(cls, sample: CheckedCells) -> list[Variable]:
        return [cls(name, sample, j) for j, name in enumerate(sample.names)]

    @property
    def has_strings(self) -> bool:
        return self.sample.table.kinds()[int(self.sample.cells[self.position])] == "string"

    @cached_property
    def numbers(self) -> dict[str, Floats]:
        """The values by their caption. Strings give 1 or 0 for each of their commonest levels."""
        sample, caption = self.sample, show(self.name)
        if sample.selection.layout.words:
            return {caption: sample.x[:, self.position]}
        column = sample.table.column(int(sample.cells[self.position]))
        if column.kind != "string":
            return {caption: column.numbers().astype(float)}
        codes, levels = column.coded()
        counts = np.bincount(codes[codes >= 0])
        # Two levels have opposite correlations, so one says it all.
        n_used = np.count_nonzero(counts)
        commonest = np.argsort(-counts, kind="stable")[: _MOST_LEVELS if n_used > 2 else 1]
        return {
            f"{caption} = {show(levels[code])}": np.where(codes >= 0, codes == code, np.nan)
            for code in commonest.tolist()
        }


class Correlation(NamedTuple):
    """`value` is the mean of the correlations `by_class`, weighted by their rows."""

    between: str
    value: float
    by_class: list[float]


def _within_classes(between: str, a: Floats, b: Floats, labels: Ints) -> Correlation:
    both = ~np.isnan(a) & ~np.isnan(b)
    a, b, labels = a[both], b[both], labels[both]
    counts, by_class, weights = np.bincount(labels), [], []
    for k in np.flatnonzero(counts >= FEWEST_ROWS):
        pair = np.stack([a[labels == k], b[labels == k]])
        if np.ptp(pair, axis=1).all():  # a constant has no correlation
            by_class.append(float(np.corrcoef(pair)[0, 1]))
            weights.append(counts[k])
    if not by_class:
        return Correlation(between, 0.0, [0.0])
    return Correlation(between, float(np.average(by_class, weights=weights)), by_class)


def correlate(first: Variable, second: Variable) -> Correlation:
    """The correlation of two variables, and for strings that of the levels where it is largest."""
    found = [
        _within_classes(f"{one} and {other}", a, b, first.sample.labels)
        for (one, a), (other, b) in product(first.numbers.items(), second.numbers.items())
    ]
    return max(found, key=lambda correlation: abs(correlation.value))
