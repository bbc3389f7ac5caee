"""From the arguments to an unfitted model and its labelled rows."""

from argparse import Namespace
from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd
import polars as pl

import bayesnb as bnb
from bayesnb.cli import target, terminal
from bayesnb.cli.columns import columns_named, expected_type, refuse_lists
from bayesnb.cli.expressions import parse_family, parse_sampler, parse_value
from bayesnb.cli.parents import declared_parents
from bayesnb.cli.paths import load_model_function, open_data
from bayesnb.data.errors import show
from bayesnb.estimators.estimator import Estimator
from bayesnb.families.base import Family
from bayesnb.files.column_type import ColumnType
from bayesnb.files.rows import ROW
from bayesnb.model.declarations import members_of
from bayesnb.model.identifiers import ROW_NUMBERS
from bayesnb.stacking.eligibility import is_stackable

#: A family, or the reason for leaving a column out, such as "drop".
type _Declared = Family[Any] | str


class TrainingRows(NamedTuple):
    X: pd.DataFrame
    y: pd.Series
    row_numbers: pl.Series


def _check_textbook(args: Namespace) -> None:
    """Refuse options that need --textbook and lack it, or that would change its figures."""
    if not args.textbook:
        for option, value in ("--alpha", args.alpha), ("--ddof", args.ddof):
            if value is not None:
                raise ValueError(f"{option} is an option of --textbook. Add that, or leave it out.")
        return
    if args.method == "mle" and args.alpha:
        conflict = "--method mle would ignore --alpha"
    elif args.method not in ("map", "mle"):
        conflict = f"--method {args.method} averages over the parameters"
    elif args.calibrate is not False:
        conflict = "--calibrate tempers the probabilities"
    elif args.model:
        conflict = "--model replaces them by a PyMC function"
    elif args.parent:
        conflict = "--parent makes columns depend on each other"
    else:
        return
    raise ValueError(
        f"--textbook uses the estimates that are worked by hand, but {conflict}. Leave out one of "
        "the two."
    )


def _unlabelled(args: Namespace) -> str | float:
    if args.learn_unlabelled is None:
        return "skip" if args.skip_unlabelled else "error"
    if args.skip_unlabelled:
        raise ValueError("Give --skip-unlabelled or --learn-unlabelled, and not both.")
    return args.learn_unlabelled  # type: ignore[no-any-return]


def _model(args: Namespace, features: Any, parents: dict[str, str]) -> Estimator:
    options = {
        "features": features,
        "method": args.method,
        "engine": args.engine,
        "sampler": parse_sampler(args.sampler),
        "calibrate": args.calibrate,
        "random_state": args.seed,
    }
    # What is not given keeps the default of the estimator.
    options |= {k: v for k in ("alpha", "ddof") if (v := getattr(args, k)) is not None}
    if args.learn_unlabelled is not None:
        options["unlabelled"] = args.learn_unlabelled
    if args.parent:
        options["parents"] = parents or "learn"
    if args.class_prior:
        options["class_prior"] = parse_value(args.class_prior, "--class-prior")
    return bnb.TextbookNB(**options) if args.textbook else bnb.NaiveBayes(**options)


class TrainingFile:
    """DATA, split into features and a target, and the unfitted `model` of the options."""

    def __init__(self, args: Namespace) -> None:
        _check_textbook(args)
        self.args = args
        self.file = file = open_data(args)
        self.target = self._find_target()
        declared, default = self._declared_families()
        named = {name: family for names, family in declared.items() for name in names}
        families = {name: named.get(name, default) for name in file.names if name != self.target}
        dropped = {name for name, family in families.items() if family == "drop"}
        target.refuse_duplicate(file, self.target, dropped)
        parents = declared_parents(file, args.parent, self.target)
        # A parent is read even if it is no evidence itself.
        self._unread = dropped.difference(parents.values())
        families |= dict.fromkeys(dropped - self._unread)
        self.types = self._infer_types(families)
        self.columns = [name for name in families if name in self.types]
        if not self.columns:
            raise ValueError(
                f"{file.path.name} has only the column {show(self.target)}, so there is "
                "nothing to predict it from. If its cells are run together, give --separator."
            )
        first, undeclared = self.columns[0], tuple(n for n in self.columns if n not in named)
        if default is not None and undeclared:
            declared[undeclared] = default
        elif first in undeclared and len(self.columns) > 1 and self._has_row_names():
            declared[(first,)] = ROW_NUMBERS
        labels = target.read_labels(
            file, self.target, unlabelled=_unlabelled(args), quiet=args.quiet
        )
        self._integer_labels = target.as_integers(labels)
        features = {key[0] if len(key) == 1 else key: family for key, family in declared.items()}
        self.model = _model(args, features or None, parents)

    def stack(self) -> bnb.StackedNB | None:
        """The unfitted stack with the features and class prior of `model`, if they allow one."""
        features = self.model.declared_features()
        for key, family in (features or {}).items():
            if isinstance(family, Family) and not is_stackable(
                family, members_of(key, self.columns)
            ):
                return None
        return bnb.StackedNB(
            features=features, class_prior=self.model.class_prior, random_state=self.args.seed
        )

    def note(self, text: str) -> None:
        if not self.args.quiet:
            terminal.note(text)

    def _find_target(self) -> str:
        if not self.file.has_header:
            self.note(
                f"{self.file.path.name} has no header, so its columns are column_1, column_2 and "
                "so on. If it has one, give --header-row 1."
            )
        if self.args.target is not None:
            return self.file.find_columns([self.args.target])[0]
        name = target.last_column(self.file)
        self.note(f"Predicting {show(name)}, the last column. Choose another with --target.")
        return name

    def _infer_types(self, families: dict[str, _Declared | None]) -> dict[str, ColumnType]:
        # Dropped columns are not scanned, so that nothing in them can refuse the file.
        expected = {n: expected_type(families[n]) for n in families if n not in self._unread}
        types = self.file.infer_types(expected | {self.target: "text"})
        types |= dict.fromkeys(self._unread, ColumnType())
        self.file.warn_of_unused_markers(types, self.file.options.missing)
        return types

    def _declared_families(self) -> tuple[dict[tuple[str, ...], _Declared], _Declared | None]:
        """The families of named columns, and the family of all the others, if one is given."""
        stated = [parse_family(text) for text in self.args.family]
        stated += [(text, "drop") for text in self.args.drop]
        if self.args.model:
            stated.append((None, bnb.Custom(load_model_function(self.args.model))))
        defaults = [family for text, family in stated if text is None]
        if len(defaults) > 1:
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
        return declared, defaults[0] if defaults else None

    def _has_row_names(self) -> bool:
        """Whether the first column is the unnamed one in which R and pandas number the rows."""
        name, file = self.file.names[0], self.file
        if not (name == self.columns[0] and file.has_header and name in file.unnamed):
            return False
        numbers = file.parse(next(file.raw_batches()), {name: self.types[name]})[name].drop_nulls()
        is_integer = numbers.dtype.is_integer() and not self.types[name].unit
        return is_integer and not numbers.is_duplicated().any()

    def batches(self, description: str) -> Iterator[pl.DataFrame]:
        """The labelled rows, parsed, a batch at a time."""
        for cells in terminal.with_progress(self.file.raw_batches(), description, self.args.quiet):
            batch = self.file.parse(cells, self.types)
            refuse_lists(batch.drop(self._unread), "Leave it out with --drop.")
            if self.args.skip_unlabelled:
                y = batch[self.target]
                batch = batch.filter(y.is_not_nan() if y.dtype.is_float() else y.is_not_null())
            if len(batch):
                yield batch

    def split(self, batch: pl.DataFrame) -> TrainingRows:
        y = batch[self.target]
        if self._integer_labels is not None:
            y = y.replace_strict(self._integer_labels, return_dtype=pl.Int64)
        # Otherwise pandas would turn whole numbers into floats, to make room for NaN.
        labels = pd.Series(y.to_list(), dtype=object) if y.null_count() else y.to_pandas()
        return TrainingRows(batch[self.columns].to_pandas(), labels, batch[ROW])

    def read_all(self) -> TrainingRows:
        return self.split(pl.concat(self.batches("Reading")))
