"""Results go to standard output, and everything else to standard error."""

import io
import json
import re
import sys
import warnings
from collections.abc import Iterable
from typing import Any

from bayesnb.printing.progress import progress_bar

#: With these, a cell of a file could recolour, rewrite or reorder what the terminal shows.
_CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def prepare() -> None:
    """A character that the terminal's encoding lacks must not stop a command."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def visible(text: str) -> str:
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def say(text: object) -> None:
    print(visible(str(text)))


def say_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def note(text: str) -> None:
    print(visible(text), file=sys.stderr)


def show_warnings_plainly() -> None:
    """One line for each distinct warning, without its place in the source."""
    seen: set[str] = set()

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        if str(message) not in seen:
            seen.add(str(message))
            note(f"bayesnb: warning: {message}")

    warnings.simplefilter("always", UserWarning)
    warnings.showwarning = show


def counting_rows(batches: Iterable[Any], doing: str, quiet: bool) -> Iterable[Any]:
    """The same batches, with a running count of rows if they take long and someone is watching."""
    with progress_bar(doing, " rows", None, False if quiet else None) as bar:
        for batch in batches:
            yield batch
            bar.update(len(batch))
