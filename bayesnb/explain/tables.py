"""A fitted model's parameters as tables with a row for each class."""

from collections.abc import Hashable, Iterator, Mapping
from itertools import islice, product
from typing import Any

import numpy as np
import pandas as pd

from bayesnb.arrays import Names
from bayesnb.blocks.block import Block
from bayesnb.data.errors import show
from bayesnb.families.conjugate import AnyConjugate, as_conjugate
from bayesnb.model.date_names import date_bins, date_names
from bayesnb.model.fitted import Fitted
from bayesnb.printing.amounts import amount, bin_in_words
from bayesnb.printing.by_column import ByColumn
from bayesnb.printing.report import Report, Section
from bayesnb.printing.words import cut_short, listed, showing_spaces

#: Tables, classes and levels that are printed.
_SHOWN = 40

SYNONYMS = {"mean": "mu", "var": "variance", "sd": "sigma", "std": "sigma"}


def labelled(names: Any, name: str | None = None) -> Any:
    """An index of users' names, in which a tuple is one name."""
    return pd.Index(names, name=name, tupleize_cols=False)


def is_by_entry(family: AnyConjugate) -> bool:
    """Whether a table's columns are levels or words, and not the names of parameters."""
    return len(family.parameters) == 1 and (family.joint or family.has_simplex)


class Tables(Report, ByColumn):
    """A DataFrame for each column, printed with every cell unless there are very many."""

    def _sections(self) -> list[Section]:
        return self.sections({})

    def sections(self, only: Mapping[Hashable, list[int]]) -> list[Section]:
        """Of the tables in `only`, just the columns at those positions."""
        shown = islice(self.items(), _SHOWN)
        sections = [_section(key, table, only.get(key, slice(_SHOWN))) for key, table in shown]
        return [*sections, Section.of_notes(cut_short(len(self) - _SHOWN, " tables."))]


def _section(key: Hashable, table: Any, columns: list[int] | slice) -> Section:
    name_of = bin_in_words if table.attrs.get("binned") else showing_spaces
    shown, digits = table.iloc[:_SHOWN, columns], _digits(table)
    cells = [[amount(v, digits.get(head, 4)) for v in values] for head, values in shown.items()]
    heads = [name_of(str(head)) for head in shown.columns]
    shown = pd.DataFrame(cells, heads, shown.index).T
    shown = shown.T if shown.shape[1] > max(5, len(shown)) else shown  # long is easier than wide
    whole = f"The whole table is {len(table):,} by {table.shape[1]:,}."
    return Section(
        listed(key) if isinstance(key, tuple) else str(key),
        ["", *map(str, shown.columns)],
        list(shown.itertuples()) if shown.size else [],
        [whole] if shown.size < table.size else [],
    )


def _digits(table: Any) -> dict[Hashable, int]:
    """Means that are large beside their spread, as years are, need more than four digits."""
    if table.columns.tolist() != ["mu", "variance"]:
        return {}
    ratio = (table["mu"].abs() / np.sqrt(table["variance"])).max()
    return {"mu": int(min(3 + np.log10(ratio), 12))} if ratio > 100 else {}


def fitted_tables(fitted: Fitted, features: Names | None = None) -> Tables:
    """The table of each column, or of each tuple of joint columns."""
    if features is None:
        parts = [part for block in fitted.blocks for part in block.by_column()]
        parts.sort(key=lambda part: fitted.positions[part.columns[0]])
    else:
        parts = [fitted.block_of(each) for name in features for each in _with_strata(fitted, name)]
    result, index, dated = Tables(), labelled(fitted.classes, "label"), date_names(fitted)
    for part in parts:
        bins = date_bins(fitted, part.key)
        heads = labelled([bins.get(head, head) for head in _heads(part)])
        values = np.hstack([v.reshape(len(v), -1) for v in part.estimate().values()])
        result[dated.get(part.key, part.key)] = table = pd.DataFrame(values, index, heads)
        if getattr(part.statistics, "cuts", None):
            table.attrs["binned"] = True
        if (conditional := fitted.conditional_of(part)) is not None:
            table.attrs["parent"] = conditional.edge.parent
    return result


def _with_strata(fitted: Fitted, name: Hashable) -> list[Hashable]:
    """The columns that have tables for a column: a child has one in each stratum of its parent."""
    strata = [each for each in fitted.conditionals if fitted.source_of(each) == name]
    return [name, *strata] if fitted.settings.keeps_margins or not strata else strata


def _heads(part: Block) -> Iterator[Hashable]:
    """What a table calls its columns: levels or words, or else parameters such as "mu[height]"."""
    family = as_conjugate(part.family, "tables", part.title)
    if is_by_entry(family) and not part.posterior.other_coords(part.columns):
        yield from part.layout.keys
        return
    for name in family.dims:
        for place in _places(part, name, with_entries=len(part.layout) > 1):
            yield f"{name}[{place}]" if place else name


def _places(block: Block, name: str, with_entries: bool) -> list[str]:
    """Where each of a parameter's numbers lies along its dimensions after "label"."""
    coords = block.posterior.other_coords(block.columns) | {"feature": block.layout.names}
    dims = block.posterior.dims[name][1 if with_entries else 2 :]
    return [", ".join(map(str, at)) for at in product(*(coords[dim] for dim in dims))]


def parameter_table(fitted: Fitted, name: str) -> Any:
    """One parameter as (classes, entries), over all the columns that have it."""
    name, frames, dated = SYNONYMS.get(name, name), [], date_names(fitted)
    for block in fitted.blocks:
        if name in block.family.parameters:
            values = block.estimate()[name]
            heads = block.layout.names if values.ndim == 2 else _places(block, name, True)
            index, flat = labelled(fitted.classes, "label"), values.reshape(len(values), -1)
            shown = labelled([dated.get(head, head) for head in heads])
            frames.append(pd.DataFrame(flat, index, shown, copy=True))
    if not frames:
        known = sorted({key for block in fitted.blocks for key in block.family.parameters})
        raise ValueError(f"The model has no parameter {show(name)}. Choose from {known}.")
    return pd.concat(frames, axis=1)
