"""The most probable exponents on the likelihoods, given how they predict held-out rows.

    label[row]     ~ Categorical(softmax(log prior[row] + terms[row] @ exponent))
    log shared     ~ Normal(-0.3, 1)
    exponent[part] = discount[part] * Normal(shared, variance), not negative

That is a multinomial logistic regression on log likelihoods, so the loss is convex. The discount
is 1 / sqrt(1 + mean square of the part's terms / 3**2): a column that claims many nats has the
most to lose if its family is wrong, and without it one such column would mute all the others.
The variance starts at (0.7 shared)**2 + 3**2 / parts, and the rows then revise it.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import linalg, optimize

from bayesnb.arrays import Bools, Floats, Ints
from bayesnb.kernels.curvature import hessian_roots
from bayesnb.kernels.normalise import normalise
from bayesnb.kernels.threads import chunks

_LOG_CENTRE, _SPREAD, _TOTAL_SPREAD, _CREDIBLE_NATS = -0.3, 0.7, 3.0, 3.0

#: The range in which the logarithm of the shared exponent is sought.
_LOG_RANGE = (-40.0, 4.0)

#: Log likelihood ratios are clipped here, so that their squares leave the Hessian some precision.
_LARGEST_TERM = 1e6

#: A step that promises less than this share of the loss is the last: it leaves about its square.
_LAST_GAIN = 1e-6

#: The exponent of a part that is muted but must still rule classes out, as 0 would not.
_NEARLY_ZERO = 1e-12


@dataclass(frozen=True, eq=False)
class Problem:
    """Held-out `terms` of shape (rows, classes, parts), each less that of the row's own class.

    `offsets` is the log class prior, or -inf where a part, one of `vetoing`, rules a class out.
    """

    terms: Floats
    offsets: Floats
    labels: Ints
    weights: Floats
    vetoing: Bools

    @classmethod
    def build(cls, terms: Floats, log_prior: Floats, labels: Ints, weights: Floats) -> Self:
        """Take over raw log likelihoods, which are changed in place."""
        zeros, rows = ~np.isfinite(terms), np.arange(len(labels))
        offsets = np.where(zeros.any(axis=2), -np.inf, log_prior)
        terms[zeros] = 0
        terms -= terms[rows, labels][:, None]
        terms.clip(-_LARGEST_TERM, _LARGEST_TERM, out=terms)
        # No exponent revives a row whose own class is ruled out, so it has no say.
        lost = np.isneginf(offsets[rows, labels])
        offsets[lost] = 0
        vetoing = np.asarray(zeros.any(axis=(0, 1)))
        return cls(terms, offsets, labels, np.where(lost, 0, weights), vetoing)

    def predict(self, exponents: Floats) -> tuple[float, Floats]:
        """The log loss, and the (rows, classes) probabilities."""
        flat = self.terms.reshape(-1, len(exponents))
        scores = (flat @ exponents).reshape(self.offsets.shape) + self.offsets
        normalise(scores, self.offsets[0], True)
        return -float(self.weights @ scores[np.arange(len(scores)), self.labels]), np.exp(scores)

    def gradient(self, p: Floats) -> Floats:
        return (p * self.weights[:, None]).reshape(-1) @ self.terms.reshape(p.size, -1)

    def hessian(self, p: Floats) -> Floats:
        _, n_classes, n_parts = self.terms.shape
        hessian = np.zeros((n_parts, n_parts))
        for rows in chunks(len(p), n_classes * n_parts, 2**17):
            roots = np.empty((p[rows].size, n_parts))
            roots = roots[: hessian_roots(self.terms[rows], p[rows], self.weights[rows], roots)]
            hessian += roots.T @ roots
        return hessian


def shared_exponent(problem: Problem) -> float:
    """The most probable exponent, if all the parts have the same."""
    summed = replace(problem, terms=problem.terms.sum(axis=2, keepdims=True))

    def slope(log_exponent: float) -> float:
        exponent = np.exp([log_exponent])
        of_loss = exponent @ summed.gradient(summed.predict(exponent)[1])
        return float(of_loss) + log_exponent - _LOG_CENTRE

    low, high = _LOG_RANGE
    if slope(low) >= 0 or slope(high) <= 0:
        return float(np.exp(low if slope(low) >= 0 else high))
    return float(np.exp(optimize.brentq(slope, low, high, xtol=1e-10)))


@dataclass(frozen=True, eq=False)
class Exponents:
    """The `mode` of a problem whose terms are scaled by `discounts`, and the Hessian there."""

    problem: Problem
    mode: Floats
    hessian: Floats
    discounts: Floats

    @classmethod
    def shared(cls, problem: Problem) -> Self:
        """One exponent for all the parts."""
        vetoing = np.array([problem.vetoing.any()])
        summed = replace(problem, terms=problem.terms.sum(axis=2, keepdims=True), vetoing=vetoing)
        mode = np.array([shared_exponent(summed)])
        return cls(summed, mode, summed.hessian(summed.predict(mode)[1]) + mode**-2, np.ones(1))

    @classmethod
    def separate(cls, problem: Problem) -> Self:
        """One exponent for each part. The problem's terms are rescaled in place."""
        terms, weights = problem.terms, problem.weights
        _, n_classes, n_parts = terms.shape
        if n_parts == 1 or not weights.any():
            return cls.shared(problem)
        squares = weights @ np.einsum("ikj,ikj->ij", terms, terms) / (weights.sum() * n_classes)
        discounts = 1 / np.sqrt(1 + squares / _CREDIBLE_NATS**2)
        terms *= discounts
        shared = shared_exponent(problem)
        variance = guess = (_SPREAD * shared) ** 2 + _TOTAL_SPREAD**2 / n_parts
        at = _Point.of(problem, np.full(n_parts, shared))
        for _ in range(3):
            at, mode, hessian = _minimise(problem, at, shared, 1 / variance)
            # Empirical Bayes under Laplace's approximation: the scatter of the exponents, over how
            # many of them the rows determine. The guess counts as two more.
            determined = n_parts - np.linalg.inv(hessian).trace() / variance
            variance = (2 * guess + np.square(mode - shared).sum()) / (2 + determined)
        return cls(problem, mode, hessian, discounts)

    @property
    def values(self) -> Floats:
        least = np.where(self.problem.vetoing, _NEARLY_ZERO, 0)
        return np.asarray(np.maximum(self.discounts * self.mode, least))

    def held_out(self, leaving: Floats) -> Floats:
        """Each row's log probabilities under the exponents that the other rows would have given.

        Those are one Newton step from the mode. `leaving` is the share of a row's weight that goes.
        """
        problem, free = self.problem, self.mode > 0
        p = problem.predict(self.mode)[1]
        gradients = np.matmul(p[:, None], problem.terms)[:, 0]
        inverse = np.zeros_like(self.hessian)
        inverse[np.ix_(free, free)] = np.linalg.inv(self.hessian[np.ix_(free, free)])
        steps = (problem.weights * leaving)[:, None] * (gradients @ inverse)
        exponents = np.maximum(self.mode + steps, 0)
        scores: Floats = np.matmul(problem.terms, exponents[..., None])[..., 0] + problem.offsets
        lost = np.flatnonzero(problem.weights == 0)
        scores[lost, problem.labels[lost]] = -np.inf
        normalise(scores, problem.offsets[0], True)
        return scores


class _Point(NamedTuple):
    """Some exponents, with the log loss there and its derivatives. No prior is in them."""

    exponents: Floats
    loss: float
    gradient: Floats
    hessian: Floats

    @classmethod
    def of(cls, problem: Problem, exponents: Floats, predicted: Any = None) -> "_Point":
        loss, p = predicted or problem.predict(exponents)
        return cls(exponents, loss, problem.gradient(p), problem.hessian(p))


def _minimise(
    problem: Problem, at: _Point, centre: float, precision: float
) -> tuple[_Point, Floats, Floats]:
    """The last point visited, the mode, and the Hessian near it.

    Newton's steps solve their quadratics within the bounds.
    """

    def penalty(exponents: Floats) -> float:
        return precision / 2 * float(np.square(exponents - centre).sum())

    for _ in range(50):
        exponents, loss = at.exponents, at.loss + penalty(at.exponents)
        gradient = at.gradient + precision * (exponents - centre)
        ridge = precision + 1e-10 * at.hessian.diagonal()  # copies make it singular
        hessian = at.hessian + np.diag(ridge)
        root = linalg.cholesky(hessian)
        target = root @ exponents - linalg.solve_triangular(root, gradient, trans="T")
        step = optimize.nnls(root, target, maxiter=30 * len(target))[0] - exponents
        if -(gradient @ step) < _LAST_GAIN * (1 + loss):
            return at, exponents + step, hessian
        for _ in range(40):
            predicted = problem.predict(exponents + step)
            if predicted[0] + penalty(exponents + step) <= loss + 1e-4 * (gradient @ step):
                break
            step /= 2
        else:
            break
        at = _Point.of(problem, exponents + step, predicted)
    return at, at.exponents, hessian
