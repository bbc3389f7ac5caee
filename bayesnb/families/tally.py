"""All the values of a column by class, from which bins of equal weight are cut exactly."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from bayesnb.arrays import Array, Floats, Ints
from bayesnb.families.bins import Cuts, between
from bayesnb.families.statistics import Statistics, check_table
from bayesnb.kernels import tallies as kernels
from bayesnb.kernels.threads import chunks, in_threads


@dataclass(frozen=True, eq=False)
class Tally(Statistics):
    """The weight of each distinct pair of a class and a value of one column, in that order."""

    values: Floats
    labels: Ints
    weights: Floats

    @classmethod
    def of_columns(
        cls, X: Array, labels: Ints, weights: Floats, n_threads: int | None
    ) -> list[Tally]:
        """Classes are sorted one by one, since NumPy sorts far faster than it finds an order."""
        order = labels.astype(np.uint16 if labels.max() < 2**16 else np.int32).argsort(
            kind="stable"
        )
        places, by_column = np.empty_like(order), np.empty(X.shape[::-1])
        places[order] = np.arange(len(order))
        parts = chunks(len(X), X.shape[1])
        list(in_threads(lambda r: kernels.scatter(X[r], places[r], by_column), parts, n_threads))
        labels, weights = labels[order].astype(np.int32), weights[order]
        runs, is_even = list(pairwise(_starts(labels).tolist())), weights.min() == weights.max()

        def tally(values: Floats) -> Tally:
            own = weights if is_even else weights.copy()
            for first, last in runs:
                if not is_even:
                    own[first:last] = own[first:last][values[first:last].argsort()]
                values[first:last].sort()
            if kernels.are_distinct(values, labels):  # so the columns can share their labels
                return cls(values, labels, own)
            return cls(*kernels.merge_ties(values, labels, own))

        return list(in_threads(tally, list(by_column), n_threads))

    @property
    def has_infinity(self) -> bool:
        starts = _starts(self.labels)
        return bool(np.isinf(self.values[np.append(starts[:-1], starts[1:] - 1)]).any())

    def is_sound(self, n_classes: int, n_columns: int = 1) -> bool:
        values, labels, weights = self.values, self.labels, self.weights
        return bool(
            values.shape == labels.shape == weights.shape == (len(values),)
            and labels.dtype.kind in "iu"
            and ((labels >= 0) & (labels < n_classes) & (weights > 0)).all()
            and np.isfinite([values, weights]).all()
        )

    def merge(self, other: Tally) -> Tally:
        pairs = zip(self.arrays.values(), other.arrays.values(), strict=True)
        joined: list[Array] = [np.concatenate(pair) for pair in pairs]
        values, labels, weights = joined
        return self.of_columns(values[:, None], labels, weights, 1)[0] if len(values) else self

    def cuts(self, bins: int) -> Cuts:
        """The gaps between values that come nearest to giving each bin the same weight."""
        starts = _starts(self.labels)
        if np.diff(starts).max(initial=0) <= bins and len(few := np.unique(self.values)) <= bins:
            return between(few[:-1], few[1:])
        # The margin keeps rounding from choosing between two gaps that are equally near.
        targets = np.arange(1, bins) / bins - 1e-12
        low, high = kernels.nearest_gaps(self.values, self.weights, starts, targets)
        return between(np.unique(low), np.unique(high))

    def counts(self, cuts: Cuts, n_classes: int) -> Floats:
        check_table(n_classes, len(cuts) + 1)
        counts = np.zeros((n_classes, len(cuts) + 1))
        kernels.count_sorted(self.values, self.labels, self.weights, np.array(cuts, float), counts)
        return counts


def _starts(labels: Ints) -> Ints:
    """Where each run of some sorted labels begins, and the last one ends."""
    if not len(labels):
        return np.zeros(1, np.intp)
    return np.unique(labels.searchsorted(np.arange(labels[-1] + 2, dtype=labels.dtype)))
