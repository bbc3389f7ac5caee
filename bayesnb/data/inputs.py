"""Whatever a user passes as X, as a `Table`."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse

from bayesnb.arrays import Array, Names
from bayesnb.data import columns
from bayesnb.data.cells import MALFORMED
from bayesnb.data.errors import show
from bayesnb.data.row import RowTable, are_plain
from bayesnb.data.table import ArrayRow, ArrayTable, FrameTable, SparseTable, Table
from bayesnb.deferred import pa, pd
from bayesnb.kernels.threads import CHUNK_CELLS

#: The name of the one column of a list of texts.
_TEXT_COLUMN = "text"


def as_table(X: Any) -> Table:
    """View an array, list, frame, sparse matrix or sequence of texts as a table."""
    if type(X) is np.ndarray and X.ndim == 2 and X.size == X.shape[1] > 0 and X.dtype.kind in "iuf":
        return ArrayRow(X)
    if type(X) is dict and X and are_plain(X.values()):
        return RowTable.of(X)
    if isinstance(X, Table):
        return X
    table = _from_array(X) if isinstance(X, np.ndarray) else _from_other(X)
    shape = (len(table), len(table.names))
    if 0 in shape:
        what = "sample" if len(table) == 0 else "feature"
        raise ValueError(
            f"X is empty: it has 0 {what}(s) (shape={shape}) while a minimum of 1 is required."
        )
    return table


def _from_other(X: Any) -> Table:
    if nw.dependencies.is_pandas_dataframe(X):
        return _from_pandas(X)
    if sparse.issparse(X):
        return _from_sparse(X)
    if nw.dependencies.is_pandas_series(X):
        return _from_texts(columns.from_pandas(X.name, X), X.name)
    if isinstance(X, Mapping):
        one_row = all(np.ndim(value) == 0 for value in X.values())
        return _from_pandas(pd.DataFrame([dict(X)] if one_row else dict(X)))
    if isinstance(X, list | tuple):
        return _from_list(X)
    if isinstance(X, str):
        raise ValueError(f"X is the single string {show(X)}. Pass a list of texts, or a table.")
    native: Any = nw.from_native(X, allow_series=True, pass_through=True)
    if isinstance(native, nw.DataFrame):
        return _from_narwhals(native)
    if isinstance(native, nw.Series):
        return _from_texts(columns.from_narwhals(native.name, native), native.name or None)
    if isinstance(native, nw.LazyFrame):
        raise TypeError(
            "X is a lazy frame. Collect it first, or use bayesnb.distributed for a Dask frame."
        )
    if hasattr(X, "__arrow_c_stream__") and hasattr(X, "schema"):  # record batches and the like
        return _from_narwhals(nw.from_native(pa.table(X), eager_only=True))
    if hasattr(X, "coords") and len(X.dims) == 2 and X.dims[1] in X.coords:  # labelled by xarray
        return _from_pandas(X.to_pandas())
    return _from_array(np.asarray(X))


def _row_as_dict(row: Any) -> dict[Any, Any] | None:
    """A mapping, a Series or a named tuple as a dict. None for a row without names."""
    if hasattr(row, "keys"):
        return dict(row)
    # A named tuple renames invalid field names to _1 and so on, which loses the column names.
    named = hasattr(row, "_fields") and not any(name.startswith("_") for name in row._fields)
    return row._asdict() if named else None


def _from_list(rows: Sequence[Any]) -> Table:
    if rows and _row_as_dict(rows[0]) is not None:
        records = list(map(_row_as_dict, rows))
        if len(rows) == 1 and records[0] and are_plain(records[0].values()):
            return RowTable.of(records[0])
        return _from_pandas(pd.DataFrame(records))
    if rows and type(rows[0]) is str and set(map(type, rows)) == {str}:
        return _from_texts(columns.from_strings(rows), None)
    if rows and np.ndim(rows[0]) == 0:
        return _from_array(np.fromiter(rows, dtype=object))
    try:
        array = np.array(rows)
    except ValueError as error:
        raise ValueError(
            "The rows of X differ in length. Write None for a missing cell."
        ) from error
    # NumPy turns the numbers of a mixed row into strings.
    return _from_array(array if array.dtype.kind in "biuf" else np.array(rows, dtype=object))


def _from_texts(column: columns.Column, name: Hashable) -> Table:
    if column.kind != "string" and not np.isnan(column.numbers()).all():
        raise ValueError(
            "X is one-dimensional, which only texts may be. Reshape your data: X.reshape(-1, 1) "
            "is one column, and X.reshape(1, -1) is one row."
        )
    names = (_TEXT_COLUMN if name is None else name,)
    return FrameTable(lambda _: column, names, len(column.data), named=False)


def _from_array(X: Array) -> Table:
    if X.dtype.names:
        return _from_pandas(pd.DataFrame(X))
    if X.ndim == 1:
        return _from_texts(columns.from_array(_TEXT_COLUMN, X), None)
    if X.ndim != 2:
        raise ValueError(
            f"X must have rows and columns, but its shape is {X.shape}. Flatten images with "
            "X.reshape(len(X), -1)."
        )
    if X.dtype.kind in "biuf":
        return ArrayTable(X)
    X = np.asarray(X) if isinstance(X, np.matrix) else X
    return FrameTable(
        lambda j: columns.from_array(j, X[:, j]), range(X.shape[1]), len(X), named=False
    )


def _from_sparse(X: sparse.sparray | sparse.spmatrix) -> Table:
    if X.ndim != 2 or X.dtype.kind not in "biuf":
        raise ValueError(
            f"A sparse X must be a real matrix, but it is {X.dtype} of shape {X.shape}."
        )
    if X.format != "csr":
        # SciPy converts without looking at the indices, so they are checked on a copy first.
        try:
            X = X.copy()
            if hasattr(X, "check_format"):
                X.check_format(full_check=True)
            X = X.tocsr()
        except ValueError as error:
            raise ValueError(MALFORMED) from error
    starts, stored = X.indptr, min(len(X.indices), len(X.data))
    if (
        len(starts) != X.shape[0] + 1
        or starts[0] != 0
        or starts[-1] > stored
        or (np.diff(starts) < 0).any()
    ):
        raise ValueError(MALFORMED)
    return SparseTable(X)


def _unique_names(names: list[Any]) -> Names:
    if len(set(names)) < len(names):
        repeated = Counter(names).most_common(1)[0][0]
        raise ValueError(f"X has more than one column named {show(repeated)}. Rename or drop one.")
    return tuple(names)


def _is_one_array(frame: pd.DataFrame) -> bool:
    """Whether `to_numpy` gives a view of the frame's memory rather than a copy."""
    return np.may_share_memory(frame.iloc[:1].to_numpy(), frame.iloc[:, 0].to_numpy())


def _from_pandas(frame: pd.DataFrame) -> Table:
    names = _unique_names(frame.columns.tolist())
    dtypes = set(frame.dtypes.tolist())
    shared = next(iter(dtypes)) if len(dtypes) == 1 else None
    if isinstance(shared, np.dtype) and shared.kind in "biuf":
        if frame.size <= CHUNK_CELLS or _is_one_array(frame):
            return ArrayTable(frame.to_numpy(), names)
    elif names and all(isinstance(d, pd.SparseDtype) and d.fill_value == 0 for d in dtypes):
        return SparseTable(frame.sparse.to_coo().tocsr(), names)
    is_row = len(frame) == 1 and not any(isinstance(d, pd.CategoricalDtype) for d in dtypes)
    if is_row and names and are_plain(cells := tuple(frame.to_numpy(object)[0])):
        return RowTable(names, cells)
    return FrameTable(
        lambda j: columns.from_pandas(names[j], frame[names[j]]), names, len(frame), named=True
    )


def _from_narwhals(frame: Any) -> Table:
    names = _unique_names(frame.columns)
    if len(frame) * len(names) <= CHUNK_CELLS and all(d.is_float() for d in frame.schema.dtypes()):
        return ArrayTable(frame.to_numpy(), names)

    def read(j: int) -> columns.Column:
        return columns.from_narwhals(names[j], frame.get_column(names[j]))

    return FrameTable(read, names, len(frame), named=True)
