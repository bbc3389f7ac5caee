"""Findings as sections of tables and sentences, for a terminal or a notebook."""

import html
import io
import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from rich.cells import cell_len
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

_WIDTH = 79

#: Stands in for the spaces that end a cell, which the layout would strip. It is one column wide.
_KEPT_SPACE = "\ue000"


@dataclass(frozen=True)
class Section:
    """A title, a table whose first `words` columns hold words and the rest numbers, and notes."""

    title: str
    header: Sequence[str] = ()
    rows: Sequence[Sequence[Any]] = ()
    notes: Sequence[str] = ()
    words: int = 1

    @classmethod
    def of_notes(cls, notes: Sequence[str]) -> "Section":
        return cls("Notes", notes=notes)

    @classmethod
    def of_priors(cls, priors: Mapping[str, str]) -> "Section":
        names = defaultdict(list)
        for name, prior in priors.items():
            names[prior].append(name)
        learned = any("(default" in prior for prior in names)
        title = "Priors" + " (a default one is set from the training rows alone)" * learned
        rows = [
            ("" if line else ", ".join(each), part)
            for prior, each in names.items()
            for line, part in enumerate(prior.split("; "))
        ]
        return cls(title, rows=rows, words=2)


def by_method(title: str, table: Any, x: str, metric: str) -> Section:
    """A tidy table's metric, with a row for each `x` and a column for each method."""
    methods = list(table["method"].unique())
    cells = {}
    for row in table.to_dict("records"):
        spread = row.get(f"{metric}_sd", math.nan) if len(methods) <= 4 else math.nan
        mark = "" if "best" not in row else " *" if row["best"] else "  "
        cells[row[x], row["method"]] = score(row, metric, spread) + mark
    return Section(
        title,
        [x, *(name + "  " * ("best" in table) for name in methods)],
        [
            [f"{at:,.7g}", *(cells.get((at, name), "-") for name in methods)]
            for at in table[x].unique()
        ],
        words=0,
    )


class Report(ABC):
    """A result that prints as its sections."""

    @abstractmethod
    def _sections(self) -> list[Section]: ...

    def _shown(self) -> list[Section]:
        return [section for section in self._sections() if section.rows or section.notes]

    def __repr__(self) -> str:
        return "\n\n".join(map(_as_text, self._shown()))

    def _repr_html_(self) -> str:
        # The classes stop a notebook from reading the text between two "$" as a formula.
        body = "\n".join(map(_as_html, self._shown()))
        return f'<div class="tex2jax_ignore mathjax_ignore">\n{body}\n</div>'


def _printable(value: Any) -> str:
    return "".join(c if c.isprintable() else " " for c in str(value))


def _cell(value: Any) -> Text:
    text = _printable(value)
    return Text(text[:-2] + 2 * _KEPT_SPACE if text.endswith("  ") else text)


def _least_width(section: Section) -> int:
    """Words wrap, but a number is never cut, even if the table must then be wider than a page."""
    columns = zip(*([section.header] if section.header else []), *section.rows, strict=True)
    widths = [max(cell_len(_printable(cell)) for cell in column) for column in columns]
    return sum(2 + (min(w, 10) if j < section.words else w) for j, w in enumerate(widths))


def _as_text(section: Section) -> str:
    out = io.StringIO()
    console = Console(
        file=out,
        width=max(_WIDTH, _least_width(section)),
        height=25,
        color_system=None,
        force_jupyter=False,
        legacy_windows=False,
    )
    console.print(Text(_printable(section.title)))
    if section.rows:
        table = Table(box=None, show_header=bool(section.header), padding=(0, 0, 0, 2))
        for j in range(len(section.rows[0])):
            is_words = j < section.words
            table.add_column(
                _cell(section.header[j] if section.header else ""),
                justify="left" if is_words else "right",
                no_wrap=not is_words,
                overflow="fold",
            )
        for row in section.rows:
            table.add_row(*map(_cell, row))
        console.print(table)
    if section.notes:
        bullets = Table.grid(Column(min_width=4, no_wrap=True), Column(overflow="fold"))
        for note in section.notes:
            bullets.add_row("  - ", _cell(note))
        console.print(bullets)
    return "\n".join(
        line.replace(_KEPT_SPACE, " ").rstrip() for line in out.getvalue().splitlines()
    )


def _as_html(section: Section) -> str:
    def row(cells: Sequence[Any], tag: str) -> str:
        sides = ["left" if j < section.words else "right" for j in range(len(cells))]
        written = (
            f'<{tag} style="text-align: {side}; white-space: pre-wrap">'
            f"{html.escape(_printable(cell))}</{tag}>"
            for side, cell in zip(sides, cells, strict=True)
        )
        return f"<tr>{''.join(written)}</tr>"

    parts = [f"<p><strong>{html.escape(section.title)}</strong></p>"]
    if section.rows:
        head = f"<thead>{row(section.header, 'th')}</thead>" if section.header else ""
        body = "".join(row(cells, "td") for cells in section.rows)
        parts.append(f'<table style="margin-left: 0">{head}<tbody>{body}</tbody></table>')
    if section.notes:
        parts += ["<ul>", *(f"<li>{html.escape(note)}</li>" for note in section.notes), "</ul>"]
    return "\n".join(parts)


def number(value: float, sign: str = "") -> str:
    """A score in few characters."""
    if math.isnan(value):
        return "-"
    size = abs(value)
    return format(value, sign + (".3f" if size < 10 else ".1f" if size < 1000 else ".2g"))


def with_spread(value: float, spread: float, sign: str = "") -> str:
    return number(value, sign) + ("" if math.isnan(spread) else f" ± {number(spread)}")


def score(row: Any, metric: str, spread: float) -> str:
    """A score, or if it is infinite, the number of rows that made it so."""
    if math.isinf(row[metric]) and "zero_rows" in row:
        return f"inf ({count(row['zero_rows'], 'row')})"
    return with_spread(row[metric], spread)


def count(n: float, noun: str) -> str:
    plural = "es" if noun.endswith("s") else "s"
    return f"{n:,.10g} {noun}{'' if n == 1 else plural}"


def listed(names: Iterable[Any], most: int = 8) -> str:
    """Names as in a sentence: "a, b and c", or "a, b and 5 more"."""
    words = list(map(str, names))
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1:,} more"]
    return " and ".join([", ".join(words[:-1]), words[-1]] if len(words) > 1 else words)


def for_json(value: Any) -> Any:
    """A cell as strict JSON holds it: NaN is null, and an infinity is "Infinity"."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    return value if isinstance(value, str | int | float | None) else str(value)


def records(frame: Any) -> list[dict[str, Any]]:
    return [{key: for_json(v) for key, v in row.items()} for row in frame.to_dict("records")]
