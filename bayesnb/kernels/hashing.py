"""Hashes of rows, by which a sample is drawn that ignores their order."""

import numpy as np

from bayesnb.arrays import Array, Floats
from bayesnb.kernels.jit import inlined, kernel


@inlined
def _folded_bits(value: float) -> np.uint64:
    """The same for equal values of any type, with 0 for a 0 of either sign and 1 for NaN."""
    x = np.float64(value) + 0.0
    bits = np.float64(x).view(np.uint64) if x == x else np.uint64(1)
    return bits ^ (bits >> np.uint64(32))


@kernel
def hash_rows(X: Array, multipliers: Array, hashes: Array, low: Floats, high: Floats) -> None:
    """Add each cell's bits times its column's multiplier to its row's hash, and widen the range
    from `low` to `high` of each column to hold it."""
    for i in range(X.shape[0]):
        total = np.uint64(0)
        for j in range(X.shape[1]):
            total += _folded_bits(X[i, j]) * multipliers[j]
            low[j] = X[i, j] if X[i, j] < low[j] else low[j]
            high[j] = X[i, j] if X[i, j] > high[j] else high[j]
        hashes[i] += total


@kernel
def hash_column(x: Array, multiplier: np.uint64, hashes: Array) -> None:
    """As `hash_rows`, for one column and without its range."""
    for i in range(len(x)):
        hashes[i] += _folded_bits(x[i]) * multiplier


@kernel
def scramble(hashes: Array) -> None:
    """Make each bit depend on all the others, by the last step of SplitMix64."""
    for i in range(len(hashes)):
        z = hashes[i] + np.uint64(0x9E3779B97F4A7C15)
        z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        hashes[i] = z ^ (z >> np.uint64(31))
