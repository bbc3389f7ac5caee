"""The statistics of measurements, each column on its own."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayesnb.arrays import Bools, Floats
from bayesnb.deferred import DropsCaches
from bayesnb.families.statistics import Statistics
from bayesnb.kernels import moments as kernels

#: Under maximum likelihood, a class's variance is at least this share of its column's.
LEAST_VARIANCE = 1e-9

#: Squares of values beyond this, or of differences below its inverse, leave float64's range.
RANGE = 1e140


@dataclass(frozen=True, eq=False)
class Moments(DropsCaches, Statistics):
    """The weight of the cells that are present, their mean, and their squares about that mean."""

    signed = ("mean",)

    n: Floats
    mean: Floats
    squares: Floats

    def merge(self, other: Moments) -> Moments:
        """Either may have one class for all, and this one column for all, as a prior does."""
        merged = kernels.merge(self.n, self.mean, self.squares, other.n, other.mean, other.squares)
        return Moments(merged[0], merged[1], merged[2])

    def could_include(self, other: Moments) -> bool:
        rest = np.where(self.n - other.n > 1e-9 * self.n, self.n - other.n, np.inf)
        between = other.n * self.n / rest * (other.mean - self.mean) ** 2
        return super().could_include(replace(other, squares=other.squares + between * (1 - 1e-6)))

    def pooled(self) -> Moments:
        return self._pooled

    @cached_property
    def _pooled(self) -> Moments:
        pooled = np.empty((3, 1, self.n.shape[1]))
        kernels.pool(self.n, self.mean, self.squares, pooled)
        return Moments(pooled[0], pooled[1], pooled[2])

    @property
    def tied(self) -> Bools:
        """The columns in which a class has equal values throughout, as in rounded data.

        Their evidence grows without bound as the prior weakens, so it is no guide to the strength.
        """
        return np.asarray(((self.n >= 2) & (self.squares == 0)).any(axis=0))

    def within(self, deviations: float) -> tuple[Floats, Floats]:
        """So many standard deviations on either side of each column's mean, if it has a spread."""
        pooled = self.pooled()
        ends = kernels.bounds(pooled.n, pooled.mean, pooled.squares, float(deviations))
        return ends[0], ends[1]
