"""Delimited text as grids of cells, a block of lines at a time."""

import csv
import gzip
import io
import re
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count, islice
from pathlib import Path
from typing import Any, TextIO

import polars as pl

from bayesnb.data.files.options import ROW, Options

BLOCK_CHARACTERS = 2**22

_SEPARATORS = "\t;,|"
_HEAD_ROWS = 200
_LONGEST_CELL = 2**22

Row = list[str]


class Delimited:
    """A text file, its separator and its first rows."""

    def __init__(self, path: Path, options: Options) -> None:
        self.path, self.options = path, options
        csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
        with self._open() as file:
            lines = list(islice(file, 5 * _HEAD_ROWS))
        if lines and lines[0].count("\0") * 4 > len(lines[0]):
            raise ValueError(self._undecodable())
        stated = re.match(r'"?sep=(.)', lines[0]) if lines else None
        self.separator = options.separator or (stated[1] if stated else _separator_of(lines))
        self.head = list(islice(_rows(deque(lines), self.separator), _HEAD_ROWS))
        if stated:
            self.head[0] = []

    def _undecodable(self) -> str:
        say = self.options.spell
        return (
            f"{self.path.name} is not {self.options.encoding} text. Name its encoding: "
            f"{say('encoding', 'cp949')} for a Korean Windows file, {say('encoding', 'latin-1')} "
            f"for a Western one, or {say('encoding', 'utf-16')} for Excel's Unicode text."
        )

    @contextmanager
    def _open(self) -> Iterator[TextIO]:
        opener = gzip.open if self.path.suffix.lower() == ".gz" else open
        try:
            with opener(self.path, "rt", encoding=self.options.encoding) as file:
                if file.read(1) != "\ufeff":
                    file.seek(0)
                yield file
        except UnicodeError:
            raise ValueError(self._undecodable()) from None
        except (EOFError, csv.Error) as error:
            raise ValueError(f"{self.path.name} is damaged: {error}.") from None

    def grids(self, skip: int, width: int) -> Iterator[pl.DataFrame]:
        """The rows after the first `skip`, as `width` columns of strings and their numbers."""
        schema, first = dict.fromkeys(map(str, range(width)), pl.String), 1
        with self._open() as file:
            lines: deque[str] = deque()
            first += len(list(islice(_rows(lines, self.separator, file), skip)))
            pending = "".join(lines)
            while text := pending + file.read(BLOCK_CHARACTERS) + file.readline():
                grid, pending = _regular_grid(text, self.separator, schema), ""
                if grid is None:
                    lines = deque(io.StringIO(text))
                    rows = self._fitted(lines, file, width, first)
                    grid = pl.DataFrame(list(zip(*rows, strict=True)), schema, orient="col")
                yield grid.with_columns(pl.int_range(first, first + len(grid)).alias(ROW))
                first += len(grid)

    def _fitted(self, lines: deque[str], file: TextIO, width: int, first: int) -> Iterator[Row]:
        """The rows that begin in `lines`, each padded or trimmed to `width` cells."""
        for number, row in zip(count(first), _rows(lines, self.separator, file)):
            if "".join(row[width:]).strip():
                raise ValueError(
                    f"Row {number} of {self.path.name} has {len(row)} cells, but the table has "
                    f"{width} columns. Put double quotes around a cell that holds "
                    f"{self.separator!r}, or name the separator, as in "
                    f"{self.options.spell('separator', ';')}."
                )
            yield row if len(row) == width else (row + [""] * width)[:width]
            if not lines:
                return


def _regular_grid(
    text: str, separator: str, schema: dict[str, type[pl.String]]
) -> pl.DataFrame | None:
    """A block by Polars, which is ten times faster than `csv` but needs quotes by the book."""
    if not separator.isascii():
        return None
    mark = f"\\x{ord(separator):02x}"
    cell = f'(?:"(?:[^"]|"")*"|[^"\\n{mark}]*)'
    if '"' in text and not pl.Series([text]).str.contains(f"\\A{cell}(?:[\\n{mark}]{cell})*\\z")[0]:
        return None
    with suppress(pl.exceptions.PolarsError):  # a row is too long, and `csv` will say which
        block = f"{separator.join(schema)}\n{text}".encode()
        return pl.read_csv(block, separator=separator, schema=schema)
    return None


def _rows(lines: deque[str], separator: str, more: TextIO | None = None) -> Iterator[Row]:
    """Take rows off `lines`, then off `more`. A quote that never closes well is a plain character.

    Between rows, `lines` holds what has been read but not yet used.
    """
    taken: list[str] = []

    def feed() -> Iterator[str]:
        while line := lines.popleft() if lines else more.readline() if more else "":
            taken.append(line)
            yield line

    while True:
        try:
            for row in csv.reader(feed(), delimiter=separator, skipinitialspace=True, strict=True):
                taken.clear()
                yield row
            return
        except csv.Error:
            line = taken[0]
            lines.extendleft(reversed(taken[1:]))
            taken.clear()
            quoting: Any = csv.QUOTE_NONE if line.count('"') % 2 else csv.QUOTE_MINIMAL
            yield next(
                csv.reader([line], delimiter=separator, skipinitialspace=True, quoting=quoting)
            )


def _separator_of(lines: list[str]) -> str:
    """The separator that gives the most rows one width. Commas lose ties, being common in cells."""

    def agreement(separator: str) -> float:
        rows = islice(_rows(deque(lines[:100]), separator), 50)
        widths = Counter(len(row) for row in rows if "".join(row).strip())
        return max((n for width, n in widths.items() if width > 1), default=0) / (
            widths.total() or 1
        )

    scores = {separator: agreement(separator) for separator in _SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    if scores[best] > 0.5:
        return best
    # Rows of uneven length, or a single column: go by the first line.
    first = next((line for line in lines if line.strip()), "")
    return best if best in first or scores[best] == 0.5 else "\t"
