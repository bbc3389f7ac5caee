"""Delimited text as grids of cells, a block of lines at a time."""

import codecs
import csv
import gzip
import io
import re
import warnings
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count, islice
from pathlib import Path
from typing import TextIO

import polars as pl

from bayesnb.files.margins import empty_rows
from bayesnb.files.options import ROW, Options
from bayesnb.files.quotes import Row, first_swallowing, is_by_the_book, split_rows

BLOCK_CHARACTERS = 2**22

_SEPARATORS = "\t;,|"
_HEAD_ROWS = 200
_LONGEST_CELL = 2**22
_ENCODINGS = {
    "cp1252": "Western",
    "cp949": "Korean",
    "gbk": "Chinese",
    "cp932": "Japanese (shift_jis)",  # only this has Windows' own characters, such as ①
}


class EncodingError(ValueError):
    """A file is not in the encoding that it was opened with."""


class Delimited:
    """A text file, its separator and its first rows."""

    def __init__(self, path: Path, options: Options) -> None:
        self.path, self.options = path, options
        csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
        with self._open() as file:
            lines = list(islice(file, 5 * _HEAD_ROWS))
        if lines and lines[0].count("\0") * 4 > len(lines[0]):
            raise EncodingError(self._undecodable())
        stated = re.match(r'"?sep=(.)', lines[0]) if lines else None
        self.separator = options.separator or (stated[1] if stated else _separator_of(lines))
        rows = split_rows(deque(lines), self.separator, options.quotes)
        self.head = list(islice(rows, _HEAD_ROWS))
        start = "".join(lines[:5])
        self._is_spaced = start.count(self.separator) == start.count(f"{self.separator} ")
        if stated:
            self.head[0] = []
        is_latin_1 = codecs.lookup(options.encoding).name == "iso8859-1"
        if is_latin_1 and re.search("[\x80-\x9f]", "".join(lines)):
            warnings.warn(
                f"{path.name} has bytes that are no letters in latin-1. If they are signs such as "
                f"€ or curly quotes, use {options.spell('encoding', 'cp1252')}.",
                stacklevel=2,
            )

    def _undecodable(self) -> str:
        say = self.options.spell
        windows = ", ".join(f"{say('encoding', name)} if {n}" for name, n in _ENCODINGS.items())
        return (
            f"{self.path.name} is not {self.options.encoding} text. Name its encoding. For a "
            f"Windows file, that is {windows}, or {say('encoding', 'utf-16')} for Excel's Unicode "
            "text."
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
            raise EncodingError(self._undecodable()) from None
        except (EOFError, csv.Error) as error:
            raise ValueError(f"{self.path.name} is damaged: {error}.") from None

    def grids(self, skip: int, width: int, keep_empty: bool) -> Iterator[pl.DataFrame]:
        """The rows after the first `skip`, as `width` columns of strings and their numbers.

        For a caller that will `keep_empty` rows, blank lines are left out, since they are no rows.
        """
        schema, first = dict.fromkeys(map(str, range(width)), pl.String), 1
        with self._open() as file:
            lines: deque[str] = deque()
            above = split_rows(lines, self.separator, self.options.quotes, file)
            first += len(list(islice(above, skip)))
            pending = "".join(lines)
            while text := pending + file.read(BLOCK_CHARACTERS) + file.readline():
                grid, pending = self._regular_grid(text, schema, first), ""
                is_row = None
                # Polars gives a blank line and a row of empty cells alike.
                if grid is None or (keep_empty and width > 1 and len(empty_rows(grid))):
                    rows = list(self._rows(deque(io.StringIO(text)), file, width, first))
                    is_row = [len(row) > 1 or bool("".join(row).strip()) for row in rows]
                    gaps = [None] * width
                    padded = (r if len(r) == width else [*r, *gaps][:width] for r in rows)
                    grid = pl.DataFrame(list(zip(*padded, strict=True)), schema, orient="col")
                    grid = _numbered(grid, first)
                may_span_lines = '"' in text and (is_row or len(grid) <= text.count("\n", 0, -1))
                if self.options.quotes is None and may_span_lines:
                    self._refuse_swallowed_rows(grid)
                first += len(grid)
                yield grid.filter(pl.Series(is_row)) if is_row and width > 1 else grid

    def _regular_grid(
        self, text: str, schema: dict[str, type[pl.String]], first: int
    ) -> pl.DataFrame | None:
        """A block by Polars, which is ten times faster than `csv` but needs quotes by the book."""
        separator, is_plain = self.separator, self.options.quotes == "plain"
        if not (separator.isascii() and (is_plain or is_by_the_book(text, separator))):
            return None
        with suppress(pl.exceptions.PolarsError):  # a row is too long, and `csv` will say which
            block, quote = f"{separator.join(schema)}\n{text}".encode(), None if is_plain else '"'
            grid = pl.read_csv(block, separator=separator, schema=schema, quote_char=quote)
            return _numbered(grid, first)
        return None

    def _rows(self, lines: deque[str], file: TextIO, width: int, first: int) -> Iterator[Row]:
        """The rows that begin in `lines`. None may have a value beyond `width` cells."""
        rows = split_rows(lines, self.separator, self.options.quotes, file, width)
        for number, row in zip(count(first), rows):
            if "".join(row[width:]).strip():
                raise ValueError(
                    f"Row {number} of {self.path.name} has {len(row)} cells, but the table has "
                    f"{width} columns. Put double quotes around a cell that holds "
                    f"{self.separator!r}, or name the separator, as in "
                    f"{self.options.spell('separator', ';')}."
                )
            yield row
            if not lines:
                return

    def _refuse_swallowed_rows(self, grid: pl.DataFrame) -> None:
        position = first_swallowing(grid.drop(ROW), self.separator, self._is_spaced)
        say = self.options.spell
        if position is not None:
            raise ValueError(
                f"A double quote in row {grid[ROW][position]} of {self.path.name} opens a cell "
                f"that takes in the next lines, which look like rows. Use {say('quotes', 'plain')} "
                f"if they are rows, or {say('quotes', 'strict')} if they are one cell."
            )


def _numbered(grid: pl.DataFrame, first: int) -> pl.DataFrame:
    return grid.with_columns(pl.int_range(first, first + len(grid)).alias(ROW))


def _separator_of(lines: list[str]) -> str:
    """The separator that gives the most rows one width. Commas lose ties, being common in cells."""

    def agreement(separator: str) -> float:
        rows = islice(split_rows(deque(lines[:100]), separator, None), 50)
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
