"""How a model's training file was read, so that later files can be read the same way."""

from collections.abc import Container, Hashable
from dataclasses import dataclass, field
from typing import Any, Literal

#: The key in a frame's `attrs` for the columns where `datasets.read` read 86% as 0.86 by default.
FRACTIONS = "bayesnb.fractions"

#: A percentage without its sign: 86% is 0.86 as a fraction, and 86 in points.
type Percent = Literal["fraction", "points"]


@dataclass(frozen=True)
class ColumnReading:
    """How a column of numbers or dates was written. A field is None if the file did not tell."""

    #: Its decimal mark, or the order of its dates.
    format: str | None = None
    unit: str | None = None
    #: The last year of the 100-year window for two-digit years.
    latest_year: int | None = None
    #: The mean absolute value of its first rows, which tells fractions from percentage points.
    size: float | None = None


@dataclass(frozen=True)
class Reading:
    """The training file's layout and conventions. `names` are its columns, with the target."""

    names: tuple[str, ...] = ()
    target: str | None = None
    has_header: bool = True
    encoding: str = "utf-8"
    separator: str | None = None
    missing: tuple[str, ...] = ()
    not_missing: tuple[str, ...] = ()
    percent: Percent = "fraction"
    columns: dict[str, ColumnReading] = field(default_factory=dict)

    def column(self, name: object) -> ColumnReading:
        return self.columns.get(str(name), ColumnReading())

    def check_percentages(self, X: Any, left_out: Container[Hashable]) -> None:
        """Refuse a frame whose percentages were read on a scale that may not be the model's."""
        for name in getattr(X, "attrs", {}).get(FRACTIONS, ()):
            column = self.column(name)
            is_fraction = column.unit == "%" and self.percent == "fraction"
            if not (is_fraction or name in left_out):
                raise ValueError(
                    f"Column {name!r} was read with 86% as 0.86, but the model may have learned "
                    'it as 86, as version 0.1.0 read CSV files. Give read percent="points" if so, '
                    'or else percent="fraction".'
                )
