"""What must hold in every family."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, special

import bayesnb as bnb
from tests.families.table import every_family, every_method

pytestmark = pytest.mark.filterwarnings("ignore:.*(impossible in every class|every cell is 1)")


def log_likelihood(model, X):
    return model.predict_joint_log_proba(X) - model.class_log_prior_


@every_family
def test_map_under_a_flat_prior_is_the_mle(case):
    X, y = case.data(missing=0.1)
    flat = bnb.NaiveBayes(case.given("flat"), method="map").fit(X, y)
    assert_allclose(flat.predict_proba(X), flat.with_params(method="mle").predict_proba(X))


@every_family
def test_the_predictive_is_the_average_likelihood_over_posterior_draws(case):
    X, y = case.data()
    model = bnb.NaiveBayes(case.given()).fit(X, y)
    block, n = model.fitted_.blocks[0], 200_000
    scores = np.zeros((3, n * 3))
    block.scorer_of_draws(block.draw(n, np.random.default_rng(0)))(model.read_table(X[:3]), scores)
    ratios = np.exp(scores.reshape(3, n, 3) - log_likelihood(model, X[:3])[:, None])
    standard_errors = ratios.std(axis=1) / np.sqrt(n)
    assert (np.abs(ratios.mean(axis=1) - 1) < np.minimum(5 * standard_errors, 0.1)).all()


@every_family
@every_method
@pytest.mark.parametrize("given", [False, True])
def test_the_fitted_prior_reproduces_the_fit(case, method, given):
    X, y = case.data(missing=0.1)
    model = bnb.NaiveBayes(case.given() if given else case.family, method=method).fit(X, y)
    again = bnb.NaiveBayes(case.given(model.prior_), method=method).fit(X, y)
    assert_allclose(again.predict_proba(X), model.predict_proba(X), rtol=1e-12)


@every_family
@every_method
def test_one_row_a_call_and_merging_give_the_fit(case, method):
    X, y = case.data(missing=0.1)
    order = np.argsort(-y, kind="stable")  # so that classes arrive late, and sort first
    X, y = X[order], y[order]

    def new():
        return bnb.NaiveBayes(case.family, method=method)

    streamed = new()
    for i in range(len(y)):
        streamed.partial_fit(X[i : i + 1], y[i : i + 1])
    merged = new().fit(X[:17], y[:17]).merge(new().fit(X[17:], y[17:]))
    expected = new().fit(X, y).predict_proba(X)
    assert_allclose(streamed.predict_proba(X), expected, atol=1e-10)
    assert_allclose(merged.predict_proba(X), expected, atol=1e-10)


@every_family
@every_method
def test_weights_are_repeats_and_sparse_is_dense(case, method):
    X, y = case.data(missing=0.1, columns=11, classes=9, rows=90)
    weights = np.arange(len(y)) % 4
    repeated = bnb.NaiveBayes(case.family, method=method)
    repeated.fit(X.repeat(weights, axis=0), y.repeat(weights))
    weighted = bnb.NaiveBayes(case.family, method=method).fit(sparse.csr_array(X), y, weights)
    assert_allclose(
        weighted.predict_proba(sparse.csr_array(X)), repeated.predict_proba(X), atol=1e-9
    )


@every_family
@every_method
@pytest.mark.parametrize("weighted", [False, True])
def test_leaving_a_row_out_equals_refitting_without_it(case, method, weighted):
    X, y = case.data(missing=0.1, columns=9)
    weights = np.resize([0.3, 1, 2.5, 0.9], len(y)) if weighted else np.ones(len(y))
    model = bnb.NaiveBayes(case.given(), method=method, calibrate=0.7).fit(X, y, weights)
    removed = np.minimum(weights, 1)
    held_out = model.fitted_.blocks[0].leave_one_out(
        model.read_table(X), y.astype(np.int32), removed
    )
    for i in range(len(y)):
        model.fit(X, y, weights - removed * (np.arange(len(y)) == i))
        assert_allclose(held_out[i], log_likelihood(model, X[i : i + 1])[0], rtol=1e-9)


@every_family
@every_method
def test_each_columns_held_out_scores_are_those_of_the_column_alone(case, method):
    X, y = case.data(missing=0.1, columns=9)
    model = bnb.NaiveBayes(case.given(), method=method, calibrate=0.7).fit(X, y)
    block, table = model.fitted_.blocks[0], model.read_table(X)
    leaving = y.astype(np.int32), np.resize([1, 0.5, 0], len(y))
    together = np.moveaxis(block.leave_one_out_by_column(table, *leaving), 2, 0)
    for found, part in zip(together, block.by_column(), strict=True):
        alone = part.leave_one_out(table.select(part.columns), *leaving)
        assert_allclose(special.softmax(found, axis=1), special.softmax(alone, axis=1), atol=1e-9)


@every_family
@every_method
def test_exponents_multiply_each_parts_log_likelihood(case, method):
    X, y = case.data(missing=0.1)
    model = bnb.NaiveBayes(case.family, method=method).fit(X, y)
    block, table = model.fitted_.blocks[0], model.read_table(X)
    exponents = np.array([0.5, 0, 2])[: len(block.parts())]
    expected, scores = np.zeros((2, len(y), 3))
    for part, exponent in zip(block.parts(), exponents, strict=True):
        term = np.zeros_like(expected)
        part.score(table.select(part.columns), term)
        expected += exponent * term if exponent else 0
    block.tempered(exponents).score(table, scores)
    assert_allclose(scores, expected, atol=1e-10)


@every_family
def test_threads_change_nothing(case):
    X, y = case.data(rows=300_000, columns=9, missing=0.01)
    one, three = (bnb.NaiveBayes(case.family, n_threads=n).fit(X, y) for n in (1, 3))
    assert np.array_equal(one.predict_proba(X), three.predict_proba(X))
