"""Work that is put off: libraries imported on first use, and properties cached on first use."""

import importlib
from collections.abc import Callable
from dataclasses import fields
from functools import cache, cached_property, partial
from typing import Any


class Deferred:
    """A library that is imported when one of its names is first used."""

    # Not importlib's LazyLoader, which would make other libraries think that pandas is in use.
    def __init__(self, name: str) -> None:
        self._load = cache(partial(importlib.import_module, name))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # doctest probes for such names
            raise AttributeError(name)
        return getattr(self._load(), name)


# Dask is optional, and the others are slow to import.
pd: Any = Deferred("pandas")
pa: Any = Deferred("pyarrow")
pc: Any = Deferred("pyarrow.compute")
pm: Any = Deferred("pymc")
pt: Any = Deferred("pytensor.tensor")
az: Any = Deferred("arviz")
xr: Any = Deferred("xarray")
mpl: Any = Deferred("matplotlib")
plt: Any = Deferred("matplotlib.pyplot")
dask: Any = Deferred("dask")
da: Any = Deferred("dask.array")


class DropsCaches:
    """For a frozen dataclass with cached properties: a pickle holds its fields alone."""

    @cached_property
    def _remembered(self) -> dict[Any, tuple[tuple[Any, ...], Any]]:
        return {}

    def remember[R](self, work: Callable[..., R], *arguments: Any) -> R:
        """`work(self, *arguments)`, kept until it is called with other arguments.

        The result should not refer to the object, which would then outlive its last user.
        """
        last = self._remembered.get(work)
        if last is None or last[0] != arguments:
            last = self._remembered[work] = arguments, work(self, *arguments)
        result: R = last[1]
        return result

    def __getstate__(self) -> dict[str, Any]:
        record: Any = self
        return {field.name: getattr(self, field.name) for field in fields(record)}
