"""Priors that have no closed form."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import bayesnb as bnb
from bayesnb import Prior
from bayesnb.inference import ConvergenceWarning, NoModeError
from bayesnb.inference.backend import compiling
from tests.families.table import CASES

QUICK = {"chains": 2, "draws": 500}
HEAVY = {"mu": Prior("StudentT", nu=3, mu=0, sigma=2), "sigma": Prior("HalfNormal", sigma=3)}
X, y = CASES[0].data(missing=0.1)


def hierarchy(**options):
    centre, spread = Prior("Normal", mu=0, sigma=2), Prior("HalfNormal", sigma=1)
    return HEAVY | {"mu": Prior("Normal", mu=centre, sigma=spread, **options)}


def log_posterior(mu, sigma, x):
    likelihood = sum(stats.norm.logpdf(value, mu, sigma) for value in x[~np.isnan(x)])
    return likelihood + stats.t.logpdf(mu, 3, 0, 2) + stats.halfnorm.logpdf(sigma, 0, 3)


@pytest.fixture(scope="module")
def sampled():
    return bnb.GaussianNB(prior=HEAVY, random_state=0).fit(X, y)


def test_map_is_the_mode_in_the_declared_parameters():
    model = bnb.GaussianNB(prior=HEAVY, method="map").fit(X, y)
    best = optimize.minimize(
        lambda v: -log_posterior(*v, X[y == 1, 2]), [1, 1], method="Nelder-Mead", tol=1e-10
    ).x
    np.testing.assert_allclose([model.theta_[1, 2], model.var_[1, 2] ** 0.5], best, rtol=1e-6)


def test_the_predictive_is_the_integral_for_each_column(sampled):
    mu, sigma = np.meshgrid(np.linspace(-5, 8, 200), np.linspace(0.05, 8, 200))
    query, expected = [0.5, 2.0, np.nan], sampled.class_log_prior_
    for k in range(3):
        for j in range(2):
            weights = special.softmax(log_posterior(mu, sigma, X[y == k, j]))
            expected[k] += np.log((weights * stats.norm.pdf(query[j], mu, sigma)).sum())
    np.testing.assert_allclose(sampled.predict_joint_log_proba([query])[0], expected, atol=0.05)


def test_the_parts_of_a_block_add_up(sampled):
    fitted = sampled.fitted_
    parts, scores = fitted.blocks[0].parts(), np.tile(fitted.log_prior, (len(X), 1))
    for part, view in zip(parts, fitted.views(sampled.read_table(X), parts), strict=True):
        part.score(view, scores)
    assert len(parts) == 3
    np.testing.assert_allclose(scores, sampled.predict_joint_log_proba(X))


def test_a_summary_has_all_three_fits(sampled):
    summary = sampled.summary()
    assert summary.loc[("mu", 1, 2), "mle"] == pytest.approx(np.nanmean(X[y == 1, 2]))
    np.testing.assert_allclose(summary.loc["mu", "mean"], sampled.theta_.ravel())
    mode = sampled.with_params(method="map").var_.ravel()
    np.testing.assert_allclose(summary.loc["sigma", "map"] ** 2, mode)


def test_a_sampled_model_predicts_without_pymc(sampled, tmp_path):
    (tmp_path / "model").write_bytes(pickle.dumps(sampled))
    script = (
        "import pickle, sys; model = pickle.load(open(sys.argv[1], 'rb'));"
        "print(model.predict_proba([[1, 2, 3]])[0, 0]); assert 'pytensor' not in sys.modules"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path / "model"])
    assert float(printed) == pytest.approx(sampled.predict_proba([[1, 2, 3]])[0, 0])


def test_a_saved_model_keeps_its_draws(sampled, tmp_path):
    sampled.save(tmp_path / "model")
    loaded = bnb.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict_proba(X), sampled.predict_proba(X))
    np.testing.assert_array_equal(*(m.to_arviz().posterior["sigma"] for m in (loaded, sampled)))


def test_only_the_columns_that_need_pymc_go_to_it():
    features = {(0, 1, 2): bnb.Gaussian(HEAVY), 3: bnb.Gaussian()}
    wide = np.column_stack([X, np.arange(len(X))])
    model = bnb.NaiveBayes(features, method="map").fit(wide, y)
    assert [block.posterior.exact is None for block in model.fitted_.blocks] == [True, False]
    with pytest.raises(ValueError, match="no closed form"):
        bnb.NaiveBayes(features, engine="exact").fit(wide, y)


def test_batches_and_the_prior_as_used_reproduce_the_fit():
    whole = bnb.GaussianNB(prior=HEAVY, method="map").fit(X, y)
    streamed = bnb.GaussianNB(prior=whole.prior_, method="map")
    streamed.partial_fit(X[:20], y[:20]).partial_fit(X[20:], y[20:])
    np.testing.assert_allclose(streamed.predict_proba(X), whole.predict_proba(X), atol=1e-6)


def test_other_rows_compile_nothing(monkeypatch):
    first = bnb.GaussianNB(prior=HEAVY, method="map").fit(X, y)
    monkeypatch.delattr(compiling, "compile_graph")
    second = bnb.GaussianNB(prior=HEAVY, method="map").fit(X[5:] + 1, y[5:])
    assert (second.theta_ > first.theta_).all()


def test_a_prior_with_a_corner_has_its_mode_there():
    prior = {
        "mu": Prior("Laplace", mu=0, b=0.2),
        "variance": Prior("InverseGamma", alpha=3, beta=2),
    }
    rows = np.tile([[-1.0, 4.0], [1.2, 4.4]], (6, 1))
    model = bnb.GaussianNB(prior=prior, method="map").fit(rows, np.zeros(12, int))
    variance = model.var_[0, 1]
    np.testing.assert_allclose(model.theta_[0], [0, 4.2 - variance / 12 / 0.2], atol=1e-3)


def test_the_mle_ignores_a_bounded_prior():
    counts = [[8], [10], [1], [2]]
    model = bnb.PoissonNB(prior=Prior("Uniform", lower=0, upper=3), method="mle")
    np.testing.assert_allclose(model.fit(counts, [0, 0, 1, 1]).rate_, [[9], [1.5]])
    np.testing.assert_allclose(model.with_params(method="map").rate_, [[3], [1.5]], rtol=1e-5)


def test_each_class_may_have_its_own_prior():
    prior = {"a": Prior("Gamma", alpha=3, beta=1), "b": bnb.Gamma(5, 2)}
    model = bnb.PoissonNB(prior=prior, method="map").fit([[8], [10], [1], [2]], list("aabb"))
    np.testing.assert_allclose(model.rate_, [[20 / 3], [7 / 4]], rtol=1e-6)


def test_levels_take_a_hierarchical_dirichlet():
    frame = pd.DataFrame({"sky": list("aabcabcc"), "km/h": list("xyxyxxxy")})
    prior = Prior("Dirichlet", a=Prior("LogNormal", mu=1, sigma=0.01, dims="feature"))
    model = bnb.CategoricalNB(prior=prior, sampler=QUICK, random_state=0).fit(frame, [0, 1] * 4)
    exact = bnb.CategoricalNB(prior=bnb.Dirichlet(np.e)).fit(frame, [0, 1] * 4)
    np.testing.assert_allclose(model.predict_proba(frame), exact.predict_proba(frame), atol=0.03)
    assert model.summary().loc[("p_a", "", "km/h=x"), "mean"] == pytest.approx(np.e, abs=0.01)


def test_a_centred_hierarchy_has_no_map():
    alike = np.random.default_rng(0).normal(size=(40, 3)) / 10 + np.arange(40)[:, None] // 3 % 2
    with pytest.raises(NoModeError, match=r"mu_sigma.*non-centred"):
        bnb.GaussianNB(prior=hierarchy(), method="map").fit(alike, y)
    with pytest.warns(ConvergenceWarning, match="local mode"):
        apart = bnb.GaussianNB(prior=hierarchy(), method="map").fit(alike + 5 * y[:, None], y)
    assert "mode" in set(apart.diagnose(alike + 5 * y[:, None], y).table["check"])


def test_a_density_without_bound_at_an_edge_has_no_map():
    model = bnb.PoissonNB(prior=Prior("Gamma", alpha=0.5, beta=1), method="map")
    with pytest.raises(NoModeError, match="keeps rising along rate"):
        model.fit([[0], [0], [1], [2]], [0, 0, 1, 1])


def test_a_run_that_did_not_converge_warns_and_is_diagnosed():
    sampler = {"draws": 30, "tune": 20, "chains": 4, "target_accept": 0.3}
    noise = np.random.default_rng(0).normal(size=X.shape)
    with pytest.warns(ConvergenceWarning, match="did not converge"):
        model = bnb.GaussianNB(prior=hierarchy(), sampler=sampler, random_state=0).fit(noise, y)
    assert {"rhat", "ess", "divergences"} <= set(model.diagnose(noise, y).table["check"])


@pytest.mark.parametrize(
    ("family", "message"),
    [
        (bnb.Gaussian(HEAVY | {"mu": Prior("Studentt", nu=3)}), "no PyMC distribution.*'StudentT'"),
        (bnb.Gaussian(HEAVY | {"mu": Prior("StudentT")}), "does not accept.*nu"),
        (bnb.Gaussian(HEAVY | {"mu": Prior("Normal", sd=1)}), "does not accept.*sd"),
        (bnb.Gaussian(HEAVY | {"mu": Prior("Normal", mu=[1, 2])}), "each of the 3 features"),
        (bnb.Gaussian(HEAVY | {"mu": Prior("Normal", dims="class")}), "must be among"),
        (bnb.Gaussian(HEAVY | {"mu": Prior("Normal", sigma=-1)}), "sigma > 0"),
        (bnb.Gaussian(HEAVY | {"mu": Prior("Poisson", mu=1)}), "continuous"),
        (
            bnb.Gaussian(HEAVY | {"mu": Prior("Normal", sigma=Prior("Normal"))}),
            "mu_sigma.*positive",
        ),
        (bnb.Gaussian(HEAVY | {"sigma": Prior("Normal")}), "sigma, which must be positive"),
        (bnb.Gaussian(HEAVY | {"scale": Prior("HalfNormal")}), "the key 'scale'"),
        (bnb.Gaussian({"mu": Prior("Normal")}), "exactly one of.*sigma"),
        (bnb.Gaussian(Prior("Normal")), "Give each a Prior"),
        (bnb.Poisson(Prior("Uniform", lower=-1, upper=1)), "must be positive"),
        (bnb.Bernoulli(Prior("HalfNormal")), "between 0 and 1"),
        (bnb.Multinomial(Prior("Beta", alpha=1, beta=1)), "sum to 1"),
    ],
)
def test_a_wrong_prior_is_refused_at_fit(family, message):
    with pytest.raises(ValueError, match=message):
        bnb.NaiveBayes(family, method="map").fit(*CASES[4].data())


def test_wrong_sampler_options_are_refused():
    with pytest.raises(ValueError, match="draws must be a whole number of 4 or more"):
        bnb.GaussianNB(prior=HEAVY, sampler={"draws": 0}).fit(X, y)
    with pytest.raises(ValueError, match="fewer draws"):
        bnb.GaussianNB(prior=HEAVY, sampler={"draws": 10**8}).fit(X, y)
