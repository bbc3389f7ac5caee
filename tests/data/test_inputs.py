"""Every way of passing the same data gives the same model, and bad input says what is wrong."""

import datetime
from types import MappingProxyType

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy import sparse

import bayesnb as bnb

DAYS = [datetime.date(2024, 1, day) for day in (1, 3, 4, 20, 22, 9)]
COLUMNS = {
    "size": [1.5, None, 2.5, 7.0, 9.0, 8.5, 3.0],
    "count": [1, 2, None, 5, 9, 7, 4],
    "colour": ["red", "red", "파랑", None, "파랑", "green", "red"],
    "flag": [True, False, True, False, None, False, True],
    "day": [*DAYS, None],
}
LABELS = ["a", "a", "a", "b", "b", "b", "a"]


def as_pandas():
    return pd.DataFrame(COLUMNS).assign(day=lambda frame: pd.to_datetime(frame["day"]))


FORMS = {
    "dict": lambda: COLUMNS,
    "rows": lambda: [list(row) for row in zip(*COLUMNS.values(), strict=True)],
    "records": lambda: pl.DataFrame(COLUMNS).to_dicts(),
    "objects": lambda: as_pandas().to_numpy(),
    "nullable": lambda: as_pandas().convert_dtypes(),
    "arrow-backed": lambda: as_pandas().convert_dtypes(dtype_backend="pyarrow"),
    "categorical": lambda: as_pandas().astype(
        {"colour": pd.CategoricalDtype(["unused", "파랑", "red", "green"])}
    ),
    "time zone": lambda: as_pandas().assign(
        day=lambda f: f["day"].dt.as_unit("ms").dt.tz_localize("UTC").dt.tz_convert("Asia/Seoul")
    ),
    "polars": lambda: pl.DataFrame(COLUMNS),
    "polars categorical": lambda: pl.DataFrame(COLUMNS).cast({"colour": pl.Categorical}),
    "pyarrow": lambda: pa.table(COLUMNS),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_table_gives_the_same_answers(form):
    reference, X = bnb.NaiveBayes().fit(as_pandas(), LABELS), FORMS[form]()
    expected = reference.predict_proba(as_pandas())
    model = bnb.NaiveBayes().fit(X, LABELS)
    families = [type(family).__name__ for family in model.features_.values()]
    assert families == ["Gaussian", "Gaussian", "Categorical", "Categorical", "Nonparametric"]
    assert_allclose(model.predict_proba(X), expected)
    assert_allclose(reference.predict_proba(X), expected)


@pytest.mark.parametrize(
    "form", [np.array, tuple, pd.Series, pd.Categorical, pl.Series, lambda y: pa.array(y)]
)
@pytest.mark.parametrize("pair", [("a", "b"), (False, True), (-5, 10**12), (0.0, 1.0)])
def test_labels_come_out_as_they_went_in(form, pair):
    y = [pair[0], pair[0], pair[1], pair[1]]
    predicted = bnb.GaussianNB().fit([[0], [1], [8], [9]], form(y)).predict([[0], [9]]).tolist()
    assert predicted == list(pair)
    assert type(predicted[0]) is type(pair[0])


def test_a_level_is_the_same_however_a_file_spelt_it():
    model = bnb.CategoricalNB().fit([[1], [1], [2]], [0, 0, 1])
    assert len({tuple(model.predict_proba([[level]])[0]) for level in (1, 1.0, "1", "1.0")}) == 1


def test_a_row_with_every_cell_missing_gets_the_class_prior():
    model = bnb.NaiveBayes().fit(COLUMNS, LABELS)
    assert_allclose(model.predict_proba(dict.fromkeys(COLUMNS)), [[5 / 9, 4 / 9]])


@pytest.mark.parametrize(
    ("features", "X", "message"),
    [
        (bnb.Gaussian(), {"age": ["1", "n/a", "3"]}, "'age' holds 'n/a' in row 1.*missing"),
        (None, {"age": [1.5, 2.5, "?"]}, r"'age' holds '\?' in row 2.*Categorical"),
        (None, {"age": [1.5, 2.5, np.inf]}, "'age' holds inf in row 2.*missing"),
        (bnb.Categorical(levels=["a"]), {"c": list("aab")}, "'c' holds 'b' in row 2.*levels"),
        (bnb.Bernoulli(binarize=None), {"b": [0, 1, 2]}, "'b' holds 2 in row 2.*threshold"),
        ({"Age": bnb.Gaussian()}, {"age": [1, 2, 3]}, "no column 'Age'. Did you mean 'age'"),
        ({"age": bnb.Gaussian}, {"age": [1, 2, 3]}, r"family such as Gaussian\(\)"),
        (bnb.Gaussian(bnb.Beta(1, 1)), {"age": [1, 2, 3]}, "must be a NormalInverseGamma"),
        (bnb.Gaussian("flat"), {"age": [1, 2, 3]}, "improper in column 'age'"),
        (bnb.Categorical(bnb.Dirichlet([1, 2])), {"c": list("abc")}, "2 values.*'c' has 3 levels"),
        (bnb.Categorical(bnb.Dirichlet(1), alpha=1), {"c": list("abc")}, "both prior and alpha"),
        (bnb.Categorical(alpha=-1), {"c": list("abc")}, "alpha must be .* -1"),
        (None, pd.DataFrame([[1, 2]] * 3, columns=["a", "a"]), "more than one column named 'a'"),
        (None, [[1, 2], [3], [4, 5]], "differ in length"),
        (None, [1, 2, 3], "Reshape your data"),
        (None, np.ones((3, 2, 2)), "Flatten images"),
        (None, np.ones((4, 2)), "4 rows and 3 labels"),
    ],
)
def test_bad_input_is_named(features, X, message):
    with pytest.raises(ValueError, match=message):
        bnb.NaiveBayes(features).fit(X, [0, 1, 1])


def test_numbers_where_dates_were_are_refused():
    model = bnb.NaiveBayes().fit(as_pandas(), LABELS)
    with pytest.raises(ValueError, match=r"'day' holds numbers.*dates in training"):
        model.predict(as_pandas().assign(day=20240101))


def test_a_call_that_fails_leaves_the_model_as_it_was():
    model = bnb.PoissonNB().fit([[1], [5]], [0, 1])
    before = model.predict_proba([[2]])
    for call in model.fit, model.partial_fit:
        with pytest.raises(ValueError, match="0 or more"):
            call([[3], [-1]], [2, 2])
    assert_allclose(model.predict_proba([[2]]), before)


def test_rows_of_weight_zero_are_not_even_read():
    X = {"x": [1.0, 2.5, 8.0, 9.5, np.inf], "c": ["a", "b", "a", "a", "z"], "b": [0, 1, 1, 0, 7]}
    weighted = bnb.NaiveBayes().fit(X, [0, 0, 1, 1, 2], [1, 1, 1, 1, 0])
    kept = pd.DataFrame(X)[:4]
    plain = bnb.NaiveBayes().fit(kept, [0, 0, 1, 1], classes=[0, 1, 2])
    assert_allclose(weighted.predict_proba(kept), plain.predict_proba(kept))


@pytest.mark.parametrize("preset", [bnb.GaussianNB, bnb.MultinomialNB, bnb.BernoulliNB])
@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_array])
@pytest.mark.parametrize(
    ("part", "value"), [("indices", 10**6), ("indices", -1), ("indptr", 10**6), ("indptr", -4)]
)
def test_malformed_sparse_indices_are_refused(preset, form, part, value):
    X, y = form(np.array([[1.0, 0, 2], [0, 3, 0], [4, 0, 0]])), [0, 1, 1]
    model = preset().fit(X, y)
    getattr(X, part)[1] = value
    for call in model.predict, lambda X: model.fit(X, y):
        with pytest.raises(ValueError, match="malformed"):
            call(X)


def test_too_many_classes_or_statistics_are_refused_before_any_allocation():
    with pytest.raises(ValueError, match="200,000 classes, but the limit"):
        bnb.GaussianNB().fit(np.zeros((200_000, 1)), np.arange(200_000))
    with pytest.raises(ValueError, match="limit is 67,108,864"):
        bnb.MultinomialNB().fit(sparse.csr_array((1000, 10**9)), np.arange(1000))
    with pytest.raises(ValueError, match="limit is 16,777,216"):
        bnb.GaussianNB().fit(sparse.csr_array((1000, 20_000)), np.arange(1000))


IRIS = bnb.datasets.load("iris")[0].set_axis(list("abcd"), axis=1), bnb.datasets.load("iris")[1]

NAMED = {
    "record batch": lambda X: pa.RecordBatch.from_pandas(X),
    "record batch reader": lambda X: pa.Table.from_pandas(X).to_reader(),
    "named tuples": lambda X: list(X.itertuples()),
    "mappings": lambda X: list(map(MappingProxyType, X.to_dict("records"))),
    "mapping of columns": lambda X: MappingProxyType(X.to_dict("list")),
    "xarray": xr.DataArray,
}


@pytest.mark.parametrize("form", NAMED)
def test_whatever_names_its_columns_is_matched_by_name(form):
    X, y = IRIS
    model = bnb.NaiveBayes().fit(X, y)
    assert_allclose(model.predict_proba(NAMED[form](X[list("dcba")])), model.predict_proba(X))


@pytest.mark.parametrize(
    "family", [bnb.Categorical(), bnb.Bernoulli(), bnb.Bernoulli(binarize=None)]
)
def test_a_row_from_json_may_spell_dates_and_booleans(family):
    days = pd.to_datetime(["2024-01-01", "2024-01-09", "2024-02-01", "2024-02-20"])
    model = bnb.NaiveBayes({"member": family})
    model.fit({"day": days, "member": [False, False, True, True]}, [0, 0, 1, 1])
    expected = model.predict_proba({"day": pd.Timestamp("2024-01-20"), "member": True})
    for day, member in ("2024-01-20", "yes"), ("2024-01-20T09:00:00+09:00", "예"):
        assert_allclose(model.predict_proba({"day": day, "member": member}), expected)
    for day in "01/02/2024", "2024", "2024-13-01":
        with pytest.raises(ValueError, match=f"'day' holds '{day}' in row 0, but it held dates"):
            model.predict({"day": day, "member": True})


@pytest.mark.parametrize("columns", [2, 8, 19])
def test_long_columns_give_what_rows_give_however_they_are_stored(columns):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(40_003, columns)).astype("f4").astype(float), np.arange(40_003) % 3
    X[rng.random(X.shape) < 0.01] = np.nan
    features = {0: bnb.Nonparametric()} | dict.fromkeys(range(1, columns), bnb.Gaussian())
    apart = pd.DataFrame({j: x.astype("f4" if j % 2 else "f8") for j, x in enumerate(X.T)})
    for same in X, np.asfortranarray(X), X.repeat(2, axis=1)[:, ::2], apart:
        model = bnb.GaussianNB(method="mle").fit(same, y)
        np.testing.assert_allclose(model.theta_[1], np.nanmean(X[y == 1], axis=0), atol=1e-12)
        np.testing.assert_allclose(model.var_[2], np.nanvar(X[y == 2], axis=0))
        mixed = bnb.NaiveBayes(features).fit(same, y)
        by_few_rows = mixed.predict_proba(X[-50:])
        np.testing.assert_allclose(mixed.predict_proba(same)[-50:], by_few_rows)
