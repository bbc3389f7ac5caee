"""A short stand-in for a long column, from which `make_plan` chooses the same family.

That choice rests on a column's type, on its numbers of cells and of distinct values, and on what
some of those values look like. A census keeps those, in memory that the file's length hardly moves.
"""

import math
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import polars as pl

from bayesnb.arrays import Array

_KEPT_VALUES = 2000

#: Hashes are counted in this many ranges, so that only one range is in memory at a time.
_RANGES = 64
_EDGES = np.arange(_RANGES, dtype=np.uint64) * np.uint64(2**64 // _RANGES)


class Census:
    """One column's counts. The hashes of its values go to `scratch`, a file that all share."""

    def __init__(self, scratch: BinaryIO) -> None:
        self._scratch = scratch
        self._runs: list[Array] = []
        self._sample: pl.Series | None = None
        self._present, self._has_gaps = 0, False
        #: Numbers with three values and a repeat or a fraction can only be measurements.
        self._measured = False

    def add(self, cells: pl.Series) -> None:
        if self._measured:
            return
        cells = cells.fill_nan(None) if cells.dtype.is_float() else cells
        values = cells.drop_nulls().unique()
        self._present += cells.count()
        self._has_gaps |= cells.has_nulls()
        if cells.dtype != pl.String and len(values) > 2:
            fractions = cells.dtype.is_float() and (values % 1 != 0).any()
            if fractions or len(values) < len(cells) or not cells.dtype.is_numeric():
                self._sample, self._measured = values.gather([0, 1, 2, 2]), True
                return
        hashes = np.sort(values.hash().to_numpy())
        starts = np.append(np.searchsorted(hashes, _EDGES), len(hashes))
        self._runs.append(self._scratch.seek(0, 2) + hashes.itemsize * starts)
        self._scratch.write(hashes.tobytes())
        # The smallest hashes pick values evenly from the whole file, whatever its order.
        values = values if self._sample is None else pl.concat([self._sample, values]).unique()
        values = values.gather(values.hash().arg_sort().head(_KEPT_VALUES))
        # Built anew, because gathered strings keep their whole batch alive.
        self._sample = (
            pl.Series(values.to_list(), dtype=pl.String) if values.dtype == pl.String else values
        )

    def _distinct_in(self, part: int) -> int:
        hashes = bytearray()
        for starts in self._runs:
            self._scratch.seek(starts[part])
            hashes += self._scratch.read(starts[part + 1] - starts[part])
        return pl.Series(np.frombuffer(hashes, np.uint64)).n_unique()

    def stand_in(self) -> Any:
        """A pandas Series of some of the values, repeated as often as the column's are."""
        assert self._sample is not None
        values, kept = self._sample.to_pandas(), len(self._sample)
        if self._measured or not kept:
            return values if kept else pd.Series([np.nan])
        distinct = kept if kept < _KEPT_VALUES else sum(map(self._distinct_in, range(_RANGES)))
        # Past this many repeats, further ones change nothing.
        length = min(math.ceil(kept * self._present / distinct), kept**2 + 100)
        codes = np.resize(np.arange(kept, dtype=np.int16), length)
        if self._sample.dtype == pl.String:
            return pd.Series(pd.Categorical.from_codes(codes, values))
        return pd.Series(values.to_numpy()[codes[: 2 * kept]]).reindex(
            range(min(length, 2 * kept) + self._has_gaps)
        )
