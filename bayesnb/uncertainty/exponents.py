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
from bayesnb.kernels.curvature import hessian_roots, relative_to_own
from bayesnb.kernels.normalise import normalise
from bayesnb.kernels.threads import chunks, in_threads

_LOG_CENTRE, _SPREAD, _TOTAL_SPREAD, _CREDIBLE_NATS = -0.3, 0.7, 3.0, 3.0

#: The range in which the logarithm of the shared exponent is sought.
_LOG_RANGE = (-40.0, 4.0)

#: Log likelihood ratios are clipped here, so that their squares leave the Hessian some precision.
_LARGEST_TERM = 1e6

#: A step that promises less than this share of the loss is the last: it leaves about its square.
_LAST_GAIN = 1e-6

#: With more parts, the Hessian is most of the work. It only guides the steps, so single precision
#: will do.
_MANY_PARTS = 128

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
    n_threads: int | None = 1

    @classmethod
    def build(
        cls,
        terms: Floats,
        log_prior: Floats,
        labels: Ints,
        weights: Floats,
        n_threads: int | None = 1,
    ) -> Self:
        """Take over raw log likelihoods, which are changed in place."""
        offsets, vetoing = log_prior.copy(), np.zeros(terms.shape[2], bool)
        relative_to_own(terms, labels, _LARGEST_TERM, offsets, vetoing)
        # No exponent revives a row whose own class is ruled out, so it has no say.
        lost = np.isneginf(offsets[np.arange(len(labels)), labels])
        offsets[lost] = 0
        return cls(terms, offsets, labels, np.where(lost, 0, weights), vetoing, n_threads)

    def summed(self) -> Self:
        """With all the parts as one."""
        terms = self.times(np.ones(self.terms.shape[2]))[..., None]
        return replace(self, terms=terms, vetoing=np.array([self.vetoing.any()]))

    def times(self, exponents: Floats) -> Floats:
        """The (rows, classes) sums of the terms, each times its exponent."""
        flat = self.terms.reshape(-1, len(exponents))
        sums = flat @ exponents if len(exponents) > 1 else flat * exponents[0]
        return np.asarray(sums.reshape(self.offsets.shape))

    def predict(self, exponents: Floats) -> tuple[float, Floats]:
        """The log loss, and the (rows, classes) probabilities."""
        scores = self.times(exponents) + self.offsets
        normalise(scores, self.offsets[0], True)
        return -float(self.weights @ scores[np.arange(len(scores)), self.labels]), np.exp(scores)

    def gradient(self, p: Floats) -> Floats:
        return (p * self.weights[:, None]).reshape(-1) @ self.terms.reshape(p.size, -1)

    def hessian(self, p: Floats) -> Floats:
        _, n_classes, n_parts = self.terms.shape
        dtype = np.float32 if n_parts > _MANY_PARTS else np.float64

        def of_rows(rows: slice) -> Floats:
            roots = np.empty((p[rows].size, n_parts), dtype)
            roots = roots[: hessian_roots(self.terms[rows], p[rows], self.weights[rows], roots)]
            return np.asarray(roots.T @ roots)

        parts = chunks(len(p), n_classes * n_parts, max(2**17, 4 * n_parts**2))
        hessian = sum(in_threads(of_rows, parts, self.n_threads), np.zeros((n_parts, n_parts)))
        # Copies of a column make it singular, and then rounding could make it indefinite.
        hessian[np.diag_indices(n_parts)] *= 1 + (1e-5 if dtype is np.float32 else 1e-10)
        return hessian


def _shared_exponent(summed: Problem) -> float:
    """The most probable exponent of a problem that has one part."""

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
        summed = problem.summed()
        mode = np.array([_shared_exponent(summed)])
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
        shared = _shared_exponent(problem.summed())
        variance = guess = (_SPREAD * shared) ** 2 + _TOTAL_SPREAD**2 / n_parts
        at = _Point.of(problem, np.full(n_parts, shared))
        for _ in range(3):
            at, mode, hessian = _minimise(problem, at, shared, 1 / variance)
            # Empirical Bayes under Laplace's approximation: the scatter of the exponents, over how
            # many of them the rows determine. The guess counts as two more.
            determined = (
                n_parts
                - np.square(linalg.lapack.dtrtri(linalg.cholesky(hessian))[0]).sum() / variance
            )
            variance = (2 * guess + np.square(mode - shared).sum()) / (2 + determined)
        return cls(problem, mode, hessian, discounts)

    @property
    def values(self) -> Floats:
        least = np.where(self.problem.vetoing, _NEARLY_ZERO, 0)
        return np.asarray(np.maximum(self.discounts * self.mode, least))

    def draw_errors(self, n: int, rng: np.random.Generator) -> Floats:
        """(n, parts) draws of how far the `values` are off.

        Their proportions come from Laplace's approximation, and their overall size apart from it.
        """
        normals = rng.standard_normal((len(self.mode), n // 2))
        normals /= np.sqrt(np.square(normals).mean(axis=1, keepdims=True))
        steps = linalg.solve_triangular(linalg.cholesky(self.hessian), normals).T
        pull = self.hessian @ self.mode
        along = pull / np.maximum(self.mode @ pull, 1e-300)  # what a step adds to the overall size
        steps -= np.outer(steps @ along, self.mode)
        drawn = np.maximum(self.mode + np.vstack([steps, -steps]), 0)
        drawn /= np.maximum(1, (drawn @ along).mean())  # the cut at 0 must not add confidence
        factors = rng.permutation(self._factors((np.arange(n) + 0.5) / n))
        return np.asarray((factors[:, None] * drawn - self.mode) * self.discounts)

    def _factors(self, probs: Floats) -> Floats:
        """Quantiles of a factor on all the exponents, whose posterior is far from normal: rows that
        are all told apart rule out a smaller one, but no larger one.

        Its logarithm has the shared exponent's normal prior, placed so that the mode stays at 0.
        """
        along = replace(self.problem, terms=self.problem.times(self.mode)[..., None])
        p = along.predict(np.ones(1))[1]
        slope, curvature = along.gradient(p).item(), along.hessian(p).item()
        logs = np.linspace(-4, 4, 17) / np.sqrt(1 + curvature)
        losses = np.array([along.predict(np.exp([each]))[0] for each in logs])
        losses += logs**2 / 2 - slope * logs
        fine = np.linspace(logs[0], logs[-1], 1000)
        density = np.exp(losses.min() - np.interp(fine, logs, losses))
        return np.asarray(np.exp(np.interp(probs, density.cumsum() / density.sum(), fine)))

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
    def of(cls, problem: Problem, exponents: Floats, predicted: Any = None) -> _Point:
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
        hessian = at.hessian + precision * np.eye(len(exponents))
        step = _bounded_step(hessian, gradient, exponents)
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


def _bounded_step(hessian: Floats, gradient: Floats, exponents: Floats) -> Floats:
    """Newton's step, as far as it leaves no exponent negative.

    A guess at which end at 0 is mended a few times (the primal-dual active set method). That
    nearly always settles, and is far quicker than SciPy's solver, which frees one at a time.
    """
    pull, free = hessian @ exponents - gradient, (exponents > 0) | (gradient < 0)
    for _ in range(12):
        found = np.zeros(len(pull))
        found[free] = (
            linalg.lapack.dposv(hessian[free][:, free], pull[free])[1] if free.any() else 0
        )
        was_free, free = free, np.where(free, found > 0, pull > hessian @ found)
        if np.array_equal(free, was_free):
            return found - exponents
    root = linalg.cholesky(hessian)
    target = linalg.solve_triangular(root, pull, trans="T")
    return np.asarray(optimize.nnls(root, target, maxiter=30 * len(target))[0] - exponents)
