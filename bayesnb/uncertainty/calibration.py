"""Learning the exponents that undo overconfidence, and the scores that prediction sets need."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bayesnb.arrays import Floats, Ints
from bayesnb.blocks.block import N_EXPONENT_DRAWS
from bayesnb.data.examples import Examples
from bayesnb.kernels.threads import chunks, one_blas_thread
from bayesnb.model.fitted import Fitted, ImpossibleRowWarning
from bayesnb.model.fitting import fit
from bayesnb.model.set_scores import SetScores
from bayesnb.model.training import summarise
from bayesnb.uncertainty.exponents import Exponents, Problem
from bayesnb.uncertainty.leave_one_out import log_class_masses, loo_proba
from bayesnb.uncertainty.observations import Observations, effective
from bayesnb.uncertainty.terms import KnownTerms, held_out_terms

_FOLDS = 5

#: Exponents are learned from at most so many rows, and so many scores are kept for sets.
_MOST_ROWS = 20_000

#: Log likelihoods held at once, by row, class and part: 128 MiB.
_MOST_TERMS = 2**24

#: Columns share their block's exponent if there are more, or if fewer rows would fit in memory.
_MOST_PARTS, _FEWEST_ROWS = 1024, 256


def calibrate(fitted: Fitted, examples: Examples, per_column: bool, sets: bool = True) -> Fitted:
    """The model with learned exponents and, for `sets`, scores from folds that relearn all."""
    fitted.require_exact("Learning a calibration (unlike a fixed one, such as calibrate=0.5)")
    rng = np.random.default_rng(fitted.settings.seed or 0)
    observations = Observations.find(fitted, examples)
    calibrated = _temper(fitted, observations, per_column, rng)
    if not sets:
        return calibrated
    folds = []
    for rows, held in _folds(observations, max(_MOST_ROWS, 100 * len(fitted.classes)), rng):
        model = _relearn(fitted, observations.without(rows, held), per_column, rng)
        scores = _log_losses(model, examples.rows(rows))
        counts = held / observations.units[rows]
        folds.append(SetScores(examples.labels[rows], held, scores, counts))
    return replace(calibrated, set_scores=SetScores.joined(folds))


def calibrated_loo_proba(fitted: Fitted, examples: Examples, per_column: bool) -> Floats:
    """Leave-one-out probabilities under priors and exponents learned without each row's fold.

    The model's own exponents were fitted to these very scores, and would flatter them.
    """
    rng = np.random.default_rng(fitted.settings.seed or 0)
    observations = Observations.find(fitted, examples)
    proba = loo_proba(fitted, examples, removed=observations.units)  # weightless rows keep this
    for rows, held in _folds(observations, len(proba), rng):
        model = _relearn(fitted, observations.without(rows, held), per_column, rng)
        if model is not None:
            tempered = _with_hyperparameters(fitted, model)
            proba[rows] = loo_proba(tempered, examples.rows(rows), removed=observations.units[rows])
    return proba[observations.first]


def _with_hyperparameters(fitted: Fitted, other: Fitted) -> Fitted:
    """The model's statistics under another's exponents and, where their shapes agree, its priors.

    A column that the other left out gets the exponent 0.
    """
    posteriors, blocks = {(b.columns, b.statistics.shape): b.exact() for b in other.blocks}, []
    for block in fitted.blocks:
        theirs = posteriors.get((block.columns, block.statistics.shape))
        if theirs and np.array_equal(theirs.statistics.simplexes, block.statistics.simplexes):
            block = block.with_prior(theirs.prior)
        blocks.append(block)
    return replace(fitted, blocks=tuple(blocks)).with_exponents_of(other, absent=0.0)


def affordable_rows(fitted: Fitted, per_column: bool) -> int:
    """From how many rows the model's exponents can be learned."""
    n_parts = sum(_part_counts(fitted, per_column)) + 3  # 3 for working arrays
    return min(_MOST_ROWS, max(_MOST_TERMS // (len(fitted.classes) * n_parts), 32))


def _temper(
    fitted: Fitted, observations: Observations, per_column: bool, rng: np.random.Generator
) -> Fitted:
    if not fitted.blocks:
        return fitted
    sample = observations.sample(affordable_rows(fitted, per_column), rng)
    return temper(fitted, sample, per_column)[0]


def temper(
    fitted: Fitted, sample: Observations, per_column: bool, known: KnownTerms | None = None
) -> tuple[Fitted, Exponents]:
    """The model with the exponents that maximise the leave-one-out log score of a sample."""
    blocks, counts = fitted.blocks, _part_counts(fitted, per_column)
    problem = _problem(fitted, counts, sample, known)
    with one_blas_thread():
        found = Exponents.separate(problem) if per_column else Exponents.shared(problem)
        errors = found.draw_errors(N_EXPONENT_DRAWS, np.random.default_rng(0))
    both = np.broadcast_to(np.vstack([found.values, errors]), (1 + len(errors), sum(counts)))
    by_block = zip(blocks, np.split(both, np.cumsum(counts)[:-1], axis=1), strict=False)
    tempered = tuple(block.tempered(own[0].copy(), own[1:].copy()) for block, own in by_block)
    return replace(fitted, blocks=tempered), found


def _part_counts(fitted: Fitted, per_column: bool) -> list[int]:
    """How many exponents each block gets. The widest stay whole until there are few enough."""
    most = min(_MOST_PARTS, _MOST_TERMS // (_FEWEST_ROWS * len(fitted.classes))) * per_column
    counts = [
        1 if block.family.joint or fitted.conditional_of(block) else len(block.columns)
        for block in fitted.blocks
    ]
    while sum(counts) > max(most, len(counts)):
        counts[counts.index(max(counts))] = 1
    return counts


def _problem(
    fitted: Fitted, n_parts: list[int], sample: Observations, known: KnownTerms | None
) -> Problem:
    labels, terms = sample.examples.labels, held_out_terms(fitted, n_parts, sample, known)
    log_prior = np.empty(terms.shape[:2])
    log_class_masses(fitted.class_prior, labels, sample.removed, log_prior)
    weights = effective(sample.examples.all_weights, sample.counts)
    return Problem.build(terms, log_prior, labels, weights, fitted.settings.n_threads)


def _folds(
    observations: Observations, most_rows: int, rng: np.random.Generator
) -> Iterator[tuple[Ints, Floats]]:
    """Each fold's rows, and the weight of each that it holds out.

    The observations of a class are dealt out like cards, so a row that counts 3 is dealt three
    times. Of many rows only a sample is dealt, to as few folds as leave four fifths to train on.
    """
    examples = observations.examples
    weights = examples.all_weights
    rows = rng.permutation(observations.choose(most_rows, rng))
    rows = rows[np.argsort(examples.labels[rows], kind="stable")]
    n_folds = math.ceil(_FOLDS * len(rows) / np.count_nonzero(weights))
    cards = np.ceil(observations.counts[rows])
    rounds, extra = np.divmod(cards, n_folds)
    first = np.cumsum(extra) - extra
    for fold in range(n_folds):
        share = (rounds + ((fold - first) % n_folds < extra)) / cards
        if (dealt := np.flatnonzero(share)).size:
            dealt = dealt[np.argsort(rows[dealt])]
            yield rows[dealt], weights[rows[dealt]] * share[dealt]


def _relearn(
    fitted: Fitted, rest: Observations, per_column: bool, rng: np.random.Generator
) -> Fitted | None:
    """The model with its statistics, priors and exponents from the `rest` alone, if any is left."""
    if not rest.examples.class_counts.any():
        return None
    training = summarise(fitted.plan, rest.examples, fitted.settings.n_threads)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # the whole fit has warned
        try:
            model = fit(training, fitted.settings)
        except ValueError as error:
            raise ValueError(
                f"Calibration refits the model without a fifth of the rows, which failed: {error}"
            ) from error
        return _temper(model, rest, per_column, rng)


def _log_losses(model: Fitted | None, examples: Examples) -> Floats:
    """Each row's negative log probability of its own label. Without a model it is infinite."""
    losses = np.full(len(examples.labels), np.inf)
    if model is None:
        return losses
    with warnings.catch_warnings(action="ignore", category=ImpossibleRowWarning):
        for rows in chunks(len(losses), len(model.classes), _MOST_TERMS / 4):
            log_proba = model.proba(examples.table.rows(rows), as_log=True)
            losses[rows] = -log_proba[np.arange(len(log_proba)), examples.labels[rows]]
    return losses
