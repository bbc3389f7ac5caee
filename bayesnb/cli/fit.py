"""`bayesnb fit`. A large file is summarised in batches, and never held whole."""

import tempfile
from argparse import Namespace
from collections.abc import Hashable
from functools import reduce
from typing import Any

from bayesnb import fitted
from bayesnb.cli import terminal
from bayesnb.cli.census import Census
from bayesnb.cli.conventions import with_reading
from bayesnb.cli.paths import check_output
from bayesnb.cli.training import Training, numbered_by
from bayesnb.data.inputs import as_table
from bayesnb.plan import Plan, make_plan
from bayesnb.summary import Examples, Summary, summarise


def run(args: Namespace) -> None:
    check_output(args.output, args.data, args.model)
    training = Training(args)
    model = training.model
    if model._learns_calibration and not training.file.is_small:
        training.note("--calibrate needs all the rows at once, so they are read into memory.")
    if training.file.is_small or model._learns_calibration:
        X, y, rows = training.whole()
        with numbered_by(rows):
            model.fit(X, y)
    else:
        model.fitted_ = fitted.fit(_summarise_in_batches(training), model._settings())
    model.fitted_ = with_reading(model.fitted_, training.file, training.types, training.target)
    model.save(args.output)
    counts = zip(model.classes_.tolist(), model.class_count_.astype(int).tolist(), strict=True)
    _describe(args, training.target, dict(counts), model.features_)


def _choose_families(training: Training) -> dict[Hashable, Any]:
    """The declared families, and for each other column the one that the whole file calls for."""
    features = dict(training.model.features or {})
    declared = {name for key in features for name in (key if isinstance(key, tuple) else [key])}
    with tempfile.TemporaryFile() as scratch:
        censuses = {name: Census(scratch) for name in training.columns if name not in declared}
        for batch in training.batches("Choosing families") if censuses else ():
            for name, census in censuses.items():
                census.add(batch[name])
        for name, census in censuses.items():
            plan = make_plan(as_table(census.stand_in().to_frame(name)), None, None, 1)
            features[name] = plan.groups[0].family if plan.groups else plan.left_out[name]
    return features


def _summarise_in_batches(training: Training) -> Summary:
    features = _choose_families(training)
    plan: Plan | None = None

    def summarise_batch(batch: Any) -> Summary:
        nonlocal plan
        X, y, rows = training.split(batch)
        table = as_table(X)
        with numbered_by(rows):
            plan = plan or make_plan(table, features, None, None)
            return summarise(plan, Examples.read(table, y), None)

    return reduce(Summary.merge, map(summarise_batch, training.batches("Fitting")))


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
        more = f" and {len(names) - 20:,} more" if len(names) > 20 else ""
        terminal.say(f"  {family}: {', '.join(names[:20])}{more}")
