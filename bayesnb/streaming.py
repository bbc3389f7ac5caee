"""Fitting rows that come in batches, as Dask's partitions and a large file's do, in two passes.

The first profiles the columns, from which the families are chosen as `fit` would choose them. If
the model learns parents or is a stack, it also keeps a bounded sample of whole rows to learn from.
The second summarises all the rows under each plan.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import numpy as np
from sklearn.base import clone

from bayesnb.arrays import Array
from bayesnb.data.errors import CellError
from bayesnb.data.examples import Examples
from bayesnb.data.inputs import as_table
from bayesnb.data.kept_rows import KeptRows
from bayesnb.data.labels import NO_WEIGHT, NoLabelsError, joined_classes, read_labels
from bayesnb.data.table import Table
from bayesnb.estimators.estimator import Estimator
from bayesnb.estimators.stacked import StackedNB
from bayesnb.model.plan import Plan
from bayesnb.model.profile import Profile
from bayesnb.model.training import Training, summarise

type Model = Estimator | StackedNB


class Batch(NamedTuple):
    """One or more labelled rows. `n_threads` is how many may work on them."""

    X: Any
    y: Any
    weights: Any
    number: int
    n_threads: int | None

    @property
    def is_weightless(self) -> bool:
        return self.weights is not None and not np.any(self.weights)


class Batches(Protocol):
    """Rows that can be read several times."""

    def reduce[S, R](
        self, work: Callable[[S, Batch], R | None], shared: S, merge: Callable[[R, R], R], task: str
    ) -> R | None:
        """`work(shared, batch)` for all batches, merged in their order, without any None."""

    def located(self, error: CellError, number: int) -> CellError:
        """An error in one batch, with its row as the user counts them."""


class _Survey(NamedTuple):
    """What the first pass finds. Rows that weigh 0 give nothing but their classes."""

    classes: Array
    profiles: tuple[Profile, ...] = ()
    sample: KeptRows | None = None

    def merge(self, other: _Survey) -> _Survey:
        classes = joined_classes(self.classes, other.classes)
        if not (self.profiles and other.profiles):
            return (self if self.profiles else other)._replace(classes=classes)
        profiles = tuple(map(Profile.merge, self.profiles, other.profiles, strict=True))
        sample = self.sample.merge(other.sample) if self.sample and other.sample else None
        return _Survey(classes, profiles, sample)


def fit_batches(model: Model, batches: Batches, keep_sample: bool = False) -> KeptRows | None:
    """Fit the model, which stays as it was if that fails.

    The result is the sample of rows, if the model needed one or the caller asks to keep one.
    """
    if isinstance(model, Estimator):
        model.require_streaming()
        if model.learns_calibration:
            raise ValueError(
                "A calibration is learned from rows in memory. Fit without one, and then give a "
                "sample of the rows to recalibrate."
            )
    model.settings()  # so that a wrong one is refused before any row is read
    learner = clone(model)
    survey = batches.reduce(_survey, (learner, keep_sample), _Survey.merge, "Choosing families")
    if survey is None or not survey.profiles:
        raise ValueError("X has no rows." if survey is None else NO_WEIGHT)
    plans = _plans(learner, survey, batches)
    found = batches.reduce(_summarise, (learner, plans), _merge_trainings, "Fitting")
    if found is None:
        raise ValueError("The rows could be read once, but not a second time.")
    trainings = [
        replace(training, plan=plan).with_classes(survey.classes)
        for training, plan in zip(found, plans, strict=True)
    ]
    if isinstance(model, Estimator):
        model.fit_statistics(*trainings)
    else:
        model.fitted_ = learner.fit_statistics(trainings).fitted_
    return survey.sample


def _examples(model: Model, table: Table, batch: Batch) -> Examples | None:
    """None if the model skips rows without a label, and the batch has no others."""
    read = model.read_examples if isinstance(model, Estimator) else Examples.read
    try:
        return read(table, batch.y, batch.weights)
    except NoLabelsError:
        return None


def _survey(asked: tuple[Model, bool], batch: Batch) -> _Survey | None:
    model, keep_sample = asked
    if batch.is_weightless:
        return _Survey(read_labels(batch.y, batch.X.shape[0])[0])
    if (examples := _examples(model, as_table(batch.X), batch)) is None:
        return None
    if isinstance(model, StackedNB):
        profiles, needs_sample = model.profiles_of(examples, batch.n_threads), True
    else:
        profiles = (model.profile_of(examples, batch.n_threads),)
        needs_sample = model.learns_parents or keep_sample
    sample = KeptRows.of(batch.X, examples, batch.number) if needs_sample else None
    return _Survey(examples.classes, profiles, sample)


def _plans(model: Model, survey: _Survey, batches: Batches) -> tuple[Plan, ...]:
    """The plan of the model, or of each member of a stack, which is left fitted to the sample."""
    if isinstance(model, Estimator) and not model.learns_parents:
        return (model.plan_from(survey.profiles[0]),)
    assert survey.sample is not None
    sample = survey.sample.among(survey.classes).examples()
    try:
        if isinstance(model, Estimator):
            return (model.plan_for(sample, survey.profiles[0]),)
        return tuple(m.plan for m in model.fit_examples(sample, survey.profiles).fitted_.members)
    except CellError as error:
        number, row = survey.sample.origins[error.row].tolist()
        in_batch = CellError(error.column, error.value, row, error.reason)
        raise batches.located(in_batch, number) from None


def _summarise(planned: tuple[Model, tuple[Plan, ...]], batch: Batch) -> list[Training] | None:
    model, plans = planned
    if batch.is_weightless or not (examples := _examples(model, plans[0].align(batch.X), batch)):
        return None
    return [summarise(plan, examples, batch.n_threads) for plan in plans]


def _merge_trainings(ours: list[Training], theirs: list[Training]) -> list[Training]:
    # A plan that has travelled may not equal itself: a user's tokenizer is then another object.
    return [a.merge(replace(b, plan=a.plan)) for a, b in zip(ours, theirs, strict=True)]
