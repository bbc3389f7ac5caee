import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bayesnb as bnb

X, Y = np.array([[1.0], [2], [4], [10], [30], [200]]), np.array([0, 0, 0, 1, 1, 1])


def test_the_mle_scores_are_scipys_density():
    model = bnb.NaiveBayes(bnb.LogNormal(), method="mle").fit(X, Y)
    fits = [stats.lognorm(*stats.lognorm.fit(X[k == Y, 0], floc=0)) for k in (0, 1)]
    expected = np.hstack([fit.logpdf(X) for fit in fits]) + np.log(0.5)
    assert_allclose(model.predict_joint_log_proba(X), expected)


def test_the_evidence_is_a_multivariate_t_density_of_the_logarithms_with_its_jacobian():
    model = bnb.NaiveBayes(bnb.LogNormal(bnb.NormalInverseGamma(1, 0.5, 2, 3))).fit(X, Y)
    marginal = stats.multivariate_t(np.ones(3), 3 / 2 * (np.eye(3) + 1 / 0.5), df=4)
    expected = marginal.logpdf(np.log(X).reshape(2, 3)).sum() - np.log(X).sum()
    assert_allclose(model.fitted_.blocks[0].log_evidence(), [expected])


@pytest.mark.parametrize("value", [0, -3, np.inf])
@pytest.mark.filterwarnings("ignore::bayesnb.OutOfRangeWarning")
def test_values_outside_its_support_are_refused(value):
    model = bnb.NaiveBayes(bnb.LogNormal()).fit({"fare": X[:, 0]}, Y)
    for call in model.predict, lambda X: model.fit(X, [0, 1]):
        with pytest.raises(ValueError, match=f"'fare' holds {value} in row 1, but LogNormal"):
            call({"fare": [1, value]})
