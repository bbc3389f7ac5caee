"""How much of a row the model has seen the like of.

Class probabilities sum to 1 however foreign a row is, so they cannot say. Its likelihood can:

    novelty = 1 - (share of its cells that were seen) * exp(-max(0, surprise))

where surprise is how many nats a used cell costs, on average, beyond what a training cell of the
same column and class does.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bayesnb.arrays import Array, Floats, Ints
from bayesnb.blocks import Block, ExactBlock
from bayesnb.data.table import Table
from bayesnb.families.base import UNTEMPERED, ConjugateFamily
from bayesnb.families.text import Text
from bayesnb.fitted import Fitted
from bayesnb.uncertainty.draws import read_words


def familiarity(fitted: Fitted, table: Table, labels: Ints) -> dict[str, Array]:
    """Each row's numbers of used and unseen cells, and its novelty within the class `labels`."""
    surprises = [_surprise(block, fitted.classes) for block in fitted.blocks]
    used, unseen, judged, nats = np.zeros((4, len(table)))

    def work(rows: slice, views: list[Table]) -> None:
        for block, surprise, view in zip(fitted.blocks, surprises, views, strict=True):
            counts, strangers = _count(block, view)
            used[rows] += counts.sum(axis=1)
            unseen[rows] += strangers
            if surprise is not None:
                judged[rows] += counts.sum(axis=1)
                nats[rows] += surprise(view, counts, labels[rows])

    dense = sum(len(block.columns) for block in fitted.blocks if not block.family.joint)
    fitted.in_chunks(table, work, dense)
    seen = 1 - unseen / np.where(unseen > 0, used + unseen, 1)
    novelty = 1 - seen * np.exp(-np.maximum(nats, 0) / np.where(judged > 0, judged, 1))
    if not ((used % 1).any() or (unseen % 1).any()):  # tf-idf counts words by fractions
        used, unseen = used.astype(int), unseen.astype(int)
    return {"used": used, "unseen": unseen, "novelty": novelty}


def _count(block: Block, table: Table) -> tuple[Floats, Floats]:
    """How many cells of each row each of the block's parts uses, and how many it never saw."""
    family = block.family
    if family.joint and isinstance(family, ConjugateFamily):
        known = read_words(block, table).astype(float).sum(axis=1)
        written = family.lengths(table) if isinstance(family, Text) else known
        return known[:, None], written - known
    used = ~np.isnan(family.observed(table, block.statistics))
    unseen = np.zeros(len(table))
    for j in () if family.reads_sparse else np.flatnonzero(~used.all(axis=0)).tolist():
        unseen += ~used[:, j] & (table.column(j).coded()[0] >= 0)
    return used.astype(float), unseen


def _surprise(block: Block, classes: Array) -> Callable[[Table, Floats, Ints], Floats] | None:
    """The nats that rows cost beyond training rows, if the family has closed forms."""
    family, statistics = block.family, block.statistics
    if not isinstance(family, ConjugateFamily):
        return None
    if isinstance(family, Text) and family.event == "bernoulli":  # judge the words that it has
        family = replace(family, event="presence", prior=None)
    elif not isinstance(block, ExactBlock):
        family = replace(family, prior=None)
    if family is block.family and isinstance(block, ExactBlock):
        exact = block.tempered(UNTEMPERED)
    else:
        exact = ExactBlock.build(family, statistics, block.columns, classes, "posterior")
    # The evidence under the posterior is the predictive density of a replica of the training rows.
    replica = exact.family.log_evidence(exact.fit.posterior, statistics)
    arrays = statistics.arrays
    cells = (
        arrays["n"]
        if "n" in arrays
        else np.add.reduceat(arrays["counts"], statistics.simplexes[:-1], axis=1)
    )
    overall = replica.sum(axis=0) / np.maximum(cells.sum(axis=0), 1e-300)
    usual = np.where(cells > 0, replica / np.maximum(cells, 1e-300), overall)

    def surprise(table: Table, counts: Floats, labels: Ints) -> Floats:
        scores = np.zeros((len(table), len(classes)))
        exact.score(table, scores)
        return np.asarray(
            (counts * usual[labels]).sum(axis=1) - scores[np.arange(len(table)), labels]
        )

    return surprise
