"""A block whose parameters were stated, not estimated."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from bayesnb.arrays import Array, Floats, Names, Parameters
from bayesnb.blocks import Block
from bayesnb.data.table import Table
from bayesnb.families.base import ConjugateFamily, Method, Scorer
from bayesnb.families.statistics import Statistics


@dataclass(frozen=True, eq=False)
class KnownBlock(Block):
    """One column, or one set of joint columns. Every estimate and draw is `parameters`."""

    learns: ClassVar[bool] = False

    declared: ConjugateFamily[Any, Any]
    empty: Statistics
    parameters: Parameters
    columns: Names
    powers: Floats

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.declared, self.empty, self.parameters, self.columns, self.powers)

    @property
    def family(self) -> ConjugateFamily[Any, Any]:
        return self.declared

    @property
    def statistics(self) -> Statistics:
        return self.empty

    @property
    def exponents(self) -> Floats:
        return self.powers

    @cached_property
    def _scorer(self) -> Scorer:
        return self.scorer_at(self.parameters)

    def score(self, table: Table, out: Floats) -> None:
        self._scorer(table, out)

    def estimate(self, method: Method) -> Parameters:
        return self.parameters

    def draw(self, n: int, rng: np.random.Generator) -> Parameters:
        return {name: np.broadcast_to(v, (n, *v.shape)) for name, v in self.parameters.items()}

    def scorer_at(self, draws: Parameters) -> Scorer:
        return self.family.likelihood_of_draws(self.empty, draws, self.powers)

    def parts(self) -> list[Self]:
        return [self]

    def tempered(self, exponents: Floats) -> Self:
        return replace(self, powers=exponents)

    def stated_prior(self, classes: Array) -> Any:
        return None
