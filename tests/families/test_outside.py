"""A family from outside the package gets every feature, with no edit anywhere else."""

import matplotlib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import bayesnb as bnb
from tests.families.outside import Geometric, Stars

matplotlib.use("Agg")

rng = np.random.default_rng(0)
y = np.repeat(["a", "b"], 60)
is_b = y == "b"
X = pd.DataFrame(
    {
        "tries": rng.geometric(np.where(is_b, 0.2, 0.7)),
        "noise": rng.geometric(0.5, len(y)),
        "rating": rng.binomial(2, np.where(is_b, 0.7, 0.3)),
        "other": rng.binomial(2, 0.5, len(y)),
    }
)
FEATURES = {("tries", "noise"): Geometric(), ("rating", "other"): Stars()}

#: Under the uniform priors: Beta(1 + rows, 1 + failures), and Dirichlet(1 + counts), by class.
ALPHA, BETA = np.array([61, 61]), 1 + (X["tries"] - 1).groupby(y).sum().to_numpy()
CONCENTRATION = 1 + pd.crosstab(y, X["rating"]).to_numpy()


@pytest.fixture(scope="module")
def model():
    return bnb.NaiveBayes(FEATURES, random_state=0).fit(X, y)


def test_it_predicts_by_its_own_closed_forms(model):
    row = {"tries": 4, "noise": None, "rating": 2, "other": None}
    joint = stats.betanbinom.pmf(3, 1, ALPHA, BETA) * CONCENTRATION[:, 2] / 63
    assert_allclose(model.predict_proba(row)[0], joint / joint.sum())
    mle = model.with_params(method="mle").tables()["tries"]["p"]
    assert_allclose(mle, 1 / X["tries"].groupby(y).mean())


def test_it_streams_merges_and_saves(model, tmp_path):
    first, second = (bnb.NaiveBayes(FEATURES).fit(X[y == k], y[y == k]) for k in "ab")
    merged = first.merge(second)
    first.partial_fit(X[is_b], y[is_b]).save(tmp_path / "model.bnb")
    for other in merged, first, bnb.load(tmp_path / "model.bnb"):
        assert_allclose(other.predict_proba(X), model.predict_proba(X))


def test_it_is_explained(model):
    explanation = model.explain(X[:1], target="b", reference="a", prob=0.9)
    weights = explanation.evidence(0)
    of_a, of_b = stats.betanbinom.logpmf(X["tries"][0] - 1, 1, ALPHA, BETA)
    assert weights.loc["tries", "weight"] == pytest.approx(of_b - of_a)
    assert weights["weight"].sum() == pytest.approx(special.logit(model.predict_proba(X[:1])[0, 1]))
    assert (weights["lower"] < weights["weight"]).all()
    assert (weights["weight"] < weights["upper"]).all()
    assert_allclose(model.tables()["rating"], CONCENTRATION / 63)
    assert model.tables()["rating"].columns.tolist() == ["share[0]", "share[1]", "share[2]"]


def test_its_columns_are_ranked(model):
    relevance = model.feature_relevance()
    assert (relevance.loc[["tries", "rating"], "probability"] > 0.99).all()
    assert (relevance.loc[["noise", "other"], "probability"] < 0.5).all()
    shares = CONCENTRATION / 63
    bits = special.rel_entr(shares, shares.mean(axis=0)).sum() / 2 / np.log(2)
    assert relevance.loc["rating", "information_gain"] == pytest.approx(bits, abs=0.01)


def test_it_is_plotted(model):
    curve = bnb.plots.densities(model, X, y, "tries").lines[0].get_ydata()
    assert_allclose(curve, stats.betanbinom.pmf(np.arange(len(curve)), 1, ALPHA[0], BETA[0]))
    lines = bnb.plots.prior_posterior(model, "tries", "a").lines
    x, density = next(line for line in lines if line.get_label() == "posterior").get_data()
    assert_allclose(density, stats.beta.pdf(x, ALPHA[0], BETA[0]))
    regions = bnb.plots.decision_regions(model, X, y, ["tries", "noise"], prob=None)
    assert regions.get_xlabel() == "tries"


def test_it_is_summarised_with_its_own_dimensions(model):
    summary = model.summary()
    assert summary.loc[("p", "a", "tries"), "sd"] == pytest.approx(stats.beta.std(61, BETA[0]))
    two_stars = stats.beta(CONCENTRATION[1, 2], 63 - CONCENTRATION[1, 2])
    assert summary.loc[("share", "b", "rating, 2"), "lower"] == pytest.approx(two_stars.ppf(0.05))


def test_it_reaches_arviz_and_pymc(model):
    data = model.to_arviz(X, y, draws=500)
    shares = data["posterior"]["stars_share"].sel(stars_feature="rating")
    assert shares.dims == ("chain", "draw", "class_label", "stars_stars")
    assert_allclose(shares.mean(("chain", "draw")), CONCENTRATION / 63, atol=0.01)
    assert data["log_likelihood"]["y"].shape == (4, 500, len(y))
    by_row, from_statistics = model.to_pymc(X, y), model.to_pymc()
    point = by_row.initial_point()
    ours, theirs = (m.compile_logp(mode="FAST_COMPILE")(point) for m in (by_row, from_statistics))
    assert ours == pytest.approx(theirs)


def test_pymc_finds_the_same_mode(model):
    optimised = bnb.NaiveBayes(FEATURES, method="map", engine="pymc").fit(X, y)
    exact = model.with_params(method="map")
    assert_allclose(optimised.predict_proba(X), exact.predict_proba(X), atol=1e-5)


def test_it_is_doubted_simulated_and_diagnosed(model):
    doubt = model.predict_uncertainty(X[:5])
    assert (doubt["used"] == 4).all()
    assert ((doubt["lower"] < doubt["probability"]) & (doubt["probability"] < doubt["upper"])).all()
    rows, labels = model.with_params(method="mle").simulate(20_000, random_state=0)
    assert_allclose(rows.groupby(labels).mean(), X.groupby(y).mean(), rtol=0.05)
    assert model.diagnose(X, y).ok  # the rows do come from these families


def test_what_it_lacks_is_refused_by_name(model):
    with pytest.raises(ValueError, match="Geometric has no closed form for leave-one-out"):
        model.loo_predict_proba(X, y)
