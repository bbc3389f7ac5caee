import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse, special
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss
from sklearn.utils.estimator_checks import parametrize_with_checks

import bayesnb as bnb
from bayesnb.uncertainty import calibration
from bayesnb.uncertainty.exponents import Problem, _minimise, _Point
from tests.families.table import every_family, every_method

both = pytest.mark.parametrize("calibrate", ["temperature", True])


def shifted(rows, shifts, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=rows)
    return rng.normal(np.outer(y, shifts)), y


def exponents(model):
    return np.array(list(model.exponents_.values()))


@pytest.mark.filterwarnings("ignore:Every (column is left out|value is above)")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@parametrize_with_checks(
    [
        bnb.NaiveBayes(calibrate=True),
        bnb.GaussianNB(calibrate="temperature"),
        bnb.MultinomialNB(calibrate=True),
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_the_temperature_maximises_the_leave_one_out_log_posterior():
    X, y = shifted(60, [1, 1])
    X = X[:, [0, 0, 0, 1]]

    def loss(log_exponent):
        proba = bnb.GaussianNB(calibrate=np.exp(log_exponent)).fit(X, y).loo_predict_proba(X, y)
        return log_loss(y, proba, normalize=False) + (log_exponent + 0.3) ** 2 / 2

    best = np.exp(optimize.minimize_scalar(loss, bounds=(-4, 1)).x)
    assert_allclose(exponents(bnb.GaussianNB(calibrate="temperature").fit(X, y)), best, rtol=1e-4)


def test_newtons_method_agrees_with_scipy_at_the_bounds():
    rng = np.random.default_rng(0)
    terms, y, weights = rng.normal(size=(80, 3, 6)), rng.integers(3, size=80), rng.random(80)
    terms[np.arange(80), y] += [1, 1, 0, 0, -1, -1]

    def loss(w):
        fit = special.log_softmax(terms @ w, axis=1)[np.arange(80), y]
        return -weights @ fit + np.square(w - 0.5).sum()

    expected = optimize.minimize(loss, np.ones(6), bounds=[(0, None)] * 6, tol=1e-13).x
    problem = Problem.build(terms.copy(), np.zeros((80, 3)), y, weights)
    _, found, _ = _minimise(problem, _Point.of(problem, np.ones(6)), 0.5, 2.0)
    assert_allclose(found, expected, atol=1e-5)
    assert (found[4:] == 0).all()


def test_copies_of_a_column_share_one_vote():
    X, y = shifted(5000, [1, 1])
    found = exponents(bnb.GaussianNB(calibrate=True).fit(X[:, [0, 0, 0, 0, 1]], y))
    assert_allclose(found, [0.25, 0.25, 0.25, 0.25, 1], rtol=0.1)


def test_one_wild_column_does_not_mute_the_others():
    X, y = shifted(1000, [1, 1, 0])
    X[y == 0, 2] *= 1e-4
    X[np.flatnonzero(y == 0)[0], 2] = 5
    found = exponents(bnb.GaussianNB(method="mle", calibrate=True).fit(X, y))
    assert (found[:2] > 0.5).all()


@both
def test_digits_are_no_longer_sure_and_wrong(calibrate):
    X, y = load_digits(return_X_y=True)
    plain, calibrated = (
        bnb.GaussianNB(calibrate=c).fit(X[::2], y[::2]).predict_proba(X[1::2])
        for c in (False, calibrate)
    )
    assert log_loss(y[1::2], calibrated) < log_loss(y[1::2], plain) / 2


@pytest.mark.filterwarnings("ignore::bayesnb.model.fitted.ImpossibleRowWarning")
@every_family
@every_method
def test_weights_are_repeats_even_with_a_one_row_class(case, method):
    X, y = case.data(rows=24, missing=0.1)
    weights = np.resize([1, 2, 0, 3, 1], 24)
    y[0] = 3
    model = bnb.NaiveBayes(case.family, method=method, calibrate=True)
    expected = model.fit(X.repeat(weights, axis=0), y.repeat(weights)).predict_proba(X)
    assert_allclose(model.fit(X, y, weights).predict_proba(X), expected, atol=1e-6)
    assert model.predict_set(X).any(axis=1).all()


@both
def test_units_origins_row_order_and_threads_change_nothing(calibrate):
    X, y = shifted(200, [1, 2, 0])
    expected = bnb.GaussianNB(calibrate=calibrate).fit(X, y).predict_proba(X)
    moved = X * [1e6, 1, 1e-6] + [0, 1e4, 0]
    model = bnb.GaussianNB(calibrate=calibrate, n_threads=1).fit(moved[::-1], y[::-1])
    assert_allclose(pickle.loads(pickle.dumps(model)).predict_proba(moved), expected, atol=1e-7)


@both
def test_a_zero_stays_zero(calibrate):
    X, y = [["a", 1.0], ["a", 2], ["b", 3], ["b", 2], ["b", 4], ["b", 5]], [0, 0, 0, 1, 1, 1]
    model = bnb.NaiveBayes(method="mle", calibrate=calibrate).fit(X, y)
    assert model.predict_proba([["a", 4.0]])[0, 1] == 0


def test_a_sample_of_many_rows_is_enough(monkeypatch):
    monkeypatch.setattr(calibration, "_MOST_ROWS", 3000)
    X, y = shifted(20_000, [1, 1])
    model = bnb.GaussianNB(calibrate=True).fit(X[:, [0, 0, 1]], y)
    assert_allclose(exponents(model), [0.5, 0.5, 1], rtol=0.15)
    assert len(model.fitted_.set_scores.scores) == 3000


def test_very_many_columns_share_an_exponent():
    X = sparse.random_array((100, 20_000), density=0.01, format="csr", random_state=0)
    assert len(set(exponents(bnb.BernoulliNB(calibrate=True).fit(X, np.arange(100) % 2)))) == 1


def test_folds_deal_out_every_weight_exactly_once():
    X, y = shifted(7, [1])
    weights = np.array([1, 0, 0.25, 3, 12, 2.5, 1])
    held = bnb.GaussianNB(calibrate=True).fit(X, y, weights).fitted_.set_scores
    assert_allclose(np.bincount(held.labels, held.weights), np.bincount(y, weights))


@pytest.mark.parametrize("rows", [1, 2, 3])
def test_too_few_rows_give_full_sets(rows):
    X, y = [[1], [4], [2]][:rows], [0, 1, 0][:rows]
    model = bnb.PoissonNB(calibrate=True).fit(X, y, classes=[0, 1])
    assert_array_equal(model.predict_set([[3]]), [[True, True]])


def test_a_block_of_words_has_one_exponent_beside_the_columns():
    X, y = shifted(2000, [1, 1])
    texts = np.where(X[:, 0] > 0.5, "buy now buy now", "see you see you")  # one fact, four times
    model = bnb.NaiveBayes({"text": bnb.Text()}, calibrate=True)
    found = model.fit({"text": texts, "size": X[:, 1]}, y).exponents_
    assert found == pytest.approx({"text": 0.25, "size": 1}, rel=0.15)
