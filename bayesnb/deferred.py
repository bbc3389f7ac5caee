"""Libraries imported on first use: Dask is optional, and the others are slow to import."""

import importlib
from typing import Any


class _Deferred:
    # Not importlib's LazyLoader, which would make other libraries think that pandas is in use.
    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # doctest and other inspectors probe for such names
            raise AttributeError(name)
        setattr(self, name, value := getattr(importlib.import_module(self._module), name))
        return value


pd: Any = _Deferred("pandas")
pa: Any = _Deferred("pyarrow")
pc: Any = _Deferred("pyarrow.compute")
dask: Any = _Deferred("dask")
da: Any = _Deferred("dask.array")
