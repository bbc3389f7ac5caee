"""MultivariateGaussian's PyMC model, against its closed forms."""

import runpy
from pathlib import Path

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bayesnb as bnb
from tests.families.test_multivariate_gaussian import (
    PRIOR,
    SCALE,
    both_models,
    data,
    log_likelihood,
    model,
)

QUICK = {"sampler": {"chains": 2, "draws": 400, "tune": 200}, "random_state": 0}


def points(pymc_model):
    start, rng = pymc_model.initial_point(), np.random.default_rng(0)
    return [{k: v + rng.normal(size=v.shape) / 2 for k, v in start.items()} for _ in range(3)]


def evaluate(pymc_model, outputs):
    outputs = pymc_model.replace_rvs_by_values(outputs)
    options = {"mode": "FAST_COMPILE", "on_unused_input": "ignore"}
    return pymc_model.compile_fn(outputs, inputs=pymc_model.value_vars, **options)


@both_models
def test_the_declared_prior_is_the_inverse_wishart(kind):
    declared = model(kind, PRIOR).fit(*data()).to_pymc()
    draws = pm.draw(declared["covariance"], 2000, random_seed=0, mode="FAST_COMPILE")[:, 1]
    theirs = stats.invwishart(PRIOR.nu, SCALE).rvs(20_000, random_state=0)
    for i, j in zip(*np.tril_indices(3), strict=True):
        assert stats.ks_2samp(draws[:, i, j], theirs[:, i, j]).pvalue > 1e-3


@both_models
@pytest.mark.parametrize(("missing", "weighted"), [(0, False), (0, True), (0.2, True)])
def test_rows_and_statistics_give_scipys_likelihood(kind, missing, weighted):
    X, y = data(rows=24, missing=missing)
    weights = 1 + np.arange(24) % 4 * weighted
    fitted = model(kind, PRIOR).fit(X, y, weights)
    of_rows = fitted.to_pymc(X, y, weights if weighted else None)
    for declared in [of_rows] if missing else [of_rows, fitted.to_pymc()]:
        named = declared.named_vars
        term = declared.logp([named["x"]]) if "x" in named else named["likelihood"]
        run = evaluate(declared, [declared["mu"], declared["covariance"], term])
        for mu, covariance, found in map(run, points(declared)):
            terms = [
                w * stats.multivariate_normal.logpdf(x[at], mu[k, at], covariance[k][at][:, at])
                for x, k, w, at in zip(X, y, weights, ~np.isnan(X), strict=True)
                if at.any()
            ]
            assert found == pytest.approx(sum(terms))


@pytest.mark.parametrize(
    ("kind", "method", "prior"),
    [
        ("separate", "mle", PRIOR),
        ("separate", "map", PRIOR),
        ("shared", "mle", "flat"),
        ("shared", "map", PRIOR),
        ("shared", "map", "flat"),
    ],
)
def test_the_optimiser_finds_the_closed_form(kind, method, prior):
    X, y = data(missing=0.05)
    found = model(kind, prior, method=method, engine="pymc").fit(X, y)
    exact = model(kind, prior, method=method).fit(X, y)
    np.testing.assert_allclose(log_likelihood(found, X), log_likelihood(exact, X), atol=1e-4)


@pytest.mark.parametrize(("kind", "prior"), [("pooled", None), ("shared", "flat")])
def test_nuts_finds_the_closed_form(kind, prior, tmp_path):
    X, y = data(columns=2)
    found, exact = (
        model(kind, prior, engine="pymc", **QUICK).fit(X, y),
        model(kind, prior).fit(X, y),
    )
    found.save(tmp_path / "model")
    found = bnb.load(tmp_path / "model")
    np.testing.assert_allclose(found.predict_proba(X), exact.predict_proba(X), atol=0.05)
    # PyMC takes a learned prior as known.
    ours, theirs = found.summary(), model(kind, exact.prior_).fit(X, y).summary()
    assert ((ours["mean"] - theirs["mean"]).abs() < 0.3 * theirs["sd"]).all()
    np.testing.assert_allclose(ours["sd"], theirs["sd"], rtol=0.35)


def test_arviz_gets_the_matrices_and_the_rows_likelihood():
    X, y = data()
    fitted = model().fit(X, y)
    found = fitted.to_arviz(X, y, draws=10, joint=True, random_state=0)
    names = ("mu", "covariance", "class_probability")
    mu, covariance, p = (found.posterior[name][1, 3].to_numpy() for name in names)
    expected = [
        stats.multivariate_normal.logpdf(x, mu[k], covariance[k]) + np.log(p[k])
        for x, k in zip(X, y, strict=True)
    ]
    np.testing.assert_allclose(found.log_likelihood["x"][1, 3], expected)
    some = fitted.to_arviz(draws=10, features=[0, 2]).posterior["covariance"]
    assert some["feature"].values.tolist() == some["other_feature"].values.tolist() == [0, 2]


def test_the_textbook_file_is_the_librarys_family():
    X, y = data(rows=30, columns=2)
    path = Path(__file__).parents[2] / "models" / "multivariate_gaussian.py"
    written = bnb.NaiveBayes(bnb.Custom(runpy.run_path(path)["model"]), **QUICK).fit(X, y)
    library = model(prior=bnb.NormalInverseWishart(X.mean(axis=0), 0.1, 4, X.var(axis=0))).fit(X, y)
    np.testing.assert_allclose(written.predict_proba(X), library.predict_proba(X), atol=0.05)
    ours, theirs = (
        each.to_pymc(X, y).compile_logp(mode="FAST_COMPILE") for each in (written, library)
    )
    for point in points(library.to_pymc()):
        renamed = {name.removeprefix("covariance_"): value for name, value in point.items()}
        assert ours(renamed) == pytest.approx(theirs(point))
