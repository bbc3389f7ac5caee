"""Writing a file so that a failure leaves whatever was there."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` once it is complete."""
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    if target.exists() and not target.is_file():
        raise OSError(f"Cannot write {path}: it is a folder or a device. Give the name of a file.")
    temporary = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with temporary.open("xb") as file:
            if target.exists():
                shutil.copymode(target, temporary)
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    except OSError as error:
        # Name the user's path, not the temporary file. A full disk names no file at all.
        if error.errno is None or error.filename not in (None, str(temporary), temporary):
            raise
        reason = error.strerror
        if isinstance(error, PermissionError):
            reason = f"{reason}. If it is open in another program, such as Excel, close it"
        raise OSError(error.errno, reason, os.fspath(path)) from None
    finally:
        temporary.unlink(missing_ok=True)
