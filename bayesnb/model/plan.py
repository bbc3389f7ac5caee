"""Which family each column gets. The choice is made on the first rows seen, then frozen."""

import math
from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bayesnb.arrays import Floats, Names
from bayesnb.checks import check_size
from bayesnb.data.errors import show
from bayesnb.data.inputs import as_table
from bayesnb.data.profile import ColumnProfile, profile_columns
from bayesnb.data.table import Table, positions_of
from bayesnb.families.base import Family, LeftOut
from bayesnb.files.reading import Reading
from bayesnb.model.choosing import Choice, choose, largest_identifier
from bayesnb.priors import ConjugatePrior, Prior

_DROPPED = LeftOut.because("dropped")


@dataclass(frozen=True)
class Group:
    family: Family[Any]
    columns: Names


@dataclass(frozen=True)
class Plan:
    """The columns of X, which of them hold dates, and their families."""

    names: Names
    named: bool
    dates: tuple[Hashable, ...]
    groups: tuple[Group, ...]
    left_out: dict[Hashable, LeftOut]
    #: How the training file was read, if the command line read it.
    reading: Reading | None = field(default=None, compare=False)

    @property
    def families(self) -> dict[Hashable, Family[Any]]:
        return {name: group.family for group in self.groups for name in group.columns}

    def align(self, X: Any, model: str = "the model") -> Table:
        """X under the names seen in training: by name if both have names, else by position."""
        if self.named and len(self.names) > 1 and _is_row(X, self.names):
            X = X.to_dict()
        if self.reading is not None:
            self.reading.check_percentages(X, self.left_out)
        table = as_table(X)
        if self.named and table.named:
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

    def difference(self, other: "Plan") -> str:
        """A sentence on the first column that the two treat differently, if there is one."""
        theirs, ours = self.families, other.families
        for name in ours | theirs:
            if ours.get(name) != theirs.get(name):
                one, two = (each.get(name, "unused") for each in (ours, theirs))
                return f"Column {show(name)} is {one} in one and {two} in the other. "
        return ""

    def with_priors_of(self, features: Any) -> "Plan":
        """The plan with the priors that `features` now declares. Any other change is an error."""
        if features is None or all(group.family == features for group in self.groups):
            return self
        declared = by_column(self.names, features)
        changed = [name for name in self.left_out if isinstance(declared.get(name), Family)]
        groups = []
        for group in self.groups:
            # `features_` gives back a column that has been constant so far as left out.
            now = {name: declared.get(name, group.family) for name in group.columns}
            changed += [name for name, choice in now.items() if choice is _DROPPED]
            given = {name: choice for name, choice in now.items() if isinstance(choice, Family)}
            family = next(iter(given.values()), group.family)
            same = family.with_prior(None) == group.family.with_prior(None)
            changed += [n for n, f in given.items() if not (same and (f is family or f == family))]
            groups.append(Group(family, group.columns))
        if changed:
            raise ValueError(
                f"The family of column {show(changed[0])} is not what it was at the first call, so "
                "the rows so far do not count for it. Call fit to start again."
            )
        return replace(self, groups=tuple(groups))


@dataclass(frozen=True)
class Profile:
    """All that a plan is made from: X's columns, its dates, and the undeclared columns' values."""

    names: Names
    named: bool
    dates: tuple[Hashable, ...]
    undeclared: dict[Hashable, ColumnProfile]

    @classmethod
    def of(
        cls,
        table: Table,
        features: Any,
        weights: Floats | None = None,
        n_threads: int | None = None,
        is_whole: bool = False,
    ) -> "Profile":
        """The profile of some rows. They are `is_whole` if no others will be merged in."""
        used: Names = table.names
        undeclared: dict[Hashable, ColumnProfile] = {}
        if not _serves_all(features):
            check_size(len(table.names), "One row of X", "Use fewer columns.")
            declared = by_column(table.names, features)
            used = tuple(n for n in table.names if not isinstance(declared.get(n), LeftOut))
            if rest := tuple(name for name in table.names if name not in declared):
                view = table.select(rest if declared else table.names)
                view.load(n_threads)
                if weights is not None and not weights.all():
                    view = view.rows(np.flatnonzero(weights))
                n_rows = len(view) if is_whole else math.inf
                largest = np.array([largest_identifier(name, n_rows) for name in rest])
                profiles = profile_columns(view, largest, is_whole)
                undeclared = dict(zip(rest, profiles, strict=True))
        view = table if len(used) == len(table.names) else table.select(used)
        view.load(n_threads)
        kinds = zip(used, view.kinds(), strict=True) if view.has_dates() else ()
        dates = tuple(name for name, kind in kinds if kind == "date")
        return cls(table.names, table.named, dates, undeclared)

    def merge(self, other: "Profile") -> "Profile":
        positions_of(self.names, other.names)
        undeclared = {n: ours.merge(other.undeclared[n]) for n, ours in self.undeclared.items()}
        dates = tuple(dict.fromkeys(self.dates + other.dates))
        return replace(self, dates=dates, undeclared=undeclared)

    def plan(self, features: Any) -> Plan:
        """Take the families that `features` declares, and choose the others."""
        if _serves_all(features):
            return Plan(self.names, self.named, self.dates, (Group(features, self.names),), {})
        alone = len(self.names) == 1
        # A list or a Series has a name for its one column, but is matched by position.
        bare = alone and not self.named and not isinstance(self.names, range)
        chosen = {n: choose(n, column, alone, bare) for n, column in self.undeclared.items()}
        groups, left_out = _group(_declared(self.names, features) | chosen, self.names)
        return Plan(self.names, self.named, self.dates, tuple(groups), left_out)


def make_plan(table: Table, features: Any, weights: Floats | None, n_threads: int | None) -> Plan:
    """The plan of a table that holds all the rows."""
    return Profile.of(table, features, weights, n_threads, is_whole=True).plan(features)


def _serves_all(features: Any) -> bool:
    """Whether `features` is one family that takes all the columns as one group."""
    return isinstance(features, Family) and features.groups_columns


def _is_row(X: Any, names: Names) -> bool:
    """Whether X is one row of a frame, as `frame.iloc[i]` gives it."""
    is_series = getattr(X, "ndim", 2) == 1 and hasattr(X, "iloc")
    return is_series and any(name in X.index for name in names)


def _members(key: Any, names: Names) -> Names:
    return key if isinstance(key, tuple | range) and key not in names else (key,)


def by_column(names: Names, features: Any) -> dict[Hashable, Choice]:
    """What `features` declares for each column."""
    choices = _declared(names, features).items()
    return {name: choice for key, choice in choices for name in _members(key, names)}


def _declared(names: Names, features: Any) -> dict[Any, Choice]:
    if features is None:
        return {}
    if isinstance(features, Family):
        return dict.fromkeys(names, features)
    if not isinstance(features, Mapping):
        raise ValueError(
            "features must be None, a family such as Gaussian(), or a mapping from columns to "
            f"families, but it is {show(features)}."
        )
    choices: dict[Any, Choice] = {}
    for key, choice in features.items():
        if not (
            isinstance(choice, Family | LeftOut) or (isinstance(choice, str) and choice == "drop")
        ):
            is_prior = isinstance(choice, ConjugatePrior | Prior | Mapping)
            hint = (
                " A prior goes inside its family, as in Categorical(prior=...)." if is_prior else ""
            )
            raise ValueError(
                f'Column {show(key)} must be given a family such as Gaussian(), or "drop", but it '
                f"is given {show(choice)}.{hint}"
            )
        choices[key] = choice if isinstance(choice, Family | LeftOut) else _DROPPED
    members = [name for key in choices for name in _members(key, names)]
    if len(set(positions_of(members, names))) < len(members):
        twice = Counter(members).most_common(1)[0][0]
        raise ValueError(f"Column {show(twice)} is in features more than once. Give it one family.")
    return choices


def _group(choices: dict[Any, Choice], names: Names) -> tuple[list[Group], dict[Hashable, LeftOut]]:
    """Columns of equal families share a group, except that a joint family's tuple is its own."""
    position = {name: j for j, name in enumerate(names)}
    shared: list[tuple[Family[Any], list[Hashable]]] = []
    apart: list[tuple[Family[Any], list[Hashable]]] = []
    left_out: dict[Hashable, LeftOut] = {}
    for key, choice in choices.items():
        members = _members(key, names)
        if isinstance(choice, LeftOut):
            left_out |= dict.fromkeys(members, choice)
        elif not choice.groups_columns:
            apart += [(choice, [name]) for name in members]
        elif choice.joint and len(members) > 1:
            apart.append((choice, list(members)))
        else:
            same = next((c for family, c in shared if family is choice or family == choice), None)
            if same is None:
                shared.append((choice, same := []))
            same.extend(members)
    groups = [
        Group(
            family,
            names
            if len(columns) == len(names)
            else tuple(sorted(columns, key=position.__getitem__)),
        )
        for family, columns in shared + apart
        if columns
    ]
    return sorted(groups, key=lambda group: position[group.columns[0]]), left_out
