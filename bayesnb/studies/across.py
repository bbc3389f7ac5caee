"""The methods compared on many tables: ranks, wins and a Bayesian signed-rank test."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from bayesnb.arrays import Floats
from bayesnb.checks import check_between, check_choice
from bayesnb.estimators.parameters import seed_of
from bayesnb.estimators.stacked import StackedNB
from bayesnb.model import prior_names
from bayesnb.plots import studies as plots
from bayesnb.plots.studies import is_floored
from bayesnb.printing import latex
from bayesnb.printing.report import Report, Section
from bayesnb.printing.words import count, listed, number, numbered
from bayesnb.studies.fits import METHODS, read_methods
from bayesnb.studies.folds import Study, naive_member_of
from bayesnb.studies.learning import in_sampling_order, read_sizes
from bayesnb.studies.metrics import COUNTS, METRICS, as_loss, ranking_metrics
from bayesnb.studies.progress import running
from bayesnb.studies.signed_rank import signed_rank_test
from bayesnb.studies.tables import (
    by_method,
    contrast_priors,
    contrasts,
    one_prior_note,
)
from bayesnb.studies.trials import ROWS, Trials, read_extra, shares_map_prior

_TALLIES, _PROBABILITIES = ("losses", "ties", "wins"), ("p_worse", "p_equivalent", "p_better")
_TEST_HEADER = ("won", "tied", "lost", "P(worse)", "P(same)", "P(better)")


@dataclass(frozen=True, eq=False, repr=False)
class ComparisonAcross(Report):
    """What `compare_across` found.

    Attributes
    ----------
    table : DataFrame
        By method: its mean rank by `metric` (1 is best), its wins (the tables on which none beats
        it), the mean of each score over the tables, zero_rows, floor_rows and its prior.
    scores : DataFrame
        By (table, method), the columns of `compare(...).table`.
    one_prior : DataFrame
        As `scores`, for map, mean and posterior when all three have MAP's prior.
    tests : DataFrame
        By (method, against): the tables won, tied and lost, and the test's p_worse, p_equivalent
        and p_better. Between map and mean or posterior, they are those of `one_prior`.
    notes : list of str
        Why a method is absent from a table.
    """

    scores: Any
    one_prior: Any
    metric: str
    rope: float
    notes: list[str]
    design: str
    _ranking_metrics: tuple[str, ...]
    _seed: int | None

    def by(self, metric: str, rope: float | None = None) -> ComparisonAcross:
        """The same scores, ranked and tested by another metric or `rope`. Nothing is refitted."""
        rope = self.rope if rope is None else rope
        _check_test(metric, rope)
        return replace(self, metric=metric, rope=rope)

    @cached_property
    def table(self) -> Any:
        losses = self._losses(self.scores).dropna(axis=1, how="all").dropna()
        if losses.empty:
            raise ValueError(f"No table has the {METRICS[self.metric]} of every method.")
        shared = self.scores[self.scores.index.isin(losses.index, level="table")]
        methods = shared.groupby("method", sort=False)
        found = methods[list(METRICS)].mean().join(methods[list(COUNTS)].sum())
        found.insert(0, "rank", losses.rank(axis=1).mean())
        found.insert(1, "wins", losses.eq(losses.min(axis=1), axis=0).sum())
        return found.assign(prior=pd.Series(self._priors))

    @cached_property
    def tests(self) -> Any:
        rows = {}
        for ours, theirs in combinations(self._ranked, 2):
            gains = self._gains(ours, theirs)
            tallies = [int((np.sign(gains) == sign).sum()) for sign in (-1, 0, 1)]
            found = signed_rank_test(gains, self.rope, self._seed).tolist()
            rows[ours, theirs], rows[theirs, ours] = tallies + found, tallies[::-1] + found[::-1]
        index = pd.MultiIndex.from_tuples(rows, names=["method", "against"])
        return pd.DataFrame([*rows.values()], index, [*_TALLIES, *_PROBABILITIES]).sort_index()

    def _losses(self, scores: Any) -> Any:
        """Tables by methods. A log-loss that the floor sets would be infinite without it."""
        losses = as_loss(scores[self.metric], self.metric).round(12)
        losses = losses.mask(is_floored(scores, self.metric), np.inf)
        return losses.unstack("method")

    def _gains(self, ours: str, theirs: str) -> Floats:
        scores = self.one_prior if shares_map_prior(ours, theirs) else self.scores
        both = self._losses(scores)[[ours, theirs]].dropna()
        return np.asarray((both[theirs] - both[ours]).fillna(0))  # two infinities tie

    @property
    def _ranked(self) -> list[str]:
        return list(self.table["rank"].dropna().index)

    @cached_property
    def _priors(self) -> dict[str, str]:
        labels = self.scores["prior"].groupby("method", sort=False)
        return {name: prior_names.joined(each) for name, each in labels}

    def plot(self, ax: Any = None, metric: str | None = None) -> Any:
        """Each table's gain in the main contrasts, beside the probabilities of the test."""
        if metric not in (None, self.metric):
            return self.by(str(metric)).plot(ax)
        if not (pairs := contrasts(self._ranked)):
            raise ValueError("The figure shows contrasts, so it needs two methods or more.")
        tests = [self.tests.loc[pair, list(_PROBABILITIES)].tolist() for pair in pairs]
        gains = {
            (*pair, contrast_priors(self._priors, *pair)): self._gains(*pair) for pair in pairs
        }
        return plots.gains_by_table(gains, tests, self.metric, self.rope, ax)

    def to_latex(self, part: str = "scores") -> str:
        """A `tabular` for the booktabs package: the "scores" on each table, or the "tests"."""
        if check_choice("part", part, ("scores", "tests")):
            rows = [
                [*map(latex.escape, (*pair, contrast_priors(self._priors, *pair))), *cells]
                for pair, cells in self._test_cells()
            ]
            return latex.tabular([[["method", "against", "priors", *_TEST_HEADER]], rows], 3)
        methods, losses, rows = self._ranked, self._losses(self.scores), []
        for name in self.scores.index.unique("table"):
            is_best = losses.loc[name] == losses.loc[name].min()
            cells = (self._latex_cell(name, method, is_best[method]) for method in methods)
            rows.append([latex.escape(name), *cells])
        found = self.table.loc[methods]
        header = [
            [METRICS[self.metric], *map(latex.escape, methods)],
            ["prior", *map(latex.escape, found["prior"])],
        ]
        totals = [
            ["mean rank", *(f"{rank:.2f}" for rank in found["rank"])],
            ["wins", *(f"{wins:.0f}" for wins in found["wins"])],
        ]
        return latex.tabular([header, rows, totals], 1)

    def _latex_cell(self, name: Any, method: str, is_best: bool) -> str:
        row = self.scores.loc[name, method]
        if is_floored(row, self.metric):
            return "floor"
        if not math.isfinite(value := row[self.metric]):
            return "--" if math.isnan(value) else r"$\infty$"
        return rf"\textbf{{{number(value)}}}" if is_best else number(value)

    def _test_cells(self) -> Iterator[tuple[tuple[str, str], list[str]]]:
        for pair in contrasts(self._ranked):
            row = self.tests.loc[pair]
            tallies = (f"{row[name]:.0f}" for name in _TALLIES[::-1])
            yield pair, [*tallies, *(f"{row[name]:.3f}" for name in _PROBABILITIES)]

    def _sections(self) -> list[Section]:
        name, tables = METRICS[self.metric], count(len(self.scores.index.unique("table")), "table")
        shown = dict.fromkeys(["accuracy", "brier", *self._ranking_metrics])
        ranks = [
            [method, row["prior"], f"{row['rank']:.2f}", f"{row['wins']:.0f}"]
            for method, row in self.table.loc[self._ranked].iterrows()
        ]
        means = [[m, *(number(row[key]) for key in shown)] for m, row in self.table.iterrows()]
        rope = f"Two methods are the same where their {name} differs by under {self.rope:g}."
        return [
            Section(
                f"Ranks by {name} on {tables}, {self.design}",
                ["", "prior", "mean rank", "wins"],
                ranks,
                words=2,
            ),
            Section(
                "Tables won by the first method, and the Bayesian signed-rank test",
                ["", *_TEST_HEADER],
                [[f"{a} vs {b}", *cells] for (a, b), cells in self._test_cells()],
                [rope, *one_prior_note(self._priors)],
            ),
            Section("Means over the tables", ["", *map(METRICS.__getitem__, shown)], means),
            by_method(f"Held-out {name}", self.scores.reset_index(), "table", self.metric, False),
            Section.of_notes(self.notes),
        ]


def compare_across(
    model: Any,
    tables: Mapping[Any, tuple[Any, Any]],
    train_size: float | None = None,
    *,
    cv: Any = 10,
    metric: str = "log_loss",
    rope: float = 0.01,
    same_prior: bool = False,
    methods: Sequence[str] | None = None,
    extra: Any = None,
    random_state: Any = 0,
    progress: bool | None = None,
) -> ComparisonAcross:
    """Cross-validate a model by each method on many tables, and rank and test the methods.

    Parameters
    ----------
    tables : mapping from name to (X, y)
    train_size : int or float, optional
        Train on a sample of each fold's training rows, as `learning_curve` does: so many, or this
        fraction. By default on all.
    cv : int or scikit-learn splitter, default 10
    metric : str, default "log_loss"
        The score to rank and test by: any of `compare(...).table`.
    rope : float, default 0.01
        The region of practical equivalence: scores closer than this count as the same.
    methods : sequence of str, optional
        By default "mle", "map", "mean" and "posterior", and "stacked" if the model is a stack.

    The other parameters are those of `compare`.

    Examples
    --------
    >>> import bayesnb as bnb
    >>> tables = {name: bnb.datasets.load(name) for name in ("iris", "wine")}
    >>> bnb.compare_across(bnb.NaiveBayes(), tables, train_size=12).table["rank"].idxmax()
    'mle'
    """
    _check_test(metric, rope)
    if methods is None:
        is_stack = isinstance(model[-1] if isinstance(model, Pipeline) else model, StackedNB)
        methods = (*METHODS, "stacked") if is_stack else METHODS
    methods, extra = read_methods(methods, ROWS), read_extra(extra)
    if not (isinstance(tables, Mapping) and tables):
        raise ValueError('tables must map names to rows and labels, as in {"iris": (X, y)}.')
    if isinstance(cv, Iterable):
        raise ValueError("cv must be a number of folds or a splitter, which suits every table.")
    if isinstance(train_size, Iterable):
        raise ValueError(f"train_size must be one number, but it is {train_size!r}.")
    seed, plans = seed_of(random_state), {}
    # Every table is checked before any is fitted.
    for name, rows in zip(numbered(map(str, tables)), tables.values(), strict=True):
        with _naming(name):
            if not (isinstance(rows, tuple | list) and len(rows) == 2):
                raise ValueError(f"It must be a pair (X, y), but it is a {type(rows).__name__}.")
            study = Study.read(naive_member_of(model), *rows, None, seed)
            splits, _ = study.splits(cv, None)
            size = (
                None
                if train_size is None
                else read_sizes("train_size", train_size, study, splits)[0]
            )
            plans[name] = study, splits, size

    scores, one_prior, absent = {}, {}, defaultdict(list)
    steps = sum(len(splits) for _, splits, _ in plans.values()) * (len(methods) + len(extra))
    with running("compare across", steps, progress) as bar:
        for name, (study, splits, size) in plans.items():
            trials = Trials(study, methods, extra, same_prior, study.units(None))
            with _naming(name):
                for order, test in in_sampling_order(study, splits):
                    trials.run(np.sort(order[:size]), test, bar)
                    trials.require_a_method()
            scores[name], one_prior[name] = trials.table(), trials.one_prior()
            for method, reason in trials.refused.items():
                absent[method].append((name, reason))

    notes = [
        f"No {method} on {listed(name for name, _ in where)}: {where[0][1]}"
        for method, where in absent.items()
    ]
    if any(len(where) < len(tables) for where in absent.values()):
        notes.append("Ranks, wins and means leave out the tables that lack a method.")
    shown = (ranking_metrics(study.examples.class_counts) for study, _, _ in plans.values())
    return ComparisonAcross(
        scores=pd.concat(scores, names=["table", "method"]),
        one_prior=pd.concat(one_prior, names=["table", "method"]),
        metric=metric,
        rope=rope,
        notes=notes,
        design=_design(train_size),
        _ranking_metrics=max(shown, key=len),
        _seed=seed,
    )


def _check_test(metric: str, rope: float) -> None:
    check_choice("metric", metric, METRICS)
    check_between("rope", rope)


def _design(train_size: float | None) -> str:
    if train_size is None:
        return "cross-validated"
    is_share = isinstance(train_size, float) and train_size <= 1
    return (
        f"trained on {f'{train_size:.0%} of each fold' if is_share else count(train_size, 'row')}"
    )


@contextmanager
def _naming(name: Any) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"Table {name!r}: {error}") from error
