"""Files that released versions wrote. They are never written again: a failure needs a migration.

answers.json holds the rows that were asked about, and what each model said before it was saved.
more-answers.json holds what the other models said about the rows in released.py.
"""

import json
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayesnb as bnb
from tests import textbook
from tests.storage.released import FUNCTIONS, QUERIES

FOLDER = Path(__file__).parent / "fixtures" / "version-1"
ANSWERS = json.loads((FOLDER / "answers.json").read_text("utf-8"))
MORE_ANSWERS = json.loads((FOLDER / "more-answers.json").read_text("utf-8"))
ROWS = pd.DataFrame(ANSWERS["rows"]).astype({"day": "datetime64[s]"})


@pytest.mark.parametrize("name", ["every-family", "calibrated", "sampled", "stated"])
def test_predictions_are_unchanged(name):
    assert_allclose(bnb.load(FOLDER / f"{name}.bnb").predict_proba(ROWS), ANSWERS[name], rtol=1e-9)


@pytest.mark.parametrize("name", QUERIES)
def test_every_other_record_gives_its_answers_also_when_saved_again(name, tmp_path):
    model = bnb.load(FOLDER / f"{name}.bnb", functions=FUNCTIONS)
    model.save(tmp_path / "again.bnb")
    for each in model, bnb.load(tmp_path / "again.bnb", functions=FUNCTIONS):
        assert_allclose(each.predict_proba(QUERIES[name]), MORE_ANSWERS[name], rtol=1e-6)


def test_a_textbook_model_gives_the_textbook_answer_and_learns_on():
    model = bnb.load(FOLDER / "weather.bnb")
    assert model.predict_proba([["sunny", "cool", "high", True]])[0, 0] == pytest.approx(
        textbook.WEATHER_POSTERIOR
    )
    X, y = bnb.datasets.load("weather")
    twice = bnb.CategoricalNB(alpha=1).fit(X, y, sample_weight=2)
    assert_allclose(model.partial_fit(X, y).predict_proba(X), twice.predict_proba(X))


def test_sets_explanations_and_draws_are_whole():
    calibrated = bnb.load(FOLDER / "calibrated.bnb")
    assert calibrated.predict_set(ROWS, 0.95).tolist() == ANSWERS["sets"]
    assert_allclose(calibrated.explain(ROWS).weights.sum(axis=1), ANSWERS["log_odds"], rtol=1e-9)
    posterior = bnb.load(FOLDER / "sampled.bnb").to_arviz().posterior
    assert_allclose(posterior["gaussian_mu"].mean(("chain", "draw")), ANSWERS["mu"], rtol=1e-9)
