"""A `Custom` function, run once and taken apart into its parameters and its likelihood."""

import threading
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.distributions.shape_utils import change_dist_size
from pymc.pytensorf import compile as compile_graph
from pymc.pytensorf import find_rng_nodes, reseed_rngs
from pytensor.graph.replace import clone_replace
from pytensor.graph.traversal import ancestors

from bayesnb.arrays import Array, Floats, Ints, Parameters
from bayesnb.data.errors import CellError, show
from bayesnb.families.custom import Data
from bayesnb.inference.custom import CustomProcess
from bayesnb.inference.graphs import Compiled, evaluate
from bayesnb.inference.naming import PLAIN, Naming
from bayesnb.inference.process import LIKELIHOOD, Observed, count_draws


def _as_is(output: Any, inputs: list[Any]) -> Any:
    return output


def _is_distribution(value: Any) -> bool:
    return hasattr(getattr(getattr(value, "owner", None), "op", None), "ndim_supp")


def _is_discrete(dist: Any) -> bool:
    return not dist.dtype.startswith("float")


class Traced:
    """Runs the function on `rows`, which adds its priors to the current model."""

    def __init__(self, process: CustomProcess, rows: Observed, naming: Naming = PLAIN) -> None:
        self.process, self.rows, self.naming = process, rows, naming
        self.model, training = pm.modelcontext(None), process.statistics
        # Shared variables have no fixed length, so other rows can take their place.
        self.label = pytensor.shared(rows.labels.astype(np.int64), "label")
        self.total = pytensor.shared(np.nansum(rows.x, axis=1), "total")
        data = Data(self.label, self.total, len(process.classes), *training.describe())
        result = self._run(data)
        self.listed = isinstance(result, list | tuple)
        self.dists = list(result) if self.listed else [result]
        self._check_result()
        self.joint = bool(self.dists[0].owner.op.ndim_supp)
        self.discrete = np.broadcast_to(list(map(_is_discrete, self.dists)), data.n_features)
        coded = [dist.owner.op.name == "categorical" for dist in self.dists]
        self.n_levels = np.where(coded, data.n_levels, np.inf)
        # A missing cell is scored at a value that is surely possible, and its score is dropped.
        first = training.x[np.isnan(training.x).argmin(axis=0), np.arange(data.n_features)]
        self.filler = np.nan_to_num(first) * (not (self.joint and self.discrete.all()))
        for j, levels in enumerate(training.levels):
            if levels is not None and not self.discrete[j]:
                raise ValueError(
                    f"Column {show(process.columns[j])} holds strings, but {process.family!r} has "
                    "a continuous distribution for it. Drop it, or give it Categorical()."
                )
        self.check_whole(rows.x, None)

    def _run(self, data: Data) -> Any:
        if self.naming is PLAIN:
            self.process.add_coords(self.model, PLAIN)
            return self.process.family.function(data)
        # For a user's whole model, the function's variables move in under the block's names.
        with pm.Model(model=None) as own:
            self.process.add_coords(own, PLAIN)
            result = self.process.family.function(data)
        for dim, values in own.coords.items():
            self.model.add_coord(self.naming(dim), values, length=own.dim_lengths[dim])
        for name, variable in own.named_vars.items():
            dims = own.named_vars_to_dims.get(name)
            dims = dims and tuple(dim and self.naming(dim) for dim in dims)
            if variable in own.free_RVs:
                transform = own.rvs_to_transforms[variable]
                self.model.register_rv(
                    variable,
                    self.naming(name),
                    dims=dims,
                    default_transform=transform,
                    initval=own.rvs_to_initial_values[variable],
                )
            elif variable in own.deterministics or variable in own.potentials:
                add = pm.Potential if variable in own.potentials else pm.Deterministic
                add(self.naming(name), variable, dims=dims)
        return result

    def _check_result(self) -> None:
        family, (n_rows, n_columns) = self.process.family, self.rows.x.shape
        if self.model.observed_RVs and self.naming is PLAIN:
            raise ValueError(
                f"{family!r} declares an observed variable. Return its distribution instead, as "
                "pm.Normal.dist(...): bayesnb observes the rows."
            )
        if not all(_is_distribution(d) and d not in self.model.free_RVs for d in self.dists):
            raise ValueError(
                f"{family!r} must return the distribution of the rows, such as pm.Normal.dist("
                f"mu[data.label], 1), or a list with one for each column, but it returns "
                f"{show(self.dists if self.listed else self.dists[0])}."
            )
        wanted = (n_rows,) if self.listed else (n_rows, n_columns)
        shapes = evaluate([dist.shape for dist in self.dists])
        for shape in (tuple(np.ravel(shape).tolist()) for shape in shapes):
            fits = all(n in (1, m) for n, m in zip(shape[::-1], wanted[::-1], strict=False))
            if (
                not fits
                or len(shape) > len(wanted)
                or len(self.dists) != (n_columns if self.listed else 1)
            ):
                raise ValueError(
                    f"{family!r} returns {len(self.dists)} distribution(s) of shape {shape}, but "
                    f"the rows have shape {(n_rows, n_columns)}. Give the parameters "
                    'dims=("label", "feature"), and index them by data.label.'
                )

    def refuse(self, x: Floats, row: int, column: int, reason: str, number: Any = None) -> NoReturn:
        levels, name = self.process.statistics.levels[column], self.process.columns[column]
        value = x[row, column] if levels is None else levels[int(x[row, column])]
        number = self.process.statistics.row_numbers[row] if number is None else number
        advice = "Use another distribution, or mark the value as missing."
        raise CellError(name, value, int(number), f"{self.process.family!r} {reason}. {advice}")

    def check_whole(self, x: Floats, row_numbers: Any) -> None:
        if self.discrete.any() and (wrong := np.argwhere(self.discrete & (x % 1 > 0))).size:
            row, column = wrong[0]
            own = x is self.process.statistics.x
            number = None if own else row if row_numbers is None else row_numbers[row]
            self.refuse(x, row, column, "has a distribution of whole numbers", number)

    @cached_property
    def _reported(self) -> list[Any]:
        """The named variables that are the same for every row."""
        by_row = {self.label, self.total}
        named = [*self.model.free_RVs, *self.model.deterministics]
        if varying := [v for v in self.model.free_RVs if not by_row.isdisjoint(ancestors([v]))]:
            raise ValueError(
                f"In {self.process.family!r}, {varying[0].name} has a value for each row, which "
                "new rows would lack. Sum it out, as StudentT and pm.Mixture do."
            )
        return [variable for variable in named if by_row.isdisjoint(ancestors([variable]))]

    @cached_property
    def dims(self) -> dict[str, tuple[str, ...]]:
        given = self.model.named_vars_to_dims
        return {
            v.name: tuple(
                dim or f"{v.name}_dim_{axis}"
                for axis, dim in enumerate(given.get(v.name) or [None] * v.ndim)
            )
            for v in self._reported
        }

    @cached_property
    def parameters(self) -> list[str]:
        """The named variables nearest to the likelihood. It is their mean that "mean" plugs in."""
        nearest = set(ancestors(self.dists, blockers=self._reported))
        return [variable.name for variable in self._reported if variable in nearest]

    @cached_property
    def independent(self) -> bool:
        free = self.model.free_RVs
        if self.joint or self.model.potentials:
            return False
        if self.listed:
            used = [rv for dist in self.dists for rv in ancestors([dist]) if rv in free]
            return len(used) == len(set(used))
        return all("feature" in self.dims[v.name][: v.ndim - v.owner.op.ndim_supp] for v in free)

    def _filled(self, x: Floats) -> tuple[Floats, Array]:
        """Rows without gaps, and which of the terms of `_logp` count."""
        present = x < self.n_levels  # an unseen level is left out, as a missing cell is
        filled = np.where(present, x, self.filler)
        if self.joint:  # a missing count is no count, but a missing measurement spoils the row
            return filled, np.asarray(present.all(axis=1, keepdims=True) | self.discrete.all())
        return filled, present

    def _logp(self, x: Any) -> Any:
        """The log likelihood as (rows, columns), or as (rows, 1) if the columns are joint."""
        if self.listed:
            terms = [pm.logp(d, x[:, j].astype(d.dtype)) for j, d in enumerate(self.dists)]
            return pt.stack(terms, axis=1)
        logp = pm.logp(self.dists[0], x.astype(self.dists[0].dtype))
        return logp[:, None] if self.joint else logp

    def add_potential(self) -> None:
        x, present = self._filled(self.rows.x)
        weights = present * (1.0 if self.rows.weights is None else self.rows.weights[:, None])
        x, weights = (pytensor.shared(v, shape=(None, v.shape[1])) for v in (x, weights))
        pm.Potential(self.naming(LIKELIHOOD), (weights * self._logp(x)).sum())

    def _sized(self, n_rows: Any) -> list[Any]:
        """The distributions, broadcast to the shape of the rows."""
        by_cell = not (self.listed or self.joint)
        size = (n_rows, len(self.process.columns)) if by_cell else (n_rows,)
        return [change_dist_size(dist, size) for dist in self.dists]

    def observe(self) -> None:
        """Add the rows as observed variables, unless gaps or weights need a potential."""
        x = self.rows.x
        if self.rows.weights is not None or not self._filled(x)[1].all() or np.isnan(x).any():
            self.add_potential()
            return
        self.model.add_coord("row", range(len(x)))
        for j, dist in enumerate(self._sized(len(x))):
            name, dims = (f"x_{j}", ("row",)) if self.listed else ("x", ("row", "feature"))
            observed = (x[:, j] if self.listed else x).astype(dist.dtype)
            named = self.naming.dims(*dims)
            self.model.register_rv(dist, self.naming(name), observed=observed, dims=named)

    def _given(self, output: Any) -> tuple[list[Any], Any]:
        """A graph as a function of the labels, the totals and the `parameters`."""
        given = [self.label, self.total, *(self.model[name] for name in self.parameters)]
        inputs = [variable.type() for variable in given]
        return inputs, clone_replace(output, dict(zip(given, inputs, strict=True)))

    @cached_property
    def _score(self) -> Compiled:
        x = pt.matrix(shape=(None, len(self.process.columns)))
        inputs, logp = self._given(self._logp(x))
        return Compiled([x, *inputs], logp, _as_is)

    def cells(self, draws: Parameters, x: Floats, labels: Ints) -> Floats:
        """`_logp` under each of the draws, with 0 for a missing cell."""
        filled, present = self._filled(x)
        rows = (filled, labels.astype(np.int64), np.nansum(x, axis=1))
        values = [np.ascontiguousarray(draws[name], float) for name in self.parameters]
        out = np.empty((count_draws(draws), *present.shape))
        for d in range(len(out)):
            out[d] = self._score(*rows, *(v[d, ...] for v in values))
        out[:, ~present] = 0
        out[np.isnan(out)] = -np.inf
        return out

    @cached_property
    def _sampler(self) -> tuple[Any, Sequence[Any], threading.Lock]:
        dists = self._sized(self.label.shape[0])
        inputs, rows = self._given(pt.stack(dists, axis=1) if self.listed else dists[0])
        function = compile_graph(inputs, rows, mode="FAST_COMPILE", on_unused_input="ignore")
        return function, find_rng_nodes([rows]), threading.Lock()

    def sample(
        self, parameters: Parameters, labels: Ints, like: Floats, rng: np.random.Generator
    ) -> Array:
        function, generators, turn = self._sampler
        values = (parameters[name] for name in self.parameters)
        with turn:
            reseed_rngs(generators, int(rng.integers(2**31)))
            return np.array(function(labels.astype(np.int64), np.nansum(like, axis=1), *values))
