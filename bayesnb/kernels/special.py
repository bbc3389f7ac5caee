"""Logarithms, exponentials and gamma functions on lanes."""

import math

from bayesnb.kernels.jit import inlined
from bayesnb.kernels.lanes import Lanes, floor_log2, power_of_two, where

_LN2 = math.log(2)
_LN2_HIGH, _LN2_LOW = 0.693145751953125, 1.4286068203094173e-06  # log 2 split: n * high is exact
_ROUNDER = 1.5 * 2.0**52  # adding and subtracting this rounds to a whole number

#: Coefficients for `_polynomial`, highest power first.
_ATANH_SERIES = tuple(2 / odd for odd in range(21, 0, -2))
_EXP_SERIES = tuple(1 / math.factorial(n) for n in range(13, -1, -1))
_STIRLING_SERIES = (1 / 156, -691 / 360360, 1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12)


@inlined
def _polynomial(x: Lanes, coefficients: tuple[float, ...]) -> Lanes:
    value = x * coefficients[0] + coefficients[1]
    for i in range(2, len(coefficients)):
        value = value * x + coefficients[i]
    return value


@inlined
def _log(x: Lanes, x_less_one: Lanes) -> Lanes:
    # x = 2**n * (1 + f) with 1 + f near 1, and log(1 + f) = 2 atanh(f / (2 + f)).
    n = floor_log2(x * math.sqrt(2))
    f = where(n == 0, x_less_one, x * power_of_two(0 - n) - 1)
    s = f / (2 + f)
    value = n * _LN2 + s * _polynomial(s * s, _ATANH_SERIES)
    return where(x <= 0, -math.inf, where(x < 2.0**1022, value, x * math.inf))


@inlined
def log(x: Lanes) -> Lanes:
    """The natural logarithm, and -inf for whatever is not positive."""
    return _log(x, x - 1)


@inlined
def log1p(x: Lanes) -> Lanes:
    """log(1 + x), exact for small x."""
    return _log(x + 1, x)


@inlined
def exp(x: Lanes) -> Lanes:
    """e ** x for x up to 709, and 0 where that is below 1e-307."""
    # exp(x) = 2**n exp(x - n log 2), with n = round(x / log 2).
    n = (x * (1 / _LN2) + _ROUNDER) - _ROUNDER
    value = _polynomial(x - n * _LN2_HIGH - n * _LN2_LOW, _EXP_SERIES) * power_of_two(n)
    return where(x < -708, 0, value)


@inlined
def _stirling_remainder(x: Lanes) -> Lanes:
    inverse = 1 / x
    return inverse * _polynomial(inverse * inverse, _STIRLING_SERIES)


@inlined
def _eight_factors(x: Lanes) -> Lanes:
    """x (x + 1) ... (x + 7), multiplied in pairs from the outside in."""
    y = x * (x + 7)
    return y * (y + 6) * (y + 10) * (y + 12)


@inlined
def log_rising(a: Lanes, x: Lanes) -> Lanes:
    """log Gamma(a + x) - log Gamma(a) for a > 0 and x >= 0, without cancellation at large a."""
    # Stirling's series needs a large argument, so shift a small one by Gamma(a + 1) = a Gamma(a).
    small = a < 8
    b = where(small, a + 8, a)
    digits = where(a < 1e-150, 500, 0)  # lent to a ratio that would otherwise underflow
    ratio = where(small, _eight_factors(a) * power_of_two(digits) / _eight_factors(a + x), 1)
    correction = log(ratio) - digits * _LN2
    series = _stirling_remainder(b + x) - _stirling_remainder(b)
    return (b - 0.5) * log1p(x / b) + x * (log(b + x) - 1) + series + correction
