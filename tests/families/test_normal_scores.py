"""NormalScores: its maps, and that it is MultivariateGaussian on what they give."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesnb as bnb
from bayesnb.data.inputs import as_table
from bayesnb.families.normal_scores import NormalScores
from tests.families.table import every_method

LEVELS = {"Sex", "Port", "Ticket", "Ship"}


def data(rows=200):
    rng, y = np.random.default_rng(0), np.arange(rows) % 2
    X = pd.DataFrame(
        {
            "Age": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(30 + 9 * y, 10)),
            "Sex": np.where(rng.random(rows) < 0.3 + 0.4 * y, "female", "male"),
            "Fare": rng.lognormal(y, 1.5),
            "Port": ["rare", None, *rng.choice(list("CQS"), rows - 2)],
            "Ticket": np.arange(rows) % 40,
            "Ship": "Titanic",
            "Year": 1912,
        }
    )
    return X, y


def learn(X, covariance="pooled", indicators=True, weights=None):
    return NormalScores.learn(as_table(X), weights, LEVELS, covariance, indicators)


def encoded(family, X):
    table = family.encode(as_table(X).select(family.columns))
    return pd.DataFrame(table.numbers(), columns=table.names)


def model(family, **options):
    return bnb.NaiveBayes({"Ticket": "drop", family.columns: family}, **options)


def test_the_entries_and_their_names():
    X, _ = data()
    family = learn(X)
    found, age = encoded(family, X), X["Age"]
    assert family.columns == ("Age", "Sex", "Fare", "Port")
    assert " ".join(found) == "Age Age is missing Sex=female Fare Port=C Port=Q Port=S"
    assert (family.n_entries, learn(X, indicators=False).n_entries) == (7, 6)
    standardised = ((age - age.mean()) / age.std(ddof=0)).fillna(0)
    np.testing.assert_allclose(found["Age"], standardised, atol=1e-12)
    np.testing.assert_array_equal(found["Age is missing"], age.isna())
    np.testing.assert_array_equal(found["Port=Q"], X["Port"] == "Q")
    scores = stats.norm.ppf(stats.rankdata(X["Fare"]) / (len(X) + 1))
    np.testing.assert_allclose(found["Fare"], scores, atol=0.08)


def test_new_values_are_clipped_or_say_nothing():
    X, _ = data()
    new = X[:1].assign(Age=np.inf, Sex="other", Fare=-5.0, Port="new")
    expected = [4, 0, (X["Sex"] == "female").mean(), stats.norm.ppf(1 / 201), 0, 0, 0]
    np.testing.assert_allclose(encoded(learn(X), new).iloc[0], expected)


def test_levels_are_matched_by_value_and_weights_count_as_rows():
    X, weights = data()[0].assign(Port=np.arange(200) % 3), np.arange(200) % 4.0
    family, repeated = learn(X, weights=weights), learn(X.loc[X.index.repeat(weights)])
    written = X.assign(Port=X["Port"].astype(str))
    pd.testing.assert_frame_equal(encoded(family, written), encoded(repeated, X))


@every_method
@pytest.mark.parametrize("covariance", ["shared", "pooled"])
def test_it_is_the_multivariate_gaussian_of_its_entries(method, covariance):
    X, y = data()
    family = learn(X, covariance)
    ours, entries = model(family, method=method, calibrate=True).fit(X, y), encoded(family, X)
    theirs = bnb.NaiveBayes(family.inner, method=method, calibrate=True).fit(entries, y)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(entries))
    assert ours.log_evidence() == pytest.approx(theirs.log_evidence())
    pd.testing.assert_frame_equal(ours.summary(), theirs.summary())
    if method == "posterior":
        np.testing.assert_allclose(
            ours.predict_interval(X, draws=50, random_state=0),
            theirs.predict_interval(entries, draws=50, random_state=0),
        )


def test_it_streams_merges_and_is_saved(tmp_path):
    X, y = data()
    family = learn(X)
    streamed = model(family).partial_fit(X[:2], y[:2]).partial_fit(X[2:90], y[2:90])
    streamed.merge(model(family).fit(X.iloc[90:, ::-1], y[90:])).save(tmp_path / "model")
    loaded = bnb.load(tmp_path / "model")
    np.testing.assert_allclose(loaded.predict_proba(X), model(family).fit(X, y).predict_proba(X))
    explanation = loaded.explain(X[:5])
    np.testing.assert_allclose(explanation.weights.sum(axis=1), explanation.predictions["log_odds"])


def test_diagnose_does_not_expect_indicators_to_be_gaussian():
    X, y = data()
    found = model(learn(X)).fit(X, y).diagnose(X, y)
    assert found.ok and "was not checked" in str(found)


def test_what_it_cannot_do_is_refused():
    X, y = data()
    family = learn(X)
    with pytest.raises(ValueError, match="cannot simulate"):
        model(family).fit(X, y).simulate(5)
    with pytest.raises(ValueError, match="is declared for"):
        bnb.NaiveBayes({("Age", "Sex"): family}).fit(X, y)
    with pytest.raises(ValueError, match="needs numbers"):
        model(family).fit(X, y).predict(X.assign(Fare="free"))
