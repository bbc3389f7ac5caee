"""Each block of a model under its names in PyMC and ArviZ, narrowed to the features asked for."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesnb.arrays import Array, Ints, Parameters
from bayesnb.blocks import Block, ExactBlock
from bayesnb.data.errors import show
from bayesnb.data.table import did_you_mean
from bayesnb.fitted import Fitted
from bayesnb.inference import process_of
from bayesnb.inference.naming import CLASS_LABEL, Naming
from bayesnb.inference.process import Process

#: The variable that holds P(class).
CLASS_PROBABILITY = "class_probability"


@dataclass(frozen=True, eq=False)
class View:
    """`chosen` are positions among the block's entries, in rising order. None means all."""

    block: Block
    process: Process
    naming: Naming
    chosen: Ints | None = None

    @property
    def entries(self) -> Sequence[Hashable]:
        entries = self.process.entries
        return entries if self.chosen is None else [entries[e] for e in self.chosen.tolist()]

    @property
    def cells(self) -> Ints:
        """The positions of the chosen features in an observed row."""
        statistics, by_column = self.block.statistics, self.process.cell_dim == "column"
        chosen = np.arange(statistics.shape[1]) if self.chosen is None else self.chosen
        return np.unique(statistics.owners()[chosen]) if by_column else chosen

    @property
    def cell_names(self) -> Sequence[Hashable]:
        """The column or word of each of `cells`."""
        if self.process.cell_dim == "column":
            return [self.block.columns[j] for j in self.cells.tolist()]
        return self.entries

    def narrow(self, values: Parameters) -> Parameters:
        """The chosen features of each variable, whatever axes lead its own."""
        narrowed = dict(values)
        for name, dims in self.process.dims.items():
            if self.chosen is not None and name in values and "feature" in dims:
                narrowed[name] = values[name].take(self.chosen, dims.index("feature") - len(dims))
        return narrowed


def views_of(fitted: Fitted, what: str, features: Any = None) -> list[View]:
    """The blocks that hold any of `features`, which name columns, words or "column=level"."""
    fitted.require_generative(what)
    seen: Counter[str] = Counter()
    views = []
    for block in fitted.blocks:
        seen[kind := type(block.family).__name__.lower()] += 1
        prefix = kind if seen[kind] == 1 else f"{kind}{seen[kind]}"
        naming = Naming(prefix if len(fitted.blocks) > 1 else "", CLASS_LABEL)
        views.append(View(block, process_of(block, fitted.classes), naming))
    return views if features is None else _choose(fitted, views, features)


def entry_names(views: Sequence[View]) -> list[Sequence[Hashable]]:
    """The entries of each view. Words go by "column=word" if they could be taken for others."""
    names = [view.entries for view in views]
    if len(views) > 1 and any(view.process.has_words for view in views):
        uses = Counter(name for own in names for name in own)
        for i, view in enumerate(views):
            if view.process.has_words and any(uses[word] > 1 for word in names[i]):
                names[i] = [f"{view.block.columns[0]}={word}" for word in names[i]]
    return names


def _choose(fitted: Fitted, views: list[View], features: Any) -> list[View]:
    one = isinstance(features, str) or not np.iterable(features)
    wanted = [features] if one else list(features)
    asked, found, chosen_views = set(wanted), set(), []
    for view in views:
        columns, entries = view.block.columns, view.process.entries
        chosen: Array = np.array([c in asked for c in columns])[view.block.statistics.owners()]
        chosen |= np.fromiter((entry in asked for entry in entries), bool, len(entries))
        found |= asked.intersection(columns) | asked.intersection(entries)
        if view.process.has_words:
            prefix = f"{columns[0]}="
            for name in asked - found:
                if str(name).startswith(prefix) and (word := str(name)[len(prefix) :]) in entries:
                    chosen[entries.index(word)] = True
                    found.add(name)
        if chosen.any():
            chosen_views.append(replace(view, chosen=np.flatnonzero(chosen)))
    for name in wanted:
        if name in fitted.left_out and name not in found:
            raise ValueError(
                f"Column {show(name)} has no parameters: it is {fitted.left_out[name]}."
            )
        if name not in found:
            known = [*fitted.plan.names, *(e for view in views for e in view.process.entries)]
            raise ValueError(
                f"features names {show(name)}, which is no column, level or word of the model. "
                + did_you_mean(name, list(dict.fromkeys(known)))
            )
    if not wanted:
        raise ValueError("features is empty. Name some columns or words, or give None for all.")
    return chosen_views


def draw_chosen(view: View, n: int, rng: np.random.Generator) -> Parameters:
    """Exact draws of the chosen entries of a closed-form block, at the cost of those alone."""
    block = view.block
    assert isinstance(block, ExactBlock)
    source = block.fit.posterior.broadcast(block.statistics.shape)
    if view.chosen is None:
        return block.family.named(source.draw(n, rng))
    marginal, positions = source.marginal(view.chosen)
    return block.family.named(tuple(values[..., positions] for values in marginal.draw(n, rng)))
