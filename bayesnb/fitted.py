"""The immutable fitted model, and the pure function that makes one from a summary."""

import warnings
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, TypeVar

import numpy as np

from bayesnb.arrays import Array, Floats, Ints, Names
from bayesnb.blocks import Block, ExactBlock
from bayesnb.class_prior import ClassPrior
from bayesnb.data.table import Table
from bayesnb.families import stated
from bayesnb.families.base import NO_VALUES, ConjugateFamily, Family, Method
from bayesnb.families.contrasts import settle
from bayesnb.families.statistics import Statistics
from bayesnb.kernels.normalise import close_calls, fill_rows, normalise
from bayesnb.kernels.threads import CHUNK_CELLS, chunks, in_threads
from bayesnb.plan import LeftOut, Plan
from bayesnb.priors import ByColumn, Dirichlet, FittedPriors
from bayesnb.summary import Summary

R = TypeVar("R")

Repeats = Literal["auto", "counts", "copies"]


@dataclass(frozen=True)
class Settings:
    """How a summary becomes a model. `temperature` is a fixed exponent on the likelihood."""

    method: Method = "posterior"
    class_prior: Any = None
    engine: Literal["auto", "exact", "pymc"] = "auto"
    sampler: Mapping[str, Any] | None = None
    temperature: float = 1.0
    n_threads: int | None = None
    seed: int | None = None
    repeats: Repeats = "auto"


@dataclass(frozen=True, eq=False)
class HeldOut:
    """What calibration keeps for prediction sets: for each training row that it scored out of
    fold, its label, weight and score, and how many observations it `counts` as."""

    labels: Ints
    weights: Floats
    scores: Floats
    counts: Floats


@dataclass(frozen=True, eq=False)
class Fitted:
    summary: Summary
    settings: Settings
    class_prior: ClassPrior
    blocks: tuple[Block, ...]
    left_out: dict[Hashable, LeftOut]
    held_out: HeldOut | None = None

    @property
    def plan(self) -> Plan:
        return self.summary.plan

    @property
    def classes(self) -> Array:
        return self.summary.classes

    @cached_property
    def log_prior(self) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.class_prior.probabilities())

    @cached_property
    def features(self) -> ByColumn:
        """The family of each column, or why it has none."""
        found: dict[Hashable, Any] = dict(self.left_out)
        for block in self.blocks:
            found |= dict.fromkeys(block.columns, block.family)
        features = ByColumn((name, found[name]) for name in self.plan.names)
        joint = [b for b in self.blocks if b.family.joint and len(b.columns) > 1]
        for block in joint if len(joint) > 1 else ():  # only tuples can keep these apart
            for name in block.columns:
                del features[name]
            features[tuple(block.columns)] = block.family
        return features

    @cached_property
    def priors(self) -> FittedPriors:
        """The prior of each column as used."""
        priors, position = FittedPriors(), {name: j for j, name in enumerate(self.plan.names)}
        parts = (part for block in self.blocks for part in block.parts())
        for part in sorted(parts, key=lambda part: position[part.columns[0]]):
            key = part.columns[0] if len(part.columns) == 1 else tuple(part.columns)
            priors[key] = part.stated_prior(self.classes)
        given = self.settings.class_prior
        priors.class_prior = Dirichlet(1) if given is None else given
        return priors

    @property
    def exponents(self) -> ByColumn:
        """The power of each used column's likelihood."""
        found: dict[Hashable, float] = {}
        for block in self.blocks:
            powers = np.broadcast_to(block.exponents, len(block.columns))
            found.update(zip(block.columns, powers.tolist(), strict=True))
        return ByColumn((name, found[name]) for name in self.plan.names if name in found)

    @property
    def blank_columns(self) -> Names:
        """The columns that have had no value so far."""
        return tuple(name for name, why in self.left_out.items() if why.endswith(NO_VALUES))

    def with_class_prior(self, stated: Any) -> "Fitted":
        method, counts = self.settings.method, self.summary.class_counts
        class_prior = ClassPrior.read(stated, self.classes, counts, method)
        settings = replace(self.settings, class_prior=stated)
        return replace(self, settings=settings, class_prior=class_prior, held_out=None)

    def require_generative(self, what: str) -> None:
        for block in self.blocks:
            if not block.family.generative:
                raise ValueError(
                    f"{what} needs a generative model, and {type(block.family).__name__} is none: "
                    "its scores are no likelihood of the data. Use Multinomial instead."
                )

    def learned_summary(self, what: str) -> Summary:
        """The summary, provided that fitting it again would lose nothing."""
        if not all(block.learns for block in self.blocks):
            raise ValueError(
                f"The tables of this model are taken as known, so {what} does not apply. Say how "
                "many observations they are worth, as in from_tables(..., strength=20)."
            )
        return self.summary

    def exact_blocks(self, what: str) -> list[ExactBlock]:
        """The blocks, provided that all are in closed form."""
        self.learned_summary(what)
        for block in self.blocks:
            if not isinstance(block, ExactBlock):
                raise ValueError(
                    f"{what} needs closed forms, but {block.title} was fitted by PyMC. Use "
                    'conjugate priors with engine="auto".'
                )
        return [block for block in self.blocks if isinstance(block, ExactBlock)]

    def views(self, table: Table, blocks: Sequence[Block] | None = None) -> list[Table]:
        """Each block's columns of an aligned table."""
        blocks = self.blocks if blocks is None else blocks
        return [self.plan.view(table, block.columns, self.settings.n_threads) for block in blocks]

    def in_chunks(
        self, table: Table, work: Callable[[slice, list[Table]], R], extra_width: float = 0
    ) -> list[R]:
        """`work(rows, each block's view of them)` for chunks of rows, on the threads.

        `extra_width` is how many numbers `work` holds for each row besides its scores.
        """
        views = self.views(table)
        if len(table) == 1:
            return [work(slice(0, 1), views)]
        width = sum(block.width(view) for block, view in zip(self.blocks, views, strict=True))
        width += len(self.classes) + extra_width
        # A job of a few chunks is cut finer, so that the threads finish together.
        cells = min(CHUNK_CELLS, max(CHUNK_CELLS / 4, len(table) * width / 8))
        parts = chunks(len(table), width, cells)
        return list(
            in_threads(
                lambda rows: work(rows, [view.rows(rows) for view in views]),
                parts,
                self.settings.n_threads,
            )
        )

    def _score(self, views: list[Table], out: Floats) -> None:
        fill_rows(self.log_prior, out)
        for block, view in zip(self.blocks, views, strict=True):
            block.score(view, out)

    def _score_relative(self, views: list[Table], out: Floats) -> None:
        """As `_score`, up to a constant in each row, which keeps huge scores' differences exact."""
        self._score(views, out)
        if len(rows := close_calls(out)):
            scorers = [b.fit.score if isinstance(b, ExactBlock) else b.score for b in self.blocks]
            settle(out, rows, self.log_prior, scorers, views)

    def _room_for(self, table: Table) -> Floats:
        try:
            return np.empty((len(table), len(self.classes)))
        except MemoryError:
            raise MemoryError(
                f"The scores of {len(table):,} rows in {len(self.classes):,} classes do not fit in "
                "memory. Pass fewer rows a call, or use predict, which keeps one label a row."
            ) from None

    def joint_log_proba(self, table: Table) -> Floats:
        out = self._room_for(table)
        self.in_chunks(table, lambda rows, views: self._score(views, out[rows]))
        return out

    def proba(self, table: Table, as_log: bool = False) -> Floats:
        proba, n_impossible = self.proba_and_impossible(table, as_log)
        warn_impossible(n_impossible)
        return proba

    def proba_and_impossible(self, table: Table, as_log: bool) -> tuple[Floats, int]:
        """The probabilities, and how many rows got the class prior for being impossible in all."""
        out = self._room_for(table)

        def work(rows: slice, views: list[Table]) -> int:
            self._score_relative(views, out[rows])
            return normalise(out[rows], self.log_prior, as_log)

        return out, sum(self.in_chunks(table, work))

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

        warn_impossible(sum(self.in_chunks(table, work)))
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


def fit(summary: Summary, settings: Settings) -> Fitted:
    """Apply priors and a method to the statistics. No row is read."""
    class_prior = ClassPrior.read(
        settings.class_prior, summary.classes, summary.class_counts, settings.method
    )
    blocks, left_out = [], dict(summary.plan.left_out)
    for group, statistics in zip(summary.plan.groups, summary.statistics, strict=True):
        family, columns = group.family, group.columns
        statistics = family.usable(statistics)
        if reasons := family.left_out(statistics, columns, settings.method):
            left_out |= {columns[j]: LeftOut.because(reason) for j, reason in reasons.items()}
            kept = [j for j in range(len(columns)) if j not in reasons]
            if not kept:
                continue
            statistics, columns = statistics.take(np.array(kept)), tuple(columns[j] for j in kept)
        block = _fit_block(family, statistics, columns, summary.classes, settings)
        if settings.temperature != 1:
            block = block.tempered(np.array([settings.temperature]))
        blocks.append(block)
    return Fitted(summary, settings, class_prior, tuple(blocks), left_out)


def _fit_block(
    family: Family[Any], statistics: Statistics, columns: Names, classes: Array, settings: Settings
) -> Block:
    if (
        isinstance(family, ConjugateFamily)
        and stated.has_closed_form(family, columns)
        and settings.engine != "pymc"
    ):
        return ExactBlock.build(family, statistics, columns, classes, settings.method)
    if settings.engine == "exact":
        raise ValueError(
            f'{family!r} has no closed form, so engine="exact" cannot fit it. Use engine="auto", '
            "or a conjugate prior."
        )
    from bayesnb.inference import fit_block  # PyMC takes seconds to import

    return fit_block(
        family, statistics, columns, classes, settings.method, settings.sampler, settings.seed
    )
