"""How well a model does on rows that it has not seen. For `fit`, it is refitted without them."""

import math
import textwrap
import warnings
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import clone

from bayesnb.arrays import Floats, Ints
from bayesnb.data.kept_rows import KeptRows
from bayesnb.kernels.scores import auc_and_average_precision, score_rows
from bayesnb.printing.words import count
from bayesnb.studies.folds import Study, naive_member_of

#: Of five folds, no more are scored once they have given so many rows.
_ENOUGH_ROWS = 2000


class HeldOutScore(NamedTuple):
    """The baseline knows only the class shares. Log-loss is infinite if a truth was ruled out."""

    rows: int
    training_rows: int
    accuracy: float
    log_loss: float
    auc: float
    baseline_accuracy: float
    baseline_log_loss: float

    @classmethod
    def of(cls, folds: list[tuple[Floats, Ints]], training_rows: int) -> Self:
        """From the log probabilities and the labels of each fold."""
        log_proba, labels = map(np.concatenate, zip(*folds, strict=True))
        shares = np.bincount(labels) / len(labels)
        # Fold by fold, as in `compare`: the probabilities of two fits do not rank together.
        aucs = [auc for fold in folds for auc in _aucs(*fold)]
        figures = (
            np.mean(log_proba.argmax(axis=1) == labels),
            -log_proba[np.arange(len(labels)), labels].mean(),
            np.mean(aucs) if aucs else np.nan,
            shares.max(),
            -np.log(shares[labels]).mean(),
        )
        return cls(len(labels), training_rows, *map(float, figures))

    def as_json(self) -> dict[str, float | None]:
        return {name: v if math.isfinite(v) else None for name, v in self._asdict().items()}

    def __str__(self) -> str:
        auc = "" if math.isnan(self.auc) else f" (AUC {self.auc:.3f})"
        return textwrap.fill(
            f"On {count(self.rows, 'row')} that it had not seen, after {self.training_rows:,} "
            f"training rows, it was right for {self.accuracy:.1%}{auc}, with a log-loss of "
            f"{self.log_loss:.3f}. Guessing from the class shares gives "
            f"{self.baseline_accuracy:.1%} and {self.baseline_log_loss:.3f}.",
            79,
        )


def _aucs(log_proba: Floats, labels: Ints) -> list[float]:
    """Of each class that has rows, against the others."""
    (_, scores), present = score_rows(log_proba, labels), np.unique(labels)
    ranked = present if len(present) > 1 else ()
    return [auc_and_average_precision(scores[k], labels == k, None)[0] for k in ranked]


def held_out_score(model: Any, sample: KeptRows) -> HeldOutScore | None:
    """None if the rows are too few to fit the model without some of them."""
    try:
        with warnings.catch_warnings(action="ignore"):  # the fit to all the rows has warned
            return _cross_validate(model, sample)
    except ValueError:
        return None


def _cross_validate(model: Any, sample: KeptRows) -> HeldOutScore:
    classes, labels = sample.classes, sample.labels
    study = Study.read(naive_member_of(model), sample.X, classes[labels], None, model.random_state)
    model = clone(model).set_params(features=study.model.features)  # which drops row numbers
    folds = []
    for train, test in study.splits(5, None)[0]:
        model.fit(study.raw(train), study.y(train), classes=classes)
        folds.append((model.predict_log_proba(study.raw(test)), labels[test]))
        if sum(len(scored) for _, scored in folds) >= _ENOUGH_ROWS:
            break
    return HeldOutScore.of(folds, len(train))
