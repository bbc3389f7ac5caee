"""What to worry about in a fit. The checks of the sampler and of the prior are here."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bayesnb.analysis.dependence import MOST_COLUMNS, dependent_pairs
from bayesnb.analysis.findings import Diagnosis, Finding, Remedy, some
from bayesnb.analysis.gaps import telling_gaps
from bayesnb.analysis.misfit import CheckedCells, misfits
from bayesnb.analysis.remedies import Adviser
from bayesnb.analysis.selection import select
from bayesnb.analysis.sentinels import find_sentinels, sentinel_findings
from bayesnb.arrays import Bools, Floats, Ints
from bayesnb.blocks.block import Block
from bayesnb.blocks.posterior import ConjugatePosterior, Posterior
from bayesnb.data.errors import show
from bayesnb.data.table import Table
from bayesnb.families.base import Family
from bayesnb.families.conjugate import ConjugateFamily, as_conjugate
from bayesnb.model.fitted import Fitted

#: More rows would only find departures too small to matter.
MOST_ROWS = 3000

_LARGEST_RHAT, _SMALLEST_ESS = 1.02, 400
_FEW_OBSERVATIONS = 5


def diagnose(adviser: Adviser, table: Table, labels: Ints, rng: np.random.Generator) -> Diagnosis:
    fitted, whole = adviser.fitted, table
    fitted.require_generative("diagnose")
    notes, of_columns = [], replace(adviser, fitted=fitted.naive)
    sentinels = find_sentinels(of_columns, table, labels)
    gaps = list(telling_gaps(adviser, table, labels))
    if len(table) > MOST_ROWS:
        notes.append(f"Zeros, fit and dependence were checked on {MOST_ROWS:,} random rows.")
        rows = np.sort(rng.choice(len(table), MOST_ROWS, replace=False))
        table, labels = table.rows(rows), labels[rows]
    samples = _cells_of(fitted.naive, table, labels)
    unchecked = (block.title for block in fitted.blocks if block.layout.is_derived)
    notes += [f"The fit of {title} was not checked." for title in unchecked]
    for sample in samples:
        if len(sample.cells) < len(sample.selection.cells):
            title = sample.selection.block.title
            notes.append(
                f"Of {title}, the {len(sample.cells)} most frequent features were checked."
            )
    if sum(len(s.cells) for s in samples if s.selection.posterior.separable) > MOST_COLUMNS:
        notes.append(
            f"Dependence was checked among the {MOST_COLUMNS} columns that vary most often."
        )
    # A learned prior is meant to decide in a small stratum, so a child's is judged on all the rows.
    with_priors = [b for b in fitted.naive.blocks if b.method != "mle" and _is_learned(b.family)]
    with_priors += [b for b in fitted.blocks if b.method != "mle" and not _is_learned(b.family)]
    with_priors.sort(key=lambda block: fitted.positions[block.columns[0]])
    of_blocks = [
        *(found for block in fitted.blocks for found in _computation(block, adviser)),
        *(found for block in with_priors for found in _prior(block, adviser, rng)),
    ]
    # A sentinel explains its column's misfit, except that a far 0 may be one of many real zeros.
    explained = {each.column for each in sentinels if each.does_harm and each.value != 0}
    by_stratum = _cells_of(fitted, table, labels) if fitted.conditionals else samples
    shapes = list(misfits(by_stratum, adviser, whole, explained, rng))
    zeros = [found for found in shapes if found.check == "zeros"]
    spiked = {found.subject for found in zeros}
    sentinels = [each for each in sentinels if str(each.column) not in spiked]
    lone = list(sentinel_findings(sentinels, of_columns, whole))
    named = {found.subject for found in [*lone, *zeros]}
    others = [found for found in shapes if found.subject not in named]
    pairs = dependent_pairs(samples, adviser, table)
    return Diagnosis((*of_blocks, *lone, *zeros, *gaps, *others, *pairs), tuple(notes))


def _cells_of(fitted: Fitted, table: Table, labels: Ints) -> list[CheckedCells]:
    pairs = zip(select(fitted, "diagnose"), fitted.views(table), strict=True)
    return [CheckedCells.of(s, view, labels) for s, view in pairs if not s.layout.is_derived]


def _is_learned(family: Family[Any]) -> bool:
    return isinstance(family, ConjugateFamily) and family.prior is family.pseudo_count is None


def _computation(block: Block, adviser: Adviser) -> Iterator[Finding]:
    title = block.title
    if block.method == "map":
        sentence = f"Predict from the posterior of {title}, which needs no mode"
        remedy = Remedy(sentence, "method='posterior'", "--method posterior")
        if (conjugate := _conjugate_form(block)) and conjugate.lacks_mode:
            finding = f"In {title}, a concentration plus its count is below 1, so MAP is cut to 0."
            yield Finding("mode", title, np.nan, finding, (remedy,))
        elif scale := block.posterior.collapsing_scale():
            finding = (
                f"In {title}, the density has no bound as {scale} nears 0: this mode is local."
            )
            yield Finding("mode", title, np.nan, finding, (remedy,))
    if block.method in ("mle", "map") or (chains := block.posterior.chains()) is None:
        return
    longer = adviser.longer_run(block, chains.shape[1])
    if (rhat := chains.largest_rhat()).value > _LARGEST_RHAT:
        finding = f"R-hat is {rhat.value:.2f} for {rhat.variable} in {title}. It should be near 1."
        tighter = Remedy("Tighten its priors, since the posterior may have several modes")
        yield Finding("rhat", title, rhat.value, finding, (longer, tighter))
    if (ess := chains.smallest_ess()).value < _SMALLEST_ESS:
        finding = (
            f"The draws of {ess.variable} in {title} are worth {ess.value:.0f} independent ones. "
            f"Intervals need {_SMALLEST_ESS}."
        )
        yield Finding("ess", title, ess.value, finding, (longer,))
    if count := chains.divergences:
        finding = (
            f"{count:,} of {np.prod(chains.shape):,} transitions diverged in {title}, so the draws "
            "may miss part of the posterior."
        )
        yield Finding("divergences", title, count, finding, (adviser.smaller_steps(block),))


def _conjugate_form(block: Block) -> ConjugatePosterior | None:
    """The posterior in closed form if the prior is conjugate, whichever engine fitted it."""
    if (prior := block.posterior.conjugate_prior) is None:
        return None
    family = as_conjugate(block.family, "diagnose", block.title)
    return block.posterior.exact or ConjugatePosterior(family, block.statistics, prior)


class _PriorInfluence(NamedTuple):
    """Where the prior `decides` a parameter, by what `sizes`, and a sentence to format with one."""

    parameter: str
    decides: Bools
    sizes: Floats
    sentence: str


def _conflict(name: str, mean: Floats, sd: Floats, mle: Floats) -> _PriorInfluence:
    shift = abs(mean - mle) / sd
    sentence = "the prior holds it {:.0f} standard deviations from the data"
    return _PriorInfluence(name, shift > 4, shift, sentence)


def _by_strength(conjugate: ConjugatePosterior) -> Iterator[_PriorInfluence]:
    """A conjugate prior is worth so many observations, which compare with the data's."""
    family, shape = conjugate.family, conjugate.statistics.shape
    prior, posterior = conjugate.prior.broadcast(shape), conjugate.distribution.broadcast(shape)
    # A learned prior is strong where the classes are alike, and that is the data's own verdict.
    learned = _is_learned(family)
    each = zip(
        prior.strengths(),
        posterior.strengths(),
        posterior.mean(),
        posterior.marginals(),
        strict=True,
    )
    mle = family.mle(conjugate.statistics)
    for name, (before, after, mean, marginal) in zip(family.parameters, each, strict=True):
        share = np.broadcast_to(np.maximum(before, 0) / after, mean.shape)
        decided = (share > 0.5) & (after - before < (_FEW_OBSERVATIONS if learned else np.inf))
        yield _PriorInfluence(name, decided, share, "the prior has {:.0%} of the weight")
        if not learned:
            yield _conflict(name, mean, marginal.std(), mle[name])


def _by_draws(posterior: Posterior, rng: np.random.Generator) -> Iterator[_PriorInfluence]:
    """Any other prior decides where the posterior is hardly narrower, or is far from the MLE."""
    if (chains := posterior.chains()) is None:
        return
    family, before = posterior.family, posterior.draw_prior(500, rng)
    mle = family.mle(posterior.statistics) if isinstance(family, ConjugateFamily) else None
    for name, after in posterior.parameters(chains.pooled()).items():
        if before is not None:
            kept = _interval_width(after) / _interval_width(before[name])
            sentence = "its posterior is {:.0%} as wide as its prior"
            yield _PriorInfluence(name, kept > 0.7, kept, sentence)
        if mle is not None:
            yield _conflict(name, after.mean(axis=0), after.std(axis=0), mle[name])


def _interval_width(draws: Floats) -> Floats:
    return np.asarray(np.ptp(np.quantile(draws, [0.05, 0.95], axis=0), axis=0))


def _prior_remedy(block: Block, subject: Hashable, place: str, adviser: Adviser) -> Remedy:
    if not isinstance(block.family, ConjugateFamily):
        return Remedy(f"Widen the prior of {place} in the function of {block.family!r}")
    columns = block.columns if subject == block.title else (subject,)
    columns = tuple(dict.fromkeys(map(adviser.fitted.source_of, columns)))
    return adviser.learned_prior(columns) or Remedy(
        f"Add rows with values for {place}: its prior is already learned from the data"
    )


def _prior(block: Block, adviser: Adviser, rng: np.random.Generator) -> Iterator[Finding]:
    with np.errstate(all="ignore"):
        conjugate = _conjugate_form(block)
        influences = list(_by_strength(conjugate) if conjugate else _by_draws(block.posterior, rng))
    reported = set()
    for name, decides, sizes, sentence in influences:
        if not decides.any():
            continue
        places: dict[Hashable, tuple[Bools, Floats]] = {block.title: (decides, sizes)}
        by_class = block.posterior.dims[name] == ("label", "feature")
        if by_class and block.posterior.separable:
            owners = block.layout.owners
            places = {
                block.columns[j]: (decides[:, owners == j], sizes[:, owners == j])
                for j in np.unique(owners[decides.any(axis=0)]).tolist()
            }
        for subject, (where, values) in places.items():
            if (subject, name) not in reported:
                reported.add((subject, name))
                worst = float(np.max(values, where=where, initial=0))
                place = subject if subject == block.title else f"column {show(subject)}"
                if by_class:
                    labels = adviser.fitted.classes[where.any(axis=1)].tolist()
                    place += f" in {'class' if len(labels) == 1 else 'classes'} {some(labels)}"
                finding = f"For {name} of {place}, {sentence.format(worst)}."
                remedy = _prior_remedy(block, subject, place, adviser)
                yield Finding("prior", str(subject), worst, finding, (remedy,))
