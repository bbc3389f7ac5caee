"""Checks of arguments, and the limits that are checked before anything is allocated."""

import math
import reprlib
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

MAX_CLASSES = 100_000

#: Numbers in one result, such as draws or weights of evidence, with its working copies: 4 GiB.
MAX_VALUES = 2**29

#: Classes times entries in one family's statistics: 512 MiB. Fitting and predicting hold several
#: tables of this size.
MAX_TABLE = 2**26

#: The largest count or weight. Beyond it, float64 no longer holds every whole number.
MAX_COUNT = 2.0**53

#: A model file, and the part of it that holds names, levels and words.
MAX_FILE_BYTES = 2**34
MAX_DESCRIPTION_BYTES = 2**29


def check_size(n_values: int, what: str, remedy: str, limit: int = MAX_VALUES) -> None:
    """Refuse more numbers than `limit`, or than `MAX_VALUES`."""
    limit = min(limit, MAX_VALUES)
    if n_values > limit:
        raise ValueError(
            f"{what} would hold {n_values:,} numbers ({n_values * 8 / 2**30:,.1f} GiB), but the "
            f"limit is {limit:,}. {remedy}"
        )


def check_between(name: str, value: Any, least: float = 0, most: float = math.inf) -> None:
    """Refuse anything but a number strictly between the two."""
    if not (isinstance(value, Real) and least < float(value) < most):
        rule = "finite number" if least == -math.inf else f"number above {least:g}"
        rule += f" and below {most:g}" if most < math.inf else ""
        raise ValueError(f"{name} must be a {rule}, but it is {reprlib.repr(value)}.")


def check_share(name: str, value: Any) -> None:
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise ValueError(f"{name} must lie between 0 and 1, as 0.9 does, but it is {value!r}.")


def check_count(name: str, value: Any, least: int) -> None:
    if not (isinstance(value, Integral) and int(value) >= least):
        raise ValueError(f"{name} must be a whole number of {least} or more, but it is {value!r}.")


def check_choice(name: str, value: Any, choices: Iterable[Any]) -> int:
    """Refuse anything but one of the choices, and give its position among them."""
    choices = list(choices)
    if (hasattr(value, "__array__") and value.ndim) or value not in choices:
        shown = ", ".join(map(reprlib.repr, choices[:8])) + (", ..." if len(choices) > 8 else "")
        raise ValueError(f"{name} must be one of {shown}, but it is {reprlib.repr(value)}.")
    return choices.index(value)
