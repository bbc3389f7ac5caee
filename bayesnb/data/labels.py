"""Labels and row weights, checked."""

import warnings
from collections.abc import Iterable, Iterator
from typing import Any
from unicodedata import normalize

import narwhals as nw
import numpy as np
from scipy import sparse
from sklearn.exceptions import DataConversionWarning

from bayesnb.arrays import Array, Floats, Ints
from bayesnb.checks import MAX_CLASSES, MAX_COUNT
from bayesnb.data.errors import show
from bayesnb.data.levels import loosely, sorted_levels
from bayesnb.deferred import pd

NO_WEIGHT = "Every weight in sample_weight is zero, so there is nothing to fit."

_FEW_LABELS = 16


class NoLabelsError(ValueError):
    """Every label is missing."""


def read_weights(sample_weight: Any, n_rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    try:
        weights = np.array(sample_weight, dtype=float)
    except TypeError, ValueError:
        raise ValueError(
            f"sample_weight must hold one number for each row, but it is {show(sample_weight)}."
        ) from None
    if np.ma.is_masked(sample_weight):
        weights[np.ma.getmaskarray(sample_weight)] = np.nan
    weights = np.full(n_rows, weights) if weights.ndim == 0 else weights
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows.")
    wrong = np.flatnonzero(~((weights >= 0) & (weights <= MAX_COUNT)))
    if wrong.size:
        raise ValueError(
            f"sample_weight holds {show(weights[wrong[0]])} in row {wrong[0]}, but a weight counts "
            "rows, from 0 to 2**53. Use 0 to leave a row out."
        )
    return weights


def require_weight(weights: Floats | None) -> None:
    if weights is not None and not weights.any():
        raise ValueError(NO_WEIGHT)


def _as_vector(y: Any) -> Any:
    if y is None:
        raise ValueError("Fitting requires y to be passed, but the target y is None.")
    if isinstance(y, str | Iterator) or sparse.issparse(y):
        raise ValueError(f"y must be a list or array with one label a row, but it is {show(y)}.")
    if isinstance(y, list | tuple):
        # Through pandas, because NumPy would turn a missing label among strings into "nan".
        y = pd.Series(y) if len(y) and np.ndim(y[0]) == 0 else np.array(y)
    elif nw.dependencies.is_polars_series(y) and y.dtype.is_nested() is False:
        y = y.to_numpy() if y.dtype.is_numeric() else y.to_pandas(use_pyarrow_extension_array=True)
    if nw.dependencies.is_pandas_series(y):
        return y.to_numpy() if isinstance(y.dtype, np.dtype) else y.array
    y = np.where(np.ma.getmaskarray(y), None, y) if np.ma.is_masked(y) else np.asarray(y)
    if y.ndim == 2 and y.shape[1] == 1:
        message = "A column-vector y was passed when a 1d array was expected. Pass y.ravel()."
        warnings.warn(message, DataConversionWarning, stacklevel=5)
        return y[:, 0]
    if y.ndim != 1:
        raise ValueError(
            f"y should be a 1d array with one label a row, but its shape is {y.shape}."
        )
    return y


def _factorise(y: Any) -> tuple[Ints, Array]:
    """Codes, and the values that they stand for, of which some may be unused."""
    if isinstance(y, np.ndarray) and not y.dtype.isnative:
        y = y.astype(y.dtype.newbyteorder("="))
    if isinstance(y, np.ndarray) and y.dtype.kind in "iu" and y.min() >= 0:
        largest = int(y.max())
        if largest < 1000:  # small whole numbers are their own codes
            return y, np.arange(largest + 1, dtype=y.dtype)
    if isinstance(y, np.ndarray) and y.dtype.kind in "biuU" and len(y) < 1000:
        values, codes = np.unique(y, return_inverse=True)  # avoids importing pandas
        return codes, values
    codes, values = pd.factorize(y.astype(np.float32) if y.dtype == np.float16 else y)
    if values.dtype.kind in "Mm":  # NumPy's `tolist` turns nanosecond times into whole numbers
        values = pd.Index(values).astype(object)
    return codes, np.asarray(values)


def _as_python(label: Any) -> Any:
    if not isinstance(label, np.generic):
        return label
    return pd.Index([label])[0] if label.dtype.kind in "Mm" else label.item()


def as_classes(labels: Iterable[Any]) -> Array:
    """Distinct labels, sorted, in an array of their own type."""
    ordered = sorted_levels(set(map(_as_python, labels)))
    if len(ordered) > MAX_CLASSES:
        raise ValueError(
            f"y has {len(ordered):,} classes, but the limit is {MAX_CLASSES:,}. Is it an "
            "identifier or a measurement, rather than a label?"
        )
    if any(isinstance(label, float) and not label.is_integer() for label in ordered):
        raise ValueError(
            "Unknown label type: continuous. y holds fractions or infinities, but a classifier "
            "needs classes. Cut y into ranges, or convert it to strings."
        )
    if len({isinstance(label, str) for label in ordered}) > 1:
        raise ValueError(
            f"y mixes strings and other values, such as {show(ordered[-1])} and "
            f"{show(ordered[0])}. Convert the labels to one type."
        )
    if all(isinstance(label, int | float) for label in ordered):
        numbers = np.array(ordered)
        if numbers.tolist() == list(ordered):  # unless huge whole numbers were rounded
            return numbers
    return np.fromiter(ordered, object)


def _one_for_each_row(y: Any, n_rows: int) -> Any:
    y = _as_vector(y)
    if len(y) != n_rows:
        raise ValueError(
            f"X and y have inconsistent numbers of samples: {n_rows} rows and {len(y)} labels."
        )
    return y


def known_labels(y: Any, n_rows: int, declared: Any = None) -> tuple[Ints, Any]:
    """The rows that have a label, and those labels.

    scikit-learn marks the others with -1, which may also be a class. Only `declared` can say so.
    """
    y = _one_for_each_row(y, n_rows)
    codes, values = _factorise(y)
    used = values[np.unique(codes[codes >= 0])].tolist()
    marks = [label for label in used if label in (-1, "-1")]
    if marks and not (np.iterable(declared) and marks[0] in list(declared)):
        raise ValueError(
            "y holds -1, which may be a class, or scikit-learn's mark of a row without a label. If "
            "it is a mark, replace it, as in np.where(y == -1, None, y). If it is a class, list "
            "all the classes, as in fit(X, y, classes=[-1, 1])."
        )
    if not used:
        raise NoLabelsError("No row has a label. To find classes without any, use LatentClass.")
    rows = np.flatnonzero(codes >= 0)
    known = y[rows]
    # Whole numbers become floats or objects only to make room for NaN or None.
    if len(rows) < n_rows and all(isinstance(v, float) and v.is_integer() for v in used):
        known = np.asarray(known).astype(np.int64)
    return rows, known


def _coded_labels(y: Any, n_rows: int) -> tuple[Ints, Array]:
    codes, values = _factorise(_one_for_each_row(y, n_rows))
    if codes.min() < 0:
        raise ValueError(
            f"y is missing (NaN or None) in row {np.argmax(codes < 0)}, but every row needs a "
            'label. Drop the rows that have none, or fit with unlabelled="skip" or "learn".'
        )
    return codes, values


def _nfc(label: Any) -> Any:
    return normalize("NFC", label) if isinstance(label, str) else label


def positions_in(classes: Array, labels: Array) -> Ints:
    """Each label's position among the classes, or -1. Strings also match in NFC form."""
    known = {label: position for position, label in enumerate(classes.tolist())}
    positions = [known.get(label, -1) for label in labels.tolist()]
    if -1 in positions and classes.dtype == object:
        known = {_nfc(label): position for label, position in known.items()} | known
        positions = [known.get(v, known.get(_nfc(v), -1)) for v in labels.tolist()]
    return np.array(positions, np.int32)


def _merge_unicode_forms(labels: list[Any]) -> list[Any]:
    """One of each set of labels that are equal in NFC, preferably the one that is in NFC."""
    by_nfc: dict[Any, Any] = {}
    for label in labels:
        nfc = _nfc(label)
        if nfc == label or nfc not in by_nfc:
            by_nfc[nfc] = label
    return list(by_nfc.values())


def _warn_of_similar_classes(classes: Array) -> None:
    """Only the user knows whether "low" and "Low" are one class."""
    if classes.dtype != object:
        return
    seen: dict[str, Any] = {}
    for label in classes.tolist():
        similar = seen.setdefault(loosely(label), label)
        if similar != label:
            warnings.warn(
                f"The labels {show(similar)} and {show(label)} count as different classes. If they "
                "are one, spell them alike.",
                stacklevel=2,
            )
            return


def joined_classes(classes: Array, others: Array) -> Array:
    """The classes of both, sorted."""
    if others is classes:
        return classes
    new = others[positions_in(classes, others) < 0]
    if not new.size:
        return classes
    joined = as_classes([*classes.tolist(), *new.tolist()])
    _warn_of_similar_classes(joined)
    return joined.astype(classes.dtype) if classes.dtype == others.dtype else joined


def read_labels(
    y: Any, n_rows: int, weights: Floats | None = None, declared: Any = None
) -> tuple[Array, Ints, Floats]:
    """The classes, each row's position among them, and their total weights.

    A class whose rows all weigh 0 is still a class, unless the `declared` ones leave it out.
    """
    codes, values = _coded_labels(y, n_rows)
    codes_as_index = codes.astype(np.intp, copy=False)
    rows = np.bincount(codes_as_index, minlength=len(values))
    totals = rows if weights is None else np.bincount(codes_as_index, weights, len(values))
    if declared is not None:
        is_list = np.iterable(declared) and not isinstance(declared, str)
        if is_list:
            declared = list(declared)
        if not is_list or pd.isna(np.fromiter(declared, object)).any():
            raise ValueError(
                f"classes must be a list of labels, none missing, but it is {show(declared)}."
            )
    labels = values[rows > 0].tolist() if declared is None else declared
    classes = as_classes(_merge_unicode_forms(labels))
    _warn_of_similar_classes(classes)
    positions = positions_in(classes, values)
    undeclared = values[(totals > 0) & (positions < 0)]
    if undeclared.size:
        raise ValueError(f"y holds {show(undeclared[0])}, which is not in classes. Add it there.")
    if declared is None and values.dtype.kind in "iuf":
        classes = classes.astype(values.dtype)
    counts = np.bincount(positions[totals > 0], totals[totals > 0], len(classes)).astype(float)
    if np.array_equal(positions, np.arange(len(values))):
        return classes, codes.astype(np.int32), counts
    return classes, positions.take(codes), counts


def few_known_labels(y: Any, n_rows: int, classes: Array, declared: Any) -> Ints | None:
    """The positions of a few labels that need no check, since each is one of the classes."""
    if n_rows > _FEW_LABELS or type(y) not in (list, np.ndarray):
        return None
    known = classes.tolist()
    if declared is not None and (
        type(declared) not in (list, np.ndarray) or list(declared) != known
    ):
        return None
    labels = y.tolist() if isinstance(y, np.ndarray) else list(map(_as_python, y))
    if not isinstance(labels, list) or len(labels) != n_rows:
        return None
    if all(type(label) is type(known[0]) and label in known for label in labels):
        return np.array(list(map(known.index, labels)), np.int32)
    return None


def find_labels(y: Any, n_rows: int, classes: Array) -> tuple[Ints, str]:
    """Each row's position among the classes or -1, and a message on the first -1, if any."""
    codes, values = _coded_labels(y, n_rows)
    labels: Ints = positions_in(classes, values).take(codes)
    if labels.min() >= 0:
        return labels, ""
    row = int(np.argmax(labels < 0))
    return labels, (
        f"y holds {show(values[codes[row]])} in row {row}, but the model's classes are "
        f"{show(classes.tolist())}."
    )


def match_labels(y: Any, n_rows: int, classes: Array) -> Ints:
    """Each row's position among a fitted model's classes. Another label is an error."""
    labels, unknown = find_labels(y, n_rows, classes)
    if unknown:
        raise ValueError(unknown)
    return labels
