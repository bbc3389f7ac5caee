import numpy as np
import pytest

import bayesnb as bnb
from tests.families.table import every_family

EVEN = {"a": 0.5, "b": 0.5}


def test_a_gaussians_errors_are_those_of_the_textbook():
    # With 1,000 columns alike, a few samples measure the sampling distribution closely.
    table = {"a": {"mu": 3, "variance": 4}}
    truth = bnb.from_tables(dict.fromkeys(range(1000), table), {"a": 1.0})
    found = bnb.recovery(bnb.NaiveBayes(), truth, [10], repeats=8, methods="mle").table
    found = found.set_index("parameter")
    assert found.bias["mu"] == pytest.approx(0, abs=0.03)  # 4 standard errors, as below
    assert found.rmse["mu"] == pytest.approx(2 / np.sqrt(10), abs=0.02)
    assert found.bias["variance"] == pytest.approx(-4 / 10, abs=0.08)


def test_intervals_cover_parameters_drawn_from_the_prior():
    rates = np.random.default_rng(0).gamma(2, 1, (400, 2))
    tables = {j: {"a": {"rate": a}, "b": {"rate": b}} for j, (a, b) in enumerate(rates)}
    model = bnb.PoissonNB(prior=bnb.Gamma(2, 1))
    result = bnb.recovery(model, bnb.from_tables(tables, EVEN), [8], repeats=5, prob=0.8)
    table = result.table.set_index("method")
    assert table.coverage["mean"] == pytest.approx(0.8, abs=0.035)
    assert table.rmse.idxmin() == "mean"
    assert len(result.folds) == 15 and len(result.by_feature) == 3 * 800


def test_a_level_that_a_sample_lacks_is_still_estimated():
    truth = bnb.from_tables({"x": {"a": {"rare": 1e-9, "usual": 1 - 1e-9}}}, {"a": 1.0})
    result = bnb.recovery(bnb.CategoricalNB(alpha=1), truth, [8], repeats=3)
    bias = result.by_feature.query("feature == 'x=rare'").set_index("method").bias
    assert bias.to_dict() == pytest.approx({"mle": 0, "map": 0.1, "mean": 0.1}, abs=1e-8)


@every_family
def test_any_fitted_model_can_be_the_truth(case):
    truth = bnb.NaiveBayes(case.family).fit(*case.data(rows=90))
    result = bnb.recovery(bnb.NaiveBayes(), truth, [30, 3000], repeats=3)
    rmse = result.table.pivot(index=["parameter", "method"], columns="size", values="rmse")
    assert (rmse[3000] < rmse[30] / 3).all() and "RMSE" in str(result)


def test_words_are_recovered():
    truth = bnb.NaiveBayes(bnb.Text()).fit(["win money now", "see you at lunch"], ["spam", "ham"])
    table = bnb.recovery(bnb.NaiveBayes(), truth, [2000], repeats=2).table
    assert (table.rmse < 0.02).all()


def test_bad_input_is_explained():
    truth = bnb.from_tables({"x": {"a": {"rate": 1}, "b": {"rate": 2}}}, EVEN)
    with pytest.raises(ValueError, match="Poisson in truth"):
        bnb.recovery(bnb.GaussianNB(), truth)
    with pytest.raises(ValueError, match="not fitted"):
        bnb.recovery(bnb.NaiveBayes(), bnb.NaiveBayes())
    with pytest.raises(TypeError, match="from_tables"):
        bnb.recovery(bnb.NaiveBayes(), {"x": 1})
    with pytest.raises(ValueError, match="sizes must be"):
        bnb.recovery(bnb.NaiveBayes(), truth, [0])
    with pytest.raises(ValueError, match="generative"):
        bnb.recovery(bnb.NaiveBayes(), bnb.ComplementNB().fit([[1, 2], [3, 0]], [0, 1]))


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_the_report_keeps_its_digits_in_any_unit(unit):
    truth = bnb.from_tables({"x": {c: {"mu": 0, "sigma": unit} for c in EVEN}}, EVEN)
    result = bnb.recovery(bnb.NaiveBayes(), truth, [20], repeats=3, methods="mle")
    printed = [float(line.split()[4]) for line in str(result).splitlines() if "  20  " in line]
    assert printed == pytest.approx(result.table.rmse.tolist(), rel=0.01, abs=0)
