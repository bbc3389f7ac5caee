"""Every family, method, engine, kind of input and feature either works or refuses with a reason.

By default each family meets each method and each input once. BAYESNB_MATRIX=full tries them all.
"""

import os
import pickle
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

import bayesnb as bnb
from bayesnb.families.complement import Complement
from models import gaussian
from tests.families.table import CASES, Case

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*impossible in every class",
    "ignore:NUTS did not converge",  # the chains are short
)

ROWS, CLASSES = 45, 3
METHODS = ("mle", "map", "mean", "posterior")
SAMPLER = {"draws": 300, "tune": 300, "chains": 2}

FAMILIES = {type(case.family).__name__: case for case in CASES}
FAMILIES |= {
    "Text": FAMILIES["Multinomial"]._replace(family=bnb.Text()),
    "Checklist": FAMILIES["Bernoulli"]._replace(family=bnb.Text(event="bernoulli")),
    "Complement": FAMILIES["Multinomial"]._replace(family=Complement()),
    "Quantiles": FAMILIES["Binned"]._replace(family=bnb.Binned(bins=3)),
    "Custom": Case(bnb.Custom(gaussian.model), None, FAMILIES["Gaussian"].cells),
}

INPUTS = {
    "array": np.asarray,
    "list": np.ndarray.tolist,
    "pandas": lambda X: pd.DataFrame(X, index=-np.arange(len(X))).add_prefix("x "),
    "polars": lambda X: pl.DataFrame(X.tolist(), orient="row"),
    "sparse": sparse.csr_array,
    "gaps": np.asarray,
    "weights": np.asarray,
}


class Cell(NamedTuple):
    family: str
    method: str
    engine: str
    form: str

    @property
    def by_pymc(self):
        return self.engine == "pymc" or self.family == "Custom"

    def refusal(self, feature):
        """What the error must say, if the feature does not apply."""
        rules = [
            (self.family == "Complement", "generative", GENERATIVE),
            (self.method != "posterior", 'method="posterior"', {intervals, uncertainty}),
            (self.family == "Custom", "keeps its rows|its own making", {relevance, tables}),
            (self.by_pymc, "closed form", {leave_one_out, evidence, calibrate_and_sets}),
        ]
        return "|".join(why for holds, why, features in rules if holds and feature in features)


class Trial:
    """A fitted cell of the matrix, with the answers of the closed forms on a plain array."""

    def __init__(self, cell, folder):
        case, self.cell, self.path = FAMILIES[cell.family], cell, folder / "model.bnb"
        self.cells, self.y = case.data(ROWS, classes=CLASSES, missing=0.1 * (cell.form == "gaps"))
        if isinstance(case.family, bnb.Text):
            self.cells = np.array([[as_text(row)] for row in self.cells], object)
        self.X = INPUTS[cell.form](self.cells)
        self.weights = 1 + np.arange(ROWS) % 2 if cell.form == "weights" else None
        options = {"method": cell.method, "sampler": SAMPLER, "random_state": 0}
        self.model = bnb.NaiveBayes(case.family, engine=cell.engine, **options)
        self.proba = self.model.fit(self.X, self.y, self.weights).predict_proba(self.X)
        # Draws leave Monte Carlo error, and an optimiser stops short.
        self.tolerance = 1e-9 if not cell.by_pymc else 0.01 if cell.method in METHODS[:2] else 0.15

    def part(self, rows):
        weights = None if self.weights is None else self.weights[rows]
        X = INPUTS[self.cell.form](self.cells[rows])
        return {"X": X, "y": self.y[rows], "sample_weight": weights}

    def agrees(self, model):
        assert_allclose(model.predict_proba(self.X), self.proba, atol=self.tolerance)


def as_text(counts):
    words = np.array(["ant", "벌", "cat"])
    return None if np.isnan(counts).any() else " ".join(words.repeat(counts.astype(int)))


def assert_probabilities(proba):
    assert proba.shape == (ROWS, CLASSES)
    assert (proba >= 0).all()
    assert_allclose(proba.sum(axis=1), 1)


def predictions(t):
    assert_probabilities(t.proba)
    assert_allclose(np.exp(t.model.predict_log_proba(t.X)), t.proba, atol=1e-12)
    joint = t.model.predict_joint_log_proba(t.X)
    assert_allclose(t.proba[np.arange(ROWS), joint.argmax(axis=1)], t.proba.max(axis=1))
    assert_allclose(t.proba[np.arange(ROWS), t.model.predict(t.X)], t.proba.max(axis=1))
    assert t.model.score(t.X, t.y) > 1 / CLASSES
    if t.cell.family != "Custom":
        rows = np.arange(ROWS).repeat(1 if t.weights is None else t.weights)
        exact = clone(t.model).set_params(engine="exact").fit(t.cells[rows], t.y[rows])
        assert_allclose(exact.predict_proba(t.cells), t.proba, atol=t.tolerance)


def intervals(t):
    lower, upper = np.moveaxis(t.model.predict_interval(t.X, 0.99, draws=200), 2, 0)
    assert ((lower >= 0) & (lower <= upper) & (upper <= 1)).all()
    assert ((lower - 0.01 <= t.proba) & (t.proba <= upper + 0.01)).mean() > 0.95


def uncertainty(t):
    table = t.model.predict_uncertainty(t.X, draws=200)
    assert_allclose(table["probability"], t.proba.max(axis=1))
    assert_allclose(table["aleatoric"] + table["epistemic"], table["entropy"], atol=1e-9)
    assert (table["epistemic"] >= 0).all()


def leave_one_out(t):
    proba, own = t.model.loo_predict_proba(t.X, t.y, t.weights), (np.arange(ROWS), t.y)
    assert_probabilities(proba)
    assert proba[own].mean() < t.proba[own].mean()


def evidence(t):
    assert -np.inf < t.model.log_evidence() < 0


def explain(t):
    explanation = t.model.explain(t.X)
    assert len(explanation.predictions) == ROWS
    assert len(explanation.evidence(0))
    assert str(explanation)


def relevance(t):
    table = t.model.feature_relevance()
    assert len(table) == 3
    assert (table["information_gain"] >= 0).all()


def tables(t):
    tables = t.model.tables()
    assert tables
    assert all(
        len(table) == CLASSES and np.isfinite(table).all(axis=None) for table in tables.values()
    )


def summary(t):
    table = t.model.summary().dropna(subset="lower")
    assert len(table) > CLASSES or t.cell.by_pymc
    assert ((table["lower"] <= table["mean"]) & (table["mean"] <= table["upper"])).all()


def to_arviz(t):
    result = t.model.to_arviz(t.X, t.y, draws=20, chains=2)
    assert result["posterior"].sizes["class_label"] == CLASSES
    for values in result["log_likelihood"].data_vars.values():
        assert values.shape == (2, 20, ROWS)
        assert np.isfinite(values).all()


def to_pymc(t):
    model = t.model.to_pymc(t.X, t.y, t.weights)
    assert model.free_RVs
    assert model.observed_RVs or model.potentials


def simulate(t):
    X, y = t.model.simulate(ROWS)
    assert set(y) <= set(t.y)
    assert_probabilities(t.model.predict_proba(X))


def diagnose(t):
    diagnosis = t.model.diagnose(t.X, t.y)
    assert {"check", "finding", "advice"} <= set(diagnosis.table)
    assert str(diagnosis)


def calibrate_and_sets(t):
    with pytest.raises(ValueError, match="calibrate="):
        t.model.predict_set(t.X)
    model = clone(t.model).set_params(calibrate=True).fit(t.X, t.y, t.weights)
    assert_probabilities(model.predict_proba(t.X))
    sets = model.predict_set(t.X)
    assert sets.any(axis=1).all()
    assert sets[np.arange(ROWS), t.y].mean() > 0.8
    with pytest.raises(ValueError, match="all the rows at once"):
        model.merge(t.model)


def batches(t):
    first, rest = t.part(slice(24)), t.part(slice(24, None))
    model = clone(t.model).fit(**first)
    t.agrees(model.merge(clone(t.model).fit(**rest)))
    t.agrees(model.partial_fit(**rest))


def with_params(t):
    other = t.model.with_params(method="map" if t.cell.method == "mle" else "mle")
    t.agrees(other.with_params(method=t.cell.method))
    assert not t.model.with_params(class_prior=[0, 0.5, 0.5]).predict_proba(t.X)[:, 0].any()


def copies(t):
    t.model.save(t.path)
    for copy in bnb.load(t.path, functions=[gaussian.model]), pickle.loads(pickle.dumps(t.model)):
        assert_array_equal(copy.predict_proba(t.X), t.proba)


def compare(t):
    methods = ("majority", t.cell.method)
    table = bnb.compare(t.model, t.X, t.y, cv=2, sample_weight=t.weights, methods=methods).table
    assert tuple(table.index) == methods
    assert table["accuracy"].between(0, 1).all()


GENERATIVE = {intervals, uncertainty, evidence, to_arviz, to_pymc, simulate, summary, diagnose}
REFITTING = [batches, with_params, compare]
FEATURES = [
    *(predictions, intervals, uncertainty, leave_one_out, evidence, explain, relevance, tables),
    *(summary, to_arviz, to_pymc, simulate, diagnose, calibrate_and_sets, copies, *REFITTING),
]


def cases():
    forms, closed = list(INPUTS), [name for name in FAMILIES if name != "Custom"]
    if os.environ.get("BAYESNB_MATRIX") == "full":
        cells = [Cell(*cell) for cell in product(FAMILIES, METHODS, ["auto", "pymc"], forms)]
        pairs = list(product(cells, FEATURES))
    else:
        cells = [
            Cell(family, METHODS[(i + j) % len(METHODS)], "auto", form)
            for (i, family), (j, form) in product(enumerate(closed), enumerate(forms))
        ]
        # Each fit by PyMC compiles a model, so there are few, and they are not fitted again.
        slow = Cell("Custom", "posterior", "auto", "gaps"), Cell("Poisson", "map", "pymc", "sparse")
        cells.append(Cell("Complement", "map", "pymc", "array"))
        pairs = [*product(cells, FEATURES), *product(slow, FEATURES[: -len(REFITTING)])]
    return [
        pytest.param(cell, feature, id="-".join([*cell, feature.__name__]))
        for cell, feature in pairs
        if not (cell.form == "sparse" and isinstance(FAMILIES[cell.family].family, bnb.Text))
    ]


@pytest.fixture(scope="module")
def trials():
    return {}


@pytest.mark.parametrize(("cell", "feature"), cases())
def test_works_or_refuses_with_the_reason(cell, feature, trials, tmp_path_factory):
    if cell.family == "Complement" and cell.engine == "pymc":
        with pytest.raises(ValueError, match="no generative model"):
            Trial(cell, tmp_path_factory.getbasetemp())
        return
    if cell not in trials:
        trials.clear()
        trials[cell] = Trial(cell, tmp_path_factory.getbasetemp())
    if reason := cell.refusal(feature):
        with pytest.raises(ValueError, match=reason):
            feature(trials[cell])
    else:
        feature(trials[cell])


def test_text_refuses_a_sparse_matrix():
    with pytest.raises(ValueError, match="Text needs strings"):
        bnb.NaiveBayes(bnb.Text()).fit(sparse.eye_array(3), [0, 1, 1])


@pytest.mark.parametrize(
    "family", [FAMILIES["Custom"].family, replace(bnb.Poisson(), prior=bnb.Prior("HalfNormal"))]
)
def test_the_exact_engine_refuses_what_has_no_closed_form(family):
    with pytest.raises(ValueError, match="no closed form"):
        bnb.NaiveBayes(family, engine="exact").fit([[1], [2]], [0, 1])
