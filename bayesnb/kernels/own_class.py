"""The leave-one-out class prior of each row."""

import numpy as np

from bayesnb.arrays import Floats, Ints
from bayesnb.kernels.jit import kernel


@kernel
def own_or_other(labels: Ints, own: Floats, other: Floats, out: Floats) -> None:
    """out[i, k] = own[k] if k == labels[i] else other[k]."""
    for i in range(len(labels)):
        for k in range(len(other)):
            out[i, k] = other[k]
        label = np.uintp(labels[i])
        out[i, label] = own[label]
