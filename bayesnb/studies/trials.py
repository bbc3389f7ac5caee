"""Training every contender on one fold's rows, and scoring it on the rows held out."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from bayesnb.arrays import Floats, Ints
from bayesnb.data.errors import CellError
from bayesnb.data.examples import Examples
from bayesnb.data.labels import match_labels, positions_in
from bayesnb.estimators.classifier import Classifier
from bayesnb.estimators.estimator import Estimator
from bayesnb.families import counting
from bayesnb.model.fitted import Fitted
from bayesnb.printing.words import count, listed, numbered
from bayesnb.studies.differences import COLUMNS, Overlap, Results
from bayesnb.studies.fits import METHODS, MethodFits
from bayesnb.studies.folds import Study
from bayesnb.studies.metrics import COUNTS, PAIRED, Scores, over_folds, scores
from bayesnb.studies.priors import prior_label
from bayesnb.studies.tree import Tree

ROWS = ("majority", "tree", *METHODS, "calibrated", "stacked")

#: The methods that average over the posterior, where MAP takes its mode.
_AVERAGES = ("mean", "posterior")

#: Log probabilities, and the model that gave them if it is a single one of ours.
type _Predicted = tuple[Floats, Fitted | None]


def shares_map_prior(ours: str, theirs: str) -> bool:
    """Whether two rows are contrasted under MAP's prior, so that only their methods differ."""
    return "map" in (ours, theirs) and (ours in _AVERAGES or theirs in _AVERAGES)


def read_extra(extra: Any) -> dict[str, Any]:
    """Further classifiers by name. Those that come without one are named after their types."""
    if not isinstance(extra, Mapping):
        models = [] if extra is None else extra if isinstance(extra, list | tuple) else [extra]
        kinds = (type(m[-1] if isinstance(m, Pipeline) else m).__name__ for m in models)
        extra = dict(zip(numbered(kinds), models, strict=True))
    for name, model in extra.items():
        if str(name) in ROWS:
            raise ValueError(f"extra names a model {name!r}, as a built-in row is. Rename it.")
        if isinstance(model, type) or not (hasattr(model, "fit") and hasattr(model, "predict")):
            raise TypeError(
                'extra must map names to classifiers, as in {"forest": RandomForestClassifier()}, '
                f"but it holds {model!r}."
            )
    return {str(name): model for name, model in extra.items()}


class Trials:
    """Runs folds, and keeps count of what a report should mention.

    A method that does not exist for the model, such as the mode of a hierarchy, is set aside in
    `refused` with its reason, so that the others can still be compared.
    """

    def __init__(
        self,
        study: Study,
        methods: Sequence[str],
        extra: Mapping[str, Any],
        same_prior: bool,
        units: Ints,
    ) -> None:
        self.study, self.methods, self.extra, self.same_prior = study, methods, extra, same_prior
        self.names, self.overlap = [*methods, *extra], Overlap(units)
        self.results: dict[str, Results] = defaultdict(Results)
        #: The results of "mean" and "posterior" when they are given MAP's prior.
        self.under_map_prior: dict[str, Results] = defaultdict(Results)
        self.priors: dict[str, str] = {}
        self.refused: dict[str, ValueError] = {}
        self.impossible = Counter[str]()
        self.tree_limits: list[str] = []
        self.absent: set[Any] = set()

    def run(self, train: Ints, test: Ints, bar: Any) -> tuple[MethodFits, dict[str, Floats]]:
        """Score one fold. Returns its fits, and each contender's log probabilities."""
        seen, unseen = self.study.divide(train, test)
        fits, found = MethodFits(self.study.model, seen, self.same_prior), {}
        models: dict[str, Fitted | None] = {}
        lacking = (seen.class_counts == 0) & (unseen.class_counts > 0)
        self.absent |= set(seen.classes[lacking].tolist())
        self.overlap.add(train, test)
        for name in self.names:
            if name not in self.refused:
                try:
                    found[name], models[name] = (
                        self._of_extra(name, train, test)
                        if name in self.extra
                        else self._of_method(name, fits, unseen)
                    )
                except CellError:
                    raise
                except ValueError as error:
                    self.refused[name] = error
                    self.results.pop(name, None)
            bar.update()
        for name, predicted in found.items():
            self.priors[name] = prior_label(fits, name)
            scored, pulls = self._score(predicted, models[name], unseen, test)
            if name in self.extra and not hasattr(self.extra[name], "predict_proba"):
                scored = scored.without_probabilities()
            self.results[name].add(scored, pulls)
            if name in _AVERAGES and "map" in found:
                if (fitted := fits.under_map_prior.get(name)) is not None:
                    again, _ = fitted.proba_and_impossible(unseen.table, as_log=True)
                    scored, pulls = self._score(again, fitted, unseen, test)
                self.under_map_prior[name].add(scored, pulls)
        return fits, found

    def _score(
        self, log_proba: Floats, fitted: Fitted | None, unseen: Examples, test: Ints
    ) -> tuple[Scores, Floats]:
        scored, each = scores(log_proba, unseen, self.study.examples.class_counts, fitted)
        return scored, self.overlap.pulls(test, each, unseen.all_weights)

    @property
    def scored(self) -> list[str]:
        return [name for name in self.names if name not in self.refused]

    def pair(self, ours: str, theirs: str) -> tuple[Results, Results]:
        """The results to contrast. Against MAP, the mean and the posterior have MAP's prior."""
        results = self.results | (self.under_map_prior if shares_map_prior(ours, theirs) else {})
        return results[ours], results[theirs]

    def table(self) -> Any:
        """Each contender's scores over the folds, and its prior. A refused one has NaN."""
        found = self._table({name: self.results[name] for name in self.scored})
        found = found.reindex(pd.Index(self.names, name="method"))
        found = found.fillna(dict.fromkeys(COUNTS, 0)).astype(dict.fromkeys(COUNTS, int))
        return found.assign(prior=[self.priors[n] if n in self.scored else "" for n in self.names])

    def one_prior(self) -> Any:
        """As `table`, for MAP and the rows that `pair` gives its prior."""
        names = [n for n in ("map", *_AVERAGES) if {"map", n} <= set(self.scored)]
        found = self._table({name: self.pair(name, "map")[0] for name in names})
        return found.assign(prior=self.priors.get("map"))

    @staticmethod
    def _table(results: Mapping[str, Results]) -> Any:
        index = pd.Index(list(results), name="method")
        return pd.DataFrame([over_folds(each.folds) for each in results.values()], index)

    def differences(self) -> Any:
        """`method` minus `against` for every `pair`, by metric."""
        pairs = list(permutations(self.scored, 2))
        found = self.overlap.differences([self.pair(*names) for names in pairs])
        keys = [(*names, metric) for names in pairs for metric in PAIRED]
        index = pd.MultiIndex.from_tuples(keys, names=["method", "against", "metric"])
        return pd.DataFrame(found, index, list(COLUMNS)).sort_index()

    def require_a_method(self) -> None:
        """Raise the error of an extra model that failed, or of the methods if all of them did."""
        for name in self.extra.keys() & self.refused.keys():
            raise self.refused[name]
        own = [name for name in self.methods if name not in ("majority", "tree")]
        if own and all(name in self.refused for name in own):
            raise self.refused[own[0]]

    def notes(self) -> list[str]:
        """Why scores are absent, infinite or other than they seem."""
        reasons, notes = defaultdict(list), []
        for name, error in self.refused.items():
            reasons[str(error)].append(name)
        notes += [f"No {' or '.join(names)}: {reason}" for reason, names in reasons.items()]
        table = self.table()
        if infinite := _with_rows(table["zero_rows"]):
            notes.append(
                f"Log-loss is infinite for {listed(infinite)}: the true class got probability 0, "
                "as happens when a count of 0 is not smoothed."
            )
        if lost := _with_rows(self.impossible):
            notes.append(f"Rows impossible in every class got the class prior: {listed(lost)}.")
        if self.absent:
            notes.append(
                f"Some folds test a class that they have no training rows of: "
                f"{listed(sorted(self.absent, key=str))}. Only a prior can give it any probability."
            )
        if table["auc"].isna().all():
            notes.append("AUC needs two classes among a fold's test rows. Use fewer folds.")
        if self.tree_limits:
            notes.append(
                f"To stay quick, the tree gets {listed(self.tree_limits)}. A full tree may do "
                "better."
            )
        return notes

    def _of_method(self, name: str, fits: MethodFits, unseen: Examples) -> _Predicted:
        if name == "majority":
            counts = fits.examples.class_counts
            return np.tile(counting.log(counts / counts.sum()), (len(unseen.labels), 1)), None
        if name == "tree":
            tree = Tree(fits.training, fits.examples, self.study.seed)
            self.tree_limits = tree.limits or self.tree_limits
            return tree.log_proba(unseen.table), None
        if name == "stacked":
            return fits.stack.proba(unseen.table, as_log=True), None
        found, impossible = fits[name].proba_and_impossible(unseen.table, as_log=True)
        self.impossible[name] += impossible
        return found, fits[name]

    def _of_extra(self, name: str, train: Ints, test: Ints) -> _Predicted:
        study, model = self.study, clone(self.extra[name])
        classes, weights = study.examples.classes, study.examples.weights
        options = {} if weights is None else {_weight_keyword(name, model): weights[train]}
        if isinstance(model, Classifier):
            options["classes"] = classes
        unseeded = [k for k, v in model.get_params().items() if v is None]
        model.set_params(**{k: study.seed for k in unseeded if k.endswith("random_state")})
        out, X = np.full((len(test), len(classes)), -np.inf), study.raw(test)
        try:
            model.fit(study.raw(train), study.y(train), **options)
            if not hasattr(model, "predict_proba"):
                out[np.arange(len(test)), match_labels(model.predict(X), len(test), classes)] = 0
                return out, None
            with np.errstate(divide="ignore"):
                out[:, positions_in(classes, np.asarray(model.classes_))] = (
                    model.predict_log_proba(X)
                    if hasattr(model, "predict_log_proba")
                    else np.log(model.predict_proba(X))
                )
            if np.isnan(out).any():
                raise ValueError("its probabilities hold NaN.")
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"The extra model {name!r} failed: {error}\nIt gets X as it was given, so any "
                "encoding or imputing belongs in a Pipeline with it."
            ) from error
        return out, model.fitted_ if isinstance(model, Estimator) else None


def _with_rows(counts: Any) -> list[str]:
    return [f"{name} ({count(n, 'row')})" for name, n in counts.items() if n]


def _weight_keyword(name: str, model: Any) -> str:
    if isinstance(model, Pipeline):
        return f"{model.steps[-1][0]}__{_weight_keyword(name, model[-1])}"
    if not has_fit_parameter(model, "sample_weight"):
        raise ValueError(
            f"The extra model {name!r} takes no sample_weight, so its row would not be comparable. "
            "Leave it out, or repeat the rows in place of weighting them."
        )
    return "sample_weight"
