import os

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayesnb as bnb

pytest.importorskip("distributed", reason="needs the dask extra")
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

    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster):
        lazy = dd.from_pandas(frame, npartitions=12)
        X = lazy.drop(columns=["label", "weight"])
        y = lazy["label"].map_partitions(lose_this_worker_once, meta=lazy["label"]._meta)
        model = bnb.distributed.fit(bnb.NaiveBayes(FEATURES), X, y)
        proba = bnb.distributed.predict_proba(model, X).compute()
    assert marker.exists()
    local = bnb.NaiveBayes(FEATURES).fit(frame.drop(columns=["label", "weight"]), frame["label"])
    assert_allclose(proba, local.predict_proba(frame), atol=1e-12)
