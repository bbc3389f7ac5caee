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
from bayesnb.model.by_type import LEVELS, NUMBERS, Chosen, families_by_type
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

#: A Bayes factor that Jeffreys calls decisive.
_DECISIVE = 100

#: Gaps that correlate by more are one event, such as a skipped page, and count only once.
#: A column is compared with so many of the most telling ones.
_SAME_GAPS, _MOST_COMPARED = 0.8, 100

_TREE = Nonparametric()
_FLAGS = Chosen(Categorical(), "only 0 and 1")
_BELL = Chosen(Gaussian(), "near enough to a bell")


def families_that_fit(profile: Profile) -> dict[Any, Chosen]:
    chosen = families_by_type(profile)
    if profile.are_counts or not chosen:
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
    for (name, p_value), lead in zip(
        doubtful.items(), _leads(list(doubtful), profile), strict=True
    ):
        if lead > _LEAD:
            chosen[name] = _tree("a tree predicts the class better than a bell")
        elif lead > -_LEAD and p_value < _BEYOND_DOUBT:
            chosen[name] = _tree("no bell within the classes")
    for name, reason in _with_informative_gaps(profile).items():
        if isinstance(family := chosen[name].choice, Family):
            informative = replace(family, missing="informative")
            chosen[name] = Chosen(informative, f"{chosen[name].reason}; {reason}")
    return chosen


def _tree(reason: str) -> Chosen:
    return Chosen(_TREE, reason)


def _by_order(column: ColumnProfile) -> Chosen:
    if len(order := column.order or likert_order(column.counts)) > 2:
        return Chosen(Nonparametric(levels=order), "ordered levels")
    return LEVELS


def _by_values(name: Hashable, profile: Profile) -> Chosen | None:
    """The choice, if the column's ties settle it."""
    values, weights, _ = profile.values_of(name)
    cells = weights.sum()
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
    X = sample.x[:, [profile.positions[name] for name in names]]
    scale = 2.0 ** np.frexp(np.nanmax(np.abs(X), axis=0, initial=0))[1]  # exact, and safe to square
    trees = {name: _TREE.frozen(name, profile.values_of(name)) for name in names}
    of_tree = _loo_scores(_TREE.for_columns(trees), ArrayTable(X, names), sample)
    of_bell = _loo_scores(Gaussian(), ArrayTable(X / scale, names), sample)
    return of_tree - of_bell


def _loo_scores(family: AnyConjugate, table: Table, sample: RowSample) -> Floats:
    """For each column alone, the sum over the rows of leave-one-out log P(label | cell)."""
    labels, weights, n_classes = sample.labels, sample.observations, len(sample.classes)
    statistics = family.summarise(table, labels, weights, n_classes)
    with np.errstate(all="ignore"):  # a column may be constant in the sample
        posterior = ConjugatePosterior(family, statistics, family.default_prior(statistics))
    block, removed = Block(table.names, posterior, "posterior", UNTEMPERED), np.minimum(weights, 1)
    log_prior, scores = np.log(np.bincount(labels, weights, n_classes) + 1), []
    for j, x in enumerate(table.numbers().T):
        logs = block.column(j).leave_one_out(ArrayTable(x[:, None]), labels, removed) + log_prior
        normalise(logs, log_prior, True)
        scores.append(weights @ logs[np.arange(len(labels)), labels])
    return np.array(scores)


def _with_informative_gaps(profile: Profile) -> dict[Hashable, str]:
    """The undeclared columns whose gaps should count, each with the reason."""
    sample, gaps = profile.sample, np.isnan(profile.sample.x)
    has_some = gaps.any(axis=0) & ~gaps.all(axis=0)
    names = [name for name in profile.undeclared if has_some[profile.positions[name]]]
    if not names:
        return {}
    gaps, weights = gaps[:, [profile.positions[name] for name in names]], sample.observations
    family = Categorical()
    statistics = family.summarise(ArrayTable(gaps), sample.labels, weights, len(sample.classes))
    apart, pooled = family.evidence_apart_and_pooled(statistics, None)
    log_bayes_factors = (apart - pooled)[0]
    standardised = (gaps - np.average(gaps, axis=0, weights=weights)).T * np.sqrt(weights)
    standardised /= np.linalg.norm(standardised, axis=1, keepdims=True)
    found, counted = {}, list[int]()
    for j in np.argsort(-log_bayes_factors.round(6), kind="stable").tolist():
        column = profile.columns[names[j]]
        if len(column.counts) == 1 and not column.varied:
            found[names[j]] = "its gaps are all that it has"
        elif log_bayes_factors[j] > np.log(_DECISIVE):
            if (standardised[counted[:_MOST_COMPARED]] @ standardised[j] > _SAME_GAPS).any():
                continue
            found[names[j]] = "its gaps differ by class"
            counted.append(j)
    return found
