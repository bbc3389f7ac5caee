"""Each method's prior, in words."""

from numbers import Real
from typing import Any

import pandas as pd

from bayesnb.families.base import Family
from bayesnb.families.conjugate import ConjugateFamily
from bayesnb.model.fitted import Fitted
from bayesnb.priors import FittedPriors
from bayesnb.studies.fits import METHODS, MethodFits


def priors_in_words(fits: MethodFits, scored: list[str]) -> dict[str, str]:
    """The prior of each method that was scored."""
    priors: dict[str, str] = {
        n: _in_words(fits[n], fits.same_prior) for n in METHODS if n in scored
    }
    if "calibrated" in scored:
        settings = fits["calibrated"].settings
        if fits.settings.exponent != 1:
            exponents = f"the likelihood to the power {fits.settings.exponent:g}"
        elif fits.model.calibrate == "temperature":
            exponents = "one learned exponent on the likelihood"
        else:
            exponents = "a learned exponent on each column"
        priors["calibrated"] = f"as {settings.method}, with {exponents}"
    if "stacked" in scored:
        priors["stacked"] = (
            "in each member as posterior, with learned exponents; joined columns: "
            "NormalInverseWishart(default); the members' weights: Dirichlet(alpha=3)"
        )
    return priors


def _in_words(fitted: Fitted, same_prior: bool) -> str:
    """The priors of a fit, family by family."""
    method, stated = fitted.settings.method, fitted.settings.class_prior
    classes = "Dirichlet(alpha=1)" if stated is None else _brief(stated)
    if method == "mle":
        fixed = fitted.class_prior.fixed is not None
        return f"none; classes: {classes}" if fixed else "none"
    plus_one = same_prior or method == "map"
    families = (
        f"{type(block.family).__name__}: {_of_family(block.family, plus_one)}"
        for block in fitted.blocks
    )
    return "; ".join([*dict.fromkeys(families), f"classes: {classes}"])


def _brief(value: Any) -> str:
    value = value.to_dict() if isinstance(value, pd.Series) else value
    text = value if isinstance(value, str) else " ".join(repr(value).split())
    return text if len(text) <= 160 else text[:157] + "..."


def _of_family(family: Family[Any], plus_one: bool) -> str:
    """`plus_one` says that each pseudo-count is one higher, as it is for MAP."""
    if not isinstance(family, ConjugateFamily):
        return "as its function declares"
    if isinstance(family.prior, FittedPriors):
        return "the given prior_"
    if family.prior is not None:
        return _brief(family.prior)
    conjugate, alpha = family.conjugate, family.pseudo_count
    name, added = conjugate.plain.__name__, 1 if plus_one and conjugate.pseudo_counts else 0
    if isinstance(alpha, Real):
        values = (f"{key}={float(alpha) + added:g}" for key in conjugate.pseudo_counts)
        return f"{name}({', '.join(values)})"
    source = "default" if alpha is None else "alpha"
    return f"{name}({source} + 1)" if added else f"{name}({source})"
