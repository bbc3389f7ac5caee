"""Missing cells under a `Custom` distribution of the whole row."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bayesnb as bnb

SCALE = np.array([[1.0, 0.6, 0.2], [0.6, 2.0, -0.5], [0.2, -0.5, 1.5]])
y = np.arange(60) % 2
X = np.random.default_rng(0).multivariate_normal(np.zeros(3), SCALE, 60) + 2 * y[:, None]
GAPPY = np.where(np.random.default_rng(1).random(X.shape) < 0.25, np.nan, X)
GAPPY[0] = np.nan


def means(data):
    return pm.Normal("mu", 0, 10, dims=("label", "feature"))[data.label]


def normal(data):
    return pm.MvNormal.dist(means(data), SCALE)


def student(data):
    return pm.MvStudentT.dist(4, mu=means(data), scale=SCALE)


def shares(data):
    return pm.Dirichlet.dist(pm.math.exp(means(data)))


def fitted(function, rows):
    model = bnb.NaiveBayes(bnb.Custom(function), method="mle", class_prior="uniform").fit(rows, y)
    return model, model.fitted_.blocks[0].posterior.estimate("mle")["mu"]


@pytest.mark.parametrize(
    ("function", "reference"),
    [(normal, stats.multivariate_normal), (student, lambda *a: stats.multivariate_t(*a, df=4))],
)
def test_a_row_with_gaps_gets_the_marginal_density(function, reference):
    model, mu = fitted(function, X)
    expected = np.full((len(X), 2), np.log(0.5))
    for row, x in enumerate(GAPPY):
        if (seen := ~np.isnan(x)).any():
            scale = SCALE[np.ix_(seen, seen)]
            expected[row] += [reference(mean[seen], scale).logpdf(x[seen]) for mean in mu]
    np.testing.assert_allclose(model.predict_joint_log_proba(GAPPY), expected, atol=1e-6)
    weights = model.explain(GAPPY, target=1).weights.sum(axis=1)
    np.testing.assert_allclose(weights, expected[:, 1] - expected[:, 0], atol=1e-6)


def test_training_rows_with_gaps_give_the_generalised_least_squares_mean():
    precisions = np.zeros((len(X), 3, 3))
    for precision, x in zip(precisions, GAPPY, strict=True):
        seen = np.ix_(~np.isnan(x), ~np.isnan(x))
        precision[seen] = np.linalg.inv(SCALE[seen])
    pulls = np.einsum("rij,rj->ri", precisions, np.nan_to_num(GAPPY))
    expected = [np.linalg.solve(precisions[y == k].sum(0), pulls[y == k].sum(0)) for k in (0, 1)]
    np.testing.assert_allclose(fitted(normal, GAPPY)[1], expected, atol=1e-5)


def test_a_gap_is_refused_where_the_marginal_is_unknown():
    rows = np.random.default_rng(0).dirichlet([2, 3, 4], len(y))
    model, _ = fitted(shares, rows)
    np.testing.assert_allclose(model.predict_proba([[np.nan] * 3]), 0.5)
    rows[7, 1] = np.nan
    for call in model.predict, lambda rows: model.fit(rows, y):
        with pytest.raises(ValueError, match=r"Column 1 .* row 7.*Fill the gap"):
            call(rows)
