"""Parameters as tables with a row for each class: out of a fitted model, and in from a person."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from bayesnb.arrays import Array, Floats, Ints, Names, Parameters
from bayesnb.blocks import Block, ExactBlock
from bayesnb.conjugates import Gammas
from bayesnb.data.errors import show
from bayesnb.data.levels import canonical
from bayesnb.data.table import ArrayTable, did_you_mean
from bayesnb.families.base import ConjugateFamily
from bayesnb.families.bernoulli import Bernoulli
from bayesnb.families.categorical import Categorical
from bayesnb.families.gaussian import Gaussian
from bayesnb.families.multinomial import Multinomial
from bayesnb.families.poisson import Poisson
from bayesnb.families.statistics import LevelCounts, Statistics
from bayesnb.fitted import Fitted
from bayesnb.priors import ByColumn
from bayesnb.report import Report, Section, listed

AnyFamily = ConjugateFamily[Any, Any]

#: Tables, classes and levels that are printed.
_SHOWN = 40

_SYNONYMS = {"mean": "mu", "var": "variance", "sd": "sigma", "std": "sigma"}

#: What each support allows, as a test and in words.
_RULES: dict[str, tuple[Callable[[Any], Any], str]] = {
    "real": (np.isfinite, "finite"),
    "positive": (lambda v: np.isfinite(v) & (v > 0), "positive"),
    "unit": (lambda v: (v >= 0) & (v <= 1), "from 0 to 1"),
    "simplex": (lambda v: (v >= 0) & (v <= 1), "from 0 to 1"),
}


def labelled(names: Any, name: str | None = None) -> Any:
    """An index of users' names, in which a tuple is one name."""
    return pd.Index(names, name=name, tupleize_cols=False)


def _has_entries(family: Any) -> bool:
    """Whether a table's columns are levels or words, and not the names of parameters."""
    return bool(family.joint or "simplex" in family.parameters.values())


def entry_names(statistics: Statistics, columns: Names) -> Sequence[Hashable]:
    """The column of each entry, or "Sex=male" where entries are levels or words."""
    if not isinstance(statistics, LevelCounts):
        return columns
    pairs = zip(statistics.owners().tolist(), statistics.keys(columns), strict=True)
    return [f"{columns[j]}={key}" for j, key in pairs]


def choose(what: str, wanted: Any, known: Any, default: int = 0) -> int:
    """The position of an option among those known, or `default` for None."""
    known = list(known)
    if wanted is not None and wanted not in known:
        raise ValueError(f"{what} must be one of {show(known)}, but it is {show(wanted)}.")
    return default % len(known) if wanted is None else known.index(wanted)


def data_alone(family: AnyFamily, statistics: Statistics) -> Any:
    """The posterior under a prior of no weight, whose hyperparameters are counts and sums."""
    nothing = family.conjugate.over(statistics.simplexes, *[0.0] * len(family.conjugate.flat))
    return family.update(nothing, statistics)


def row_strength(family: AnyFamily, statistics: Statistics, first_mean: Any) -> Any:
    """The `strength` of a prior that is worth one row. A Gamma's is an exposure, which for
    waiting times is not one for each row but the mean wait."""
    if family.conjugate is not Gammas:
        return 1.0
    one_row = {name: np.full((1, 1), float(name == "n")) for name in statistics.arrays}
    return 1.0 if data_alone(family, replace(statistics, **one_row)).beta.all() else 1 / first_mean


def locate(fitted: Fitted, column: Hashable) -> tuple[Block, int]:
    """The block that models a column, and the column's position there."""
    for block in fitted.blocks:
        if column in block.columns:
            return block, block.columns.index(column)
    if column in fitted.left_out:
        raise ValueError(f"Column {show(column)} is {fitted.left_out[column]}. Choose another.")
    hint = did_you_mean(column, fitted.plan.names)
    raise ValueError(f"The model has no column {show(column)}. {hint}")


def by_column(block: Any) -> list[Block]:
    """`block.parts()`, except that sampled columns that share a hyperprior come apart too."""
    parts: list[Block] = block.parts()
    if len(parts) < len(block.columns) and getattr(block, "method", None) == "posterior":
        return [part.with_method("posterior") for part in block.with_method("mean").parts()]
    return parts


def parts_at(block: Block, positions: Ints) -> list[Block]:
    """Some of `by_column(block)`, without making all of them if that can be avoided."""
    if block.family.joint:
        return [block]
    if isinstance(block, ExactBlock):
        return [block.select(np.array([j])) for j in positions.tolist()]
    parts = by_column(block)
    return [parts[j] for j in positions.tolist()] if len(parts) > 1 else parts


def _estimate(fitted: Fitted, block: Block) -> Parameters:
    if not isinstance(block.family, ConjugateFamily):
        raise ValueError(f"{block.title} has parameters of its own making. See summary() for them.")
    return block.estimate(fitted.settings.method)


class Tables(Report, ByColumn):
    """A DataFrame for each column, printed with every cell unless there are very many."""

    def _sections(self) -> list[Section]:
        sections = [_section(key, table) for key, table in islice(self.items(), _SHOWN)]
        more = [f"... and {len(self) - _SHOWN:,} more tables."] * (len(self) > _SHOWN)
        return [*sections, Section.of_notes(more)]


def _section(key: Hashable, table: Any) -> Section:
    shown = table.iloc[:_SHOWN, :_SHOWN]
    shown = shown.T if shown.shape[1] > max(8, len(shown)) else shown  # long is easier than wide
    return Section(
        listed(key) if isinstance(key, tuple) else str(key),
        ["", *map(str, shown.columns)],
        [[name, *(f"{value:.4g}" for value in values)] for name, *values in shown.itertuples()],
        [f"The whole table is {len(table):,} by {table.shape[1]:,}."] * (shown.size < table.size),
    )


def tables(fitted: Fitted, features: Names | None = None) -> Tables:
    """The table of each column, or of each tuple of joint columns."""
    if features is None:
        parts = [part for block in fitted.blocks for part in by_column(block)]
        position = {name: j for j, name in enumerate(fitted.plan.names)}
        parts.sort(key=lambda part: position[part.columns[0]])
    else:
        found = (locate(fitted, name) for name in features)
        parts = [parts_at(block, np.array([j]))[0] for block, j in found]
    result, index = Tables(), labelled(fitted.classes, "label")
    for part in parts:
        parameters = _estimate(fitted, part)
        heads = part.statistics.keys(part.columns) if _has_entries(part.family) else parameters
        key = part.columns[0] if len(part.columns) == 1 else tuple(part.columns)
        values = np.hstack(list(parameters.values()))
        result[key] = pd.DataFrame(values, index, labelled(list(heads)))
    return result


def parameter_table(fitted: Fitted, name: str) -> Any:
    """One parameter as (classes, entries), over all the columns that have it."""
    blocks = [block for block in fitted.blocks if isinstance(block.family, ConjugateFamily)]
    estimates, index = [_estimate(fitted, b) for b in blocks], labelled(fitted.classes, "label")
    name = _SYNONYMS.get(name, name)
    frames = [
        pd.DataFrame(values[name], index, labelled(entry_names(b.statistics, b.columns)), copy=True)
        for b, values in zip(blocks, estimates, strict=True)
        if name in values
    ]
    if not frames:
        known = sorted({key for values in estimates for key in values})
        raise ValueError(f"The model has no parameter {show(name)}. Choose from {known}.")
    return pd.concat(frames, axis=1)


@dataclass(frozen=True)
class Statement:
    """What a person says of one column, or of one tuple of joint columns."""

    family: AnyFamily
    columns: Names
    empty: Statistics
    parameters: Parameters

    @classmethod
    def read(
        cls, key: Hashable, rows: dict[Any, dict[Any, Any]], family: Any, classes: Array
    ) -> "Statement":
        where, labels = f"The table of {show(key)}", classes.tolist()
        if absent := [label for label in labels if label not in rows]:
            raise ValueError(f"{where} lacks the class {show(absent[0])}. Give every class a row.")
        heads = list(dict.fromkeys(head for label in labels for head in rows[label]))
        family = _guess(key, heads) if family is None else family
        _check_family(key, family)
        columns = key if isinstance(key, tuple) else (key,)
        if len(columns) > 1 and not family.joint:
            raise ValueError(f"{where} spans several columns, but {family!r} needs one for each.")
        # A level that a class does not mention has probability 0 there.
        default = 0 if _has_entries(family) else np.nan
        try:
            values = np.array([[rows[k].get(h, default) for h in heads] for k in labels], float)
        except (TypeError, ValueError):
            raise ValueError(f"{where} must hold numbers, but it is {show(rows)}.") from None
        for option in {"levels", "vocabulary"} & {field.name for field in fields(family)}:
            if getattr(family, option) is None:
                family = replace(family, **{option: heads})
        empty = _no_rows(family, columns, len(labels))
        if _has_entries(family):
            by_entry = _by_entry(where, heads, values, list(empty.keys(columns)))
            parameters = family.named((by_entry,))
        else:
            parameters = _by_parameter(where, heads, values, family)
        for name, support in family.parameters.items():
            _check_values(where, name, support, parameters[name], labels)
        if "simplex" in family.parameters.values():
            parameters = {name: p / p.sum(axis=1, keepdims=True) for name, p in parameters.items()}
        return cls(family, columns, empty, parameters)

    def as_prior(self, classes: Array, strength: float) -> AnyFamily:
        """The family, under priors whose means are the parameters."""
        plain, keys = self.family.conjugate.plain, self.empty.keys(self.columns)
        priors = {}
        for k, label in enumerate(classes.tolist()):
            means = [
                dict(zip(keys, p[k].tolist(), strict=True)) if len(keys) > 1 else p[k, 0].item()
                for p in self.parameters.values()
            ]
            try:
                worth = strength * row_strength(self.family, self.empty, means[0])
                priors[label] = plain.from_means(worth, *means)
            except ValueError:
                raise ValueError(
                    f"The table of {show(self.columns[0])} gives class {show(label)} a probability "
                    "of 0 or 1, which no data could change, so it cannot have a strength. State a "
                    "small probability such as 0.001."
                ) from None
        return replace(self.family, prior=priors)


def as_rows(key: Any, table: Any) -> dict[Any, dict[Any, Any]]:
    """A stated table as {class: {head: number}}. A lone number has the head None."""
    if isinstance(table, pd.DataFrame):
        table = table.to_dict("index")
    if not (isinstance(table, Mapping | pd.Series) and len(table)):
        raise ValueError(
            f"The table of {show(key)} must map each class to its parameters, or be a DataFrame "
            f"with a row for each class, but it is {show(table)}."
        )

    def row(cells: Any) -> dict[Any, Any]:
        if hasattr(cells, "items"):
            return {canonical(head): value for head, value in cells.items()}
        if np.ndim(cells) == 0:
            return {None: cells}
        fits = isinstance(key, tuple) and len(key) == len(cells)
        return dict(zip(key, cells, strict=True) if fits else enumerate(cells))

    return {label: row(cells) for label, cells in table.items()}


def _guess(key: Hashable, heads: list[Any]) -> AnyFamily:
    if isinstance(key, tuple):
        return Multinomial()
    names = {_SYNONYMS.get(head, head) for head in heads}
    if names <= {None, "p"}:
        return Bernoulli(binarize=None)
    if names == {"rate"}:
        return Poisson()
    return Gaussian() if names <= {"mu", "variance", "sigma"} else Categorical()


def _check_family(key: Hashable, family: Any) -> None:
    if not (isinstance(family, ConjugateFamily) and family.generative):
        raise ValueError(
            f"Column {show(key)} needs a family whose parameters can be stated, such as "
            f"Gaussian(), but it is given {show(family)}."
        )
    if family.prior is not None or family.pseudo_count is not None:
        raise ValueError(
            f"Column {show(key)} is given {family!r}, but its table takes the place of a prior. "
            "Leave out prior= and alpha=, and give the tables a strength."
        )


def _no_rows(family: AnyFamily, columns: Names, n_classes: int) -> Statistics:
    blank = ArrayTable(np.full((1, len(columns)), np.nan), columns)
    statistics: Statistics = family.summarise(blank, np.zeros(1, np.int32), np.ones(1), n_classes)
    return replace(statistics, **{n: np.zeros(a.shape) for n, a in statistics.arrays.items()})


def _by_entry(where: str, heads: list[Any], values: Floats, keys: list[Any]) -> Floats:
    """The values in the order of `keys`, which are matched by name, or else by position."""
    position = {key: j for j, key in enumerate(keys)}
    if not (unknown := [head for head in heads if head not in position]):
        ordered = np.zeros((len(values), len(keys)))
        ordered[:, [position[head] for head in heads]] = values
        return ordered
    if heads != list(range(len(keys))):
        hint = "" if len(keys) > 1 else " Bins need their cuts, as in Binned(bins=[18, 65])."
        raise ValueError(
            f"{where} has a probability for {show(unknown[0])}, but its family has {show(keys)}. "
            f"Give one for each of those, spelt the same.{hint}"
        )
    return values


def _by_parameter(where: str, heads: list[Any], values: Floats, family: AnyFamily) -> Parameters:
    found: Parameters = {}
    for head, column in zip(heads, values.T, strict=True):
        name = next(iter(family.parameters)) if head is None else _SYNONYMS.get(head, head)
        if name in family.alternatives:
            support, name, convert = family.alternatives[name]
            column = convert(np.where(_RULES[support][0](column), column, np.nan))
        found[name] = np.fmax(found.get(name, np.nan), column[:, None])
    if found.keys() != family.parameters.keys():
        raise ValueError(
            f"{where} gives {show(list(found))}, but {type(family).__name__} needs "
            f"{list(family.parameters)} for each class."
        )
    return {name: found[name] for name in family.parameters}


def _check_values(where: str, name: str, support: str, values: Floats, labels: list[Any]) -> None:
    allows, rule = _RULES[support]
    if (wrong := np.argwhere(~allows(values))).size:
        k, entry = wrong[0]
        hint = " For a count, write {'rate': ...}." if support == "unit" else ""
        raise ValueError(
            f"{where} gives class {show(labels[k])} {name} = {show(values[k, entry])}, but it must "
            f"be {rule}.{hint}"
        )
    if support == "simplex" and (off := np.abs(values.sum(axis=1) - 1)).max() > 1e-6:
        k = off.argmax()
        raise ValueError(
            f"{where} gives class {show(labels[k])} probabilities that sum to "
            f"{values[k].sum():.6g}, not 1. Its rows must be the classes, and each must sum to 1."
        )
