"""Checks that the parts of a model from a file fit together."""

from dataclasses import fields
from typing import Any, get_args, get_type_hints

import numpy as np

from bayesnb.arrays import Names
from bayesnb.blocks import Block, ExactBlock
from bayesnb.conjugates import Dirichlets
from bayesnb.data.files.reading import ColumnReading, Reading
from bayesnb.families.base import ConjugateFamily, Family, Method
from bayesnb.families.statistics import Statistics
from bayesnb.fitted import Fitted
from bayesnb.limits import MAX_CLASSES, MAX_VALUES


def _require(holds: Any, what: str) -> None:
    if not holds:
        raise ValueError(f"its {what} do not fit the rest of the model")


def _is_table(array: Any, *shapes: tuple[int, ...], least: float = -np.inf) -> bool:
    """Whether it is a finite float64 array of one of the shapes, with nothing below `least`."""
    if not (isinstance(array, np.ndarray) and array.dtype == float and array.shape in shapes):
        return False
    return not array.size or bool(-np.inf < array.min() >= least and array.max() < np.inf)


def check(fitted: Fitted) -> None:
    """Raise a ValueError that names the first part that is out of place."""
    summary, plan, prior = fitted.summary, fitted.plan, fitted.class_prior
    n_classes = len(summary.classes)
    _require(summary.classes.ndim == 1 and 0 < n_classes <= MAX_CLASSES, "classes")
    _require(len(set(summary.classes.tolist())) == n_classes, "classes")
    _require(fitted.settings.method in get_args(Method), "settings")
    _require(fitted.settings.n_threads is None or fitted.settings.n_threads > 0, "settings")
    for counts in summary.class_counts, prior.counts, prior.concentration, prior.fixed:
        _require(counts is None or _is_table(counts, (n_classes,), least=0), "class counts")
    _require(np.isfinite(prior.masses(prior.counts).sum()), "class counts")
    _require(0 < len(plan.names) <= MAX_VALUES, "columns")
    _require(plan.reading is None or _is_sound_reading(plan.reading), "notes on its training file")
    known = plan.names if isinstance(plan.names, range) else set(plan.names)
    for group, statistics in zip(plan.groups, summary.statistics, strict=True):
        _check_statistics(group.family, statistics, n_classes, group.columns, known)
    for block in fitted.blocks:
        _check_statistics(block.family, block.statistics, n_classes, block.columns, known)
        _check_block(block, fitted.settings.method)
    if (held_out := fitted.held_out) is not None:
        lengths = {len(getattr(held_out, field.name)) for field in fields(held_out)}
        labels = held_out.labels
        _require(len(lengths) == 1 and ((labels >= 0) & (labels < n_classes)).all(), "set scores")


def _is_sound_reading(reading: Reading) -> bool:
    columns_are_records = all(isinstance(each, ColumnReading) for each in reading.columns.values())
    return columns_are_records and reading.target in (None, *reading.names)


def _check_statistics(
    family: Family[Any], statistics: Statistics, n_classes: int, columns: Names, known: Any
) -> None:
    _require(isinstance(statistics, get_type_hints(family.summarise)["return"]), "statistics")
    _require(statistics.is_sound(n_classes, len(columns)), "statistics")
    _require(columns == known or all(name in known for name in columns), "columns")


def _check_block(block: Block, method: Method) -> None:
    n_parts = 1 if block.family.joint else len(block.columns)
    _require(_is_table(block.exponents, (1,), (n_parts,), least=0), "exponents")
    n_classes, n_entries = block.statistics.shape
    if not isinstance(block, ExactBlock):
        if isinstance(block.family, ConjugateFamily):
            estimate = block.estimate(method)
            for name, support in block.family.parameters.items():
                least = -np.inf if support == "real" else 0
                sound = _is_table(estimate.get(name), (n_classes, n_entries), least=least)
                _require(sound, "parameters")
    else:
        _require(block.fit.method in get_args(Method), "settings")
        prior, shapes = block.fit.prior, [(k, m) for k in (1, n_classes) for m in (1, n_entries)]
        _require(all(_is_table(v, *shapes) for v in prior.hyperparameters.values()), "priors")
        values = prior.hyperparameters.items()
        proper = all((v >= 0).all() for name, v in values if name not in prior.plain.signed)
        _require(proper or prior.is_flat(), "priors")
        _require(isinstance(prior, block.family.conjugate), "priors")
        if isinstance(prior, Dirichlets):
            _require(prior.starts.dtype.kind == "i", "priors")
            _require(np.array_equal(prior.starts, block.statistics.simplexes), "priors")
