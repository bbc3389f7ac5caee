from functools import reduce

import numpy as np
from scipy import stats

from bayesnb.data.examples import Examples
from bayesnb.data.inputs import as_table
from bayesnb.data.kept_rows import KeptRows


def samples(X, y, ends):
    batches = enumerate(zip(np.split(X, ends), np.split(y, ends), strict=True))
    return [KeptRows.of(x, Examples.read(as_table(x), labels), i) for i, (x, labels) in batches]


def test_rows_come_evenly_from_unequal_batches_with_every_class():
    row = np.arange(200_000)
    y = np.where(row % 20_000 == 7, 10 + row, row // 100_000)
    parts = samples(row[:, None], y, [10, 5000, 150_000])
    kept = reduce(KeptRows.merge, parts)
    rows = kept.X[:, 0]
    assert len(set(rows)) == 20_000
    assert stats.kstest(rows / len(row), "uniform").pvalue > 0.01
    assert kept.classes[kept.labels].tolist() == y[rows].tolist()
    assert set(y[rows]) == set(y)
    starts = np.array([0, 10, 5000, 150_000])
    assert (starts[kept.origins[:, 0]] + kept.origins[:, 1]).tolist() == rows.tolist()
    as_a_tree = parts[0].merge(parts[1]).merge(parts[2].merge(parts[3]))
    assert as_a_tree.X.tolist() == kept.X.tolist()


def test_a_wide_table_keeps_fewer_rows():
    parts = samples(np.zeros((3000, 4096), np.int8), np.arange(3000) % 2, [1500])
    assert reduce(KeptRows.merge, parts).X.shape == (2048, 4096)
