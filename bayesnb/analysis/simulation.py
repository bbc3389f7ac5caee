"""Labelled rows drawn from a model."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesnb.analysis.selection import CLASS_PROBABILITY, Selection, distinct_names, select
from bayesnb.arrays import Array, Floats, Parameters
from bayesnb.blocks.block import Block
from bayesnb.checks import check_count, check_size
from bayesnb.data.inputs import as_table
from bayesnb.kernels.threads import chunks
from bayesnb.model.class_prior import ClassPrior
from bayesnb.model.fitted import Fitted


@dataclass(frozen=True, eq=False)
class ParameterSet:
    """One value of every parameter: P(class), and those of each of a model's blocks."""

    class_probabilities: Floats
    blocks: tuple[Parameters, ...]


def simulate(
    fitted: Fitted, n: int, prior: bool, return_parameters: bool, rng: np.random.Generator
) -> tuple[Any, ...]:
    fitted.require_generative("simulate")
    if prior:
        truth = _from_prior(fitted, rng)
    elif fitted.settings.method == "posterior":
        truth = _from_posterior(fitted, rng)
    else:
        truth = estimated(fitted)
    rows = draw_rows(fitted, truth, n, rng)
    return (*rows, _by_name(fitted, truth)) if return_parameters else rows


def first_draw(draws: Parameters) -> Parameters:
    return {name: values[0] for name, values in draws.items()}


def estimated(fitted: Fitted) -> ParameterSet:
    """The estimates of the model's method, where "posterior" gives their mean."""
    blocks = tuple(block.estimate() for block in fitted.blocks)
    return ParameterSet(fitted.class_prior.probabilities(), blocks)


def parameters_to_simulate(block: Block, rng: np.random.Generator) -> Parameters:
    """The estimate of the block's method, or under "posterior" one draw."""
    return first_draw(block.draw(1, rng)) if block.method == "posterior" else block.estimate()


def _from_posterior(fitted: Fitted, rng: np.random.Generator) -> ParameterSet:
    blocks = tuple(parameters_to_simulate(block, rng) for block in fitted.blocks)
    return ParameterSet(fitted.class_prior.draw(1, rng)[0], blocks)


def prior_class_probabilities(fitted: Fitted, n: int, rng: np.random.Generator) -> Floats:
    prior = fitted.class_prior
    if prior.concentration is None:
        return prior.draw(n, rng)
    return ClassPrior(0 * prior.counts, prior.method, prior.concentration).draw(n, rng)


def _from_prior(fitted: Fitted, rng: np.random.Generator) -> ParameterSet:
    blocks = []
    for selection in select(fitted, "simulate"):
        if (draws := selection.posterior.draw_prior(1, rng)) is None:
            raise ValueError(
                f"The prior of {selection.block.title} is improper, so nothing can be drawn from "
                "it. Give it a proper prior."
            )
        blocks.append(first_draw(draws))
    return ParameterSet(prior_class_probabilities(fitted, 1, rng)[0], tuple(blocks))


def draw_rows(
    fitted: Fitted, truth: ParameterSet, n: int, rng: np.random.Generator
) -> tuple[Any, Array]:
    """`n` rows and labels. X is a DataFrame, or an array if the model knows no column names.

    A column that the model leaves out is missing in every row.
    """
    check_count("n", n, 1)
    plan = fitted.plan
    size = 3 * n * (len(plan.names) + 1)  # in chunks, joined, and as a frame
    check_size(size, f"{n:,} simulated rows", "Ask for fewer rows.")
    labels = rng.choice(len(fitted.classes), n, p=truth.class_probabilities)
    columns: dict[Any, Array] = dict.fromkeys(plan.names, np.full(n, np.nan))
    for selection, parameters in zip(select(fitted, "simulate"), truth.blocks, strict=True):
        family, statistics = selection.block.family, selection.block.statistics
        parts = [
            family.decode(
                statistics, selection.posterior.simulate(parameters, labels[rows], rng, None)
            )
            for rows in chunks(n, statistics.shape[1], 2**22)
        ]
        joined = map(np.concatenate, zip(*parts, strict=True))
        columns.update(zip(selection.block.columns, joined, strict=True))
    _choose_strata(fitted, columns)
    for derived, source in plan.gap_sources.items():
        if derived in columns:
            columns[source] = _with_gaps(fitted, source, columns[source], columns.pop(derived))
    for name in plan.dates:  # the model holds them as days
        kind = "timedelta64[ms]" if name in plan.durations else "datetime64[ms]"
        columns[name] = (columns[name].astype(float) * 86_400_000).astype(kind)
    X = pd.DataFrame(columns).infer_objects()
    numbers_only = all(dtype.kind in "biuf" for dtype in X.dtypes)
    return X.to_numpy() if numbers_only and not plan.named else X, fitted.classes[labels]


def _choose_strata(fitted: Fitted, columns: dict[Any, Array]) -> None:
    """Each child has been drawn in every stratum. Keep the parent's, from the roots down."""
    pending = {each.edge.child: each for each in fitted.conditionals.values()}
    while pending:
        ready = next(each for each in pending.values() if each.edge.parent not in pending)
        owners = ready.owners_of(as_table({"parent": columns[ready.edge.parent]}))
        drawn = np.stack([columns.pop(name) for name in ready.columns])
        columns[ready.edge.child] = drawn[owners, np.arange(len(owners))]
        del pending[ready.edge.child]


def _with_gaps(fitted: Fitted, name: Hashable, values: Array, gaps: Array) -> Array:
    """The values with some missing. A column that has nothing but its gaps has one value."""
    if not any(name in block.columns for block in fitted.naive.blocks):
        family, statistics = fitted.training.of_column(name)
        values = np.repeat(family.constant_value(statistics), len(gaps))
    missing: Any = None if values.dtype == object else np.nan
    return np.where(gaps.astype(bool), missing, values)


def _by_name(fitted: Fitted, truth: ParameterSet) -> dict[str, Any]:
    """The parameters under their names in `to_arviz`, as pandas objects where they fit one."""
    classes, selections = pd.Index(fitted.classes, name="label"), select(fitted, "simulate")
    found = {CLASS_PROBABILITY: pd.Series(truth.class_probabilities, classes)}
    for selection, entries, parameters in zip(
        selections, distinct_names(selections), truth.blocks, strict=True
    ):
        axes = {"label": classes, "feature": pd.Index(entries, name="feature", tupleize_cols=False)}
        for name, values in parameters.items():
            found[selection.naming(name)] = _with_axes(selection, name, values, axes)
    return found


def _with_axes(selection: Selection, name: str, values: Floats, axes: dict[str, Any]) -> Any:
    dims = selection.posterior.dims[name]
    if not dims or not set(dims) <= set(axes):
        return values.copy()
    kind = pd.Series if len(dims) == 1 else pd.DataFrame
    return kind(values.copy(), *(axes[dim] for dim in dims))
