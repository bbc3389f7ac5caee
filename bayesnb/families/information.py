"""The mutual information, in bits, between the class and a column."""

from collections.abc import Callable

import numpy as np
from scipy import special

from bayesnb.arrays import Floats, Ints
from bayesnb.kernels.threads import chunks

#: Where a density is cut to measure its information, in standard deviations of each class.
_CUTS = np.linspace(-4, 4, 81)


def of_counts(counts: Floats, starts: Ints) -> Floats:
    """For each run of entries of a (classes, entries) table of counts."""

    def sum_x_log_x(values: Floats) -> Floats:
        by_run = np.add.reduceat(special.xlogy(values, values), starts[:-1], axis=1)
        return np.asarray(by_run.sum(axis=0))

    by_class = np.add.reduceat(counts, starts[:-1], axis=1)
    n = by_class.sum(axis=0)
    nats = sum_x_log_x(counts) - sum_x_log_x(counts.sum(axis=0, keepdims=True))
    nats += special.xlogy(n, n) - special.xlogy(by_class, by_class).sum(axis=0)
    return np.asarray(np.maximum(nats, 0) / np.where(n > 0, n, 1) / np.log(2))


def of_outcomes(counts: Floats) -> Floats:
    """For each column of counts by (classes, columns, outcomes)."""
    flat = counts.reshape(len(counts), -1)
    return of_counts(flat, np.arange(0, flat.shape[1] + 1, counts.shape[2]))


def of_ones_and_zeros(ones: Floats, zeros: Floats) -> Floats:
    return of_outcomes(np.stack([ones, np.maximum(zeros, 0)], axis=-1))


def of_distributions(
    n: Floats, centre: Floats, sd: Floats, cdf: Callable[[Ints, Floats], Floats], discrete: bool
) -> Floats:
    """Cut each column finely wherever some class has its mass, and count the slices.

    `cdf(columns, cuts)` gives (classes, columns, cuts). The other arrays are (classes, columns).
    """
    gains, n_classes = np.empty(n.shape[1]), len(n)
    by_size = np.argsort(centre.max(axis=0))  # so that small counts share their few cuts
    for part in chunks(len(gains), 2 * n_classes * len(_CUTS)):
        at = by_size[part]
        top = (centre[:, at] + 4 * sd[:, at]).max() + 2
        if discrete and top < 2 * len(_CUTS):
            cuts = np.arange(top)
        else:
            nodes = centre[:, at].T[..., None] + sd[:, at].T[..., None] * _CUTS
            cuts = np.sort(nodes.reshape(len(at), -1))[:, :: max(1, n_classes // 2)]
            cuts = np.floor(np.maximum(cuts, 0)) if discrete else cuts
        shares = np.maximum(np.diff(cdf(at, cuts), prepend=0, append=1), 0)
        gains[at] = of_outcomes(n[:, at, None] * shares)
    return gains


def of_simulated(log_likelihoods: Floats, labels: Ints, n: Floats) -> float:
    """From the (rows, classes) scores of rows simulated evenly from classes of sizes `n`."""
    shares = (n + 1e-12) / (n + 1e-12).sum()
    posterior = special.softmax(log_likelihoods + np.log(shares), axis=1)
    nats = special.rel_entr(posterior, shares).sum(axis=1)
    return float(np.average(nats, weights=shares[labels]) / np.log(2))
