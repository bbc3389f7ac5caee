"""Fitting and predicting on Dask frames and arrays. Needs `pip install ".[dask]"`.

Each partition is summarised where it lies, and the statistics are merged in a tree. All tasks are
pure, so Dask simply repeats those that a lost worker held.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from bayesnb.arrays import Array
from bayesnb.data.errors import CellError
from bayesnb.deferred import da, dask
from bayesnb.model.stack import Predictor, with_each_member
from bayesnb.streaming import Batch, Model, fit_batches
from bayesnb.uncertainty.unfamiliar import warn_of_unfamiliar

_FAN_IN = 4


def _require_dask(collection: Any, name: str) -> None:
    if not dask.is_dask_collection(collection):
        raise TypeError(
            f"{name} must be a Dask frame, series or array, but it is a "
            f"{type(collection).__name__}. For data in memory, call the model's own methods."
        )


def _partitions(collection: Any, name: str) -> list[Any]:
    _require_dask(collection, name)
    # Optimised apart, X and y would each get their own shuffle and their own fusion of files, and
    # their rows would no longer match. Unoptimised, they share the tasks of their common source.
    if isinstance(collection, da.Array):
        return list(_whole_rows(collection).to_delayed(optimize_graph=False).ravel())
    return list(collection.to_delayed(optimize_graph=False))


def _whole_rows(array: Any) -> Any:
    return array.rechunk({1: -1}) if array.ndim == 2 and array.numblocks[1] > 1 else array


def _beside(X: Any, collection: Any, name: str, n_partitions: int) -> list[Any]:
    if collection is None and name == "sample_weight":
        return [None] * n_partitions
    both_arrays = all(isinstance(c, da.Array) for c in (X, collection))
    if both_arrays and X.shape[0] == collection.shape[0]:
        collection = collection.rechunk({0: X.chunks[0]})
    partitions = _partitions(collection, name)
    if len(partitions) != n_partitions:
        raise ValueError(
            f"X has {n_partitions} partitions, but {name} has {len(partitions)}. Take both from "
            "one frame, or repartition them alike."
        )
    return partitions


def _require_same_rows(X: Any, other: Any, name: str, number: int) -> None:
    """Refuse a partition whose index shows that its rows come in another order than X's."""
    if not (hasattr(X, "iloc") and hasattr(other, "iloc")) or X.index.equals(other.index):
        return
    renumbered = any(each.index.equals(pd.RangeIndex(len(each))) for each in (X, other))
    if not renumbered or X.index.sort_values().equals(other.index.sort_values()):
        raise ValueError(
            f"In partition {number}, X and {name} have different indexes, so their rows may not "
            "match. Take both from one frame, after any shuffle, merge or persist."
        )


def _work_on(
    work: Callable[..., Any], shared: Any, X: Any, y: Any, weights: Any, number: int
) -> Any:
    _require_same_rows(X, y, "y", number)
    _require_same_rows(X, weights, "sample_weight", number)
    if not (X.shape[0] or y.shape[0]):
        return None
    try:
        return work(shared, Batch(X, y, weights, number, n_threads=1))
    except CellError as error:
        raise _Partitions.located(error, number) from None


def _merge_present(merge: Callable[..., Any], *parts: Any) -> Any:
    present = [part for part in parts if part is not None]
    return reduce(merge, present) if present else None


@dataclass(frozen=True)
class _Partitions:
    """The `Batches` of Dask collections: for each partition, its delayed X, y and weights."""

    parts: list[tuple[Any, Any, Any]]

    def reduce(
        self, work: Callable[..., Any], shared: Any, merge: Callable[..., Any], task: str
    ) -> Any:
        shared, merged = _opaque(shared), dask.delayed(_merge_present)
        level = [dask.delayed(_work_on)(work, shared, *p, i) for i, p in enumerate(self.parts)]
        while len(level) > 1:
            level = [merged(merge, *level[i : i + _FAN_IN]) for i in range(0, len(level), _FAN_IN)]
        # Each pass is computed apart, so that no partition stays in memory to wait for the plan.
        return level[0].compute()

    @staticmethod
    def located(error: CellError, number: int) -> CellError:
        reason = f"{error.reason} (The row is counted within partition {number}.)"
        return CellError(error.column, error.value, error.row, reason)


def fit[M: Model](model: M, X: Any, y: Any, sample_weight: Any = None) -> M:
    """Fit `model` on Dask collections, on the current scheduler, and return it.

    Parameters
    ----------
    model : a `StackedNB`, or another bayesnb estimator that does not learn its calibration
    X : Dask frame, series of texts, or array of shape (rows, columns)
    y, sample_weight : Dask series or array, partitioned like `X`

    The partitions are read twice: to choose the families as `model.fit` would, and to fit them.
    Learned parents, and a stack's members, exponents and weights, come from a sample of at most
    20,000 rows, which is brought to this process.
    """
    rows = _partitions(X, "X")
    labels = _beside(X, y, "y", len(rows))
    weights = _beside(X, sample_weight, "sample_weight", len(rows))
    fit_batches(model, _Partitions(list(zip(rows, labels, weights, strict=True))))
    return model


def _opaque(value: Any) -> Any:
    """The value as one task, which Dask sends to each worker once and does not look inside."""
    return dask.delayed(value, traverse=False)


def _proba(X: Any, fitted: Predictor) -> Any:
    proba: Array = np.empty((0, len(fitted.classes)))
    if X.shape[0]:
        warn_of_unfamiliar(fitted.naive, table := fitted.plan.align(X))
        proba = fitted.proba(table)
    return pd.DataFrame(proba, X.index, fitted.classes) if hasattr(X, "iloc") else proba


def predict_proba(model: Model, X: Any) -> Any:
    """Lazy class probabilities: a Dask array for an array, else a frame with a column a class."""
    _require_dask(X, "X")
    fitted = with_each_member(
        model.fitted_, lambda m: replace(m, settings=replace(m.settings, n_threads=1))
    )
    if not isinstance(X, da.Array):
        meta = pd.DataFrame(np.empty((0, len(fitted.classes))), X._meta.index, fitted.classes)
        return X.map_partitions(_proba, _opaque(fitted), meta=meta)
    X = _whole_rows(X)
    chunks = (X.chunks[0], (len(fitted.classes),))
    new_axis = [1] if X.ndim == 1 else None
    return X.map_blocks(
        _proba, _opaque(fitted), chunks=chunks, new_axis=new_axis, meta=np.empty((0, 0))
    )
