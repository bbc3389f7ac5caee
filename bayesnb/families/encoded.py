"""A family that encodes its cells and leaves the rest to another: logarithms, bins, word counts."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesnb.arrays import Array, Bools, Floats, Ints, Names, Parameters, Tensor
from bayesnb.conjugates import Conjugate
from bayesnb.data.table import Table
from bayesnb.families.base import LeftOut, Support
from bayesnb.families.conjugate import Alternative, AnyConjugate, ConjugateFamily
from bayesnb.families.contrasts import Contrasting
from bayesnb.families.given_row import DrawScorer
from bayesnb.families.scoring import LooScorer, Scorer
from bayesnb.families.soft import SoftRows
from bayesnb.families.statistics import Statistics
from bayesnb.families.update import Method, Update


@dataclass(frozen=True, repr=False)
class Encoded[S: Statistics, C: Conjugate](ConjugateFamily[S, C]):
    """A subclass gives `inner`, `encode` and `summarise`. Every closed form is the inner one's."""

    @property
    @abstractmethod
    def inner(self) -> AnyConjugate:
        """The family of the encoded cells."""

    @property
    def encoded_family(self) -> AnyConjugate:
        return self.inner

    @property
    def conjugate(self) -> type[Conjugate]:  # type: ignore[override]
        return self.inner.conjugate

    @property
    def parameters(self) -> Mapping[str, Support]:  # type: ignore[override]
        return self.inner.parameters

    @property
    def alternatives(self) -> Mapping[str, Alternative]:  # type: ignore[override]
        return self.inner.alternatives

    def of_raw_cells(self, score: Scorer, statistics: S, exponents: Floats) -> Scorer:
        """From a scorer of encoded cells, one of the user's cells."""
        if isinstance(score, Contrasting):
            return score.after(lambda table: self.encode(table, statistics))
        return lambda table, out: score(self.encode(table, statistics), out)

    def likelihood(self, statistics: S, parameters: Parameters, exponents: Floats) -> Scorer:
        score = self.inner.likelihood(statistics, parameters, exponents)
        return self.of_raw_cells(score, statistics, exponents)

    def predictive(self, statistics: S, posterior: C, exponents: Floats) -> Scorer:
        score = self.inner.predictive(statistics, posterior, exponents)
        return self.of_raw_cells(score, statistics, exponents)

    def given_row(
        self, update: Update[S, C], n: int, rng: np.random.Generator
    ) -> DrawScorer | None:
        if (score := self.inner.given_row(update, n, rng)) is None:
            return None
        return lambda table, *rest: score(self.encode(table, update.statistics), *rest)

    def size_given_row(self, n_classes: int, n_entries: int) -> int:
        return self.inner.size_given_row(n_classes, n_entries)

    def over_default_priors(self, update: Update[S, C]) -> C:
        widened: C = self.inner.over_default_priors(update)
        return widened

    def leave_one_out(self, update: Update[S, C]) -> LooScorer:
        score = self.inner.leave_one_out(update)
        return lambda table, *leaving: score(self.encode(table, update.statistics), *leaving)

    def leave_one_out_by_column(self, update: Update[S, C]) -> LooScorer | None:
        if (score := self.inner.leave_one_out_by_column(update)) is None:
            return None
        return lambda table, *leaving: score(self.encode(table, update.statistics), *leaving)

    def soft_rows(self, table: Table, statistics: S) -> SoftRows[S]:
        return self.inner.soft_rows(self.encode(table, statistics), statistics)

    def collapsed(self, statistics: S) -> Bools:
        return self.inner.collapsed(statistics)

    def count_parameters(self, statistics: S) -> int:
        return self.inner.count_parameters(statistics)

    def observed(self, table: Table, statistics: S) -> Floats:
        return self.inner.observed(self.encode(table, statistics), statistics)

    def distribution(
        self, statistics: S, parameters: Mapping[str, Tensor], label: Ints, feature: Ints, x: Floats
    ) -> Tensor:
        return self.inner.distribution(statistics, parameters, label, feature, x)

    def log_likelihood(self, statistics: S, parameters: Mapping[str, Tensor]) -> Tensor:
        return self.inner.log_likelihood(statistics, parameters)

    def sample(
        self, statistics: S, parameters: Parameters, rng: np.random.Generator, like: Floats | None
    ) -> Array:
        return self.inner.sample(statistics, parameters, rng, like)

    def left_out(self, statistics: S, columns: Names, method: Method) -> dict[int, LeftOut]:
        return self.inner.left_out(statistics, columns, method)

    def default_prior(self, statistics: S) -> C:
        prior: C = self.inner.default_prior(statistics)
        return prior

    def default_prior_by_stratum(self, statistics: S) -> C:
        prior: C = self.inner.default_prior_by_stratum(statistics)
        return prior

    def update(self, prior: C, statistics: S) -> C:
        posterior: C = self.inner.update(prior, statistics)
        return posterior

    def mle(self, statistics: S) -> Parameters:
        return self.inner.mle(statistics)

    def log_base_measure(self, statistics: S) -> Floats | float:
        return self.inner.log_base_measure(statistics)

    def level_probabilities(
        self, statistics: S, estimate: Parameters, column: Any
    ) -> tuple[Sequence[Any], Floats] | None:
        return self.inner.level_probabilities(statistics, estimate, column)

    def information(self, statistics: S, estimate: Parameters) -> Floats:
        return self.inner.information(statistics, estimate)

    def evidence_apart_and_pooled(self, statistics: S, prior: C | None) -> tuple[Floats, Floats]:
        return self.inner.evidence_apart_and_pooled(statistics, prior)
