"""`bayesnb predict`: one row out for each row in, a batch at a time."""

import codecs
import sys
import warnings
from argparse import Namespace
from collections.abc import Hashable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import bayesnb as bnb
from bayesnb.cli import terminal
from bayesnb.cli.conventions import on_trained_scale
from bayesnb.cli.matching import better_separator, find_header, match_columns
from bayesnb.cli.paths import check_output, columns_named, model_function, open_data
from bayesnb.cli.training import kind_for, numbered_by, refuse_lists
from bayesnb.data.atomic import replacing
from bayesnb.data.errors import show
from bayesnb.data.inputs import as_table
from bayesnb.data.levels import Levels
from bayesnb.files.delimited import EncodingError
from bayesnb.files.reader import DataFile
from bayesnb.files.reading import Reading
from bayesnb.files.rows import ROW
from bayesnb.files.scan import Expected
from bayesnb.model.fitted import Fitted
from bayesnb.model.plan import Plan
from bayesnb.storage.values import MissingFunctionError

#: Probabilities in one batch of output.
_OUTPUT_CELLS = 2**19

_OTHER_FORMATS = (
    *(".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".parquet", ".feather", ".arrow", ".pkl"),
    *(".html", ".xml", ".pdf", ".jsonl", ".gz", ".bz2", ".xz", ".zst", ".zip"),
)


def run(args: Namespace) -> None:
    output = None if args.output == "-" else args.output
    check_output(output, args.saved, args.data, args.model)
    _check_format(output, args.json)
    model = _load(args.saved, args.model)
    if args.set and model.fitted_.set_scores is None:
        raise ValueError("--set needs a model that learned a calibration. Fit it with --calibrate.")
    reading = model.fitted_.plan.reading or Reading()
    try:
        file = _open(args, model.fitted_.plan)
        reader = _Reader(file, model.fitted_, args.keep)
    except EncodingError as error:
        if reading.encoding in ("utf-8", args.encoding):
            raise
        raise ValueError(f"{error} The training file had --encoding {reading.encoding}.") from None
    kept = reader.kept
    # The reader counts these over the whole file, and knows their rows.
    warnings.simplefilter("ignore", bnb.UnseenLevelWarning)
    file.warn_of_unused_markers(reader.types, args.missing)
    step = _OUTPUT_CELLS // len(model.classes_) + 1
    batches = (part for cells in file.raw_batches() for part in cells.iter_slices(step))
    tables = (
        _predictions(model, reader.features(cells), cells[[*kept, ROW]], args)
        for cells in terminal.counting_rows(batches, "Predicting", args.quiet)
    )
    encoder = codecs.getincrementalencoder(args.output_encoding)()
    separator = "\t" if output and output.lower().endswith(".tsv") else ","
    with replacing(output) if output else nullcontext(sys.stdout.buffer) as sink:
        for text in _as_json(tables) if args.json else _as_csv(tables, separator):
            sink.write(encoder.encode(text))
    reader.warn()


def _check_format(output: str | None, as_json: bool) -> None:
    """Refuse a name that promises a format which the file would not have."""
    suffix = Path(output or "").suffix.lower()
    if suffix in (*_OTHER_FORMATS, *((".csv", ".tsv") if as_json else (".json",))):
        raise ValueError(
            f"Cannot write {output}: predictions are CSV, or JSON with --json. End the name in "
            + (".json." if as_json else ".csv, which Excel opens.")
        )


def _open(args: Namespace, plan: Plan) -> DataFile:
    """DATA, with the training file's markers of missing cells besides any that are given now."""
    file, reading = open_data(args, keep_all_rows=True), plan.reading or Reading()
    if not args.separator and (separator := better_separator(file, plan)):
        file = DataFile(file.path, replace(file.options, separator=separator), keep_all_rows=True)
    missing = [marker for marker in reading.missing if marker not in args.not_missing]
    file.options = replace(
        file.options,
        missing=[*missing, *args.missing],
        not_missing=[*reading.not_missing, *args.not_missing],
    )
    return file


def _load(saved: str, model_file: str | None) -> Any:
    try:
        return bnb.load(saved, functions=[model_function(model_file)] if model_file else [])
    except MissingFunctionError as error:
        raise ValueError(f"{error} Here, name its Python file with --model.") from None


class _Reader:
    """A file's columns under the model's names, and in the types that they had in training."""

    def __init__(self, file: DataFile, fitted: Fitted, keep: list[str]) -> None:
        self.file, self.plan = file, fitted.plan
        families = {name: block.family for block in fitted.blocks for name in block.columns}
        self.levels: dict[Hashable, tuple[Any, ...]] = {}
        for group, statistics in zip(self.plan.groups, fitted.training.statistics, strict=True):
            if (seen := group.family.seen_levels(statistics)) is not None:
                pairs = zip(group.columns, seen.levels.by_column, strict=True)
                self.levels |= {name: levels for name, levels in pairs if name in families}
        # A model from Python may have levels such as "NA" or " Male", which files do not give.
        words = {v.strip() for vs in self.levels.values() for v in vs if isinstance(v, str)}
        real = sorted(words.intersection(file.options.missing_markers()) - {""})
        file.options = replace(file.options, not_missing=(*file.options.not_missing, *real))
        kinds = {name: self._kind(name, family) for name, family in families.items()}
        find_header(file, self.plan, kinds)
        self.kept = columns_named(file, keep)
        classes = fitted.classes.tolist()
        self.sources = match_columns(file, self.plan, list(families), self.kept, classes)
        reading = self.plan.reading or Reading()
        self.types = file.infer_types(
            {source: kinds[name] for name, source in self.sources.items()},
            {source: reading.column(name) for name, source in self.sources.items()},
            reading.separator,
        )
        for name, source in self.sources.items():
            self.types[source] = on_trained_scale(file, source, self.types[source], fitted, name)
        self.unseen: dict[Hashable, tuple[int, Any, int]] = {}
        self.first_empty_row: int | None = None

    def _kind(self, name: Hashable, family: Any) -> Expected:
        if name in self.plan.dates:
            return "date"
        if name not in self.levels:
            return "text" if kind_for(family) == "text" else "number"
        if any(isinstance(level, str) for level in self.levels[name]):
            return "text"
        return "number" if set(self.levels[name]) == {0, 1} else "number_or_text"

    def features(self, cells: pl.DataFrame) -> Any:
        typed = self.file.parse(cells, self.types)
        refuse_lists(typed, "The model needs one value in each cell.")
        columns = {name: typed[source] for name, source in self.sources.items()}
        if columns and self.first_empty_row is None:
            empty = typed.filter(pl.all_horizontal(pl.exclude(ROW).is_null()))
            self.first_empty_row = next(iter(empty[ROW]), None)
        for name, levels in self.levels.items():
            padded = {
                v.strip(): v for v in levels if isinstance(v, str) and v.strip() not in levels
            }
            if padded and columns[name].dtype == pl.String:
                columns[name] = columns[name].replace(padded)
            self._count_unseen(name, columns[name], typed[ROW])
        # The row numbers keep a table from having no columns, if the model uses none.
        X = pl.DataFrame([*columns.values(), typed[ROW]]).to_pandas()
        X.columns = [*columns, ROW]
        return X if self.plan.named else X.reindex(columns=self.plan.names)

    def _count_unseen(self, name: Hashable, cells: pl.Series, rows: pl.Series) -> None:
        values, levels = cells.drop_nulls().unique(), Levels((self.levels[name],))
        values = values.drop_nans() if values.dtype.is_float() else values
        if set(self.levels[name]).issuperset(values):
            return
        entries = levels.find(as_table(values.to_frame().to_pandas()))[:, 0]
        where = cells.is_in(values.filter(entries == len(levels)).implode()).arg_true()
        if len(where):
            count, value, row = self.unseen.get(name, (0, cells[where[0]], rows[where[0]]))
            self.unseen[name] = count + len(where), value, row

    def warn(self) -> None:
        if self.first_empty_row is not None:
            warnings.warn(
                f"Rows with no value for the model, such as row {self.first_empty_row}, get a "
                "prediction too. If they are only spacers, delete them.",
                stacklevel=2,
            )
        for name, (count, value, row) in self.unseen.items():
            warnings.warn(
                f"Column {show(name)} has {count:,} value(s) never seen in training, such as "
                f"{show(value)} in row {row}. They count as missing. Its levels are "
                f"{show(list(self.levels[name]))}.",
                stacklevel=2,
            )


def _predictions(model: Any, X: Any, kept: pl.DataFrame, args: Namespace) -> pl.DataFrame:
    labels = model.classes_.tolist()
    with numbered_by(kept[ROW]):
        proba = model.predict_proba(X)
        columns = {"prediction": pl.Series(labels).gather(proba.argmax(axis=1))}
        columns |= {f"p_{label}": pl.Series(proba[:, k]) for k, label in enumerate(labels)}
        if args.interval:
            seed = args.seed if args.seed is not None else model.fitted_.settings.seed or 0
            bounds = model.predict_interval(X, args.interval, random_state=seed)
            for k, label in enumerate(labels):
                columns[f"lower_{label}"] = pl.Series(bounds[:, k, 0])
                columns[f"upper_{label}"] = pl.Series(bounds[:, k, 1])
        if args.set:
            inside = model.predict_set(X, args.set, by_class=args.by_class)
            distinct, which = np.unique(inside, axis=0, return_inverse=True)
            sets = [model.classes_[members].tolist() for members in distinct]
            spelt = sets if args.json else ["|".join(map(str, members)) for members in sets]
            columns["set"] = pl.Series(spelt).gather(which.ravel())
    copies = {f"input_{n}" if n in columns else n: kept[n] for n in kept.columns[:-1]}
    return pl.DataFrame(copies | columns)


def _writable(cells: pl.Series) -> pl.Series:
    """A Parquet column as text, if CSV has no spelling for its type. Bytes are in hexadecimal."""
    if cells.dtype == pl.Binary:
        return cells.bin.encode("hex")
    if cells.dtype == pl.Duration or cells.dtype.is_nested():
        texts = [value if value is None else str(value) for value in cells.to_list()]
        return pl.Series(cells.name, texts, pl.String)
    return cells


def _inert(texts: pl.Series) -> pl.Series:
    """A spreadsheet runs a cell that begins with =, +, - or @, unless an apostrophe precedes it."""
    starts = texts.str.contains(r"^\s*[=+\-@]")
    if not starts.any():
        return texts
    harmless = texts.str.contains(r"^[-+|\s]*$|^\s*[-+][\d.,]+([eE][-+]?\d+)?\s*$")
    return ("'" + texts).zip_with((starts & ~harmless).fill_null(False), texts).alias(texts.name)


def _as_csv(tables: Iterable[pl.DataFrame], separator: str) -> Iterator[str]:
    for number, table in enumerate(tables):
        columns = map(_writable, table)
        table = pl.DataFrame([_inert(c) if c.dtype == pl.String else c for c in columns])
        table.columns = _inert(pl.Series(table.columns)).to_list()
        yield table.write_csv(include_header=not number, separator=separator)


def _as_json(tables: Iterable[pl.DataFrame]) -> Iterator[str]:
    for number, table in enumerate(tables):
        table = table.with_columns(pl.col(pl.Binary).bin.encode("hex"))
        yield (",\n" if number else "[\n") + table.write_ndjson().rstrip().replace("\n", ",\n")
    yield "\n]\n"
