"""Pairs of columns that break the naive assumption: independence within a class."""

from collections.abc import Hashable, Iterator

import numpy as np
from scipy import special, stats

from bayesnb.arrays import Floats, Ints
from bayesnb.bayesian.findings import FALSE_ALARM, Finding
from bayesnb.bayesian.misfit import Sample
from bayesnb.data.errors import show

MOST_COLUMNS = 200
_MOST_PAIRS, _MOST_GROUPS = 100, 6

#: Weaker dependence, on the scale of a correlation, costs little.
_LEAST_STRENGTH = 0.3

_ADVICE = (
    "Their evidence is counted twice, so probabilities are too confident. Use calibrate=True, or "
    "drop one of each pair."
)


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


def _between_columns(samples: list[Sample]) -> tuple[list[Hashable], Floats, Floats]:
    names = [name for sample in samples for name in sample.names]
    ordered = [s.view.process.cell_dim != "column" for s in samples for _ in s.cells]
    x, labels = np.hstack([sample.x for sample in samples]), samples[0].labels
    if len(names) > MOST_COLUMNS:
        changes = (abs(np.diff(x, axis=0)) > 0).sum(axis=0)
        kept = np.sort(np.argsort(-changes, kind="stable")[:MOST_COLUMNS])
        x, names, ordered = x[:, kept], [names[j] for j in kept], [ordered[j] for j in kept]
    totals = np.zeros((3, len(names), len(names)))
    for k in np.flatnonzero(np.bincount(labels) >= 8):
        totals += _g_test(x[labels == k], ordered)
    g, freedom, n = totals
    # The correlation of two Gaussians that share as much information.
    strength = np.sqrt(-np.expm1(-np.maximum(g - freedom, 0) / np.maximum(n, 1)))
    return names, strength, stats.chi2.sf(g, np.maximum(freedom, 1))


def _between_counts(sample: Sample) -> tuple[list[Hashable], Floats, Floats]:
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
    return sample.names, products / np.outer(lengths, lengths), stats.norm.sf(z)


def dependent_pairs(samples: list[Sample]) -> Iterator[Finding]:
    separate = [sample for sample in samples if sample.view.process.separable]
    results = [_between_columns(separate)] if separate else []
    results += [_between_counts(s) for s in samples if s not in separate and not (s.x < 0).any()]
    level = FALSE_ALARM / max(1, sum(len(names) * (len(names) - 1) // 2 for names, *_ in results))
    pairs = [
        (float(strength[i, j]), names[i], names[j])
        for names, strength, p in results
        for i, j in np.argwhere(np.triu((strength > _LEAST_STRENGTH) & (p < level), 1))
    ]
    for value, a, b in sorted(pairs, key=lambda pair: -pair[0])[:_MOST_PAIRS]:
        finding = f"{show(a)} and {show(b)} go together, like a correlation of {value:.2f}."
        yield Finding("dependence", f"{a}, {b}", value, finding, _ADVICE)
