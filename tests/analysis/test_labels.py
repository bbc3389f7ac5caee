"""What `to_arviz` says about the labels given the rows, and how it lays out gaps."""

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayesnb as bnb
from tests.families.table import CASES, every_family

# Rows that a model is sure of have a high Pareto k, which does not move the estimate.
pytestmark = pytest.mark.filterwarnings("ignore:Estimated shape parameter of Pareto")


def exported(X, y, features=None, **options):
    return bnb.NaiveBayes(features, random_state=0).fit(X, y).to_arviz(X, y, **options)


def elpd(data):
    return az.loo(data).elpd


def exact_elpd(model, X, y):
    return np.log(model.loo_predict_proba(X, y)[range(len(y)), y]).sum()


@pytest.mark.parametrize("exponent", [1.0, 0.5])
def test_the_log_likelihood_is_that_of_the_label_given_the_row(exponent):
    X, y = CASES[0].data(missing=0.1)
    model = bnb.GaussianNB(calibrate=exponent, random_state=0).fit(X, y)
    data = model.to_arviz(X[1:], y[1:], draws=100)
    mu, variance, p = (
        data.posterior[k][3, 70].to_numpy() for k in ("mu", "variance", "class_probability")
    )
    logs = np.nansum(stats.norm.logpdf(X[1:, None], mu, variance**0.5), axis=2)
    expected = special.log_softmax(exponent * logs + np.log(p), axis=1)[range(len(logs)), y[1:]]
    np.testing.assert_allclose(data.log_likelihood["y"][3, 70], expected, atol=1e-9)


@every_family
def test_arviz_estimates_the_exact_leave_one_out_score(case):
    X, y = case.data(rows=90, missing=0.1)
    model = bnb.NaiveBayes(case.given(), random_state=0).fit(X, y)
    data = model.to_arviz(X, y)
    assert data.log_likelihood.attrs["kind"] == "conditional"  # so ArviZ found it by itself
    assert elpd(data) == pytest.approx(exact_elpd(model, X, y), abs=0.7)


@pytest.mark.parametrize("calibrate", [False, 0.5, "temperature", True])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"features": bnb.Nonparametric()},
        {"features": bnb.MultivariateGaussian()},
        {"features": bnb.MultivariateGaussian(covariance="shared")},
        {"parents": {1: 0}},
    ],
    ids=str,
)
def test_arviz_agrees_under_learned_priors_parents_and_calibration(options, calibrate):
    X, y = CASES[0].data(rows=60)
    model = bnb.NaiveBayes(**options, calibrate=calibrate, random_state=0).fit(X, y)
    assert elpd(model.to_arviz(X, y, draws=500)) == pytest.approx(exact_elpd(model, X, y), abs=1)


@pytest.mark.parametrize("method", ["posterior", "map"])
def test_words_that_one_row_has_do_not_predict_that_row(method):
    y = np.arange(40) % 2
    texts = [f"dear a{i} b{i} c{i}" for i in range(40)]
    model = bnb.NaiveBayes(bnb.Text(bnb.Dirichlet(1)), class_prior="uniform", method=method)
    data = model.fit(texts, y).to_arviz(texts, y, draws=100, random_state=0)
    # Without a row, 118 words are left. "dear" is 19 of its class's 76, and 20 of the other's 80.
    own, other = (19 + 1) / (76 + 118), (20 + 1) / (80 + 118)
    assert elpd(data) == pytest.approx(40 * np.log(own / (own + other)))
    assert data.log_likelihood.attrs["kind"] == "exact leave-one-out"


def test_other_rows_with_the_same_labels_keep_their_own_likelihood():
    (X, y), (others, _) = CASES[0].data(), CASES[0].data(seed=1)
    data = bnb.GaussianNB(calibrate=0.2).fit(X, y).to_arviz(others, y, draws=100)
    assert data.log_likelihood.attrs["kind"] == "conditional"


def test_the_better_classifier_wins_a_comparison():
    X, y = bnb.datasets.load("wine")
    runs = {"ash": exported(X[["ash"]], y, draws=250), "all": exported(X, y, draws=250)}
    assert az.compare(runs).index[0] == "all"


def test_the_unit_does_not_change_the_score():
    X, y = bnb.datasets.load("iris")
    cm, mm = (elpd(exported(X * unit, y, bnb.Gaussian(), draws=100)) for unit in (1, 10))
    assert cm == pytest.approx(mm, abs=1e-4)


def test_arviz_takes_rows_that_are_certain_under_every_draw():
    y = np.arange(40) % 2
    X = np.random.default_rng(0).normal(1000 * y)[:, None]
    prior = bnb.NormalInverseGamma(500, 1e-9, 2, 1)
    assert elpd(exported(X, y, bnb.Gaussian(prior), draws=100)) == pytest.approx(0, abs=1e-6)


def test_columns_that_are_not_shown_still_predict_the_label():
    y = np.arange(100) % 2
    X = pd.DataFrame({"size": np.random.default_rng(0).normal(30 * y), "sky": list("aabb") * 25})
    data = bnb.NaiveBayes(random_state=0).fit(X, y).to_arviz(X, y, draws=10, features="sky")
    assert data.log_likelihood["y"].min() > -1e-6
    assert (data.posterior_predictive["y"] == data.observed_data["y"]).all()


def test_labels_are_drawn_with_the_probabilities_of_their_rows():
    tables = {"child": {0: 0.8, 1: 0.2}}
    model = bnb.from_tables(tables, {0: 0.5, 1: 0.5})
    data = model.to_arviz(pd.DataFrame({"child": [True, False]}), [0, 0], random_state=0)
    for group in data.posterior_predictive, data.prior_predictive:
        np.testing.assert_allclose(group["y"].mean(["chain", "draw"]), [0.2, 0.8], atol=0.07)


def test_calibration_does_not_hide_that_each_row_predicts_itself():
    y = np.arange(100) % 2
    X = np.random.default_rng(0).normal(size=(100, 200))
    prior = bnb.NormalInverseGamma(0, 0.01, 2, 1)
    data = bnb.GaussianNB(prior=prior, calibrate=0.2).fit(X, y).to_arviz(X, y, draws=50)
    assert elpd(data) < 100 * np.log(0.5)  # noise does no better than a coin


@pytest.fixture
def counts_with_a_gap():
    y = np.arange(60) % 2
    counts = np.random.default_rng(0).poisson(np.column_stack([2 + 3 * y, 40 + y]))
    X = pd.DataFrame(counts, columns=["visits", "calls"], dtype=float)
    X.loc[3, "visits"] = np.nan
    return X, exported(X, y, bnb.Poisson(), draws=20)


def test_counts_with_a_gap_stay_whole_numbers(counts_with_a_gap):
    X, data = counts_with_a_gap
    visits = data.observed_data["x"].sel(feature="visits")
    np.testing.assert_array_equal(visits, X["visits"].dropna())
    np.testing.assert_array_equal(visits["cell_row"], X["visits"].dropna().index)
    replicates = data.posterior_predictive["x"]
    assert visits.dtype.kind == replicates.dtype.kind == "i"
    assert replicates.sel(feature="calls").mean() == pytest.approx(X["calls"].mean(), abs=1)
    az.plot_ppc_rootogram(data, var_names=["x"], coords={"feature": "visits"})
    assert plt.get_fignums()
    plt.close("all")


def test_the_groups_come_back_from_netcdf(counts_with_a_gap, tmp_path):
    _, data = counts_with_a_gap
    data.to_netcdf(str(tmp_path / "draws.nc"))
    loaded = az.from_netcdf(str(tmp_path / "draws.nc"))
    for group, name in ("posterior", "rate"), ("log_likelihood", "y"), ("observed_data", "x"):
        np.testing.assert_array_equal(loaded[group][name], data[group][name])
