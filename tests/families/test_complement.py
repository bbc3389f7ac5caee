import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats
from scipy.special import softmax
from sklearn import naive_bayes
from sklearn.datasets import load_digits
from sklearn.utils.estimator_checks import parametrize_with_checks

import bayesnb as bnb
from tests import textbook
from tests.families.table import every_method

CHINA = [[2, 1, 0, 0, 0, 0], [2, 0, 1, 0, 0, 0], [1, 0, 0, 1, 0, 0], [1, 0, 0, 0, 1, 1]]
QUERY, Y = [[3, 0, 0, 0, 1, 1]], [1, 1, 1, 0]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@parametrize_with_checks([bnb.ComplementNB()])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_the_china_example():
    model = bnb.ComplementNB(alpha=1, method="map").fit(CHINA, Y)
    assert model.predict_proba(QUERY)[0, 1] == pytest.approx(textbook.CHINA_COMPLEMENT)


@pytest.mark.parametrize("norm", [False, True])
def test_add_one_is_scikit_learns_model(norm):
    X, y = load_digits(return_X_y=True)
    ours = bnb.ComplementNB(alpha=1, method="map", norm=norm).fit(X, y)
    theirs = naive_bayes.ComplementNB(norm=norm).fit(X, y)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-12)
    for name in "feature_log_prob_", "feature_count_", "feature_all_":
        assert_allclose(getattr(ours, name), getattr(theirs, name))


def test_the_posterior_inverts_the_predictive_of_the_other_classes():
    others = np.array([[5, 1, 1, 1, 0, 0], [1, 0, 0, 0, 1, 1]])
    expected = softmax(-stats.dirichlet_multinomial.logpmf(QUERY[0], others + 2, 5))
    model = bnb.ComplementNB(prior=bnb.Dirichlet(2)).fit(CHINA, Y)
    assert_allclose(model.predict_proba(QUERY)[0], expected)


def test_without_smoothing_a_word_of_one_class_decides():
    assert_allclose(bnb.ComplementNB(method="mle").fit(CHINA, Y).predict_proba(QUERY), [[1, 0]])


@every_method
def test_leaving_a_row_out_equals_refitting_without_it(method):
    X, y = np.random.default_rng(0).poisson(0.5, (9, 12)), np.arange(9) % 3
    weights = np.resize([0.5, 1, 2.5, 1], 9)
    model = bnb.ComplementNB(method=method, calibrate=0.7).fit(X, y, weights)
    removed = np.minimum(weights, 1)
    held_out = model.fitted_.blocks[0].leave_one_out(
        model.read_table(X), y.astype(np.int32), removed
    )
    for i in range(9):
        model.fit(X, y, weights - removed * (np.arange(9) == i))
        assert_allclose(held_out[i], model.predict_joint_log_proba(X[[i]])[0] + np.log(3))


def test_it_is_no_generative_model():
    with pytest.raises(ValueError, match="needs a generative model"):
        bnb.ComplementNB().fit(CHINA, Y).log_evidence()


def test_twenty_newsgroups(data_file):
    y = np.load(data_file("large/20news_labels.npz"))
    X = {part: sparse.load_npz(data_file(f"large/20news_{part}_counts.npz")) for part in y}

    def accuracy(model):
        return model.fit(X["train"], y["train"]).score(X["test"], y["test"])

    assert accuracy(bnb.MultinomialNB(alpha=1, method="map")) == accuracy(
        naive_bayes.MultinomialNB()
    )
    assert accuracy(bnb.ComplementNB(alpha=1, method="map")) == accuracy(naive_bayes.ComplementNB())
    assert accuracy(bnb.MultinomialNB()) >= 0.805  # a floor against getting worse
