"""Whether the user's markers of missing cells occur in a file."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace

import polars as pl

from bayesnb.files.column_type import ColumnType
from bayesnb.files.options import Options
from bayesnb.files.reader import DataFile


def warn_of_unused_markers(
    file: DataFile, types: Mapping[str, ColumnType], markers: Sequence[str]
) -> None:
    """A marker that matches nothing may be mistyped, and then the real one counts as a value."""
    unused = list(markers)
    for batch in file.cells() if unused else ():
        for name, kind in types.items():
            unused = [m for m in unused if not _occurs(m, batch[name], kind, file.options)]
        if not unused:
            return
    for marker in unused:
        option = file.options.spell("missing", marker)
        warnings.warn(f"{option} matches no cell of {file.path.name}.", stacklevel=3)


def _occurs(marker: str, cells: pl.Series, kind: ColumnType, options: Options) -> bool:
    if cells.dtype == pl.String and (cells.str.strip_chars() == marker).any():
        return True
    # As text too, since a marker that is no number is null among numbers either way.
    for reader in kind, ColumnType():
        marked, unmarked = (reader.read(cells, replace(options, missing=m)) for m in ([marker], []))
        if marked.null_count() > unmarked.null_count():
            return True
    return False
