import os

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import bayesnb as bnb

pytest.importorskip("distributed", reason="needs the dask extra")
import dask
import dask.array as da
import dask.dataframe as dd
from distributed import Client, LocalCluster

FEATURES = {"visits": bnb.Poisson(), "note": bnb.Text()}


@pytest.fixture(scope="module")
def frame():
    """Sorted by class, so that partitions differ in their classes, levels and words."""
    rng, kind = np.random.default_rng(0), np.repeat([2, 0, 1], 400)
    return pd.DataFrame(
        {
            "size": np.where(rng.random(1200) < 0.1, np.nan, rng.normal(kind)),
            "colour": np.array(list("abcde"))[kind + rng.integers(0, 3, 1200)],
            "flag": (kind + rng.integers(0, 2, 1200) > 1).astype(int),
            "visits": rng.poisson(1 + kind),
            "note": [f"word{k + rng.integers(3)} and more{rng.integers(9)}" for k in kind],
            "weight": rng.integers(0, 3, 1200),
            "label": np.array(["x", "y", "z"])[kind],
        }
    )


def fit_both(frame, lazy):
    columns = ["size", "colour", "flag", "visits", "note"]
    local = bnb.NaiveBayes(FEATURES).fit(frame[columns], frame["label"], frame["weight"])
    model = bnb.distributed.fit(
        bnb.NaiveBayes(FEATURES), lazy[columns], lazy["label"], lazy["weight"]
    )
    return local, model


def test_frames_give_the_local_fit_even_with_empty_partitions(frame):
    lazy = dd.from_pandas(frame, npartitions=11)
    kept = lazy[lazy["label"] != "x"]
    local, model = fit_both(frame[frame["label"] != "x"], kept)
    assert model.features_ == local.features_
    proba = bnb.distributed.predict_proba(model, kept).compute()
    assert proba.columns.tolist() == ["y", "z"]
    assert_allclose(proba, local.predict_proba(frame.loc[proba.index]), atol=1e-12)


def test_arrays_may_be_chunked_any_way():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(500, 6)), rng.integers(0, 3, 500)
    lazy = da.from_array(X, chunks=(70, 4))
    model = bnb.distributed.fit(bnb.GaussianNB(), lazy, da.from_array(y, chunks=110))
    expected = bnb.GaussianNB().fit(X, y).predict_proba(X)
    assert_allclose(bnb.distributed.predict_proba(model, lazy).compute(), expected, atol=1e-12)


def test_what_cannot_be_distributed_says_so():
    X, y = da.ones((9, 2), chunks=3), da.ones(9, chunks=3)
    with pytest.raises(ValueError, match="all the rows at once"):
        bnb.distributed.fit(bnb.GaussianNB(calibrate=True), X, y)
    with pytest.raises(TypeError, match="must be a Dask"):
        bnb.distributed.fit(bnb.GaussianNB(), X, np.ones(9))
    with pytest.raises(ValueError, match=r"holds -1 in row 0.*within partition"):
        bnb.distributed.fit(bnb.PoissonNB(), -X, y)


def test_a_cluster_that_loses_a_worker_midway_gives_the_local_fit(frame, tmp_path):
    marker = tmp_path / "lost"

    def lose_this_worker_once(labels, partition_info=None):
        # Labels are first read by the pass that summarises, and late partitions midway through it.
        if partition_info and partition_info["number"] == 5 and not marker.exists():
            marker.touch()
            os._exit(1)
        return labels

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": tmp_path}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster):
        lazy = dd.from_pandas(frame, npartitions=12)
        X = lazy.drop(columns=["label", "weight"])
        y = lazy["label"].map_partitions(lose_this_worker_once, meta=lazy["label"]._meta)
        model = bnb.distributed.fit(bnb.NaiveBayes(FEATURES), X, y)
        proba = bnb.distributed.predict_proba(model, X).compute()
    assert marker.exists()
    local = bnb.NaiveBayes(FEATURES).fit(frame.drop(columns=["label", "weight"]), frame["label"])
    assert_allclose(proba, local.predict_proba(frame), atol=1e-12)


@pytest.fixture(scope="module")
def iris():
    X, y = bnb.datasets.load("iris")
    return X.assign(label=y.astype(str), key=np.random.default_rng(0).permutation(150))


REARRANGEMENTS = {
    "merge": lambda lazy: lazy.drop(columns="label").merge(lazy[["key", "label"]], on="key"),
    "shuffle": lambda lazy: lazy.shuffle("key"),
    "set_index": lambda lazy: lazy.assign(group=lazy["key"] % 7).set_index("group"),
    "sort": lambda lazy: lazy.sort_values("key"),
    "sample": lambda lazy: lazy.sample(frac=1.0),
}


def assert_fits_as_in_memory(lazy, iris):
    columns = list(iris.columns[:4])
    model = bnb.distributed.fit(bnb.GaussianNB(), lazy[columns], lazy["label"])
    assert_allclose(model.theta_, bnb.GaussianNB().fit(iris[columns], iris["label"]).theta_)


@pytest.mark.parametrize("how", REARRANGEMENTS)
@pytest.mark.parametrize("method", ["disk", "tasks"])
def test_rows_keep_their_labels_when_rearranged(iris, how, method):
    with dask.config.set({"dataframe.shuffle.method": method}):
        assert_fits_as_in_memory(REARRANGEMENTS[how](dd.from_pandas(iris, npartitions=8)), iris)


def test_rows_keep_their_labels_when_a_cluster_rearranges_them(iris, tmp_path):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": tmp_path}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster):
        for rearrange in REARRANGEMENTS.values():
            assert_fits_as_in_memory(rearrange(dd.from_pandas(iris, npartitions=8)), iris)


def test_a_folder_of_parquet_files(iris, tmp_path):
    dd.from_pandas(iris, npartitions=8).to_parquet(tmp_path)
    assert_fits_as_in_memory(dd.read_parquet(tmp_path), iris)


def test_labels_in_another_order_are_refused(iris):
    lazy = dd.from_pandas(iris, npartitions=3)
    backwards = lazy["label"].map_partitions(lambda part: part[::-1])
    with pytest.raises(ValueError, match="different indexes"):
        bnb.distributed.fit(bnb.GaussianNB(), lazy[list(iris.columns[:4])], backwards)


@pytest.mark.parametrize("kind", [sparse.coo_matrix, sparse.coo_array, sparse.csc_array])
def test_sparse_blocks_of_any_format(kind):
    X, y = np.random.default_rng(0).poisson(1, (60, 5)), np.arange(60) % 3
    lazy = da.from_array(X, chunks=(25, 5)).map_blocks(kind)
    model = bnb.distributed.fit(bnb.MultinomialNB(), lazy, da.from_array(y, chunks=25))
    expected = bnb.MultinomialNB().fit(X, y).predict_proba(X)
    assert_allclose(bnb.distributed.predict_proba(model, lazy).compute(), expected)


def test_families_come_from_all_the_rows():
    rng = np.random.default_rng(0)
    code = rng.integers(30_000, size=400_000)
    X = pd.DataFrame({"product": [f"P{c}" for c in code], "X": np.arange(len(code))})
    X["late"] = np.where(X["X"] < 399_990, code % 2, 5)
    lazy = dd.from_pandas(X.assign(label=code % 2), npartitions=8)
    model = bnb.distributed.fit(bnb.NaiveBayes(), lazy[list(X)], lazy["label"])
    product, counter, late = model.features_.values()
    assert (product, counter) == (bnb.Categorical(), "left out: it numbers the rows")
    assert late.cuts == pytest.approx([0.5, 3])
    assert model.features_ == bnb.NaiveBayes().fit(X, code % 2).features_


def test_a_class_of_weightless_partitions_stays(iris):
    lazy = dd.from_pandas(iris.assign(w=np.repeat([0, 1, 1], 50)), npartitions=3)
    model = bnb.distributed.fit(bnb.GaussianNB(), lazy[[iris.columns[0]]], lazy["label"], lazy["w"])
    assert model.class_count_.tolist() == [0, 50, 50]
