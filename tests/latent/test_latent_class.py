"""Classes found without any label."""

import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

import bayesnb as bnb
from tests.families.table import every_family, every_method

#: Agresti, Categorical Data Analysis (2002), table 13.1, as poLCA fits it.
PUBLISHED = {2: -317.2568, 3: -293.705, 4: -289.2858}


@pytest.fixture(scope="module")
def carcinoma(data_file):
    return pd.read_csv(data_file("carcinoma.csv"))


@pytest.mark.parametrize("seed", range(3))
def test_carcinoma_reaches_the_published_likelihoods(carcinoma, seed):
    table = bnb.LatentClass(random_state=seed).compare_n_classes(carcinoma, PUBLISHED)
    assert_allclose(table["log_likelihood"], list(PUBLISHED.values()), atol=1e-4)
    assert table["parameters"].tolist() == [15, 23, 31] and table["bic"].idxmin() == 3
    assert table.loc[3, "bic"] == pytest.approx(2 * 293.705 + 23 * np.log(118), abs=1e-3)


@pytest.mark.parametrize("family", [None, bnb.Bernoulli()])
def test_frequencies_and_seeds_leave_the_classes_in_one_order(carcinoma, family):
    model, counted = bnb.LatentClass(3, family, method="mle"), carcinoma.value_counts()
    expected = model.fit(carcinoma).predict_proba(carcinoma)
    assert_allclose(model.class_prior_, [0.4447, 0.3736, 0.1817], atol=1e-4)
    model.fit(counted.index.to_frame(index=False), sample_weight=counted)
    assert_allclose(model.predict_proba(carcinoma), expected, atol=1e-3)


@pytest.mark.parametrize(
    ("family", "covariance", "free"),
    [
        (bnb.Gaussian(), "diag", 26),
        (bnb.MultivariateGaussian(covariance="separate"), "full", 44),
        (bnb.MultivariateGaussian(covariance="shared"), "tied", 24),
    ],
)
def test_numbers_are_scikit_learns_gaussian_mixture(family, covariance, free):
    X, _ = bnb.datasets.load("iris")
    options = {"covariance_type": covariance, "tol": 1e-9, "max_iter": 2000, "reg_covar": 1e-9}
    start = "kmeans" if covariance == "tied" else "k-means++"  # with which it finds the best
    theirs = GaussianMixture(3, n_init=10, init_params=start, random_state=0, **options)
    lead = 1 if covariance == "full" else 0.01  # for which a few starts find a slightly higher hill
    model = bnb.LatentClass(features=family, random_state=0)
    line = model.compare_n_classes(X, [3]).loc[3]
    assert line["parameters"] == free
    assert -lead < line["bic"] - theirs.fit(X).bic(X) < 0.01


def test_an_impossible_answer_of_frequency_0_does_not_count():
    X, frequencies = np.array([[0, 0], [1, 0], [1, 1]]), [3, 1, 0]
    model = bnb.LatentClass(1, bnb.Bernoulli(), method="mle", n_init=1)
    line = model.compare_n_classes(X, [1], frequencies).loc[1]
    assert line["log_likelihood"] == pytest.approx(3 * np.log(3 / 4) + np.log(1 / 4))


@every_method
def test_a_mixed_table_with_gaps(method, tmp_path):
    rng = np.random.default_rng(0)
    z = rng.choice(3, 600, p=[0.5, 0.3, 0.2])
    X = pd.DataFrame(
        {
            "size": rng.normal(3 * z),
            "visits": rng.poisson(np.array([9, 1, 20])[z]),
            "colour": np.array(list("rgb"))[np.where(rng.random(600) < 0.8, z, 0)],
        }
    ).mask(rng.random((600, 3)) < 0.1)
    model = bnb.LatentClass(3, {"visits": bnb.Poisson()}, method=method, random_state=0)
    assert (model.fit_predict(X) == z).mean() > 0.93
    assert (np.diff(model.objective_) >= 0).all()
    model.save(tmp_path / "m.bnb")
    assert bnb.load(tmp_path / "m.bnb").score(X) == model.score(X)
    assert model.impute(X).notna().all(axis=None)


@every_family
def test_one_class_is_the_plain_fit(case):
    X, y = case.data(missing=0.1)
    expected = bnb.NaiveBayes(case.given()).fit(X, 0 * y).predict_joint_log_proba(X)[:, 0]
    model = bnb.LatentClass(1, case.given(), n_init=1, sampler={"draws": 4, "chains": 1})
    assert_allclose(model.fit(X).score_samples(X), expected)


def test_classes_do_not_swap_names_between_draws():
    # So few rows that a sampler crosses between the two labellings, which would blur both to 1/2.
    X = np.repeat([[1, 1, 1], [0, 0, 0]], [4, 3], axis=0)
    model = bnb.LatentClass(2, bnb.Bernoulli(bnb.Beta(1, 1)), random_state=0).fit(X)
    p = model.to_arviz().posterior["p"].mean(["draw", "feature"]).to_numpy()
    assert (p[:, 0] > 0.68).all() and (p[:, 1] < 0.36).all()


def test_priors_that_name_the_classes_keep_their_order():
    x = np.random.default_rng(0).poisson(np.repeat([2, 20], [10, 90]))[:, None]
    family = bnb.Poisson({0: bnb.Gamma(20, 10), 1: bnb.Gamma(200, 10)})
    model = bnb.LatentClass(2, family, random_state=0).fit(x)
    assert_allclose(model.class_prior_, [11 / 102, 91 / 102], atol=0.01)


def test_a_class_that_shrinks_to_a_point_does_not_win():
    rng = np.random.default_rng(0)
    z = np.arange(40) % 2
    x = np.round(rng.normal(6 * z))[:, None]
    found = bnb.LatentClass(2, bnb.Gaussian(), method="mle", n_init=60, random_state=0).fit_predict(
        x
    )
    assert adjusted_rand_score(z, found) == 1


def test_chains_that_disagree_are_reported():
    x = np.random.default_rng(0).normal(size=(2000, 1))
    with pytest.warns(bnb.inference.ConvergenceWarning, match="R-hat"):
        bnb.LatentClass(3, n_init=1, sampler={"draws": 5}, random_state=0).fit(x)


def test_a_long_fit_shows_progress(monkeypatch, capsys):
    clock = iter(range(10**6))
    monkeypatch.setattr("tqdm.std.time", lambda: next(clock))
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    bnb.LatentClass(method="map", n_init=1).fit(bnb.datasets.load("iris")[0])
    assert "Finding classes" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [({"n_classes": 0}, "n_classes"), ({"n_classes": 4}, "3 sample"), ({"n_init": 0}, "n_init")],
)
def test_impossible_numbers_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        bnb.LatentClass(**options).fit([[1], [2], [3]])
