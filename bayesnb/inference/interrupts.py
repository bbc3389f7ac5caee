"""Ctrl-C during sampling.

PyMC and nutpie catch KeyboardInterrupt and return the draws so far, or go on to the next chain.
So the interrupt crosses them as another exception, and becomes a KeyboardInterrupt again outside.
"""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


class _Interrupt(BaseException):
    """A KeyboardInterrupt that no sampler catches."""


def uncatchable(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function, with any KeyboardInterrupt from it passed on to `interruptible`."""

    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except KeyboardInterrupt:
            raise _Interrupt from None

    return call


@contextmanager
def interruptible() -> Iterator[None]:
    """A context that Ctrl-C always leaves by KeyboardInterrupt."""
    previous: Any = signal.getsignal(signal.SIGINT)
    # Only the main thread gets signals, and a program may have chosen to ignore this one.
    listening = callable(previous) and threading.current_thread() is threading.main_thread()
    interrupted = False

    def handle(number: int, frame: Any) -> None:
        nonlocal interrupted
        try:
            previous(number, frame)
        except KeyboardInterrupt:
            interrupted = True
            raise _Interrupt from None

    try:
        if listening:
            signal.signal(signal.SIGINT, handle)
        yield
    except _Interrupt:
        interrupted = True
    finally:
        if listening:
            signal.signal(signal.SIGINT, previous)
        if interrupted:  # also if compiled code lost the exception, or raised another for it
            raise KeyboardInterrupt from None
