"""Checks of arguments that are shares or counts."""

from numbers import Integral, Real
from typing import Any


def check_share(name: str, value: Any) -> None:
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise ValueError(f"{name} must lie between 0 and 1, as 0.9 does, but it is {value!r}.")


def check_count(name: str, value: Any, least: int) -> None:
    if not (isinstance(value, Integral) and int(value) >= least):
        raise ValueError(f"{name} must be a whole number of {least} or more, but it is {value!r}.")
