"""`bayesnb update`: score a saved model on labelled rows, and then add them to it."""

from argparse import Namespace

import polars as pl

from bayesnb.arrays import Array, Ints
from bayesnb.cli import terminal
from bayesnb.cli.columns import file_row_numbers, positions_among
from bayesnb.cli.held_out import HeldOutScore
from bayesnb.cli.paths import check_output, load_model
from bayesnb.cli.prediction_file import PredictionFile
from bayesnb.data.errors import show
from bayesnb.files.column_type import ColumnType
from bayesnb.files.reading import Reading
from bayesnb.files.rows import ROW
from bayesnb.printing.words import count


def run(args: Namespace) -> None:
    check_output(args.output, args.saved, args.data, args.model)
    model = load_model(args)
    if (target := args.target or (model.fitted_.plan.reading or Reading()).target) is None:
        raise ValueError(f"{args.saved} does not name its column of labels. Give --target.")
    data = PredictionFile.of(args, model.fitted_, keep=[target])
    cells, before = pl.concat(data.file.raw_batches()), round(model.class_count_.sum())
    written = ColumnType().parse(cells[data.kept[0]], data.file.options)
    labels = _read_labels(written, cells[ROW], model.classes_)
    X, y = data.features(cells), model.classes_[labels]
    with file_row_numbers(cells[ROW]):
        score = HeldOutScore.of([(model.predict_log_proba(X), labels)], before)
        model.partial_fit(X, y)
        if args.recalibrate:
            model.recalibrate(X, y)
    model.save(args.output)
    if args.json:
        rows = {"added": len(y), "rows": before + len(y)}
        terminal.print_json({"model": args.output, **rows, "held_out": score.as_json()})
    else:
        added = f"Added {count(len(y), 'row')} to {before:,}"
        terminal.print_result(f"{added}, and saved the model as {args.output}.\n{score}")


def _read_labels(written: pl.Series, rows: pl.Series, classes: Array) -> Ints:
    """Positions among the classes. A new one is refused, since it is more often a misspelling."""
    labels = positions_among(tuple(classes.tolist()), written)
    if (is_unknown := labels == len(classes)).any():
        first = int(is_unknown.argmax())
        found = "no label" if written[first] is None else f"the label {show(written[first])}"
        raise ValueError(
            f"Row {rows[first]} has {found}, but the classes are {show(classes.tolist())}. "
            "Correct or delete the row. For a new class, fit the model again."
        )
    return labels
