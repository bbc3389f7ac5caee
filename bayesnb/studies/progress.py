"""What a study tells its user while it runs: a progress bar, and each warning once."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm


@contextmanager
def running(what: str, steps: int, progress: bool | None) -> Iterator[Any]:
    """A bar on standard error. By default only a terminal or a notebook gets it, after a second."""
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    hidden = (False if in_notebook else None) if progress is None else not progress
    delay = 0 if progress else 1
    with (
        warnings.catch_warnings(record=True) as caught,
        tqdm(desc=what, total=steps, unit="fit", disable=hidden, delay=delay, leave=False) as bar,
    ):
        yield bar
    # Every fold would repeat a warning, with other numbers in it.
    once = {"".join(filter(str.isalpha, str(w.message))): w.message for w in caught}
    for message in once.values():
        warnings.warn(message, stacklevel=4)
