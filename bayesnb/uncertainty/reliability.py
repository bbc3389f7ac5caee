"""How well confidence matches accuracy."""

import numpy as np

from bayesnb.arrays import Bools, Floats


def confidence_bins(
    confidence: Floats, correct: Bools, weights: Floats | None, bins: int = 10
) -> Floats:
    """(3, bins): the rows in equal bins of confidence, their summed confidence, and the hits."""
    weights = np.ones(len(confidence)) if weights is None else weights
    # The margin keeps a probability such as 0.5 in one bin, however it was rounded.
    which = np.clip(confidence * bins + 1e-9, 0, bins - 1).astype(np.intp)
    return np.stack([np.bincount(which, weights * v, bins) for v in (1, confidence, correct)])


def calibration_error(binned: Floats) -> Floats:
    """The expected calibration error of (..., 3, bins) `confidence_bins`."""
    gaps = np.abs(binned[..., 1, :] - binned[..., 2, :])
    return np.asarray(gaps.sum(axis=-1) / binned[..., 0, :].sum(axis=-1))
