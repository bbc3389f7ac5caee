"""Files of format version 2. They are never written again: a failure needs a migration.

answers.json holds some rows, and what each model said about them before it was saved.
"""

import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayesnb as bnb
from bayesnb.storage import migrations
from bayesnb.storage.records import RECORDS
from bayesnb.storage.values import records_in
from tests.storage.released import FUNCTIONS, QUERIES

FOLDER = Path(__file__).parent / "fixtures" / "version-2"
ANSWERS = json.loads((FOLDER / "answers.json").read_text("utf-8"))
ROWS = pd.DataFrame(ANSWERS["rows"])

pytestmark = pytest.mark.filterwarnings("ignore:.*did not converge")


def load(path):
    return bnb.load(path, functions=FUNCTIONS)


@pytest.mark.parametrize(("name", "answers"), ANSWERS["models"].items(), ids=ANSWERS["models"])
def test_a_model_gives_its_answers_also_when_saved_again(name, answers, tmp_path):
    rows = QUERIES[name] if name == "odd-levels" else ROWS
    load(FOLDER / f"{name}.bnb").save(tmp_path / "again.bnb")
    for model in map(load, [FOLDER / f"{name}.bnb", tmp_path / "again.bnb"]):
        assert_allclose(model.predict_proba(rows), answers["proba"], rtol=1e-6)
        if "sets" in answers:
            assert model.predict_set(rows).tolist() == answers["sets"]
        if "means" in answers:
            means = np.array(answers["means"], float)
            assert_allclose(model.summary()["mean"][: len(means)], means, rtol=1e-6, atol=1e-11)


@pytest.mark.parametrize("name", ["every-family", "calibrated", "stack"])
def test_a_model_learns_on(name):
    model, labels = load(FOLDER / f"{name}.bnb"), np.resize(["낮음", "mid", "top"], len(ROWS))
    own = np.arange(len(ROWS)), np.searchsorted(model.classes_, labels)
    before = model.predict_log_proba(ROWS)[own].sum()
    assert model.partial_fit(ROWS, labels).predict_log_proba(ROWS)[own].sum() > before


def test_every_kind_of_record_is_in_some_file():
    seen = set()
    for path in FOLDER.glob("*.bnb"):
        with zipfile.ZipFile(path) as file:
            description = json.loads(file.read("model.json"))
        migrations.upgrade(description)
        seen |= {record["type"] for record in records_in(description)}
    assert seen == {record.name for record in RECORDS}
