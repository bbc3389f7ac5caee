"""A `Custom` function, run once and taken apart into its parameters and its likelihood."""

import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.distributions.custom import CustomDistRV, CustomSymbolicDistRV
from pymc.distributions.shape_utils import change_dist_size
from pymc.pytensorf import compile as compile_graph
from pymc.pytensorf import find_rng_nodes, reseed_rngs
from pytensor.graph.replace import clone_replace
from pytensor.graph.traversal import ancestors

from bayesnb.arrays import Array, Floats, Ints, Names, Parameters
from bayesnb.data.errors import CellError, show
from bayesnb.families.custom import Custom, Data, Rows
from bayesnb.inference.backend.compiling import compiled, evaluate
from bayesnb.inference.backend.marginals import MARGINALS
from bayesnb.inference.naming import PLAIN, Naming
from bayesnb.inference.program import LIKELIHOOD, Observed, count_draws


def _as_is(output: Any, inputs: list[Any]) -> list[Any]:
    return [output]


def _is_distribution(value: Any) -> bool:
    return hasattr(getattr(getattr(value, "owner", None), "op", None), "ndim_supp")


def _is_discrete(dist: Any) -> bool:
    return not dist.dtype.startswith("float")


def _shared(values: Floats) -> Any:
    return pytensor.shared(values, shape=(None, values.shape[1]))


def _presence(x: Floats) -> Floats:
    return np.where(np.isnan(x), 0.0, 1.0)


class Traced:
    """Runs the function on `rows`, which adds its priors to the current model."""

    def __init__(
        self,
        family: Custom,
        training: Rows,
        columns: Names,
        classes: Array,
        rows: Observed,
        naming: Naming,
    ) -> None:
        self.family, self.training, self.columns = family, training, columns
        self.coords = {"label": classes, "feature": columns}
        self.model, self.rows, self.naming = pm.modelcontext(None), rows, naming
        # Shared variables have no fixed length, so other rows can take their place.
        self.label = pytensor.shared(rows.labels.astype(np.int64), "label")
        self.total = pytensor.shared(np.nansum(rows.x, axis=1), "total")
        data = training.describe(self.label, self.total)
        result = self._run(data)
        self.listed = isinstance(result, list | tuple)
        self.dists = list(result) if self.listed else [result]
        self._check_result()
        self.joint = bool(self.dists[0].owner.op.ndim_supp)
        self.marginal = MARGINALS.get(self.dists[0].owner.op.name)
        self.discrete = np.broadcast_to(list(map(_is_discrete, self.dists)), data.n_features)
        coded = [dist.owner.op.name == "categorical" for dist in self.dists]
        self.n_levels = np.where(coded, data.n_levels, np.inf)
        # A missing cell is scored at a value that is surely possible, and its score is dropped.
        first = training.x[np.isnan(training.x).argmin(axis=0), np.arange(data.n_features)]
        self.filler = np.zeros_like(first) if self._shares_total else np.nan_to_num(first)
        for j, levels in enumerate(training.levels):
            if levels is not None and not self.discrete[j]:
                raise ValueError(
                    f"Column {show(columns[j])} holds strings, but {family!r} has "
                    "a continuous distribution for it. Drop it, or give it Categorical()."
                )
        self.check_rows(rows.x, None)

    def _run(self, data: Data) -> Any:
        if self.naming is PLAIN:
            PLAIN.add_coords(self.model, self.coords)
            return self.family.function(data)
        # For a user's whole model, the function's variables move in under the block's names.
        with pm.Model(model=None) as own:
            PLAIN.add_coords(own, self.coords)
            result = self.family.function(data)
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
        family, (n_rows, n_columns) = self.family, self.rows.x.shape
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

    @cached_property
    def _shares_total(self) -> bool:
        """Whether the columns are counts that divide `data.total`, which omits a missing one."""
        return self.joint and bool(self.discrete.all()) and self.total in ancestors(self.dists)

    def refuse(
        self,
        x: Floats,
        row: int,
        column: int,
        reason: str,
        row_numbers: Any = None,
        advice: str = "Use another distribution, or mark the value as missing.",
    ) -> NoReturn:
        training, value = self.training, x[row, column]
        if (levels := training.levels[column]) is not None and not np.isnan(value):
            value = levels[int(value)]
        if x is training.x:
            row_numbers = training.row_numbers
        number = row if row_numbers is None else row_numbers[row]
        message = f"{self.family!r} {reason}. {advice}"
        raise CellError(self.columns[column], value, int(number), message)

    def check_rows(self, x: Floats, row_numbers: Any) -> None:
        """Refuse a fraction where a whole number belongs, and a gap that cannot be summed out."""
        if self.discrete.any() and (wrong := np.argwhere(self.discrete & (x % 1 > 0))).size:
            row, column = wrong[0]
            self.refuse(x, row, column, "has a distribution of whole numbers", row_numbers)
        if self.marginal is None and (partial := self._partial(x)).any():
            row = int(partial.argmax())
            reason = "has one distribution for the whole row, and its marginals are not known"
            advice = (
                "Fill the gap, drop the row, or use MvNormal, MvStudentT or a distribution for "
                "each column."
            )
            self.refuse(x, row, int(np.isnan(x[row]).argmax()), reason, row_numbers, advice)

    def _partial(self, x: Floats) -> Array:
        """The rows that need a marginal of a joint distribution: some cells missing, not all."""
        if not self.joint or self._shares_total:
            return np.zeros(len(x), bool)
        missing = np.isnan(x)
        return np.asarray(missing.any(axis=1) & ~missing.all(axis=1))

    @cached_property
    def _reported(self) -> list[Any]:
        """The named variables that are the same for every row."""
        by_row = {self.label, self.total}
        named = [*self.model.free_RVs, *self.model.deterministics]
        if varying := [v for v in self.model.free_RVs if not by_row.isdisjoint(ancestors([v]))]:
            raise ValueError(
                f"In {self.family!r}, {varying[0].name} has a value for each row, which "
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
        if self.joint:
            return filled, np.asarray(present.any(axis=1, keepdims=True))
        return filled, present

    def _logp(self, x: Any) -> Any:
        """The log likelihood as (rows, columns), or as (rows, 1) if the columns are joint."""
        if self.listed:
            terms = [pm.logp(d, x[:, j].astype(d.dtype)) for j, d in enumerate(self.dists)]
            return pt.stack(terms, axis=1)
        logp = pm.logp(self.dists[0], x.astype(self.dists[0].dtype))
        return logp[:, None] if self.joint else logp

    def _marginal_logp(self, x: Any, present: Any) -> Any:
        """The log likelihood of the `present` cells of joint columns, as (rows, 1)."""
        assert self.marginal is not None
        node = self.dists[0].owner
        return self.marginal(x, present, *node.op.dist_params(node))[:, None]

    @property
    def reads_cells_alone(self) -> bool:
        """Whether the model surely knows nothing of a cell's row but the label."""
        graph = list(ancestors(self.dists))
        # A log density of the user's own may read other columns, whatever it declares.
        own = (CustomDistRV, CustomSymbolicDistRV)
        has_own = any(v.owner and isinstance(v.owner.op, own) for v in graph)
        by_row = {self.label, self.total}.intersection(ancestors(self.model.potentials))
        return not (self.joint or has_own or by_row or self.total in graph)

    def add_potential(self) -> None:
        x, _, weights = self.rows
        filled, counted = self._filled(x)
        weights = counted * (1.0 if weights is None else weights.reshape(len(x), -1))
        if self._partial(x).any():
            logp = self._marginal_logp(_shared(filled), _shared(_presence(x)))
        else:
            logp = self._logp(_shared(filled))
        pm.Potential(self.naming(LIKELIHOOD), (_shared(weights) * logp).sum())

    def _sized(self, n_rows: Any) -> list[Any]:
        """The distributions, broadcast to the shape of the rows."""
        by_cell = not (self.listed or self.joint)
        size = (n_rows, len(self.columns)) if by_cell else (n_rows,)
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
    def _score(self) -> Callable[..., Sequence[Array]]:
        x = pt.matrix(shape=(None, len(self.columns)))
        inputs, logp = self._given(self._logp(x))
        return compiled([x, *inputs], logp, _as_is)

    @cached_property
    def _marginal_score(self) -> Callable[..., Sequence[Array]]:
        x, present = (pt.matrix(shape=(None, len(self.columns))) for _ in range(2))
        inputs, logp = self._given(self._marginal_logp(x, present))
        return compiled([x, present, *inputs], logp, _as_is)

    def cells(self, draws: Parameters, x: Floats, labels: Ints) -> Floats:
        """`_logp` under each of the draws, with 0 for a missing cell."""
        filled, present = self._filled(x)
        rows = [labels.astype(np.int64), np.nansum(x, axis=1)]
        if self._partial(x).any():
            score, rows = self._marginal_score, [filled, _presence(x), *rows]
        else:
            score, rows = self._score, [filled, *rows]
        values = [np.ascontiguousarray(draws[name], float) for name in self.parameters]
        out = np.empty((count_draws(draws), *present.shape))
        for d in range(len(out)):
            out[d] = score(*rows, *(v[d, ...] for v in values))[0]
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
        function, generators, lock = self._sampler
        values = (parameters[name] for name in self.parameters)
        with lock:
            reseed_rngs(generators, int(rng.integers(2**31)))
            return np.array(function(labels.astype(np.int64), np.nansum(like, axis=1), *values))
