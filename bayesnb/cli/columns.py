"""Naming, typing and checking a file's columns, alike for training and for prediction."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import polars as pl

from bayesnb.arrays import Ints
from bayesnb.data.errors import CellError, show
from bayesnb.data.inputs import as_table
from bayesnb.data.levels import Levels
from bayesnb.families.base import Family
from bayesnb.files.reader import DataFile
from bayesnb.files.scan import Expected


def columns_named(file: DataFile, texts: list[str]) -> list[str]:
    """The distinct columns in some comma-separated lists. A name with a comma stands alone."""
    wanted = []
    for text in texts:
        names = [text] if text in file.names else text.split(",")
        wanted += [name.strip() or name for name in names]
    return list(dict.fromkeys(file.find_columns(wanted)))


@contextmanager
def file_row_numbers(rows: pl.Series) -> Iterator[None]:
    """Make a CellError give the row's number in the file, not its position in the batch."""
    try:
        yield
    except CellError as error:
        raise CellError(error.column, error.value, rows[error.row], error.reason) from None


def positions_among(levels: tuple[Any, ...], cells: pl.Series) -> Ints:
    """Matched as a model matches them, so that 1 is "1". Any other cell gets `len(levels)`."""
    return Levels((levels,)).find(as_table(cells.to_frame().to_pandas()))[:, 0]


def refuse_lists(batch: pl.DataFrame, cure: str) -> None:
    for name, dtype in batch.schema.items():
        if dtype.is_nested():
            raise ValueError(f"Column {show(name)} holds lists. {cure}")


def expected_type(family: Family[Any] | str | None) -> Expected | None:
    """How to read a column whose family is known."""
    if family is None:
        return None
    if isinstance(family, str) or family.reads == "text":
        return "text"
    return "categories" if family.reads == "levels" else "number_or_date"
