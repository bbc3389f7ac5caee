"""One row's whole working, with the probability tables that it reads from."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayesnb.explain.explanation import Explanation
from bayesnb.explain.tables import Tables, fitted_tables
from bayesnb.families.conjugate import ConjugateFamily
from bayesnb.model.date_names import date_names
from bayesnb.model.fitted import Fitted
from bayesnb.model.stack import mixture_of
from bayesnb.printing.report import Report, Section

#: Lines of the working that are written out.
_TERMS = 40

#: Of a table with more levels or bins, only the row's own is printed.
_LEVELS = 12


@dataclass(frozen=True, eq=False, repr=False)
class Homework(Report):
    """`explanation` is of one row. `first` is the same, or for a stack, its first member's."""

    explanation: Explanation
    first: Explanation
    title: str

    @property
    def _model(self) -> Fitted:
        return mixture_of(self.first.fitted).members[0]

    @property
    def has_working(self) -> bool:
        return self._model.is_generative

    @cached_property
    def tables(self) -> Tables:
        """Of a vocabulary, only the row's own words."""
        model, used = self._model, set(self.first.evidence().index)
        blocks = tuple(b for b in model.blocks if isinstance(b.family, ConjugateFamily))
        tables = fitted_tables(replace(model, blocks=blocks))
        for part in (each for block in blocks if block.layout.words for each in block.by_column()):
            tables[part.key] = tables[part.key].loc[:, [name in used for name in part.layout.names]]
        return tables

    def _own_levels(self) -> dict[Hashable, list[int]]:
        """For each long table, the position of the row's level or bin, unless it has none."""
        model, found = self._model, {}
        views = model.views(model.plan.align(self.first.X))
        for block, view in zip(model.blocks, views, strict=True):
            if isinstance(block.family, ConjugateFamily) and block.layout.has_levels:
                codes = block.family.observed(view, block.statistics)[0]
                for part, code in zip(block.by_column(), codes, strict=True):
                    if len(part.layout) > _LEVELS:
                        found[part.key] = [] if np.isnan(code) else [int(code)]
        dated = date_names(model)
        return {dated.get(key, key): positions for key, positions in found.items()}

    def _sections(self) -> list[Section]:
        model, is_stack = self._model, self.first is not self.explanation
        sections = self.explanation.sections_of(0, self.title, _TERMS)
        notes = self.first.notes()
        if is_stack:
            title = "The working of the stack's first member, whose tables follow"
            sections.append(self.first.working_section(0, title, _TERMS))
        if self.has_working and model.settings.method == "posterior":
            notes.append(
                "The tables hold posterior means, and the working averages over the posterior. "
                "For the figures of a course, fit with --textbook."
            )
        if own := self._own_levels():
            notes.append("Of a long table, only the row's own part is shown. --json has it all.")
        return [*sections, *self.tables.sections(own), Section.of_notes(notes)]
