"""Findings as sections of tables and sentences, for a terminal or a notebook."""

import html
import io
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rich.cells import cell_len
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from bayesnb.printing.markup import NO_MATH, html_table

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
    stands_alone: bool = False

    @classmethod
    def of_text(cls, text: str) -> Section:
        """A paragraph on its own."""
        return cls(text, stands_alone=True)

    @classmethod
    def of_notes(cls, notes: Sequence[str]) -> Section:
        return cls("Notes", notes=notes)


class Report(ABC):
    """A result that prints as its sections."""

    @abstractmethod
    def _sections(self) -> list[Section]: ...

    def _shown(self) -> list[Section]:
        return [s for s in self._sections() if s.rows or s.notes or s.stands_alone]

    def __repr__(self) -> str:
        return "\n\n".join(map(_as_text, self._shown()))

    def _repr_html_(self) -> str:
        body = "\n".join(map(_as_html, self._shown()))
        return f'<div class="{NO_MATH}">\n{body}\n</div>'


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
    def escaped(cells: Sequence[Any]) -> list[str]:
        return [html.escape(_printable(cell)) for cell in cells]

    parts = [f"<p><strong>{html.escape(section.title)}</strong></p>"]
    if section.rows:
        parts.append(html_table(escaped(section.header), map(escaped, section.rows), section.words))
    if section.notes:
        parts += ["<ul>", *(f"<li>{html.escape(note)}</li>" for note in section.notes), "</ul>"]
    return "\n".join(parts)
