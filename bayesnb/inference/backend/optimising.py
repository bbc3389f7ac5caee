"""MLE and MAP by optimisation."""

import warnings
from typing import Any

import numpy as np
from scipy import optimize

from bayesnb.arrays import Floats
from bayesnb.blocks.chains import ConvergenceWarning
from bayesnb.blocks.posterior import NoModeError
from bayesnb.inference.backend.density import Density, Goal

#: Slopes are per `Density.scales`, so near a mode they are its distance in standard deviations.
_FLAT, _STILL_RISING = 1e-7, 0.05
_ROUNDS, _STEPS = 25, 200

_REPARAMETERISE = (
    'Use method="posterior", or a non-centred hierarchy (centered=False in a Prior), or a prior '
    "that keeps the scale from 0, such as InverseGamma."
)


def _climb(density: Density, x: Floats, scales: Floats, goal: Goal) -> Floats:
    origin, target = density(x, goal)[0], density.standardised(goal, x, scales)

    def loss(z: Floats) -> tuple[float, Floats]:
        logp, gradient = target(z)
        if not (np.isfinite(logp) and np.isfinite(gradient).all()):
            return 1.0, np.zeros(len(z))  # worse than the origin, so the line search steps back
        return origin - logp, -gradient

    options: Any = {"maxiter": _STEPS, "ftol": 0, "gtol": _FLAT / 10, "maxls": 40}
    found = optimize.minimize(loss, np.zeros(len(x)), jac=True, method="L-BFGS-B", options=options)
    return np.asarray(x + scales * found.x)


def maximise(density: Density, goal: Goal) -> Floats:
    """Where the likelihood, or the posterior density without Jacobian, is highest."""
    x, gain = density.start, np.inf
    with np.errstate(all="ignore"):
        for _ in range(_ROUNDS):
            scales, (logp, gradient) = density.scales(x, goal), density(x, goal)
            slopes = np.nan_to_num(abs(scales * gradient), nan=np.inf)
            if slopes.max() < _FLAT or not gain > 1e-11:
                break
            x = _climb(density, x, scales, goal)
            gain = density(x, goal)[0] - logp
    collapsing = density.collapsing_scale() if goal == "map" else None
    if slopes.max() > _STILL_RISING:
        advice = (
            "A class whose values are all equal does that, and so does a concentration below 1 "
            'with a count of 0. Use method="posterior" or "mean".'
        )
        variable = collapsing or density.name_at(int(slopes.argmax()))
        raise NoModeError(
            f"The {goal.upper()} of {density.title} does not exist, or is out of the optimiser's "
            f"reach: the density keeps rising along {variable}. "
            + (_REPARAMETERISE if collapsing else advice)
        )
    if collapsing:
        warnings.warn(
            f"The MAP of {density.title} does not exist: the density grows without bound as "
            f"{collapsing} nears 0. The fit is a local mode. {_REPARAMETERISE}",
            ConvergenceWarning,
            stacklevel=2,
        )
    if goal == "mle":
        _warn_of_bounds(density, x)
    return x


def _warn_of_bounds(density: Density, x: Floats) -> None:
    for rv, part in zip(density.model.free_RVs, density.slices, strict=True):
        transform = density.model.rvs_to_transforms[rv]
        if getattr(transform, "name", "") == "interval" and abs(x[part]).max() > 12:
            warnings.warn(
                f"The MLE of {density.title} stops at a bound of the prior of {rv.name}, so it is "
                "the best value within those bounds only. Widen them if they are not the "
                "parameter's own.",
                ConvergenceWarning,
                stacklevel=2,
            )
