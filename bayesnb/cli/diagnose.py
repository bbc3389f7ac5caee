"""`bayesnb diagnose`."""

import json
from argparse import Namespace

from bayesnb.cli import terminal
from bayesnb.cli.columns import file_row_numbers
from bayesnb.cli.training_file import TrainingFile


def run(args: Namespace) -> None:
    data = TrainingFile(args)
    X, y, rows = data.read_all()
    with file_row_numbers(rows):
        diagnosis = data.model.fit(X, y).diagnose(X, y)
    if args.json:
        findings = json.loads(diagnosis.table.to_json(orient="records", default_handler=str))
        notes = list(diagnosis.notes)
        terminal.print_json({"target": data.target, "findings": findings, "notes": notes})
    else:
        terminal.print_result(diagnosis)
