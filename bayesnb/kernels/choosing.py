"""Random choices among classes."""

import numpy as np

from bayesnb.arrays import Floats, Ints
from bayesnb.kernels.jit import kernel


def choose(probabilities: Floats, rng: np.random.Generator) -> Ints:
    """One position in each row, drawn with these probabilities."""
    chosen = np.empty(len(probabilities), np.intp)
    _invert(np.ascontiguousarray(probabilities), rng.random(len(chosen)), chosen)
    return chosen


@kernel
def _invert(probabilities: Floats, uniform: Floats, out: Ints) -> None:
    for i in range(len(out)):
        below, passed = 0.0, 0
        for k in range(probabilities.shape[1] - 1):
            below += probabilities[i, k]
            passed += uniform[i] >= below
        out[i] = passed
