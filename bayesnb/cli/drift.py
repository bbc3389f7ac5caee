"""`bayesnb drift`."""

from argparse import Namespace

import polars as pl

from bayesnb.cli import terminal
from bayesnb.cli.columns import file_row_numbers
from bayesnb.cli.paths import load_model
from bayesnb.cli.prediction_file import PredictionFile
from bayesnb.files.rows import ROW
from bayesnb.printing.words import count


def run(args: Namespace) -> None:
    model = load_model(args)
    data = PredictionFile.of(args, model.fitted_)
    cells = pl.concat(data.file.raw_batches())
    with file_row_numbers(cells[ROW]):
        report = model.drift(data.features(cells), args.false_alarm)
    if args.json:
        columns = terminal.frame_as_json(report.reset_index(), orient="records")
        terminal.print_json({"rows": len(cells), "columns": columns})
        return
    drifted = report[report["drifted"]].sort_values("size", ascending=False)
    terminal.print_result(
        f"Drift in {len(drifted):,} of {count(len(report), 'column')}, judged on "
        f"{count(len(cells), 'row')}."
    )
    for name, line in drifted.iterrows():
        terminal.print_result(f"  {name}: {line['change']} ({line['size']:.2f} sd)")
