"""Scores of predictions, and their spread over folds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesnb.arrays import Floats, Ints
from bayesnb.conjugates import ratio
from bayesnb.data.examples import Examples
from bayesnb.kernels.scores import auc_and_average_precision, score_rows
from bayesnb.model.fitted import Fitted
from bayesnb.uncertainty.ranking import rarest
from bayesnb.uncertainty.reliability import calibration_error, confidence_bins

#: Each metric's name in a table, and in a report.
METRICS = {
    "accuracy": "accuracy",
    "log_loss": "log-loss",
    "brier": "Brier score",
    "ece": "calib. error",
    "auc": "AUC",
    "average_precision": "avg. precision",
    "balanced_accuracy": "bal. accuracy",
}

#: The metrics that are means over rows, and so can be paired row by row.
PAIRED = ("accuracy", "log_loss", "brier")

#: The metrics that are means over classes.
BY_CLASS = ("auc", "average_precision", "balanced_accuracy")

#: Counts of the held-out rows that make a log-loss infinite, or a measure of the variance floor.
COUNTS = ("zero_rows", "floor_rows")

#: A value a hundredth of its column's sd from a collapsed class costs more nats than this.
_HUGE_LOSS = 500


def as_loss(values: Any, metric: str) -> Any:
    """A metric's values, with the sign under which lower is better."""
    return -values if metric in ("accuracy", *BY_CLASS) else values


def ranking_metrics(class_counts: Floats) -> tuple[str, ...]:
    """Which of `BY_CLASS` to show: all, if a class has under a quarter of the commonest's rows."""
    is_rare = 4 * class_counts[rarest(class_counts)] < class_counts.max()
    return BY_CLASS if is_rare else ("auc",)


@dataclass(frozen=True, eq=False)
class Scores:
    """One fold's scores. `by_class` is (3, classes), and NaN for a class that it cannot score."""

    accuracy: float
    log_loss: float
    brier: float
    binned: Floats
    by_class: Floats
    zero_rows: int
    floor_rows: int

    def record(self) -> dict[str, float]:
        return (
            {name: getattr(self, name) for name in PAIRED}
            | {"ece": float(calibration_error(self.binned))}
            | dict(zip(BY_CLASS, _mean_of_known(self.by_class, 1).tolist(), strict=True))
            | {name: getattr(self, name) for name in COUNTS}
        )

    def without_probabilities(self) -> Scores:
        by_class = self.by_class * [[np.nan], [np.nan], [1]]
        return Scores(self.accuracy, np.nan, np.nan, self.binned * np.nan, by_class, 0, 0)


def scores(
    log_proba: Floats, unseen: Examples, class_counts: Floats, fitted: Fitted | None
) -> tuple[Scores, Floats]:
    """Score rows of positive weight: together, and in `PAIRED` each, as (3, rows). None is clipped.

    `class_counts`, of the whole study, name the rarer class. `fitted` is the model that predicted,
    if it was one of ours.
    """
    labels, weights, counts = unseen.labels, unseen.weights, unseen.class_counts
    each, ranked = score_rows(log_proba, labels)
    (correct, loss, _, confidence), by_class = each, np.full((3, len(counts)), np.nan)
    hits = np.bincount(labels, correct * unseen.all_weights, len(counts)).astype(float)
    by_class[2] = ratio(hits, counts)
    if np.count_nonzero(counts) > 1:
        for k in [rarest(class_counts)] if len(counts) == 2 else np.flatnonzero(counts):
            by_class[:2, k] = auc_and_average_precision(ranked[k], labels == k, weights)
    accuracy, log_loss, brier = np.average(each[:3], axis=1, weights=weights).tolist()
    binned = confidence_bins(confidence, correct > 0, weights)
    floor_rows = 0 if fitted is None else _count_floor_rows(fitted, loss, labels)
    zero_rows = int(np.isinf(loss).sum())
    return Scores(accuracy, log_loss, brier, binned, by_class, zero_rows, floor_rows), each[:3]


def _count_floor_rows(fitted: Fitted, loss: Floats, labels: Ints) -> int:
    """Rows whose loss would be infinite, but for the floor under an MLE's variance of 0."""
    if not len(huge := labels[(loss > _HUGE_LOSS) & np.isfinite(loss)]):
        return 0
    collapsed = np.zeros(len(fitted.classes), bool)
    for block in fitted.blocks:
        if (exact := block.posterior.exact) and exact.update(block.method).is_mle:
            collapsed |= exact.family.collapsed(exact.statistics)
    return int(collapsed[huge].sum())


def _mean_of_known(values: Floats, axis: int) -> Floats:
    return ratio(np.nansum(values, axis), (~np.isnan(values)).sum(axis))


def sd(values: Floats) -> float:
    return float(values.std(ddof=1)) if len(values) > 1 and np.isfinite(values).all() else np.nan


def over_folds(folds: Sequence[Scores]) -> dict[str, float]:
    """Each metric's mean over the folds, and its standard deviation.

    One small fold overstates the calibration error, so that is taken over all folds' rows at
    once. Its spread is that of its jackknife pseudo-values, which for a mean are the folds' own.
    A fold may lack a class, so `BY_CLASS` are averaged over the folds first, and then the classes.
    """
    found: dict[str, float] = {}
    for name in PAIRED:
        values = np.array([getattr(fold, name) for fold in folds])
        found |= {name: float(values.mean()), f"{name}_sd": sd(values)}
    binned = np.stack([fold.binned for fold in folds])
    whole, others = binned.sum(axis=0), len(folds) - 1
    found["ece"] = float(calibration_error(whole))
    found["ece_sd"] = others * sd(calibration_error(whole - binned)) if others else np.nan
    by_class = np.stack([fold.by_class for fold in folds], axis=1)
    for name, values in zip(BY_CLASS, by_class, strict=True):
        by_fold = _mean_of_known(values, 1)
        found[name] = float(_mean_of_known(_mean_of_known(values, 0), 0))
        found[f"{name}_sd"] = sd(by_fold[~np.isnan(by_fold)])
    return found | {name: sum(getattr(fold, name) for fold in folds) for name in COUNTS}


def tables(
    x: str, found: Mapping[tuple[Any, Any], Sequence[Scores]], priors: Mapping[tuple[Any, Any], str]
) -> tuple[Any, Any]:
    """Scores by (`x`, method) as two tidy frames: over the folds, and fold by fold."""
    table = [
        {x: at, "method": name} | over_folds(each) | {"prior": priors[at, name]}
        for (at, name), each in found.items()
    ]
    folds = [
        {x: at, "fold": fold, "method": name} | scored.record()
        for (at, name), each in found.items()
        for fold, scored in enumerate(each)
    ]
    return pd.DataFrame(table), pd.DataFrame(folds)
