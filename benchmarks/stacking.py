"""`StackedNB` beside logistic regression, a random forest, LightGBM and CatBoost.

    python benchmarks/stacking.py DATA --cache FOLDER     # needs the extra `benchmarks`

DATA holds the folders `tabular` and `applied`, and the protocol is that of `quality.py`. CatBoost
takes hours, so keep the rivals' results with --cache. With --speed, each model instead fits and
predicts one fold of every table, and is timed in this run.
"""

import argparse
import json
import os
import time
import warnings
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from quality import SIZES, figures, read_table, splits
from rivals import RIVALS

import bayesnb as bnb

OURS, BASE = "StackedNB", "base rate"
FOLDERS = ("tabular", "applied")

#: CatBoost takes too long on these, with their many classes and nominal columns.
SLOW = ("audiology", "soybean")


def stacked(train, y, test):
    return bnb.StackedNB().fit(train, y).predict_proba(test)


def base_rate(train, y, test):
    return np.tile(np.bincount(y) / len(y), (len(test), 1))


MODELS = {OURS: stacked, BASE: base_rate, **RIVALS}


def run(name, X, y, size):
    lines = []
    for train, test in splits(y, size):
        codes = np.searchsorted(np.unique(y[train]), y)
        model = MODELS[name] if codes[train].any() else base_rate  # one class needs no model
        with warnings.catch_warnings(action="ignore"):  # of rare classes and unseen levels
            proba = model(X.iloc[train], codes[train], X.iloc[test])
        loss = -np.log(proba[np.arange(len(test)), codes[test]].clip(1e-15))
        right = proba.argmax(axis=1) == codes[test]
        lines.append(pd.DataFrame({"right": right, "confidence": proba.max(axis=1), "loss": loss}))
    return figures(pd.concat(lines), size)


def tables(options):
    for folder in FOLDERS:
        index = json.loads((options.data / folder / "index.json").read_text("utf-8"))
        for table, about in index.items():
            if table in (options.tables or index) and not (
                table in SLOW and "CatBoost" in options.rivals
            ):
                path = options.data / folder / f"{table}.csv"
                yield folder, table, *read_table(path, about, None if options.whole else 2500)


def measure(options):
    cached, found = joblib.Memory(options.cache, verbose=0).cache(run), {}
    for folder, table, X, y in tables(options):
        for label in options.sizes:
            for name in OURS, BASE, *options.rivals:
                figures = (run if name == OURS else cached)(name, X, y, SIZES[label])
                found[folder, label, table, name] = figures
    return pd.DataFrame.from_dict(found, "index").rename_axis(["data", "size", "table", "model"])


def summarise(found):
    """Means over the tables, and on how many of them `StackedNB` has the lower log-loss."""
    cell, losses = ["data", "size"], found.log_loss.unstack("model")
    summary = found.groupby([*cell, "model"]).mean()
    means = losses.groupby(cell).mean()
    summary["times ours"] = means.div(means[OURS], axis=0).stack()
    summary["tables lost to ours"] = losses.gt(losses[OURS], axis=0).groupby(cell).sum().stack()
    summary["tables won"] = losses.eq(losses.min(axis=1), axis=0).groupby(cell).sum().stack()
    return summary


def time_all(options):
    """The seconds of each table and model, after one untimed fit."""
    seconds, names = {}, (OURS, *options.rivals)
    for _, table, X, y in tables(options):
        train, test = next(splits(y, None))
        arguments = X.iloc[train], np.unique(y[train], return_inverse=True)[1], X.iloc[test]
        for name in names:
            with warnings.catch_warnings(action="ignore"):
                if name == OURS or len(seconds) < len(names):  # kernels load, libraries import
                    MODELS[name](*arguments)
                start = time.perf_counter()
                MODELS[name](*arguments)
            seconds[table, name] = time.perf_counter() - start
    return pd.Series(seconds).unstack()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    data = os.environ.get("BAYESNB_DATA")
    default = Path(data).parent if data else None
    parser.add_argument("data", type=Path, nargs="?" if default else None, default=default)
    parser.add_argument("--tables", nargs="+", help="only these tables")
    parser.add_argument("--rivals", nargs="*", choices=RIVALS, default=list(RIVALS))
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--whole", action="store_true", help="do not cut tables to 2,500 rows")
    parser.add_argument("--speed", action="store_true", help="measure time, and not quality")
    parser.add_argument("--cache", help="a folder that keeps the rivals' results")
    parser.add_argument("--csv", help="write each table's figures to this file")
    options = parser.parse_args()
    found = time_all(options) if options.speed else measure(options)
    if options.csv:
        found.to_csv(options.csv)
    if options.speed:
        ratios = found.div(found[OURS], axis=0)
        summary = pd.DataFrame({"in all": found.sum() / found[OURS].sum()})
        print("Times as long as StackedNB")
        print(summary.assign(median=ratios.median(), least=ratios.min()).round(2).to_string())
        return
    print(summarise(found).round(3).to_string())
    losses = found.log_loss.unstack("model")
    print("\nWorse than the base rate:")
    print(losses.loc[losses[OURS] > losses[BASE], [OURS, BASE]].round(3).to_string())
    if "CatBoost" in options.rivals:
        print(f"\nSkipped, as too slow for CatBoost: {', '.join(SLOW)}.")


if __name__ == "__main__":
    main()
