"""Pairs of columns that break the naive assumption: independence within a class."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
from scipy import special, stats

from bayesnb.analysis.correlation import FEWEST_ROWS, Variable, correlate
from bayesnb.analysis.findings import FALSE_ALARM, Finding, Remedy
from bayesnb.analysis.misfit import CheckedCells
from bayesnb.analysis.remedies import Adviser
from bayesnb.arrays import Floats, Ints
from bayesnb.data.errors import show
from bayesnb.data.table import Table
from bayesnb.model.fitted import Fitted
from bayesnb.model.parents import ancestors

MOST_COLUMNS = 200
_MOST_PAIRS, _MOST_GROUPS = 100, 6

#: Weaker dependence, on the scale of a correlation, costs little.
_LEAST_STRENGTH = 0.3


def _groups(x: Floats, n_groups: int, ordered: bool) -> Ints:
    """Each value's group: its quantile, or its level with the rare ones merged. -1 if missing."""
    present, groups = ~np.isnan(x), np.full(len(x), -1)
    values, codes, counts = np.unique(x[present], return_inverse=True, return_counts=True)
    if ordered and len(values) > n_groups:
        middles = (np.cumsum(counts) - counts / 2) / counts.sum()
        groups[present] = (middles * n_groups).astype(int)[codes]
    else:
        groups[present] = np.minimum(np.argsort(np.argsort(-counts)), n_groups - 1)[codes]
    return groups


def _g_test(x: Floats, ordered: list[bool]) -> Floats:
    """For every pair of columns of one class: G, its degrees of freedom, and the rows in common."""
    n_groups = int(np.clip(np.sqrt(len(x) / 5), 2, _MOST_GROUPS))
    groups = np.column_stack([_groups(c, n_groups, o) for c, o in zip(x.T, ordered, strict=True)])
    marks = (groups[..., None] == np.arange(n_groups)).reshape(len(x), -1).astype(np.float32)
    tables = (marks.T @ marks).reshape(len(ordered), n_groups, -1, n_groups).astype(float)
    first, second, n = tables.sum(axis=3), tables.sum(axis=1), tables.sum(axis=(1, 3))
    g = special.xlogy(tables, tables).sum(axis=(1, 3)) + special.xlogy(n, n)
    g -= special.xlogy(first, first).sum(axis=1) + special.xlogy(second, second).sum(axis=2)
    sizes = (first > 0).sum(axis=1), (second > 0).sum(axis=2)
    freedom = np.maximum(sizes[0] - 1, 0) * np.maximum(sizes[1] - 1, 0)
    # Small tables inflate G by more than its degrees of freedom allow for.
    inflation = 1 + (sizes[0] + 1) * (sizes[1] + 1) / (4 * np.maximum(n, 1))
    return np.stack([2 * g / inflation, freedom, n])


def _between_columns(samples: list[CheckedCells]) -> tuple[list[Variable], Floats, Floats]:
    variables = [variable for sample in samples for variable in Variable.all_of(sample)]
    ordered = [kind != "string" for sample in samples for kind in sample.table.kinds()]
    x, labels = np.hstack([sample.x for sample in samples]), samples[0].labels
    if len(variables) > MOST_COLUMNS:
        changes = (abs(np.diff(x, axis=0)) > 0).sum(axis=0)
        kept = np.sort(np.argsort(-changes, kind="stable")[:MOST_COLUMNS])
        x, variables, ordered = x[:, kept], [variables[j] for j in kept], [ordered[j] for j in kept]
    return variables, *_within(x, ordered, labels)


def _within(x: Floats, ordered: list[bool], labels: Ints) -> tuple[Floats, Floats]:
    """The strength and the p-value of each pair's dependence among rows of one label."""
    totals = np.zeros((3, len(ordered), len(ordered)))
    for k in np.flatnonzero(np.bincount(labels) >= FEWEST_ROWS):
        totals += _g_test(x[labels == k], ordered)
    g, freedom, n = totals
    # The correlation of two Gaussians that share as much information.
    strength = np.sqrt(-np.expm1(-np.maximum(g - freedom, 0) / np.maximum(n, 1)))
    return strength, stats.chi2.sf(g, np.maximum(freedom, 1))


def _between_counts(sample: CheckedCells) -> tuple[list[Variable], Floats, Floats]:
    """Counts all rise with their total, and that is in the model. So this is what remains."""
    x = np.nan_to_num(sample.x)
    totals, residuals = (x.sum(axis=1) + sample.rest)[:, None], np.zeros(x.shape)
    for k in np.unique(sample.labels):
        rows = sample.labels == k
        expected = totals[rows] * x[rows].sum(axis=0) / max(totals[rows].sum(), 1e-300)
        residuals[rows] = (x[rows] - expected) / np.sqrt(np.maximum(totals[rows], 1))
    products, squares = residuals.T @ residuals, residuals**2
    lengths = np.sqrt(np.diag(products)) + 1e-100
    # Each product's own spread, since rare words are far from Gaussian.
    z = products / (np.sqrt(squares.T @ squares) + 1e-100)
    return Variable.all_of(sample), products / np.outer(lengths, lengths), stats.norm.sf(z)


def _is_modelled(pair: Sequence[Variable], fitted: Fitted, table: Table, level: float) -> bool:
    """Whether an edge joins the two, or a path of edges accounts for their dependence."""
    edges = {each.edge.child: each for each in fitted.conditionals.values()}
    parents = {child: each.edge.parent for child, each in edges.items()}
    lines = [[each.name, *ancestors(each.name, parents)] for each in pair]
    if lines[0][-1] != lines[1][-1]:
        return False
    higher, lower = sorted(lines, key=len)
    if lower[1] == higher[0]:
        return True
    # Given its parent and the class, a column is independent of all but its descendants.
    strata = edges[lower[0]].owners_of(fitted.plan.view(table, (lower[1],), 1))
    known = strata < len(edges[lower[0]].columns) - 1
    x = np.column_stack([each.sample.x[known, each.position] for each in pair])
    labels = (strata * len(fitted.classes) + pair[0].sample.labels)[known]
    strength, p = _within(x, [not each.has_strings for each in pair], labels)
    return not (strength[0, 1] > _LEAST_STRENGTH and p[0, 1] < level)


def dependent_pairs(
    samples: list[CheckedCells], adviser: Adviser, table: Table
) -> Iterator[Finding]:
    """The `samples` are the `table` as the model without parents sees it."""
    separate = [sample for sample in samples if sample.selection.posterior.separable]
    results = [_between_columns(separate)] if separate else []
    # Any other distribution of the whole row is in neither list: it models dependence itself.
    results += [_between_counts(sample) for sample in samples if sample.are_words]
    level = FALSE_ALARM / max(1, sum(len(v) * (len(v) - 1) // 2 for v, *_ in results))
    pairs = [
        (float(strength[i, j]), variables[i], variables[j])
        for variables, strength, p in results
        for i, j in np.argwhere(np.triu((strength > _LEAST_STRENGTH) & (p < level), 1))
    ]
    strongest = (pair for _, *pair in sorted(pairs, key=lambda pair: -pair[0]))
    left = (pair for pair in strongest if not _is_modelled(pair, adviser.fitted, table, level))
    findings = [_finding(first, second, adviser) for first, second in islice(left, _MOST_PAIRS)]
    yield from sorted(findings, key=lambda finding: -abs(finding.value))


def _remedies(first: Variable, second: Variable, adviser: Adviser) -> tuple[Remedy, ...]:
    pair = f"{show(first.name)} and {show(second.name)}"
    tempering = adviser.calibration(f"Temper the evidence that {pair} give twice")
    joining = None if second.sample.are_words else adviser.joined(first.name, second.name)
    dropping = None if second.sample.selection.layout.words else adviser.without(second.name)
    remedies = tuple(remedy for remedy in (tempering, joining, dropping) if remedy)
    return remedies or (Remedy(f"Keep the calibration, which allows for {pair}"),)


def _finding(first: Variable, second: Variable, adviser: Adviser) -> Finding:
    found = correlate(first, second)
    size = f"{found.value:+.2f}"
    if np.ptp(found.by_class) >= 0.01:
        size += f" (by class, {min(found.by_class):+.2f} to {max(found.by_class):+.2f})"
    if abs(found.value) >= _LEAST_STRENGTH:
        finding = f"{found.between} have a correlation of {size}."
    else:
        finding = (
            f"{show(first.name)} and {show(second.name)} depend on each other more than their "
            f"correlation of {size} suggests."
        )
    remedies = _remedies(first, second, adviser)
    return Finding("dependence", f"{first.name}, {second.name}", found.value, finding, remedies)
