"""A conjugate update: statistics, the prior before them and the posterior after."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from bayesnb.arrays import Floats
from bayesnb.conjugates import Conjugate
from bayesnb.families.statistics import Statistics

type Method = Literal["mle", "map", "mean", "posterior"]


@dataclass(frozen=True, eq=False)
class Update[S: Statistics, C: Conjugate]:
    """What a family's closed forms score from, with the method and the likelihood's exponents.

    The posterior of a wide table is large, so it is only made if they ask for it.
    """

    statistics: S
    prior: C
    make_posterior: Callable[[], C]
    method: Method
    exponents: Floats

    @cached_property
    def posterior(self) -> C:
        return self.make_posterior()

    @property
    def is_mle(self) -> bool:
        """Whether the estimate is the MLE, as MAP under a flat prior is too."""
        return self.method == "mle" or (self.method == "map" and self.prior.is_flat())

    def masses(self, name: str, counts: Floats) -> Floats:
        """Unnormalised estimates: counts plus the pseudo-counts `name`, less 1 for MAP."""
        if self.method == "mle":
            return counts
        pseudo_counts = self.prior.hyperparameters[name]
        if self.method == "map":
            masses = counts + (pseudo_counts - 1)
            return np.maximum(masses, 0, out=masses)
        return counts + pseudo_counts
