"""Scorers: functions that add the log likelihoods of rows to an array of (rows, classes)."""

from collections.abc import Callable

import numpy as np

from bayesnb.arrays import Floats, Ints
from bayesnb.data.table import Table

#: `score(table, out)` adds the log likelihood of each row to `out`, of shape (rows, classes).
type Scorer = Callable[[Table, Floats], None]

#: `score(table, labels, removed)` gives (rows, classes) log likelihoods, each row's computed
#: after the weight `removed` of that row has been taken out of its class.
type LooScorer = Callable[[Table, Ints, Floats], Floats]

#: The exponents of a likelihood that is not calibrated.
UNTEMPERED = np.ones(1)


def tempered(log_values: Floats, exponents: Floats) -> Floats:
    """Log likelihoods times their exponents. An exponent of 0 silences even a zero."""
    if (exponents == 1).all():
        return log_values
    return np.where(exponents > 0, log_values, 0) * exponents


def scores_of(score: Scorer, table: Table, width: int) -> Floats:
    """The scores as a new array of (rows, width)."""
    out = np.zeros((len(table), width))
    if len(table):
        score(table, out)
    return out


def with_own_class(score: Scorer, table: Table, labels: Ints, own: Floats, width: int) -> Floats:
    """The rows' scores, with `own` under their own classes: the only ones that a row leaves."""
    scores = scores_of(score, table, width)
    scores.reshape(-1)[np.arange(0, scores.size, width) + labels] = own
    return scores


def log_mean_exp(scores: Floats, axis: int) -> Floats:
    """It overwrites `scores`, which SciPy's logsumexp would copy several times."""
    peak = scores.max(axis=axis, keepdims=True)
    peak[np.isneginf(peak)] = 0
    scores -= peak
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(np.exp(scores, out=scores).mean(axis=axis)) + peak.squeeze(axis))
