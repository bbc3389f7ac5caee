"""A score test of whether one column's dependence on another improves a classifier."""

import numpy as np

from bayesnb.arrays import Floats, Ints
from bayesnb.kernels.jit import inlined, kernel


@inlined
def _log_ratios(counts: Floats, ratios: Floats) -> None:
    """log P(child | parent, class) / P(child | class), from (parent, child, class) counts.

    `ratios[..., 1]` is that for a row of the class itself, once it is taken out of the counts.
    """
    n_parents, n_children, n_classes = counts.shape
    by_child, by_parent = np.zeros((n_children, n_classes)), np.zeros((n_parents, n_classes))
    pooled, by_class = np.zeros((n_parents, n_children)), np.zeros(n_classes)
    usual, sizes, total = np.ones(n_children), np.zeros(n_parents), float(n_children)
    for p in range(n_parents):
        for x in range(n_children):
            for k in range(n_classes):
                n = counts[p, x, k]
                by_child[x, k] += n
                by_parent[p, k] += n
                pooled[p, x] += n
                by_class[k] += n
                usual[x] += n
                sizes[p] += n
                total += n
    for p in range(n_parents):
        for x in range(n_children):
            share = usual[x] / total
            # The prior is P(child | class) times the pair's pooled dependence, worth 4 rows.
            dependence = (pooled[p, x] - 1 + 2 * share) / (sizes[p] + 1) / share
            for k in range(n_classes if pooled[p, x] > 0 else 0):
                for own in range(2 if counts[p, x, k] > 0 else 1):
                    alone = (max(by_child[x, k] - own, 0) + 2 * share) / (by_class[k] - own + 2)
                    prior = min(alone * max(dependence, 1e-3), 1.0)
                    given = (max(counts[p, x, k] - own, 0) + 4 * prior) / (
                        by_parent[p, k] - own + 4
                    )
                    ratios[p, x, k, own] = np.log(given / alone)


@kernel
def score_pairs(
    cells: Ints, sizes: Ints, labels: Ints, counts: Floats, proba: Floats, z: Floats
) -> None:
    """`z[child, parent]` for each parent before the child. `cells` is (columns, rows), with -1 for
    missing, each row `counts` as so many observations, and `proba` is the classifier's."""
    n_rows, n_classes = proba.shape
    for child in range(len(cells)):
        for parent in range(child):
            table = np.zeros((sizes[parent], sizes[child], n_classes))
            ratios = np.zeros((sizes[parent], sizes[child], n_classes, 2))
            for i in range(n_rows):
                if min(cells[parent, i], cells[child, i]) >= 0:
                    table[cells[parent, i], cells[child, i], labels[i]] += counts[i]
            _log_ratios(table, ratios)
            score = variance = 0.0
            for i in range(n_rows):
                p, x = cells[parent, i], cells[child, i]
                if min(p, x) >= 0:
                    own, mean, square = ratios[p, x, labels[i], 1], 0.0, 0.0
                    for k in range(n_classes):
                        gap = (ratios[p, x, k, 0] - own) * (k != labels[i])
                        mean += proba[i, k] * gap
                        square += proba[i, k] * gap * gap
                    score -= counts[i] * mean
                    variance += counts[i] * (square - mean * mean)
            z[child, parent] = score / np.sqrt(variance + 1e-9)
