"""The commands, their options and their help."""

import argparse
import codecs
import math
from collections.abc import Callable, Sequence
from typing import Any

from bayesnb import __version__

_DATA = (
    "a CSV, TSV, Parquet or Excel file, - for standard input, or one of iris, wine, digits, "
    "weather, titanic, sms_spam, movie_reviews"
)
#: For each command: its arguments, its purpose, and examples.
_COMMANDS = {
    "compare": (
        "DATA",
        "cross-validate MLE, MAP, the posterior and a stack beside two baselines",
        "bayesnb compare iris",
        "bayesnb compare titanic.csv --target Survived --report report.html",
        "bayesnb compare iris --model models/robust_gaussian.py --sampler draws=300",
    ),
    "fit": (
        "DATA -o MODEL",
        "fit a stack of models, or one model, and save it",
        "bayesnb fit titanic.csv --target Survived --drop Name -o titanic.bnb",
        'bayesnb fit visits.csv --family "calls=Poisson(prior=Gamma(2, 1))" -o visits.bnb',
        "bayesnb fit weather --textbook --alpha 1 -o weather.bnb",
    ),
    "predict": (
        "MODEL DATA",
        "write a saved model's predictions as CSV",
        "bayesnb predict titanic.bnb new.csv --keep PassengerId -o predictions.csv",
        "bayesnb predict titanic.bnb new.csv --interval 0.9",
        "bayesnb predict titanic.bnb new.csv --costs costs.csv --abstain 0.2 --novelty",
    ),
    "explain": (
        "MODEL DATA",
        "show the working for one row, and the probability tables",
        "bayesnb explain weather.bnb weather --row 1",
    ),
    "drift": (
        "MODEL DATA",
        "say which columns of new rows no longer look like training",
        "bayesnb drift titanic.bnb new.csv",
    ),
    "update": (
        "MODEL DATA -o MODEL",
        "add labelled rows to a saved model",
        "bayesnb update titanic.bnb more.csv -o updated.bnb",
        "bayesnb update titanic.bnb more.csv --recalibrate -o updated.bnb",
    ),
    "diagnose": (
        "DATA",
        "say what to worry about in a model, and what to try",
        "bayesnb diagnose wine",
        "bayesnb diagnose movies.csv --encoding cp949",
    ),
}
_OF_SAVED_MODELS = "predict", "explain", "drift", "update"


def _checked(
    convert: Callable[[str], Any], is_valid: Callable[[Any], object], rule: str
) -> Callable[[str], Any]:
    """An argparse `type` that converts a text and checks the value."""

    def read(text: str) -> Any:
        try:
            value = convert(text)
            if is_valid(value):
                return value
        except ValueError, LookupError:
            pass
        raise argparse.ArgumentTypeError(f"{text!r} is not {rule}")

    return read


_SHARE = _checked(float, lambda share: 0 < share < 1, "between 0 and 1, as 0.9 is")
_WHOLE = _checked(int, lambda n: 0 <= n < 2**32, "a whole number of 0 or more")
_ROW = _checked(int, lambda n: n >= 1, "a row: the first under the header is 1")
_FOLDS = _checked(int, lambda n: n >= 2, "a whole number of 2 or more")
_NOT_NEGATIVE = _checked(float, lambda x: 0 <= x < math.inf, "a number of 0 or more")
_WEIGHT = _checked(
    lambda text: text if text == "learn" else float(text),
    lambda weight: weight == "learn" or 0 <= weight <= 1,
    "a weight from 0 to 1 (put --learn-unlabelled after DATA)",
)
_ENCODING = _checked(
    str,
    lambda name: codecs.lookup(name) and "a".encode(name),
    "an encoding, such as utf-8, cp1252 or cp949",
)
_SEPARATOR = _checked(
    lambda text: {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text),
    lambda text: len(text) == 1,
    "one character, tab or space",
)
_CALIBRATION = _checked(
    lambda text: text if text == "temperature" else float(text),
    lambda how: how == "temperature" or 0 <= how < math.inf,
    "temperature or an exponent of 0 or more (put --calibrate after DATA)",
)


def _add_model_options(parser: argparse.ArgumentParser, command: str) -> None:
    method_help = {
        "compare": "how --report predicts (default: posterior, or map with --textbook)",
        "diagnose": "how to fit (default: posterior, or map with --textbook)",
        "fit": "fit one model by this method, and not a stack",
    }
    add = parser.add_argument_group("the model").add_argument
    many: dict[str, Any] = {"action": "append", "default": []}
    add("-t", "--target", metavar="COLUMN", help="the column to predict (default: the last)")
    add("--drop", metavar="COLUMNS", **many, help="leave out these comma-separated columns")
    add(
        "--family",
        metavar="[COLUMNS=]FAMILY",
        **many,
        help='a family and its prior, as in Pclass=Categorical or "Age=Gaussian(prior=flat)"; '
        "without columns it is for all the others",
    )
    add(
        "--parent",
        metavar="CHILD=PARENT",
        **many,
        help="let a column depend on another, as in Fare=Pclass; or learn, to choose from the rows",
    )
    add("--model", metavar="FILE.py", help="run this file, and fit its PyMC function named model")
    add(
        "--textbook",
        action="store_true",
        help="as by hand: Gaussian numbers with the n - 1 variance, and shares as counted",
    )
    add("--alpha", type=_NOT_NEGATIVE, help="--textbook's Laplace smoothing (default: 0)")
    add("--ddof", type=_WHOLE, metavar="N", help="--textbook's variance is over n - N (default: 1)")
    add("--class-prior", metavar="PRIOR", help='uniform, empirical, "Dirichlet(2)" or a mapping')
    add(
        "--method",
        type=str.lower,
        choices=("posterior", "mean", "map", "mle"),
        help=method_help[command],
    )
    add(
        "--calibrate",
        nargs="?",
        type=_CALIBRATION,
        const=True,
        default=False,
        metavar="HOW",
        help="temper overconfidence: by column, by one learned 'temperature', or by a number",
    )
    add(
        "--engine",
        choices=("auto", "exact", "pymc"),
        help="closed forms where they exist (default), only those, or PyMC for everything",
    )
    add("--sampler", metavar="NAME=VALUE", **many, help="for pm.sample, as in draws=500,chains=2")
    add("--skip-unlabelled", action="store_true", help="leave out the rows that have no label")
    if command == "fit":
        add(
            "--learn-unlabelled",
            nargs="?",
            type=_WEIGHT,
            const="learn",
            metavar="WEIGHT",
            help="learn from those rows too (default weight: what the labelled rows support)",
        )
    else:
        parser.set_defaults(learn_unlabelled=None)


def _add_file_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading DATA").add_argument
    many: dict[str, Any] = {"action": "append", "default": [], "metavar": "TEXT"}
    add("--encoding", type=_ENCODING, default="utf-8", help="such as cp1252 or cp949")
    add("--separator", type=_SEPARATOR, metavar="CHAR", help="the character between cells")
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark: . or ,")
    add("--dates", choices=("day-first", "month-first", "year-first"), help="how to read 01/02/03")
    add("--latest-year", type=_WHOLE, metavar="YEAR", help="no two-digit year is later")
    add(
        "--percent",
        choices=("fraction", "points"),
        help="whether 86%% without its sign is 0.86 or 86",
    )
    add("--quotes", choices=("strict", "plain"), help="whether double quotes enclose cells")
    add("--header-row", type=_WHOLE, metavar="N", help="the row of names, or 0 for none")
    add("--sheet", metavar="NAME", help="a workbook's sheet (default: the largest visible)")
    add("--missing", **many, help="another text that marks a missing cell")
    add("--not-missing", **many, help="keep a value such as NA that usually means missing")


def _add_predict_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    share: dict[str, Any] = {"nargs": "?", "type": _SHARE, "const": 0.9}
    add("-o", "--output", metavar="FILE", help="write here instead of to standard output")
    add(
        "--keep",
        "--id",
        action="append",
        default=[],
        metavar="COLUMNS",
        help="copy these comma-separated columns to the output",
    )
    add("--interval", metavar="PROB", **share, help="add credible intervals (default: 0.9)")
    add(
        "--set",
        metavar="COVERAGE",
        **share,
        help="add prediction sets; needs a stack, or fit --calibrate",
    )
    add(
        "--by-class",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="give the sets' coverage to every class (default), or only over all rows",
    )
    add(
        "--costs",
        metavar="FILE",
        help="add the cheapest action, from a table with a row for each true class and a column "
        'for each action, or from "{action: {class: cost}}"',
    )
    add("--abstain", type=_NOT_NEGATIVE, metavar="COST", help="allow that action too, at this cost")
    add("--novelty", action="store_true", help="add how foreign each row is, from 0 to 1")
    add(
        "--output-encoding",
        type=_ENCODING,
        default="utf-8",
        metavar="ENCODING",
        help="utf-8-sig makes Excel show Korean (default: utf-8)",
    )


def _examples(lines: Sequence[str]) -> str:
    return "examples:\n" + "\n".join(f"  {line}" for line in lines)


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    first_examples = [example for _, _, example, *_ in _COMMANDS.values()]
    as_written = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(
        prog="bayesnb",
        description="Naive Bayes with explicit priors: MLE, MAP and the full posterior.",
        epilog=_examples(first_examples) + "\n\nFor a command's options: bayesnb COMMAND --help",
        formatter_class=as_written,
    )
    parser.add_argument("--version", action="version", version=f"bayesnb {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, (usage, purpose, *examples) in _COMMANDS.items():
        command = commands.add_parser(
            name,
            help=purpose,
            usage=f"bayesnb {name} {usage} [options]",
            prog=f"bayesnb {name}",
            description=f"{purpose[0].upper()}{purpose[1:]}.",
            epilog=_examples(examples),
            formatter_class=as_written,
        )
        add = command.add_argument
        if name in _OF_SAVED_MODELS:
            add("saved", metavar="MODEL", help="a file that bayesnb fit or model.save wrote")
            add("--model", metavar="FILE.py", help="the file that fit --model was given")
        else:
            _add_model_options(command, name)
        if name == "predict":
            _add_predict_options(command)
        if name == "explain":
            add("--row", type=_ROW, default=1, metavar="N", help="from 1, under the header")
        if name == "drift":
            chance = "the chance of a mark where nothing has changed (default: 0.01)"
            add("--false-alarm", type=_SHARE, default=0.01, metavar="PROB", help=chance)
        if name == "update":
            add("-t", "--target", metavar="COLUMN", help="the labels (default: as in fit)")
            add("--recalibrate", action="store_true", help="learn the calibration from DATA anew")
        add("data", metavar="DATA", help=_DATA)
        if name in ("fit", "update"):
            add("-o", "--output", metavar="MODEL", required=True, help="the file to write")
        if name == "compare":
            add("--cv", "--folds", type=_FOLDS, default=10, metavar="N", help="folds (default: 10)")
            add("--details", action="store_true", help="show every score, difference and prior")
            add("--same-prior", action="store_true", help="give every method MAP's prior")
            add("--report", metavar="FILE.html", help="also write a page with figures")
        seed = None if name in _OF_SAVED_MODELS else 0
        add("--seed", type=_WHOLE, default=seed, metavar="N", help="seeds whatever is random")
        add("--json", action="store_true", help="print JSON, for programs")
        add("-q", "--quiet", action="store_true", help="show no progress or notes")
        _add_file_options(command)
    args = parser.parse_args(argv)
    if args.command is None:
        parser.exit(2, parser.format_help())
    if args.command not in _OF_SAVED_MODELS:
        args.asks_for_one_model = any(
            (args.method, args.engine, args.model, args.textbook, args.parent, args.sampler)
        ) or (args.calibrate is not False or args.learn_unlabelled is not None)
        args.method = args.method or ("map" if args.textbook else "posterior")
        args.engine = args.engine or "auto"
    return args
