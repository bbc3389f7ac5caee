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
    draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        # The draft's name means nothing to the user. A full disk names no file at all.
        if error.errno is None or error.filename not in (None, str(draft), draft):
            raise
        reason = error.strerror
        if isinstance(error, PermissionError):
            reason = f"{reason}. If it is open in another program, such as Excel, close it"
        raise OSError(error.errno, reason, os.fspath(path)) from None
    finally:
        draft.unlink(missing_ok=True)
