"""Levels, labels and cells of the less usual types."""

from fractions import Fraction
from unicodedata import normalize

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import bayesnb as bnb

G, Y = np.array([[0.0], [1], [2], [3], [5], [7]]), np.array([0, 0, 0, 1, 1, 1])
DATES = pd.to_datetime(["2020-01-01"] * 3 + ["2021-01-01"] * 3)

#: P(class 1) by add-one smoothing, at the level of class 0 and at an unseen one.
KNOWN, UNSEEN = 1 / 5, 1 / 2


def column(values, dtype=None):
    return pd.DataFrame({"x": pd.Series(values, dtype=dtype)})


def add_one(X, **options):
    return bnb.CategoricalNB(alpha=1, method="map", **options).fit(X, Y)


@pytest.mark.parametrize(
    ("levels", "query", "expected"),
    [
        ([True, False], "True", KNOWN),
        (["TRUE", "FALSE"], True, KNOWN),
        (["007", "008"], 7, KNOWN),
        (["007", "008"], "7", UNSEEN),
        (["1", "b"], "1.0", KNOWN),
        (["1.0", "b"], "1", KNOWN),
        (["가", "나"], normalize("NFD", "가"), KNOWN),
        ([normalize("NFD", "가"), "나"], "가", KNOWN),
        (["1e3", "b"], "1000", UNSEEN),
        (["12345678901234567890", "b"], "12345678901234567891", UNSEEN),
        ([2**60, 5], str(2**60 + 1), UNSEEN),
        ([0.1, 0.2], np.float32(0.1), KNOWN),
        (np.float32([0.1, 0.2]), 0.1, KNOWN),
        ([0.1, 0.2], 0.1 + 1e-12, UNSEEN),
    ],
)
def test_which_spellings_are_the_same_level(levels, query, expected):
    model = add_one(column(np.repeat(levels, 3)))
    assert_allclose(model.predict_proba(column([query]))[0, 1], expected)


def test_composed_and_decomposed_levels_are_counted_together():
    model = add_one(column(["가", normalize("NFD", "가"), "가", "나", "나", "나"]))
    assert_array_equal(model.category_count_[0], [[3, 0], [0, 3]])


def test_equal_values_in_a_column_of_objects_are_one_level():
    model = add_one(column([True, 1, "1", np.nan, 0, "0"], object))
    assert_array_equal(model.category_count_[0], [[0, 3], [2, 0]])


@pytest.mark.parametrize(
    ("values", "levels"),
    [(list("111222"), [1, 2]), (DATES, DATES.unique()), (DATES, DATES.unique().to_numpy())],
)
def test_declared_levels_are_read_as_cells_are(values, levels):
    assert_allclose(
        add_one(column(values), levels=levels).predict_proba(column(values))[0, 1], KNOWN
    )


@pytest.mark.parametrize("values", [DATES, pd.cut(Y, 2)], ids=["dates", "intervals"])
def test_a_categorical_matches_its_plain_values_and_is_saved(values, tmp_path):
    X = column(values, "category")
    model = bnb.NaiveBayes().fit(X, Y)
    assert model.features_ == {"x": bnb.Categorical()}
    model.save(tmp_path / "model.bnb")
    proba = bnb.load(tmp_path / "model.bnb").predict_proba(X.astype(object))
    assert_allclose(proba, bnb.CategoricalNB().fit(Y[:, None], Y).predict_proba(Y[:, None]))


@pytest.mark.parametrize(
    "form",
    [
        lambda x: pl.DataFrame({"x": pl.Series(x, dtype=pl.Object)}),
        lambda x: pl.DataFrame({"x": pl.Series(x, dtype=pl.Int128)}),
        lambda x: pl.DataFrame({"x": x}).cast(pl.Decimal(10, 2)),
        lambda x: column([Fraction(value, 3) for value in x]),
        lambda x: np.array(x, ">f8")[:, None],
        lambda x: np.array(x)[:, None].view(np.matrix),
        lambda x: np.broadcast_to(np.array(x)[:, None], (6, 1)),
    ],
    ids=["objects", "int128", "decimals", "fractions", "big-endian", "matrix", "read-only"],
)
def test_numbers_are_numbers_however_they_are_stored(form):
    X = form([0, 1, 2, 3, 5, 7])
    expected = bnb.GaussianNB().fit(G, Y).predict_proba(G)
    assert_allclose(bnb.NaiveBayes().fit(X, Y).predict_proba(X), expected)


@pytest.mark.parametrize(
    "y",
    [
        DATES.to_numpy().astype("M8[ns]"),
        pd.Series(DATES - DATES[0]),
        pd.cut(Y, 2),
        pd.Series([(1, 2)] * 3 + [(2, 3)] * 3),
        [-1] * 3 + [2**63 + 1] * 3,
        Y.astype(">f8"),
    ],
    ids=["nanoseconds", "durations", "intervals", "tuples", "huge", "big-endian"],
)
def test_odd_labels_come_back_as_themselves(y, tmp_path):
    bnb.GaussianNB(method="mle").fit(G, y).partial_fit(G, y).save(tmp_path / "model.bnb")
    assert list(bnb.load(tmp_path / "model.bnb").predict(G)) == list(y)


def test_one_row_may_be_a_series():
    for name in "weather", "iris":
        X, y = bnb.datasets.load(name)
        model = bnb.NaiveBayes().fit(X, y)
        assert_allclose(model.predict_proba(X.iloc[3]), model.predict_proba(X)[3:4])
        with pytest.raises(ValueError, match="no column"):
            model.predict(X.iloc[3, 1:])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": column([10**400, 1, 2, 3, 4, 5], object)}, "Column 'x' holds a whole number"),
        ({"y": "label"}, "y must be a list or array"),
        ({"classes": 2}, "classes must be a list"),
        ({"classes": [0, 1, None]}, "none missing"),
        ({"sample_weight": {0: 1, 1: 2}}, "one number for each row"),
        ({"sample_weight": np.ma.masked_equal(Y, 0)}, "nan in row 0"),
    ],
)
def test_a_bad_argument_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        bnb.NaiveBayes().fit(**{"X": G, "y": Y} | arguments)


def test_rows_that_are_series_are_matched_by_name():
    rows = [pd.Series({"a": 1.0, "b": 5.0}), pd.Series({"b": 6.0, "a": 2.0})]
    assert_allclose(bnb.GaussianNB(method="mle").fit(rows, [0, 0]).theta_, [[1.5, 5.5]])


def test_a_model_of_a_series_finds_it_in_a_frame():
    X = pd.DataFrame({"id": [1, 2], "message": ["a b", "c d"]})
    assert_array_equal(bnb.NaiveBayes().fit(X["message"], [0, 1]).predict(X), [0, 1])


def test_spelt_measurements_with_a_stray_cell_are_refused():
    with pytest.raises(ValueError, match=r"holds '\?' in row 30"):
        bnb.NaiveBayes().fit(column([*map(str, np.arange(30) / 4), "?"]), np.arange(31) % 2)


@pytest.mark.parametrize("X", [np.c_[Y, Y * np.nan], np.c_[Y * np.nan, Y]])
def test_a_column_without_values_has_an_empty_table(X):
    empty, full = sorted(add_one(X).feature_log_prob_, key=np.size)
    assert empty.shape == (2, 0)
    assert_allclose(np.exp(full), [[0.8, 0.2], [0.2, 0.8]])


def test_a_missing_value_is_no_declared_level():
    with pytest.raises(ValueError, match="none of them missing"):
        bnb.Categorical(levels=["a", np.nan])


def test_the_size_limit_counts_only_the_levels_that_occur(monkeypatch):
    for module in "checks", "families.categorical":
        monkeypatch.setattr(f"bayesnb.{module}.MAX_VALUES", 4)
    assert_allclose(add_one(Y[:, None]).predict_proba([[0]])[0, 1], KNOWN)


def test_both_korean_spellings_of_no_are_one_answer():
    model = bnb.NaiveBayes().fit({"비": ["예", "아니오", "아니오", "예", "예"]}, [1, 0, 0, 1, 0])
    both = (model.predict_proba({"비": words}) for words in (["예", "아니오"], ["네", "아니요"]))
    np.testing.assert_array_equal(*both)
