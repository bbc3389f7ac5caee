"""A comparison on one screen."""

import math
from dataclasses import dataclass
from typing import Any

from bayesnb.plots.studies import is_floored
from bayesnb.printing.report import Report, Section
from bayesnb.printing.words import number
from bayesnb.studies.metrics import METRICS
from bayesnb.studies.tables import FLOOR_MARK, one_prior_note

_MEANINGS = {
    "majority": "guessing by class shares",
    "tree": "a decision tree",
    "mle": "the rows alone, no prior",
    "map": "the posterior's peak",
    "mean": "the posterior's mean",
    "posterior": "the whole posterior",
    "calibrated": "less overconfident",
    "stacked": "allows linked columns",
}
_HEADINGS = METRICS | {"average_precision": "AP", "balanced_accuracy": "BA"}


@dataclass(frozen=True, eq=False, repr=False)
class Brief(Report):
    """The verdict, and one table with each row explained. `metrics` are its columns."""

    verdict: str
    title: str
    table: Any
    metrics: tuple[str, ...]
    notes: list[str]

    def _sections(self) -> list[Section]:
        rows = [
            [name, _MEANINGS.get(name, "your model"), *(_cell(row, m) for m in self.metrics)]
            for name, row in self.table.iterrows()
        ]
        header = ["", "", *map(_HEADINGS.__getitem__, self.metrics)]
        notes = [*self._key(), *self.notes]
        return [Section.of_text(self.verdict), Section(self.title, header, rows, notes, words=2)]

    def _key(self) -> list[str]:
        key = ["Lower log-loss is better. AUC runs from 0.5 (guessing) to 1 (perfect)."]
        if "average_precision" in self.metrics:
            key.append("AP is average precision, and BA balanced accuracy, as a class is rare.")
        if self.table["zero_rows"].any():
            key.append("inf: the true class of some row got probability 0.")
        if is_floored(self.table, "log_loss").any():
            key.append(f"{FLOOR_MARK} only measures the floor under a variance of 0.")
        if one_prior_note(dict(self.table["prior"])):
            key.append("map's prior is stronger. The verdict gives the posterior the same one.")
        if self.table["accuracy"].isna().any():
            key.append("A row of dashes does not exist for this model.")
        return key


def _cell(row: Any, metric: str) -> str:
    if math.isinf(row[metric]):
        return "inf"
    return f"{row[metric]:.0e} {FLOOR_MARK}" if is_floored(row, metric) else number(row[metric])
