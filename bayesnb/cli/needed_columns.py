"""The columns that a saved model reads, and the type that each had in training."""

from collections.abc import Hashable
from typing import Any, NamedTuple

from bayesnb.files.scan import Expected
from bayesnb.model.fitted import Fitted
from bayesnb.model.stack import Predictor, mixture_of


class Needed(NamedTuple):
    """`levels` are those of a column that is matched by value, and `member` reads it."""

    expected: Expected
    levels: tuple[Any, ...] | None
    member: Fitted


def needed_columns(model: Predictor, to_learn: bool) -> dict[Hashable, Needed]:
    """Those of any member, and the parents, which need be no evidence themselves.

    `to_learn` adds the columns that are left out only while they are constant or blank.
    """
    found: dict[Hashable, Needed] = {}
    for member in mixture_of(model).members:
        plan, levels = member.plan, _seen_levels(member)
        used = dict.fromkeys(n for n in plan.families if to_learn or n not in member.left_out)
        parents = [edge.parent for edge in plan.edges if edge.child in used]
        for name in (*used, *parents):
            # Only the first member that matches a column by value can tell "01" from 1.
            if name not in found or (name in levels and found[name].levels is None):
                expected = _expected_type(member, name, levels.get(name))
                found[name] = Needed(expected, levels.get(name), member)
        for name in member.blank_columns if to_learn else ():  # training did not show their types
            if name in plan.families and plan.families[name].reads != "text":
                found[name] = Needed("number_or_date", None, member)
    return found


def _expected_type(member: Fitted, name: Hashable, levels: tuple[Any, ...] | None) -> Expected:
    family = member.plan.families.get(name)
    if name in member.plan.dates:
        return "date"
    if family is not None and family.takes_booleans:
        return "boolean"
    if levels is None:
        return "text" if family is not None and family.reads == "text" else "number"
    if any(isinstance(level, str) for level in levels):
        return "text"
    return "boolean" if set(levels) == {0, 1} else "number_or_text"


def _seen_levels(member: Fitted) -> dict[Hashable, tuple[Any, ...]]:
    """The levels of each column whose cells are matched by value."""
    plan, training = member.plan, member.training
    levels = {
        edge.parent: part.strata.by_column[0]
        for edge, part in zip(plan.edges, training.by_stratum, strict=True)
        if edge.cuts is None
    }
    for group, statistics in zip(plan.groups, training.statistics, strict=True):
        levels.update(group.family.frozen_levels())
        if (seen := group.family.seen_levels(statistics)) is not None:
            levels.update(zip(group.columns, seen.levels.by_column, strict=True))
    return levels
