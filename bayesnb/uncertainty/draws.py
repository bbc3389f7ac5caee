"""Draws of P(class | row, parameters), with the parameters given the training rows and the row.

    joined     ~ Categorical(predict_proba(row))
    parameters ~ their posterior, updated with the row as one of the class `joined`

By the law of total probability, the mean of the draws is `predict_proba`. Learned exponents are
drawn on top of that, and move the mean a little. What is drawn depends on the model and the seed
alone, so no row affects another's answer.
"""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import starmap
from typing import NamedTuple, TypeGuard

import numpy as np
from scipy import special

from bayesnb.arrays import Floats, Ints
from bayesnb.blocks.block import Block
from bayesnb.checks import check_size
from bayesnb.data.cells import Cells, for_kernels
from bayesnb.data.table import Table
from bayesnb.families import given_row
from bayesnb.families.scoring import UNTEMPERED, scores_of
from bayesnb.kernels.draws import normalise_draws
from bayesnb.kernels.threads import chunks, in_threads, one_blas_thread
from bayesnb.model.class_prior import ClassPrior
from bayesnb.model.fitted import Fitted
from bayesnb.model.partly_labelled import PartlyLabelled
from bayesnb.model.stack import Mixture, Predictor, log_mixture, mixture_of

Seed = np.random.SeedSequence

#: How many drawn parameters a call may hold. Beyond that they come in batches, which each chunk of
#: rows draws again. The model itself holds fewer from one call to the next.
_KEPT, _REMEMBERED = 2**22, 2**21

#: Scores at once: few enough for the cache. A chunk holds many more if it has to draw again.
_FEW_SCORES, _MANY_SCORES = 2**20, 2**24

#: Log probabilities are raised to this where their differences are needed.
_LEAST_LOG = -1e9

#: So many completions of any hidden labels share the draws.
_COMPLETIONS = 50


class Drawn(NamedTuple):
    """For some rows: the (rows, classes, draws) probabilities, or only those of each row's label;
    the mean of every class's; and with labels, the mean of their entropies in nats."""

    proba: Floats
    mean: Floats
    entropy: Floats


def averages_to_prediction(model: Predictor) -> bool:
    """Whether the mean of endless draws is exactly `predict_proba`."""
    members, _, exponent = mixture_of(model)
    blocks = (block for member in members for block in member.blocks)
    return exponent == 1 and all(block.exponent_errors is None for block in blocks)


@one_blas_thread()
def over_draws(
    model: Predictor,
    table: Table,
    n_draws: int,
    seed: int | None,
    work: Callable[[slice, Drawn], None],
    labels: Ints | None = None,
) -> None:
    """Call `work` for chunks of rows, on the threads.

    A stack's members share the draws by their weights, so that their disagreement counts as doubt.
    """
    n_classes, (members, weights, exponent) = len(model.classes), _as_mixture(model)
    what = f"Scoring a row under {n_draws:,} draws"
    check_size(8 * n_draws * n_classes, what, "Ask for fewer draws.")
    centres = np.stack([member.proba_and_impossible(table, as_log=True)[0] for member in members])
    if exponent != 1 or _sums_labels_out(model):
        _shift_to(model.proba(table, as_log=True), centres, weights)
    # Drawing takes far longer than scoring a row, so a model keeps its last draws if they are few.
    are_few = n_draws * max(map(_size_of_draw, members)) <= _REMEMBERED
    drawn = model.remember(_draws_of, n_draws, seed) if are_few else _draws_of(model, n_draws, seed)
    views = [member.views(table) for member in members]
    kept, n_threads = n_classes if labels is None else 1, model.settings.n_threads

    def score(rows: slice, n_threads: int | None = 1) -> None:
        n_rows, done = rows.stop - rows.start, 0
        proba = np.empty((n_rows, kept, n_draws))
        sums, entropy = np.zeros((n_rows, n_classes)), np.zeros(n_rows)

        def add(member: int, batch: _Batch, out: Floats, part: slice) -> None:
            at = slice(rows.start + part.start, rows.start + part.stop)
            tables = [view.rows(at) if len(table) > 1 else view for view in views[member]]
            found = drawn[member].scores(batch, tables, centres[member, at])
            entropies = np.empty((0 if labels is None else len(found), found.shape[2]))
            normalise_draws(found, centres[member, at], entropies)
            sums[part] += found.sum(axis=2)
            if labels is not None:
                entropy[part] += entropies.sum(axis=1)
                found = found[np.arange(len(found)), labels[at], None]
            out[part] = found

        for member, draws in enumerate(drawn):
            read = sum(map(Block.width, draws.blocks, views[member], strict=True))
            for batch in draws.batches():
                n = len(batch.uniforms)
                parts = chunks(n_rows, n_classes * (n + read), 2 * _FEW_SCORES)
                add_part = partial(add, member, batch, proba[:, :, done : done + n])
                list(in_threads(add_part, parts, n_threads))
                done += n
        work(rows, Drawn(proba, sums / n_draws, entropy / n_draws))

    if all(draws.kept is not None for draws in drawn):
        parts = chunks(len(table), (n_draws + 1) * n_classes, _FEW_SCORES)
        list(in_threads(score, parts, n_threads))
    else:  # each chunk draws again, so the threads share one
        for rows in chunks(len(table), n_draws * kept + n_classes, _MANY_SCORES):
            score(rows, n_threads)


def _size_of_draw(fitted: Fitted) -> int:
    return sum(block.posterior.size_given_row for block in fitted.blocks)


def _draws_of(model: Predictor, n_draws: int, seed: int | None) -> list[_Draws]:
    (members, weights, _), source = _as_mixture(model), Seed(seed)
    shares = np.diff(np.append(0, np.cumsum(weights) * n_draws).round()).astype(int).tolist()
    return [_Draws(member, n, source) for member, n in zip(members, shares, strict=True)]


def _sums_labels_out(model: Predictor) -> TypeGuard[PartlyLabelled]:
    return isinstance(model, PartlyLabelled) and not model.is_sum_of_blocks


def _as_mixture(model: Predictor) -> Mixture:
    if _sums_labels_out(model):
        return Mixture(
            tuple(model.completed(_COMPLETIONS)), np.ones(_COMPLETIONS) / _COMPLETIONS, 1
        )
    return mixture_of(model)


def _shift_to(target: Floats, log_proba: Floats, weights: Floats) -> None:
    """Shift the members' log odds alike until their mean is the `target`.

    These are a fixed number of steps of iterative proportional fitting, the same for every row.
    """
    log_proba.clip(_LEAST_LOG, out=log_proba)
    target = target.clip(_LEAST_LOG)
    for _ in range(10):
        shifted = log_proba + (target - log_mixture(log_proba, weights))
        log_proba[:] = special.log_softmax(shifted, axis=2)


class _Batch(NamedTuple):
    """Some draws. Their rising `uniforms` choose the class that a row joins."""

    uniforms: Floats
    class_prior: Floats | None
    scorers: list[given_row.DrawScorer]
    exponent_errors: Floats


class _Draws:
    """One model's draws, and the scores of rows under them."""

    def __init__(self, fitted: Fitted, n_draws: int, source: Seed) -> None:
        self.blocks, self.class_prior = fitted.blocks, fitted.class_prior
        n_batches = len(chunks(n_draws, _size_of_draw(fitted), _KEPT)) if n_draws else 0
        first, *seeds = source.spawn(n_batches + 1)
        uniforms = (np.arange(n_draws) + np.random.default_rng(first).random()) / max(n_draws, 1)
        self.seeds = [(uniforms[j::n_batches], seed) for j, seed in enumerate(seeds)]
        #: Each part whose exponent is uncertain, untempered, with the position of its block.
        self.parts = [
            (j, part.tempered(UNTEMPERED))
            for j, block in enumerate(fitted.blocks)
            if block.exponent_errors is not None
            for part in (block.by_column() if len(block.exponents) > 1 else [block])
        ]
        self.kept = list(starmap(self._draw, self.seeds)) if n_batches <= 1 else None

    def batches(self) -> Iterable[_Batch]:
        return starmap(self._draw, self.seeds) if self.kept is None else self.kept

    def _draw(self, uniforms: Floats, seed: Seed) -> _Batch:
        n, rng = len(uniforms), np.random.default_rng(seed)
        scorers = [block.given_row(n, rng) for block in self.blocks]
        stored = [b.exponent_errors for b in self.blocks if b.exponent_errors is not None]
        errors = np.hstack(stored) if stored else np.zeros((1, 0))
        errors = errors[np.resize(rng.permutation(len(errors)), n)].T
        return _Batch(uniforms, _class_shares(self.class_prior, n, rng), scorers, errors)

    def _terms(self, views: list[Table], n_rows: int, n_classes: int) -> Floats:
        """What each uncertain exponent multiplies, as (rows * classes, parts)."""
        terms = np.empty((n_rows, n_classes, len(self.parts)))
        for at, (j, part) in enumerate(self.parts):
            terms[..., at] = scores_of(part.score, views[j].select(part.columns), n_classes)
        return (terms - terms[:, :1]).reshape(-1, len(self.parts))

    def scores(self, batch: _Batch, views: list[Table], log_proba: Floats) -> Floats:
        """What each draw adds to some rows' log probabilities, as (rows, classes, draws)."""
        n_rows, n_classes = log_proba.shape
        below = np.zeros((n_rows, n_classes + 1))
        np.exp(log_proba).cumsum(axis=1, out=below[:, 1:])
        joined = np.searchsorted(batch.uniforms, below / below[:, -1:])
        if self.parts:
            out = self._terms(views, n_rows, n_classes) @ batch.exponent_errors
            out = out.reshape(n_rows, n_classes, -1)
        else:
            out = np.zeros((n_rows, n_classes, len(batch.uniforms)))
        if batch.class_prior is not None:
            ones = Cells.from_dense(for_kernels(np.ones((n_rows, 1))))
            given_row.add_cells(batch.class_prior, ones, joined, out)
        for score, view in zip(batch.scorers, views, strict=True):
            score(view, joined, out)
        return np.asarray(out)


def _class_shares(prior: ClassPrior, n: int, rng: np.random.Generator) -> Floats | None:
    """Their table, unless they are known. Their sum is the same in every class, and is left out."""
    if (posterior := prior.posterior()) is None:
        return None
    alpha = posterior.alpha.T
    drawn = given_row.gammas(alpha, n, rng)
    return np.log(np.stack([drawn, drawn + rng.standard_exponential(n)]) / alpha[..., None])
