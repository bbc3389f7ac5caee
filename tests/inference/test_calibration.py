"""Simulation-based calibration (Talts et al. 2018).

If the truth is drawn from the prior and the rows from the truth, the truth's rank among posterior
draws is uniform. The truth and the rows come from NumPy here, so a wrong model fails too.
"""

import numpy as np
import pytest
from scipy import stats

import bayesnb as bnb
from bayesnb import Prior

y = np.arange(12) % 3


def assert_uniform(ranks):
    """A false failure has probability 1 in 1,000 for each call, at most."""
    for column in np.transpose(ranks):
        counts = np.histogram(column, 5, (0, 1))[0]
        assert stats.chisquare(counts).pvalue > 1e-3 / len(ranks[0]), counts


def test_the_conjugate_gaussian_is_calibrated():
    rng, n = np.random.default_rng(0), 2000  # columns are independent, so each is one simulation
    variance = 3 / rng.gamma(2, size=(3, n))
    mu = rng.normal(1, np.sqrt(variance / 0.5))
    model = bnb.GaussianNB(prior=bnb.NormalInverseGamma(1, 0.5, 2, 3), random_state=0)
    posterior = (
        model.fit(rng.normal(mu[y], np.sqrt(variance[y])), y).to_arviz(draws=99, chains=1).posterior
    )
    ranks = [
        (posterior[k][0] < v).sum("draw")[0] for k, v in {"mu": mu, "variance": variance}.items()
    ]
    assert_uniform((np.transpose(ranks) + 0.5) / 100)


@pytest.mark.filterwarnings("ignore::bayesnb.inference.ConvergenceWarning")
def test_a_hierarchical_gaussian_is_calibrated():
    centre = Prior("Normal", mu=0, sigma=2, dims="feature")
    spread = Prior("HalfNormal", sigma=1, dims="feature")
    prior = {
        "mu": Prior("Normal", mu=centre, sigma=spread, centered=False),
        "sigma": Prior("LogNormal", mu=0.5, sigma=0.3),
    }
    rng, n, ranks = np.random.default_rng(0), 50, []
    for seed in range(4):
        truth = {"mu_mu": rng.normal(0, 2, n), "mu_sigma": abs(rng.normal(0, 1, n))}
        truth["mu"] = rng.normal(truth["mu_mu"], truth["mu_sigma"], (3, n))
        truth["sigma"] = rng.lognormal(0.5, 0.3, (3, n))
        model = bnb.GaussianNB(prior=prior, sampler={"chains": 1, "draws": 495}, random_state=seed)
        model.fit(rng.normal(truth["mu"][y], truth["sigma"][y]), y)
        posterior = model.to_arviz().posterior
        below = [(posterior[k][0, ::5] < v).sum("draw").to_numpy() for k, v in truth.items()]
        ranks.append(np.transpose([counts.reshape(-1, n)[0] for counts in below]))
    assert_uniform((np.vstack(ranks) + 0.5) / 100)
