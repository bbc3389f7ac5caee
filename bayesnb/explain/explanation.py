"""Predictions with their working and their weights of evidence."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import special

from bayesnb.arrays import Floats, Ints
from bayesnb.checks import check_choice, check_count, check_share, check_size
from bayesnb.data.errors import show
from bayesnb.data.labels import match_labels
from bayesnb.data.table import Table
from bayesnb.deferred import DropsCaches
from bayesnb.explain.tables import labelled
from bayesnb.explain.weights import ClassPairs, Weighed, terms_of
from bayesnb.families.terms import Terms
from bayesnb.model.fitted import Fitted
from bayesnb.model.stack import Predictor, mixture_of
from bayesnb.printing.amounts import amount
from bayesnb.printing.report import Report, Section
from bayesnb.printing.words import showing_spaces
from bayesnb.uncertainty.intervals import require_posterior

#: How much is printed. The tables hold everything.
_ROWS, _TERMS, _CLASSES = 3, 12, 8


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(DropsCaches, Report):
    """Why the rows get their predictions. Rows are counted from 0.

    A weight of evidence is log P(x | target) - log P(x | reference), in nats. With that of the
    class prior, a row's weights add up to its log-odds. Tables are computed when asked for.
    """

    fitted: Predictor
    X: Any
    pairs: ClassPairs
    #: For each row: the target and reference classes, P(target), and their log-odds.
    predictions: Any

    @classmethod
    def of(
        cls,
        fitted: Predictor,
        X: Any,
        target: Any,
        reference: Any,
        prob: float | None = None,
        draws: int = 1000,
        seed: int | None = None,
    ) -> Self:
        classes = fitted.classes
        if len(classes) < 2:
            raise ValueError("The model has one class, so there is no other to weigh it against.")
        if prob is not None:
            check_share("prob", prob)
            require_posterior(fitted, "explain(prob=)")
            check_count("draws", draws, 2)
        log_proba = fitted.proba(fitted.plan.align(X), as_log=True)
        first = _positions(fitted, "target", target, len(log_proba))
        second = _positions(fitted, "reference", reference, len(log_proba))
        first = _best(log_proba, second) if first is None else first
        second = _best(log_proba, first) if second is None else second
        if (first == second).any():
            row = int(np.argmax(first == second))
            raise ValueError(
                f"target and reference are both {show(classes[first[row]])} in row {row}. Leave "
                "one out, and it is the most probable of the other classes."
            )
        seed = int(np.random.default_rng(seed).integers(2**31))
        pairs, rows = ClassPairs(first, second, prob, draws, seed), np.arange(len(first))
        columns = {
            "target": classes[first],
            "reference": classes[second],
            "probability": np.exp(log_proba[rows, first]),
            "log_odds": pairs.log_ratio(log_proba, rows),
        }
        return cls(fitted, X, pairs, pd.DataFrame(columns).rename_axis("row"))

    def __len__(self) -> int:
        return len(self.predictions)

    @property
    def _model(self) -> Fitted:
        """The model, or the first member of a stack."""
        return mixture_of(self.fitted).members[0]

    @cached_property
    def _table(self) -> Table:
        return self.fitted.plan.align(self.X)

    def _terms(self, rows: slice, prob: float | None) -> Iterator[Weighed]:
        pairs = replace(self.pairs.rows(rows), prob=prob)
        return terms_of(self._model, self._table.rows(rows), pairs)

    def _only(self, row: int) -> slice:
        if not (isinstance(row, Integral) and -len(self) <= row < len(self)):
            raise IndexError(f"row must be a position from 0 to {len(self) - 1}, not {row!r}.")
        return slice(row % len(self), row % len(self) + 1)

    def _long(self, rows: slice) -> Any:
        pairs = self.pairs.rows(rows)
        names: list[Any] = []
        columns: dict[str, list[Any]] = {"row": [], "feature": [], "value": [], "weight": []}
        bounds = []
        for terms, ends in self._terms(rows, pairs.prob):
            used, codes = _used(terms)
            columns["row"].append(terms.rows + rows.start)
            columns["feature"].append(codes + len(names))
            columns["value"].append(terms.values())
            columns["weight"].append(pairs.weights(terms))
            names += used
            if pairs.prob:
                bounds.append(np.full((2, len(codes)), np.nan) if ends is None else ends)
        order = np.argsort(np.concatenate(columns["row"]), kind="stable")
        joined = {name: np.concatenate(columns.pop(name))[order] for name in list(columns)}
        joined["feature"] = np.fromiter(names, object)[joined["feature"]]
        if pairs.prob:
            joined["lower"], joined["upper"] = np.hstack(bounds)[:, order]
        series = {name: pd.Series(v, dtype=v.dtype, copy=False) for name, v in joined.items()}
        return pd.DataFrame(series, copy=False)

    def _check_size(self, per_term: int) -> None:
        """`per_term` is how many numbers a table holds for each term while it is built."""
        views = zip(self._model.blocks, self._model.views(self._table), strict=True)
        size = len(self) * sum(block.width(view) for block, view in views)
        check_size(int(per_term * size), "The weights of evidence", "Explain fewer rows at a time.")

    @cached_property
    def table(self) -> Any:
        """One line for each row and feature or word: row, feature, value, weight, and with
        `prob`, lower and upper. A missing cell has the value None, and the weight 0 unless it is
        informative."""
        self._check_size(16)
        return self._long(slice(0, len(self)))

    @cached_property
    def weights(self) -> Any:
        """The weights as (rows, features), with a column for each word that occurs."""
        self._check_size(6)
        parts, names = [], []
        for terms, _ in self._terms(slice(0, len(self)), None):
            used, codes = _used(terms)
            names += used
            check_size(3 * len(self) * len(names), "A column for each word", "Use .table instead.")
            parts.append(np.zeros((len(used), len(self))))
            parts[-1][codes, terms.rows] = self.pairs.weights(terms)
        values = np.vstack(parts).T
        return pd.DataFrame(values, self.predictions.index, labelled(names, "feature"), copy=False)

    def evidence(self, row: int = 0) -> Any:
        """One row's part of `table`, by feature: the class prior, then the weightiest first."""
        frame = self._long(self._only(row)).drop(columns="row")
        sizes = np.nan_to_num(frame["weight"].abs().to_numpy()[1:], nan=np.inf)
        frame = frame.iloc[[0, *(1 + np.argsort(-sizes, kind="stable"))]]
        frame = frame.set_axis(labelled(frame["feature"], "feature")).drop(columns="feature")
        frame.attrs["words"] = self._words_among(frame.index)
        return frame

    def _words_among(self, features: Any) -> list[str]:
        """A word is named "column=word", but a column's own name may have that sign too."""
        plan = self.fitted.plan
        named = (name for name in features if isinstance(name, str) and "=" in name)
        terms = {edge.term for edge in plan.edges}
        return [name for name in named if name not in plan.positions and name not in terms]

    def working(self, row: int = 0, log: bool = False) -> Any:
        """One row's calculation, with a column for each class.

        The lines are the prior, each P(x | class), their product, the evidence P(row) and the
        posterior. Under calibration, each P(x | class) is already raised to its exponent. Use
        `log=True` where a long product underflows.
        """
        self._model.require_generative("The working")
        names, parts = [], []
        for terms, _ in self._terms(self._only(row), None):
            self.pairs.rows(self._only(row)).weights(terms)  # it refuses what rounding decides
            features = [terms.names[code] for code in terms.codes.tolist()]
            names += _captions(features, terms.values(), self._words_among(features))
            parts.append(terms.logs[terms.index])
        logs = np.vstack(parts)
        product = logs.sum(axis=0)
        possible = np.isfinite(product).any()
        evidence = special.logsumexp(product) if possible else -np.inf
        posterior = product - evidence if possible else logs[0]
        logs = np.vstack([logs, product, np.full_like(product, evidence), posterior])
        index = ["prior", *names[1:], "product", "evidence", "posterior"]
        classes = labelled(self.fitted.classes, "label")
        return pd.DataFrame(logs if log else np.exp(logs), index, classes)

    def headline(self, row: int = 0) -> str:
        """A row's result in one line."""
        target, reference, probability, log_odds = (
            column.iloc[row] for _, column in self.predictions.items()
        )
        rounds_up = probability > 0.9999 and log_odds < math.inf
        size = "> 0.9999" if rounds_up else f"= {probability:.4g}"
        return f"P({target}) {size}, log-odds {log_odds:+.3f} against {reference}"

    def _sections(self) -> list[Section]:
        rows, notes = range(min(len(self), _ROWS)), self.notes()
        sections = [each for row in rows for each in self.sections_of(row, f"Row {row}", _TERMS)]
        if len(self) > _ROWS:
            notes.append(f"For the other {len(self) - _ROWS:,} rows, see .table or .working(row).")
        return [*sections, Section.of_notes(notes)]

    def sections_of(self, row: int, name: str, most_terms: int) -> list[Section]:
        """A row's working and weights of evidence, for printing."""
        title = f"{name}: {self.headline(row)}"
        if not self._model.is_generative:
            return [self._evidence_section(row, title)]
        return [
            self.working_section(row, title, most_terms),
            self._evidence_section(row, "Weights of evidence, which add up to the log-odds"),
        ]

    def notes(self) -> list[str]:
        """What a reader of the working needs to know of the model."""
        notes = [f"{show(name)} is {why}." for name, why in list(self._model.left_out.items())[:5]]
        if len(self._model.left_out) > len(notes):
            notes.append(f"{len(self._model.left_out) - len(notes):,} more columns are left out.")
        if self._model.is_tempered:
            notes.append("Each likelihood is raised to its exponent from calibration.")
        return notes

    def working_section(self, row: int, title: str, most_terms: int) -> Section:
        working = self.working(row, log=True)
        pair = [self.pairs.target[row], self.pairs.reference[row]]
        ranked = dict.fromkeys([*pair, *np.argsort(-working.to_numpy()[-1])])
        shown = working.iloc[:, sorted(list(ranked)[:_CLASSES])]
        names, logs = shown.index.tolist(), shown.to_numpy()
        if (hidden := len(names) - most_terms - 4) > 1:
            rest = slice(most_terms + 1, -3)
            names[rest] = [f"{hidden:,} more"]
            logs = np.vstack([logs[: rest.start], logs[rest].sum(axis=0), logs[-3:]])
        notes = []
        if shown.shape[1] < working.shape[1]:
            notes.append(f"The {_CLASSES} most probable of {working.shape[1]} classes are shown.")
        if np.isneginf(logs[-2, 0]):
            notes.append("The row is impossible in every class, so it gets the class prior.")
        lines = [[name, *map(_from_log, line)] for name, line in zip(names, logs, strict=True)]
        return Section(title, ["", *map(str, shown.columns)], lines, notes)

    def _evidence_section(self, row: int, title: str) -> Section:
        frame = largest(self.evidence(row), _TERMS)
        lines = [
            [name, f"{weight:+.3f}", *("" if math.isnan(end) else f"{end:+.3f}" for end in ends)]
            for name, weight, *ends in frame.itertuples()
        ]
        notes = []
        if not np.isfinite(frame["weight"]).all():
            notes.append(
                "A probability of 0 rules a class out whatever else is seen: +inf the reference, "
                "-inf the target, and nan both."
            )
        if self.pairs.prob:
            notes.append(f"lower and upper bound {self.pairs.prob * 100:g}% of the posterior.")
        return Section(title, ["", *frame.columns], lines, notes)


def _captions(features: Any, values: Any, words: list[str]) -> list[str]:
    known = set(words)
    return [_caption(f, value, f in known) for f, value in zip(features, values, strict=True)]


def _caption(feature: Any, value: Any, is_word: bool) -> str:
    """A term in words, such as "Sex = male"."""
    if value is None:
        return f"{feature} (missing)"
    if isinstance(value, str) and not value:
        return str(feature)
    if is_word:
        column, _, word = feature.partition("=")
        return f"{column}={showing_spaces(word)}" + ("" if value == 1 else f" ×{value:g}")
    is_amount = isinstance(value, int | float) and not isinstance(value, bool)
    return f"{feature} = {amount(value, 6) if is_amount else value}"


def largest(evidence: Any, top: int) -> Any:
    """The prior and `top` weights of `Explanation.evidence` by caption, and the rest as one."""
    rest = evidence["weight"].iloc[top + 1 :]
    shown = evidence if len(rest) < 2 else evidence.iloc[: top + 1]
    captions = _captions(shown.index, shown["value"], evidence.attrs["words"])
    frame = shown.drop(columns="value").set_axis(captions)
    if len(rest) < 2:
        return frame
    total = pd.DataFrame({"weight": sum(rest.tolist())}, [f"{len(rest):,} more"])
    return pd.concat([frame, total])


def _used(terms: Terms) -> tuple[list[Any], Ints]:
    """The names that occur, and each term's position among them."""
    occurs = np.bincount(terms.codes, minlength=len(terms.names)) > 0
    names = [terms.names[j] for j in np.flatnonzero(occurs).tolist()]
    return names, (np.cumsum(occurs, dtype=np.int32) - 1)[terms.codes]


def _from_log(log: float) -> str:
    """A probability or density, even one that is too small for a float."""
    if log == -math.inf or abs(log) < 600:
        return f"{math.exp(log):.4g}"
    power, fraction = divmod(log / math.log(10), 1)
    return f"{10**fraction:.3f}e{power:.0f}"


def _positions(fitted: Predictor, name: str, labels: Any, n_rows: int) -> Ints | None:
    if labels is None:
        return None
    if np.ndim(labels):
        return match_labels(labels, n_rows, fitted.classes)
    return np.full(n_rows, check_choice(name, labels, fitted.classes.tolist()))


def _best(log_proba: Floats, apart_from: Ints | None) -> Ints:
    if apart_from is not None:
        log_proba = np.maximum(log_proba, -np.finfo(float).max)
        log_proba[np.arange(len(log_proba)), apart_from] = -np.inf
    return np.asarray(log_proba.argmax(axis=1))
