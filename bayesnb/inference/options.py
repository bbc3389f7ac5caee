"""The check of `sampler`, which runs whether or not anything will be sampled."""

import difflib
import inspect
from collections.abc import Iterable, Mapping
from typing import Any

from bayesnb.checks import check_choice, check_count, check_share
from bayesnb.data.errors import show
from bayesnb.deferred import pm

#: The options that every sampler takes. Any other needs `pm.sample`.
COMMON_OPTIONS = {
    "chains",
    "cores",
    "draws",
    "nuts_sampler",
    "progressbar",
    "random_seed",
    "target_accept",
    "tune",
}

_USUAL = "draws, tune, chains and target_accept"
_SAMPLERS = ("nutpie", "pymc", "numpyro", "blackjax")

#: Arguments of `pm.sample` and NUTS that name the model or its variables, which bayesnb chooses.
_RESERVED = {"model", "var_names", "vars"}


def check_options(sampler: Mapping[str, Any]) -> None:
    """Refuse an option that PyMC does not know, or a value that it cannot use."""
    for name, least in ("draws", 4), ("chains", 1), ("tune", 1):
        check_count(f"sampler's {name}", sampler.get(name, least), least)
    if sampler.get("cores") is not None:
        check_count("sampler's cores", sampler["cores"], 1)
    check_share("sampler's target_accept", sampler.get("target_accept", 0.8))
    if sampler.get("nuts_sampler") is not None:
        check_choice("sampler's nuts_sampler", sampler["nuts_sampler"], _SAMPLERS)
    if not set(sampler) <= COMMON_OPTIONS:
        _check_with_pymc(sampler)


def _check_with_pymc(sampler: Mapping[str, Any]) -> None:
    """The rarer options differ between versions, so the installed PyMC is asked for them."""
    of_nuts = _arguments(pm.NUTS.__init__) | _arguments(
        pm.step_methods.hmc.base_hmc.BaseHMC.__init__
    )
    _check_names("sampler", sampler, _arguments(pm.sample) | of_nuts | {"nuts"})
    nested = sampler.get("nuts", {})
    if not isinstance(nested, Mapping):
        raise ValueError(f"sampler's nuts must be a dict of options, but it is {show(nested)}.")
    if sampler.get("nuts_sampler") in (None, "pymc"):  # other samplers have options of their own
        _check_names("sampler's nuts", nested, of_nuts)


def _arguments(function: Any) -> set[str]:
    parameters = inspect.signature(function).parameters.values()
    return {p.name for p in parameters if p.default is not p.empty} - _RESERVED


def _check_names(where: str, names: Iterable[Any], known: set[str]) -> None:
    for name in names:
        if name not in known:
            close = difflib.get_close_matches(str(name), known, n=1)
            advice = f"Did you mean {close[0]!r}?" if close else f"The usual ones are {_USUAL}."
            raise ValueError(
                f"{where} has {show(name)}, which is no option that bayesnb can give PyMC. {advice}"
            )
