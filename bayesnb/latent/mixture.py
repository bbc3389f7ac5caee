"""Rows of which some or all have a hidden label, and the two steps that revisit them.

The E step gives each row its *memberships*, P(class | row). The M step adds up the statistics that
those imply. Columns, levels, cuts and priors stay as they are throughout, so EM climbs one hill.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from bayesnb.arrays import Bools, Floats, Ints, Parameters
from bayesnb.blocks.posterior import ConjugatePosterior
from bayesnb.conjugates import Conjugate
from bayesnb.data.examples import HIDDEN, Examples
from bayesnb.families import stated
from bayesnb.families.conjugate import AnyConjugate
from bayesnb.families.counting import log
from bayesnb.families.soft import SoftRows
from bayesnb.families.statistics import Statistics
from bayesnb.families.update import Method
from bayesnb.kernels.normalise import fill_rows, normalise, scale_rows, settle_memberships
from bayesnb.kernels.threads import CHUNK_CELLS, in_threads
from bayesnb.model.class_prior import ClassPrior
from bayesnb.model.fitted import Fitted, Settings
from bayesnb.model.fitting import fit
from bayesnb.model.plan import Plan
from bayesnb.model.training import summarise


class Counted(NamedTuple):
    """The weight of each class, and the statistics of each block."""

    classes: Floats
    blocks: list[Statistics]


class Estimate(NamedTuple):
    """P(class), and the parameters of each block."""

    shares: Floats
    blocks: list[Parameters]


@dataclass(frozen=True, eq=False)
class Mixture:
    """`outline` has the model's blocks and entries, with statistics that mean nothing yet.

    A row's memberships are proportional to p(row, class) to the power of its `tempering`.
    """

    outline: Fitted
    examples: Examples
    rows: list[SoftRows[Statistics]]
    tempering: Floats
    method: Method
    priors: tuple[Conjugate, ...] = ()

    @classmethod
    def of(cls, plan: Plan, examples: Examples, settings: Settings) -> Self:
        _require_closed_forms(plan, settings)
        if not examples.all_weights.all():
            examples = examples.rows(np.flatnonzero(examples.all_weights))
        table = examples.table
        outline = fit(summarise(plan, examples.with_any_labels(), settings.n_threads), settings)
        outline.require_generative("Learning from rows without a label")
        pairs = list(zip(outline.blocks, outline.views(table), strict=True))
        rows = [b.exact().family.soft_rows(view, b.statistics) for b, view in pairs]
        by_row = [b.family.row_exponents(view, b.statistics)[:, 0] for b, view in pairs]
        tempering = np.min([np.ones(len(table)), *by_row], axis=0) * settings.exponent
        method: Method = "mle" if settings.method == "mle" else "map"
        return cls(outline, examples, rows, tempering, method)

    @property
    def n_classes(self) -> int:
        return len(self.outline.classes)

    @property
    def labels(self) -> Ints:
        return self.examples.labels

    @cached_property
    def weights(self) -> Floats:
        return self.examples.all_weights

    @cached_property
    def families(self) -> list[AnyConjugate]:
        return [block.exact().family for block in self.outline.blocks]

    @cached_property
    def is_hidden(self) -> Bools:
        return np.asarray(self.labels == HIDDEN)

    @property
    def needs_draws(self) -> bool:
        """Whether EM's estimate is only where a sampler starts."""
        return self.outline.settings.method in ("mean", "posterior")

    @property
    def is_exchangeable(self) -> bool:
        """Whether nothing but their order tells the classes apart: no label, and no prior."""
        given = self.outline.class_prior.concentration, self.outline.class_prior.fixed
        by_class = [v for prior in self.priors for v in prior.hyperparameters.values()]
        by_class += [values for values in given if values is not None]
        return bool(self.is_hidden.all()) and all((v == v[:1]).all() for v in by_class)

    @cached_property
    def cost(self) -> float:
        """About how many numbers one pass reads and writes."""
        blocks, views = self.outline.blocks, self.outline.views(self.examples.table)
        cells = sum(block.width(view) for block, view in zip(blocks, views, strict=True))
        entries = sum(block.statistics.shape[1] for block in blocks)
        return self.n_classes * (len(self.labels) * (cells + 10) + 30 * entries)

    def each[T, R](self, work: Callable[[T], R], runs: Sequence[T]) -> list[R]:
        """`work` for each start, fold or chain: on threads, if a pass is long enough to gain."""
        n_threads = self.outline.settings.n_threads if self.cost > CHUNK_CELLS else 1
        return list(in_threads(work, runs, n_threads))

    def with_hidden_weight(self, weight: float) -> Self:
        return replace(self, examples=self.examples.with_hidden_weight(weight))

    def with_priors_from(self, counted: Counted) -> Self:
        """With each block's prior as given, or else as learned from these statistics."""
        classes, method = self.outline.classes, self.outline.settings.method
        parts = zip(self.families, counted.blocks, self.outline.blocks, strict=True)
        priors = (stated.resolve(f, s, b.columns, classes, method) for f, s, b in parts)
        return replace(self, priors=tuple(priors))

    def anchored_at(self, rows: Ints, classes: Ints, weights: Floats | float) -> Counted:
        """The statistics of some rows in some classes, and of one more that is like all the rows.

        That one keeps every probability above 0, where EM could never leave it.
        """
        usual = self.weights / (self.weights.sum() * self.n_classes)
        weighted = np.repeat(usual[:, None], self.n_classes, axis=1)
        weighted[rows, classes] += weights
        return self.count(weighted)

    def count(self, weighted: Floats) -> Counted:
        """The statistics of rows with these (rows, classes) weights."""
        return Counted(np.einsum("ik->k", weighted), [r.summarise(weighted) for r in self.rows])

    def posteriors(self, counted: Counted) -> list[ConjugatePosterior]:
        """As if the statistics had been counted from labels."""
        return list(
            map(ConjugatePosterior, self.families, counted.blocks, self.priors, strict=True)
        )

    def class_prior(self, counts: Floats) -> ClassPrior:
        return replace(self.outline.class_prior, counts=counts)

    def maximise(self, counted: Counted) -> tuple[Estimate, float]:
        """The M step, and the log prior density of its estimate."""
        of_classes = self.class_prior(counted.classes)
        shares = of_classes.probabilities()
        # What the estimate adds to each count is the power of that share in the prior.
        added = (
            0
            if of_classes.fixed is not None
            else of_classes.masses(counted.classes) - counted.classes
        )
        log_prior = float(np.sum(added * log(np.where(shares > 0, shares, 1))))
        if self.method == "mle":
            blocks = [f.mle(s) for f, s in zip(self.families, counted.blocks, strict=True)]
            return Estimate(shares, blocks), log_prior
        parts = zip(self.families, counted.blocks, self._priors_of_mode, strict=True)
        blocks = [ConjugatePosterior(*part).estimate("map") for part in parts]
        flat = (prior.is_flat() for prior in self.priors)
        for prior, is_flat, values in zip(self._priors_of_mode, flat, blocks, strict=True):
            if not is_flat:
                log_prior += sum(map(np.sum, prior.log_density([v[None] for v in values.values()])))
        return Estimate(shares, blocks), log_prior

    @cached_property
    def _priors_of_mode(self) -> list[Conjugate]:
        """A sampler starts best from the posterior mean, which is the mode under one more count."""
        priors = [prior.plus_one() if self.needs_draws else prior for prior in self.priors]
        shapes = (block.statistics.shape for block in self.outline.blocks)
        return list(map(Conjugate.broadcast, priors, shapes, strict=True))

    def scores(self, log_shares: Floats, blocks: list[Parameters]) -> Floats:
        """log p(row, class), as (rows, classes)."""
        scores = np.empty((len(self.labels), self.n_classes))
        fill_rows(log_shares, scores)
        for rows, parameters in zip(self.rows, blocks, strict=True):
            rows.score(parameters, scores)
        return scores

    def memberships(self, estimate: Estimate) -> tuple[Floats, float]:
        """The E step: (rows, classes) memberships, and the log likelihood with hidden labels summed
        out. Under a tempering t, a row's is log(sum of p(row, class) ** t) / t."""
        scores = self.scores(log_shares := log(estimate.shares), estimate.blocks)
        scale_rows(self.tempering, scores)
        shares, evidence = scores.copy(), np.empty(len(scores))
        normalise(shares, log_shares, False)
        settle_memberships(scores, self.labels, shares, evidence)
        return shares, float(np.einsum("i,i->", self.weights / self.tempering, evidence))


def _require_closed_forms(plan: Plan, settings: Settings) -> None:
    what = "Learning from rows without a label"
    if not (isinstance(settings.exponent, float) and settings.exponent):
        raise ValueError(
            f"{what} needs one exponent above 0, but calibrate is {settings.exponent}."
        )
    for group in plan.groups:
        family, columns = group.family, group.columns
        if not stated.has_closed_form(family, columns) or settings.engine == "pymc":
            raise ValueError(
                f"{what} needs closed forms, but {family.title(columns)} would be fitted by PyMC. "
                'Use conjugate priors with engine="auto". Or give the family a Prior, and '
                "sample to_pymc(X, y), which needs no fit and sums the missing labels out."
            )
