"""Loops over one column's weighted values, which are sorted within each class's run."""

import numpy as np

from bayesnb.arrays import Array, Floats, Ints
from bayesnb.kernels.jit import inlined, kernel


@kernel
def scatter(X: Array, places: Ints, out: Floats) -> None:
    """out[j, places[i]] = X[i, j]."""
    for first in range(0, X.shape[0], 256):  # rows that stay in the cache for all the columns
        for j in range(X.shape[1]):
            for i in range(np.uintp(first), np.uintp(min(first + 256, X.shape[0]))):
                out[j, np.uintp(places[i])] = X[i, j]


@kernel
def are_distinct(values: Floats, labels: Ints) -> bool:
    """Whether no value is NaN, or comes twice in one class."""
    wrong = values[0] != values[0]
    for i in range(np.uintp(1), np.uintp(len(values))):
        before = i - np.uintp(1)
        wrong |= (values[i] != values[i]) | (
            (values[i] == values[before]) & (labels[i] == labels[before])
        )
    return not wrong


@kernel
def merge_ties(values: Floats, labels: Ints, weights: Floats) -> tuple[Floats, Ints, Floats]:
    """Each value of each class once, with all its weight, and no NaN."""
    new_values, new_labels, sums = (
        np.empty_like(values),
        np.empty_like(labels),
        np.empty_like(values),
    )
    size = 0
    for i in range(len(values)):
        if size and values[i] == new_values[size - 1] and labels[i] == new_labels[size - 1]:
            sums[size - 1] += weights[i]
        elif values[i] == values[i]:
            new_values[size], new_labels[size], sums[size] = values[i], labels[i], weights[i]
            size += 1
    return new_values[:size].copy(), new_labels[:size].copy(), sums[:size].copy()


@inlined
def _around(values: Floats, below: Floats, starts: Ints, x: float) -> tuple[float, float, float]:
    """The weight of the values up to x, the greatest of those, and the least of the others."""
    weight, before, after = 0.0, -np.inf, np.inf
    for run in range(len(starts) - 1):
        first, last = starts[run], starts[run + 1]
        at = first + np.searchsorted(values[first:last], x, side="right")
        if at > first:
            weight, before = weight + below[at - 1], max(before, values[at - 1])
        if at < last:
            after = min(after, values[at])
    return weight, before, after


@kernel
def nearest_gaps(values: Floats, weights: Floats, starts: Ints, targets: Floats) -> Floats:
    """As (2, targets): the values on either side of the gap that has the nearest share below it."""
    below, ends = np.empty_like(weights), np.empty((2, len(targets)))
    for run in range(len(starts) - 1):
        weight = 0.0
        for i in range(np.uintp(starts[run]), np.uintp(starts[run + 1])):
            weight += weights[i]
            below[i] = weight
    total, greatest, _ = _around(values, below, starts, np.inf)
    least = _around(values, below, starts, -np.inf)[2]
    for t in range(len(targets)):
        # Bisect for the first value that brings the share to the target.
        low, high, target = least, greatest, targets[t] * total
        while low < high:
            middle = min(max(low / 2 + high / 2, low), np.nextafter(high, low))
            weight, before, after = _around(values, below, starts, middle)
            low, high = (low, before) if weight >= target else (after, high)
        without, previous, _ = _around(values, below, starts, np.nextafter(low, -np.inf))
        within, _, following = _around(values, below, starts, low)
        is_before = low == greatest or (low > least and 2 * target <= without + within)
        ends[0, t], ends[1, t] = (previous, low) if is_before else (low, following)
    return ends


@kernel
def count_sorted(values: Floats, labels: Ints, weights: Floats, cuts: Floats, out: Floats) -> None:
    """Add the weights to out[label, bin]. A value on a cut belongs to the bin above."""
    i = np.uintp(0)
    while i < len(values):
        k, at, weight = labels[i], np.searchsorted(cuts, values[i], side="right"), 0.0
        end = cuts[at] if at < len(cuts) else np.inf
        while i < len(values) and labels[i] == k and values[i] < end:
            weight += weights[i]
            i += np.uintp(1)
        out[k, at] += weight
