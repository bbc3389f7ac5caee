"""The EM loop."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bayesnb.arrays import Floats, Ints
from bayesnb.kernels.normalise import scale_rows
from bayesnb.latent.mixture import Counted, Mixture
from bayesnb.model.fitted import Settings
from bayesnb.printing.progress import progress_bar

#: EM stops when a step gains less than so many nats for each row: to compare runs, and to finish.
ROUGH, FINE = 1e-6, 1e-11

MOST_STEPS = 5000

#: After so many steps, which settle the hill, EM leaps ahead by up to so many wherever that gains.
_PLAIN_STEPS, _LONGEST_LEAP = 4, 100


class Summit(NamedTuple):
    """Where EM stopped: statistics, the memberships under their estimate, and the way there."""

    counted: Counted
    memberships: Floats
    objective: list[float]

    @property
    def height(self) -> float:
        return self.objective[-1]

    def in_order(self, classes: Ints) -> Summit:
        blocks = [each.regroup(np.argsort(classes), len(classes)) for each in self.counted.blocks]
        counted = Counted(self.counted.classes[classes], blocks)
        return Summit(counted, self.memberships[:, classes], self.objective)


def step(mixture: Mixture, counted: Counted) -> Summit:
    estimate, log_prior = mixture.maximise(counted)
    memberships, log_likelihood = mixture.memberships(estimate)
    return Summit(counted, memberships, [log_prior + log_likelihood])


def advance(mixture: Mixture, memberships: Floats) -> Summit:
    weighted = memberships.copy()
    scale_rows(mixture.weights, weighted)
    return step(mixture, mixture.count(weighted))


def climb(
    mixture: Mixture,
    memberships: Floats,
    tolerance: float,
    tick: Callable[[], object],
    most_steps: int = MOST_STEPS,
) -> Summit:
    """Take steps from these memberships until they gain too little."""
    least, summit = tolerance * mixture.weights.sum(), advance(mixture, memberships)
    objective, path = summit.objective, [summit.memberships]
    while len(objective) < most_steps:
        tick()
        higher = advance(mixture, summit.memberships)
        # Only an M step that is no exact maximum can fall: one with ddof, or with pairwise gaps.
        if not (gain := higher.height - summit.height) >= 0:
            break
        summit = higher
        path.append(summit.memberships)
        objective.append(summit.height)
        if gain <= least:
            break
        if len(path) == 3:
            if len(objective) > _PLAIN_STEPS:
                leap = advance(mixture, _ahead(mixture.weights, *path))
                summit = max(summit, leap, key=lambda s: s.height)
                objective[-1] = summit.height
            path = [summit.memberships]
    return summit._replace(objective=objective)


def _ahead(weights: Floats, first: Floats, second: Floats, third: Floats) -> Floats:
    """Where three memberships in a row are heading: SQUAREM (Varadhan and Roland, 2008)."""
    slope = second - first
    bend = third - second - slope
    run, turn = (np.einsum("i,ik,ik", weights, part, part) for part in (slope, bend))
    length = np.clip(np.sqrt(run / (turn + 1e-300)), 1, _LONGEST_LEAP)
    ahead = np.maximum(first + 2 * length * slope + length**2 * bend, third / 10)
    scale_rows(1 / np.einsum("ik->i", ahead), ahead)
    return np.asarray(ahead)


def progress(what: str, settings: Settings) -> Any:
    """A count of the passes over the rows, which `progressbar` can force on or off, as for NUTS."""
    return progress_bar(what, " passes", None, (settings.sampler or {}).get("progressbar"))
