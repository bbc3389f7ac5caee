"""How every kernel is compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

F = TypeVar("F", bound=Callable[..., Any])


def inner(function: F) -> F:
    """Compile a function that only kernels call."""
    options = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(F, numba.njit(error_model="numpy", **options)(function))


class _Loading:
    """Numba's context, as far as loading machine code needs it.

    The real `refresh` imports the whole compiler, which would be a fifth of a short script's time.
    Numba calls that itself whenever something has to be compiled.
    """

    def __init__(self, context: Any) -> None:
        self._context = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def refresh(self) -> None:
        rtsys.initialize(self._context)


class _Cache(FunctionCache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        return super().load_overload(signature, _Loading(context))


def kernel(function: F) -> F:
    """Compile a function on first use, without the GIL, and keep it on disk."""
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    with suppress(RuntimeError):  # Numba found no folder that it may write to
        compiled._cache = _Cache(function)
    return cast(F, compiled)


def require_shape(array: Any, *shape: int) -> None:
    """Stop a table that does not fit the data, as a tampered file might hold, before a kernel."""
    if array.shape != shape:
        raise ValueError(f"The model is damaged: it holds a table of {array.shape} for {shape}.")
