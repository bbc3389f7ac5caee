"""Each estimator beyond one declared model, on each kind of input, with all that they share.

The answers on a plain array are the reference: no other form of the same cells may change them.
"""

import pickle
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import bayesnb as bnb
from tests.test_matrix import FAMILIES, INPUTS

ESTIMATORS = {
    "stacked": bnb.StackedNB(features=bnb.Gaussian(), random_state=0),
    "own stack": bnb.StackedNB(
        [bnb.GaussianNB(), bnb.NaiveBayes(bnb.MultivariateGaussian())], random_state=0
    ),
    "learned parents": bnb.NaiveBayes(
        bnb.Gaussian(), parents="learn", calibrate=True, random_state=0
    ),
    "few labels": bnb.GaussianNB(unlabelled=0.5, sampler={"draws": 50, "tune": 50}, random_state=0),
    "latent": bnb.LatentClass(3, bnb.Gaussian(), sampler={"draws": 50, "tune": 50}, random_state=0),
    "textbook": bnb.TextbookNB(),
}
CELLS, LABELS = FAMILIES["Gaussian"].data(rows=90, missing=0.05)
CELLS[:, 1] += 2 * CELLS[:, 0] + 5 * LABELS
ROWS = CELLS[:6]

pytestmark = pytest.mark.filterwarnings("ignore::bayesnb.blocks.chains.ConvergenceWarning")


@cache
def answers(name, form):
    convert, model = INPUTS[form], clone(ESTIMATORS[name])
    y = {"latent": None, "few labels": np.where(np.arange(90) % 2, LABELS, None)}.get(name, LABELS)
    model.fit(convert(CELLS), y)
    X = convert(ROWS)
    found = {
        "proba": model.predict_proba(X),
        "decisions": model.decide(X),
        "weights of evidence": model.explain(X).weights,
        "drift": model.drift(convert(CELLS))["p_value"],
    }
    if name != "textbook":
        found["intervals"] = model.predict_interval(X, draws=100)
        found["novelty"] = model.predict_uncertainty(X, draws=100)["novelty"]
        found["prevalence"] = model.prevalence(X, draws=50)
    if "stack" in name or "parents" in name:
        found["sets"] = model.predict_set(X)
    return model, found


@pytest.mark.parametrize("name", ESTIMATORS)
@pytest.mark.parametrize("form", ["list", "pandas", "polars", "sparse"])
def test_the_form_of_the_input_changes_nothing(name, form):
    expected = answers(name, "array")[1]
    for what, found in answers(name, form)[1].items():
        found, wanted = (np.asarray(each, float) for each in (found, expected[what]))
        assert_allclose(found, wanted, atol=1e-6, err_msg=what)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_the_answers_agree_with_each_other_and_with_a_copys(name, tmp_path):
    model, found = answers(name, "array")
    proba = found["proba"]
    assert_array_equal(found["decisions"], model.classes_[proba.argmax(axis=1)])
    if "intervals" in found:
        lower, upper = np.moveaxis(found["intervals"], 2, 0)
        assert ((lower <= proba + 1e-12) & (proba <= upper + 1e-12)).all()
    best, second = np.sort(model.predict_log_proba(ROWS))[:, :-3:-1].T
    assert_allclose(found["weights of evidence"].sum(axis=1), best - second, atol=1e-7)
    filled, present = np.asarray(model.impute(CELLS)), ~np.isnan(CELLS)
    assert np.isfinite(filled).all()
    assert_array_equal(filled[present], CELLS[present])
    model.save(tmp_path / "model.bnb")
    for copy in bnb.load(tmp_path / "model.bnb"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(copy.predict_proba(ROWS), proba)
        if "intervals" in found:
            assert_allclose(copy.predict_interval(ROWS, draws=100), found["intervals"])
