"""`bayesnb explain`, what `fit` saves and says by default, and decisions at `predict`."""

import io
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import StratifiedKFold, cross_val_predict

import bayesnb as bnb


def test_the_working_is_that_of_the_textbook(cli):
    cli("fit", "weather", "--textbook", "--alpha", 1, "-o", "m")
    Path("new.csv").write_text(
        "outlook,temperature,humidity,windy\nrainy,hot,high,false\nsunny,cool,high,true\n"
    )
    out = cli("explain", "m", "new.csv", "--row", 2).out
    assert out.startswith("Row 2: P(no) = 0.7201")
    assert out.index("outlook = sunny") < out.index("product") < out.index("overcast")
    found = json.loads(cli("explain", "m", "new.csv", "--row", 2, "--json").out)
    assert (found["prediction"], found["working"]["index"][1]) == ("no", "outlook = sunny")
    assert found["working"]["data"][1] == pytest.approx([4 / 8, 3 / 12])
    assert found["tables"]["windy"]["data"][0] == pytest.approx([3 / 7, 4 / 7])


def test_a_stack_shows_its_members_and_the_rows_own_words(cli):
    words = ["정말 좋은 영화 였다 추천 한다", "너무 지루한 영화 였다 실망 했다"]
    rows = [f"{words[i % 2]} 번호{i},{'좋음' if i % 2 == 0 else '나쁨'}" for i in range(40)]
    Path("a.csv").write_text("\n".join(["리뷰,평가", *rows]), "utf-8")
    cli("fit", "a.csv", "-o", "m")
    out = cli("explain", "m", "a.csv").out
    assert out.startswith("Row 1: P(좋음)")
    assert "weighted mean" in out
    assert "추천" in out
    assert "실망" not in out


def test_dates_and_amounts_appear_as_people_write_them(cli):
    rng, y = np.random.default_rng(0), np.arange(300) % 2
    day = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.exponential(30 + 60 * y).round(), "D")
    price = (rng.lognormal(15 + y) // 1000 * 1000).astype(int)
    frame = pd.DataFrame(
        {"day": day, "price": price, "pay": 3_000_000 + 10**5 * rng.normal(y), "y": y}
    )
    frame.to_csv("a.csv", index=False)
    cli("fit", "a.csv", "-o", "m", "--method", "posterior")
    out = cli("explain", "m", "a.csv").out
    assert f"day = {day[0]:%Y-%m-%d}" in out
    assert f"price = {price[0]:,}" in out
    assert " to 2024-01-" in out
    assert "e+0" not in out


@pytest.mark.parametrize(("row", "message"), [(151, "has 150 rows"), (0, "first under the header")])
def test_a_row_that_is_not_there_is_refused(cli, row, message):
    cli("fit", "iris", "-o", "m", "--method", "map")
    result = cli("explain", "m", "iris", "--row", row)
    assert result.code
    assert message in result.err


@pytest.mark.parametrize(
    ("options", "kind"),
    [
        ("", bnb.StackedNB),
        ("--class-prior uniform --family Gaussian", bnb.StackedNB),
        ("--method posterior", bnb.NaiveBayes),
        ("--engine auto", bnb.NaiveBayes),
        ("--calibrate 0", bnb.NaiveBayes),
        ("--parent learn", bnb.NaiveBayes),
        ("--textbook", bnb.TextbookNB),
    ],
)
def test_fit_saves_a_stack_unless_one_model_is_asked_for(cli, options, kind):
    cli("fit", "iris", "-o", "m", *options.split())
    assert type(bnb.load("m")) is kind


def test_fit_reports_scikit_learns_cross_validated_score(cli):
    X, y = bnb.datasets.load("wine")
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    proba = cross_val_predict(bnb.StackedNB(random_state=0), X, y, cv=folds, method="predict_proba")
    truth = np.unique(y, return_inverse=True)[1]
    found = json.loads(cli("fit", "wine", "-o", "m", "--json").out)["held_out"]
    assert found["accuracy"] == pytest.approx((proba.argmax(axis=1) == truth).mean())
    assert found["log_loss"] == pytest.approx(-np.log(proba[np.arange(178), truth]).mean())
    assert (found["rows"], found["baseline_accuracy"]) == (178, 71 / 178)
    assert "On 178 rows that it had not seen" in cli("fit", "wine", "-o", "m").out


@pytest.mark.parametrize("costs", ["costs.csv", "{go: {yes: 0, no: 3}, stay: {yes: 1, no: 0}}"])
def test_predict_takes_the_cheapest_action(cli, costs):
    cli("fit", "weather", "-o", "m")
    Path("costs.csv").write_text("truth,go,stay\nyes,0,1\nno,3,0\n")
    out = cli("predict", "m", "weather", "--costs", costs, "--abstain", 0.65).out
    found = pd.read_csv(io.StringIO(out))
    expected = pd.DataFrame({"go": 3 * found["p_no"], "stay": found["p_yes"], "abstain": 0.65})
    assert found["decision"].tolist() == expected.idxmin(axis=1).tolist()
    assert found["decision"].nunique() > 1


def test_predict_marks_a_foreign_row_and_abstains_on_it(cli):
    cli("fit", "iris", "-o", "m")
    X = bnb.datasets.load("iris")[0]
    pd.concat([X[:1], X[:1] * 10]).to_csv("new.csv", index=False)
    found = pd.read_csv(
        io.StringIO(cli("predict", "m", "new.csv", "--novelty", "--abstain", 0.4).out)
    )
    assert found["decision"].tolist() == ["setosa", "abstain"]
    assert found["novelty"].round(1).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("costs", "message"),
    [
        ("{go: 1}", "a cost for each class"),
        ("{go: {yes: 1}}", "the class 'no'"),
        ("x.csv", "x.csv"),
    ],
)
def test_wrong_costs_are_refused(cli, costs, message):
    cli("fit", "weather", "-o", "m")
    assert message in cli("predict", "m", "weather", "--costs", costs).error


@pytest.mark.parametrize("options", [[], ["--parent", "size=group"]])
def test_a_long_table_shows_only_the_rows_own_level(cli, options):
    rows = [f"town{i % 30},{i % 50},{'pq'[i % 7 % 2]},{'ab'[i % 3 % 2]}" for i in range(600)]
    Path("a.csv").write_text("\n".join(["My homework", "", "town,size,group,y", *rows]))
    cli("fit", "a.csv", "-o", "m", "--method", "map", "--family", "size=Nonparametric", *options)
    out = cli("explain", "m", "a.csv", "--row", 18).out
    assert out.startswith("Row 18 (row 21 of the file): ")
    assert set(re.findall(r"town\d+", out)) == {"town17"}
    assert re.findall(r"[\d.]+ to [\d.]+", out) == ["16.5 to 17.5"]
    tables = json.loads(cli("explain", "m", "a.csv", "--json").out)["tables"]
    assert len(tables["town"]["columns"]) == 30


def test_long_costs_are_not_taken_for_a_file_name(cli, write):
    cli("fit", "weather", "-o", "m", "--method", "map")
    costs = ", ".join(f"action{i}: {{yes: {i}, no: {i}}}" for i in range(20))
    cli("predict", "m", "weather", "--costs", f"{{{costs}}}", "-o", write("out.csv", "old"))
    assert set(pd.read_csv("out.csv")["decision"]) == {"action0"}


def test_fit_gives_a_stacks_whole_formula_as_json(cli):
    stack = json.loads(cli("fit", "iris", "-o", "m", "--json").out)["stack"]
    model, X = bnb.load("m"), bnb.datasets.load("iris")[0]
    each = np.array([member.predict_proba(X) for member in model.models_]).T
    weights, powers = ([m[key] for m in stack["members"].values()] for key in ("weight", "power"))
    found = (each @ weights) ** stack["exponent"] * (each**powers).prod(axis=2)
    np.testing.assert_allclose((found / found.sum(axis=0)).T, model.predict_proba(X), atol=1e-9)
