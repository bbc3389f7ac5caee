"""Labelled rows drawn from a model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesnb.arguments import check_count
from bayesnb.arrays import Array, Floats, Parameters
from bayesnb.bayesian.views import CLASS_PROBABILITY, View, entry_names, views_of
from bayesnb.class_prior import ClassPrior
from bayesnb.fitted import Fitted
from bayesnb.kernels.threads import chunks
from bayesnb.limits import check_size


@dataclass(frozen=True, eq=False)
class Truth:
    """One value of every parameter: P(class), and those of each of a model's blocks."""

    class_probabilities: Floats
    blocks: tuple[Parameters, ...]


def _first(draws: Parameters) -> Parameters:
    return {name: values[0] for name, values in draws.items()}


def estimated(fitted: Fitted) -> Truth:
    """The estimates of the model's method, where "posterior" gives their mean."""
    method = fitted.settings.method
    blocks = tuple(block.estimate(method) for block in fitted.blocks)
    return Truth(fitted.class_prior.probabilities(), blocks)


def from_posterior(fitted: Fitted, rng: np.random.Generator) -> Truth:
    blocks = tuple(_first(block.draw(1, rng)) for block in fitted.blocks)
    return Truth(fitted.class_prior.draw(1, rng)[0], blocks)


def prior_class_probabilities(fitted: Fitted, n: int, rng: np.random.Generator) -> Floats:
    prior = fitted.class_prior
    if prior.concentration is None:
        return prior.draw(n, rng)
    return ClassPrior(0 * prior.counts, prior.method, prior.concentration).draw(n, rng)


def from_prior(fitted: Fitted, rng: np.random.Generator) -> Truth:
    blocks = []
    for view in views_of(fitted, "simulate"):
        if (draws := view.process.draw_prior(1, rng)) is None:
            raise ValueError(
                f"The prior of {view.block.title} is improper, so nothing can be drawn from it. "
                "Give it a proper prior."
            )
        blocks.append(_first(draws))
    return Truth(prior_class_probabilities(fitted, 1, rng)[0], tuple(blocks))


def draw_rows(fitted: Fitted, truth: Truth, n: int, rng: np.random.Generator) -> tuple[Any, Array]:
    """`n` rows and labels. X is a DataFrame, or an array if the model knows no column names.

    A column that the model leaves out is missing in every row.
    """
    check_count("n", n, 1)
    plan = fitted.plan
    size = 3 * n * (len(plan.names) + 1)  # in chunks, joined, and as a frame
    check_size(size, f"{n:,} simulated rows", "Ask for fewer rows.")
    labels = rng.choice(len(fitted.classes), n, p=truth.class_probabilities)
    columns: dict[Any, Array] = dict.fromkeys(plan.names, np.full(n, np.nan))
    for view, parameters in zip(views_of(fitted, "simulate"), truth.blocks, strict=True):
        family, statistics = view.block.family, view.block.statistics
        parts = [
            family.spell(statistics, view.process.sample(parameters, labels[rows], rng, None))
            for rows in chunks(n, statistics.shape[1], 2**22)
        ]
        joined = map(np.concatenate, zip(*parts, strict=True))
        columns.update(zip(view.block.columns, joined, strict=True))
    for name in plan.dates:  # the model holds them as days
        columns[name] = (columns[name].astype(float) * 86_400_000).astype("datetime64[ms]")
    X = pd.DataFrame(columns).infer_objects()
    numbers_only = all(dtype.kind in "biuf" for dtype in X.dtypes)
    return X.to_numpy() if numbers_only and not plan.named else X, fitted.classes[labels]


def labelled(fitted: Fitted, truth: Truth) -> dict[str, Any]:
    """The parameters under their names in `to_arviz`, as pandas objects where they fit one."""
    classes, views = pd.Index(fitted.classes, name="label"), views_of(fitted, "simulate")
    found = {CLASS_PROBABILITY: pd.Series(truth.class_probabilities, classes)}
    for view, entries, parameters in zip(views, entry_names(views), truth.blocks, strict=True):
        axes = {"label": classes, "feature": pd.Index(entries, name="feature", tupleize_cols=False)}
        for name, values in parameters.items():
            found[view.naming(name)] = _with_axes(view, name, values, axes)
    return found


def _with_axes(view: View, name: str, values: Floats, axes: dict[str, Any]) -> Any:
    dims = view.process.dims[name]
    if not dims or not set(dims) <= set(axes):
        return values.copy()
    return (pd.Series, pd.DataFrame)[len(dims) - 1](values.copy(), *(axes[dim] for dim in dims))
