"""Whether any mix of the classes explains a batch's averages."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple, get_args

import numpy as np
from scipy import optimize, special, stats

from bayesnb.arrays import Floats
from bayesnb.data.table import Table
from bayesnb.deferred import pd
from bayesnb.drift.averages import Averages, Kind, averages_of
from bayesnb.model.fitted import Fitted

#: A smaller change is no drift, however sure it is: in standard deviations of one row's quantity.
_LEAST_CHANGE = 0.1


class _Test(NamedTuple):
    p_value: float
    size: float
    kind: Kind
    change: str


def drift(fitted: Fitted, table: Table, false_alarm: float) -> Any:
    if not (sizes := fitted.training.class_counts).any():
        raise ValueError("drift compares a batch with the training rows, and this model has none.")
    every = list(averages_of(fitted, table))
    shares = _class_shares(every, sizes, len(table))
    n_trained = 1 / (shares**2 / np.maximum(sizes, 1)).sum()
    by_column: dict[Hashable, list[_Test]] = {}
    for averages in every:
        by_column.setdefault(averages.column, []).append(
            _test(averages, shares, len(table), n_trained)
        )
    lines = {name: _line(tests, false_alarm / len(by_column)) for name, tests in by_column.items()}
    # Blocks gather their columns, so put them back in the order of X.
    names = sorted(lines, key=lambda name: fitted.plan.positions.get(name, len(lines)))
    index = pd.Index(names, name="column", tupleize_cols=False)
    columns = ["drifted", "p_value", "size", "kind", "change"]
    return pd.DataFrame([lines[name] for name in names], index, columns).astype({"drifted": bool})


def _line(tests: Sequence[_Test], level: float) -> tuple[bool, float, float, str, str]:
    """More gaps also thin out every value, so the first kind of change is the one to report."""
    failed = [t for t in tests if t.p_value * len(tests) < level and t.size > _LEAST_CHANGE]
    order = get_args(Kind.__value__).index
    shown = min(failed or tests, key=lambda t: (order(t.kind) if failed else 0, t.p_value, -t.size))
    words = (shown.kind, shown.change) if failed else ("", "")
    return bool(failed), min(shown.p_value * len(tests), 1), shown.size, *words


def _variance(averages: Averages, expected: Floats, n_rows: int) -> Floats:
    if averages.variance is not None:
        return averages.variance + 1e-300
    share = ((averages.found + expected) / 2).clip(1 / (n_rows + 2), 1 - 1 / (n_rows + 2))
    return np.asarray(share * (1 - share))


def _class_shares(every: Sequence[Averages], sizes: Floats, n_rows: int) -> Floats:
    """The shares that explain most of the averages. A column that they cannot gets little say.

    `prevalence` would not do: one drifted column can decide it, and so make others seem to drift.
    """
    usual = shares = sizes / sizes.sum()
    if not every:
        return np.asarray(shares)
    noise = np.sqrt(1 / n_rows + 1 / sizes.sum())
    units = [noise * np.sqrt(_variance(a, usual @ a.by_class, n_rows)) for a in every]
    # (quantities, classes): by how many standard errors a batch of one class would differ.
    gaps = np.vstack([((a.by_class - a.found) / u).T for a, u in zip(every, units, strict=True)])
    columns = {name: j for j, name in enumerate(dict.fromkeys(a.column for a in every))}
    owners = np.repeat([columns[a.column] for a in every], [len(a.names) for a in every])
    for _ in range(20):
        misfits = np.zeros(len(columns))
        np.maximum.at(misfits, owners, (gaps @ shares) ** 2)
        weighted = gaps / np.sqrt(np.bincount(owners) * (1 + misfits / 9) ** 1.5)[owners, None]
        # The rows below keep the usual shares where nothing tells, and make the shares sum to 1.
        system = np.vstack(
            [weighted, 0.1 * (np.eye(len(sizes)) - usual[:, None]), np.ones(len(sizes))]
        )
        shares = optimize.nnls(system, np.eye(1, len(system), len(system) - 1)[0])[0]
        shares /= shares.sum()
    return np.asarray(shares)


def _smaller_tail(count: Floats, n: int, a: Floats, b: Floats) -> Floats:
    """Of a beta-binomial. It is log-concave, so terms 20 deviations beyond `count` add nothing."""
    sd = np.sqrt(n * a * b * (a + b + n) / (a + b + 1)) / (a + b)
    steps = np.arange(min(20 * (sd.max() + 1), n + 1))[:, None]
    below, above = (stats.betabinom.pmf(count + way * steps, n, a, b) for way in (-1, 1))
    return np.asarray(np.minimum(below.sum(axis=0), above.sum(axis=0)))


def _test(averages: Averages, shares: Floats, n_rows: int, n_trained: float) -> _Test:
    """Of the quantity that changed most surely, with Bonferroni's correction for the others."""
    expected, found = shares @ averages.by_class, averages.found
    sizes = np.abs(found - expected) / np.sqrt(_variance(averages, expected, n_rows))
    if averages.variance is None:
        ones, count = (expected * n_trained).clip(0, n_trained), np.round(found * n_rows)
        tails = _smaller_tail(count, n_rows, ones + 1, n_trained - ones + 1)
        tails = np.where(np.isclose(found, expected), 0.5, tails)
    else:
        freedom = max(min(n_rows, n_trained) - 1, 1)
        tails = special.stdtr(freedom, -sizes / np.sqrt(1 / n_rows + 1 / n_trained))
    j = int(np.lexsort((-sizes, tails))[0])
    if averages.variance is None:
        name = averages.names[j]
        change = f"{found[j]:.0%} of rows are {name}, where {expected[j]:.0%} were expected"
    else:
        i = 0 if sizes[0] > 1 else j  # a mean that has moved so far also explains a wider spread
        way = "higher" if found[i] > expected[i] else "lower"
        change = f"{averages.names[i]} is {way} than expected"
    return _Test(min(2 * len(tails) * float(tails[j]), 1), float(sizes[j]), averages.kind, change)
