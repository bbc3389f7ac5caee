"""A block fitted by PyMC. It predicts from stored estimates or draws."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayesnb.arrays import Array, Floats, Ints, Names, Parameters
from bayesnb.blocks import Block, ExactBlock
from bayesnb.data.errors import show
from bayesnb.data.table import Table
from bayesnb.families import stated
from bayesnb.families.base import UNTEMPERED, ConjugateFamily, Family, Method, Scorer
from bayesnb.families.statistics import Statistics
from bayesnb.inference.builtin import FamilyProcess
from bayesnb.inference.custom import CustomProcess
from bayesnb.inference.process import Process, count_draws
from bayesnb.inference.solution import Solution
from bayesnb.limits import check_size
from bayesnb.priors import FittedPriors


@dataclass(frozen=True, eq=False)
class SampledBlock(Block):
    """The columns at `positions` of a solution, which all the parts of a block share."""

    solution: Solution
    columns: Names
    positions: Ints
    method: Method
    powers: Floats

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.solution, self.columns, self.positions, self.method, self.powers)

    @property
    def process(self) -> Process:
        return self.solution.process

    @property
    def family(self) -> Family[Any]:
        return self.process.family

    @property
    def statistics(self) -> Statistics:
        whole = self.process.statistics
        return (
            whole if len(self.columns) == len(self.process.columns) else whole.take(self.positions)
        )

    @property
    def exponents(self) -> Floats:
        return self.powers

    @cached_property
    def _scorer(self) -> Scorer:
        if self.method == "posterior":
            draws = self.solution.chains.pooled()
            return self.process.predictive(draws, self.positions, self.powers)
        return self.scorer_at({name: v[None] for name, v in self.estimate(self.method).items()})

    def score(self, table: Table, out: Floats) -> None:
        self._scorer(table, out)

    def estimate(self, method: Method) -> Parameters:
        if method == "mle" or method == "map":
            return self.process.parameters(self.solution.mode(method), self.positions)
        draws = self.process.parameters(self.solution.chains.pooled(), self.positions)
        return {name: values.mean(axis=0) for name, values in draws.items()}

    def draw(self, n: int, rng: np.random.Generator) -> Parameters:
        draws = self.process.parameters(self.solution.chains.pooled(), self.positions)
        size = n * sum(values[0].size for values in draws.values())
        check_size(size, f"{n:,} draws of {self.title}", "Ask for fewer draws or features.")
        chosen = np.resize(rng.permutation(count_draws(draws)), n)
        return {name: values[chosen] for name, values in draws.items()}

    def scorer_at(self, draws: Parameters) -> Scorer:
        return self.process.scorer(draws, self.positions, self.powers)

    def parts(self) -> list[Self]:
        averaged = self.method == "posterior"
        if len(self.columns) == 1 or not (
            self.process.independent if averaged else self.process.separable
        ):
            return [self]
        powers = np.broadcast_to(self.powers, len(self.columns))
        return [
            replace(self, columns=(name,), positions=self.positions[[j]], powers=powers[[j]])
            for j, name in enumerate(self.columns)
        ]

    def tempered(self, exponents: Floats) -> Self:
        return replace(self, powers=exponents)

    def with_method(self, method: Method) -> Self:
        """The same block predicting by another method, which reuses any draws."""
        return replace(self, solution=self.solution.solved(method), method=method)

    def stated_prior(self, classes: Array) -> Any:
        return self.process.stated_prior(self.positions)


def process_of(block: Block, classes: Array) -> Process:
    """How any whole block generates data."""
    if isinstance(block, SampledBlock):
        return block.process
    assert isinstance(block.family, ConjugateFamily)
    common = (block.family, block.statistics, block.columns, classes)
    if isinstance(block, ExactBlock):
        return FamilyProcess(*common, block.fit.prior)
    return FamilyProcess(*common, None, known=block.estimate("mean"))


def _own_prior(family: ConjugateFamily[Any, Any], columns: Names) -> Any:
    """The family's prior, which is its columns' own if it was given a whole `prior_`."""
    if not isinstance(family.prior, FittedPriors):
        return family.prior
    try:
        priors = [family.prior[column] for column in columns]
    except KeyError as error:
        raise ValueError(
            f"The given prior_ has nothing for column {show(error.args[0])}."
        ) from None
    if all(map(stated.is_conjugate, priors)):
        return None
    if any(prior != priors[0] for prior in priors):
        raise ValueError(
            f"The given prior_ has different Priors for the columns {show(columns)}. Give each "
            "column a family of its own, with prior=prior_[column]."
        )
    return priors[0]


def fit_block(
    family: Family[Any],
    statistics: Statistics,
    columns: Names,
    classes: Array,
    method: Method,
    sampler: Mapping[str, Any] | None,
    seed: int | None,
) -> Block:
    """Optimise or sample one family's model, as `method` needs."""
    options = dict(sampler or {})
    process: Process
    if not isinstance(family, ConjugateFamily):
        process = CustomProcess.build(family, statistics, columns, classes)
    elif not family.generative:
        raise ValueError(
            f"{type(family).__name__} is no generative model, so PyMC cannot fit it. Use a "
            'conjugate prior with engine="auto", or Multinomial.'
        )
    elif stated.is_conjugate(prior := _own_prior(family, columns)):
        process = process_of(
            ExactBlock.build(family, statistics, columns, classes, method), classes
        )
    else:
        process = FamilyProcess(family, statistics, columns, classes, prior)
    # A stream apart from that of any other block, whose draws would otherwise move in step.
    entropy = None if seed is None else [seed, *repr(columns[0]).encode()]
    solution = Solution(process, "", options, int(np.random.default_rng(entropy).integers(2**31)))
    block = SampledBlock(solution, columns, np.arange(len(columns)), method, UNTEMPERED)
    return replace(block, solution=replace(solution, title=block.title).solved(method))
