"""Seeded property tests on small, awkward tables: few rows, ties, gaps, and rare classes."""

import copy
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

import bayesnb as bnb

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*(impossible in every class|every cell is 1|Every column is left out|too few for a)",
    "ignore::bayesnb.OutOfRangeWarning",
    "ignore::bayesnb.UnseenLevelWarning",
)
quickly = settings(max_examples=60, derandomize=True, deadline=None, database=None)

NUMERIC = {
    "gaussian": bnb.Gaussian(),
    "lognormal": bnb.LogNormal(),
    "exponential": bnb.Exponential(),
    "binned": bnb.Binned(bins=[1.5, 3.5]),
    "bernoulli": bnb.Bernoulli(binarize=1),
    "poisson": bnb.Poisson(),
    ("word1", "word2"): bnb.Multinomial(),
    "quantiles": bnb.Binned(bins=3),
    "tree": bnb.Nonparametric(cuts=[0.5, 1.5, 3.5]),
    "gaps": bnb.Poisson(missing="informative"),
    ("joint1", "joint2"): bnb.MultivariateGaussian(),
    "child": bnb.Gaussian(),
}
FEATURES = NUMERIC | {"level": bnb.Categorical(), "text": bnb.Text()}
NUMBERS = [name for key in NUMERIC for name in (key if isinstance(key, tuple) else [key])]


class Problem(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray
    query: pd.DataFrame
    method: str
    rng: np.random.Generator

    def model(self, features=FEATURES):
        parents = {"child": "level"} if "level" in features else None
        return bnb.NaiveBayes(features, parents=parents, method=self.method)

    def answer(self, X=None, y=None, query=None, weights=None, features=FEATURES):
        X, y = self.X if X is None else X, self.y if y is None else y
        model = self.model(features).fit(X, y, weights)
        return model.predict_proba(self.query if query is None else query)


@st.composite
def problems(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    rows, values = draw(st.integers(1, 40)), draw(st.integers(1, 6))
    gaps = draw(st.sampled_from([0, 0.2, 0.7]))

    def table(n):
        X = pd.DataFrame({name: rng.integers(0, values, n).astype(float) for name in NUMBERS})
        X["lognormal"] += 1
        X["level"] = rng.choice(list("abcdef")[:values], n)
        X["text"] = [" ".join(rng.choice(list("pqrstuvw"), rng.integers(4))) for _ in range(n)]
        return X.mask(rng.random(X.shape) < gaps)

    y = rng.integers(0, draw(st.sampled_from([1, 2, 3, 10])), rows)
    method = draw(st.sampled_from(["mle", "map", "mean", "posterior"]))
    return Problem(table(rows), y, table(8), method, rng)


def same(actual, expected, problem):
    # An MLE variance at its floor multiplies rounding errors by 1e9.
    assert_allclose(actual, expected, atol=1e-4 if problem.method == "mle" else 1e-9)


@quickly
@given(problems())
def test_rows_sum_to_one_and_the_input_is_untouched(problem):
    before = copy.deepcopy(problem[:3])
    model = problem.model().fit(problem.X, problem.y)
    proba = model.predict_proba(problem.query)
    assert_allclose(proba.sum(axis=1), 1)
    assert (proba >= 0).all()
    assert_allclose(np.exp(model.predict_log_proba(problem.query)), proba, atol=1e-15)
    chosen = np.searchsorted(model.classes_, model.predict(problem.query))
    assert_allclose(proba[np.arange(len(proba)), chosen], proba.max(axis=1))
    assert problem.X.equals(before[0])
    assert problem.query.equals(before[2])
    assert_array_equal(problem.y, before[1])


@quickly
@given(problems())
def test_row_and_column_order_change_nothing(problem):
    rows, columns = (
        problem.rng.permutation(len(problem.y)),
        problem.rng.permutation(problem.X.columns),
    )
    shuffled = problem.answer(problem.X.iloc[rows][columns], problem.y[rows], problem.query[::-1])
    same(shuffled[::-1], problem.answer(), problem)


@quickly
@given(problems(), st.sampled_from([1e-9, 0.3, 1e12]))
def test_units_and_level_names_change_nothing(problem, scale):
    def convert(X):
        return X.assign(
            gaussian=(X["gaussian"] + 32) * scale,
            lognormal=X["lognormal"] * scale,
            exponential=X["exponential"] * scale,
            level=X["level"].map(dict(zip("abcdef", [9, 10**9, 0, 3, -2, 1], strict=True))),
        )

    same(
        problem.answer(convert(problem.X), query=convert(problem.query)), problem.answer(), problem
    )


@quickly
@given(problems())
def test_batches_change_nothing(problem):
    model, n = problem.model(), len(problem.y)
    for rows in np.split(np.arange(n), np.unique(problem.rng.integers(1, n + 1, 4) % n)):
        if len(rows):
            model.partial_fit(problem.X.iloc[rows], problem.y[rows])
    one_by_one = [model.predict_proba(problem.query[i : i + 1])[0] for i in range(8)]
    same(one_by_one, problem.answer(), problem)


@quickly
@given(problems())
def test_a_weight_is_a_repeat(problem):
    weights = problem.rng.integers(0, 4, len(problem.y))
    weights[np.unique(problem.y, return_index=True)[1]] += 1  # a weightless class would stay
    rows = np.arange(len(weights)).repeat(weights)
    same(
        problem.answer(weights=weights),
        problem.answer(problem.X.iloc[rows], problem.y[rows]),
        problem,
    )


@quickly
@given(problems())
def test_sparsity_changes_nothing(problem):
    position = {name: j for j, name in enumerate(NUMBERS)}
    features = {
        tuple(position[name] for name in (key if isinstance(key, tuple) else [key])): family
        for key, family in NUMERIC.items()
    }
    X, query = problem.X[NUMBERS].to_numpy(), problem.query[NUMBERS].to_numpy()
    stored = sparse.csc_array(X), problem.y, sparse.csr_matrix(query)
    dense = problem.answer(X, query=query, features=features)
    same(problem.answer(*stored, features=features), dense, problem)


@quickly
@given(problem=problems())
def test_a_saved_model_is_the_original(tmp_path_factory, problem):
    path = tmp_path_factory.getbasetemp() / "invariant.bnb"
    problem.model().fit(problem.X, problem.y).save(path)
    assert_array_equal(bnb.load(path).predict_proba(problem.query), problem.answer())


# The estimators that choose something from the rows.

ESTIMATORS = {
    "chosen": bnb.NaiveBayes(),
    "calibrated": bnb.NaiveBayes(parents="learn", calibrate=True, random_state=0),
    "stacked": bnb.StackedNB(random_state=0),
    "textbook": bnb.TextbookNB(),
    "latent": bnb.LatentClass(method="map", n_init=1, random_state=0),
}
FEW = ["gaussian", "lognormal", "poisson", "level"]
more_quickly = settings(quickly, max_examples=25)


@pytest.mark.parametrize("name", ESTIMATORS)
@more_quickly
@given(problem=problems())
def test_each_estimator_gives_probabilities_row_by_row_and_once_saved(
    name, tmp_path_factory, problem
):
    assume(name != "latent" or len(problem.y) > 1)
    before, path = problem.X.copy(), tmp_path_factory.getbasetemp() / f"{name}.bnb"
    model = clone(ESTIMATORS[name]).fit(problem.X[FEW], None if name == "latent" else problem.y)
    proba = model.predict_proba(problem.query)
    assert_allclose(proba.sum(axis=1), 1)
    assert (proba >= 0).all()
    assert problem.X.equals(before)
    rows = problem.query.to_dict("records")
    assert_allclose([model.predict_proba(row)[0] for row in rows], proba, atol=1e-9)
    model.save(path)
    assert_array_equal(bnb.load(path).predict_proba(problem.query), proba)


@pytest.mark.parametrize("name", ["chosen", "calibrated", "stacked"])
@more_quickly
@given(problem=problems())
def test_no_estimator_minds_the_order_of_the_rows_or_their_units(name, problem):
    def answer(rows, scale):
        X, query = (
            t[FEW].assign(gaussian=t["gaussian"] * scale) for t in (problem.X, problem.query)
        )
        return clone(ESTIMATORS[name]).fit(X.iloc[rows], problem.y[rows]).predict_proba(query)

    rows = np.arange(len(problem.y))
    assert_allclose(answer(problem.rng.permutation(rows), 3e9), answer(rows, 3), atol=1e-4)
