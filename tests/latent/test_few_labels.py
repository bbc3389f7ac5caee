"""Learning from labelled and unlabelled rows together."""

from itertools import product

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse, special, stats

import bayesnb as bnb
from tests.families.table import CASES, Case, every_family, every_method

WISHART = bnb.NormalInverseWishart(1, 0.5, 6, 4)
MORE_CASES = [
    Case(bnb.MultivariateGaussian(covariance=kind), WISHART, CASES[0].cells)
    for kind in ("separate", "shared")
]
every_conjugate = pytest.mark.parametrize("case", CASES + MORE_CASES, ids=lambda c: str(c.family))
QUICK = {"draws": 20, "chains": 1}


def hide(y, after):
    return np.where(np.arange(len(y)) < after, y, None)


@every_conjugate
@pytest.mark.parametrize("options", [{"method": "mle"}, {"method": "map", "calibrate": 0.4}])
def test_the_objective_never_falls_and_stops_at_a_fixed_point(case, options):
    X, y = case.data(rows=90, missing=0 if case in MORE_CASES else 0.1)
    model = bnb.NaiveBayes(case.given(), unlabelled=0.5, **options).fit(X, hide(y, 30))
    assert len(model.objective_) > 2 and (np.diff(model.objective_) >= 0).all()
    # Fitting each hidden row once in every class, with its membership, changes nothing.
    plain = bnb.NaiveBayes(case.given(), method=options["method"])
    joint = model.predict_joint_log_proba(X[30:])
    joint += (options.get("calibrate", 1) - 1) * model.class_log_prior_
    weights = np.r_[np.ones(30), 0.5 * special.softmax(joint, axis=1).T.ravel()]
    plain.fit(np.vstack([X[:30], *[X[30:]] * 3]), np.r_[y[:30], np.repeat(range(3), 60)], weights)
    assert_allclose(model.class_count_, plain.class_count_, rtol=1e-3)
    for ours, theirs in zip(model.tables().values(), plain.tables().values(), strict=True):
        assert_allclose(ours, theirs, rtol=2e-3, atol=1e-4)


def test_map_is_the_maximum_that_an_optimiser_finds():
    rng = np.random.default_rng(0)
    x, y = rng.poisson(np.tile([2, 7], 30)), np.arange(60) % 2

    def objective(point):
        rates, share = np.exp(point[:2]), special.expit(point[2])
        joint = stats.poisson(rates).logpmf(x[:, None]) + np.log([share, 1 - share])
        rows = joint[range(6), y[:6]].sum() + 0.3 * special.logsumexp(joint[6:], axis=1).sum()
        return rows + stats.gamma(3, scale=2).logpdf(rates).sum()

    best = optimize.minimize(lambda point: -objective(point), [0, 2, 0])
    model = bnb.PoissonNB(prior=bnb.Gamma(3, 0.5), method="map", unlabelled=0.3)
    model.fit(x[:, None], hide(y, 6))
    assert_allclose(model.rate_[:, 0], np.exp(best.x[:2]), rtol=1e-4)
    assert model.objective_[-1] == pytest.approx(-best.fun)


@every_family
@every_method
def test_with_every_label_it_is_fit(case, method):
    X, y = case.data()
    model = bnb.NaiveBayes(case.family, method=method)
    expected = model.fit(X, y).predict_joint_log_proba(X)
    found = model.set_params(unlabelled="learn").fit(X, y).predict_joint_log_proba(X)
    assert np.array_equal(found, expected)


def over_all_completions(model, X, y, n_known, query):
    """The exact predictive and class shares, from every way to label the other rows."""
    evidence, joints, shares = [], [], []
    for labels in product(range(2), repeat=len(y) - n_known):
        model.fit(X, np.r_[y[:n_known], labels])
        evidence.append(model.log_evidence())
        joints.append(np.exp(model.predict_joint_log_proba(query)))
        shares.append(model.class_prior_)
    weights = special.softmax(evidence)
    return np.log(np.tensordot(weights, joints, 1)), weights @ shares


@every_conjugate
def test_the_posterior_sums_the_labels_out(case):
    X, y = case.data(rows=13, columns=2, classes=2)
    family = case.given()
    family = family.with_levels([0, 1, 2]) if isinstance(family, bnb.Categorical) else family
    joint, shares = over_all_completions(bnb.NaiveBayes(family), X[:10], y[:10], 4, X[10:])
    model = bnb.NaiveBayes(family, unlabelled=1, sampler={"draws": 750, "tune": 50}, random_state=0)
    model.fit(X[:10], hide(y[:10], 4))
    assert_allclose(model.class_prior_, shares, atol=0.02)
    assert_allclose(np.exp(model.predict_joint_log_proba(X[10:])), np.exp(joint), rtol=0.15)


def test_gibbs_agrees_with_nuts():
    rng, y = np.random.default_rng(1), np.arange(80) % 2
    X = pd.DataFrame({"x": rng.normal(1.5 * y), "flag": rng.binomial(1, 0.3 + 0.4 * y)})
    X.loc[::9, "x"] = np.nan
    features = {"x": CASES[0].given(), "flag": CASES[2].given()}
    model = bnb.NaiveBayes(features, unlabelled=0.5, sampler={"draws": 1500}, random_state=0)
    gibbs = model.fit(X, hide(y, 16)).to_arviz(X, hide(y, 16)).posterior
    with model.to_pymc(X, hide(y, 16)):
        nuts = pm.sample(1500, tune=500, chains=2, cores=1, random_seed=0, progressbar=False)
    pairs = []
    for draws in gibbs, nuts.posterior:
        names = "class_probability", "gaussian_mu", "gaussian_variance", "categorical_p"
        flat = [draws[name].to_numpy().reshape(-1, draws[name][0, 0].size) for name in names]
        pairs.append(np.hstack(flat))
    ours, theirs = pairs
    assert_allclose((ours.mean(axis=0) - theirs.mean(axis=0)) / theirs.std(axis=0), 0, atol=0.2)
    assert_allclose(ours.std(axis=0), theirs.std(axis=0), rtol=0.2)
    # A class's share and its mean move together, through the labels alone.
    assert np.corrcoef(ours.T)[0, 2] == pytest.approx(np.corrcoef(theirs.T)[0, 2], abs=0.12)


@every_conjugate
def test_the_pymc_model_is_the_mean_of_the_labelled_ones(case):
    X, y = case.data(rows=9, classes=2, missing=0.15)
    model = bnb.NaiveBayes(case.given(), unlabelled="learn")

    def density(labels):
        built = model.to_pymc(X, labels)
        rng = np.random.default_rng(0)
        start = sorted(built.initial_point().items())
        point = {name: value + rng.normal(0, 0.3, value.shape) for name, value in start}
        return built.compile_fn(built.logp(), mode="FAST_COMPILE")(point)

    expected = special.logsumexp([density([*y[:8], label]) for label in (0, 1)])
    if isinstance(case.family, bnb.Multinomial):  # less the multinomial coefficients
        counts = np.nan_to_num(X)
        expected -= (
            special.gammaln(counts.sum(axis=1) + 1).sum() - special.gammaln(counts + 1).sum()
        )
    assert density(hide(y, 8)) == pytest.approx(expected)


@pytest.mark.parametrize("method", ["mle", "map"])
def test_expected_counts_never_pass_for_a_posterior(method):
    X, y = CASES[0].data()
    model = bnb.NaiveBayes(method=method, unlabelled=1).fit(X, hide(y, 12))
    summary = model.summary()
    assert summary[method].notna().all()
    assert summary.drop(columns=[method, "boundary"]).isna().all(axis=None)
    for call in (
        model.to_arviz,
        model.to_pymc,
        model.log_evidence,
        lambda: model.with_params(method="posterior"),
        lambda: model.with_params(class_prior="uniform").to_arviz(),
        lambda: model.loo_predict_proba(X, y),
        lambda: model.predict_interval(X),
        lambda: model.partial_fit(X, y),
        lambda: bnb.NaiveBayes(method=method).fit(X, y).merge(model),
    ):
        with pytest.raises(ValueError, match=r"expected|label|point estimate"):
            call()


def test_the_posterior_is_wider_than_expected_counts_would_make_it():
    rng, y = np.random.default_rng(0), np.arange(400) % 2
    X = rng.normal(y)[:, None]  # the classes overlap, so the labels are mostly unknown
    model = bnb.GaussianNB(unlabelled=1, random_state=0, sampler={"draws": 1000})
    sd = model.fit(X, hide(y, 40)).summary().loc["class_probability", "sd"].iloc[0]
    assert 2 * (0.25 / 400) ** 0.5 < sd < 1.2 * (0.25 / 40) ** 0.5


def test_rows_get_weight_where_the_model_is_right_and_none_where_it_is_wrong():
    rng, y = np.random.default_rng(0), np.arange(600) % 2
    X = rng.normal(0.5 * y[:, None], size=(600, 40))
    model = bnb.GaussianNB(method="map", unlabelled="learn").fit(X, hide(y, 16))
    assert model.unlabelled_weight_ > 0
    assert model.score(X, y) > bnb.GaussianNB().fit(X[:16], y[:16]).score(X, y) + 0.05
    assert f"weight {model.unlabelled_weight_:.3g}" in str(model.describe())

    X = np.c_[rng.normal(3 * y), rng.normal(size=(600, 8)) + 6 * rng.integers(2, size=(600, 1))]
    assert model.fit(X, hide(y, 30)).unlabelled_weight_ < 1 and model.score(X, y) > 0.85
    assert model.set_params(unlabelled=1).fit(X, hide(y, 30)).score(X, y) < 0.6


def test_twenty_newsgroups_gain_ten_points(data_file):
    X, test = (
        sparse.load_npz(data_file(f"large/20news_{p}_counts.npz")) for p in ("train", "test")
    )
    labels = np.load(data_file("large/20news_labels.npz"))
    known = pd.Series(labels["train"]).groupby(labels["train"]).cumcount().to_numpy() < 15
    y = np.where(known, labels["train"], None)
    scores = [
        bnb.MultinomialNB(method="map", unlabelled=how).fit(X, y).score(test, labels["test"])
        for how in ("skip", "learn")
    ]
    assert scores[1] > scores[0] + 0.1


@pytest.mark.parametrize("event", ["counts", "presence", "bernoulli"])
@every_method
def test_words_that_only_unlabelled_texts_have_become_evidence(event, method):
    texts = ["win money", "lunch today", *["win money prize", "lunch today soup", None] * 5]
    family = bnb.Text(event=event, length="sqrt")
    model = bnb.NaiveBayes(family, method=method, unlabelled="learn", sampler=QUICK, random_state=0)
    model.fit(texts, ["spam", "ham", *[None] * 15])
    assert model.predict(["win money prize", "lunch today soup"]).tolist() == ["spam", "ham"]
    assert model.tables()["text"].loc[["spam", "ham"], "prize"].diff().iloc[1] < -0.1
    assert_allclose(model.predict_proba([None])[0], model.class_prior_, atol=1e-9)


@every_method
def test_a_mixed_table_is_saved_explained_and_simulated(method, tmp_path):
    X, y = bnb.datasets.load("iris")
    X = X.assign(skewed=np.exp(X.iloc[:, 2]), same=1.0, wide=np.where(X.iloc[:, 1] > 3, "y", None))
    model = bnb.NaiveBayes(method=method, unlabelled=0.5, sampler=QUICK, random_state=0)
    model.fit(X, y.where(y.index % 10 == 0)).save(tmp_path / "m.bnb")
    loaded = bnb.load(tmp_path / "m.bnb")
    assert np.array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert loaded.score(X, y) > 0.85 and loaded.unlabelled_weight_ == 0.5
    explanation = loaded.explain(X[50:60])
    assert_allclose(explanation.weights.sum(axis=1), explanation.predictions["log_odds"])
    assert loaded.simulate(3)[0].shape == (3, 7) and len(loaded.feature_relevance()) == 6
    assert len(loaded.diagnose(X, y.where(y.index % 2 == 0)).table.columns) == 5


@pytest.mark.parametrize("how", ["learn", "skip"])
@pytest.mark.parametrize("mark", [-1, -1.0, "-1"])
def test_minus_one_is_a_class_only_if_it_is_declared(how, mark):
    kind, X = type(mark), [[0.0], [1], [5], [6], [9], [8]]
    y = [kind(0), kind(0), kind(1), kind(1), mark, mark]
    with pytest.raises(ValueError, match="scikit-learn's mark"):
        bnb.NaiveBayes(unlabelled=how).fit(X, y)
    model = bnb.NaiveBayes(unlabelled=how).fit(X, y, classes=set(y))
    assert model.class_count_.tolist() == [2, 2, 2]


def test_skipped_rows_are_as_if_absent():
    X, y = CASES[0].data()
    expected, hidden = bnb.GaussianNB().fit(X[:20], y[:20]), hide(y, 20).astype(float)
    whole, batched = (
        bnb.GaussianNB(unlabelled="skip").fit(X, hidden),
        bnb.GaussianNB(unlabelled="skip"),
    )
    for rows in slice(15), slice(15, 30), slice(30, 40):
        batched.partial_fit(X[rows], hidden[rows])
    assert whole.classes_.dtype.kind == "i"
    for model in whole, batched, bnb.GaussianNB(unlabelled=0).fit(X, hidden):
        assert_allclose(model.predict_proba(X), expected.predict_proba(X))
    assert_allclose(
        whole.loo_predict_proba(X, hidden)[:20], expected.loo_predict_proba(X[:20], y[:20])
    )


@pytest.mark.parametrize(
    ("options", "known", "message"),
    [
        ({"unlabelled": "error"}, 9, 'unlabelled="skip" or "learn"'),
        ({"unlabelled": 2}, 9, "a weight from 0 to 1"),
        ({}, 0, "use LatentClass"),
        ({"calibrate": True}, 9, "Fix the exponent"),
        ({"parents": {1: 0}}, 9, "takes no parents"),
        ({"engine": "pymc"}, 9, "needs closed forms"),
    ],
)
def test_what_cannot_be_learned_is_refused(options, known, message):
    X, y = CASES[0].data()
    with pytest.raises(ValueError, match=message):
        bnb.NaiveBayes(**{"unlabelled": "learn"} | options).fit(X, hide(y, known))
