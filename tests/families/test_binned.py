import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayesnb as bnb


def data(rows=60):
    rng = np.random.default_rng(0)
    y = np.arange(rows) % 3
    X = np.c_[rng.exponential(1 + y), rng.poisson(3 + 4 * y), rng.random(rows) < 0.2]
    X[::7, 0] = np.nan
    return X, y


def test_given_cuts_are_categorical_on_the_bins_that_pandas_makes():
    X, y = data()
    codes = pd.cut(X[:, 1], [-np.inf, 2, 5, 99, np.inf], right=False, labels=False)[:, None]
    peer = bnb.CategoricalNB(alpha=1, levels=range(4)).fit(codes, y)
    model = bnb.NaiveBayes(bnb.Binned(alpha=1, bins=[2, 5, 99])).fit(X[:, [1]], y)
    assert_allclose(model.predict_joint_log_proba(X[:, [1]]), peer.predict_joint_log_proba(codes))


def test_learned_bins_hold_equal_weight_and_are_named_as_intervals():
    model = bnb.NaiveBayes(bnb.Binned(bins=3)).fit(np.arange(12.0)[:, None], [0, 1] * 6)
    statistics = model.fitted_.blocks[0].statistics
    assert statistics.layout((0,)).keys == ["[-inf, 3.5)", "[3.5, 7.5)", "[7.5, inf)"]
    assert statistics.counts.sum(axis=0).tolist() == [4, 4, 4]


def test_learned_bins_stream_merge_respect_weights_and_return_through_the_prior():
    X, y = data()
    X, y, weights = X[np.argsort(-y)], -np.sort(-y), np.arange(60) % 4

    def new(prior=None):
        return bnb.NaiveBayes(bnb.Binned(prior, bins=5))

    model, streamed = new().fit(X.repeat(weights, axis=0), y.repeat(weights)), new()
    for i in np.flatnonzero(weights):
        streamed.partial_fit(X[[i]], y[[i]], sample_weight=weights[[i]])
    merged = new().fit(X[:25], y[:25], weights[:25]).merge(new().fit(X[25:], y[25:], weights[25:]))
    for other in streamed, merged, new(model.prior_).fit(X, y, weights):
        assert_allclose(other.predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize(("scale", "origin"), [(0.1, 0), (1e200, 0), (1e-200, 0), (1, 1e12)])
def test_units_and_origin_change_nothing(scale, origin):
    X, y = data()
    X, query = np.round(X * 10) * 2, np.tile(np.arange(-3.0, 300)[:, None], 3)
    if origin:  # which is too large to tell half way from just short of it
        query = query[1::2]
    expected = bnb.NaiveBayes(bnb.Binned()).fit(X, y).predict_proba(query)
    model = bnb.NaiveBayes(bnb.Binned()).fit(X * scale + origin, y)
    assert_allclose(model.predict_proba(query * scale + origin), expected)


def test_a_bin_is_spelt_as_a_value_inside_it():
    X, y = data()
    model = bnb.NaiveBayes(bnb.Binned()).fit(np.nan_to_num(X), y)
    family, statistics = model.fitted_.blocks[0].family, model.fitted_.blocks[0].statistics
    codes = family.observed(model.read_table(np.nan_to_num(X)), statistics)
    values = np.column_stack(family.decode(statistics, codes))
    assert_allclose(family.observed(model.read_table(values), statistics), codes)


def test_a_saved_model_goes_on_learning(tmp_path):
    X, y = data()
    bnb.NaiveBayes(bnb.Binned()).fit(X[:20], y[:20]).save(tmp_path / "model")
    model = bnb.load(tmp_path / "model").partial_fit(X[20:], y[20:])
    assert_allclose(model.predict_proba(X), bnb.NaiveBayes(bnb.Binned()).fit(X, y).predict_proba(X))


def test_constant_and_empty_columns_are_left_out():
    X = np.c_[[7, 7, 7, 7], [np.nan] * 4, [1, 2, 3, 4]]
    model = bnb.NaiveBayes(bnb.Binned()).fit(X, [0, 0, 1, 1])
    assert set(model.fitted_.left_out) == {0, 1}
    assert model.predict(X).tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize("bins", [1, 2.5, [], [2, 1], [1, np.nan], "auto", True])
def test_bad_bins_are_refused(bins):
    with pytest.raises(ValueError, match="bins must be"):
        bnb.Binned(bins=bins)


def test_an_infinity_is_refused():
    with pytest.raises(ValueError, match="'x' holds inf in row 1"):
        bnb.NaiveBayes(bnb.Binned()).fit({"x": [1, np.inf]}, [0, 1])
