"""`bayesnb explain`: one row's working, as homework sets it out, and the tables behind it."""

from argparse import Namespace
from functools import partial
from typing import Any

import polars as pl

from bayesnb.cli import terminal
from bayesnb.cli.columns import file_row_numbers
from bayesnb.cli.paths import load_model
from bayesnb.cli.prediction_file import PredictionFile
from bayesnb.estimators.stacked import StackedNB
from bayesnb.explain.homework import Homework
from bayesnb.files.rows import ROW
from bayesnb.printing.words import count


def run(args: Namespace) -> None:
    model = load_model(args)
    data = PredictionFile.of(args, model.fitted_)
    cells = _row(data, args.row)
    with file_row_numbers(cells[ROW]):
        X = data.features(cells)
        explanation = model.explain(X)
        first = model.models_[0].explain(X) if isinstance(model, StackedNB) else explanation
        # Warnings number the rows as a spreadsheet does, which counts titles too.
        place = f" (row {n:,} of the file)" if (n := cells[ROW][0]) > args.row + 1 else ""
        homework = Homework(explanation, first, f"Row {args.row:,}{place}")
        if args.json:
            terminal.print_json({"row": args.row, **_as_json(homework)})
        else:
            terminal.print_result(homework)
    data.warn_of_empty_and_unseen()


def _row(data: PredictionFile, number: int) -> pl.DataFrame:
    before = 0
    for batch in data.file.raw_batches():
        if number <= before + len(batch):
            return batch.slice(number - before - 1, 1)
        before += len(batch)
    raise ValueError(
        f"--row is {number:,}, but {data.file.path.name} has {count(before, 'row')}. The first "
        "under the header is 1."
    )


def _as_json(homework: Homework) -> dict[str, Any]:
    explanation, listed = homework.explanation, partial(terminal.frame_as_json, orient="split")
    return {
        "prediction": explanation.predictions["target"].tolist()[0],
        "probability": float(explanation.predictions["probability"].iloc[0]),
        "working": listed(explanation.working()) if homework.has_working else None,
        "evidence": listed(explanation.evidence()),
        "tables": {str(name): listed(table) for name, table in homework.tables.items()},
    }
