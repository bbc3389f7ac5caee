"""Finding classes in rows that have no label at all, from several starts."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bayesnb.arrays import Floats, Ints
from bayesnb.data.examples import Examples
from bayesnb.families.gaussian import Gaussian
from bayesnb.families.multivariate_gaussian import MultivariateGaussian
from bayesnb.latent import em
from bayesnb.latent.finishing import finish
from bayesnb.latent.mixture import Mixture
from bayesnb.model.fitted import Settings
from bayesnb.model.partly_labelled import Climb, PartlyLabelled
from bayesnb.model.plan import Group, Plan

#: A default prior is learned from the classes that so many steps without one find.
_PILOT_STEPS = 20


def find_classes(
    plan: Plan, examples: Examples, settings: Settings, n_starts: int
) -> PartlyLabelled:
    mixture = Mixture.of(plan, examples, settings)
    order = _by_likelihood(mixture)
    first, *rngs = np.random.default_rng(settings.seed).spawn(n_starts + 1)
    with em.progress("Finding classes", settings) as bar:
        steps = 1 if mixture.method == "mle" else _PILOT_STEPS  # the MLE uses no prior
        without_prior, start = replace(mixture, method="mle"), _start(mixture, order, first)
        pilot = em.climb(without_prior, start, em.ROUGH, bar.update, steps)
        mixture = mixture.with_priors_from(pilot.counted)
        best, maxima = _highest(
            mixture, _independent(plan, examples, settings), order, rngs, bar.update
        )
        tolerance = em.ROUGH if mixture.needs_draws else em.FINE
        last = em.climb(mixture, em.step(mixture, best.counted).memberships, tolerance, bar.update)
        objective = np.array(best.objective + last.objective)
        climb = Climb(float(mixture.weights.sum()), 1.0, objective, maxima)
        return finish(mixture, last, climb, bar.update)


def _independent(plan: Plan, examples: Examples, settings: Settings) -> Mixture | None:
    """The model without its covariances, if it has any.

    They explain the gaps between classes away, so that few random starts would find those.
    """
    groups = tuple(
        Group(Gaussian(), g.columns) if isinstance(g.family, MultivariateGaussian) else g
        for g in plan.groups
    )
    if groups == plan.groups:
        return None
    return Mixture.of(replace(plan, groups=groups), examples, replace(settings, method="mle"))


def _by_likelihood(mixture: Mixture) -> Ints:
    """The rows by their likelihood in one class, so that their order and repeats move no start."""
    alike = mixture.count(np.repeat(mixture.weights[:, None], mixture.n_classes, axis=1))
    estimate, _ = replace(mixture, method="mle").maximise(alike)
    return np.argsort(mixture.scores(0 * estimate.shares, estimate.blocks)[:, 0], kind="stable")


def _start(mixture: Mixture, order: Ints, rng: np.random.Generator) -> Floats:
    """Memberships under classes that each lie between one random row and all the rows."""
    n_classes, weights = mixture.n_classes, mixture.weights
    rows = rng.choice(order, n_classes, p=weights[order] / weights.sum())
    anchored = mixture.anchored_at(
        rows, np.arange(n_classes), rng.uniform(0.5, 1, n_classes) / n_classes
    )
    return em.step(replace(mixture, method="mle"), anchored).memberships


def _highest(
    mixture: Mixture,
    independent: Mixture | None,
    order: Ints,
    rngs: list[np.random.Generator],
    tick: Callable[[], object],
) -> tuple[em.Summit, Floats]:
    """The best of the starts, and the height of each. Every other begins on `independent`."""

    def climb_from(number: int) -> em.Summit:
        if independent is None or number % 2:
            start = _start(mixture, order, rngs[number])
        else:
            start = _start(independent, order, rngs[number])
            start = em.climb(independent, start, em.ROUGH, tick, _PILOT_STEPS).memberships
        summit = em.climb(mixture, start, em.ROUGH, tick)
        return summit._replace(memberships=np.zeros(0))  # those of all the starts would fill memory

    def is_proper(summit: em.Summit) -> bool:
        """A class that has shrunk to a point has the greatest likelihood, and is no finding."""
        pairs = zip(mixture.families, summit.counted.blocks, strict=True)
        return mixture.method != "mle" or not any(f.collapsed(s).any() for f, s in pairs)

    summits = mixture.each(climb_from, range(len(rngs)))
    best = max(summits, key=lambda summit: (is_proper(summit), summit.height))
    return best, np.array([summit.height for summit in summits if summit.height <= best.height])
