"""Undeclared columns get families that fit them. Expected values follow from how rows are made."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

import bayesnb as bnb
from bayesnb.data.examples import Examples
from bayesnb.data.inputs import as_table
from bayesnb.model.plan import make_plan
from bayesnb.model.profile import Profile


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fit(X, y, **options):
    return bnb.NaiveBayes(**options).fit(X, y)


def kinds(model):
    return [type(family).__name__ for family in model.features_.values()]


def test_iris_and_normal_samples_keep_their_bells(rng):
    assert set(kinds(fit(*bnb.datasets.load("iris")))) == {"Gaussian"}
    for n in 20, 200, 20_000:
        y = np.arange(n) % 2
        chosen = kinds(fit(rng.normal(y[:, None], size=(n, 100)), y))
        assert chosen.count("Gaussian") >= 95


@pytest.mark.parametrize("n", [5000, 300_000])
def test_a_column_of_near_zeros_that_is_unrelated_to_the_label_says_nothing(rng, n):
    y, x = rng.random(n) < 0.05, np.where(rng.random(n) < 0.005, rng.lognormal(size=n), 0)
    model = fit({"x": x}, y)
    assert model.predict_proba({"x": 0})[0, 1] == pytest.approx(y.mean(), abs=0.002)
    assert model.feature_relevance().loc["x", "probability"] < 0.5


def test_no_column_of_near_zeros_decides_the_loans(data_file):
    X = pd.read_csv(data_file("applied/lending_club.csv"))
    y = X.pop("class")
    assert fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.88  # one class has 0.95 of the rows


@pytest.mark.parametrize("n", [200, 200_000])
def test_one_sentinel_does_not_flatten_a_class(rng, n):
    y = np.arange(n) % 2
    X = rng.normal(20 + 6 * y[:, None], 2, (n, 2)) * [1, 0] + [0, 1] * rng.normal(size=(n, 1))
    X[0, 0] = -999
    fresh = np.arange(10_000) % 2
    query = np.column_stack([rng.normal(20 + 6 * fresh, 2), rng.normal(size=10_000)])
    assert fit(X, y).score(query, fresh) > stats.norm.cdf(1.5) - 0.015  # Bayes' rate is 0.933


def test_log_normal_pay_is_told_apart(rng):
    y = np.arange(8000) % 2
    X = rng.lognormal(10 + 1.5 * y, 1.5)[:, None]
    assert fit(X[:2000], y[:2000]).score(X[2000:], y[2000:]) > stats.norm.cdf(0.5) - 0.02


@pytest.mark.parametrize("n_codes", [6, 30])
def test_codes_stored_as_numbers_are_learned(n_codes):
    codes = np.tile(np.arange(1, n_codes + 1), 20)
    assert fit({"code": codes}, codes % 2).score({"code": codes}, codes % 2) == 1


def test_a_number_between_two_values_counts_as_the_nearer():
    model = fit({"dose": [10, 100] * 10}, [0, 1] * 10)
    assert model.predict_proba({"dose": 99}).tolist() == model.predict_proba({"dose": 100}).tolist()
    assert model.predict({"dose": 99}) == [1]


def test_gaps_that_differ_by_class_are_evidence(rng):
    y = np.arange(2000) % 10 == 0
    missing = np.where(y, np.arange(2000) % 100 > 0, np.arange(2000) % 20 == 1)
    X = {"score": np.where(missing, np.nan, rng.normal(size=2000))}
    model, share = fit(X, y), y[missing].mean()
    assert model.features_["score"] == bnb.Gaussian(missing="informative")
    assert model.predict_proba({"score": None})[0, 1] == pytest.approx(share, abs=0.01)
    lower, upper = model.predict_interval({"score": None}, random_state=0)[0, 1]
    assert lower < share < upper
    for skipping in fit(X, y, features=bnb.Gaussian()), bnb.GaussianNB().fit(X, y):
        assert skipping.predict_proba({"score": None})[0, 1] == pytest.approx(0.1, abs=0.001)


def test_gaps_at_random_are_skipped(rng):
    X, y = rng.normal(size=(500, 50)), np.arange(500) % 2
    X[rng.random(X.shape) < 0.2] = np.nan
    assert {family.missing for family in fit(X, y).features_.values()} == {"ignore"}


def test_columns_that_go_missing_together_count_once(rng):
    X, y = rng.normal(size=(400, 5)), np.arange(400) % 2
    X[np.where(y, np.arange(400) % 8 > 1, np.arange(400) % 8 == 0)] = np.nan  # 3 in 4, 1 in 4
    assert fit(X, y).predict_proba(np.full((1, 5), np.nan))[0, 1] == pytest.approx(0.75, abs=0.01)


@pytest.mark.parametrize("mark", [1, "x", True])
def test_columns_whose_gaps_are_all_that_they_have(mark):
    X, y = pd.DataFrame({"prize": [mark, None] * 10, "agenda": [None, mark] * 10}), [1, 0] * 10
    model = fit(X, y)
    assert model.score(X, y) == 1
    rows, labels = model.with_params(method="mle").simulate(50, random_state=0)
    assert (rows["prize"].notna() == labels).all()
    assert set(rows["prize"].dropna()) == {mark}


@pytest.mark.parametrize("vectoriser", [CountVectorizer, TfidfVectorizer])
def test_a_sparse_matrix_of_counts_is_multinomial(vectoriser):
    texts, y = ["win money now", "free money", "lunch at noon", "see you at lunch"], [1, 1, 0, 0]
    X = vectoriser().fit_transform(texts)
    model, expected = fit(X, y), bnb.MultinomialNB().fit(X, y).predict_proba(X)
    assert_allclose(model.predict_proba(X), expected)
    assert_allclose(fit(X, y, features=model.features_).predict_proba(X), expected)


def test_a_sparse_matrix_with_negative_values_is_as_dense(rng):
    X, y = rng.normal(size=(60, 3)) * (rng.random((60, 3)) < 0.5), np.arange(60) % 2
    assert fit(sparse.csr_array(X), y).features_ == fit(X, y).features_


GRADES = ["lo", "low-mid", "mid", "hi", "top"]
ANSWERS = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]


@pytest.mark.parametrize(
    ("levels", "frame"),
    [
        (GRADES, lambda v: pd.DataFrame({"x": pd.Categorical(v, GRADES, ordered=True)})),
        (GRADES, lambda v: pl.DataFrame({"x": pl.Series(v, dtype=pl.Enum(GRADES))})),
        (ANSWERS, lambda v: {"x": v}),
    ],
    ids=["pandas", "polars", "likert"],
)
def test_ordered_levels_keep_their_order_and_share_strength(levels, frame):
    # The second level is seen once in each class, and its neighbour only in class 0.
    codes, y = [0] * 20 + [1, 1] + [2, 3, 4] * 7, [0] * 21 + [1] * 22
    model = fit(frame([levels[code] for code in codes]), y)
    assert model.tables()["x"].columns.tolist() == levels
    cells, nominal = [levels[code] for code in codes], bnb.Categorical()
    assert fit({"x": cells}, y, features=nominal).predict_proba({"x": levels[1]})[0, 0] == (
        pytest.approx(0.5, abs=0.02)
    )
    assert model.features_["x"] == bnb.Nonparametric(levels=levels, others="ignore")


def test_a_later_answer_outside_a_chosen_scale_counts_as_missing():
    first, y = {"x": ANSWERS * 8}, [0, 0, 0, 1, 1] * 8
    with_other = fit(first, y).partial_fit({"x": ["Don't know", "Agree"]}, [0, 1])
    with_gap = fit(first, y).partial_fit({"x": [None, "Agree"]}, [0, 1])
    assert (with_other.predict_proba(first) == with_gap.predict_proba(first)).all()


def test_a_stream_of_one_day_a_batch_takes_no_evidence_from_later_dates():
    model, days = bnb.NaiveBayes(), pd.date_range("2020-01-01", periods=30)
    for number, day in enumerate(days):
        model.partial_fit({"day": [day] * 30, "x": np.arange(30.0) % 7}, np.arange(30) <= number)
    proba = model.predict_proba({"day": pd.to_datetime(["2020-01-30", "2021-01-01"]), "x": [1, 1]})
    assert (proba[0] == proba[1]).all()


def test_features_given_back_let_a_model_with_a_constant_column_merge():
    X, y = pd.DataFrame({"site": ["a"] * 20 + ["b"] * 20, "x": np.arange(40.0) % 9}), [0, 1] * 20
    first = fit(X[:20], y[:20])
    merged = first.merge(fit(X[20:], y[20:], features=first.features_))
    assert merged.tables()["site"].columns.tolist() == ["a", "b"]


def test_a_later_date_is_no_more_evidence_than_the_last(rng):
    days = rng.integers(365, size=2000)
    y, start = rng.random(2000) < 0.02 + days / 6000, pd.Timestamp("2020-01-01")
    model = fit({"applied": start + pd.to_timedelta(days, "D")}, y)
    asked = {"applied": start + pd.to_timedelta([364, 364 + 3 * 365, 40_000], "D")}
    proba = model.predict_proba(asked)
    assert (proba == proba[0]).all()


def mixed(n, rng):
    y = rng.integers(3, size=n)
    columns = {
        "bell": rng.normal(y),
        "skewed": rng.lognormal(y / 2),
        "zeros": rng.poisson(0.1 + 0.2 * y),
        "peaks": rng.normal(rng.choice([-1, 1], n) * (1 + y), 0.3),
        "gappy": np.where(rng.random(n) < 0.1 + 0.3 * y, np.nan, rng.normal(size=n)),
        "shade": np.where(rng.random(n) < 0.3 * y, None, rng.choice(["dark", "pale"], n)),
    }
    return pd.DataFrame(columns), y


@pytest.mark.parametrize("n", [400, 30_000])
def test_the_choice_ignores_the_method_and_the_order_of_the_rows(rng, n):
    (X, y), order = mixed(n, rng), rng.permutation(n)
    model = fit(X, y)
    assert kinds(model) == ["Gaussian", *["Nonparametric"] * 3, "Gaussian", "Categorical"]
    assert fit(X.iloc[order], y[order], method="mle").features_ == model.features_
    assert fit(pl.from_pandas(X), y, n_threads=1).features_ == model.features_


def test_the_choice_ignores_units(rng):
    X, y = mixed(400, rng)
    scaled = X.assign(**{name: 1e6 * X[name] - 7 for name in X.columns[:5]})
    assert_allclose(fit(scaled, y).predict_proba(scaled), fit(X, y).predict_proba(X), atol=1e-9)


@pytest.mark.parametrize("method", ["mle", "map", "posterior"])
def test_features_say_why_and_reproduce_the_fit(rng, method, tmp_path):
    X, y = mixed(12_000, rng)
    model = fit(X, y, method=method)
    assert "its gaps differ by class" in model.features_.reasons["gappy"]
    assert "'bell': Gaussian(),  # near enough to a bell" in repr(model.features_)
    model.save(tmp_path / "model.bnb")
    loaded = bnb.load(tmp_path / "model.bnb")
    assert repr(loaded.features_) == repr(model.features_)
    # Half of the rows first, which would choose other cuts.
    halves = [fit(X[i::2], y[i::2], features=model.features_, method=method) for i in (0, 1)]
    merged, unpickled = halves[0].merge(halves[1]), pickle.loads(pickle.dumps(model))
    streamed = halves[0].partial_fit(X[1::2], y[1::2])
    for same in loaded, unpickled, merged, streamed:
        assert_allclose(same.predict_proba(X[:500]), model.predict_proba(X[:500]), atol=1e-9)


def test_priors_and_tables_that_are_given_back_hold_the_gaps_too(rng):
    X, y = mixed(400, rng)
    model = fit(X, y, method="mean")
    features = {name: f.with_prior(model.prior_) for name, f in model.features_.items()}
    shares = dict(zip(model.classes_, model.class_prior_, strict=True))
    stated = bnb.from_tables(model.tables(), shares, features=model.features_)
    for same in fit(X, y, features=features, method="mean"), stated:
        assert_allclose(same.predict_proba(X), model.predict_proba(X))


def test_models_that_chose_apart_are_not_merged(rng):
    with pytest.raises(ValueError, match=r"'skewed' is Nonpar.*features=first\.features_"):
        fit(*mixed(400, rng)).merge(fit(*mixed(400, rng)))


def test_a_column_that_was_blank_gets_its_family_from_a_later_batch(rng):
    X, y = mixed(400, rng)
    for features in None, {"skewed": bnb.Nonparametric()}:
        model = fit(X.assign(skewed=np.nan), y, features=features).partial_fit(X, y)
        assert model.features_["skewed"] == fit(X, y).features_["skewed"]


@pytest.mark.parametrize("values", [["10", "100"], pd.Categorical([1, 6]), ["no", "yes"]])
def test_a_tree_cuts_between_two_coded_values(values):
    y = np.arange(100) % 2
    X = pd.DataFrame({"dose": pd.Series(values)[y]})
    assert fit(X, y, features=bnb.Nonparametric()).score(X, y) == 1


def test_the_sample_does_not_depend_on_which_strings_a_batch_holds(rng):
    y = np.arange(20_000) % 2
    X = pd.DataFrame({"pay": rng.lognormal(y), "year": np.repeat(["1", "2", "3", "4"], 5000)})
    parts = [
        Profile.of(Examples.read(as_table(X[rows]), y[rows]), None)
        for rows in (slice(10_000), slice(10_000, None))
    ]
    assert make_plan(parts[0].merge(parts[1]), None) == fit(X, y).fitted_.plan


def test_whole_numbers_that_floats_cannot_tell_apart_are_codes():
    rows, y = np.arange(100), np.arange(100) % 2
    X = pd.DataFrame({"shop": 2**60 + rows % 4, "id": 2**60 + rows, "same": 2**60})
    model = fit(X, y)
    assert model.score(X, y) == 1
    assert "identifier" in model.features_["id"]
    assert "constant" in model.features_["same"]
