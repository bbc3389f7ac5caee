"""How every kernel is compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def inner(function: F) -> F:
    """Compile a function that only kernels call."""
    options = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(F, numba.njit(error_model="numpy", **options)(function))


def kernel(function: F) -> F:
    """Compile a function on first use, without the GIL, and keep it on disk."""
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # Numba found no folder that it may write to
        return cast(F, numba.njit(**options)(function))


def require_shape(array: Any, *shape: int) -> None:
    """Stop a table that does not fit the data, as a tampered file might hold, before a kernel."""
    if array.shape != shape:
        raise ValueError(f"The model is damaged: it holds a table of {array.shape} for {shape}.")
