"""The shortcuts for wide tables and for many small counts give SciPy's probabilities."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, special, stats

import bayesnb as bnb
from tests.families.table import every_method


def posts(rows, words=30_000, classes=5, seed=0):
    rng = np.random.default_rng(seed)
    y, drawn = np.arange(rows) % classes, (words ** rng.random((rows, 40))).astype(int) - 1
    drawn[:, :9] = (drawn[:, :9] + y[:, None]) % words
    X = sparse.csr_array(
        (np.ones(drawn.size), drawn.ravel(), np.arange(rows + 1) * 40), (rows, words)
    )
    X.sum_duplicates()
    return X, y


def sequence_log_probability(X, alpha):
    """Of the Dirichlet-multinomial, as (rows, classes)."""
    X, gamma = X[:, None], special.gammaln
    of_words = (gamma(alpha + X) - gamma(alpha)).sum(axis=2)
    return of_words - gamma(alpha.sum(axis=1) + X.sum(axis=2)) + gamma(alpha.sum(axis=1))


@pytest.mark.filterwarnings("ignore:.*impossible in every class")
@every_method
@pytest.mark.parametrize("kind", [bnb.MultinomialNB, bnb.ComplementNB])
def test_learning_one_post_at_a_time_is_fitting(kind, method, tmp_path):
    X, y = posts(150)
    weights = np.resize([1, 0.5, 2], len(y))
    model = kind(method=method).fit(X[:20], y[:20], weights[:20])
    for i in range(20, len(y) - 1):
        earlier = copy.copy(model)
        model.partial_fit(X[[i]], y[[i]], sample_weight=weights[[i]])
        if i % 16 == 0:
            whole = kind(method=method).fit(X[: i + 1], y[: i + 1], weights[: i + 1])
            for rows in X[[i + 1]], X[[0, i]] * 0, X:
                found, expected = (m.predict_joint_log_proba(rows) for m in (model, whole))
                assert_allclose(found, expected, rtol=1e-10)
            assert earlier.feature_count_.sum() == 40 * weights[:i].sum()
    model.save(tmp_path / "model.bnb")
    counts = (np.eye(5)[y] * weights[:, None])[:-1].T @ X[:-1]
    for same in bnb.load(tmp_path / "model.bnb"), pickle.loads(pickle.dumps(model)):
        assert_allclose(same.feature_count_, counts)


@pytest.mark.parametrize("classes", [2, 9, 20, 27])
@pytest.mark.parametrize(("rate", "alpha"), [(0.1, 0.5), (2, 1e-120), (20, 1), (300, 1e9)])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_counts_of_any_size_in_any_number_of_classes(classes, rate, alpha, store):
    rng = np.random.default_rng(0)
    X, y = rng.poisson(rate * rng.gamma(1, 1, 30), (300, 30)), np.arange(300) % classes
    model = bnb.MultinomialNB(alpha=alpha).fit(X[:60], y[:60])
    expected = sequence_log_probability(X, alpha + np.eye(classes)[y[:60]].T @ X[:60])
    found = model.predict_joint_log_proba(store(X)) - model.class_log_prior_
    assert_allclose(found, expected, rtol=1e-6 if alpha > 1 else 1e-11, atol=1e-4 * (alpha > 1))


@pytest.mark.parametrize("scale", [1, 2**12, 0.3, 2**25 + 1])
def test_a_wide_table_loses_nothing_to_a_narrower_type(scale):
    X, y = posts(1200, classes=10)
    model = bnb.MultinomialNB().fit(X, y, np.full(len(y), scale))
    expected = sequence_log_probability(X[:5].toarray(), 0.1 + model.feature_count_)
    found = model.predict_joint_log_proba(X)[:5] - model.class_log_prior_
    assert_allclose(found, expected, rtol=1e-5 if scale > 2**20 else 1e-8)


def test_many_poisson_counts_under_their_own_exponents():
    X, y = np.random.default_rng(0).poisson([1, 4, 30], (600, 3)), np.arange(600) % 2
    exponents = {0: 0.5, 1: 0, 2: 2}
    model = bnb.PoissonNB(prior=bnb.Gamma(2, 1), calibrate=exponents).fit(X, y)
    logs = stats.nbinom.logpmf(X[:, None], 2 + np.eye(2)[y].T @ X, 301 / 302)
    expected = logs @ [*exponents.values()] + np.log(0.5)
    assert_allclose(model.predict_joint_log_proba(X), expected, rtol=1e-10)
