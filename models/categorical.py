"""Categorical Naive Bayes. The same model as `Categorical(Dirichlet(2))`."""

import numpy as np
import pymc as pm


def model(data):
    """Strings, or codes from 0: a die for each class and column, with a face for each level."""
    dice = [
        pm.Dirichlet(f"p_{j}", np.full((data.n_classes, n_levels), 2.0))
        for j, n_levels in enumerate(data.n_levels)
    ]
    return [pm.Categorical.dist(p[data.label]) for p in dice]
