"""The parts of a study's printed report and JSON that several studies share."""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from bayesnb.printing.report import Section
from bayesnb.printing.words import count, with_spread


def priors_section(priors: Mapping[str, str]) -> Section:
    """Each prior once, beside the methods that have it."""
    methods = defaultdict(list)
    for method, prior in priors.items():
        methods[prior].append(method)
    title = "Priors"
    if any("(default" in prior for prior in methods):
        title += " (a default one is set from the training rows alone)"
    rows = [
        ("" if line else ", ".join(names), part)
        for prior, names in methods.items()
        for line, part in enumerate(prior.split("; "))
    ]
    return Section(title, rows=rows, words=2)


def by_method(title: str, table: Any, x: str, metric: str) -> Section:
    """A tidy table's metric, with a row for each `x` and a column for each method."""
    methods = list(table["method"].unique())
    unmarked = "  " if "best" in table else ""  # as wide as the mark, so that the digits align
    cells = {}
    for row in table.to_dict("records"):
        spread = row.get(f"{metric}_sd", math.nan) if len(methods) <= 4 else math.nan
        mark = " *" if row.get("best") else unmarked
        cells[row[x], row["method"]] = score_cell(row, metric, spread) + mark
    rows = [
        [f"{at:,.7g}", *(cells.get((at, name), "-") for name in methods)]
        for at in table[x].unique()
    ]
    return Section(title, [x, *(name + unmarked for name in methods)], rows, words=0)


def score_cell(row: Any, metric: str, spread: float) -> str:
    """A score, or if it is infinite, the number of rows that made it so."""
    if math.isinf(row[metric]) and "zero_rows" in row:
        return f"inf ({count(row['zero_rows'], 'row')})"
    return with_spread(row[metric], spread)


def for_json(value: Any) -> Any:
    """A cell as strict JSON holds it: NaN is null, and an infinity is "Infinity"."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    return value if isinstance(value, str | int | float | None) else str(value)


def records(frame: Any) -> list[dict[str, Any]]:
    return [{key: for_json(v) for key, v in row.items()} for row in frame.to_dict("records")]
