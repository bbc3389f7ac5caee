"""A bounded sample of whole rows, as they were given, drawn from batches in any order.

Each row gets a random key, and those with the smallest are kept, so all have the same chance
wherever they lie. Only a class too rare to be drawn gets a few more than its share.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from bayesnb.arrays import Array, Floats, Ints
from bayesnb.data.examples import Examples
from bayesnb.data.inputs import as_table
from bayesnb.data.labels import joined_classes, positions_in
from bayesnb.deferred import pd

#: As many rows are kept as hold so many cells, within these bounds.
_CELLS, _FEWEST_ROWS, _MOST_ROWS = 2**23, 1000, 20_000

#: Each class is sure of one row, and of up to so many while those fill at most this share.
_MOST_RESERVED, _RESERVED_SHARE = 10, 0.02


@dataclass(frozen=True, eq=False)
class KeptRows:
    """At most `size` rows. `origins` is (rows, 2): each one's batch, and its position there."""

    X: Any
    classes: Array
    labels: Ints
    weights: Floats | None
    keys: Floats
    origins: Ints
    size: int

    @classmethod
    def of(cls, X: Any, examples: Examples, batch: int) -> KeptRows:
        """From a frame, series, array or sparse matrix, which `examples` views."""
        width, rows = max(examples.table.stored_width(), 1), np.flatnonzero(examples.all_weights)
        size = int(np.clip(_CELLS // width, _FEWEST_ROWS, _MOST_ROWS))
        keys = np.random.default_rng(batch).random(len(rows))
        chosen = _chosen(keys, examples.labels[rows], len(examples.classes), size)
        kept = examples.rows(rows := rows[chosen])
        origins = np.column_stack([np.full(len(rows), batch), rows])
        return cls(
            _take(X, rows), kept.classes, kept.labels, kept.weights, keys[chosen], origins, size
        )

    def among(self, classes: Array) -> KeptRows:
        """The same rows among `classes`, which include all of their own."""
        labels = positions_in(classes, self.classes)[self.labels].astype(np.int32)
        return replace(self, classes=classes, labels=labels)

    def merge(self, other: KeptRows) -> KeptRows:
        classes, size = joined_classes(self.classes, other.classes), min(self.size, other.size)
        both = self.among(classes), other.among(classes)
        labels, keys, origins = (
            np.concatenate([getattr(each, name) for each in both])
            for name in ("labels", "keys", "origins")
        )
        rows, weights = _chosen(keys, labels, len(classes), size), None
        if self.weights is not None and other.weights is not None:
            weights = np.concatenate([self.weights, other.weights])[rows]
        X = _take(_joined(self.X, other.X), rows)
        return KeptRows(X, classes, labels[rows], weights, keys[rows], origins[rows], size)

    def examples(self) -> Examples:
        return Examples.of(as_table(self.X), self.classes, self.labels, self.weights)


def _chosen(keys: Floats, labels: Ints, n_classes: int, size: int) -> Ints:
    """The positions of the rows to keep, in their order."""
    reserved = np.clip(int(_RESERVED_SHARE * size / n_classes), 1, _MOST_RESERVED)
    by_key = np.argsort(keys)
    by_class = by_key[np.argsort(labels[by_key], kind="stable")]
    in_order = labels[by_class]
    sure = by_class[np.arange(len(keys)) - np.searchsorted(in_order, in_order) < reserved]
    others = by_key[~np.isin(by_key, sure)]
    return np.sort(np.concatenate([sure, others[: max(size - len(sure), 0)]]))


def _take(X: Any, rows: Ints) -> Any:
    if hasattr(X, "iloc"):
        return X.iloc[rows].reset_index(drop=True)
    return (X.tocsr() if sparse.issparse(X) else X)[rows]


def _joined(first: Any, second: Any) -> Any:
    if hasattr(first, "iloc"):
        return pd.concat([first, second], ignore_index=True)
    if sparse.issparse(first) or sparse.issparse(second):
        return sparse.vstack([sparse.csr_array(first), sparse.csr_array(second)], format="csr")
    is_masked = np.ma.isMaskedArray(first) or np.ma.isMaskedArray(second)
    return (np.ma if is_masked else np).concatenate([first, second])
