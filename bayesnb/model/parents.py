"""From the user's `parents` to the edges of a plan."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from bayesnb.data.errors import show
from bayesnb.data.sample import ColumnSample
from bayesnb.data.table import positions_of
from bayesnb.families.bins import Cuts, between
from bayesnb.model.edges import Edge, Parents
from bayesnb.model.plan import Plan
from bayesnb.model.profile import Profile


def read_parents(parents: Any) -> Mapping[Hashable, Hashable]:
    """The declared edges, checked for circles. "learn" declares none."""
    if parents is None or (isinstance(parents, str) and parents == "learn"):
        return {}
    if not isinstance(parents, Mapping):
        raise ValueError(
            'parents must be None, "learn", or a mapping from each child column to its parent, '
            f"but it is {show(parents)}."
        )
    for child, parent in parents.items():
        if not isinstance(parent, Hashable):
            _refuse_several(child, parent)
    for child in parents:
        path = [child]
        while path[-1] in parents and len(path) <= len(parents):
            path.append(parents[path[-1]])
            if path[-1] == child:
                circle = " -> ".join(map(show, reversed(path)))
                raise ValueError(f"parents go in a circle: {circle}. Remove one of its edges.")
    return parents


def _refuse_several(child: Hashable, parent: Any) -> NoReturn:
    raise ValueError(f"A column has one parent, but {show(child)} is given {show(parent)}.")


def ancestors(column: Hashable, parents: Mapping[Hashable, Hashable]) -> Iterator[Hashable]:
    """A column's parent, then that one's, and so on to the root."""
    while column in parents:
        yield (column := parents[column])


def with_parents(plan: Plan, parents: Mapping[Hashable, Hashable], profile: Profile) -> Plan:
    """The plan with these edges. The profile has a sample of each parent."""
    known = parents.cuts if isinstance(parents, Parents) else {}
    for child, parent in parents.items():
        if isinstance(parent, tuple) and parent not in plan.names:
            _refuse_several(child, parent)
    positions_of([*parents, *parents.values()], plan.names)
    edges = []
    for child in sorted(parents, key=plan.positions.__getitem__):
        if (family := plan.families.get(child)) is None or not family.can_have_parent:
            what = plan.left_out[child] if family is None else type(family).__name__
            raise ValueError(
                f"Column {show(child)} cannot have a parent, because it is {what}. Give it a "
                "family that can, such as Categorical(), Gaussian() or Nonparametric()."
            )
        parent = parents[child]
        cuts = known[parent] if parent in known else cuts_of(parent, plan, profile)
        edges.append(Edge(child, parent, cuts))
    return replace(plan, edges=tuple(edges))


def cuts_of(column: Hashable, plan: Plan, profile: Profile) -> Cuts | None:
    """Where a column of numbers is cut into strata, or None if its levels are the strata."""
    if (family := plan.families.get(column)) is None:  # a parent need not be evidence itself
        has_numbers = profile.columns[column].kind in ("number", "date")
    elif family.reads == "text":
        raise ValueError(f"Column {show(column)} is text, which cannot be a parent.")
    else:
        has_numbers = family.reads != "levels"
    return _quantile_cuts(profile.values_of(column)) if has_numbers else None


def _quantile_cuts(sample: ColumnSample) -> Cuts:
    """About 0.6 n^(1/3) strata of equal size, from 2 to 8. Equal values share one."""
    finite = np.isfinite(sample.values)
    values, below = sample.values[finite], np.cumsum(sample.weights[finite])
    n_strata = int(np.clip(round(0.6 * sample.weights.sum() ** (1 / 3)), 2, 8))
    lasts = np.arange(len(values) - 1)
    if len(values) > n_strata:
        wanted = below[-1] * np.arange(1, n_strata) / n_strata
        lasts = np.unique(np.abs(below[:-1, None] - wanted).argmin(axis=0))
    return between(values[lasts], values[lasts + 1])
