"""Gibbs sampling from the closed forms: labels given parameters, then parameters given labels."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import optimize

from bayesnb.arrays import Floats, Ints, Parameters
from bayesnb.blocks.chains import Chains, ConvergenceWarning
from bayesnb.blocks.summed_out import in_order
from bayesnb.conjugates import Conjugate
from bayesnb.kernels.choosing import choose
from bayesnb.kernels.threads import one_blas_thread
from bayesnb.latent.mixture import Estimate, Mixture

#: By default, a chain's first run has as many sweeps as cost so much, within these bounds.
_COST, _FEWEST_SWEEPS, _MOST_SWEEPS = 2e8, 10, 250

#: Until R-hat is this low, the run so far is discarded for one twice as long, up to so many times.
_RHAT, _DOUBLINGS = 1.05, 3

#: The completions that are kept hold about so many numbers at most.
_KEPT = 2**23


class Completions(NamedTuple):
    """Draws of the hidden labels, as the class counts and the posteriors that they lead to."""

    counts: Floats
    blocks: Sequence[Parameters | None]
    n_chains: int = 0

    def in_order(self, classes: Ints) -> Completions:
        blocks = [
            own and {name: v[:, classes] if v.shape[1] > 1 else v for name, v in own.items()}
            for own in self.blocks
        ]
        return self._replace(counts=self.counts[:, classes], blocks=blocks)


class _Run(NamedTuple):
    """The class counts and log likelihood of every sweep, and the posteriors of those kept."""

    counts: Floats
    log_likelihood: Floats
    posteriors: list[list[Conjugate]]


@dataclass(eq=False)
class _Chain:
    """With `reference` memberships, each sweep renames its classes to agree best with those."""

    mixture: Mixture
    memberships: Floats
    reference: Floats | None
    rng: np.random.Generator

    def __post_init__(self) -> None:
        hidden, weights = self.mixture.is_hidden, self.mixture.weights
        self._labelled = self.memberships * (weights * ~hidden)[:, None]
        self._single = np.flatnonzero(hidden & (weights == 1))
        self._repeated = np.flatnonzero(hidden & (weights > 1))

    def _draw_labels(self) -> Floats:
        """The weight of each row in each class. A row that stands for several has a draw each."""
        weighted, single, repeated = self._labelled.copy(), self._single, self._repeated
        weighted[single, choose(self.memberships, self.rng)[single]] = 1
        sizes = self.mixture.weights[repeated].astype(np.int64)
        weighted[repeated] = self.rng.multinomial(sizes, self.memberships[repeated])
        if self.reference is None:
            return weighted
        _, order = optimize.linear_sum_assignment(self.reference.T @ weighted, maximize=True)
        is_renamed = (order != np.arange(len(order))).any()
        return weighted.take(order, axis=1) if is_renamed else weighted

    def _draw_parameters(self, counts: Floats, posteriors: list[Conjugate]) -> Estimate:
        blocks = []
        for block, family, posterior in zip(
            self.mixture.outline.blocks, self.mixture.families, posteriors, strict=True
        ):
            if posterior.improper().any():
                raise ValueError(
                    f"Some labels leave the posterior of {block.title} improper. Give it a proper "
                    'prior, or use method="mle" or "map".'
                )
            drawn = posterior.broadcast(block.statistics.shape).draw(1, self.rng)
            blocks.append(family.named(tuple(values[0] for values in drawn)))
        return Estimate(self.mixture.class_prior(counts).draw(1, self.rng)[0], blocks)

    def run(self, n_sweeps: int, n_kept: int, tick: Callable[[], object]) -> _Run:
        run = _Run(np.empty((n_sweeps, self.mixture.n_classes)), np.empty(n_sweeps), [])
        kept = set(in_order(n_kept, n_sweeps).tolist())
        for sweep in range(n_sweeps):
            counted = self.mixture.count(self._draw_labels())
            posteriors = [each.distribution for each in self.mixture.posteriors(counted)]
            estimate = self._draw_parameters(counted.classes, posteriors)
            self.memberships, run.log_likelihood[sweep] = self.mixture.memberships(estimate)
            run.counts[sweep] = counted.classes
            if sweep in kept:
                run.posteriors.append(posteriors)
            tick()
        return run


@one_blas_thread()
def sample(mixture: Mixture, memberships: Floats, tick: Callable[[], object]) -> Completions:
    """Run chains from EM's memberships. Tempering is no part of the model, so it does not apply."""
    settings, examples = mixture.outline.settings, mixture.examples.with_whole_hidden_rows()
    mixture = replace(mixture, examples=examples, tempering=np.ones(len(memberships)))
    options = settings.sampler or {}
    reference = memberships if mixture.is_exchangeable else None
    rngs = np.random.default_rng(settings.seed).spawn(options.get("chains", 4))
    chains = [_Chain(mixture, memberships, reference, rng) for rng in rngs]
    affordable = int(np.clip(_COST / mixture.cost, _FEWEST_SWEEPS, _MOST_SWEEPS))
    n_sweeps = options.get("draws", affordable)
    size = sum(b.family.size_of_draw(*b.statistics.shape) for b in mixture.outline.blocks)
    n_kept = int(np.clip(_KEPT // (len(chains) * max(size, 1)), 1, n_sweeps))

    def run_all(n: int, n_kept: int) -> list[_Run]:
        return mixture.each(lambda chain: chain.run(n, n_kept, tick), chains)

    run_all(options.get("tune", n_sweeps // 2), 0)
    runs = run_all(n_sweeps, n_kept)
    for _ in range(_DOUBLINGS if affordable > _FEWEST_SWEEPS else 0):
        if not _rhat(runs) > _RHAT:
            break
        runs = run_all(n_sweeps := 2 * n_sweeps, n_kept)
    if (rhat := _rhat(runs)) > _RHAT:
        warnings.warn(
            f"The chains over the hidden labels disagree after {n_sweeps:,} sweeps (R-hat is "
            f'{rhat:.2f}), so the posterior is rough. Ask for more, as in sampler={{"draws": '
            f'{4 * n_sweeps}}}, or use method="map", which needs none.',
            ConvergenceWarning,
            stacklevel=2,
        )
    counts = np.vstack([run.counts[in_order(n_kept, n_sweeps)] for run in runs])
    by_block = zip(*(each for run in runs for each in run.posteriors), strict=True)
    return Completions(counts, [_stacked(each) for each in by_block], len(chains))


def _rhat(runs: list[_Run]) -> float:
    traces = {name: np.stack([getattr(run, name) for run in runs]) for name in _Run._fields[:2]}
    if not np.ptp(traces["log_likelihood"]):  # nothing is unknown
        return 1.0
    return Chains(traces, {}).largest_rhat().value


def _stacked(posteriors: tuple[Conjugate, ...]) -> Parameters:
    names = posteriors[0].hyperparameters
    return {name: np.stack([getattr(each, name) for each in posteriors]) for name in names}
