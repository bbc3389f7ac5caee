"""What is learned about covariances from the statistics: the default prior, and the MLE."""

from dataclasses import replace

import numpy as np
from scipy import special

from bayesnb.arrays import Floats
from bayesnb.families.ellipsoids import cholesky, inverse_of_lower
from bayesnb.families.moments import LEAST_VARIANCE
from bayesnb.families.scatter import Complete, Scatter, diagonals, outer, with_eigenvalues
from bayesnb.families.wishart import NormalInverseWishartArray
from bayesnb.kernels.threads import one_blas_thread

#: How many rows the prior on a class's mean is worth.
_KAPPA = 0.5

#: The numbers of rows that the prior on a covariance may be worth.
_STRENGTHS = 2.0 ** np.arange(-2, 13)

#: Under maximum likelihood, no eigenvalue of a class's correlations is below this. Less would leave
#: the scores to rounding.
_LEAST_EIGENVALUE = 1e-7


def overall(statistics: Scatter) -> tuple[Floats, Floats]:
    """Each column's mean and variance over all the classes."""
    pooled = statistics.moments.pooled()
    return pooled.mean, (pooled.squares / np.where(pooled.n > 0, pooled.n, 1))[0]


@one_blas_thread()
def learned_prior(
    kind: type[NormalInverseWishartArray], statistics: Scatter, pools: bool
) -> NormalInverseWishartArray:
    """Centred on the pooled mean and the variances within the classes, as strongly as is most
    probable. If it `pools`, the covariance that this gives all the classes is the centre."""
    rows, (centre, variance) = statistics.completed(), overall(statistics)
    n, d, varies = float(rows.n.sum()), len(variance), variance > 0
    prior = kind(centre, np.full((1, 1), _KAPPA), np.zeros((1, 1)), np.zeros((1, d, d)))
    scatters = prior.scatter_of(rows)
    within = scatters.sum(axis=0)
    # The overall variance is one more observation, for a column that is constant in each class.
    spread = np.where(varies, (within.diagonal() + variance) / (n + 1), 1)
    target, pooling = np.diag(spread), 0.0

    def strength(scatters: Floats, counts: Floats, target: Floats) -> float:
        if not varies.all():  # the evidence of a constant grows without bound as the prior weakens
            scatters, target = scatters[:, varies][..., varies], target[varies][:, varies]
        return _best_strength(scatters, counts, target) if varies.any() else 1.0

    if kind.is_shared or pools:
        weight = strength(within[None], np.array([n]), target)
    if pools:
        target, pooling = (within + weight * target) / (n + weight), 1 / (n + weight)
    if not kind.is_shared:
        weight = strength(scatters, rows.n, target)
    nu, scale = np.full((1, 1), d + 1 + weight), weight * target[None]
    return replace(prior, nu=nu, scale=scale, pooling=weight * pooling, pooled_rows=n)


def _best_strength(scatters: Floats, counts: Floats, target: Floats) -> float:
    """The strength of the inverse Wishart of mean `target` that makes the scatters likeliest."""
    d, whitener = len(target), inverse_of_lower(cholesky(target))
    values = np.maximum(np.linalg.eigvalsh(whitener @ scatters @ whitener.T), 0)
    s, n = _STRENGTHS[:, None, None], counts[:, None]
    nu = d + 1 + s
    before = nu - np.arange(d)
    terms = special.gammaln((before + n) / 2) - special.gammaln(before / 2)
    terms += nu / 2 * np.log(s) - (nu + n) / 2 * np.log(s + values)
    return float(_STRENGTHS[terms.sum(axis=(1, 2)).argmax()])


def _sample_covariances(rows: Complete, is_shared: bool) -> Floats:
    """The scatter over the number of rows, for each class or for all of them."""
    n, squares = rows.n[:, None, None], rows.squares
    if is_shared:
        n, squares = n.sum(axis=0, keepdims=True), squares.sum(axis=0, keepdims=True)
    return np.asarray(squares / np.maximum(n, 1e-300))


@one_blas_thread()
def maximum_likelihood(statistics: Scatter, is_shared: bool) -> tuple[Floats, Floats]:
    """Means and covariances. A class with no rows gets those of all the rows."""
    rows, (centre, variance) = statistics.completed(), overall(statistics)
    covariances, empty = _sample_covariances(rows, is_shared), rows.n == 0
    if empty.any() and not is_shared:
        covariances[empty] = _sample_covariances(statistics.pooled().completed(), True)
    unit = _raise_variances(covariances, variance)
    values, vectors = np.linalg.eigh(covariances / unit)
    low = values[:, 0] < _LEAST_EIGENVALUE
    raised = with_eigenvalues(vectors[low], values[low].clip(_LEAST_EIGENVALUE))
    covariances[low] = unit[low] * raised
    return np.where(empty[:, None], centre, rows.mean), covariances


def _raise_variances(covariances: Floats, overall: Floats) -> Floats:
    """Put the floor under the diagonals, and give what divides them into correlations."""
    at = np.arange(len(overall))
    least = np.where(overall > 0, LEAST_VARIANCE * overall, 1)
    covariances[:, at, at] = np.maximum(diagonals(covariances), least)
    return outer(np.sqrt(diagonals(covariances)))


def room_above_floors(statistics: Scatter, is_shared: bool) -> Floats:
    """By what factor each class's MLE could shrink, in any direction, and meet no floor."""
    rows, variance = statistics.completed(), overall(statistics)[1]
    if not variance.all():
        return np.zeros(len(rows.n))
    covariances = _sample_covariances(rows, is_shared)
    of_variances = (diagonals(covariances) / variance).min(axis=1) / LEAST_VARIANCE
    least = np.linalg.eigvalsh(covariances / _raise_variances(covariances, variance))[:, 0]
    return np.where(rows.n > 0, np.minimum(of_variances, least / _LEAST_EIGENVALUE), 0)
