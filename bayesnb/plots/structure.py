"""Which columns depend on which."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from bayesnb.checks import check_count
from bayesnb.estimators.classifier import Classifier
from bayesnb.model.stack import mixture_of
from bayesnb.plots import style

#: Inches: the height of a line, the width of a letter, and the length of an arrow.
_LINE, _LETTER, _ARROW = 0.3, 0.078, 0.75


def graph(model: Any, *, top: int = 40, ax: Any = None) -> Any:
    """The class, the columns, and an arrow from each parent to its children.

    Each column has a line, below its parent and to the right of it. A parent that is not evidence
    itself is dashed, and has no arrow from the class. Beyond `top` lines, columns are only counted.
    For a `StackedNB`, it is the graph of the weightiest member that has parents.
    """
    if not isinstance(model, Classifier):
        raise TypeError(
            f"graph needs a fitted bayesnb model, but it is given a {type(model).__name__}. "
            "From a Pipeline or a search, pass the model inside it."
        )
    check_count("top", top, 1)
    members, weights, _ = mixture_of(model.fitted_)
    with_edges = [j for j, member in enumerate(members) if member.conditionals]
    fitted = members[max(with_edges, key=weights.__getitem__, default=0)]
    parents = {each.edge.child: each.edge.parent for each in fitted.conditionals.values()}
    needed = set(parents.values())
    names = [name for name in fitted.plan.names if name not in fitted.left_out or name in needed]
    depths = dict(list(_depths(names, parents).items())[:top])
    labels = {name: style.plain(name, 28) for name in depths}
    lines = {name: line for line, name in enumerate(depths)}
    n_lines = max(len(lines) + (len(names) > top), 1)

    first = 2 * _ARROW
    left = {name: first + depth * 0.6 * _ARROW for name, depth in depths.items()}
    width = max((left[name] + _LETTER * len(labels[name]) for name in lines), default=0) + 0.3
    width = max(width, first + 1.5)
    ax = style.axes(ax, (width + 0.1, 0.3 + _LINE * n_lines))
    ax.set(xlim=(0, width), ylim=(n_lines - 0.4, -0.6))
    ax.set_axis_off()
    middle, trunk = (n_lines - 1) / 2, 1.2 * _ARROW
    _node(ax, "class", (0.1, middle), facecolor="0.9", edgecolor=style.GREY)
    faint: dict[str, Any] = {"color": "0.75", "linewidth": 0.8, "zorder": 1}
    # A child has two arrows, which arrive one above the other.
    apart = {name: 0.13 * (name in parents) for name in lines}
    if arrivals := [lines[name] + apart[name] for name in lines if name not in fitted.left_out]:
        ax.plot([0.3, trunk], [middle, middle], **faint)
        ax.plot([trunk, trunk], [min(middle, arrivals[0]), max(middle, arrivals[-1])], **faint)
    for name, line in lines.items():
        is_evidence, is_joined = name not in fitted.left_out, name in parents or name in needed
        look = {"edgecolor": style.BLUE if is_joined else style.GREY, "facecolor": "white"}
        _node(ax, labels[name], (left[name], line), **look, linestyle="-" if is_evidence else "--")
        above, below = line - apart[name], line + apart[name]
        if is_evidence:
            _arrow(ax, (trunk, below), (left[name], below), **faint)
        if name in parents:
            start = left[parents[name]] + 0.04, lines[parents[name]]
            _arrow(ax, start, (left[name], above), color=style.BLUE, linewidth=1.4, zorder=2)
    if len(names) > top:
        more = f"and {len(names) - top:,} more"
        ax.text(first, n_lines - 1, more, va="center", fontsize="small", color=style.GREY)
    return style.finish(ax)


def _depths(names: Sequence[Hashable], parents: Mapping[Hashable, Hashable]) -> dict[Hashable, int]:
    """Each column's number of ancestors. Trees come first, with each child after its parent."""
    children = defaultdict(list)
    for child, parent in parents.items():
        children[parent].append(child)
    roots = sorted((name for name in names if name not in parents), key=lambda n: n not in children)
    depths, pending = {}, [(root, 0) for root in reversed(roots)]
    while pending:
        name, depth = pending.pop()
        depths[name] = depth
        pending += [(child, depth + 1) for child in reversed(children[name])]
    return depths


def _node(ax: Any, label: str, at: tuple[float, float], **look: Any) -> None:
    box = {"boxstyle": "round,pad=0.3", **look}
    ax.text(*at, label, va="center", fontsize="small", bbox=box, zorder=3)


def _arrow(
    ax: Any, start: tuple[float, float], end: tuple[float, float], zorder: int, **look: Any
) -> None:
    """Down, if it must, and then to the right."""
    path = "arc3" if start[1] == end[1] else "angle,angleA=90,angleB=0,rad=4"
    look |= {"arrowstyle": "-|>", "connectionstyle": path, "shrinkA": 0, "shrinkB": 3}
    ax.annotate("", end, start, arrowprops=look | {"mutation_scale": 8}, zorder=zorder)
