"""`bayesnb fit`. A large file is summarised in batches, and never held whole."""

from argparse import Namespace
from functools import reduce
from typing import Any

import polars as pl

from bayesnb.cli import terminal
from bayesnb.cli.conventions import with_reading
from bayesnb.cli.paths import check_output
from bayesnb.cli.training import TrainingFile, numbered_by
from bayesnb.data.inputs import as_table
from bayesnb.model.plan import Profile
from bayesnb.model.training import Examples, Training, summarise
from bayesnb.printing.words import first_few


def run(args: Namespace) -> None:
    check_output(args.output, args.data, args.model)
    training = TrainingFile(args)
    model = training.model
    if model.learns_calibration and not training.file.is_small:
        training.note("--calibrate needs all the rows at once, so they are read into memory.")
    if training.file.is_small or model.learns_calibration:
        X, y, rows = training.whole()
        with numbered_by(rows):
            model.fit(X, y)
    else:
        model.fit_statistics(_summarise_in_batches(training))
    model.fitted_ = with_reading(model.fitted_, training.file, training.types, training.target)
    model.save(args.output)
    counts = zip(model.classes_.tolist(), model.class_count_.astype(int).tolist(), strict=True)
    _describe(args, training.target, dict(counts), model.features_)


def _summarise_in_batches(training: TrainingFile) -> Training:
    features = training.model.features

    def profile_batch(batch: pl.DataFrame) -> Profile:
        X, _, rows = training.split(batch)
        with numbered_by(rows):
            return Profile.of(as_table(X), features)

    profiles = map(profile_batch, training.batches("Choosing families"))
    plan = reduce(Profile.merge, profiles).plan(features)

    def summarise_batch(batch: pl.DataFrame) -> Training:
        X, y, rows = training.split(batch)
        with numbered_by(rows):
            return summarise(plan, Examples.read(as_table(X), y), None)

    return reduce(Training.merge, map(summarise_batch, training.batches("Fitting")))


def _describe(args: Namespace, target: str, counts: dict[Any, int], features: Any) -> None:
    rows = sum(counts.values())
    if args.json:
        terminal.say_json(
            {
                "model": args.output,
                "target": target,
                "method": args.method,
                "rows": rows,
                "classes": {str(label): count for label, count in counts.items()},
                "features": {str(name): str(family) for name, family in features.items()},
            }
        )
        return
    terminal.say(
        f"Fitted {len(counts):,} classes of {target} on {rows:,} rows ({args.method}), and saved "
        f"the model as {args.output}."
    )
    by_family: dict[str, list[str]] = {}
    for name, family in features.items():
        by_family.setdefault(str(family), []).append(str(name))
    for family, names in by_family.items():
        terminal.say(f"  {family}: {first_few(names, 20)}")
