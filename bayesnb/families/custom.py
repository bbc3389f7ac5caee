"""Any likelihood, written as a PyMC model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bayesnb.arrays import Array, Floats, Ints, Tensor
from bayesnb.checks import MAX_TABLE, check_size
from bayesnb.data.levels import Levels, canonical, sorted_levels
from bayesnb.data.table import Table
from bayesnb.families.base import Family
from bayesnb.families.statistics import Statistics


@dataclass(frozen=True, eq=False)
class Data:
    """What a `Custom` function is told. Only `label` and `total` describe the rows being scored."""

    #: Each row's class, as a position along the "label" dimension.
    label: Tensor
    #: The sum of each row.
    total: Tensor
    n_classes: int
    n_features: int
    #: For each column, its number of distinct strings, or else its largest value plus one.
    n_levels: tuple[int, ...]
    #: The mean and the standard deviation of each column in training, to scale priors by.
    mean: Floats
    sd: Floats


@dataclass(frozen=True, eq=False)
class Rows(Statistics):
    """The training rows themselves, since an unknown likelihood has no smaller statistic.

    A column of strings holds positions in its `levels`, which are None for a column of numbers.
    """

    x: Floats
    labels: Ints
    weights: Floats
    row_numbers: Ints
    levels: tuple[tuple[Any, ...] | None, ...]
    n_classes: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_classes, self.x.shape[1]

    def is_sound(self, n_classes: int, n_columns: int) -> bool:
        by_row = (self.labels, self.weights, self.row_numbers)
        return (
            self.x.shape[1:] == (len(self.levels),) == (n_columns,)
            and self.n_classes == n_classes
            and self.x.dtype == float
            and all(values.shape == self.x.shape[:1] for values in by_row)
            and self.labels.dtype.kind in "iu"
            and bool(((self.labels >= 0) & (self.labels < n_classes)).all())
        )

    def _recoded(self, levels: tuple[tuple[Any, ...] | None, ...]) -> Floats:
        x = self.x if levels == self.levels else self.x.copy()
        for j, (old, new) in enumerate(zip(self.levels, levels, strict=True)):
            if old != new and (present := ~np.isnan(x[:, j])).any():
                if old is None or new is None:
                    raise ValueError(
                        "A column of Custom holds strings in some rows and numbers in others. "
                        "Convert it to one type."
                    )
                x[present, j] = Levels((new,)).entries_of([old])[x[present, j].astype(int)]
        return x

    def merge(self, other: Self) -> Self:
        size = self.x.size + other.x.size
        check_size(size, "The rows that Custom keeps", "Use fewer rows.", MAX_TABLE)
        levels = tuple(
            a if a == b else sorted_levels({*(a or ()), *(b or ())})
            for a, b in zip(self.levels, other.levels, strict=True)
        )
        by_row: dict[str, Any] = {
            name: np.concatenate([getattr(self, name), getattr(other, name)])
            for name in ("labels", "weights", "row_numbers")
        }
        x = np.concatenate([self._recoded(levels), other._recoded(levels)])
        return replace(self, x=x, levels=levels, **by_row)

    def regroup(self, positions: Ints, n_classes: int) -> Self:
        return replace(self, labels=positions[self.labels], n_classes=n_classes)

    def take(self, columns: Ints) -> Self:
        if np.array_equal(columns, np.arange(len(self.levels))):
            return self
        return replace(self, x=self.x[:, columns], levels=tuple(self.levels[j] for j in columns))

    def pooled(self) -> Self:
        return replace(self, labels=np.zeros_like(self.labels), n_classes=1)

    def describe(self, label: Tensor, total: Tensor) -> Data:
        """What the user's function is told of these rows."""
        x: Any = np.ma.masked_invalid(self.x)
        mean = np.ma.average(x, axis=0, weights=self.weights)
        sd = np.ma.filled(np.ma.average((x - mean) ** 2, axis=0, weights=self.weights), 0) ** 0.5
        varies = np.ma.filled(x.max(axis=0) > x.min(axis=0), False)
        n_levels = tuple(max(int(largest), 0) + 1 for largest in x.max(axis=0).filled(0))
        return Data(
            label=label,
            total=total,
            n_classes=self.n_classes,
            n_features=x.shape[1],
            n_levels=n_levels,
            mean=np.ma.filled(mean, 0),
            sd=np.where(varies, sd, 1),
        )


@dataclass(frozen=True, repr=False)
class Custom(Family[Rows]):
    """Your own priors and likelihood, as a function that builds them in PyMC.

        def model(data):
            mu = pm.Normal("mu", 0, 10, dims=("label", "feature"))
            sigma = pm.HalfNormal("sigma", 5, dims=("label", "feature"))
            return pm.StudentT.dist(nu=4, mu=mu[data.label], sigma=sigma[data.label])

    The fitted model keeps its training rows.

    Parameters
    ----------
    function : callable
        It runs inside a `pm.Model` with the dimensions "label" and "feature", and returns the
        `.dist()` of the rows, or a list with one for each column. Its argument has `label`,
        `total`, `n_classes`, `n_features`, `n_levels`, `mean` and `sd`. Strings reach the
        distribution as their positions in sorted order.
    """

    function: Callable[[Data], Any]

    def __post_init__(self) -> None:
        super().__post_init__()
        if not callable(self.function):
            raise ValueError(
                f"Custom needs a function that builds a PyMC model, but it is given "
                f"{self.function!r}."
            )

    def __repr__(self) -> str:
        return f"Custom({getattr(self.function, '__name__', self.function)})"

    def summarise(self, table: Table, labels: Ints, weights: Floats, n_classes: int) -> Rows:
        levels: list[tuple[Any, ...] | None] = [None] * len(table.names)
        for j, kind in enumerate(table.kinds()):
            if kind == "string":
                codes, values = table.column(j).coded()
                levels[j] = sorted_levels(
                    {canonical(values[c]) for c in np.unique(codes[codes >= 0])}
                )
        x, row_numbers = _cells(table, tuple(levels)), np.array(table.row_numbers)
        return Rows(x, labels.copy(), weights.copy(), row_numbers, tuple(levels), n_classes)

    def observed(self, table: Table, statistics: Rows) -> Floats:
        return _cells(table, statistics.levels)

    def decode(self, statistics: Rows, observed: Array) -> list[Array]:
        return [
            column
            if levels is None
            else np.fromiter(levels, object).take(column.astype(int), mode="clip")
            for levels, column in zip(statistics.levels, observed.T, strict=True)
        ]


def _cells(table: Table, levels: tuple[tuple[Any, ...] | None, ...]) -> Floats:
    x = np.empty((len(table), len(levels)))
    if numbers := [j for j, known in enumerate(levels) if known is None]:
        whole = len(numbers) == len(levels)
        x[:, numbers] = table.select(
            table.names if whole else [table.names[j] for j in numbers]
        ).numbers()
    for j, known in enumerate(levels):
        if known is not None:
            codes = Levels((known,)).find(table.select([table.names[j]]))[:, 0]
            x[:, j] = np.where(codes < len(known), codes, np.nan)
    if (infinite := np.argwhere(np.isinf(x))).size:
        row, column = infinite[0]
        table.refuse_cell(
            row, column, x[row, column], "Custom needs finite values. Mark it as missing."
        )
    return x
