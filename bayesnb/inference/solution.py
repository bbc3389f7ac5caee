"""The results of PyMC for a program: estimates and draws, each computed when first needed."""

import warnings
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from bayesnb.arrays import Parameters
from bayesnb.blocks.chains import Chains, ConvergenceWarning
from bayesnb.deferred import DropsCaches
from bayesnb.families.update import Method
from bayesnb.inference import backend
from bayesnb.inference.interrupts import interruptible
from bayesnb.inference.program import Program


@dataclass(frozen=True, eq=False)
class Solution(DropsCaches):
    """`modes` and `sampled` hold what the fit itself needed, and are saved with it."""

    program: Program
    sampler: dict[str, Any]
    seed: int
    modes: dict[str, Parameters] = field(default_factory=dict)
    sampled: Chains | None = None

    def solved(self, method: Method) -> Solution:
        """The same, with the result that `method` predicts from."""
        if method == "mle" or method == "map":
            return replace(self, modes=self.modes | {method: self.mode(method)})
        return replace(self, sampled=self.chains)

    @property
    def title(self) -> str:
        return self.program.family.title(self.program.columns)

    @cached_property
    def _density(self) -> backend.Density:
        density = backend.Density(self.program.working_model(), self.title)
        self.program.check_data(density)
        density.check_start()
        return density

    @cached_property
    def _modes_so_far(self) -> dict[str, Parameters]:
        return dict(self.modes)

    def mode(self, method: Literal["mle", "map"]) -> Parameters:
        """Every variable at the maximum."""
        if method not in self._modes_so_far:
            names = list(self.program.dims)  # declaring the prior checks it, even for the MLE
            found = self.program.mode_in_closed_form(method)
            if found is None:
                with interruptible():
                    density = self._density
                    expanded = density.expand(backend.maximise(density, method)[None], names)
                found = {name: values[0] for name, values in expanded.items()}
            self._modes_so_far[method] = found
        return self._modes_so_far[method]

    def collapsing_scale(self) -> str | None:
        """The scale of a hierarchy that leaves the posterior without a highest mode, if any."""
        return self._density.collapsing_scale()

    @cached_property
    def chains(self) -> Chains:
        return self.sampled or self._sample(self.sampler)

    def chains_of(self, n_chains: int, n_draws: int) -> Chains:
        """The first of the draws if there are enough, else those of a longer run."""
        if n_chains <= self.chains.shape[0] and n_draws <= self.chains.shape[1]:
            return self.chains.first(n_chains, n_draws)
        return self._sample(self.sampler | {"chains": n_chains, "draws": n_draws})

    def _sample(self, options: dict[str, Any]) -> Chains:
        with interruptible():
            chains = backend.sample(self._density, list(self.program.dims), options, self.seed)
        rhat, ess, faults = chains.largest_rhat(), chains.smallest_ess(), []
        if rhat.value > 1.05:
            faults.append(f"R-hat is {rhat.value:.2f} for {rhat.variable}")
        if ess.value < 100:
            faults.append(f"the effective sample size is {ess.value:.0f} for {ess.variable}")
        if chains.divergences > np.prod(chains.shape) / 1000:
            faults.append(f"{chains.divergences:,} transitions diverged")
        if faults:
            warnings.warn(
                f"NUTS did not converge for {self.title}: {', and '.join(faults)}. Try "
                'sampler={"draws": 2000, "tune": 2000, "target_accept": 0.99}, or a non-centred '
                "hierarchy (centered=False in a Prior). diagnose() says more.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return chains
