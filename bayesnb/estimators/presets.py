"""One family for every column, under scikit-learn's names and with its fitted attributes."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, fields
from functools import cache
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from bayesnb.arrays import Floats, Ints
from bayesnb.data.table import positions_of
from bayesnb.estimators.estimator import Estimator
from bayesnb.families import counting
from bayesnb.families.bernoulli import Bernoulli
from bayesnb.families.categorical import Categorical
from bayesnb.families.conjugate import AnyConjugate
from bayesnb.families.gaussian import Gaussian
from bayesnb.families.multinomial import Multinomial
from bayesnb.families.poisson import Poisson
from bayesnb.priors import Hyperparameter, PriorLike


@dataclass(eq=False, repr=False)
class Preset(Estimator):
    """Takes its family's arguments in place of `features`."""

    _family: ClassVar[type[AnyConjugate]]
    #: Whether the family needs values of 0 or more, and whether it takes them as levels.
    _counts: ClassVar[bool] = False
    _levels: ClassVar[bool] = False

    _: KW_ONLY
    prior: PriorLike = None

    def declared_features(self) -> AnyConjugate:
        return self._family(**{name: getattr(self, name) for name in self._options()})

    @classmethod
    @cache
    def _options(cls) -> list[str]:
        return [f.name for f in fields(cls._family) if f.name not in ("missing", "ddof")]

    @property
    def _statistics(self) -> Any:
        return self.fitted_.training.statistics[0]

    def _estimate(self, name: str) -> Floats:
        """A parameter by the model's method. Columns that were left out get their MLE."""
        fitted = self.fitted_
        if not fitted.left_out:
            return fitted.blocks[0].estimate()[name].copy()
        values: Floats = self.declared_features().mle(self._statistics)[name]
        for block in fitted.blocks:
            entries = self._statistics.entries_of(
                np.array(positions_of(block.columns, fitted.plan.names))
            )
            values[:, entries] = block.estimate()[name]
        return values

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only, tags.input_tags.categorical = self._counts, self._levels
        tags.classifier_tags.poor_score = self._family is not Gaussian  # on Gaussian blobs
        return tags


@dataclass(eq=False, repr=False)
class GaussianNB(Preset):
    """`NaiveBayes(Gaussian(prior))`. The other parameters are those of `NaiveBayes`."""

    _family = Gaussian

    @property
    def theta_(self) -> Floats:
        """The mean of each column in each class."""
        return self._estimate("mu")

    @property
    def var_(self) -> Floats:
        """The variance of each column in each class."""
        return self._estimate("variance")


@dataclass(eq=False, repr=False)
class PoissonNB(Preset):
    """`NaiveBayes(Poisson(prior))`. The other parameters are those of `NaiveBayes`."""

    _family = Poisson
    _counts = True

    @property
    def rate_(self) -> Floats:
        """The rate of each column in each class."""
        return self._estimate("rate")

    @property
    def feature_count_(self) -> Floats:
        return np.array(self._statistics.total)


@dataclass(eq=False, repr=False, kw_only=True)
class BernoulliNB(Preset):
    """`NaiveBayes(Bernoulli(prior, alpha=, binarize=))`. The rest is as in `NaiveBayes`.

    With `alpha=1, method="map"` it is scikit-learn's default model.
    """

    _family = Bernoulli

    alpha: Hyperparameter | None = None
    binarize: float | None = 0.0

    @property
    def feature_log_prob_(self) -> Floats:
        """log P(x = 1 | class), of shape (classes, columns)."""
        return counting.log(self._estimate("p"))

    @property
    def feature_count_(self) -> Floats:
        return np.array(self._statistics.total)


@dataclass(eq=False, repr=False, kw_only=True)
class MultinomialNB(Preset):
    """`NaiveBayes(Multinomial(prior, alpha=))`. The rest is as in `NaiveBayes`.

    With `alpha=1, method="map"` it is scikit-learn's default model.
    """

    _family = Multinomial
    _counts = True

    alpha: Hyperparameter | None = None

    @property
    def feature_log_prob_(self) -> Floats:
        """log P(column | class), of shape (classes, columns)."""
        return counting.log(self._estimate("p"))

    @property
    def feature_count_(self) -> Floats:
        return np.array(self._statistics.counts)


@dataclass(eq=False, repr=False, kw_only=True)
class CategoricalNB(Preset):
    """`NaiveBayes(Categorical(prior, alpha=, levels=))`. The rest is as in `NaiveBayes`.

    Levels may be any values. With `alpha=1, method="map"`, and codes from 0 that all occur, it is
    scikit-learn's default model.
    """

    _family = Categorical
    _levels = True

    alpha: Hyperparameter | None = None
    levels: Sequence[Any] | None = None

    def _by_column(self, table: Floats) -> list[Floats]:
        return [table[:, first:last].copy() for first, last in pairwise(self._statistics.simplexes)]

    @property
    def categories_(self) -> list[list[Any]]:
        """The levels of each column, in the order of the tables' entries."""
        return [list(levels) for levels in self._statistics.levels.by_column]

    @property
    def n_categories_(self) -> Ints:
        return np.array([len(levels) for levels in self.categories_])

    @property
    def feature_log_prob_(self) -> list[Floats]:
        """For each column, log P(level | class), of shape (classes, levels)."""
        return self._by_column(counting.log(self._estimate("p")))

    @property
    def category_count_(self) -> list[Floats]:
        return self._by_column(self._statistics.counts)
