import itertools

import numpy as np
import pytest
from scipy import stats

import bayesnb as bnb


def log_evidence(x, mu, kappa, alpha, beta):
    """Under a normal-inverse-gamma prior, the rows of a class are jointly Student's t."""
    shape = beta / alpha * (np.eye(len(x)) + 1 / kappa)
    return stats.multivariate_t.logpdf(x, np.full(len(x), mu), shape, df=2 * alpha)


@pytest.mark.parametrize(("gap", "ratio"), [(0, 1), (1, 2), (30, 1), (3, 20)])
def test_the_default_prior_is_the_most_probable_on_its_grid(gap, ratio):
    rng = np.random.default_rng(0)
    groups = [rng.normal(k * gap, ratio**k, 12) for k in range(3)]
    x = np.concatenate(groups)
    spread = (sum(len(g) * g.var() for g in groups) + x.var()) / (len(x) - 3 + 1)

    def log_posterior(pair):
        kappa, alpha = pair
        evidence = sum(log_evidence(g, x.mean(), kappa, alpha, alpha * spread) for g in groups)
        return evidence + stats.norm.logpdf(np.log(pair), np.log([0.5, 2]), 1.5).sum()

    grid = itertools.product(2.0 ** np.arange(-6, 7), 2.0 ** np.arange(7))
    kappa, alpha = max(grid, key=log_posterior)
    prior = bnb.GaussianNB().fit(x[:, None], np.repeat([0, 1, 2], 12)).prior_[0]
    assert list(prior.hyperparameters.values()) == pytest.approx(
        [x.mean(), kappa, alpha, alpha * spread]
    )


def test_default_intervals_mostly_hold_the_class_means_with_five_rows_a_class():
    rng, y = np.random.default_rng(0), np.arange(10) % 2
    X = rng.normal(np.array([[0], [2]])[y], np.array([[1], [2]])[y], (10, 500))
    means = bnb.GaussianNB().fit(X, y).summary(prob=0.9).loc["mu"]
    truth = 2 * means.index.get_level_values("label")
    assert ((means["lower"] < truth) & (truth < means["upper"])).mean() > 0.8
