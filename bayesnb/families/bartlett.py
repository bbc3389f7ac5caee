"""Bartlett's decomposition: an inverse Wishart matrix from independent variables.

    covariance = F F^T,    F = L B^-1

L is the Cholesky factor of the scale. B is lower triangular, with standard normals below its
diagonal and roots of chi-squares on it, of nu - d + 1 to nu degrees of freedom.
"""

from typing import Any

import numpy as np

from bayesnb.arrays import Floats, Parameters, Tensor
from bayesnb.deferred import pm, pt
from bayesnb.families.ellipsoids import cholesky, inverse_of_lower
from bayesnb.families.scatter import diagonals


def _freedom(nu: Floats, d: int) -> Floats:
    return nu[:, None] - np.arange(d)[::-1]


def draw_factors(nu: Floats, scale: Floats, n: int, rng: np.random.Generator) -> Floats:
    """F for each of the scales, as (n, scales, d, d)."""
    m, d = scale.shape[:2]
    lower = np.zeros((n, m, d * d))
    lower[..., np.flatnonzero(np.tri(d, k=-1))] = rng.standard_normal((n, m, d * (d - 1) // 2))
    # Without a floor, a vague prior draws matrices that rounding makes singular.
    lower[..., :: d + 1] = np.sqrt(np.maximum(rng.chisquare(_freedom(nu, d), (n, m, d)), 1e-10))
    return cholesky(scale) @ inverse_of_lower(lower.reshape(n, m, d, d))


def declare(name: str, nu: Floats, scale: Floats, is_flat: bool) -> Tensor:
    """Covariances in the current PyMC model, as (scales, d, d)."""
    m, d = scale.shape[:2]
    rows, columns = np.tril_indices(d, -1)
    if is_flat:
        squares = pm.HalfFlat(f"{name}_squares", shape=(m, d))
        pm.Potential(f"{name}_flat", log_jacobian(name))
    else:
        squares = pm.Gamma(f"{name}_squares", alpha=_freedom(nu, d) / 2, beta=0.5, shape=(m, d))
    parts = [np.zeros((m, 1)), pt.sqrt(squares)]
    if d > 1:
        parts.append((pm.Flat if is_flat else pm.Normal)(f"{name}_below", shape=(m, len(rows))))
    # Each cell of the triangle is gathered by its position in `parts`, where 0 holds a zero.
    places = np.diag(1 + np.arange(d))
    places[rows, columns] = 1 + d + np.arange(len(rows))
    lower = pt.concatenate(parts, axis=1).T[places.ravel()].T.reshape((m, d, d))
    inverse = pt.linalg.solve_triangular(lower, np.eye(d), lower=True, b_ndim=2)
    factor = inverse if is_flat else pt.matmul(cholesky(scale), inverse)
    return pt.matmul(factor, factor.mT)


def log_jacobian(name: str) -> Tensor:
    """Of the covariances that `declare` gave this name, by its variables, up to a constant."""
    model: Any = pm.modelcontext(None)
    squares = model[f"{name}_squares"]
    d = squares.type.shape[-1]
    return (pt.log(squares) * (np.arange(d) / 2 - d - 1)).sum()


def variables_at(name: str, covariances: Floats, scale: Floats, is_flat: bool) -> Parameters:
    """The values of `declare`'s variables that give these covariances."""
    lower = inverse_of_lower(cholesky(covariances))
    lower = lower if is_flat else lower @ cholesky(scale)
    rows, columns = np.tril_indices(scale.shape[-1], -1)
    return {f"{name}_squares": diagonals(lower) ** 2, f"{name}_below": lower[:, rows, columns]}
