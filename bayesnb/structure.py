"""Which columns should have parents, learned from the rows.

An edge is kept if it would improve the calibrated naive model's leave-one-out predictions of the
label. Dependence that tells nothing about the class is not worth its parameters.
"""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
from scipy import special
from scipy.sparse import csgraph

from bayesnb.arrays import Bools, Floats, Ints
from bayesnb.blocks.block import Block
from bayesnb.data.examples import Examples
from bayesnb.families.conjugate import ConjugateFamily
from bayesnb.kernels.pairs import score_pairs
from bayesnb.model.edges import Edge
from bayesnb.model.fitted import Fitted, Settings
from bayesnb.model.fitting import fit
from bayesnb.model.parents import cuts_of, with_parents
from bayesnb.model.plan import Plan
from bayesnb.model.profile import Profile
from bayesnb.model.training import summarise
from bayesnb.uncertainty.held_out import HeldOut, sample_for
from bayesnb.uncertainty.terms import KnownTerms

#: Pairs are sought among so many of the most informative columns, with at most so many strata.
_MOST_COLUMNS, _MOST_STRATA = 36, 32

_ROWS_FOR_AN_EDGE = 10


def by_information(naive: Fitted, only_beyond_chance: bool = False) -> list[Hashable]:
    """The columns that are modelled on their own, from the one that tells most about the class.

    With `only_beyond_chance`, those whose information may be luck come last, in the order of X.
    """
    gains: dict[Hashable, float] = {}
    for block in naive.ignoring_gaps().blocks:
        if isinstance(block.family, ConjugateFamily) and not block.family.joint:
            bits = block.family.information(block.statistics, block.estimate())
            if only_beyond_chance:
                bits = bits * _is_beyond_chance(block, bits, len(naive.plan.names))
            gains.update(zip(block.columns, bits.round(9).tolist(), strict=True))
    return sorted(gains, key=lambda name: (-gains[name], naive.plan.positions[name]))


def _is_beyond_chance(block: Block, bits: Floats, n_columns: int) -> Bools:
    """A G-test that about one of the columns passes by luck. Numbers have a centre and a spread."""
    statistics = block.statistics
    free = np.diff(statistics.simplexes) - 1 if block.family.reads == "levels" else 2
    least = special.chdtri((statistics.shape[0] - 1) * free, 1 / n_columns)
    return np.asarray(2 * np.log(2) * bits * statistics.cells.sum(axis=0) > least)


def calibrated_naive(
    plan: Plan, examples: Examples, settings: Settings, what: str, known: KnownTerms | None = None
) -> HeldOut:
    """The model that `what` tries to improve on."""
    fitted = fit(summarise(plan, examples, settings.n_threads), settings)
    fitted.require_exact(what)
    return HeldOut.calibrated(fitted, sample_for([fitted], examples), known=known)


def with_learned_parents(
    plan: Plan, profile: Profile, examples: Examples, settings: Settings
) -> Plan:
    """The choice is the posterior's, whatever the method, so that the methods share one graph."""
    settings = replace(settings, method="posterior", engine="auto", exponent=1.0)
    naive = calibrated_naive(plan, examples, settings, 'parents="learn"')
    return with_helpful_edges(naive, profile, by_information(naive.fitted))


def with_helpful_edges(naive: HeldOut, profile: Profile, ranked: list[Hashable]) -> Plan:
    """The naive plan with a forest over the first of the `ranked` columns."""
    plan = naive.fitted.plan
    if len(ranked) > _MOST_COLUMNS:  # the luckiest of many would fool leave-one-out
        ranked = by_information(naive.fitted, only_beyond_chance=True)
    sample, counts, proba = naive.sample.examples, naive.sample.counts, np.exp(naive.log_proba)
    names, cells, sizes = _candidates(plan, profile, sample, ranked)
    if len(names) < 2:
        return plan
    z = np.zeros((len(names), len(names)))
    score_pairs(
        np.array(cells, np.int32), np.array(sizes), sample.labels.astype(np.int32), counts, proba, z
    )
    # However many pairs there are, about half of one passes by chance.
    z[z < max(1.5, -special.ndtri(1 / (len(z) * (len(z) - 1))))] = 0
    forest = -csgraph.minimum_spanning_tree(-z).toarray()
    weakest = np.sort(forest, axis=None)[::-1][: int(counts.sum() / _ROWS_FOR_AN_EDGE) + 1][-1]
    return with_parents(plan, _from_roots(forest > weakest, names), profile)


def _candidates(
    plan: Plan, profile: Profile, sample: Examples, ranked: list[Hashable]
) -> tuple[list[Hashable], list[Ints], list[int]]:
    """The columns that can be paired, with each row's stratum and the number of strata."""
    names, cells, sizes = [], [], []
    for name in ranked:
        if plan.families[name].can_have_parent:
            edge = Edge(name, name, cuts_of(name, plan, profile))
            if edge.cuts is None and profile.columns[name].distinct > _MOST_STRATA:
                continue
            view = plan.view(sample.table, (name,), 1)
            if 1 < len(strata := edge.strata_in(view)) <= _MOST_STRATA:
                found = edge.find(view, strata)
                names.append(name)
                cells.append(np.where(found < len(strata), found, -1))
                sizes.append(len(strata))
        if len(names) == _MOST_COLUMNS:
            break
    return names, cells, sizes


def _from_roots(joined: Floats, names: list[Hashable]) -> dict[Hashable, Hashable]:
    """Point each tree's edges away from its most informative column."""
    parents: dict[Hashable, Hashable] = {}
    trees = csgraph.connected_components(joined, directed=False)[1]
    roots = np.unique(trees, return_index=True)[1]
    for root in roots[np.bincount(trees) > 1]:
        order, before = csgraph.breadth_first_order(joined, root, directed=False)
        parents |= {names[j]: names[before[j]] for j in order[1:]}
    return parents
