"""Learning the exponents that undo overconfidence, and the scores that prediction sets need."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bayesnb.arrays import Floats, Ints
from bayesnb.blocks import ExactBlock
from bayesnb.fitted import Fitted, HeldOut, fit
from bayesnb.kernels.threads import chunks, in_threads, one_blas_thread
from bayesnb.summary import Examples, summarise
from bayesnb.uncertainty.exponents import Problem, separate_exponents, shared_exponent
from bayesnb.uncertainty.leave_one_out import log_class_masses, removed_weights

_FOLDS = 5

#: Exponents are learned from at most so many rows, and so many scores are kept for sets.
_MOST_ROWS = 20_000

#: Log likelihoods held at once, by row, class and part: 128 MiB.
_MOST_TERMS = 2**24

#: Columns share their block's exponent if there are more, or if fewer rows would fit in memory.
_MOST_PARTS, _FEWEST_ROWS = 1024, 256


def calibrate(fitted: Fitted, examples: Examples, per_column: bool, sets: bool = True) -> Fitted:
    """The model with learned exponents and, for `sets`, scores from folds that relearn all."""
    fitted.exact_blocks("Learning a calibration (unlike a fixed one, such as calibrate=0.5)")
    rng = np.random.default_rng(fitted.settings.seed or 0)
    calibrated = _temper(fitted, examples, per_column, rng)
    if not sets:
        return calibrated
    folds = [
        _score_fold(fitted, examples, rows, held, per_column, rng)
        for rows, held in _folds(examples, rng)
    ]
    return replace(calibrated, held_out=HeldOut(*map(np.concatenate, zip(*folds, strict=True))))


def _weights(examples: Examples) -> Floats:
    return np.ones(len(examples.labels)) if examples.weights is None else examples.weights


def _sample(examples: Examples, most: int, rng: np.random.Generator) -> Ints:
    """At most so many of the rows that have weight, at random, in their original order."""
    rows = np.flatnonzero(_weights(examples))
    return rows if len(rows) <= most else np.sort(rng.choice(rows, most, replace=False))


def _temper(
    fitted: Fitted, examples: Examples, per_column: bool, rng: np.random.Generator
) -> Fitted:
    """The model with the exponents that maximise its leave-one-out log score."""
    blocks, n_classes = fitted.exact_blocks("calibrate"), len(fitted.classes)
    if not blocks:
        return fitted
    most_parts = min(_MOST_PARTS, _MOST_TERMS // (_FEWEST_ROWS * n_classes)) if per_column else 0
    parts = _split(blocks, most_parts)
    every_part = [part for of_block in parts for part in of_block]
    affordable = _MOST_TERMS // (n_classes * (len(every_part) + 3))  # 3 for working arrays
    sample = examples.rows(_sample(examples, min(_MOST_ROWS, max(affordable, 32)), rng))
    problem = _problem(fitted, every_part, sample)
    with one_blas_thread():
        if per_column:
            ends = np.cumsum([len(of_block) for of_block in parts])
            exponents = np.split(separate_exponents(problem), ends[:-1])
        else:
            exponents = [np.array([shared_exponent(problem)])] * len(blocks)
    pairs = zip(blocks, exponents, strict=True)
    return replace(fitted, blocks=tuple(block.tempered(each) for block, each in pairs))


def _split(blocks: list[ExactBlock], most_parts: int) -> list[list[ExactBlock]]:
    """Each block's parts. The widest blocks stay whole until there are few enough."""
    sizes = [1 if block.family.joint else len(block.columns) for block in blocks]
    while sum(sizes) > max(most_parts, len(blocks)):
        sizes[sizes.index(max(sizes))] = 1
    return [b.parts() if size > 1 else [b] for b, size in zip(blocks, sizes, strict=True)]


def _problem(fitted: Fitted, parts: list[ExactBlock], sample: Examples) -> Problem:
    labels, removed = sample.labels, removed_weights(sample)
    terms = np.empty((len(labels), len(fitted.classes), len(parts)))
    views = fitted.views(sample.table, parts)

    def fill(j: int) -> None:
        for rows in chunks(len(labels), parts[j].width(views[j]) + terms.shape[1]):
            view = views[j].rows(rows)
            terms[rows, :, j] = parts[j].leave_one_out(view, labels[rows], removed[rows])

    n_threads = fitted.settings.n_threads if len(labels) > 5000 else 1
    list(in_threads(fill, range(len(parts)), n_threads))
    log_prior = log_class_masses(fitted.class_prior, labels, removed, np.empty(terms.shape[:2]))
    return Problem.build(terms, log_prior, labels, _weights(sample))


def _folds(examples: Examples, rng: np.random.Generator) -> Iterator[tuple[Ints, Floats]]:
    """Each fold's rows, and the weight of each that it holds out.

    The rows of a class are dealt out like cards, and a row of weight 3 is dealt three times. Of
    many rows only a sample is dealt, to as few folds as leave each four fifths to train on.
    """
    weights, n_classes = _weights(examples), len(examples.classes)
    rows = rng.permutation(_sample(examples, max(_MOST_ROWS, 100 * n_classes), rng))
    rows = rows[np.argsort(examples.labels[rows], kind="stable")]
    n_folds = math.ceil(_FOLDS * len(rows) / np.count_nonzero(weights))
    copies = np.ceil(weights[rows])
    rounds, extra = np.divmod(copies, n_folds)
    first = np.cumsum(extra) - extra
    for fold in range(n_folds):
        share = (rounds + ((fold - first) % n_folds < extra)) / copies
        if (dealt := np.flatnonzero(share)).size:
            dealt = dealt[np.argsort(rows[dealt])]
            yield rows[dealt], weights[rows[dealt]] * share[dealt]


def _score_fold(
    fitted: Fitted,
    examples: Examples,
    rows: Ints,
    held: Floats,
    per_column: bool,
    rng: np.random.Generator,
) -> tuple[Ints, Floats, Floats]:
    """The labels, weights and log losses of some rows, under a model learned without them."""
    labels, weights = examples.labels[rows], _weights(examples).copy()
    weights[rows] -= held
    if not weights.any():
        return labels, held, np.full(len(rows), np.inf)
    counts = np.bincount(examples.labels.clip(0), weights, len(examples.classes))
    rest = replace(examples, weights=weights, class_counts=counts.astype(float))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # the whole fit has warned
        try:
            model = fit(summarise(fitted.plan, rest, fitted.settings.n_threads), fitted.settings)
        except ValueError as error:
            raise ValueError(
                f"Calibration refits the model without a fifth of the rows, which failed: {error}"
            ) from error
        model = _temper(model, rest, per_column, rng)
        scores = np.empty(len(rows))
        for part in chunks(len(rows), len(counts), _MOST_TERMS / 4):
            log_proba = model.proba(examples.table.rows(rows[part]), as_log=True)
            scores[part] = -log_proba[np.arange(len(log_proba)), labels[part]]
    return labels, held, scores
