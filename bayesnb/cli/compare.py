"""`bayesnb compare`."""

import sys
from argparse import Namespace

import bayesnb as bnb
from bayesnb.cli import terminal
from bayesnb.cli.paths import check_output
from bayesnb.cli.report import write_report
from bayesnb.cli.training import TrainingFile, numbered_by


def run(args: Namespace) -> None:
    check_output(args.report, args.data, args.model)
    training = TrainingFile(args)
    X, y, rows = training.whole()
    progress = sys.stderr.isatty() and not args.quiet
    with numbered_by(rows):
        comparison = bnb.compare(
            training.model,
            X,
            y,
            cv=args.cv,
            same_prior=args.same_prior,
            random_state=args.seed,
            progress=progress,
        )
        if args.json:
            terminal.say_json({"target": training.target, **comparison.to_dict()})
        else:
            terminal.say(comparison)
        if args.report:
            write_report(training, X, y, comparison, progress)
            training.note(f"Wrote {args.report}.")
