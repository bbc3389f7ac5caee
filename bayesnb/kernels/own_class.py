"""The class prior of each row, once the row has left its class."""

import numpy as np

from bayesnb.arrays import Floats, Ints
from bayesnb.kernels.jit import kernel


@kernel
def own_or_other(labels: Ints, own: Floats, other: Floats, out: Floats) -> None:
    """Write `other` to each row of (rows, classes), but `own` at its label."""
    for i in range(len(labels)):
        for k in range(len(other)):
            out[i, k] = other[k]
        label = np.uintp(labels[i])
        out[i, label] = own[label]
