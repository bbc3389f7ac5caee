"""The methods of every estimator. They check arguments, and leave the work to other modules."""

import copy
import os
import warnings
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError

from bayesnb import analysis, storage, uncertainty
from bayesnb import explain as explaining  # a method has its name
from bayesnb.arrays import Array, Bools, Floats, Ints
from bayesnb.checks import check_count, check_share
from bayesnb.data.examples import Examples
from bayesnb.data.inputs import as_table
from bayesnb.data.labels import find_labels, match_labels, read_labels, read_weights
from bayesnb.data.table import Table
from bayesnb.deferred import pd
from bayesnb.estimators.parameters import EstimatorParameters, seed_of, thread_count
from bayesnb.families.base import Family
from bayesnb.families.update import Method
from bayesnb.model.by_type import Chosen, families_by_type
from bayesnb.model.choosing import families_that_fit
from bayesnb.model.declarations import by_column
from bayesnb.model.fitted import Fitted, fit
from bayesnb.model.plan import Plan, make_plan
from bayesnb.model.profile import Profile
from bayesnb.model.training import Training, summarise
from bayesnb.printing.by_column import ByColumn, Features
from bayesnb.priors import FittedPriors
from bayesnb.uncertainty.unfamiliar import warn_of_unfamiliar

_UNCHANGED: Any = object()


class CannotStreamError(ValueError, AttributeError):
    """Also an AttributeError, because scikit-learn asks `hasattr(model, "partial_fit")`."""


class _StreamingMethod:
    """Like scikit-learn's `available_if`, whose error would hide the reason."""

    def __init__(self, method: Any) -> None:
        self.method = method

    def __get__(self, model: "Estimator | None", owner: type) -> Any:
        if model is not None:
            model.require_streaming()
        return self.method.__get__(model, owner)


class _NotFittedYet:
    """What `fitted_` is until a fit sets it on the instance."""

    def __get__(self, model: "Estimator | None", owner: type) -> Fitted:
        raise NotFittedError(f"This {owner.__name__} instance is not fitted yet. Call fit first.")


class Estimator(ClassifierMixin, EstimatorParameters):
    """Everything that `NaiveBayes` and the presets can do, by functions of the immutable `fitted_`.

    That is the only fitted state, so a call that fails changes nothing.
    """

    if TYPE_CHECKING:
        fitted_: Fitted
    else:
        fitted_ = _NotFittedYet()

    def declared_features(self) -> Any:
        """What `NaiveBayes` takes as `features`."""
        raise NotImplementedError

    def plan_from(self, profile: Profile) -> Plan:
        """The family of each column, given the profile of the rows under `declared_features`."""
        return make_plan(profile, self.declared_features(), self._choose)

    def plan_for(self, examples: Examples) -> Plan:
        """The family of each column, given all the rows."""
        features, n_threads = self.declared_features(), thread_count(self.n_threads)
        return self.plan_from(Profile.of(examples, features, n_threads, is_whole=True))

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

    def read_table(self, X: Any) -> Table:
        """X under the column names of training."""
        return self.fitted_.plan.align(X, type(self).__name__)

    def _query(self, X: Any) -> Table:
        """Rows to predict, with a warning if a column is unlike its training values."""
        table = self.read_table(X)
        warn_of_unfamiliar(self.fitted_, table)
        return table

    def _labelled_rows(self, X: Any, y: Any) -> tuple[Table, Ints]:
        if X is None or y is None:
            raise ValueError(f"{'X' if X is None else 'y'} is None. Give rows and their labels.")
        table = self.read_table(X)
        return table, match_labels(y, len(table), self.fitted_.classes)

    def _seed(self, random_state: Any) -> int | None:
        return self.fitted_.settings.seed if random_state is None else seed_of(random_state)

    # Fitting.

    def _start(self, X: Any, y: Any, sample_weight: Any, classes: Any) -> Fitted:
        settings = self.settings()
        examples = Examples.read(as_table(X), y, sample_weight, classes)
        plan = self.plan_for(examples)
        fitted = fit(summarise(plan, examples, settings.n_threads), settings)
        if not self.learns_calibration:
            return fitted
        return uncertainty.calibrate(fitted, examples, per_column=self.calibrate != "temperature")

    def fit(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """Fit the model, forgetting any earlier fit.

        Parameters
        ----------
        X : array, list, pandas or Polars frame, or sparse matrix of shape (rows, columns)
            Strings, booleans, dates and missing cells need no preparation. A list of strings is
            one column.
        y : array-like of shape (rows,)
        sample_weight : array-like of shape (rows,), optional
            Weight 2 is the row twice, and weight 0 is no row, though its label stays a class.
        classes : array-like, optional
            All the labels, including any that `y` lacks.
        """
        fitted = self._start(X, y, sample_weight, classes)
        if not fitted.blocks and len(fitted.classes) > 1:
            warnings.warn(
                f"Every column is left out, so only the class prior predicts:\n{fitted.features}",
                stacklevel=2,
            )
        self.fitted_ = fitted
        return self

    def fit_statistics(self, training: Training) -> Self:
        """Fit from the statistics of rows that were summarised elsewhere, as on Dask."""
        self.require_streaming()
        self.fitted_ = fit(training, self.settings())
        return self

    def require_streaming(self) -> None:
        """Refuse a model that cannot be fitted from statistics alone."""
        if self.learns_calibration:
            raise CannotStreamError(
                "A model that learns its calibration needs all the rows at once, so it cannot "
                "partial_fit or merge. Use fit, or fix the exponent, as in calibrate=0.5."
            )

    @_StreamingMethod
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add rows to the fit. New classes, levels and words may arrive in any call.

        A column's family is chosen at the first call in which it has a value. After that, only
        its prior may change. The arguments are those of `fit`.
        """
        if not hasattr(self, "fitted_"):
            self.fitted_ = self._start(X, y, sample_weight, classes)
            return self
        so_far = self.fitted_.learned_training("partial_fit")
        features, table = self.declared_features(), self.read_table(X)
        weights = read_weights(sample_weight, len(table))
        if weights is not None and not weights.any():
            # Weightless rows add nothing but their classes.
            labels = read_labels(y, len(table), weights, classes)[0]
            return self.fit_statistics(so_far.with_classes(labels))
        examples = Examples.read(table, y, weights, classes)
        so_far = replace(so_far, plan=self._with_current_priors(so_far.plan))
        if blank := self.fitted_.blank_columns:
            declared = by_column(so_far.plan.names, features)
            kept = {n: declared[n] for n in blank if isinstance(declared.get(n), Family)}
            profile = Profile.of(examples.select(blank), kept, is_whole=True)
            so_far = so_far.with_families_of(make_plan(profile, kept, self._choose))
        added = summarise(so_far.plan, examples, self.settings().n_threads)
        return self.fit_statistics(so_far.merge(added))

    def merge(self, other: "Estimator") -> Self:
        """A new model, as if fitted on the rows of both. It has the settings of this one."""
        if not isinstance(other, Estimator):
            raise TypeError(
                f"Only a bayesnb model can be merged, but this is a {type(other).__name__}."
            )
        self.require_streaming()
        other.require_streaming()
        ours, theirs = (model.fitted_.learned_training("merge") for model in (self, other))
        return copy.copy(self).fit_statistics(ours.merge(theirs))

    def with_params(self, *, method: Method | None = None, class_prior: Any = _UNCHANGED) -> Self:
        """A new fitted model with another method or class prior, without reading the rows again.

        A learned calibration keeps its exponents under another class prior, but not its
        prediction sets, and does not carry over to another method.
        """
        fitted, model = self.fitted_, copy.copy(self)
        model.method = self.method if method is None else method
        model.class_prior = self.class_prior if class_prior is _UNCHANGED else class_prior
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

    def predict(self, X: Any) -> Array:
        """The most probable class of each row."""
        return self.fitted_.predict(self._query(X))

    def predict_proba(self, X: Any) -> Floats:
        """P(class | row), of shape (rows, classes), in the order of `classes_`."""
        return self.fitted_.proba(self._query(X))

    def predict_log_proba(self, X: Any) -> Floats:
        """log P(class | row), of shape (rows, classes). It stays exact where P underflows."""
        return self.fitted_.proba(self._query(X), as_log=True)

    def predict_joint_log_proba(self, X: Any) -> Floats:
        """log P(class) + log P(row | class), of shape (rows, classes)."""
        return self.fitted_.joint_log_proba(self._query(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. A label that the model never saw counts as a mistake, with a warning."""
        predicted, classes = self.predict(X), self.classes_
        labels, unknown = find_labels(y, len(predicted), classes)
        if unknown:
            count = f"{np.count_nonzero(labels < 0):,} of {len(labels):,}"
            warnings.warn(f"{unknown} Such rows ({count}) count as mistakes.", stacklevel=2)
        right = (labels >= 0) & (classes[labels] == predicted)
        return float(np.average(right, weights=read_weights(sample_weight, len(labels))))

    # How far to trust a prediction.

    def loo_predict_proba(self, X: Any, y: Any, sample_weight: Any = None) -> Floats:
        """Each training row's probabilities under the model without it, as (rows, classes).

        The row is subtracted from the statistics, exactly, and the priors in `prior_` stay. A model
        that learns its calibration learns exponents and priors again, without the row's fold. The
        arguments must be those that `fit` was given. A row leaves with all its weight, unless that
        is a count (see `repeats`).
        """
        fitted = self.fitted_
        examples = uncertainty.among_classes(
            fitted, Examples.read(self.read_table(X), y, sample_weight)
        )
        if self.learns_calibration:
            return uncertainty.calibrated_loo_proba(
                fitted, examples, self.calibrate != "temperature"
            )
        return uncertainty.loo_proba(fitted, examples)

    def log_evidence(self) -> float:
        """The exact log marginal likelihood of the training rows and labels, given `prior_`.

        It belongs to the generative model, so calibration does not change it.
        """
        return uncertainty.log_evidence(self.fitted_)

    def _seed_for_draws(self, what: str, prob: float, draws: int, random_state: Any) -> int | None:
        uncertainty.require_posterior(self.fitted_, what)
        check_share("prob", prob)
        check_count("draws", draws, 2)
        return self._seed(random_state)

    def predict_interval(
        self, X: Any, prob: float = 0.9, *, draws: int = 1000, random_state: Any = None
    ) -> Floats:
        """Equal-tailed credible intervals of P(class | row), of shape (rows, classes, 2).

        They show what is unknown about the parameters, and not whether the model is wrong.

        Parameters
        ----------
        prob : float, default 0.9
            The posterior probability that an interval holds.
        draws : int, default 1000
            How many sets of parameters to draw.
        random_state : int, Generator or RandomState, optional
            By default the model's. With a seed, a row's answer ignores the rows beside it.
        """
        seed = self._seed_for_draws("predict_interval", prob, draws, random_state)
        return uncertainty.credible_intervals(
            self.fitted_, self._query(X), float(prob), int(draws), seed
        )

    def predict_uncertainty(
        self, X: Any, prob: float = 0.9, *, draws: int = 1000, random_state: Any = None
    ) -> Any:
        """A DataFrame that says how far to trust each row's prediction.

        The arguments are those of `predict_interval`. The columns are:

        label, probability, lower, upper
            The prediction, its probability, and the credible interval of that.
        entropy, aleatoric, epistemic
            The doubt in bits, split into what more training rows would leave and would remove.
        used, unseen
            How many cells or words were evidence, and how many never occurred in training.
        novelty
            From 0, as typical as the training rows of that class, to 1, wholly foreign.
        """
        seed = self._seed_for_draws("predict_uncertainty", prob, draws, random_state)
        fitted, table = self.fitted_, self._query(X)
        proba = fitted.proba(table)
        labels = proba.argmax(axis=1)
        columns = {
            "label": fitted.classes[labels],
            "probability": proba.max(axis=1),
            **uncertainty.interval_and_entropies(
                fitted, table, labels, float(prob), int(draws), seed
            ),
            **uncertainty.familiarity(fitted, table, labels),
        }
        # A Series may be a column, whose index names the rows, or one row, whose index does not.
        indexed = isinstance(X, pd.DataFrame | pd.Series) and len(X) == len(table)
        return pd.DataFrame(columns, X.index if indexed else None)

    def predict_set(self, X: Any, coverage: float = 0.9, *, by_class: bool = False) -> Bools:
        """Sets of classes that hold the truth as often as asked, as booleans (rows, classes).

        The model must have learned a calibration. Coverage holds on average over rows like those
        of training, even if the model is wrong. No set is empty.

        Parameters
        ----------
        coverage : float, default 0.9
        by_class : bool, default False
            Give the coverage to each class, however rare. The sets grow: a class with too few
            rows to tell (under 9, for 0.9) is in all of them.
        """
        check_share("coverage", coverage)
        return uncertainty.predict_set(self.fitted_, self._query(X), float(coverage), by_class)

    def decide(self, X: Any, costs: Any = None, *, abstain: float | None = None) -> Array:
        """The action of least expected cost for each row, of shape (rows,).

        Parameters
        ----------
        costs : DataFrame, mapping or array, optional
            A DataFrame with a row for each true class and a column for each action, or a mapping
            from action to class to cost. In an array of shape (classes, classes), the actions
            are the classes. By default a wrong class costs 1.
        abstain : float, optional
            The cost of one more action, "abstain", whatever the truth.
        """
        return uncertainty.cheapest(
            self.predict_proba(X), *uncertainty.read_costs(costs, self.classes_, abstain)
        )

    def abstention_table(
        self, X: Any, y: Any, sample_weight: Any = None, *, steps: int = 10
    ) -> Any:
        """Error against the share of rows answered, on labelled rows that `fit` did not see.

        Each of the DataFrame's at most `steps` lines answers the rows whose top probability is
        `threshold` or more: the share `answered`, their number `rows`, and their `error` rate.
        """
        check_count("steps", steps, 1)
        proba = self.predict_proba(X)
        wrong = proba.argmax(axis=1) != match_labels(y, len(proba), self.classes_)
        weights = read_weights(sample_weight, len(proba))
        return uncertainty.abstention_table(proba.max(axis=1), wrong, weights, int(steps))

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
        """
        if X is None and y is None:
            return analysis.to_pymc(self.fitted_, None)
        table, labels = self._labelled_rows(X, y)
        return analysis.to_pymc(
            self.fitted_, (table, labels, read_weights(sample_weight, len(table)))
        )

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
        draws, chains : int, optional
            By default 1000 and 4, or as many as the sampler drew.
        features : name or list of names, optional
            Only these columns, words, or levels such as "Sex=male".
        joint : bool, default False
            Give log p(row, label | parameters) as the log likelihood instead. It judges how well
            the rows are described, so it compares only models of the same columns and units.
        random_state : int, Generator or RandomState, optional
            By default, the model's.

        Returns
        -------
        InferenceData under ArviZ 0.x, or DataTree
            Parameters have the dimensions (chain, draw, class_label, feature). With several
            families, their names and "feature" begin with the family, as in "gaussian_mu".
        """
        rows = None if X is None and y is None else self._labelled_rows(X, y)
        rng = np.random.default_rng(self._seed(random_state))
        return analysis.to_arviz(self.fitted_, rows, draws, chains, features, joint, rng)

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
        "posterior" and from the prior, one draw.

        Returns
        -------
        X : DataFrame, or array if the model was fitted on one, of shape (n, columns)
            A column that the model leaves out is missing.
        y : array of shape (n,)
        parameters : dict, if `return_parameters`
            The values used, under their names in `to_arviz`.
        """
        rng = np.random.default_rng(self._seed(random_state))
        return analysis.simulate(self.fitted_, n, prior, return_parameters, rng)

    def diagnose(self, X: Any, y: Any, *, random_state: Any = 0) -> "analysis.Diagnosis":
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
    ) -> "explaining.Explanation":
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
            self.fitted_, [features] if isinstance(features, str) else features
        )

    def parameter_table(self, name: str) -> Any:
        """One of "mu", "variance", "p" and "rate", as a DataFrame of classes by all the columns
        (or levels, or words) that have it."""
        return explaining.parameter_table(self.fitted_, name)

    def describe(self) -> "explaining.Description":
        """The classes, and the family of each column, ready to print."""
        return explaining.Description(self.fitted_)

    # Saving.

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to one file, atomically, for `bayesnb.load` to open.

        The file holds no code: a `Custom` function or a tokenizer is stored by name only.
        """
        # A user's subclass is saved as the estimator that it extends.
        ours = next(kind for kind in type(self).__mro__ if kind.__module__.startswith("bayesnb."))
        parameters = {name: getattr(self, name) for name in ours().get_params(deep=False)}
        if isinstance(self.random_state, np.random.Generator | np.random.RandomState):
            parameters["random_state"] = self.fitted_.settings.seed
        storage.write(path, storage.Saved(ours.__name__, parameters, self.fitted_))

    # What was fitted.

    @property
    def classes_(self) -> Array:
        """The labels, sorted."""
        return self.fitted_.classes

    @property
    def features_(self) -> Features:
        """The family that each column got and why, or why it was left out. Given back as
        `features`, it reproduces the fit."""
        return copy.copy(self.fitted_.features)

    @property
    def prior_(self) -> FittedPriors:
        """Each column's prior as used. Given back as a `prior`, it reproduces the fit."""
        return copy.copy(self.fitted_.priors)

    @property
    def exponents_(self) -> ByColumn:
        """The power of each column's likelihood: 1 unless calibrated, and 0 if it is ignored."""
        return self.fitted_.exponents

    @property
    def class_count_(self) -> Floats:
        return self.fitted_.training.class_counts.copy()

    @property
    def class_prior_(self) -> Floats:
        return self.fitted_.class_prior.probabilities().copy()

    @property
    def class_log_prior_(self) -> Floats:
        return self.fitted_.log_prior.copy()

    @property
    def n_features_in_(self) -> int:
        return len(self.fitted_.plan.names)

    @property
    def feature_names_in_(self) -> Array:
        plan = self.fitted_.plan
        if not (plan.named and all(isinstance(name, str) for name in plan.names)):
            raise AttributeError("feature_names_in_ needs a fit on columns named by strings.")
        return np.array(plan.names, dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """In Jupyter, the description follows scikit-learn's diagram."""
        bundle: dict[str, str] = super()._repr_mimebundle_(**options)
        if hasattr(self, "fitted_") and "text/html" in bundle:
            bundle["text/html"] += self.describe()._repr_html_()
        return bundle
