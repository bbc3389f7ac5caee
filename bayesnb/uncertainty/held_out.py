"""A model together with honest predictions of a bounded sample of its own training rows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayesnb.arrays import Floats
from bayesnb.data.examples import Examples
from bayesnb.model.fitted import Fitted
from bayesnb.model.set_scores import SetScores
from bayesnb.model.training import summarise
from bayesnb.uncertainty.calibration import affordable_rows, temper
from bayesnb.uncertainty.leave_one_out import loo_proba
from bayesnb.uncertainty.observations import Observations
from bayesnb.uncertainty.terms import KnownTerms


def sample_for(models: list[Fitted], examples: Examples) -> Observations:
    """As many of the observations as every one of the models can be calibrated on."""
    most = min(affordable_rows(model, per_column=True) for model in models)
    rng = np.random.default_rng(models[0].settings.seed or 0)
    return Observations.find(models[0], examples).sample(most, rng)


def sample_of_recent(models: list[Fitted], examples: Examples) -> Observations:
    """As `sample_for`, of rows that the models may or may not have learned.

    They count as learned if the statistics could include them. Taking out rows that only might be
    there changes little, and errs towards caution.
    """
    learned = models[0].training
    theirs = summarise(learned.plan, examples, models[0].settings.n_threads)
    pairs = zip(learned.statistics, theirs.statistics, strict=True)
    is_fewer = (theirs.class_counts <= learned.class_counts * (1 + 1e-9)).all()
    are_learned = is_fewer and all(whole.could_include(part) for whole, part in pairs)
    return replace(sample_for(models, examples), are_new=not are_learned)


@dataclass(frozen=True, eq=False)
class HeldOut:
    """`log_proba` is each row's under the statistics and the exponents of the other rows."""

    fitted: Fitted
    sample: Observations
    log_proba: Floats

    @classmethod
    def as_it_is(cls, fitted: Fitted, sample: Observations) -> Self:
        return cls(fitted, sample, loo_proba(fitted, sample.examples, True, sample.removed))

    @classmethod
    def calibrated(
        cls,
        fitted: Fitted,
        sample: Observations,
        per_column: bool = True,
        known: KnownTerms | None = None,
    ) -> Self:
        fitted.require_exact("Leave-one-out")
        if not fitted.blocks:
            return cls.as_it_is(fitted, sample)
        tempered, exponents = temper(fitted, sample, per_column, known)
        return cls(tempered, sample, exponents.held_out(1 / sample.counts))

    def with_set_scores(self) -> Fitted:
        """The model, with prediction sets from these rows."""
        examples = self.sample.examples
        losses = -self.log_proba[np.arange(len(examples.labels)), examples.labels]
        scores = SetScores(examples.labels, examples.all_weights, losses, self.sample.counts)
        return replace(self.fitted, set_scores=scores)
