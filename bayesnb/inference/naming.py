"""What variables, dimensions and coordinates are called in PyMC and ArviZ."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np


def coordinate(values: Iterable[Any]) -> list[Any]:
    """Labels of one plain type, as xarray and netCDF need them."""
    plain = [value.item() if isinstance(value, np.generic) else value for value in values]
    types = set(map(type, plain))
    return plain if len(types) == 1 and types <= {str, int, float, bool} else list(map(str, plain))


@dataclass(frozen=True)
class Naming:
    """Keeps one block's names apart from the others'. A model of one block needs no `prefix`."""

    prefix: str = ""

    def __call__(self, name: str) -> str:
        shared = name in ("label", "row") or not self.prefix
        return name if shared else f"{self.prefix}_{name}"

    def dims(self, *names: str) -> tuple[str, ...]:
        return tuple(map(self, names))


PLAIN = Naming()
