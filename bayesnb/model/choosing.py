"""The family that fits each undeclared column, judged on a sample of the rows.

Nothing here depends on the method, on the order of the rows or on a column's unit.
"""

import math
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from bayesnb.arrays import Floats
from bayesnb.blocks.block import Block
from bayesnb.blocks.posterior import ConjugatePosterior
from bayesnb.data.profile import ColumnProfile
from bayesnb.data.sample import RowSample
from bayesnb.data.table import ArrayTable, Table
from bayesnb.families.base import Family
from bayesnb.families.categorical import Categorical
from bayesnb.families.conjugate import AnyConjugate
from bayesnb.families.gaussian import Gaussian
from bayesnb.families.nonparametric import Nonparametric
from bayesnb.families.scoring import UNTEMPERED
from bayesnb.kernels.normalise import normalise
from bayesnb.kernels.threads import chunks
from bayesnb.model.by_type import LEVELS, NUMBERS, Chosen, families_by_type
from bayesnb.model.gaps import with_informative_gaps
from bayesnb.model.profile import Profile
from bayesnb.model.scales import likert_order
from bayesnb.model.shapes import Shapes

#: Fewer cells than this show no shape.
_FEWEST_CELLS = 12

#: Beyond these, values are no bell: skewness, kurtosis, and the share of the commonest value.
_SKEWNESS, _KURTOSIS, _COMMONEST = 1, 5, 0.35

#: So many distinct values, or fewer, are codes or the points of a scale if they recur.
_FEW_VALUES = 7

#: Where a test of normality within the classes raises a doubt, the two families compete in
#: leave-one-out log P(label | column). The Gaussian stays unless the tree leads by so many nats.
#: Where the test is beyond doubt, it is the Gaussian that has to lead.
_IN_DOUBT, _BEYOND_DOUBT, _LEAD = 0.05, 0.001, 3
_MANY_COLUMNS = 200

_TREE = Nonparametric()
_FLAGS = Chosen(Categorical(), "only 0 and 1")
_BELL = Chosen(Gaussian(), "near enough to a bell")


def families_that_fit(profile: Profile) -> dict[Any, Chosen]:
    chosen = families_by_type(profile)
    if profile.are_counts or profile.are_sentences or not chosen:
        return chosen
    shapes = (
        Shapes.of(profile.sample) if any(found is NUMBERS for found in chosen.values()) else None
    )
    doubtful = {}
    for name, found in chosen.items():
        if found is LEVELS:
            chosen[name] = _by_order(profile.columns[name])
        elif found is NUMBERS and shapes is not None:
            j = profile.positions[name]
            by_values = _by_values(name, profile) if shapes.may_have_ties[j] else None
            chosen[name] = by_values or _by_moments(shapes, j, name in profile.dates)
            if chosen[name] is _BELL and shapes.normality[j] < _IN_DOUBT:
                doubtful[name] = shapes.normality[j]
    # Of very many columns, a few lead by luck, and a calibration would then trust just those.
    needed = _LEAD + math.log(max(len(chosen) / _MANY_COLUMNS, 1))
    for (name, p_value), lead in zip(
        doubtful.items(), _leads(list(doubtful), profile), strict=True
    ):
        if lead > needed:
            chosen[name] = _tree("a tree predicts the class better than a bell")
        elif lead > -_LEAD and p_value < _BEYOND_DOUBT:
            chosen[name] = _tree("no bell within the classes")
    for name, reason in with_informative_gaps(profile).items():
        if isinstance(family := chosen[name].choice, Family):
            informative = replace(family, missing="informative")
            chosen[name] = Chosen(informative, f"{chosen[name].reason}; {reason}")
    return chosen


def _tree(reason: str) -> Chosen:
    return Chosen(_TREE, reason)


def _by_order(column: ColumnProfile) -> Chosen:
    if len(order := column.order or likert_order(column.counts)) > 2:
        # Nobody declared these levels, so a later batch is not refused for having another.
        return Chosen(Nonparametric(levels=order, others="ignore"), "ordered levels")
    return LEVELS


def _by_values(name: Hashable, profile: Profile) -> Chosen | None:
    """The choice, if the column's ties settle it."""
    values, weights, _ = profile.values_of(name)
    cells = weights.sum()
    if len(values) == 1 and name in profile.dates:  # later batches will bring later dates
        return _tree("dates")
    if len(values) < 2 or not np.isfinite(values).all():  # it will be left out, or refused
        return NUMBERS
    if len(values) == 2 and values.tolist() == [0, 1]:
        return _FLAGS
    if len(values) == 2 and cells >= 4:
        return _tree("only two values")
    if len(values) <= _FEW_VALUES and cells >= max(_FEWEST_CELLS, 4 * len(values)):
        return _tree("few distinct values")
    if cells >= _FEWEST_CELLS and weights.max() > _COMMONEST * cells:
        return _tree("one value fills much of it")
    return None


def _by_moments(shapes: Shapes, j: int, is_date: bool) -> Chosen:
    if is_date:  # a bell would take a later date for ever more evidence
        return _tree("dates")
    if (cells := float(shapes.cells[j])) < _FEWEST_CELLS:
        return Chosen(_BELL.choice, "too few numbers to show their shape")
    # In a small normal sample, their standard errors are about sqrt(24 / n) and sqrt(6 / n).
    if shapes.kurtosis[j] > max(_KURTOSIS, 3 + 4 * math.sqrt(24 / cells)):
        return _tree("outliers or heavy tails")
    if abs(shapes.skewness[j]) > max(_SKEWNESS, 3 * math.sqrt(6 / cells)):
        return _tree("skewed")
    return _BELL


def _leads(names: list[Hashable], profile: Profile) -> Floats:
    """By how many nats a tree beats a Gaussian in predicting the labels from each column alone.

    Their evidences cannot be compared: a density and a bin's probability have different units.
    """
    sample = profile.sample
    if not names:
        return np.zeros(0)
    X = sample.x[sample.labelled][:, [profile.positions[name] for name in names]]
    scale = 2.0 ** np.frexp(np.nanmax(np.abs(X), axis=0, initial=0))[1]  # exact, and safe to square
    trees = {name: _TREE.frozen(name, profile.values_of(name)) for name in names}
    of_tree = _loo_scores(_TREE.for_columns(trees), ArrayTable(X, names), sample)
    of_bell = _loo_scores(Gaussian(), ArrayTable(X / scale, names), sample)
    return of_tree - of_bell


def _loo_scores(family: AnyConjugate, table: Table, sample: RowSample) -> Floats:
    """For each column alone, the sum over the rows of leave-one-out log P(label | cell)."""
    labels, weights = sample.labels[sample.labelled], sample.observations[sample.labelled]
    n_classes = int(sample.is_class.sum())
    statistics = family.summarise(table, labels, weights, n_classes)
    with np.errstate(all="ignore"):  # a column may be constant in the sample
        posterior = ConjugatePosterior(family, statistics, family.default_prior(statistics))
    block, removed = Block(table.names, posterior, "posterior", UNTEMPERED), np.minimum(weights, 1)
    log_prior, scores = (
        np.log(np.bincount(labels, weights, n_classes) + 1),
        np.zeros(len(table.names)),
    )
    for rows in chunks(len(table), n_classes * len(scores), 2**17):
        terms = block.leave_one_out_by_column(table.rows(rows), labels[rows], removed[rows])
        logs = np.add(terms.swapaxes(1, 2), log_prior, order="C")
        normalise(logs.reshape(-1, n_classes), log_prior, True)
        scores += weights[rows] @ logs[np.arange(len(logs)), :, labels[rows]]
    return scores
