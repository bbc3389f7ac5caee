"""Delimited text as grids of cells, a block of lines at a time."""

import codecs
import csv
import gzip
import io
import re
import warnings
import zlib
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count, islice
from pathlib import Path
from typing import TextIO

import polars as pl

from bayesnb.files.options import Options
from bayesnb.files.quotes import Row, find_runaway_quote, has_standard_quoting, split_rows
from bayesnb.files.rows import HEAD_ROWS, ROW, empty_rows, with_row_numbers

BLOCK_CHARACTERS = 2**22

_SEPARATORS = "\t;,|"
_JSON = r'\s*\[?\s*\{\s*"[^"]*"\s*:'
_MAX_CELL_CHARACTERS = 2**22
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
        csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL_CHARACTERS))
        with self._open() as file:
            lines = list(islice(file, 5 * HEAD_ROWS))
        if lines and lines[0].count("\0") * 4 > len(lines[0]):  # UTF-16, read as bytes
            raise EncodingError(self._encoding_message())
        if not options.separator and re.match(_JSON, "".join(lines[:3])):
            raise ValueError(f"{path.name} is JSON. Save it as CSV, with a row of column names.")
        sep_line = re.match(r'"?sep=(.)', lines[0]) if lines else None  # Excel's convention
        self.separator = options.separator or (
            sep_line[1] if sep_line else _detect_separator(lines)
        )
        rows = split_rows(deque(lines), self.separator, options.quotes)
        self.head = list(islice(rows, HEAD_ROWS))
        start = "".join(lines[:5])
        self._spaced_separators = start.count(self.separator) == start.count(f"{self.separator} ")
        if sep_line:
            self.head[0] = []
        is_latin_1 = codecs.lookup(options.encoding).name == "iso8859-1"
        if is_latin_1 and re.search("[\x80-\x9f]", "".join(lines)):
            warnings.warn(
                f"{path.name} has bytes that are no letters in latin-1. If they are signs such as "
                f"€ or curly quotes, use {options.hint('encoding', 'cp1252')}.",
                stacklevel=2,
            )

    def _encoding_message(self) -> str:
        hint = self.options.hint
        windows = ", ".join(
            f"{hint('encoding', name)} if {language}" for name, language in _ENCODINGS.items()
        )
        return (
            f"{self.path.name} is not {self.options.encoding} text. Name its encoding. For a "
            f"Windows file, that is {windows}, or {hint('encoding', 'utf-16')} for Excel's Unicode "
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
            raise EncodingError(self._encoding_message()) from None
        except (EOFError, csv.Error, zlib.error, gzip.BadGzipFile) as error:
            raise ValueError(f"{self.path.name} is damaged: {error}.") from None

    def grids(self, skip: int, width: int, keep_empty: bool) -> Iterator[pl.DataFrame]:
        """The rows after the first `skip`, as `width` columns of strings and their numbers.

        With `keep_empty`, the caller keeps rows of empty cells, so blank lines are dropped here.
        """
        schema, first = dict.fromkeys(map(str, range(width)), pl.String), 1
        with self._open() as file:
            lines: deque[str] = deque()
            above = split_rows(lines, self.separator, self.options.quotes, file)
            first += len(list(islice(above, skip)))
            pending = "".join(lines)
            while text := pending + file.read(BLOCK_CHARACTERS) + file.readline():
                pending = ""
                grid = self._parse_with_polars(text, schema, first)
                not_blank = None
                # Polars cannot tell a blank line from a row of empty cells.
                if grid is None or (keep_empty and width > 1 and len(empty_rows(grid))):
                    rows = list(self._rows(deque(io.StringIO(text)), file, width, first))
                    not_blank = [len(row) > 1 or bool("".join(row).strip()) for row in rows]
                    grid = with_row_numbers(_as_grid(rows, schema), first)
                may_span_lines = '"' in text and (not_blank or len(grid) <= text.count("\n", 0, -1))
                if self.options.quotes is None and may_span_lines:
                    self._refuse_runaway_quote(grid)
                first += len(grid)
                yield grid.filter(pl.Series(not_blank)) if not_blank and width > 1 else grid

    def _parse_with_polars(
        self, text: str, schema: dict[str, type[pl.String]], first: int
    ) -> pl.DataFrame | None:
        """Ten times faster than `csv`, but None unless the block's quoting is standard."""
        separator, is_plain = self.separator, self.options.quotes == "plain"
        if not (separator.isascii() and (is_plain or has_standard_quoting(text, separator))):
            return None
        with suppress(pl.exceptions.PolarsError):  # a row is too long, and `csv` will hint which
            block = f"{separator.join(schema)}\n{text}".encode()
            quote = None if is_plain else '"'
            grid = pl.read_csv(block, separator=separator, schema=schema, quote_char=quote)
            return with_row_numbers(grid, first)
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
                    f"{self.options.hint('separator', ';')}."
                )
            yield row
            if not lines:
                return

    def _refuse_runaway_quote(self, grid: pl.DataFrame) -> None:
        position = find_runaway_quote(grid.drop(ROW), self.separator, self._spaced_separators)
        hint = self.options.hint
        if position is not None:
            raise ValueError(
                f"A double quote in row {grid[ROW][position]} of {self.path.name} opens a cell "
                "that takes in the next lines, which look like rows. Use "
                f"{hint('quotes', 'plain')} if they are rows, or {hint('quotes', 'strict')} if "
                "they are one cell."
            )


def _as_grid(rows: list[Row], schema: dict[str, type[pl.String]]) -> pl.DataFrame:
    """Rows as a frame, each padded with nulls or cut to the schema's width."""
    width = len(schema)
    gaps = [None] * width
    padded = (row if len(row) == width else [*row, *gaps][:width] for row in rows)
    return pl.DataFrame(list(zip(*padded, strict=True)), schema, orient="col")


def _detect_separator(lines: list[str]) -> str:
    """The separator that gives the most rows one width. Commas lose ties, being common in cells."""

    def agreement(separator: str) -> float:
        rows = islice(split_rows(deque(lines[:100]), separator, quotes=None), 50)
        widths = Counter(len(row) for row in rows if "".join(row).strip())
        commonest = max((n for width, n in widths.items() if width > 1), default=0)
        return commonest / (widths.total() or 1)

    scores = {separator: agreement(separator) for separator in _SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    if scores[best] > 0.5:
        return best
    # Rows of uneven length, or a single column: go by the first line.
    first = next((line for line in lines if line.strip()), "")
    return best if best in first or scores[best] == 0.5 else "\t"
