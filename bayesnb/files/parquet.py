"""A Parquet file in batches, in types that Polars can hold."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import polars as pl
import pyarrow as pa
from pyarrow import parquet

from bayesnb.data.errors import show
from bayesnb.files.rows import with_row_numbers

BATCH_CELLS = 2**19

#: pandas and Dask store an index that has no name as one more column.
_INDEX_NAMES = ("__index_level_", "__null_dask_index__")


class Parquet:
    def __init__(self, path: Path) -> None:
        self.path = path
        with self._open() as file:
            schema = file.schema_arrow
        # pandas stores its index last, where it would pass for the target.
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        names = sorted(schema.names, key=lambda name: name not in index)
        self.names = tuple(name for name in names if not name.startswith(_INDEX_NAMES))
        if not self.names:
            raise ValueError(f"{path.name} is empty.")
        name, count = Counter(self.names).most_common(1)[0]
        if count > 1:
            raise ValueError(f"{path.name} has {count} columns named {show(name)}. Rename them.")

    def _open(self) -> parquet.ParquetFile:
        try:
            return parquet.ParquetFile(self.path, pre_buffer=False, buffer_size=2**16)
        except pa.ArrowException as error:
            raise ValueError(f"{self.path.name} is not a readable Parquet file: {error}") from None

    def batches(self) -> Iterator[pl.DataFrame]:
        first, size = 1, min(2**15, BATCH_CELLS // len(self.names) + 1)
        with self._open() as file:
            for arrow in file.iter_batches(size, use_threads=False):
                batch = pl.DataFrame([self._column(name, arrow[name]) for name in self.names])
                yield with_row_numbers(batch, first)
                first += len(arrow)

    def _column(self, name: str, array: pa.Array) -> pl.Series:
        try:
            return pl.Series(name, _cast_for_polars(array))
        except pa.ArrowException, pl.exceptions.PolarsError, pl.exceptions.PanicException:
            raise ValueError(
                f"Column {show(name)} of {self.path.name} has the type {array.type}, which cannot "
                "be read. Save it as numbers, dates or text, or save the file without it."
            ) from None


def _cast_for_polars(array: pa.Array) -> pa.Array:
    if isinstance(array, pa.ExtensionArray):
        array = array.storage
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    dtype = array.type
    if pa.types.is_timestamp(dtype) and dtype.tz:  # Polars knows no zone such as +05:30
        return array.cast(pa.timestamp(dtype.unit, "UTC"))
    if pa.types.is_decimal(dtype):  # through the digits, so that 0.3 is the float 0.3
        return array.cast(pa.string()).cast(pa.float64())
    if pa.types.is_float16(dtype):
        return array.cast(pa.float32())
    return array.cast(pa.string()) if pa.types.is_null(dtype) else array
