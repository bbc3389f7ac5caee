"""Which family a column gets when none is declared."""

import json

import numpy as np
import pandas as pd
import pytest

import bayesnb as bnb
from bayesnb.data.inputs import as_table
from bayesnb.plan import make_plan

ROWS = range(100)


def choices(X, features=None, weights=None):
    plan = make_plan(as_table(X), features, weights, 1)
    kept = {name: type(group.family).__name__ for group in plan.groups for name in group.columns}
    return kept | dict.fromkeys(plan.left_out, "left out")


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("x", [0.5, 1.5, 0.5], "Gaussian"),
        ("x", [1, 2, 1], "Categorical"),
        ("x", [True, False], "Categorical"),
        ("x", pd.date_range("2020", periods=30), "Gaussian"),
        ("id", [3, 1, 2], "left out"),
        ("Unnamed: 0", ROWS, "left out"),
        ("index", ROWS, "left out"),
        ("학번", ROWS, "left out"),
        ("account_number", ROWS, "left out"),
        ("id", [3, 1, 2, 2], "Gaussian"),
        ("income", ROWS, "Gaussian"),
        ("paid", ROWS, "Gaussian"),
        ("glycemic_index", ROWS, "Gaussian"),
        ("visit_number", [3, 1, 7, 2], "Gaussian"),
        ("weight", [f"{60 + i / 7:.2f}" for i in ROWS], "Gaussian"),
        ("code", [f"{i:05}" for i in ROWS], "left out"),
        ("user_id", [str(i) for i in ROWS], "left out"),
        ("code", [f"PC {i % 70}" for i in ROWS], "left out"),
        ("stamp", [f"2020-01-01 10:{i}" for i in range(10, 60)], "left out"),
        ("county", [f"c{i % 40}" for i in ROWS], "Categorical"),
        ("city", ["New York", "Los Angeles", "San Jose"], "Categorical"),
        ("school", ["Some college but no degree", "Less than high school"] * 50, "Categorical"),
        ("name", [f"Ann Lee{i}" for i in ROWS], "Text"),
        ("note", ["win some money now", "see you at lunch"], "Text"),
        ("note", [f"please call me at gate {i}" for i in ROWS] * 20, "Text"),
        ("note", [f"这部电影真的非常好看{i}" for i in ROWS], "Text"),
    ],
)
def test_a_column_of_a_frame(name, values, expected):
    assert choices(pd.DataFrame({name: values})) == {name: expected}


@pytest.mark.parametrize("wrap", [list, pd.Series, np.array])
@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["free money", "hello"], "Text"),
        (["good film", "bad film"] * 50, "Text"),
        (["최고의 영화", "별로"], "Text"),
        (["free money", "12345", "777"], "Text"),
        (["red", "blue", "red"], "Categorical"),
    ],
)
def test_a_bare_sequence(wrap, values, expected):
    assert choices(wrap(values)) == {"text": expected}


def test_rows_of_weight_zero_do_not_take_part():
    assert choices({"x": [0, 1, 5]}, weights=np.array([1.0, 1, 0])) == {"x": "Categorical"}


def test_a_declaration_overrules_the_choice():
    X = {"id": ROWS, "x": ROWS}
    assert choices(X, {"id": bnb.Poisson(), "x": "drop"}) == {"id": "Poisson", "x": "left out"}


@pytest.mark.parametrize("rows", [100, 700, 891])
def test_titanic(data_file, rows):
    X = pd.read_csv(data_file("originals/titanic.csv")).drop(columns=["Survived", "Cabin"])
    assert choices(X[:rows]) == {
        **dict.fromkeys(["PassengerId", "Ticket"], "left out"),
        **dict.fromkeys(["Pclass", "Age", "SibSp", "Parch", "Fare"], "Gaussian"),
        **dict.fromkeys(["Sex", "Embarked"], "Categorical"),
        "Name": "Text",
    }


@pytest.mark.parametrize("rows", [20, 40, 2500])
def test_no_real_column_of_the_classic_tables_is_dropped_or_read_as_text(data_file, rows):
    for name, about in json.loads(data_file("tabular/index.json").read_text()).items():
        path = data_file(f"tabular/{name.removesuffix('.csv')}.csv")
        nominal = dict.fromkeys(about["nominal"], str)
        X = pd.read_csv(path, dtype=nominal, keep_default_na=False, na_values=[""], nrows=2500)
        X = X.drop(columns=["class", *about["identifiers"]]).sample(frac=1, random_state=0)
        assert set(choices(X[:rows]).values()) <= {"Gaussian", "Categorical"}, name
