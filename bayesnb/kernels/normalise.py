"""From joint log probabilities to class probabilities."""

import math

import numpy as np

from bayesnb.arrays import Floats, Ints
from bayesnb.kernels.jit import kernel
from bayesnb.kernels.lanes import WIDTH, every, full, load, store, total, where
from bayesnb.kernels.special import exp

#: Beyond this size, rounding can reach the ninth decimal of a score.
_LARGE_SCORE = 2.0**22

#: Rounding cannot swap two scores whose relative difference is above this.
_CLEAR_LEAD = 1e-5


@kernel
def fill_rows(row: Floats, out: Floats) -> None:
    """`out[:] = row`, which NumPy does slowly when rows are short."""
    for i in range(out.shape[0]):
        for k in range(out.shape[1]):
            out[i, k] = row[k]


@kernel
def scale_rows(factors: Floats, out: Floats) -> None:
    """`out *= factors[:, None]`, likewise."""
    for i in range(out.shape[0]):
        for k in range(out.shape[1]):
            out[i, k] *= factors[i]


@kernel
def has_large(scores: Floats) -> bool:
    """Whether any score is so large that rounding may matter."""
    flat, large = scores.reshape(scores.size), full(0)
    for cell in range(0, len(flat), WIDTH):
        x = load(flat, (cell,))
        large = where(x * x > _LARGE_SCORE**2, 1, large)
    return not every(large == 0)


@kernel
def near_ties(scores: Floats) -> Ints:
    """The rows whose top two scores are so large and close that rounding matters."""
    n_rows, n_classes = scores.shape
    rows, found = np.empty(n_rows, np.intp), 0
    for i in range(n_rows):
        best, second = -math.inf, -math.inf
        for k in range(n_classes):
            second = max(second, min(best, scores[i, k]))
            best = max(best, scores[i, k])
        if abs(best) > _LARGE_SCORE and best - second < _CLEAR_LEAD * abs(best):
            rows[found] = i
            found += 1
    return rows[:found]


@kernel
def normalise(scores: Floats, log_prior: Floats, as_log: bool) -> int:
    """Replace each row of (rows, classes) by its softmax, or its log-softmax if `as_log`.

    A row that is -inf in every class gets the prior. Returns the number of such rows.
    """
    n_rows, n_classes = scores.shape
    # Each step covers a batch of rows, so that no load waits for the store before it.
    batch = max(1, min(1024 // n_classes, n_rows))
    flat = scores.reshape(n_rows * n_classes)
    masses = np.empty((batch, n_classes))
    flat_masses = masses.reshape(batch * n_classes)
    n_impossible = 0
    for first in range(0, n_rows, batch):
        rows = min(batch, n_rows - first)
        for i in range(first, first + rows):
            best = -math.inf
            for k in range(n_classes):
                best = max(best, scores[np.uintp(i), k])
            if best == -math.inf:
                n_impossible += 1
                best = 0.0
                for k in range(n_classes):
                    scores[i, k] = log_prior[k]
            for k in range(n_classes):
                scores[np.uintp(i), k] -= best
        for cell in range(0, rows * n_classes, WIDTH):
            store(flat_masses, (cell,), exp(load(flat, (first * n_classes + cell,))))
        for i in range(rows):
            partial = load(masses, (i, 0))
            for k in range(WIDTH, n_classes, WIDTH):
                partial += load(masses, (i, k))
            evidence = total(partial)
            if as_log:
                log_evidence = math.log(evidence)
                for k in range(n_classes):
                    scores[first + i, k] -= log_evidence
            else:
                for k in range(0, n_classes, WIDTH):
                    store(scores, (first + i, k), load(masses, (i, k)) / evidence)
    return n_impossible


@kernel
def settle_memberships(scores: Floats, labels: Ints, shares: Floats, evidence: Floats) -> None:
    """Give each labelled row wholly to its class, and write each row's log `evidence`.

    `shares` is the softmax of the (rows, classes) `scores`, and a label of -1 is hidden.
    """
    for i in range(len(labels)):
        if labels[i] >= 0:
            shares[i] = 0
            shares[i, labels[i]] = 1
            evidence[i] = scores[i, labels[i]]
            continue
        best, most = -math.inf, 0.0
        for k in range(scores.shape[1]):
            best, most = max(best, scores[i, k]), max(most, shares[i, k])
        evidence[i] = best - math.log(most)
