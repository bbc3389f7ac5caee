"""The immutable fitted model: a class prior and blocks, whose scores add up."""

import warnings
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from bayesnb.arrays import Array, Floats, Names
from bayesnb.blocks.block import N_EXPONENT_DRAWS, Block
from bayesnb.data.errors import show
from bayesnb.data.table import Table, did_you_mean
from bayesnb.deferred import DropsCaches
from bayesnb.families.base import NO_VALUES, LeftOut
from bayesnb.families.contrasts import Contrasting, rescore_as_contrasts
from bayesnb.families.counting import log
from bayesnb.families.scoring import Scorer
from bayesnb.families.update import Method
from bayesnb.kernels.normalise import fill_rows, has_large, near_ties, normalise
from bayesnb.kernels.threads import even_chunks, in_threads
from bayesnb.model.class_prior import ClassPrior
from bayesnb.model.conditional import Conditional
from bayesnb.model.declarations import members_of
from bayesnb.model.plan import Plan, gap_name
from bayesnb.model.set_scores import SetScores
from bayesnb.model.summing_out import Forest
from bayesnb.model.training import Training
from bayesnb.printing.by_column import ByColumn, Features
from bayesnb.priors import Dirichlet, FittedPriors

type Engine = Literal["auto", "exact", "pymc"]
type Repeats = Literal["auto", "counts", "copies"]


@dataclass(frozen=True)
class Settings:
    """How statistics become a model. `exponent` is a fixed one, for all columns or for each."""

    method: Method = "posterior"
    class_prior: Any = None
    engine: Engine = "auto"
    sampler: Mapping[str, Any] | None = None
    exponent: float | Mapping[Hashable, float] = 1.0
    n_threads: int | None = None
    seed: int | None = None
    repeats: Repeats = "auto"
    #: Whether a column that has a parent is also scored without it. Only learned exponents can
    #: share its evidence out between the two.
    keeps_margins: bool = False


@dataclass(frozen=True, eq=False)
class Fitted(DropsCaches):
    """A class prior and blocks. The `training` statistics stay, for more rows or another method."""

    training: Training
    settings: Settings
    class_prior: ClassPrior
    blocks: tuple[Block, ...]
    left_out: dict[Hashable, LeftOut]
    set_scores: SetScores | None = None

    @cached_property
    def plan(self) -> Plan:
        return self.training.plan

    @property
    def classes(self) -> Array:
        return self.training.classes

    @cached_property
    def log_prior(self) -> Floats:
        return log(self.class_prior.probabilities())

    @cached_property
    def conditionals(self) -> dict[Hashable, Conditional]:
        """The edge of each derived column."""
        return Conditional.among(self.training, self.blocks)

    @cached_property
    def positions(self) -> dict[Hashable, int]:
        """The order in which to list the columns, with the derived ones last."""
        listed = self.plan.positions
        return listed | {name: len(listed) + j for j, name in enumerate(self.conditionals)}

    @cached_property
    def features(self) -> Features:
        """The family of each column, or why it has none."""
        plan, found = self.plan, self.plan.families | self.left_out
        features = Features((name, found[name]) for name in plan.names)
        features.waiting = {n: plan.families[n] for n in self.left_out if n in plan.families}
        features.reasons = {
            name: reason
            for reason, keys in plan.reasons.items()
            for key in keys
            for name in members_of(key, plan.names)
            if name not in self.left_out
        }
        joint = [b for b in self.blocks if b.family.joint and len(b.columns) > 1]
        for block in joint if len(joint) > 1 else ():  # only tuples can keep these apart
            for name in block.columns:
                del features[name]
            features[tuple(block.columns)] = found[block.columns[0]]
        return features

    @cached_property
    def priors(self) -> FittedPriors:
        """The prior of each column as used."""
        priors, position = FittedPriors(), self.positions
        parts = (part for block in self.blocks for part in block.parts())
        for part in sorted(parts, key=lambda part: position[part.columns[0]]):
            priors[part.key] = part.posterior.stated_prior(part.columns, self.classes)
        given = self.settings.class_prior
        priors.class_prior = Dirichlet(1) if given is None else given
        return priors

    @property
    def exponents(self) -> ByColumn:
        """The exponent on each used column's likelihood."""
        found: dict[Hashable, float] = {}
        for block in self.blocks:
            exponents = np.broadcast_to(block.exponents, len(block.columns))
            found.update(zip(block.columns, exponents.tolist(), strict=True))
        return ByColumn((name, found[name]) for name in self.positions if name in found)

    @property
    def is_tempered(self) -> bool:
        return any((block.exponents != 1).any() for block in self.blocks)

    @property
    def is_generative(self) -> bool:
        return all(block.family.generative for block in self.blocks)

    @property
    def blank_columns(self) -> Names:
        """The columns that have had no value so far."""
        return tuple(name for name, why in self.left_out.items() if why == NO_VALUES)

    def with_class_prior(self, stated: Any) -> Fitted:
        method, counts = self.settings.method, self.training.class_counts
        class_prior = ClassPrior.read(stated, self.classes, counts, method)
        settings = replace(self.settings, class_prior=stated)
        set_scores = self.set_scores and self.set_scores.leaving(self.log_prior)
        return replace(self, settings=settings, class_prior=class_prior, set_scores=set_scores)

    def with_fixed_exponent(self, exponent: float | Mapping[Hashable, float]) -> Fitted:
        if not isinstance(exponent, Mapping):
            blocks = tuple(block.tempered(np.array([exponent])) for block in self.blocks)
            return replace(self, blocks=blocks)
        # A child that has no exponent of its own counts only with its parent.
        model = self._with_exponents({**dict.fromkeys(self.plan.parents, 0.0), **exponent}, np.nan)
        if absent := [name for name, value in model.exponents.items() if np.isnan(value)]:
            raise ValueError(
                f"calibrate has no exponent for {show(absent[0])}. Give one for each of "
                f"{show(list(model.exponents))}."
            )
        return model

    def with_exponents_of(self, other: Fitted, absent: float | None = None) -> Fitted:
        """Under another model's exponents. A column that it lacks gets `absent`, or the median."""
        exponents = dict(other.exponents)
        errors = {name: e for block in other.blocks for name, e in block.errors_by_column()}
        absent = float(np.median([*exponents.values()] or 1)) if absent is None else absent
        return self._with_exponents(exponents, absent, errors)

    def _with_exponents(
        self,
        exponents: Mapping[Hashable, float],
        absent: float,
        errors: Mapping[Hashable, Floats] = {},
    ) -> Fitted:
        blocks = []
        for block in self.blocks:
            names = block.columns
            # Columns that share an exponent may have been joined by new ones, such as strata.
            if block.family.joint or self.conditional_of(block):
                names = (next((n for n in names if n in exponents), names[0]),)
            each = np.array([exponents.get(name, absent) for name in names])
            theirs = [errors.get(name, np.zeros(N_EXPONENT_DRAWS)) for name in names]
            blocks.append(block.tempered(each, np.column_stack(theirs) if errors else None))
        return replace(self, blocks=tuple(blocks))

    def require_generative(self, what: str) -> None:
        for block in self.blocks:
            if not block.family.generative:
                raise ValueError(
                    f"{what} needs a generative model, and {type(block.family).__name__} is none: "
                    "its scores are no likelihood of the data. Use Multinomial instead."
                )

    def learned_training(self, what: str) -> Training:
        """The statistics, provided that fitting them again would lose nothing."""
        if not all(block.posterior.learns for block in self.blocks):
            raise ValueError(
                f"The tables of this model are taken as known, so {what} does not apply. Say how "
                "many observations they are worth, as in from_tables(..., strength=20)."
            )
        return self.training

    def require_exact(self, what: str) -> None:
        """Refuse a model that has a block without closed forms."""
        self.learned_training(what)
        for block in self.blocks:
            block.exact(what)

    def locate(self, column: Hashable) -> tuple[Block, int]:
        """The block that models a column, and the column's position there."""
        for block in self.blocks:
            if column in block.columns:
                return block, block.columns.index(column)
        if self.conditionals and column in self.plan.parents:
            return self.naive.locate(column)
        if column in self.plan.gaps and column not in self.left_out:  # its gaps are all that it has
            return self.locate(gap_name(column))
        if column in self.left_out:
            raise ValueError(f"Column {show(column)} is {self.left_out[column]}. Choose another.")
        hint = did_you_mean(column, self.plan.names)
        raise ValueError(f"The model has no column {show(column)}. {hint}")

    def block_of(self, column: Hashable) -> Block:
        """The block of a column on its own, or with the columns that it is modelled with."""
        block, position = self.locate(column)
        return block.column(position)

    def marks_gaps(self, block: Block) -> bool:
        """Whether a block models whether cells are there, and not their values."""
        return block.columns[0] in self.plan.gap_sources

    def conditional_of(self, block: Block) -> Conditional | None:
        """The edge that a block models, if it models one."""
        return self.conditionals.get(block.columns[0])

    def source_of(self, column: Hashable) -> Hashable:
        """The child that a derived column is one stratum of. Any other column is its own."""
        return self.conditionals[column].edge.child if column in self.conditionals else column

    @property
    def naive(self) -> Fitted:
        """The model in which no column has a parent, for what concerns one column at a time."""
        return self._without_edges if self.conditionals else self

    @cached_property
    def _without_edges(self) -> Fitted:
        blocks = []
        for block in self.blocks:
            if (conditional := self.conditional_of(block)) is None:
                blocks.append(block)
            elif not self.settings.keeps_margins:
                blocks.append(conditional.margin(block))
        return replace(self, blocks=tuple(blocks))

    def ignoring_gaps(self) -> Fitted:
        """The model for rows in which a missing cell only means that nobody has asked for it."""
        return self._without_gaps if self.plan.gaps else self

    @cached_property
    def _without_gaps(self) -> Fitted:
        return replace(self, blocks=tuple(b for b in self.blocks if not self.marks_gaps(b)))

    def views(self, table: Table, blocks: Sequence[Block] | None = None) -> list[Table]:
        """Each block's columns of an aligned table. Missing parents are summed out for all blocks,
        but not for some given ones."""
        if not self.conditionals:
            view, n_threads = self.training.plan.view, self.settings.n_threads
            return [
                view(table, b.columns, n_threads)
                for b in (self.blocks if blocks is None else blocks)
            ]
        views = [self._view(table, block) for block in (self.blocks if blocks is None else blocks)]
        return self._with_sums(views) if blocks is None else views

    @cached_property
    def _forest(self) -> Forest:
        return Forest(self.blocks, self.conditionals)

    def _with_sums(self, views: list[Table]) -> list[Table]:
        return self._forest.with_sums(views) if self.conditionals else views

    def _view(self, table: Table, block: Block) -> Table:
        if (conditional := self.conditional_of(block)) is None:
            return self.plan.view(table, block.columns, self.settings.n_threads)
        return conditional.view(self.plan, table, self.settings.n_threads).select(block.columns)

    def in_chunks[R](
        self, table: Table, work: Callable[[slice, list[Table]], R], extra_width: float = 0
    ) -> list[R]:
        """`work(rows, each block's view of them)` for chunks of rows, on the threads.

        `extra_width` is how many numbers `work` holds for each row besides its scores.
        """
        if len(table) == 1:
            return [work(slice(0, 1), self.views(table))]
        views = self.views(table, self.blocks)
        width = sum(block.width(view) for block, view in zip(self.blocks, views, strict=True))
        width += len(self.classes) + extra_width
        parts = even_chunks(len(table), width)
        return list(
            in_threads(
                lambda rows: work(rows, self._with_sums([view.rows(rows) for view in views])),
                parts,
                self.settings.n_threads,
            )
        )

    @cached_property
    def _scorers(self) -> list[Scorer]:
        scorers = (block.score for block in self.blocks)
        return [each.score if isinstance(each, Contrasting) else each for each in scorers]

    def _score(self, views: list[Table], out: Floats) -> None:
        fill_rows(self.log_prior, out)
        for j, score in enumerate(self._scorers):
            score(views[j], out)

    def _score_relative(self, views: list[Table], out: Floats) -> None:
        """As `_score`, up to a constant in each row, which keeps huge scores' differences exact."""
        self._score(views, out)
        if has_large(out) and len(rows := near_ties(out)):
            scorers = [block.score for block in self.blocks]
            rescore_as_contrasts(out, rows, self.log_prior, scorers, views)

    def _scoring[R](self, table: Table, work: Callable[[slice, list[Table]], R]) -> list[R]:
        _ = self._scorers  # or each thread would build their tables
        return self.in_chunks(table, work)

    def _empty_scores(self, table: Table) -> Floats:
        try:
            return np.empty((len(table), len(self.log_prior)))
        except MemoryError:
            raise MemoryError(
                f"The scores of {len(table):,} rows in {len(self.classes):,} classes do not fit in "
                "memory. Pass fewer rows a call, or use predict, which keeps one label a row."
            ) from None

    def joint_log_proba(self, table: Table) -> Floats:
        out = self._empty_scores(table)
        self._scoring(table, lambda rows, views: self._score(views, out[rows]))
        return out

    def proba(self, table: Table, as_log: bool = False) -> Floats:
        proba, n_impossible = self.proba_and_impossible(table, as_log)
        warn_impossible(n_impossible)
        return proba

    def proba_and_impossible(self, table: Table, as_log: bool) -> tuple[Floats, int]:
        """The probabilities, and how many rows got the class prior for being impossible in all."""
        if len(table.row_numbers) == 1:  # for which chunks would cost the most
            self._score_relative(self.views(table), row := np.empty((1, len(self.log_prior))))
            return row, normalise(row, self.log_prior, as_log)
        out = self._empty_scores(table)

        def work(rows: slice, views: list[Table]) -> int:
            self._score_relative(views, out[rows])
            return normalise(out[rows], self.log_prior, as_log)

        return out, sum(self._scoring(table, work))

    def predict(self, table: Table) -> Array:
        """The most probable class of each row, without holding all the rows' scores at once."""
        best = np.empty(len(table), np.intp)

        def work(rows: slice, views: list[Table]) -> int:
            scores = np.empty((rows.stop - rows.start, len(self.classes)))
            self._score_relative(views, scores)
            chosen = scores.argmax(axis=1, out=best[rows])
            impossible = np.isneginf(scores[np.arange(len(scores)), chosen])
            chosen[impossible] = self.log_prior.argmax()
            return int(impossible.sum())

        warn_impossible(sum(self._scoring(table, work)))
        return self.classes[best]


class ImpossibleRowWarning(UserWarning):
    """Some rows have probability zero in every class."""


def warn_impossible(n_rows: int) -> None:
    if n_rows:
        warnings.warn(
            f"{n_rows:,} row(s) are impossible in every class, so they get the class prior. That "
            'is what unsmoothed zero counts do: use method="posterior", or alpha=.',
            ImpossibleRowWarning,
            stacklevel=4,
        )
