"""to_pymc, to_arviz and simulate."""

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesnb as bnb
from tests.families.table import CASES, every_family


def log_likelihood(model, point):
    return model.compile_fn(model.datalogp, inputs=model.value_vars, mode="FAST_COMPILE")(point)


@every_family
@pytest.mark.parametrize("weighted", [False, True])
def test_rows_and_statistics_give_pymc_the_same_likelihood(case, weighted):
    X, y = case.data(missing=0.1)
    weights = np.arange(len(y)) % 3 / 2 + 0.5 if weighted else None
    model, rng = bnb.NaiveBayes(case.given()).fit(X, y, weights), np.random.default_rng(0)
    by_row, at_once = model.to_pymc(X, y, weights), model.to_pymc()
    start, gaps = by_row.initial_point(), []
    for _ in range(2):
        point = {key: value + rng.normal(size=value.shape) for key, value in start.items()}
        gaps.append(log_likelihood(by_row, point) - log_likelihood(at_once, point))
    assert gaps[0] == pytest.approx(gaps[1], abs=1e-7)


def test_fractional_counts_are_not_truncated():
    X, y = np.array([[0.5, 0.2], [0.1, 0.9]]), [0, 1]
    model = bnb.MultinomialNB(alpha=1, class_prior="uniform").fit(X, y).to_pymc(X, y)
    # At the start, every count and each of the two labels has probability 1/2.
    expected = (X.sum() + 2) * np.log(0.5)
    assert log_likelihood(model, model.initial_point()) == pytest.approx(expected)


def test_the_joint_log_likelihood_is_that_of_each_row_with_its_label():
    X, y = CASES[0].data(missing=0.1)
    data = bnb.GaussianNB(calibrate=0.5).fit(X, y).to_arviz(X, y, draws=5, joint=True)
    mu, variance, p = (
        data.posterior[k][2, 3].to_numpy() for k in ("mu", "variance", "class_probability")
    )
    expected = np.nansum(stats.norm.logpdf(X, mu[y], variance[y] ** 0.5), axis=1) + np.log(p[y])
    np.testing.assert_allclose(data.log_likelihood["x"][2, 3], expected)
    np.testing.assert_array_equal(np.isnan(data.posterior_predictive["x"][0, 0]), np.isnan(X))


@every_family
def test_replicates_resemble_the_rows(case):
    X, y = case.data(rows=300)
    data = bnb.NaiveBayes(case.given(), random_state=0).fit(X, y).to_arviz(X, y, draws=25)
    observed, means = (
        data.observed_data["x"].mean("row"),
        data.posterior_predictive["x"].mean("row"),
    )
    assert (abs(means.mean(["chain", "draw"]) - observed) < 3 * means.std(["chain", "draw"])).all()
    assert data.prior_predictive["x"].shape == (1, 100, 300, 3)


def test_arviz_summarises_compares_and_plots():
    rng, y = np.random.default_rng(0), np.arange(300) % 2
    X = pd.DataFrame({"km/h": rng.lognormal(y, 0.4), "sky": rng.choice(["rain", "sun"], 300)})
    data = {
        type(family).__name__: bnb.NaiveBayes({"km/h": family}, random_state=0)
        .fit(X, y)
        .to_arviz(X, y, draws=250, joint=True)
        for family in (bnb.Gaussian(), bnb.LogNormal())
    }
    assert az.compare(data).index[0] == "LogNormal"
    best = data["LogNormal"]
    assert az.loo(best, pointwise=True).pareto_k.max() < 0.7
    assert "lognormal_mu[0, km/h]" in az.summary(best).index
    az.plot_forest(best)
    az.plot_ppc_dist(best, var_names=["lognormal_x"], num_samples=5)
    assert len(plt.get_fignums()) >= 2
    plt.close("all")


@every_family
def test_simulated_rows_give_back_their_parameters(case):
    model = bnb.NaiveBayes(case.given(), method="mean").fit(*case.data())
    X, y, used = model.simulate(30_000, return_parameters=True, random_state=0)
    found = (
        bnb.NaiveBayes(case.family, method="mle")
        .fit(X, y)
        .fitted_.blocks[0]
        .posterior.estimate("mle")
    )
    for name, values in found.items():
        np.testing.assert_allclose(values, used[name], rtol=0.07, atol=0.06)


def test_simulation_speaks_the_users_language():
    days = pd.date_range("2020-01-01", periods=6)
    X = pd.DataFrame(
        {"day": days, "sky": list("aabbab"), "same": 1.0, "note": ["hi you", "bye"] * 3}
    )
    model = bnb.NaiveBayes({"note": bnb.Text()}, method="mean").fit(X, list("xyxyxy"))
    rows, labels = model.simulate(50, random_state=0)
    assert list(rows) == list(X) and set(labels) == {"x", "y"} and set(rows["sky"]) == {"a", "b"}
    assert abs(rows["day"].median() - days[3]) < pd.Timedelta(days=3)
    assert model.predict_proba(rows).shape == (50, 2)


def test_the_prior_ignores_the_rows():
    model = bnb.PoissonNB(prior=bnb.Gamma(900, 30)).fit([[1]] * 400, [0, 1] * 200)
    assert model.simulate(500, prior=True, random_state=0)[0].mean() == pytest.approx(30, abs=4)
    with pytest.raises(ValueError, match="improper"):
        bnb.PoissonNB(prior="flat").fit([[1], [2]], [0, 1]).simulate(5, prior=True)
