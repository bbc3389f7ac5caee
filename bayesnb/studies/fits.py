"""One pass over some training rows, and from it the model by every method."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, get_args

from bayesnb.arrays import Names
from bayesnb.blocks.block import Block
from bayesnb.data.examples import Examples
from bayesnb.estimators.estimator import Estimator
from bayesnb.estimators.stacked import StackedNB
from bayesnb.families.base import Family
from bayesnb.families.update import Method
from bayesnb.model.fitted import Fitted, Settings
from bayesnb.model.fitting import fit, unsolved
from bayesnb.model.plan import Group
from bayesnb.model.prior_names import map_adds_one
from bayesnb.model.stack import Stack
from bayesnb.model.training import Training, summarise
from bayesnb.stacking.eligibility import require_stackable
from bayesnb.uncertainty.calibration import calibrate

METHODS: tuple[Method, ...] = get_args(Method.__value__)


def read_methods(methods: Any, known: Sequence[str]) -> list[Any]:
    """The methods that were asked for, in the order of `known`."""
    asked = [methods] if isinstance(methods, str) else list(methods)
    if not asked or not all(name in known for name in asked):
        raise ValueError(
            f"methods must be some of {', '.join(map(repr, known))}, but it is {methods!r}."
        )
    return [name for name in known if name in asked]


class MethodFits:
    """`fits["map"]` and so on, each made when first asked for. Only "calibrated" is tempered."""

    def __init__(self, model: Estimator, examples: Examples, same_prior: bool = False) -> None:
        self.model, self.examples, self.same_prior = model, examples, same_prior
        settings = model.settings()
        # A study has one progress bar, in place of one for every run of the sampler.
        self.settings = replace(
            settings, sampler={"progressbar": False, **(model.sampler or {})}, keeps_margins=False
        )
        n_threads = self.settings.n_threads
        plan = model.plan_for(examples)
        self.training = summarise(plan, examples, n_threads)
        self.made: dict[str, Fitted] = {}
        self._unsolved: dict[Names, Block] = {}

    def __getitem__(self, name: Any) -> Fitted:
        if name not in self.made:
            self.made[name] = self._calibrated() if name == "calibrated" else self._by(name)
        return self.made[name]

    @cached_property
    def stack(self) -> Stack:
        """The default stack, with the model's features and class prior."""
        settings = self.settings
        if settings.engine == "pymc":
            raise ValueError('A stack needs closed forms, and engine="pymc" uses none.')
        for group in self.training.plan.groups:
            require_stackable(group.family, group.columns)
        model = StackedNB(
            features=self.model.declared_features(),
            class_prior=settings.class_prior,
            repeats=settings.repeats,
            n_threads=settings.n_threads,
            random_state=settings.seed,
        )
        return model.fit_examples(self.examples).fitted_

    def _by(self, method: Method) -> Fitted:
        settings = replace(self.settings, method=method, exponent=1.0)
        # "mean" and "posterior" share one posterior, which may have been sampled.
        shared = self.made.get("mean") or self.made.get("posterior")
        if shared is not None and method in ("mean", "posterior"):
            return rescored(shared, shared.blocks, method)
        if not self.same_prior or method in ("mle", "map"):
            return self._fit(settings)
        return self._with_map_prior(settings)

    def _fit(self, settings: Settings) -> Fitted:
        """As `fit`. Only a conjugate prior varies by method, so any other block is built once."""
        model = unsolved(self.training, settings)
        blocks = [
            self._unsolved.setdefault(b.columns, b) if b.posterior.conjugate_prior is None else b
            for b in model.blocks
        ]
        return replace(model, blocks=tuple(b.with_method(settings.method) for b in blocks))

    @cached_property
    def under_map_prior(self) -> dict[str, Fitted]:
        """The rows "mean" and "posterior" as `same_prior` gives them, if that changes them."""
        if self.same_prior or not any(map_adds_one(b.family) for b in self["map"].blocks):
            return {}
        settings = replace(self.settings, method="posterior", exponent=1.0)
        posterior = self._with_map_prior(settings, self["posterior"])
        return {"mean": rescored(posterior, posterior.blocks, "mean"), "posterior": posterior}

    def _with_map_prior(self, settings: Settings, own: Fitted | None = None) -> Fitted:
        """`own`, the fit under the method's own prior, saves sampling again."""
        if settings.engine == "pymc":
            return fit(with_families(self.training, self._family_as_map), settings)
        own = own or self._fit(settings)
        blocks = [
            by_map if block.posterior.exact else block
            for block, by_map in zip(own.blocks, self["map"].blocks, strict=True)
        ]
        return rescored(own, blocks, settings.method)

    def _family_as_map(self, family: Family[Any]) -> Family[Any]:
        is_default = family.options().get("prior") is None
        return family.with_prior(self["map"].priors) if is_default else family

    def _calibrated(self) -> Fitted:
        """The model's own calibration and method, or else the posterior with `calibrate=True`."""
        asked = self.model.calibrate
        is_fixed, per_column = self.settings.exponent != 1, asked != "temperature"
        fitted = self[
            self.settings.method if is_fixed or self.model.learns_calibration else "posterior"
        ]
        if fitted.conditionals and (self.model.calibrates_by_column if is_fixed else per_column):
            fitted = fit(self.training, replace(fitted.settings, keeps_margins=True))
        if is_fixed:
            return fitted.with_fixed_exponent(self.settings.exponent)
        return calibrate(fitted, self.examples, per_column, sets=False)


def with_families(training: Training, change: Callable[[Family[Any]], Family[Any]]) -> Training:
    """The same statistics, under families that differ in their priors."""
    groups = tuple(Group(change(group.family), group.columns) for group in training.plan.groups)
    return replace(training, plan=replace(training.plan, groups=groups))


def rescored(fitted: Fitted, blocks: Sequence[Block], method: Method) -> Fitted:
    """The model of these blocks by another method, with their priors and any draws kept."""
    changed = tuple(block.with_method(method) for block in blocks)
    settings = replace(fitted.settings, method=method)
    return replace(fitted, settings=settings, blocks=changed).with_class_prior(settings.class_prior)
