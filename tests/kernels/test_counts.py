import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special

from bayesnb.kernels.cells import add_log_rising
from bayesnb.kernels.lanes import WIDTH, load, store


@numba.njit
def convert(values, out):
    for i in range(0, len(values), WIDTH):
        store(out, (i,), load(values, (i,)))


@pytest.mark.parametrize("dtype", [np.int64, np.uint64, np.int32, np.uint16, np.int8])
def test_whole_numbers_load_as_numpy_rounds_them(dtype):
    rng, limits = np.random.default_rng(0), np.iinfo(dtype)
    values = rng.integers(limits.min, limits.max, 10_003, dtype)
    values >>= rng.integers(0, limits.bits, len(values), dtype)
    values[:3] = limits.min, limits.max, 0
    convert(values, out := np.empty(len(values)))
    assert_array_equal(out, values.astype(float))


@pytest.mark.parametrize("n_classes", [2, 9, 24, 27])
@pytest.mark.parametrize("longest", [3, 50])
@pytest.mark.parametrize("has_exponents", [False, True])
def test_rising_factorials_of_mixed_counts_match_scipy(n_classes, longest, has_exponents):
    rng = np.random.default_rng(0)
    X = rng.choice([0, 1, 1, 2, 3, 4, 5, 32, 33, 0.5, 900.25], (30, 60))
    X[0], X[1], X[2] = 0, 1, 2.5
    table = rng.gamma(1, 20, (60, n_classes))
    exponents = rng.uniform(0, 1, 60) if has_exponents else None
    stored, lengths, out = sparse.csr_array(X), np.empty(30), np.ones((30, n_classes))
    cells = stored.indptr, stored.indices, stored.data
    add_log_rising(*cells, table, 0.1, exponents, longest, lengths, out)
    terms = special.gammaln(table + 0.1 + X[:, :, None]) - special.gammaln(table + 0.1)
    weights = exponents if has_exponents else np.ones(60)
    assert_allclose(out, 1 + weights @ terms, rtol=1e-12)
    assert_allclose(lengths, X.sum(axis=1))
