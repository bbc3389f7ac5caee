import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone

import bayesnb as bnb
from tests import textbook
from tests.textbook import FEMALE, MALE, PERSON, SEXES

PEOPLE = pd.DataFrame(textbook.PEOPLE)
WEATHER, PLAY = bnb.datasets.load("weather")
DAY = {"outlook": "sunny", "temperature": "cool", "humidity": "high", "windy": True}
TEXTS = [
    "Chinese Beijing Chinese",
    "Chinese Chinese Shanghai",
    "Chinese Macao",
    "Tokyo Japan Chinese",
]
TOPICS, QUERY = ["china"] * 3 + ["other"], ["Chinese Chinese Chinese Tokyo Japan"]


def assert_person(model):
    assert_allclose(np.exp(model.predict_joint_log_proba(PERSON)), [[FEMALE, MALE]])


def test_person_and_its_working():
    model = bnb.TextbookNB().fit(PEOPLE, SEXES)
    assert_person(model)
    male = model.explain(PERSON).working(0)["male"]
    assert_allclose(male.iloc[:5], [0.5, 1.5789, 5.987e-6, 1.3112e-3, 6.197e-9], rtol=1e-4)
    assert_allclose(model.tables()["height"].loc["male"], [5.855, 3.5033e-2], rtol=1e-4)


@pytest.mark.parametrize("ddof", [0, 1, 2])
def test_variance(ddof):
    model = bnb.TextbookNB(0, ddof).fit(PEOPLE, SEXES)
    assert_allclose(model.parameter_table("variance"), PEOPLE.groupby(SEXES).var(ddof=ddof))


@pytest.mark.parametrize(
    ("alpha", "expected"), [(0, textbook.WEATHER_MLE), (1, textbook.WEATHER_ADD_ONE)]
)
def test_weather(alpha, expected):
    assert_allclose(bnb.TextbookNB(alpha).fit(WEATHER, PLAY).predict_proba(DAY)[0, 0], expected)


def test_a_zero_stays_zero():
    model = bnb.TextbookNB().fit(WEATHER, PLAY)
    assert model.predict_proba(DAY | {"outlook": "overcast"}).tolist() == [[0, 1]]


COUNTS = [[2, 1, 0, 0, 0, 0], [2, 0, 1, 0, 0, 0], [1, 0, 0, 1, 0, 0], [1, 0, 0, 0, 1, 1]]


@pytest.mark.parametrize(
    ("X", "query"),
    [
        (TEXTS, QUERY),
        (pd.DataFrame({"Doc": [1, 2, 3, 4], "words": TEXTS}), {"words": QUERY}),
        (sparse.csr_array(COUNTS), sparse.csr_array([[3, 0, 0, 0, 1, 1]])),
    ],
)
def test_china(X, query):
    proba = bnb.TextbookNB(1).fit(X, TOPICS).predict_proba(query)
    assert_allclose(proba[0, 0], textbook.CHINA_ADD_ONE)


def test_three_documents_are_text():
    model = bnb.TextbookNB(1).fit({"words": TEXTS[1:]}, TOPICS[1:])
    assert model.features_["words"] == bnb.Text(alpha=1)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Day", range(1, 15)),
        ("Day", [f"D{i}" for i in range(1, 15)]),
        ("No", range(1, 15)),
        ("id", range(101, 115)),
        ("constant", 7.0),
        ("constant", "a"),
    ],
)
def test_columns_that_nobody_would_count(name, values):
    model = bnb.TextbookNB(1).fit(WEATHER.assign(**{name: values}), PLAY)
    assert_allclose(model.predict_proba(DAY)[0, 0], textbook.WEATHER_ADD_ONE)


def test_families_come_from_types():
    X = WEATHER.assign(hours=range(1, 15), flag=[0, 1] * 7, sky=["light rain", "no rain"] * 7)
    features = bnb.TextbookNB(1).fit(X, PLAY).features_
    assert features["hours"] == features["flag"] == bnb.Gaussian("flat", ddof=1)
    assert features["sky"] == features["windy"] == bnb.Categorical(alpha=1)


def test_declared_families():
    declared = {"windy": bnb.Categorical(), "outlook": bnb.Categorical(alpha=3)}
    features = bnb.TextbookNB(1, features=declared).fit(WEATHER.astype({"windy": int}), PLAY)
    assert [features.features_[name].alpha for name in declared] == [1, 3]
    assert declared["windy"].alpha is None
    assert_person(bnb.TextbookNB(1, features=bnb.Gaussian()).fit(PEOPLE, SEXES))


def test_a_class_of_one_row():
    with pytest.warns(UserWarning, match="'height' has n = 1 in class 'female'"):
        model = bnb.TextbookNB().fit(PEOPLE[:5], SEXES[:5])
    assert model.predict(PEOPLE[3:6]).tolist() == ["male", "female", "male"]


@pytest.mark.parametrize("ddof", [1, 3])
@pytest.mark.parametrize("weight", [1, 2])
@pytest.mark.filterwarnings("ignore:Column .* too few for a variance")
def test_leave_one_out_is_refitting(ddof, weight):
    X = PEOPLE.assign(shoe=["a", "a", "b", "b", "a", "b", "b", "b"])
    X.loc[0, "foot"], weights = np.nan, np.full(8, weight)
    model = bnb.TextbookNB(1, ddof, class_prior="uniform", repeats="counts").fit(X, SEXES, weights)
    refits = [
        clone(model).fit(X, SEXES, weights - (np.arange(8) == i)).predict_proba(X[i : i + 1])[0]
        for i in range(8)
    ]
    assert_allclose(model.loo_predict_proba(X, SEXES, weights), refits, rtol=1e-8)


def test_batches_merging_and_dask():
    model = bnb.TextbookNB()
    for i in range(8):
        model.partial_fit(PEOPLE[i : i + 1], SEXES[i : i + 1])
    assert_person(model)
    even, odd = (bnb.TextbookNB().fit(PEOPLE[i::2], SEXES[i::2]) for i in (0, 1))
    assert_person(even.merge(odd))
    lazy = dd.from_pandas(PEOPLE.assign(sex=SEXES), npartitions=3)
    assert_person(bnb.distributed.fit(bnb.TextbookNB(), lazy[list(PEOPLE)], lazy["sex"]))


def test_parameters_set_between_batches():
    model = bnb.TextbookNB().partial_fit(WEATHER[:7], PLAY[:7])
    model.set_params(alpha=1).partial_fit(WEATHER[7:], PLAY[7:])
    assert_allclose(model.predict_proba(DAY)[0, 0], textbook.WEATHER_ADD_ONE)
    with pytest.raises(ValueError, match="Call fit to start again"):
        bnb.TextbookNB().fit(PEOPLE, SEXES).set_params(ddof=0).partial_fit(PEOPLE, SEXES)


def test_copies(tmp_path):
    model = bnb.TextbookNB(0.5).fit(PEOPLE, SEXES)
    model.save(tmp_path / "model.bnb")
    for copy in bnb.load(tmp_path / "model.bnb"), pickle.loads(pickle.dumps(model)):
        assert repr(copy) == "TextbookNB(alpha=0.5)"
        assert_person(copy)
        assert_person(copy.with_params(method="mle"))
    assert_person(clone(model).fit(PEOPLE, SEXES))


def test_pymc_agrees():
    assert_person(bnb.TextbookNB(engine="pymc").fit(PEOPLE, SEXES))


def test_folds_leave_out_the_row_numbers_too():
    plain, numbered = (
        bnb.compare(bnb.TextbookNB(1), X, PLAY, methods=["map"]).predictions["map"]
        for X in (WEATHER, WEATHER.assign(Day=range(1, 15)))
    )
    assert_allclose(numbered, plain)


@pytest.mark.parametrize(
    ("name", "value"),
    [("alpha", bad) for bad in (-1, np.nan, np.inf, None, "1", True, bnb.Gaussian())]
    + [("ddof", bad) for bad in (-1, 0.5, None)],
)
def test_wrong_parameters(name, value):
    with pytest.raises(ValueError, match=f"{name} must be"):
        bnb.TextbookNB(**{name: value}).fit(WEATHER, PLAY)
