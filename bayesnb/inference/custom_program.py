"""The program of a `Custom` family: the user's own PyMC model, with a likelihood for each row."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayesnb.arrays import Array, Floats, Ints, Parameters
from bayesnb.conjugates import Dims
from bayesnb.data.table import Table
from bayesnb.deferred import pm
from bayesnb.families.custom import Custom, Rows
from bayesnb.families.scoring import Scorer, log_mean_exp, tempered
from bayesnb.inference import backend
from bayesnb.inference.naming import PLAIN, Naming
from bayesnb.inference.program import (
    SCORES_AT_ONCE,
    Observed,
    Program,
    WorkingModel,
    count_draws,
)
from bayesnb.kernels.threads import chunks


@dataclass(frozen=True, eq=False)
class CustomProgram(Program):
    family: Custom
    statistics: Rows

    def _trace(self, rows: Observed, naming: Naming = PLAIN) -> backend.Traced:
        return backend.Traced(
            self.family, self.statistics, self.columns, self.classes, rows, naming
        )

    @cached_property
    def _traced(self) -> backend.Traced:
        with pm.Model(model=None):
            return self._trace(self._training)

    @property
    def _training(self) -> Observed:
        rows = self.statistics
        return Observed(rows.x, rows.labels, None if (rows.weights == 1).all() else rows.weights)

    @property
    def dims(self) -> dict[str, Dims]:
        return self._traced.dims

    @property
    def other_coords(self) -> dict[str, Sequence[Any]]:
        coords = self._traced.model.coords.items()
        return {k: v for k, v in coords if k not in ("label", "feature") and v is not None}

    @property
    def separable(self) -> bool:
        return not self._traced.joint

    @property
    def independent(self) -> bool:
        return self._traced.independent

    def stated_prior(self, positions: Ints) -> Any:
        return self.family

    def declare(self, naming: Naming, rows: Observed | None) -> None:
        traced = self._trace(rows or self._training, naming)
        if rows or self.statistics.weights.any():
            traced.observe()

    def working_model(self) -> WorkingModel:
        rows = _pooled(self.statistics) if self._traced.reads_cells_alone else self._training
        with pm.Model(model=None) as model:
            self._trace(rows).add_potential()
        return WorkingModel(model, {}, set())

    def check_data(self, density: Any) -> None:
        if np.isfinite(density(density.start, "mle")[0]):
            return
        start = density.expand(density.start[None], self._traced.parameters)
        x, labels, _ = self._training
        cells = self._traced.cells(start, x, labels)[0]
        if (impossible := np.argwhere(np.isneginf(cells))).size:
            row, column = impossible[0]
            self._traced.refuse(x, row, column, "gives it probability zero")

    def parameters(self, values: Parameters, positions: Ints | None = None) -> Parameters:
        return {name: values[name] for name in self._traced.parameters}

    def _read(self, table: Table, positions: Ints) -> Floats:
        """The rows with every column of the model, missing but for those at `positions`."""
        x = np.full((len(table), len(self.columns)), np.nan)
        x[:, positions] = self.family.observed(table, self.statistics.take(positions))
        return x

    def _in_chunks(
        self, draws: Parameters, table: Table, positions: Ints
    ) -> Iterator[tuple[slice, Floats]]:
        """Slices of rows, and their log likelihoods as (draws, rows, classes, positions)."""
        x, n_draws, n_classes = self._read(table, positions), count_draws(draws), len(self.classes)
        self._traced.check_rows(x, table.row_numbers)
        for rows in chunks(len(x), n_draws * n_classes * x.shape[1], 16 * SCORES_AT_ONCE):
            labels = np.tile(np.arange(n_classes), rows.stop - rows.start)
            cells = self._traced.cells(draws, x[rows].repeat(n_classes, axis=0), labels)
            cells = cells.reshape(n_draws, -1, n_classes, cells.shape[-1])
            yield rows, cells[..., positions] if self.separable else cells

    def scorer(self, draws: Parameters, positions: Ints, exponents: Floats) -> Scorer:
        def score(table: Table, out: Floats) -> None:
            for rows, cells in self._in_chunks(draws, table, positions):
                scores = tempered(cells, exponents).sum(axis=-1)
                out[rows] += scores.swapaxes(0, 1).reshape(-1, out.shape[1])

        return score

    def predictive(self, draws: Parameters, positions: Ints, exponents: Floats) -> Scorer:
        def score(table: Table, out: Floats) -> None:
            for rows, cells in self._in_chunks(draws, table, positions):
                groups = cells if self.independent else cells.sum(axis=-1, keepdims=True)
                out[rows] += tempered(log_mean_exp(groups, axis=0), exponents).sum(axis=-1)

        return score

    def simulate(
        self, parameters: Parameters, labels: Ints, rng: np.random.Generator, like: Floats | None
    ) -> Array:
        x = self.statistics.x
        like = x[rng.integers(len(x), size=len(labels))] if like is None else like
        return self._traced.sample(parameters, labels, like, rng)

    def log_prior(self, draws: Parameters) -> Parameters:
        return self._log_prior(draws)

    @cached_property
    def _log_prior(self) -> Callable[[Parameters], Parameters]:
        return backend.log_prior(self._traced.model)

    def draw_prior(self, n: int, rng: np.random.Generator) -> Parameters | None:
        return backend.draw_prior(self._traced.model, list(self.dims), n, rng)


def _pooled(rows: Rows) -> Observed:
    """Fewer rows, in which the equal cells of a class and column are one, with all their weight.

    A column that has fewer values than another repeats its least, with no weight.
    """
    parts = []
    for k in np.unique(rows.labels):
        x, weights = rows.x[rows.labels == k], rows.weights[rows.labels == k]
        order = np.argsort(x, axis=0)
        x = np.take_along_axis(x, order, axis=0)
        rank = np.cumsum(np.diff(x, axis=0, prepend=x[:1]) > 0, axis=0)
        distinct = np.tile(x[0], (int(rank.max()) + 1, 1))
        present, totals = ~np.isnan(x), np.zeros_like(distinct)
        at = rank[present], np.nonzero(present)[1]
        distinct[at] = x[present]
        np.add.at(totals, at, weights[order[present]])
        parts.append((distinct, np.full(len(distinct), k), totals))
    return Observed(*map(np.concatenate, zip(*parts, strict=True)))
