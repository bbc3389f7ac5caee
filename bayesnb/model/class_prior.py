"""The probabilities of the classes before a row is seen: fixed, or learned under a Dirichlet."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesnb.arrays import Array, Floats
from bayesnb.blocks.summed_out import ONLY_A_MODE, in_order
from bayesnb.conjugates import DirichletArray
from bayesnb.data.errors import show
from bayesnb.families.update import Method
from bayesnb.priors import Dirichlet


@dataclass(frozen=True, eq=False)
class ClassPrior:
    """`fixed` probabilities, a Dirichlet's `concentration`, or with neither, the class shares.

    If some labels are hidden, `counts` are expected ones, and `completions` holds the counts under
    each of a sampler's draws of those labels, as (draws, classes). EM alone has no draws.
    """

    counts: Floats
    method: Method
    concentration: Floats | None = None
    fixed: Floats | None = None
    completions: Floats | None = None

    @classmethod
    def read(cls, stated: Any, classes: Array, counts: Floats, method: Method) -> ClassPrior:
        stated = as_shares(stated)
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
        return masses / total if (total := masses.sum()) else np.full(len(masses), 1 / len(masses))

    def posterior(self) -> DirichletArray | None:
        """The posterior, unless the probabilities are taken as known: of shape (1, classes), or
        with a row for each completion."""
        if self.concentration is None:
            return None
        counts = self.counts if self.completions is None else self.completions
        return DirichletArray.over(np.array([0, len(self.counts)]), self.concentration + counts)

    def draw(self, n: int, rng: np.random.Generator) -> Floats:
        """(n, classes) draws of the probabilities."""
        if (posterior := self.posterior()) is None:
            return np.tile(self.probabilities(), (n, 1))
        if self.completions is None:
            return posterior.draw(n, rng)[0][:, 0]
        if not len(self.completions):
            raise ValueError(ONLY_A_MODE)
        each = replace(posterior, alpha=posterior.alpha[in_order(n, len(self.completions))])
        return np.asarray(each.draw(1, rng)[0][0])

    def spread(self, tails: Floats) -> Floats:
        """Each probability's standard deviation and its two quantiles, as (3, classes)."""
        if (posterior := self.posterior()) is None or len(self.counts) == 1:
            return np.stack([0 * self.counts, *[self.probabilities()] * 2])
        if self.completions is None:
            (marginal,) = posterior.marginals()
            return np.vstack([marginal.std(), *map(marginal.ppf, tails)])
        if not len(self.completions):
            return np.full((3, len(self.counts)), np.nan)
        draws = self.draw(4000, np.random.default_rng(0))
        return np.vstack([draws.std(axis=0), np.quantile(draws, tails, axis=0)])


def as_shares(stated: Any) -> Any:
    """The table that `prevalence` gives as a mapping from class to share, and all else as it is."""
    return dict(stated["share"].items()) if "share" in getattr(stated, "columns", ()) else stated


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
