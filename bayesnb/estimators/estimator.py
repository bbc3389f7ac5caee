"""The methods of every estimator. They check arguments, and leave the work to other modules."""

import copy
import warnings
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from bayesnb import analysis, structure, uncertainty
from bayesnb import explain as explaining  # a method has its name
from bayesnb.arrays import Floats, Ints
from bayesnb.data.examples import Examples
from bayesnb.data.inputs import as_table
from bayesnb.data.labels import (
    NoLabelsError,
    few_known_labels,
    known_labels,
    read_labels,
    read_weights,
)
from bayesnb.data.table import Table
from bayesnb.estimators.classifier import Classifier
from bayesnb.estimators.parameters import EstimatorParameters, seed_of, thread_count
from bayesnb.families.base import Family
from bayesnb.families.update import Method
from bayesnb.latent import few_labels
from bayesnb.model.by_type import Chosen, families_by_type
from bayesnb.model.choosing import families_that_fit
from bayesnb.model.class_prior import as_shares
from bayesnb.model.declarations import by_column, check_named_columns
from bayesnb.model.edges import Parents
from bayesnb.model.fitted import Fitted
from bayesnb.model.fitting import fit, refit
from bayesnb.model.parents import cuts_of, read_parents, with_parents
from bayesnb.model.partly_labelled import Climb, PartlyLabelled
from bayesnb.model.plan import Plan, make_plan
from bayesnb.model.profile import Profile
from bayesnb.model.training import Training, summarise
from bayesnb.printing.by_column import ByColumn, Features
from bayesnb.priors import FittedPriors
from bayesnb.uncertainty.held_out import HeldOut, sample_of_recent

_UNCHANGED: Any = object()


class CannotStreamError(ValueError, AttributeError):
    """Also an AttributeError, because scikit-learn asks `hasattr(model, "partial_fit")`."""


class _StreamingMethod:
    """Like scikit-learn's `available_if`, whose error would hide the reason."""

    def __init__(self, method: Any) -> None:
        self.method = method

    def __get__(self, model: Estimator | None, owner: type) -> Any:
        if model is not None:
            model.require_streaming()
        return self.method.__get__(model, owner)


class Estimator(Classifier[Fitted], EstimatorParameters):
    """Everything that `NaiveBayes` and the presets can do, as one generative model."""

    def declared_features(self) -> Any:
        """What `NaiveBayes` takes as `features`."""
        raise NotImplementedError

    def declared_parents(self) -> Any:
        """What `NaiveBayes` takes as `parents`."""
        return None

    @property
    def learns_parents(self) -> bool:
        return isinstance(self.declared_parents(), str)

    def profile_of(
        self, examples: Examples, n_threads: int | None, is_whole: bool = False
    ) -> Profile:
        """What `plan_from` needs to know of some rows."""
        read_parents(parents := self.declared_parents())
        return Profile.of(examples, self.declared_features(), n_threads, is_whole, parents)

    def plan_from(self, profile: Profile) -> Plan:
        """The family and any declared parent of each column, given the profile of the rows."""
        check_named_columns(profile.names, features := self.declared_features())
        plan = make_plan(profile, features, self._choose)
        parents = read_parents(self.declared_parents())
        return with_parents(plan, parents, profile) if parents else plan

    def plan_for(self, examples: Examples, profile: Profile | None = None) -> Plan:
        """Each column's family and parent, given all the rows, or a sample and their `profile`."""
        examples = examples.hidden_as_class() if examples.has_hidden else examples
        profile = profile or self.profile_of(examples, thread_count(self.n_threads), is_whole=True)
        plan = self.plan_from(profile)
        if not self.learns_parents:
            return plan
        return structure.with_learned_parents(plan, profile, examples, self.settings())

    def _choose(self, profile: Profile) -> dict[Any, Chosen]:
        return families_that_fit(profile)

    def choose_by_type(self, profile: Profile) -> dict[Any, Chosen]:
        """The first choice for each undeclared column, which already leaves out row numbers."""
        return families_by_type(profile)

    def as_undeclared(self, family: Family[Any]) -> Any:
        """The family under the prior that this model gives to an undeclared column."""
        return family.with_prior(None)

    def _with_current_priors(self, plan: Plan) -> Plan:
        """An earlier call's plan, under the priors that the parameters now give."""
        return plan.with_priors_of(self.declared_features())

    # Fitting.

    def read_examples(
        self, table: Table, y: Any, sample_weight: Any = None, classes: Any = None
    ) -> Examples:
        """The rows and their labels, where a missing one is what `unlabelled` says."""
        if self.unlabelled == "error":
            return Examples.read(table, y, sample_weight, classes)
        examples = Examples.read_partly_labelled(table, y, sample_weight, classes)
        return (
            examples if self.learns_from_unlabelled and examples.has_hidden else examples.labelled()
        )

    def _labelled_rows(self, X: Any, y: Any) -> tuple[Table, Ints]:
        if self.unlabelled == "error" or X is None or y is None:
            return super()._labelled_rows(X, y)
        rows, labels = known_labels(y, len(table := self.read_table(X)), self.classes_)
        return super()._labelled_rows(table.rows(rows), labels)

    def _start(self, X: Any, y: Any, sample_weight: Any, classes: Any) -> Fitted:
        settings = self.settings()
        examples = self.read_examples(as_table(X), y, sample_weight, classes)
        if examples.has_hidden:
            if self.declared_parents():
                raise ValueError(
                    "Learning from rows without a label takes no parents. Leave them out, or join "
                    "numbers in a MultivariateGaussian."
                )
            return few_labels.learn(self.plan_for(examples), examples, settings, self._fixed_weight)
        plan = self.plan_for(examples)
        fitted = fit(summarise(plan, examples, settings.n_threads), settings)
        if not self.learns_calibration:
            return fitted
        return uncertainty.calibrate(fitted, examples, self.calibrates_by_column)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """Fit the model, forgetting any earlier fit.

        Parameters
        ----------
        X : array, list, pandas or Polars frame, or sparse matrix of shape (rows, columns)
            Strings, booleans, dates and missing cells need no preparation. A list of strings is
            one column.
        y : array-like of shape (rows,)
            None or NaN marks a row without a label, if `unlabelled` allows those.
        sample_weight : array-like of shape (rows,), optional
            Weight 2 is the row twice, and weight 0 is no row, though its label stays a class.
        classes : array-like, optional
            All the labels, including any that `y` lacks.
        """
        return self._keep(self._start(X, y, sample_weight, classes))

    def _keep(self, fitted: Fitted) -> Self:
        if not fitted.blocks and len(fitted.classes) > 1:
            warnings.warn(
                f"Every column is left out, so only the class prior predicts:\n{fitted.features}",
                stacklevel=3,
            )
        self.fitted_ = fitted
        return self

    def fit_statistics(self, training: Training) -> Self:
        """Fit from the statistics of rows that were summarised elsewhere, as on Dask."""
        self.require_streaming()
        if self.learns_calibration:
            self.fitted_ = refit(self.fitted_, training, self.settings())
        else:
            self.fitted_ = fit(training, self.settings())
        return self

    def require_streaming(self) -> None:
        """Refuse a model to which statistics cannot be added."""
        if self.learns_from_unlabelled:
            raise CannotStreamError(
                "Learning from rows without a label revisits all the rows, so it cannot "
                'partial_fit or merge. Use fit, or unlabelled="skip".'
            )

    @_StreamingMethod
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add rows to the fit. New classes, levels and words may arrive in any call.

        A column's family is chosen at the first call in which it has a value. After that, only
        its prior may change. A calibration is learned at the first call and then kept, until
        `recalibrate`. The arguments are those of `fit`.
        """
        if not hasattr(self, "fitted_"):
            self.fitted_ = self._start(X, y, sample_weight, classes)
            return self
        return self.fit_statistics(self.statistics_with(X, y, classes, sample_weight))

    def statistics_with(self, X: Any, y: Any, classes: Any, sample_weight: Any) -> Training:
        """The statistics so far, with some more rows."""
        so_far = self.fitted_.learned_training("partial_fit")
        table = self.read_table(X)
        parents = self.declared_parents()
        has_any = (parents is not None or so_far.plan.edges) and not self.learns_parents
        if has_any and read_parents(parents) != so_far.plan.parents:
            raise ValueError(
                "parents is not what it was at the first call. Call fit to start again."
            )
        weights = read_weights(sample_weight, len(table))
        if weights is not None and not weights.any():
            # Weightless rows add nothing but their classes.
            return so_far.with_classes(read_labels(y, len(table), weights, classes)[0])
        labels = few_known_labels(y, len(table), so_far.classes, classes)
        if labels is not None and self.unlabelled == "error":
            examples = Examples.of(table, so_far.classes, labels, weights)
        else:
            try:
                examples = self.read_examples(table, y, weights, classes)
            except NoLabelsError:
                return so_far
        if (plan := self._with_current_priors(so_far.plan)) is not so_far.plan:
            so_far = replace(so_far, plan=plan)
        if blank := self.fitted_.blank_columns:
            declared = by_column(so_far.plan.names, self.declared_features())
            kept = {n: declared[n] for n in blank if isinstance(declared.get(n), Family)}
            profile = Profile.of(examples.select(blank), kept, is_whole=True)
            so_far = so_far.with_families_of(make_plan(profile, kept, self._choose))
        if waiting := so_far.blank_parents:
            profile = self.profile_of(examples, thread_count(self.n_threads), is_whole=True)
            so_far = so_far.with_cuts({n: cuts_of(n, so_far.plan, profile) for n in waiting})
        return so_far.merge(summarise(so_far.plan, examples, thread_count(self.n_threads)))

    def merge(self, other: Estimator) -> Self:
        """A new model, as if fitted on the rows of both, with this one's settings and exponents."""
        if not isinstance(other, Estimator):
            raise TypeError(
                f"Only a bayesnb model can be merged, but this is a {type(other).__name__}."
            )
        self.require_streaming()
        other.require_streaming()
        ours, theirs = (model.fitted_.learned_training("merge") for model in (self, other))
        return copy.copy(self).fit_statistics(ours.merge(theirs))

    def recalibrate(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the exponents and the prediction sets again, from recent rows, without adding them.

        The rows should be all new to the model, or all ones that it has learned, which are then
        left out one at a time. A model that learned no calibration becomes `calibrate=True`.
        """
        examples = self._recent_rows(X, y, sample_weight)
        how = self.calibrate if self.learns_calibration else True
        model = copy.copy(self).set_params(calibrate=how)
        plain = fit(self.fitted_.learned_training("recalibrate"), model.settings())
        sample = sample_of_recent([plain], examples)
        held_out = HeldOut.calibrated(plain, sample, model.calibrates_by_column)
        self.calibrate, self.fitted_ = how, held_out.with_set_scores()
        return self

    def with_params(self, *, method: Method | None = None, class_prior: Any = _UNCHANGED) -> Self:
        """A new fitted model with another method or class prior, without reading the rows again.

        A learned calibration keeps its exponents and prediction sets under another class prior,
        but does not carry over to another method.
        """
        fitted, model = self.fitted_, copy.copy(self)
        model.method = self.method if method is None else method
        model.class_prior = (
            self.class_prior if class_prior is _UNCHANGED else as_shares(class_prior)
        )
        settings = model.settings()
        if settings.method == fitted.settings.method:
            model.fitted_ = (
                fitted
                if class_prior is _UNCHANGED
                else fitted.with_class_prior(settings.class_prior)
            )
        elif self.learns_calibration:
            raise ValueError(
                "The calibration was learned for this method from the rows, which the model does "
                "not keep. Set the method and call fit."
            )
        else:
            training = fitted.learned_training("another method")
            model.fitted_ = fit(training, replace(settings, seed=fitted.settings.seed))
        return model

    # Predicting.

    def predict_joint_log_proba(self, X: Any) -> Floats:
        """log P(class) + log P(row | class), of shape (rows, classes)."""
        return self.fitted_.joint_log_proba(self._query(X))

    # How far to trust a prediction.

    def loo_predict_proba(self, X: Any, y: Any, sample_weight: Any = None) -> Floats:
        """Each training row's probabilities under the model without it, as (rows, classes).

        The row is subtracted from the statistics, exactly, and the priors in `prior_` stay. A model
        that learns its calibration learns exponents and priors again, without the row's fold. The
        arguments must be those that `fit` was given. A row leaves with all its weight, unless that
        is a count (see `repeats`).
        """
        fitted = self.fitted_
        fitted.learned_training("leave-one-out")
        classes = None if self.unlabelled == "error" else fitted.classes  # of which -1 may be one
        examples = self.read_examples(self.read_table(X), y, sample_weight, classes).labelled()
        examples = uncertainty.among_classes(fitted, examples)
        if self.learns_calibration:
            return uncertainty.calibrated_loo_proba(fitted, examples, self.calibrates_by_column)
        return uncertainty.loo_proba(fitted, examples)

    def log_evidence(self) -> float:
        """The exact log marginal likelihood of the training rows and labels, given `prior_`.

        It belongs to the generative model, so calibration does not change it.
        """
        return uncertainty.log_evidence(self.fitted_)

    # PyMC and ArviZ.

    def summary(self, prob: float = 0.9, features: Any = None) -> Any:
        """Every parameter by MLE, by MAP and in full, under the one prior in `prior_`.

        Parameters
        ----------
        prob : float, default 0.9
            The posterior probability of the equal-tailed interval.
        features : name or list of names, optional
            Only these columns, words, or levels such as "Sex=male".

        Returns
        -------
        DataFrame
            Indexed by (parameter, label, feature), with the columns mle, map, mean, sd, lower,
            upper, and boundary, which marks a MAP on the edge of its range. What does not exist,
            such as the mean of an improper posterior, is NaN.
        """
        return analysis.summary(self.fitted_, prob, features)

    def to_pymc(self, X: Any = None, y: Any = None, sample_weight: Any = None) -> Any:
        """The generative `pm.Model`, with the priors in `prior_`.

        Given X of shape (rows, columns) and y, it observes them as "x" and "y". Without them, the
        likelihood is that of the training rows, from their sufficient statistics: the same
        posterior, much faster to sample. Weights and fractional counts make it a `pm.Potential`.

        Under `unlabelled="learn"`, missing labels are summed out in one `pm.Potential`.

        It needs no fit if every prior is given. Without rows, it is then the prior alone.
        """
        if X is None and y is None:
            return analysis.to_pymc(self._fitted_or_prior(), None)
        if X is None:
            raise ValueError("X is None. Give rows and their labels.")
        if hasattr(self, "fitted_"):
            model = self.fitted_
            rows = self.read_examples(self.read_table(X), y, sample_weight, model.classes)
        else:
            rows = self.read_examples(as_table(X), y, sample_weight)
            model = analysis.unfitted_on(
                self.plan_for(rows), rows.with_any_labels(), self.settings()
            )
        if rows.has_hidden:
            weight = getattr(self, "unlabelled_weight_", self._fixed_weight)
            rows = rows.with_hidden_weight(1 if weight is None else weight)
            if hasattr(self, "fitted_") and self.method in ("mean", "posterior"):
                rows = rows.with_whole_hidden_rows()  # as the sampler had them
        return analysis.to_pymc(model, (rows.table, rows.labels, rows.weights))

    def _fitted_or_prior(self) -> Fitted:
        if hasattr(self, "fitted_"):
            return self.fitted_
        return analysis.unfitted(self.declared_features(), self.declared_parents(), self.settings())

    def to_arviz(
        self,
        X: Any = None,
        y: Any = None,
        draws: int | None = None,
        chains: int | None = None,
        *,
        features: Any = None,
        joint: bool = False,
        random_state: Any = None,
    ) -> Any:
        """Posterior draws for ArviZ: exact and independent wherever there is a closed form.

        Parameters
        ----------
        X, y : rows of shape (rows, columns) and their labels, optional
            They add the prior, the prior and posterior predictive, the observed data, and the
            log likelihood that `az.loo` and `az.compare` need: log P(label | row, parameters).
            Where that would mislead them, it holds the exact leave-one-out values instead.
        draws, chains : int, optional
            By default 1000 and 4, or as many as the sampler drew.
        features : name or list of names, optional
            Only these columns, words, or levels such as "Sex=male".
        joint : bool, default False
            Give log p(row, label | parameters) as the log likelihood instead. It judges how well
            the rows are described, so it compares only models of the same columns and units.
            Power-scaling the likelihood, as `az.psense_summary` does, needs it.
        random_state : int, Generator or RandomState, optional
            By default, the model's.

        Returns
        -------
        xarray.DataTree
            Parameters have the dimensions (chain, draw, class_label, feature). With several
            families, their names and "feature" begin with the family, as in "gaussian_mu".
        """
        rows = None if X is None and y is None else self._labelled_rows(X, y)
        rng = np.random.default_rng(self._seed(random_state))
        loo = partial(self.loo_predict_proba, X, y) if self.learns_calibration else None
        return analysis.to_arviz(self.fitted_, rows, draws, chains, features, joint, rng, loo)

    def simulate(
        self,
        n: int,
        *,
        prior: bool = False,
        return_parameters: bool = False,
        random_state: Any = None,
    ) -> tuple[Any, ...]:
        """Draw labelled rows from the fitted model, or from its `prior`.

        All the rows share one value of the parameters: the method's estimate, or under
        "posterior" and from the prior, one draw. Before a fit they come from the prior, for which
        `features` must give every column's, and `class_prior` must name the classes.

        Returns
        -------
        X : DataFrame, or array if the model was fitted on one, of shape (n, columns)
            A column that the model leaves out is missing.
        y : array of shape (n,)
        parameters : dict, if `return_parameters`
            The values used, under their names in `to_arviz`.
        """
        model, prior = self._fitted_or_prior(), prior or not hasattr(self, "fitted_")
        seed = model.settings.seed if random_state is None else seed_of(random_state)
        return analysis.simulate(model, n, prior, return_parameters, np.random.default_rng(seed))

    def diagnose(self, X: Any, y: Any, *, random_state: Any = 0) -> analysis.Diagnosis:
        """What to worry about in this fit, and what to try, judged on rows and their labels.

        It checks the sampler, parameters that the prior decides, sentinels such as -999, excess
        zeros, gaps that tell the class, columns whose family fits badly, and pairs of columns that
        depend on each other within a class. Each finding has its own remedy, in which `model` is
        this model. Print the result, or read its `table`.
        """
        preset = None if "features" in self.get_params(deep=False) else type(self).__name__
        return analysis.diagnose(
            analysis.Adviser(
                self.fitted_, self.declared_features(), preset, self.learns_calibration
            ),
            *self._labelled_rows(X, y),
            np.random.default_rng(self._seed(random_state)),
        )

    # Explaining.

    def explain(
        self,
        X: Any,
        *,
        target: Any = None,
        reference: Any = None,
        prob: float | None = None,
        draws: int = 1000,
        random_state: Any = None,
    ) -> explaining.Explanation:
        """Each row's working, and the weight of evidence of each of its features or words.

        Parameters
        ----------
        X : table of shape (rows, columns)
        target, reference : label, or array-like of shape (rows,), optional
            The weights are for `target` and against `reference`: by default, the predicted class
            and the runner-up.
        prob : float, optional
            Also give each weight's equal-tailed interval, from `draws` draws of the posterior.
        random_state : int, Generator or RandomState, optional
            By default, the model's.

        Returns
        -------
        Explanation
            It prints itself, and has the DataFrames `.working(row)`, `.evidence(row)`,
            `.predictions`, `.weights` and `.table`.
        """
        fitted, seed = self.fitted_, self._seed(random_state)
        self._query(X)  # for its warnings
        # The tables are computed when asked for, by when the caller may have changed X.
        return explaining.Explanation.of(
            fitted, copy.deepcopy(X), target, reference, prob, draws, seed
        )

    def feature_relevance(self, *, words: bool | None = None, inclusion: float = 0.5) -> Any:
        """The features ranked by what each, on its own, tells about the class.

        Parameters
        ----------
        words : bool, optional
            Whether a column of text gets a line for each word. By default, if it is the only one.
        inclusion : float, default 0.5
            The prior probability that a feature matters.

        Returns
        -------
        DataFrame of shape (features, 4)
            `information_gain` in bits, the posterior `probability` that the feature's distribution
            differs between classes, its `log_bayes_factor`, and which `prior` that used.
        """
        return explaining.feature_relevance(self.fitted_, words, inclusion)

    def tables(self, features: Sequence[Hashable] | None = None) -> ByColumn:
        """Each column's fitted table, as `from_tables` takes it: a DataFrame of classes by levels,
        words or parameters. Under `method="posterior"` it holds the posterior means."""
        return explaining.fitted_tables(
            self.fitted_, [features] if isinstance(features, str | int) else features
        )

    def parameter_table(self, name: str) -> Any:
        """One of "mu", "variance", "p" and "rate", as a DataFrame of classes by all the columns
        (or levels, or words) that have it."""
        return explaining.parameter_table(self.fitted_, name)

    def describe(self) -> explaining.Description:
        """The classes, and the family of each column, ready to print."""
        return explaining.Description(self.fitted_)

    # What was fitted.

    @property
    def features_(self) -> Features:
        """The family that each column got and why, or why it was left out. Given back as
        `features`, it reproduces the fit."""
        return copy.copy(self.fitted_.features)

    @property
    def parents_(self) -> Parents:
        """Each child column's parent. Given back as `parents`, it reproduces the fit."""
        return self.fitted_.plan.parents

    @property
    def prior_(self) -> FittedPriors:
        """Each column's prior as used. Given back as a `prior`, it reproduces the fit."""
        return copy.copy(self.fitted_.priors)

    @property
    def exponents_(self) -> ByColumn:
        """The power of each column's likelihood: 1 unless calibrated, and 0 if it is ignored.
        Given back as `calibrate`, it reproduces the probabilities."""
        return self.fitted_.exponents

    def _climb(self, what: str) -> Climb:
        if not isinstance(self.fitted_, PartlyLabelled):
            raise AttributeError(f"{what} needs a fit that learned from rows without a label.")
        return self.fitted_.climb

    @property
    def unlabelled_weight_(self) -> float:
        """How many rows each row without a label counted as. It can be given as `unlabelled`."""
        return self._climb("unlabelled_weight_").weight

    @property
    def objective_(self) -> Floats:
        """After each step of EM, the log likelihood with the missing labels summed out, plus the
        log prior density unless the method is "mle"."""
        return self._climb("objective_").objective.copy()

    @property
    def class_prior_(self) -> Floats:
        return self.fitted_.class_prior.probabilities().copy()

    @property
    def class_log_prior_(self) -> Floats:
        return self.fitted_.log_prior.copy()
