"""Fitting and predicting on Dask frames and arrays. Needs `pip install ".[dask]"`.

Each partition is summarised where it lies, and the statistics are merged in a tree. All tasks are
pure, so Dask simply repeats those that a lost worker held.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from bayesnb.arrays import Array
from bayesnb.data.errors import CellError
from bayesnb.data.examples import Examples
from bayesnb.data.inputs import as_table
from bayesnb.data.labels import NO_WEIGHT, joined_classes, read_labels
from bayesnb.deferred import da, dask
from bayesnb.estimators.estimator import Estimator
from bayesnb.model.fitted import Fitted
from bayesnb.model.plan import Plan
from bayesnb.model.profile import Profile
from bayesnb.model.training import Training, summarise
from bayesnb.uncertainty.unfamiliar import warn_of_unfamiliar

M = TypeVar("M", bound=Estimator)

_FAN_IN = 4


class _Summarised(NamedTuple):
    """Some partitions' classes, and their statistics unless all their rows weigh 0."""

    classes: Array
    training: Training | None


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


@contextmanager
def _in_partition(number: int) -> Iterator[None]:
    try:
        yield
    except CellError as error:
        reason = f"{error.reason} (The row is counted within partition {number}.)"
        raise CellError(error.column, error.value, error.row, reason) from None


def _profile(features: Any, X: Any, y: Any, weights: Any, number: int) -> Profile | None:
    _require_same_rows(X, y, "y", number)
    _require_same_rows(X, weights, "sample_weight", number)
    if not X.shape[0] or (weights is not None and not np.any(weights)):
        return None
    with _in_partition(number):
        return Profile.of(Examples.read(as_table(X), y, weights), features, n_threads=1)


def _summarise(plan: Plan, X: Any, y: Any, weights: Any, number: int) -> _Summarised | None:
    if not (X.shape[0] or y.shape[0]):
        return None
    if weights is not None and not np.any(weights):
        return _Summarised(read_labels(y, X.shape[0])[0], None)
    with _in_partition(number):
        training = summarise(plan, Examples.read(plan.align(X), y, weights), n_threads=1)
    return _Summarised(training.classes, training)


def _merge_profiles(*profiles: Profile | None) -> Profile | None:
    present = [profile for profile in profiles if profile is not None]
    return reduce(Profile.merge, present) if present else None


def _merge_partitions(*parts: _Summarised | None) -> _Summarised | None:
    present = [part for part in parts if part is not None]
    if not present:
        return None
    statistics = [part.training for part in present if part.training is not None]
    # A plan that has travelled may not equal itself: a user's tokenizer is then another object.
    statistics = [replace(training, plan=statistics[0].plan) for training in statistics]
    classes = reduce(joined_classes, (part.classes for part in present))
    return _Summarised(classes, reduce(Training.merge, statistics) if statistics else None)


def _reduce(work: Callable[..., Any], shared: Any, merge: Callable[..., Any], *columns: Any) -> Any:
    """`work(shared, a partition of each column, its number)` for all partitions, merged."""
    shared = _opaque(shared)
    parts = enumerate(zip(*columns, strict=True))
    level = [dask.delayed(work)(shared, *part, number) for number, part in parts]
    while len(level) > 1:
        level = [
            dask.delayed(merge)(*level[i : i + _FAN_IN]) for i in range(0, len(level), _FAN_IN)
        ]
    return level[0].compute()


def fit(model: M, X: Any, y: Any, sample_weight: Any = None) -> M:
    """Fit `model` on Dask collections, on the current scheduler, and return it.

    Parameters
    ----------
    model : a bayesnb estimator that does not learn its calibration
    X : Dask frame, series of texts, or array of shape (rows, columns)
    y, sample_weight : Dask series or array, partitioned like `X`

    The partitions are read twice: to choose the families as `model.fit` would, and to fit them.
    """
    model.require_streaming()
    model.settings()  # so that a wrong one is refused before any partition is read
    features, rows = model.declared_features(), _partitions(X, "X")
    labels = _beside(X, y, "y", len(rows))
    weights = _beside(X, sample_weight, "sample_weight", len(rows))
    # Computed first, so that no partition has to stay in memory while it waits for the plan.
    profile = _reduce(_profile, features, _merge_profiles, rows, labels, weights)
    if profile is None:
        raise ValueError("X has no rows." if sample_weight is None else NO_WEIGHT)
    plan = model.plan_from(profile)
    classes, training = _reduce(_summarise, plan, _merge_partitions, rows, labels, weights)
    return model.fit_statistics(replace(training, plan=plan).with_classes(classes))


def _opaque(value: Any) -> Any:
    """The value as one task, which Dask sends to each worker once and does not look inside."""
    return dask.delayed(value, traverse=False)


def _proba(X: Any, fitted: Fitted) -> Any:
    proba: Array = np.empty((0, len(fitted.classes)))
    if X.shape[0]:
        warn_of_unfamiliar(fitted.naive, table := fitted.plan.align(X))
        proba = fitted.proba(table)
    return pd.DataFrame(proba, X.index, fitted.classes) if hasattr(X, "iloc") else proba


def predict_proba(model: Estimator, X: Any) -> Any:
    """Lazy class probabilities: a Dask array for an array, else a frame with a column a class."""
    _require_dask(X, "X")
    fitted = model.fitted_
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
