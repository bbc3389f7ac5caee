"""Changes that one fitted model can take and does not have yet, in Python and as flags."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from bayesnb.analysis.findings import Remedy, some
from bayesnb.analysis.spelling import UnspeakableError, flag, spell
from bayesnb.arrays import Names
from bayesnb.blocks.block import Block
from bayesnb.data.errors import show
from bayesnb.families.base import Family
from bayesnb.families.conjugate import ConjugateFamily
from bayesnb.families.gaussian import Gaussian
from bayesnb.families.nonparametric import Nonparametric
from bayesnb.model.declarations import by_column
from bayesnb.model.edges import MOST_STRATA
from bayesnb.model.fitted import Fitted
from bayesnb.model.parents import ancestors


@dataclass(frozen=True, eq=False)
class Adviser:
    """It knows the fit, the `features` that the user declared, and the `preset`'s name, if any."""

    fitted: Fitted
    features: Any
    preset: str | None
    learns_calibration: bool

    # Families.

    @cached_property
    def _declared(self) -> dict[Hashable, Any]:
        return by_column(self.fitted.plan.names, self.features)

    def family_of(self, column: Hashable) -> Family[Any]:
        """The column's family as the user would declare it, without what it has learned."""
        if isinstance(declared := self._declared.get(column), Family):
            return declared
        return self.fitted.plan.families[column].unfrozen()

    def adjust(self, sentence: str, columns: Names, **options: Any) -> Remedy:
        """Other options for the present family of some columns."""
        family = self.family_of(columns[0]).with_options(**options)
        try:
            return self._declare(sentence, columns, family)
        except UnspeakableError:
            changes = ", ".join(f"{name}={spell(value)}" for name, value in options.items())
            python = f"model.features_[{self._key(columns)!r}].with_options({changes})"
            return self._in_features(sentence, columns, python, None)

    def replace_family(self, sentence: str, columns: Names, family: Family[Any]) -> Remedy:
        """Another family, under which the gaps count as they do now."""
        family = replace(family, missing=self.family_of(columns[0]).missing)
        return self._declare(sentence + self._caveat(columns), columns, family)

    def any_shape(self, column: Hashable) -> Remedy:
        sentence = f"Give {show(column)} a family that takes any shape"
        return self.replace_family(sentence, (column,), Nonparametric())

    def learned_prior(self, columns: Names) -> Remedy | None:
        """The default prior in place of a given one, if there is a given one."""
        if columns[0] in self.fitted.plan.gap_sources:
            return None
        options = self.family_of(columns[0]).options()
        given = {name: None for name in ("prior", "alpha") if options.get(name) is not None}
        sentence = f"Let the prior of {some(columns)} be learned from the rows"
        return self.adjust(sentence, columns, **given) if given else None

    def without(self, column: Hashable) -> Remedy:
        """Leaving out a column, or the derived one that marks its gaps."""
        if (source := self.fitted.plan.gap_sources.get(column)) is not None:
            return self.adjust(f"Skip the gaps of {show(source)}", (source,), missing="ignore")
        if column in self.fitted.plan.parents:
            return Remedy(f"Leave out {show(column)}, and take it out of parents")
        sentence = f"Leave out {show(column)}{self._caveat((column,))}"
        if self._key(together := self.fitted.locate(column)[0].columns) == tuple(together):
            python = f"'drop', with {column!r} taken out of its tuple in features"
            return Remedy(sentence, f"{column!r}: {python}", flag("drop", str(column)))
        return self._in_features(sentence, (column,), "'drop'", flag("drop", str(column)))

    def _caveat(self, columns: Names) -> str:
        block = self.fitted.locate(columns[0])[0]
        if isinstance(block.family, ConjugateFamily) or len(block.columns) == len(columns):
            return ""
        return f", if the function of {block.family!r} can do without it"

    def _key(self, columns: Names) -> Hashable:
        """Where `features_` has the first of the columns."""
        return columns[0] if columns[0] in self.fitted.features else tuple(columns)

    def _declare(self, sentence: str, columns: Names, family: Family[Any]) -> Remedy:
        python, bare = spell(family), spell(family, bare=True).removesuffix("()")
        if len(columns) > 1 and len(columns) == len(self.fitted.plan.names):
            sentence += ", in place of the present declaration"
            return self._as_features(sentence, python, flag("family", bare))
        flags = flag("family", f"{','.join(map(str, columns))}={bare}")
        return self._in_features(sentence, columns, python, flags)

    def _in_features(self, sentence: str, columns: Names, choice: str, flags: str | None) -> Remedy:
        if len(columns) == 1 or self._key(columns) == tuple(columns):
            python = f"{{{self._key(columns)!r}: {choice}}}"
        else:
            python = f"dict.fromkeys({list(columns)!r}, {choice})"
        if self.features is not None:  # the other columns keep their families
            python = f"model.features_ | {python}"
        return self._as_features(sentence, python, flags)

    def _as_features(self, sentence: str, features: str, flags: str | None) -> Remedy:
        if self.preset is None:
            return Remedy(sentence, f"features={features}", flags)
        sentence += f", with NaiveBayes in place of {self.preset}"
        return Remedy(sentence, f"NaiveBayes({features})", flags)

    # Dependence.

    def joined(self, first: Hashable, second: Hashable) -> Remedy | None:
        """A declaration that models the dependence of two columns, if there is one."""
        plan, pair = self.fitted.plan, (first, second)
        if any(name in plan.gap_sources for name in pair):
            return None
        parents = plan.parents
        # A joint family would lose a stated prior or informative gaps, which a child keeps.
        if all(plan.families[name] == Gaussian() and name not in parents for name in pair):
            return self._as_multivariate(pair)
        # Levels make better strata than ranges of numbers do.
        orders = sorted([pair, pair[::-1]], key=lambda p: plan.families[p[0]].reads != "levels")
        for parent, child in orders:
            is_free = child not in parents and child not in ancestors(parent, parents)
            if is_free and plan.families[child].can_have_parent and self._has_few_strata(parent):
                return self._with_parent(child, parent)
        return None

    def _has_few_strata(self, column: Hashable) -> bool:
        levels = self.fitted.block_of(column).layout.levels
        return levels is None or len(levels) <= MOST_STRATA

    def _as_multivariate(self, pair: Names) -> Remedy:
        sentence = f"Let {show(pair[0])} and {show(pair[1])} vary together"
        if self.preset is None and any(name in self._declared for name in pair):
            sentence += ", in place of what is declared for each"
        python = f"{{{pair!r}: MultivariateGaussian()}}"
        if self.features is not None:  # the other columns keep their families
            python = f"{{k: f for k, f in model.features_.items() if k not in {pair!r}}} | {python}"
        flags = flag("family", f"{pair[0]},{pair[1]}=MultivariateGaussian")
        return self._as_features(sentence, python, flags)

    def _with_parent(self, child: Hashable, parent: Hashable) -> Remedy:
        sentence = f"Let {show(child)} depend on {show(parent)}"
        earlier = "model.parents_ | " if self.fitted.plan.edges else ""
        python = f"parents={earlier}{ {child: parent}!r}"
        if self.preset is not None:
            sentence += f", with NaiveBayes in place of {self.preset}"
            python = f"NaiveBayes(model.features_, {python})"
        return Remedy(sentence, python, flag("parent", f"{child}={parent}"))

    # Cells.

    def mark_missing(self, column: Hashable, value: str, everywhere: bool) -> Remedy:
        """The flag marks the value in every column, so it serves only if that does no harm."""
        frame = "X" if self.fitted.plan.named else "pd.DataFrame(X)"
        return Remedy(
            f"Mark {value} in {show(column)} as missing",
            f"X = {frame}.replace({{{column!r}: {{{value}: np.nan}}}})",
            flag("missing", value) if everywhere else None,
        )

    # Settings.

    def calibration(self, sentence: str) -> Remedy | None:
        """Learned if the model can, else fixed. None if it is calibrated already."""
        if self.learns_calibration or self.fitted.is_tempered:
            return None
        try:
            self.fitted.require_exact("Calibration")
            for block in self.fitted.blocks:
                _ = block.leave_one_out  # a family may have none
        except ValueError:
            return Remedy(f"{sentence}, at a fixed power", "calibrate=0.5", "--calibrate 0.5")
        return Remedy(sentence, "calibrate=True", "--calibrate")

    def longer_run(self, block: Block, draws: int) -> Remedy:
        tune = self._sampler.get("tune", 1000)
        options = {"draws": max(4000, 2 * draws), "tune": max(2000, 2 * tune)}
        return self._sample_with(f"Sample {block.title} for longer", options)

    def smaller_steps(self, block: Block) -> Remedy:
        nested = self._sampler.get("nuts", {}).get("target_accept", 0)
        for target in 0.99, 0.999:
            if max(self._sampler.get("target_accept", 0), nested) < target:
                sentence = f"Sample {block.title} in smaller steps"
                return self._sample_with(sentence, {"target_accept": target})
        return Remedy(f"Smaller steps will not help {block.title}: tighten its priors")

    @property
    def _sampler(self) -> dict[str, Any]:
        return dict(self.fitted.settings.sampler or {})

    def _sample_with(self, sentence: str, options: dict[str, Any]) -> Remedy:
        # A later flag overrides single options, but the parameter is replaced whole.
        pairs = ",".join(f"{name}={value}" for name, value in options.items())
        return Remedy(sentence, f"sampler={self._sampler | options!r}", flag("sampler", pairs))
