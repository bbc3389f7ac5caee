"""A mapping from columns that prints well."""

import html
import reprlib
import textwrap
from collections.abc import Hashable
from itertools import islice
from typing import Any

from bayesnb.printing.markup import html_table
from bayesnb.printing.words import cut_short

_SHOWN = 60


class ByColumn(dict[Hashable, Any]):
    """A mapping from each column, or tuple of columns that share one value, to that value."""

    def __missing__(self, column: Hashable) -> Any:
        for key, value in self.items():
            if isinstance(key, tuple) and column in key:
                return value
        raise KeyError(column)

    def __repr__(self) -> str:
        lines = [f"{reprlib.repr(k)}:{_after_key(v)}" for k, v in islice(self.items(), _SHOWN)]
        return "{" + ",\n ".join(lines + cut_short(len(self) - _SHOWN)) + "}"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))  # IPython would print every item of a dict

    def _repr_html_(self) -> str:
        rows = [[_key_html(k), html.escape(str(v))] for k, v in islice(self.items(), _SHOWN)]
        return html_table([], rows + [[line] for line in cut_short(len(self) - _SHOWN)], 2)


def _after_key(value: Any) -> str:
    text = repr(value)
    return "\n" + textwrap.indent(text, "    ") if "\n" in text else " " + text


def _key_html(key: Hashable) -> str:
    return f"<strong>{html.escape(key if isinstance(key, str) else reprlib.repr(key))}</strong>"
