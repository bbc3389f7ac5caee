"""Class probabilities under each draw of the parameters."""

import math

from bayesnb.arrays import Floats
from bayesnb.kernels.jit import kernel
from bayesnb.kernels.lanes import WIDTH, full, load, store, where
from bayesnb.kernels.special import exp, log


@kernel
def normalise_draws(scores: Floats, log_prior: Floats, out: Floats, entropies: Floats) -> None:
    """out[i, :, draw] = softmax(scores[i, draw, :] + log_prior[:, draw]).

    `scores` is (rows, draws, classes), `log_prior` (classes, draws) and `out` (rows, classes,
    draws). Where every class is impossible, the result is the prior. `entropies` is (rows, draws)
    and receives -sum(p log p), or has no rows if it is not wanted.
    """
    n_rows, n_draws, n_classes = scores.shape
    for i in range(n_rows):
        for k in range(n_classes):
            for draw in range(n_draws):
                out[i, k, draw] = scores[i, draw, k] + log_prior[k, draw]
        for draw in range(0, n_draws, WIDTH):
            max_joint, max_prior = full(-math.inf), full(-math.inf)
            for k in range(n_classes):
                joint, prior = load(out, (i, k, draw)), load(log_prior, (k, draw))
                max_joint = where(joint > max_joint, joint, max_joint)
                max_prior = where(prior > max_prior, prior, max_prior)
            possible = max_joint > -math.inf
            evidence, weighted_logs = full(0), full(0)
            for k in range(n_classes):
                prior = load(log_prior, (k, draw)) - max_prior
                log_mass = where(possible, load(out, (i, k, draw)) - max_joint, prior)
                mass = exp(log_mass)
                store(out, (i, k, draw), mass)
                evidence += mass
                weighted_logs += where(mass > 0, mass * log_mass, 0)
            inverse = 1 / evidence
            for k in range(n_classes):
                store(out, (i, k, draw), load(out, (i, k, draw)) * inverse)
            if len(entropies):
                store(entropies, (i, draw), log(evidence) - weighted_logs * inverse)
