"""What is known of a family's parameters: a distribution in closed form, draws, or one point.

The draws are in `inference/posterior.py`. `entries` are positions along "feature", in rising order.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from bayesnb.arrays import Array, Floats, Ints, Names, Parameters
from bayesnb.blocks.chains import Chains
from bayesnb.conjugates import Conjugate, Dims
from bayesnb.deferred import DropsCaches, pd
from bayesnb.families import stated
from bayesnb.families.base import Family
from bayesnb.families.conjugate import AnyConjugate
from bayesnb.families.given_row import DrawScorer
from bayesnb.families.layout import ENTRY_DIMS
from bayesnb.families.scoring import UNTEMPERED, Scorer
from bayesnb.families.statistics import Statistics
from bayesnb.families.update import Method, Update


class NoModeError(ValueError):
    """The likelihood or the posterior density has no maximum to report."""


@dataclass(frozen=True, eq=False)
class Posterior(DropsCaches, ABC):
    """The *parameters* are what the likelihood needs. A hierarchy has further *variables*."""

    #: Whether it comes from its statistics, so that more rows or another method change it.
    learns: ClassVar[bool] = True

    family: Family[Any]
    statistics: Statistics

    @property
    def exact(self) -> ConjugatePosterior | None:
        """Itself, if it is in closed form."""
        return None

    @property
    def conjugate_prior(self) -> Conjugate | None:
        """The prior if it is conjugate, even where PyMC was asked to do the work."""
        return None

    # The variables.

    @property
    @abstractmethod
    def dims(self) -> dict[str, Dims]:
        """The dimensions of each variable."""

    @abstractmethod
    def other_coords(self, columns: Names) -> dict[str, Sequence[Any]]:
        """The coordinates of any dimensions besides "label" and "feature"."""

    def parameters(self, variables: Parameters) -> Parameters:
        """The parameters among the variables."""
        return variables

    def narrow(self, variables: Parameters, entries: Ints | None) -> Parameters:
        """Some entries of each variable, whatever axes lead its own."""
        narrowed = dict(variables)
        for name, dims in self.dims.items():
            for axis, dim in enumerate(dims, -len(dims)):
                if entries is not None and name in variables and dim in ENTRY_DIMS:
                    narrowed[name] = narrowed[name].take(entries, axis)
        return narrowed

    # What is known of them.

    @abstractmethod
    def estimate(self, method: Method) -> Parameters:
        """The parameters by `method`, where "posterior" gives their mean."""

    def estimate_variables(self, method: Method) -> Parameters:
        """As `estimate`, with the upper levels of a hierarchy wherever the method defines them."""
        return self.estimate(method)

    @abstractmethod
    def draw(self, n: int, rng: np.random.Generator, entries: Ints | None = None) -> Parameters:
        """Draws of the parameters, each array of shape (n, classes, ...)."""

    @abstractmethod
    def sd(self, entries: Ints | None = None) -> Parameters:
        """Each variable's standard deviation."""

    @abstractmethod
    def quantile(self, probs: Floats, entries: Ints | None = None) -> Parameters:
        """Each variable's quantiles along a new first axis. NaN where the posterior is improper."""

    def chains(self, shape: tuple[int, int] | None = None) -> Chains | None:
        """A sampler's draws of every variable as (chains, draws), unless no sampler is needed."""
        return None

    def collapsing_scale(self) -> str | None:
        """The scale of a hierarchy that leaves the posterior without a highest mode, if any."""
        return None

    # Its columns.

    @property
    def separable(self) -> bool:
        """Whether the likelihood is a product over the columns."""
        return not self.family.joint

    @property
    def independent(self) -> bool:
        """Whether the posterior is too, so that each column is averaged over it alone."""
        return self.separable

    @abstractmethod
    def take(self, positions: Ints) -> Self:
        """The posterior of the columns at these positions. It must be `separable`."""

    # Scores and simulation.

    def ready_for(self, method: Method) -> Self:
        """The same posterior, holding any estimate or draws that `method` predicts from."""
        return self

    @abstractmethod
    def scorer(self, method: Method, exponents: Floats) -> Scorer: ...

    @abstractmethod
    def scorer_of_draws(self, draws: Parameters, exponents: Floats) -> Scorer:
        """Scores under each of the draws, for an `out` of shape (rows, draws * classes)."""

    def given_row(self, exponents: Floats, n: int, rng: np.random.Generator) -> DrawScorer | None:
        """Scores under n draws that have seen the row, if those have a closed form."""
        return None

    @property
    def size_given_row(self) -> int:
        """About how many parameters a draw adds to memory. A sampler's are there already."""
        return 0

    @abstractmethod
    def simulate(
        self, parameters: Parameters, labels: Ints, rng: np.random.Generator, like: Floats | None
    ) -> Array:
        """An observed row for each label, of the size of those in `like`."""

    @abstractmethod
    def draw_prior(self, n: int, rng: np.random.Generator) -> Parameters | None:
        """Draws of every variable from the prior, or None if it is improper."""

    @abstractmethod
    def stated_prior(self, columns: Names, classes: Array) -> Any:
        """The prior as used, in the form that a family takes."""


@dataclass(frozen=True, eq=False)
class OfOwnParameters(Posterior):
    """A posterior whose only variables are the parameters that its family names."""

    family: AnyConjugate

    @property
    def dims(self) -> dict[str, Dims]:
        return self.family.dims

    def other_coords(self, columns: Names) -> dict[str, Sequence[Any]]:
        return self.family.other_coords(self.statistics, columns)

    def scorer_of_draws(self, draws: Parameters, exponents: Floats) -> Scorer:
        return self.family.likelihood_of_draws(self.statistics, draws, exponents)

    def simulate(
        self, parameters: Parameters, labels: Ints, rng: np.random.Generator, like: Floats | None
    ) -> Array:
        return self.family.simulate(self.statistics, parameters, labels, rng, like)


@dataclass(frozen=True, eq=False)
class ConjugatePosterior(OfOwnParameters):
    """A conjugate prior and the statistics that update it. Everything has a closed form.

    Predictions, estimates and `draw` are given the prior. If that `is_learned` from the same
    statistics, `sd`, `quantile` and `given_row` allow for its being uncertain too.
    """

    prior: Conjugate
    is_learned: bool = False

    @property
    def exact(self) -> Self:
        return self

    @property
    def conjugate_prior(self) -> Conjugate:
        return self.prior

    @cached_property
    def distribution(self) -> Conjugate:
        updated: Conjugate = self.family.update(self.prior, self.statistics)
        return updated

    @cached_property
    def hierarchical(self) -> Conjugate:
        """`distribution`, or if the prior was learned, with the doubt about that prior in it."""
        if not self.is_learned:
            return self.distribution
        wider: Conjugate = self.family.over_default_priors(self.update("posterior"))
        return wider

    def update(self, method: Method, exponents: Floats = UNTEMPERED) -> Update[Any, Any]:
        return Update(self.statistics, self.prior, lambda: self.distribution, method, exponents)

    @property
    def lacks_mode(self) -> bool:
        """Whether MAP has to clip a parameter to the edge of its range."""
        return self.prior.lacks_mode() and self.distribution.lacks_mode()

    def estimate(self, method: Method) -> Parameters:
        return self.family.estimate(self.update(method))

    def _marginal(self, whole: Conjugate, entries: Ints | None) -> tuple[Conjugate, Ints | None]:
        """The smallest distribution that holds the entries, and their positions in it."""
        whole = whole.broadcast(self.statistics.shape)
        return (whole, None) if entries is None else whole.marginal(entries)

    def draw(self, n: int, rng: np.random.Generator, entries: Ints | None = None) -> Parameters:
        marginal, positions = self._marginal(self.distribution, entries)
        return self.narrow(self.family.named(marginal.draw(n, rng)), positions)

    def _of_marginals(self, figure: Any, entries: Ints | None) -> Parameters:
        """`figure(SciPy distribution)` for each parameter."""
        marginal, positions = self._marginal(self.hierarchical, entries)
        found = {}
        with np.errstate(all="ignore"):
            for (name, dims), each in zip(self.dims.items(), marginal.marginals(), strict=True):
                improper = np.expand_dims(marginal.improper(), tuple(range(2, len(dims))))
                found[name] = np.where(improper, np.nan, figure(each))
        return self.narrow(found, positions)

    def sd(self, entries: Ints | None = None) -> Parameters:
        return self._of_marginals(lambda marginal: marginal.std(), entries)

    def quantile(self, probs: Floats, entries: Ints | None = None) -> Parameters:
        return self._of_marginals(lambda marginal: _quantiles(marginal, probs), entries)

    def take(self, positions: Ints) -> Self:
        statistics = self.statistics.take(positions)
        prior = self.prior.take(self.statistics.entries_of(positions), statistics.simplexes)
        return replace(self, statistics=statistics, prior=prior)

    def scorer(self, method: Method, exponents: Floats) -> Scorer:
        return self.family.scorer(self.update(method, exponents))

    def given_row(self, exponents: Floats, n: int, rng: np.random.Generator) -> DrawScorer | None:
        # A covariance's hierarchy is of one column at a time, which is no guide to a whole row.
        whole = self.distribution if self.family.multivariate else self.hierarchical
        whole = whole.broadcast(self.statistics.shape)
        update = Update(self.statistics, self.prior, lambda: whole, "posterior", exponents)
        return self.family.given_row(update, n, rng)

    @property
    def size_given_row(self) -> int:
        return self.family.size_given_row(*self.statistics.shape)

    def draw_prior(self, n: int, rng: np.random.Generator) -> Parameters | None:
        if self.prior.improper().any():
            return None
        return self.family.named(self.prior.broadcast(self.statistics.shape).draw(n, rng))

    def stated_prior(self, columns: Names, classes: Array) -> Any:
        return stated.as_stated(self.prior, self.statistics, columns, classes)


def _quantiles(marginal: Any, probs: Floats) -> Floats:
    """Most words share their counts, and so their marginals: equal ones are solved once."""
    arrays = np.broadcast_arrays(*marginal.args, *marginal.kwds.values())
    if arrays[0].size < 1000:
        return np.stack([marginal.ppf(prob) for prob in probs])
    cases = pd.DataFrame({i: array.ravel() for i, array in enumerate(arrays)})
    case = cases.groupby(list(cases), sort=False, dropna=False).ngroup().to_numpy()
    distinct = np.empty((len(arrays), case.max() + 1))
    distinct[:, case] = cases.to_numpy().T
    args, keywords = np.split(distinct, [len(marginal.args)])
    fewer = marginal.dist(*args, **dict(zip(marginal.kwds, keywords, strict=True)))
    return np.stack([fewer.ppf(prob)[case].reshape(arrays[0].shape) for prob in probs])


@dataclass(frozen=True, eq=False)
class PointPosterior(OfOwnParameters):
    """Parameters that a person stated and that are taken as known. The statistics are all 0."""

    learns: ClassVar[bool] = False

    values: Parameters

    def estimate(self, method: Method) -> Parameters:
        return self.values

    def _repeated(self, n: int, entries: Ints | None) -> Parameters:
        values = self.narrow(self.values, entries)
        return {name: np.broadcast_to(v, (n, *v.shape)) for name, v in values.items()}

    def draw(self, n: int, rng: np.random.Generator, entries: Ints | None = None) -> Parameters:
        return self._repeated(n, entries)

    def sd(self, entries: Ints | None = None) -> Parameters:
        return {name: np.zeros_like(v) for name, v in self.narrow(self.values, entries).items()}

    def quantile(self, probs: Floats, entries: Ints | None = None) -> Parameters:
        return self._repeated(len(probs), entries)

    def take(self, positions: Ints) -> Self:
        values = self.narrow(self.values, self.statistics.entries_of(positions))
        return type(self)(self.family, self.statistics.take(positions), values)

    def scorer(self, method: Method, exponents: Floats) -> Scorer:
        return self.family.likelihood(self.statistics, self.values, exponents)

    def draw_prior(self, n: int, rng: np.random.Generator) -> Parameters:
        return self._repeated(n, None)

    def stated_prior(self, columns: Names, classes: Array) -> Any:
        return None
