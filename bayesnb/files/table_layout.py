"""Finding the table in a file's first rows: its titles, its header and its columns."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count, groupby
from statistics import median_high

from bayesnb.files.options import Options
from bayesnb.files.rows import Head

#: Looks like a number or a date, in any format.
_NUMERIC = re.compile(r"[-+−(]?[$€£¥₩₹\\]?\.?\d[\d\s.,:/TZ+-]*([eE][-+]?\d+)?[%)]?")

MAX_TITLE_ROWS = 20


@dataclass(frozen=True)
class TableLayout:
    """`skip` rows lie above the data. `unnamed` columns had an empty header cell."""

    skip: int
    names: tuple[str, ...]
    unnamed: frozenset[str]
    #: The header's cells as they are written, or none if there is no header.
    header: tuple[str, ...]
    #: The table's first column, and the width of the whole grid, which may hold other tables.
    start: int
    grid_width: int
    has_other_tables: bool = False


def find_layout(head: Head, options: Options) -> TableLayout | None:
    """The layout that the first rows show, or None if they are all empty."""
    blocks = _column_blocks(head)
    if len(blocks) > 1:
        main = max(blocks, key=lambda block: sum(_filled_counts(head, block)))
        alone = _single_table_layout([row[main.start : main.stop] for row in head], options)
        # Without a header, an empty column may be one whose first values come later.
        if alone and alone.header and _has_other_tables(head, main, blocks, alone.skip):
            width = max(map(len, head))
            return replace(alone, start=main.start, grid_width=width, has_other_tables=True)
    return _single_table_layout(head, options)


def _column_blocks(head: Head) -> list[range]:
    """The runs of columns between empty ones."""
    used = {j for row in head for j, cell in enumerate(row) if cell.strip()}
    runs = groupby(range(max(used, default=-1) + 1), used.__contains__)
    columns = [list(run) for is_used, run in runs if is_used]
    return [range(run[0], run[-1] + 1) for run in columns]


def _filled_counts(head: Head, block: range) -> list[int]:
    """How many of each row's cells in a block have a value."""
    return [sum(bool(cell.strip()) for cell in row[block.start : block.stop]) for row in head]


def _has_other_tables(head: Head, main: range, blocks: list[range], skip: int) -> bool:
    """Whether the other blocks are separate tables, and not more columns behind a spacer."""
    rows = {i for i, n in enumerate(_filled_counts(head, main)) if n and i >= skip - 1}
    has_neighbour = False
    for block in blocks:
        block_rows = {i for i, n in enumerate(_filled_counts(head, block)) if n and i >= skip - 1}
        if block == main or not block_rows:  # cells above the header are titles
            continue
        is_near = max(block.start - main.stop, main.start - block.stop) < 2
        is_as_long = len(rows ^ block_rows) <= 0.1 * len(rows) and skip - 1 in block_rows
        if is_near and is_as_long:
            return False
        has_neighbour = True
    return has_neighbour and len(main) > 1


def _single_table_layout(head: Head, options: Options) -> TableLayout | None:
    width = max(map(len, head), default=0)
    rows = {
        number: [*(cell.strip() for cell in row), *[""] * (width - len(row))]
        for number, row in enumerate(head, 1)
        if "".join(row).strip()
    }
    if options.header_row:
        if options.header_row not in rows:
            raise ValueError(f"Row {options.header_row} is empty or too far down to be the header.")
        first, has_header = options.header_row, True
    elif rows:
        first = _first_table_row(rows)
        below = [row for number, row in rows.items() if number > first]
        missing = set(options.missing_markers(among_numbers=True))
        has_header = options.header_row is None and _is_header(rows[first], below, missing)
    else:
        return None
    cells = rows[first][: len(head[first - 1])]
    if options.header_row != 0 and _has_unheaded_row_numbers(head[first - 1], head[first:]):
        cells, has_header = ["", *cells], True
    names = _unique_names(cells if has_header else [""] * len(cells))
    unnamed = (name for name, cell in zip(names, cells, strict=True) if not (cell and has_header))
    header = tuple(cells) if has_header else ()
    skip = first if has_header else first - 1
    return TableLayout(skip, names, frozenset(unnamed), header, start=0, grid_width=len(names))


def _has_unheaded_row_numbers(names: Sequence[str], below: Head) -> bool:
    """Whether rows begin with their numbers under no header cell, as R's write.table has them."""
    rows = list(enumerate(filter(None, below), 1))
    is_numbered = all(len(row) == len(names) + 1 and row[0] == str(i) for i, row in rows)
    return len(rows) > 2 and is_numbered and any(row[-1].strip() for _, row in rows)


def _first_table_row(rows: dict[int, list[str]]) -> int:
    """The number of the first row that is no title, note or line of group names."""
    numbers, filled = list(rows), [sum(map(bool, row)) for row in rows.values()]
    usual_width = median_high(filled[len(filled) // 2 :])
    # Only a row of names may have anything above it: a short first row of data is still data.
    for i, number in enumerate(numbers[:MAX_TITLE_ROWS]):
        cells, above = [cell for cell in rows[number] if cell], max(filled[:i], default=0)
        is_names = not any(map(_NUMERIC.fullmatch, cells)) and len(set(cells)) == len(cells)
        if i and is_names and filled[i] >= usual_width:
            after_gap = number - 1 not in rows and above < usual_width
            # One empty name, in the corner, is how pandas and R head their row names.
            in_corner = not rows[numbers[i - 1]][0] and usual_width > 2
            width_above = above + 1 if in_corner else above
            if after_gap or width_above < usual_width:
                return number
    # A title is a lone cell, and may stand above a table that has no names.
    return next(
        number for number, n in zip(numbers, filled, strict=True) if n > 1 or usual_width <= 2
    )


def _is_header(row: list[str], below: list[list[str]], missing: set[str]) -> bool:
    """Whether a row is unlike those below it."""
    numbers = [cell for cell in row if _NUMERIC.fullmatch(cell)]
    if len(numbers) > 2 and numbers == [str(j) for j in range(len(numbers))]:
        return row not in below  # pandas numbers the columns that have no names
    over_numbers = []  # the row's numeric cells that stand above numeric columns
    recurs = []  # for each column of few levels, whether the row's cell is one of them
    for j, cell in enumerate(row):
        column = [other[j] for other in below if other[j] not in missing]
        if cell in missing or not column:
            continue
        if sum(bool(_NUMERIC.fullmatch(other)) for other in column) * 2 > len(column):
            if not _NUMERIC.fullmatch(cell):
                return True
            over_numbers.append(cell)
        elif _differs_only_in_number(cell, column):
            over_numbers.append(cell)
        elif len(set(column)) * 4 <= len(column):
            recurs.append(cell in column)
    # Names can be numbers too, but then they rise, as years and wavelengths do.
    rising = sorted(set(over_numbers), key=lambda number: (len(number), number)) == over_numbers
    if over_numbers and not (rising and len(over_numbers) > 1):
        return False
    if recurs:
        is_coincidence = sum(recurs) == 1 and all(map(str.isidentifier, row))
        return sum(recurs) * 2 < len(recurs) or is_coincidence
    return not numbers


def _differs_only_in_number(cell: str, column: list[str]) -> bool:
    """Whether a cell differs from all below it only in its number, as 61 kg does from 70.5 kg."""
    shapes = {re.sub(r"\d[\d.,]*", "0", text) for text in (cell, *column)}
    return len(shapes) == 1 and "0" in shapes.pop()


def _unique_names(cells: list[str]) -> tuple[str, ...]:
    """Distinct names: an empty one is column_3, and a repeated one gets .1, .2 and so on."""
    given = [
        " ".join(unicodedata.normalize("NFC", cell).replace("\0", "").split()) for cell in cells
    ]
    taken, seen, names = set(given), Counter[str](), []
    for j, name in enumerate(given, 1):
        seen[name] += 1
        if not name or seen[name] > 1:
            stem = name or f"column_{j}"
            candidates = (f"{stem}.{i}" if i else stem for i in count())
            name = next(candidate for candidate in candidates if candidate not in taken)
            taken.add(name)
        names.append(name)
    return tuple(names)
