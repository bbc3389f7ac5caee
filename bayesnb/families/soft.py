"""Rows that belong to every class with some weight, as EM and Gibbs sampling revisit them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

from bayesnb.arrays import Floats, Parameters
from bayesnb.families.statistics import Statistics


@dataclass(frozen=True)
class SoftRows[S: Statistics]:
    """Rows that a family has read once, for many passes. Its entries stay as they are.

    `summarise(memberships)` gives their statistics, from weights of shape (rows, classes).
    `score(parameters, out)` adds their log likelihoods to `out`, of that shape too.
    """

    summarise: Callable[[Floats], S]
    score: Callable[[Parameters, Floats], None]

    def then(self, finish: Callable[[Any, Floats], S]) -> Self:
        """With `finish(statistics, memberships)` in place of the statistics."""
        return replace(self, summarise=lambda shares: finish(self.summarise(shares), shares))
