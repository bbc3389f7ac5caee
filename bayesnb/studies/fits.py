"""One pass over some training rows, and from it the model by every method."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, get_args

import numpy as np

from bayesnb.blocks import ExactBlock
from bayesnb.estimators.base import Core
from bayesnb.families.base import ConjugateFamily, Family, Method
from bayesnb.fitted import Fitted, fit
from bayesnb.plan import Group, make_plan
from bayesnb.summary import Examples, Summary, summarise
from bayesnb.uncertainty.calibration import calibrate

METHODS: tuple[Method, ...] = get_args(Method)


def read_methods(methods: Any, known: Sequence[str]) -> list[Any]:
    """The methods that were asked for, in the order of `known`."""
    asked = [methods] if isinstance(methods, str) else list(methods)
    if not asked or not all(name in known for name in asked):
        raise ValueError(
            f"methods must be some of {', '.join(map(repr, known))}, but it is {methods!r}."
        )
    return [name for name in known if name in asked]


def with_prior(family: Family[Any], prior: Any, alpha: Any = None) -> Any:
    """A conjugate family under another prior, or another pseudo-count if it takes one."""
    changes = {"prior": prior} | ({"alpha": alpha} if hasattr(family, "alpha") else {})
    return replace(family, **changes)


class Fits:
    """`fits["map"]` and so on, each made when first asked for. Only "calibrated" is tempered."""

    def __init__(self, model: Core, examples: Examples, same_prior: bool = False) -> None:
        self.model, self.examples, self.same_prior = model, examples, same_prior
        settings = model._settings()
        # A study has one progress bar, in place of one for every run of the sampler.
        self.settings = replace(settings, sampler={"progressbar": False, **(model.sampler or {})})
        n_threads = self.settings.n_threads
        plan = make_plan(examples.table, model._features(), examples.weights, n_threads)
        self.summary = summarise(plan, examples, n_threads)
        self.made: dict[str, Fitted] = {}

    def __getitem__(self, name: Any) -> Fitted:
        if name not in self.made:
            self.made[name] = self._calibrated() if name == "calibrated" else self._by(name)
        return self.made[name]

    def _by(self, method: Method) -> Fitted:
        settings = replace(self.settings, method=method, temperature=1.0)
        twin = self.made.get({"mean": "posterior", "posterior": "mean"}.get(method, ""))
        if twin is not None:  # the same posterior, which may have been sampled
            return rescored(twin, twin.blocks, method)
        if not self.same_prior or method in ("mle", "map"):
            return fit(self.summary, settings)
        if settings.engine == "pymc":
            return fit(with_families(self.summary, self._under_map_prior), settings)
        fitted = fit(self.summary, settings)
        blocks = [
            ExactBlock.build(b.family, b.statistics, b.columns, fitted.classes, "map")
            if isinstance(b, ExactBlock)
            else b
            for b in fitted.blocks
        ]
        return rescored(fitted, blocks, method)

    def _under_map_prior(self, family: Family[Any]) -> Any:
        has_none = isinstance(family, ConjugateFamily) and family.prior is None
        return with_prior(family, self["map"].priors) if has_none else family

    def _calibrated(self) -> Fitted:
        """The model's own calibration and method, or else the posterior with `calibrate=True`."""
        asked = self.model.calibrate
        if self.settings.temperature != 1:
            fitted, exponent = self[self.settings.method], np.array([self.settings.temperature])
            return replace(fitted, blocks=tuple(b.tempered(exponent) for b in fitted.blocks))
        fitted = self[self.settings.method if self.model._learns_calibration else "posterior"]
        return calibrate(fitted, self.examples, per_column=asked != "temperature", sets=False)


def with_families(summary: Summary, change: Callable[[Any], Family[Any]]) -> Summary:
    """The same statistics, under families that differ in their priors."""
    groups = tuple(Group(change(group.family), group.columns) for group in summary.plan.groups)
    return replace(summary, plan=replace(summary.plan, groups=groups))


def rescored(fitted: Fitted, blocks: Sequence[Any], method: Method) -> Fitted:
    """The model of these blocks by another method, with their priors and any draws kept."""
    changed = tuple(
        replace(block, fit=replace(block.fit, method=method))
        if isinstance(block, ExactBlock)
        else block.with_method(method)
        for block in blocks
    )
    settings = replace(fitted.settings, method=method)
    return replace(fitted, settings=settings, blocks=changed).with_class_prior(settings.class_prior)
