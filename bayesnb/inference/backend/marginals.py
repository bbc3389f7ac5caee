"""The log density of the cells that a row has, under a distribution of the whole row."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayesnb.arrays import Floats


def _quadratic_form(x: Any, present: Any, mean: Any, matrix: Any) -> tuple[Any, Any]:
    """Each row's squared Mahalanobis distance and log determinant, over its present cells.

    A missing cell gets the row and column of the identity matrix and a residual of 0, so it adds
    to neither, and rows with different gaps keep one shape.
    """
    n_columns = x.type.shape[1]
    both = present[:, :, None] * present[:, None, :]
    padded = matrix * both + pt.eye(n_columns) * (1 - both)
    centred = pm.MvNormal.dist(pt.zeros(n_columns), padded)
    at_centre = pm.logp(centred, pt.zeros_like(x))
    distance = 2 * (at_centre - pm.logp(centred, (x - mean) * present))
    return distance, -2 * at_centre - n_columns * math.log(2 * math.pi)


def _normal(x: Any, present: Any, mean: Any, covariance: Any) -> Any:
    distance, log_det = _quadratic_form(x, present, mean, covariance)
    return -(present.sum(axis=1) * math.log(2 * math.pi) + log_det + distance) / 2


def _student_t(x: Any, present: Any, nu: Any, mean: Any, scale: Any) -> Any:
    distance, log_det = _quadratic_form(x, present, mean, scale)
    nu, size = nu.astype("float64"), present.sum(axis=1)
    constant = pt.gammaln((nu + size) / 2) - pt.gammaln(nu / 2) - size * pt.log(nu * math.pi) / 2
    return constant - log_det / 2 - (nu + size) * pt.log1p(distance / nu) / 2


#: By PyMC's name of a distribution: its marginal log density for each row, as a function of the
#: (rows, columns) values, of 1 or 0 for each that is present or not, and of its own parameters.
MARGINALS: dict[str, Callable[..., Any]] = {
    "multivariate_normal": _normal,
    "multivariate_studentt": _student_t,
}


def log_marginal(dist: Any, x: Floats) -> Any:
    """The log density of each row of `x` under one of those, with NaN for a missing cell."""
    op, cells = dist.owner.op, map(pt.as_tensor, (np.nan_to_num(x), 1.0 - np.isnan(x)))
    return MARGINALS[op.name](*cells, *op.dist_params(dist.owner))
