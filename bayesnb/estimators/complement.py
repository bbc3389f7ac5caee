"""The complement classifier, under scikit-learn's name and with its fitted attributes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesnb.arrays import Floats
from bayesnb.estimators.presets import Preset
from bayesnb.families.complement import Complement
from bayesnb.priors import Hyperparameter


@dataclass(eq=False, repr=False, kw_only=True)
class ComplementNB(Preset):
    """Counts, classified by how badly they fit all the other classes together.

    It takes the arguments of `MultinomialNB`, and `norm` to normalise each class's weights. It is
    no generative model, so it has no evidence, simulation or PyMC model of the rows.

    The classifier is meant to ignore the sizes of the classes, so `class_prior` is "uniform"
    unless given. With `alpha=1, method="map"` it is scikit-learn's default model.
    """

    _family = Complement
    _counts = True

    class_prior: Any = "uniform"
    alpha: Hyperparameter | None = None
    norm: bool = False

    @property
    def feature_log_prob_(self) -> Floats:
        """What one count adds to the score, -log P(column | other classes): (classes, columns)."""
        family: Any = self.fitted_.blocks[0].family
        return np.asarray(family.weights(self._estimate("p")))

    @property
    def feature_count_(self) -> Floats:
        return np.array(self._statistics.counts)

    @property
    def feature_all_(self) -> Floats:
        return np.asarray(self.feature_count_.sum(axis=0))
