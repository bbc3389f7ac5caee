"""What to worry about in a fit. The checks of the sampler and of the prior are here."""

from collections.abc import Hashable, Iterator

import numpy as np

from bayesnb.arrays import Bools, Floats, Ints
from bayesnb.bayesian.dependence import MOST_COLUMNS, dependent_pairs
from bayesnb.bayesian.findings import Diagnosis, Finding, some
from bayesnb.bayesian.misfit import Sample, misfits
from bayesnb.bayesian.views import View, views_of
from bayesnb.blocks import ExactBlock
from bayesnb.data.errors import show
from bayesnb.data.table import Table
from bayesnb.families.base import UNTEMPERED, ConjugateFamily, Fit, Method
from bayesnb.fitted import Fitted
from bayesnb.inference import SampledBlock

#: More rows would only find departures too small to matter.
MOST_ROWS = 3000

_LARGEST_RHAT, _SMALLEST_ESS = 1.02, 400
_FEW_OBSERVATIONS = 5


def diagnose(fitted: Fitted, table: Table, labels: Ints, rng: np.random.Generator) -> Diagnosis:
    views, method, notes = views_of(fitted, "diagnose"), fitted.settings.method, []
    if len(table) > MOST_ROWS:
        notes.append(f"Fit and dependence were checked on {MOST_ROWS:,} random rows.")
        rows = np.sort(rng.choice(len(table), MOST_ROWS, replace=False))
        table, labels = table.rows(rows), labels[rows]
    samples = [Sample.of(*pair, labels) for pair in zip(views, fitted.views(table), strict=True)]
    for sample in samples:
        if len(sample.cells) < len(sample.view.cells):
            title = sample.view.block.title
            notes.append(
                f"Of {title}, the {len(sample.cells)} most frequent features were checked."
            )
    if sum(len(s.cells) for s in samples if s.view.process.separable) > MOST_COLUMNS:
        notes.append(
            f"Dependence was checked among the {MOST_COLUMNS} columns that vary most often."
        )
    findings = [
        *(found for view in views for found in _computation(view, method)),
        *(found for view in views if method != "mle" for found in _prior(view, method, rng)),
        *misfits(samples, method, rng),
        *dependent_pairs(samples),
    ]
    return Diagnosis.of(findings, notes)


def _computation(view: View, method: Method) -> Iterator[Finding]:
    block, title = view.block, view.block.title
    if method == "map":
        advice = 'Use method="posterior", which needs no mode.'
        if (fit := _conjugate_fit(view)) and fit.prior.lacks_mode() and fit.posterior.lacks_mode():
            finding = f"In {title}, a concentration plus its count is below 1, so MAP is cut to 0."
            yield Finding("mode", title, np.nan, finding, advice)
        elif isinstance(block, SampledBlock) and (scale := block.solution.collapsing_scale()):
            finding = (
                f"In {title}, the density has no bound as {scale} nears 0: this mode is local."
            )
            yield Finding("mode", title, np.nan, finding, advice)
    if not isinstance(block, SampledBlock) or method in ("mle", "map"):
        return
    chains = block.solution.chains
    longer = 'Run longer, as in sampler={"draws": 4000, "tune": 2000}.'
    if (rhat := chains.largest_rhat()).value > _LARGEST_RHAT:
        finding = f"R-hat is {rhat.value:.2f} for {rhat.variable} in {title}. It should be near 1."
        advice = (
            f"{longer} If that fails, the posterior may have several modes: tighten the priors."
        )
        yield Finding("rhat", title, rhat.value, finding, advice)
    if (ess := chains.smallest_ess()).value < _SMALLEST_ESS:
        finding = (
            f"The draws of {ess.variable} in {title} are worth {ess.value:.0f} independent ones. "
            f"Intervals need {_SMALLEST_ESS}."
        )
        yield Finding("ess", title, ess.value, finding, longer)
    if count := chains.divergences:
        finding = (
            f"{count:,} of {np.prod(chains.shape):,} transitions diverged in {title}, so the draws "
            "may miss part of the posterior."
        )
        advice = 'Try sampler={"target_accept": 0.99}, or a non-centred hierarchy (centered=False).'
        yield Finding("divergences", title, count, finding, advice)


def _conjugate_fit(view: View) -> Fit | None:  # type: ignore[type-arg]
    if isinstance(view.block, ExactBlock):
        return view.block.fit
    family, prior = view.block.family, getattr(view.process, "conjugate", None)
    if prior is None or not isinstance(family, ConjugateFamily):
        return None
    return Fit(family, view.block.statistics, prior, "posterior", UNTEMPERED)


#: A parameter's name, where the prior decides it, by how much, and in words.
_Decided = tuple[str, Bools, Floats, str]


def _conflict(name: str, mean: Floats, sd: Floats, mle: Floats) -> _Decided:
    shift = abs(mean - mle) / sd
    return name, shift > 4, shift, "the prior holds it {:.0f} standard deviations from the data"


def _by_strength(fit: Fit) -> Iterator[_Decided]:  # type: ignore[type-arg]
    """A conjugate prior is worth so many observations, which compare with the data's."""
    family, shape = fit.family, fit.statistics.shape
    prior, posterior = fit.prior.broadcast(shape), fit.posterior.broadcast(shape)
    # A learned prior is strong where the classes are alike, and that is the data's own verdict.
    learned = family.prior is None and family.pseudo_count is None
    each = zip(
        prior.strengths(),
        posterior.strengths(),
        posterior.mean(),
        posterior.marginals(),
        strict=True,
    )
    mle = family.mle(fit.statistics)
    for name, (before, after, mean, marginal) in zip(family.parameters, each, strict=True):
        share = np.broadcast_to(np.maximum(before, 0) / after, shape)
        decided = (share > 0.5) & (after - before < (_FEW_OBSERVATIONS if learned else np.inf))
        yield name, decided, share, "the prior has {:.0%} of the weight"
        if not learned:
            yield _conflict(name, mean, marginal.std(), mle[name])


def _by_draws(view: View, block: SampledBlock, rng: np.random.Generator) -> Iterator[_Decided]:
    """Any other prior decides where the posterior is hardly narrower, or is far from the MLE."""
    before, mle = view.process.draw_prior(500, rng), view.process.shortcut("mle")
    for name, after in view.process.parameters(block.solution.chains.pooled()).items():
        if before is not None:
            widths = [
                np.ptp(np.quantile(v, [0.05, 0.95], axis=0), axis=0) for v in (after, before[name])
            ]
            kept = widths[0] / widths[1]
            yield name, kept > 0.7, kept, "its posterior is {:.0%} as wide as its prior"
        if mle is not None:
            yield _conflict(name, after.mean(axis=0), after.std(axis=0), mle[name])


def _prior(view: View, method: Method, rng: np.random.Generator) -> Iterator[Finding]:
    block, reported = view.block, set()
    with np.errstate(all="ignore"):
        if fit := _conjugate_fit(view):
            results = list(_by_strength(fit))
        else:
            results = list(_by_draws(view, block, rng)) if isinstance(block, SampledBlock) else []
    advice = "Weaken the prior or add rows, and see with prior_sweep() whether predictions move."
    for name, decided, sizes, words in results:
        if not decided.any():
            continue
        places: dict[Hashable, tuple[Bools, Floats]] = {block.title: (decided, sizes)}
        by_class = view.process.dims[name] == ("label", "feature")
        if by_class and view.process.separable:
            owners = block.statistics.owners()
            places = {
                block.columns[j]: (decided[:, owners == j], sizes[:, owners == j])
                for j in np.unique(owners[decided.any(axis=0)]).tolist()
            }
        for subject, (where, values) in places.items():
            if (subject, name) not in reported:
                reported.add((subject, name))
                worst = float(np.max(values, where=where, initial=0))
                place = subject if subject == block.title else f"column {show(subject)}"
                if by_class:
                    labels = view.process.classes[where.any(axis=1)].tolist()
                    place += f" in {'class' if len(labels) == 1 else 'classes'} {some(labels)}"
                finding = f"For {name} of {place}, {words.format(worst)}."
                yield Finding("prior", str(subject), worst, finding, advice)
