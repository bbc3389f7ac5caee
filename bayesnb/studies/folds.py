"""A study's rows, and their division into training and test rows."""

import warnings
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn import model_selection
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, indexable

from bayesnb.arrays import Array, Ints
from bayesnb.data.examples import Examples
from bayesnb.data.inputs import as_table
from bayesnb.estimators.estimator import Estimator
from bayesnb.estimators.naive_bayes import NaiveBayes
from bayesnb.estimators.parameters import seed_of
from bayesnb.estimators.stacked import StackedNB
from bayesnb.model.declarations import serves_all
from bayesnb.model.identifiers import ROW_NUMBERS
from bayesnb.model.profile import Profile
from bayesnb.printing.words import count

type Split = tuple[Ints, Ints]


@dataclass(frozen=True, eq=False)
class Study:
    """A bayesnb model, any steps of a pipeline that come before it, and the labelled rows."""

    model: Estimator
    steps: Pipeline | None
    X: Any
    examples: Examples
    seed: int | None

    @classmethod
    def read(cls, model: Any, X: Any, y: Any, sample_weight: Any, random_state: Any) -> Study:
        steps, seed = None, seed_of(random_state)
        if isinstance(model, Pipeline):
            steps, model = model[:-1] if len(model) > 1 else None, model[-1]
        if isinstance(model, StackedNB):
            raise TypeError(
                "This study varies the method of one model, and a StackedNB has several. Give it a "
                'NaiveBayes. In compare and learning_curve, methods can then name "stacked", and '
                'any other stack goes in extra, as in extra={"mine": StackedNB(models)}.'
            )
        if not isinstance(model, Estimator):
            raise TypeError(
                "model, the first argument, must be a bayesnb model such as NaiveBayes(), or a "
                f"Pipeline that ends in one, but it is {_named(model)}."
            )
        if model.random_state is None:  # so that the study's seed also fixes any sampling
            model = clone(model).set_params(random_state=seed)
        if np.ndim(y) == 1 and (gaps := np.flatnonzero(pd.isna(np.asarray(y, object)))).size:
            raise ValueError(
                f"y is missing (NaN or None) in row {gaps[0]}, but a study needs the label of "
                "every row. Drop the rows that have none."
            )
        examples = Examples.read(as_table(X), y, sample_weight)
        if len(examples.classes) < 2:
            raise ValueError(
                f"y holds only the class {examples.classes.tolist()[0]!r}, but a study needs at "
                "least two."
            )
        if steps is None:
            model = _without_row_numbers(model, examples)
        (X,) = indexable(pd.DataFrame(X) if isinstance(X, dict) else X)
        return cls(model, steps, X, examples, seed and seed % 2**32)  # scikit-learn takes no more

    @property
    def counted(self) -> Ints:
        """The rows of positive weight."""
        weights = self.examples.weights
        return np.arange(len(self.examples.labels)) if weights is None else np.flatnonzero(weights)

    def raw(self, rows: Ints) -> Any:
        """Rows of X as the user gave it."""
        return _safe_indexing(self.X, rows)

    def y(self, rows: Ints) -> Array:
        return self.examples.classes[self.examples.labels[rows]]

    def divide(self, train: Ints, test: Ints) -> tuple[Examples, Examples]:
        """Both sets of rows as the model gets them, after steps fitted to the first alone."""
        seen, unseen = self.examples.rows(train), self.examples.rows(test)
        if self.steps is None:
            return seen, unseen
        steps = clone(self.steps)
        seen = replace(seen, table=as_table(steps.fit_transform(self.raw(train), self.y(train))))
        return seen, replace(unseen, table=as_table(steps.transform(self.raw(test))))

    def whole(self) -> Examples:
        """All rows of positive weight, as the model gets them."""
        if self.steps is None and len(self.counted) == len(self.examples.labels):
            return self.examples
        return self.divide(self.counted, self.counted[:1])[0]

    def units(self, groups: Any) -> Ints:
        """A number for each row's group, or else for each row, in no order."""
        n_rows = len(self.examples.labels)
        codes = np.arange(n_rows) if groups is None else pd.factorize(np.asarray(groups))[0]
        return np.random.default_rng(0).permutation(n_rows)[codes]

    def splits(self, cv: Any, groups: Any) -> tuple[list[Split], str]:
        """The folds, without any row of weight 0, and how to describe them."""
        labels, counted = self.examples.labels, self.counted
        if groups is not None:
            groups = np.asarray(groups)
            if groups.shape != labels.shape or pd.isna(groups).any():
                raise ValueError(
                    f"groups must name a group for each of the {len(labels):,} rows, with none "
                    f"missing. Its shape is {groups.shape}."
                )
        if isinstance(cv, Integral):
            among = None if groups is None else groups[counted]
            found, how = _own_splits(int(cv), labels[counted], among, self.seed)
            return [(counted[train], counted[test]) for train, test in found], how
        rows, splits = np.arange(len(labels)), []
        is_counted = np.isin(rows, counted)
        for split in model_selection.check_cv(cv).split(rows[:, None], labels, groups):
            train, test = (rows[part][is_counted[part]] for part in split)
            if len(train) and len(test):
                splits.append((train, test))
        if not splits:
            raise ValueError("cv gives no fold that has both training rows and test rows.")
        by = f"of {type(cv).__name__}" if hasattr(cv, "split") else "as given"
        return splits, f"{count(len(splits), 'fold')} {by}"


def naive_member_of(model: Any) -> Any:
    """For a default stack, the model whose "stacked" row it is. Any other model stays as it is."""
    if isinstance(model, Pipeline):
        *steps, (name, last) = model.steps
        return Pipeline([*steps, (name, naive_member_of(last))], memory=model.memory)
    if not isinstance(model, StackedNB) or model.models is not None:
        return model
    return NaiveBayes(**{k: v for k, v in model.get_params(deep=False).items() if k != "models"})


def _without_row_numbers(model: Estimator, examples: Examples) -> Estimator:
    """The model with any column of row numbers dropped. A small fold could not recognise one."""
    features = model.declared_features()
    if serves_all(features):
        return model
    chosen = model.choose_by_type(Profile.of(examples, features, is_whole=True))
    numbers = {name: why for name, (why, _) in chosen.items() if why == ROW_NUMBERS}
    return clone(model).set_params(features={**(features or {}), **numbers}) if numbers else model


def _named(model: Any) -> str:
    """What was given in place of a model, with the likely remedy."""
    if isinstance(model, type):
        return f"the class {model.__name__}. Add parentheses to make a model of it"
    remedy = ". Other classifiers go in compare's extra=" if hasattr(model, "fit") else ""
    return f"of type {type(model).__name__}{remedy}"


def _own_splits(wanted: int, labels: Ints, groups: Any, seed: int | None) -> tuple[Any, str]:
    """Shuffled folds: of whole groups, or else stratified. A tiny table gets fewer."""
    if wanted < 2:
        raise ValueError(f"cv must be 2 or more folds, or a splitter, but it is {wanted}.")
    if groups is not None:
        splitter, most, kind = model_selection.GroupKFold, len(pd.unique(groups)), "grouped"
    else:
        splitter, kind = model_selection.StratifiedKFold, "stratified"
        most = int(np.bincount(labels).max())
    if most < 2:
        reason = "every class has one row" if groups is None else "all rows are in one group"
        raise ValueError(f"The rows cannot be cross-validated, because {reason}.")
    # A mean over folds of one row and folds of two would count some rows double.
    even = (
        n for n in range(min(wanted, most), 2, -1) if len(labels) % n == 0 or len(labels) > 3 * n
    )
    n = next(even, 2) if groups is None else min(wanted, most)
    with warnings.catch_warnings():  # the report says what a rare class means for the scores
        warnings.filterwarnings("ignore", "The least populated class|The number of unique classes")
        folds = splitter(n, shuffle=True, random_state=seed).split(labels, labels, groups)
        why_fewer = f", as {wanted} are too many" if n < wanted else ""
        return list(folds), f"{n:,} {kind} folds{why_fewer}"
