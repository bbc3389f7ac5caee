"""A family with sufficient statistics and a conjugate prior: a PyMC model and its closed forms."""

import copy
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from bayesnb.arrays import Array, Bools, Floats, Ints, Names, Parameters, Tensor
from bayesnb.conjugates import Conjugate
from bayesnb.data.table import ArrayTable, Table
from bayesnb.families import information
from bayesnb.families.base import Family, Support
from bayesnb.families.given_row import DrawScorer
from bayesnb.families.scoring import UNTEMPERED, LooScorer, Scorer, scores_of
from bayesnb.families.soft import SoftRows
from bayesnb.families.statistics import Statistics
from bayesnb.families.update import Method, Update
from bayesnb.kernels.threads import chunks
from bayesnb.priors import Dirichlet, FittedPriors, PriorLike


class Alternative(NamedTuple):
    """Another parameter that may carry a `Prior`, as sigma may in place of the variance."""

    support: Support
    replaces: str
    to_replaced: Callable[[Any], Any]
    from_replaced: Callable[[Floats], Floats]


@dataclass(frozen=True, repr=False)
class ConjugateFamily[S: Statistics, C: Conjugate](Family[S]):
    """`parameters` are in the order that `conjugate` gives them. Other priors go to PyMC."""

    conjugate: ClassVar[type[Conjugate]]
    alternatives: ClassVar[Mapping[str, Alternative]] = {}
    #: Whether `distribution` is of whole rows, from which a missing cell is marginalised.
    multivariate: ClassVar[bool] = False

    prior: PriorLike = None

    def __post_init__(self) -> None:
        super().__post_init__()
        # Copies, so that the caller's later changes cannot reach a fitted model.
        if isinstance(self.prior, Mapping):
            object.__setattr__(self, "prior", copy.copy(self.prior))
        alpha = self.pseudo_count
        if hasattr(alpha, "__len__"):
            with suppress(ValueError):  # fitting says what is wrong with it
                object.__setattr__(self, "alpha", Dirichlet(alpha).alpha)

    # Parameters and priors.

    @property
    def dims(self) -> dict[str, tuple[str, ...]]:
        """The dimensions of each parameter: "label", then "feature" and any of `other_coords`."""
        return dict.fromkeys(self.parameters, ("label", "feature"))

    def other_coords(self, statistics: S, columns: Names) -> dict[str, Sequence[Any]]:
        return {}

    @property
    def has_simplex(self) -> bool:
        return "simplex" in self.parameters.values()

    @property
    def can_have_parent(self) -> bool:
        return not self.joint

    def named(self, values: tuple[Floats, ...]) -> Parameters:
        return dict(zip(self.parameters, values, strict=True))

    @property
    def pseudo_count(self) -> Any:
        return vars(self).get("alpha")

    def with_prior(self, prior: Any) -> Self:
        changes: dict[str, Any] = {"alpha": None} if self.takes_alpha else {}
        return replace(self, prior=prior, **changes)

    def has_given_prior(self, column: Any) -> bool:
        if isinstance(self.prior, FittedPriors):
            return column in self.prior
        return self.prior is not None and self.prior != "flat"

    def unidentified(self, lacking: Bools | np.bool_, columns: Names, method: Method) -> list[int]:
        """The positions of the columns `lacking` data where no given prior stands in for it."""
        positions = np.flatnonzero(lacking).tolist()
        return [j for j in positions if method == "mle" or not self.has_given_prior(columns[j])]

    # The PyMC model. Its prior is `conjugate.declare`.

    @abstractmethod
    def distribution(
        self, statistics: S, parameters: Mapping[str, Tensor], label: Ints, feature: Ints, x: Floats
    ) -> Tensor:
        """The `.dist()` of the cells `x`, whose classes and columns are `label` and `feature`."""

    @abstractmethod
    def log_likelihood(self, statistics: S, parameters: Mapping[str, Tensor]) -> Tensor:
        """The log likelihood of all rows as a (classes, entries) tensor, from their statistics."""

    @abstractmethod
    def sample(
        self, statistics: S, parameters: Parameters, rng: np.random.Generator, like: Floats | None
    ) -> Array:
        """One `observed` row for each row of the parameters, of the size of those in `like`."""

    # The closed forms.

    @abstractmethod
    def default_prior(self, statistics: S) -> C:
        """A prior learned from the statistics alone."""

    def default_prior_by_stratum(self, statistics: S) -> C:
        """The default for one variable in each stratum of its parent, and last in all of them."""
        return self.default_prior(statistics)

    @abstractmethod
    def update(self, prior: C, statistics: S) -> C:
        """The posterior."""

    @abstractmethod
    def mle(self, statistics: S) -> Parameters: ...

    @property
    def corrects_mle(self) -> bool:
        """Whether `mle` is corrected for bias, so that no optimiser would find it."""
        return False

    @abstractmethod
    def likelihood(self, statistics: S, parameters: Parameters, exponents: Floats) -> Scorer:
        """Scores under known parameters. These may have any number of rows, such as draws."""

    @abstractmethod
    def predictive(self, statistics: S, posterior: C, exponents: Floats) -> Scorer:
        """Scores with the parameters integrated out."""

    def leave_one_out(self, update: Update[S, C]) -> LooScorer:
        raise ValueError(
            f"{type(self).__name__} has no closed form for leave-one-out, which a learned "
            "calibration needs too. Use compare, or a fixed exponent such as calibrate=0.5."
        )

    def leave_one_out_by_column(self, update: Update[S, C]) -> LooScorer | None:
        """Each column's scores at once, along a last axis. None takes them one at a time."""
        return None

    def given_row(
        self, update: Update[S, C], n: int, rng: np.random.Generator
    ) -> DrawScorer | None:
        """Scores under n draws that have seen the row. None resamples draws that have not."""
        return None

    def size_given_row(self, n_classes: int, n_entries: int) -> int:
        """About how many parameters `given_row` holds for each draw."""
        return n_classes * n_entries

    def over_default_priors(self, update: Update[S, C]) -> C:
        """The posterior under a default prior, with the doubt about that prior in it."""
        return update.posterior

    def log_base_measure(self, statistics: S) -> Floats | float:
        """The part of the log likelihood that no parameter touches, by class and column."""
        return 0.0

    # What follows from the closed forms.

    def estimate(self, update: Update[S, C]) -> Parameters:
        """The parameters by the update's method, where "posterior" gives their mean."""
        if update.is_mle:
            return self.mle(update.statistics)
        if update.method != "map":
            return self.named(update.posterior.mean())
        mode = self.named(update.posterior.mode())
        if not any(np.isnan(value).any() for value in mode.values()):
            return mode
        mle = self.mle(update.statistics)  # for a class with no rows and no prior mode
        return {name: np.where(np.isnan(value), mle[name], value) for name, value in mode.items()}

    def scorer(self, update: Update[S, C]) -> Scorer:
        """Scores by the update's method."""
        if update.method == "posterior":
            return self.predictive(update.statistics, update.posterior, update.exponents)
        return self.likelihood(update.statistics, self.estimate(update), update.exponents)

    def by_chain_rule(self, update: Update[S, C], X: Floats) -> Floats | None:
        """A multivariate family's scores split as (rows, entries, classes), if it can split them.

        An entry's term is its log density given the entries before it, averaged with that given
        those after. Either kind adds up to the whole, but would credit a shared signal to one end.
        """
        return None

    def likelihood_of_draws(self, statistics: S, draws: Parameters, exponents: Floats) -> Scorer:
        """Scores under (draws, classes, ...) parameters, as if each pair were a class."""
        stacked = {name: values.reshape(-1, *values.shape[2:]) for name, values in draws.items()}
        return self.likelihood(statistics, stacked, exponents)

    def simulate(
        self,
        statistics: S,
        parameters: Parameters,
        labels: Ints,
        rng: np.random.Generator,
        like: Floats | None,
    ) -> Array:
        """An `observed` row for each label."""
        by_row = {name: parameters[name][labels] for name in self.parameters}
        return self.sample(statistics, by_row, rng, like)

    def log_evidence(self, prior: C, statistics: S) -> Floats:
        """The log marginal likelihood, by class and column (one column if they are `joint`)."""
        before = prior.broadcast((prior.n_classes, statistics.shape[1]))
        after = self.update(prior, statistics)
        return after.log_normaliser() - before.log_normaliser() + self.log_base_measure(statistics)

    def data_alone(self, statistics: S) -> C:
        """The posterior under a prior of no weight: the likelihood, in the prior's form."""
        no_prior: Any = self.conjugate.over(statistics.simplexes, *[0.0] * len(self.conjugate.flat))
        return self.update(no_prior, statistics)

    def prior_from_means(self, rows: float, *means: Any) -> Any:
        """The prior of one column in one class that has these means, and is worth so many rows."""
        return self.conjugate.plain.from_means(rows * self.strength_of_one_row(means[0]), *means)

    def strength_of_one_row(self, first_mean: Any) -> Any:
        """The prior `strength` that is worth one row, given the mean of the first parameter."""
        return 1.0

    # Rows without a label.

    def soft_rows(self, table: Table, statistics: S) -> SoftRows[S]:
        """By default, a row is summarised once in each class, with its membership as the weight."""

        def summarise_part(rows: slice, shares: Floats) -> S:
            row, labels = np.nonzero(shares)
            repeated, weights = table.rows(rows).rows(row), shares[row, labels]
            return self.summarise(repeated, labels.astype(np.int32), weights, shares.shape[1])

        def summarise(shares: Floats) -> S:
            parts = chunks(len(table), shares.shape[1] * table.stored_width())
            found = (summarise_part(rows, shares[rows]) for rows in parts if shares[rows].any())
            return reduce(lambda a, b: a.merge(b), found)

        return SoftRows(summarise, self.scores_of_rows(table, statistics))

    def scores_of_rows(self, table: Table, statistics: S) -> Callable[[Parameters, Floats], None]:
        """`likelihood` the other way round: the rows stay, and the parameters change."""
        return lambda values, out: self.likelihood(statistics, values, UNTEMPERED)(table, out)

    def collapsed(self, statistics: S) -> Bools:
        """Which classes have no spread in some direction, so that the MLE rests on a floor."""
        return np.zeros(statistics.shape[0], bool)

    def count_parameters(self, statistics: S) -> int:
        """How many parameters are free."""
        n_classes, n_entries = statistics.shape
        tied = len(statistics.simplexes) - 1 if self.has_simplex else 0
        return n_classes * (n_entries * len(self.parameters) - tied)

    # What a column tells about the class.

    @property
    def encoded_family(self) -> AnyConjugate:
        return self

    @property
    def generative_family(self) -> AnyConjugate:
        """The family whose evidence judges these statistics: itself, if it is generative."""
        return self

    @property
    def novelty_family(self) -> AnyConjugate:
        """The family whose likelihood says how typical a row is."""
        return self.generative_family

    def information(self, statistics: S, estimate: Parameters) -> Floats:
        """The mutual information of the class and each part in bits, were the estimate true.

        By default it is an average over simulated cells, with a fixed seed.
        """
        n_classes, n_columns = statistics.shape
        labels = np.repeat(np.arange(n_classes), max(20_000 // n_classes, 20))
        parts = np.arange(n_columns)[None] if self.joint else np.arange(n_columns)[:, None]
        gains, rng = [], np.random.default_rng(0)
        for columns in parts:
            own = estimate if self.joint else {k: v[:, columns] for k, v in estimate.items()}
            part = statistics if self.joint else statistics.take(columns)
            cells = ArrayTable(self.simulate(part, own, labels, rng, None))
            logs = scores_of(self.likelihood(part, own, UNTEMPERED), cells, n_classes)
            gains.append(information.of_simulated(logs, labels, part.cells[:, 0]))
        return np.array(gains)

    def evidence_apart_and_pooled(self, statistics: S, prior: C | None) -> tuple[Floats, Floats]:
        """The log evidence for a distribution in each class, and for one in all the classes.

        Without a `prior`, it is centred on the pooled rows and is worth one of them.
        """
        pooled = statistics.pooled()
        if prior is None:
            means = self.update(self.default_prior(pooled), pooled).mean()
            unit: Any = self.conjugate.unit_information(means, self.strength_of_one_row(means[0]))
            return self.evidence_apart_and_pooled(statistics, unit)
        return self.log_evidence(prior, statistics), self.log_evidence(prior, pooled)


type AnyConjugate = ConjugateFamily[Any, Any]


def as_conjugate(family: Family[Any], what: str, title: str) -> AnyConjugate:
    """The family, provided that it has the statistics and named parameters that `what` needs."""
    if not isinstance(family, ConjugateFamily):
        raise ValueError(
            f"{what} needs a family with sufficient statistics, and {title} keeps its rows "
            "instead. See summary() for its parameters, and information_gain(x, y) for its columns."
        )
    return family
