import numba
import numpy as np
from numpy.testing import assert_allclose
from scipy import special as reference

from bayesnb.kernels import special
from bayesnb.kernels.lanes import WIDTH, load, store


@numba.njit
def evaluate(a, x, out):
    for i in range(0, len(a), WIDTH):
        store(out, (0, i), special.log(load(a, (i,))))
        store(out, (1, i), special.log1p(load(a, (i,))))
        store(out, (2, i), special.exp(0 - load(a, (i,))))
        store(out, (3, i), special.log_rising(load(a, (i,)), load(x, (i,))))


def all_four(a, x):
    evaluate(np.array(a, float), np.array(x, float), out := np.empty((4, len(a))))
    return out


def test_logs_and_exponentials_match_numpy_to_the_last_digits():
    a = 10 ** np.random.default_rng(0).uniform(-300, 300, 10_003)
    a[:5000] = np.random.default_rng(1).uniform(0, 3, 5000) ** 6
    log, log1p, exp, _ = all_four(a, a * 0)
    assert_allclose(log, np.log(a), rtol=1e-15)
    assert_allclose(log1p, np.log1p(a), rtol=1e-15)
    assert_allclose(exp, np.exp(-a), rtol=1e-15, atol=1e-307)


def test_edges():
    log, _, exp, _ = all_four([0, np.inf, np.nan, 1], [0] * 4)
    assert_allclose(log, [-np.inf, np.inf, np.nan, 0])
    assert_allclose(exp[:3], [1, 0, np.nan])


def test_log_rising_matches_scipy_and_stays_exact_for_a_large_base():
    a, x = 10 ** np.random.default_rng(0).uniform(-8, 3, (2, 5001))
    expected = reference.gammaln(a + x) - reference.gammaln(a)
    assert_allclose(all_four(a, x)[3], expected, rtol=1e-12, atol=1e-11)
    assert_allclose(all_four([1e15], [2])[3], np.log(1e15) + np.log(1e15 + 1), rtol=1e-15)


def test_log_rising_of_a_tiny_base_and_a_large_count_does_not_underflow():
    a, x = (grid.ravel() for grid in np.meshgrid([1e-300, 1e-200, 1e-149], [1, 300, 2.0**53]))
    assert_allclose(all_four(a, x)[3], reference.gammaln(a + x) - reference.gammaln(a), rtol=1e-13)
