import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import model_selection as ms
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bayesnb as bnb
from tests.dependent import dependent

FOLDS = ms.StratifiedKFold(3, shuffle=True, random_state=1)


@pytest.fixture(scope="module")
def rows():
    frame = dependent(240)
    return frame.drop(columns=["id", "label"]), frame["label"]


def out_of_fold(model, X, y):
    return ms.cross_val_predict(model, X, y, cv=FOLDS, method="predict_proba")


@pytest.mark.parametrize("kind", [bnb.NaiveBayes, bnb.StackedNB])
def test_the_row_is_a_stack_with_the_features_and_class_prior(rows, kind):
    options = {"features": {"a": bnb.Nonparametric()}, "class_prior": [0.3, 0.7]}
    result = bnb.compare(kind(**options), *rows, FOLDS, extra={"mine": bnb.StackedNB(**options)})
    expected = out_of_fold(bnb.StackedNB(**options), *rows)
    assert_allclose(result.predictions["stacked"], expected, atol=1e-9)
    assert_allclose(result.predictions["mine"], expected, atol=1e-9)
    assert_allclose(result.predictions["posterior"], out_of_fold(bnb.NaiveBayes(**options), *rows))
    assert "Dirichlet(alpha=3)" in result.to_dict()["priors"]["stacked"]
    assert "stacked - calibrated" in str(result)


def test_a_pipeline_that_ends_in_a_stack(rows):
    X, y = rows[0][["a", "b"]], rows[1]
    model = make_pipeline(StandardScaler(), bnb.StackedNB())
    result = bnb.compare(model, X, y, FOLDS, methods=["stacked"])
    assert_allclose(result.predictions["stacked"], out_of_fold(model, X, y), atol=1e-9)


@pytest.mark.parametrize("same_prior", [False, True])
@pytest.mark.parametrize("parents", [{"switch": "site", "b": "a"}, "learn"])
def test_a_model_with_parents(rows, parents, same_prior):
    model = bnb.NaiveBayes(parents=parents, method="map")
    result = bnb.compare(model, *rows, FOLDS, same_prior=same_prior)
    assert_allclose(result.predictions["map"], out_of_fold(model, *rows), atol=1e-9)
    assert result.table["brier"].notna().all()


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (bnb.ComplementNB(), "generative"),
        (bnb.NaiveBayes(bnb.Poisson(bnb.Prior("HalfNormal", sigma=2))), "fitted by PyMC"),
        (bnb.PoissonNB(engine="pymc"), 'engine="pymc"'),
    ],
)
def test_the_row_is_left_out_where_it_cannot_apply(model, reason):
    X, y = np.random.default_rng(0).poisson(2, (30, 3)), np.arange(30) % 2
    result = bnb.compare(model, X, y, cv=2, methods=["mle", "stacked"])
    assert list(result.predictions) == ["mle"]
    assert any(note.startswith("No stacked") and reason in note for note in result.notes)


def test_the_learning_curve_ends_at_the_comparison(rows):
    curve = bnb.learning_curve(bnb.NaiveBayes(), *rows, [4, 160], FOLDS, methods=["stacked"])
    result = bnb.compare(bnb.NaiveBayes(), *rows, FOLDS, methods=["stacked"])
    assert curve.table["log_loss"].iloc[-1] == pytest.approx(result.table["log_loss"].item())


def test_what_needs_one_model_says_what_to_do(rows):
    with pytest.raises(TypeError, match="goes in extra"):
        bnb.compare(bnb.StackedNB([bnb.NaiveBayes()]), *rows)
    for study in bnb.learning_curve, bnb.prior_sweep:
        with pytest.raises(TypeError, match="Give it a NaiveBayes"):
            study(bnb.StackedNB(), *rows)
    stack = bnb.StackedNB().fit(*rows)
    for plot in bnb.plots.densities, bnb.plots.decision_regions:
        with pytest.raises(TypeError, match="one of its models_"):
            plot(stack, *rows)
