"""The files in models/, and through them `Custom`."""

import pickle
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats

import bayesnb as bnb
from bayesnb.inference import NoModeError
from bayesnb.inference.backend import compiling
from tests.families.table import CASES

QUICK = {"chains": 2, "draws": 500}
CASE = {type(case.family).__name__.lower(): case for case in CASES}


def custom(name):
    return bnb.Custom(runpy.run_path(Path(__file__).parents[2] / "models" / f"{name}.py")["model"])


def library_family(name, X):
    return {
        "gaussian": bnb.Gaussian(bnb.NormalInverseGamma(np.nanmean(X, 0), 0.1, 2, np.nanvar(X, 0))),
        "bernoulli": bnb.Bernoulli(bnb.Beta(2, 2)),
        "categorical": bnb.Categorical(bnb.Dirichlet(2)),
        "multinomial": bnb.Multinomial(bnb.Dirichlet(2)),
        "poisson": bnb.Poisson(bnb.Gamma(2, 0.5)),
    }[name]


@pytest.mark.parametrize("name", ["gaussian", "bernoulli", "categorical", "multinomial", "poisson"])
def test_a_textbook_file_is_the_librarys_family(name):
    X, y = CASE[name].data(columns=2)
    written = bnb.NaiveBayes(custom(name), method="map").fit(X, y)
    library = bnb.NaiveBayes(library_family(name, X), method="map").fit(X, y)
    np.testing.assert_allclose(written.predict_proba(X), library.predict_proba(X), atol=1e-5)

    models, rng = (
        (written.to_pymc(X, y), library.to_pymc(X, y), library.to_pymc()),
        np.random.default_rng(0),
    )
    densities = [model.compile_logp(mode="FAST_COMPILE") for model in models]
    start, gaps = models[0].initial_point(), []
    for _ in range(4):
        point = {key: value + rng.normal(size=value.shape) for key, value in start.items()}
        gaps.append(np.diff([density(point) for density in densities]))
    np.testing.assert_allclose(np.ptp(gaps, axis=0), 0, atol=1e-7)
    np.testing.assert_allclose(gaps[0][0], 0, atol=1e-7)


def test_gaps_weights_and_batches_reach_a_custom_likelihood():
    X, y = CASE["poisson"].data(columns=2, missing=0.2)
    weights = np.arange(len(y)) % 4 / 2
    model = bnb.NaiveBayes(custom("poisson"), method="map")
    first = y != 0
    for rows in first, ~first:
        model.partial_fit(X[rows], y[rows], sample_weight=weights[rows])
    exact = bnb.PoissonNB(prior=bnb.Gamma(2, 0.5), method="map").fit(X, y, weights)
    np.testing.assert_allclose(model.predict_proba(X), exact.predict_proba(X), atol=1e-5)


def test_a_custom_posterior_predicts_as_the_closed_form(monkeypatch):
    X, y = CASE["poisson"].data(columns=2, missing=0.1)
    model = bnb.NaiveBayes(custom("poisson"), sampler=QUICK, random_state=0).fit(X, y)
    exact = bnb.PoissonNB(prior=bnb.Gamma(2, 0.5)).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X), exact.predict_proba(X), atol=0.02)
    np.testing.assert_allclose(
        model.summary().astype(float), exact.summary().astype(float), rtol=0.1
    )
    data = model.to_arviz(X, y, draws=20, joint=True)
    rate, p = (data.posterior[name][0, 0].to_numpy() for name in ("rate", "class_probability"))
    expected = np.nansum(stats.poisson.logpmf(X, rate[y]), axis=1) + np.log(p[y])
    np.testing.assert_allclose(data.log_likelihood["x"][0, 0], expected)
    assert model.diagnose(X, y).ok
    monkeypatch.delattr(compiling, "compile_graph")  # another fold compiles nothing
    assert model.fit(X[7:], y[7:]).predict_proba(X).shape == (len(X), 3)


def test_strings_are_levels_and_an_unseen_one_is_left_out():
    frame = pd.DataFrame(
        {"sky": list("aabcabcc"), "km/h": ["x", "y", None, "y", "x", "x", "x", "y"]}
    )
    y, query = [0, 1] * 4, pd.DataFrame({"sky": ["c", "new"], "km/h": ["x", "y"]})
    model = bnb.NaiveBayes(custom("categorical"), method="map").fit(frame, y)
    exact = bnb.CategoricalNB(prior=bnb.Dirichlet(2), method="map").fit(frame, y)
    np.testing.assert_allclose(model.predict_proba(query), exact.predict_proba(query), atol=1e-6)
    assert set(model.simulate(100, random_state=0)[0]["sky"]) == set("abc")


def test_heavy_tails_ignore_an_outlier():
    X, y = CASE["gaussian"].data(rows=90, columns=2)
    clean = X[y == 0, 0].mean()
    X[0, 0] = 60
    model = bnb.NaiveBayes(custom("robust_gaussian"), method="map").fit(X, y)
    assert model.fitted_.blocks[0].posterior.estimate("map")["mu"][0, 0] == pytest.approx(
        clean, abs=0.4
    )
    X[y == 1, 1] = 3
    with pytest.raises(NoModeError, match="MLE"):
        model.set_params(method="mle").fit(X, y)


def test_a_hierarchy_pulls_a_small_class_towards_the_others():
    y = np.repeat([0, 1, 2, 3], [30, 30, 30, 1])
    X = np.random.default_rng(0).normal(size=(len(y), 2))
    X[-1] = 2.5
    model = bnb.NaiveBayes(custom("hierarchical_gaussian"), method="map").fit(X, y)
    assert (model.fitted_.blocks[0].posterior.estimate("map")["mu"][3] < 1).all()


def test_zero_inflation_is_recovered():
    rng, y = np.random.default_rng(0), np.arange(2000) % 2
    X = rng.poisson(6, (2000, 2)) * (rng.random((2000, 2)) < np.array([[0.3], [0.8]])[y])
    model = bnb.NaiveBayes(custom("zero_inflated_poisson"), method="map").fit(X, y)
    found = model.fitted_.blocks[0].posterior.estimate("map")
    np.testing.assert_allclose(found["psi"], [[0.3, 0.3], [0.8, 0.8]], atol=0.05)
    np.testing.assert_allclose(found["rate"], 6, atol=0.5)
    zeros = (model.simulate(2000, random_state=0)[0] == 0).mean()
    assert zeros == pytest.approx(1 - (0.3 + 0.8) / 2, abs=0.04)


def poisson(data):
    rate = pm.Gamma("rate", alpha=2, beta=0.5, dims=("label", "feature"))
    return pm.Poisson.dist(rate[data.label])


def test_custom_sits_beside_other_families_and_is_saved(tmp_path):
    X, y = CASE["poisson"].data()
    model = bnb.NaiveBayes({(0, 1): bnb.Custom(poisson)}, method="map").fit(X, y)
    assert {"custom_rate", "custom_x", "gaussian_mu"} <= set(model.to_pymc(X, y).named_vars)
    model.save(tmp_path / "model")
    for copy in (
        pickle.loads(pickle.dumps(model)),
        bnb.load(tmp_path / "model", functions=[poisson]),
    ):
        np.testing.assert_array_equal(copy.predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize(
    ("function", "cell", "message"),
    [
        (lambda data: None, 1, "must return the distribution"),
        (lambda data: pm.Normal.dist(pm.Normal("mu", dims=("label", "feature"))), 1, "data.label"),
        (lambda data: pm.Normal.dist(pm.Poisson("k", 3)), 1, "continuous"),
        (poisson, 1.5, "Column 1 holds 1.5 in row 4.*whole numbers"),
        (poisson, -2, "Column 1 holds -2 in row 4.*probability zero"),
        (poisson, np.inf, "Column 1 holds inf in row 4"),
    ],
)
def test_what_custom_cannot_take_is_refused(function, cell, message):
    X, y = CASE["poisson"].data(columns=2)
    X[4, 1] = cell
    with pytest.raises(ValueError, match=message):
        bnb.NaiveBayes(bnb.Custom(function), method="map").fit(X, y)


def test_the_polya_tree_is_the_librarys_family():
    X, y = CASE["lognormal"].data(rows=90, columns=2)
    eighths = stats.norm.ppf(np.arange(1, 8) / 8)
    cuts = {j: x.mean() + x.std() * eighths for j, x in enumerate(X.T)}
    written = bnb.NaiveBayes(custom("polya_tree"), method="map").fit(X, y)
    library = bnb.NaiveBayes(bnb.Nonparametric(bnb.Beta(2, 2), cuts), method="map").fit(X, y)
    np.testing.assert_allclose(written.predict_proba(X), library.predict_proba(X), atol=1e-5)
    rows, labels = written.simulate(20_000, random_state=0)
    shares = np.bincount(np.searchsorted(cuts[0], rows[labels == 0, 0])) / (labels == 0).sum()
    np.testing.assert_allclose(shares, library.tables()[0].loc[0], atol=0.02)


def test_the_tree_augmented_model_is_the_librarys_parents():
    rng, y = np.random.default_rng(0), np.arange(150) % 2
    X = np.cumsum(rng.random((150, 3)) < 0.2 + 0.4 * y[:, None], axis=1) % [2, 3, 3]
    written = bnb.NaiveBayes(custom("tree_augmented"), method="map").fit(X, y)
    dice = bnb.Categorical(bnb.Dirichlet(2))
    library = bnb.NaiveBayes(dice, parents={1: 0, 2: 1}, method="map").fit(X, y)
    np.testing.assert_allclose(
        written.predict_joint_log_proba(X), library.predict_joint_log_proba(X), atol=1e-4
    )
    rows, labels = written.simulate(20_000, random_state=0)
    last = rows[(labels == 1) & (rows[:, 1] == 1), 2].astype(int)
    expected = library.tables()["2 | 1=1"].loc[1]
    np.testing.assert_allclose(np.bincount(last) / len(last), expected, atol=0.03)


def test_a_likelihood_that_reads_the_rows_total_sees_whole_rows():
    def rates(data):
        share = pm.Gamma("share", 2, 1, dims=("label", "feature"))
        return pm.Poisson.dist(share[data.label] * data.total[:, None])

    X = np.array([[1, 1], [1, 5], [2, 1], [1, 8]])
    model = bnb.NaiveBayes(bnb.Custom(rates), method="mle").fit(X, [0] * 4)
    (block,) = model.fitted_.blocks
    np.testing.assert_allclose(block.estimate()["share"], [[0.25, 0.75]], rtol=1e-5)
