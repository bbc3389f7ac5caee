"""The file: an uncompressed zip of model.json and one .npy for each array."""

import json
import os
import zipfile
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from bayesnb import __version__
from bayesnb.arrays import Array
from bayesnb.checks import MAX_DESCRIPTION_BYTES, MAX_FILE_BYTES
from bayesnb.data.atomic import replacing
from bayesnb.model.stack import Predictor, Stack
from bayesnb.storage import consistency, migrations
from bayesnb.storage.values import Decoder, Encoder, MissingFunctionError

FORMAT, VERSION = "bayesnb", 2
_DESCRIPTION = "model.json"

type FilePath = str | os.PathLike[str]


class Saved(NamedTuple):
    estimator: str
    parameters: dict[str, Any]
    fitted: Predictor


class ModelFileError(ValueError):
    """A file that cannot be opened as a model."""


def _check_sizes(path: FilePath, total: int, description: int) -> None:
    for size, limit, what in (
        (total, MAX_FILE_BYTES, "model file"),
        (description, MAX_DESCRIPTION_BYTES, "model's names and vocabulary"),
    ):
        if size > limit:
            raise ModelFileError(
                f"{path} is too large: {size:,} bytes, where the limit for a {what} is {limit:,}."
            )


def write(path: FilePath, saved: Saved) -> None:
    encoder = Encoder()
    description = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": __version__,
        "estimator": saved.estimator,
        "parameters": {name: encoder.encode(value) for name, value in saved.parameters.items()},
        "fitted": encoder.encode(saved.fitted),
    }
    text = json.dumps(description, allow_nan=False, separators=(",", ":")).encode()
    _check_sizes(path, len(text) + sum(array.nbytes + 512 for array in encoder.arrays), len(text))
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        # A ZipInfo carries no time, so equal models make equal files.
        archive.writestr(zipfile.ZipInfo(_DESCRIPTION), text)
        for number, array in enumerate(encoder.arrays):
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def read(path: FilePath, estimators: Collection[str], functions: Sequence[Any]) -> Saved:
    with open(os.path.expanduser(path), "rb") as file:
        is_zip = file.read(2) == b"PK"
        try:
            with zipfile.ZipFile(file) as archive:
                return _read(path, archive, estimators, functions)
        except ModelFileError, MissingFunctionError:
            raise
        except Exception as error:  # a damaged file can fail in any way, at any depth
            if not is_zip:
                raise _foreign(path) from None
            raise ModelFileError(
                f"{path} is truncated or damaged ({error}). Copy it or save the model again."
            ) from error


def _foreign(path: FilePath) -> ModelFileError:
    return ModelFileError(f"{path} is not a bayesnb model file. Those are written by save.")


def _read(
    path: FilePath, archive: zipfile.ZipFile, estimators: Collection[str], functions: Sequence[Any]
) -> Saved:
    members = {member.filename: member for member in archive.infolist()}
    if _DESCRIPTION not in members:
        raise _foreign(path)
    sizes = {name: member.file_size for name, member in members.items()}
    _check_sizes(path, sum(sizes.values()), sizes[_DESCRIPTION])
    description = json.loads(archive.read(_DESCRIPTION))
    if not isinstance(description, dict) or description.get("format") != FORMAT:
        raise _foreign(path)
    if description["version"] > VERSION:
        raise ModelFileError(
            f"{path} has format version {description['version']}, which is newer than this "
            f"bayesnb reads (up to {VERSION}). Upgrade bayesnb."
        )
    migrations.upgrade(description)

    def read_array(number: int) -> Array:
        with archive.open(f"{number}.npy") as member:
            array = np.lib.format.read_array(member, allow_pickle=False)
            if member.read(1):  # reaching the end also verifies the checksum
                raise ValueError("an array is longer than its header says")
        return array.astype(array.dtype.newbyteorder("="), copy=False)

    if description["estimator"] not in estimators:
        raise ValueError("it names no known estimator")
    decoder = Decoder(description, read_array, functions)
    parameters = {name: decoder.decode(value) for name, value in description["parameters"].items()}
    fitted = decoder.decode(description["fitted"])
    if isinstance(fitted, Stack) != (description["estimator"] == "StackedNB"):
        raise ValueError("it holds the model of another estimator")
    consistency.check(fitted)
    return Saved(description["estimator"], parameters, fitted)
