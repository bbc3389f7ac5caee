from unicodedata import normalize

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import naive_bayes
from sklearn.ensemble import VotingClassifier

import bayesnb as bnb

PASS, FAIL = "합격", "불합격"
DECOMPOSED = normalize("NFD", PASS)
X = [[9.0], [8.5], [1.0], [2.5]]


def test_a_class_whose_rows_weigh_nothing_stays_as_in_scikit_learn():
    X, y = bnb.datasets.load("iris")
    kept = (y != "setosa").to_numpy()
    members = [("ours", bnb.GaussianNB()), ("theirs", bnb.GaussianNB(method="mle"))]
    vote = VotingClassifier(members, voting="soft").fit(X, y, sample_weight=kept * 1.0)
    assert vote.score(X[kept], y[kept]) > 0.92
    ours = bnb.MultinomialNB(alpha=1, method="map").fit(X, y, kept)
    with np.errstate(divide="ignore"):
        theirs = naive_bayes.MultinomialNB().fit(X, y, kept * 1.0)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))


def test_a_weightless_batch_adds_its_classes():
    model = bnb.GaussianNB().fit(X, [0, 0, 1, 1]).partial_fit([[5.0]], [2], sample_weight=0)
    assert model.class_count_.tolist() == [2, 2, 0]


def test_equal_unicode_is_one_class_in_one_batch_or_two():
    whole = bnb.GaussianNB().fit(X, [DECOMPOSED, PASS, FAIL, FAIL])
    assert dict(zip(whole.classes_, whole.class_count_, strict=True)) == {PASS: 2, FAIL: 2}
    streamed = bnb.GaussianNB().fit(X[1:3], [PASS, FAIL]).partial_fit(X[::3], [DECOMPOSED, FAIL])
    assert_allclose(streamed.predict_proba(X), whole.predict_proba(X))
    assert whole.score(X, [DECOMPOSED, DECOMPOSED, FAIL, FAIL]) == 1


def test_labels_come_out_as_they_went_in():
    y = [DECOMPOSED, DECOMPOSED, FAIL, FAIL]
    assert bnb.GaussianNB().fit(X, y).predict(X).tolist() == y


@pytest.mark.parametrize("twin", ["Low", "low ", "ｌｏｗ"])
def test_labels_that_may_be_one_are_reported(twin):
    with pytest.warns(UserWarning, match="count as different classes"):
        bnb.GaussianNB().fit(X, ["high", "high", "low", twin])
    model = bnb.GaussianNB().fit(X, ["high", "high", "low", "low"])
    with pytest.warns(UserWarning, match="count as different classes"):
        model.partial_fit(X[:1], [twin])


def test_score_reports_labels_that_the_model_never_saw():
    model = bnb.GaussianNB().fit(X, [1, 1, 0, 0])
    with pytest.warns(UserWarning, match=r"holds '1' in row 0.*\(4 of 4\)"):
        assert model.score(X, ["1", "1", "0", "0"]) == 0
    assert model.score(X, [1, 0, 0, 0], sample_weight=[3, 1, 0, 0]) == 0.75
