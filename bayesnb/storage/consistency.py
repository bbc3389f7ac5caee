"""Checks that the parts of a model from a file fit together."""

from typing import Any, get_args, get_type_hints

import numpy as np

from bayesnb.arrays import Names
from bayesnb.blocks.block import N_EXPONENT_DRAWS, Block
from bayesnb.blocks.posterior import ConjugatePosterior
from bayesnb.checks import MAX_CLASSES, MAX_VALUES
from bayesnb.conjugates import DirichletArray
from bayesnb.families.base import Family
from bayesnb.families.conjugate import ConjugateFamily
from bayesnb.families.polya_tree import PolyaTreeArray
from bayesnb.families.statistics import Statistics
from bayesnb.families.update import Method
from bayesnb.files.reading import ColumnReading, Reading
from bayesnb.model.fitted import Fitted
from bayesnb.model.stack import Predictor, Stack


def _require(holds: Any, what: str) -> None:
    if not holds:
        raise ValueError(f"its {what} do not fit the rest of the model")


def _is_table(array: Any, *shapes: tuple[int, ...], least: float = -np.inf) -> bool:
    """Whether it is a finite float64 array of one of the shapes, with nothing below `least`."""
    if not (isinstance(array, np.ndarray) and array.dtype == float and array.shape in shapes):
        return False
    return not array.size or bool(-np.inf < array.min() >= least and array.max() < np.inf)


def check(model: Predictor) -> None:
    """Raise a ValueError that names the first part that is out of place."""
    if isinstance(model, Stack):
        _check_stack(model)
    else:
        _check_fitted(model)
    if (set_scores := model.set_scores) is not None:
        lengths = {len(getattr(set_scores, name)) for name in set_scores.BY_ROW}
        prior = set_scores.log_prior
        _require(prior is None or np.shape(prior) == model.classes.shape, "set scores")
        known = (set_scores.labels >= 0) & (set_scores.labels < len(model.classes))
        _require(len(lengths) == 1 and known.all(), "set scores")


def _check_stack(stack: Stack) -> None:
    shape = (len(stack.members),)
    _require(_is_table(stack.weights, shape, least=0) and stack.weights.any(), "weights")
    _require(len(stack.names) == len(stack.losses) == len(stack.members), "members")
    _require(0 < stack.exponent < np.inf and _is_table(stack.powers, shape, least=0), "exponents")
    for member in stack.members:
        _check_fitted(member)
        _require(np.array_equal(member.classes, stack.classes), "classes")


def _check_fitted(fitted: Fitted) -> None:
    training, plan, prior = fitted.training, fitted.plan, fitted.class_prior
    n_classes = len(training.classes)
    _require(training.classes.ndim == 1 and 0 < n_classes <= MAX_CLASSES, "classes")
    _require(len(set(training.classes.tolist())) == n_classes, "classes")
    _require(fitted.settings.method in get_args(Method.__value__), "settings")
    _require(fitted.settings.n_threads is None or fitted.settings.n_threads > 0, "settings")
    for counts in training.class_counts, prior.counts, prior.concentration, prior.fixed:
        _require(counts is None or _is_table(counts, (n_classes,), least=0), "class counts")
    _require(np.isfinite(prior.masses(prior.counts).sum()), "class counts")
    _require(0 < len(plan.names) <= MAX_VALUES, "columns")
    _require(plan.reading is None or _is_sound_reading(plan.reading), "notes on its training file")
    known = plan.names if isinstance(plan.names, range) else set(plan.names)
    _require(all(name in known for name in plan.gaps), "columns")
    known = {*known, *plan.gap_sources} if plan.gaps else known
    for group, statistics in zip(plan.groups, training.statistics, strict=True):
        _check_statistics(group.family, statistics, n_classes, group.columns, known)
    for edge, by_stratum in zip(plan.edges, training.by_stratum, strict=True):
        _require(edge.parent in known and edge.child in plan.families, "parents")
        family, n_pairs = plan.families[edge.child], n_classes * (len(by_stratum.strata) + 1)
        _check_statistics(family, by_stratum.statistics, n_pairs, (edge.child,), known)
        cuts = plan.parents.cuts.get(edge.child)
        shape = (n_pairs, 1 if cuts is None else len(cuts) + 2)
        _require(_is_table(by_stratum.rows, shape, least=0), "parents")
    known = {*known, *fitted.conditionals} if plan.edges else known
    for block in fitted.blocks:
        _check_statistics(block.family, block.statistics, n_classes, block.columns, known)
        _check_block(block)


def _is_sound_reading(reading: Reading) -> bool:
    columns_are_records = all(isinstance(each, ColumnReading) for each in reading.columns.values())
    return columns_are_records and reading.target in (None, *reading.names)


def _check_statistics(
    family: Family[Any], statistics: Statistics, n_classes: int, columns: Names, known: Any
) -> None:
    kind = get_type_hints(family.summarise).get("return", Statistics)
    _require(isinstance(statistics, kind), "statistics")
    _require(statistics.is_sound(n_classes, len(columns)), "statistics")
    _require(columns == known or all(name in known for name in columns), "columns")


def _check_block(block: Block) -> None:
    n_parts = 1 if block.family.joint else len(block.columns)
    _require(_is_table(block.exponents, (1,), (n_parts,), least=0), "exponents")
    if (errors := block.exponent_errors) is not None:
        _require(_is_table(errors, (N_EXPONENT_DRAWS, len(block.exponents))), "exponents")
    _require(block.method in get_args(Method.__value__), "settings")
    if (exact := block.posterior.exact) is not None:
        _check_prior(exact)
    elif isinstance(block.family, ConjugateFamily):
        estimate = block.estimate()
        for name, support in block.family.parameters.items():
            least, shape = -np.inf if support == "real" else 0, np.shape(estimate.get(name, 0))
            sound = shape[:2] == block.statistics.shape
            _require(sound and _is_table(estimate.get(name), shape, least=least), "parameters")


def _check_prior(posterior: ConjugatePosterior) -> None:
    prior, (n_classes, n_entries) = posterior.prior, posterior.statistics.shape
    _require(isinstance(prior, posterior.family.conjugate), "priors")
    for name, values in prior.hyperparameters.items():
        shapes = [(k, m, *np.shape(values)[2:]) for k in (1, n_classes) for m in (1, n_entries)]
        _require(_is_table(values, *shapes), "priors")
        signed = (*prior.plain.signed, *prior.plain.matrices)
        _require(name in signed or (values >= 0).all() or prior.is_flat(), "priors")
    if isinstance(prior, DirichletArray | PolyaTreeArray):
        _require(prior.starts.dtype.kind == "i", "priors")
        _require(np.array_equal(prior.starts, posterior.statistics.simplexes), "priors")
