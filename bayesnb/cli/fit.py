"""`bayesnb fit`. A large file is summarised in batches, and never held whole."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import Any

from bayesnb.cli import terminal
from bayesnb.cli.columns import file_row_numbers
from bayesnb.cli.conventions import with_reading
from bayesnb.cli.held_out import HeldOutScore, held_out_score
from bayesnb.cli.paths import check_output
from bayesnb.cli.training_file import TrainingFile
from bayesnb.data.errors import CellError
from bayesnb.data.examples import Examples
from bayesnb.data.inputs import as_table
from bayesnb.data.kept_rows import KeptRows
from bayesnb.estimators.stacked import StackedNB
from bayesnb.files.rows import ROW
from bayesnb.model.partly_labelled import Climb, PartlyLabelled
from bayesnb.model.stack import Stack, mixture_of
from bayesnb.printing.words import first_few
from bayesnb.streaming import Batch, Model, fit_batches


def run(args: Namespace) -> None:
    check_output(args.output, args.data, args.model)
    data = TrainingFile(args)
    model: Any = (not args.asks_for_one_model and data.stack()) or data.model
    needs_all_rows = data.model.learns_calibration or data.model.learns_from_unlabelled
    if needs_all_rows and not data.file.is_small:
        option = "--calibrate" if data.model.learns_calibration else "--learn-unlabelled"
        data.note(f"{option} needs all the rows at once, so they are read into memory.")
    if data.file.is_small or needs_all_rows:
        X, y, rows = data.read_all()
        with file_row_numbers(rows):
            # Here an empty cell marks a missing label, so -1 is a class like any other.
            model.fit(X, y, classes=y.dropna().unique() if y.hasnans else None)
        sample = None if y.hasnans else KeptRows.of(X, Examples.read(as_table(X), y), 0)
    else:
        sample = fit_batches(model, _FileBatches(data), keep_sample=True)
    model.fitted_ = with_reading(model.fitted_, data.file, data.types, data.target)
    model.save(args.output)
    is_quick = all(b.posterior.exact for m in mixture_of(model.fitted_).members for b in m.blocks)
    score = held_out_score(model, sample) if sample and is_quick else None
    if args.json:
        terminal.print_json(_as_json(args, data.target, model, score))
    else:
        _describe(args, data.target, model, score)


@dataclass
class _FileBatches:
    """The `Batches` of a file, read one after another."""

    data: TrainingFile

    def reduce(
        self, work: Callable[..., Any], shared: Any, merge: Callable[..., Any], task: str
    ) -> Any:
        so_far = None
        for number, (X, y, rows) in enumerate(map(self.data.split, self.data.batches(task))):
            with file_row_numbers(rows):
                found = work(shared, Batch(X, y, None, number, n_threads=None))
            so_far = found if so_far is None else merge(so_far, found)
        return so_far

    def located(self, error: CellError, number: int) -> CellError:
        rows = next(islice(self.data.batches("Finding the row"), number, None))[ROW]
        return CellError(error.column, error.value, rows[error.row], error.reason)


def _by_name(by_column: Any) -> dict[str, str]:
    return {str(name): str(value) for name, value in by_column.items()}


def _stack_as_json(stack: Stack) -> dict[str, Any]:
    members = {
        name: {
            "weight": stack.weights[m],
            "power": stack.powers[m],
            "log_loss": stack.losses[m],
            "parents": _by_name(stack.members[m].plan.parents),
        }
        for m, name in enumerate(stack.names)
    }
    return {"members": members, "exponent": stack.exponent, "notes": list(stack.notes)}


def _climb_of(model: Model) -> Climb | None:
    return model.fitted_.climb if isinstance(model.fitted_, PartlyLabelled) else None


def _rows_of(model: Model) -> int:
    """The class counts hold the rows without a label only by their weight."""
    uncounted = (1 - climb.weight) * climb.rows if (climb := _climb_of(model)) else 0
    return round(float(model.class_count_.sum() + uncounted))


def _as_json(
    args: Namespace, target: str, model: Model, score: HeldOutScore | None
) -> dict[str, Any]:
    counts, climb = zip(model.classes_.tolist(), model.class_count_, strict=True), _climb_of(model)
    return {
        "model": args.output,
        "target": target,
        "method": args.method,
        "rows": _rows_of(model),
        "classes": {str(label): round(n) for label, n in counts},
        "features": _by_name(model.features_),
        "parents": _by_name(model.fitted_.plan.parents),
        "unlabelled": climb and {"rows": round(climb.rows), "weight": climb.weight},
        "stack": _stack_as_json(model.fitted_) if isinstance(model, StackedNB) else None,
        "held_out": score and score.as_json(),
    }


def _describe(args: Namespace, target: str, model: Model, score: HeldOutScore | None) -> None:
    how = (
        "textbook" if args.textbook else "stacked" if isinstance(model, StackedNB) else args.method
    )
    terminal.print_result(
        f"Fitted {len(model.classes_):,} classes of {target} on {_rows_of(model):,} rows ({how}), "
        f"and saved the model as {args.output}."
    )
    if score:
        terminal.print_result(score)
    by_family: dict[str, list[str]] = {}
    for name, family in _by_name(model.features_).items():
        by_family.setdefault(family, []).append(name)
    for family, names in by_family.items():
        terminal.print_result(f"  {family}: {first_few(names, 20)}")
    if args.parent:
        parents = model.fitted_.plan.parents
        edges = [f"{child} depends on {parent}" for child, parent in parents.items()]
        terminal.print_result(f"  parents: {first_few(edges, 20) if edges else 'none would help'}")
    if climb := _climb_of(model):
        terminal.print_result(climb)
    if isinstance(model, StackedNB):
        terminal.print_result(f"\n{model}")
