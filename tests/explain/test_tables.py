import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesnb as bnb
from tests.families.table import every_family

TABLES = {
    "child": {"married": 0.8, "single": 0.2},
    "age": {"married": {"mean": 45, "sd": 10}, "single": {"mean": 30, "sd": 8}},
    "pets": {"married": {"rate": 1}, "single": {"rate": 0.5}},
    "place": {"married": {"park": 0.6, "bar": 0.4}, "single": {"bar": 0.7, "park": 0.3}},
}
SHARES = {"single": 0.6, "married": 0.4}
PHOTO = {"child": True, "age": 33, "pets": 2, "place": "bar"}


def test_stated_tables_predict_by_bayes_rule():
    joint = np.array([0.4 * 0.8 * 0.4, 0.6 * 0.2 * 0.7])
    joint *= stats.norm.pdf(33, [45, 30], [10, 8]) * stats.poisson.pmf(2, [1, 0.5])
    model = pickle.loads(pickle.dumps(bnb.from_tables(TABLES, SHARES)))
    np.testing.assert_allclose(model.predict_proba(PHOTO)[0], joint / joint.sum())
    np.testing.assert_allclose(model.explain(PHOTO).working().loc["product"], joint)
    np.testing.assert_allclose(model.predict_interval(PHOTO)[0].T, [joint / joint.sum()] * 2)


@pytest.mark.parametrize("strength", [None, 1e6])
def test_stated_tables_simulate_and_save(strength, tmp_path):
    bnb.from_tables(TABLES, SHARES, strength=strength).save(tmp_path / "model")
    X, y = bnb.load(tmp_path / "model").simulate(4000, random_state=0)
    married = X[np.asarray(y) == "married"]
    found = len(married) / 4000, married["child"].mean(), (married["place"] == "park").mean()
    assert found == pytest.approx((0.4, 0.8, 0.6), abs=0.05)
    assert married["age"].std() == pytest.approx(10, abs=1)


def test_a_strength_counts_as_observations():
    model = bnb.from_tables(TABLES, SHARES, strength=20)
    rows = pd.DataFrame({"child": [0] * 5, "age": 55, "pets": 3, "place": "bar"})
    tables = model.partial_fit(rows, ["married"] * 5).tables()
    assert tables["child"]["p"].tolist() == pytest.approx([20 * 0.8 / 25, 0.2])
    assert tables["age"].loc["married", "mu"] == pytest.approx((20 * 45 + 5 * 55) / 25)
    assert tables["age"].loc["single"].tolist() == pytest.approx([30, 64])
    assert tables["pets"].loc["married", "rate"] == pytest.approx((20 * 1 + 5 * 3) / 25)
    assert tables["place"].loc["married", "bar"] == pytest.approx((20 * 0.4 + 5) / 25)
    assert model.class_prior_ == pytest.approx([(20 * 0.4 + 5) / 25, 20 * 0.6 / 25])


def test_a_strength_counts_waits_and_not_time():
    tables = {"wait": {"a": {"rate": 0.1}, "b": {"rate": 5}}}
    model = bnb.from_tables(tables, features=bnb.Exponential(), strength=4)
    rates = model.partial_fit({"wait": 60}, ["a"]).tables()["wait"]["rate"]
    assert rates.tolist() == pytest.approx([(4 + 1) / (4 * 10 + 60), 5])


def test_known_tables_refuse_to_learn():
    model = bnb.from_tables(TABLES)
    with pytest.raises(ValueError, match="strength=20"):
        model.partial_fit(PHOTO, ["single"])
    with pytest.raises(ValueError, match="strength=20"):
        model.with_params(method="mle")
    assert model.with_params(class_prior=SHARES).class_prior_ == pytest.approx([0.4, 0.6])


def rebuilt(model, strength):
    shares = model.class_prior_
    return bnb.from_tables(
        model.tables(), shares, features=model.features_, strength=strength, method="mean"
    )


@every_family
@pytest.mark.parametrize("strength", [None, 7])
def test_fitted_tables_rebuild_the_model(case, strength):
    X, y = case.data()
    family = bnb.Binned(bins=[0.5, 2]) if isinstance(case.family, bnb.Binned) else case.family
    model = bnb.NaiveBayes(family, method="mean").fit(X, y)
    np.testing.assert_allclose(rebuilt(model, strength).predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize("strength", [None, 7])
@pytest.mark.parametrize("event", ["counts", "bernoulli"])
def test_word_tables_rebuild_the_model(event, strength):
    X = pd.DataFrame({"text": ["win money now", "free money", "lunch now", "at lunch"]})
    model = bnb.NaiveBayes(bnb.Text(event=event), method="mean").fit(X, [1, 1, 0, 0])
    np.testing.assert_allclose(rebuilt(model, strength).predict_proba(X), model.predict_proba(X))


def test_fitted_tables_are_those_of_pandas():
    X, y = bnb.datasets.load("weather")
    table = bnb.NaiveBayes(method="mle").fit(X, y).tables("outlook")["outlook"]
    np.testing.assert_allclose(table, pd.crosstab(y, X["outlook"], normalize="index"))
    X, y = bnb.datasets.load("iris")
    model = bnb.GaussianNB(method="mle").fit(X, y)
    np.testing.assert_allclose(model.parameter_table("mu"), X.groupby(y).mean())
    np.testing.assert_allclose(model.parameter_table("variance"), X.groupby(y).var(ddof=0))


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ({"a": 1.2, "b": 0.5}, {}, "class 'a' p = 1.2, but it must be from 0 to 1"),
        ({"a": {"u": 0.5, "v": 0.4}, "b": {"u": 1}}, {}, "sum to 0.9"),
        ({"a": {"mean": 0}, "b": {"mean": 1}}, {}, "needs \\['mu', 'variance'\\]"),
        ({"a": {"mean": 0, "sd": -1}, "b": {"mean": 1, "sd": 1}}, {}, "must be positive"),
        ({"a": 0, "b": 0.5}, {"strength": 5}, "cannot have a strength"),
        ({"a": 0.1, "b": 0.5}, {"strength": 0}, "strength must be"),
        ({"a": 0.1, "b": 0.5}, {"class_prior": {"a": 0.2, "b": 0.2, "c": 0.6}}, "every class"),
        ({"a": 0.1, "b": 0.5}, {"features": {"z": bnb.Poisson()}}, "no table"),
        ({"a": 0.1, "b": 0.5}, {"features": bnb.Bernoulli(alpha=1)}, "place of a prior"),
        ({"a": "high", "b": 0.5}, {}, "must hold numbers"),
        (0.5, {}, "must map each class"),
    ],
)
def test_bad_tables_say_what_is_wrong(table, options, message):
    with pytest.raises(ValueError, match=message):
        bnb.from_tables({"x": table}, **options)


def test_tables_print_every_level():
    levels = [f"직업{number}" for number in range(12)]
    model = bnb.CategoricalNB(alpha=1).fit({"직업": levels * 2}, [0] * 12 + [1] * 12)
    printed = repr(model.tables())
    assert all(level in printed for level in levels)
    assert printed.count(f"{2 / 24:.4g}") == 24


@pytest.mark.parametrize("family", [bnb.Nonparametric(), bnb.Binned(bins=2)], ids=str)
def test_bins_of_dates_are_named_by_dates_and_those_of_durations_by_days(family, tmp_path):
    days = pd.to_datetime(["2024-02-28", "2024-02-29"] * 20)
    X = pd.DataFrame({"day": days, "wait": days - days[0], "fee": np.arange(40.0)})
    features = {("day", "wait"): family, "fee": bnb.Gaussian()}
    bnb.NaiveBayes(features, parents={"fee": "day"}).fit(X, X.index // 20).save(tmp_path / "m.bnb")
    model, bins = bnb.load(tmp_path / "m.bnb"), ["[-inf, 2024-02-29)", "[2024-02-29, inf)"]
    tables = model.tables()
    assert list(tables["day"]) == bins and list(tables["wait"]) == ["[-inf, 0.5)", "[0.5, inf)"]
    assert tables[f"fee | day in {bins[1]}"].equals(model.tables("fee")[f"fee | day in {bins[1]}"])
    assert list(model.parameter_table("p"))[:2] == [f"day={each}" for each in bins]
    assert set(model.summary(features=f"day={bins[0]}").index.levels[2]) == {f"day={bins[0]}"}
    assert model.simulate(5)[0]["wait"].dtype.kind == "m"


def test_printed_tables_keep_the_digits_that_tell_values_apart():
    X = pd.DataFrame({"year": [2010, 2010.5, 2010.25, 2010.75]})
    printed = str(bnb.TextbookNB().fit(X, list("aabb")).tables()).split()
    assert {"2010.25", "2010.5"} <= set(printed)
    binned = bnb.NaiveBayes(bnb.Binned(bins=[126.978011, 126.978014])).fit(X, list("aabb"))
    assert "126.97801 to 126.97801" not in str(binned.tables())
    assert "126.978011 to 126.978014" in str(binned.tables())
