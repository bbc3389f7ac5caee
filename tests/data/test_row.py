"""One row is read without a frame, and must give what the same row gives among others."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayesnb as bnb
from bayesnb.uncertainty.unfamiliar import OutOfRangeWarning, UnseenLevelWarning


def table(n=400):
    rng = np.random.default_rng(0)
    y, size = rng.integers(0, 3, n), rng.integers(0, 3, n)
    X = pd.DataFrame(
        {
            "weight": rng.normal(y + 2 * size),
            "income": np.exp(rng.normal(y, 2)).round(1),
            "visits": rng.poisson(1 + y),
            "size": np.array(["S", "M", "큰"])[size],
            "shape": np.array(["a", "b", "c"])[(size + y * (rng.random(n) < 0.8)) % 3],
            "member": rng.random(n) < 0.2 + y / 4,
            "code": (2**60 + (y + rng.integers(0, 2, n)) % 3).astype(object),
            "note": [f"very word{k} word{rng.integers(50)} w{rng.integers(50)}" for k in y],
            "day": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(rng.integers(0, 99, n) + 30 * y, "D"),
        }
    )
    for name in "weight", "size", "note":
        X.loc[rng.random(n) < 0.1 + y / 10, name] = None
    return X, y


@pytest.mark.parametrize("model", [bnb.NaiveBayes(calibrate=True), bnb.StackedNB()], ids=repr)
def test_a_row_alone_has_the_answers_that_it_has_in_a_frame(model):
    X, y = table()
    model.set_params(random_state=0).fit(X, y)
    X = X[:25].assign(day=X["day"].dt.strftime("%Y-%m-%d"))
    proba, sets, doubt = model.predict_proba(X), model.predict_set(X), model.predict_uncertainty(X)
    for i, row in enumerate(X.to_dict("records")):
        with_none = {
            name: None if pd.isna(value) else value for name, value in reversed(row.items())
        }
        for alone in row, with_none, [row], X[i : i + 1], X.iloc[i]:
            assert_allclose(model.predict_proba(alone)[0], proba[i], atol=1e-12)
        assert (model.predict_set(row)[0] == sets[i]).all()
        assert_allclose(model.predict_uncertainty(row).iloc[0], doubt.iloc[i], atol=1e-9)


@pytest.mark.parametrize("as_row", [lambda x: x[None], lambda x: dict(enumerate(x.tolist()))])
def test_learning_row_by_row_is_fitting(as_row):
    X, y = np.random.default_rng(0).normal(size=(60, 4)), np.arange(60) % 3
    model = bnb.GaussianNB()
    for x, label in zip(X, y, strict=True):
        model.partial_fit(as_row(x), [label]).predict_proba(as_row(x))
    assert_allclose(model.predict_proba(X), bnb.GaussianNB().fit(X, y).predict_proba(X))


def test_a_row_gets_the_errors_and_warnings_of_a_frame():
    X, y = table()
    X = X[["weight", "shape"]]
    model = bnb.NaiveBayes().fit(X, y)
    with pytest.raises(ValueError, match="Did you mean"):
        model.predict({"Weight": 1.0, "shape": "a"})
    with pytest.raises(ValueError, match="'weight' holds 'heavy'"):
        model.predict({"weight": "heavy", "shape": "a"})
    with pytest.warns(OutOfRangeWarning):
        model.predict({"weight": 5000, "shape": "a"})
    with pytest.warns(UnseenLevelWarning):
        model.predict({"weight": 1, "shape": "A"})
    with pytest.raises(ValueError, match="not in classes"):
        model.partial_fit({"weight": 1, "shape": "a"}, [2], classes=[0, 1])
