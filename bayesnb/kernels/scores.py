"""How good some predictions were, row by row and as a ranking."""

import numpy as np

from bayesnb.arrays import Bools, Floats, Ints
from bayesnb.kernels.jit import kernel


def score_rows(log_proba: Floats, labels: Ints) -> tuple[Floats, Floats]:
    """(4, rows): whether the top class is right, log-loss, Brier score and confidence. Then
    (classes, rows) scores that rise with the probabilities, also where those round to 1."""
    each, ranked = np.empty((4, len(labels))), np.empty(log_proba.shape[::-1])
    _score_rows(log_proba, np.exp(log_proba), labels, each, ranked)
    return each, ranked


@kernel
def _score_rows(
    log_proba: Floats, proba: Floats, labels: Ints, each: Floats, ranked: Floats
) -> None:
    for i in range(len(labels)):
        top, best, brier, others = 0, -np.inf, 0.0, 0.0
        for k in range(len(ranked)):
            ranked[k, i] = score = log_proba[i, k]
            top, best = k if score > best else top, max(best, score)
            brier += (proba[i, k] - (k == labels[i])) ** 2
        for k in range(len(ranked)):
            others += proba[i, k] * (k != top)
        if others < 0.5:
            ranked[top, i] = -others  # above log(0.5), and so above every less probable row
        each[0, i] = top == labels[i]
        each[1, i] = 0.0 - log_proba[i, labels[i]]  # a plain minus would print as -0.000
        each[2, i], each[3, i] = brier, proba[i, top]


def auc_and_average_precision(
    scores: Floats, positive: Bools, weights: Floats | None
) -> tuple[float, float]:
    """The area under the ROC curve, in which ties count half, and the mean precision over the
    positive rows when each one's score is the threshold."""

    def in_order(chosen: Bools) -> tuple[Floats, Floats]:
        own = scores.compress(chosen)
        if weights is None:  # sorting alone is several times faster
            return np.sort(own), np.ones(len(own))
        order = own.argsort()
        return own[order], weights.compress(chosen)[order]

    return _lower_the_threshold(*in_order(positive), *in_order(~positive))


@kernel
def _lower_the_threshold(
    hits: Floats, hit_weights: Floats, misses: Floats, miss_weights: Floats
) -> tuple[float, float]:
    true = false = tied = outranked = precision = 0.0
    j = len(misses) - 1
    for i in range(len(hits) - 1, -1, -1):
        tied += hit_weights[i]
        if i and hits[i - 1] == hits[i]:
            continue
        above = false
        while j >= 0 and misses[j] >= hits[i]:
            false += miss_weights[j]
            above += miss_weights[j] * (misses[j] > hits[i])
            j -= 1
        true += tied
        outranked += tied * (above + false) / 2
        precision += tied * true / (true + false)
        tied = 0.0
    for rest in range(j + 1):
        false += miss_weights[rest]
    return 1 - outranked / (true * false), precision / true
