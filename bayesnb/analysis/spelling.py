"""Families and their options in full, as Python or the command line reads them back.

Their reprs will not do: those round numbers and cut lists short.
"""

import keyword
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from bayesnb.families.base import Family
from bayesnb.files.options import Options
from bayesnb.priors import ConjugatePrior, FittedPriors, Prior


class UnspeakableError(ValueError):
    """A value that no literal gives, such as a function."""


def flag(name: str, value: str) -> str:
    """An option with its value, quoted for any shell."""
    return Options(as_flags=True).hint(name, value)


def spell(value: Any, bare: bool = False) -> str:
    """The source of a value. `bare` words, as flags allow, spare a second level of quotes."""
    value = value.tolist() if isinstance(value, np.generic | np.ndarray) else value
    if isinstance(value, str):
        is_word = value.isascii() and value.isidentifier() and not keyword.iskeyword(value)
        return value if bare and is_word and value not in ("true", "false") else repr(value)
    if value is None or isinstance(value, int | float):
        return repr(value)
    if isinstance(value, list | tuple | set | frozenset):
        return f"[{', '.join(spell(item, bare) for item in value)}]"
    if isinstance(value, Mapping) and not isinstance(value, FittedPriors):
        pairs = (f"{spell(key, bare)}: {spell(item, bare)}" for key, item in value.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, Family | ConjugatePrior | Prior):
        first = [spell(value.name, bare)] if isinstance(value, Prior) else []
        given = (f"{name}={spell(item, bare)}" for name, item in _given(value).items())
        return f"{type(value).__name__}({', '.join([*first, *given])})"
    raise UnspeakableError(f"No literal gives a {type(value).__name__}.")


def _given(value: Family[Any] | ConjugatePrior | Prior) -> dict[str, Any]:
    """The options that are not at their defaults, with `missing` last."""
    if isinstance(value, Prior):
        return value.params | ({} if value.dims is None else {"dims": value.dims})
    given = {}
    for option in sorted(fields(value), key=lambda option: option.name == "missing"):
        item = getattr(value, option.name)
        if not (item is option.default or (np.isscalar(item) and item == option.default)):
            given[option.name] = item
    return given
