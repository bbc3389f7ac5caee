"""From a family's prior to PyMC variables."""

import difflib
import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, NoReturn

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayesnb.arrays import Array, Floats, Ints, Names, Parameters, Tensor
from bayesnb.conjugates import Conjugate, Dims, DirichletArray
from bayesnb.data.errors import show
from bayesnb.families.base import Support
from bayesnb.families.conjugate import AnyConjugate
from bayesnb.families.statistics import Statistics
from bayesnb.inference.backend.compiling import evaluate
from bayesnb.inference.naming import Naming
from bayesnb.inference.program import VOLUME
from bayesnb.priors import ConjugatePrior, Prior

_BOTH = ("label", "feature")
_LOCATION_SCALE = ("Normal", "StudentT")
_RANGES = {"positive": (0, np.inf), "unit": (0, 1)}
_ADVICE = {
    "real": "any real number. Use a continuous distribution, such as Normal or StudentT",
    "positive": "positive. Use a distribution such as HalfNormal, Gamma or LogNormal",
    "unit": 'between 0 and 1. Use a distribution such as Beta, or {"logit": Prior(...)}',
    "simplex": 'shares that sum to 1. Use Prior("Dirichlet", a=...), or {"logit": Prior(...)}',
}


class _Option(NamedTuple):
    """A quantity that may carry a prior, and the `link` from it to the family's `parameter`."""

    support: Support
    parameter: str
    link: Callable[[Tensor], Tensor] | None = None
    is_log: bool = False


class Declarer:
    """Declares a family's parameters in the current model, as a textbook would."""

    def __init__(
        self,
        family: AnyConjugate,
        statistics: Statistics,
        columns: Names,
        classes: Array,
        naming: Naming,
    ) -> None:
        self.family, self.statistics, self.naming = family, statistics, naming
        self.layout, self.labels = statistics.layout(columns), classes.tolist()
        self.shape, self.starts = statistics.shape, statistics.simplexes
        self.model, self.dims = pm.modelcontext(None), naming.dims(*_BOTH)
        #: Where a sampler or an optimiser should start, for the variables that have a suggestion.
        self.start: Parameters = {}
        #: The variables that are logarithms or log-odds of a parameter.
        self.on_log_scale: set[str] = set()

    def declare(self, prior: Any) -> dict[str, Tensor]:
        """The parameters, under a `Conjugate` or under a prior as the user stated it."""
        if not isinstance(prior, Conjugate):
            return self._stated(prior)
        if prior.improper().any() and not prior.is_flat():
            self._refuse("has no density. Use a positive alpha, or a proper prior")
        prior, names = prior.broadcast(self.shape), list(self.family.parameters)
        if isinstance(prior, DirichletArray):
            return {names[0]: self.dirichlet(names[0], prior.alpha)}
        dims = [self.naming.dims(*own) for own in self.family.dims.values()]
        return self.family.named(prior.declare(list(map(self.naming, names)), dims))

    def dirichlet(self, name: str, concentration: Tensor) -> Tensor:
        simplexes = DirichletArray(concentration, self.starts)
        return simplexes.declare([self.naming(name)], [self.dims])[0]

    def _refuse(self, reason: str) -> NoReturn:
        column = show(self.layout.columns[0])
        raise ValueError(f"The prior of {type(self.family).__name__} on column {column} {reason}.")

    def _sums(self, values: Tensor) -> Tensor:
        """The sum over each simplex, as (classes, simplexes)."""
        if len(self.starts) == 2:
            return values.sum(axis=1, keepdims=True)
        return pt.zeros((len(self.starts) - 1, self.shape[0]))[self._simplex_of].inc(values.T).T

    def _spread(self, values: Tensor) -> Tensor:
        """One value for each simplex, repeated over its entries."""
        return values if len(self.starts) == 2 else values.T[self._simplex_of].T

    @property
    def _simplex_of(self) -> Ints:
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def _options(self) -> dict[str, _Option]:
        """Whatever may carry a prior, by the name that users give it."""
        links: dict[Support, tuple[str, Callable[[Any], Any]]] = {
            "positive": ("log_{}", pt.exp),
            "unit": ("logit", pt.sigmoid),
            "simplex": ("logit", lambda z: pt.exp(z) / self._spread(self._sums(pt.exp(z)))),
        }
        options = {}
        for name, support in self.family.parameters.items():
            options[name] = _Option(support, name)
            if support in links:
                pattern, inverse_link = links[support]
                options[pattern.format(name)] = _Option("real", name, inverse_link, is_log=True)
        for name, alternative in self.family.alternatives.items():
            options[name] = _Option(
                alternative.support, alternative.replaces, alternative.to_replaced
            )
        return options

    def _by_name(self, prior: Any) -> dict[str, Any]:
        """A stated prior as a mapping from the names in `_options`."""
        names, options = list(self.family.parameters), self._options()
        if not isinstance(prior, Mapping):
            if len(names) > 1:
                self._refuse(
                    f"is one distribution, but the family has the parameters {names}. Give each a "
                    f"Prior, in a mapping with keys among {list(options)}"
                )
            return {names[0]: prior}
        if unknown := [key for key in prior if key not in options]:
            self._refuse(
                f"has the key {show(unknown[0])}. Its keys must be among the parameters "
                f"{list(options)}, or be all the classes {show(self.labels)}"
            )
        for name in names:
            ways = [key for key, option in options.items() if option.parameter == name]
            if (count := sum(key in prior for key in ways)) != 1:
                self._refuse(f"must give a Prior to exactly one of {ways}, but it gives {count}")
        return dict(prior)

    def _stated(self, prior: Any) -> dict[str, Any]:
        if self.family.pseudo_count is not None:
            self._refuse("is given both as prior and as alpha. Give one of them")
        labels = self.labels
        if isinstance(prior, Mapping) and all(label in prior for label in labels):
            return self._by_class([self._by_name(prior[label]) for label in labels])
        options, parameters = self._options(), {}
        for key, given in self._by_name(prior).items():
            support, name, link, _ = options[key]
            if support == "simplex":
                parameters[name] = self.dirichlet(name, self._concentration(key, given, _BOTH))
                continue
            dims = self._as_prior(given).dims
            whole = dims is None or set(dims) == set(_BOTH)
            own_name = key if whole or link is not None else f"{key}_shared"
            value = self._of_option(own_name, given, _BOTH, options[key])
            if own_name != name:
                value = value if whole else pt.broadcast_to(value, self.shape)
                value = self._record(name, value if link is None else link(value))
            parameters[name] = value
        return {name: parameters[name] for name in self.family.parameters}

    def _of_option(self, name: str, given: Any, dims: Dims, option: _Option) -> Tensor:
        before = set(self.model.free_RVs)
        value = self._variable(name, given, dims, dims, option.support)
        if option.is_log:  # and so is any hierarchy above it
            self.on_log_scale |= {rv.name for rv in self.model.free_RVs if rv not in before}
        return value

    def _record(self, name: str, value: Tensor) -> Tensor:
        return pm.Deterministic(self.naming(name), value, dims=self.dims)

    def _by_class(self, priors: list[dict[str, Any]]) -> dict[str, Any]:
        options, dims, parameters = self._options(), ("feature",), {}
        for name, support in self.family.parameters.items():
            rows, keys = [], [next(k for k in p if options[k].parameter == name) for p in priors]
            if support == "simplex" and set(keys) != {name}:
                self._refuse("differs by class, so it must be a Dirichlet in each")
            for k, (key, prior) in enumerate(zip(keys, priors, strict=True)):
                option = options[key]
                if support == "simplex":
                    row = self._concentration(f"{key}_class{k}", prior[key], dims)
                else:
                    row = self._of_option(f"{key}_class{k}", prior[key], dims, option)
                row = row if option.link is None else option.link(row)
                rows.append(pt.broadcast_to(row, self.shape)[0])
            finish = self.dirichlet if support == "simplex" else self._record
            parameters[name] = finish(name, pt.stack(rows))
        return parameters

    def _as_prior(self, given: Any) -> Prior:
        if isinstance(given, ConjugatePrior):
            return Prior(type(given).__name__, **given.hyperparameters)
        if not isinstance(given, Prior):
            self._refuse(f'holds {show(given)} where a Prior belongs, such as Prior("Normal")')
        return given

    def _concentration(self, name: str, given: Any, dims: Dims) -> Any:
        prior = self._as_prior(given)
        if prior.name != "Dirichlet":
            self._distribution(prior)
            self._refuse(f"gives {prior!r} to {name}, which must be {_ADVICE['simplex']}")
        if list(prior.params) not in (["a"], ["alpha"]) or prior.dims is not None:
            self._refuse(f"holds {prior!r}, but a Dirichlet takes only its concentration, a=")
        (value,) = prior.params.values()
        concentration = self._argument(f"{name}_a", value, dims, "positive")
        if isinstance(concentration, np.ndarray) and not (concentration > 0).all():
            self._refuse(f"holds {prior!r}, but a concentration must be positive")
        return concentration * np.ones(self.shape)

    def _distribution(self, prior: Prior) -> Any:
        known = {
            name: value
            for name, value in vars(pm).items()
            if isinstance(value, type) and issubclass(value, pm.Distribution)
        }
        if prior.name not in known:
            spellings = {name.lower(): name for name in known}
            close = difflib.get_close_matches(str(prior.name).lower(), spellings, n=1)
            advice = f"Perhaps {spellings[close[0]]!r} is meant" if close else "See PyMC's list"
            self._refuse(f"names {show(prior.name)}, which is no PyMC distribution. {advice}")
        return known[prior.name]

    def _argument(self, name: str, value: Any, dims: Dims, support: Support) -> Any:
        """A parameter of a prior over `dims`, shaped to broadcast against (classes, entries)."""
        if isinstance(value, Prior | ConjugatePrior):
            return self._variable(name, value, (), dims, support)
        labels = self.labels
        keys = self.layout.keys
        if isinstance(value, dict):
            if "feature" in dims and all(key in value for key in keys):
                value = [value[key] for key in keys]
            elif "label" in dims and all(label in value for label in labels):
                value = [[value[label]] for label in labels]
            else:
                self._refuse(f"gives {name} a mapping that lacks a column, a level or a class")
        array = np.asarray(value)
        if array.ndim == 1 and dims == ("label",):
            array = array[:, None]
        elif array.ndim == 1 and (np.diff(self.starts) == len(array)).all():
            array = np.tile(array, len(self.starts) - 1)
        sizes = [n if dim in dims else 1 for dim, n in zip(_BOTH, self.shape, strict=True)]
        fits = all(n in (1, size) for n, size in zip(array.shape[::-1], sizes[::-1], strict=False))
        if array.dtype.kind not in "iuf" or array.ndim > 2 or not fits:
            self._refuse(
                f"gives {name} the value {show(value)}. Give a number, a Prior, or a list with one "
                f"number for each of the {self.shape[1]} features"
            )
        return array.astype(float)

    def _variable(
        self,
        name: str,
        given: Any,
        default: Dims,
        allowed: Dims,
        support: Support,
    ) -> Any:
        """A random variable, shaped to broadcast against (classes, entries)."""
        prior = self._as_prior(given)
        asked = default if prior.dims is None else prior.dims
        if not set(asked) <= set(allowed):
            self._refuse(f"gives {name} the dims {asked}, but they must be among {allowed}")
        dims = tuple(dim for dim in _BOTH if dim in asked)
        distribution, params = self._distribution(prior), dict(prior.params)
        centred = params.pop("centered", True)
        # PyMC would ignore a misspelt parameter and use the default.
        signature = inspect.signature(distribution.dist).parameters.values()
        takes = [p.name for p in signature if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        if unknown := [key for key in params if key not in takes]:
            self._refuse(f"holds {prior!r}, which does not accept {unknown[0]}. It takes {takes}")
        arguments = {}
        for key, value in params.items():
            is_scale = key in ("sigma", "tau", "lam", "nu")
            argument = self._argument(
                f"{name}_{key}", value, dims, "positive" if is_scale else "real"
            )
            if argument.ndim == 2 and len(dims) < 2:
                argument = argument[:, 0] if dims == ("label",) else argument[0]
            arguments[key] = argument if dims or not argument.ndim else argument[0]
        named_dims = self.naming.dims(*dims)
        if not centred and not ({"mu", "sigma"} <= set(params) and prior.name in _LOCATION_SCALE):
            self._refuse(
                f"holds {prior!r}, but centered=False needs mu and sigma of {_LOCATION_SCALE}"
            )
        try:
            standard = {} if centred else {"mu": 0, "sigma": 1}
            own_name = self.naming(name if centred else f"{name}_offset")
            value = distribution(own_name, **arguments | standard, dims=named_dims)
        except (TypeError, ValueError) as error:
            self._refuse(f"holds {prior!r}, which PyMC does not accept: {str(error).rstrip('.')}")
        if not self._within(value, support):
            self._refuse(f"gives {prior!r} to {name}, which must be {_ADVICE[support]}")
        if not centred:
            value = arguments["mu"] + arguments["sigma"] * value
            value = pm.Deterministic(self.naming(name), value, dims=named_dims)
        return value[:, None] if dims == ("label",) else value

    def _within(self, variable: Any, support: Support) -> bool:
        """Whether a variable is continuous, and stays in the support wherever NUTS moves it."""
        transform = self.model.rvs_to_transforms[variable]
        if not variable.dtype.startswith("float") or support == "real":
            return bool(variable.dtype.startswith("float"))
        if transform is None or variable.owner.op.ndim_supp:
            return False
        far = [transform.backward(pt.constant(z), *variable.owner.inputs) for z in (-99.0, 99.0)]
        low, high = _RANGES[support]
        return all(((low <= end) & (end <= high)).all() for end in evaluate(far))


class WorkingDeclarer(Declarer):
    """Declares the same posterior in the form that samples best, and finds where to start."""

    def declare(self, prior: Any) -> dict[str, Tensor]:
        family, statistics = self.family, self.statistics
        with np.errstate(all="ignore"):  # a constant column has no default prior
            guess = family.update(family.default_prior(statistics), statistics)
            self.start |= family.named(guess.mean())
        for name, alternative in family.alternatives.items():
            self.start[name] = alternative.from_replaced(self.start[alternative.replaces])
        parameters = super().declare(prior)
        if isinstance(prior, Conjugate):
            prior, names = prior.broadcast(self.shape), list(family.parameters)
            self.start |= prior.variables_at(names, [self.start[name] for name in names])
            # The mode is the parameters', whatever variables they are built from.
            if (volume := prior.log_jacobian(names)) is not None:
                pm.Potential("in_parameters", -volume)
                pm.Potential(VOLUME, volume.copy())
        return parameters

    def dirichlet(self, name: str, concentration: Tensor) -> Tensor:
        # p is weights over their sum. That sum is free to follow any distribution, and under
        # Gamma(concentrations + counts) the weights are independent in the posterior. With
        # pm.Dirichlet they are not, and large simplexes diverge.
        a = pt.as_tensor(concentration)
        simplexes = DirichletArray.over(self.starts, 0.0)
        counts: Floats = simplexes.sums(self.family.update(simplexes, self.statistics).alpha)
        log_weights = pm.Flat(f"log_weights_{name}", dims=self.dims)
        sums, strength = self._sums(pt.exp(log_weights)), self._sums(a)
        log_p = log_weights - self._spread(pt.log(sums))
        density = ((a - 1) * log_p - pt.gammaln(a)).sum() + pt.gammaln(strength).sum()
        pm.Potential(f"{name}_density", density)
        shape = strength + counts
        pm.Potential(VOLUME, log_p.sum() + (shape * pt.log(sums) - sums - pt.gammaln(shape)).sum())
        known = concentration if isinstance(concentration, np.ndarray) else np.ones(self.shape)
        totals = simplexes.spread(counts + simplexes.sums(known))
        self.on_log_scale.add(log_weights.name)
        self.start[log_weights.name] = np.log(self.start[name] * totals)
        return self._record(name, pt.exp(log_p))
