"""Totals, averages and notes at the end of a table."""

import math
import re
from collections import deque
from collections.abc import Iterable
from functools import cache
from itertools import islice
from typing import NamedTuple

import polars as pl

from bayesnb.files.formats import PARSERS
from bayesnb.files.options import DECIMAL_MARKS
from bayesnb.files.rows import ROW, empty_rows, without_rows

_MAX_FOOTER_ROWS = 20
#: Among fewer rows, one can be the sum of the others by chance.
_MIN_SUMMED_ROWS = 5
_SUMMARY = re.compile(
    r"(?i)((grand |sub-?|overall )?totals?|sum|average|avg|mean|median|count|min(imum)?|max(imum)?"
    r"|s\.?d|std?\.? ?(dev)?|standard deviation|variance|summe|gesamt|mittelwert|moyenne|promedio"
    r"|합\s?계|총\s?계|총합계?|소\s?계|평\s?균|표준\s?편차|合計|合计|总计|平均)"
    r"\.?\s*([:(\[=].*|\s\d.*|\s(of|for|all)\b.*)?"
    r"|.*\b(totals?|average|mean)\b.*|.*(합계|평균)|\(\d+ rows?( affected)?\)"
)

#: Names of rows that sum up a group of rows, amid a table.
SUBTOTAL = r"(?i)^(sub-?\s?total|소\s?계|小計|小计)"
#: The word for a total, on its own or after a group's name, as in Excel's "North Total".
TOTAL = r"(^|\s)(?i:total|합\s?계|총\s?계|요약|合計|合计|集計|汇总)$"
#: Ends a table that was copied from Markdown.
CODE_FENCE = "```"


class FooterRow(NamedTuple):
    """`label` is the row's only word, found in `column`. If not `certain`, it may be data."""

    number: int
    column: str
    label: str
    certain: bool


def find_footer(batch: pl.DataFrame) -> list[FooterRow]:
    """The summaries and notes at the end of a file's last batch, from the top down."""
    batch = without_rows(batch, empty_rows(batch))
    labels: deque[tuple[int, str, str]] = deque()
    for position in reversed(range(max(1, len(batch) - _MAX_FOOTER_ROWS), len(batch))):
        if (found := _label_of(batch, position)) is None:
            break
        labels.appendleft((position, *found))
    footer: list[FooterRow] = []
    certain = False
    numbers_in = cache(lambda column: _as_numbers(batch[column]))
    for position, column, label in labels:
        if _is_sum(map(numbers_in, batch.columns[:-1]), position):
            certain = True
        elif _SUMMARY.fullmatch(label) or _is_note(batch, position, label):
            certain = certain or _is_unlike_data(batch, position, column)
        elif not (certain and _has_few_levels(batch[column][: position - len(footer)])):
            # A data row with a name of its own, so nothing above it is a footer either.
            certain = False
            footer.clear()
            continue
        footer.append(FooterRow(batch[ROW][position], column, label, certain))
    return footer


def _label_of(batch: pl.DataFrame, position: int) -> tuple[str, str] | None:
    """The column and text of a row's only word, unless that is a level which other rows have."""
    pairs = zip(batch.columns[:-1], batch.row(position), strict=False)
    words = ((column, cell.strip()) for column, cell in pairs if cell and _is_word(cell.strip()))
    found = list(islice(words, 2))
    if len(found) != 1:
        return None
    column, word = found[0]
    return found[0] if (batch[column].str.strip_chars() == word).sum() == 1 else None


def _is_note(batch: pl.DataFrame, position: int, text: str) -> bool:
    """Whether a row is a few words on their own, or the fence that ends a table in Markdown."""
    cells = batch.row(position)[:-1]
    is_alone = sum(bool(cell and cell.strip()) for cell in cells) == 1 and len(cells) > 1
    is_apart = len(cells) > 2 or _follows_gap(batch, position)
    return text == CODE_FENCE or (is_alone and is_apart and " " in text)


def _follows_gap(batch: pl.DataFrame, position: int) -> bool:
    return bool(batch[ROW][position] > batch[ROW][position - 1] + 1)


def _has_few_levels(cells: pl.Series) -> bool:
    return 8 * cells.n_unique() <= len(cells)


def _is_word(cell: str) -> bool:
    if cell.startswith("#"):  # an error, such as the average of a column of text
        return False
    if _SUMMARY.fullmatch(cell) or cell == CODE_FENCE:
        return True
    if not any(map(str.isalpha, cell)):
        return False
    return not any(map(str.isdigit, cell)) or _as_numbers(pl.Series([cell]))[0] is None


def _as_numbers(cells: pl.Series) -> pl.Series:
    cells = cells.str.strip_chars()
    return max((PARSERS[mark](cells) for mark in DECIMAL_MARKS), key=pl.Series.count)


def _is_sum(columns: Iterable[pl.Series], position: int) -> bool:
    """Whether every number in a row is the sum of those above. Finds totals in any language."""
    has_sum = False
    for numbers in columns:
        if (number := numbers[position]) is not None:
            above = numbers[:position]
            if not math.isclose(number, above.sum()):
                return False
            if (above != 0).sum() >= _MIN_SUMMED_ROWS and number not in above:
                has_sum = True
    return has_sum


def _is_unlike_data(batch: pl.DataFrame, position: int, label_column: str) -> bool:
    """Whether anything besides its label sets a row apart from those above it."""
    if _follows_gap(batch, position) or batch[label_column][position] == CODE_FENCE:
        return True
    for column in batch.columns[:-1]:
        cells = batch[column][: position + 1].str.strip_chars().replace("", None)
        above, numbers = cells[:-1], _as_numbers(cells)
        if column == label_column:
            has_number = re.search(r"[:(=].*\d", cells[-1])  # as in "Total (n=200)"
            if has_number or _has_few_levels(above) or 2 * numbers.count() > above.count():
                return True
        elif cells[-1] is None:
            if 2 * above.count() > len(above):
                return True
        elif numbers[-1] is not None and _is_sum_or_mean(numbers[-1], numbers[:-1].drop_nulls()):
            return True
    return False


def _is_sum_or_mean(number: float, above: pl.Series) -> bool:
    """Whether a number is the sum or the mean of those above, and not merely one more of them."""
    if len(above) < 2 or (above == number).any():
        return False
    total = float(above.sum())
    return any(abs(number - value) <= 0.01 * abs(value) for value in (total, total / len(above)))
