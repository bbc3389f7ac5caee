"""Counting and looking up coded levels, and the search for their default prior.

A code is a small whole number. Column j's codes are kept at `starts[j] + code` of a flat table.
"""

import math

import numpy as np

from bayesnb.arrays import Array, Floats, Ints
from bayesnb.kernels.jit import kernel
from bayesnb.kernels.lanes import WIDTH, full, load, store, where
from bayesnb.kernels.special import log_rising


@kernel
def count_codes(codes: Array, starts: Ints, labels: Ints, weights: Floats, out: Floats) -> None:
    """out[labels[i], starts[j] + codes[i, j]] += weights[i]. Negative or NaN codes are skipped."""
    for i in range(codes.shape[0]):
        k, weight = np.uintp(labels[i]), weights[i]
        for j in range(codes.shape[1]):
            if 0 <= codes[i, j] < starts[j + 1] - starts[j]:
                out[k, np.uintp(starts[j] + np.intp(codes[i, j]))] += weight


@kernel
def look_up(codes: Array, starts: Ints, table: Ints, absent: int, out: Ints) -> None:
    """out[i, j] = table[starts[j] + codes[i, j]], or `absent` if column j has no such code."""
    for i in range(codes.shape[0]):
        for j in range(codes.shape[1]):
            code = codes[i, j]
            known = 0 <= code < starts[j + 1] - starts[j] and code == np.intp(code)
            out[i, j] = table[np.uintp(starts[j] + np.intp(code))] if known else absent


@kernel
def best_concentrations(
    counts: Floats,
    shares: Floats,
    starts: Ints,
    runs: Ints,
    grid: Floats,
    log_prior: Floats,
    out: Floats,
) -> None:
    """Write the most probable s of `grid` for each run of simplexes, under Dirichlet(s * shares).

    `counts` is (classes, entries) and `shares` (entries,). `starts` divides the entries into
    simplexes, and `runs` those into the runs that share an s. To the (runs, grid) `log_prior`,
    each class and simplex adds sum(log_rising(s * shares, counts)) - log_rising(s, sum(counts)).
    """
    evidence = np.empty(len(grid))
    for j in range(len(out)):
        for g in range(0, len(grid), WIDTH):
            strength, score = load(grid, (g,)), load(log_prior[j], (g,))
            strength = where(strength > 0, strength, 1)  # lanes past the end of the grid hold 0
            for simplex in range(runs[j], runs[j + 1]):
                for k in range(counts.shape[0]):
                    rows = 0.0
                    for entry in range(starts[simplex], starts[simplex + 1]):
                        if counts[k, entry] > 0:
                            rows += counts[k, entry]
                            score += log_rising(strength * shares[entry], full(counts[k, entry]))
                    if rows > 0:
                        score -= log_rising(strength, full(rows))
            store(evidence, (g,), score)
        best = -math.inf
        for g in range(len(grid)):
            if evidence[g] > best + 1e-7:  # rounding must not decide a tie
                best, out[j] = evidence[g], grid[g]
