"""The log-normal family."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayesnb.arrays import Array, Floats, Ints, Parameters, Tensor
from bayesnb.conjugates import NormalInverseGammaArray
from bayesnb.data.table import ArrayTable, Table
from bayesnb.deferred import pm
from bayesnb.families.contrasts import Contrasting
from bayesnb.families.encoded import Encoded
from bayesnb.families.gaussian import Gaussian
from bayesnb.families.moments import Moments
from bayesnb.families.scoring import UNTEMPERED, LooScorer, Scorer
from bayesnb.families.soft import SoftRows
from bayesnb.families.update import Update


@dataclass(frozen=True, repr=False)
class LogNormal(Encoded[Moments, NormalInverseGammaArray]):
    """Positive measurements with a long right tail, such as incomes and durations.

        variance[label, feature] ~ InverseGamma(alpha, beta)
        mu[label, feature]       ~ Normal(mu, variance / kappa)
        log(x[row, feature])     ~ Normal(mu[label[row], feature], variance[label[row], feature])

    This is `Gaussian` on log(x). Scores and evidence include the Jacobian 1 / x, so they are
    densities of x itself, and compare with Gaussian's.

    Parameters
    ----------
    prior : NormalInverseGamma, "flat" or mapping, optional
        As in `Gaussian`, on the scale of log(x).
    """

    @cached_property
    def inner(self) -> Gaussian:
        return Gaussian(self.prior)

    def encode(self, table: Table, statistics: Moments | None = None) -> Table:
        X = table.numbers()
        if (wrong := (X <= 0) | np.isinf(X)).any():
            row, column = np.argwhere(wrong)[0]
            reason = (
                "LogNormal needs finite values above 0. Use Binned() or Gaussian() for this "
                "column, or mark the value as missing."
            )
            table.refuse_cell(row, column, X[row, column], reason)
        return ArrayTable(np.log(X, dtype=float), table.names)

    def observed(self, table: Table, statistics: Moments) -> Floats:
        return table.numbers().astype(float)  # the PyMC model is of x itself

    def distribution(
        self,
        statistics: Moments,
        parameters: Mapping[str, Tensor],
        label: Ints,
        feature: Ints,
        x: Floats,
    ) -> Tensor:
        sigma = pm.math.sqrt(parameters["variance"])
        return pm.LogNormal.dist(parameters["mu"][label, feature], sigma[label, feature])

    def log_likelihood(self, statistics: Moments, parameters: Mapping[str, Tensor]) -> Tensor:
        return super().log_likelihood(statistics, parameters) - statistics.n * statistics.mean

    def sample(
        self,
        statistics: Moments,
        parameters: Parameters,
        rng: np.random.Generator,
        like: Floats | None,
    ) -> Array:
        # A vague posterior draws logarithms whose exponentials would be 0 or infinite.
        logs = np.clip(super().sample(statistics, parameters, rng, like), -700, 700)
        return np.asarray(np.exp(logs))

    def summarise(self, table: Table, labels: Ints, weights: Floats, n_classes: int) -> Moments:
        return self.inner.summarise(self.encode(table), labels, weights, n_classes)

    def soft_rows(self, table: Table, statistics: Moments) -> SoftRows[Moments]:
        of_logs = super().soft_rows(table, statistics)
        jacobian = _log_jacobian(self.encode(table), UNTEMPERED)

        def score(values: Parameters, out: Floats) -> None:
            of_logs.score(values, out)
            out += jacobian

        return replace(of_logs, score=score)

    def means_given(self, parameters: Parameters, x: Floats) -> Floats:
        return np.exp(parameters["mu"] + parameters["variance"] / 2)

    def constant_value(self, statistics: Moments) -> Array:
        return np.asarray(np.exp(self.inner.constant_value(statistics)))

    def class_moments(self, statistics: Moments) -> tuple[Floats, Floats, Floats]:
        return self.inner.class_moments(statistics)

    def plausible_range(self, statistics: Moments) -> tuple[Floats, Floats]:
        low, high = statistics.within(5)
        with np.errstate(over="ignore"):
            return np.exp(low), np.exp(high)

    def log_base_measure(self, statistics: Moments) -> Floats:
        return super().log_base_measure(statistics) - statistics.n * statistics.mean

    def of_raw_cells(self, score: Scorer, statistics: Moments, exponents: Floats) -> Scorer:
        def with_jacobian(table: Table, out: Floats) -> None:
            logs = self.encode(table)
            score(logs, out)
            out += _log_jacobian(logs, exponents)

        # The Jacobian is the same in every class, so it is no part of a contrast.
        assert isinstance(score, Contrasting)
        return replace(score.after(self.encode), score=with_jacobian)

    def leave_one_out(self, update: Update[Moments, NormalInverseGammaArray]) -> LooScorer:
        score_logs = self.inner.leave_one_out(update)

        def score(table: Table, labels: Ints, removed: Floats) -> Floats:
            logs = self.encode(table)
            return score_logs(logs, labels, removed) + _log_jacobian(logs, update.exponents)

        return score


def _log_jacobian(logs: Table, exponents: Floats) -> Floats:
    return np.asarray(-np.nansum(logs.numbers() * exponents, axis=1, keepdims=True))
