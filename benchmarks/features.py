"""Start-up, and each feature and command at a usual size and at ten times it.

python benchmarks/features.py [startup] [library] [commands]
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from speed import medians, peak_megabytes

import bayesnb as bnb

SIZES = (10_000, 100_000)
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


def table(rows):
    """Ten measurements with gaps and ten columns of levels, in three classes."""
    rng = np.random.default_rng(0)
    y = rng.integers(0, 3, rows)
    numbers = rng.normal(rng.normal(0, 0.4, (3, 10))[y])
    numbers[rng.random(numbers.shape) < 0.02] = np.nan
    levels = np.array(list("abcdefg"))[rng.binomial(6, rng.uniform(0.4, 0.6, (3, 10))[y])]
    columns = {f"x{j}": c for j, c in enumerate([*numbers.T, *levels.T])}
    return pd.DataFrame(columns), np.array(["low", "mid", "high"])[y]


def library(rows, folder):
    X, y = table(rows)
    model, calibrated = bnb.NaiveBayes().fit(X, y), bnb.NaiveBayes(calibrate=True).fit(X, y)
    # These never read rows, so their size is the number of columns.
    wide = bnb.GaussianNB().fit(np.random.default_rng(0).random((300, rows // 100)), y[:300])
    path = folder / "wide.bnb"
    return {
        "compare": lambda: bnb.compare(bnb.NaiveBayes(), X, y),
        "learning_curve": lambda: bnb.learning_curve(bnb.NaiveBayes(), X, y),
        "prior_sweep": lambda: bnb.prior_sweep(bnb.NaiveBayes(), X, y),
        "fit, calibrate=True": lambda: bnb.NaiveBayes(calibrate=True).fit(X, y),
        "loo_predict_proba": lambda: model.loo_predict_proba(X, y),
        "predict_interval": lambda: model.predict_interval(X),
        "predict_uncertainty": lambda: model.predict_uncertainty(X),
        "predict_set": lambda: calibrated.predict_set(X),
        "explain(X).weights": lambda: model.explain(X).weights,
        "diagnose": lambda: model.diagnose(X, y),
        "summary (100 and 1,000 columns)": wide.summary,
        "to_arviz (the same)": wide.to_arviz,
        "save (the same)": lambda: wide.save(path),
        "load (the same)": lambda: bnb.load(path),
    }


def commands(rows, folder):
    X, y = table(rows)
    data, model = str(folder / "data.csv"), str(folder / "model.bnb")
    X.assign(label=y).to_csv(data, index=False)
    lines = [
        ("fit", data, "--target", "label", "-o", model),
        ("predict", model, data),
        ("compare", data, "--target", "label"),
        ("diagnose", data, "--target", "label"),
    ]
    return {f"bayesnb {line[0]}": partial(python, "-m", "bayesnb", *line) for line in lines}


def growth(jobs, folder):
    """Each job's seconds and, within this process, peak megabytes, after one run to warm up."""
    found = {}
    for rows in SIZES:
        for name, call in jobs(rows, folder).items():
            if rows == SIZES[0]:
                call()
            memory = f", {peak_megabytes(call):.0f} MB" if jobs is library else ""
            found.setdefault(name, []).append(f"{seconds(call):.3g} s{memory}")
    print("| Job | " + " | ".join(f"{rows:,} rows" for rows in SIZES) + " |\n|---|---|---|")
    for name, cells in found.items():
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parts = {
        "startup": startup,
        "library": partial(growth, library),
        "commands": partial(growth, commands),
    }
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[1:] or parts:
            parts[part](Path(scratch))
