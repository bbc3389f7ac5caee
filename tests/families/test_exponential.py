import numpy as np
from numpy.testing import assert_allclose
from scipy import stats

import bayesnb as bnb


def test_scores_are_scipys_exponential_and_lomax_densities():
    X, y, query = [[1.0], [3.0], [0.5], [0.0]], [0, 0, 1, 1], np.array([[0.0], [2.5]])
    model = bnb.NaiveBayes(bnb.Exponential(bnb.Gamma(2, 3)), class_prior="uniform").fit(X, y)
    lomax = stats.lomax.logpdf(query, 2 + 2, scale=[3 + 4, 3 + 0.5])
    assert_allclose(model.predict_joint_log_proba(query), lomax + np.log(0.5))
    exponential = stats.expon.logpdf(query, scale=[2, 0.25])
    mle = model.with_params(method="mle")
    assert_allclose(mle.predict_joint_log_proba(query), exponential + np.log(0.5))
