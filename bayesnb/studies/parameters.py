"""The names of parameters, and the few on which the methods differ most."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from bayesnb.arrays import Array, Parameters
from bayesnb.blocks.block import Block
from bayesnb.families.update import Method
from bayesnb.model.date_names import date_names
from bayesnb.model.fitted import Fitted
from bayesnb.studies.fits import MethodFits

_SHOWN = 6

type Key = tuple[str, Any, Hashable]

#: The fits that have parameters of their own. The posterior's are the mean's.
ESTIMATES: tuple[Method, ...] = ("mle", "map", "mean")


def most_disputed_parameters(fits: MethodFits, methods: list[Method]) -> Any:
    """The few parameters that the prior moves most, by each method's own fit on all rows."""
    fitted = {}
    for method in methods:
        with suppress(ValueError):  # the folds have said why
            fitted[method] = fits[method]
    by_group: dict[Hashable, dict[Method, Block]] = defaultdict(dict)
    for method, model in fitted.items():
        for block in model.blocks:
            by_group[_group_of(model, block)][method] = block
    found = [
        sorted(_candidates(blocks, fits.training.classes), key=lambda row: -row[0])
        for blocks in by_group.values()
    ]
    # Each block takes its turn, so that one wide block does not fill the list.
    places = [(j, rank) for j, rows in enumerate(found) for rank in range(len(rows))]
    chosen = sorted(places, key=lambda place: place[1])[:_SHOWN]
    rows = [found[j][rank][1] for j, rank in sorted(chosen)]
    index = ["parameter", "label", "feature"]
    table = pd.DataFrame(rows, columns=[*index, *ESTIMATES]).set_index(index).astype(float)
    return table.rename(date_names(model), level="feature") if rows else table


def _group_of(fitted: Fitted, block: Block) -> Hashable:
    if (conditional := fitted.conditional_of(block)) is not None:
        return conditional.edge
    groups = fitted.plan.groups
    return next(j for j, group in enumerate(groups) if block.columns[0] in group.columns)


def namer(block: Block, classes: Array) -> Callable[[str, tuple[int, ...]], Key]:
    """From a parameter and a position in it to (parameter, label, feature).

    A `Custom` parameter may lack either axis, and its positions along others join its name.
    """
    labels, features = classes.tolist(), block.layout.names

    def name_of(name: str, position: tuple[int, ...]) -> Key:
        at = dict(zip(block.posterior.dims[name], position, strict=True))
        label = labels[at.pop("label")] if "label" in at else ""
        feature = features[at.pop("feature")] if "feature" in at else ""
        if "other_feature" in at:  # as the summary names it
            feature = f"{feature}, {features[at.pop('other_feature')]}"
        return f"{name}{list(at.values()) or ''}", label, feature

    return name_of


def _candidates(
    blocks: Mapping[Method, Block], classes: Array
) -> Iterator[tuple[float, list[Any]]]:
    """For a few features, the parameter whose estimates lie most posterior deviations apart."""
    last = [*blocks.values()][-1]
    # Maximum likelihood leaves out a constant column that a given prior keeps.
    estimates = {m: b.estimate() for m, b in blocks.items() if b.columns == last.columns}
    name_of = namer(last, classes)
    for name, sd in _deviations(last).items():
        values = {method: np.asarray(each[name]) for method, each in estimates.items()}
        with np.errstate(invalid="ignore", divide="ignore"):
            gaps = np.nan_to_num(np.ptp([*values.values()], axis=0) / sd, posinf=0)
        shown = set()
        for flat in np.argsort(-gaps, axis=None, kind="stable")[: 50 * _SHOWN]:
            at = tuple(map(int, np.unravel_index(flat, gaps.shape)))
            key = name_of(name, at)
            # One level stands for its column, but each word for itself.
            subject = last.layout.owners[at[1]] if last.layout.has_levels else key[2]
            if subject not in shown:
                shown.add(subject)
                yield (
                    gaps[at],
                    [*key, *(values[m][at] if m in values else np.nan for m in ESTIMATES)],
                )


def _deviations(block: Block) -> Parameters:
    """The posterior sd of each parameter. Where that would need a sampler, its size stands in."""
    if block.posterior.exact is None and block.method in ("mle", "map"):
        return {name: np.abs(values) for name, values in block.estimate().items()}
    return block.posterior.parameters(block.posterior.sd())
