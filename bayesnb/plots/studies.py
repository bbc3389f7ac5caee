"""The figures of the studies, drawn from their tables."""

from typing import Any

import numpy as np

from bayesnb.checks import check_choice
from bayesnb.deferred import mpl
from bayesnb.plots import style

_TITLES = {
    "accuracy": "Accuracy",
    "log_loss": "Log-loss (lower is better)",
    "brier": "Brier score (lower is better)",
    "ece": "Calibration error (lower is better)",
    "bias": "Bias",
    "abs_bias": "Mean absolute bias",
    "rmse": "Root mean squared error",
    "coverage": "Share of intervals that hold the truth",
    "width": "Width of the intervals",
    "size": "Training rows",
    "strength": "Strength of the prior",
}


def _title(table: Any, metric: str) -> str:
    known = [name for name in _TITLES if name in table and name not in ("size", "strength")]
    check_choice("metric", metric, known)
    return _TITLES[metric]


def _scale(values: Any, metric: str) -> str:
    """One wild log-loss would flatten the others on a linear axis."""
    finite = values[np.isfinite(values)]
    wide = len(finite) and finite.min() > 0 and finite.max() > 30 * finite.min()
    return "log" if metric == "log_loss" and wide else "linear"


def scores_by_method(table: Any, folds: Any, metric: str, ax: Any = None) -> Any:
    """Each method's score as a large mark, over its folds' scores as small ones."""
    title, values = _title(table, metric), table[metric].dropna()
    ax = style.axes(ax, (6.0, 1.2 + 0.38 * len(values)))
    for row, (name, line) in enumerate(style.lines(values.index).items()):
        value, ink = values[name], line["color"]
        if metric != "ece":  # it is pooled, and a single fold's is on another scale
            each = folds.loc[folds["method"] == name, metric].to_numpy()
            heights = row + np.linspace(-0.18, 0.18, len(each))
            ax.plot(each, heights, ".", color=ink, alpha=0.35, markeredgewidth=0, markersize=7)
        if np.isfinite(value):
            ax.plot(value, row, color=ink, marker=line["marker"], markersize=8, markeredgewidth=2)
        else:
            ax.plot(1, row, ">", color=ink, transform=ax.get_yaxis_transform(), clip_on=False)
        text = f"{value:.3f}" if value < 1000 else f"{value:.2g}"
        if np.isinf(value):
            text = f"∞ ({table.loc[name, 'zero_rows']:,} at zero)"
        ax.text(1.03, row, text, transform=ax.get_yaxis_transform(), va="center", size="small")
    ax.set_yticks(range(len(values)), [style.plain(name) for name in values.index])
    ax.set(ylim=(len(values) - 0.5, -0.5), xlabel=title, xscale=_scale(values, metric))
    ax.grid(axis="x", alpha=0.25)
    return style.finish(ax)


def curves(
    table: Any,
    x: str,
    metric: str,
    ax: Any = None,
    *,
    best: Any = None,
    reference: float | None = None,
    title: str = "",
) -> Any:
    """A line for each method against the column `x`, within its spread over the folds.

    `best` is a row of the table to ring, and `reference` a level to rule.
    """
    label, table = _title(table, metric), table.dropna(subset=metric)
    ax = style.axes(ax)
    # One wild log-loss would flatten the others, so it is marked at the top, as an infinite one is.
    lowest = table[np.isfinite(table[metric])].groupby(x)[metric].min()
    top = max(10 * lowest.max(), 1) if metric == "log_loss" and len(lowest) else np.inf
    lines, banded = style.lines(table["method"].unique()), False
    # Methods often tie, so each mark is smaller than the one that it may cover.
    marks = np.linspace(6, 3.5, len(lines))
    for (name, line), mark in zip(lines.items(), marks, strict=True):
        rows = table[table["method"] == name]
        at, value = rows[x].to_numpy(), rows[metric].to_numpy()
        beyond = value >= top
        how = "infinite" if np.isinf(value[beyond]).all() else "off the scale"
        legend = f"{style.plain(name)} (↑ {how})" if beyond.any() else style.plain(name)
        value = np.where(beyond, np.nan, value)
        ax.plot(at, value, **line, markersize=mark, label=legend)
        if beyond.any():
            above = {"transform": ax.get_xaxis_transform(), "clip_on": False, "linestyle": ""}
            heights = np.full(beyond.sum(), 1.03)
            ax.plot(at[beyond], heights, marker=r"$\uparrow$", ms=9, color=line["color"], **above)
        if f"{metric}_sd" in rows and rows[f"{metric}_sd"].notna().any():
            banded, spread = True, rows[f"{metric}_sd"].to_numpy()
            low = np.maximum(value - spread, 0)
            high = np.minimum(value + spread, 1 if metric == "accuracy" else np.inf)
            ax.fill_between(at, low, high, color=line["color"], alpha=0.1, linewidth=0)
    if reference is not None:
        ax.axhline(reference, color=style.GREY, linewidth=0.8, zorder=0)
    if best is not None:
        legend = f"best: {best['method']} at {best[x]:.3g}"
        ring = {"markersize": 13, "markerfacecolor": "none", "color": style.BLACK}
        ax.plot(best[x], best[metric], "o", **ring, label=legend)
    ax.set(xscale="log", xlabel=_TITLES[x], ylabel=label)
    ax.set_title(style.plain(title))
    _ticks(ax.xaxis, table[x])
    ax.grid(alpha=0.25)
    style.legend(ax, "± 1 sd over folds" if banded else None)
    return style.finish(ax)


def _ticks(axis: Any, values: Any) -> None:
    """Round numbers on a logarithmic axis, however narrow. Rows are never fractions."""
    ticker, span = mpl.ticker, values.max() / values.min()
    axis.set_major_locator(
        ticker.MaxNLocator(6, steps=(1, 2, 5, 10), integer=values.dtype.kind == "i", min_n_ticks=1)
        if span < 6
        else ticker.LogLocator(subs=(1, 2, 5) if span < 300 else (1,))
    )
    axis.set_major_formatter(ticker.StrMethodFormatter("{x:,.10g}"))
    axis.set_minor_locator(ticker.NullLocator())
