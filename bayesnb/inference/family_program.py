"""The program of a family with sufficient statistics, under any prior."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayesnb.arrays import Array, Floats, Ints, Parameters, Tensor
from bayesnb.blocks.posterior import ConjugatePosterior
from bayesnb.conjugates import Conjugate, Dims
from bayesnb.data.table import ArrayTable, Table
from bayesnb.deferred import pm
from bayesnb.families.conjugate import AnyConjugate
from bayesnb.families.scoring import UNTEMPERED, Scorer, log_mean_exp, tempered
from bayesnb.families.statistics import Statistics
from bayesnb.families.update import Method
from bayesnb.inference import backend
from bayesnb.inference.naming import PLAIN, Naming
from bayesnb.inference.program import (
    LIKELIHOOD,
    SCORES_AT_ONCE,
    Observed,
    Program,
    WorkingModel,
    count_draws,
)
from bayesnb.kernels.threads import chunks
from bayesnb.priors import ConjugatePrior, Prior

#: A draw that rounds to an edge would rule out what the posterior only finds unlikely.
_INTERIOR = {"positive": (1e-300, None), "unit": (1e-300, 1 - 2**-53), "simplex": (1e-300, 1)}

#: PyMC's distributions that tie the entries along their last dimension together.
_MULTIVARIATE = ("MvNormal", "MvStudentT", "ZeroSumNormal", "GaussianRandomWalk", "AR")


@dataclass(frozen=True, eq=False)
class FamilyProgram(Program):
    """`prior` is a `Conjugate`, or else as the user stated it. `known` parameters have none."""

    family: AnyConjugate
    prior: Any
    known: Parameters | None = None

    @property
    def conjugate_prior(self) -> Conjugate | None:
        return self.prior if isinstance(self.prior, Conjugate) else None

    @property
    def _in_closed_form(self) -> ConjugatePosterior | None:
        prior = self.conjugate_prior
        return None if prior is None else ConjugatePosterior(self.family, self.statistics, prior)

    @cached_property
    def dims(self) -> dict[str, Dims]:
        if self.conjugate_prior is not None:
            return self.family.dims
        declared = self._prior_model().named_vars_to_dims
        return self.family.dims | {name: tuple(dims) for name, dims in declared.items()}

    @property
    def other_coords(self) -> dict[str, Sequence[Any]]:
        return self.family.other_coords(self.statistics, self.columns)

    @property
    def separable(self) -> bool:
        return not self.family.joint

    @property
    def independent(self) -> bool:
        return self.separable and not _pools_features(self.prior)

    def stated_prior(self, positions: Ints) -> Any:
        if (exact := self._in_closed_form) is None:
            return self.prior
        exact = exact if len(positions) == len(self.columns) else exact.take(positions)
        return exact.stated_prior([self.columns[j] for j in positions.tolist()], self.classes)

    def _statistics_of(self, positions: Ints) -> Statistics:
        whole = len(positions) == len(self.columns)
        return self.statistics if whole else self.statistics.take(positions)

    def _add_coords(self, naming: Naming) -> None:
        coords = {"label": self.classes, **self.statistics.layout(self.columns).coords}
        naming.add_coords(pm.modelcontext(None), coords | self.other_coords)

    def _declarer(self, kind: type[backend.Declarer], naming: Naming) -> backend.Declarer:
        self._add_coords(naming)
        return kind(self.family, self.statistics, self.columns, self.classes, naming)

    def _declare_parameters(self, naming: Naming) -> dict[str, Tensor]:
        if self.known is None:
            return self._declarer(backend.Declarer, naming).declare(self.prior)
        self._add_coords(naming)
        return {
            name: pm.Data(naming(name), self.known[name], dims=naming.dims(*dims))
            for name, dims in self.family.dims.items()
        }

    def _prior_model(self) -> Any:
        with pm.Model() as model:
            self._declare_parameters(PLAIN)
        return model

    def declare(self, naming: Naming, rows: Observed | None) -> None:
        parameters = self._declare_parameters(naming)
        if rows is None:
            if self.statistics.cells.any():
                terms = self.family.log_likelihood(self.statistics, parameters)
                pm.Potential(naming(LIKELIHOOD), terms.sum())
            return
        x, labels, weights = rows
        label, feature = labels[:, None], np.arange(x.shape[1])
        layout = self.statistics.layout(self.columns)
        dims = naming.dims("row", layout.cell_dim)
        if self.family.multivariate or (self.family.has_simplex and not layout.has_levels):
            label = labels  # the row is one observation
        elif np.isnan(x).any():  # only the cells that are present, end to end
            row, feature = np.nonzero(~np.isnan(x))
            x, label, dims = x[row, feature], labels[row], naming.dims("cell")
            weights = None if weights is None else weights[row]
            pm.modelcontext(None).add_coord(dims[0], range(len(x)))
        dist = self.family.distribution(self.statistics, parameters, label, feature, x)
        if self.family.multivariate and np.isnan(x).any():
            terms = backend.log_marginal(dist, x)
            pm.Potential(naming(LIKELIHOOD), (terms * (1 if weights is None else weights)).sum())
        elif dist.dtype.startswith("int") and (x % 1).any():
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

    def declare_by_class(self, naming: Naming, x: Floats) -> Tensor:
        parameters, gaps = self._declare_parameters(naming), np.isnan(x)
        if self.family.has_simplex and self.family.joint:
            return pm.math.dot(x, pm.math.log(parameters["p"]).T)
        by_class, cells = [], np.where(gaps, 1, x)  # which every family allows
        for k in range(len(self.classes)):
            label = np.full((len(x),) if self.family.multivariate else (len(x), 1), k)
            dist = self.family.distribution(
                self.statistics, parameters, label, np.arange(x.shape[1]), x
            )
            if dist.dtype.startswith("int") and (cells % 1).any():
                title = self.family.title(self.columns)
                raise ValueError(f"To sum a label out, PyMC needs whole counts for {title}.")
            if self.family.multivariate:
                by_class.append(backend.log_marginal(dist, x) if gaps.any() else pm.logp(dist, x))
            else:
                by_class.append((pm.logp(dist, cells.astype(dist.dtype)) * ~gaps).sum(axis=1))
        return pm.math.stack(by_class, axis=1)

    def working_model(self) -> WorkingModel:
        with pm.Model() as model:
            declarer = self._declarer(backend.WorkingDeclarer, PLAIN)
            terms = self.family.log_likelihood(self.statistics, declarer.declare(self.prior))
            pm.Potential(LIKELIHOOD, terms.sum())
        return WorkingModel(model, declarer.start, declarer.on_log_scale)

    def mode_in_closed_form(self, method: Method) -> Parameters | None:
        if (exact := self._in_closed_form) is None:
            # The MLE owes nothing to the prior, not even its bounds.
            return self.family.mle(self.statistics) if method == "mle" else None
        clipped = method == "map" and exact.lacks_mode
        no_density = exact.prior.improper().any() and not exact.prior.is_flat()
        corrected = self.family.corrects_mle and exact.update(method).is_mle
        return exact.estimate(method) if clipped or no_density or corrected else None

    def parameters(self, values: Parameters, positions: Ints | None = None) -> Parameters:
        if positions is None or len(positions) == len(self.columns):
            return {name: values[name] for name in self.family.parameters}
        entries, dims = self.statistics.entries_of(positions), self.family.dims
        return {name: values[name].take(entries, 1 - len(dims[name])) for name in dims}

    def scorer(self, draws: Parameters, positions: Ints, exponents: Floats) -> Scorer:
        inside = dict(draws)
        for name, support in self.family.parameters.items():
            if support in _INTERIOR and count_draws(draws) > 1:
                inside[name] = np.clip(draws[name], *_INTERIOR[support])
        return self.family.likelihood_of_draws(self._statistics_of(positions), inside, exponents)

    def predictive(self, draws: Parameters, positions: Ints, exponents: Floats) -> Scorer:
        groups = positions[:, None] if self.independent else positions[None]
        averages = [self._average(self.parameters(draws, group), group) for group in groups]
        by_group = np.broadcast_to(exponents, len(groups))

        def score(table: Table, out: Floats) -> None:
            for j, average in enumerate(averages):
                part, repeat = table, np.arange(len(table))
                if self.independent:  # each distinct value is scored once
                    part = table.select([table.names[j]])
                    codes = part.column(0).coded()[0]
                    _, first, repeat = np.unique(codes, return_index=True, return_inverse=True)
                    part = part.rows(first)
                out += tempered(average(part), by_group[j : j + 1])[repeat]

        return score

    def _average(self, draws: Parameters, positions: Ints) -> Callable[[Table], Floats]:
        n_draws, n_classes = count_draws(draws), len(self.classes)
        by_class = {
            name: v.swapaxes(0, 1).reshape(-1, 1, *v.shape[2:]) for name, v in draws.items()
        }
        # Exponents apply to the average, as they do in closed form, and not to each draw.
        statistics = self._statistics_of(positions)
        score = self.scorer(by_class, positions, UNTEMPERED)
        score = self.family.without_row_exponents(score, statistics)

        def average(table: Table) -> Floats:
            out = np.empty((len(table), n_classes))
            # The kernels work on tiles of rows, so a chunk holds a few tiles however wide it is.
            for rows in chunks(len(table), min(n_draws * n_classes, SCORES_AT_ONCE // 32), 2**19):
                scores = np.zeros((rows.stop - rows.start, n_classes * n_draws))
                score(table.rows(rows), scores)
                out[rows] = log_mean_exp(scores.reshape(-1, n_classes, n_draws), axis=2)
            return out * self.family.row_exponents(table, statistics)

        return average

    def simulate(
        self, parameters: Parameters, labels: Ints, rng: np.random.Generator, like: Floats | None
    ) -> Array:
        return self.family.simulate(self.statistics, parameters, labels, rng, like)

    def log_prior(self, draws: Parameters) -> Parameters:
        if self.known is not None:
            return {}
        names = list(self.family.parameters)
        if (prior := self.conjugate_prior) is not None:
            if prior.is_flat() and prior.improper().any():
                return {name: np.zeros(count_draws(draws)) for name in names}
            whole = prior.broadcast(self.statistics.shape)
            return self.family.named(whole.log_density([draws[name] for name in names]))
        # Several simplexes are declared one by one, and reported end to end.
        simplexes = np.split(draws[names[0]], self.statistics.simplexes[1:-1], axis=-1)
        parts = {f"{names[0]}_{j}": part for j, part in enumerate(simplexes)}
        return self._log_prior(parts | draws)

    @cached_property
    def _log_prior(self) -> Callable[[Parameters], Parameters]:
        return backend.log_prior(self._prior_model())

    def draw_prior(self, n: int, rng: np.random.Generator) -> Parameters | None:
        if (exact := self._in_closed_form) is not None:
            return exact.draw_prior(n, rng)
        return backend.draw_prior(self._prior_model(), list(self.dims), n, rng)


def _pools_features(prior: Any, nested: bool = False) -> bool:
    """Whether some random variable of a stated prior is shared between features."""
    if isinstance(prior, dict):
        return any(_pools_features(part, nested) for part in prior.values())
    if not isinstance(prior, Prior):
        return nested and isinstance(prior, ConjugatePrior)
    shared = nested if prior.dims is None else "feature" not in prior.dims
    couples = prior.name in _MULTIVARIATE
    return shared or couples or _pools_features(prior.params, nested=True)
