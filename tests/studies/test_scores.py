"""Scores of ranking, and the mark on a log-loss that the variance floor sets."""

import numpy as np
import pytest
from sklearn import metrics
from sklearn import model_selection as ms
from sklearn.linear_model import RidgeClassifier

import bayesnb as bnb

FOLDS = ms.StratifiedKFold(3, shuffle=True, random_state=1)


def rows(shares):
    """Flags, so that many rows tie."""
    rng = np.random.default_rng(0)
    y = rng.choice(len(shares), 240, p=shares)
    return (rng.random((240, 3)) < rng.random((len(shares), 3))[y]).astype(float), y


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("shares", [(0.1, 0.9), (0.9, 0.1), (0.6, 0.3, 0.1)])
def test_ranking_scores_are_those_of_scikit_learn(shares, weighted):
    X, y = rows(shares)
    weights = 1 + weighted * np.random.default_rng(1).random(len(y))
    options = {"methods": "map", "sample_weight": weights if weighted else None}
    result = bnb.compare(bnb.BernoulliNB(), X, y, FOLDS, **options)
    p, expected = result.predictions["map"].to_numpy(), []
    found = [np.argmin(shares)] if len(shares) == 2 else [0, 1, 2]
    for _, test in FOLDS.split(X, y):
        truth, w = (
            np.eye(len(shares))[y[test]][:, found].squeeze(),
            {"sample_weight": weights[test]},
        )
        expected.append(
            [
                metrics.roc_auc_score(truth, p[test][:, found].squeeze(), **w),
                metrics.average_precision_score(truth, p[test][:, found].squeeze(), **w),
                metrics.balanced_accuracy_score(y[test], p[test].argmax(axis=1), **w),
            ]
        )
    names = ["auc", "average_precision", "balanced_accuracy"]
    np.testing.assert_allclose(result.folds[names], expected)
    np.testing.assert_allclose(result.table[names].iloc[0], np.mean(expected, axis=0))


def test_probabilities_that_round_to_1_keep_their_order():
    x, y = np.linspace(-1, 1, 60)[:, None], np.arange(60) % 7 < np.arange(60) // 9
    sharp = bnb.compare(bnb.GaussianNB(calibrate=200), x, y, FOLDS)
    assert (sharp.predictions["calibrated"][True] == 1).sum() > 10
    assert sharp.table.auc["calibrated"] == pytest.approx(sharp.table.auc["posterior"])


@pytest.mark.parametrize(("shares", "is_rare"), [((0.5, 0.5), False), ((0.1, 0.9), True)])
def test_a_rare_class_adds_two_scores_to_every_report(shares, is_rare):
    model, data, options = bnb.BernoulliNB(), rows(shares), {"cv": 2, "methods": "map"}
    for result in (
        bnb.compare(model, *data, **options),
        bnb.learning_curve(model, *data, [20], **options),
        bnb.compare_across(model, {"a": data}, **options),
    ):
        assert "AUC" in str(result)
        assert ("avg. precision" in str(result)) == ("bal. accuracy" in str(result)) == is_rare


def test_what_has_no_auc():
    X, y = bnb.datasets.load("weather")
    result = bnb.compare(bnb.NaiveBayes(), X, y, ms.LeaveOneOut(), methods="majority")
    assert np.isnan(result.table.auc.item()) and "Use fewer folds" in result.notes[0]
    assert result.table.balanced_accuracy.item() == 0.5  # every "yes" is right, and no "no"
    ridge = bnb.compare(bnb.BernoulliNB(), *rows((0.5, 0.5)), 2, extra={"r": RidgeClassifier()})
    assert np.isnan(ridge.table.auc["r"]) and ridge.table.balanced_accuracy["r"] > 0.5


def test_a_sweep_seeks_the_highest_auc():
    sweep = bnb.prior_sweep(bnb.BernoulliNB(), *rows((0.3, 0.7)), [1, 1e5], metric="auc")
    assert sweep.best.auc == pytest.approx(sweep.table.auc.max()) != sweep.table.auc.min()


@pytest.mark.parametrize(
    "family", [bnb.Gaussian(), bnb.LogNormal(), bnb.MultivariateGaussian(covariance="separate")]
)
def test_a_log_loss_that_measures_the_floor_is_marked(family):
    X = np.array([[1, 1], [1, 2], [1, 4], [4, 1], [5, 3], [7, 2], [2, 2], [5, 2]], float)
    y, cv = list("aaabbbab"), [(np.arange(6), [6, 7])] * 2
    model, extra = bnb.NaiveBayes({(0, 1): family}), {"by hand": bnb.TextbookNB()}
    result = bnb.compare(model, X, y, cv, methods=["mle", "map"], extra=extra)
    assert result.table.floor_rows.to_dict() == {"mle": 2, "map": 0, "by hand": 2}
    assert np.isnan(result.differences.se["map", "mle", "log_loss"])
    assert "only measures the floor" in str(result)


def test_waits_that_are_all_0_in_a_class_are_marked_too():
    x, y, cv = np.array([[0], [0], [2], [4], [1], [3]]), list("aabbab"), [(np.arange(4), [4, 5])]
    result = bnb.compare(bnb.NaiveBayes(bnb.Exponential()), x, y, cv, methods=["mle", "map"])
    assert result.table.floor_rows.to_dict() == {"mle": 1, "map": 0}


def test_a_huge_loss_that_owes_nothing_to_the_floor_is_not_marked():
    x, y = np.array([[1], [1.01], [1.02], [4], [5], [7], [3], [5]]), list("aaabbbab")
    result = bnb.compare(bnb.GaussianNB(), x, y, [(np.arange(6), [6, 7])], methods="mle")
    assert result.table.log_loss.item() > 1000 and "†" not in str(result)
