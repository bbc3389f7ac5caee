"""From the arguments to a model and its labelled rows."""

import re
import warnings
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import polars as pl

import bayesnb as bnb
from bayesnb.checks import MAX_CLASSES
from bayesnb.cli import terminal
from bayesnb.cli.expressions import read_family, read_sampler, read_value
from bayesnb.cli.paths import columns_named, model_function, open_data
from bayesnb.data.errors import CellError, show
from bayesnb.families.base import Family
from bayesnb.files.column_type import ColumnType
from bayesnb.files.footer import SUBTOTAL, TOTAL
from bayesnb.files.formats import LEADING_ZERO
from bayesnb.files.reader import DataFile
from bayesnb.files.rows import ROW
from bayesnb.files.scan import Expected
from bayesnb.model.choosing import ROW_NUMBERS


class Labelled(NamedTuple):
    X: Any
    y: Any
    rows: pl.Series


@contextmanager
def numbered_by(rows: pl.Series) -> Iterator[None]:
    """Have an error name the row that a spreadsheet shows, not a position counted from 0."""
    try:
        yield
    except CellError as error:
        raise CellError(error.column, error.value, rows[error.row], error.reason) from None


def refuse_lists(batch: pl.DataFrame, cure: str) -> None:
    for name, dtype in batch.schema.items():
        if dtype.is_nested():
            raise ValueError(f"Column {show(name)} holds lists. {cure}")


def kind_for(family: Family[Any] | str | None) -> Expected | None:
    """How to read a column whose family is known."""
    if family is None:
        return None
    if isinstance(family, str) or family.reads == "text":
        return "text"
    return "categories" if family.reads == "levels" else "number_or_date"


class TrainingFile:
    """DATA, split into features and a target, and the unfitted `model` of the options."""

    def __init__(self, args: Namespace) -> None:
        self.args = args
        self.file: DataFile = open_data(args)
        self.target = self._find_target()
        declared, others = self._declared()
        family_of = {name: family for names, family in declared.items() for name in names}
        names = [name for name in self.file.names if name != self.target]
        kinds = {name: kind_for(family_of.get(name, others)) for name in names}
        self._dropped = {name for name in names if family_of.get(name, others) == "drop"}
        self._refuse_second_target()
        # Nothing in a dropped column is a reason to refuse the file.
        used = {name: kind for name, kind in kinds.items() if name not in self._dropped}
        self.types = self.file.infer_types(used | {self.target: "text"})
        self.types |= dict.fromkeys(self._dropped, ColumnType())
        self.file.warn_of_unused_markers(self.types, self.file.options.missing)
        self.columns = [name for name in names if name in self.types]
        if not self.columns:
            raise ValueError(
                f"{self.file.path.name} has only the column {show(self.target)}, so there is "
                "nothing to predict it from. If its cells are run together, give --separator."
            )
        if others is not None and (rest := tuple(n for n in self.columns if n not in family_of)):
            declared[rest] = others
        elif self.columns[0] not in family_of and self.columns[1:] and self._has_row_names():
            declared[self.columns[0],] = ROW_NUMBERS
        self._labels = self._read_labels()
        self.model = bnb.NaiveBayes(
            {key[0] if len(key) == 1 else key: family for key, family in declared.items()} or None,
            class_prior=args.class_prior and read_value(args.class_prior, "--class-prior"),
            method=args.method,
            engine=args.engine,
            sampler=read_sampler(args.sampler),
            calibrate=args.calibrate,
            random_state=args.seed,
        )

    def note(self, text: str) -> None:
        if not self.args.quiet:
            terminal.note(text)

    def _find_target(self) -> str:
        file = self.file
        if not file.has_header:
            self.note(
                f"{file.path.name} has no header, so its columns are column_1, column_2 and so "
                "on. If it has one, give --header-row 1."
            )
        if self.args.target is not None:
            return file.find_columns([self.args.target])[0]
        # A separator at the end of every line makes a last column that is none.
        first = next(file.raw_batches()) if file.unnamed else None
        for name in reversed(file.names):
            if first is None or name not in file.unnamed:
                break
            if not file.has_header and (first[name].str.strip_chars() != "").any():
                break
        self.note(f"Predicting {show(name)}, the last column. Choose another with --target.")
        return name

    def _refuse_second_target(self) -> None:
        """A column headed like the target may be a copy of it, which would give the label away."""
        headings = dict(zip(self.file.names, self.file.header, strict=False))
        heading = headings.get(self.target)
        alike = [n for n in headings if headings[n] == heading and n not in self._dropped]
        if heading and len(alike) > 1:
            one, two = (self.file.names.index(name) + 1 for name in alike[:2])
            other = next(name for name in alike if name != self.target)
            raise ValueError(
                f"Columns {one} and {two} are both headed {show(heading)}, like the target. Rename "
                f"one, or leave it out with {self.file.options.hint('drop', other)}."
            )

    def _declared(self) -> tuple[dict[tuple[str, ...], Any], Any]:
        """The families of named columns, and the family of all the others, if one is given."""
        stated = [*map(read_family, self.args.family), *((text, "drop") for text in self.args.drop)]
        if self.args.model:
            stated.append((None, bnb.Custom(model_function(self.args.model))))
        general = [family for text, family in stated if text is None]
        if len(general) > 1:
            raise ValueError("Only one --family or --model can be without columns.")
        declared = {}
        for text, family in stated:
            if text is not None:
                names = tuple(columns_named(self.file, [text]))
                if self.target in names:
                    raise ValueError(
                        f"{show(self.target)} is the target, so it cannot be dropped or given a "
                        "family. Choose the target with --target."
                    )
                declared[names] = family
        return declared, general[0] if general else None

    def _has_row_names(self) -> bool:
        """Whether the first column is the unnamed one in which R and pandas number the rows."""
        name, file = self.file.names[0], self.file
        if not (name == self.columns[0] and file.has_header and name in file.unnamed):
            return False
        numbers = file.parse(next(file.raw_batches()), {name: self.types[name]})[name].drop_nulls()
        is_whole = numbers.dtype.is_integer() and not self.types[name].unit
        return is_whole and not numbers.is_duplicated().any()

    def _read_labels(self) -> dict[Any, Any] | None:
        """Check the target. If its texts stand for whole numbers, give the number of each."""
        labels: set[Any] = set()
        totals: dict[str, int] = {}
        unlabelled = labelled = 0
        for cells in terminal.counting_rows(self.file.raw_batches(), "Labels", self.args.quiet):
            y = self.file.parse(cells, {self.target: self.types[self.target]})[self.target]
            y = y.fill_nan(None) if y.dtype.is_float() else y
            if y.null_count() and not self.args.skip_unlabelled:
                raise ValueError(self._no_label(cells.filter(y.is_null())))
            if y.dtype == pl.String:
                for i in (y.str.contains(f"{SUBTOTAL}|{TOTAL}") & y.is_first_distinct()).arg_true():
                    totals.setdefault(y[i], cells[ROW][i])
            unlabelled, labelled = unlabelled + y.null_count(), labelled + y.count()
            if len(labels) <= MAX_CLASSES:
                labels.update(y.drop_nulls().unique())
        for label, row in totals.items():
            self._check_total(label, row, labels)
        if unlabelled:
            warnings.warn(f"{unlabelled:,} row(s) without a label are left out.", stacklevel=2)
        texts = pl.Series(sorted(map(str, labels)), dtype=pl.String)
        numbers = texts.cast(pl.Float64, strict=False)
        fractional = (numbers % 1 != 0).any() and not numbers.null_count()
        if len(labels) < 2 or (len(labels) > 20 and (fractional or 2 * len(labels) > labelled)):
            raise ValueError(
                f"The target {show(self.target)} has {len(labels):,} distinct value(s) in "
                f"{labelled:,} rows, but it must hold classes: two or more, which recur. Choose "
                "another column with --target."
            )
        if fractional or numbers.null_count() or not isinstance(next(iter(labels)), str):
            return None
        whole = {text: int(number) for text, number in zip(texts, numbers, strict=True)}
        # "01" and "1.0" come out as they went in, unless one class is both "1" and "1.0".
        as_written = all(text == str(number) for text, number in whole.items())
        two_ways = len(set(whole.values())) < len(whole) and (numbers.abs() < 2**53).all()
        has_codes = texts.str.contains(LEADING_ZERO).any()
        return whole if as_written or (two_ways and not has_codes) else None

    def _check_total(self, label: str, row: int, labels: set[Any]) -> None:
        """Refuse a label that names a sum. A bare "Total" may be a class, as a brand is."""
        where, group = f"Row {row} has the label {show(label)}", re.sub(TOTAL, "", label)
        skip = f"{self.file.options.hint('missing', label)} --skip-unlabelled"
        cure = f"delete such rows, or give {skip}."
        if re.match(SUBTOTAL, label) or group in labels:
            raise ValueError(f"{where}, so it sums up other rows: {cure}")
        if not group:
            warnings.warn(f"{where}, read as a class. If it is a sum, {cure}", stacklevel=2)

    def _no_label(self, cells: pl.DataFrame) -> str:
        text = str(cells[self.target][0] or "").strip()
        message = (
            f"Row {cells[ROW][0]} has no label in the target {show(self.target)}. Fill it in, or "
            "leave such rows out with --skip-unlabelled."
        )
        keep = self.file.options.hint("not_missing", text)
        return f"{message} If {show(text)} is a class, give {keep}." if text else message

    def batches(self, doing: str) -> Iterator[pl.DataFrame]:
        """The labelled rows, typed, a few at a time."""
        for cells in terminal.counting_rows(self.file.raw_batches(), doing, self.args.quiet):
            batch = self.file.parse(cells, self.types)
            refuse_lists(batch.drop(self._dropped), "Leave it out with --drop.")
            if self.args.skip_unlabelled:
                y = batch[self.target]
                batch = batch.filter(y.is_not_nan() if y.dtype.is_float() else y.is_not_null())
            if len(batch):
                yield batch

    def split(self, batch: pl.DataFrame) -> Labelled:
        y = batch[self.target]
        if self._labels is not None:
            y = y.replace_strict(self._labels, return_dtype=pl.Int64)
        return Labelled(batch[self.columns].to_pandas(), y.to_pandas(), batch[ROW])

    def whole(self) -> Labelled:
        return self.split(pl.concat(self.batches("Reading")))
