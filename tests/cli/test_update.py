"""`bayesnb drift` and `bayesnb update`."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, roc_auc_score

import bayesnb as bnb


def visits(n, seed, classes=("no", "yes")):
    rng = np.random.default_rng(seed)
    y = (rng.random(n) < 0.3).astype(int)
    columns = {"age": rng.normal(40 + 8 * y, 6).round(1), "town": rng.choice(["a", "b"], n)}
    return pd.DataFrame(columns | {"ill": np.array(classes)[y]})


@pytest.mark.parametrize("classes", [("no", "yes"), (0, 1), ("01", "02"), (False, True)])
def test_an_update_equals_one_fit_to_all_the_rows(cli, classes):
    # One column is constant in the first rows, and two are blank.
    old = visits(60, 0, classes).assign(site="x", fee=np.nan, note=np.nan)
    new = visits(40, 1, classes).assign(site="z", fee=np.arange(40) / 7, note=["p", "q"] * 20)
    new.loc[0, "town"] = "c"
    for name, frame in {"old": old, "new": new, "all": pd.concat([old, new])}.items():
        frame.to_csv(f"{name}.csv", index=False)
    options = ["--target", "ill", "--method", "posterior", "--family", "age,fee=Gaussian"]
    cli("fit", "old.csv", "-o", "old", *options)
    cli("fit", "all.csv", "-o", "all", *options)
    assert "Added 40 rows to 60" in cli("update", "old", "new.csv", "-o", "new").out
    pd.testing.assert_frame_equal(
        cli("predict", "new", "all.csv").table, cli("predict", "all", "all.csv").table
    )
    assert cli("update", "new", "old.csv", "-o", "newer").code == 0  # it still knows its target


def test_the_rows_are_scored_before_a_stack_learns_them(cli):
    old, new = visits(150, 0, ("NA", "yes")), visits(80, 1, ("NA", "yes"))
    X, y = new.drop(columns="ill"), new["ill"]
    model = bnb.StackedNB(random_state=0).fit(old.drop(columns="ill"), old["ill"])
    model.save("m")
    new.to_csv("new.csv", index=False)
    assert "Give --target" in cli("update", "m", "new.csv", "-o", "n").error
    out = cli("update", "m", "new.csv", "-o", "n", "-t", "ill", "--recalibrate", "--json").out
    found, proba = json.loads(out), model.predict_proba(X)
    assert (found["added"], found["rows"]) == (80, 230)
    assert found["held_out"]["log_loss"] == pytest.approx(log_loss(y, proba))
    assert found["held_out"]["auc"] == pytest.approx(roc_auc_score(y, proba[:, 1]))
    expected = model.partial_fit(X, y).recalibrate(X, y).predict_proba(X)
    np.testing.assert_allclose(bnb.load("n").predict_proba(X), expected)


@pytest.mark.parametrize(("label", "message"), [("yse", "the label 'yse'"), ("", "no label")])
def test_an_unknown_label_is_refused(cli, write, label, message):
    visits(60, 0).to_csv("old.csv", index=False)
    cli("fit", "old.csv", "-o", "m", "--method", "map")
    write("new.csv", f"age,town,ill\n41,a,no\n,,\n52,b,{label}\n")
    assert f"Row 4 has {message}" in cli("update", "m", "new.csv", "-o", "n").error
    assert "is an input" in cli("update", "m", "old.csv", "-o", "m").error


def test_drift_names_the_column_that_changed(cli):
    visits(300, 0).to_csv("old.csv", index=False)
    cli("fit", "old.csv", "-o", "m", "--calibrate")
    new = visits(200, 1).drop(columns="ill")
    new.to_csv("same.csv", index=False)
    new.assign(age=new["age"] * 12).to_csv("months.csv", index=False)
    assert cli("drift", "m", "same.csv").out == "Drift in 0 of 2 columns, judged on 200 rows.\n"
    assert "  age: 100% of rows are far out" in cli("drift", "m", "months.csv").out
    found = json.loads(cli("drift", "m", "months.csv", "--json").out)["columns"]
    assert {line["column"]: line["drifted"] for line in found} == {"age": True, "town": False}
