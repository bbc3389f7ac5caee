"""Exact predictions for each training row by the model that never saw it, and the evidence."""

from dataclasses import replace

import numpy as np
from scipy import special

from bayesnb.arrays import Floats, Ints
from bayesnb.blocks.block import Block
from bayesnb.conjugates import DirichletArray
from bayesnb.data.errors import show
from bayesnb.data.examples import Examples
from bayesnb.data.labels import positions_in
from bayesnb.data.table import Table
from bayesnb.families.counting import log
from bayesnb.kernels.normalise import normalise
from bayesnb.kernels.own_class import own_or_other
from bayesnb.model.class_prior import ClassPrior
from bayesnb.model.fitted import Fitted, warn_impossible
from bayesnb.model.fitting import fit
from bayesnb.uncertainty.observations import removed_weights

_SAME_ROWS = (
    "Pass the X, y and sample_weight that the model was fitted on, or use predict_proba for new "
    "rows."
)


def log_class_masses(prior: ClassPrior, labels: Ints, removed: Floats, out: Floats) -> Floats:
    """Write the (rows, classes) log class prior without each row, up to a constant in each."""
    left = prior.counts - (removed[:, None] if np.ptp(removed) else removed[0])
    own = log(prior.masses(np.where(left > 1e-12 * prior.counts, left, 0)))
    other = log(prior.masses(prior.counts))
    if own.ndim == 1:
        own_or_other(labels, own, other, out)
    else:
        out[:] = np.where(labels[:, None] == np.arange(len(other)), own, other)
    if np.isneginf(own).any():  # with nothing left in any class, all are equal
        out[np.isneginf(out).all(axis=1)] = 0
    return out


def among_classes(fitted: Fitted, examples: Examples) -> Examples:
    """The examples among the model's classes, provided that they can be its own training rows."""
    positions = positions_in(fitted.classes, examples.classes)
    if (unknown := examples.classes[(positions < 0) & (examples.class_counts > 0)]).size:
        raise ValueError(f"y holds {show(unknown[0])}, which the model never saw. {_SAME_ROWS}")
    positions = positions.clip(0)  # a weightless row may get any class: nothing leaves
    given = np.bincount(positions, examples.class_counts, len(fitted.classes))
    trained = fitted.training.class_counts
    if (differing := np.flatnonzero(np.abs(given - trained) > 1e-9 * trained)).size:
        k = differing[0]
        raise ValueError(
            f"Leave-one-out takes training rows out of the model, but class "
            f"{show(fitted.classes[k])} has {given[k]:,.10g} rows here and had {trained[k]:,.10g} "
            f"in training. {_SAME_ROWS}"
        )
    if np.array_equal(positions, np.arange(len(trained))):
        return examples
    labels = positions.take(examples.labels)
    return replace(
        examples, classes=fitted.classes, labels=labels, class_counts=given.astype(float)
    )


def loo_proba(
    fitted: Fitted, examples: Examples, as_log: bool = False, removed: Floats | None = None
) -> Floats:
    """(rows, classes) probabilities, each row's without the weight `removed` of that row.

    By default, one observation is removed. Hyperparameters and exponents stay fixed.
    """
    fitted.require_exact("Leave-one-out")
    blocks, labels = fitted.blocks, examples.labels
    removed = removed_weights(fitted, examples) if removed is None else removed
    out = np.empty((len(labels), len(fitted.classes)))
    # Under an improper prior, a predictive of zero means that no proper posterior is left.
    improper = [b.method == "posterior" and b.exact().prior.improper().any() for b in blocks]

    def work(rows: slice, views: list[Table]) -> int:
        scores, leaving = out[rows], (labels[rows], removed[rows])
        log_class_masses(fitted.class_prior, *leaving, scores)
        for block, view, is_improper in zip(blocks, views, improper, strict=True):
            terms = block.leave_one_out(view, *leaving)
            scores += terms
            if is_improper:
                _refuse_undefined(np.abs(terms), rows.start)
        impossible = 0
        if not (np.isfinite(scores.min()) and np.isfinite(scores.max())):
            _refuse_undefined(scores, rows.start)
            lost = np.isneginf(scores).all(axis=1)
            if impossible := int(lost.sum()):
                prior = log_class_masses(fitted.class_prior, *leaving, np.empty_like(scores))
                scores[lost] = prior[lost]
        normalise(scores, fitted.log_prior, as_log)
        return impossible

    warn_impossible(sum(fitted.in_chunks(examples.table, work)))
    return out


def _refuse_undefined(scores: Floats, first_row: int) -> None:
    if (undefined := ~(scores < np.inf).all(axis=1)).any():
        raise ValueError(
            f"Without row {first_row + undefined.argmax()}, its class has no proper posterior. "
            f"If the prior is flat, give a proper one. Otherwise: {_SAME_ROWS}"
        )


def log_evidence(fitted: Fitted) -> float:
    """log P(X, y | prior), for the rows in the order that they came."""
    fitted.require_generative("log_evidence")
    fitted.require_exact("log_evidence")
    if fitted.conditionals and fitted.settings.keeps_margins:  # which would count a child twice
        fitted = fit(fitted.training, replace(fitted.settings, keeps_margins=False))
    prior = fitted.class_prior
    if (after := prior.posterior()) is None or prior.concentration is None:
        of_labels = special.xlogy(prior.counts, prior.probabilities())
    else:
        before = DirichletArray.over(after.starts, prior.concentration)
        of_labels = after.log_normaliser() - before.log_normaliser()
    return float(of_labels.sum() + sum(_evidence_of(block, fitted) for block in fitted.blocks))


def _evidence_of(block: Block, fitted: Fitted) -> float:
    if (conditional := fitted.conditional_of(block)) is None:
        return float(block.log_evidence().sum())
    return conditional.log_evidence(block)
