"""How well predictions match the labels: the reliability diagram and the confusion matrix."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayesnb.arrays import Floats
from bayesnb.checks import check_count, check_size
from bayesnb.data.labels import as_classes, match_labels, read_labels, read_weights
from bayesnb.plots import style
from bayesnb.uncertainty.reliability import calibration_error, confidence_bins

#: With more classes than this, the cells are too small for their numbers and names.
_MOST_WRITTEN, _MOST_NAMED = 20, 60


def reliability(
    y: Any,
    proba: Any,
    classes: Any = None,
    *,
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
    """
    check_count("bins", bins, 1)
    curves = proba if isinstance(proba, Mapping) else {"model": proba}
    binned = {name: _binned(y, p, classes, sample_weight, bins) for name, p in curves.items()}
    ax = style.axes(ax, (4.8, 4.8))
    ax.plot([0, 1], [0, 1], color=style.GREY, linewidth=0.8)
    for name, line in style.lines(binned).items():
        rows, confidence, hits = binned[name][:, binned[name][0] > 0]
        x, share = confidence / rows, hits / rows
        ends = special.betaincinv(hits + 0.5, rows - hits + 0.5, [[0.05], [0.95]])
        ax.vlines(x, *ends, color=line["color"], linewidth=1, alpha=0.45)
        label = f"{style.plain(name)} (ECE {calibration_error(binned[name]):.3f})"
        ax.plot(x, share, **line, markersize=4, linewidth=1.2, label=label)
        ax.scatter(x, share, 160 * rows / rows.sum(), line["color"], marker=line["marker"])
    ax.set(xlim=(-0.02, 1.03), ylim=(-0.02, 1.03), aspect="equal")
    ax.set(xlabel="Probability of the predicted class", ylabel="Share of predictions right")
    style.legend(ax)
    return style.finish(ax)


def _binned(y: Any, proba: Any, classes: Any, sample_weight: Any, bins: int) -> Floats:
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
    weights, known = read_weights(sample_weight, len(p)), ~np.isnan(p).any(axis=1)
    if not known.any():
        raise ValueError("Every row of proba is missing, so there is nothing to plot.")
    p, labels, weights = p[known], labels[known], None if weights is None else weights[known]
    return confidence_bins(p.max(axis=1), p.argmax(axis=1) == labels, weights, bins)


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
    side = min(3.2 + 0.36 * n + 0.04 * max(map(len, names)), 11)
    ax = style.axes(ax, (side, side))
    ax.imshow(np.nan_to_num(shares), cmap=style.SEQUENTIAL, vmin=0, vmax=1)
    size = 10 if n <= 6 else 8
    if n <= _MOST_WRITTEN:
        for (i, j), count in np.ndenumerate(counts):
            ink = "white" if shares[i, j] > 0.55 else "black" if count else style.GREY
            text = f"{count:,.0f}" if float(count).is_integer() else f"{count:,.1f}"
            ax.text(j, i, text, ha="center", va="center", color=ink, fontsize=size)
    if n <= _MOST_NAMED:
        lean = 90 if n > _MOST_WRITTEN else 45 if n * max(map(len, names)) > 36 else 0
        ax.set_xticks(range(n), names, rotation=lean, ha="right" if lean == 45 else "center")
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
