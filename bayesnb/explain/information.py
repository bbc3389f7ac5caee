"""Impurity, and how much of it one column removes: the first split of a decision tree."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import special

from bayesnb.arrays import Floats
from bayesnb.checks import MAX_TABLE, check_choice, check_size
from bayesnb.data.errors import show
from bayesnb.data.inputs import as_table
from bayesnb.data.labels import read_labels


def _shares(counts: Any) -> Floats:
    try:
        values = np.asarray(list(counts.values()) if isinstance(counts, dict) else counts, float)
    except TypeError, ValueError:
        values = np.array(np.nan)
    sound = values.ndim and np.isfinite(values).all() and (values >= 0).all()
    if not (sound and values.any(axis=-1).all()):
        raise ValueError(
            "counts must be a list of counts or probabilities, none negative and not all 0, but "
            f"it is {show(counts)}. To count labels, use y.value_counts()."
        )
    return np.asarray(values / values.sum(axis=-1, keepdims=True))


def _plain(values: Floats) -> Any:
    return values if values.ndim else float(values)


def entropy(counts: Any) -> Any:
    """The entropy in bits of some counts or probabilities, or of each row of a table of them.

    >>> round(entropy([10, 6]), 6)
    0.954434
    """
    return _plain(special.entr(_shares(counts)).sum(axis=-1) / np.log(2))


def gini(counts: Any) -> Any:
    """The chance that two draws differ, for counts or probabilities as in `entropy`.

    >>> gini([10, 6])
    0.46875
    """
    return _plain(1 - (_shares(counts) ** 2).sum(axis=-1))


class Gain(float):
    """The impurity that a split removes. It is a number, which also has these attributes."""

    #: The impurity of the labels, and its average over the branches.
    before: float
    after: float
    #: For numbers, the best split is `x <= threshold`, and `curve` is the gain of each candidate.
    threshold: float | None
    curve: Any

    @classmethod
    def of(cls, before: float, after: float, threshold: float | None, curve: Any) -> Self:
        gain = cls(max(before - after, 0))
        gain.before, gain.after, gain.threshold, gain.curve = before, after, threshold, curve
        return gain

    @property
    def gain(self) -> float:
        return float(self)

    def __str__(self) -> str:
        split = "" if self.threshold is None else f", split at {self.threshold:.6g}"
        return f"{float(self):.6g} (from {self.before:.6g} to {self.after:.6g}{split})"

    __repr__ = __str__


def information_gain(x: Any, y: Any, criterion: str = "entropy") -> Gain:
    """How far splitting on one column lowers the impurity of the labels.

    Strings, booleans and pandas categoricals get a branch for each level. Numbers are split in two
    at the best threshold, halfway between two neighbours. Rows where `x` is missing are left out.

    Parameters
    ----------
    x, y : array-like of shape (rows,)
    criterion : {"entropy", "gini"}

    Examples
    --------
    >>> gain = information_gain([1, 2, 3, 4], ["a", "a", "b", "b"])
    >>> float(gain), gain.threshold
    (1.0, 2.5)
    """
    check_choice("criterion", criterion, ("entropy", "gini"))
    impurity = entropy if criterion == "entropy" else gini
    table = as_table({"x": x} if np.ndim(x) == 1 else x)
    if len(table.names) != 1:
        raise ValueError(
            f"x must be one column, but it has {len(table.names)}. For a whole table, use "
            "X.apply(information_gain, y=y) or model.feature_relevance()."
        )
    column, (classes, labels, _) = table.column(0), read_labels(y, len(table))
    codes, values = column.coded()
    if not (present := codes >= 0).any():
        raise ValueError("Every value of x is missing, so there is nothing to split on.")
    size = len(values) * len(classes)
    check_size(
        size, "The counts of each value and class", "Round x, or use fewer classes.", MAX_TABLE
    )
    cells = codes[present] * np.int64(len(classes)) + labels[present]
    counts = np.bincount(cells, minlength=size).reshape(len(values), -1)
    total = counts.sum(axis=0)

    def share(branches: Any) -> Any:
        return impurity(branches) * branches.sum(axis=1) / total.sum()

    before = impurity(total)
    if column.kind in ("string", "boolean") or len(values) == 1:
        return Gain.of(before, float(share(counts[counts.any(axis=1)]).sum()), None, None)
    numbers = np.array(values, float)
    if np.isinf(numbers).any():
        raise ValueError("x holds an infinity, beside which no threshold lies. Mark it as missing.")
    order = np.argsort(numbers)
    low, high, left = numbers[order[:-1]], numbers[order[1:]], counts[order[:-1]].cumsum(axis=0)
    halfway = low / 2 + high / 2
    thresholds, after = np.where(halfway < high, halfway, low), share(left) + share(total - left)
    best = int(np.argmax(after <= after.min() + 1e-14))  # the first of any that tie
    curve = pd.Series(before - after, pd.Index(thresholds, name="threshold"), name="gain")
    return Gain.of(before, float(after[best]), float(thresholds[best]), curve)
