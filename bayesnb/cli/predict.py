"""`bayesnb predict`: one row out for each row in, a batch at a time."""

import warnings
from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

import bayesnb as bnb
from bayesnb.cli import terminal
from bayesnb.cli.columns import file_row_numbers
from bayesnb.cli.output import check_suffix, write_tables
from bayesnb.cli.paths import check_output, load_model_function
from bayesnb.cli.prediction_file import PredictionFile
from bayesnb.files.delimited import EncodingError
from bayesnb.files.reading import Reading
from bayesnb.files.rows import ROW
from bayesnb.storage.values import MissingFunctionError
from bayesnb.streaming import Model

#: Probabilities in one batch of output.
_OUTPUT_CELLS = 2**19


def run(args: Namespace) -> None:
    output = None if args.output == "-" else args.output
    check_output(output, args.saved, args.data, args.model)
    check_suffix(output, as_json=args.json)
    model = _load(args.saved, args.model)
    if args.set and model.fitted_.set_scores is None:
        raise ValueError(
            "--set needs a model that learned a calibration. Fit it with --calibrate or --stacked."
        )
    reading = model.fitted_.plan.reading or Reading()
    try:
        data = PredictionFile(args, model.fitted_)
    except EncodingError as error:
        if reading.encoding in ("utf-8", args.encoding):
            raise
        raise ValueError(f"{error} The training file had --encoding {reading.encoding}.") from None
    # PredictionFile counts unseen levels over the whole file, and knows their rows.
    warnings.simplefilter("ignore", bnb.UnseenLevelWarning)
    data.file.warn_of_unused_markers(data.types, args.missing)
    step = _OUTPUT_CELLS // len(model.classes_) + 1
    batches = (part for batch in data.file.raw_batches() for part in batch.iter_slices(step))
    tables = (
        _predictions(model, data.features(batch), batch[[*data.kept, ROW]], args)
        for batch in terminal.with_progress(batches, "Predicting", args.quiet)
    )
    write_tables(tables, output, encoding=args.output_encoding, as_json=args.json)
    data.warn_of_empty_and_unseen()


def _load(saved: str, model_file: str | None) -> Any:
    try:
        return bnb.load(saved, functions=[load_model_function(model_file)] if model_file else [])
    except MissingFunctionError as error:
        raise ValueError(f"{error} Here, name its Python file with --model.") from None


def _predictions(
    model: Model, X: pd.DataFrame, kept: pl.DataFrame, args: Namespace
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
    copies = {f"input_{n}" if n in columns else n: kept[n] for n in kept.columns[:-1]}
    return pl.DataFrame(copies | columns)
