"""Scores of counts in the millions and beyond, where log-gamma terms would cancel.

log x! grows as x log x, while the scores made of such terms can be small. These forms take the
large parts out by algebra.
"""

import numpy as np
from scipy import special

from bayesnb.arrays import Floats, Ints
from bayesnb.data.cells import Cells
from bayesnb.families.contrasts import ROUNDING, Contrast

#: Up to this count, the plain formulas keep seven decimals.
LARGE = 2.0**24


def _stirling_remainder(x: Floats) -> Floats:
    """log x! - (x log x - x)."""
    low, high = np.minimum(x, 100), np.maximum(x, 100)
    series = np.log(2 * np.pi * high) / 2 + (1 / 12 - 1 / 360 / high / high) / high
    return np.where(x < 100, special.gammaln(low + 1) - special.xlogy(low, low) + low, series)


def _deviance(x: Floats, mean: Floats) -> Floats:
    """x log(x / mean) + mean - x, accurate also where the two are close."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        excess = (mean - x) / x
        return np.where(
            np.abs(excess) < 0.5, x * (excess - np.log1p(excess)), special.kl_div(x, mean)
        )


def _multiset_remainder(alpha: Floats, x: Floats) -> Floats:
    """What `_log_multiset` has besides its two leading terms."""
    rests = _stirling_remainder(alpha + x) - _stirling_remainder(alpha) - _stirling_remainder(x)
    return np.asarray(rests - np.log1p(x / alpha))


def _log_multiset(alpha: Floats, x: Floats) -> Floats:
    """log of Gamma(alpha + x) / (Gamma(alpha) x!)."""
    leading = alpha * np.log1p(x / alpha) + special.xlog1py(x, alpha / np.maximum(x, 1e-100))
    return np.asarray(leading + _multiset_remainder(alpha, x))


def poisson(x: Floats, rate: Floats) -> Floats:
    """The Poisson log probability."""
    return -_deviance(x, rate) - _stirling_remainder(x)


def negative_binomial(x: Floats, alpha: Floats, beta: Floats) -> Floats:
    """The log probability of a Poisson count whose rate is Gamma(alpha, beta)."""
    expected = (alpha + x) / (1 + beta)
    return (
        _multiset_remainder(alpha, x) - _deviance(alpha, expected * beta) - _deviance(x, expected)
    )


def dirichlet_multinomial(cells: Cells, alpha: Floats) -> tuple[Floats, Floats]:
    """The log probability of each row's sequence of words, and the size of what cancelled in it."""
    row, x, totals = _rows_values_totals(cells)
    total = totals[row]
    with np.errstate(divide="ignore", invalid="ignore"):
        log_shares = np.where(2 * x > total, np.log1p((x - total) / total), np.log(x / total))
    terms = x * np.where(x > 0, log_shares, 0) + _stirling_remainder(x)
    log_orders = _stirling_remainder(totals) - np.bincount(row, terms, len(totals))
    ways = [np.bincount(row, _log_multiset(each[cells.indices], x), len(totals)) for each in alpha]
    all_ways = _log_multiset(alpha.sum(axis=1), totals[:, None])
    return np.transpose(ways) - all_ways - log_orders[:, None], all_ways


def totals_of(cells: Cells) -> Floats:
    """The sum of each row."""
    return _rows_values_totals(cells)[2]


def _rows_values_totals(cells: Cells) -> tuple[Ints, Floats, Floats]:
    """Each cell's row and value, and each row's sum."""
    n_rows, x = len(cells.starts) - 1, cells.values.astype(float)
    row = np.repeat(np.arange(n_rows), np.diff(cells.starts))
    return row, x, np.bincount(row, x, n_rows).astype(float)


def _slope_gaps(slopes: Floats, reference: int) -> Contrast:
    """The contrast of one count, as (entries, classes), from (classes, entries) logarithms."""
    with np.errstate(invalid="ignore"):
        gaps = slopes - slopes[reference]
    # A relative error in a parameter is an absolute error in its logarithm: hence the 1.
    errors = ROUNDING * (1 + np.abs(slopes) + np.abs(slopes[reference]))
    errors = np.where(np.isfinite(gaps) & (gaps != 0), errors, 0)
    return Contrast(np.ascontiguousarray(gaps.T), np.ascontiguousarray(errors.T))


def linear_contrast(cells: Cells, slopes: Floats, reference: int) -> Contrast:
    """The contrast of the sums of x * slope."""
    contrast = Contrast.zero(len(cells.starts) - 1, len(slopes))
    for of_one, out in zip(_slope_gaps(slopes, reference), contrast, strict=True):
        cells.add_dot(of_one, out)
    return contrast


def rising_contrast(cells: Cells, alpha: Floats, exponents: Floats, reference: int) -> Contrast:
    """The contrast of the sums of exponent * (log Gamma(alpha + x) - log Gamma(alpha))."""
    row, x, totals = _rows_values_totals(cells)
    by_cell = np.broadcast_to(exponents, alpha.shape[1])[cells.indices]
    theirs = by_cell * _log_multiset(alpha[reference, cells.indices], x)
    contrast = Contrast.zero(len(totals), len(alpha))
    for k in range(len(alpha)):
        ours = by_cell * _log_multiset(alpha[k, cells.indices], x)
        sizes = (np.abs(ours) + np.abs(theirs)) * (alpha[k] != alpha[reference])[cells.indices]
        contrast.gaps[:, k] = np.bincount(row, ours - theirs, len(totals))
        contrast.errors[:, k] = ROUNDING * np.bincount(row, sizes, len(totals))
    return contrast
