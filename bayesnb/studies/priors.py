"""Each method's prior, in words."""

from typing import Any

import numpy as np
import pandas as pd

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
        settings, asked = fits["calibrated"].settings, fits.model.calibrate
        exponents = (
            f"the likelihood to the power {fits.settings.exponent:g}"
            if fits.settings.exponent != 1
            else "one learned exponent on the likelihood"
            if asked == "temperature"
            else "a learned exponent on each column"
        )
        priors["calibrated"] = f"as {settings.method}, with {exponents}"
    return priors


def _in_words(fitted: Fitted, same_prior: bool) -> str:
    """The priors of a fit, family by family."""
    method, stated = fitted.settings.method, fitted.settings.class_prior
    classes = "Dirichlet(alpha=1)" if stated is None else _brief(stated)
    if method == "mle":
        fixed = fitted.class_prior.fixed is not None
        return f"none; classes: {classes}" if fixed else "none"
    raised = same_prior or method == "map"
    families = (
        f"{type(block.family).__name__}: {_of_family(block.family, raised)}"
        for block in fitted.blocks
    )
    return "; ".join([*dict.fromkeys(families), f"classes: {classes}"])


def _brief(value: Any) -> str:
    value = value.to_dict() if isinstance(value, pd.Series) else value
    text = value if isinstance(value, str) else " ".join(repr(value).split())
    return text if len(text) <= 160 else text[:157] + "..."


def _of_family(family: Any, raised: bool) -> str:
    if not isinstance(family, ConjugateFamily):
        return "as its function declares"
    if family.prior is not None:
        return (
            "the given prior_" if isinstance(family.prior, FittedPriors) else _brief(family.prior)
        )
    conjugate, alpha = family.conjugate, family.pseudo_count
    name, more = conjugate.plain.__name__, raised and bool(conjugate.pseudo_counts)
    if np.isscalar(alpha):
        values = (f"{key}={family.pseudo_count + more:g}" for key in conjugate.pseudo_counts)
        return f"{name}({', '.join(values)})"
    return f"{name}({'default' if alpha is None else 'alpha'}{' + 1' * more})"
