"""The held-out log likelihoods that exponents multiply, as (rows, classes, parts)."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np

from bayesnb.arrays import Floats, Ints
from bayesnb.blocks.block import Block
from bayesnb.data.table import Table
from bayesnb.kernels.threads import chunks, in_threads
from bayesnb.model.fitted import Fitted
from bayesnb.uncertainty.observations import Observations

#: By column: its family and its terms, for models of the same rows to share.
type KnownTerms = dict[Hashable, tuple[Any, Floats]]

#: A learned prior has seen the row that leave-one-out takes away, which flatters each column by
#: about one part in the number of rows. With fewer rows a column than this, that adds up.
_FEW_ROWS_A_COLUMN = 5

#: The priors are then learned again without each of so many folds. Its rows keep a trace of their
#: weight, so that no level or column is lost.
_FOLDS, _TRACE = 5, 0.01


def held_out_terms(
    fitted: Fitted, n_parts: Sequence[int], sample: Observations, known: KnownTerms | None
) -> Floats:
    """Each block has so many parts: one, or one for each column."""
    examples, families = sample.examples, fitted.plan.families
    terms = np.empty((len(examples.labels), len(fitted.classes), sum(n_parts)))
    by_block = np.split(terms, np.cumsum(n_parts)[:-1], axis=2)
    is_wide = _is_wide(fitted, sample)
    for block, view, out in zip(fitted.blocks, fitted.views(examples.table), by_block, strict=True):
        names = block.columns if out.shape[2] == len(block.columns) else ()
        if known and names and all(n in known and known[n][0] == families.get(n) for n in names):
            out[:] = np.stack([known[name][1] for name in names], axis=2)
            continue
        write = partial(_write, view, sample, out, fitted.settings.n_threads)
        write(block, np.arange(len(out)))
        if is_wide and _has_learned_by_column(block) and not fitted.conditional_of(block):
            folds = _folds(out.sum(axis=2), sample)
            for fold in range(_FOLDS):
                if len(rows := np.flatnonzero(folds == fold)):
                    write(_with_prior_without(block, view, sample, rows), rows)
        if known is not None:
            known.update((n, (families.get(n), out[:, :, j].copy())) for j, n in enumerate(names))
    return terms


def _write(
    view: Table, sample: Observations, out: Floats, n_threads: int | None, block: Block, rows: Ints
) -> None:
    labels, removed, is_whole = sample.examples.labels, sample.removed, out.shape[2] == 1
    score = block.leave_one_out if is_whole else block.leave_one_out_by_column

    def write_part(part: slice) -> None:
        at = part if len(rows) == len(out) else rows[part]
        found = score(view.rows(at), labels[at], removed[at])
        out[at] = found[:, :, None] if is_whole else found

    parts = chunks(len(rows), block.width(view) + out[0].size)
    list(in_threads(write_part, parts, n_threads))


def _is_wide(fitted: Fitted, sample: Observations) -> bool:
    """Whether the sample is all of the training rows, and few for their columns."""
    n_columns = sum(len(b.columns) for b in fitted.naive.blocks if _has_learned_by_column(b))
    counts = sample.examples.class_counts, fitted.training.class_counts
    are_all = not sample.are_new and np.allclose(*counts)
    return bool(are_all and sample.counts.sum() < _FEW_ROWS_A_COLUMN * n_columns)


def _has_learned_by_column(block: Block) -> bool:
    return block.exact().is_learned and block.method != "mle" and not block.family.joint


def _folds(scores: Floats, sample: Observations) -> Ints:
    """Each class's rows dealt out by their margins, which depend on neither order nor units."""
    labels, has_weight = sample.examples.labels, sample.examples.all_weights > 0
    own = scores[np.arange(len(labels)), labels]
    with np.errstate(invalid="ignore"):
        margins = np.nan_to_num((own - scores.mean(axis=1)).round(6))
    keys, folds = np.column_stack([labels, margins])[has_weight], np.full(len(labels), -1)
    folds[has_weight] = np.unique(keys, axis=0, return_inverse=True)[1].ravel() % _FOLDS
    return folds


def _with_prior_without(block: Block, view: Table, sample: Observations, rows: Ints) -> Block:
    """The block under the default prior of the other rows."""
    examples, weights = sample.examples, sample.examples.all_weights.copy()
    weights[rows] *= _TRACE
    kept, family = np.flatnonzero(weights), block.exact().family
    cells = view.rows(kept), examples.labels[kept], weights[kept]
    rest = family.usable(family.summarise(*cells, len(examples.classes)))
    if not np.array_equal(rest.simplexes, block.statistics.simplexes):  # learned bins have moved
        return block
    again = Block.in_closed_form(family, rest, block.columns, examples.classes, block.method)
    return block.with_prior(again.exact().prior)
