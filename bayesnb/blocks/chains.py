"""Draws from a sampler, and whether they can be trusted."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from bayesnb.arrays import Array, Parameters
from bayesnb.deferred import az, xr


class ConvergenceWarning(UserWarning):
    """The result of a sampler or an optimiser is not to be relied on."""


class Extreme(NamedTuple):
    """The worst value of a diagnostic, and the variable that has it."""

    value: float
    variable: str


@dataclass(frozen=True, eq=False)
class Chains:
    """Each variable's draws as (chains, draws, ...), and the sampler's own `stats`."""

    values: Parameters
    stats: dict[str, Array]

    @property
    def shape(self) -> tuple[int, int]:
        n_chains, n_draws = next(iter(self.values.values())).shape[:2]
        return n_chains, n_draws

    def pooled(self) -> Parameters:
        """The chains end to end."""
        return {name: v.reshape(-1, *v.shape[2:]) for name, v in self.values.items()}

    def first(self, n_chains: int, n_draws: int) -> Self:
        values = {name: v[:n_chains, :n_draws] for name, v in self.values.items()}
        stats = {name: v[:n_chains, :n_draws] for name, v in self.stats.items()}
        return replace(self, values=values, stats=stats)

    @property
    def divergences(self) -> int:
        return int(self.stats["diverging"].sum())

    def largest_rhat(self) -> Extreme:
        """NaN for a single chain."""
        return self._worst(az.rhat, 1) if self.shape[0] > 1 else Extreme(np.nan, "")

    def smallest_ess(self) -> Extreme:
        """The bulk effective sample size."""
        return self._worst(az.ess, -1)

    def _worst(self, diagnostic: Any, sign: int) -> Extreme:
        found = []
        for name, values in self.values.items():
            flat = values.reshape(*self.shape, -1)
            varying = flat[..., np.ptp(flat, axis=(0, 1)) > 0]  # a constant has no diagnostics
            if varying.size:
                with np.errstate(all="ignore"):
                    each = diagnostic(xr.Dataset({"v": (("chain", "draw", "entry"), varying)}))
                signed = np.nan_to_num(sign * each["v"].to_numpy(), nan=np.inf if sign > 0 else 0)
                found.append(Extreme(abs(float(signed.max())), name))
        stuck = Extreme(np.inf if sign > 0 else 0, next(iter(self.values)))
        return max(found, key=lambda extreme: sign * extreme.value, default=stuck)
