"""`bayesnb predict`: one row out for each row in, a batch at a time."""

from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from bayesnb.cli import terminal
from bayesnb.cli.columns import file_row_numbers
from bayesnb.cli.costs import read_costs
from bayesnb.cli.output import check_suffix, write_tables
from bayesnb.cli.paths import check_output, load_model
from bayesnb.cli.prediction_file import PredictionFile
from bayesnb.files.rows import ROW
from bayesnb.streaming import Model
from bayesnb.uncertainty.novelty import familiarity

#: Probabilities in one batch of output.
_OUTPUT_CELLS = 2**19


def run(args: Namespace) -> None:
    output = None if args.output == "-" else args.output
    check_output(output, args.saved, args.data, args.model, args.costs)
    check_suffix(output, as_json=args.json)
    model = load_model(args)
    if args.set and model.fitted_.set_scores is None:
        raise ValueError(
            "--set needs a model that learned a calibration. Fit a stack, or give fit --calibrate."
        )
    costs = args.costs and read_costs(args.costs, model.classes_.tolist(), args.encoding)
    data = PredictionFile.of(args, model.fitted_, args.keep)
    step = _OUTPUT_CELLS // len(model.classes_) + 1
    batches = (part for batch in data.file.raw_batches() for part in batch.iter_slices(step))
    tables = (
        _predictions(model, data.features(batch), batch[[*data.kept, ROW]], costs, args)
        for batch in terminal.with_progress(batches, "Predicting", args.quiet)
    )
    write_tables(tables, output, encoding=args.output_encoding, as_json=args.json)
    data.warn_of_empty_and_unseen()


def _predictions(
    model: Model, X: pd.DataFrame, kept: pl.DataFrame, costs: Any, args: Namespace
) -> pl.DataFrame:
    """A batch of output. `kept` holds the input columns to copy, and `ROW`."""
    labels = model.classes_.tolist()
    with file_row_numbers(kept[ROW]):
        proba = model.predict_proba(X)
        columns = {"prediction": pl.Series(labels).gather(proba.argmax(axis=1))}
        columns |= {f"p_{label}": pl.Series(proba[:, k]) for k, label in enumerate(labels)}
        if args.interval:
            seed = args.seed if args.seed is not None else model.fitted_.settings.seed or 0
            bounds = model.predict_interval(X, args.interval, random_state=seed)
            for k, label in enumerate(labels):
                columns[f"lower_{label}"] = pl.Series(bounds[:, k, 0])
                columns[f"upper_{label}"] = pl.Series(bounds[:, k, 1])
        if args.set:
            inside = model.predict_set(X, args.set, by_class=args.by_class)
            distinct, which = np.unique(inside, axis=0, return_inverse=True)
            sets = [model.classes_[members].tolist() for members in distinct]
            cells = sets if args.json else ["|".join(map(str, members)) for members in sets]
            columns["set"] = pl.Series(cells).gather(which.ravel())
        if args.costs or args.abstain is not None:
            actions = model.decide(X, costs, abstain=args.abstain).tolist()
            columns["decision"] = pl.Series(actions, strict=False)
        if args.novelty:
            found = familiarity(model.fitted_.naive, model.read_table(X), proba.argmax(axis=1))
            columns["novelty"] = pl.Series(found["novelty"])
    copies = {f"input_{n}" if n in columns else n: kept[n] for n in kept.columns[:-1]}
    return pl.DataFrame(copies | columns)
