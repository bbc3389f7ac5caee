"""Start-up, and each feature and command at a usual size and at ten times each side.

python benchmarks/features.py [startup] [library] [commands] [dask]
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
from speed import medians

import bayesnb as bnb
from bayesnb import distributed

SHAPES = {
    "10,000 × 20, 3 classes": (10_000, 20, 3),
    "Ten times the rows": (100_000, 20, 3),
    "The columns": (10_000, 200, 3),
    "The classes": (10_000, 20, 30),
}
SCRIPT = (
    "from sklearn.datasets import load_iris; from {} import GaussianNB;"
    "X, y = load_iris(return_X_y=True); GaussianNB().fit(X, y).predict_proba(X)"
)


def python(*arguments, **variables):
    environment = os.environ | variables
    subprocess.run([sys.executable, *arguments], env=environment, check=True, capture_output=True)


def seconds(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def startup(folder):
    scripts = [SCRIPT.format(module) for module in ("bayesnb", "sklearn.naive_bayes")]
    ours, peer = medians(*(partial(python, "-c", script) for script in scripts), seconds=15)
    cold = seconds(partial(python, "-c", scripts[0], NUMBA_CACHE_DIR=str(folder / "empty")))
    (helping,) = medians(partial(python, "-m", "bayesnb", "--help"))
    print(f"Import, fit iris and predict: {ours:.2f} s, {ours / peer:.2f} times scikit-learn's")
    print(f"The first run ever adds {cold - ours:.1f} s. bayesnb --help takes {helping:.2f} s.\n")


def table(rows, columns, classes):
    """Correlated measurements with gaps, and as many columns of levels."""
    rng, half = np.random.default_rng(0), (classes, columns // 2)
    y = rng.integers(0, classes, rows)
    numbers = rng.normal(rng.normal(0, 0.4, half)[y]) + rng.normal(0, 0.5, (rows, 1))
    numbers[rng.random(numbers.shape) < 0.02] = np.nan
    levels = np.array(list("abcdefg"))[rng.binomial(6, rng.uniform(0.4, 0.6, half)[y])]
    cells = {f"x{j}": c for j, c in enumerate([*numbers.T, *levels.T])}
    return pd.DataFrame(cells), np.char.add("class ", y.astype(str))


def library(X, y, folder):
    model, calibrated = bnb.NaiveBayes().fit(X, y), bnb.NaiveBayes(calibrate=True).fit(X, y)
    stack, path = bnb.StackedNB().fit(X, y), folder / "stack.bnb"
    numbers, tenth = X.select_dtypes("number"), X[::10]
    few = np.where(np.arange(len(y)) % 20, None, y)
    return {
        "fit": lambda: bnb.NaiveBayes().fit(X, y),
        "fit, calibrate=True": lambda: bnb.NaiveBayes(calibrate=True).fit(X, y),
        'fit, parents="learn"': lambda: bnb.NaiveBayes(parents="learn").fit(X, y),
        "fit, MultivariateGaussian": lambda: bnb.NaiveBayes(bnb.MultivariateGaussian()).fit(
            numbers, y
        ),
        "fit, TextbookNB": lambda: bnb.TextbookNB().fit(X, y),
        "fit by EM, with 5% of the labels": lambda: bnb.NaiveBayes(
            unlabelled="learn", method="map"
        ).fit(X, few),
        "loo_predict_proba": lambda: model.loo_predict_proba(X, y),
        "predict_interval, a tenth": lambda: model.predict_interval(tenth),
        "predict_uncertainty, a tenth": lambda: model.predict_uncertainty(tenth),
        "predict_set": lambda: calibrated.predict_set(X),
        "explain(X).weights": lambda: model.explain(X).weights,
        "recalibrate": lambda: calibrated.recalibrate(X, y),
        "drift": lambda: model.drift(X),
        "prevalence, a tenth": lambda: model.prevalence(tenth),
        "impute": lambda: model.impute(X),
        "diagnose": lambda: model.diagnose(X, y),
        "summary": model.summary,
        "learning_curve": lambda: bnb.learning_curve(bnb.NaiveBayes(), X, y),
        "prior_sweep": lambda: bnb.prior_sweep(bnb.NaiveBayes(), X, y),
        "StackedNB: fit": lambda: bnb.StackedNB().fit(X, y),
        "StackedNB: predict_proba": lambda: stack.predict_proba(X),
        "StackedNB: predict_uncertainty, a tenth": lambda: stack.predict_uncertainty(tenth),
        "StackedNB: explain, a tenth": lambda: stack.explain(tenth).weights,
        "StackedNB: save and load": lambda: (stack.save(path), bnb.load(path)),
        "StackedNB: partial_fit": lambda: stack.partial_fit(X, y),
    }


def commands(X, y, folder):
    data, model = str(folder / "data.csv"), str(folder / "model.bnb")
    X.assign(label=y).to_csv(data, index=False)
    lines = [
        ("fit", data, "--target", "label", "-o", model),
        ("predict", model, data),
        ("explain", model, data),
        ("drift", model, data),
        ("update", model, data, "-o", str(folder / "updated.bnb")),
        ("compare", data, "--target", "label", "--cv", "5"),
        ("diagnose", data, "--target", "label"),
    ]
    return {f"bayesnb {line[0]}": partial(python, "-m", "bayesnb", *line) for line in lines}


def dask(X, y, folder):
    frame = dd.from_pandas(X.assign(label=y), npartitions=8).persist()
    rows, labels, jobs = frame.drop(columns="label"), frame["label"], {}
    for model in bnb.NaiveBayes(), bnb.StackedNB():
        name = f"Dask, {type(model).__name__}"
        jobs[f"{name}: fit"] = partial(distributed.fit, model, rows, labels)
        jobs[f"{name}: predict_proba"] = lambda m=model: distributed.predict_proba(
            m, rows
        ).compute()
    return jobs


def growth(jobs, folder):
    """Each job's seconds, after one run at the usual size to warm up."""
    found = {}
    for shape in SHAPES.values():
        for name, call in jobs(*table(*shape), folder).items():
            if name not in found:
                call()
            found.setdefault(name, []).append(f"{seconds(call):.2g}")
    print("| Job | " + " | ".join(SHAPES) + " |\n" + "|---" * (len(SHAPES) + 1) + "|")
    for name, cells in found.items():
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parts = {
        "startup": startup,
        "library": partial(growth, library),
        "commands": partial(growth, commands),
        "dask": partial(growth, dask),
    }
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[1:] or parts:
            parts[part](Path(scratch))
