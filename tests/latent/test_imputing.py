"""Filling missing cells."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats

import bayesnb as bnb
from tests.families.table import CASES

single_cells = pytest.mark.parametrize(
    "case", [c for c in CASES if not c.family.joint], ids=lambda case: str(case.family)
)


def test_guesses_by_hand():
    X = pd.DataFrame({"sky": list("sssrrs"), "wind": [1.0, 2, 3, 11, 12, 13]})
    model = bnb.TextbookNB().fit(X, list("aaabbb"))
    filled = model.impute(pd.DataFrame({"sky": ["s", None, None], "wind": [None, 12, 2]}))
    # Sun is 3/3 of class a and 1/3 of class b, whose mean winds are 2 and 12.
    assert filled["wind"].tolist() == pytest.approx([0.75 * 2 + 0.25 * 12, 12, 2])
    assert filled["sky"].tolist() == ["s", "r", "s"]


@single_cells
def test_a_guess_is_the_mean_or_the_mode_of_the_draws(case):
    X, y = case.data(rows=300)
    model = bnb.NaiveBayes(case.family, method="map").fit(X, y)
    row = np.array([[np.nan, *X[0, 1:]]])
    (drawn,) = model.impute(row.repeat(40_000, axis=0), 1, random_state=0)
    assert np.array_equal(drawn[:, 1:], row[:, 1:].repeat(40_000, axis=0))
    values, counts = np.unique(drawn[:, 0], return_counts=True)
    expected = values[counts.argmax()] if len(values) <= 7 else drawn[:, 0].mean()
    assert model.impute(row)[0, 0] == pytest.approx(expected, rel=0.06)


def test_draws_carry_the_doubt_in_the_parameters():
    model = bnb.GaussianNB(prior=bnb.NormalInverseGamma(0, 1, 2, 2)).fit([[1], [3], [2]], [0] * 3)
    drawn = np.ravel(model.impute(np.array([[np.nan]]), 1500, random_state=0))
    # kappa = 4, mu = 1.5, alpha = 3.5, and beta = 2 + 1 + 1.5.
    assert stats.kstest(drawn, stats.t(7, 1.5, (4.5 * 1.25 / 3.5) ** 0.5).cdf).pvalue > 0.001


def test_joint_columns_follow_the_conditional_normal():
    X = np.random.default_rng(0).multivariate_normal([0, 5, 9], 0.8 + 0.4 * np.eye(3), 500)
    model = bnb.NaiveBayes(bnb.MultivariateGaussian(), method="mle").fit(X, [0] * 500)
    mean, cov = X.mean(axis=0), np.cov(X.T, ddof=0)
    centre = mean[1:] + cov[0, 1:] / cov[0, 0] * (2 - mean[0])
    spread = cov[1:, 1:] - np.outer(cov[0, 1:], cov[0, 1:]) / cov[0, 0]
    rows = np.tile([2, np.nan, np.nan], (20_000, 1))
    assert_allclose(model.impute(rows[:1])[0, 1:], centre)
    drawn = model.impute(rows, 1, random_state=0)[0][:, 1:]
    assert_allclose(drawn.mean(axis=0), centre, atol=0.03)
    assert_allclose(np.cov(drawn.T), spread, atol=0.03)


@pytest.mark.parametrize("calibrate", [False, True])
def test_a_parent_and_its_child_tell_each_other(calibrate):
    rng = np.random.default_rng(0)
    deck = rng.choice(["high", "low"], 2000)
    X = pd.DataFrame({"deck": deck, "fare": rng.normal(np.where(deck == "high", 50, 10), 3)})
    model = bnb.NaiveBayes({"fare": bnb.Gaussian()}, parents={"fare": "deck"}, calibrate=calibrate)
    model.fit(X, X.index % 2)
    filled = model.impute({"deck": ["high", "low", None, None], "fare": [None, None, 48, 12]})
    assert_allclose(filled["fare"], [50, 10, 48, 12], atol=0.5)
    assert filled["deck"].tolist() == ["high", "low", "high", "low"]
    (drawn,) = model.impute(X[:300].mask(lambda frame: frame.notna()), 1, random_state=0)
    assert_allclose(drawn.groupby("deck")["fare"].agg(["mean", "std"]), [[50, 3], [10, 3]], atol=1)


@pytest.fixture(scope="module")
def typed():
    group, days = np.arange(40) // 20, pd.to_timedelta(np.arange(40), "D")
    X = pd.DataFrame(
        {
            "x": group + np.linspace(0, 0.1, 40),
            "count": pd.array(np.arange(40) * 3, "Int64"),
            "code": pd.array(group + 4, "Int64"),
            "flag": pd.array(group == 1, "boolean"),
            "word": np.where(group, "yes", "no"),
            "level": pd.Categorical(np.where(group, "큰", "작은")),
            "day": pd.Timestamp("2024-01-01", tz="Asia/Seoul") + days,
            "wait": days,
            "note": [f"some words about case {i}" for i in range(40)],
        }
    ).set_axis(np.arange(40) // 2)
    return X, bnb.NaiveBayes({"word": bnb.Bernoulli()}).fit(X, group)


def test_a_frame_keeps_its_types_its_other_columns_and_its_own_cells(typed):
    X, model = typed
    gapped = X.assign(extra=None).iloc[:, ::-1].copy()
    gapped.iloc[-1, :-1] = None
    before, filled = gapped.copy(), model.impute(gapped)
    pd.testing.assert_frame_equal(gapped, before)
    pd.testing.assert_frame_equal(filled[:-1], gapped[:-1], check_dtype=False)
    assert (filled.dtypes == gapped.dtypes).drop("count").all()
    last = filled.iloc[-1]
    assert last[["code", "flag", "word", "level"]].tolist() == [5, True, "yes", "큰"]
    assert X["day"].iloc[22] < last["day"] < X["day"].iloc[35] and 22 < last["wait"].days < 35
    assert 60 < last["count"] < 117 and pd.isna(last["note"]) and pd.isna(last["extra"])


def test_other_kinds_of_table(typed):
    X, model = typed
    row = X.iloc[-1].to_dict() | {"level": None, "day": None}
    assert model.impute(row).loc[0, "level"] == model.impute([row]).loc[0, "level"] == "큰"
    frame = pl.from_pandas(X).with_columns(pl.col("word").shift(1))
    filled = model.impute(frame)
    assert filled.drop("word").equals(frame.drop("word")) and filled["word"][0] == "no"


def test_a_stack_imputes_and_a_sparse_matrix_is_refused():
    X, y = bnb.datasets.load("iris")
    gapped = X.assign(**{X.columns[2]: np.nan})
    errors = bnb.StackedNB().fit(X, y).impute(gapped).iloc[:, 2] - X.iloc[:, 2]
    assert errors.std() < X.iloc[:, 2].std() / 3
    with pytest.raises(ValueError, match="sparse"):
        bnb.PoissonNB().fit(X, y).impute(sparse.csr_array(X))


def test_a_cell_is_told_by_its_whole_tree_and_by_the_class_of_other_columns():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=400)
    flips = rng.random((5, 400)) < np.where(y, 0.2, 0.4)
    X = pd.DataFrame(dict(zip("abcde", np.cumsum(flips, axis=0) % 2, strict=True)))
    model = bnb.NaiveBayes(bnb.Categorical(), parents={"b": "a", "c": "b", "e": "d"}).fit(X, y)
    row = {"a": None, "b": None, "c": 1, "d": 1, "e": 0}
    (drawn,) = model.impute(pd.DataFrame([row] * 20_000), 1, random_state=0)
    whole = pd.DataFrame([row | {"a": a, "b": b} for a in (0, 1) for b in (0, 1)])
    joint = np.exp(model.predict_joint_log_proba(whole)).sum(axis=1)
    assert_allclose(drawn.groupby(["a", "b"]).size() / 20_000, joint / joint.sum(), atol=0.012)
