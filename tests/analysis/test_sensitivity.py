"""The log prior, power-scaling, and the predictive checks."""

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import integrate, special, stats

import bayesnb as bnb
from bayesnb import Prior
from tests.families.table import CASES, every_family

FEW = {"chains": 2, "draws": 100, "tune": 200}


def last(data, group="posterior"):
    return {name: v.to_numpy()[-1, -1] for name, v in data[group].data_vars.items()}


@every_family
def test_the_log_prior_is_that_of_scipy(case):
    X, y = case.data()
    model = bnb.NaiveBayes(case.given(), class_prior=bnb.Dirichlet(3)).fit(X, y)
    for data in model.to_arviz(draws=3), model.to_arviz(X, y, draws=3):
        at = last(data)
        expected = {"class_probability": stats.dirichlet([3] * 3).logpdf(at["class_probability"])}
        if "mu" in at:
            expected["mu"] = stats.norm(1, (at["variance"] / 0.5) ** 0.5).logpdf(at["mu"])
            expected["variance"] = stats.invgamma(2, scale=3).logpdf(at["variance"])
        elif "rate" in at:
            expected["rate"] = stats.gamma(2, scale=2).logpdf(at["rate"])
        elif isinstance(case.family, bnb.Nonparametric):
            p = at["p"].reshape(-1, 5).T  # five bins split as 01|234, 0|1, 2|34 and 3|4
            above = [p[2:].sum(0), p[1] / p[:2].sum(0), p[3:].sum(0) / p[2:].sum(0)]
            expected["p"] = stats.beta(2, 1.5).logpdf([*above, p[4] / p[3:].sum(0)])
        elif isinstance(case.prior, bnb.Beta):
            expected["p"] = stats.beta(2, 1.5).logpdf(at["p"])
        else:
            expected["p"] = stats.dirichlet([1.5] * 3).logpdf(at["p"].reshape(-1, 3).T)
        assert last(data, "log_prior") == pytest.approx({k: v.sum() for k, v in expected.items()})


@pytest.mark.parametrize(("covariance", "matrices"), [("separate", 3), ("shared", 1)])
def test_the_log_prior_of_covariances(covariance, matrices):
    family = bnb.MultivariateGaussian(bnb.NormalInverseWishart(1, 0.5, 6, 2), covariance)
    data = bnb.NaiveBayes(family).fit(*CASES[0].data()).to_arviz(draws=3)
    at, found = last(data), last(data, "log_prior")
    pairs = zip(at["mu"], at["covariance"], strict=True)
    of_mu = sum(stats.multivariate_normal([1] * 3, c / 0.5).logpdf(mu) for mu, c in pairs)
    of_matrices = sum(map(stats.invwishart(6, 2 * np.eye(3)).logpdf, at["covariance"][:matrices]))
    assert (found["mu"], found["covariance"]) == pytest.approx((of_mu, of_matrices))


@pytest.mark.filterwarnings("ignore::bayesnb.inference.ConvergenceWarning")
def test_the_log_prior_of_sampled_variables_has_no_jacobian():
    def counts(data):
        rate = pm.HalfNormal("rate", 5, dims=("label", "feature"))
        pm.Potential("penalty", -rate.sum())
        return pm.Poisson.dist(rate[data.label])

    X, y = CASES[2].data()
    levels = bnb.Categorical(Prior("Dirichlet", a=Prior("Gamma", alpha=4, beta=2)))
    model = bnb.NaiveBayes({(0, 1): levels, 2: bnb.Custom(counts)}, sampler=FEW, random_state=0)
    data = model.fit(X, y).to_arviz()
    at, found = last(data), last(data, "log_prior")
    a, p, rate = at["categorical_p_a"], at["categorical_p"], at["custom_rate"]
    assert found == pytest.approx(
        {
            "categorical_p_a": stats.gamma(4, scale=0.5).logpdf(a),
            "categorical_p_0": stats.dirichlet([a] * 3).logpdf(p[:, :3].T).sum(),
            "categorical_p_1": stats.dirichlet([a] * 3).logpdf(p[:, 3:].T).sum(),
            "custom_rate": stats.halfnorm(scale=5).logpdf(rate).sum(),
            "custom_penalty": -rate.sum(),
            "class_probability": np.log(2),
        }
    )


def sensitivity(posterior_at):
    """The measure of Kallioinen and others (2024), between exact posteriors at nearby powers."""
    x = np.linspace(*posterior_at(1).ppf([1e-4, 1 - 1e-4]), 2000)

    def distance(p, q):
        divergence = special.rel_entr(p, (p + q) / 2) + special.rel_entr(q, (p + q) / 2)
        return np.sqrt(integrate.trapezoid(divergence) / np.log(2) / integrate.trapezoid(p + q))

    base, both = posterior_at(1), [posterior_at(power) for power in (1 / 1.01, 1.01)]
    sides = [(distance(base.cdf(x), q.cdf(x)), distance(base.sf(x), q.sf(x))) for q in both]
    return sum(map(max, sides)) / (2 * np.log2(1.01))


def test_power_scaling_finds_a_prior_that_conflicts_with_the_rows():
    X, y = np.array([[9], [11], [10], [10], [2], [3], [2], [1]]), np.arange(8) // 4
    model = bnb.PoissonNB(prior=bnb.Gamma(8, 4), random_state=0).fit(X, y)
    data = model.to_arviz(X, y, draws=2500, joint=True)
    # Class 0 has 40 events in 4 rows. A power multiplies what each part adds to the Gamma.
    exact = {
        "prior": lambda t: stats.gamma(7 * t + 1 + 40, scale=1 / (4 * t + 4)),
        "likelihood": lambda t: stats.gamma(8 + 40 * t, scale=1 / (4 + 4 * t)),
    }
    for part, posterior_at in exact.items():
        found = az.psense(data, group=part)["rate"].to_numpy()[0, 0]
        assert found == pytest.approx(sensitivity(posterior_at), rel=0.1)
    found = az.psense(model.to_arviz(X, y, draws=2500), group="prior")["rate"].to_numpy()[0, 0]
    assert found == pytest.approx(sensitivity(exact["prior"]), rel=0.1)


@pytest.mark.parametrize(
    "model", [bnb.BernoulliNB(prior=bnb.Beta(1, 1)), bnb.PoissonNB(prior="flat")]
)
def test_a_flat_prior_has_no_influence(model):
    data = model.fit(*CASES[1].data()).to_arviz(draws=100, random_state=0)
    assert az.psense(data, group="prior").to_dataarray().max() < 1e-3


def test_a_log_prior_is_never_that_of_only_some_words():
    model = bnb.NaiveBayes(bnb.Text()).fit(["red hat", "blue hat"], [0, 1])
    assert not hasattr(model.to_arviz(draws=2, features="hat"), "log_prior")


def test_predictive_checks_follow_the_negative_binomial():
    y = np.arange(20) % 2
    X = pd.DataFrame({"visits": np.arange(20) % 4, "sky": list("abcab") * 4})
    features = {"visits": bnb.Poisson(bnb.Gamma(6, 2)), "sky": bnb.Categorical(bnb.Dirichlet(1))}
    data = bnb.NaiveBayes(features, random_state=0).fit(X, y).to_arviz(X, y, draws=250)
    # Class 0 has 10 visits in 10 rows.
    for group, shape, rate in ("prior", 6, 2), ("posterior", 6 + 10, 2 + 10):
        visits = data[f"{group}_predictive"]["poisson_x"].to_numpy()[:, :, y == 0].ravel()
        expected = stats.nbinom(shape, rate / (rate + 1)).pmf(range(5))
        np.testing.assert_allclose(np.bincount(visits)[:5] / len(visits), expected, atol=0.025)
