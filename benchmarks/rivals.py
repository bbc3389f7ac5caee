"""The discriminative classifiers that `StackedNB` is measured against, each with its defaults.

Each function fits on a frame and whole-number labels, and gives the probabilities of other rows.
"""

import pandas as pd
from quality import as_codes, imputer, logistic_regression
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder


def _coded(train, test):
    X, levels = as_codes(pd.concat([train, test]))
    return X[: len(train)], X[len(train) :], levels


def _nominal(frame):
    return frame.select_dtypes(exclude="number").columns.tolist()


def logistic(train, y, test):
    train, test, levels = _coded(train, test)
    return logistic_regression(levels, y).fit(train, y).predict_proba(test)


def random_forest(train, y, test):
    train, test, levels = _coded(train, test)
    indicators = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer((imputer("mean"), levels <= 2), (indicators, levels > 2))
    model = make_pipeline(columns, RandomForestClassifier(random_state=0))
    return model.fit(train, y).predict_proba(test)


def lightgbm(train, y, test):
    from lightgbm import LGBMClassifier

    X = pd.concat([train, test]).astype(dict.fromkeys(_nominal(train), "category"))
    X = X.set_axis(range(X.shape[1]), axis=1)  # it refuses punctuation in names
    model = LGBMClassifier(random_state=0, verbose=-1)
    return model.fit(X.iloc[: len(train)], y).predict_proba(X.iloc[len(train) :])


def catboost(train, y, test):
    from catboost import CatBoostClassifier

    nominal = _nominal(train)
    train, test = (X.fillna(dict.fromkeys(nominal, "missing")) for X in (train, test))
    model = CatBoostClassifier(
        cat_features=nominal, random_seed=0, verbose=False, allow_writing_files=False
    )
    return model.fit(train, y).predict_proba(test)


RIVALS = {
    "logistic regression": logistic,
    "random forest": random_forest,
    "LightGBM": lightgbm,
    "CatBoost": catboost,
}
