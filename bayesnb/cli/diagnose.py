"""`bayesnb diagnose`."""

import json
from argparse import Namespace

from bayesnb.cli import terminal
from bayesnb.cli.training import TrainingFile, numbered_by


def run(args: Namespace) -> None:
    training = TrainingFile(args)
    X, y, rows = training.whole()
    with numbered_by(rows):
        diagnosis = training.model.fit(X, y).diagnose(X, y)
    if args.json:
        findings = json.loads(diagnosis.table.to_json(orient="records", default_handler=str))
        notes = list(diagnosis.notes)
        terminal.say_json({"target": training.target, "findings": findings, "notes": notes})
    else:
        terminal.say(diagnosis)
