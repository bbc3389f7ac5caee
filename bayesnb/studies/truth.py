"""Known parameters: rows drawn from them, and a fit's errors in finding them again."""

from collections.abc import Iterator
from dataclasses import fields, replace

import numpy as np
import pandas as pd

from bayesnb.analysis import simulation
from bayesnb.arrays import Floats, Parameters
from bayesnb.blocks.block import Block
from bayesnb.data.errors import show
from bayesnb.data.examples import Examples
from bayesnb.data.inputs import as_table
from bayesnb.estimators.estimator import Estimator
from bayesnb.estimators.naive_bayes import NaiveBayes
from bayesnb.estimators.parameters import EstimatorParameters
from bayesnb.families.base import Family
from bayesnb.model.fitted import Fitted
from bayesnb.model.fitting import fit
from bayesnb.printing.by_column import ByColumn
from bayesnb.studies.parameters import Key, namer


class Truth:
    """A fitted model's point estimates, laid end to end in `values` and named in `frame`."""

    def __init__(self, fitted: Fitted) -> None:
        fitted.require_generative("recovery")
        if not fitted.blocks:
            raise ValueError("Every column of truth is left out, so it has no parameters.")
        if fitted.conditionals and fitted.settings.keeps_margins:  # no child is drawn from those
            fitted = fit(fitted.training, replace(fitted.settings, keeps_margins=False))
        self.fitted = fitted
        self.parameters = simulation.estimated(fitted)
        pairs = list(zip(fitted.blocks, self.parameters.blocks, strict=True))
        keys = [key for block, values in pairs for key in self._keys(block, values)]
        self.positions = {key: j for j, key in enumerate(keys)}
        self.values = np.concatenate([_flat(values) for values in self.parameters.blocks])
        self.frame = pd.DataFrame(keys, columns=["parameter", "label", "feature"])
        self.by_parameter = self.frame.groupby("parameter", sort=False).indices
        self.frame["truth"] = self.values

    def _keys(self, block: Block, parameters: Parameters) -> Iterator[Key]:
        name_of = namer(block, self.fitted.classes)
        return (name_of(name, at) for name, v in parameters.items() for at in np.ndindex(v.shape))

    def matching(self, model: Estimator, seed: int | None) -> Estimator:
        """The model on the truth's columns, with its levels, which a small sample may lack."""
        given, features = model.declared_features(), {}
        blocks, parents = self.fitted.naive.ignoring_gaps().blocks, self.fitted.plan.parents
        if (declared := model.declared_parents() or {}) != parents:
            raise ValueError(
                f"The parents are {show(parents)} in truth, but {show(declared)} in the model, so "
                "their parameters do not compare. Give the model parents=truth.parents_."
            )
        for part in (part for block in blocks for part in block.parts()):
            column, true = part.columns[0], part.family
            try:
                family = given if isinstance(given, Family) else ByColumn(given or {})[column]
            except KeyError:
                family = model.as_undeclared(true)
            if type(family) is not type(true):
                raise ValueError(
                    f"Column {show(column)} is {type(true).__name__} in truth, but {family!r} in "
                    "the model, so their parameters do not compare. Give both the same family."
                )
            key = column if len(part.columns) == 1 else tuple(part.columns)
            features[key] = family.with_entries_of(part.statistics, column)
        for name in self.fitted.plan.gaps:
            if name in self.fitted.left_out:
                continue
            key = next((k for k in features if isinstance(k, tuple) and name in k), name)
            # A column that has nothing but its gaps has no block of its own.
            family = features.get(key, self.fitted.plan.families[name])
            features[key] = replace(family, missing="informative")
        options = {field.name: getattr(model, field.name) for field in fields(EstimatorParameters)}
        if model.random_state is None:
            options["random_state"] = seed
        dropped = dict.fromkeys(self.fitted.left_out, "drop")
        return NaiveBayes(dropped | features, parents=parents or None, **options)

    def sample(self, n: int, rng: np.random.Generator) -> Examples:
        X, y = simulation.draw_rows(self.fitted, self.parameters, n, rng)
        return Examples.read(as_table(X), y, None, self.fitted.classes)

    def errors(self, fitted: Fitted, prob: float) -> Floats:
        """(4, values): the error, its square, whether the interval holds the truth, and its width.

        NaN stands where the fit has no estimate or no interval.
        """
        found = np.full((3, len(self.values)), np.nan)
        for block in fitted.blocks:
            estimates = block.estimate()
            at = np.array([self.positions.get(key, -1) for key in self._keys(block, estimates)])
            ends = _interval(block, np.array([1 - prob, 1 + prob]) / 2)
            found[0, at[at >= 0]] = _flat(estimates)[at >= 0]
            if ends is not None:
                found[1:, at[at >= 0]] = ends[:, at >= 0]
        error, lower, upper = found - self.values
        covered = np.where(np.isnan(lower + upper), np.nan, (lower <= 0) & (upper >= 0))
        return np.stack([error, error**2, covered, upper - lower])


def _flat(parameters: Parameters) -> Floats:
    return np.concatenate([np.ravel(values) for values in parameters.values()])


def _interval(block: Block, tails: Floats) -> Floats | None:
    """(2, values) ends of the intervals. A block that was only optimised has none."""
    exact = block.posterior.exact
    if exact is None and block.method in ("mle", "map"):
        return None
    if exact is not None and block.method == "mle":
        block = block.with_prior(exact.prior.over(block.statistics.simplexes, *exact.prior.flat))
    ends = block.posterior.parameters(block.posterior.quantile(tails))
    return np.hstack([each.reshape(2, -1) for each in ends.values()])
