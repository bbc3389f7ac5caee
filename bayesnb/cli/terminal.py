"""Results go to standard output, and everything else to standard error."""

import io
import json
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Sized
from typing import Any

from bayesnb.printing.progress import progress_bar

#: Control characters, with which a cell could recolour, rewrite or reorder what the terminal shows.
_CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def prepare() -> None:
    """A character that the terminal's encoding lacks must not stop a command."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def escape_controls(text: str) -> str:
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def print_result(text: object) -> None:
    print(escape_controls(str(text)))


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def frame_as_json(frame: Any, orient: str) -> Any:
    """A DataFrame as plain values for `print_json`, in which NaN and infinities are null."""
    return json.loads(frame.to_json(orient=orient, double_precision=15, default_handler=str))


def note(text: str) -> None:
    print(escape_controls(text), file=sys.stderr)


def show_warnings_plainly() -> None:
    """One line for each distinct warning, without its place in the source."""
    seen: set[str] = set()

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        if str(message) not in seen:
            seen.add(str(message))
            note(f"bayesnb: warning: {message}")

    warnings.simplefilter("always", UserWarning)
    warnings.showwarning = show


def with_progress[Batch: Sized](
    batches: Iterable[Batch], description: str, quiet: bool
) -> Iterator[Batch]:
    """The same batches, with a running count of rows on a terminal if they take long."""
    with progress_bar(description, unit=" rows", total=None, show=False if quiet else None) as bar:
        for batch in batches:
            yield batch
            bar.update(len(batch))
