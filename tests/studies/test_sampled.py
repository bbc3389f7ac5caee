import numpy as np
import pymc as pm
import pytest

import bayesnb as bnb
from bayesnb.inference import backend

SAMPLER = {"draws": 500, "tune": 300, "chains": 2}
X = np.random.default_rng(0).poisson(np.tile([[2], [6]], (12, 1)))
y = np.tile(["few", "many"], 12)


def rates(data):
    rate = pm.Gamma("rate", 2, 0.5, dims=("label", "feature"))
    return pm.Poisson.dist(rate[data.label])


def test_a_custom_model_is_sampled_once_a_fold_and_matches_its_closed_form(monkeypatch):
    runs, sample = [], backend.sample
    monkeypatch.setattr(backend, "sample", lambda *a, **k: runs.append(1) or sample(*a, **k))
    sampled = bnb.compare(bnb.NaiveBayes(bnb.Custom(rates), sampler=SAMPLER), X, y, 2)
    exact = bnb.compare(bnb.PoissonNB(prior=bnb.Gamma(2, 0.5)), X, y, 2)
    assert len(runs) == 3  # two folds, and all rows for the parameters
    for method in "mle", "map", "mean", "posterior":
        np.testing.assert_allclose(
            sampled.predictions[method], exact.predictions[method], atol=0.04
        )
    assert sampled.parameters.index[0][::2] == ("rate", 0)
    assert sampled.notes[0].startswith("No calibrated") and "function" in str(sampled)


def test_a_custom_model_can_be_recovered():
    model = bnb.NaiveBayes(bnb.Custom(rates), method="mle")
    result = bnb.recovery(model, model.fit(X, y), [2000], repeats=1, methods="mle")
    assert result.by_feature.truth.tolist() == pytest.approx([X[::2].mean(), X[1::2].mean()], 1e-4)
    assert result.table.rmse.item() < 0.25


def test_the_same_prior_reaches_pymc():
    options = {"same_prior": True, "methods": ["map", "posterior"]}
    sampled, exact = (
        bnb.compare(bnb.BernoulliNB(alpha=0.5, binarize=3, **how), X, y, 2, **options).predictions
        for how in ({"engine": "pymc", "sampler": SAMPLER}, {})
    )
    np.testing.assert_allclose(sampled["posterior"], exact["posterior"], atol=0.03)
