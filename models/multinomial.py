"""Multinomial Naive Bayes. The same model as `Multinomial(Dirichlet(2))`."""

import numpy as np
import pymc as pm


def model(data):
    """Word counts: one die for each class, with a face for each column, thrown once a word."""
    concentration = np.full((data.n_classes, data.n_features), 2.0)
    p = pm.Dirichlet("p", concentration, dims=("label", "feature"))
    return pm.Multinomial.dist(n=data.total, p=p[data.label])
