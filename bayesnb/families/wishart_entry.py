"""The distribution of one entry of an inverse Wishart matrix whose scale has a diagonal of ones.

With m = nu - d + 1 and the scale's own entry r, it is (r + T sqrt((1 - r**2) / (m + 1))) / X, for
independent T ~ t(m + 1) and X ~ chi-square(m). On the diagonal that is an inverse gamma.
"""

from typing import Any

import numpy as np
from scipy import special, stats

from bayesnb.arrays import Bools, Floats

#: Consecutive Fibonacci numbers, which give a lattice that covers the unit square evenly.
_STEP, _POINTS = 6765, 10946

_ANGLES = np.linspace(-np.pi / 2, np.pi / 2, 65)


def _quantiles(prob: float, freedom: float, r: Floats) -> Floats:
    """By a lattice of T and X for a few values of r, and interpolation between those."""
    shares = (np.arange(_POINTS) + 0.5) / _POINTS
    t = special.stdtrit(freedom + 1, shares)[np.arange(_POINTS) * _STEP % _POINTS]
    spread = np.outer(np.cos(_ANGLES), t / np.sqrt(freedom + 1))
    values = (np.sin(_ANGLES)[:, None] + spread) / special.chdtri(freedom, shares)
    # Less r / m, which is nearly all of it once there are many rows.
    rest = np.quantile(values, prob, axis=1, method="hazen") - np.sin(_ANGLES) / freedom
    return np.asarray(r / freedom + np.interp(np.arcsin(r), _ANGLES, rest))


class _WishartEntry(stats.rv_continuous):  # type: ignore[misc]
    def _argcheck(self, freedom: Floats, r: Floats) -> Bools:
        return (freedom > 0) & (np.abs(r) <= 1)

    def _stats(self, freedom: Floats, r: Floats) -> tuple[Any, ...]:
        m = np.where(freedom > 4, freedom, np.nan)
        variance = (m * r**2 + m - 2) / ((m - 1) * (m - 2) ** 2 * (m - 4))
        mean = r / np.where(freedom > 2, freedom - 2, np.nan)
        return mean, np.where(freedom > 4, variance, np.inf), None, None

    def _ppf(self, prob: Floats, freedom: Floats, r: Floats) -> Floats:
        prob, freedom, r = np.broadcast_arrays(prob, freedom, r)
        found = np.array(1 / special.chdtri(freedom, prob))
        for p, m in set(zip(prob[r < 1].tolist(), freedom[r < 1].tolist(), strict=True)):
            at = (prob == p) & (freedom == m) & (r < 1)
            found[at] = _quantiles(p, m, r[at])
        return found


wishart_entry: Any = _WishartEntry(name="wishart_entry", shapes="freedom, r")
