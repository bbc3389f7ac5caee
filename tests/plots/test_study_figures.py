import io

import matplotlib.pyplot as plt
import numpy as np
import pytest
from sklearn.calibration import calibration_curve
from sklearn.metrics import confusion_matrix, precision_score, recall_score

import bayesnb as bnb
from bayesnb.plots import style


@pytest.fixture(autouse=True)
def leaves_no_trace():
    plt.figure()  # settles the backend, which is a setting too
    before = dict(plt.rcParams)
    yield
    plt.close("all")
    assert dict(plt.rcParams) == before


def drawn(ax):
    ax.figure.savefig(io.BytesIO(), format="png", dpi=30)
    return ax


def texts(labels):
    return [label.get_text() for label in labels]


def test_reliability_plots_scikit_learns_curve():
    rng = np.random.default_rng(0)
    p = rng.uniform(0.5, 1, 500)
    y = rng.random(500) < p**2
    ax = drawn(bnb.plots.reliability(y, np.column_stack([1 - p, p])))
    share, confidence = calibration_curve(y, p, n_bins=10, strategy="uniform")
    np.testing.assert_allclose(ax.lines[1].get_xydata().T, [confidence, share])


def test_reliability_refuses_what_is_no_probability_of_the_classes():
    with pytest.raises(ValueError, match="sum to 1"):
        bnb.plots.reliability([0, 1], [[2, 3], [1, 1]])
    with pytest.raises(ValueError, match="classes=model"):
        bnb.plots.reliability([0, 1], [[0.2, 0.3, 0.5]] * 2)


def test_confusion_shows_counts_precision_and_recall():
    y, predicted = np.random.default_rng(0).choice(["a", "$b_$", "c"], (2, 90))
    ax = drawn(bnb.plots.confusion(y, predicted))
    assert list(map(int, texts(ax.texts))) == confusion_matrix(y, predicted).ravel().tolist()
    top, right = ax.child_axes
    for labels, score in (
        (top.get_xticklabels(), precision_score),
        (right.get_yticklabels(), recall_score),
    ):
        assert texts(labels) == [f"{v:.2f}" for v in score(y, predicted, average=None)]


def test_korean_labels_have_their_glyphs():
    if len(style.fonts()) == len(plt.rcParams["font.family"]):
        pytest.skip("needs a Korean font")
    ax = drawn(bnb.plots.confusion(["긍정", "부정"], ["긍정", "긍정"]))  # a missing glyph warns
    assert texts(ax.get_xticklabels()) == ["긍정", "부정"]


@pytest.mark.parametrize("metric", ["accuracy", "log_loss", "brier", "ece"])
def test_a_comparison_plots_its_table(metric):
    result = bnb.compare(bnb.NaiveBayes(), *bnb.datasets.load("weather"))
    _, ax = plt.subplots()
    assert drawn(result.plot(ax, metric)) is ax
    assert texts(ax.get_yticklabels()) == result.table.index.tolist()
    assert texts(ax.texts)[-1] == f"{result.table[metric].iloc[-1]:.3f}"
    assert texts(ax.texts)[2].startswith("∞") == (metric == "log_loss")


def test_curves_plot_their_tables():
    model, data = bnb.NaiveBayes(), bnb.datasets.load("iris")
    truth = bnb.PoissonNB().fit([[1], [4]], [0, 1])
    for result, metric in (
        (bnb.learning_curve(model, *data, [6, 30], cv=2), "log_loss"),
        (bnb.prior_sweep(model, *data, [0.1, 10]), "log_loss"),
        (bnb.recovery(model, truth, [5, 20], repeats=2), "rmse"),
    ):
        lines = {line.get_label(): line.get_ydata() for line in drawn(result.plot()).lines}
        np.testing.assert_allclose(lines["map"], result.table.query("method == 'map'")[metric])
        with pytest.raises(ValueError, match="metric must be"):
            result.plot(metric="auc")


@pytest.mark.parametrize("sizes", [[14], [6, 7], [14, 20, 34], [6, 100]])
def test_training_rows_are_marked_in_whole_numbers(sizes):
    ax = drawn(bnb.learning_curve(bnb.NaiveBayes(), *bnb.datasets.load("iris"), sizes, 3).plot())
    low, high = ax.get_xlim()
    shown = [tick for tick in ax.get_xticks() if low <= tick <= high]
    assert shown and all(tick.is_integer() for tick in shown)
