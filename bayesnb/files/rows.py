"""Row numbers, and the rows that hold no data. A grid is a frame of strings with `ROW` last."""

from collections.abc import Sequence

import polars as pl

#: The column of a batch that holds each row's number as a spreadsheet shows it.
ROW = "\nrow"  # no name from a header has a line break

#: A file's first `HEAD_ROWS` rows as text, in which the header is looked for.
type Head = Sequence[Sequence[str]]
HEAD_ROWS = 200


def with_row_numbers(frame: pl.DataFrame, first: int) -> pl.DataFrame:
    return frame.with_columns(pl.int_range(first, first + len(frame)).alias(ROW))


def empty_rows(grid: pl.DataFrame) -> pl.Series:
    """The numbers of the rows that have no value."""
    for name in grid.columns[:-1]:  # the first column usually rules out every row
        grid = grid.filter(grid[name].str.strip_chars().fill_null("") == "")
        if grid.is_empty():
            break
    return grid[ROW]


def header_repeats(grid: pl.DataFrame, header: Sequence[str]) -> pl.Series:
    """The numbers of the rows that repeat the header, as where files were joined."""
    named = [(name, cell) for name, cell in zip(grid.columns, header, strict=False) if cell]
    if len(named) < 2:  # a lone name may well be a value too
        return grid[ROW].clear()
    for name, cell in named:
        grid = grid.filter(grid[name].str.contains(cell, literal=True))
        grid = grid.filter(grid[name].str.strip_chars(' \t\ufeff"') == cell)
        if grid.is_empty():
            break
    return grid[ROW]


def without_rows(grid: pl.DataFrame, numbers: pl.Series) -> pl.DataFrame:
    return grid.filter(~grid[ROW].is_in(numbers.implode())) if len(numbers) else grid
