"""What one model and a stack of models both do: predict, say how far to trust it, and save."""

import os
import warnings
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from bayesnb import storage, uncertainty
from bayesnb.arrays import Array, Bools, Floats, Ints
from bayesnb.checks import check_count, check_share
from bayesnb.data.examples import Examples
from bayesnb.data.filling import with_gaps_filled
from bayesnb.data.labels import find_labels, match_labels, read_weights
from bayesnb.data.table import SparseTable, Table
from bayesnb.deferred import pd
from bayesnb.drift.testing import drift
from bayesnb.estimators.parameters import seed_of
from bayesnb.latent.imputing import Imputer
from bayesnb.latent.prevalence import prevalence
from bayesnb.model.stack import Predictor
from bayesnb.printing.report import Report
from bayesnb.uncertainty.unfamiliar import warn_of_unfamiliar


class _NotFittedYet:
    """What `fitted_` is until a fit sets it on the instance."""

    def __get__(self, model: object, owner: type) -> Any:
        raise NotFittedError(f"This {owner.__name__} instance is not fitted yet. Call fit first.")


class Classifier[P: Predictor](ClassifierMixin, BaseEstimator):
    """The immutable `fitted_` is the only fitted state, so a call that fails changes nothing."""

    random_state: Any

    if TYPE_CHECKING:
        fitted_: P
    else:
        fitted_ = _NotFittedYet()

    def describe(self) -> Report:
        raise NotImplementedError

    def read_table(self, X: Any) -> Table:
        """X under the column names of training."""
        return self.fitted_.plan.align(X, type(self).__name__)

    def _query(self, X: Any) -> Table:
        """Rows to predict, with a warning if a column is unlike its training values."""
        table = self.read_table(X)
        warn_of_unfamiliar(self.fitted_.naive, table)
        return table

    def _labelled_rows(self, X: Any, y: Any) -> tuple[Table, Ints]:
        if X is None or y is None:
            raise ValueError(f"{'X' if X is None else 'y'} is None. Give rows and their labels.")
        table = self.read_table(X)
        return table, match_labels(y, len(table), self.fitted_.classes)

    def _recent_rows(self, X: Any, y: Any, sample_weight: Any) -> Examples:
        table, labels = self._labelled_rows(X, y)
        return Examples.read(table, self.classes_[labels], sample_weight, self.classes_)

    def _seed(self, random_state: Any) -> int | None:
        return self.fitted_.settings.seed if random_state is None else seed_of(random_state)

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

    def _seed_for_draws(self, what: str, prob: float, draws: int, random_state: Any) -> int | None:
        uncertainty.require_posterior(self.fitted_, what)
        check_share("prob", prob)
        check_count("draws", draws, 2)
        return self._seed(random_state)

    def predict_interval(
        self, X: Any, prob: float = 0.9, *, draws: int = 1000, random_state: Any = None
    ) -> Floats:
        """Equal-tailed credible intervals of P(class | row), of shape (rows, classes, 2).

        They show what is unknown about the parameters, learned priors and exponents, and not
        whether the model is wrong. Each holds `predict_proba`, if need be by being stretched.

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
            The prediction, and the mean and credible interval of its drawn probabilities. That
            mean is `predict_proba`, or near it if exponents were learned.
        entropy, aleatoric, epistemic
            The doubt in bits, split into what more training rows would leave and would remove.
        used, unseen
            How many cells or words were evidence, and how many never occurred in training.
        novelty
            From 0, as typical as the training rows of that class, to 1, wholly foreign or
            without a usable cell.
        """
        seed = self._seed_for_draws("predict_uncertainty", prob, draws, random_state)
        fitted, table = self.fitted_, self._query(X)
        proba = fitted.proba(table)
        labels = proba.argmax(axis=1)
        columns = {
            "label": fitted.classes[labels],
            **uncertainty.doubt_of(fitted, table, proba, float(prob), int(draws), seed),
            **uncertainty.familiarity(fitted.naive, table, labels),
        }
        # A Series may be a column, whose index names the rows, or one row, whose index does not.
        indexed = isinstance(X, pd.DataFrame | pd.Series) and len(X) == len(table)
        return pd.DataFrame(columns, X.index if indexed else None)

    def predict_set(self, X: Any, coverage: float = 0.9, *, by_class: bool = True) -> Bools:
        """Sets of classes that hold the truth as often as asked, as booleans (rows, classes).

        The model must have learned a calibration. Coverage holds on average over rows like those
        of training, even if the model is wrong. No set is empty.

        Parameters
        ----------
        coverage : float, default 0.9
        by_class : bool, default True
            Give the coverage to each class, however rare. One with too few rows to tell (under 9,
            for 0.9) is in every set. False gives smaller sets, which cover over all classes only.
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
            The cost of one more action, "abstain", whatever the truth. Where that is an action,
            a row also gets it for having no usable cell, or a `novelty` above 0.99.
        """
        table = self._query(X)
        return uncertainty.decide(
            self.fitted_, table, *uncertainty.read_costs(costs, self.classes_, abstain)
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

    # Other questions about rows that have no label.

    def prevalence(
        self, X: Any, prob: float = 0.9, *, draws: int = 400, random_state: Any = None
    ) -> Any:
        """The class shares behind a batch of rows, if its classes look as they did in training.

        Counting predictions would pull the shares towards those of training. The arguments are
        those of `predict_interval`.

        Returns
        -------
        DataFrame
            By class: its `share`, and the `lower` and `upper` ends of an interval that allows for
            the size of the batch and the doubt in the model. `with_params(class_prior=)` takes it.
        """
        seed = self._seed_for_draws("prevalence", prob, draws, random_state)
        return prevalence(self.fitted_, self._query(X), float(prob), int(draws), seed)

    def drift(self, X: Any, false_alarm: float = 0.01) -> Any:
        """Which columns of a new batch no longer look like training, whatever its class shares.

        Parameters
        ----------
        false_alarm : float, default 0.01
            The chance that any column is marked in a batch that has not changed.

        Returns
        -------
        DataFrame
            By column: whether it has `drifted`, the `p_value`, and the `size` of the change in
            standard deviations. If it has drifted, the `kind` is "gaps", "new levels" or "values",
            and `change` says more in words.
        """
        check_share("false_alarm", false_alarm)
        return drift(self.fitted_.naive, self.read_table(X), float(false_alarm))

    def impute(self, X: Any, draws: int | None = None, *, random_state: Any = None) -> Any:
        """A copy of X with each missing cell filled from the model, given the rest of its row.

        Texts, counts of words and columns that the model leaves out stay as they are.

        Parameters
        ----------
        draws : int, optional
            By default, a cell gets its best guess: a number's mean, or the most probable level.
            Guesses vary less than real cells do, so for an analysis ask for a list of so many
            copies, each filled with random draws.
        random_state : int, Generator or RandomState, optional
            By default, the model's.
        """
        if isinstance(table := self._query(X), SparseTable):
            raise ValueError("X is sparse, so its absent cells are zeros. Pass a dense table.")
        imputer = Imputer(self.fitted_, table)
        fill = partial(with_gaps_filled, X, table.names, self.fitted_.plan.dates)
        if draws is None:
            return fill(imputer.best_guesses())
        check_count("draws", draws, 1)
        rng = np.random.default_rng(self._seed(random_state))
        return list(map(fill, imputer.draws(int(draws), rng)))

    # Saving.

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to one file, atomically, for `bayesnb.load` to open.

        The file holds no code: a `Custom` function or a tokenizer is stored by name only.
        """
        # A user's subclass is saved as the estimator that it extends.
        ours = next(kind for kind in type(self).__mro__ if kind.__module__.startswith("bayesnb."))
        parameters = self._parameters_to_save(list(ours().get_params(deep=False)))
        if isinstance(self.random_state, np.random.Generator | np.random.RandomState):
            parameters["random_state"] = self.fitted_.settings.seed
        storage.write(path, storage.Saved(ours.__name__, parameters, self.fitted_))

    def _parameters_to_save(self, names: list[str]) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names}

    def restore(self, parameters: dict[str, Any], fitted: P) -> Self:
        """Become the model that `save` wrote."""
        self.set_params(**parameters)
        self.fitted_ = fitted
        return self

    # What was fitted.

    @property
    def classes_(self) -> Array:
        """The labels, sorted."""
        return self.fitted_.classes

    @property
    def class_count_(self) -> Floats:
        return self.fitted_.training.class_counts.copy()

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
