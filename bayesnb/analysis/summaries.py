"""Every parameter by MLE, by MAP and in full, side by side."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from bayesnb.analysis.selection import CLASS_PROBABILITY, Selection, distinct_names, select
from bayesnb.arrays import Array, Bools, Floats, Parameters
from bayesnb.checks import check_share, check_size
from bayesnb.families.base import Support
from bayesnb.families.update import Method
from bayesnb.inference import NoModeError
from bayesnb.model import prior_names
from bayesnb.model.class_prior import ClassPrior
from bayesnb.model.date_names import date_names
from bayesnb.model.fitted import Fitted

_COLUMNS = ("mle", "map", "mean", "sd", "lower", "upper", "boundary")

#: What a line of the summary holds while it is built: its figures, its index and their copies.
_NUMBERS_PER_LINE = 48

#: One parameter's columns of the summary, each of the parameter's own shape.
type Figures = dict[str, Array]


def summary(fitted: Fitted, prob: float = 0.9, features: Any = None) -> pd.DataFrame:
    check_share("prob", prob)
    selections, labels = select(fitted, "summary", features), fitted.classes.tolist()
    size = sum(selection.size for selection in selections) * len(labels)
    remedy = "Choose some columns or words with features=."
    check_size(size * _NUMBERS_PER_LINE, "The summary", remedy)
    tails, tables, dated = np.array([1 - prob, 1 + prob]) / 2, [], date_names(fitted)
    for selection, names in zip(selections, distinct_names(selections), strict=True):
        dims = selection.posterior.dims
        coords = selection.other_coords | {
            "label": labels,
            "feature": [dated.get(name, name) for name in names],
        }
        for name, figures in _figures(selection, tails).items():
            # Without a feature, a hyperparameter could be any block's.
            shown = name if "feature" in dims[name] else selection.naming(name)
            tables.append(_table(shown, figures, dims[name], coords))
    if features is None:
        figures = _classes(fitted.class_prior, tails)
        tables.append(_table(CLASS_PROBABILITY, figures, ("label",), {"label": labels}))
    return _joined(tables).rename_axis(columns=f"prior: {prior_names.label(fitted)}")


def _estimate(selection: Selection, method: Method) -> Parameters:
    try:
        with np.errstate(all="ignore"):
            return selection.narrow(selection.posterior.estimate_variables(method))
    except NoModeError:
        return {}


def _figures(selection: Selection, tails: Floats) -> dict[str, Figures]:
    posterior, found = selection.posterior, {}
    mle, mode, mean = (_estimate(selection, method) for method in ("mle", "map", "mean"))
    ends = posterior.quantile(tails, selection.entries)
    for name, sd in posterior.sd(selection.entries).items():
        absent, (lower, upper) = np.full(sd.shape, np.nan), ends[name]
        if posterior.exact and posterior.exact.is_learned:  # the mean is under one of many priors
            centre = np.where(np.isfinite(mean[name]), mean[name], lower)
            lower, upper = np.minimum(lower, centre), np.maximum(upper, centre)
        found[name] = {
            "mle": mle.get(name, absent),
            "map": mode.get(name, absent),
            "mean": np.where(np.isnan(lower), np.nan, mean.get(name, absent)),
            "sd": sd,
            "lower": lower,
            "upper": upper,
            "boundary": _on_boundary(
                mode.get(name, absent), sd, posterior.family.parameters.get(name)
            ),
        }
    return found


def _on_boundary(mode: Floats, sd: Floats, support: Support | None) -> Bools:
    """Where an estimated mode is at the edge of its range, or as near as an optimiser gets."""
    if support in (None, "real"):
        return np.zeros(np.shape(mode), bool)
    within = 1e-5 * np.nan_to_num(sd, posinf=0)
    at_one = (mode >= 1 - within) & (support != "positive")
    return np.asarray(((mode <= within) | at_one) & (sd != 0))


def _classes(prior: ClassPrior, tails: Floats) -> Figures:
    mle, mode, mean = (replace(prior, method=m).probabilities() for m in ("mle", "map", "mean"))
    sd, lower, upper = prior.spread(tails)
    if prior.completions is not None:  # with hidden labels, each method has counts of its own
        own = {"posterior": "mean"}.get(prior.method, prior.method)
        found = {"mle": mle, "map": mode, "mean": mean}
        mle, mode, mean = (v if name == own else v * np.nan for name, v in found.items())
    boundary = (mode <= 0) | (mode >= 1)
    return dict(zip(_COLUMNS, (mle, mode, mean, sd, lower, upper, boundary), strict=True))


type _Table = tuple[tuple[Sequence[Hashable], ...], Figures]


def _table(name: str, figures: Figures, dims: tuple[str, ...], coords: dict[str, Any]) -> _Table:
    """The three levels of a parameter's rows, and its figures in the order of their product."""
    order = sorted(range(len(dims)), key=lambda axis: dims[axis] != "label")
    shape = np.shape(figures["mean"])
    others = [coords.get(dims[a], range(shape[a])) for a in order if dims[a] != "label"]
    features = (
        others[0] if len(others) == 1 else [", ".join(map(str, at)) for at in product(*others)]
    )
    labels = coords["label"] if "label" in dims else [""]
    flat = {key: np.reshape(figures[key], shape).transpose(order).ravel() for key in _COLUMNS}
    return ([name], labels, features), flat


def _joined(tables: list[_Table]) -> pd.DataFrame:
    levels: list[dict[Hashable, int]] = [{}, {}, {}]
    codes = []
    for keys, _ in tables:
        own = [
            [level.setdefault(key, len(level)) for key in some]
            for level, some in zip(levels, keys, strict=True)
        ]
        codes.append(np.reshape(np.meshgrid(*own, indexing="ij"), (3, -1)))
    # Rows in the order of their codes, so that pandas can look them up without a warning.
    joined = np.concatenate(codes, axis=1)
    order = np.lexsort(joined[::-1])
    index = pd.MultiIndex(
        [pd.Index(list(level), tupleize_cols=False) for level in levels],
        joined[:, order],
        names=["parameter", "label", "feature"],
    )
    columns = {key: np.concatenate([flat[key] for _, flat in tables])[order] for key in _COLUMNS}
    return pd.DataFrame(columns, index)
