"""Accuracy, log-loss, calibration and set coverage on a folder of tables, beside scikit-learn.

    python benchmarks/quality.py FOLDER

The folder holds NAME.csv files whose target is the column `class`, and an index.json that lists
each one's `nominal` and `identifiers` columns. Each table is shuffled, cut to 2,500 rows and
split into 5 folds. Every model learns once from the whole training fold and once from 40 rows
of it. Test rows whose class is not in training are skipped, and the rest are pooled.
"""

import argparse
import json
import os
import warnings
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from scipy import special, stats
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import bayesnb as bnb

SIZES = {"40 rows": 40, "all rows": None}
COVERAGE = 0.9
PEER = "scikit-learn"


class MixedNB(ClassifierMixin, BaseEstimator):
    """scikit-learn as its users combine it. `levels` is 0 for the Gaussian columns.

    Any of `classes` that training lacks gets probability 0, so that inner folds agree in shape.
    """

    def __init__(self, levels, classes):
        self.levels, self.classes = levels, classes

    def fit(self, X, y):
        coded = self.levels > 0
        seen, counts = np.unique(y, return_counts=True)
        self.classes_, self.seen_ = self.classes, np.isin(self.classes, seen)
        self.log_prior_ = np.log(counts / len(y))
        kinds = [
            (~coded & (np.nanstd(X, axis=0) > 0).any(where=~coded), "mean", GaussianNB()),
            (coded, "most_frequent", CategoricalNB(min_categories=self.levels[coded])),
        ]
        self.parts_ = [
            (columns, make_pipeline(imputer(strategy), model).fit(X[:, columns], y))
            for columns, strategy, model in kinds
            if columns.any()
        ]
        return self

    def predict_proba(self, X):
        likelihoods = (
            part[-1].predict_joint_log_proba(part[0].transform(X[:, columns])) - self.log_prior_
            for columns, part in self.parts_
        )
        proba = np.zeros((len(X), len(self.classes)))
        proba[:, self.seen_] = special.softmax(self.log_prior_ + sum(likelihoods), axis=1)
        return proba

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def imputer(strategy):
    return SimpleImputer(strategy=strategy, keep_empty_features=True)


def calibrated_peer(levels, y, method):
    classes, counts = np.unique(y, return_counts=True)
    folds = 5 if counts.min() >= 5 else list(KFold(5).split(y))  # too rare to stratify
    return CalibratedClassifierCV(MixedNB(levels, classes), method=method, cv=folds)


def logistic_regression(levels, y):
    columns = make_column_transformer(
        (make_pipeline(imputer("mean"), StandardScaler()), levels == 0),
        (
            make_pipeline(imputer("most_frequent"), OneHotEncoder(handle_unknown="ignore")),
            levels > 0,
        ),
    )
    return make_pipeline(columns, LogisticRegression(max_iter=1000))


OURS = {"bayesnb": False, 'calibrate="temperature"': "temperature", "calibrate=True": True}
PEERS = {
    PEER: lambda levels, y: MixedNB(levels, np.unique(y)),
    "CalibratedClassifierCV, sigmoid": lambda *data: calibrated_peer(*data, "sigmoid"),
    "CalibratedClassifierCV, isotonic": lambda *data: calibrated_peer(*data, "isotonic"),
    "CalibratedClassifierCV, temperature": lambda *data: calibrated_peer(*data, "temperature"),
    "logistic regression": logistic_regression,
}


def read_table(path, about, most=2500):
    strings = dict.fromkeys([*about["nominal"], "class"], str)
    frame = pd.read_csv(path, dtype=strings, keep_default_na=False, na_values=[""])
    frame = frame.drop(columns=about["identifiers"]).sample(frac=1, random_state=0)[:most]
    return frame.drop(columns="class"), pd.factorize(frame["class"], sort=True)[0]


def as_codes(X):
    """The table as floats for scikit-learn, and each column's number of levels."""
    columns, levels = [], []
    for _, column in X.dropna(axis=1, how="all").items():
        codes, values = pd.factorize(column, sort=True)
        measured = pd.api.types.is_numeric_dtype(column) and len(values) > 2
        columns.append(column.to_numpy(float) if measured else np.where(codes < 0, np.nan, codes))
        levels.append(0 if measured else len(values))
    return np.column_stack(columns), np.array(levels)


def splits(y, size):
    for train, test in KFold(5).split(y):
        train = np.random.default_rng(test[0]).permutation(train)[:size]
        yield train, test[np.isin(y[test], y[train])]


def outcomes(model, X, y):
    """One line for each test row."""
    proba, own = model.predict_proba(X), (np.arange(len(y)), np.searchsorted(model.classes_, y))
    lines = {
        "label": y,
        "right": proba.argmax(axis=1) == own[1],
        "confidence": proba.max(axis=1),
        "loss": -np.log(proba[own].clip(1e-15)),
    }
    if getattr(model, "calibrate", False):
        for suffix, by_class in ("", False), ("_by_class", True):
            sets = model.predict_set(X, COVERAGE, by_class=by_class)
            lines |= {f"coverage{suffix}": sets[own], f"size{suffix}": sets.sum(axis=1)}
    return pd.DataFrame(lines)


def run_ours(X, y, size, name):
    model = bnb.NaiveBayes(calibrate=OURS[name], random_state=0)
    return pd.concat(
        outcomes(model.fit(X.iloc[train], y[train]), X.iloc[test], y[test])
        for train, test in splits(y, size)
    )


def run_peer(X, y, size, name):
    (X, levels), lines = as_codes(X), []
    with warnings.catch_warnings(action="ignore"):  # of empty columns and of rare classes
        for train, test in splits(y, size):
            codes = np.searchsorted(np.unique(y[train]), y)
            model = PEERS[name](levels, codes[train]).fit(X[train], codes[train])
            lines.append(outcomes(model, X[test], codes[test]))
    return pd.concat(lines)


def figures(lines, size):
    bins = np.minimum(lines.confidence * 10, 9).astype(int).to_numpy()
    found = {
        "accuracy": 100 * lines.right.mean(),
        "log_loss": lines.loss.mean(),
        "ece": np.abs(np.bincount(bins, lines.right - lines.confidence)).sum() / len(lines),
    }
    if "coverage" in lines:
        found |= lines.filter(regex="^(coverage|size)").mean().to_dict()
        # Both the test rows and the training rows that set the threshold are samples.
        n_trained = len(lines) if size is None else min(len(lines), 5 * size)
        error = np.sqrt(COVERAGE * (1 - COVERAGE) * (1 / len(lines) + 1 / n_trained))
        found["shortfall"] = (COVERAGE - found["coverage"]) / error
        rare = lines[lines.label.map(lines.label.value_counts(normalize=True)) <= 0.05]
        found |= {"rare": rare.coverage.mean(), "rare_by_class": rare.coverage_by_class.mean()}
    return found


def measure(folder, tables=None, cache=None):
    """The figures of each size, model and table."""
    index, found = json.loads((folder / "index.json").read_text("utf-8")), {}
    run = dict.fromkeys(OURS, run_ours) | dict.fromkeys(
        PEERS, joblib.Memory(cache, verbose=0).cache(run_peer)
    )
    for table in tables or index:
        X, y = read_table(folder / f"{table}.csv", index[table])
        for label, size in SIZES.items():
            found |= {
                (label, name, table): figures(run[name](X, y, size, name), size) for name in run
            }
    return pd.DataFrame.from_dict(found, "index").rename_axis(["size", "model", "table"])


def against_peer(found):
    by_model = found.groupby(level=["size", "model"], sort=False)
    summary = (
        by_model[["accuracy", "ece"]].mean().assign(log_loss=by_model.log_loss.agg(stats.gmean))
    )
    peer = summary.xs(PEER, level="model")
    return pd.DataFrame(
        {
            "accuracy": summary.accuracy,
            "points over": summary.accuracy.sub(peer.accuracy, level="size"),
            "log-loss": summary.log_loss,
            "times lower": summary.log_loss.rdiv(peer.log_loss, level="size"),
            "ECE": summary.ece,
        }
    )


def of_sets(found):
    by_model = found.dropna(subset="coverage").groupby(level=["size", "model"], sort=False)
    means = by_model[
        ["coverage", "size", "rare", "coverage_by_class", "size_by_class", "rare_by_class"]
    ].mean()
    return means.assign(worst=by_model.coverage.min(), worst_shortfall=by_model.shortfall.max())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    data = os.environ.get("BAYESNB_DATA")
    default = Path(data).parent / "tabular" if data else None
    parser.add_argument("folder", type=Path, nargs="?" if default else None, default=default)
    parser.add_argument("--tables", nargs="+", help="only these tables")
    parser.add_argument("--cache", help="a folder that keeps the other libraries' results")
    parser.add_argument("--csv", help="write each table's figures to this file")
    options = parser.parse_args()
    found = measure(options.folder, options.tables, options.cache)
    if options.csv:
        found.to_csv(options.csv)
    print(against_peer(found).round(3).to_string())
    print(
        f"\n{COVERAGE:.0%} sets. rare: coverage of classes under 5%. worst: the least covered "
        "table. worst_shortfall: in standard errors."
    )
    print(of_sets(found).round(3).to_string())


if __name__ == "__main__":
    main()
