"""The estimator for rows that have no label."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Self

import numpy as np
from scipy import special
from sklearn.base import clone

from bayesnb.arrays import Array, Floats
from bayesnb.checks import MAX_CLASSES, check_count
from bayesnb.data.examples import HIDDEN, Examples
from bayesnb.data.inputs import as_table
from bayesnb.data.labels import read_weights, require_weight
from bayesnb.data.table import Table
from bayesnb.deferred import pd
from bayesnb.estimators.estimator import CannotStreamError, Estimator
from bayesnb.families.conjugate import as_conjugate
from bayesnb.latent.no_labels import find_classes


@dataclass(eq=False, repr=False)
class LatentClass(Estimator):
    """Naive Bayes in which every label is hidden: latent class analysis, for any mix of columns.

        label[row] ~ Categorical(class_probability)
        x[row]     ~ each column's family, with parameters[label[row]]

    The classes are numbered from 0, the largest first.

    Parameters
    ----------
    n_classes : int, default 2
        `compare_n_classes` helps to choose it.
    features : family or mapping, optional
        As in `NaiveBayes`. Families need conjugate priors.
    method : {"posterior", "mean", "map", "mle"}, default "posterior"
        "mle" and "map" come from EM. The others go on from there by Gibbs sampling.
    n_init : int, default 20
        How many random starts EM takes. The best is kept.
    sampler : dict, optional
        The "draws", "tune" and "chains" of Gibbs sampling.

    `class_prior`, `n_threads` and `random_state` are those of `NaiveBayes`.

    Examples
    --------
    >>> import bayesnb as bnb
    >>> X = {"fever": [1, 1, 1, 1, 0, 0], "cough": [1, 1, 1, 1, 0, 0], "rash": [0, 0, 0, 0, 1, 1]}
    >>> bnb.LatentClass(2, method="map", random_state=0).fit_predict(X)
    array([0, 0, 0, 0, 1, 1])
    """

    n_classes: int = 2
    features: Any = None
    _: KW_ONLY
    n_init: int = 20

    # These concern labels or PyMC, so they are no parameters here.
    calibrate: bool = field(default=False, init=False)
    engine: Any = field(default="auto", init=False)
    repeats: Any = field(default="auto", init=False)
    unlabelled: str = field(default="learn", init=False)

    def declared_features(self) -> Any:
        return self.features

    def require_streaming(self) -> None:
        raise CannotStreamError(
            "LatentClass revisits all the rows, so it cannot partial_fit or merge."
        )

    def read_examples(
        self, table: Table, y: Any, sample_weight: Any = None, classes: Any = None
    ) -> Examples:
        check_count("n_classes", self.n_classes, 1)
        require_weight(weights := read_weights(sample_weight, len(table)))
        if classes is None:
            n_rows = len(table) if weights is None else np.count_nonzero(weights)
            if self.n_classes > min(n_rows, MAX_CLASSES):
                raise ValueError(
                    f"n_classes is {self.n_classes:,}, but X has {n_rows:,} sample(s), and the "
                    f"limit is one class for each, up to {MAX_CLASSES:,}."
                )
            classes = np.arange(self.n_classes)
        labels = np.full(len(table), HIDDEN, np.int32)
        return Examples(table, classes, labels, weights, np.zeros(len(classes)))

    def fit(self, X: Any, y: None = None, sample_weight: Any = None) -> Self:  # type: ignore[override]
        """Find the classes. X and `sample_weight` are as in `NaiveBayes.fit`, and `y` is ignored.

        A table of distinct answers can come with their frequencies as the weights.
        """
        check_count("n_init", self.n_init, 1)
        settings, rows = self.settings(), self.read_examples(as_table(X), y, sample_weight)
        return self._keep(find_classes(self.plan_for(rows), rows, settings, int(self.n_init)))

    def fit_predict(self, X: Any, y: None = None, sample_weight: Any = None) -> Array:
        """Fit, and give each row's most probable class."""
        return self.fit(X, y, sample_weight).predict(X)

    def score_samples(self, X: Any) -> Floats:
        """log p(row), with the class summed out. Under "posterior", the parameters are too."""
        return np.asarray(special.logsumexp(self.predict_joint_log_proba(X), axis=1))

    def score(self, X: Any, y: None = None, sample_weight: Any = None) -> float:
        """The mean log likelihood of a row."""
        return _mean(self.score_samples(X), sample_weight)

    def compare_n_classes(
        self, X: Any, n_classes: Iterable[int] = range(1, 7), sample_weight: Any = None
    ) -> Any:
        """Fit this model by maximum likelihood with each number of classes. It need not be fitted.

        Returns
        -------
        DataFrame
            log_likelihood, parameters, aic, bic
                The least BIC is the usual choice.
            separation
                From 0 to 1: one less the mean entropy of the memberships, over its greatest.
            smallest
                The share of the smallest class.
            replicated
                How many starts came within 0.1 of the best. If only one did, raise `n_init`.
        """
        if not np.iterable(n_classes):
            raise ValueError(
                f"n_classes must be a list, such as [2, 3, 4], but it is {n_classes!r}."
            )
        models = (clone(self).set_params(n_classes=n, method="mle") for n in n_classes)
        lines = {
            m.n_classes: m.fit(X, None, sample_weight)._criteria(X, sample_weight) for m in models
        }
        return pd.DataFrame.from_dict(lines, "index").rename_axis("n_classes")

    def _criteria(self, X: Any, sample_weight: Any) -> dict[str, float]:
        fitted, climb = self.fitted_, self._climb("Criteria")
        log_likelihood = climb.rows * self.score(X, None, sample_weight)
        free = sum(
            as_conjugate(b.family, "BIC", b.title).count_parameters(b.statistics)
            for b in fitted.blocks
        )
        free += (fitted.class_prior.fixed is None) * (self.n_classes - 1)
        proba, _ = fitted.proba_and_impossible(self._query(X), as_log=False)
        entropy = _mean(special.entr(proba).sum(axis=1), sample_weight)
        return {
            "log_likelihood": log_likelihood,
            "parameters": free,
            "aic": 2 * free - 2 * log_likelihood,
            "bic": np.log(climb.rows) * free - 2 * log_likelihood,
            "separation": 1 - entropy / np.log(self.n_classes) if self.n_classes > 1 else np.nan,
            "smallest": self.class_prior_.min(),
            "replicated": climb.replicated,
        }

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.classifier_tags = "density_estimator", None
        tags.target_tags.required = False
        return tags


def _mean(values: Floats, sample_weight: Any) -> float:
    """A row of weight 0 does not count, even if it is impossible."""
    weights = read_weights(sample_weight, len(values))
    counted = values if weights is None else np.where(weights > 0, values, 0)
    return float(np.average(counted, weights=weights))
