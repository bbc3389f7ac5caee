"""The default members: the naive model, and one for each way in which it may be wrong."""

import math
from collections.abc import Hashable, Iterator
from typing import Any

from bayesnb.data.examples import Examples
from bayesnb.families.base import Family
from bayesnb.families.normal_scores import NormalScores
from bayesnb.families.score_maps import MOST_LEVELS
from bayesnb.families.text import Text
from bayesnb.model.by_type import Chosen
from bayesnb.model.choosing import families_that_fit
from bayesnb.model.declarations import members_of, read_features
from bayesnb.model.fitted import Settings
from bayesnb.model.fitting import fit
from bayesnb.model.plan import Plan, make_plan
from bayesnb.model.profile import Profile
from bayesnb.model.stack import Stack
from bayesnb.model.training import summarise
from bayesnb.stacking.texts import bounded_text, variants_for
from bayesnb.stacking.weighing import weigh
from bayesnb.structure import by_information, calibrated_naive, with_helpful_edges
from bayesnb.uncertainty.held_out import HeldOut
from bayesnb.uncertainty.terms import KnownTerms

NAIVE, PARENTS = "naive", "parents"
SHARED, POOLED, PAIRS = "shared covariance", "class covariances", "pairs of levels"

#: The most entries of a joint Gaussian, and the most numbers in the covariances of all classes.
#: A covariance for each class costs more, since every row is scored under each.
_MOST_ENTRIES, _MOST_COVARIANCES = 256, {SHARED: 2**22, POOLED: 2**18, PAIRS: 2**16}


def default_stack(
    examples: Examples, features: Any, settings: Settings, profile: Profile | None = None
) -> Stack:
    profile = profile or Profile.of(examples, features, settings.n_threads, True, parents="learn")
    known: KnownTerms = {}
    text = bounded_text(len(examples.classes))

    def choose(profile: Profile) -> dict[Any, Chosen]:
        chosen = families_that_fit(profile).items()
        return {key: c._replace(choice=text) if c.choice == Text() else c for key, c in chosen}

    plan = make_plan(profile, features, choose)
    naive = calibrated_naive(plan, examples, settings, "StackedNB", known)
    members, chooser = {NAIVE: naive}, _Chooser(naive, profile)
    for name, plan in chooser.plans() if len(examples.classes) > 1 else ():
        training = summarise(plan, examples, settings.n_threads, naive.fitted.training)
        members[name] = HeldOut.calibrated(fit(training, settings), naive.sample, known=known)
    return weigh(members, chooser.notes)


class _Chooser:
    """Makes the other members' plans, and `notes` of what they could not afford."""

    def __init__(self, naive: HeldOut, profile: Profile) -> None:
        self.naive, self.profile, self.notes = naive, profile, list[str]()
        self.plan, self.sample = naive.fitted.plan, naive.sample.examples

    def plans(self) -> Iterator[tuple[str, Plan]]:
        ranked = by_information(self.naive.fitted)
        if (plan := with_helpful_edges(self.naive, self.profile, ranked)).edges:
            yield PARENTS, plan
        levels = {name for name in ranked if self.plan.families[name].reads != "numbers"}
        if family := self._joint(SHARED, ranked, levels):
            yield SHARED, self._with({family.columns: family})
        if family := self._joint(POOLED, [n for n in ranked if n not in levels], set()):
            yield POOLED, self._with({family.columns: family})
        if levels and (family := self._joint(PAIRS, ranked, levels)):
            yield PAIRS, self._with({family.columns: family})
        for name, families in self._text_variants().items():
            yield name, self._with(families)

    def _joint(
        self, name: str, ranked: list[Hashable], levels: set[Hashable]
    ) -> NormalScores | None:
        """One Gaussian over as many of the first columns as it can afford."""
        room = min(_MOST_ENTRIES, math.isqrt(_MOST_COVARIANCES[name] // len(self.sample.classes)))
        widths = {n: self.profile.columns[n].distinct if n in levels else 1 for n in ranked}
        wanted = {n: 1 if w == 2 else int(w) for n, w in widths.items() if w <= MOST_LEVELS}
        columns = list(wanted)
        if sum(wanted.values()) > room:
            # The luckiest of many columns would fool leave-one-out, which cannot undo their choice.
            first = by_information(self.naive.fitted, only_beyond_chance=True)
            columns = [n for n in first if n in wanted and (room := room - wanted[n]) >= 0]
            self.notes.append(
                f'"{name}" joins {len(columns):,} of {len(wanted):,} columns, the clearly '
                "informative ones first, and takes the others as independent."
            )
        if len(columns) < 2:
            return None
        columns.sort(key=self.plan.positions.__getitem__)
        table = self.plan.view(self.sample.table, tuple(columns), 1)
        covariance = "shared" if name == SHARED else "pooled"
        family = NormalScores.learn(table, self.sample.weights, levels, covariance, name == SHARED)
        return family if len(family.columns) > 1 else None

    def _text_variants(self) -> dict[str, dict[Any, Family[Any]]]:
        """By the name of a variant, the family that it gives to each undeclared text column."""
        variants: dict[str, dict[Any, Family[Any]]] = {}
        for block in self.naive.fitted.blocks:
            column = block.columns[0]
            if block.family.reads == "text" and column in self.profile.undeclared:
                texts = self.sample.table.select([column]).column(0)
                for name, family in variants_for(texts, len(self.sample.classes)).items():
                    variants.setdefault(name, {})[column] = family
        return variants

    def _with(self, families: dict[Any, Family[Any]]) -> Plan:
        """The naive plan, with other families for some columns or tuples of them."""
        names = self.plan.names
        taken = {column for key in families for column in members_of(key, names)}
        declared = read_features(names, self.naive.fitted.features)
        kept = {key: choice for key, choice in declared.items() if key not in taken}
        return make_plan(self.profile, kept | families, lambda profile: {})
