"""How much of a row the model has seen the like of.

Class probabilities sum to 1 however foreign a row is, so they cannot say. Its likelihood can:

    novelty = 1 - (share of its cells that were seen) * exp(-max(0, surprise))

where surprise is how many nats a used cell costs, on average, beyond what a training cell of the
same column and class does. A row without a usable cell shows no likeness at all, and gets 1.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bayesnb.arrays import Array, Floats, Ints
from bayesnb.blocks.block import Block
from bayesnb.data.table import Table
from bayesnb.families.conjugate import ConjugateFamily
from bayesnb.families.scoring import UNTEMPERED, scores_of
from bayesnb.model.fitted import Fitted

type Surprise = Callable[[Table, Floats, Ints], Floats]


def familiarity(fitted: Fitted, table: Table, labels: Ints) -> dict[str, Array]:
    """Each row's numbers of used and unseen cells, and its novelty within the class `labels`."""
    fitted = fitted.ignoring_gaps()  # a gap is no cell
    surprises = fitted.remember(_surprises)
    used, unseen, judged, nats = np.zeros((4, len(table)))

    def work(rows: slice, views: list[Table]) -> None:
        for block, surprise, view in zip(fitted.blocks, surprises, views, strict=True):
            counts, never_seen = block.family.count_cells(view, block.statistics)
            used[rows] += counts.sum(axis=1)
            unseen[rows] += never_seen
            if surprise is not None:
                judged[rows] += counts.sum(axis=1)
                nats[rows] += surprise(view, counts, labels[rows])

    dense = sum(len(block.columns) for block in fitted.blocks if not block.family.joint)
    fitted.in_chunks(table, work, dense)
    seen = used / np.where(used > 0, used + unseen, 1)
    novelty = 1 - seen * np.exp(-np.maximum(nats, 0) / np.where(judged > 0, judged, 1))
    if not ((used % 1).any() or (unseen % 1).any()):  # tf-idf counts words by fractions
        used, unseen = used.astype(int), unseen.astype(int)
    return {"used": used, "unseen": unseen, "novelty": novelty}


def _surprises(fitted: Fitted) -> list[Surprise | None]:
    return [_surprise(block, fitted.classes) for block in fitted.blocks]


def _surprise(block: Block, classes: Array) -> Surprise | None:
    """The nats that rows cost beyond training rows, if there are closed forms and such rows."""
    if not (isinstance(block.family, ConjugateFamily) and block.posterior.learns):
        return None
    family, statistics, exact = block.family.novelty_family, block.statistics, block.posterior.exact
    if exact is None or exact.distribution.improper().any():
        family = replace(family, prior=None)
    if family is not block.family or block.method != "posterior":
        block = Block.in_closed_form(family, statistics, block.columns, classes, "posterior")
    score = family.without_row_exponents(block.tempered(UNTEMPERED).score, statistics)
    # The evidence under the posterior is the predictive density of a replica of the training rows.
    replica, cells = family.log_evidence(block.exact().distribution, statistics), statistics.cells
    overall = replica.sum(axis=0) / np.maximum(cells.sum(axis=0), 1e-300)
    usual = np.where(cells > 0, replica / np.maximum(cells, 1e-300), overall)

    def surprise(table: Table, counts: Floats, labels: Ints) -> Floats:
        own = scores_of(score, table, len(classes))[np.arange(len(table)), labels]
        return np.asarray((counts * usual[labels]).sum(axis=1) - own)

    return surprise
