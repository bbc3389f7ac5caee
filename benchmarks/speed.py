"""fit and predict_proba against scikit-learn, in turn, in one process, with default settings.

    python benchmarks/speed.py [WORD ...]

Words pick the jobs whose names hold them. Jobs on public data need BAYESNB_DATA.
"""

import os
import sys
import time
import tracemalloc
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse
from sklearn import naive_bayes as sk
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OrdinalEncoder

import bayesnb as bnb

rng = np.random.default_rng(0)
POOL = ThreadPoolExecutor(os.cpu_count())
ADD_ONE = {"alpha": 1, "method": "map"}


class Job(NamedTuple):
    ours: Any
    peer: Any
    X: Any
    y: Any
    #: Settings under which ours must equal the peer, or None where the peer imputes.
    as_peer: dict | None
    query: Any = None


class MixedPeer:
    """scikit-learn as its users combine it on a raw frame."""

    def fit(self, X, y):
        X = X if isinstance(X, pd.DataFrame) else X.to_pandas()
        numbers = list(X.select_dtypes("number"))
        encode = OrdinalEncoder(encoded_missing_value=np.nan)
        levels = make_pipeline(encode, SimpleImputer(strategy="most_frequent"), sk.CategoricalNB())
        parts = [
            (make_pipeline(SimpleImputer(), sk.GaussianNB()), numbers),
            (levels, [name for name in X if name not in numbers]),
        ]
        self.parts = [(model.fit(X[names], y), names) for model, names in parts]
        self.classes_ = levels.classes_
        return self

    def predict_proba(self, X):
        X = X if isinstance(X, pd.DataFrame) else X.to_pandas()
        joint = sum(m[-1].predict_joint_log_proba(m[:-1].transform(X[n])) for m, n in self.parts)
        joint -= self.parts[1][0][-1].class_log_prior_
        powers = np.exp(joint - joint.max(axis=1, keepdims=True))
        return powers / powers.sum(axis=1, keepdims=True)


def data_file(name):
    return Path(os.environ["BAYESNB_DATA"]).resolve().parent / name


def gaussian(rows, columns, classes, convert=np.asarray, labels=np.asarray, ours=bnb.GaussianNB):
    y = rng.permutation(rows) % classes
    centres = rng.normal(size=(classes, columns)) * rng.uniform(0.05, 1, columns)
    spreads = np.exp(rng.normal(size=(classes, columns)) * rng.uniform(0, 0.5, columns))
    X = convert(centres[y] + spreads[y] * rng.normal(size=(rows, columns)))
    declared = {"features": bnb.Gaussian()} if ours is bnb.NaiveBayes else {}
    return Job(ours(), sk.GaussianNB(), X, labels(y), {"method": "mle", **declared})


def with_gaps():
    job = gaussian(500_000, 50, 10)
    job.X[rng.random(job.X.shape) < 0.05] = np.nan
    return job._replace(peer=make_pipeline(SimpleImputer(), sk.GaussianNB()), as_peer=None)


def categorical(rows, columns, classes):
    y = rng.permutation(rows) % classes
    noise = rng.integers(0, 8, (rows, columns))
    X = np.where(rng.random(noise.shape) < 0.2, rng.integers(0, 8, (classes, columns))[y], noise)
    return Job(bnb.CategoricalNB(), sk.CategoricalNB(), X, y, ADD_ONE)


def binned(family):
    job, bins = gaussian(500_000, 30, 5), KBinsDiscretizer(10, encode="ordinal")
    peer = make_pipeline(bins, sk.CategoricalNB())
    return job._replace(ours=bnb.NaiveBayes(family), peer=peer, as_peer=None)


def mnist():
    file = np.load(data_file("large/mnist.npz"))
    X, models = file["x_train"].reshape(60_000, -1), (bnb.BernoulliNB, sk.BernoulliNB)
    return Job(*(model(binarize=127) for model in models), X, file["y_train"], ADD_ONE)


def counts(X, y, query=None, name="MultinomialNB", **options):
    return Job(getattr(bnb, name)(**options), getattr(sk, name)(), X, y, ADD_ONE, query)


def newsgroups(**options):
    X, query = (
        sparse.load_npz(data_file(f"large/20news_{s}_counts.npz")) for s in ("train", "test")
    )
    return counts(X, np.load(data_file("large/20news_labels.npz"))["train"], query, **options)


def sparse_counts(rows=200_000, words=100_000, length=60, classes=20, **options):
    y = rng.permutation(rows) % classes
    drawn = (words ** rng.random((rows, length))).astype(np.int32) - 1  # Zipf's law
    drawn[:, :5] = (drawn[:, :5] + y[:, None]) % words
    starts = np.arange(0, drawn.size + 1, length)
    X = sparse.csr_matrix((np.ones(drawn.size, np.int64), drawn.ravel(), starts), (rows, words))
    X.sum_duplicates()
    return counts(X, y, **options)


def dense_counts():
    y = rng.permutation(200_000) % 10
    return counts(rng.poisson(rng.gamma(1, 1, (10, 100))[y]), y)


def adult(copies=1, convert=lambda frame: frame):
    X = pd.concat([pd.read_csv(data_file("tabular/adult.csv"))] * copies, ignore_index=True)
    y = X.pop("class")
    return Job(bnb.NaiveBayes(), MixedPeer(), convert(X), y, None)


def iris(**options):
    X, y = load_iris(return_X_y=True, **options)
    return Job(bnb.GaussianNB(), sk.GaussianNB(), X, y, {"method": "mle"})


def one_row(job):
    return job._replace(query=job.X[:1])


def named(X):
    return {f"x{j}": column.copy() for j, column in enumerate(X.T)}


JOBS: dict[str, Callable[[], Job]] = {
    "Gaussian 1,000,000 x 50, 10 classes": lambda: gaussian(1_000_000, 50, 10),
    "Categorical 1,000,000 x 20, 10 classes": lambda: categorical(1_000_000, 20, 10),
    "Bernoulli, MNIST as uint8": mnist,
    "Multinomial, 20 Newsgroups": newsgroups,
    "Multinomial, 20 Newsgroups, MAP": partial(newsgroups, method="map"),
    "Multinomial, sparse 200,000 x 100,000": sparse_counts,
    "Multinomial, sparse 200,000 x 100,000, MAP": partial(sparse_counts, method="map"),
    "Binned 500,000 x 30, 5 classes": partial(binned, bnb.Binned()),
    "Nonparametric, the same": partial(binned, bnb.Nonparametric()),
    "Mixed frame, adult": adult,
    "Mixed frame, adult x 20": lambda: adult(20),
    "Iris": iris,
    "One row of an array, iris": lambda: one_row(iris()),
    "One row of an array, categorical": lambda: one_row(categorical(5000, 20, 10)),
    "One row of an array, sparse": lambda: one_row(sparse_counts(5000, 20_000)),
    "One row of a frame, iris": lambda: one_row(iris(as_frame=True)),
    "One row of a frame, adult": lambda: one_row(adult()),
    "Shape: 2 classes": lambda: gaussian(500_000, 50, 2),
    "Shape: 1,000 classes": lambda: gaussian(20_000, 20, 1000),
    "Shape: 3 columns": lambda: gaussian(2_000_000, 3, 3),
    "Shape: 10,000 columns": lambda: gaussian(1000, 10_000, 5),
    "Shape: float32": lambda: gaussian(500_000, 50, 10, lambda X: X.astype(np.float32)),
    "Shape: Fortran order": lambda: gaussian(500_000, 50, 10, np.asfortranarray),
    "Shape: missing cells": with_gaps,
    "Shape: string labels": lambda: gaussian(500_000, 50, 10, labels=lambda y: y.astype(str)),
    "Shape: pandas, families chosen": lambda: gaussian(
        500_000, 50, 10, lambda X: pd.DataFrame(named(X), copy=False), ours=bnb.NaiveBayes
    ),
    "Shape: Polars": lambda: gaussian(500_000, 50, 10, lambda X: pl.DataFrame(named(X))),
    "Shape: Polars, adult x 5": lambda: adult(5, pl.from_pandas),
    "Shape: categorical, 2 classes": lambda: categorical(500_000, 20, 2),
    "Shape: categorical, 1,000 classes": lambda: categorical(20_000, 20, 1000),
    "Shape: categorical, 10,000 columns": lambda: categorical(500, 10_000, 3),
    "Shape: multinomial, dense": dense_counts,
    "Shape: multinomial, 2 classes": lambda: sparse_counts(classes=2),
    "Shape: Bernoulli, 20 Newsgroups": partial(newsgroups, name="BernoulliNB"),
}


def medians(*calls, seconds=1.5):
    """The median time of each call, run in turn after one warm-up."""
    for call in calls:
        call()
    times, deadline = [], time.perf_counter() + seconds
    while len(times) < 5 or (time.perf_counter() < deadline and len(times) < 2000):
        times.append([])
        for call in calls:
            start = time.perf_counter()
            call()
            times[-1].append(time.perf_counter() - start)
    return np.median(times, axis=0)


def peak_megabytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def reader(X):
    """A call that reads each byte of a large array or sparse matrix once, on all cores."""
    arrays = [X.data, X.indices] if sparse.issparse(X) else [X]
    if not all(isinstance(a, np.ndarray) for a in arrays) or arrays[0].nbytes < 1e6:
        return None
    flat = [a.ravel(order="K").view(np.uint8) for a in arrays]
    parts = [part for a in flat for part in np.array_split(a, os.cpu_count())]
    return lambda: list(POOL.map(np.max, parts))


def check(job):
    """Ours equals the peer where they share a model, and by default is as accurate on new rows."""
    X, y = job.X[:2000], np.asarray(job.y)
    theirs = job.peer.predict_proba(X)
    if job.as_peer is not None:
        same = clone(job.ours).set_params(**job.as_peer).fit(job.X, job.y).predict_proba(X)
        tolerance = 1e-2 if getattr(job.X, "dtype", None) == np.float32 else 1e-5
        assert np.abs(same - theirs).max() < tolerance, np.abs(same - theirs).max()
    if (held := min(len(y) // 5, 5000)) >= 1000:
        ours, theirs = (
            model.fit(job.X[held:], y[held:]).predict_proba(job.X[:held]).argmax(axis=1)
            for model in (job.ours, job.peer)
        )
        accuracy = [np.mean(job.ours.classes_[best] == y[:held]) for best in (ours, theirs)]
        assert accuracy[0] > accuracy[1] - 0.02, accuracy


def measure(job):
    query, models = job.X if job.query is None else job.query, (job.ours, job.peer)
    fits = [partial(model.fit, job.X, job.y) for model in models]
    predictions = [partial(model.predict_proba, query) for model in models]
    cells = []
    for calls, X in (fits, job.X), (predictions, query):
        ours, peer = medians(*calls)
        limit = f"{peer / medians(read, seconds=0.2)[0]:.0f}x" if (read := reader(X)) else "-"
        cells += [f"{peer / ours:.1f}x ({ours * 1e3:.3g} ms)", limit]
    # Scoring tables are built by the first prediction after a fit, which this column counts.
    both = [lambda m=model: m.fit(job.X, job.y).predict_proba(query) for model in models]
    ours, peer = medians(*both)
    check(job)
    output = query.shape[0] * len(job.ours.classes_) * 8 / 1e6
    memory = " / ".join(f"{max(peak_megabytes(call) - output, 0):.0f}" for call in both)
    return [*cells, f"{peer / ours:.1f}x", memory]


def main(words):
    print("| Job | fit | limit | predict_proba | limit | both | Extra MB, ours / peer |")
    print("|---" * 7 + "|")
    for name, make in JOBS.items():
        if not words or any(word.lower() in name.lower() for word in words):
            print("| " + " | ".join([name, *measure(make())]) + " |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
