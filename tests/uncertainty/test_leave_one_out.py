import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import bayesnb as bnb
from bayesnb.model.fitted import ImpossibleRowWarning
from tests.families.table import every_family, every_method

CLASS_PRIORS = [None, bnb.Dirichlet([2, 1, 3]), "empirical", "uniform", [0.2, 0.3, 0.5]]


def refitted(model, X, y, weights):
    rows = []
    for i in range(len(y)):
        left = weights.copy()
        left[i] -= min(left[i], 1) if model.repeats == "counts" else left[i]
        rows.append(model.fit(X, y, left, classes=np.unique(y)).predict_proba(X[[i]])[0])
    return np.array(rows)


@pytest.mark.filterwarnings("ignore::bayesnb.model.fitted.ImpossibleRowWarning")
@every_family
@every_method
@pytest.mark.parametrize(
    ("weighted", "repeats"), [(False, "auto"), (True, "auto"), (True, "counts")]
)
def test_equals_refitting(case, method, weighted, repeats):
    X, y = case.data(rows=30)
    weights = np.resize([1, 0.5, 3, 0, 1] if weighted else [1.0], len(y))
    model = bnb.NaiveBayes(case.given(), method=method, repeats=repeats)
    found = model.fit(X, y, weights).loo_predict_proba(X, y, weights if weighted else None)
    assert_allclose(found, refitted(model, X, y, weights), atol=1e-9, rtol=0)


@every_method
@pytest.mark.parametrize("class_prior", CLASS_PRIORS, ids=str)
def test_the_class_prior_loses_the_row_too(method, class_prior):
    X, y = np.array([[0.0], [1], [2], [3], [5], [7], [4]]), np.array([0, 0, 0, 1, 1, 1, 2])
    model = bnb.PoissonNB(prior=bnb.Gamma(2, 1), method=method, class_prior=class_prior)
    found = model.fit(X, y).loo_predict_proba(X, y)
    assert_allclose(found, refitted(model, X, y, np.ones(7)), atol=1e-9, rtol=0)


def test_an_impossible_row_gets_the_class_prior_without_it():
    X, y = [["a", "x"], ["a", "x"], ["b", "y"], ["b", "y"], ["a", "y"]], [0, 0, 1, 1, 0]
    with pytest.warns(ImpossibleRowWarning, match="1 row"):
        found = bnb.NaiveBayes(method="mle").fit(X, y).loo_predict_proba(X, y)
    assert_allclose(found[4], [0.5, 0.5])


def test_rows_that_cannot_be_the_training_rows_are_refused():
    X, y = bnb.datasets.load("iris")
    model = bnb.NaiveBayes().fit(X[::2], y[::2])
    with pytest.raises(ValueError, match="has 50 rows here and had 25"):
        model.loo_predict_proba(X, y)
    with pytest.raises(ValueError, match="never saw"):
        model.loo_predict_proba(X[:1], ["rose"])


def test_a_posterior_that_the_row_alone_makes_proper_is_refused():
    X, y = np.arange(8.0)[:, None] ** 2, [0, 1] * 4
    with pytest.raises(ValueError, match="no proper posterior"):
        bnb.GaussianNB(prior="flat").fit(X, y).loo_predict_proba(X, y)


@every_family
@pytest.mark.parametrize("class_prior", [None, bnb.Dirichlet([2, 1, 3]), [0.2, 0.3, 0.5]], ids=str)
def test_the_evidence_is_the_product_of_sequential_predictives(case, class_prior):
    X, y = case.data(rows=12)
    family = case.given()
    if type(family) is bnb.Categorical:
        family = bnb.Categorical(case.prior, levels=[0, 1, 2])
    model = bnb.NaiveBayes(family, class_prior=class_prior)
    first = model.fit(X[:3], y[:3]).log_evidence()
    steps = [
        model.fit(X[:i], y[:i]).predict_joint_log_proba(X[[i]])[0, y[i]] for i in range(3, len(y))
    ]
    assert model.fit(X, y).log_evidence() == pytest.approx(first + sum(steps), abs=1e-9)


@pytest.mark.parametrize(
    ("class_prior", "of_labels"),
    [(None, np.log(1 / 12)), ("uniform", np.log(1 / 8)), ("empirical", np.log(4 / 27))],
)
def test_the_evidence_of_three_coin_tosses(class_prior, of_labels):
    model = bnb.BernoulliNB(prior=bnb.Beta(1, 1), class_prior=class_prior)
    of_cells = special.betaln(2, 2) + special.betaln(2, 1)
    found = model.fit([[1], [0], [1]], [0, 0, 1]).log_evidence()
    assert found == pytest.approx(of_labels + of_cells)
