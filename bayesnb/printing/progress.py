"""The progress bar."""

import sys
from typing import Any

from bayesnb.deferred import Deferred

_tqdm: Any = Deferred("tqdm")


def progress_bar(what: str, unit: str, total: int | None, show: bool | None) -> Any:
    """A bar on standard error, to use in `with` and to `update`.

    If `show` is None, only a terminal or a notebook gets it, and only after a second.
    """
    hidden = None if show is None else not show  # to tqdm, None means "unless in a terminal"
    if show is None and type(sys.stderr).__module__.startswith("ipykernel"):
        hidden = False
    delay = 0 if show else 1
    options = {"unit": unit, "unit_scale": total is None, "leave": False, "delay": delay}
    return _tqdm.tqdm(desc=what, total=total, disable=hidden, **options)
