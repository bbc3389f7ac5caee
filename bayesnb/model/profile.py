"""All that the choice of families needs to know of some rows. Profiles of batches merge."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayesnb.arrays import Names
from bayesnb.checks import check_size
from bayesnb.data.examples import Examples
from bayesnb.data.levels import as_levels
from bayesnb.data.profile import ColumnProfile, profile_columns
from bayesnb.data.sample import ColumnSample, RowSample
from bayesnb.data.table import SparseTable, Table, positions_of
from bayesnb.families.base import Family, LeftOut
from bayesnb.model.declarations import by_column, serves_all
from bayesnb.model.identifiers import largest_identifier


@dataclass(frozen=True, eq=False)
class Profile:
    """X's columns, its dates, and the values of the columns that leave something to be learned."""

    names: Names
    named: bool
    dates: tuple[Hashable, ...]
    undeclared: Names = ()
    #: Whether the undeclared columns are a sparse matrix of counts. Those need no further look.
    are_counts: bool = False
    #: Whether X is a plain list of sentences, which needs none either.
    are_sentences: bool = field(default=False, kw_only=True)
    #: The other undeclared columns, and those whose family needs a sample.
    columns: dict[Hashable, ColumnProfile] = field(default_factory=dict)
    rows: RowSample | None = None
    #: Those of the `dates` that are lengths of time.
    durations: tuple[Hashable, ...] = ()

    @classmethod
    def of(
        cls,
        examples: Examples,
        features: Any,
        n_threads: int | None = None,
        is_whole: bool = False,
        parents: Any = None,
    ) -> Profile:
        """The profile of some rows. They are `is_whole` if no others will be merged in."""
        table = examples.table
        parents = _sampled_for(parents, table, features)
        if serves_all(features) and not parents:
            dates = _dates(table, n_threads)
            return cls(table.names, table.named, dates, durations=_durations(table, dates))
        check_size(len(table.names), "One row of X", "Use fewer columns.")
        declared = by_column(table.names, features)
        undeclared = tuple(n for n in table.names if n not in declared) if declared else table.names
        used = (n for n in table.names if n in parents or not isinstance(declared.get(n), LeftOut))
        dates = _dates(table.select(tuple(used)) if declared else table, n_threads)
        are_counts = _are_counts(table.select(undeclared))
        durations = _durations(table, dates)
        profile = cls(table.names, table.named, dates, undeclared, are_counts, durations=durations)
        if is_whole and undeclared and _are_sentences(table):
            return replace(profile, are_sentences=True)
        learning = {n for n, c in declared.items() if isinstance(c, Family) and c.needs_sample}
        learning.update(() if are_counts else undeclared, parents)
        if not learning:
            return profile
        names = tuple(name for name in table.names if name in learning)
        if examples.weights is not None and not examples.weights.all():
            examples = examples.rows(np.flatnonzero(examples.weights))
        examples = examples if len(names) == len(table.names) else examples.select(names)
        n_rows = len(examples.table) if is_whole else math.inf
        largest = np.array([largest_identifier(name, n_rows) for name in names])
        columns = dict(zip(names, profile_columns(examples.table, largest, is_whole), strict=True))
        return replace(profile, columns=columns, rows=RowSample.of(examples, n_threads))

    def merge(self, other: Profile) -> Profile:
        positions_of(self.names, other.names)
        dates = tuple(dict.fromkeys(self.dates + other.dates))
        durations = tuple(dict.fromkeys(self.durations + other.durations))
        merged = replace(self, dates=dates, durations=durations)
        if self.are_counts != other.are_counts:  # one of the batches has a negative value
            return replace(other if self.are_counts else self, dates=dates, durations=durations)
        if self.rows is None or other.rows is None:
            return merged
        if list(self.columns) != list(other.columns):
            raise ValueError("The batches of X have their columns in different orders. Align them.")
        columns = {name: ours.merge(other.columns[name]) for name, ours in self.columns.items()}
        return replace(merged, columns=columns, rows=self.rows.merge(other.rows))

    @cached_property
    def sample(self) -> RowSample:
        """The finished sample of `columns`."""
        assert self.rows is not None
        return self.rows.finished()

    @cached_property
    def positions(self) -> dict[Hashable, int]:
        """Where each of `columns` is in the sample."""
        return {name: j for j, name in enumerate(self.columns)}

    def values_of(self, name: Hashable) -> ColumnSample:
        if name not in self._values:
            order = as_levels(self.columns[name].order)
            self._values[name] = self.sample.column(self.positions[name])._replace(order=order)
        return self._values[name]

    @cached_property
    def _values(self) -> dict[Hashable, ColumnSample]:
        return {}


def _sampled_for(parents: Any, table: Table, features: Any) -> set[Hashable]:
    """The columns that are parents, or under "learn" may become so."""
    if not isinstance(parents, str):
        return set(parents.values()).intersection(table.names) if parents else set()
    declared = by_column(table.names, features).items()
    return {name for name, f in declared if isinstance(f, Family) and f.can_have_parent}


def _dates(table: Table, n_threads: int | None) -> tuple[Hashable, ...]:
    table.load(n_threads)
    kinds = zip(table.names, table.kinds(), strict=True) if table.has_dates() else ()
    return tuple(name for name, kind in kinds if kind == "date")


def _durations(table: Table, dates: Names) -> tuple[Hashable, ...]:
    return tuple(name for name in dates if table.select([name]).column(0).is_duration)


def _are_counts(table: Table) -> bool:
    is_matrix = isinstance(table, SparseTable) and len(table.names) > 1
    return is_matrix and not (table.stored().values < 0).any()


def _are_sentences(table: Table) -> bool:
    if table.named or isinstance(table.names, range) or (column := table.column(0)).gaps().any():
        return False
    first = (column.values or [])[:64]
    return 2 * sum(isinstance(v, str) and len(v.split()) > 2 for v in first) > len(first)
