"""The figures of the studies, drawn from their tables."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayesnb.arrays import Floats
from bayesnb.checks import check_choice
from bayesnb.deferred import mpl
from bayesnb.plots import style

_TITLES = {
    "accuracy": "Accuracy",
    "log_loss": "Log-loss (lower is better)",
    "brier": "Brier score (lower is better)",
    "ece": "Calibration error (lower is better)",
    "auc": "AUC",
    "average_precision": "Average precision",
    "balanced_accuracy": "Balanced accuracy",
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


def is_floored(scores: Any, metric: str) -> Any:
    """Whether a row of scores, or each in a table, only measures the variance floor."""
    if metric != "log_loss":
        return np.zeros(np.shape(scores[metric]), bool)
    return np.asarray((scores["floor_rows"] > 0) & np.isfinite(scores[metric]))


def _with_prior(prior: str) -> str:
    return ", no prior" if prior == "none" else f", prior: {style.plain(prior)}"


def _beside(ax: Any, texts: list[str], title: str, gap: float) -> None:
    """A column of text level with the rows, so many points to the right of the axes."""
    column = ax.secondary_yaxis("right")
    column.set_yticks(range(len(texts)), texts, size="small")
    column.tick_params(length=0, pad=gap)
    column.spines[:].set_visible(False)
    place = (1, 1), (gap, 2), ax.transAxes, "offset points"
    heading = mpl.text.Annotation(title, *place, size="small", weight="bold", annotation_clip=False)
    column.add_artist(heading).set_clip_on(False)


def scores_by_method(table: Any, folds: Any, one_prior: Any, metric: str, ax: Any = None) -> Any:
    """Each method's score as a large mark over its folds' small ones, beside its prior.

    A hollow mark is the score in `one_prior`, where that differs.
    """
    title, table = _title(table, metric), table.dropna(subset=metric)
    values = table[metric].mask(is_floored(table, metric), np.inf)
    ax, texts = style.axes(ax, (7.0, 1.5 + 0.38 * len(values))), []
    for row, (name, line) in enumerate(style.lines(values.index).items()):
        value, ink, prior = values[name], line["color"], table.loc[name, "prior"]
        if metric != "ece":  # it is pooled, and a single fold's is on another scale
            own = folds[folds["method"] == name]
            each = own[metric].mask(is_floored(own, metric)).to_numpy()
            heights = row + np.linspace(-0.18, 0.18, len(each))
            ax.plot(each, heights, ".", color=ink, alpha=0.35, markeredgewidth=0, markersize=7)
        if np.isfinite(value):
            ax.plot(value, row, color=ink, marker=line["marker"], markersize=8, markeredgewidth=2)
        else:
            ax.plot(1, row, ">", color=ink, transform=ax.get_yaxis_transform(), clip_on=False)
        if name in one_prior.index and one_prior.loc[name, "prior"] != prior:
            label = f"{name} under MAP's prior"
            hollow = {"marker": line["marker"], "markerfacecolor": "none", "linestyle": ""}
            ax.plot(one_prior.loc[name, metric], row + 0.3, color=ink, **hollow, label=label)
        text = f"{value:.3f}" if value < 1000 else f"{value:.2g}"
        if np.isinf(value):
            zeros = table.loc[name, "zero_rows"]
            text = f"∞ ({zeros:,} at zero)" if zeros else "variance floor"
        ax.text(1.03, row, text, transform=ax.get_yaxis_transform(), va="center", size="small")
        texts.append(style.plain(prior))
    _beside(ax, texts, "prior", 48 if np.isfinite(values).all() else 92)
    ax.set_yticks(range(len(values)), [style.plain(name) for name in values.index])
    ax.set(ylim=(len(values) - 0.5, -0.5), xlabel=title, xscale=_scale(values, metric))
    ax.grid(axis="x", alpha=0.25)
    if ax.get_legend_handles_labels()[0]:
        style.legend(ax, loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0)
    return style.finish(ax)


def curves(
    table: Any,
    x: str,
    metric: str,
    ax: Any = None,
    *,
    best: Any = None,
    best_by: str = "",
    reference: float | None = None,
    title: str = "",
) -> Any:
    """A line for each method against the column `x`, within its spread over the folds.

    `best` is a row of the table to ring, `best_by` what chose it, and `reference` a level to rule.
    """
    label, table = _title(table, metric), table.dropna(subset=metric)
    ax = style.axes(ax)
    # One wild log-loss would flatten the others, so it is marked at the top, as an infinite one is.
    lowest = table[np.isfinite(table[metric]) & ~is_floored(table, metric)].groupby(x)[metric].min()
    top = max(10 * lowest.max(), 1) if metric == "log_loss" and len(lowest) else np.inf
    lines, banded, priors = style.lines(table["method"].unique()), False, {}
    # Methods often tie, so each mark is smaller than the one that it may cover.
    marks = np.linspace(6, 3.5, len(lines))
    for (name, line), mark in zip(lines.items(), marks, strict=True):
        rows = table[table["method"] == name]
        at, value = rows[x].to_numpy(), rows[metric].to_numpy()
        floored = is_floored(rows, metric)
        beyond = (value >= top) | floored
        kinds = np.select(
            [floored, np.isinf(value)], ["variance floor", "infinite"], "off the scale"
        )
        how = " or ".join(dict.fromkeys(kinds[beyond]))
        legend = f"{style.plain(name)} (↑ {how})" if beyond.any() else style.plain(name)
        priors[legend] = _with_prior(rows["prior"].iloc[-1])
        value = np.where(beyond, np.nan, value)
        ax.plot(at, value, **line, markersize=mark, label=legend)
        if beyond.any():
            above = {"transform": ax.get_xaxis_transform(), "clip_on": False, "linestyle": ""}
            heights = np.full(beyond.sum(), 1.03)
            ax.plot(at[beyond], heights, marker=r"$\uparrow$", ms=9, color=line["color"], **above)
        if f"{metric}_sd" in rows and rows[f"{metric}_sd"].notna().any():
            banded, spread = True, rows[f"{metric}_sd"].to_numpy()
            low = np.maximum(value - spread, 0)
            high = np.minimum(value + spread, np.inf if "lower is better" in label else 1)
            ax.fill_between(at, low, high, color=line["color"], alpha=0.1, linewidth=0)
    if reference is not None:
        ax.axhline(reference, color=style.GREY, linewidth=0.8, zorder=0)
    if best is not None:
        legend = f"best {best_by}: {best['method']} at {best[x]:.3g}"
        ring = {"markersize": 13, "markerfacecolor": "none", "color": style.BLACK}
        ax.plot(best[x], best[metric], "o", **ring, label=legend)
    ax.set(xscale="log", xlabel=_TITLES[x], ylabel=label)
    ax.set_title(style.plain(title))
    _ticks(ax.xaxis, table[x])
    ax.grid(alpha=0.25)
    style.legend(ax, "± 1 sd over folds" if banded else None, priors)
    return style.finish(ax)


def differences_by_size(
    rows: Any, metric: str, against: str, priors: Mapping[str, str], ax: Any = None
) -> Any:
    """Each method's paired difference from one of them, in its interval, where it has one."""
    ax, notes = style.axes(ax), {}
    ax.axhline(0, color=style.GREY, linewidth=0.8)
    for name, line in style.lines(rows["method"].unique()).items():
        own, label = rows[rows["method"] == name], style.plain(name)
        ax.plot(own["size"], own["difference"].mask(own["se"].isna()), **line, ms=4, label=label)
        ax.fill_between(
            own["size"], own["lower"], own["upper"], color=line["color"], alpha=0.12, lw=0
        )
        notes[label] = f", priors: {style.plain(priors[str(name)], 60)}"
    ax.set(xscale="log", xlabel=_TITLES["size"], ylabel=_TITLES[metric])
    ax.set_title(f"Difference from {style.plain(against)}")
    _ticks(ax.xaxis, rows["size"])
    ax.grid(alpha=0.25)
    style.legend(ax, "with 95% intervals", notes)
    return style.finish(ax)


def gains_by_table(
    gains: Mapping[tuple[str, str, str], Floats],
    tests: list[list[float]],
    metric: str,
    rope: float,
    ax: Any = None,
) -> Any:
    """For each contrast, a dot for each table's gain, beside the result of the test.

    A contrast is (method, against, their priors). The axis is linear within the region of
    practical equivalence, and logarithmic outside it.
    """
    ax = style.axes(ax, (8.0, 1.3 + 0.55 * len(gains)))
    every = np.concatenate(list(gains.values()))
    reach = 2 * np.abs(every[np.isfinite(every)]).max(initial=2 * rope)
    ax.set_xscale("symlog", linthresh=rope, linscale=0.5)
    ax.axvspan(-rope, rope, color=style.GREY, alpha=0.18, linewidth=0)
    for row, values in enumerate(gains.values()):
        heights = row + np.linspace(-0.25, 0.25, len(values))
        inks = np.select([values > rope, values < -rope], [style.BLUE, style.VERMILION], style.GREY)
        for marker, chosen in (("o", np.isfinite), (">", np.isposinf), ("<", np.isneginf)):
            at, x = chosen(values), values.clip(-reach, reach)
            ax.scatter(x[at], heights[at], 16, inks[at], marker=marker, lw=0, clip_on=False)
    texts = ["     ".join(f"{p:.2f}" for p in test) for test in tests]
    _beside(ax, texts, "P(worse, same, better)", 10)
    names = [[style.plain(words) for words in contrast] for contrast in gains]
    ax.set_yticks(
        range(len(gains)), [f"{a} vs {b}\npriors: {p}" for a, b, p in names], size="small"
    )
    key = f"grey: within ±{rope:g}" + ("" if np.isfinite(every).all() else "; arrows: infinite")
    name = _TITLES[metric].removesuffix(" (lower is better)")
    ax.set(xlim=(-reach, reach), ylim=(len(gains) - 0.5, -0.5))
    ax.set_xlabel(f"{name} on each table: gain of the first method\n({key})")
    ax.xaxis.set_major_formatter(lambda x, _: f"{x:g}".replace("-", "−") if x else "")
    ax.tick_params(axis="x", labelsize="small")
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
