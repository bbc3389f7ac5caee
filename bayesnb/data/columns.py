"""One column of a frame: numbers as an array, and everything else as codes into its values."""

import datetime
import decimal
import fractions
import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import narwhals as nw
import numpy as np

from bayesnb.arrays import Array, Bools, Ints
from bayesnb.data.errors import show
from bayesnb.deferred import pa, pd

type Kind = Literal["number", "boolean", "date", "string"]

_NUMBERS = (int, float, decimal.Decimal, fractions.Fraction)
_SCALARS = (str, bytes, tuple, datetime.date, datetime.time, datetime.timedelta, *_NUMBERS)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")

BOOLEAN_WORDS = {
    **dict.fromkeys(["true", "yes", "예", "네"], True),
    **dict.fromkeys(["false", "no", "아니오", "아니요"], False),
}


def as_boolean(value: object) -> bool | None:
    """The truth value of a boolean, or of a word such as "yes". None for anything else."""
    if isinstance(value, str):
        return BOOLEAN_WORDS.get(value.lower())
    return value if isinstance(value, bool) else None


@dataclass(frozen=True, slots=True)
class Column:
    """`data` holds numbers with NaN for missing, or codes into `values` with -1 for missing.

    Decoding appends a missing value to `values`, which is the item that the code -1 selects.
    """

    kind: Kind
    data: Array
    values: list[Any] | None = None
    #: Whether the user has said that `values` are in a meaningful order.
    ordered: bool = False
    #: Whether the days of a column of the kind "date" are a length of time.
    is_duration: bool = False

    @property
    def is_calendar(self) -> bool:
        return self.kind == "date" and not self.is_duration

    def rows(self, rows: slice | Ints) -> Column:
        return Column(self.kind, self.data[rows], self.values, self.ordered, self.is_duration)

    def only(self, kept: Bools) -> Column:
        """With the other cells missing."""
        # NaN would make floats of integers, and those past 2**53 would round.
        if self.values is None and not _has_long_integers(self.data):
            return replace(self, data=np.where(kept, self.data, np.nan))
        codes, values = self.coded()
        return replace(self, data=np.where(kept, codes, -1), values=values)

    def with_cells(self, rows: Ints, cells: Array) -> Column:
        """With other values in some rows. Dates come as days."""
        if self.values is None and cells.dtype != object:
            data = self.data.astype(float)
            data[rows] = cells
            return replace(self, data=data)
        codes, values = self.coded()
        new, added = pd.factorize(cells)
        codes = codes.astype(np.int32)
        codes[rows] = len(values) + new
        return replace(self, data=codes, values=[*values, *added.tolist()])

    def coded(self) -> tuple[Ints, list[Any]]:
        """Each cell's position among the values, or -1, and the values."""
        if self.values is not None:
            return self.data, self.values
        native = np.float32 if self.data.dtype == np.float16 else self.data.dtype.newbyteorder("=")
        data = self.data.astype(native, copy=False)
        codes, values = pd.factorize(data)
        return codes, values.tolist()

    def as_written(self) -> Array:
        """The cells as the user wrote them, with None for missing."""
        codes, values = self.coded()
        if self.kind == "boolean" or self.is_calendar:
            values = list(map(written_date if self.is_calendar else bool, values))
        return np.fromiter([*values, None], object)[codes]

    def gaps(self) -> Bools:
        """Which cells are missing."""
        return np.asarray(self.data != self.data if self.values is None else self.data < 0)

    def is_blank(self) -> bool:
        return bool(self.gaps().all())

    def as_dates(self) -> Column:
        """ISO 8601 strings as dates. Any other value becomes missing."""
        codes, values = self.coded()
        # pandas would take "2024" for its first day, and "now" for this moment.
        texts = (str(value).strip() for value in values)
        dates = [text if _ISO_DATE.match(text) else None for text in texts]
        series = pd.Series([*dates, None], dtype=object)
        stamps = pd.to_datetime(series, format="ISO8601", utc=True, errors="coerce")
        return Column("date", _as_days(stamps)[codes])

    def numbers(self) -> Array:
        """The cells as numbers, with NaN for those that are missing or are not numbers."""
        if self.values is None:
            return self.data
        values = self.values
        if all(as_boolean(value) is not None for value in values):
            values = list(map(as_boolean, values))
        numbers = pd.to_numeric(np.array([*values, None], dtype=object), errors="coerce")
        return np.asarray(numbers, dtype=float)[self.data]


def _has_long_integers(data: Array) -> bool:
    if data.dtype.kind not in "iu":
        return False
    return max(int(data.max(initial=0)), -int(data.min(initial=0))) > 2**53


def written_date(days: float) -> str:
    """Days since 1970 in ISO 8601, to the second, and without the time of a midnight."""
    return str(np.datetime64(round(days * 86_400), "s")).removesuffix("T00:00:00")


def _as_days(series: pd.Series) -> Array:
    """Dates as days since 1970 (UTC), and durations in days."""
    if getattr(series.dtype, "tz", None) is not None:
        series = series.dt.tz_convert(None)
    stamps = series.to_numpy()
    elapsed = stamps - np.datetime64("1970-01-01") if stamps.dtype.kind == "M" else stamps
    return np.asarray(elapsed / np.timedelta64(1, "D"))


def _from_values(name: Hashable, codes: Ints, values: list[Any]) -> Column:
    """A column of Python objects, whose kind is inferred from its distinct values."""
    types = set(map(type, values))
    if types == {str}:
        return Column("string", codes, values)
    values = [
        value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value
        for value in values
    ]
    types = set(map(type, values))
    if any(issubclass(kind, complex) for kind in types):
        raise ValueError(f"Complex data not supported: column {show(name)} holds complex numbers.")
    if all(issubclass(kind, _NUMBERS) for kind in types):
        # Whole numbers past 2**53 stay coded: as floats, some would round to the same.
        largest = max((abs(value) for value in values if isinstance(value, int)), default=0)
        if largest > 1e308:
            raise ValueError(
                f"Column {show(name)} holds a whole number beyond 1e308. Rescale the column, or "
                "convert it to strings."
            )
        if largest <= 2**53:
            numbers = np.array([*values, np.nan], dtype=float)[codes]
            return Column("boolean" if types == {bool} else "number", numbers)
        return Column("number", codes, values)
    if all(issubclass(kind, datetime.date | np.datetime64) for kind in types):
        stamps = pd.to_datetime(pd.Series([*values, None], dtype=object), utc=True)
        return Column("date", _as_days(stamps)[codes])
    if all(issubclass(kind, datetime.timedelta | np.timedelta64) for kind in types):
        durations = pd.to_timedelta(pd.Series([*values, None], dtype=object))
        return Column("date", _as_days(durations)[codes], is_duration=True)
    scalars = (*_SCALARS, pd.Interval)
    return Column("string", codes, [v if isinstance(v, scalars) else str(v) for v in values])


def from_value(name: Hashable, value: Any) -> Column:
    """A column of one number, string or boolean, or of one missing cell."""
    if value is None or value != value:
        return Column("number", np.full(1, np.nan))
    if not isinstance(value, str | np.bool_) and abs(value) <= 2**53:
        return Column("boolean" if isinstance(value, bool) else "number", np.array([value]))
    return _from_values(name, np.zeros(1, np.int32), [value])


def from_strings(strings: Sequence[str]) -> Column:
    """Python has kept the hashes of its own strings, so a dict codes them faster than pandas."""
    codes: dict[str, int] = {}
    data = np.array([codes.setdefault(string, len(codes)) for string in strings], np.int32)
    return Column("string", data, list(codes))


def _from_categories(name: Hashable, codes: Ints, dtype: pd.CategoricalDtype) -> Column:
    """A categorical of numbers or dates is still categorical, so it stays coded."""
    categories = dtype.categories.tolist()
    levels = _from_values(name, np.arange(len(categories)), categories)
    if levels.kind == "date":
        return Column("date", codes, levels.data.tolist(), is_duration=levels.is_duration)
    return Column("string", codes, levels.values or categories, bool(dtype.ordered))


def _from_arrow_strings(strings: pa.Array | pa.ChunkedArray) -> Column:
    coded = strings.dictionary_encode()
    coded = coded.combine_chunks() if isinstance(coded, pa.ChunkedArray) else coded
    codes = coded.indices.fill_null(-1) if coded.null_count else coded.indices
    return Column("string", codes.to_numpy(), coded.dictionary.to_pylist())


def from_pandas(name: Hashable, series: pd.Series) -> Column:
    dtype = series.dtype
    kind: Kind = "boolean" if dtype.kind == "b" else "number"
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        return Column(kind, series.to_numpy())
    if dtype.kind in "Mm" and not isinstance(dtype, pd.ArrowDtype):
        return Column("date", _as_days(series), is_duration=dtype.kind == "m")
    if dtype.kind in "bf":
        return Column(kind, series.to_numpy(dtype=float, na_value=np.nan))
    if isinstance(dtype, pd.CategoricalDtype):
        return _from_categories(name, series.array.codes, dtype)
    if isinstance(dtype, pd.ArrowDtype) and pa.types.is_dictionary(dtype.pyarrow_dtype):
        if dtype.pyarrow_dtype.ordered:  # as a Polars Enum is
            codes = pa.dictionary(pa.int32(), dtype.pyarrow_dtype.value_type, ordered=True)
            return from_pandas(name, pa.array(series.array).cast(codes).to_pandas())
        series = series.astype(pd.ArrowDtype(dtype.pyarrow_dtype.value_type))
    if isinstance(dtype, pd.StringDtype) and dtype.storage == "pyarrow":
        return _from_arrow_strings(pa.array(series.array))
    try:
        codes, values = pd.factorize(
            series.to_numpy() if isinstance(dtype, np.dtype) else series.array
        )
    except (TypeError, NotImplementedError) as error:
        raise TypeError(
            f"Column {show(name)} holds lists or other containers, but each cell's argument must "
            "be a string, a number, a boolean or a date. Flatten the column, or drop it."
        ) from error
    return _from_values(name, codes.astype(np.int32), np.asarray(values, dtype=object).tolist())


def from_narwhals(name: Hashable, series: nw.Series[Any]) -> Column:
    if series.dtype in (nw.Object, nw.Int128, nw.UInt128):  # which Arrow cannot hold
        return from_array(name, np.fromiter(series.to_list(), object))
    if series.dtype.is_float() or (series.dtype.is_integer() and not series.null_count()):
        return Column("number", series.to_numpy())
    if series.dtype == nw.String:
        return _from_arrow_strings(series.to_arrow())
    column = from_pandas(name, pd.Series(pd.arrays.ArrowExtensionArray(series.to_arrow())))
    return replace(column, kind="boolean") if series.dtype == nw.Boolean else column


def from_array(name: Hashable, array: Array) -> Column:
    if np.ma.isMaskedArray(array):
        return from_pandas(name, pd.Series(np.ma.getdata(array)).mask(np.ma.getmaskarray(array)))
    return from_pandas(name, pd.Series(array, dtype=object if array.dtype.kind in "OSUT" else None))
