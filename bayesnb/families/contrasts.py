"""Scores as differences from one class, for rows whose values are huge.

A score of -1e30 has no digits left for the prior, or for whatever else tells the classes apart.
Taken term by term, the difference between two classes loses nothing where their parameters agree.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, NoReturn, Self

import numpy as np

from bayesnb.arrays import Floats, Ints
from bayesnb.data.table import ArrayTable, Table
from bayesnb.families.scoring import Scorer

#: The relative error that fitting may leave in a parameter. Equal parameters count as exact.
ROUNDING = 2.0**-46

#: A row is refused if rounding could move one of its probabilities by more than this.
TOLERANCE = 1e-5


class Contrast(NamedTuple):
    """Each class's score less the reference class's, and a bound on the error: (rows, classes)."""

    gaps: Floats
    errors: Floats

    @classmethod
    def zero(cls, n_rows: int, n_classes: int) -> Self:
        return cls(np.zeros((n_rows, n_classes)), np.zeros((n_rows, n_classes)))

    def plus(self, other: Contrast) -> Contrast:
        return Contrast(self.gaps + other.gaps, self.errors + other.errors)

    def times(self, factor: float) -> Contrast:
        return Contrast(self.gaps * factor, self.errors * abs(factor))


@dataclass(frozen=True)
class Contrasting:
    """A `Scorer` that can also give `contrast(table, reference class)`.

    `remoteness` tells how far out each value of a row lies, so that an error names the worst.
    """

    score: Scorer
    contrast: Callable[[Table, int], Contrast]
    remoteness: Callable[[Floats], Floats] = np.abs

    def __call__(self, table: Table, out: Floats) -> None:
        self.score(table, out)

    def after(self, transform: Callable[[Table], Table]) -> Contrasting:
        """The same scores of transformed values."""
        return Contrasting(
            lambda table, out: self.score(transform(table), out),
            lambda table, reference: self.contrast(transform(table), reference),
            lambda values: self.remoteness(transform(ArrayTable(values[None])).numbers()[0]),
        )


def rescore_as_contrasts(
    scores: Floats, rows: Ints, log_prior: Floats, scorers: list[Scorer], views: Sequence[Table]
) -> None:
    """Replace the joint scores of `rows`, which lost precision, by differences from the best."""
    # The imprecise scores may name the wrong best class. Each round then finds a better one.
    for _ in log_prior:
        if not len(rows):
            return
        best = scores[rows].argmax(axis=1)
        for reference in np.unique(best).tolist():
            chosen = rows[best == reference]
            tables = [view.rows(chosen) for view in views]
            scores[chosen] = _gaps(log_prior, scorers, tables, reference)
        rows = rows[scores[rows].max(axis=1) > 1]


def _gaps(log_prior: Floats, scorers: list[Scorer], tables: list[Table], reference: int) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):
        parts = [
            _contrast(scorer, table, reference, len(log_prior))
            for scorer, table in zip(scorers, tables, strict=True)
        ]
        gaps = log_prior - log_prior[reference] + sum(part.gaps for part in parts)
        errors = np.where(gaps == -np.inf, 0, sum(part.errors for part in parts))
        odds_at_least, odds_at_most = np.exp(np.minimum([gaps - errors, gaps + errors], 2))
    doubts = np.nan_to_num(odds_at_most - odds_at_least, nan=np.inf)
    beaten = (gaps - errors > 1).any(axis=1)  # those rows get another round
    for row in np.flatnonzero((doubts.max(axis=1) > TOLERANCE) & ~beaten)[:1].tolist():
        worst = int(np.argmax([part.errors[row, doubts[row].argmax()] for part in parts]))
        scorer = scorers[worst]
        remoteness = scorer.remoteness if isinstance(scorer, Contrasting) else np.abs
        refuse_imprecise(tables[worst], row, remoteness)
    return np.asarray(gaps)


def _contrast(scorer: Scorer, table: Table, reference: int, n_classes: int) -> Contrast:
    if isinstance(scorer, Contrasting):
        return scorer.contrast(table, reference)
    scores = np.zeros((len(table), n_classes))
    scorer(table, scores)
    errors = ROUNDING * (np.abs(scores) + np.abs(scores[:, [reference]]))
    errors[:, reference] = 0
    return Contrast(scores - scores[:, [reference]], errors)


def refuse_imprecise(
    table: Table, row: int, remoteness: Callable[[Floats], Floats] = np.abs
) -> NoReturn:
    """Name the most remote value of a row whose probabilities are lost to rounding."""
    cells = table.rows(slice(row, row + 1))
    column = 0
    if cells.is_numeric():
        column = int(np.nan_to_num(remoteness(cells.numbers()[0].astype(float))).argmax())
    codes, values = cells.column(column).coded()
    reason = (
        "that far out, rounding would decide between the classes. Check the value and its unit, "
        "or mark it as missing."
    )
    table.refuse_cell(row, column, values[codes[0]] if codes[0] >= 0 else None, reason)
