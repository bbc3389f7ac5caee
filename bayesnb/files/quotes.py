"""Rows of delimited text, where a double quote may be a plain character such as a ditto mark."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from typing import Any, TextIO

import polars as pl

type Row = list[str]


def split_rows(
    lines: deque[str],
    separator: str,
    quotes: str | None,
    more: TextIO | None = None,
    width: int = 0,
) -> Iterator[Row]:
    """Parse rows from `lines`, then from `more`. A quote that is not closed is a plain character.

    Between rows, `lines` holds what has been read but not yet parsed. `width` is the expected
    number of cells, by default that of the widest row so far.
    """
    taken: list[str] = []  # the lines of the row being parsed
    dialect: dict[str, Any] = {"delimiter": separator, "skipinitialspace": True}
    plain: dict[str, Any] = dialect | {"quoting": csv.QUOTE_NONE}
    widest = 0

    def next_line() -> str:
        if lines:
            return lines.popleft()
        return more.readline() if more else ""

    def feed() -> Iterator[str]:
        while line := next_line():
            taken.append(line)
            yield line

    def split_with_dittos(line: str) -> Row | None:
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

    def has_dittos(line: str) -> bool:
        return '"' in line and split_with_dittos(line) is not None

    while True:
        try:
            for row in csv.reader(feed(), strict=True, **(plain if quotes == "plain" else dialect)):
                is_suspect = quotes is None and (len(taken) > 1 or len(row) != (width or widest))
                if is_suspect and has_dittos(taken[0]) and has_dittos(taken[-1]):
                    break
                taken.clear()
                widest = max(widest, len(row))
                yield row
            else:
                return
        except csv.Error:
            pass
        # The row's quotes are not standard. Parse its first line alone, and put the rest back.
        line = taken[0]
        lines.extendleft(reversed(taken[1:]))
        taken.clear()
        fallback = plain if line.count('"') % 2 == 1 else dialect
        yield split_with_dittos(line) or next(csv.reader([line], **fallback))


def has_standard_quoting(text: str, separator: str) -> bool:
    """Whether every quote opens or closes a cell, or is doubled, and none can be a ditto mark."""
    if '"' not in text:
        return True
    mark, block = f"\\x{ord(separator):02x}", pl.Series([text])
    cell = f'(?:"(?:[^"]|"")*"|[^"\\n{mark}]*)'
    is_regular = block.str.contains(f"\\A{cell}(?:[\\n{mark}]{cell})*\\z")[0]
    lone = [f'{before}"{after}' for before in ("\n", separator) for after in ("\n", separator)]
    has_lone = block.str.contains_any(lone)[0] or text.startswith(('"\n', f'"{separator}'))
    return bool(is_regular and not has_lone)


def find_runaway_quote(grid: pl.DataFrame, separator: str, spaced_separators: bool) -> int | None:
    """The position of the first row with a quoted cell that seems to hold whole rows.

    Such a cell has a row's worth of separators for each line break. It is taken for prose if its
    separators all end lines, or if a space follows one and the file has no `spaced_separators`.
    """
    found: list[int] = []
    for cells in grid if grid.width > 1 else ():
        if cells.str.contains("\n", literal=True).any():
            breaks = cells.str.count_matches("\n", literal=True)
            separators = cells.str.count_matches(separator, literal=True)
            is_prose = cells.str.count_matches(f"{separator}\n", literal=True) == separators
            if not spaced_separators:
                is_prose |= cells.str.contains(f"{separator} ", literal=True)
            holds_rows = (breaks > 0) & (separators == breaks * (grid.width - 1)) & ~is_prose
            found.extend(holds_rows.arg_true().head(1))
    return min(found, default=None)
