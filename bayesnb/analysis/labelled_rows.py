"""Labelled rows under draws of the parameters: their log likelihood, and labels drawn for them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bayesnb.arrays import Floats, Ints, Parameters
from bayesnb.data.table import Table
from bayesnb.families.counting import log
from bayesnb.families.scoring import UNTEMPERED
from bayesnb.kernels.normalise import normalise
from bayesnb.kernels.threads import chunks, in_threads
from bayesnb.model.fitted import Fitted

#: ArviZ cannot fit a tail to equal values, which a row that the model is sure of has under every
#: draw, and a flat prior too. So up to this much is taken off each at random.
_TIE_BREAK = 1e-10


def untied(log_densities: Floats, rng: np.random.Generator) -> Floats:
    return log_densities - rng.uniform(0, _TIE_BREAK, log_densities.shape)


@dataclass(frozen=True, eq=False)
class Draws:
    """Some draws of every parameter: P(class) as (draws, classes), and those of each block."""

    class_probabilities: Floats
    blocks: list[Parameters]

    def __len__(self) -> int:
        return len(self.class_probabilities)

    def take(self, which: Ints) -> Draws:
        blocks = [{name: values[which] for name, values in own.items()} for own in self.blocks]
        return Draws(self.class_probabilities[which], blocks)


@dataclass(frozen=True, eq=False)
class LabelledRows:
    """`tables` holds the columns of each of the model's blocks."""

    fitted: Fitted
    tables: list[Table]
    labels: Ints

    def _scores(self, draws: Draws, joint: bool) -> Iterator[tuple[slice, Floats]]:
        """Chunks of rows, with log P(class | row) as (rows, draws, classes), or log p(row, class).

        The first is the classifier's, with its calibration. The second is a density only without.
        """
        fitted, log_prior = self.fitted, log(draws.class_probabilities)
        blocks = [block.tempered(UNTEMPERED) if joint else block for block in fitted.blocks]
        scorers = [
            block.scorer_of_draws(own) for block, own in zip(blocks, draws.blocks, strict=True)
        ]
        if joint and fitted.conditionals and fitted.settings.keeps_margins:
            raise ValueError(
                "Under calibrate=True a column with a parent is scored twice, so the rows have no "
                "joint density. For joint=True, fit the model without calibration."
            )
        if joint:
            pairs = zip(blocks, scorers, strict=True)
            scorers = [b.family.without_row_exponents(each, b.statistics) for b, each in pairs]

        def score(rows: slice) -> tuple[slice, Floats]:
            scores = np.tile(log_prior.ravel(), (rows.stop - rows.start, 1))
            for scorer, table in zip(scorers, self.tables, strict=True):
                scorer(table.rows(rows), scores)
            if not joint:
                normalise(scores.reshape(-1, len(fitted.classes)), fitted.log_prior, True)
            return rows, scores.reshape(-1, *log_prior.shape)

        read = sum(block.width(table) for block, table in zip(blocks, self.tables, strict=True))
        parts = chunks(len(self.labels), log_prior.size + read)
        return in_threads(score, parts, fitted.settings.n_threads)

    def write_log_likelihood(
        self, draws: Draws, joint: bool, rng: np.random.Generator, out: Floats
    ) -> None:
        """Fill (draws, rows) with log P(label | row), or if `joint` with log p(row, label)."""
        for rows, scores in self._scores(draws, joint):
            own = scores[np.arange(len(scores)), :, self.labels[rows]]
            out[:, rows] = untied(own, rng).T

    def draw_labels(self, draws: Draws, rng: np.random.Generator) -> Ints:
        """(draws, rows) labels from P(class | row), by the Gumbel-max trick."""
        labels = np.empty((len(draws), len(self.labels)), np.int64)
        for rows, scores in self._scores(draws, joint=False):
            labels[:, rows] = (scores + rng.gumbel(size=scores.shape)).argmax(axis=2).T
        return labels
