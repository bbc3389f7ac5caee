"""What may change between the batches of a fit, and what the caller cannot change after it."""

import copy
import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import naive_bayes

import bayesnb as bnb
from tests.families.table import every_family, every_method

COUNTS, LABELS = np.array([[3, 1, 0], [1, 1, 0], [0, 1, 2], [1, 0, 2]]), [0, 0, 1, 1]


@pytest.mark.parametrize("first", [str, int])
def test_a_level_is_one_level_however_each_batch_spells_it(first):
    second = int if first is str else str
    model = bnb.CategoricalNB(alpha=1, method="map")
    model.partial_fit([[first(1)], [first(1)], [first(2)]], [0, 0, 1])
    model.partial_fit([[second(1)], [second(2)], [second(2)]], [1, 0, 1])
    assert model.categories_ == [[1, 2]]
    assert_array_equal(model.category_count_[0], [[2, 1], [1, 2]])


@pytest.mark.parametrize(
    "late",
    [
        list("aabbab"),
        [0, 0, 1, 1, 0, 1],
        [0.5, 1.5, 4, 5, 2, 6],
        pd.to_datetime([f"2024-01-{day}" for day in (10, 11, 20, 22, 13, 25)]),
        [f"{word} is the word {i}" for i, word in enumerate("aabbab")],
    ],
    ids=["levels", "flags", "numbers", "dates", "texts"],
)
@pytest.mark.parametrize("blank", [None, np.nan])
def test_a_column_is_typed_by_the_first_batch_in_which_it_has_values(late, blank):
    first = pd.DataFrame({"late": [blank] * 3, "x": [1.5, 2.0, 4.0]})
    second = pd.DataFrame({"late": late, "x": np.arange(6) / 2})
    y = [0, 0, 1, 0, 0, 1, 1, 0, 1]
    model = bnb.NaiveBayes().partial_fit(first, y[:3]).partial_fit(second, y[3:])
    X = second.reindex(range(-3, 6)).assign(x=[*first["x"], *second["x"]])
    whole = bnb.NaiveBayes().fit(X, y)
    assert model.features_ == whole.features_
    assert_allclose(model.predict_proba(second), whole.predict_proba(second))


def test_a_new_pseudo_count_applies_to_all_rows_as_in_scikit_learn():
    models = bnb.MultinomialNB(alpha=1, method="map"), naive_bayes.MultinomialNB(alpha=1)
    for model in models:
        model.partial_fit(COUNTS, LABELS, [0, 1]).set_params(alpha=9).partial_fit(COUNTS, LABELS)
    assert_allclose(*(model.predict_proba(COUNTS) for model in models))


@pytest.mark.parametrize("features", [bnb.Poisson(), {0: "drop"}, bnb.Bernoulli(binarize=1)])
def test_another_family_between_batches_is_refused(features):
    model = bnb.NaiveBayes(bnb.Bernoulli()).partial_fit(COUNTS, LABELS)
    with pytest.raises(ValueError, match=r"family of column 0.*Call fit"):
        model.set_params(features=features).partial_fit(COUNTS, LABELS)


@every_family
def test_models_merge_whatever_the_order_of_their_columns(case):
    X, y = case.data(missing=0.1)
    X = pd.DataFrame(X, columns=list("abc")).assign(d=np.arange(40) % 7)
    features = {("a", "b", "c"): case.family, "d": bnb.Binned(bins=3)}
    first = bnb.NaiveBayes(features).fit(X[:20], y[:20])
    second = bnb.NaiveBayes(features).fit(X[20:][list("dbca")], y[20:])
    whole = bnb.NaiveBayes(features).fit(X, y)
    assert_allclose(first.merge(second).predict_proba(X), whole.predict_proba(X))


def test_a_later_batch_may_weigh_nothing():
    model = bnb.MultinomialNB().fit(COUNTS, LABELS).partial_fit(COUNTS, LABELS, sample_weight=0)
    assert_array_equal(model.class_count_, [2, 2])


def test_a_refused_merge_names_the_column():
    other = bnb.NaiveBayes({0: bnb.Gaussian(), (1, 2): bnb.Poisson()}).fit(COUNTS, LABELS)
    with pytest.raises(ValueError, match=r"Column 1 is Gaussian\(\) in one and Poisson\(\)"):
        bnb.GaussianNB().fit(COUNTS, LABELS).merge(other)


def test_what_the_caller_changes_after_fit_does_not_reach_the_fit():
    alpha, shares = np.ones(2), {0: 0.5, 1: 0.5}
    priors = {0: bnb.Gamma(1, 1), 1: bnb.Gamma(2, 1)}
    features = {(0, 1): bnb.Multinomial(alpha=alpha), 2: bnb.Poisson(priors)}
    model = bnb.NaiveBayes(features, class_prior=shares).fit(X := COUNTS.astype(float), LABELS)
    before = pickle.loads(pickle.dumps(model))
    alpha[0], shares[0], priors[0], X[:] = 50, 0.9, bnb.Gamma(50, 1), 0
    model.features_[2] = model.prior_[2] = "changed"
    assert (model.features_, model.prior_) == (before.features_, before.prior_)
    assert model.prior_.class_prior == {0: 0.5, 1: 0.5}
    assert_array_equal(model.predict_proba(COUNTS), before.predict_proba(COUNTS))


def test_a_tokenizer_that_is_an_object_survives_with_params():
    class Splitter:
        def words(self, text):
            return text.split()

    model = bnb.NaiveBayes(bnb.Text(tokenizer=Splitter().words)).fit(["a b", "c d"], [0, 1])
    assert model.with_params(method="map").partial_fit(["e"], [1]).predict(["e"]) == [1]


def test_a_fitted_prior_is_exact_for_the_columns_whose_priors_are_conjugate():
    priors = bnb.PoissonNB(prior=bnb.Gamma(2, 1)).fit(COUNTS, LABELS).prior_
    priors[2] = {"rate": bnb.Prior("HalfNormal", sigma=5)}
    model = bnb.NaiveBayes({(0, 1): bnb.Poisson(priors), 2: "drop"}, engine="exact")
    assert model.fit(COUNTS, LABELS).prior_[0] == bnb.Gamma(2, 1)


@every_family
@pytest.mark.parametrize("weight", [1e-200, 1e-20, 2.0**40])
def test_the_scale_of_the_weights_does_not_change_the_mle(case, weight):
    X, y = case.data()
    plain = bnb.NaiveBayes(case.family, method="mle").fit(X, y)
    scaled = copy.copy(plain).fit(X, y, weight)
    assert_allclose(scaled.predict_proba(X), plain.predict_proba(X), atol=1e-9)


def test_a_nearly_weightless_outlier_costs_no_precision():
    model = bnb.GaussianNB(method="mle").fit([[1e9], [0], [1], [2]], [0] * 4, [1e-30, 1, 1, 1])
    assert_allclose(model.var_, [[2 / 3]])


@every_family
@every_method
def test_a_declared_class_may_have_no_rows(case, method):
    X, y = case.data(classes=2)
    proba = bnb.NaiveBayes(case.family, method=method).fit(X, y, classes=[0, 1, 2]).predict_proba(X)
    assert_allclose(proba.sum(axis=1), 1)
    assert proba[:, 2].any() == (method in ("mean", "posterior"))


@pytest.fixture(scope="module")
def large():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60_000, 20))
    model = bnb.GaussianNB(n_threads=2).fit(X, rng.integers(3, size=len(X)))
    return model, X, model.predict_proba(X)


def test_many_threads_and_joblib_predict_alike(large):
    model, X, expected = large
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(pickle.loads(pickle.dumps(model)).predict_proba, [X] * 8))
    results += joblib.Parallel(2)(joblib.delayed(model.predict_proba)(X) for _ in range(2))
    for result in results:
        assert_array_equal(result, expected)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_predicts_although_it_inherits_no_threads(large):
    model, X, expected = large
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(model.predict_proba, [X]).get(60), expected)
