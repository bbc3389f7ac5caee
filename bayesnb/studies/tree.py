"""The baseline that assumes no independence: a decision tree, on a budget."""

from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.tree import DecisionTreeClassifier

from bayesnb.arrays import Floats, Ints
from bayesnb.data.examples import Examples
from bayesnb.data.table import SparseTable, Table
from bayesnb.families.statistics import Statistics
from bayesnb.kernels.threads import chunks
from bayesnb.model.plan import Group
from bayesnb.model.training import Training

#: A tree takes hundreds of times longer over a cell than Naive Bayes, so it gets at most this
#: many columns, and this many cells or this share of those that there are.
_MOST_COLUMNS, _CELLS, _SHARE = 100, 200_000, 0.01

#: On words a tree peels off a few rows at a time, and each level costs a pass over the rest.
_DEEPEST = 32

#: Each node holds a number for every class.
_MOST_COUNTS = 2**23


class Tree:
    """An unpruned tree on the model's own columns. `limits` says what was cut to save time."""

    def __init__(self, training: Training, examples: Examples, seed: int | None) -> None:
        self.training, self.limits = training, []
        self._statistics = [
            group.family.usable(statistics)
            for group, statistics in zip(training.plan.groups, training.statistics, strict=True)
        ]
        n_rows, n_classes = len(examples.labels), len(examples.classes)
        first = self._read(examples.table.rows(slice(0, 1)))
        n_columns = sum(part.shape[1] for part in first)
        self._width = sum(100 if sparse.issparse(part) else part.shape[1] for part in first)
        cells = max(_CELLS, _SHARE * n_rows * self._width)
        most = min(cells / np.clip(n_columns, 10, _MOST_COLUMNS), _MOST_COUNTS / n_classes)
        if n_rows > most:
            rows = np.random.default_rng(seed).choice(n_rows, int(most), replace=False)
            examples = examples.rows(np.sort(rows))
            self.limits.append(f"a sample of {int(most):,} training rows")
        parts = self._read(examples.table)
        self._kept: list[Any] = [slice(None)] * len(parts)
        if n_columns > _MOST_COLUMNS:
            self._kept = _most_discriminative(parts, examples.labels, n_classes)
            self.limits.append(f"the {_MOST_COLUMNS} most telling columns or words")
        self._tree = DecisionTreeClassifier(max_depth=_DEEPEST, random_state=seed)
        X = self._dense(parts)
        self._origin = np.nan_to_num(np.fmin.reduce(X))
        self._unit = np.exp2(np.frexp(np.nan_to_num(np.fmax.reduce(X)) - self._origin)[1] - 24.0)
        self._tree.fit(self._scaled(X), examples.labels, sample_weight=examples.weights)

    def _read(self, table: Table) -> list[Any]:
        """A matrix for each of the model's groups of columns, and a constant one for none."""
        plan = self.training.plan
        return [
            _numbers(group, statistics, plan.view(table, group.columns, None))
            for group, statistics in zip(plan.groups, self._statistics, strict=True)
        ] or [np.zeros((len(table), 1))]

    def _dense(self, parts: list[Any]) -> Floats:
        chosen = [part[:, kept] for part, kept in zip(parts, self._kept, strict=True)]
        return np.hstack([p.toarray() if sparse.issparse(p) else p for p in chosen], dtype=float)

    def _scaled(self, X: Floats) -> Floats:
        """A tree reads float32 and ignores gaps below 1e-7, so the unit and origin would matter."""
        return np.asarray(np.clip((X - self._origin) / self._unit, -1e30, 1e30), np.float32)

    def log_proba(self, table: Table) -> Floats:
        """Each leaf's shares with one more row spread over the classes, so that none is 0."""
        nodes, n_classes = self._tree.tree_, len(self.training.classes)
        counts = np.full((nodes.node_count, n_classes), 1 / n_classes)
        counts[:, self._tree.classes_] += nodes.value[:, 0] * nodes.weighted_n_node_samples[:, None]
        leaves = [
            self._tree.apply(self._scaled(self._dense(self._read(table.rows(rows)))))
            for rows in chunks(len(table), self._width + _MOST_COLUMNS, 2**22)
        ]
        return np.asarray(
            np.log(counts / counts.sum(axis=1, keepdims=True))[np.concatenate(leaves)]
        )


def _numbers(group: Group, statistics: Statistics, view: Table) -> Any:
    """Words and sparse columns as sparse counts, numbers as they are, and levels as codes."""
    if isinstance(view, SparseTable):
        return view.stored().cells().to_csr()
    if view.is_numeric():
        return view.numbers()
    words = group.family.word_counts(view, statistics)
    return group.family.observed(view, statistics) if words is None else words


def _most_discriminative(parts: list[Any], labels: Ints, n_classes: int) -> list[Ints]:
    """In each part, the columns with the largest share of their variance between the classes."""
    members = sparse.csr_array(
        (np.ones(len(labels)), (labels, np.arange(len(labels)))), (n_classes, len(labels))
    )
    sizes, shares = np.maximum(members.sum(axis=1), 1), []
    for part in parts:
        X = part.astype(float)
        if sparse.issparse(X):
            X.data = np.nan_to_num(X.data)
        else:
            present = ~np.isnan(X)
            X = np.nan_to_num(X - np.nansum(X, axis=0) / np.maximum(present.sum(axis=0), 1))
        sums, centre = members @ X, X.sum(axis=0) ** 2 / len(labels)
        between, total = (1 / sizes) @ (sums * sums) - centre, (X * X).sum(axis=0) - centre
        # A table's own few columns come before any of the words beside them.
        first = not sparse.issparse(X) and X.shape[1] <= _MOST_COLUMNS // 2
        shares.append(between / np.where(total > 0, total, np.inf) + first)
    best = np.sort(np.argsort(-np.concatenate(shares), kind="stable")[:_MOST_COLUMNS])
    starts = np.cumsum([0, *map(len, shares)])
    return [best[(a <= best) & (best < b)] - a for a, b in pairwise(starts)]
