"""What a study tells its user while it runs: a progress bar, and each warning once."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from bayesnb.printing.progress import progress_bar


@contextmanager
def running(what: str, steps: int, progress: bool | None) -> Iterator[Any]:
    """The progress bar of a study. Warnings are held back until it ends."""
    with (
        warnings.catch_warnings(record=True) as caught,
        progress_bar(what, "fit", steps, progress) as bar,
    ):
        yield bar
    # Every fold would repeat a warning, with other numbers in it.
    once = {"".join(filter(str.isalpha, str(w.message))): w.message for w in caught}
    for message in once.values():
        warnings.warn(message, stacklevel=4)
