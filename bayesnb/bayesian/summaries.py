"""Every parameter by MLE, by MAP and in full, side by side."""

from collections.abc import Hashable, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from bayesnb.arguments import check_share
from bayesnb.arrays import Array, Floats, Parameters
from bayesnb.bayesian.views import CLASS_PROBABILITY, View, entry_names, views_of
from bayesnb.blocks import ExactBlock
from bayesnb.class_prior import ClassPrior
from bayesnb.fitted import Fitted
from bayesnb.inference import NoModeError, SampledBlock
from bayesnb.limits import check_size

_COLUMNS = ("mle", "map", "mean", "sd", "lower", "upper", "boundary")

#: What a line of the summary holds while it is built: its figures, its index and their copies.
_NUMBERS_PER_LINE = 48

#: One parameter's columns of the summary, each of the parameter's own shape.
Figures = dict[str, Array]


def summary(fitted: Fitted, prob: float = 0.9, features: Any = None) -> pd.DataFrame:
    check_share("prob", prob)
    views, labels = views_of(fitted, "summary", features), fitted.classes.tolist()
    size = sum(len(view.entries) * len(view.process.dims) for view in views) * len(labels)
    remedy = "Choose some columns or words with features=."
    check_size(size * _NUMBERS_PER_LINE, "The summary", remedy)
    tails, tables = ((1 - prob) / 2, (1 + prob) / 2), []
    for view, entries in zip(views, entry_names(views), strict=True):
        block, dims = view.block, view.process.dims
        if isinstance(block, ExactBlock):
            found = _exact(view, block, tails)
        elif isinstance(block, SampledBlock):
            found = _sampled(view, block, tails)
        else:
            found = {name: _known(v) for name, v in view.narrow(block.estimate("mean")).items()}
        coords = view.process.other_coords | {"label": labels, "feature": entries}
        for name, figures in found.items():
            # Without a feature, a hyperparameter could be any block's.
            shown = name if "feature" in dims[name] else view.naming(name)
            tables.append(_table(shown, figures, dims[name], coords))
    if features is None:
        figures = _classes(fitted.class_prior, tails)
        tables.append(_table(CLASS_PROBABILITY, figures, ("label",), {"label": labels}))
    return _joined(tables)


def _spread(marginal: Any, tails: tuple[float, float]) -> Figures:
    """The sd and the interval. Most words share their counts, so equal cases are solved once."""
    arrays = np.broadcast_arrays(*marginal.args, *marginal.kwds.values())
    cases = pd.DataFrame({i: array.ravel() for i, array in enumerate(arrays)})
    case = cases.groupby(list(cases), sort=False, dropna=False).ngroup().to_numpy()
    distinct = np.empty((len(arrays), case.max() + 1))
    distinct[:, case] = cases.to_numpy().T
    n_args = len(marginal.args)
    fewer = marginal.dist(
        *distinct[:n_args], **dict(zip(marginal.kwds, distinct[n_args:], strict=True))
    )
    figures = {"sd": fewer.std(), "lower": fewer.ppf(tails[0]), "upper": fewer.ppf(tails[1])}
    return {name: values[case].reshape(arrays[0].shape) for name, values in figures.items()}


def _on_boundary(mode: Floats, support: str | None, within: Floats | float = 0) -> Array:
    if support in (None, "real"):
        return np.zeros(np.shape(mode), bool)
    return np.asarray((mode <= within) | ((mode >= 1 - within) & (support != "positive")))


def _known(values: Floats) -> Figures:
    return dict.fromkeys(_COLUMNS, values) | {"sd": 0 * values, "boundary": values != values}


def _exact(view: View, block: ExactBlock, tails: tuple[float, float]) -> dict[str, Figures]:
    posterior = block.fit.posterior.broadcast(block.statistics.shape)
    positions: Any = slice(None)
    if view.chosen is not None:
        posterior, positions = posterior.marginal(view.chosen)
    found = {}
    with np.errstate(all="ignore"):
        mle, mode = view.narrow(block.estimate("mle")), view.narrow(block.estimate("map"))
        both = zip(posterior.mean(), posterior.marginals(), strict=True)
        for (name, support), (mean, marginal) in zip(
            block.family.parameters.items(), both, strict=True
        ):
            figures = {"mean": mean} | _spread(marginal, tails)
            found[name] = {
                key: np.where(posterior.improper(), np.nan, values)[:, positions]
                for key, values in figures.items()
            } | {"mle": mle[name], "map": mode[name], "boundary": _on_boundary(mode[name], support)}
    return found


def _sampled(view: View, block: SampledBlock, tails: tuple[float, float]) -> dict[str, Figures]:
    def mode(method: Any) -> Parameters:
        try:
            return view.narrow(block.solution.mode(method))
        except NoModeError:
            return {}

    # The likelihood says nothing of the upper levels of a hierarchy, so they have no MLE.
    mle, modes = mode("mle"), mode("map")
    mle = mle and view.process.parameters(mle)
    supports, found = getattr(block.family, "parameters", {}), {}
    for name, draws in view.narrow(block.solution.chains.pooled()).items():
        lower, upper = np.quantile(draws, tails, axis=0)
        absent, sd = np.full(draws.shape[1:], np.nan), draws.std(axis=0, ddof=1)
        figures = {"mle": mle.get(name, absent), "map": modes.get(name, absent)}
        figures |= {"mean": draws.mean(axis=0), "sd": sd, "lower": lower, "upper": upper}
        boundary = _on_boundary(figures["map"], supports.get(name), within=1e-5 * sd)
        found[name] = figures | {"boundary": boundary}
    return found


def _classes(prior: ClassPrior, tails: tuple[float, float]) -> Figures:
    figures: Figures = {
        method: ClassPrior(prior.counts, method, prior.concentration, prior.fixed).probabilities()
        for method in ("mle", "map", "mean")
    }
    figures = _known(figures["mean"]) | figures
    if (posterior := prior.posterior()) is not None and len(prior.counts) > 1:
        figures |= _spread(posterior.marginals()[0], tails)
    return figures | {"boundary": _on_boundary(figures["map"], "simplex")}


_Table = tuple[tuple[Sequence[Hashable], ...], Figures]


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
