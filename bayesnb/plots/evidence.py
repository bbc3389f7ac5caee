"""How the evidence adds up to a prediction."""

from typing import Any

import numpy as np

from bayesnb.explain.explanation import Explanation, largest
from bayesnb.plots import style


def waterfall(explanation: Explanation, row: int = 0, *, top: int = 12, ax: Any = None) -> Any:
    """From the class prior to one row's log-odds, a weight of evidence at a time.

    `explanation` is `model.explain(X)`. Beyond the `top` largest, weights make one bar. If it was
    given `prob`, a whisker shows the interval of each bar's own weight.
    """
    if not isinstance(explanation, Explanation):
        kind = type(explanation).__name__
        raise TypeError(f"waterfall needs the result of model.explain(X), but this is a {kind}.")
    frame = largest(explanation.evidence(row), max(top, 0))
    weights, places = frame["weight"].to_numpy(), np.arange(len(frame))
    finite = np.isfinite(weights)
    steps = np.where(finite, weights, 0)
    ends = np.cumsum(steps)
    starts, reach = ends - steps, max(np.abs(ends).max(), 1)
    ax = style.axes(ax, (7.0, 1.5 + 0.3 * len(frame)))
    ax.use_sticky_edges = False
    ax.axvline(0, color=style.GREY, linewidth=0.8)
    colours = np.where(weights > 0, style.BLUE, style.VERMILION)
    ax.barh(places, steps, 0.65, starts, color=colours)
    ax.vlines(ends, places + 0.325, places + 0.675, color=style.GREY, linewidth=0.8)
    for place in places[np.isinf(weights)]:  # no bar is long enough
        step = np.sign(weights[place]) * reach
        ax.plot([starts[place], starts[place] + step], [place] * 2, "--", color=colours[place])
        ax.plot(starts[place] + step, place, ">" if step > 0 else "<", color=colours[place])
    if "lower" in frame:
        low, high = starts + frame[["lower", "upper"]].to_numpy().T
        ax.hlines(places, low, high, color=style.BLACK, linewidth=1)
    target, reference, _, log_odds = (c.iloc[row] for _, c in explanation.predictions.items())
    ax.barh(len(frame), log_odds if np.isfinite(log_odds) else 0, 0.65, color=style.GREY)
    for place, weight in enumerate([*weights, log_odds]):
        ax.text(1.02, place, f"{weight:+.2f}", va="center", transform=ax.get_yaxis_transform())
    ax.set_yticks([*places, len(frame)], [*map(style.plain, frame.index), "log-odds"])
    ax.set_ylim(len(frame) + 0.6, -0.6)
    ax.set_xlabel(f"← {style.plain(reference)}      nats      {style.plain(target)} →")
    ax.set_title(style.plain(explanation.headline(row), 80), fontsize="medium")
    return style.finish(ax)
