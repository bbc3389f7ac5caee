"""A file for a saved model, read as the model's training data was."""

import warnings
from argparse import Namespace
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import pandas as pd
import polars as pl

from bayesnb.cli.columns import columns_named, positions_among, refuse_lists
from bayesnb.cli.conventions import match_percent_scale
from bayesnb.cli.matching import better_separator, find_header, match_columns
from bayesnb.cli.needed_columns import needed_columns
from bayesnb.cli.paths import open_data
from bayesnb.data.errors import show
from bayesnb.files.delimited import EncodingError
from bayesnb.files.reader import DataFile
from bayesnb.files.reading import Reading
from bayesnb.files.rows import ROW
from bayesnb.model.stack import Predictor
from bayesnb.printing.words import count
from bayesnb.uncertainty.unfamiliar import UnseenLevelWarning


@dataclass
class _UnseenCells:
    """The cells of one column that hold no level of the model's."""

    first_value: object
    first_row: int
    n: int = 0


class PredictionFile:
    """DATA's columns under the model's names, and in the types that they had in training.

    `keep` names other columns to find. Only `predict` and `explain` answer every row, so for other
    commands, empty rows and footers are dropped as in training.
    """

    def __init__(self, args: Namespace, fitted: Predictor, keep: Sequence[str]) -> None:
        self._plan = plan = fitted.plan
        self._reading = reading = plan.reading or Reading()
        needed = needed_columns(fitted, to_learn=args.command == "update")
        self._levels = {n: each.levels for n, each in needed.items() if each.levels is not None}
        self.file = file = self._open(args, fitted.classes.tolist())
        expected = {name: each.expected for name, each in needed.items()}
        find_header(file, plan, expected)
        self.kept = columns_named(file, list(keep))
        #: For each of the model's columns, the file's.
        self._sources = match_columns(file, plan, list(needed), self.kept, fitted.classes.tolist())
        self.types = file.infer_types(
            {source: expected[name] for name, source in self._sources.items()},
            trained={source: reading.column(name) for name, source in self._sources.items()},
            trained_separator=reading.separator,
        )
        for name, source in self._sources.items():
            self.types[source] = match_percent_scale(
                file, source, self.types[source], needed[name].member, name
            )
        self._unseen: dict[Hashable, _UnseenCells] = {}
        self._first_empty_row: int | None = None

    @classmethod
    def of(cls, args: Namespace, fitted: Predictor, keep: Sequence[str] = ()) -> PredictionFile:
        try:
            data = cls(args, fitted, keep)
        except EncodingError as error:
            if (trained := (fitted.plan.reading or Reading()).encoding) in ("utf-8", args.encoding):
                raise
            raise ValueError(f"{error} The training file had --encoding {trained}.") from None
        # Unseen levels are counted here, over the whole file and with their rows.
        warnings.simplefilter("ignore", UnseenLevelWarning)
        data.file.warn_of_unused_markers(data.types, args.missing)
        return data

    def _open(self, args: Namespace, classes: list[object]) -> DataFile:
        """DATA, with the training file's missing-value markers besides any that are given now."""
        file = open_data(args, keep_all_rows=args.command in ("predict", "explain"))
        if not args.separator and (separator := better_separator(file, self._plan)):
            options = replace(file.options, separator=separator)
            file = DataFile(file.path, options, keep_all_rows=file.keep_all_rows)
        remembered = [marker for marker in self._reading.missing if marker not in args.not_missing]
        options = replace(
            file.options,
            missing=[*remembered, *args.missing],
            not_missing=[*self._reading.not_missing, *args.not_missing],
        )
        # A model fitted in Python may have a level such as "NA", which must not become missing.
        known = [*self._levels.values(), classes if args.command == "update" else ()]
        words = {v.strip() for vs in known for v in vs if isinstance(v, str)}
        real = sorted(words.intersection(options.missing_markers()) - {""})
        file.options = replace(options, not_missing=[*options.not_missing, *real])
        return file

    def features(self, raw: pl.DataFrame) -> pd.DataFrame:
        """A raw batch as the model's X. Its empty rows and unseen levels are noted for later."""
        batch = self.file.parse(raw, self.types)
        refuse_lists(batch, "The model needs one value in each cell.")
        columns = {name: batch[source] for name, source in self._sources.items()}
        if columns and self._first_empty_row is None:
            empty = batch.filter(pl.all_horizontal(pl.exclude(ROW).is_null()))
            self._first_empty_row = next(iter(empty[ROW]), None)
        for name, levels in self._levels.items():
            # The reader strips cells, but a model fitted in Python may have a level " Male".
            padded = {
                v.strip(): v for v in levels if isinstance(v, str) and v.strip() not in levels
            }
            if padded and columns[name].dtype == pl.String:
                columns[name] = columns[name].replace(padded)
            self._count_unseen(name, columns[name], batch[ROW])
        # The row numbers keep a table from having no columns, if the model uses none.
        X = pl.DataFrame([*columns.values(), batch[ROW]]).to_pandas()
        X.columns = [*columns, ROW]
        return X if self._plan.named else X.reindex(columns=self._plan.names)

    def _count_unseen(self, name: Hashable, cells: pl.Series, rows: pl.Series) -> None:
        values = cells.drop_nulls().unique()
        if values.dtype.is_float():
            values = values.drop_nans()
        if set(self._levels[name]).issuperset(values):
            return
        is_unseen = positions_among(self._levels[name], values) == len(self._levels[name])
        positions = cells.is_in(values.filter(is_unseen).implode()).arg_true()
        if len(positions):
            first = _UnseenCells(cells[positions[0]], rows[positions[0]])
            self._unseen.setdefault(name, first).n += len(positions)

    def warn_of_empty_and_unseen(self) -> None:
        if self._first_empty_row is not None:
            warnings.warn(
                f"Rows with no value for the model, such as row {self._first_empty_row}, get a "
                "prediction too. If they are only spacers, delete them.",
                stacklevel=2,
            )
        for name, unseen in self._unseen.items():
            warnings.warn(
                f"Column {show(name)} has {count(unseen.n, 'value')} never seen in training, such "
                f"as {show(unseen.first_value)} in row {unseen.first_row}. Such values count as "
                f"missing. Its levels are {show(list(self._levels[name]))}.",
                stacklevel=2,
            )
