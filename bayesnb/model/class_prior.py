"""The probabilities of the classes before a row is seen: fixed, or learned under a Dirichlet."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesnb.arrays import Array, Floats
from bayesnb.conjugates import DirichletArray
from bayesnb.data.errors import show
from bayesnb.families.update import Method
from bayesnb.priors import Dirichlet


@dataclass(frozen=True, eq=False)
class ClassPrior:
    """`fixed` probabilities, a Dirichlet's `concentration`, or with neither, the class shares."""

    counts: Floats
    method: Method
    concentration: Floats | None = None
    fixed: Floats | None = None

    @classmethod
    def read(cls, stated: Any, classes: Array, counts: Floats, method: Method) -> "ClassPrior":
        if stated is None:
            return cls(counts, method, np.ones(len(classes)))
        if isinstance(stated, Dirichlet):
            alpha = stated.alpha
            each = (
                np.full(len(classes), float(alpha))
                if isinstance(alpha, int | float)
                else _by_class(alpha, classes)
            )
            if method == "map" and (each + counts < 1).any():
                message = "class_prior has no mode where a concentration plus its count is below 1"
                warnings.warn(f"{message}, so MAP gives those classes probability 0.", stacklevel=2)
            return cls(counts, method, each)
        if isinstance(stated, str) and stated in ("uniform", "empirical"):
            uniform = np.full(len(classes), 1 / len(classes))
            return cls(counts, method, fixed=uniform if stated == "uniform" else None)
        fixed = _by_class(stated, classes)
        # A mapping may also name classes that have not arrived yet.
        whole = (
            np.array([p for _, p in stated.items()], float) if hasattr(stated, "items") else fixed
        )
        if not ((whole >= 0).all() and abs(whole.sum() - 1) < 1e-6 and fixed.any()):
            raise ValueError(
                "class_prior must hold probabilities of 0 or more that sum to 1, but it is "
                f"{show(stated)}."
            )
        return cls(counts, method, fixed=fixed / fixed.sum())

    def masses(self, counts: Floats) -> Floats:
        """Unnormalised probabilities for these counts: with pseudo-counts, less 1 for MAP."""
        if self.fixed is not None:
            return self.fixed
        if self.concentration is None or self.method == "mle":
            return counts
        if self.method == "map":
            return np.maximum(counts + (self.concentration - 1), 0)
        return counts + self.concentration

    def probabilities(self) -> Floats:
        masses = self.masses(self.counts)
        return masses / masses.sum() if masses.any() else np.full(len(masses), 1 / len(masses))

    def posterior(self) -> DirichletArray | None:
        """The posterior of shape (1, classes), unless the probabilities are taken as known."""
        if self.concentration is None:
            return None
        return DirichletArray.over(
            np.array([0, len(self.counts)]), self.concentration + self.counts
        )

    def draw(self, n: int, rng: np.random.Generator) -> Floats:
        """(n, classes) draws of the probabilities."""
        if (posterior := self.posterior()) is None:
            return np.tile(self.probabilities(), (n, 1))
        return posterior.draw(n, rng)[0][:, 0]


def _by_class(stated: Any, classes: Array) -> Floats:
    if hasattr(stated, "items"):
        given = dict(stated.items())
        if absent := [label for label in classes.tolist() if label not in given]:
            raise ValueError(
                f"class_prior names {show(list(given))}, but not the class {show(absent[0])}. "
                "Give every class a value."
            )
        stated = [given[label] for label in classes.tolist()]
    values = np.asarray(stated)
    if values.dtype.kind not in "iuf" or values.shape != classes.shape:
        raise ValueError(
            'class_prior must be a Dirichlet, "uniform", "empirical", a mapping from label to '
            f"probability or a list for the {len(classes)} classes {show(classes.tolist())}, but "
            f"it is {show(stated)}."
        )
    return values.astype(float)
