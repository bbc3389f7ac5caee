"""All that a model keeps of its training rows. Threads, batches and machines merge these alike."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from bayesnb.arrays import Array, Floats, Ints
from bayesnb.data.examples import Examples
from bayesnb.data.labels import (
    joined_classes,
    positions_in,
    require_weight,
)
from bayesnb.data.table import Table, positions_of
from bayesnb.families.base import Family
from bayesnb.families.bins import Cuts
from bayesnb.families.statistics import Statistics, check_table
from bayesnb.kernels.threads import CHUNK_CELLS, chunks, in_threads
from bayesnb.model.edges import ByStratum, Edge
from bayesnb.model.plan import Group, Plan


@dataclass(frozen=True, eq=False)
class Training:
    """The weight of each class, and the statistics of each of the plan's groups and edges."""

    plan: Plan
    classes: Array
    class_counts: Floats
    statistics: tuple[Statistics, ...]
    by_stratum: tuple[ByStratum, ...] = ()

    def among(self, classes: Array) -> Training:
        """The same statistics among `classes`, which include all of its own."""
        if classes is self.classes:
            return self
        positions = positions_in(classes, self.classes)
        if np.array_equal(positions, np.arange(len(classes))):
            return replace(self, classes=classes)
        if len(set(positions.tolist())) < len(positions):
            raise ValueError(
                "A model has two classes that are one label, in composed and in decomposed "
                "Unicode. Fit it again, which makes them one."
            )
        counts = np.bincount(positions, self.class_counts, len(classes)).astype(float)
        statistics = tuple(part.regroup(positions, len(classes)) for part in self.statistics)
        by_stratum = tuple(part.regroup(positions, len(classes)) for part in self.by_stratum)
        return Training(self.plan, classes, counts, statistics, by_stratum)

    def of_column(self, name: Hashable) -> tuple[Family[Any], Statistics]:
        """The family and the statistics of one column, even if it is left out as constant."""
        parts = zip(self.plan.groups, self.statistics, strict=True)
        group, statistics = next((g, part) for g, part in parts if name in g.columns)
        return group.family, statistics.take(np.array([group.columns.index(name)]))

    def of_group(self, wanted: Group) -> Statistics | None:
        """The statistics of another plan's group, if this has its columns under its family."""
        for group, part in zip(self.plan.groups, self.statistics, strict=True):
            if group == wanted:
                return part
            if not group.family.joint and set(wanted.columns) <= set(group.columns):
                ours, theirs = group.family.of_column, wanted.family.of_column
                if all(ours(name) == theirs(name) for name in wanted.columns):
                    return part.take(np.array(positions_of(wanted.columns, group.columns)))
        return None

    def with_classes(self, others: Array) -> Training:
        """The same statistics, with an empty class for each of `others` that it lacks."""
        return self.among(joined_classes(self.classes, others))

    def _arranged_as(self, plan: Plan) -> Training:
        """The same statistics with its columns in the order of another plan's."""
        if set(self.plan.edges) != set(plan.edges):
            raise ValueError(
                "The models have different parents, or cut a parent's numbers at different "
                "values, so their statistics do not add up. Fit the second with "
                "parents=first.parents_."
            )
        if (self.plan.groups, self.plan.dates) == (plan.groups, plan.dates):
            return self
        parts = zip(self.plan.groups, self.statistics, strict=True)
        ours = {frozenset(group.columns): (group, part) for group, part in parts}
        statistics = []
        for wanted in plan.groups:
            group, part = ours.pop(frozenset(wanted.columns), (None, None))
            if group is None or part is None or group.family != wanted.family:
                break
            statistics.append(part.take(np.array(positions_of(wanted.columns, group.columns))))
        if ours or len(statistics) < len(plan.groups) or set(self.plan.dates) != set(plan.dates):
            raise ValueError(
                "The models have different columns or families, so their statistics do not add up. "
                f"{self.plan.difference(plan)}Fit the second with features=first.features_."
            )
        by_stratum = tuple(self.by_stratum[self.plan.edges.index(edge)] for edge in plan.edges)
        return replace(self, plan=plan, statistics=tuple(statistics), by_stratum=by_stratum)

    def with_families_of(self, fresh: Plan) -> Training:
        """With the families of a `fresh` plan of some columns, which have had no value so far."""
        plan = self.plan
        # Whether gaps count cannot change, since the earlier ones have not been counted.
        now = {name: replace(family, missing="ignore") for name, family in fresh.families.items()}
        moved = {n: f for n, f in now.items() if f != replace(plan.families[n], missing="ignore")}
        parts = []
        for group, part in zip(plan.groups, self.statistics, strict=True):
            stay = [j for j, name in enumerate(group.columns) if name not in moved]
            if len(stay) == len(group.columns):
                parts.append((group, part))
            elif stay:
                columns = tuple(group.columns[j] for j in stay)
                parts.append((Group(group.family, columns), part.take(np.array(stay))))
        for name, family in moved.items():
            parts.append((Group(family, (name,)), family.of_no_rows((name,), len(self.classes))))
        groups, statistics = zip(*parts, strict=True)
        dates = tuple(dict.fromkeys(plan.dates + fresh.dates))
        reasons = {r: tuple(n for n in names if n not in now) for r, names in plan.reasons.items()}
        reasons |= {r: reasons.get(r, ()) + names for r, names in fresh.reasons.items()}
        durations = tuple(dict.fromkeys(plan.durations + fresh.durations))
        plan = replace(plan, groups=groups, dates=dates, durations=durations, reasons=reasons)
        by_stratum = tuple(
            replace(part, statistics=new.of_no_rows((edge.child,), part.statistics.shape[0]))
            if (new := moved.get(edge.child))
            else part
            for edge, part in zip(plan.edges, self.by_stratum, strict=True)
        )
        return replace(self, plan=plan, statistics=statistics, by_stratum=by_stratum)

    @property
    def blank_parents(self) -> set[Hashable]:
        """The parents that have neither cuts nor a row in any stratum so far."""
        pairs, n = zip(self.plan.edges, self.by_stratum, strict=True), len(self.classes)
        used = {edge.parent for edge, part in pairs if edge.cuts or part.rows[:-n].any()}
        return {edge.parent for edge in self.plan.edges} - used

    def with_cuts(self, cuts: Mapping[Hashable, Cuts | None]) -> Training:
        """With other strata for some of the `blank_parents`."""
        edges, by_stratum = list(self.plan.edges), list(self.by_stratum)
        for j, edge in enumerate(edges):
            if cuts.get(edge.parent, edge.cuts) != edge.cuts:
                edges[j] = replace(edge, cuts=cuts[edge.parent])
                by_stratum[j] = by_stratum[j].all_unknown(edges[j])
        plan = replace(self.plan, edges=tuple(edges))
        return replace(self, plan=plan, by_stratum=tuple(by_stratum))

    def merge(self, other: Training) -> Training:
        other = other if other.plan is self.plan else other._arranged_as(self.plan)
        classes = joined_classes(self.classes, other.classes)
        ours, theirs = self.among(classes), other.among(classes)
        statistics = tuple(
            a.merge(b) for a, b in zip(ours.statistics, theirs.statistics, strict=True)
        )
        by_stratum = tuple(
            map(ByStratum.merge, ours.by_stratum, theirs.by_stratum, self.plan.edges, strict=True)
        )
        counts = ours.class_counts + theirs.class_counts
        return Training(self.plan, ours.classes, counts, statistics, by_stratum)


def summarise(
    plan: Plan, examples: Examples, n_threads: int | None, known: Training | None = None
) -> Training:
    """One pass over the rows, for every method at once. What is `known` of them is reused."""
    statistics = tuple(
        (known and known.of_group(group)) or _summarise(plan, group, examples, n_threads)
        for group in plan.groups
    )
    by_stratum = tuple(_summarise_edge(plan, edge, examples, n_threads) for edge in plan.edges)
    return Training(plan, examples.classes, examples.class_counts, statistics, by_stratum)


def summarise_soft(
    plan: Plan, table: Table, classes: Array, memberships: Floats, n_threads: int | None
) -> Training:
    """The expected statistics of rows that belong to each class with some weight.

    `memberships` is (rows, classes), as the E step of EM gives it. Statistics are sums, so a row
    counts once in each of its classes with that weight.
    """

    def summarise_rows(rows: slice) -> Training:
        shares = memberships[rows]
        row, labels = np.nonzero(shares)
        repeated = table.rows(rows).rows(row)
        weights, counts = shares[row, labels], shares.sum(axis=0)
        examples = Examples(repeated, classes, labels.astype(np.int32), weights, counts)
        return summarise(plan, examples, n_threads)

    require_weight(memberships)
    parts = chunks(len(table), len(classes) * table.stored_width(), 8 * CHUNK_CELLS)
    return reduce(Training.merge, (summarise_rows(p) for p in parts if memberships[p].any()))


def _summarise_edge(plan: Plan, edge: Edge, examples: Examples, n_threads: int | None) -> ByStratum:
    parent, n_classes = plan.view(examples.table, (edge.parent,), n_threads), len(examples.classes)
    weights = examples.weights
    strata = edge.strata_in(parent if weights is None else parent.rows(np.flatnonzero(weights)))
    labels = (edge.find(parent, strata) * n_classes + examples.labels).astype(np.int32)
    paired = replace(examples, classes=np.arange((len(strata) + 1) * n_classes), labels=labels)
    statistics = _summarise(plan, plan.group_of(edge.child), paired, n_threads)
    return ByStratum(strata, statistics, plan.rows_by_range(edge.child, paired))


def _summarise(plan: Plan, group: Group, examples: Examples, n_threads: int | None) -> Statistics:
    table, n_classes = plan.view(examples.table, group.columns, n_threads), len(examples.classes)
    check_table(n_classes, len(group.columns))

    def weighted(rows: slice) -> tuple[Table, Ints, Floats, int]:
        part, labels = table.rows(rows) if len(table) > 1 else table, examples.labels[rows]
        weights = np.ones(len(labels)) if examples.weights is None else examples.weights[rows]
        if examples.weights is not None and not weights.all():
            kept = np.flatnonzero(weights)
            part, labels, weights = part.rows(kept), labels[kept], weights[kept]
        return part, labels, weights, n_classes

    def summarise_rows(rows: slice) -> Statistics:
        statistics: Statistics = group.family.summarise(*weighted(rows))
        return statistics

    if len(table) == 1:
        return summarise_rows(slice(0, 1))
    if group.family.summarises_whole:
        whole: Statistics = group.family.summarise_whole(*weighted(slice(0, len(table))), n_threads)
        return whole
    # A chunk must be large beside its statistics, or merging them would be most of the work.
    width = table.stored_width() if group.family.reads_sparse else len(group.columns)
    cells = max(2 * CHUNK_CELLS, 8 * n_classes * len(group.columns), 512 * width)
    parts = chunks(len(table), max(width, 16), cells)  # each row also has a weight to hold
    if examples.weights is not None:
        parts = [rows for rows in parts if examples.weights[rows].any()]
    return reduce(lambda a, b: a.merge(b), in_threads(summarise_rows, parts, n_threads))
