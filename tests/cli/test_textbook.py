import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayesnb as bnb
from bayesnb.files import delimited, reader
from tests import textbook

PEOPLE = pd.DataFrame(textbook.PEOPLE).assign(sex=textbook.SEXES)


def test_person(cli, write):
    fitted = cli("fit", write("a.csv", PEOPLE.to_csv(index=False)), "--textbook", "-o", "m.bnb")
    assert "(textbook)" in fitted.out
    table = cli("predict", "m.bnb", write("b.csv", "height,weight,foot\n6,130,8\n")).table
    assert_allclose(table["p_male"], textbook.share(textbook.MALE, textbook.FEMALE), rtol=1e-4)


@pytest.mark.parametrize(
    ("alpha", "expected"), [((), textbook.WEATHER_MLE), (("--alpha", 1), textbook.WEATHER_ADD_ONE)]
)
def test_weather_with_days_and_codes(cli, write, alpha, expected):
    X, y = bnb.datasets.load("weather")
    X = X.astype({"windy": int}).assign(Day=range(1, 15), play=y)
    options = ("--textbook", *alpha, "--family", "windy=Categorical")
    cli("fit", write("a.csv", X.to_csv(index=False)), *options, "-o", "m.bnb")
    query = write("b.csv", "outlook,temperature,humidity,windy\nsunny,cool,high,1\n")
    assert_allclose(cli("predict", "m.bnb", query).table["p_no"], expected, rtol=1e-5)


@pytest.mark.parametrize("ddof", [0, 1])
def test_a_large_file_streams(cli, write, monkeypatch, ddof):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 8000)
    monkeypatch.setattr(reader, "CACHE_BYTES", 0)
    monkeypatch.setattr("bayesnb.cli.training_file.TrainingFile.read_all", None)
    frame = pd.DataFrame({"x": np.random.default_rng(0).exponential(size=2000)})
    frame["y"] = ["a", "b"] * 1000
    path = write("a.csv", frame.to_csv(index=False))
    assert cli("fit", path, "--textbook", "--ddof", ddof, "-o", "m.bnb").code == 0
    variances = bnb.load("m.bnb").parameter_table("variance")
    assert_allclose(variances, frame.groupby("y").var(ddof=ddof))


def test_compare_and_diagnose(cli):
    compared = cli("compare", "weather", "--textbook", "--alpha", 1, "--json")
    assert set(json.loads(compared.out)["features"].values()) == {"Categorical(alpha=1.0)"}
    assert "row named map" in compared.err
    assert cli("diagnose", "weather", "--textbook").code == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--alpha 1", "--alpha is an option of --textbook"),
        ("--ddof 0", "--ddof is an option of --textbook"),
        ("--textbook --method posterior", "averages over the parameters"),
        ("--textbook --alpha 1 --method mle", "would ignore --alpha"),
        ("--textbook --calibrate 0", "tempers the probabilities"),
        ("--textbook --model m.py", "PyMC function"),
    ],
)
def test_contradictions(cli, options, cause):
    assert cause in cli("diagnose", "weather", *options.split()).error


def test_a_report_needs_a_posterior(cli):
    assert "--alpha 1" in cli("compare", "weather", "--textbook", "--report", "r.html").error
