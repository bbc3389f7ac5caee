"""How every kernel is compiled."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import resources
from typing import Any, NoReturn, cast

import numba

from bayesnb.arrays import Array


def inlined[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that only kernels call, to be inlined into them."""
    options = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(F, numba.njit(error_model="numpy", **options)(function))


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function on first use, without the GIL, and keep it on disk."""
    if numba.config.DISABLE_JIT:
        return cast(F, _refuse_to_interpret)
    # Numba's cache notices edits to the function's own file, but not to what it inlines. Cache
    # files are named after the function, so a digest in the name makes any edit here recompile.
    function.__qualname__ += f"_{_digest_of_sources()}"
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        compiled = numba.njit(cache=True, **options)(function)
    except RuntimeError:  # Numba found no folder that it may write to
        return cast(F, numba.njit(**options)(function))
    with suppress(AttributeError):
        compiled._cache.load_overload = _without_compiler(compiled._cache.load_overload)
    return cast(F, compiled)


def _refuse_to_interpret(*arguments: object, **keywords: object) -> NoReturn:
    raise ValueError("bayesnb needs Numba's compiler, which NUMBA_DISABLE_JIT turns off. Unset it.")


@cache
def _digest_of_sources() -> str:
    digest = hashlib.sha256()
    for file in sorted(resources.files(__package__).iterdir(), key=lambda file: file.name):
        if file.name.endswith((".py", ".pyc")) and file.is_file():
            digest.update(file.read_bytes())
    return digest.hexdigest()[:12]


def _without_compiler(load: Callable[..., Any]) -> Callable[..., Any]:
    """Load machine code without importing the compiler, a fifth of a short script's time.

    This shortcut is not public API, so on any failure Numba loads the code in its own way.
    """

    def load_quickly(*arguments: Any, **keywords: Any) -> Any:
        with suppress(Exception):
            signature, context = arguments
            return load(signature, _LoadingContext(context), **keywords)
        return load(*arguments, **keywords)

    return load_quickly


class _LoadingContext:
    """Numba's context, with a `refresh` that starts the runtime and imports nothing else."""

    def __init__(self, context: Any) -> None:
        self._context = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def refresh(self) -> None:
        from numba.core.runtime import rtsys

        rtsys.initialize(self._context)


def require_shape(array: Array, *shape: int) -> None:
    """Kernels do not check bounds, so refuse a table of the wrong shape before they read it."""
    if array.shape != shape:
        raise ValueError(f"The model is damaged: it holds a table of {array.shape} for {shape}.")
