"""The class that a ranking of the rows should find."""

import numpy as np

from bayesnb.arrays import Floats


def rarest(class_counts: Floats) -> int:
    """The class with the fewest rows, but some. Of equals, the last, as scikit-learn's positive."""
    counts = np.where(class_counts > 0, class_counts, np.inf)
    return int(np.flatnonzero(counts == counts.min())[-1])
