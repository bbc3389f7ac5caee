import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import naive_bayes
from sklearn.base import clone
from sklearn.datasets import load_digits, load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import bayesnb as bnb

WITHOUT_LABELS = {
    f"check_estimator_sparse_{kind}": "it expects a column for each class of y"
    for kind in ("array", "matrix")
}


@pytest.mark.filterwarnings("ignore:Every (column is left out|value is above)")
@pytest.mark.filterwarnings("ignore:Column .* too few for a variance")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@parametrize_with_checks(
    [
        bnb.NaiveBayes(),
        bnb.NaiveBayes(method="mle"),
        bnb.NaiveBayes(parents="learn"),
        bnb.NaiveBayes(bnb.MultivariateGaussian()),
        bnb.NaiveBayes(bnb.MultivariateGaussian(covariance="shared"), method="mle"),
        bnb.NaiveBayes(bnb.Nonparametric(missing="informative")),
        bnb.StackedNB(),
        bnb.LatentClass(method="map", n_init=2),
        bnb.TextbookNB(),
        bnb.GaussianNB(),
        bnb.BernoulliNB(),
        bnb.CategoricalNB(),
        bnb.MultinomialNB(),
        bnb.PoissonNB(),
    ],
    expected_failed_checks=lambda model: WITHOUT_LABELS if type(model) is bnb.LatentClass else {},
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", ["BernoulliNB", "MultinomialNB", "CategoricalNB"])
@pytest.mark.parametrize("alpha", [1, 0.3])
def test_pseudo_counts_under_map_are_scikit_learns_model(name, alpha):
    X, y = load_digits(return_X_y=True)
    X = np.minimum(X, 2)[:, X.std(axis=0) > 1]
    ours = getattr(bnb, name)(alpha=alpha, method="map").fit(X, y)
    theirs = getattr(naive_bayes, name)(alpha=alpha).fit(X, y)
    assert_allclose(ours.predict_joint_log_proba(X), theirs.predict_joint_log_proba(X), rtol=1e-12)
    assert_allclose(ours.feature_log_prob_, theirs.feature_log_prob_, rtol=1e-10)
    assert_allclose(ours.class_log_prior_, theirs.class_log_prior_)


def test_gaussian_mle_is_scikit_learns_model():
    X, y = load_iris(return_X_y=True)
    X = np.c_[X, np.full(len(X), 7)]
    ours = bnb.GaussianNB(method="mle").fit(X, y)
    theirs = naive_bayes.GaussianNB(var_smoothing=0).fit(X, y)
    assert_allclose(ours.theta_, theirs.theta_)
    assert_allclose(ours.var_, theirs.var_)


def test_works_in_a_grid_search_over_a_pipeline():
    X, y = load_iris(return_X_y=True, as_frame=True)
    grid = {
        "naivebayes__method": ["mle", "posterior"],
        "naivebayes__features": [None, bnb.Gaussian(bnb.NormalInverseGamma(0, 1, 2, 1))],
    }
    search = GridSearchCV(make_pipeline(StandardScaler(), bnb.NaiveBayes()), grid).fit(X, y)
    assert search.best_score_ > 0.94


def test_clones_and_pickles_after_predicting():
    X = {"size": [1.0, 2, 3, 7, 8, 9], "colour": list("aabbcc"), "visits": [0, 1, 0, 4, 2, 6]}
    y = [0, 0, 0, 1, 1, 1]
    model = bnb.NaiveBayes({"visits": bnb.Poisson(bnb.Gamma(1, 1))}).fit(X, y)
    expected = model.predict_proba(X)
    assert_allclose(pickle.loads(pickle.dumps(model)).predict_proba(X), expected)
    assert_allclose(clone(model).fit(X, y).predict_proba(X), expected)


def test_a_model_of_an_array_imports_no_frame_library_that_scikit_learn_does_not():
    script = (
        "import sys, numpy as np, sklearn.naive_bayes; before = set(sys.modules); import bayesnb;"
        "bayesnb.NaiveBayes().fit(np.eye(3) / 2, np.array([0, 0, 1])).predict(np.eye(3));"
        "print({'pandas', 'polars', 'pyarrow'} & (set(sys.modules) - before))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_a_conjugate_model_imports_neither_pymc_arviz_nor_matplotlib():
    script = (
        "import sys, bayesnb as bnb;"
        "bnb.NaiveBayes().fit([[1.5, 'a'], [2, 'b'], [4, 'b']], [0, 0, 1]).predict([[3, 'a']]);"
        "print({'pymc', 'pytensor', 'arviz', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


@pytest.mark.parametrize("least", [2, 6])
def test_min_categories_is_a_range_of_levels_for_each_column(least):
    rng = np.random.default_rng(0)
    X, y = rng.integers([2, 4, 9], size=(30, 3)), np.arange(30) % 2
    sizes = np.maximum(X.max(axis=0) + 1, least)
    features = {j: bnb.Categorical(alpha=1, levels=range(n)) for j, n in enumerate(sizes)}
    ours = bnb.NaiveBayes(features, method="map").fit(X, y)
    theirs = naive_bayes.CategoricalNB(min_categories=least).fit(X, y)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))


def test_scikit_learns_complement_ignores_its_class_prior_and_ours_uses_it():
    X, y, prior = [[3, 1], [1, 1], [0, 2]], [0, 0, 1], [0.9, 0.1]
    theirs = naive_bayes.ComplementNB(class_prior=prior).fit(X, y).predict_proba(X)
    ours = bnb.ComplementNB(alpha=1, method="map").fit(X, y)
    assert_allclose(ours.predict_proba(X), theirs)
    weighted = theirs * prior / (theirs @ prior)[:, None]
    assert_allclose(ours.with_params(class_prior=prior).predict_proba(X), weighted)
