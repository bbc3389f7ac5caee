"""Training every contender on one fold's rows, and scoring it on the rows held out."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from bayesnb.arrays import Floats, Ints
from bayesnb.data.errors import CellError
from bayesnb.data.examples import Examples
from bayesnb.data.labels import match_labels, positions_in
from bayesnb.estimators.classifier import Classifier
from bayesnb.families import counting
from bayesnb.printing.words import count, listed, numbered
from bayesnb.studies.fits import METHODS, MethodFits
from bayesnb.studies.folds import Study
from bayesnb.studies.metrics import Scores, scores
from bayesnb.studies.tree import Tree

ROWS = ("majority", "tree", *METHODS, "calibrated", "stacked")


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
        self, study: Study, methods: Sequence[str], extra: Mapping[str, Any], same_prior: bool
    ) -> None:
        self.study, self.methods, self.extra, self.same_prior = study, methods, extra, same_prior
        self.names = [*methods, *extra]
        self.scores: dict[str, list[Scores]] = defaultdict(list)
        self.refused: dict[str, ValueError] = {}
        self.impossible = Counter[str]()
        self.tree_limits: list[str] = []
        self.absent: set[Any] = set()

    def run(self, train: Ints, test: Ints, bar: Any) -> tuple[MethodFits, dict[str, Floats]]:
        """Score one fold. Returns its fits, and each contender's log probabilities."""
        seen, unseen = self.study.divide(train, test)
        fits, found = MethodFits(self.study.model, seen, self.same_prior), {}
        lacking = (seen.class_counts == 0) & (unseen.class_counts > 0)
        self.absent |= set(seen.classes[lacking].tolist())
        for name in self.names:
            if name not in self.refused:
                try:
                    found[name] = (
                        self._of_extra(name, train, test)
                        if name in self.extra
                        else self._of_method(name, fits, unseen)
                    )
                except CellError:
                    raise
                except ValueError as error:
                    self.refused[name] = error
                    self.scores.pop(name, None)
            bar.update()
        for name, predicted in found.items():
            scored = scores(predicted, unseen.labels, unseen.weights)
            if name in self.extra and not hasattr(self.extra[name], "predict_proba"):
                scored = scored.without_probabilities()
            self.scores[name].append(scored)
        return fits, found

    @property
    def scored(self) -> list[str]:
        return [name for name in self.names if name not in self.refused]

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
        zeros = {name: sum(fold.zero_rows for fold in folds) for name, folds in self.scores.items()}
        if infinite := [f"{name} ({count(n, 'row')})" for name, n in zeros.items() if n]:
            notes.append(
                f"Log-loss is infinite for {listed(infinite)}: the true class got probability 0, "
                "as happens when a count of 0 is not smoothed."
            )
        if lost := [f"{name} ({count(n, 'row')})" for name, n in self.impossible.items() if n]:
            notes.append(f"Rows impossible in every class got the class prior: {listed(lost)}.")
        if self.absent:
            notes.append(
                f"Some folds test a class that they have no training rows of: "
                f"{listed(sorted(self.absent, key=str))}. Only a prior can give it any probability."
            )
        if self.tree_limits:
            notes.append(
                f"To stay quick, the tree gets {listed(self.tree_limits)}. A full tree may do "
                "better."
            )
        return notes

    def _of_method(self, name: str, fits: MethodFits, unseen: Examples) -> Floats:
        if name == "majority":
            counts = fits.examples.class_counts
            return np.tile(counting.log(counts / counts.sum()), (len(unseen.labels), 1))
        if name == "tree":
            tree = Tree(fits.training, fits.examples, self.study.seed)
            self.tree_limits = tree.limits or self.tree_limits
            return tree.log_proba(unseen.table)
        if name == "stacked":
            return fits.stack.proba(unseen.table, as_log=True)
        found, impossible = fits[name].proba_and_impossible(unseen.table, as_log=True)
        self.impossible[name] += impossible
        return found

    def _of_extra(self, name: str, train: Ints, test: Ints) -> Floats:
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
                return out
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
        return out


def _weight_keyword(name: str, model: Any) -> str:
    if isinstance(model, Pipeline):
        return f"{model.steps[-1][0]}__{_weight_keyword(name, model[-1])}"
    if not has_fit_parameter(model, "sample_weight"):
        raise ValueError(
            f"The extra model {name!r} takes no sample_weight, so its row would not be comparable. "
            "Leave it out, or repeat the rows in place of weighting them."
        )
    return "sample_weight"
