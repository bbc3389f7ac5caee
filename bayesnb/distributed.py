"""Fitting and predicting on Dask frames and arrays. Needs `pip install ".[dask]"`.

Each partition is summarised where it lies, and the summaries are merged in a tree. All tasks are
pure, so Dask simply repeats those that a lost worker held.
"""

from dataclasses import replace
from functools import reduce
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from scipy import sparse

from bayesnb import fitted as fitting
from bayesnb.data.errors import CellError
from bayesnb.data.inputs import as_table
from bayesnb.deferred import da, dask
from bayesnb.estimators.base import Core
from bayesnb.plan import Plan, make_plan
from bayesnb.summary import Examples, Summary, summarise

M = TypeVar("M", bound=Core)

_FAN_IN = 4

#: The families are chosen from this many rows, taken evenly from the partitions' heads.
_SAMPLE_ROWS = 20_000


def _partitions(collection: Any, name: str) -> list[Any]:
    if not dask.is_dask_collection(collection):
        raise TypeError(
            f"{name} must be a Dask frame, series or array, but it is a "
            f"{type(collection).__name__}. For data in memory, call the model's own methods."
        )
    if isinstance(collection, da.Array):
        return list(_whole_rows(collection).to_delayed().ravel())
    return list(collection.to_delayed())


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


def _head(X: Any, weights: Any, n_rows: int) -> Any:
    rows = np.arange(X.shape[0]) if weights is None else np.flatnonzero(np.asarray(weights))
    return X.iloc[rows[:n_rows]] if hasattr(X, "iloc") else X[rows[:n_rows]]


def _plan(heads: list[Any], features: Any) -> Plan:
    stack = pd.concat if hasattr(heads[0], "iloc") else np.concatenate
    sample = (sparse.vstack if sparse.issparse(heads[0]) else stack)(heads)
    return make_plan(as_table(sample), features, None, 1)


def _in_partition(number: int, error: CellError) -> CellError:
    reason = f"{error.reason} (The row is counted within partition {number}.)"
    return CellError(error.column, error.value, error.row, reason)


def _summarise(plan: Plan, X: Any, y: Any, weights: Any, number: int) -> Summary | None:
    if not X.shape[0] or (weights is not None and not np.any(weights)):
        return None
    try:
        return summarise(plan, Examples.read(plan.align(X), y, weights), n_threads=1)
    except CellError as error:
        raise _in_partition(number, error) from None


def _merge(plan: Plan, *summaries: Summary | None) -> Summary | None:
    # A plan that has travelled may not equal itself: a user's tokenizer is then another object.
    present = [replace(summary, plan=plan) for summary in summaries if summary is not None]
    return reduce(Summary.merge, present) if present else None


def fit(model: M, X: Any, y: Any, sample_weight: Any = None) -> M:
    """Fit `model` on Dask collections, on the current scheduler, and return it.

    Parameters
    ----------
    model : a bayesnb estimator that does not learn its calibration
    X : Dask frame, series of texts, or array of shape (rows, columns)
    y, sample_weight : Dask series or array, partitioned like `X`

    Columns that `model` does not declare get their families from the first rows of every partition.
    """
    model._require_streaming()
    settings, rows = model._settings(), _partitions(X, "X")
    labels = _beside(X, y, "y", len(rows))
    weights = _beside(X, sample_weight, "sample_weight", len(rows))
    each = -(-_SAMPLE_ROWS // len(rows))
    heads = [dask.delayed(_head)(part, w, each) for part, w in zip(rows, weights, strict=True)]
    # Computed first, so that no partition has to stay in memory while it waits for the plan.
    plan = _plan(list(dask.compute(*heads)), model._features())
    shared = _opaque(plan)
    parts = zip(rows, labels, weights, range(len(rows)), strict=True)
    level = [dask.delayed(_summarise)(shared, *part) for part in parts]
    while len(level) > 1:
        level = [
            dask.delayed(_merge)(shared, *level[i : i + _FAN_IN])
            for i in range(0, len(level), _FAN_IN)
        ]
    summary = level[0].compute()
    model.fitted_ = fitting.fit(replace(summary, plan=plan), settings)
    return model


def _opaque(value: Any) -> Any:
    """The value as one task, which Dask sends to each worker once and does not look inside."""
    return dask.delayed(value, traverse=False)


def _proba(X: Any, fitted: fitting.Fitted) -> Any:
    no_rows = np.empty((0, len(fitted.classes)))
    proba = fitted.proba(fitted.plan.align(X)) if X.shape[0] else no_rows
    return pd.DataFrame(proba, X.index, fitted.classes) if hasattr(X, "iloc") else proba


def predict_proba(model: Core, X: Any) -> Any:
    """Lazy class probabilities: a Dask array for an array, else a frame with a column a class."""
    _partitions(X, "X")
    fitted = model._fitted
    fitted = replace(fitted, settings=replace(fitted.settings, n_threads=1))
    if not isinstance(X, da.Array):
        meta = pd.DataFrame(np.empty((0, len(fitted.classes))), X._meta.index, fitted.classes)
        return X.map_partitions(_proba, _opaque(fitted), meta=meta)
    X = _whole_rows(X)
    chunks = (X.chunks[0], (len(fitted.classes),))
    new_axis = [1] if X.ndim == 1 else None
    return X.map_blocks(
        _proba, _opaque(fitted), chunks=chunks, new_axis=new_axis, meta=np.empty((0, 0))
    )
