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

    def _comment(self, key: Hashable) -> str:
        """What to print after a key's value."""
        return ""

    def __repr__(self) -> str:
        shown = list(islice(self.items(), _SHOWN))
        lines = [f"{reprlib.repr(key)}:{_after_key(value)}" for key, value in shown]
        lines += cut_short(len(self) - _SHOWN)
        lines = [f"{line}," for line in lines[:-1]] + [f"{''.join(lines[-1:])}}}"]
        for i, (key, _) in enumerate(shown):
            lines[i] += f"  # {comment}" if (comment := self._comment(key)) else ""
        return "{" + "\n ".join(lines)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))  # IPython would print every item of a dict

    def _repr_html_(self) -> str:
        rows = [
            [_key_html(key), html.escape(str(value)), html.escape(self._comment(key))]
            for key, value in islice(self.items(), _SHOWN)
        ]
        return html_table([], rows + [[line] for line in cut_short(len(self) - _SHOWN)], 3)


def _after_key(value: Any) -> str:
    text = repr(value)
    return "\n" + textwrap.indent(text, "    ") if "\n" in text else " " + text


def _key_html(key: Hashable) -> str:
    return f"<strong>{html.escape(key if isinstance(key, str) else reprlib.repr(key))}</strong>"


class Features(ByColumn):
    """The family of each column, or why it is left out.

    `reasons` has, for each column that was not declared, why it got its family.
    """

    reasons: dict[Hashable, str]
    #: The family that a constant column gets once it varies, which it brings when given back.
    waiting: dict[Hashable, Any]

    def _comment(self, key: Hashable) -> str:
        return self.reasons.get(key[0] if isinstance(key, tuple) else key, "")
