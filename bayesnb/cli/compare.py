"""`bayesnb compare`."""

import sys
from argparse import Namespace

import bayesnb as bnb
from bayesnb.cli import terminal
from bayesnb.cli.columns import file_row_numbers
from bayesnb.cli.paths import check_output
from bayesnb.cli.report import write_report
from bayesnb.cli.training_file import TrainingFile


def run(args: Namespace) -> None:
    check_output(args.report, args.data, args.model)
    data = TrainingFile(args)
    X, y, rows = data.read_all()
    progress = sys.stderr.isatty() and not args.quiet
    with file_row_numbers(rows):
        comparison = bnb.compare(
            data.model,
            X,
            y,
            cv=args.cv,
            same_prior=args.same_prior,
            random_state=args.seed,
            progress=progress,
        )
        if args.json:
            terminal.print_json({"target": data.target, **comparison.to_dict()})
        else:
            terminal.print_result(comparison)
        if args.report:
            write_report(data, X, y, comparison, progress)
            data.note(f"Wrote {args.report}.")
