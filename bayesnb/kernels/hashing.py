"""Hashes of rows, by which a sample is drawn that ignores their order."""

import numpy as np

from bayesnb.arrays import Array, Floats
from bayesnb.kernels.jit import inlined, kernel

_ALL_BUT_SIGN = 2**63 - 1


@inlined
def _folded_bits(value: float) -> np.uint64:
    """The same for equal values of any type, with 0 for a 0 of either sign and 1 for NaN."""
    x = np.float64(value) + 0.0
    bits = np.float64(x).view(np.uint64) if x == x else np.uint64(1)
    return bits ^ (bits >> np.uint64(32))


@inlined
def _ordered(value: float) -> int:
    """A whole number that sorts as the value does. LLVM vectorises only the minimum of those."""
    bits = np.float64(value).view(np.int64)
    return int(bits ^ ((bits >> 63) & _ALL_BUT_SIGN))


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
def hash_column(x: Array, multiplier: np.uint64, hashes: Array) -> tuple[float, float]:
    """As `hash_rows`, for one column, whose range it returns."""
    lowest, highest = _ordered(np.inf), _ordered(-np.inf)
    for i in range(len(x)):
        hashes[i] += _folded_bits(x[i]) * multiplier
        key = _ordered(x[i])
        lowest = min(lowest, key if x[i] == x[i] else _ALL_BUT_SIGN)
        highest = max(highest, key if x[i] == x[i] else -_ALL_BUT_SIGN)
    ends = np.array([lowest, highest])
    low, high = (ends ^ ((ends >> 63) & _ALL_BUT_SIGN)).view(np.float64)
    return low, high


@kernel
def scramble(hashes: Array) -> None:
    """Make each bit depend on all the others, by the last step of SplitMix64."""
    for i in range(len(hashes)):
        z = hashes[i] + np.uint64(0x9E3779B97F4A7C15)
        z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        hashes[i] = z ^ (z >> np.uint64(31))
