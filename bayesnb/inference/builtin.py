"""The process of a family with sufficient statistics, under any prior."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayesnb.arrays import Array, Floats, Ints, Parameters
from bayesnb.conjugates import Conjugate
from bayesnb.data.table import ArrayTable, Table
from bayesnb.families import stated
from bayesnb.families.base import UNTEMPERED, ConjugateFamily, Fit, Method, Scorer, tempered
from bayesnb.inference.naming import PLAIN, Naming
from bayesnb.inference.process import (
    LIKELIHOOD,
    SCORES_AT_ONCE,
    Observed,
    Process,
    count_draws,
    log_mean_exp,
)
from bayesnb.kernels.threads import chunks

#: A draw that rounds to an edge would rule out what the posterior only finds unlikely.
_INTERIOR = {"positive": (1e-300, None), "unit": (1e-300, 1 - 2**-53), "simplex": (1e-300, 1)}


@dataclass(frozen=True, eq=False)
class FamilyProcess(Process):
    """`prior` is a `Conjugate`, or else as the user stated it. `known` parameters have none."""

    family: ConjugateFamily[Any, Any]
    prior: Any
    known: Parameters | None = None

    @property
    def conjugate(self) -> Conjugate | None:
        return self.prior if isinstance(self.prior, Conjugate) else None

    @cached_property
    def dims(self) -> dict[str, tuple[str, ...]]:
        own: dict[str, tuple[str, ...]] = dict.fromkeys(
            self.family.parameters, ("label", "feature")
        )
        if self.conjugate is not None or self.known:
            return own
        return own | {k: tuple(v) for k, v in self._prior_model().named_vars_to_dims.items()}

    @property
    def separable(self) -> bool:
        return not self.family.joint

    @property
    def independent(self) -> bool:
        return self.separable and not _pools_features(self.prior)

    def stated_prior(self, positions: Ints) -> Any:
        if self.conjugate is None:
            return self.prior
        statistics, prior = self._statistics_of(positions), self.conjugate
        if statistics is not self.statistics:
            prior = prior.take(self.statistics.entries_of(positions), statistics.simplexes)
        columns = tuple(self.columns[j] for j in positions.tolist())
        return stated.as_stated(prior, statistics, columns, self.classes)

    def _statistics_of(self, positions: Ints) -> Any:
        whole = len(positions) == len(self.columns)
        return self.statistics if whole else self.statistics.take(positions)

    def _prior_model(self) -> Any:
        import pymc as pm

        from bayesnb.inference.declaring import Declarer

        with pm.Model() as model:
            Declarer(self, PLAIN).declare()
        return model

    def declare(self, naming: Naming, rows: Observed | None) -> None:
        import pymc as pm

        from bayesnb.inference.declaring import Declarer

        parameters = Declarer(self, naming).declare()
        if rows is None:
            terms = self.family.log_likelihood(self.statistics, parameters)
            pm.Potential(naming(LIKELIHOOD), terms.sum())
            return
        x, labels, weights = rows
        label, feature = labels[:, None], np.arange(x.shape[1])
        dims = naming.dims("row", self.cell_dim)
        if "simplex" in self.family.parameters.values() and self.cell_dim == "feature":
            label = labels  # the row is one observation
        elif np.isnan(x).any():  # only the cells that are present, end to end
            row, feature = np.nonzero(~np.isnan(x))
            x, label, dims = x[row, feature], labels[row], naming.dims("cell")
            weights = None if weights is None else weights[row]
            pm.modelcontext(None).add_coord(dims[0], range(len(x)))
        dist = self.family.distribution(self.statistics, parameters, label, feature, x)
        if dist.dtype.startswith("int") and (x % 1).any():
            # PyMC's counts are whole, so the likelihood of fractions comes from their statistics.
            each = np.ones(len(labels)) if rows.weights is None else rows.weights
            statistics = self.family.summarise(ArrayTable(rows.x), labels, each, len(self.classes))
            terms = self.family.log_likelihood(statistics, parameters)
            pm.Potential(naming(LIKELIHOOD), terms.sum())
        elif weights is not None:
            terms = pm.logp(dist, x.astype(dist.dtype))
            pm.Potential(naming(LIKELIHOOD), (terms.T * weights).sum())
        else:
            observed = x.astype(dist.dtype)
            pm.modelcontext(None).register_rv(dist, naming("x"), observed=observed, dims=dims)

    def working_model(self) -> tuple[Any, Parameters]:
        import pymc as pm

        from bayesnb.inference.declaring import WorkingDeclarer

        with pm.Model() as model:
            declarer = WorkingDeclarer(self, PLAIN)
            terms = self.family.log_likelihood(self.statistics, declarer.declare())
            pm.Potential(LIKELIHOOD, terms.sum())
        return model, declarer.start

    def shortcut(self, method: Method) -> Parameters | None:
        if self.conjugate is None:  # the MLE owes nothing to the prior, not even its bounds
            return self.family.mle(self.statistics) if method == "mle" else None
        fit = Fit(self.family, self.statistics, self.conjugate, method, UNTEMPERED)
        clipped = method == "map" and self.conjugate.lacks_mode() and fit.posterior.lacks_mode()
        no_density = self.conjugate.improper().any() and not self.conjugate.is_flat()
        return fit.estimate(method) if clipped or no_density else None

    def parameters(self, values: Parameters, positions: Ints | None = None) -> Parameters:
        if positions is None or len(positions) == len(self.columns):
            return {name: values[name] for name in self.family.parameters}
        entries = self.statistics.entries_of(positions)
        return {name: values[name][..., entries] for name in self.family.parameters}

    def scorer(self, draws: Parameters, positions: Ints, exponents: Floats) -> Scorer:
        stacked = {name: draws[name].reshape(-1, draws[name].shape[-1]) for name in draws}
        if count_draws(draws) > 1:
            for name, support in self.family.parameters.items():
                if support in _INTERIOR:
                    stacked[name] = np.clip(stacked[name], *_INTERIOR[support])
        return self.family.likelihood(self._statistics_of(positions), stacked, exponents)

    def predictive(self, draws: Parameters, positions: Ints, exponents: Floats) -> Scorer:
        groups = positions[:, None] if self.independent else positions[None]
        averages = [self._average(self.parameters(draws, group), group) for group in groups]
        powers = np.broadcast_to(exponents, len(groups))

        def score(table: Table, out: Floats) -> None:
            for j, average in enumerate(averages):
                part, repeat = table, np.arange(len(table))
                if self.independent:  # each distinct value is scored once
                    part = table.select([table.names[j]])
                    codes = part.column(0).coded()[0]
                    _, first, repeat = np.unique(codes, return_index=True, return_inverse=True)
                    part = part.rows(first)
                out += tempered(average(part), powers[j : j + 1])[repeat]

        return score

    def _average(self, draws: Parameters, positions: Ints) -> Any:
        n_draws, n_classes = count_draws(draws), len(self.classes)
        by_class = {name: v.swapaxes(0, 1).reshape(-1, v.shape[-1]) for name, v in draws.items()}
        score = self.scorer(by_class, positions, UNTEMPERED)

        def average(table: Table) -> Floats:
            out = np.empty((len(table), n_classes))
            # The kernels work on tiles of rows, so a chunk holds a few tiles however wide it is.
            for rows in chunks(len(table), min(n_draws * n_classes, SCORES_AT_ONCE // 32), 2**19):
                scores = np.zeros((rows.stop - rows.start, n_classes * n_draws))
                score(table.rows(rows), scores)
                out[rows] = log_mean_exp(scores.reshape(-1, n_classes, n_draws), axis=2)
            return out

        return average

    def sample(
        self, parameters: Parameters, labels: Ints, rng: np.random.Generator, like: Floats | None
    ) -> Array:
        by_row = {name: values[labels] for name, values in self.parameters(parameters).items()}
        return self.family.sample(self.statistics, by_row, rng, like)

    def draw_prior(self, n: int, rng: np.random.Generator) -> Parameters | None:
        if self.known:
            return {name: np.tile(values, (n, 1, 1)) for name, values in self.known.items()}
        if self.conjugate is None:
            from bayesnb.inference.graphs import draw_prior

            return draw_prior(self._prior_model(), list(self.dims), n, rng)
        if self.conjugate.improper().any():
            return None
        return self.family.named(self.conjugate.broadcast(self.statistics.shape).draw(n, rng))


def _pools_features(prior: Any, nested: bool = False) -> bool:
    """Whether some random variable of a stated prior is shared between features."""
    if isinstance(prior, dict):
        return any(_pools_features(part, nested) for part in prior.values())
    if not hasattr(prior, "params"):
        return nested and hasattr(prior, "hyperparameters")
    shared = nested if prior.dims is None else "feature" not in prior.dims
    couples = prior.name.startswith(("Mv", "ZeroSum", "GaussianRandomWalk", "AR"))
    return shared or couples or _pools_features(prior.params, nested=True)
