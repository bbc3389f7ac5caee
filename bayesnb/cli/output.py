"""Writing batches of predictions as CSV or JSON."""

import codecs
import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path

import polars as pl

from bayesnb.data.atomic import replacing

_OTHER_FORMATS = (
    *(".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".parquet", ".feather", ".arrow", ".pkl"),
    *(".html", ".xml", ".pdf", ".jsonl", ".gz", ".bz2", ".xz", ".zst", ".zip"),
)


def check_suffix(output: str | None, as_json: bool) -> None:
    """Refuse a file name that promises another format than the one to be written."""
    wrong = (".csv", ".tsv") if as_json else (".json",)
    if Path(output or "").suffix.lower() in (*wrong, *_OTHER_FORMATS):
        right = ".json" if as_json else ".csv, which Excel opens"
        raise ValueError(
            f"Cannot write {output}: predictions are CSV, or JSON with --json. End the name in "
            f"{right}."
        )


def write_tables(
    tables: Iterable[pl.DataFrame], output: str | None, encoding: str, as_json: bool
) -> None:
    """Write the tables as one, to the file `output` or else to standard output."""
    encoder = codecs.getincrementalencoder(encoding)()
    separator = "\t" if output and output.lower().endswith(".tsv") else ","
    texts = _as_json(tables) if as_json else _as_csv(tables, separator)
    with replacing(output) if output else nullcontext(sys.stdout.buffer) as sink:
        for text in texts:
            sink.write(encoder.encode(text))


def _csv_writable(cells: pl.Series) -> pl.Series:
    """A Parquet column as text, if CSV cannot hold its type. Bytes are in hexadecimal."""
    if cells.dtype == pl.Binary:
        return cells.bin.encode("hex")
    if cells.dtype == pl.Duration or cells.dtype.is_nested():
        texts = [value if value is None else str(value) for value in cells.to_list()]
        return pl.Series(cells.name, texts, pl.String)
    return cells


def _escape_formulas(texts: pl.Series) -> pl.Series:
    """A spreadsheet runs a cell that begins with =, +, - or @, unless an apostrophe precedes it."""
    like_formula = texts.str.contains(r"^\s*[=+\-@]")
    if not like_formula.any():
        return texts
    harmless = texts.str.contains(r"^[-+|\s]*$|^\s*[-+][\d.,]+([eE][-+]?\d+)?\s*$")
    return (
        ("'" + texts).zip_with((like_formula & ~harmless).fill_null(False), texts).alias(texts.name)
    )


def _as_csv(tables: Iterable[pl.DataFrame], separator: str) -> Iterator[str]:
    for number, table in enumerate(tables):
        columns = map(_csv_writable, table)
        table = pl.DataFrame([_escape_formulas(c) if c.dtype == pl.String else c for c in columns])
        table.columns = _escape_formulas(pl.Series(table.columns)).to_list()
        yield table.write_csv(include_header=number == 0, separator=separator)


def _as_json(tables: Iterable[pl.DataFrame]) -> Iterator[str]:
    for number, table in enumerate(tables):
        table = table.with_columns(pl.col(pl.Binary).bin.encode("hex"))
        opening = "[\n" if number == 0 else ",\n"
        yield opening + table.write_ndjson().rstrip().replace("\n", ",\n")
    yield "\n]\n"
