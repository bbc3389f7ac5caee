"""Columns with parents, against counts by hand, SciPy and refits."""

import pickle

import arviz as az
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from sklearn.base import clone
from sklearn.metrics import log_loss

import bayesnb as bnb

QUICK = {"chains": 2, "draws": 300, "tune": 300, "progressbar": False}
METHODS = ("mle", "map", "mean", "posterior")
FAMILIES = {
    "site": bnb.Categorical(),
    "bell": bnb.Gaussian(),
    "level": bnb.Categorical(),
    "shape": bnb.Nonparametric(cuts=[0.5, 1, 2, 4]),
    "count": bnb.Poisson(),
    "yes": bnb.Bernoulli(),
    "size": bnb.LogNormal(),
    "wait": bnb.Exponential(),
    "bin": bnb.Binned(bins=[0, 1.5]),
}
PARENTS = dict.fromkeys(["bell", "level", "count", "size", "bin"], "site")
PARENTS |= {"shape": "bell", "yes": "level", "wait": "bell"}


def mixed(n=150, seed=0, gaps=True):
    """A child in every family. The first rows lack their site, and the next their bell."""
    rng = np.random.default_rng(seed)
    y, site = rng.integers(2, size=n), rng.integers(3, size=n)
    X = pd.DataFrame(
        {
            "site": np.array(list("abc"), object)[site],
            "bell": rng.normal(2 * site + y),
            "level": np.array(list("uvw"))[(site + y * rng.integers(2, size=n)) % 3],
            "shape": rng.exponential(1 + site + y),
            "count": rng.poisson(1 + site + y),
            "yes": rng.random(n) < 0.3 + 0.1 * site + 0.2 * y,
            "size": rng.lognormal(site + y / 2),
            "wait": rng.exponential(1 + y / 2),
            "bin": rng.normal(site - y / 2),
        }
    )
    if gaps:
        X.loc[:5, "site"], X.loc[4:9, "bell"] = None, np.nan
    return X, y


def sites(n, n_sites, seed, effect=1.5):
    """Each site shifts x by its own amount, and the class shifts it equally in all."""
    rng = np.random.default_rng(seed)
    shifts, site, y = rng.normal(0, 2, n_sites), rng.integers(n_sites, size=n), np.arange(n) % 2
    x = rng.normal(shifts[site] + effect * y)
    return pd.DataFrame({"site": [f"s{each}" for each in site], "x": x}), y


def under_prior_of(model):
    features = {name: family.with_prior(model.prior_) for name, family in model.features_.items()}
    return clone(model).set_params(features=features, parents=model.parents_)


@pytest.fixture(scope="module")
def fitted():
    X, y = mixed()
    return bnb.NaiveBayes(FAMILIES, parents=PARENTS, random_state=0).fit(X, y), X, y


# The model.

SKY = {"sky": list("sssrrssrrr"), "wind": list("hhlhlhlhll")}
PLAY = [0] * 5 + [1] * 5


@pytest.mark.parametrize(
    ("method", "alpha", "joint"),
    [
        ("mle", None, [1 / 2 * 3 / 5 * 2 / 3, 1 / 2 * 2 / 5 * 1 / 2]),
        ("map", 1, [1 / 2 * 4 / 7 * 3 / 5, 1 / 2 * 3 / 7 * 2 / 4]),
        ("posterior", 1, [1 / 2 * 4 / 7 * 3 / 5, 1 / 2 * 3 / 7 * 2 / 4]),
    ],
)
def test_levels_are_counted_as_by_hand(method, alpha, joint):
    model = bnb.NaiveBayes(bnb.Categorical(alpha=alpha), parents={"wind": "sky"}, method=method)
    found = model.fit(SKY, PLAY).predict_joint_log_proba({"sky": "s", "wind": "h"})
    assert_allclose(np.exp(found), [joint])


@pytest.mark.parametrize("method", ["mle", "posterior"])
def test_each_site_has_its_own_gaussian(method):
    X, y = sites(90, 3, 0)
    features = {"x": bnb.Gaussian(bnb.NormalInverseGamma(0, 1, 2, 3)), "site": "drop"}
    model = bnb.NaiveBayes(features, parents={"x": "site"}, method=method, class_prior="uniform")
    found = model.fit(X, y).predict_joint_log_proba(X) - np.log(0.5)
    for (site, k), x in X["x"].groupby([X["site"], y]):
        n, rows = len(x), X["site"] == site
        beta = 3 + n * x.var(ddof=0) / 2 + n * x.mean() ** 2 / (2 * (n + 1))
        t = stats.t(4 + n, x.sum() / (n + 1), np.sqrt(beta * (n + 2) / (n + 1) / (2 + n / 2)))
        density = stats.norm(x.mean(), x.std(ddof=0)) if method == "mle" else t
        assert_allclose(found[rows, k], density.logpdf(X["x"][rows]))


def test_a_parent_of_numbers_is_cut_into_equal_strata():
    X, y = mixed(1000, gaps=False)
    model = bnb.NaiveBayes(FAMILIES, parents={"count": "bell"}, method="mle").fit(X, y)
    expected = X["count"].groupby([pd.qcut(X["bell"], 6), y], observed=True).mean().unstack()
    found = [table["rate"] for table in model.tables("count").values()]
    assert_allclose(found[:-1], expected, atol=0.08)  # a row at a cut may fall on either side
    assert_allclose(found[-1], X["count"].groupby(y).mean())


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.filterwarnings("ignore:.*impossible in every class")
def test_leave_one_out_is_refitting(method):
    X, y = mixed()
    model = bnb.NaiveBayes(FAMILIES, parents=PARENTS, method=method).fit(X, y)
    found, again = model.loo_predict_proba(X, y), under_prior_of(model)
    for i in 0, 5, 8, 20, 21, 22:
        rest = np.arange(len(y)) != i
        assert_allclose(found[i], again.fit(X[rest], y[rest]).predict_proba(X[i : i + 1])[0])


@pytest.mark.parametrize("calibrate", [False, True])
def test_the_evidence_is_the_chain_rule(calibrate):
    X, y = mixed(60, gaps=False)
    X.loc[50:, "site"] = None  # these rows come last, and count as the naive model scores them
    parents = {child: "site" for child in FAMILIES if child != "site"}
    model = bnb.NaiveBayes(FAMILIES, parents=parents).fit(X, y)
    again, naive = under_prior_of(model), under_prior_of(bnb.NaiveBayes(FAMILIES).fit(X, y))
    total = again.fit(X[:35], y[:35]).log_evidence()
    for i in range(35, 60):
        so_far = (again if i < 50 else naive).fit(X[:i], y[:i])
        total += so_far.predict_joint_log_proba(X[i : i + 1])[0, y[i]]
    assert model.set_params(calibrate=calibrate).fit(X, y).log_evidence() == pytest.approx(total)


def test_the_evidence_of_levels_by_hand():
    dice = bnb.Categorical(bnb.Dirichlet(1))
    model = bnb.NaiveBayes(dice, parents={"wind": "sky"}).fit(SKY, PLAY)
    counts = np.array([[5, 5], [3, 2], [2, 3], [2, 1], [1, 1], [1, 1], [1, 2]])
    assert model.log_evidence() == pytest.approx(special.betaln(*(counts.T + 1)).sum())


# Small sites.


@pytest.mark.parametrize(("family", "gain"), [(bnb.Gaussian, 0.05), (bnb.Nonparametric, 0.02)])
def test_small_sites_borrow_the_effect_of_the_class(family, gain):
    X, y = sites(4240, 40, 0)
    model = bnb.NaiveBayes({"x": family(), "site": "drop"}, parents={"x": "site"})
    loss = log_loss(y[240:], model.fit(X[:240], y[:240]).predict_proba(X[240:]))
    alone, x = np.full((len(y), 2), 0.5), X[["x"]]
    for rows in X.groupby("site").indices.values():
        if len(own := rows[rows < 240]) > 1:
            one = bnb.NaiveBayes(model.features_["x"], class_prior="uniform")
            alone[rows] = one.fit(x.iloc[own], y[own], classes=[0, 1]).predict_proba(x.iloc[rows])
    assert loss < log_loss(y[240:], alone[240:]) - gain


@pytest.mark.parametrize(
    ("family", "draw"),
    [
        (bnb.Bernoulli(), lambda rng, level: rng.random(len(level)) < special.expit(2 * level)),
        (bnb.Poisson(), lambda rng, level: rng.poisson(2 * np.exp(level))),
        (bnb.Exponential(), lambda rng, level: rng.exponential(np.exp(level))),
    ],
)
def test_flags_counts_and_waits_borrow_it_too_and_give_no_label_away(family, draw):
    rng, y = np.random.default_rng(0), np.arange(4400) % 2
    site, shifts = rng.integers(60, size=4400), rng.normal(0, 0.7, 60)
    model = bnb.NaiveBayes({"x": family, "site": "drop"}, parents={"x": "site"})
    X = pd.DataFrame({"site": site.astype(str), "x": draw(rng, shifts[site] + y - 0.5)})
    loss = log_loss(y[400:], model.fit(X[:400], y[:400]).predict_proba(X[400:]))
    alone = np.full((len(y), 2), 0.5)
    for rows in X.groupby("site").indices.values():
        if X["x"].iloc[own := rows[rows < 400]].nunique() > 1:
            one = bnb.NaiveBayes(family, class_prior="uniform")
            one.fit(X[["x"]].iloc[own], y[own], classes=[0, 1])
            alone[rows] = one.predict_proba(X[["x"]].iloc[rows])
    assert loss < log_loss(y[400:], alone[400:]) - 0.01
    noise = X[:400].assign(x=draw(rng, shifts[site[:400]]))
    left_out = model.fit(noise, y[:400]).loo_predict_proba(noise, y[:400])
    assert log_loss(y[:400], left_out) > np.log(2) - 0.01


@pytest.mark.parametrize("family", [bnb.Gaussian, bnb.Nonparametric])
def test_what_is_borrowed_does_not_give_labels_away(family):
    losses = []
    for seed in range(10):
        X, y = sites(240, 40, seed, effect=0)
        model = bnb.NaiveBayes({"x": family(), "site": "drop"}, parents={"x": "site"}).fit(X, y)
        losses.append(log_loss(y, model.loo_predict_proba(X, y)))
    assert np.mean(losses) > np.log(2) - 0.005


@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_the_prior_of_sites_ignores_units(unit):
    X, y = sites(120, 20, 0)
    scaled = X.assign(x=(X["x"] + 50) * unit)
    model = bnb.NaiveBayes({"x": bnb.Gaussian()}, parents={"x": "site"})
    expected = model.fit(X, y).predict_proba(X)
    assert_allclose(model.fit(scaled, y).predict_proba(scaled), expected)


@pytest.mark.parametrize(
    "family", [bnb.Gaussian, bnb.Nonparametric, bnb.Categorical, bnb.Poisson, bnb.Exponential]
)
@pytest.mark.parametrize("site", ["aaaaaa", "abcdef", "aabbcc", "aaabbb", "aaaaab"])
@pytest.mark.parametrize("x", [[1, 2, 3, 4, 5, 7], [1, 1, 2, 2, 2, 3], [1, 2, *[None] * 4]])
@pytest.mark.parametrize("y", [[0, 0, 0, 1, 1, 1], [0, 1, 0, 1, 0, 2], [0] * 6])
def test_tiny_tables_give_probabilities(family, site, x, y):
    X = {"site": list(site), "x": x}
    features = {"x": family(), "site": bnb.Categorical()}
    model = bnb.NaiveBayes(features, parents={"x": "site"}).fit(X, y)
    for proba in model.predict_proba(X), model.loo_predict_proba(X, y):
        assert (proba > 0).all()
        assert_allclose(proba.sum(axis=1), 1)


# The same model by other routes.


def test_batches_bring_new_sites_levels_and_classes():
    X, y = mixed()
    y[-30:] = -1
    whole = bnb.NaiveBayes(FAMILIES, parents=PARENTS).fit(X, y)
    first = ((X["site"] == "b") & (X["level"] == "v") & (y >= 0)).to_numpy()
    one, two = (
        bnb.NaiveBayes(FAMILIES, parents=whole.parents_).fit(X[rows], y[rows])
        for rows in (first, ~first)
    )
    for model in one.merge(two), two.merge(one), one.partial_fit(X[~first], y[~first]):
        assert_allclose(model.predict_proba(X), whole.predict_proba(X))


@pytest.mark.parametrize("numbers", [False, True])
def test_a_parent_or_child_may_be_blank_in_the_first_batch(numbers):
    X, y = sites(90, 3, 0)
    X["site"] = (X["site"] == "s0") * 2.5 if numbers else X["site"]
    for column in X:
        gappy = X.assign(**{column: X[column].astype(object).where(np.arange(90) >= 30, None)})
        model = bnb.NaiveBayes({"x": bnb.Gaussian()}, parents={"x": "site"})
        expected = clone(model).fit(gappy, y).predict_proba(X)
        model.partial_fit(gappy[:30], y[:30]).partial_fit(gappy[30:], y[30:])
        assert_allclose(model.predict_proba(X), expected)


def test_a_parent_that_is_blank_at_first_is_summed_out_like_any_other():
    X, y = sites(90, 3, 0)
    X["z"], X["x"] = X["x"] + y, (X["x"] > 0).astype(float).where(np.arange(90) >= 30)
    model = bnb.NaiveBayes(dict.fromkeys("xz", bnb.Gaussian()), parents={"x": "site", "z": "x"})
    rows = X.assign(x=np.nan)
    expected = clone(model).fit(X, y).predict_proba(rows)
    model.partial_fit(X[:30], y[:30]).partial_fit(X[30:], y[30:])
    assert_allclose(model.predict_proba(rows), expected)


def test_more_edges_keep_the_cuts_of_the_first(fitted):
    model, X, y = fitted
    more = bnb.NaiveBayes(FAMILIES, parents=model.parents_ | {"count": "bell"}).fit(X[:40], y[:40])
    assert more.parents_ == PARENTS | {"count": "bell"}
    assert more.parents_.cuts == model.parents_.cuts


def test_weights_are_repeated_rows(fitted):
    model, X, y = fitted
    weights = np.arange(len(y)) % 3
    rows, model = (
        np.arange(len(y)).repeat(weights),
        bnb.NaiveBayes(FAMILIES, parents=model.parents_),
    )
    expected = clone(model).fit(X.iloc[rows], y[rows]).predict_proba(X)
    assert_allclose(model.fit(X, y, weights).predict_proba(X), expected)


@pytest.mark.parametrize("calibrate", [False, True, "temperature", 0.5])
@pytest.mark.parametrize("parents", [PARENTS, "learn"])
def test_copies_predict_alike(parents, calibrate, tmp_path):
    X, y = mixed(400)
    model = bnb.NaiveBayes(FAMILIES, parents=parents, calibrate=calibrate, random_state=0).fit(X, y)
    given_back = under_prior_of(model).fit(X, y)
    assert model.parents_
    for each in model, given_back:
        each.save(tmp_path / "model")
        loaded = bnb.load(tmp_path / "model")
        refits = clone(loaded).fit(X, y), clone(each).fit(X, y)
        for copy in each, loaded, pickle.loads(pickle.dumps(each)), *refits:
            assert copy.parents_ == model.parents_
            assert_allclose(copy.predict_proba(X), model.predict_proba(X), atol=1e-6)


def test_parents_given_back_keep_their_cuts_through_a_file(fitted, tmp_path):
    model, X, y = fitted
    bnb.NaiveBayes(FAMILIES, parents=model.parents_).fit(X[:40], y[:40]).save(tmp_path / "model")
    assert (
        clone(bnb.load(tmp_path / "model")).fit(X[:40], y[:40]).parents_.cuts == model.parents_.cuts
    )


def test_arrays_dates_and_informative_gaps():
    X, y = mixed()
    X = X[["bell", "size"]].assign(day=pd.Timestamp("2020") + pd.to_timedelta(X["shape"], "D"))
    features = {"bell": bnb.Gaussian(missing="informative"), "size": bnb.LogNormal()}
    model = bnb.NaiveBayes(features | {"day": "drop"}, parents={"bell": "day", "size": "bell"})
    plain = bnb.NaiveBayes(
        {0: features["bell"], 1: features["size"], 2: "drop"}, parents={0: 2, 1: 0}
    )
    cells = np.column_stack([X["bell"], X["size"], X["day"].rank()])
    X.loc[::7, "bell"] = cells[::7, 0] = np.nan
    assert_allclose(model.fit(X, y).predict_proba(X), plain.fit(cells, y).predict_proba(cells))
    assert model.simulate(2000, random_state=0)[0]["bell"].isna().mean() == pytest.approx(
        0.18, abs=0.08
    )


# What a fitted model gives.


@pytest.mark.parametrize("calibrate", [False, True])
def test_simulated_children_follow_their_parents(calibrate):
    X, y = mixed(600, gaps=False)
    model = bnb.NaiveBayes(FAMILIES, parents=PARENTS, method="mean", calibrate=calibrate).fit(X, y)
    rows, labels = model.simulate(30_000, random_state=0)
    assert list(rows) == list(X)
    for child in "bell", "count", "yes":
        means = [
            t[child].groupby([t[PARENTS[child]], k]).mean() for t, k in ((rows, labels), (X, y))
        ]
        assert_allclose(*means, atol=0.04 if child == "yes" else 0.2)


@pytest.mark.parametrize("calibrate", [False, True])
def test_weights_of_evidence_add_up(calibrate):
    X, y = mixed()
    model = bnb.NaiveBayes(FAMILIES, parents=PARENTS, calibrate=calibrate).fit(X, y)
    explanation = model.explain(X[:12], target=1, reference=0)
    totals = [explanation.evidence(row)["weight"].sum() for row in range(12)]
    assert_allclose(totals, np.diff(model.predict_log_proba(X[:12]))[:, 0])


def test_intervals_are_those_of_the_strata_betas():
    features = {"wind": bnb.Categorical(bnb.Dirichlet(1)), "sky": "drop"}
    model = bnb.NaiveBayes(features, parents={"wind": "sky"}, class_prior="uniform").fit(SKY, PLAY)
    summary = model.summary(features="wind").xs("wind | sky=s=h", level="feature")
    assert_allclose(summary[["lower", "upper"]], stats.beta([[3], [2]], 2).ppf([0.05, 0.95]))
    a, b = np.random.default_rng(0).beta([3, 2], 2, (100_000, 2)).T
    found = model.predict_interval({"sky": "s", "wind": "h"}, draws=20_000, random_state=0)
    assert_allclose(found[0, 0], np.quantile(a / (a + b), [0.05, 0.95]), atol=0.05)


def test_relevance_is_of_each_column_alone(fitted):
    model, X, y = fitted
    expected = bnb.NaiveBayes(FAMILIES).fit(X, y).feature_relevance()
    pd.testing.assert_frame_equal(model.feature_relevance(), expected, atol=0.01)


def test_arviz_estimates_leave_one_out():
    X, y = mixed(300)
    X = X[["site", "bell", "count", "wait"]]
    model = bnb.NaiveBayes(parents={"bell": "site", "count": "site", "wait": "bell"})
    data = (
        model.set_params(features={c: FAMILIES[c] for c in X})
        .fit(X, y)
        .to_arviz(X, y, draws=500, chains=2, random_state=0)
    )
    loo, expected = az.loo(data), -log_loss(y, model.loo_predict_proba(X, y), normalize=False)
    assert (loo.elpd if hasattr(loo, "elpd") else loo.elpd_loo) == pytest.approx(expected, abs=1)


@pytest.mark.parametrize("family", [bnb.Gaussian(), bnb.Binned(bins=[0, 1])])
def test_the_pymc_model_of_rows_is_that_of_the_statistics(family):
    X, y = sites(60, 3, 0)
    X.loc[:5, "site"] = None
    model = bnb.NaiveBayes({"x": family}, parents={"x": "site"}).fit(X, y)
    models, rng = (model.to_pymc(X, y), model.to_pymc()), np.random.default_rng(0)
    densities = [each.compile_logp(mode="FAST_COMPILE") for each in models]
    start, gaps = models[0].initial_point(), []
    for _ in range(3):
        point = {key: value + rng.normal(size=value.shape) for key, value in start.items()}
        gaps.append(densities[0](point) - densities[1](point))
    assert np.ptp(gaps) < 1e-6


def test_pymc_finds_the_mode_of_the_closed_form():
    X, y = sites(80, 8, 0)
    model = bnb.NaiveBayes(
        {"x": bnb.Gaussian(), "site": "drop"}, parents={"x": "site"}, method="map"
    )
    expected = model.fit(X, y).predict_proba(X)
    assert_allclose(model.set_params(engine="pymc").fit(X, y).predict_proba(X), expected, atol=1e-4)


@pytest.mark.filterwarnings("ignore:NUTS did not converge")
def test_a_hierarchy_over_sites_pulls_them_together():
    rng, y = np.random.default_rng(0), np.arange(96) % 2
    X = pd.DataFrame({"site": np.repeat(list("abcdefghijkl"), 8), "x": rng.normal(2 * y)})
    centre = bnb.Prior("Normal", mu=0, sigma=5, dims="label")
    mu = bnb.Prior("Normal", mu=centre, sigma=bnb.Prior("HalfNormal", sigma=1), centered=False)
    family = bnb.Gaussian({"mu": mu, "sigma": bnb.Prior("LogNormal", mu=0, sigma=0.2)})
    model = bnb.NaiveBayes({"x": family}, parents={"x": "site"}, sampler=QUICK, random_state=0)
    found = model.fit(X, y).parameter_table("mu").iloc[:, :-1]
    raw = X["x"].groupby([y, X["site"]]).mean().unstack()
    assert (found.std(axis=1) < raw.std(axis=1) / 2).all()
    assert_allclose(found.mean(axis=1), raw.mean(axis=1), atol=0.1)
    assert model.score(X, y) > 0.8


def test_studies_score_the_model_with_its_parents():
    X, y = sites(200, 4, 0)
    model = bnb.NaiveBayes({"x": bnb.Gaussian(), "site": "drop"}, parents={"x": "site"})
    folds = [(np.arange(100), np.arange(100, 200))]
    expected = log_loss(y[100:], clone(model).fit(X[:100], y[:100]).predict_proba(X[100:]))
    compared = bnb.compare(model, X, y, cv=folds)
    assert compared.table.loc["posterior", "log_loss"] == pytest.approx(expected)
    swept = bnb.prior_sweep(model, X, y, [1], cv=folds, methods=["posterior"])
    assert swept.best["log_loss"] == pytest.approx(expected)
    curve = bnb.learning_curve(model, X, y, [100], folds).table.set_index("method")
    assert curve.loc["posterior", "log_loss"] == pytest.approx(expected)


@pytest.mark.parametrize("calibrate", [False, True])
def test_recovery_finds_the_parameters_of_each_site(calibrate):
    X, y = sites(200, 3, 0)
    model = bnb.NaiveBayes({"x": bnb.Gaussian()}, parents={"x": "site"})
    truth = clone(model).set_params(calibrate=calibrate).fit(X, y)
    found = bnb.recovery(model, truth, [3000], repeats=5, methods=["mle"]).by_feature
    found = found[(found["parameter"] == "mu") & found["feature"].str.contains("=")]
    assert len(found) == 6
    assert (found["rmse"] < 0.1).all()
    with pytest.raises(ValueError, match=r"parents=truth\.parents_"):
        bnb.recovery(bnb.NaiveBayes(), truth)


# Learning.


@pytest.mark.parametrize("numbers", [False, True])
def test_xor_is_learned(numbers):
    X = np.random.default_rng(0).normal(size=(1600, 6))
    y, X = (X[:, 1] > 0) ^ (X[:, 4] > 0), X if numbers else X > 0
    model = bnb.NaiveBayes(parents="learn").fit(X[:600], y[:600])
    assert {1, 4} in [set(edge) for edge in model.parents_.items()]
    assert model.score(X[600:], y[600:]) > (0.85 if numbers else 0.99)


def test_a_planted_edge_is_learned_and_stays_in_later_batches():
    X, y = sites(600, 4, 0)
    X[["a", "b", "c"]] = np.random.default_rng(1).normal(y[:, None] / 2, 1, (600, 3))
    model = bnb.NaiveBayes(parents="learn").partial_fit(X[:400], y[:400])
    parents = model.parents_
    assert {"x", "site"} in [set(edge) for edge in parents.items()]
    whole = bnb.NaiveBayes(model.features_, parents=parents).fit(X, y)
    assert_allclose(model.partial_fit(X[400:], y[400:]).predict_proba(X), whole.predict_proba(X))


def test_independent_columns_get_few_edges():
    rng, y = np.random.default_rng(0), np.arange(400) % 2
    tables = [rng.normal(y[:, None] / 3, 1, (400, 12)) for _ in range(10)]
    assert sum(len(bnb.NaiveBayes(parents="learn").fit(X, y).parents_) for X in tables) <= 12


# Bad input.


@pytest.mark.parametrize(
    ("parents", "message"),
    [
        ("auto", "parents must be None"),
        ([("bell", "site")], "parents must be None"),
        ({"bell": ["site", "level"]}, "one parent"),
        ({"bell": ("site", "level")}, "one parent"),
        ({"bell": {"site": 1}}, "one parent"),
        ({"bell": "bell"}, "circle"),
        ({"yes": "bell", "bell": "site", "site": "bell"}, "circle"),
        ({"bell": "sight"}, "sight"),
        ({"bel": "site"}, "'bel'"),
        ({"bell": None}, "None"),
        ({"note": "site"}, "'note' cannot have a parent"),
        ({"wait": "site"}, "'wait' cannot have a parent"),
        ({"bin": "site"}, "'bin' cannot have a parent"),
        ({"bell": "note"}, "'note' is text"),
        ({"bell": "code"}, "'code' has 1,100 levels"),
        ({"size": "site"}, "Rename it"),
    ],
)
def test_bad_parents_are_refused(parents, message):
    X, y = mixed(1100)
    X = X.assign(note="a few words", code=[f"c{i}" for i in X.index])
    X["size | site=a"] = X["size"]
    features = {"note": bnb.Text(), "wait": "drop", "bin": bnb.Binned(bins=3)}
    with pytest.raises(ValueError, match=message):
        bnb.NaiveBayes(features, parents=parents).fit(X, y)


def test_what_cannot_apply_is_refused(fitted):
    model, X, y = fitted
    other = bnb.NaiveBayes(FAMILIES, parents=PARENTS).fit(X[:50], y[:50])
    with pytest.raises(ValueError, match=r"parents=first\.parents_"):
        model.merge(other)
    with pytest.raises(ValueError, match="parents is not what it was"):
        other.set_params(parents=None).partial_fit(X, y)
    with pytest.raises(ValueError, match="cannot state a column that has a parent"):
        bnb.from_tables(model.tables())
    with pytest.raises(ValueError, match="'size' holds -1 in row 7"):
        model.predict(X.assign(size=X["size"].mask(X.index == 7, -1)))
    with pytest.raises(ValueError, match="no joint density"):
        clone(model).set_params(calibrate=True).fit(X, y).to_arviz(X, y, 5, 1, joint=True)
    with pytest.raises(ValueError, match="site"):
        model.predict(X.drop(columns="site"))


@pytest.mark.parametrize("first", [2**53, -(2**62), 1234567890123456789])
def test_a_child_of_long_whole_codes_is_the_child_of_their_spellings(first):
    y = np.arange(20) % 2
    X = pd.DataFrame({"code": first + y, "site": list("uuvv") * 5})
    model = bnb.NaiveBayes(bnb.Categorical(), parents={"code": "site"})
    spelled = X.assign(code=np.where(y, "b", "a"))
    expected = clone(model).fit(spelled, y).predict_proba(spelled)
    assert_allclose(model.fit(X, y).predict_proba(X), expected)
    assert_allclose(model.predict_proba(X[:1]), expected[:1])
    assert_allclose(
        model.loo_predict_proba(X, y), clone(model).fit(spelled, y).loo_predict_proba(spelled, y)
    )
