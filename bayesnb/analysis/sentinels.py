"""Values such as -999 that stand for a missing cell. Every row is read, since one cell can harm."""

import re
from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np

from bayesnb.analysis.findings import FALSE_ALARM, Finding
from bayesnb.analysis.remedies import Adviser
from bayesnb.arrays import Array, Bools, Floats, Ints
from bayesnb.blocks.block import Block
from bayesnb.data.errors import show
from bayesnb.data.table import Table
from bayesnb.kernels.threads import chunks
from bayesnb.printing.words import count

_NINES = re.compile(r"-?99+(\.9+)?")

#: The other cells must be so many to have a range, and their values so many to show a tail.
_FEWEST_CELLS, _FEWEST_VALUES, _TAIL = 12, 10, 20

#: A value that is not all nines lies so many times the others' range beyond them.
_FAR = 3

#: In a bin, a sentinel does harm only if it has so many cells, and this share of the bin's.
_CELLS_IN_BIN, _SHARE_OF_BIN = 5, 0.2


class Sentinel(NamedTuple):
    """A `value` of a column, its `text`, its number of `cells`, and the range of the others."""

    column: Hashable
    value: float
    text: str
    cells: int
    low: float
    high: float
    is_binned: bool
    does_harm: bool


def _text(value: np.generic) -> str:
    return str(value).removesuffix(".0")


def _is_lone(value: np.generic, cells: int, others: Floats, level: float) -> bool:
    """Whether a value is farther from the other distinct values than a heavy tail would put it."""
    if len(others) < 2:
        return False
    gap, spread = max(others[0] - float(value), float(value) - others[-1]), np.ptp(others)
    if _NINES.fullmatch(_text(value)):
        return bool(gap > spread)
    if gap <= _FAR * spread or len(others) < _FEWEST_VALUES:
        return False
    if cells > 2:  # a tail does not hit the same far value again and again
        return True
    # In a Pareto tail, the spacings of the log distances, times their ranks, are exponential alike.
    k, middle = min(_TAIL, len(others) // 2), np.median(others)
    logs = np.log(np.sort(abs(others - middle))[-k - 1 :])
    lead = np.log(abs(float(value) - middle)) - logs[-1]
    return bool((1 + lead / (logs - logs[0]).sum()) ** -k < level)


def _lone_values(x: Array, level: float) -> list[np.generic]:
    """Those of the least and the greatest value that lie far from all the others."""
    x = x[np.isfinite(x)]
    if len(x) <= _FEWEST_CELLS:
        return []
    low, high = x.min(), x.max()
    if not len(inner := x[(x > low) & (x < high)]):
        return []
    first, last = float(inner.min()), float(inner.max())
    if max(first - float(low), float(high) - last) <= last - first:  # spares most columns a sort
        return []
    values, cells = np.unique(x, return_counts=True)

    def is_lone(end: int, others: slice) -> bool:
        enough = int(cells[others].sum()) >= _FEWEST_CELLS
        return enough and _is_lone(values[end], cells[end], values[others].astype(float), level)

    if is_lone(0, slice(1, -1)) and is_lone(-1, slice(1, -1)):  # each would hide the other
        return [low, high]
    return [
        values[end] for end, rest in ((0, slice(1, None)), (-1, slice(-1))) if is_lone(end, rest)
    ]


def _does_harm(block: Block, view: Table, x: Array, marked: Bools) -> bool:
    """Whether the family takes the value at its size, or mixes it up with real ones in a bin."""
    seen = block.family.observed(view, block.statistics)[:, 0]
    if not block.layout.has_levels:
        return bool(seen[marked][0] == x[marked][0])
    cells, in_bin = np.count_nonzero(marked), np.count_nonzero(seen == seen[marked][0])
    return bool(max(_CELLS_IN_BIN, _SHARE_OF_BIN * in_bin) <= cells < in_bin)


def find_sentinels(adviser: Adviser, table: Table, labels: Ints) -> list[Sentinel]:
    fitted, found = adviser.fitted, []
    level = FALSE_ALARM / (2 * len(fitted.plan.names))
    for block, view in zip(fitted.blocks, fitted.views(table), strict=True):
        are_words = block.family.word_frequencies(block.statistics) is not None
        if block.family.reads != "numbers" or are_words or not block.posterior.separable:
            continue
        for j, (name, kind) in enumerate(zip(block.columns, view.kinds(), strict=True)):
            if kind in ("date", "boolean"):
                continue
            x = view.column(j).numbers()
            for value in (lone := _lone_values(x, level)):
                marked, others = x == value, np.isfinite(x) & ~np.isin(x, np.array(lone))
                if not np.isin(labels[others], labels[marked]).any():
                    continue  # its classes have no other value, so there it is the usual one
                harm = _does_harm(block.column(j), view.select((name,)), x, marked)
                ends = float(x[others].min()), float(x[others].max())
                what = float(value), _text(value), int(marked.sum())
                found.append(Sentinel(name, *what, *ends, block.layout.has_levels, harm))
    return found


def _is_real_elsewhere(value: float, marks: set[Hashable], adviser: Adviser, table: Table) -> bool:
    """Whether a value is a label, or is in a column of the model besides those that it `marks`."""
    if str(value).removesuffix(".0") in map(_text, adviser.fitted.classes):
        return True
    for block, view in zip(adviser.fitted.blocks, adviser.fitted.views(table), strict=True):
        names = [name for name in block.columns if name not in marks]
        if not names or block.family.reads == "text" or adviser.fitted.marks_gaps(block):
            continue
        view = view.select(names)
        if view.is_numeric():
            parts = (view.rows(rows).numbers() for rows in chunks(len(view), len(names)))
        else:
            parts = (view.column(j).numbers() for j in range(len(names)))
        if any((part == value).any() for part in parts):
            return True
    return False


def sentinel_findings(found: list[Sentinel], adviser: Adviser, table: Table) -> Iterator[Finding]:
    is_real = {
        value: _is_real_elsewhere(
            value, {each.column for each in found if each.value == value}, adviser, table
        )
        for value in {each.value for each in found if each.does_harm}
    }
    for column, value, text, cells, low, high, is_binned, does_harm in found:
        if not does_harm:
            continue
        finding = (
            f"Column {show(column)} holds {text} in {count(cells, 'cell')}, and otherwise runs "
            f"from {low:.4g} to {high:.4g}. It may be a code for a missing value"
        )
        finding += ", but it shares a bin with real ones." if is_binned else "."
        remedies = [adviser.mark_missing(column, text, everywhere=not is_real[value])]
        remedies += [] if is_binned else [adviser.any_shape(column)]
        yield Finding("sentinel", str(column), value, finding, tuple(remedies))
