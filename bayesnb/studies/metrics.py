"""Scores of predictions, their spread over folds, and paired differences."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayesnb.arrays import Floats, Ints
from bayesnb.uncertainty.reliability import calibration_error, confidence_bins

#: Each metric's name in a table, and in a report.
METRICS = {
    "accuracy": "accuracy",
    "log_loss": "log-loss",
    "brier": "Brier score",
    "ece": "calib. error",
}

#: The metrics that are means over rows, and so can be paired fold by fold.
PAIRED = ("accuracy", "log_loss", "brier")


@dataclass(frozen=True, eq=False)
class Scores:
    """`zero_rows` counts the rows whose own class got probability 0, whatever they weigh."""

    accuracy: float
    log_loss: float
    brier: float
    zero_rows: int
    binned: Floats

    @property
    def ece(self) -> float:
        return float(calibration_error(self.binned))

    def record(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in (*METRICS, "zero_rows")}

    def without_probabilities(self) -> "Scores":
        return Scores(self.accuracy, np.nan, np.nan, 0, self.binned * np.nan)


def scores(log_proba: Floats, labels: Ints, weights: Floats | None = None) -> Scores:
    """Score (rows, classes) log probabilities. Weights must be positive. Nothing is clipped."""
    rows, proba, chosen = np.arange(len(labels)), np.exp(log_proba), log_proba.argmax(axis=1)
    own, correct = log_proba[rows, labels], chosen == labels
    binned = confidence_bins(proba[rows, chosen], correct, weights)
    proba[rows, labels] -= 1
    return Scores(
        accuracy=float(np.average(correct, weights=weights)),
        log_loss=float(np.average(0.0 - own, weights=weights)),  # -own would print as -0.000
        brier=float(np.average(np.einsum("ij,ij->i", proba, proba), weights=weights)),
        zero_rows=int(np.isneginf(own).sum()),
        binned=binned,
    )


def _sd(values: Floats) -> float:
    return float(values.std(ddof=1)) if len(values) > 1 and np.isfinite(values).all() else np.nan


def over_folds(folds: Sequence[Scores]) -> dict[str, float]:
    """Each metric's mean over the folds, and its standard deviation.

    One small fold overstates the calibration error, so that is taken over all folds' rows at
    once. Its spread is that of its jackknife pseudo-values, which for a mean are the folds' own.
    """
    found: dict[str, float] = {}
    for name in PAIRED:
        values = np.array([getattr(fold, name) for fold in folds])
        found |= {name: float(values.mean()), f"{name}_sd": _sd(values)}
    binned = np.stack([fold.binned for fold in folds])
    whole, others = binned.sum(axis=0), len(folds) - 1
    found["ece"] = float(calibration_error(whole))
    found["ece_sd"] = others * _sd(calibration_error(whole - binned)) if others else np.nan
    return found | {"zero_rows": sum(fold.zero_rows for fold in folds)}


def tables(x: str, found: Mapping[tuple[Any, Any], Sequence[Scores]]) -> tuple[Any, Any]:
    """Scores by (`x`, method) as two tidy frames: over the folds, and fold by fold."""
    table = [{x: at, "method": name} | over_folds(each) for (at, name), each in found.items()]
    folds = [
        {x: at, "fold": fold, "method": name} | scored.record()
        for (at, name), each in found.items()
        for fold, scored in enumerate(each)
    ]
    return pd.DataFrame(table), pd.DataFrame(folds)


def paired_differences(folds: Any, test_per_train: float) -> Any:
    """`method` minus `against` for every pair, with Nadeau and Bengio's corrected t interval.

    Folds share training rows, so their scores are correlated, and the variance of their mean is
    taken as (1 / folds + test rows / training rows) times that of one fold.
    """
    by_name = {name: part[list(PAIRED)].to_numpy() for name, part in folds.groupby("method")}
    index, rows = [], []
    for ours, theirs in permutations(by_name, 2):
        with np.errstate(invalid="ignore"):  # both may be infinite
            gaps = by_name[ours] - by_name[theirs]
            gaps[np.abs(gaps) < 1e-12] = 0
            rows += [(gap.mean(), _sd(gap)) for gap in gaps.T]
        index += [(ours, theirs, metric) for metric in PAIRED]
    n_folds = folds["fold"].nunique()
    difference, sd = np.reshape(rows, (-1, 2)).T
    se = sd * np.sqrt(1 / n_folds + test_per_train)
    margin = special.stdtrit(n_folds - 1, 0.975) * se
    with np.errstate(divide="ignore", invalid="ignore"):
        t = np.where((difference == 0) & (se == 0), 0, difference / se)
    columns = {
        "difference": difference,
        "se": se,
        "lower": difference - margin,
        "upper": difference + margin,
        "p_value": 2 * special.stdtr(n_folds - 1, -np.abs(t)),
    }
    levels = ["method", "against", "metric"]
    return pd.DataFrame(columns, pd.MultiIndex.from_tuples(index, names=levels)).sort_index()
