"""Cross-conformal prediction sets: the classes that look no worse than held-out truths did."""

import numpy as np
from scipy import special

from bayesnb.arrays import Bools, Floats
from bayesnb.data.table import Table
from bayesnb.model.stack import Predictor
from bayesnb.uncertainty.observations import effective


def predict_set(fitted: Predictor, table: Table, coverage: float, by_class: bool) -> Bools:
    limits, shift = fitted.remember(_limits, coverage, by_class)
    log_proba = fitted.proba(table, as_log=True)
    # The limits hold for probabilities under the class prior that the scores had.
    as_scored = log_proba if shift is None else special.log_softmax(log_proba - shift, axis=1)
    sets: Bools = as_scored >= -limits * (1 + 1e-9)  # rounding must not break a tie
    empty = np.flatnonzero(~sets.any(axis=1))
    sets[empty, log_proba[empty].argmax(axis=1)] = True
    return sets


def _limits(fitted: Predictor, coverage: float, by_class: bool) -> tuple[Floats, Floats | None]:
    """The worst score that a set admits, by class or for all, and any shift of the class prior."""
    if (held := fitted.set_scores) is None:
        raise ValueError(
            "predict_set needs the held-out scores that fit keeps when it learns a calibration, "
            'and this model has none. Fit it with calibrate=True or calibrate="temperature".'
        )
    shift = held.shift(fitted.log_prior)
    groups = held.labels if by_class else np.zeros_like(held.labels)
    order = np.lexsort((held.scores, groups))
    ends = np.cumsum(np.bincount(groups, minlength=len(fitted.classes) if by_class else 1))
    limits = np.zeros(len(ends))
    for group, rows in enumerate(np.split(order, ends[:-1])):
        # Survey weights and a new class prior may describe the rows to come, or may only favour a
        # class: cover either way.
        counts, ratios = held.counts[rows], np.exp(shift[held.labels[rows]])
        weightings = counts, *(effective(held.weights[rows] * r, counts) for r in (1, ratios))
        limits[group] = max(_limit(held.scores[rows], each, coverage) for each in weightings)
    return limits, shift if shift.any() else None


def _limit(sorted_scores: Floats, weights: Floats, coverage: float) -> float:
    """The score of rank coverage * (n + 1), since the new row is one more. Too few give inf."""
    new_row = min(1.0, float(weights.max(initial=0)))
    needed = coverage * (weights.sum() + new_row) * (1 - 1e-12)
    return float(np.append(sorted_scores, np.inf)[np.searchsorted(weights.cumsum(), needed)])
