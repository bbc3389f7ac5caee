"""Rows of delimited text, where a double quote may be a plain character such as a ditto mark."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from typing import Any, TextIO

import polars as pl

Row = list[str]


def split_rows(
    lines: deque[str],
    separator: str,
    quotes: str | None,
    more: TextIO | None = None,
    width: int = 0,
) -> Iterator[Row]:
    """Take rows off `lines`, then off `more`. A quote that never closes well is a plain character.

    Between rows, `lines` holds what has been read but not yet used. Without a `width`, the widest
    row so far stands for it.
    """
    taken: list[str] = []
    dialect: dict[str, Any] = {"delimiter": separator, "skipinitialspace": True}
    plain: dict[str, Any] = dialect | {"quoting": csv.QUOTE_NONE}
    widest = 0

    def feed() -> Iterator[str]:
        while line := lines.popleft() if lines else more.readline() if more else "":
            taken.append(line)
            yield line

    def with_dittos(line: str) -> Row | None:
        """The line's cells, if taking lone quotes for ditto marks makes it a whole row."""
        mark, text = re.escape(separator), line.rstrip("\r\n") + separator
        cell = re.compile(f' *+(?:"(?! *{mark})((?:[^"]|"")*+)"|("|[^"{mark}]*+)) *{mark}')
        cells, end = list[str](), 0
        while end < len(text):
            if not (found := cell.match(text, end)):
                return None
            cells.append(found[2] if found[1] is None else found[1].replace('""', '"'))
            end = found.end()
        return cells if '"' in cells and len(cells) == (width or widest) else None

    while True:
        try:
            for row in csv.reader(feed(), strict=True, **(plain if quotes == "plain" else dialect)):
                is_odd = quotes is None and (len(taken) > 1 or len(row) != (width or widest))
                if is_odd and '"' in taken[0] and with_dittos(taken[0]) and with_dittos(taken[-1]):
                    break
                taken.clear()
                widest = max(widest, len(row))
                yield row
            else:
                return
        except csv.Error:
            pass
        line = taken[0]
        lines.extendleft(reversed(taken[1:]))
        taken.clear()
        is_plain = line.count('"') % 2
        yield with_dittos(line) or next(csv.reader([line], **(plain if is_plain else dialect)))


def is_by_the_book(text: str, separator: str) -> bool:
    """Whether every quote opens or closes a cell, or is doubled, and none can be a ditto mark."""
    if '"' not in text:
        return True
    mark, block = f"\\x{ord(separator):02x}", pl.Series([text])
    cell = f'(?:"(?:[^"]|"")*"|[^"\\n{mark}]*)'
    is_regular = block.str.contains(f"\\A{cell}(?:[\\n{mark}]{cell})*\\z")[0]
    lone = [f'{before}"{after}' for before in ("\n", separator) for after in ("\n", separator)]
    has_lone = block.str.contains_any(lone)[0] or text.startswith(('"\n', f'"{separator}'))
    return bool(is_regular and not has_lone)


def first_swallowing(grid: pl.DataFrame, separator: str, is_spaced: bool) -> int | None:
    """The position of the first row with a quoted cell that seems to hold whole rows.

    Such a cell has a row's worth of separators for each line break. In prose they end lines, or
    spaces follow them, which says nothing if the file `is_spaced` that way itself.
    """
    found: list[int] = []
    for cells in grid if grid.width > 1 else ():
        if cells.str.contains("\n", literal=True).any():
            breaks = cells.str.count_matches("\n", literal=True)
            separators = cells.str.count_matches(separator, literal=True)
            is_prose = cells.str.count_matches(f"{separator}\n", literal=True) == separators
            if not is_spaced:
                is_prose |= cells.str.contains(f"{separator} ", literal=True)
            holds_rows = (breaks > 0) & (separators == breaks * (grid.width - 1)) & ~is_prose
            found.extend(holds_rows.arg_true().head(1))
    return min(found, default=None)
