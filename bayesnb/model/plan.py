"""Which family each column gets. The choice is made on the first rows seen, then frozen."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from bayesnb.arrays import Floats, Names
from bayesnb.data.errors import show
from bayesnb.data.examples import Examples
from bayesnb.data.inputs import as_table
from bayesnb.data.table import ArrayRow, ArrayTable, Table
from bayesnb.deferred import DropsCaches
from bayesnb.families.base import Family, LeftOut
from bayesnb.families.categorical import Categorical
from bayesnb.files.reading import Reading
from bayesnb.model.by_type import Chosen
from bayesnb.model.choosing import families_that_fit
from bayesnb.model.declarations import (
    DROPPED,
    Choice,
    by_column,
    members_of,
    read_features,
    serves_all,
)
from bayesnb.model.edges import Edge, Parents
from bayesnb.model.profile import Profile
from bayesnb.priors import FittedPriors


@dataclass(frozen=True)
class Group:
    family: Family[Any]
    columns: Names


@dataclass(frozen=True)
class Plan(DropsCaches):
    """The columns of X, which of them hold dates, and their families.

    Each of the columns with informative `gaps` has a second, derived column in a group of those.
    """

    names: Names
    named: bool
    dates: tuple[Hashable, ...]
    groups: tuple[Group, ...]
    left_out: dict[Hashable, LeftOut]
    gaps: tuple[Hashable, ...] = ()
    #: The undeclared columns, or tuples of them, by the reason for their family.
    reasons: dict[str, tuple[Hashable, ...]] = field(default_factory=dict, compare=False)
    #: How the training file was read, if the command line read it.
    reading: Reading | None = field(default=None, compare=False)
    edges: tuple[Edge, ...] = ()
    #: Those of the `dates` that are lengths of time.
    durations: tuple[Hashable, ...] = ()

    @cached_property
    def calendar_columns(self) -> set[Hashable]:
        return set(self.dates) - set(self.durations)

    @cached_property
    def gap_sources(self) -> dict[Hashable, Hashable]:
        """From the name of each derived column to the column whose gaps it marks."""
        return {gap_name(name): name for name in self.gaps}

    @cached_property
    def families(self) -> dict[Hashable, Family[Any]]:
        """The family of each of X's columns, as it would have to be declared."""
        groups = [group for group in self.groups if group.columns[0] not in self.gap_sources]
        found = {name: group.family.of_column(name) for group in groups for name in group.columns}
        return found | {name: replace(found[name], missing="informative") for name in self.gaps}

    @property
    def parents(self) -> Parents:
        cuts = {edge.parent: edge.cuts for edge in self.edges}
        return Parents({edge.child: edge.parent for edge in self.edges}, cuts)

    def group_of(self, column: Hashable) -> Group:
        """One column with the family of its values."""
        return Group(_ignoring_gaps(self.families[column]), (column,))

    @cached_property
    def positions(self) -> dict[Hashable, int]:
        """The order in which to list the columns, with the derived ones last."""
        return {name: j for j, name in enumerate([*self.names, *self.gap_sources])}

    def align(self, X: Any, model: str = "the model") -> Table:
        """X under the names seen in training: by name if both have names, else by position."""
        if self.named and _is_row(X, self.names):
            X = X.to_dict()
        if self.reading is not None:
            self.reading.check_percentages(X, self.left_out)
        table = as_table(X)
        if self.named and table.named:
            return table
        if table.names == self.names:
            return table
        if len(table.names) != len(self.names):
            if table.named and isinstance(self.names[0], str) and self.names[0] in table.names:
                return table  # the model was fitted on a Series, which this frame holds
            raise ValueError(
                f"X has {len(table.names)} features, but {model} is expecting "
                f"{len(self.names)} features as input."
            )
        return table.renamed(self.names)

    def view(self, table: Table, columns: Names, n_threads: int | None) -> Table:
        """Some columns of an aligned table, ready to be split into rows."""
        if type(table) is ArrayRow and columns == table.names and not self.dates:
            return table
        if columns[0] in self.gap_sources:
            view = table.select([self.gap_sources[name] for name in columns])
            view.load(n_threads)
            gaps = [view.column(j).gaps() for j in range(len(columns))]
            return ArrayTable(np.column_stack(gaps), columns)
        view = table.select(columns)
        view.load(n_threads)
        if self.dates or view.has_dates():
            for j, (name, kind) in enumerate(zip(columns, view.kinds(), strict=True)):
                if kind == "string" and name in self.dates:
                    view = view.with_dates(j)
                elif (kind == "date") != (name in self.dates) and not view.column(j).is_blank():
                    was = "dates" if name in self.dates else "no dates"
                    raise ValueError(
                        f"Column {show(name)} holds {kind}s, but it held {was} in training. "
                        "Convert it to the type that it had then."
                    )
        return view

    def rows_by_range(self, column: Hashable, examples: Examples) -> Floats:
        """The rows' weight by class and by a parent's range of numbers, after those in none."""
        width, ranges = 1, np.zeros(len(examples.labels), int)
        if edge := next((e for e in self.edges if e.parent == column and e.cuts is not None), None):
            strata = edge.strata_in(view := self.view(examples.table, (column,), 1))
            width = len(strata) + 1
            ranges = (edge.find(view, strata) + 1) % width
        cells, size = examples.labels.clip(0) * width + ranges, len(examples.classes) * width
        return np.bincount(cells, examples.weights, size).astype(float).reshape(-1, width)

    def difference(self, other: Plan) -> str:
        """A sentence on the first column that the two treat differently, if there is one."""
        theirs, ours = self.families, other.families
        for name in ours | theirs:
            if ours.get(name) != theirs.get(name):
                one, two = (each.get(name, "unused") for each in (ours, theirs))
                return f"Column {show(name)} is {one!r} in one and {two!r} in the other. "
        return ""

    def with_priors_of(self, features: Any) -> Plan:
        """The plan with the priors that `features` now declares. Any other change is an error."""
        if features is None or all(group.family == features for group in self.groups):
            return self
        declared = by_column(self.names, features)
        for name in self.left_out:
            if isinstance(declared.get(name), Family):
                _refuse_change(name)
        return replace(self, groups=tuple(self._with_prior(g, declared) for g in self.groups))

    def _with_prior(self, group: Group, declared: Mapping[Hashable, Choice]) -> Group:
        priors = []
        for name in group.columns if group.columns[0] not in self.gap_sources else ():
            before = self.families[name]
            now = declared.get(name, before)
            # `features_` gives back a column that has been constant so far as left out.
            if isinstance(now, LeftOut) and now is not DROPPED:
                continue
            if isinstance(now, LeftOut) or not (now is before or _is_same_model(now, before)):
                _refuse_change(name)
            priors.append({k: v for k, v in now.options().items() if k in ("prior", "alpha")})
            if priors[-1] != priors[0]:
                _refuse_change(name)
        return Group(replace(group.family, **priors[0]), group.columns) if priors else group


def _is_same_model(now: Family[Any], before: Family[Any]) -> bool:
    """Whether two families differ at most in their priors, and in what `before` has learned."""
    now, before = now.with_prior(None), before.with_prior(None)
    is_relearned = now.needs_sample and type(now) is type(before) and now.missing == before.missing
    return is_relearned or now == before


def _refuse_change(column: Hashable) -> NoReturn:
    raise ValueError(
        f"The family of column {show(column)} is not what it was at the first call, so the rows so "
        "far do not count for it. Call fit to start again."
    )


def _is_row(X: Any, names: Names) -> bool:
    """Whether X is one row of a frame, as `frame.iloc[i]` gives it."""
    is_series = getattr(X, "ndim", 2) == 1 and hasattr(X, "iloc")
    return is_series and len(names) > 1 and any(name in X.index for name in names)


def gap_name(column: Hashable) -> str:
    """The name of the derived column that says whether a column's cell is missing."""
    return f"{column} is missing"


#: From a profile, the choice for each undeclared column or tuple of them.
type Chooser = Callable[[Profile], dict[Any, Chosen]]


def make_plan(profile: Profile, features: Any, choose: Chooser = families_that_fit) -> Plan:
    """Take the families that `features` declares, and choose the others."""
    names = profile.names
    choices, reasons = {names: features} if serves_all(features) else {}, defaultdict(list)
    if not choices:
        choices = read_features(names, features)
        for key, (choice, reason) in choose(profile).items():
            choices[key] = choice
            if not isinstance(choice, LeftOut):
                reasons[reason].append(key)
    groups, left_out = _group(choices, profile)
    gaps = _informative(choices, names)
    if gaps:
        groups.append(_group_of_gaps(gaps, groups, names))
    by_reason = {reason: tuple(keys) for reason, keys in reasons.items()}
    plan = Plan(names, profile.named, profile.dates, tuple(groups), left_out, gaps, by_reason)
    return replace(plan, durations=profile.durations)


def _informative(choices: Mapping[Any, Choice], names: Names) -> tuple[Hashable, ...]:
    keys = [k for k, c in choices.items() if isinstance(c, Family) and c.missing == "informative"]
    wanted = {name for key in keys for name in members_of(key, names)}
    return tuple(name for name in names if name in wanted) if wanted else ()


def _group_of_gaps(gaps: Names, groups: list[Group], names: Names) -> Group:
    derived = tuple(map(gap_name, gaps))
    if taken := set(derived).intersection(names):
        raise ValueError(
            f"X has a column {show(taken.pop())}, which is also what informative gaps would be "
            "called. Rename it."
        )
    # A `prior_` that is given back holds the prior of the gaps too.
    given = (group.family.options().get("prior") for group in groups)
    prior = next((p for p in given if isinstance(p, FittedPriors) and derived[0] in p), None)
    return Group(Categorical(prior), derived)


def _group(
    choices: Mapping[Any, Choice], profile: Profile
) -> tuple[list[Group], dict[Hashable, LeftOut]]:
    """Columns of equal families share a group, except that a joint family's tuple is its own."""
    names, left_out = profile.names, dict[Hashable, LeftOut]()
    if len(choices) == 1 and serves_all(family := choices.get(names)):
        assert isinstance(family, Family)
        columns = dict.fromkeys(names, family) if family.unfrozen() is not family else {}
        return [Group(_ignoring_gaps(family).for_columns(columns), names)], {}
    shared: list[tuple[Family[Any], dict[Hashable, Family[Any]]]] = []
    apart: list[tuple[Family[Any], dict[Hashable, Family[Any]]]] = []
    for key, choice in choices.items():
        members = members_of(key, names)
        if isinstance(choice, LeftOut):
            left_out |= dict.fromkeys(members, choice)
            continue
        choice = _ignoring_gaps(choice)
        if choice.joint and choice.groups_columns and len(members) > 1:
            apart.append((choice, dict.fromkeys(members, choice)))
            continue
        for name in members:
            own = choice.frozen(name, profile.values_of(name)) if choice.needs_sample else choice
            common = own.unfrozen()
            equal = (found for family, found in shared if family is common or family == common)
            if not common.groups_columns:
                apart.append((common, {name: own}))
            elif (found := next(equal, None)) is None:
                shared.append((common, {name: own}))
            else:
                found[name] = own
    position, groups = {name: j for j, name in enumerate(names)}, []
    for common, found in shared + apart:
        ordered = (
            names if len(found) == len(names) else tuple(sorted(found, key=position.__getitem__))
        )
        groups.append(Group(common.for_columns(found), ordered))
    return sorted(groups, key=lambda group: position[group.columns[0]]), left_out


def _ignoring_gaps(family: Family[Any]) -> Family[Any]:
    """The family of a column's values. Its gaps have a group of their own."""
    return family if family.missing == "ignore" else replace(family, missing="ignore")
