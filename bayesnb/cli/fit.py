"""`bayesnb fit`. A large file is summarised in batches, and never held whole."""

from argparse import Namespace
from functools import reduce

import polars as pl

from bayesnb.cli import terminal
from bayesnb.cli.columns import file_row_numbers
from bayesnb.cli.conventions import with_reading
from bayesnb.cli.paths import check_output
from bayesnb.cli.training_file import TrainingFile
from bayesnb.data.examples import Examples
from bayesnb.data.inputs import as_table
from bayesnb.estimators.estimator import Estimator
from bayesnb.model.profile import Profile
from bayesnb.model.training import Training, summarise
from bayesnb.printing.words import first_few


def run(args: Namespace) -> None:
    check_output(args.output, args.data, args.model)
    data = TrainingFile(args)
    model = data.model
    if model.learns_calibration and not data.file.is_small:
        data.note("--calibrate needs all the rows at once, so they are read into memory.")
    if data.file.is_small or model.learns_calibration:
        X, y, rows = data.read_all()
        with file_row_numbers(rows):
            model.fit(X, y)
    else:
        model.fit_statistics(_summarise_in_batches(data))
    model.fitted_ = with_reading(model.fitted_, data.file, data.types, data.target)
    model.save(args.output)
    _describe(args, data.target, model)


def _summarise_in_batches(data: TrainingFile) -> Training:
    features = data.model.declared_features()

    def profile_batch(batch: pl.DataFrame) -> Profile:
        X, y, rows = data.split(batch)
        with file_row_numbers(rows):
            return Profile.of(Examples.read(as_table(X), y), features)

    profiles = map(profile_batch, data.batches("Choosing families"))
    plan = data.model.plan_from(reduce(Profile.merge, profiles))

    def summarise_batch(batch: pl.DataFrame) -> Training:
        X, y, rows = data.split(batch)
        with file_row_numbers(rows):
            return summarise(plan, Examples.read(as_table(X), y), None)

    return reduce(Training.merge, map(summarise_batch, data.batches("Fitting")))


def _describe(args: Namespace, target: str, model: Estimator) -> None:
    sizes = model.class_count_.astype(int).tolist()
    counts = dict(zip(model.classes_.tolist(), sizes, strict=True))
    features, rows = model.features_, sum(sizes)
    if args.json:
        terminal.print_json(
            {
                "model": args.output,
                "target": target,
                "method": args.method,
                "rows": rows,
                "classes": {str(label): n for label, n in counts.items()},
                "features": {str(name): str(family) for name, family in features.items()},
            }
        )
        return
    how = "textbook" if args.textbook else args.method
    terminal.print_result(
        f"Fitted {len(counts):,} classes of {target} on {rows:,} rows ({how}), and saved "
        f"the model as {args.output}."
    )
    by_family: dict[str, list[str]] = {}
    for name, family in features.items():
        by_family.setdefault(str(family), []).append(str(name))
    for family, names in by_family.items():
        terminal.print_result(f"  {family}: {first_few(names, 20)}")
