"""The files that a command reads and writes."""

import atexit
import difflib
import os
import runpy
import shutil
import sys
import tempfile
from argparse import Namespace
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any, BinaryIO

import bayesnb as bnb
from bayesnb import datasets
from bayesnb.files.options import Options
from bayesnb.files.reader import DataFile
from bayesnb.storage.values import MissingFunctionError


def open_data(args: Namespace, keep_all_rows: bool = False) -> DataFile:
    """DATA: a file, a pipe, or the name of a data set. A file of that name comes first."""
    names = [field.name for field in fields(Options) if field.name != "as_flags"]
    options = Options(**{name: getattr(args, name) for name in names}, as_flags=True)
    path = Path(args.data).expanduser()
    if args.data == "-":
        path = _copy_to_file(sys.stdin.buffer)
    elif path.is_fifo():
        with path.open("rb") as pipe:
            path = _copy_to_file(pipe)
    elif not path.is_file() and args.data.lower() in datasets.NAMES:
        X, y = datasets.load(args.data.lower())
        return DataFile(args.data, options, frame=X.assign(**{y.name: y}))
    elif not path.exists():
        nearby = [str(p) for p in path.parent.glob("*") if p.is_file()]
        close = difflib.get_close_matches(str(path), [*datasets.NAMES, *nearby], n=1, cutoff=0.75)
        hint = f"Did you mean {close[0]}?" if close else f"Data sets: {', '.join(datasets.NAMES)}."
        raise ValueError(f"There is no file or data set {args.data}. {hint}")
    return DataFile(path, options, keep_all_rows=keep_all_rows)


def _copy_to_file(pipe: BinaryIO) -> Path:
    """A pipe can be read only once, but the reader makes several passes."""
    path = Path(tempfile.mkdtemp(prefix="bayesnb-"), "standard input")
    atexit.register(shutil.rmtree, path.parent, ignore_errors=True)
    with path.open("wb") as copy:
        shutil.copyfileobj(pipe, copy)
    return path


def check_output(output: str | None, *inputs: str | None) -> None:
    """Refuse, before any work is done, an output that is an input or cannot be written."""
    if output is None:
        return
    path = Path(output).expanduser()
    if not path.parent.is_dir() or path.is_dir():
        raise ValueError(f"Cannot write {output}. Give the name of a file in a folder that exists.")
    for source in (Path(name).expanduser() for name in inputs if name):
        # --costs may be a mapping, which Path.exists refuses as too long for a name.
        if path.exists() and os.path.exists(source) and path.samefile(source):
            raise ValueError(f"{output} is an input of this command. Write to another file.")


def load_model_function(path: str) -> Callable[..., Any]:
    """Run the user's Python file, as they asked with --model, for its function named `model`."""
    function = runpy.run_path(path).get("model")
    if not callable(function):
        raise ValueError(f"{path} has no function named model. See models/README.md.")
    return function  # type: ignore[no-any-return]


def load_model(args: Namespace) -> Any:
    """MODEL, with the function that --model names."""
    functions = [load_model_function(args.model)] if args.model else []
    try:
        return bnb.load(args.saved, functions=functions)
    except MissingFunctionError as error:
        raise ValueError(f"{error} Here, name its Python file with --model.") from None
