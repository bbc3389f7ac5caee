"""Statistics of rows that belong to their classes only in part."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

import bayesnb as bnb
from bayesnb.data.examples import Examples
from bayesnb.data.inputs import as_table
from bayesnb.model.training import summarise_soft

X = pd.DataFrame(
    {"size": [1.0, 2.0, 4.0, 8.0], "shade": list("aabb"), "note": ["x y", "y", "y z", "z z"]}
)
FEATURES = {"note": bnb.Text()}
CLASSES = np.array([0, 1])


def fitted_to(memberships, method):
    table = as_table(X)
    plan = bnb.NaiveBayes(FEATURES).plan_for(Examples.read(table, np.zeros(len(X))))
    training = summarise_soft(plan, table, CLASSES, memberships, 1)
    return bnb.NaiveBayes(FEATURES, method=method).fit_statistics(training)


def test_the_estimates_are_those_of_the_m_step():
    memberships = np.array([[1, 0], [0.75, 0.25], [0.5, 0.5], [0, 1]])
    model, totals = fitted_to(memberships, "mle"), memberships.sum(axis=0)[:, None]
    tables = model.tables()
    assert_allclose(model.class_count_, [2.25, 1.75])
    assert_allclose(tables["size"][["mu"]], memberships.T @ X[["size"]] / totals)
    assert_allclose(tables["shade"], memberships.T @ pd.get_dummies(X["shade"]) / totals)
    words = memberships.T @ [[1, 1, 0], [0, 1, 0], [0, 1, 1], [0, 0, 2]]
    assert_allclose(tables["note"], words / words.sum(axis=1, keepdims=True))


def test_whole_memberships_are_labels():
    y = np.array([0, 0, 1, 1])
    expected = bnb.NaiveBayes(FEATURES).fit(X, y).predict_proba(X)
    assert_allclose(fitted_to(np.eye(2)[y], "posterior").predict_proba(X), expected)
