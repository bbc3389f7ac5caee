"""How much each column or word tells about the class, and whether it tells anything at all."""

from collections.abc import Hashable, Sequence
from functools import singledispatch
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayesnb.arrays import Floats, Ints, Parameters
from bayesnb.blocks import Block
from bayesnb.conjugates import Betas, Conjugate, Dirichlets
from bayesnb.data.table import ArrayTable
from bayesnb.explain.tables import data_alone, entry_names, labelled, row_strength
from bayesnb.families import stated
from bayesnb.families.base import UNTEMPERED, ConjugateFamily
from bayesnb.families.gaussian import Moments
from bayesnb.families.multinomial import Multinomial
from bayesnb.families.poisson import Events
from bayesnb.families.statistics import LevelCounts
from bayesnb.fitted import Fitted
from bayesnb.kernels.threads import chunks
from bayesnb.priors import check_between

#: Where a density is cut to measure its information, in standard deviations of each class.
_CUTS = np.linspace(-4, 4, 81)


def feature_relevance(fitted: Fitted, words: bool | None, inclusion: float) -> Any:
    check_between("inclusion", inclusion, 0, 1)
    if not (fitted.summary.class_counts.any() and fitted.blocks):
        raise ValueError("feature_relevance needs rows and columns, but the model has seen none.")
    words = len(fitted.blocks) == 1 if words is None else words
    frame = pd.concat([_of_block(fitted, block, words) for block in fitted.blocks])
    odds = frame["log_bayes_factor"] + special.logit(inclusion)
    frame.insert(1, "probability", special.expit(odds))
    return frame.sort_values("information_gain", ascending=False, kind="stable")


def _of_block(fitted: Fitted, block: Block, words: bool) -> Any:
    statistics = block.statistics
    if not isinstance(block.family, ConjugateFamily):
        raise ValueError(
            f"feature_relevance needs counts or moments, and {block.title} keeps its rows "
            "instead. Use information_gain(x, y) for such a column."
        )
    # Complement's counts are ordinary ones, but its prior is about the other classes.
    family: ConjugateFamily[Any, Any] = block.family if block.family.generative else Multinomial()
    names: Sequence[Hashable] = block.columns
    pooled, shape = statistics.pooled(), statistics.shape
    given = _given_prior(fitted, block, family)
    data = data_alone(family, statistics)
    if family.joint and (words or not isinstance(statistics, LevelCounts)):
        names, data = entry_names(statistics, block.columns), _each_word(data)
        one = Betas(data.alpha.sum(axis=0, keepdims=True), data.beta.sum(axis=0, keepdims=True))
        rate = (one.alpha + 1) / (one.alpha + one.beta + 2)
        prior = _unit(Betas, (rate,))
        if given is not None:
            prior = _each_word(given.broadcast((_height(given), shape[1])))
        apart, together = _word_evidence(prior, data), _word_evidence(prior, one)
        gain = _counted(data)
    else:
        if given is not None or not isinstance(statistics, LevelCounts):
            smooth = family.update(family.default_prior(pooled), pooled).mean()
            one_row = row_strength(family, statistics, smooth[0])
            prior = given or _unit(family.conjugate, smooth, one_row)
            apart, together = (family.log_evidence(prior, s) for s in (statistics, pooled))
        else:
            apart, together = _evidence_given_levels(statistics)
        if isinstance(data, Dirichlets | Betas):
            gain = _counted(data)
        else:
            gain = _under_curves(statistics, family, block.estimate(fitted.settings.method))
        gain = gain.sum(keepdims=True) if family.joint else gain
    # If the classes have priors of their own, the shared distribution has any one of those.
    shared = special.logsumexp(together, axis=0) - np.log(len(together))
    columns = {
        "information_gain": gain,
        "log_bayes_factor": apart.sum(axis=0) - shared,
        "prior": "unit information" if given is None else "given",
    }
    return pd.DataFrame(columns, labelled(names, "feature"))


def _height(prior: Conjugate) -> int:
    return max(map(len, prior.hyperparameters.values()))


def _given_prior(fitted: Fitted, block: Block, family: ConjugateFamily[Any, Any]) -> Any:
    """The user's prior, if it has a marginal likelihood in closed form."""
    if (family.prior is None and family.pseudo_count is None) or not stated.is_conjugate(
        family.prior
    ):
        return None
    prior = stated.resolve(family, block.statistics, block.columns, fitted.classes, "posterior")
    return None if prior.improper().any() else prior


def _unit(conjugate: type[Conjugate], means: tuple[Floats, ...], one_row: Any = 1.0) -> Any:
    """A prior around the pooled data that is worth one row, or as many as it takes to hold one
    of each outcome: with less, a rare outcome would seem telling whenever it occurs."""
    no_simplex = np.zeros(0, int)
    prior = conjugate.over(no_simplex, *conjugate.plain.centred(one_row, *means))
    counts = [prior.hyperparameters[name] for name in prior.pseudo_counts]
    least = np.min([np.ones_like(means[0]), *counts], axis=0)
    return conjugate.over(no_simplex, *conjugate.plain.centred(one_row / least, *means))


def _evidence_given_levels(statistics: LevelCounts) -> tuple[Floats, Floats]:
    """The evidence for each level having class shares of its own, and for all having the same.

    Asked the other way round, every level seen once would seem to belong to its class, and a long
    tail of rare levels or words would make noise certain to matter.
    """
    counts, starts = statistics.counts, statistics.simplexes[:-1]
    totals = np.add.reduceat(counts, starts, axis=1)
    alpha = len(counts) * (totals + 1) / (totals + 1).sum(axis=0)

    def evidence(alpha: Floats, counts: Floats) -> Floats:
        rising = special.gammaln(alpha + counts) - special.gammaln(alpha)
        whole = special.gammaln(len(counts) + counts.sum(axis=0)) - special.gammaln(len(counts))
        return np.asarray(rising.sum(axis=0) - whole)[None]

    apart = np.add.reduceat(evidence(alpha[:, statistics.owners()], counts), starts, axis=1)
    return apart, evidence(alpha, totals)


def _each_word(counts: Any) -> Betas:
    """Each word against all the others."""
    if isinstance(counts, Betas):
        return counts
    return Betas(counts.alpha, counts.alpha.sum(axis=1, keepdims=True) - counts.alpha)


def _word_evidence(prior: Betas, data: Betas) -> Floats:
    posterior = Betas(prior.alpha + data.alpha, prior.beta + data.beta)
    with np.errstate(invalid="ignore"):  # a vocabulary of one word has no others
        return np.nan_to_num(posterior.log_normaliser() - prior.log_normaliser())


def _mutual_information(counts: Floats, starts: Ints) -> Floats:
    """In bits, for each run of entries of a (classes, entries) table."""

    def spread(values: Floats) -> Floats:
        return np.asarray(
            np.add.reduceat(special.xlogy(values, values), starts[:-1], axis=1).sum(axis=0)
        )

    by_class = np.add.reduceat(counts, starts[:-1], axis=1)
    n = by_class.sum(axis=0)
    nats = spread(counts) - spread(counts.sum(axis=0, keepdims=True))
    nats += special.xlogy(n, n) - special.xlogy(by_class, by_class).sum(axis=0)
    return np.asarray(np.maximum(nats, 0) / np.where(n > 0, n, 1) / np.log(2))


def _of_outcomes(counts: Floats) -> Floats:
    """The same for (classes, columns, outcomes)."""
    flat = counts.reshape(len(counts), -1)
    return _mutual_information(flat, np.arange(0, flat.shape[1] + 1, counts.shape[2]))


def _counted(data: Dirichlets | Betas) -> Floats:
    if isinstance(data, Dirichlets):
        return _mutual_information(data.alpha, data.starts)
    return _of_outcomes(np.stack([data.alpha, np.maximum(data.beta, 0)], axis=-1))


@singledispatch
def _under_curves(statistics: Any, family: Any, estimate: Parameters) -> Floats:
    """The mutual information of the class and each column, were the fitted distributions true.

    By default it is an average over simulated cells, with a fixed seed.
    """
    n_classes, n_columns = statistics.shape
    labels = np.repeat(np.arange(n_classes), max(20_000 // n_classes, 20))
    gains, rng = np.empty(n_columns), np.random.default_rng(0)
    for j in range(n_columns):
        alone, own = statistics.take(np.array([j])), {k: v[:, [j]] for k, v in estimate.items()}
        cells = family.sample(alone, {k: v[labels] for k, v in own.items()}, rng, None)
        logs = np.zeros((len(labels), n_classes))
        family.likelihood(alone, own, UNTEMPERED)(ArrayTable(cells), logs)
        shares = (alone.n[:, 0] + 1e-12) / (alone.n + 1e-12).sum()
        nats = special.rel_entr(special.softmax(logs + np.log(shares), axis=1), shares).sum(axis=1)
        gains[j] = np.average(nats, weights=shares[labels]) / np.log(2)
    return gains


@_under_curves.register
def _(statistics: Moments, family: Any, estimate: Parameters) -> Floats:
    mu, sd = estimate["mu"], np.sqrt(estimate["variance"])

    def below(at: Ints, cuts: Floats) -> Floats:
        return np.asarray(special.ndtr((cuts - mu[:, at, None]) / sd[:, at, None]))

    return _of_curves(statistics.n, mu, sd, below, whole=False)


@_under_curves.register
def _(statistics: Events, family: Any, estimate: Parameters) -> Floats:
    rate = estimate["rate"]

    def below(at: Ints, cuts: Floats) -> Floats:
        return np.asarray(special.pdtr(cuts, rate[:, at, None]))

    return _of_curves(statistics.n, rate, np.sqrt(rate), below, whole=True)


def _of_curves(n: Floats, centre: Floats, sd: Floats, below: Any, whole: bool) -> Floats:
    """Cut each column finely wherever some class has its mass, and count the slices."""
    gains, n_classes = np.empty(n.shape[1]), len(n)
    by_size = np.argsort(centre.max(axis=0))  # so that small counts share their few cuts
    for part in chunks(len(gains), 2 * n_classes * len(_CUTS)):
        at = by_size[part]
        top = (centre[:, at] + 4 * sd[:, at]).max() + 2
        if whole and top < 2 * len(_CUTS):
            cuts = np.arange(top)
        else:
            nodes = centre[:, at].T[..., None] + sd[:, at].T[..., None] * _CUTS
            cuts = np.sort(nodes.reshape(len(at), -1))[:, :: max(1, n_classes // 2)]
            cuts = np.floor(np.maximum(cuts, 0)) if whole else cuts
        shares = np.maximum(np.diff(below(at, cuts), prepend=0, append=1), 0)
        gains[at] = _of_outcomes(n[:, at, None] * shares)
    return gains
