"""The log-normal family."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesnb.arrays import Array, Floats, Ints, Parameters
from bayesnb.conjugates import NormalInverseGammas
from bayesnb.data.table import ArrayTable, Table
from bayesnb.families.base import Fit, HeldOutScorer
from bayesnb.families.contrasts import Contrasting
from bayesnb.families.gaussian import Gaussian, Moments


@dataclass(frozen=True, repr=False)
class LogNormal(Gaussian):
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

    def distribution(
        self,
        statistics: Moments,
        parameters: Mapping[str, Any],
        label: Any,
        feature: Any,
        x: Floats,
    ) -> Any:
        import pymc as pm

        sigma = pm.math.sqrt(parameters["variance"])
        return pm.LogNormal.dist(parameters["mu"][label, feature], sigma[label, feature])

    def log_likelihood(self, statistics: Moments, parameters: Mapping[str, Any]) -> Any:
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
        return super().summarise(_logs(table), labels, weights, n_classes)

    def plausible_range(self, statistics: Moments) -> tuple[Floats, Floats]:
        low, high = statistics.pooled().within(5)
        with np.errstate(over="ignore"):
            return np.exp(low), np.exp(high)

    def log_base_measure(self, statistics: Moments) -> Floats:
        return super().log_base_measure(statistics) - statistics.n * statistics.mean

    def likelihood(
        self, statistics: Moments, parameters: Parameters, exponents: Floats
    ) -> Contrasting:
        return _of_logs(super().likelihood(statistics, parameters, exponents), exponents)

    def predictive(
        self, statistics: Moments, posterior: NormalInverseGammas, exponents: Floats
    ) -> Contrasting:
        return _of_logs(super().predictive(statistics, posterior, exponents), exponents)

    def leave_one_out(self, fit: Fit[Moments, NormalInverseGammas]) -> HeldOutScorer:
        score_logs = replace(fit, family=Gaussian()).score_held_out

        def score(table: Table, labels: Ints, removed: Floats) -> Floats:
            logs = _logs(table)
            return score_logs(logs, labels, removed) + _log_jacobian(logs, fit.exponents)

        return score


def _logs(table: Table) -> Table:
    X = table.numbers()
    if (wrong := (X <= 0) | np.isinf(X)).any():
        row, column = np.argwhere(wrong)[0]
        reason = (
            "LogNormal needs finite values above 0. Use Binned() or Gaussian() for this column, "
            "or mark the value as missing."
        )
        table.refuse_cell(row, column, X[row, column], reason)
    return ArrayTable(np.log(X, dtype=float), table.names)


def _log_jacobian(logs: Table, exponents: Floats) -> Floats:
    return np.asarray(-np.nansum(logs.numbers() * exponents, axis=1, keepdims=True))


def _of_logs(score_logs: Contrasting, exponents: Floats) -> Contrasting:
    def score(table: Table, out: Floats) -> None:
        logs = _logs(table)
        score_logs(logs, out)
        out += _log_jacobian(logs, exponents)

    # The Jacobian is the same in every class, so it is no part of a contrast.
    return replace(score_logs.after(_logs), score=score)
