"""missing="informative" is the same model as one with a column that marks the gaps."""

from dataclasses import replace

import matplotlib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayesnb as bnb
from tests.families.table import every_family, every_method

matplotlib.use("Agg")


@every_family
@every_method
def test_it_equals_a_column_of_indicators(case, method):
    X, y = case.data(rows=90, missing=0.25)
    marked = np.hstack([X, np.isnan(X)])
    features = {range(3): case.given(), range(3, 6): bnb.Categorical()}
    expected = bnb.NaiveBayes(features, method=method).fit(marked, y)
    model = bnb.NaiveBayes(replace(case.given(), missing="informative"), method=method).fit(X, y)
    assert_allclose(model.predict_joint_log_proba(X), expected.predict_joint_log_proba(marked))
    assert_allclose(model.loo_predict_proba(X, y), expected.loo_predict_proba(marked, y))
    assert model.log_evidence() == pytest.approx(expected.log_evidence())
    totals = model.explain(X).weights.sum(axis=1)
    assert_allclose(totals, expected.explain(marked).weights.sum(axis=1), atol=1e-12)


@pytest.fixture(scope="module")
def data():
    rng, y = np.random.default_rng(0), np.arange(400) % 2
    X = pd.DataFrame(rng.normal(y[:, None], size=(400, 3)), columns=["a", "b", "score"])
    return X.assign(score=rng.normal(size=400)).mask(
        np.outer(np.where(y, np.arange(400) % 8 > 1, np.arange(400) % 8 == 0), [0, 0, 1]) > 0
    ), y


@pytest.fixture(scope="module")
def model(data):
    return bnb.NaiveBayes(random_state=0).fit(*data)


def test_a_gap_is_the_weight_of_its_own_column(model):
    row = {"a": 0.5, "b": 0.5, "score": None}
    evidence = model.explain(row, target=1, prob=0.9).evidence(0)
    assert set(evidence.index) == {"(class prior)", "a", "b", "score"}
    assert evidence.loc["score", "weight"] == pytest.approx(np.log(3), abs=0.03)  # 3/4 against 1/4
    assert evidence.loc["score", "lower"] < np.log(3) < evidence.loc["score", "upper"]
    relevance = model.feature_relevance().loc["score"]
    assert relevance["information_gain"] == pytest.approx(1 - bnb.entropy([3, 1]), abs=0.01)
    assert relevance["probability"] > 0.99


def test_a_column_that_a_plot_does_not_ask_for_is_not_missing(model, data):
    X, y = data
    two = bnb.GaussianNB().fit(X[["a", "b"]], y)
    ours, theirs = (
        bnb.plots.decision_regions(m, X, y, ["a", "b"], prob=None) for m in (model, two)
    )
    assert_allclose(ours.images[0].get_array(), theirs.images[0].get_array())


def test_gaps_are_simulated_exported_and_calibrated(model, data):
    rows, labels = model.with_params(method="mle").simulate(20_000)
    assert_allclose(rows["score"].isna().groupby(labels).mean(), [0.25, 0.75], atol=0.015)
    draws = model.to_arviz(*data, draws=200)["posterior"]["categorical_p"]
    missing = draws.sel(categorical_feature="score is missing=1").mean(("chain", "draw"))
    assert_allclose(missing, [0.25, 0.75], atol=0.01)
    exponents = bnb.NaiveBayes(calibrate=True).fit(*data).exponents_
    assert exponents["score is missing"] == pytest.approx(1, abs=0.3)  # it is independent
    assert model.predict_uncertainty({"a": 0, "b": 0, "score": None})["used"].tolist() == [2]


def test_declared_gaps_count_from_the_batch_that_first_has_one():
    family, y = bnb.Gaussian(missing="informative"), [0, 1] * 4
    first, second = np.arange(8.0)[:, None], np.array([[1, np.nan] * 4]).T
    streamed = bnb.NaiveBayes(family).fit(first, y).partial_fit(second, y)
    whole = bnb.NaiveBayes(family).fit(np.vstack([first, second]), y + y)
    assert_allclose(streamed.predict_proba(second), whole.predict_proba(second))
    assert streamed.predict([[np.nan]]) == [1]


@pytest.fixture(scope="module")
def ticked():
    """A box that is ticked or left empty: in 3 of 4 rows of class 1, and 1 of 4 of class 0."""
    y = np.arange(400) % 2
    box = np.where(np.where(y, np.arange(400) % 8 > 1, np.arange(400) % 8 == 0), 1, np.nan)
    X = pd.DataFrame({"box": box})
    return bnb.NaiveBayes(method="mle").fit(X, y), X, y


def test_a_column_of_nothing_but_gaps_is_stated_summarised_and_drawn(ticked):
    model, X, y = ticked
    with pytest.raises(ValueError, match="give X a column 'box is missing'"):
        bnb.from_tables(model.tables(), features=model.features_)
    stated = bnb.from_tables(model.tables()).predict_proba({"box is missing": [0, 1]})
    assert_allclose(stated, [[0.25, 0.75], [0.75, 0.25]])
    assert_allclose(model.summary(features="box").loc["p", "mle"], [0.25, 0.75, 0.75, 0.25])
    ax = bnb.plots.densities(model, X, y)
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["present", "missing"]
    assert_allclose(ax.lines[1].get_ydata(), [0.75, 0.25])
    with pytest.raises(ValueError, match="needs columns whose values vary"):
        bnb.plots.pixel_maps(model)


def test_the_chance_of_a_gap_is_recovered_with_its_binomial_error(ticked, model):
    for truth in ticked[0], model:
        table = bnb.recovery(bnb.NaiveBayes(), truth, [200], repeats=60, methods=["mle"]).table
        rmse = table.set_index("parameter").loc["p", "rmse"]
        assert rmse == pytest.approx(np.sqrt(0.25 * 0.75 / 100), rel=0.2)
