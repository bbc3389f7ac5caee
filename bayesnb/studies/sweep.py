"""Each method's score against the strength of the prior."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import GroupShuffleSplit, StratifiedShuffleSplit

from bayesnb.arrays import Floats
from bayesnb.checks import check_choice
from bayesnb.data.errors import show
from bayesnb.data.examples import Examples
from bayesnb.data.inputs import as_table
from bayesnb.data.labels import match_labels
from bayesnb.families import stated
from bayesnb.families.base import Family
from bayesnb.families.conjugate import ConjugateFamily
from bayesnb.families.update import Method
from bayesnb.model.fitted import Fitted, ImpossibleRowWarning
from bayesnb.model.fitting import fit
from bayesnb.plots import studies as plots
from bayesnb.printing.report import Report, Section
from bayesnb.printing.words import count, listed, number
from bayesnb.priors import FittedPriors
from bayesnb.studies.fits import (
    METHODS,
    MethodFits,
    read_methods,
    rescored,
    with_families,
)
from bayesnb.studies.folds import Study
from bayesnb.studies.metrics import METRICS, Scores, as_loss, scores, tables
from bayesnb.studies.progress import running
from bayesnb.studies.tables import by_method
from bayesnb.uncertainty.leave_one_out import loo_proba

_STRENGTHS = (*(float(f"{m}e{e}") for e in range(-3, 3) for m in (1, 2, 5)), 1000.0)

_LEAVE_ONE_OUT = "by leave-one-out"


@dataclass(frozen=True, eq=False, repr=False)
class PriorSweep(Report):
    """What `prior_sweep` found.

    Attributes
    ----------
    table : DataFrame
        A row for each strength and method, with the columns of `compare(...).table`, and `best`,
        which marks each method's best strength.
    folds : DataFrame
        A row for each strength, fold and method. Leave-one-out and a validation set are one fold.
    best : Series
        The best row of all. It won among many, so its score is a little optimistic.
    """

    table: Any
    folds: Any
    best: Any
    metric: str
    scored_by: str
    notes: list[str]
    _fitted: Fitted

    @property
    def best_prior(self) -> FittedPriors:
        """The priors of the best row, on all rows. Any family takes the whole as its `prior`."""
        return self._fitted.priors

    def plot(self, ax: Any = None, metric: str | None = None) -> Any:
        """A line for each method, with the best point ringed."""
        ring = {"best": self.best, "best_by": METRICS[self.metric]}
        return plots.curves(self.table, "strength", metric or self.metric, ax, **ring)

    def _sections(self) -> list[Section]:
        best, name = self.best, METRICS[self.metric]
        verdict = (
            f"Best: {best['method']} at strength {best['strength']:.4g}, with {name} "
            f"{number(best[self.metric])}."
        )
        title = f"{name.capitalize()} {self.scored_by} (* best for the method)"
        return [
            by_method(title, self.table, "strength", self.metric),
            Section.of_notes([verdict, *self.notes]),
        ]


def prior_sweep(
    model: Any,
    X: Any,
    y: Any,
    strengths: Sequence[float] = _STRENGTHS,
    *,
    validation: Any = None,
    cv: Any = None,
    groups: Any = None,
    metric: str = "log_loss",
    sample_weight: Any = None,
    same_prior: bool = False,
    methods: Sequence[str] = ("map", "mean", "posterior"),
    random_state: Any = 0,
    progress: bool | None = None,
) -> PriorSweep:
    """Score the model under ever stronger priors, by exact leave-one-out or on held-out rows.

    In a family that takes `alpha`, the strength is that pseudo-count. In the others it multiplies
    the weight of the model's own prior, given or default, and leaves its centre in place.

    Parameters
    ----------
    strengths : sequence of float
        By default from 0.001 to 1000.
    validation : (X, y) or float, optional
        Score on these rows, or on this share of the rows, in place of leave-one-out.
    cv : int or splitter, optional
        Score by cross-validation in place of leave-one-out. With `groups`, 10 by default.
    metric : str, default "log_loss"
        The column of the table that picks the best strength. Log-loss breaks ties.
    methods : sequence of str
        Some of "mle" (which no prior moves), "map", "mean" and "posterior".

    The other parameters are those of `compare`.
    """
    check_choice("metric", metric, METRICS)
    study = Study.read(model, X, y, sample_weight, random_state)
    grid, methods = _read_strengths(strengths), read_methods(methods, METHODS)
    declared = MethodFits(study.model, study.whole())
    whole = _base(declared)
    parts, how = _parts(study, validation, cv, groups)
    found: dict[tuple[float, Method], list[Scores]] = {(s, m): [] for s in grid for m in methods}
    with running("prior sweep", len(parts) * len(found), progress) as bar:
        for make in parts:
            seen, unseen = make()
            base = whole if seen is None else _base(MethodFits(study.model, seen))
            for (strength, method), each in found.items():
                fitted = _at_strength(base, strength, method, same_prior)
                log_proba = _predict(fitted, unseen, leave_one_out=how == _LEAVE_ONE_OUT)
                each.append(scores(log_proba, unseen, study.examples.class_counts, fitted)[0])
                bar.update()

    table, folds = tables(
        "strength", found, {(s, m): _label(whole, m, same_prior) for s, m in found}
    )
    loss = as_loss(table[metric], metric).round(12)
    ranked = table.iloc[np.lexsort((table["log_loss"].round(12), loss))]
    table["best"] = table.index.isin(
        ranked.query("method != 'mle'").drop_duplicates("method").index
    )
    best = table.loc[ranked.index[0]]
    notes = _meanings(whole, same_prior) + _departures(declared)
    if len(grid) > 1 and best["strength"] in (grid[0], grid[-1]):
        notes.insert(0, "That is at an end of the range, so strengths beyond it may be better.")
    fitted = _at_strength(whole, best["strength"], best["method"], same_prior)
    return PriorSweep(table, folds, best, metric, how, notes, fitted)


def _read_strengths(strengths: Any) -> list[float]:
    grid = np.atleast_1d(strengths)
    if not (grid.size and grid.dtype.kind in "iuf" and ((grid > 0) & (grid < np.inf)).all()):
        raise ValueError(
            f"strengths must be positive, finite numbers, but it is {strengths!r}. For no "
            'smoothing at all, add "mle" to methods.'
        )
    return sorted(set(grid.astype(float).ravel().tolist()))


def _parts(study: Study, validation: Any, cv: Any, groups: Any) -> tuple[list[Any], str]:
    """For each fold, a function that gives its training rows (None for all) and its test rows."""
    if validation is None and cv is None and groups is None:
        return [lambda: (None, study.whole())], _LEAVE_ONE_OUT
    if validation is None:
        splits, how = study.splits(10 if cv is None else cv, groups)
        return [partial(study.divide, *split) for split in splits], f"over {how}"
    if cv is not None:
        raise ValueError("Give validation or cv, not both.")
    if isinstance(validation, float) and 0 < validation < 1:
        splitter = StratifiedShuffleSplit if groups is None else GroupShuffleSplit
        splits, _ = study.splits(splitter(1, test_size=validation, random_state=study.seed), groups)
        how = f"on {count(len(splits[0][1]), 'validation row')}"
        return [partial(study.divide, *splits[0])], how
    if not (isinstance(validation, tuple | list) and len(validation) == 2):
        raise ValueError(
            "validation must be a pair (X, y) or a share between 0 and 1, but it is "
            f"{show(validation)}."
        )
    X, y = validation
    if study.steps is not None:
        rows = study.counted
        X = clone(study.steps).fit(study.raw(rows), study.y(rows)).transform(X)
    table, classes = as_table(X), study.examples.classes
    labels = match_labels(y, len(table), classes)
    counts = np.bincount(labels, minlength=len(classes)).astype(float)
    unseen = Examples(table, classes, labels, None, counts)
    return [lambda: (None, unseen)], f"on {count(len(table), 'validation row')}"


def _base(fits: MethodFits) -> Fitted:
    """The exact posterior under the prior that a strength of 1 leaves as it is."""
    settings = replace(fits.settings, method="posterior", engine="exact")
    return fit(with_families(fits.training, _with_variable_prior), settings)


def _with_variable_prior(family: Family[Any]) -> Family[Any]:
    if not (isinstance(family, ConjugateFamily) and stated.is_conjugate(family.prior)):
        raise ValueError(
            f"prior_sweep varies conjugate priors, but {family!r} has none. Pass variants of the "
            "model to compare(extra=) instead."
        )
    return family.with_prior(None) if family.takes_alpha or family.prior == "flat" else family


def _at_strength(base: Fitted, strength: float, method: Method, same_prior: bool) -> Fitted:
    if method == "mle":
        return fit(base.training, replace(base.settings, method=method))
    blocks = []
    for block in base.blocks:
        prior, starts = block.exact().prior, block.statistics.simplexes
        if block.family.takes_alpha:
            prior = prior.over(starts, *[strength] * len(prior.flat))
        else:
            prior = prior.scaled(strength)
        blocks.append(
            block.with_prior(prior.plus_one() if same_prior or method == "map" else prior)
        )
    return rescored(base, blocks, method)


def _label(base: Fitted, method: Method, same_prior: bool) -> str:
    if method == "mle":
        return "none"
    has_counts = any(block.exact().prior.pseudo_counts for block in base.blocks)
    return "strength + 1" if has_counts and (same_prior or method == "map") else "strength"


def _predict(fitted: Fitted, examples: Examples, leave_one_out: bool) -> Floats:
    if leave_one_out:
        with warnings.catch_warnings(action="ignore", category=ImpossibleRowWarning):
            return loo_proba(fitted, examples, as_log=True)
    return fitted.proba_and_impossible(fitted.plan.align(examples.table), as_log=True)[0]


def _meanings(base: Fitted, same_prior: bool) -> list[str]:
    """What the strength is in each of the families."""
    kinds = {type(block.family).__name__: block.family.takes_alpha for block in base.blocks}
    counted = [kind for kind, takes_alpha in kinds.items() if takes_alpha]
    scaled = [kind for kind in kinds if kind not in counted]
    notes = []
    if counted:
        shift = "every method's prior is MAP's" if same_prior else "MAP's prior has one more"
        notes.append(f"In {listed(counted)}, the strength is the pseudo-count alpha; {shift}.")
    if scaled:
        notes.append(
            f"In {listed(scaled)}, the strength multiplies the weight of the model's own prior."
        )
    return notes


def _departures(declared: MethodFits) -> list[str]:
    """Where the models that were scored are not the one that was given."""
    notes, families = [], [group.family for group in declared.training.plan.groups]
    if any(f.options().get("prior") == "flat" and not f.takes_alpha for f in families):
        notes.append("A flat prior has no weight to multiply, so the default prior stands in.")
    if declared.model.learns_calibration:
        notes.append("The scores are without the learned calibration. compare has them with it.")
    return notes
