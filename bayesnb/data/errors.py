"""The error for one bad cell."""

import reprlib
from collections.abc import Hashable
from typing import Any

import numpy as np


def show(value: object) -> str:
    """A short repr of a user's value, for a message."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float):
        return f"{value:.12g}"
    if isinstance(value, str):
        return repr(value if len(value) < 80 else value[:77] + "...")
    return reprlib.repr(value)


class CellError(ValueError):
    """A value that its column's family cannot take. `row` is its position, counted from 0."""

    def __init__(self, column: Hashable, value: Any, row: int, reason: str) -> None:
        super().__init__(column, value, row, reason)
        self.column, self.value, self.row, self.reason = column, value, row, reason

    def __str__(self) -> str:
        where = f"Column {show(self.column)} holds {show(self.value)} in row {self.row}"
        return f"{where}, but {self.reason}"
