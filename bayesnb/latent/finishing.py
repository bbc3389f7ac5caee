"""From where EM stopped to a fitted model."""

import warnings
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bayesnb.blocks.chains import ConvergenceWarning
from bayesnb.blocks.summed_out import SummedOutPosterior
from bayesnb.latent import em, gibbs
from bayesnb.latent.mixture import Mixture
from bayesnb.model.partly_labelled import Climb, PartlyLabelled
from bayesnb.model.training import Training, summarise_soft


def finish(
    mixture: Mixture, summit: em.Summit, climb: Climb, tick: Callable[[], object]
) -> PartlyLabelled:
    """The model at the summit, with draws of the hidden labels if its method needs them."""
    if mixture.needs_draws:
        drawn = gibbs.sample(mixture, summit.memberships, tick)
    else:
        drawn = gibbs.Completions(np.zeros((0, mixture.n_classes)), [None] * len(mixture.rows))
        _warn_if_climbing(summit)
    counts = drawn.counts.mean(axis=0) if mixture.needs_draws else summit.counted.classes
    if mixture.is_exchangeable:
        order = np.argsort(-counts, kind="stable")
        counts, drawn, summit = counts[order], drawn.in_order(order), summit.in_order(order)
    outline, blocks = mixture.outline, []
    seeds = np.random.default_rng(outline.settings.seed).integers(2**31, size=len(drawn.blocks))
    for j, block in enumerate(outline.blocks):
        posterior = SummedOutPosterior(
            mixture.families[j],
            summit.counted.blocks[j],
            mixture.priors[j],
            block.method,
            drawn.blocks[j],
            drawn.n_chains,
            int(seeds[j]),
        )
        blocks.append(replace(block, posterior=posterior))
    class_prior = replace(outline.class_prior, counts=counts, completions=drawn.counts)
    parts = _training(mixture, summit), outline.settings, class_prior, tuple(blocks)
    return PartlyLabelled(*parts, outline.left_out, climb=climb)


def _warn_if_climbing(summit: em.Summit) -> None:
    if len(summit.objective) == em.MOST_STEPS:
        warnings.warn(
            f"EM was still climbing after {em.MOST_STEPS:,} steps, so the likelihood is nearly "
            "flat and the estimate is loose. Use fewer classes, or more columns.",
            ConvergenceWarning,
            stacklevel=2,
        )


def _training(mixture: Mixture, summit: em.Summit) -> Training:
    """The expected statistics of all the plan's columns, of which the blocks may lack some."""
    outline = mixture.outline
    if [b.columns for b in outline.blocks] == [g.columns for g in outline.plan.groups]:
        classes, blocks = summit.counted
        return Training(outline.plan, outline.classes, classes, tuple(blocks))
    weighted = summit.memberships * mixture.weights[:, None]
    n_threads = outline.settings.n_threads
    return summarise_soft(
        outline.plan, mixture.examples.table, outline.classes, weighted, n_threads
    )
