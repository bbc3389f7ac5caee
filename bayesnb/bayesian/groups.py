"""Draws as the groups that ArviZ reads."""

from collections import defaultdict
from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
import xarray as xr

from bayesnb.arrays import Array, Floats, Ints, Parameters
from bayesnb.bayesian.simulation import prior_class_probabilities
from bayesnb.bayesian.views import CLASS_PROBABILITY, View, draw_chosen, views_of
from bayesnb.blocks import ExactBlock
from bayesnb.data.table import Table
from bayesnb.families.counting import log
from bayesnb.fitted import Fitted
from bayesnb.inference import SampledBlock
from bayesnb.inference.naming import CLASS_LABEL, coordinate
from bayesnb.kernels.threads import chunks
from bayesnb.limits import check_size

#: The most cells in a predictive group. Beyond it, only the first draws are replicated.
PREDICTIVE_CELLS = 2**25
_PRIOR_DRAWS = 500
_BATCH = 2**23


def as_arviz(groups: dict[str, Any]) -> Any:
    """An `InferenceData` under ArviZ 0.x, and a `DataTree` from 1.0."""
    import arviz as az

    if az.__version__.startswith("0."):
        return az.InferenceData(**groups)
    return xr.DataTree.from_dict(groups)


def to_arviz(
    fitted: Fitted,
    rows: tuple[Table, Ints] | None,
    draws: int | None,
    chains: int | None,
    features: Any,
    rng: np.random.Generator,
) -> Any:
    for name, value in ("draws", draws), ("chains", chains):
        if not (value is None or (isinstance(value, Integral) and value > 0)):
            raise ValueError(f"{name} must be a whole number, 1 or more, but it is {value!r}.")
    chosen = views_of(fitted, "to_arviz", features)
    sampled = [b.solution.chains for b in fitted.blocks if isinstance(b, SampledBlock)]
    usual = sampled[0].shape if sampled else (4, 1000)
    export = _Export(fitted, chosen, (chains or usual[0], draws or usual[1]), rng)
    export.check_size(0 if rows is None else len(rows[0]))
    if rows is None:
        export.add_posterior()
    else:
        export.add_everything(*rows)
    return as_arviz(export.datasets())


class _Export:
    def __init__(
        self, fitted: Fitted, views: list[View], shape: tuple[int, int], rng: np.random.Generator
    ) -> None:
        self.fitted, self.views, self.shape, self.rng = fitted, views, shape, rng
        self.n = shape[0] * shape[1]
        self.groups: dict[str, dict[str, Any]] = defaultdict(dict)
        self.coords = {CLASS_LABEL: coordinate(fitted.classes)}
        for view in views:
            own = view.process.other_coords | {"feature": view.entries}
            if view.process.cell_dim == "column":
                own["column"] = [view.block.columns[j] for j in view.cells.tolist()]
            self.coords |= {view.naming(dim): coordinate(values) for dim, values in own.items()}

    def check_size(self, n_rows: int) -> None:
        size = sum(len(view.entries) * len(view.process.dims) for view in self.views)
        remedy = "Choose some columns or words with features=, or ask for fewer draws."
        check_size(self.n * size * len(self.fitted.classes), f"{self.n:,} draws", remedy)
        what = f"The log likelihood of {n_rows:,} rows under {self.n:,} draws"
        check_size(self.n * n_rows, what, "Give fewer rows, or ask for fewer draws.")
        widths = (v.block.statistics.shape[1] for v in self.views)
        what = f"The observed and predicted cells of {n_rows:,} rows"
        check_size((self.shape[0] + 2) * n_rows * sum(widths), what, "Give fewer rows, or none.")

    def _add(self, group: str, name: str, dims: tuple[str, ...], values: Array) -> None:
        """`values` holds the chains end to end."""
        n_chains = 1 if group.startswith("prior") else self.shape[0]
        values = values.reshape(n_chains, -1, *values.shape[1:])
        self.groups[group][name] = (("chain", "draw", *dims), values)

    def _add_block(self, group: str, view: View, values: Parameters) -> None:
        for name, drawn in values.items():
            self._add(group, view.naming(name), view.naming.dims(*view.process.dims[name]), drawn)

    def _add_classes(self, group: str, probabilities: Floats) -> None:
        fixed = self.fitted.class_prior.concentration is None or len(self.fitted.classes) == 1
        if not fixed or not self.views:  # a constant would give R-hat nothing to divide by
            self._add(group, CLASS_PROBABILITY, (CLASS_LABEL,), probabilities)

    def _sampled(self, block: SampledBlock) -> Parameters:
        chains = block.solution.chains_of(*self.shape)
        stats = self.groups["sample_stats"]
        both: dict[str, Array]
        if stats:  # blocks are sampled apart: only divergences and energies combine
            both = {k: stats[k][1] + chains.stats[k] for k in ("diverging", "energy") if k in stats}
            stats.clear()
        else:
            both = {name: values.copy() for name, values in chains.stats.items()}
        stats |= {name: (("chain", "draw"), values) for name, values in both.items()}
        return {name: values.copy() for name, values in chains.pooled().items()}

    def _batches(self, view: View, n: int) -> list[slice]:
        return chunks(n, len(self.fitted.classes) * len(view.entries), _BATCH)

    def _exact(self, view: View, n: int) -> Parameters:
        shape = (n, len(self.fitted.classes), len(view.entries))
        out: Parameters = {name: np.empty(shape) for name in view.process.dims}
        for batch in self._batches(view, n):
            for name, values in draw_chosen(view, batch.stop - batch.start, self.rng).items():
                out[name][batch] = values
        return out

    def add_posterior(self) -> None:
        for view in self.views:
            if isinstance(view.block, SampledBlock):
                self._add_block("posterior", view, view.narrow(self._sampled(view.block)))
            elif isinstance(view.block, ExactBlock):
                view.block.require_proper(self.fitted.classes)
                self._add_block("posterior", view, self._exact(view, self.n))
            else:
                self._add_block("posterior", view, view.narrow(view.block.draw(self.n, self.rng)))
        self._add_classes("posterior", self.fitted.class_prior.draw(self.n, self.rng))

    def _whole_draws(self, view: View) -> Iterator[tuple[slice, Parameters]]:
        """Batches of draws of all a block's entries, which the likelihood of a row needs."""
        if isinstance(view.block, SampledBlock):
            yield slice(0, self.n), self._sampled(view.block)
            return
        for batch in chunks(self.n, int(np.prod(view.block.statistics.shape)), _BATCH):
            yield batch, view.block.draw(batch.stop - batch.start, self.rng)

    def add_everything(self, table: Table, labels: Ints) -> None:
        fitted, (n_chains, n_draws) = self.fitted, self.shape
        width = 1 + sum(view.block.statistics.shape[1] for view in self.views)
        affordable = max(1, PREDICTIVE_CELLS // (len(table) * width))
        per_chain = min(n_draws, max(1, affordable // n_chains))
        replicated = np.flatnonzero(np.arange(self.n) % n_draws < per_chain)
        n_prior = min(self.n, _PRIOR_DRAWS)

        probabilities = fitted.class_prior.draw(self.n, self.rng)
        log_likelihood = log(probabilities)[:, labels]
        chosen, priors = {view.block: view for view in self.views}, []
        for view, part in zip(views_of(fitted, "to_arviz"), fitted.views(table), strict=True):
            shown, batches, replicates = chosen.get(view.block), [], []
            if shown is not None:
                x = view.block.family.observed(part, view.block.statistics)
            for batch, draws in self._whole_draws(view):
                log_likelihood[batch] += view.process.own_scores(draws, part, labels).T
                if shown is not None:
                    batches.append(shown.narrow(draws))
                    within = replicated[(batch.start <= replicated) & (replicated < batch.stop)]
                    replicates += self._replicate(shown, draws, within - batch.start, labels, x)
            if shown is not None:
                self._add_block("posterior", shown, _joined(batches))
                self._add_rows("posterior_predictive", shown, np.stack(replicates))
                observed = x[:, shown.cells].astype(
                    replicates[0].dtype if (x % 1 == 0).all() else float
                )
                self.groups["observed_data"][shown.naming("x")] = (_row_dims(shown), observed)
                priors.append((shown, x))
        self._add_classes("posterior", probabilities)
        self._add("log_likelihood", "x", ("row",), log_likelihood)
        self.groups["observed_data"]["y"] = (("row",), labels.astype(np.int64))
        self._add_labels("posterior_predictive", probabilities[replicated], len(labels))
        self._add_priors(priors, labels, n_prior, min(n_prior, affordable))
        self.coords["row"] = list(range(len(table)))

    def _add_priors(
        self, observed: list[tuple[View, Floats]], labels: Ints, n: int, n_replicated: int
    ) -> None:
        for view, x in observed:
            batches, replicates = [], []
            for batch in chunks(n, int(np.prod(view.block.statistics.shape)), _BATCH):
                if (draws := view.process.draw_prior(batch.stop - batch.start, self.rng)) is None:
                    break
                batches.append(view.narrow(draws))
                within = np.arange(min(batch.stop, n_replicated) - batch.start)
                replicates += self._replicate(view, draws, within, labels, x)
            if batches:  # an improper prior has no draws
                self._add_block("prior", view, _joined(batches))
                self._add_rows("prior_predictive", view, np.stack(replicates))
        probabilities = prior_class_probabilities(self.fitted, n, self.rng)
        self._add_classes("prior", probabilities)
        self._add_labels("prior_predictive", probabilities[:n_replicated], len(labels))

    def _replicate(
        self, view: View, draws: Parameters, which: Ints, labels: Ints, x: Floats
    ) -> list[Array]:
        """Rows like `x`, with the same labels and the same gaps, under some of the draws."""
        cells, replicates = view.cells, []
        gaps = np.isnan(x[:, cells])
        for d in which.tolist():
            parameters = {name: values[d] for name, values in draws.items()}
            rows = view.process.sample(parameters, labels, self.rng, x)[:, cells]
            replicates.append(np.where(gaps, np.nan, rows) if gaps.any() else rows)
        return replicates

    def _add_rows(self, group: str, view: View, rows: Array) -> None:
        self._add(group, view.naming("x"), _row_dims(view), rows)

    def _add_labels(self, group: str, probabilities: Floats, n_rows: int) -> None:
        drawn = [self.rng.choice(len(p), n_rows, p=p) for p in probabilities]
        self._add(group, "y", ("row",), np.stack(drawn))

    def datasets(self) -> dict[str, Any]:
        datasets = {}
        for group, variables in self.groups.items():
            dataset = xr.Dataset(variables, attrs={"inference_library": "bayesnb"})
            coords = {dim: self.coords.get(dim, range(n)) for dim, n in dataset.sizes.items()}
            datasets[group] = dataset.assign_coords(coords)
        return datasets


def _row_dims(view: View) -> tuple[str, ...]:
    return view.naming.dims("row", view.process.cell_dim)


def _joined(batches: list[Parameters]) -> Parameters:
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
