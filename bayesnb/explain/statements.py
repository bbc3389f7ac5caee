"""Parameters that a person states as tables, read into a family's own."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayesnb.arrays import Array, Floats, Names, Parameters
from bayesnb.data.errors import show
from bayesnb.data.levels import canonical
from bayesnb.explain.tables import SYNONYMS, is_by_entry
from bayesnb.families.bernoulli import Bernoulli
from bayesnb.families.categorical import Categorical
from bayesnb.families.conjugate import AnyConjugate, ConjugateFamily
from bayesnb.families.gaussian import Gaussian
from bayesnb.families.multinomial import Multinomial
from bayesnb.families.poisson import Poisson
from bayesnb.families.statistics import Statistics

#: What each support allows, as a test and in words.
_RULES: dict[str, tuple[Callable[[Any], Any], str]] = {
    "real": (np.isfinite, "finite"),
    "positive": (lambda v: np.isfinite(v) & (v > 0), "positive"),
    "unit": (lambda v: (v >= 0) & (v <= 1), "from 0 to 1"),
    "simplex": (lambda v: (v >= 0) & (v <= 1), "from 0 to 1"),
}


@dataclass(frozen=True)
class Statement:
    """What a person says of one column, or of one tuple of joint columns."""

    family: AnyConjugate
    columns: Names
    empty: Statistics
    parameters: Parameters

    @classmethod
    def read(
        cls, key: Hashable, rows: dict[Any, dict[Any, Any]], family: Any, classes: Array
    ) -> Statement:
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
        default = 0 if is_by_entry(family) else np.nan
        try:
            values = np.array([[rows[k].get(h, default) for h in heads] for k in labels], float)
        except TypeError, ValueError:
            raise ValueError(f"{where} must hold numbers, but it is {show(rows)}.") from None
        if not family.has_fixed_levels:
            family = family.with_levels(heads)
        empty = family.of_no_rows(columns, len(labels))
        if is_by_entry(family):
            by_entry = _by_entry(where, heads, values, list(empty.layout(columns).keys))
            parameters = family.named((by_entry,))
        else:
            parameters = _by_parameter(where, heads, values, family)
        for name, support in family.parameters.items():
            _check_values(where, name, support, parameters[name], labels)
        if family.has_simplex:
            parameters = {name: p / p.sum(axis=1, keepdims=True) for name, p in parameters.items()}
        return cls(family, columns, empty, parameters)

    def as_prior(self, classes: Array, strength: float) -> AnyConjugate:
        """The family, under priors whose means are the parameters."""
        keys = self.empty.layout(self.columns).keys
        priors = {}
        for k, label in enumerate(classes.tolist()):
            means = [
                dict(zip(keys, p[k].tolist(), strict=True)) if len(keys) > 1 else p[k, 0].item()
                for p in self.parameters.values()
            ]
            try:
                priors[label] = self.family.prior_from_means(strength, *means)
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


def _guess(key: Hashable, heads: list[Any]) -> AnyConjugate:
    if isinstance(key, tuple):
        return Multinomial()
    names = {SYNONYMS.get(head, head) for head in heads}
    if names <= {None, "p"}:
        return Bernoulli(binarize=None)
    if names == {"rate"}:
        return Poisson()
    return Gaussian() if names <= {"mu", "variance", "sigma"} else Categorical()


def _check_family(key: Hashable, family: Any) -> None:
    if not (isinstance(family, ConjugateFamily) and family.generative) or family.multivariate:
        raise ValueError(
            f"Column {show(key)} needs a family whose parameters can be stated, such as "
            f"Gaussian(), but it is given {show(family)}."
        )
    if family.prior is not None or family.pseudo_count is not None:
        raise ValueError(
            f"Column {show(key)} is given {family!r}, but its table takes the place of a prior. "
            "Leave out prior= and alpha=, and give the tables a strength."
        )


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


def _by_parameter(where: str, heads: list[Any], values: Floats, family: AnyConjugate) -> Parameters:
    found: Parameters = {}
    for head, column in zip(heads, values.T, strict=True):
        name = next(iter(family.parameters)) if head is None else SYNONYMS.get(head, head)
        if name in family.alternatives:
            support, name, convert, _ = family.alternatives[name]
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
