"""From some columns to the contiguous rows that the other kernels read. NumPy does it slowly."""

import numpy as np

from bayesnb.arrays import Array, Floats, Ints
from bayesnb.kernels.jit import inlined, kernel
from bayesnb.kernels.lanes import WIDTH, Lanes, interleave, load, store


@kernel
def take_columns(X: Array, positions: Ints, out: Array) -> None:
    """out[:] = X[:, positions]."""
    for i in range(X.shape[0]):
        for j in range(len(positions)):
            out[i, j] = X[i, np.uintp(positions[j])]


@inlined
def _shuffled(v: tuple[Lanes, ...]) -> tuple[Lanes, ...]:
    """A perfect shuffle of eight vectors. Three of them make a transpose."""
    (a, b), (c, d) = interleave(v[0], v[4]), interleave(v[1], v[5])
    (e, f), (g, h) = interleave(v[2], v[6]), interleave(v[3], v[7])
    return a, b, c, d, e, f, g, h


@inlined
def eight_rows(columns: tuple[Floats, ...], first: int) -> tuple[Lanes, ...]:
    """The next eight rows of eight columns, each as a vector."""
    (a, b, c, d, e, f, g, h), at = columns, (first,)
    left = load(a, at), load(b, at), load(c, at), load(d, at)
    right = load(e, at), load(f, at), load(g, at), load(h, at)
    return _shuffled(_shuffled(_shuffled(left + right)))


@kernel
def write_eight(columns: tuple[Floats, ...], first: int, out: Floats) -> None:
    """Write eight columns to out[:, first:], as far as it reaches."""
    for i in range(0, out.shape[0], WIDTH):
        rows = eight_rows(columns, i)
        for row in range(WIDTH):
            if i + row < out.shape[0]:
                store(out, (i + row, first), rows[row])
