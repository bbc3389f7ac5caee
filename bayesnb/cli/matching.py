"""Matching a file's columns to a model's, with or without a header."""

import re
import warnings
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any

import polars as pl

from bayesnb.data.errors import show
from bayesnb.files.formats import PARSERS
from bayesnb.files.reader import DataFile, normalise_name
from bayesnb.files.scan import Expected
from bayesnb.files.table_layout import MAX_TITLE_ROWS
from bayesnb.model.plan import Plan
from bayesnb.printing.words import count


def _is_placeholder(name: Hashable) -> bool:
    """Whether it is a name such as column_3, which the reader gives to an unnamed column."""
    return bool(re.fullmatch(r"column_\d+", str(name)))


def _has_real_names(plan: Plan) -> bool:
    return plan.named and not all(map(_is_placeholder, plan.names))


def better_separator(file: DataFile, plan: Plan) -> str | None:
    """Another separator, if the one that was found cannot be right for this model."""
    if file.separator is None:
        return None
    if len(file.names) == 1 and len(plan.names) > 1 and plan.reading is not None:
        return plan.reading.separator  # it may be one that is not looked for, such as a space
    is_one_text = len(plan.names) == 1 and any(g.family.reads == "text" for g in plan.groups)
    widths = {len(row) for row in file.head if row}
    is_named = normalise_name(str(plan.names[0])) in map(normalise_name, file.header)
    has_named_table = is_named and len(file.names) > 1
    if is_one_text and file.separator != "\t" and 1 in widths and not has_named_table:
        return "\t"  # the commas are part of the texts
    return None


def find_header(file: DataFile, plan: Plan, expected: Mapping[Hashable, Expected]) -> None:
    """Correct the detected header row by the model's column names, which are better evidence."""
    if file.options.header_row is not None or not file.head:
        return
    wanted = {normalise_name(str(name)) for name in expected} if plan.named else set()
    rows = file.head[: MAX_TITLE_ROWS + 1]
    matches = [
        len(wanted.intersection(normalise_name(cell.strip()) for cell in row)) for row in rows
    ]
    if max(matches) and wanted <= set(map(normalise_name, file.header)):
        return
    names_look_like_data = wanted <= set(map(str, range(len(wanted))))  # 0, 1, 2 and so on
    if 2 * max(matches) > len(wanted) and not names_look_like_data:
        file.locate_table(header_row=matches.index(max(matches)) + 1)
    elif file.has_header and not max(matches) and _header_is_data(file, plan, expected):
        file.locate_table(header_row=0)
        message = f"{file.path.name} is read as having no header. If it has, give --header-row 1."
        if plan.reading is None or plan.reading.has_header:
            warnings.warn(message, stacklevel=2)
    elif file.has_header and not _has_real_names(plan) and set(expected.values()) == {"text"}:
        warnings.warn(
            f"{show(list(file.header))} is read as the header. If it is data, give --header-row 0.",
            stacklevel=2,
        )


def _header_is_data(file: DataFile, plan: Plan, expected: Mapping[Hashable, Expected]) -> bool:
    """Whether the detected header, which has none of the model's names, is a row of data."""
    below = [[cell for cell in row.values() if cell] for row in file.first_rows]
    if set(expected.values()) != {"text"}:
        # A real header has no numbers where the model needs them.
        n_numbers = PARSERS["."](pl.Series(file.header)).count()
        return n_numbers >= sum(each != "text" for each in expected.values())
    if plan.reading is not None and not plan.reading.has_header:
        return True
    words = max(len(cell.split()) for cell in file.header)
    # Lone words that nothing sets apart from those below are taken as names.
    return words > 2 or (words == 2 and not plan.named) or not below


def match_columns(
    file: DataFile, plan: Plan, needed: list[Hashable], kept: list[str], classes: Collection[Any]
) -> dict[Hashable, str]:
    """For each column that the model needs, the file's."""
    is_named_alike = set(needed) <= set(file.names) - file.unnamed
    if plan.named and file.has_header and (_has_real_names(plan) or is_named_alike):
        return _by_name(file, plan, needed)
    filled = {name for row in file.first_rows for name, cell in row.items() if cell}
    # A separator at the end of every line makes an empty last column.
    trimmed = list(file.names)
    while trimmed and trimmed[-1] in file.unnamed - filled:
        trimmed.pop()
    for columns in list(file.names), trimmed:
        for features in (
            columns,
            _without_target(file, columns, plan, classes),
            [name for name in columns if name not in kept],
        ):
            if len(features) == len(plan.names):
                by_position = dict(zip(plan.names, features, strict=True))
                return {name: by_position[name] for name in needed}
    lack = "the model's columns have" if file.has_header else f"{file.path.name} has"
    raise ValueError(
        f"Columns are matched by position, because {lack} no names. But the model has "
        f"{len(plan.names)} and the file has {len(file.names)}. Name the extra ones in --keep, "
        "the row of names in --header-row, or another --separator, such as tab."
    )


def _by_name(file: DataFile, plan: Plan, needed: list[Hashable]) -> dict[Hashable, str]:
    """Columns whose header cell is empty are paired in their order, since their places shift."""
    placeholders = [
        name for name in plan.names if _is_placeholder(name) and name not in file.header
    ]
    blank = [name for name in file.names if name in file.unnamed]
    if len(blank) > len(placeholders):
        blank = [name for name in blank if any(row.get(name) for row in file.first_rows)]
    if len(blank) != len(placeholders) and file.head and set(placeholders).intersection(needed):
        raise ValueError(
            f"The model has {count(len(placeholders), 'column')} without a name, but "
            f"{file.path.name} has {len(blank)}. Name them as the model does: {show(placeholders)}."
        )
    paired = dict(zip(placeholders, blank, strict=False))
    try:
        found = file.find_columns([paired.get(name, str(name)) for name in needed])
    except ValueError as error:
        if not file.head or any(str(name) in file.names for name in needed):
            raise
        raise ValueError(f"{error} If the file has no header, give --header-row 0.") from None
    return dict(zip(needed, found, strict=True))


def _without_target(
    file: DataFile, columns: Sequence[str], plan: Plan, classes: Collection[Any]
) -> list[str]:
    """The columns less the one where the target stood, provided that it still holds labels."""
    reading = plan.reading
    if reading is not None and reading.target is not None:
        position = reading.names.index(reading.target)
    elif plan.named and not _has_real_names(plan):  # the target had the one name that is absent
        places = range(len(plan.names) + 1)
        position = next(j for j in places if f"column_{j + 1}" not in plan.names)
    else:
        return []
    if position >= len(columns):
        return []
    labels = {str(label) for label in classes} | set(
        file.options.missing_markers(among_numbers=True)
    )
    cells = [row.get(columns[position], "") for row in file.first_rows]
    known = sum(cell in labels or cell.removesuffix(".0") in labels for cell in cells)
    return [*columns[:position], *columns[position + 1 :]] if known >= 0.9 * len(cells) else []
