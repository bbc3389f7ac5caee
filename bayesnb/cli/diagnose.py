"""`bayesnb diagnose`."""

from argparse import Namespace
from dataclasses import replace

from bayesnb.cli import terminal
from bayesnb.cli.columns import columns_named, file_row_numbers
from bayesnb.cli.expressions import parse_family
from bayesnb.cli.training_file import TrainingFile


def _has_lists(data: TrainingFile) -> bool:
    """Whether one --family names several columns, which a second one may not name again."""
    named = (parse_family(text)[0] for text in data.args.family)
    return any(text and len(columns_named(data.file, [text])) > 1 for text in named)


def run(args: Namespace) -> None:
    data = TrainingFile(args)
    X, y, rows = data.read_all()
    with file_row_numbers(rows):
        diagnosis = data.model.fit(X, y).diagnose(X, y).with_flags()
    if not diagnosis.ok and _has_lists(data):
        note = "Before you add a flag for a column, take that column out of its list in --family."
        diagnosis = replace(diagnosis, notes=(*diagnosis.notes, note))
    if args.json:
        findings = terminal.frame_as_json(diagnosis.table, orient="records")
        for row, found in zip(findings, diagnosis.findings, strict=True):
            row["flags"] = [remedy.flags for remedy in found.remedies if remedy.flags]
        notes = list(diagnosis.notes)
        terminal.print_json({"target": data.target, "findings": findings, "notes": notes})
    else:
        terminal.print_result(diagnosis)
