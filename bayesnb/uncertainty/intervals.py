"""How much P(class | row, parameters) varies over the posterior of the parameters."""

import math

import numpy as np
from scipy import special

from bayesnb.arrays import Floats, Ints
from bayesnb.data.table import Table
from bayesnb.model.stack import Predictor, mixture_of
from bayesnb.uncertainty.draws import over_draws


def require_posterior(fitted: Predictor, what: str) -> None:
    for member in mixture_of(fitted).members:
        member.require_generative(what)
        if (method := member.settings.method) != "posterior":
            raise ValueError(
                f'{what} needs a posterior, but method="{method}" is a point estimate, which has '
                'no spread. Fit with method="posterior", or call with_params(method="posterior").'
            )


def _equal_tailed(draws: Floats, prob: float) -> Floats:
    """`np.quantile` along the last axis, which is reordered. NumPy has a vectorised partition,
    but only for one rank at a time."""
    n_draws = draws.shape[-1]
    rank, fraction = divmod((1 - prob) / 2 * (n_draws - 1), 1)
    tail = int(rank) + 1
    draws.partition(tail)
    low, above_low = draws[..., :tail].max(axis=-1), draws[..., tail].copy()
    draws.partition(n_draws - tail - 1)
    high, below_high = draws[..., -tail:].min(axis=-1), draws[..., -tail - 1]
    bounds = low + fraction * (above_low - low), high - fraction * (high - below_high)
    return np.stack(bounds, axis=-1)


def credible_intervals(
    fitted: Predictor, table: Table, prob: float, n_draws: int, seed: int | None
) -> Floats:
    """The bounds of each class's probability, as (rows, classes, 2)."""
    out = np.empty((len(table), len(fitted.classes), 2))

    def work(rows: slice, proba: Floats, entropies: Floats) -> None:
        out[rows] = _equal_tailed(proba, prob)

    over_draws(fitted, table, n_draws, seed, work)
    return out


def interval_and_entropies(
    fitted: Predictor, table: Table, labels: Ints, prob: float, n_draws: int, seed: int | None
) -> dict[str, Floats]:
    """The bounds of the probability of each row's label, and the row's entropies in bits."""
    bounds, (total, aleatoric) = np.empty((len(table), 2)), np.empty((2, len(table)))

    def work(rows: slice, proba: Floats, entropies: Floats) -> None:
        total[rows] = special.entr(proba.mean(axis=2)).sum(axis=1) / math.log(2)
        aleatoric[rows] = entropies.mean(axis=1) / math.log(2)
        bounds[rows] = _equal_tailed(proba[np.arange(len(proba)), labels[rows]], prob)

    over_draws(fitted, table, n_draws, seed, work, with_entropy=True)
    np.minimum(aleatoric, total, out=aleatoric)  # only rounding can put it above
    return {
        "lower": bounds[:, 0],
        "upper": bounds[:, 1],
        "entropy": total,
        "aleatoric": aleatoric,
        "epistemic": total - aleatoric,
    }
