"""The whole model in PyMC."""

from typing import Any

import numpy as np
import pymc as pm

from bayesnb.arrays import Floats, Ints
from bayesnb.bayesian.views import CLASS_PROBABILITY, views_of
from bayesnb.data.table import Table
from bayesnb.families.counting import weighted_log
from bayesnb.fitted import Fitted
from bayesnb.inference.naming import CLASS_LABEL, coordinate
from bayesnb.inference.process import Observed
from bayesnb.limits import MAX_TABLE, check_size


def to_pymc(fitted: Fitted, rows: tuple[Table, Ints, Floats | None] | None) -> Any:
    """The priors, and the likelihood of `rows`, or else of the training rows' statistics."""
    views = views_of(fitted, "to_pymc")
    with pm.Model(coords={CLASS_LABEL: coordinate(fitted.classes)}, model=None) as model:
        prior = fitted.class_prior
        if prior.concentration is None or len(fitted.classes) == 1:
            p = pm.Data(CLASS_PROBABILITY, prior.probabilities(), dims=CLASS_LABEL)
        else:
            p = pm.Dirichlet(CLASS_PROBABILITY, prior.concentration, dims=CLASS_LABEL)
        if rows is None:
            pm.Potential("y", weighted_log(prior.counts, p).sum())
            for view in views:
                view.process.declare(view.naming, None)
            return model
        table, labels, weights = rows
        model.add_coord("row", range(len(table)))
        if weights is None:
            pm.Categorical("y", p, observed=labels, dims="row")
        else:
            counts = np.bincount(labels, weights, len(fitted.classes)).astype(float)
            pm.Potential("y", weighted_log(counts, p).sum())
        for view, part in zip(views, fitted.views(table), strict=True):
            remedy = "Call to_pymc() without rows for the same posterior, from the statistics."
            what = f"The rows of {view.block.title}"
            check_size(len(table) * len(view.cells), what, remedy, MAX_TABLE)
            x = view.block.family.observed(part, view.block.statistics)
            view.process.declare(view.naming, Observed(x, labels, weights))
    return model
