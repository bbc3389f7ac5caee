"""How well predictions match the labels: reliability, ROC and cost curves, the confusion matrix."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special
from sklearn import metrics

from bayesnb.arrays import Bools, Floats, Ints
from bayesnb.checks import check_choice, check_count, check_size
from bayesnb.data.errors import show
from bayesnb.data.labels import as_classes, match_labels, read_labels, read_weights
from bayesnb.kernels.scores import auc_and_average_precision
from bayesnb.plots import style
from bayesnb.uncertainty.ranking import rarest
from bayesnb.uncertainty.reliability import calibration_error, confidence_bins

#: With more classes than this, the cells are too small for their numbers and names.
_MOST_WRITTEN, _MOST_NAMED = 20, 60

#: A cost curve runs from misses so many times cheaper than a false alarm to so many times dearer.
_COST_RATIO = 100


def reliability(
    y: Any,
    proba: Any,
    classes: Any = None,
    *,
    label: Any = None,
    bins: int = 10,
    sample_weight: Any = None,
    ax: Any = None,
) -> Any:
    """How often the most probable class is right, against its probability.

    A point below the diagonal is overconfident. Its area grows with its share of the rows, and
    its bar is a 90% Jeffreys interval.

    Parameters
    ----------
    y : array-like of shape (rows,)
    proba : array or DataFrame of shape (rows, classes), or a mapping from names to several
        Such as `predict_proba(X)` or `compare(...).predictions`. Rows of NaN are skipped. With
        two classes, the probability of the second alone will do.
    classes : array-like, optional
        The class of each column. By default a DataFrame's columns, or else the sorted labels.
    label : optional
        Show this class alone: how often a row is of it, against its probability.
    """
    check_count("bins", bins, 1)
    models = _read(y, proba, classes, sample_weight)
    binned = {name: model.binned(label, bins) for name, model in models.items()}
    ax = style.axes(ax, (4.8, 4.8))
    ax.plot([0, 1], [0, 1], color=style.GREY, linewidth=0.8)
    for name, line in style.lines(binned).items():
        rows, confidence, hits = binned[name][:, binned[name][0] > 0]
        x, share = confidence / rows, hits / rows
        ends = special.betaincinv(hits + 0.5, rows - hits + 0.5, [[0.05], [0.95]])
        ax.vlines(x, *ends, color=line["color"], linewidth=1, alpha=0.45)
        legend = f"{style.plain(name)} (ECE {calibration_error(binned[name]):.3f})"
        ax.plot(x, share, **line, markersize=4, linewidth=1.2, label=legend)
        ax.scatter(x, share, 160 * rows / rows.sum(), line["color"], marker=line["marker"])
    ax.set(xlim=(-0.02, 1.03), ylim=(-0.02, 1.03), aspect="equal")
    if label is None:
        ax.set(xlabel="Probability of the predicted class", ylabel="Share of predictions right")
    else:
        shown = style.plain(label)
        ax.set(xlabel=f"Probability of class {shown}", ylabel="Share of rows in that class")
    style.legend(ax)
    return style.finish(ax)


def roc(
    y: Any,
    proba: Any,
    classes: Any = None,
    *,
    label: Any = None,
    sample_weight: Any = None,
    ax: Any = None,
) -> Any:
    """The share of a class that is found against the share of false alarms, at every threshold.

    `label` is the class, by default the rarest. The other parameters are those of `reliability`.
    """
    label, models = _one_class(y, proba, classes, label, sample_weight)
    ax = style.axes(ax, (4.8, 4.8))
    ax.plot([0, 1], [0, 1], color=style.GREY, linewidth=0.8)
    for name, line in _lines(models).items():
        p, positive, weights = models[name]
        false, true, _ = metrics.roc_curve(positive, p, sample_weight=weights)
        area, _ = auc_and_average_precision(p, positive, weights)
        ax.plot(false, true, **line, label=f"{style.plain(name)} (AUC {area:.3f})")
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal")
    return _finish(ax, label, "False positive rate", "True positive rate")


def precision_recall(
    y: Any,
    proba: Any,
    classes: Any = None,
    *,
    label: Any = None,
    sample_weight: Any = None,
    ax: Any = None,
) -> Any:
    """The share of alarms that are right against the share of a class that is found.

    The grey line is the class's share, which guessing attains. The parameters are those of `roc`.
    """
    label, models = _one_class(y, proba, classes, label, sample_weight)
    ax = style.axes(ax, (4.8, 4.8))
    for name, line in _lines(models).items():
        p, positive, weights = models[name]
        precision, recall, _ = metrics.precision_recall_curve(positive, p, sample_weight=weights)
        _, average = auc_and_average_precision(p, positive, weights)
        legend = f"{style.plain(name)} (average precision {average:.3f})"
        precision[-1] = precision[-2]  # with no alarm there is no precision
        ax.plot(recall, precision, **line, drawstyle="steps-post", label=legend)
    ax.axhline(np.average(positive, weights=weights), color=style.GREY, linewidth=0.8)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal")
    return _finish(ax, label, "Recall", "Precision")


def cost_curve(
    y: Any,
    proba: Any,
    classes: Any = None,
    *,
    label: Any = None,
    sample_weight: Any = None,
    ax: Any = None,
) -> Any:
    """The cost of acting on the probabilities of a class, against what missing it costs.

    A miss costs r / (1 + r) and a false alarm 1 / (1 + r), so a row is flagged where its
    probability exceeds 1 / (1 + r), as `decide` would. A model helps where it lies below the grey
    line, the cheaper of flagging all rows and none. The parameters are those of `roc`.
    """
    label, models = _one_class(y, proba, classes, label, sample_weight)
    ax, ratios = style.axes(ax), np.geomspace(1 / _COST_RATIO, _COST_RATIO, 241)
    alarm = 1 / (1 + ratios)
    for name, line in _lines(models).items():
        p, positive, weights = models[name]
        order, shares = p.argsort(), weights / weights.sum()
        passed = p[order].searchsorted(alarm, "right")
        missed, spared = (
            np.append(0, (shares * kind)[order].cumsum())[passed] for kind in (positive, ~positive)
        )
        cost = (1 - alarm) * missed + alarm * (shares @ ~positive - spared)
        ax.plot(ratios, cost, **line, label=style.plain(name))
    share = np.average(positive, weights=weights)
    blind = np.minimum((1 - alarm) * share, alarm * (1 - share))
    ax.plot(ratios, blind, color=style.GREY, linewidth=0.8, label="flag all or none")
    ax.set(xscale="log", ylim=(0, None))
    ax.xaxis.set_major_formatter("{x:g}")
    return _finish(ax, label, "Cost of a miss, in false alarms", "Cost of a row")


def _lines(names: Iterable[Hashable]) -> dict[Hashable, dict[str, Any]]:
    return {name: line | {"marker": ""} for name, line in style.lines(names).items()}


def _finish(ax: Any, label: Any, across: str, up: str) -> Any:
    ax.set(xlabel=across, ylabel=up, title=f"Finding class {style.plain(label)}")
    style.legend(ax)
    return style.finish(ax)


class _Predictions(NamedTuple):
    """One model's probabilities for the rows that have them, with their labels and weights."""

    proba: Floats
    labels: Ints
    weights: Floats
    classes: list[Any]

    def of_class(self, label: Any) -> tuple[Floats, Bools, Floats]:
        k = check_choice("label", label, self.classes)
        return self.proba[:, k], self.labels == k, self.weights

    def binned(self, label: Any, bins: int) -> Floats:
        if label is not None:
            return confidence_bins(*self.of_class(label), bins)
        correct = self.proba.argmax(axis=1) == self.labels
        return confidence_bins(self.proba.max(axis=1), correct, self.weights, bins)


def _one_class(
    y: Any, proba: Any, classes: Any, label: Any, sample_weight: Any
) -> tuple[Any, dict[Hashable, tuple[Floats, Bools, Floats]]]:
    """The class to find, and each model's probabilities of it, the truth and the weights."""
    models = _read(y, proba, classes, sample_weight)
    if label is None:
        first = next(iter(models.values()))
        label = first.classes[rarest(np.bincount(first.labels, first.weights).astype(float))]
    found = {name: model.of_class(label) for name, model in models.items()}
    if any(positive.all() or not positive.any() for _, positive, _ in found.values()):
        raise ValueError(f"The curve needs rows of class {show(label)}, and rows of another class.")
    return label, found


def _read(y: Any, proba: Any, classes: Any, sample_weight: Any) -> dict[Hashable, _Predictions]:
    models = proba if isinstance(proba, Mapping) else {"model": proba}
    if not models:
        raise ValueError("proba names no model, so there is nothing to plot.")
    return {name: _read_one(y, p, classes, sample_weight) for name, p in models.items()}


def _read_one(y: Any, proba: Any, classes: Any, sample_weight: Any) -> _Predictions:
    p = np.asarray(proba, float)
    p = np.column_stack([1 - p, p]) if p.ndim == 1 else p
    if p.ndim != 2 or (p < 0).any() or (np.abs(p.sum(axis=1) - 1) > 0.02).any():
        raise ValueError(
            "proba must hold a row of probabilities that sum to 1 for each label, as "
            "predict_proba gives."
        )
    if classes is None:
        named = isinstance(proba, pd.DataFrame) and not isinstance(proba.columns, pd.RangeIndex)
        classes = proba.columns if named else read_labels(y, len(p))[0]
    if len(classes) != p.shape[1]:
        raise ValueError(
            f"proba has {p.shape[1]} columns, but there are {len(classes)} classes. Name the class "
            "of each column, as in classes=model.classes_."
        )
    labels = match_labels(y, len(p), np.fromiter(classes, object))
    weights = read_weights(sample_weight, len(p))
    if weights is None:
        weights = np.ones(len(p))
    known = ~np.isnan(p).any(axis=1) & (weights > 0)
    if not known.any():
        raise ValueError("Every row of proba is missing, so there is nothing to plot.")
    return _Predictions(p[known], labels[known], weights[known], list(classes))


def confusion(
    y: Any, predicted: Any, classes: Any = None, *, sample_weight: Any = None, ax: Any = None
) -> Any:
    """The rows by true and predicted class, with each class's recall and precision.

    A cell's shade is its share of the true class, so that rare classes show as well.

    Parameters
    ----------
    y, predicted : array-like of shape (rows,)
    classes : array-like, optional
        The classes in the order to show. By default all that occur, sorted.
    """
    n_rows = len(y)
    if classes is None:
        classes = as_classes(c for v in (y, predicted) for c in read_labels(v, n_rows)[0].tolist())
    classes = np.fromiter(classes, object)
    n = len(classes)
    check_size(8 * n * n, f"A confusion matrix of {n:,} classes", "Merge the rare classes.")
    cells = match_labels(y, n_rows, classes) * n + match_labels(predicted, n_rows, classes)
    counts = np.bincount(cells, read_weights(sample_weight, n_rows), n * n).reshape(n, n)
    with np.errstate(invalid="ignore"):
        shares = counts / counts.sum(axis=1, keepdims=True)
        precision = counts.diagonal() / counts.sum(axis=0)

    names = [style.plain(label, 24) for label in classes]
    cell = 0.36 if n <= _MOST_WRITTEN else 0.13
    side = min(3.2 + cell * n + 0.04 * max(map(len, names)), 11)
    ax = style.axes(ax, (side, side))
    ax.imshow(np.nan_to_num(shares), cmap=style.SEQUENTIAL, vmin=0, vmax=1)
    size = 10 if n <= 6 else 8
    if n <= _MOST_WRITTEN:
        for (i, j), count in np.ndenumerate(counts):
            ink = "white" if shares[i, j] > 0.55 else "black" if count else style.GREY
            text = f"{count:,.0f}" if float(count).is_integer() else f"{count:,.1f}"
            ax.text(j, i, text, ha="center", va="center", color=ink, fontsize=size)
    if n <= _MOST_NAMED:
        style.name_ticks(ax, names)
        ax.set_yticks(range(n), names)
        top, right = ax.secondary_xaxis("top"), ax.secondary_yaxis("right")
        top.set_xticks(range(n), _rates(precision), rotation=90 if n > _MOST_WRITTEN else 0)
        right.set_yticks(range(n), _rates(shares.diagonal()))
        top.set_xlabel("Precision")
        right.set_ylabel("Recall")
        for part in ax, top, right:
            part.tick_params(length=0, labelsize=size)
    ax.set_xlabel(f"Predicted class (accuracy {counts.trace() / counts.sum():.3f})")
    ax.set_ylabel("True class")
    return style.finish(ax)


def _rates(values: Floats) -> list[str]:
    return ["–" if np.isnan(value) else f"{value:.2f}" for value in values]
