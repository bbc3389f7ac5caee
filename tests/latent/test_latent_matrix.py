"""`LatentClass` under every family, method and kind of input, and what must not change it."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

import bayesnb as bnb
from tests.test_invariants import FEATURES, problems
from tests.test_matrix import FAMILIES, INPUTS, METHODS, PARENTS, as_text

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*(impossible in every class|every cell is 1|Every column is left out)",
    "ignore::bayesnb.OutOfRangeWarning",
    "ignore::bayesnb.UnseenLevelWarning",
    "ignore:The chains over the hidden labels disagree",  # they are short
)

QUICK = {"n_init": 2, "sampler": {"draws": 10, "chains": 2}, "random_state": 0}
REFUSED = {"Complement": "generative", "Custom": "needs closed forms"}


@pytest.mark.parametrize("turn", range(len(METHODS)), ids=METHODS)
@pytest.mark.parametrize("name", [name for name in FAMILIES if name not in PARENTS])
def test_every_family_works_or_refuses_with_the_reason(name, turn, tmp_path):
    case, is_text = FAMILIES[name], isinstance(FAMILIES[name].family, bnb.Text)
    forms = [form for form in INPUTS if not (is_text and form == "sparse")]
    form = forms[(len(METHODS) * list(FAMILIES).index(name) + turn) % len(forms)]
    cells, _ = case.data(45, missing=0.1 * (form == "gaps" or name == "Gaps"))
    X = INPUTS[form](np.array([[as_text(row)] for row in cells], object) if is_text else cells)
    weights = 1 + np.arange(45) % 3 if form == "weights" else None
    model = bnb.LatentClass(2, case.family, method=METHODS[turn], **QUICK)
    if name in REFUSED:
        with pytest.raises(ValueError, match=REFUSED[name]):
            model.fit(X)
        return
    proba, joint = model.fit(X, None, weights).predict_proba(X), model.predict_joint_log_proba(X)
    assert_allclose(proba, special.softmax(joint, axis=1), atol=1e-9)
    assert_array_equal(model.predict(X), proba.argmax(axis=1))
    assert model.class_prior_[0] >= model.class_prior_[1]
    assert (np.diff(model.objective_) > -1e-9).all()
    model.save(tmp_path / "model.bnb")
    for copy in bnb.load(tmp_path / "model.bnb"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(copy.predict_proba(X), proba)
    evidence = model.explain(X, target=1, reference=0).weights
    assert_allclose(evidence.sum(axis=1), joint[:, 1] - joint[:, 0], atol=1e-6)
    assert len(model.summary()) and len(model.simulate(5)[1]) == 5


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(problems())
def test_awkward_tables_give_probabilities_and_stay_untouched(problem):
    X = problem.X.copy()
    model = bnb.LatentClass(min(len(X), 3), FEATURES, method=problem.method, **QUICK).fit(X)
    proba = model.predict_proba(problem.query)
    assert (proba >= 0).all()
    assert_allclose(proba.sum(axis=1), 1)
    pd.testing.assert_frame_equal(X, problem.X)


@pytest.mark.parametrize("method", ["mle", "map"])
def test_order_units_and_weights_in_place_of_repeats_change_nothing(method):
    rng = np.random.default_rng(0)  # noise, whose likelihood has many hills
    X = pd.DataFrame({"a": rng.normal(size=60), "b": rng.random(60), "c": rng.choice([*"xyz"], 60)})
    repeats, order = rng.integers(0, 4, 60), rng.permutation(60)
    model = bnb.LatentClass(3, {("a", "b"): bnb.Gaussian()}, method=method, **QUICK)
    expected = model.fit(X.loc[X.index.repeat(repeats)]).predict_proba(X)
    other = X.assign(a=1000 * X["a"]).iloc[:, ::-1]
    found = model.fit(other.iloc[order], None, repeats[order]).predict_proba(other)
    assert_allclose(found, expected, atol=1e-5)
