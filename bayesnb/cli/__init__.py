"""The command line. Nothing heavy is imported until the arguments have been parsed.

Each command is the `run` of the module of its name. `fit`, `compare` and `diagnose` read DATA
through `training_file`, and the commands that take a saved model through `prediction_file`.
"""

import atexit
import gc
import os
import sys
import traceback
import warnings
from collections.abc import Sequence
from importlib import import_module

from bayesnb.cli import terminal
from bayesnb.cli.arguments import parse

# Exit codes.
USER_ERROR, BUG, INTERRUPTED, PIPE_CLOSED = 1, 70, 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and give its exit code. argparse itself exits with 2 on wrong usage."""
    if argv is None:  # the process is the command's own
        _collect_garbage_rarely()
    terminal.prepare()
    args = parse(argv)
    try:
        with warnings.catch_warnings():
            terminal.show_warnings_plainly()
            import_module(f"bayesnb.cli.{args.command}").run(args)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # as after `| head`; Python's own last flush must not fail again
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except Exception as error:
        message = _user_error_message(error, args.model)
        if message is None:
            traceback.print_exc()
            return BUG
        terminal.note(f"bayesnb: error: {' '.join(message.split())}")
        return USER_ERROR
    return 0


def _collect_garbage_rarely() -> None:
    """Libraries load many lasting objects, which Python would search often, and again at exit."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def _user_error_message(error: BaseException, model_file: str | None) -> str | None:
    """The line to show for a user's mistake, or None if the error is a bug."""
    frames = traceback.extract_tb(error.__traceback__)
    if lines := [frame.lineno for frame in frames if frame.filename == model_file]:
        return f"{model_file}, line {lines[-1]}: {type(error).__name__}: {error}"
    if isinstance(error, SyntaxError):
        return f"{error.filename}, line {error.lineno}: {error.msg}"
    if isinstance(error, MemoryError):
        return "Memory ran out. Use fewer rows, or leave columns out with --drop."
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return str(error) if isinstance(error, ValueError | OSError | ImportError) else None
