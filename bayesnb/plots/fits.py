"""A fitted model beside the data."""

import copy
import math
from collections.abc import Hashable, Iterator, Sequence
from itertools import islice, pairwise
from typing import Any

import numpy as np

from bayesnb.arrays import Array, Floats, Ints
from bayesnb.blocks.block import Block
from bayesnb.checks import check_choice
from bayesnb.data.columns import Column, written_date
from bayesnb.data.errors import show
from bayesnb.data.labels import match_labels
from bayesnb.data.table import ArrayTable, FrameTable, Table, positions_of
from bayesnb.deferred import mpl
from bayesnb.estimators.estimator import Estimator
from bayesnb.families.scoring import UNTEMPERED, scores_of
from bayesnb.model.fitted import Fitted
from bayesnb.plots import style
from bayesnb.printing.amounts import amount

_MOST_FEATURES, _MOST_LEVELS, _MOST_CLASSES, _MOST_BARS = 12, 30, 100, 16

#: The `plot` arguments of each class that is drawn, by its position in the model.
type _Looks = dict[int, dict[str, Any]]


def _panels(ax: Any, rows: int, columns: int, each: tuple[float, float], used: int) -> Any:
    """`used` axes in a flat array: the user's, or those of a new grid."""
    if ax is not None:
        if np.size(ax) < used:
            raise ValueError(f"This plot needs {used} axes, but ax holds {np.size(ax)}.")
        return np.ravel(ax)[:used]
    panels = style.grid(rows, columns, (each[0] * columns, each[1] * rows)).ravel()
    for unused in panels[used:]:
        unused.remove()
    return panels[:used]


def fitted_of(model: Any) -> Fitted:
    if not isinstance(model, Estimator):
        raise TypeError(
            f"This plot needs a fitted bayesnb model, but it is given a {type(model).__name__}. "
            "From a Pipeline or a search, pass the model inside it. A StackedNB has no one set of "
            "parameters to draw, so pass one of its models_."
        )
    fitted: Fitted = model.fitted_
    return fitted


def _check_classes(fitted: Fitted) -> None:
    if (n := len(fitted.classes)) > _MOST_CLASSES:
        raise ValueError(f"The model has {n:,} classes, but a figure holds {_MOST_CLASSES}.")


def densities(
    model: Any,
    X: Any,
    y: Any,
    features: Any = None,
    *,
    classes: Any = None,
    by_class: bool = False,
    ax: Any = None,
) -> Any:
    """Each class's histogram of a column, under the distribution that the model predicts with.

    `features` is one column, or a list for a grid (by default the first 12, apart from words).
    `classes` lists those to draw, by default all, and `by_class=True` gives each its own row of the
    grid. Returns the axes, or an array of them.
    """
    fitted, table = fitted_of(model), model.read_table(X)
    labels, known = match_labels(y, len(table), fitted.classes), fitted.classes.tolist()
    if classes is None:
        _check_classes(fitted)
        classes = known
    looks = {check_choice("classes", c, known): style.series(i) for i, c in enumerate(classes)}
    if not looks:
        raise ValueError("classes is empty, so there is nothing to plot.")
    if features is None:
        features = list(islice(drawable(fitted, table), _MOST_FEATURES))
    names = [features] if isinstance(features, str) or not np.iterable(features) else list(features)
    parts = [fitted.block_of(name) for name in names]
    if not parts or any(part.family.joint or len(part.columns) > 1 for part in parts):
        raise ValueError(
            "densities needs columns that each have a distribution of their own, which words and "
            "columns modelled together do not. See model.tables() or "
            "model.feature_relevance() for those."
        )
    across = len(names) if by_class else math.ceil(len(names) / math.ceil(len(names) / 3))
    rows = [{k: look} for k, look in looks.items()] if by_class else [looks]
    count = len(rows) * len(names)
    size = (6.0, 4.0) if count == 1 else (3.0, 1.9) if by_class else (3.8, 2.8)
    panels = _panels(ax, math.ceil(count / across), across, size, count).reshape(len(rows), -1)
    for part, view, column in zip(parts, fitted.views(table, parts), panels.T, strict=True):
        for panel, row in zip(column, rows, strict=True):
            if (cuts := part.family.bin_edges(part.statistics)) is None:
                _density(panel, fitted, part, view, labels, row)
            else:
                _steps(panel, fitted, part, cuts, view, labels, row)
        name = part.columns[0]
        column[-1].set_xlabel(style.plain(fitted.plan.gap_sources.get(name, name)))
    for panel in panels[:, 0]:
        panel.legend(frameon=False, fontsize="small")
    return style.finish(panels[0, 0] if count == 1 else panels if by_class else panels[0])


def drawable(fitted: Fitted, table: Table) -> Iterator[Hashable]:
    """The columns that have a distribution of their own, and some value to draw under it."""
    for name in fitted.plan.names:
        if name in fitted.left_out or fitted.locate(name)[0].family.joint:
            continue
        if not table.select([name]).column(0).is_blank():
            yield name


def _present(part: Block, x: Array, labels: Ints) -> tuple[Array, Ints]:
    if not (present := np.isfinite(x)).any():
        raise ValueError(f"Column {show(part.columns[0])} has no values to draw.")
    return x[present], labels[present]


def _density(
    ax: Any, fitted: Fitted, part: Block, view: Table, labels: Ints, looks: _Looks
) -> None:
    observed = part.family.observed(view, part.statistics)[:, 0]
    observed, labels = _present(part, observed, labels)
    low, high, whole = observed.min(), observed.max(), not (observed % 1).any()
    x: Any
    if levels := part.family.level_probabilities(part.statistics, part.estimate(), part.columns[0]):
        keys, fit = levels
        x = np.sort(np.argsort(-fit.sum(axis=0), kind="stable")[:_MOST_LEVELS])
        fit = fit[:, x]
        keys = ("present", "missing") if fitted.marks_gaps(part) else keys
        style.name_ticks(ax, [style.plain(keys[j], 18) for j in x])
    elif whole and high - low < _MOST_LEVELS:
        x = np.arange(low, high + 1)
        fit, step = _likelihood(part, x), len(x) // 8 + 1
        ax.set_xticks(range(0, len(x), step), list(map(amount, x[::step])))
    else:
        x = np.unique(np.ceil(_span(observed))) if whole else _span(observed)
        fit, bins = _likelihood(part, x), _edges(observed)
        for k, look in looks.items():
            if (cells := observed[labels == k]).size:
                ax.hist(cells, bins, density=True, color=look["color"], alpha=0.3)
            ax.plot(x, fit[k], **look | {"marker": ""}, label=style.plain(fitted.classes[k]))
        ax.set_ylabel("density")
        style.ticks(ax.xaxis, view.column(0).is_calendar)
        return
    _bars(ax, fitted, x, fit, observed, labels, looks)


def _bars(
    ax: Any, fitted: Fitted, x: Any, fit: Floats, observed: Array, labels: Ints, looks: _Looks
) -> None:
    """The share of each class's cells that have each value of `x`, and the model's `fit` to it."""
    width = 0.8 / len(looks)
    for i, (k, look) in enumerate(looks.items()):
        cells = observed[labels == k]
        places = np.arange(len(x)) + (i + 0.5) * width - 0.4
        shares = [(cells == value).sum() / max(len(cells), 1) for value in x]
        ax.bar(places, shares, width, color=look["color"], alpha=0.3)
        marks = look | {"linestyle": "", "markersize": 4}
        ax.plot(places, fit[k], **marks, label=style.plain(fitted.classes[k]))
    ax.set(ylabel="probability", ymargin=0.2)  # room for the legend


def _steps(
    ax: Any,
    fitted: Fitted,
    part: Block,
    cuts: Sequence[float],
    view: Table,
    labels: Ints,
    looks: _Looks,
) -> None:
    """Runs of the model's bins, as a density or, where that would be spikes, as bars."""
    x, labels = _present(part, view.numbers()[:, 0], labels)
    as_dates, (p,) = view.column(0).is_calendar, part.estimate().values()
    bins, pooled = np.searchsorted(cuts, x, "right"), p.mean(axis=0)
    if len(pooled) <= _MOST_BARS or pooled.max() > 0.35:
        firsts = _runs_for_bars(pooled)
        runs = np.searchsorted(firsts, bins, "right") - 1
        spans = pairwise([-np.inf, *(cuts[j - 1] for j in firsts[1:]), np.inf])
        style.name_ticks(
            ax, [_run_name(x[runs == i], span, as_dates) for i, span in enumerate(spans)]
        )
        fit = np.add.reduceat(p, firsts, axis=1)
        _bars(ax, fitted, np.arange(len(firsts)), fit, runs, labels, looks)
        return
    # The outer bins are unbounded, so they end where the values do.
    first, last = min(x.min(), 2 * cuts[0] - cuts[1]), max(x.max(), 2 * cuts[-1] - cuts[-2])
    ends = np.array([first, *cuts, last])
    # A far outlier would squeeze all the rest, so the view stops a little beyond the outer cuts.
    margin = (cuts[-1] - cuts[0]) / 4
    low, high = max(first, cuts[0] - margin), min(last, cuts[-1] + margin)
    # Bins are narrow where rows are many, so those join into runs as wide as a histogram's.
    steps = (ends[:-1] - low) / (high - low) * np.clip(math.sqrt(len(x)), 8, 30)
    firsts = np.unique(np.floor(steps), return_index=True)[1]
    firsts = np.union1d(firsts, len(cuts)) if last > high else firsts
    edges = np.append(ends[firsts], last)
    heights = np.add.reduceat(p, firsts, axis=1) / np.diff(edges)
    for k, look in looks.items():
        if (cells := x[labels == k]).size:
            seen = np.histogram(cells, edges, density=True)[0]
            ax.stairs(seen, edges, fill=True, color=look["color"], alpha=0.3)
        stairs = look | {"marker": "", "drawstyle": "steps-post"}
        line = np.append(heights[k], heights[k, -1])
        ax.plot(edges, line, **stairs, label=style.plain(fitted.classes[k]))
    ax.set(ylabel="density", xlim=(low, high))
    style.ticks(ax.xaxis, as_dates)


def _runs_for_bars(shares: Floats) -> Ints:
    """The first bin of each run. The fullest stands alone, and the others share a few evenly."""
    if len(shares) <= _MOST_BARS:
        return np.arange(len(shares))
    fullest = int(shares.argmax())
    others = np.where(np.arange(len(shares)) == fullest, 0, shares)
    before = (np.cumsum(others) - others) / max(others.sum(), 1e-300)
    firsts = np.unique(np.floor(6 * before), return_index=True)[1]
    return np.union1d(firsts, [fullest, min(fullest + 1, len(shares) - 1)])


def _run_name(values: Floats, bounds: tuple[float, float], as_dates: bool) -> str:
    """The values that a run of bins holds, or its bounds if it holds none."""
    ends = (float(values.min()), float(values.max())) if len(values) else bounds
    names = [written_date(end) if as_dates and np.isfinite(end) else amount(end) for end in ends]
    return " to ".join(dict.fromkeys(names))


def _edges(values: Floats) -> Floats:
    """Bins that each span the same number of steps, lest rounded values make a comb."""
    distinct = np.unique(values)
    if len(distinct) == 1:
        return np.histogram_bin_edges(distinct, 1)
    step, span = np.diff(distinct).min(), distinct[-1] - distinct[0]
    width = step * np.ceil(span / step / np.clip(2 * math.sqrt(len(values)), 8, 40))
    return np.asarray(distinct[0] - step / 2 + width * np.arange((span + step / 2) // width + 2))


def _likelihood(part: Block, x: Any) -> Floats:
    """(classes, values), without calibration, under which it would be no distribution."""
    table = ArrayTable(x[:, None].astype(float), part.columns)
    return np.exp(scores_of(part.tempered(UNTEMPERED).score, table, part.statistics.shape[0]).T)


def decision_regions(
    model: Any,
    X: Any,
    y: Any = None,
    features: Sequence[Hashable] | None = None,
    *,
    prob: float | None = 0.9,
    ax: Any = None,
) -> Any:
    """The predicted class over two numeric columns, paler where it is less probable.

    `features` are by default the first two that hold numbers. Any others count as missing, which
    integrates them out. Hatching marks where the `prob` interval of the predicted class's
    probability reaches below one half, and `prob=None` leaves it out. So does any method other
    than "posterior", since a point estimate has no interval.
    """
    fitted, table = fitted_of(model).ignoring_gaps(), model.read_table(X)
    model = copy.copy(model)
    model.fitted_ = fitted  # to which the other columns are unknown, rather than missing
    _check_classes(fitted)
    features, (across, up) = _two_columns(fitted.naive, table, features)
    axes = [_span(column.numbers()) for column in (across, up)]

    def mesh(step: int) -> Table:
        cells = [grid.ravel() for grid in np.meshgrid(*(axis[::step] for axis in axes))]
        given = {
            n: Column(c.kind, v) for n, c, v in zip(features, (across, up), cells, strict=True)
        }
        blank, names = Column("number", np.full(len(cells[0]), np.nan)), fitted.plan.names
        return FrameTable(lambda j: given.get(names[j], blank), names, len(blank.data), True)

    n, n_classes = len(axes[0]), len(fitted.classes)
    proba = model.predict_proba(mesh(1)).reshape(n, n, -1)
    best = proba.argmax(axis=2)
    sure = (proba.max(axis=2) - 1 / n_classes) / max(1 - 1 / n_classes, 0.5)
    colours = np.array([mpl.colors.to_rgb(style.colour(k)) for k in range(n_classes)])
    ax = style.axes(ax, (6.5, 4.8))
    extent = [axis[end] for axis in axes for end in (0, -1)]
    image = 1 - 0.4 * np.clip(sure, 0, 1)[..., None] * (1 - colours[best])
    ax.imshow(image, extent=extent, origin="lower", aspect="auto")
    for k in np.unique(best).tolist() if best.min() < best.max() else ():
        lead = proba[..., k] - np.delete(proba, k, axis=2).max(axis=2)
        ax.contour(*axes, lead, [0], colors=style.BLACK, linewidths=0.7)
    labels = np.full(len(table), -1) if y is None else match_labels(y, len(table), fitted.classes)
    for k in range(-1, n_classes):
        rows, look = (
            labels == k,
            style.series(k) if k >= 0 else {"color": style.GREY, "marker": "."},
        )
        look |= {"linestyle": "", "markersize": 5, "markeredgecolor": "w", "markeredgewidth": 0.4}
        name = style.plain(fitted.classes[k]) if k >= 0 else None
        ax.plot(across.numbers()[rows], up.numbers()[rows], **look, label=name)
    if prob is not None and fitted.is_generative and fitted.settings.method == "posterior":
        ends = model.predict_interval(mesh(3), prob, draws=400, random_state=0)
        lower = ends[..., 0].max(axis=1).reshape(len(axes[0][::3]), -1)
        hatched = ax.contourf(
            *(a[::3] for a in axes), lower, [-1, 0.5], colors="none", hatches=["///"]
        )
        hatched.set(edgecolor=style.GREY, linewidth=0)
        look = {"facecolor": "none", "edgecolor": style.GREY, "hatch": "///"}
        ax.fill([], [], **look, label=f"in doubt ({prob * 100:g}%)")
    for axis, column in (ax.xaxis, across), (ax.yaxis, up):
        style.ticks(axis, column.is_calendar)
    ax.set(xlabel=style.plain(features[0]), ylabel=style.plain(features[1]))
    ax.legend(fontsize="small", frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return style.finish(ax)


def _two_columns(fitted: Fitted, table: Table, features: Any) -> tuple[list[Any], list[Column]]:
    def is_number(name: Hashable) -> bool:
        # Between the levels of a categorical column, the model has nothing to say.
        has_values = name not in fitted.plan.gaps or any(name in b.columns for b in fitted.blocks)
        return has_values and fitted.locate(name)[0].family.reads == "numbers"

    if features is None:
        usable = (n for n in fitted.plan.names if n not in fitted.left_out and is_number(n))
        features = islice(usable, 2)
    features = list(features)
    if not (len(features) == len(set(features)) == 2 and all(map(is_number, features))):
        raise ValueError(
            f"decision_regions needs two columns of measurements, but it has {show(features)}. "
            "Name them in features."
        )
    view = table.select(features)
    return features, [view.column(0), view.column(1)]


def _span(values: Any) -> Floats:
    """Points over the values and a margin, which keeps their sign for families that need it."""
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    margin = (high - low or 1) / 15
    return np.linspace(max(low - margin, low / 2) if low >= 0 else low - margin, high + margin, 181)


def pixel_maps(
    model: Any,
    shape: tuple[int, int] | None = None,
    *,
    parameter: str | None = None,
    ax: Any = None,
) -> Any:
    """One image for each class, where the columns are pixels. Returns an array of axes.

    It shows `parameter`, by default each pixel's mean, rate or probability. `shape` is (height,
    width), by default a square. Pixels that the model leaves out are grey.
    """
    fitted = fitted_of(model)
    _check_classes(fitted)
    n_classes, n_pixels = len(fitted.classes), len(fitted.plan.names)
    shape = shape or (math.isqrt(n_pixels),) * 2
    if not fitted.ignoring_gaps().blocks:
        raise ValueError("pixel_maps needs columns whose values vary, but the model has none.")
    if len(shape) != 2 or math.prod(shape) != n_pixels:
        raise ValueError(
            f"The model has {n_pixels:,} columns, which make no image of shape {shape}. Give "
            "shape=(height, width)."
        )
    values = np.full((n_classes, n_pixels), np.nan)
    for block in fitted.naive.ignoring_gaps().blocks:
        name, values[:, positions_of(block.columns, fitted.plan.names)] = _by_pixel(
            block, parameter
        )
    across = min(n_classes, max(5, math.isqrt(n_classes)))
    panels = _panels(ax, math.ceil(n_classes / across), across, (1.6, 1.7), n_classes)
    look = {"vmin": min(np.nanmin(values), 0), "vmax": np.nanmax(values)}
    colours = mpl.colormaps[style.SEQUENTIAL].with_extremes(bad="0.85")
    for panel, label, pixels in zip(panels, fitted.classes, values, strict=True):
        image = panel.imshow(pixels.reshape(shape), cmap=colours, **look)
        panel.set_title(style.plain(label, 16), fontsize="medium")
        panel.set_axis_off()
    panels[0].figure.colorbar(image, ax=panels.tolist(), label=name, shrink=0.8)
    return style.finish(panels)


def _by_pixel(block: Block, parameter: str | None) -> tuple[str, Floats]:
    estimates, statistics = block.estimate(), block.statistics
    name = next(iter(estimates)) if parameter is None else parameter
    check_choice("parameter", name, [key for key, v in estimates.items() if v.ndim <= 2])
    if block.layout.levels is None:
        return name, estimates[name]
    try:
        sizes = np.diff(statistics.simplexes)
        codes = np.minimum(np.arange(sizes.max())[:, None], sizes - 1)
        columns = zip(block.family.decode(statistics, codes), sizes, strict=True)
        levels = np.concatenate([column[:size] for column, size in columns]).astype(float)
    except ValueError:
        raise ValueError(f"pixel_maps needs numbers, but {block.title} has words.") from None
    return "mean", np.add.reduceat(estimates[name] * levels, statistics.simplexes[:-1], axis=1)
