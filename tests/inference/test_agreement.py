"""Closed forms against PyMC: the same model, solved twice."""

import arviz as az
import numpy as np
import pytest
import xarray as xr
from scipy import stats

import bayesnb as bnb
from tests.families.table import every_family


def both(case, method, **options):
    X, y = case.data(missing=0.1)
    weights = np.random.default_rng(1).uniform(0.5, 2, len(y))
    return X, *(
        bnb.NaiveBayes(case.given(), method=method, engine=engine, random_state=0, **options).fit(
            X, y, sample_weight=weights
        )
        for engine in ("exact", "pymc")
    )


@every_family
@pytest.mark.parametrize("method", ["mle", "map"])
def test_the_optimiser_finds_the_closed_form(case, method):
    X, exact, optimised = both(case, method)
    found = optimised.fitted_.blocks[0].posterior.estimate(method)
    for name, expected in exact.fitted_.blocks[0].posterior.estimate(method).items():
        np.testing.assert_allclose(found[name], expected, rtol=1e-5, atol=1e-6)
    np.testing.assert_allclose(optimised.predict_proba(X), exact.predict_proba(X), atol=1e-5)


@every_family
def test_nuts_finds_the_closed_form_posterior(case):
    X, exact, sampled = both(case, "posterior", sampler={"chains": 2})
    posterior, summary = sampled.to_arviz().posterior, exact.summary()
    for name in case.family.parameters:
        draws, expected = posterior[name], summary.loc[name]
        # Five standard errors: under 1 false failure in 1,000 over all these comparisons.
        for column, statistic, truth in [
            ("mean", draws, expected["mean"]),
            ("lower", draws < expected["lower"].to_numpy().reshape(draws.shape[2:]), 0.05),
            ("upper", draws > expected["upper"].to_numpy().reshape(draws.shape[2:]), 0.05),
        ]:
            error = az.mcse(xr.Dataset({"v": statistic.astype(float)}))["v"].to_numpy().ravel()
            error = error if column == "mean" else np.maximum(error, (0.05 * 0.95 / 2000) ** 0.5)
            gap = statistic.mean(["chain", "draw"]).to_numpy().ravel() - truth
            assert (abs(gap) < 5 * error).all(), (name, column)
    np.testing.assert_allclose(sampled.predict_proba(X), exact.predict_proba(X), atol=0.04)


def test_pymcs_own_sampler_agrees_too():
    X, y = np.array([[0, 1, 2, 3, 5, 7]]).T, [0, 0, 0, 1, 1, 1]
    sampler = {"nuts_sampler": "pymc", "chains": 2, "draws": 500, "tune": 300}
    model = bnb.PoissonNB(
        prior=bnb.Gamma(1, 1),
        class_prior="empirical",
        engine="pymc",
        sampler=sampler,
        random_state=0,
    )
    # The posteriors are Gamma(1 + 3, 1 + 3) and Gamma(1 + 15, 1 + 3).
    joint = stats.nbinom.pmf(2, [4, 16], 4 / 5)
    assert model.fit(X, y).predict_proba([[2]])[0] == pytest.approx(joint / joint.sum(), abs=0.03)


def test_the_optimiser_ignores_units_and_origins():
    X, y = bnb.datasets.load("iris")
    X = X.to_numpy()[:, :3] * [1e-7, 1, 1e8] + [0, 1e6, 0]
    exact, optimised = (bnb.GaussianNB(method="map", engine=e).fit(X, y) for e in ("auto", "pymc"))
    np.testing.assert_allclose(optimised.var_, exact.var_, rtol=1e-5)
    np.testing.assert_allclose(optimised.predict_proba(X), exact.predict_proba(X), atol=1e-5)


def test_a_large_vocabulary_with_zero_counts_reaches_its_mode():
    rng = np.random.default_rng(0)
    X, y = rng.poisson(rng.gamma(0.3, 1, 2000), (30, 2000)) / 2, np.arange(30) % 2
    model = bnb.MultinomialNB(prior=bnb.Dirichlet(1.5), method="map", engine="pymc").fit(X, y)
    counts = np.stack([X[y == k].sum(axis=0) for k in (0, 1)]) + 0.5
    expected = counts / counts.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(np.exp(model.feature_log_prob_), expected, rtol=1e-4)


def test_a_concentration_below_one_clips_as_the_closed_form_does():
    model = bnb.BernoulliNB(prior=bnb.Beta(0.5, 0.5), method="map", engine="pymc")
    with pytest.warns(UserWarning, match="no mode"):
        model.fit([[0], [0], [1], [0]], [0, 0, 1, 1])
    np.testing.assert_allclose(np.exp(model.feature_log_prob_), [[0], [0.5]])
