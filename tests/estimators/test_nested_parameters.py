"""scikit-learn's searches reach into families and priors."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import naive_bayes
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import bayesnb as bnb


def test_a_search_over_alpha_scores_as_scikit_learn_s_does():
    X, y = bnb.datasets.load("digits")
    alphas, options = [0.01, 1.0, 1000.0], {"cv": 3, "scoring": "neg_log_loss"}
    ours = bnb.NaiveBayes(bnb.Multinomial(), method="map")
    found = GridSearchCV(ours, {"features__alpha": alphas}, **options).fit(X, y)
    expected = GridSearchCV(naive_bayes.MultinomialNB(), {"alpha": alphas}, **options).fit(X, y)
    assert_allclose(found.cv_results_["mean_test_score"], expected.cv_results_["mean_test_score"])
    assert ours.features == bnb.Multinomial()


def test_names_reach_through_columns_families_and_priors():
    features = {"a__b": bnb.Poisson(bnb.Gamma(1, 2)), "n": bnb.Text(), "id": "drop"}
    model = bnb.NaiveBayes(features, class_prior=bnb.Dirichlet(1))
    assert model.get_params()["features__a__b__prior__beta"] == 2
    changed = clone(model).set_params(
        features__a__b__prior__beta=5, features__n__ngrams=2, class_prior__alpha=3, method="map"
    )
    assert changed.features == {
        "a__b": bnb.Poisson(bnb.Gamma(1, 5)),
        "n": bnb.Text(ngrams=2),
        "id": "drop",
    }
    assert (changed.class_prior, changed.method) == (bnb.Dirichlet(3), "map")
    assert features["a__b"].prior == bnb.Gamma(1, 2)


def test_a_family_and_its_option_are_set_in_one_call():
    pipeline = make_pipeline(bnb.NaiveBayes())
    pipeline.set_params(naivebayes__features=bnb.Binned(), naivebayes__features__bins=3)
    assert pipeline[-1].features == bnb.Binned(bins=3)


def test_the_prior_of_a_preset_and_of_pymc_are_reached():
    assert bnb.BernoulliNB(prior=bnb.Beta(1, 1)).set_params(prior__beta=4).prior == bnb.Beta(1, 4)
    model = bnb.PoissonNB(prior=bnb.Prior("HalfNormal", sigma=1)).set_params(prior__sigma=3)
    assert model.prior == bnb.Prior("HalfNormal", sigma=3)


def test_giving_back_every_parameter_changes_nothing():
    X, y = pd.DataFrame({"a": [0, 1, 3, 5], "b": list("xxyy")}), [0, 0, 1, 1]
    model = bnb.NaiveBayes({"a": bnb.Poisson(bnb.Gamma(1, 2)), "b": bnb.Categorical(alpha=2)})
    again = clone(model).set_params(**model.get_params())
    assert np.array_equal(again.fit(X, y).predict_proba(X), model.fit(X, y).predict_proba(X))


@pytest.mark.parametrize(
    ("features", "message"),
    [(None, "Declare a family or prior there first"), (bnb.Gaussian(), r"It has .*'prior'")],
)
def test_an_unknown_name_is_refused_with_those_that_exist(features, message):
    with pytest.raises(ValueError, match=message):
        bnb.NaiveBayes(features).set_params(features__alpha=1)
