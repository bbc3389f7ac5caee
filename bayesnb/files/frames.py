"""A whole file as a pandas frame."""

from os import PathLike
from typing import Any

from bayesnb.files.markers import warn_of_unused_markers
from bayesnb.files.options import ROW, Options
from bayesnb.files.reader import DataFile
from bayesnb.files.reading import FRACTIONS


def read_frame(path: str | PathLike[str], options: Options, text: list[str]) -> Any:
    """The columns named in `text` stay text."""
    file = DataFile(path, options)
    as_text = file.find_all(text)
    types = file.survey({name: "text" if name in as_text else None for name in file.names})
    warn_of_unused_markers(file, types, options.missing)
    frame = file.whole(types).drop(ROW).to_pandas()
    fractions = [name for name, kind in types.items() if kind.unit == "%"]
    if fractions and options.percent is None:
        frame.attrs[FRACTIONS] = fractions
    return frame
