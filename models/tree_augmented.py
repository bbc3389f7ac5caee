"""Tree-augmented Naive Bayes, in which each column's parent is the column before it.

`NaiveBayes(Categorical(Dirichlet(2)), parents={1: 0, 2: 1, ...})` is the same model.
"""

import numpy as np
import pymc as pm
import pytensor.tensor as pt


def model(data):
    """Strings or codes, without gaps: a die for each class, column and level of its parent."""
    sizes, widest = list(data.n_levels), max(data.n_levels)
    # Any earlier column may be a parent. The root stands in for its own, and ignores it.
    parents = [0, *range(data.n_features - 1)]
    tables = pt.zeros((data.n_classes, data.n_features, widest, widest))
    root = pm.Dirichlet("p_0", np.full((data.n_classes, sizes[0]), 2.0))
    tables = pt.set_subtensor(tables[:, 0, :, : sizes[0]], root[:, None])
    for j in range(1, data.n_features):
        above, own = sizes[parents[j]], sizes[j]
        p = pm.Dirichlet(f"p_{j}", np.full((data.n_classes, above, own), 2.0))
        tables = pt.set_subtensor(tables[:, j, :above, :own], p)

    def log_probability_of_row(x, tables):
        is_level = pt.eq(x[..., None], np.arange(widest))
        is_pair = is_level[..., parents, :, None] * is_level[..., None, :]
        return pt.log((tables * is_pair).sum(axis=(-2, -1))).sum(axis=-1)

    def row_from_the_root_down(tables, rng, size):
        x = np.zeros(tables.shape[:2], int)
        for j, parent in enumerate(parents):
            x[:, j] = rng.multinomial(1, tables[np.arange(len(x)), j, x[:, parent]]).argmax(axis=1)
        return x

    return pm.CustomDist.dist(
        tables[data.label],
        logp=log_probability_of_row,
        random=row_from_the_root_down,
        signature="(column,above,own)->(column)",
        dtype="int64",
    )
