"""The pure function from training statistics to a fitted model."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from bayesnb.arrays import Array, Names
from bayesnb.blocks.block import Block
from bayesnb.data.errors import show
from bayesnb.families import stated
from bayesnb.families.base import NO_VALUES, Family, LeftOut
from bayesnb.families.statistics import Statistics
from bayesnb.inference.posterior import fit_block
from bayesnb.model.class_prior import ClassPrior
from bayesnb.model.conditional import ChildBlock
from bayesnb.model.edges import ByStratum, Edge
from bayesnb.model.fitted import Fitted, Settings
from bayesnb.model.training import Training


def fit(training: Training, settings: Settings) -> Fitted:
    """Apply priors and a method to the statistics. No row is read."""
    model = unsolved(training, settings)
    if all(block.posterior.exact for block in model.blocks):
        return model
    return replace(model, blocks=tuple(b.with_method(settings.method) for b in model.blocks))


def refit(model: Fitted, training: Training, settings: Settings) -> Fitted:
    """As `fit`, on more rows than `model` had, but keeping the calibration that it learned."""
    set_scores = model.set_scores and model.set_scores.among(training.classes, model.classes)
    return replace(fit(training, settings).with_exponents_of(model), set_scores=set_scores)


def unsolved(training: Training, settings: Settings) -> Fitted:
    """As `fit`, before PyMC has optimised or sampled anything."""
    plan, classes = training.plan, training.classes
    class_prior = ClassPrior.read(
        settings.class_prior, classes, training.class_counts, settings.method
    )
    blocks, left_out = [], dict[Hashable, LeftOut](plan.left_out)
    children = {} if settings.keeps_margins else plan.parents
    for group, statistics in zip(plan.groups, training.statistics, strict=True):
        family, columns = group.family, group.columns
        statistics = family.usable(statistics)
        reasons = family.left_out(statistics, columns, settings.method)
        left_out |= {columns[j]: reason for j, reason in reasons.items()}
        if reasons or children:
            kept = [j for j, n in enumerate(columns) if j not in reasons and n not in children]
            if not kept:
                continue
            statistics, columns = _take(statistics, columns, kept)
        blocks.append(_fit_block(family, statistics, columns, classes, settings))
    for edge, by_stratum in zip(plan.edges, training.by_stratum, strict=True):
        if edge.child not in left_out:
            blocks.append(ChildBlock.of(_fit_edge(edge, by_stratum, training, settings)))
    for derived, source in plan.gap_sources.items():
        if left_out.pop(derived, None) is None and left_out.get(source) != NO_VALUES:
            left_out.pop(source, None)  # its gaps count, even if its values do not
    model = Fitted(training, settings, class_prior, tuple(blocks), left_out)
    return model if settings.exponent == 1 else model.with_fixed_exponent(settings.exponent)


def _take(statistics: Statistics, columns: Names, kept: list[int]) -> tuple[Statistics, Names]:
    if len(kept) == len(columns):
        return statistics, columns
    return statistics.take(np.array(kept)), tuple(columns[j] for j in kept)


def _fit_edge(edge: Edge, by_stratum: ByStratum, training: Training, settings: Settings) -> Block:
    family = training.plan.group_of(edge.child).family
    statistics = by_stratum.spread(training.of_column(edge.child)[1])
    names = edge.columns(by_stratum.strata)
    if taken := [name for name in names if name in training.plan.positions]:
        raise ValueError(
            f"X has a column {show(taken[0])}, which is also what a stratum of "
            f"{show(edge.child)} would be called. Rename it."
        )
    too_few = family.left_out(statistics, names, settings.method)
    has_cells = statistics.cells.sum(axis=0) > 0
    kept = [j for j in range(len(names) - 1) if has_cells[j] and j not in too_few]
    statistics, columns = _take(statistics, names, [*kept, len(names) - 1])
    return _fit_block(family, statistics, columns, training.classes, settings, by_stratum=True)


def _fit_block(
    family: Family[Any],
    statistics: Statistics,
    columns: Names,
    classes: Array,
    settings: Settings,
    by_stratum: bool = False,
) -> Block:
    method = settings.method
    if stated.has_closed_form(family, columns) and settings.engine != "pymc":
        return Block.in_closed_form(family, statistics, columns, classes, method, by_stratum)
    if settings.engine == "exact":
        raise ValueError(
            f'{family!r} has no closed form, so engine="exact" cannot fit it. Use engine="auto", '
            "or a conjugate prior."
        )
    return fit_block(
        family, statistics, columns, classes, method, settings.sampler, settings.seed, by_stratum
    )
