"""Fitting and predicting, as scikit-learn expects them."""

import copy
import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, Self, get_args

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from bayesnb.arrays import Array, Floats
from bayesnb.data.inputs import as_table
from bayesnb.data.labels import find_labels, read_labels, read_weights
from bayesnb.data.table import Table
from bayesnb.families.base import Method
from bayesnb.fitted import Fitted, Repeats, Settings, fit
from bayesnb.plan import make_plan
from bayesnb.priors import ByColumn, FittedPriors
from bayesnb.summary import Examples, summarise
from bayesnb.uncertainty.unfamiliar import warn_of_unfamiliar

_UNCHANGED: Any = object()


class CannotStreamError(ValueError, AttributeError):
    """Also an AttributeError, because scikit-learn asks `hasattr(model, "partial_fit")`."""


class _StreamingMethod:
    """Like scikit-learn's `available_if`, whose error would hide the reason."""

    def __init__(self, method: Any) -> None:
        self.method = method

    def __get__(self, model: "Core | None", owner: type) -> Any:
        if model is not None:
            model._require_streaming()
        return self.method.__get__(model, owner)


def _check_choice(name: str, value: Any, choices: tuple[str, ...]) -> None:
    if not (isinstance(value, str) and value in choices):
        raise ValueError(
            f"{name} must be one of {', '.join(map(repr, choices))}, but it is {value!r}."
        )


def seed_of(random_state: Any) -> int | None:
    """A plain seed from whatever scikit-learn or NumPy accept as a source of randomness."""
    if random_state is None or (isinstance(random_state, Integral) and int(random_state) >= 0):
        return None if random_state is None else int(random_state)
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    if isinstance(random_state, np.random.RandomState) or random_state is np.random:
        return int(random_state.randint(2**31))
    raise ValueError(
        "random_state must be None, a whole number of 0 or more, a Generator or a RandomState, "
        f"but it is {random_state!r}."
    )


@dataclass(eq=False, repr=False, kw_only=True)
class Core(ClassifierMixin, BaseEstimator):
    """All fitted state is the one immutable `fitted_`, so a call that fails changes nothing."""

    class_prior: Any = None
    method: Method = "posterior"
    engine: str = "auto"
    sampler: Mapping[str, Any] | None = None
    calibrate: bool | str | float = False
    repeats: Repeats = "auto"
    n_threads: int | None = None
    random_state: Any = None

    def _features(self) -> Any:
        raise NotImplementedError

    @property
    def _learns_calibration(self) -> bool:
        return isinstance(self.calibrate, str | bool | np.bool_) and bool(self.calibrate)

    def _settings(self) -> Settings:
        _check_choice("method", self.method, get_args(Method))
        _check_choice("engine", self.engine, ("auto", "exact", "pymc"))
        _check_choice("repeats", self.repeats, get_args(Repeats))
        calibrate, n_threads = self.calibrate, self.n_threads
        is_switch = isinstance(calibrate, bool | np.bool_) or str(calibrate) == "temperature"
        if not (is_switch or (isinstance(calibrate, Real) and 0 <= float(calibrate) < math.inf)):
            raise ValueError(
                'calibrate must be True, False, "temperature" or an exponent of 0 or more, but it '
                f"is {calibrate!r}."
            )
        if n_threads is not None and not (
            isinstance(n_threads, Integral) and (n_threads > 0 or n_threads == -1)
        ):
            raise ValueError(
                f"n_threads must be 1 or more, or None for all, but it is {n_threads!r}."
            )
        if not (self.sampler is None or isinstance(self.sampler, Mapping)):
            raise ValueError(
                f"sampler must be a dict of options for pm.sample, but it is {self.sampler!r}."
            )
        if self.sampler:
            from bayesnb.inference.options import check_options

            check_options(self.sampler)
        return Settings(
            method=self.method,
            class_prior=copy.copy(self.class_prior),
            engine=self.engine,  # type: ignore[arg-type]
            sampler=copy.copy(self.sampler),
            temperature=1.0 if is_switch else float(calibrate),
            n_threads=None if n_threads in (None, -1) else n_threads,
            seed=seed_of(self.random_state),
            repeats=self.repeats,
        )

    @property
    def _fitted(self) -> Fitted:
        try:
            return self.fitted_
        except AttributeError:
            name = type(self).__name__
            raise NotFittedError(
                f"This {name} instance is not fitted yet. Call fit first."
            ) from None

    def _table(self, X: Any) -> Table:
        return self._fitted.plan.align(X, type(self).__name__)

    def _query(self, X: Any) -> Table:
        """Rows to predict, with a warning if a column is unlike its training values."""
        table = self._table(X)
        warn_of_unfamiliar(self.fitted_, table)
        return table

    def _start(self, X: Any, y: Any, sample_weight: Any, classes: Any) -> Fitted:
        settings = self._settings()
        examples = Examples.read(as_table(X), y, sample_weight, classes)
        plan = make_plan(examples.table, self._features(), examples.weights, settings.n_threads)
        fitted = fit(summarise(plan, examples, settings.n_threads), settings)
        if not self._learns_calibration:
            return fitted
        from bayesnb.uncertainty.calibration import calibrate

        return calibrate(fitted, examples, per_column=self.calibrate != "temperature")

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

    def _require_streaming(self) -> None:
        if self._learns_calibration:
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
        settings, so_far = self._settings(), self.fitted_.learned_summary("partial_fit")
        features, table = self._features(), self._table(X)
        weights = read_weights(sample_weight, len(table))
        if weights is not None and not weights.any():
            # Weightless rows add nothing but their classes.
            labels = read_labels(y, len(table), weights, classes)[0]
            self.fitted_ = fit(so_far.with_classes(labels), settings)
            return self
        examples = Examples.read(table, y, weights, classes)
        so_far = replace(so_far, plan=so_far.plan.under(features))
        if blank := self.fitted_.blank_columns:
            so_far = so_far.rechosen(blank, features, examples)
        self.fitted_ = fit(
            so_far.merge(summarise(so_far.plan, examples, settings.n_threads)), settings
        )
        return self

    def _copy_with(self, fitted: Fitted) -> Self:
        model = copy.copy(self)
        model.fitted_ = fitted
        return model

    def merge(self, other: "Core") -> Self:
        """A new model, as if fitted on the rows of both. It has the settings of this one."""
        if not isinstance(other, Core):
            raise TypeError(
                f"Only a bayesnb model can be merged, but this is a {type(other).__name__}."
            )
        self._require_streaming()
        other._require_streaming()
        ours, theirs = (model._fitted.learned_summary("merge") for model in (self, other))
        return self._copy_with(fit(ours.merge(theirs), self._settings()))

    def with_params(self, *, method: Method | None = None, class_prior: Any = _UNCHANGED) -> Self:
        """A new fitted model with another method or class prior, without reading the rows again.

        A learned calibration keeps its exponents under another class prior, but not its
        prediction sets, and does not carry over to another method.
        """
        fitted, model = self._fitted, copy.copy(self)
        model.method = self.method if method is None else method
        model.class_prior = self.class_prior if class_prior is _UNCHANGED else class_prior
        settings = model._settings()
        if settings.method == fitted.settings.method:
            model.fitted_ = (
                fitted
                if class_prior is _UNCHANGED
                else fitted.with_class_prior(settings.class_prior)
            )
        elif self._learns_calibration:
            raise ValueError(
                "The calibration was learned for this method from the rows, which the model does "
                "not keep. Set the method and call fit."
            )
        else:
            summary = fitted.learned_summary("another method")
            model.fitted_ = fit(summary, replace(settings, seed=fitted.settings.seed))
        return model

    def predict(self, X: Any) -> Array:
        """The most probable class of each row."""
        return self._fitted.predict(self._query(X))

    def predict_proba(self, X: Any) -> Floats:
        """P(class | row), of shape (rows, classes), in the order of `classes_`."""
        return self._fitted.proba(self._query(X))

    def predict_log_proba(self, X: Any) -> Floats:
        """log P(class | row), of shape (rows, classes). It stays exact where P underflows."""
        return self._fitted.proba(self._query(X), as_log=True)

    def predict_joint_log_proba(self, X: Any) -> Floats:
        """log P(class) + log P(row | class), of shape (rows, classes)."""
        return self._fitted.joint_log_proba(self._query(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. A label that the model never saw counts as a mistake, with a warning."""
        predicted, classes = self.predict(X), self.classes_
        labels, unknown = find_labels(y, len(predicted), classes)
        if unknown:
            count = f"{np.count_nonzero(labels < 0):,} of {len(labels):,}"
            warnings.warn(f"{unknown} Such rows ({count}) count as mistakes.", stacklevel=2)
        right = (labels >= 0) & (classes[labels] == predicted)
        return float(np.average(right, weights=read_weights(sample_weight, len(labels))))

    @property
    def classes_(self) -> Array:
        """The labels, sorted."""
        return self._fitted.classes

    @property
    def features_(self) -> ByColumn:
        """The family that each column got, or why it was left out."""
        return copy.copy(self._fitted.features)

    @property
    def prior_(self) -> FittedPriors:
        """Each column's prior as used. Given back as a `prior`, it reproduces the fit."""
        return copy.copy(self._fitted.priors)

    @property
    def class_count_(self) -> Floats:
        return self._fitted.summary.class_counts.copy()

    @property
    def class_prior_(self) -> Floats:
        return self._fitted.class_prior.probabilities().copy()

    @property
    def class_log_prior_(self) -> Floats:
        return self._fitted.log_prior.copy()

    @property
    def n_features_in_(self) -> int:
        return len(self._fitted.plan.names)

    @property
    def feature_names_in_(self) -> Array:
        plan = self._fitted.plan
        if not (plan.named and all(isinstance(name, str) for name in plan.names)):
            raise AttributeError("feature_names_in_ needs a fit on columns named by strings.")
        return np.array(plan.names, dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags
