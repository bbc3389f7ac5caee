import numpy as np
import pandas as pd
import pytest

import bayesnb as bnb
from bayesnb.uncertainty.unfamiliar import OutOfRangeWarning, UnseenLevelWarning


@pytest.fixture(scope="module")
def people():
    rng, y = np.random.default_rng(0), np.arange(600) % 2
    X = pd.DataFrame(
        {
            "sex": np.array(["female", "male"])[(y + (rng.random(600) < 0.2)) % 2],
            "size": rng.poisson(10 + y) + 1.0,
            "street": [f"street{i}" for i in rng.zipf(1.3, 600) % 500],
        }
    )
    return X, y


@pytest.mark.parametrize("method", ["predict", "predict_proba", "decide", "predict_uncertainty"])
@pytest.mark.parametrize("spelling", ["Male", "male ", "M"])
def test_a_column_of_unseen_levels_is_named(people, method, spelling):
    X, y = people
    model = bnb.NaiveBayes().fit(X, y)
    for rows in X, X[:1]:
        with pytest.warns(UnseenLevelWarning, match=f"'sex'.*'{spelling}'.*'female', 'male'"):
            getattr(model, method)(rows.assign(sex=spelling))


def test_new_levels_of_a_long_tail_and_a_rare_outlier_pass_quietly(people):
    X, y = people
    model = bnb.NaiveBayes().fit(X, y)
    assert model.predict(X[:1].assign(street="new")) == model.predict(X[:1].assign(street=None))
    with_outlier = X.assign(size=np.where(X.index == 0, 999, X["size"]))
    assert (model.predict(with_outlier)[1:] == model.predict(X)[1:]).all()


@pytest.mark.parametrize(
    "family", [bnb.Gaussian(), bnb.LogNormal(), bnb.Poisson(), bnb.Exponential(), bnb.Binned()]
)
def test_a_column_in_another_unit_is_named(people, family):
    X, y = people
    model = bnb.NaiveBayes({"size": family}).fit(X, y)
    model.predict(X)
    with pytest.warns(OutOfRangeWarning, match="'size'"):
        model.predict(X.assign(size=100 * X["size"]))
