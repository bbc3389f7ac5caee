"""What variables, dimensions and coordinates are called in PyMC and ArviZ."""

from collections.abc import Iterable, Mapping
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
    label: str = "label"

    def __call__(self, name: str) -> str:
        if name == "label":
            return self.label
        return name if name == "row" or not self.prefix else f"{self.prefix}_{name}"

    def dims(self, *names: str) -> tuple[str, ...]:
        return tuple(map(self, names))

    def add_coords(self, model: Any, coords: Mapping[str, Iterable[Any]]) -> None:
        for dim, values in coords.items():
            model.add_coord(self(dim), coordinate(values))


PLAIN = Naming()

#: The "label" dimension in what users take to ArviZ, whose summary keeps that name for itself.
CLASS_LABEL = "class_label"
