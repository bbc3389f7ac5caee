"""A row's likelihood under parameters that are drawn given the training rows and that row.

Its class is unknown, so in each draw the row *joins* one class, whose posterior it updates. The
likelihood has an exponent w, and the row counts as w rows. A scorer adds the logarithm of

    p(row | class, parameters) ** w / its mean over the posterior without the row

A Gamma(a + w) is a Gamma(a) plus a Gamma(w), so most draws are made once for all the rows, as a
table of (sides, classes, entries, draws). The sides are without the row and with it.
"""

from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

import numpy as np
from scipy import sparse, special

from bayesnb.arrays import Bools, Floats, Ints
from bayesnb.conjugates import BetaArray
from bayesnb.data.cells import Cells, Stored, for_kernels
from bayesnb.data.table import Table
from bayesnb.kernels import draws as kernels
from bayesnb.kernels.jit import require_shape

#: `score(table, joined, out)` adds to `out`, of shape (rows, classes, draws). Row i has joined
#: class k in the draws from `joined[i, k]` up to `joined[i, k + 1]`.
type DrawScorer = Callable[[Table, Ints, Floats], None]

#: Each slope's (rows, columns) features without the row, then with it; and (sides, rows) constants.
type ClassFeatures = tuple[list[Floats], list[Floats], Floats]

#: The length of the random sequences of which each count's draws are a stretch.
_NOISE = 2**14


def log_rising(a: Floats, w: Any) -> Floats:
    """log Gamma(a + w) - log Gamma(a), which is log E[G ** w] for G ~ Gamma(a)."""
    positive = np.where(w > 0, w, 1)
    return np.where(w > 0, special.gammaln(positive) - special.betaln(a, positive), 0)


def gammas(shape: Any, n: int, rng: np.random.Generator) -> Floats:
    """Draws along a new last axis, none of which underflows to 0."""
    drawn = rng.standard_gamma(np.expand_dims(shape, -1), (*np.shape(shape), n))
    return np.maximum(drawn, 1e-300, out=drawn)


def log_shares(
    alpha: Floats, sums: Floats, drawn: Floats, totals: Floats, w: Floats, more: Floats, out: Floats
) -> None:
    """Write the table of probabilities `drawn / totals`: Gammas of the shapes `alpha` and `sums`.

    The row adds `more`, of shape w, to both.
    """
    np.add(drawn, more, out=out[1])
    out[1] /= np.add(totals, more, out=out[0])
    np.divide(drawn, totals, out=out[0])
    np.log(out, out=out)
    out *= w[..., None]
    out -= (log_rising(alpha, w) - log_rising(sums, w))[..., None]


def log_betas(p: BetaArray, w: Floats, rng: np.random.Generator, *out: Floats) -> None:
    """Write the tables of p and of 1 - p."""
    ones, zeros, more = (gammas(shape, out[0].shape[3], rng) for shape in (p.alpha, p.beta, w))
    sums, totals = p.alpha + p.beta, ones + zeros
    log_shares(p.alpha, sums, ones, totals, w, more, out[0])
    log_shares(p.beta, sums, zeros, totals, w, more, out[1])


def add_cells(table: Floats, cells: Cells, joined: Ints, out: Floats) -> None:
    """Add the product of the cells and a table."""
    require_shape(table, 2, out.shape[1], cells.n_columns, out.shape[2])
    indices, values = cells.indices.astype(np.int32), cells.values.astype(float)
    kernels.add_linear(cells.starts, indices, values, table, joined, out)


class Linear:
    """Scores that are each present column's `at_zero`, plus its features times its `slopes`.

    Those are tables, to be filled before the first row is scored. Zeros then cost nothing.
    """

    def __init__(self, shape: tuple[int, ...], n_slopes: int, n: int) -> None:
        n_classes, n_columns = shape
        self._parts = np.empty((2, n_classes, 1 + (n_slopes + 1) * n_columns, n))
        *self.slopes, self.at_zero = np.split(self._parts[:, :, 1:], n_slopes + 1, axis=2)

    @cached_property
    def _table(self) -> Floats:
        """Its entries are a whole row of zeros, the slopes, and what each gap takes away."""
        self._parts[:, :, 0] = self.at_zero.sum(axis=2)
        return self._parts

    def add_sparse(
        self, features: list[Stored], gaps: Stored | None, joined: Ints, out: Floats
    ) -> None:
        """For features that are the same in every class, and mostly 0."""
        parts = [each.cells().to_csr() for each in features]
        marks = sparse.csr_array(parts[0].shape) if gaps is None else gaps.cells().to_csr()
        ones = sparse.csr_array(np.ones((len(out), 1)))
        every = sparse.hstack([ones, *parts, -1.0 * marks], format="csr", dtype=float)
        add_cells(self._table, Cells.from_csr(every), joined, out)

    def add_dense(
        self,
        features: Callable[[int], ClassFeatures],
        gaps: Bools | None,
        joined: Ints,
        out: Floats,
    ) -> None:
        """For features that differ by class and side."""
        first, last = (
            [np.ones((len(out), 1))],
            [] if gaps is None or not gaps.any() else [-1.0 * gaps],
        )
        for k in range(out.shape[1]):
            without, within, constants = features(k)
            members = joined[:, k] < joined[:, k + 1]
            X, own = np.hstack(first + without + last), np.hstack(first + within + last)[members]
            table = self._table[:, k, : X.shape[1]]
            kernels.add_sides(X @ table[0], own @ table[1], constants, k, joined, out)


@cache
def _quantiles() -> Floats:
    """Those of a normal and two exponentials, evenly spread so that their shuffles have no bias."""
    probs = (np.arange(_NOISE) + 0.5) / _NOISE
    return np.stack([special.ndtri(probs), -np.log(probs), -np.log(probs)])


def counts_adder(
    alpha: Floats, scales: Floats | None, n: int, rng: np.random.Generator, own_only: bool
) -> Callable[[Cells, Ints, Floats], None]:
    """Draws each count's Gamma as it is met, since the shape depends on the count.

    The terms are those of `kernels.add_counts`: without `scales`, the multinomial's.
    """
    noise = rng.permuted(_quantiles(), axis=1).take(np.arange(_NOISE + n), axis=1, mode="wrap")
    offsets = rng.integers(_NOISE, size=(len(alpha), alpha.shape[1] + 1), dtype=np.int32)
    second = alpha.sum(axis=1, keepdims=True) if scales is None else scales
    model = for_kernels(alpha), for_kernels(second), scales is None, noise, offsets

    def add(cells: Cells, joined: Ints, out: Floats) -> None:
        require_shape(alpha, out.shape[1], cells.n_columns)
        indices = cells.indices.astype(np.int32)
        kernels.add_counts(cells.starts, indices, cells.values, *model, joined, own_only, out)

    return add


def normal_terms(nu: Floats, kappa: Floats, w: Any, n: int, rng: np.random.Generator) -> Linear:
    """Under a normal-inverse-Wishart of unit scale, a cell at squared distance r has

        2 log likelihood = log(c) - (sqrt(c r) - z / sqrt(kappa))**2

    up to a constant, for c ~ ChiSquare(nu) and z ~ Normal(0, 1). The features are r and its root.
    """
    terms, weight = Linear(nu.shape, 2, n), np.expand_dims(w, -1)
    more, kappas = gammas(np.broadcast_to(w / 2, nu.shape[1]), n, rng), np.stack([kappa, kappa + w])
    usual = log_rising(nu / 2, w / 2) - np.log1p(w / kappa) / 2
    for k in range(len(nu)):
        half_c, normals = gammas(nu[k] / 2, n, rng), rng.standard_normal(more.shape)
        for side in range(2):
            z = normals / np.sqrt(kappas[side, k, :, None])
            np.multiply(-weight, half_c, out=terms.slopes[0][side, k])
            np.multiply(weight * z, np.sqrt(2 * half_c), out=terms.slopes[1][side, k])
            terms.at_zero[side, k] = weight / 2 * (np.log(half_c) - z * z) - usual[k, :, None]
            half_c += more
    return terms


def normal_features(r: Floats, nu: Floats, kappa: Floats, w: Any) -> ClassFeatures:
    """Those of `normal_terms`, from one class's (rows, cells) squared distances."""
    nearer = kappa / (kappa + w)
    stretch = w * nearer * r
    own, half = nearer**2 * r / (1 + stretch), np.log1p(stretch) / 2
    return [r, np.sqrt(r)], [own, np.sqrt(own)], np.stack([half @ (nu + w), half @ nu])
