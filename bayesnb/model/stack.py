"""The immutable stacked model: a weighted mean of its members' probabilities."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import special

from bayesnb.arrays import Array, Floats
from bayesnb.data.table import Table
from bayesnb.deferred import DropsCaches
from bayesnb.families.counting import log
from bayesnb.kernels.normalise import normalise
from bayesnb.kernels.threads import chunks
from bayesnb.model.fitted import Fitted, Settings, warn_impossible
from bayesnb.model.fitting import refit
from bayesnb.model.plan import Plan
from bayesnb.model.set_scores import SetScores
from bayesnb.model.training import Training
from bayesnb.priors import Dirichlet

#: Scores that are held at once.
_SCORES = 2**23

#: A log probability is raised to this before it takes a power, so that no one member has a veto.
LEAST_LOG = -700.0


@dataclass(frozen=True, eq=False)
class Stack(DropsCaches):
    """P(class | row) is proportional to the weighted mean of the members' own, to the `exponent`,
    times each of their own to its one of the `powers`.

    `losses` are the members' leave-one-out log-losses, and `notes` say what was too large for them.
    A `later_prior` is a class prior stated after fitting, to which Bayes' rule moves the result.
    """

    names: tuple[str, ...]
    members: tuple[Fitted, ...]
    weights: Floats
    exponent: float
    powers: Floats
    losses: Floats
    set_scores: SetScores
    notes: tuple[str, ...] = ()
    later_prior: Any = None

    @property
    def naive(self) -> Fitted:
        """The model for what concerns one column at a time: the first member."""
        return self.members[0].naive

    @property
    def plan(self) -> Plan:
        return self.members[0].plan

    @property
    def training(self) -> Training:
        return self.members[0].training

    @property
    def settings(self) -> Settings:
        return self.members[0].settings

    @property
    def classes(self) -> Array:
        return self.members[0].classes

    @property
    def _fitted_prior(self) -> Floats:
        return self.weights @ np.exp([member.log_prior for member in self.members])

    @cached_property
    def log_prior(self) -> Floats:
        if self.later_prior is None:
            return log(self._fitted_prior)
        return self.members[0].with_class_prior(self.later_prior).log_prior

    @cached_property
    def shift(self) -> Floats:
        """What the `later_prior` adds to each class's log probability."""
        if self.later_prior is None:
            return np.zeros(len(self.classes))
        before = self._fitted_prior
        return self.log_prior - np.log(np.where(before > 0, before, 1))

    def with_class_prior(self, stated: Any) -> Self:
        stated = Dirichlet(1) if stated is None else stated
        self.members[0].with_class_prior(stated)  # which refuses a wrong one
        return replace(self, later_prior=stated, set_scores=self.set_scores.leaving(self.log_prior))

    def with_trainings(self, trainings: Sequence[Training]) -> Self:
        """The stack on other statistics, with all that it has learned from rows kept."""
        members = tuple(
            refit(member, training, member.settings)
            for member, training in zip(self.members, trainings, strict=True)
        )
        set_scores = self.set_scores.among(members[0].classes, self.classes)
        stack = replace(self, members=members, set_scores=set_scores)
        return stack if self.later_prior is None else stack.with_class_prior(self.later_prior)

    def proba(self, table: Table, as_log: bool = False) -> Floats:
        out = np.empty((len(table), len(self.classes)))
        for rows in chunks(len(table), len(self.members) * len(self.classes), _SCORES):
            part = table.rows(rows)
            found = [member.proba_and_impossible(part, as_log=True) for member in self.members]
            warn_impossible(min(n_impossible for _, n_impossible in found))
            out[rows] = self.combined(np.stack([f[0] for f in found]), as_log)
        return out

    def combined(self, log_proba: Floats, as_log: bool = False) -> Floats:
        """The stack's probabilities, from its members' logarithms as (members, rows, classes)."""
        scores = self.exponent * log_mixture(log_proba, self.weights) + self.shift
        scores += np.einsum("m,mik->ik", self.powers, np.maximum(log_proba, LEAST_LOG))
        normalise(scores, self.log_prior, as_log)
        return scores

    def predict(self, table: Table) -> Array:
        parts = chunks(len(table), len(self.classes), _SCORES)
        best: Array = np.concatenate([self.proba(table.rows(r)).argmax(axis=1) for r in parts])
        return self.classes[best]


def log_mixture(log_proba: Floats, weights: Floats) -> Floats:
    """From (members, rows, classes) log probabilities, the log of their weighted mean."""
    peak = np.nan_to_num(log_proba.max(axis=0), neginf=0)
    with np.errstate(divide="ignore"):
        return np.asarray(peak + np.log(np.einsum("m,mik->ik", weights, np.exp(log_proba - peak))))


#: What a classifier predicts from.
type Predictor = Fitted | Stack


def with_each_member(model: Predictor, change: Callable[[Fitted], Fitted]) -> Predictor:
    if isinstance(model, Stack):
        return replace(model, members=tuple(map(change, model.members)))
    return change(model)


class Mixture(NamedTuple):
    members: tuple[Fitted, ...]
    weights: Floats
    exponent: float


def mixture_of(model: Predictor) -> Mixture:
    """Any model as a stack, which may have one member."""
    if not isinstance(model, Stack):
        return Mixture((model,), np.ones(1), 1.0)
    members, exponent = model.members, model.exponent + model.powers.sum()
    if model.later_prior is not None:  # each takes the shift, which the exponent will raise
        priors = (special.softmax(m.log_prior + model.shift / exponent) for m in members)
        members = tuple(map(Fitted.with_class_prior, members, priors, strict=True))
    return Mixture(members, model.weights, float(exponent))
