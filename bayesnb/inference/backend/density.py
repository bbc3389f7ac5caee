"""A PyMC model's log density as a function of one unconstrained vector."""

from collections.abc import Callable
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, Literal

import numpy as np
import pytensor
import pytensor.tensor as pt
from pymc.initial_point import make_initial_point_fn
from pymc.logprob.utils import ParameterValueError
from pymc.pytensorf import rewrite_pregrad
from pytensor.graph.replace import clone_replace, vectorize_graph
from pytensor.graph.traversal import ancestors

from bayesnb.arrays import Floats, Parameters
from bayesnb.inference.backend.compiling import compiled, evaluate, interpret
from bayesnb.inference.program import LIKELIHOOD, VOLUME, WorkingModel

type Goal = Literal["mle", "map", "posterior"]

#: From a vector to the log density and its gradient.
type Target = Callable[[Floats], Any]

#: The weights of the prior and of the Jacobian. One compiled function serves every goal.
_WEIGHTS = {"mle": np.zeros(2), "map": np.array([1.0, 0.0]), "posterior": np.ones(2)}


def _with_gradient(logp: Any, inputs: list[Any]) -> list[Any]:
    logp = rewrite_pregrad(logp)
    return [logp, pytensor.grad(logp, inputs[-1], disconnected_inputs="ignore")]


class Density:
    """`title` names the model in messages."""

    def __init__(self, working: WorkingModel, title: str) -> None:
        model, start, self.on_log_scale = working
        self.model, self.title = model, title
        if model.discrete_value_vars or not model.free_RVs:
            raise ValueError(
                f"{title} must have parameters, all of them continuous, for NUTS and the "
                "optimiser to move. Sum any discrete variable out, as pm.Mixture does."
            )
        self.values = [model.rvs_to_values[rv] for rv in model.free_RVs]
        point = self._point({})
        self.shapes = [point[value.name].shape for value in self.values]
        bounds = np.cumsum([0, *(point[value.name].size for value in self.values)]).tolist()
        self.slices = [slice(first, last) for first, last in pairwise(bounds)]
        self.start = self._vector(point)
        if known := {rv.name: start[rv.name] for rv in model.free_RVs if rv.name in start}:
            suggested = self._vector(self._point(known))  # NaN outside a prior's bounds
            self.start = np.where(np.isfinite(suggested), suggested, self.start)

    def _point(self, overrides: dict[Any, Any]) -> Parameters:
        """Each variable at its given value, or else at the centre of its prior given the rest."""
        with np.errstate(all="ignore"):
            point: Parameters = make_initial_point_fn(model=self.model, overrides=overrides)(0)
        return point

    def _vector(self, point: Parameters) -> Floats:
        return np.concatenate([np.ravel(point[value.name]) for value in self.values]).astype(float)

    def _split(self, x: Any) -> list[Any]:
        """An array or a tensor as the model's values, along its last axis."""
        parts = zip(self.slices, self.shapes, strict=True)
        return [x[..., part].reshape((*tuple(x.shape)[:-1], *shape)) for part, shape in parts]

    def _frozen(self, graphs: list[Any]) -> list[Any]:
        """With constant dimensions, which compile to better code."""
        lengths = list(self.model.dim_lengths.values())
        constants = map(pt.constant, evaluate(lengths))
        return list(clone_replace(graphs, dict(zip(lengths, constants, strict=True))))

    @cached_property
    def _compiled(self) -> Callable[..., Any]:
        model, weights = self.model, pt.vector("weights", shape=(2,))
        terms = {LIKELIHOOD: pt.constant(0.0), VOLUME: pt.constant(0.0)}
        prior = model.logp(model.free_RVs, jacobian=False)
        for potential, term in zip(
            model.potentials, model.replace_rvs_by_values(model.potentials), strict=True
        ):
            if potential.name in terms:
                terms[potential.name] = term
            else:
                prior += term.sum()
        jacobian = terms[VOLUME]
        for rv, value in zip(model.free_RVs, self.values, strict=True):
            if (transform := model.rvs_to_transforms[rv]) is not None:
                term = transform.log_jac_det(value, *rv.owner.inputs).sum()
                jacobian += model.replace_rvs_by_values([term])[0]
        logp = terms[LIKELIHOOD] + weights[0] * prior + weights[1] * jacobian
        centre, scales, z = (pt.vector(shape=self.start.shape) for _ in range(3))
        parts = zip(self.values, self._split(centre + scales * z), strict=True)
        logp = clone_replace(self._frozen([logp])[0], dict(parts))
        return compiled([weights, centre, scales, z], logp, _with_gradient)

    def standardised(self, goal: Goal, centre: Floats, scales: Floats) -> Target:
        """The log density at `centre + scales * z`, and its gradient in z."""
        return partial(self._compiled, _WEIGHTS[goal], centre, scales)

    def __call__(self, x: Floats, goal: Goal) -> tuple[float, Floats]:
        """The log density, and its gradient."""
        logp, gradient = self.standardised(goal, x, np.ones(len(x)))(np.zeros(len(x)))
        return float(logp), gradient

    def check_start(self) -> None:
        """Refuse invalid hyperparameters, in PyMC's words."""
        if np.isfinite(self(self.start, "posterior")[0]):
            return
        for rv in self.model.free_RVs:
            try:
                interpret(self.values, [self.model.logp([rv])])(*self._split(self.start))
            except ParameterValueError as error:
                rule = str(error).splitlines()[0]
                raise ValueError(
                    f"In {self.title}, the prior of {rv.name} needs {rule}. Correct its parameters."
                ) from None
        raise ValueError(
            f"{self.title} gives the data or its own starting values probability zero. Check that "
            "each prior keeps its parameter in the range that the likelihood needs."
        )

    def expand(self, x: Floats, names: list[str]) -> Parameters:
        """The named variables at each row of `x`."""
        graphs = self._frozen(self.model.replace_rvs_by_values([self.model[n] for n in names]))
        batches = [pt.tensor(shape=(None, *value.type.shape)) for value in self.values]
        outputs = vectorize_graph(graphs, dict(zip(self.values, batches, strict=True)))
        results = interpret(batches, outputs)(*self._split(x))
        return {
            name: np.array(np.broadcast_to(v, (len(x), *v.shape[v.ndim - graph.ndim :])), float)
            for name, graph, v in zip(names, graphs, results, strict=True)
        }

    def scales(self, x: Floats, goal: Goal) -> Floats:
        """About how far each coordinate moves before the density changes much: one over the root
        of its curvature. In these units, the unit of a column does not matter."""
        signs = np.random.default_rng(0).choice([-1.0, 1.0], len(x))
        scales = np.ones(len(x))
        for rv, part in zip(self.model.free_RVs, self.slices, strict=True):
            # On a log scale, no curvature means that the value is heading for an edge.
            is_log = self.model.rvs_to_transforms[rv] is not None or rv.name in self.on_log_scale
            for _ in range(3):
                step = np.zeros(len(x))
                step[part] = signs[part] * np.maximum(1e-3 * scales[part], 1e-13 * abs(x[part]))
                with np.errstate(all="ignore"):
                    change = self(x + step, goal)[1][part] - self(x - step, goal)[1][part]
                    found = abs(2 * step[part] / change) ** 0.5
                found = np.where(np.isfinite(found) & (found > 0), found, scales[part])
                scales[part] = np.minimum(found, 1) if is_log else found
        return scales

    def name_at(self, coordinate: int) -> str:
        owners = zip(self.model.free_RVs, self.slices, strict=True)
        return str(next(rv.name for rv, part in owners if coordinate < part.stop))

    @cached_property
    def _parents(self) -> set[Any]:
        """The variables on which the prior of another depends."""
        free = self.model.free_RVs
        return set(ancestors([v for rv in free for v in rv.owner.inputs])).intersection(free)

    @property
    def is_hierarchical(self) -> bool:
        return bool(self._parents)

    def collapsing_scale(self) -> str | None:
        """A scale of a hierarchy that makes the posterior density unbounded as it nears 0."""
        for rv, shape in zip(self.model.free_RVs, self.shapes, strict=True):
            transform = self.model.rvs_to_transforms[rv]
            if rv in self._parents and getattr(transform, "name", "") == "log":
                near, nearer = (
                    self(self._vector(self._point({rv.name: np.full(shape, scale)})), "map")[0]
                    for scale in (1e-9, 1e-12)
                )
                if np.isfinite(near) and nearer > near + 1:
                    return str(rv.name)
        return None
