"""Class probabilities under each draw of the parameters."""

import math

from bayesnb.arrays import Floats
from bayesnb.kernels.jit import kernel
from bayesnb.kernels.lanes import WIDTH, full, load, store, where
from bayesnb.kernels.special import exp, log


@kernel
def normalise_draws(scores: Floats, log_prior: Floats, out: Floats, entropies: Floats) -> None:
    """From (rows, draws, classes) log likelihoods to (rows, classes, draws) probabilities.

    `log_prior` is (classes, draws), and is all that counts where every class is impossible.
    `entropies` is (rows, draws), in nats, or has no rows if they are not wanted.
    """
    n_rows, n_draws, n_classes = scores.shape
    for i in range(n_rows):
        for k in range(n_classes):
            for draw in range(n_draws):
                out[i, k, draw] = scores[i, draw, k] + log_prior[k, draw]
        for draw in range(0, n_draws, WIDTH):
            best, likeliest = full(-math.inf), full(-math.inf)
            for k in range(n_classes):
                joint, prior = load(out, (i, k, draw)), load(log_prior, (k, draw))
                best = where(joint > best, joint, best)
                likeliest = where(prior > likeliest, prior, likeliest)
            possible, evidence, weighted = best > -math.inf, full(0), full(0)
            for k in range(n_classes):
                prior = load(log_prior, (k, draw)) - likeliest
                gap = where(possible, load(out, (i, k, draw)) - best, prior)
                mass = exp(gap)
                store(out, (i, k, draw), mass)
                evidence += mass
                weighted += where(mass > 0, mass * gap, 0)
            inverse = 1 / evidence
            for k in range(n_classes):
                store(out, (i, k, draw), load(out, (i, k, draw)) * inverse)
            if len(entropies):
                store(entropies, (i, draw), log(evidence) - weighted * inverse)
