"""A posterior that PyMC optimised or sampled. It predicts from stored estimates or draws."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bayesnb.arrays import Array, Floats, Ints, Names, Parameters
from bayesnb.blocks.block import Block
from bayesnb.blocks.chains import Chains
from bayesnb.blocks.posterior import Posterior
from bayesnb.conjugates import Conjugate, Dims
from bayesnb.data.errors import show
from bayesnb.families import stated
from bayesnb.families.base import Family
from bayesnb.families.conjugate import ConjugateFamily, as_conjugate
from bayesnb.families.custom import Custom, Rows
from bayesnb.families.scoring import UNTEMPERED, Scorer
from bayesnb.families.statistics import Statistics
from bayesnb.families.update import Method
from bayesnb.inference.custom_program import CustomProgram
from bayesnb.inference.family_program import FamilyProgram
from bayesnb.inference.program import Program, count_draws
from bayesnb.inference.solution import Solution
from bayesnb.priors import FittedPriors


@dataclass(frozen=True, eq=False)
class SampledPosterior(Posterior):
    """The columns at `positions` of a solution, which all the parts of a block share."""

    solution: Solution
    positions: Ints

    @property
    def program(self) -> Program:
        return self.solution.program

    @property
    def conjugate_prior(self) -> Conjugate | None:
        return self.program.conjugate_prior

    @property
    def dims(self) -> dict[str, Dims]:
        return self.program.dims

    def other_coords(self, columns: Names) -> dict[str, Sequence[Any]]:
        return self.program.other_coords

    def parameters(self, variables: Parameters) -> Parameters:
        return self.program.parameters(variables)

    @property
    def _draws(self) -> Parameters:
        """Of every variable and column, with the chains end to end."""
        return self.solution.chains.pooled()

    def estimate(self, method: Method) -> Parameters:
        if method == "mle" or method == "map":
            return self.program.parameters(self.solution.mode(method), self.positions)
        draws = self.program.parameters(self._draws, self.positions)
        return {name: values.mean(axis=0) for name, values in draws.items()}

    def estimate_variables(self, method: Method) -> Parameters:
        if method == "mle":  # the likelihood says nothing of the upper levels
            return self.estimate(method)
        if method == "map":
            return self.solution.mode(method)
        return {name: values.mean(axis=0) for name, values in self._draws.items()}

    def draw(self, n: int, rng: np.random.Generator, entries: Ints | None = None) -> Parameters:
        draws = self.narrow(self.program.parameters(self._draws, self.positions), entries)
        chosen = np.resize(rng.permutation(count_draws(draws)), n)
        return {name: values[chosen] for name, values in draws.items()}

    def sd(self, entries: Ints | None = None) -> Parameters:
        draws = self.narrow(self._draws, entries)
        return {name: values.std(axis=0, ddof=1) for name, values in draws.items()}

    def quantile(self, probs: Floats, entries: Ints | None = None) -> Parameters:
        draws = self.narrow(self._draws, entries)
        return {name: np.quantile(values, probs, axis=0) for name, values in draws.items()}

    def chains(self, shape: tuple[int, int] | None = None) -> Chains:
        return self.solution.chains if shape is None else self.solution.chains_of(*shape)

    def collapsing_scale(self) -> str | None:
        return self.solution.collapsing_scale()

    @property
    def separable(self) -> bool:
        return self.program.separable

    @property
    def independent(self) -> bool:
        return self.program.independent

    def take(self, positions: Ints) -> Self:
        statistics = self.statistics.take(positions)
        return replace(self, statistics=statistics, positions=self.positions[positions])

    def ready_for(self, method: Method) -> Self:
        return replace(self, solution=self.solution.solved(method))

    def scorer(self, method: Method, exponents: Floats) -> Scorer:
        if method == "posterior":
            return self.program.predictive(self._draws, self.positions, exponents)
        one_draw = {name: values[None] for name, values in self.estimate(method).items()}
        return self.scorer_of_draws(one_draw, exponents)

    def scorer_of_draws(self, draws: Parameters, exponents: Floats) -> Scorer:
        return self.program.scorer(draws, self.positions, exponents)

    def simulate(
        self, parameters: Parameters, labels: Ints, rng: np.random.Generator, like: Floats | None
    ) -> Array:
        return self.program.simulate(parameters, labels, rng, like)

    def draw_prior(self, n: int, rng: np.random.Generator) -> Parameters | None:
        return self.program.draw_prior(n, rng)

    def stated_prior(self, columns: Names, classes: Array) -> Any:
        return self.program.stated_prior(self.positions)


def program_of(block: Block, classes: Array) -> Program:
    """The program of any whole block, to declare in PyMC."""
    if isinstance(block.posterior, SampledPosterior):
        return block.posterior.program
    family = as_conjugate(block.family, "to_pymc", block.title)
    prior = block.posterior.conjugate_prior
    known = block.estimate() if prior is None else None
    return FamilyProgram(family, block.statistics, block.columns, classes, prior, known)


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
    by_stratum: bool = False,
) -> Block:
    """One family's model, which is optimised or sampled when a result is first needed."""
    program: Program
    if isinstance(family, Custom) and isinstance(statistics, Rows):
        program = CustomProgram(family, statistics, columns, classes)
    elif not isinstance(family, ConjugateFamily):
        raise TypeError(f"{family!r} must be a ConjugateFamily or Custom to be fitted.")
    elif not family.generative:
        raise ValueError(
            f"{type(family).__name__} is no generative model, so PyMC cannot fit it. Use a "
            'conjugate prior with engine="auto", or Multinomial.'
        )
    elif stated.is_conjugate(prior := _own_prior(family, columns)):
        exact = Block.in_closed_form(family, statistics, columns, classes, method, by_stratum)
        program = program_of(exact, classes)
    else:
        program = FamilyProgram(family, statistics, columns, classes, prior)
    # A stream apart from that of any other block, whose draws would otherwise move in step.
    entropy = None if seed is None else [seed, *repr(columns[0]).encode()]
    seed = int(np.random.default_rng(entropy).integers(2**31))
    solution = Solution(program, dict(sampler or {}), seed)
    posterior = SampledPosterior(family, statistics, solution, np.arange(len(columns)))
    return Block(columns, posterior, method, UNTEMPERED)
