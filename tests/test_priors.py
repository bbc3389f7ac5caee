import numpy as np
import pytest
from scipy import stats

import bayesnb as bnb


@pytest.mark.parametrize("ends", [(0.6, 0.9), (0.001, 0.002), (0.001, 0.999), (0.4999, 0.5001)])
@pytest.mark.parametrize("prob", [0.5, 0.95])
def test_intervals_hold_what_was_stated(ends, prob):
    beta, gamma = bnb.Beta.from_interval(*ends, prob), bnb.Gamma.from_interval(*ends, prob)
    assert stats.beta(beta.alpha, beta.beta).interval(prob) == pytest.approx(ends)
    assert stats.gamma(gamma.alpha, scale=1 / gamma.beta).interval(prob) == pytest.approx(ends)


def test_an_interval_for_a_mean_holds_under_simulation():
    prior = bnb.NormalInverseGamma.from_interval(160, 180, variance=49, strength=6)
    variance = stats.invgamma(prior.alpha, scale=prior.beta)
    sd = np.sqrt(variance.rvs(200_000, random_state=0) / prior.kappa)
    means = stats.norm(prior.mu, sd).rvs(random_state=1)
    assert np.quantile(means, [0.05, 0.95]) == pytest.approx([160, 180], abs=0.2)
    assert variance.mean() == pytest.approx(49)


def test_means_and_strengths():
    assert bnb.Beta.from_mean({"a": 0.25}, 8) == bnb.Beta({"a": 2}, {"a": 6})
    assert bnb.Dirichlet.from_mean([0.25, 0.75], 4) == bnb.Dirichlet([1, 3])
    assert bnb.Gamma.from_mean(3, 2) == bnb.Gamma(6, 2)
    assert bnb.NormalInverseGamma.from_mean(-1, 9, 4) == bnb.NormalInverseGamma(-1, 4, 3, 18)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bnb.Beta.from_mean(1, 5), "mean must be a number above 0 and below 1"),
        (lambda: bnb.Beta.from_mean(0.5, -1), "strength must be"),
        (lambda: bnb.Beta.from_interval(0.9, 0.6), "upper must be a number above 0.9"),
        (lambda: bnb.Gamma.from_interval(1, 2, prob=90), "prob must lie"),
        (lambda: bnb.Gamma.from_interval(1, 1 + 1e-12), "too narrow"),
        (lambda: bnb.Dirichlet.from_mean([0.5, 0.4], 5), "sum to 1"),
    ],
)
def test_bad_statements_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
