"""A conjugate update: statistics, the prior before them and the posterior after."""

from dataclasses import dataclass
from typing import Generic, Literal, TypeAlias, TypeVar

import numpy as np

from bayesnb.arrays import Floats
from bayesnb.conjugates import Conjugate
from bayesnb.families.statistics import Statistics

S = TypeVar("S", bound=Statistics)
C = TypeVar("C", bound=Conjugate)

Method: TypeAlias = Literal["mle", "map", "mean", "posterior"]


@dataclass(frozen=True, eq=False)
class Update(Generic[S, C]):
    """What a family's closed forms score from, with the method and the likelihood's exponents."""

    statistics: S
    prior: C
    posterior: C
    method: Method
    exponents: Floats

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
            return np.maximum(counts + (pseudo_counts - 1), 0)
        return counts + pseudo_counts
