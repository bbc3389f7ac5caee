"""Scoring rows under many draws of the parameters, in bounded memory.

What is drawn depends on the model and the seed alone, so no row affects another's answer.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from scipy import sparse

from bayesnb.arrays import Floats
from bayesnb.blocks.block import Block
from bayesnb.checks import check_size
from bayesnb.conjugates import DirichletArray
from bayesnb.data.table import Table
from bayesnb.families import counting
from bayesnb.families.scoring import Scorer
from bayesnb.kernels.draws import normalise_draws
from bayesnb.kernels.threads import chunks, in_threads
from bayesnb.model.fitted import Fitted
from bayesnb.model.stack import Predictor, mixture_of

Seed = np.random.SeedSequence

#: How many drawn numbers a block may keep. Beyond that, each chunk of rows draws them again.
_KEPT = 2**23

#: Scores in a chunk of rows: few enough for the cache, or many if each chunk has to draw again.
_FEW_SCORES, _MANY_SCORES = 2**18, 2**24


def over_draws(
    model: Predictor,
    table: Table,
    n_draws: int,
    seed: int | None,
    work: Callable[[slice, Floats, Floats], None],
    with_entropy: bool = False,
) -> None:
    """Call `work(rows, probabilities, entropies)` for chunks of rows, on the threads.

    The probabilities are (rows, classes, draws), and their entropies (rows, draws), in nats. A
    stack's members share the draws by their weights, so that their disagreement counts as doubt.
    """
    n_classes, (members, weights, exponent) = len(model.classes), mixture_of(model)
    width = n_draws * n_classes
    check_size(8 * width, f"Scoring a row under {n_draws:,} draws", "Ask for fewer draws.")
    shares = np.diff(np.append(0, np.cumsum(weights) * n_draws).round()).astype(int).tolist()
    source = Seed(seed)
    drawn = [_Draws(m, table, n, source) for m, n in zip(members, shares, strict=True) if n]
    log_prior = counting.by_entry(exponent * np.concatenate([each.log_prior for each in drawn]))

    def score(rows: slice) -> None:
        n_rows, parts = rows.stop - rows.start, [each.scores(rows) for each in drawn]
        scores = parts[0] if len(parts) == 1 else np.hstack(parts)
        if exponent != 1:
            scores *= exponent
        proba = np.empty((n_rows, n_classes, n_draws))
        entropies = np.empty((n_rows if with_entropy else 0, n_draws))
        normalise_draws(scores.reshape(n_rows, n_draws, n_classes), log_prior, proba, entropies)
        work(rows, proba, entropies)

    redraws = any(each.redraws for each in drawn)
    cells = _MANY_SCORES if redraws else min(max(_FEW_SCORES, 64 * width), _MANY_SCORES)
    parts = chunks(len(table), width + max(each.cells_read for each in drawn), cells)
    list(in_threads(score, parts, model.settings.n_threads))


class _Draws:
    """One model's draws of its class prior, and the scores of rows under its other parameters."""

    def __init__(self, fitted: Fitted, table: Table, n_draws: int, source: Seed) -> None:
        blocks, (first, *seeds) = fitted.blocks, source.spawn(len(fitted.blocks) + 1)
        shares = fitted.class_prior.draw(n_draws, np.random.default_rng(first))
        self.log_prior, self.views = counting.log(shares), fitted.views(table)
        self.scorers = [_scorer(b, n_draws, each) for b, each in zip(blocks, seeds, strict=True)]
        self.redraws = any(_redraws(block, n_draws) for block in blocks)
        self.cells_read = sum(b.width(view) for b, view in zip(blocks, self.views, strict=True))

    def scores(self, rows: slice) -> Floats:
        """(rows, draws * classes) log likelihoods."""
        scores = np.zeros((rows.stop - rows.start, self.log_prior.size))
        for scorer, view in zip(self.scorers, self.views, strict=True):
            scorer(view.rows(rows), scores)
        return scores


def _is_large(block: Block, n_draws: int) -> bool:
    """Whether the block has too many draws to keep. A sampler's are in memory already."""
    size = n_draws * block.family.size_of_draw(*block.statistics.shape)
    return block.posterior.exact is not None and size > _KEPT


def _redraws(block: Block, n_draws: int) -> bool:
    """Whether each chunk of rows has to draw again. One simplex of words can be split instead."""
    if not _is_large(block, n_draws):
        return False
    return not (block.family.joint and block.exact().family.has_simplex)


def _scorer(block: Block, n_draws: int, seed: Seed) -> Scorer:
    if _redraws(block, n_draws):
        return _by_batches_of_draws(block, n_draws, seed)
    if _is_large(block, n_draws):
        return _by_common_and_rare_words(block, n_draws, seed)
    return block.scorer_of_draws(block.draw(n_draws, np.random.default_rng(seed)))


def _by_batches_of_draws(block: Block, n_draws: int, seed: Seed) -> Scorer:
    n_classes, n_entries = block.statistics.shape

    def score(table: Table, out: Floats) -> None:
        rng = np.random.default_rng(seed)
        for batch in chunks(n_draws, block.family.size_of_draw(n_classes, n_entries)):
            size = batch.stop - batch.start
            scores = np.zeros((len(table), size * n_classes))
            block.scorer_of_draws(block.draw(size, rng))(table, scores)
            out[:, batch.start * n_classes : batch.stop * n_classes] += scores

    return score


def _by_common_and_rare_words(block: Block, n_draws: int, seed: Seed) -> Scorer:
    """Draw the common words once, with all others as one. Each row then splits that one among
    its own rare words and the rest. This is exact: merging entries leaves a Dirichlet."""
    block.require_proper()
    alpha = block.exact().distribution.hyperparameters["alpha"]
    exponent = float(block.exponents[0])
    by_frequency = np.argsort(-alpha.sum(axis=0), kind="stable")
    common, rare = np.split(by_frequency, [_KEPT // (n_draws * len(alpha))])
    of_rare = alpha[:, rare].sum(axis=1)
    for_common, for_rare = seed.spawn(2)

    def draw_logs(named: Floats, rest: Floats, seed: Seed) -> Floats:
        both = np.column_stack([named, np.maximum(rest, 1e-300)])
        simplex = DirichletArray.over(np.array([0, both.shape[1]]), both)
        shares = simplex.draw(n_draws, np.random.default_rng(seed))[0]
        return exponent * np.log(shares, out=shares).reshape(-1, both.shape[1])

    log_common = counting.by_entry(draw_logs(alpha[:, common], of_rare, for_common))
    place = np.full(alpha.shape[1], len(common), np.int32)
    place[common] = np.arange(len(common))

    def score(table: Table, out: Floats) -> None:
        counts = block.family.word_counts(table, block.statistics).sorted_indices()
        by_row = block.family.row_exponents(table, block.statistics)
        counts.data = counts.data * by_row.repeat(np.diff(counts.indptr))
        merged = (counts.data, place[counts.indices], counts.indptr)
        out += sparse.csr_array(merged, (len(table), len(log_common))) @ log_common
        for row, (first, last) in enumerate(pairwise(counts.indptr)):
            words, times = counts.indices[first:last], counts.data[first:last]
            if (own := (place[words] == len(common)) & (times > 0)).any():
                named = alpha[:, words[own]]
                logs = draw_logs(named, of_rare - named.sum(axis=1), for_rare)
                out[row] += logs[:, :-1] @ times[own]

    return score
