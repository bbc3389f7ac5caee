"""Small, well-known data sets, and a reader for your own files."""

import csv
import os
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import pandas as pd

from bayesnb import files
from bayesnb.data.errors import show
from bayesnb.deferred import Deferred

pooch: Any = Deferred("pooch")
requests: Any = Deferred("requests")  # what pooch downloads with
sklearn_datasets: Any = Deferred("sklearn.datasets")


class _Source(NamedTuple):
    address: str
    sha256: str


_RETRIES = 3
_HOST = "https://raw.githubusercontent.com"
_POLARITY = "dennybritz/cnn-text-classification-tf/18762b459e21d9c70e5c242f8d43fc4e6db37a0d"
_SOURCES = {
    "titanic.csv": _Source(
        "minsuk-heo/kaggle-titanic/96c14e776090f7919d15064ed73e3b2788b4288c/input/train.csv",
        "7d118fef8b6ccf7f81111877bc388536f7b1e498a655e3d649d19aaa010e9f6f",
    ),
    "sms_spam.tsv": _Source(
        "learn-co-students/dsc-document-classification-with-naive-bayes-lab-online-ds-pt-051319/"
        "2f98ca443ecd26e1088b369260f1e9782e2e36fc/SMSSpamCollection",
        "7d039a24a6083ed9ef0f806ebad56bbb976e3aeb8de05669173bfdc4996c239d",
    ),
    "rt-polarity.pos": _Source(
        f"{_POLARITY}/data/rt-polaritydata/rt-polarity.pos",
        "4134882974a28d0c7b5151256f0e33a6169984ee7372c279e673f1114f475d58",
    ),
    "rt-polarity.neg": _Source(
        f"{_POLARITY}/data/rt-polaritydata/rt-polarity.neg",
        "2d11cfbc790f1cd96d78339f41ce53ced1efa83cd22d37d6788fa3fe3d17e2fd",
    ),
}


def _fetch(name: str) -> Path:
    """A file from the folder in BAYESNB_DATA, or else downloaded once, checked by its hash."""
    with warnings.catch_warnings():  # pooch's tqdm warns in a notebook that has no widgets
        warnings.filterwarnings("ignore", "IProgress not found")
        cache = pooch.os_cache("bayesnb")  # its first use imports it

    source, folder = _SOURCES[name], os.environ.get("BAYESNB_DATA")
    if folder and (path := Path(folder) / name).is_file():
        if pooch.file_hash(str(path)) != source.sha256:
            raise ValueError(
                f"{path} is not the published file: its SHA-256 differs. Replace or remove it."
            )
        return path
    address = f"{_HOST}/{source.address}"
    downloads = pooch.create(
        cache,
        base_url="",
        registry={name: source.sha256},
        urls={name: address},
        retry_if_failed=_RETRIES,
    )
    level = pooch.get_logger().level
    pooch.get_logger().setLevel("WARNING")
    try:
        return Path(downloads.fetch(name))
    except (OSError, ValueError) as error:
        raise OSError(
            f"Could not download {name}. {_why_not(error, downloads.abspath)} Or save {address} "
            f"as {name} in a folder, and set BAYESNB_DATA to that folder."
        ) from error
    finally:
        pooch.get_logger().setLevel(level)


def _why_not(error: Exception, cache: Path) -> str:
    """The cause of a failed download, and its cure."""
    exceptions = requests.exceptions
    if isinstance(error, exceptions.HTTPError) and error.response is not None:
        answer = f"{error.response.status_code} {error.response.reason}"
        return f"The server answered HTTP {answer}. Try again later."
    if isinstance(error, exceptions.SSLError):
        return (
            "The server's certificate could not be verified. Check the clock, and behind a proxy "
            "set REQUESTS_CA_BUNDLE to its certificate."
        )
    if isinstance(error, exceptions.RequestException | ConnectionError):
        return f"The connection failed ({type(error).__name__}). Connect to the internet."
    if isinstance(error, OSError):
        return f"Writing to {cache} failed: {error.strerror or error}. Put that right."
    return "What arrived has another SHA-256, as a network's login page would. Log in."


def _from_sklearn(name: str, target: str) -> Any:
    bunch = getattr(sklearn_datasets, f"load_{name}")(as_frame=True)
    return bunch.data.assign(**{target: bunch.target_names[bunch.target]})


def _weather() -> Any:
    return pd.DataFrame(
        [
            ("sunny", "hot", "high", False, "no"),
            ("sunny", "hot", "high", True, "no"),
            ("overcast", "hot", "high", False, "yes"),
            ("rainy", "mild", "high", False, "yes"),
            ("rainy", "cool", "normal", False, "yes"),
            ("rainy", "cool", "normal", True, "no"),
            ("overcast", "cool", "normal", True, "yes"),
            ("sunny", "mild", "high", False, "no"),
            ("sunny", "cool", "normal", False, "yes"),
            ("rainy", "mild", "normal", False, "yes"),
            ("sunny", "mild", "normal", True, "yes"),
            ("overcast", "mild", "high", True, "yes"),
            ("overcast", "hot", "normal", False, "yes"),
            ("rainy", "mild", "high", True, "no"),
        ],
        columns=["outlook", "temperature", "humidity", "windy", "play"],
    )


def _titanic() -> Any:
    frame = pd.read_csv(_fetch("titanic.csv"))
    return frame.assign(Survived=frame.pop("Survived"))


def _sms_spam() -> Any:
    path, names = _fetch("sms_spam.tsv"), ["label", "message"]
    frame = pd.read_csv(path, sep="\t", names=names, quoting=csv.QUOTE_NONE, keep_default_na=False)
    return frame[names[::-1]]


def _movie_reviews() -> Any:
    rows = [
        (line.strip(), sentiment)
        for sentiment in ("positive", "negative")
        for line in _fetch(f"rt-polarity.{sentiment[:3]}").read_text("utf-8").rstrip().split("\n")
    ]
    return pd.DataFrame(rows, columns=["review", "sentiment"])


# Each gives a frame whose last column is the label.
_LOADERS: dict[str, Callable[[], Any]] = {
    "iris": lambda: _from_sklearn("iris", "species"),
    "wine": lambda: _from_sklearn("wine", "cultivar"),
    "digits": lambda: _from_sklearn("digits", "digit"),
    "weather": _weather,
    "titanic": _titanic,
    "sms_spam": _sms_spam,
    "movie_reviews": _movie_reviews,
}

NAMES = tuple(_LOADERS)


def load(name: str) -> tuple[Any, Any]:
    """A data set as `(X, y)`: a pandas DataFrame and a Series.

    These need no network:

    - "iris" (R. A. Fisher), "wine" (M. Forina and others) and "digits" (E. Alpaydin and
      C. Kaynak), from scikit-learn's copies
    - "weather" (J. R. Quinlan)

    These are downloaded once, or read from the folder in the variable BAYESNB_DATA:

    - "titanic" (Kaggle's Titanic competition)
    - "sms_spam" (T. Almeida and J. M. Gómez Hidalgo)
    - "movie_reviews" (B. Pang and L. Lee, 2005)
    """
    if name not in _LOADERS:
        raise ValueError(f"There is no data set {show(name)}. Choose from {', '.join(NAMES)}.")
    frame = _LOADERS[name]()
    return frame, frame.pop(frame.columns[-1])


def read(
    path: str | os.PathLike[str],
    *,
    encoding: str = "utf-8",
    separator: str | None = None,
    decimal: Literal[".", ","] | None = None,
    dates: Literal["day-first", "month-first", "year-first"] | None = None,
    latest_year: int | None = None,
    percent: Literal["fraction", "points"] | None = None,
    quotes: Literal["strict", "plain"] | None = None,
    header_row: int | None = None,
    sheet: str | None = None,
    missing: Sequence[str] = (),
    not_missing: Sequence[str] = (),
    text: Sequence[str] = (),
) -> Any:
    """A CSV, TSV, Parquet or Excel file as a pandas DataFrame, read as the command line reads it.

    Titles, empty rows and spaces around cells are dropped, and each column's type comes from all
    of its cells. Where a file can be read in two ways, the error names the argument to give.

    Parameters
    ----------
    encoding : str
        Never guessed. Windows saves "cp1252" in the West, and "cp949" in Korea.
    separator, decimal, dates : str, optional
        The character between cells, the decimal mark, and the order in a date like 01/02/2024.
    latest_year : int, optional
        No two-digit year is later than this.
    percent : str, optional
        86% is 0.86 by default and as a "fraction", and 86 in "points".
    quotes : str, optional
        Whether double quotes enclose cells ("strict") or are characters like any other ("plain").
    header_row : int, optional
        The row of names, counted from 1, or 0 for none: the columns are then column_1 and so on.
    sheet : str, optional
        By default, a workbook's largest sheet.
    missing, not_missing : sequence of str
        Cells that are missing besides the usual ones ("?", "NA", ...), and usual ones that are not.
    text : sequence of str
        Columns to leave as text, such as postal codes.
    """
    options = files.Options(
        encoding=encoding,
        separator=separator,
        decimal=decimal,
        dates=dates,
        latest_year=latest_year,
        percent=percent,
        quotes=quotes,
        header_row=header_row,
        sheet=sheet,
        missing=missing,
        not_missing=not_missing,
    )
    return files.read_frame(path, options, [text] if isinstance(text, str) else list(text))
