"""The flags that diagnose prints, pasted back into the command."""

import html
import json
import shlex

import numpy as np
import pytest

import bayesnb as bnb
from bayesnb.cli.expressions import parse_family
from tests.analysis.flawed import CASES, table, y


def command(write, X, *options):
    return "diagnose", write("a.csv", X.assign(label=y).to_csv(index=False)), *options


def findings(cli, *arguments):
    outcome = cli(*arguments, "--json")
    assert outcome.code == 0, outcome.err
    return json.loads(outcome.out)["findings"]


@pytest.mark.parametrize("name", CASES)
def test_each_printed_flag_cures_its_finding(cli, write, name):
    check, X, _, family = CASES[name]
    arguments = command(write, X, "--family", f"x={family}")
    (found,) = findings(cli, *arguments)
    printed = [line.strip() for line in cli(*arguments).out.splitlines() if line[8:10] == "--"]
    assert found["check"] == check and printed and printed == found["flags"]
    for flags in printed:
        assert flags in found["advice"]
        replaces = "MultivariateGaussian" in flags
        assert not replaces or "in place of what is declared" in found["advice"]
        left = findings(cli, *(arguments[:2] if replaces else arguments), *shlex.split(flags))
        if flags == "--calibrate":  # the columns still depend on each other
            assert left.pop()["flags"] == printed[1:]
        assert not left


@pytest.mark.parametrize("column", ["Age (years) at entry", "cost, $US", 'a="b"', "나이", "-x"])
def test_flags_survive_a_shell_whatever_the_column_is_called(cli, write, column):
    X = CASES["two peaks"].X.rename(columns={"x": column})
    arguments = command(write, X, "--family", "Gaussian")
    (found,) = findings(cli, *arguments)
    assert not findings(cli, *arguments, *shlex.split(found["flags"][0]))


def test_a_column_in_a_list_must_be_taken_out_first(cli, write):
    arguments = command(write, CASES["two peaks"].X, "--family")
    assert "out of its list" in cli(*arguments, "fine,x=Gaussian").out
    assert "out of its list" not in cli(*arguments, "Gaussian").out


def test_missing_is_not_offered_for_a_value_that_is_real_in_another_column(cli, write):
    X = CASES["one sentinel"].X.assign(fine=lambda X: 1000 * X["fine"])
    X.loc[0, "fine"] = -999
    (found,) = findings(cli, *command(write, X, "--family", "Gaussian"))
    assert found["flags"] == ["--family x=Nonparametric"]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("check", "options"),
    [
        ("mode", "--method map --family 'x=Categorical(prior=Dirichlet(0.5))'"),
        ("ess", "--engine pymc --drop x --sampler draws=20,tune=100,chains=2"),
        ("divergences", "--engine pymc --drop x --sampler target_accept=0.001,chains=2"),
    ],
)
def test_flags_for_the_method_and_the_sampler(cli, write, check, options):
    X = table(np.where(np.arange(600) == 0, "rare", "usual"))
    arguments = command(write, X, *shlex.split(options))
    (found,) = (each for each in findings(cli, *arguments) if each["check"] == check)
    assert not findings(cli, *arguments, *shlex.split(found["flags"][0]))


def test_the_report_has_flags_for_the_model_that_was_asked_for(cli, write, tmp_path):
    _, data = command(write, CASES["twin"].X)
    assert cli("compare", data, "--cv", 2, "--report", "r.html", "--calibrate", 0.5).code == 0
    section = html.unescape((tmp_path / "r.html").read_text("utf-8").partition("Diagnostics")[2])
    assert "--drop x" in section and "--calibrate" not in section


@pytest.mark.parametrize(
    ("text", "family"),
    [
        ("x=Nonparametric", bnb.Nonparametric()),
        ("x=Nonparametric(cuts=[1, 2])", bnb.Nonparametric(cuts=[1, 2])),
        ("x=Gaussian(missing=informative)", bnb.Gaussian(missing="informative")),
    ],
)
def test_families_parse(text, family):
    assert parse_family(text) == ("x", family)
