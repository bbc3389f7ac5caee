"""Which family a column gets when none is declared."""

import json
from functools import reduce

import numpy as np
import pandas as pd
import pytest

import bayesnb as bnb
from bayesnb.data.examples import Examples
from bayesnb.data.inputs import as_table
from bayesnb.model.by_type import families_by_type
from bayesnb.model.plan import make_plan
from bayesnb.model.profile import Profile

ROWS = range(100)


def examples(X, weights=None):
    table = as_table(X)
    return Examples.read(table, np.zeros(len(table)), weights)


def choices(X, features=None, weights=None):
    """By type alone. Whether numbers then get a bell or a tree is tested in test_choosing.py."""
    profile = Profile.of(examples(X, weights), features, is_whole=True)
    plan = make_plan(profile, features, families_by_type)
    kept = {name: type(group.family).__name__ for group in plan.groups for name in group.columns}
    return kept | dict.fromkeys(plan.left_out, "left out")


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("x", [0.5, 1.5, 0.5], "Gaussian"),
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
        (
            "note",
            ["great film", "bad plot", "loved it", "so dull", "very good", "too long"],
            "Text",
        ),
        ("note", ["非常好看", "太难看了", "我很喜欢", "浪费时间", "值得推荐", "不好看"], "Text"),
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
    model = bnb.NaiveBayes().fit({"x": [0, 1, 5]}, [0, 1, 1], sample_weight=[1, 1, 0])
    assert model.features_ == {"x": bnb.Categorical()}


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


@pytest.mark.parametrize("name", ["X", "column_1", "obs", "순서", "anything"])
@pytest.mark.parametrize("kept", [150, 110])
def test_row_numbers_are_left_out_under_any_name_and_in_any_order(name, kept):
    X = pd.DataFrame({name: range(1, 151), "width": np.linspace(2, 4, 150)})
    assert choices(X.sample(kept, random_state=0)) == {name: "left out", "width": "Gaussian"}


@pytest.mark.parametrize(
    "values", [range(1990, 2020), range(18, 68), range(0, 300, 10), range(1, 11), [*ROWS, *ROWS]]
)
def test_other_runs_of_whole_numbers_are_measurements(values):
    assert choices({"dose": list(values), "other": 0.5})["dose"] == "Gaussian"


def test_an_identifier_may_have_a_gap():
    assert choices({"id": [1001, 1002, None, 1004, 1007]}) == {"id": "left out"}


@pytest.mark.parametrize("n_parts", [2, 7, 50])
def test_profiles_of_parts_merge_into_the_choice_for_the_whole(n_parts):
    rng, n = np.random.default_rng(0), 12_000
    X = pd.DataFrame(
        {
            "counter": np.arange(n),
            "user_id": rng.permutation(n) * 1000,
            "flag": np.arange(n) // (n // 2),
            "three": np.arange(n) // (n // 3),
            "late": np.where(np.arange(n) < n - 5, None, rng.choice(["a", "b"], n)),
            "day": pd.Timestamp("2020") + pd.to_timedelta(np.arange(n) % 2, "D"),
            "shop": [f"s{i % 5000}" for i in range(n)],
            "ticket": [f"t{i % 9000}" for i in range(n)],
            "note": [f"call me at gate {i}" for i in range(n)],
        }
    )
    expected = ["left out", "left out", "Gaussian", "Gaussian", "Categorical", "Gaussian"]
    expected += ["Categorical", "left out", "Text"]
    assert choices(X) == dict(zip(X, expected, strict=True))
    parts = [Profile.of(examples(X.iloc[rows]), None) for rows in np.array_split(range(n), n_parts)]
    for ordered in parts, parts[::-1]:
        assert make_plan(reduce(Profile.merge, ordered), None) == bnb.NaiveBayes().plan_for(
            examples(X)
        )
