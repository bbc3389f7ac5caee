"""What every family is: a likelihood for some columns, and how it reads their cells."""

import reprlib
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, Literal, Self, get_args

import numpy as np

from bayesnb.arrays import Array, Floats, Ints, Names, Parameters
from bayesnb.checks import check_choice
from bayesnb.data.errors import show
from bayesnb.data.sample import ColumnSample
from bayesnb.data.table import ArrayTable, Table
from bayesnb.families.scoring import Scorer
from bayesnb.families.statistics import LevelCounts, Statistics
from bayesnb.families.terms import FittedTerms, Terms
from bayesnb.families.update import Method
from bayesnb.printing.words import and_more
from bayesnb.tuning import Tunable

type Support = Literal["real", "positive", "unit", "simplex"]

#: What a family reads: any numbers, only 0 and 1, values to match with its levels, or texts.
type Reads = Literal["numbers", "flags", "levels", "text"]


type Missing = Literal["ignore", "informative"]


class LeftOut(str):
    """Why a column is no feature. Given back in `features`, it drops the column."""

    __slots__ = ()

    @classmethod
    def because(cls, reason: str) -> LeftOut:
        return cls(f"left out: {reason}")

    @property
    def reason(self) -> str:
        return self.partition(": ")[2]


#: A column that is left out for this reason gets a family when a later batch has values for it.
NO_VALUES = LeftOut.because("no values in training")
CONSTANT = LeftOut.because("constant in training")


@dataclass(frozen=True, repr=False)
class Family[S: Statistics](Tunable, ABC):
    """A likelihood for some columns, with its options. It holds no data.

    Tables that reach a family hold its columns only, and few enough rows to copy. Exponents have
    one item for each column, or one for all.
    """

    #: Whether the columns make one observation together, as the words of a document do.
    joint: ClassVar[bool] = False
    #: Whether columns with equal families may share a block. If not, each has its own.
    groups_columns: ClassVar[bool] = True
    #: Whether sparse rows are read as they are stored.
    reads_sparse: ClassVar[bool] = False
    #: Whether words such as "yes" stand for its values, although it has no levels.
    takes_booleans: ClassVar[bool] = False
    #: Whether the scores are the log density of a model that could have generated the data.
    generative: ClassVar[bool] = True
    #: The range of each parameter. Empty if a user's function declares the parameters.
    parameters: ClassVar[Mapping[str, Support]] = {}

    #: "informative" counts whether a cell is there as evidence, by a block of its own.
    missing: Missing = field(default="ignore", kw_only=True)

    def __post_init__(self) -> None:
        check_choice("missing", self.missing, get_args(Missing.__value__))

    def __str__(self) -> str:
        return repr(self.unfrozen())

    def __repr__(self) -> str:
        shown = []
        for option in sorted(fields(self), key=lambda option: option.name == "missing"):
            value = getattr(self, option.name)
            if not (value is option.default or (np.isscalar(value) and value == option.default)):
                shown.append(f"{option.name}={self._shown(value)}")
        return f"{type(self).__name__}({', '.join(shown)})"

    def _shown(self, option: Any) -> str:
        return reprlib.repr(option) if isinstance(option, tuple) else repr(option)

    def title(self, columns: Names) -> str:
        """How a message names the family of these columns."""
        return and_more(f"{type(self).__name__} on column {show(columns[0])}", len(columns) - 1)

    # Statistics.

    @abstractmethod
    def summarise(self, table: Table, labels: Ints, weights: Floats, n_classes: int) -> S:
        """The sufficient statistics of some rows, all of positive weight."""

    @property
    def summarises_whole(self) -> bool:
        """Whether the statistics of chunks are so slow to merge that it takes all rows at once."""
        return False

    def summarise_whole(
        self, table: Table, labels: Ints, weights: Floats, n_classes: int, n_threads: int | None
    ) -> S:
        return self.summarise(table, labels, weights, n_classes)

    def of_no_rows(self, columns: Names, n_classes: int) -> S:
        """Statistics that are all 0."""
        blank = ArrayTable(np.full((1, len(columns)), np.nan), columns)
        statistics = self.summarise(blank, np.zeros(1, np.int32), np.ones(1), n_classes)
        return replace(statistics, **{n: np.zeros(a.shape) for n, a in statistics.arrays.items()})

    def usable(self, statistics: S) -> S:
        """The statistics without what is only kept for later batches, such as rare words."""
        return statistics

    def left_out(self, statistics: S, columns: Names, method: Method) -> dict[int, LeftOut]:
        """The positions of the columns that the data so far cannot model, with the reasons."""
        return {}

    def constant_value(self, statistics: S) -> Array:
        """The one value of a column that is left out as constant, in an array of length 1."""
        return self.decode(statistics, np.zeros((1, max(statistics.shape[1], 1))))[0]

    def size_of_draw(self, n_classes: int, n_entries: int) -> int:
        """About how many numbers one draw of the parameters holds."""
        return n_classes * n_entries

    # Options.

    @property
    def can_have_parent(self) -> bool:
        """Whether one column's statistics can be kept for each stratum of another column."""
        return False

    @property
    def takes_alpha(self) -> bool:
        """Whether a pseudo-count `alpha` may stand in for the prior."""
        return "alpha" in self.options()

    def with_prior(self, prior: Any) -> Self:
        """The family under another prior, if it takes one."""
        return self

    @property
    def has_fixed_levels(self) -> bool:
        """Whether the entries are declared, so that the rows do not decide them."""
        return True

    def with_levels(self, levels: Sequence[Any]) -> Self:
        """The family with these as all its levels or words, if it has any."""
        return self

    def with_entries_of(self, statistics: S, column: Any) -> Self:
        """The family with the entries that one column has in `statistics`, whatever the rows."""
        return self.with_levels(statistics.layout((column,)).keys)

    # What is learned from a sample of the first rows, and then frozen.

    @property
    def needs_sample(self) -> bool:
        return False

    def frozen(self, column: Hashable, sample: ColumnSample) -> Self:
        """The family of one column, with whatever it still had to learn."""
        return self

    @property
    def named_columns(self) -> Names:
        """The columns that its options name, which X must have."""
        return ()

    def unfrozen(self) -> Self:
        """The family without what differs between the columns of a block."""
        return self

    def for_columns(self, families: Mapping[Hashable, Self]) -> Self:
        """One family for a block, from those of its columns, which are equal once `unfrozen`."""
        return self

    def of_column(self, column: Hashable) -> Self:
        """The reverse of `for_columns`."""
        return self

    # Cells.

    @property
    def reads(self) -> Reads:
        return "numbers"

    def encode(self, table: Table, statistics: S) -> Table:
        """The cells as the family's closed forms take them: logarithms, bins or word counts."""
        return table

    @property
    def encoded_family(self) -> Family[Any]:
        """The family that scores the cells as `encode` gives them."""
        return self

    def observed(self, table: Table, statistics: S) -> Floats:
        """The cells as the PyMC model sees them, with NaN for missing."""
        return table.numbers().astype(float)

    def decode(self, statistics: S, observed: Array) -> list[Array]:
        """The reverse of `observed`: one array for each column, in the user's own values."""
        return list(observed.T)

    def means_given(self, parameters: Parameters, x: Floats) -> Floats | None:
        """For numbers: each cell's mean given the class and the other `observed` cells `x`, as
        (rows, classes, columns), or without the rows if the other cells do not matter."""
        return None

    def word_counts(self, table: Table, statistics: S) -> Any:
        """A (rows, entries) CSR matrix, if a row is a bag of words. Otherwise None."""
        return None

    def word_frequencies(self, statistics: S) -> Floats | None:
        """How common each word is, if a row is a bag of words. Otherwise None."""
        return None

    def row_exponents(self, table: Table, statistics: S) -> Floats:
        """The power to which the family's scorers raise each row's likelihood, as (rows, 1)."""
        return np.ones((len(table), 1))

    def without_row_exponents(self, score: Scorer, statistics: S) -> Scorer:
        """One of the family's scorers with the `row_exponents` undone, for use as a density."""
        return score

    def count_cells(self, table: Table, statistics: S) -> tuple[Floats, Floats]:
        """How many cells are evidence, by row and part, and how many a row has that are unseen.

        A part is a column, or all the columns if they are joint.
        """
        used = ~np.isnan(self.observed(table, statistics))
        unseen = np.zeros(len(table))
        for j in () if self.reads_sparse else np.flatnonzero(~used.all(axis=0)).tolist():
            unseen += ~used[:, j] & (table.column(j).coded()[0] >= 0)
        return used.sum(axis=1, keepdims=True) * 1.0 if self.joint else used * 1.0, unseen

    def plausible_range(self, statistics: S) -> tuple[Floats, Floats] | None:
        """For numbers: the bounds of each column beyond which a changed unit is likely."""
        return None

    def class_moments(self, statistics: S) -> tuple[Floats, Floats, Floats | None] | None:
        """For numbers, by class and column: the weight of the cells, the mean of their `encode`d
        values, and their variance if the statistics hold it."""
        return None

    def root_mean_square(self, statistics: S) -> Floats | None:
        """For measurements: the size of each column's values in training, if it is known."""
        return None

    def seen_levels(self, statistics: S) -> LevelCounts | None:
        """For cells that are matched by value: the levels, of which any other is skipped."""
        return None

    def frozen_levels(self) -> dict[Hashable, tuple[Any, ...]]:
        """By column, the levels that the family holds itself, in place of its statistics."""
        return {}

    def bin_edges(self, statistics: S) -> Sequence[float] | None:
        """If one column's density is constant between some cuts: those."""
        return None

    def level_probabilities(
        self, statistics: S, estimate: Parameters, column: Any
    ) -> tuple[Sequence[Any], Floats] | None:
        """If one column takes a few values: those, and (classes, values) probabilities."""
        return None

    def terms(self, fit: FittedTerms, table: Table, statistics: S) -> Iterator[Terms] | None:
        """The rows' scores as a sum of terms. None gives one for each column, or one for all."""
        return None
