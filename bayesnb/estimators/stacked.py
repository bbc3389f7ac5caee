"""The estimator that weighs several models by how well they predict."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from bayesnb import explain as explaining  # a method has its name
from bayesnb.arrays import Floats
from bayesnb.data.errors import show
from bayesnb.data.examples import Examples
from bayesnb.data.inputs import as_table
from bayesnb.estimators.classifier import Classifier
from bayesnb.estimators.estimator import Estimator
from bayesnb.estimators.naive_bayes import NaiveBayes
from bayesnb.estimators.parameters import NestedParameters
from bayesnb.families.counting import log
from bayesnb.model.class_prior import as_shares
from bayesnb.model.fitted import Fitted, Repeats, Settings
from bayesnb.model.fitting import fit
from bayesnb.model.profile import Profile
from bayesnb.model.stack import Stack
from bayesnb.model.training import Training, summarise
from bayesnb.printing.by_column import Features
from bayesnb.printing.words import numbered
from bayesnb.stacking.members import default_stack
from bayesnb.stacking.weighing import weigh
from bayesnb.uncertainty.held_out import HeldOut, sample_for, sample_of_recent
from bayesnb.uncertainty.observations import Observations


@dataclass(eq=False, repr=False)
class StackedNB(Classifier[Stack], NestedParameters):
    """A weighted mean of generative models, for the best probabilities. It needs no tuning.

    The weights maximise the exact leave-one-out log score. Print the fitted model to see which
    assumptions the data support.

    Parameters
    ----------
    models : list of bayesnb models, or mapping from name to such, optional
        Each is fitted as it is declared. By default they are calibrated `NaiveBayes` models that
        suit the table: the naive one, one with learned parents, some with correlated columns, and
        for texts some that count them in other ways.
    features : family or mapping, optional
        As in `NaiveBayes`, for the naive member, from which the other default members start.
    class_prior, repeats, n_threads, random_state
        As in `NaiveBayes`. Given `models`, they apply to those that leave them at their defaults.

    Examples
    --------
    >>> import bayesnb as bnb
    >>> X = {"a": [0, 0, 1, 1] * 20, "b": [0, 1, 0, 1] * 20}
    >>> model = bnb.StackedNB().fit(X, ["same", "differ", "differ", "same"] * 20)
    >>> model.predict({"a": [1, 1], "b": [0, 1]}).tolist()
    ['differ', 'same']
    """

    models: Any = None
    _: KW_ONLY
    features: Any = None
    class_prior: Any = None
    repeats: Repeats = "auto"
    n_threads: int | None = None
    random_state: Any = None

    def __str__(self) -> str:
        return repr(self.describe() if hasattr(self, "fitted_") else self)

    # Fitting.

    def fit(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """Choose, fit and weigh the members, forgetting any earlier fit. See `NaiveBayes.fit`."""
        return self.fit_examples(Examples.read(as_table(X), y, sample_weight, classes))

    def fit_examples(self, examples: Examples, profiles: Sequence[Profile] = ()) -> Self:
        """Fit all the rows, or a sample of them given the merged `profiles_of` all."""
        settings = self.settings()
        if self.models is None:
            self.fitted_ = default_stack(examples, self.features, settings, *profiles)
        else:
            self.fitted_ = _stack_of(self._declared_models(), examples, profiles)
        return self

    def profiles_of(self, examples: Examples, n_threads: int | None) -> tuple[Profile, ...]:
        """What the choice of the members' families needs to know of a batch of rows."""
        if self.models is None:
            return (Profile.of(examples, self.features, n_threads, parents="learn"),)
        return tuple(m.profile_of(examples, n_threads) for m in self._declared_models().values())

    def settings(self) -> Settings:
        """Those of the default members."""
        return NaiveBayes(calibrate=True, **self._shared_parameters()).settings()

    def _shared_parameters(self) -> dict[str, Any]:
        return {
            n: getattr(self, n) for n in ("class_prior", "repeats", "n_threads", "random_state")
        }

    def _declared_models(self) -> dict[str, Estimator]:
        if self.features is not None:
            raise ValueError("StackedNB has both models and features. Give each model its own.")
        given = self.models
        members = list(given.values()) if isinstance(given, Mapping) else given
        if not (isinstance(members, Sequence) and members):
            raise ValueError(
                f"models must be a list of one or more models, but it is {show(given)}."
            )
        if wrong := [model for model in members if not isinstance(model, Estimator)]:
            raise TypeError(
                f"models must hold NaiveBayes models or presets, but it holds {show(wrong[0])}. "
                "For other classifiers, use scikit-learn's StackingClassifier."
            )
        kinds = (type(model).__name__ for model in members)
        names = list(map(str, given)) if isinstance(given, Mapping) else numbered(kinds)
        return dict(zip(names, map(self._with_shared_parameters, members), strict=True))

    def _with_shared_parameters(self, model: Estimator) -> Estimator:
        model, own = clone(model), model.get_params(deep=False)
        unset = [n for n in own if own[n] is None or (isinstance(own[n], str) and own[n] == "auto")]
        return model.set_params(
            **{n: v for n, v in self._shared_parameters().items() if n in unset}
        )

    def fit_statistics(self, trainings: Sequence[Training]) -> Self:
        """Replace each member's statistics, keeping all that was learned from the first rows."""
        self.fitted_ = self.fitted_.with_trainings(trainings)
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add rows to every member. The arguments are those of `fit`.

        The members, their exponents, the weights and the prediction sets are learned at the first
        call and then kept, so give it a few thousand rows that are like the rest, or `recalibrate`.
        """
        if not hasattr(self, "fitted_"):
            return self.fit(X, y, sample_weight, classes)
        return self.fit_statistics(
            [model.statistics_with(X, y, classes, sample_weight) for model in self.models_]
        )

    def merge(self, other: StackedNB) -> Self:
        """A new model on the rows of both, with the exponents and weights of this one.

        The other must have the same members, as `StackedNB(first.models_)` does.
        """
        if not isinstance(other, StackedNB):
            raise TypeError(
                f"A StackedNB merges with another, but this is a {type(other).__name__}."
            )
        ours, theirs = self.fitted_.members, other.fitted_.members
        try:
            merged = [a.training.merge(b.training) for a, b in zip(ours, theirs, strict=True)]
        except ValueError as error:
            raise ValueError(
                "The stacks have different members, so their statistics do not add up. Fit the "
                "second as StackedNB(first.models_)."
            ) from error
        return copy.copy(self).fit_statistics(merged)

    def recalibrate(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the exponents, weights and prediction sets again. See `NaiveBayes.recalibrate`."""
        stack, examples = self.fitted_, self._recent_rows(X, y, sample_weight)
        plain = [fit(member.training, member.settings) for member in stack.members]
        sample = sample_of_recent(plain, examples)
        found = map(_held_out, self.models_, plain, [sample] * len(plain), strict=True)
        again = weigh(dict(zip(stack.names, found, strict=True)), stack.notes)
        later = stack.later_prior
        self.fitted_ = again if later is None else again.with_class_prior(later)
        return self

    def with_params(self, *, class_prior: Any) -> Self:
        """A new fitted model with another class prior, without reading the rows again.

        Each probability is multiplied by the class's new prior over its old one, and they are
        normalised again. The members, their weights and the prediction sets stay.
        """
        model = copy.copy(self).set_params(class_prior=(class_prior := as_shares(class_prior)))
        model.fitted_ = self.fitted_.with_class_prior(copy.copy(class_prior))
        return model

    # How far to trust a prediction.

    def loo_predict_proba(self, X: Any, y: Any, sample_weight: Any = None) -> Floats:
        """Each training row's probabilities under the stack without it, as (rows, classes).

        It stacks the members' own `loo_predict_proba`, whose arguments it takes. The choice of
        members and their parents, the weights and `exponent_` stay as all the rows made them.
        """
        found = [model.loo_predict_proba(X, y, sample_weight) for model in self.models_]
        return self.fitted_.combined(log(np.stack(found)))

    # Explaining.

    def explain(
        self, X: Any, *, target: Any = None, reference: Any = None
    ) -> explaining.StackedExplanation:
        """The weights of evidence of each row's features, which add up exactly to its log-odds.

        Each is a weighted sum of the members' own, in `shares` that differ from row to row. The
        arguments are those of `NaiveBayes.explain`.
        """
        self._query(X)  # for its warnings
        # The tables are computed when asked for, by when the caller may have changed X.
        return explaining.StackedExplanation.of(self.fitted_, copy.deepcopy(X), target, reference)

    def describe(self) -> explaining.StackDescription:
        """The members with their weights, and what those say about the data, ready to print."""
        return explaining.StackDescription(self.fitted_)

    # Saving. The members stand for any declared models.

    def _parameters_to_save(self, names: list[str]) -> dict[str, Any]:
        return super()._parameters_to_save(names) | {"models": self.models is not None}

    def restore(self, parameters: dict[str, Any], fitted: Stack) -> Self:
        members = {
            n: clone(_as_model(m)) for n, m in zip(fitted.names, fitted.members, strict=True)
        }
        return super().restore(
            parameters | {"models": members if parameters["models"] else None}, fitted
        )

    # What was fitted.

    @property
    def models_(self) -> list[NaiveBayes]:
        """The fitted members, each with its families and parents declared."""
        return [_as_model(member) for member in self.fitted_.members]

    @property
    def names_(self) -> list[str]:
        """What each member is called."""
        return list(self.fitted_.names)

    @property
    def weights_(self) -> Floats:
        """Each member's weight. They sum to 1."""
        return self.fitted_.weights.copy()

    @property
    def exponent_(self) -> float:
        """The power to which the weighted mean is raised."""
        return self.fitted_.exponent

    @property
    def powers_(self) -> Floats:
        """The power to which each member's own probabilities are raised, to multiply that mean."""
        return self.fitted_.powers.copy()

    @property
    def class_prior_(self) -> Floats:
        """The probabilities of the classes before a row is seen."""
        return np.exp(self.fitted_.log_prior)

    @property
    def features_(self) -> Features:
        """The family that each column has in the first member, or why it was left out."""
        return copy.copy(self.fitted_.members[0].features)


def _stack_of(
    models: Mapping[str, Estimator], examples: Examples, profiles: Sequence[Profile]
) -> Stack:
    fits, profile_of = {}, dict(zip(models, profiles, strict=False))
    for name, model in models.items():
        settings = model.settings()
        fits[name] = fit(
            summarise(model.plan_for(examples, profile_of.get(name)), examples, settings.n_threads),
            settings,
        )
        fits[name].require_exact("StackedNB")
    sample = sample_for(list(fits.values()), examples)
    return weigh({name: _held_out(model, fits[name], sample) for name, model in models.items()})


def _held_out(model: Estimator, fitted: Fitted, sample: Observations) -> HeldOut:
    if model.learns_calibration:
        return HeldOut.calibrated(fitted, sample, model.calibrates_by_column)
    return HeldOut.as_it_is(fitted, sample)


def _as_model(member: Fitted) -> NaiveBayes:
    """The estimator that declares just what a member is."""
    settings = member.settings
    learned = settings.keeps_margins or (member.is_tempered and "temperature")
    model = NaiveBayes(
        copy.copy(member.features),
        parents=member.plan.parents or None,
        class_prior=settings.class_prior,
        method=settings.method,
        calibrate=learned if settings.exponent == 1 else settings.exponent,
        repeats=settings.repeats,
        n_threads=settings.n_threads,
        random_state=settings.seed,
    )
    model.fitted_ = member
    return model
