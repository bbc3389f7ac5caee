"""Draws as the groups that ArviZ reads."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from bayesnb.analysis.exact_loo import exact_loo, replace_if_misleading
from bayesnb.analysis.labelled_rows import Draws, LabelledRows, untied
from bayesnb.analysis.replicates import ObservedCells
from bayesnb.analysis.selection import CLASS_PROBABILITY, Selection, select
from bayesnb.analysis.simulation import first_draw, prior_class_probabilities
from bayesnb.arrays import Array, Floats, Ints, Parameters
from bayesnb.checks import check_count, check_size
from bayesnb.conjugates import DirichletArray
from bayesnb.data.table import Table
from bayesnb.deferred import xr
from bayesnb.inference.naming import CLASS_LABEL, coordinate
from bayesnb.inference.posterior import program_of
from bayesnb.kernels.threads import chunks
from bayesnb.model.fitted import Fitted

#: The most cells in a predictive group. Beyond it, only the first draws are replicated.
PREDICTIVE_CELLS = 2**25
_PRIOR_DRAWS = 500

#: Draws are made and scored in batches of at most so many numbers, and so many draws.
_BATCH, _BATCH_DRAWS = 2**23, 256


def to_arviz(
    fitted: Fitted,
    rows: tuple[Table, Ints] | None,
    draws: int | None,
    chains: int | None,
    features: Any,
    joint: bool,
    rng: np.random.Generator,
    calibrated_loo: Callable[[], Floats] | None = None,
) -> Any:
    for name, value in ("draws", draws), ("chains", chains):
        check_count(name, 1 if value is None else value, 1)
    chosen = select(fitted, "to_arviz", features)
    sampled = list(filter(None, (block.posterior.chains() for block in fitted.blocks)))
    usual = sampled[0].shape if sampled else (4, 1000)
    export = _Export(fitted, chosen, (chains or usual[0], draws or usual[1]), rng)
    if rows is None:
        export.add_posterior()
    else:
        export.add_everything(*rows, joint)
    is_exact = False
    if rows and not joint and (exact := exact_loo(fitted, *rows, calibrated_loo)) is not None:
        is_exact = replace_if_misleading(export.groups["log_likelihood"]["y"][1], exact, rng)
    datasets = export.datasets()
    if rows:
        held = "exact leave-one-out" if is_exact else "joint" if joint else "conditional"
        datasets["log_likelihood"].attrs["kind"] = held
    return xr.DataTree.from_dict(datasets)


class _Export:
    """Builds the groups. Each variable is allocated once, with its chains end to end, and filled
    batch by batch, so the export needs little more memory than its result."""

    def __init__(
        self,
        fitted: Fitted,
        selections: list[Selection],
        shape: tuple[int, int],
        rng: np.random.Generator,
    ) -> None:
        self.fitted, self.selections, self.shape, self.rng = fitted, selections, shape, rng
        self.n = shape[0] * shape[1]
        self.lengths = {"posterior": self.n, "log_prior": self.n}  # the draws in each group
        self.programs = {each: program_of(each.block, fitted.classes) for each in selections}
        self.groups: dict[str, dict[str, tuple[tuple[str, ...], Array]]] = defaultdict(dict)
        self.sample_stats: dict[str, Array] = {}
        self.cells: dict[Selection, ObservedCells] = {}
        self.coords = {CLASS_LABEL: coordinate(fitted.classes)}
        for selection in selections:
            own = selection.other_coords | {"feature": selection.names}
            own[selection.layout.cell_dim] = selection.cell_names
            self.coords |= {
                selection.naming(dim): coordinate(values) for dim, values in own.items()
            }

    def _check_size(self, n_rows: int, row_width: int) -> None:
        """Refuse a result that is too large, with the remedy for its largest part."""
        lengths = defaultdict(int, self.lengths)
        entries = sum(selection.size for selection in self.selections)
        parameters = (self.n + lengths["prior"]) * len(self.fitted.classes) * (entries + 1)
        # Besides the replicates: the observed cells, their coordinates, and working copies.
        copies = lengths["posterior_predictive"] + lengths["prior_predictive"] + 4
        parts = {
            "Choose some columns or words with features=, or ask for fewer draws.": parameters,
            "Ask for fewer draws, or give fewer rows.": self.n * n_rows,
            "Give fewer rows, or choose some columns with features=.": copies * n_rows * row_width,
        }
        what = f"{self.n:,} draws for {n_rows:,} rows" if n_rows else f"{self.n:,} draws"
        check_size(sum(parts.values()), what, max(parts, key=parts.__getitem__))

    def _store(self, group: str, name: str, dims: tuple[str, ...], at: Any, values: Array) -> None:
        """Put some draws of a variable at the positions `at` among all of them."""
        if name not in self.groups[group]:
            whole = np.empty((self.lengths[group], *values.shape[1:]), values.dtype)
            self.groups[group][name] = (dims, whole)
        self.groups[group][name][1][at] = values

    def _store_block(self, group: str, selection: Selection, at: slice, values: Parameters) -> None:
        for name, drawn in values.items():
            dims = selection.naming.dims(*selection.posterior.dims[name])
            self._store(group, selection.naming(name), dims, at, drawn)

    def _store_classes(self, group: str, at: slice, probabilities: Floats) -> None:
        alpha = self.fitted.class_prior.concentration
        fixed = alpha is None or len(self.fitted.classes) == 1
        if not fixed or not self.selections:  # a constant would give R-hat nothing to divide by
            self._store(group, CLASS_PROBABILITY, (CLASS_LABEL,), at, probabilities)
        if group == "posterior" and not fixed and alpha is not None:
            prior = DirichletArray.over(np.array([0, len(alpha)]), alpha)
            (logs,) = prior.log_density([probabilities[:, None]])
            self._store_log_prior(CLASS_PROBABILITY, at, logs)

    def _store_log_prior(self, name: str, at: slice, logs: Floats) -> None:
        by_draw = logs.reshape(len(logs), -1).sum(axis=1)
        self._store("log_prior", name, (), at, untied(by_draw, self.rng))

    def _store_posterior(self, selection: Selection, at: slice, values: Parameters) -> None:
        """Draws of all a block's entries, and the log density of its prior there."""
        self._store_block("posterior", selection, at, selection.narrow(values))
        for name, logs in self.programs[selection].log_prior(values).items():
            self._store_log_prior(selection.naming(name), at, logs)

    def _sampled(self, selections: list[Selection]) -> dict[Selection, Parameters]:
        """The draws of the blocks that need a sampler, whose statistics are kept."""
        found = {}
        for selection in selections:
            if (chains := selection.posterior.chains(self.shape)) is not None:
                found[selection], so_far = chains.pooled(), self.sample_stats
                if so_far:  # blocks are sampled apart: only divergences and energies combine
                    names = [name for name in ("diverging", "energy") if name in so_far]
                    self.sample_stats = {name: so_far[name] + chains.stats[name] for name in names}
                else:
                    self.sample_stats = {name: v.copy() for name, v in chains.stats.items()}
        return found

    def _draw(
        self, selection: Selection, batch: slice, sampled: dict[Selection, Parameters]
    ) -> Parameters:
        """Posterior draws of all a block's entries."""
        if selection in sampled:
            return {name: values[batch] for name, values in sampled[selection].items()}
        return selection.block.draw(batch.stop - batch.start, self.rng)

    def add_posterior(self) -> None:
        self._check_size(0, 0)
        sampled, classes = self._sampled(self.selections), self.fitted.classes
        for selection in self.selections:
            selection.block.require_proper(classes)
            width = selection.block.family.size_of_draw(len(classes), len(selection.names))
            for batch in chunks(self.n, width, _BATCH):
                if selection in sampled or selection.is_whole:
                    self._store_posterior(selection, batch, self._draw(selection, batch, sampled))
                else:  # at the cost of the chosen entries alone
                    size = batch.stop - batch.start
                    values = selection.block.draw(size, self.rng, selection.entries)
                    self._store_block("posterior", selection, batch, values)
        probabilities = self.fitted.class_prior.draw(self.n, self.rng)
        self._store_classes("posterior", slice(None), probabilities)
        if not all(each in sampled or each.is_whole for each in self.selections):
            self.groups.pop("log_prior", None)  # it would lack the entries that were not drawn

    def add_everything(self, table: Table, labels: Ints, joint: bool) -> None:
        n_chains, n_draws = self.shape
        row_width = 1 + sum(len(selection.cells) for selection in self.selections)
        # A replicate costs all of a block's entries, however few of them are kept.
        cost = len(table) * (
            1 + sum(selection.block.statistics.shape[1] for selection in self.selections)
        )
        affordable = max(1, PREDICTIVE_CELLS // cost)
        per_chain = min(n_draws, max(1, affordable // n_chains))
        self.lengths |= {
            "posterior_predictive": n_chains * per_chain,
            "log_likelihood": self.n,
            "prior": min(self.n, _PRIOR_DRAWS),
            "prior_predictive": min(self.n, _PRIOR_DRAWS, affordable),
        }
        self._check_size(len(table), row_width)

        # The label of a row depends on every block, whichever of them are shown.
        shown = {selection.block: selection for selection in self.selections}
        every = [
            shown.get(selection.block, selection) for selection in select(self.fitted, "to_arviz")
        ]
        rows = LabelledRows(self.fitted, self.fitted.views(table), labels)
        self._add_posterior_groups(every, rows, joint, per_chain)
        self._add_prior_groups(every, rows)
        for selection, cells in self.cells.items():
            self.groups["observed_data"][selection.naming("x")] = (cells.dims, cells.values)
        self.groups["observed_data"]["y"] = (("row",), labels.astype(np.int64))

    def _batches(self, n: int) -> list[slice]:
        size = len(self.fitted.classes)
        size += sum(b.family.size_of_draw(*b.statistics.shape) for b in self.fitted.blocks)
        return chunks(n, max(size, _BATCH / _BATCH_DRAWS), _BATCH)

    def _add_posterior_groups(
        self, every: list[Selection], rows: LabelledRows, joint: bool, per_chain: int
    ) -> None:
        sampled, log_likelihood = self._sampled(every), np.empty((self.n, len(rows.labels)))
        self.groups["log_likelihood"]["x" if joint else "y"] = (("row",), log_likelihood)
        # All at once, as a sampler's are, so that draws which share hidden labels stay paired.
        every_probability = self.fitted.class_prior.draw(self.n, self.rng)
        replicated = np.flatnonzero(np.arange(self.n) % self.shape[1] < per_chain)
        for batch in self._batches(self.n):
            blocks = [self._draw(selection, batch, sampled) for selection in every]
            probabilities = every_probability[batch]
            draws = Draws(probabilities, _for_likelihood(every, blocks))
            rows.write_log_likelihood(draws, joint, self.rng, log_likelihood[batch])
            self._add_batch("posterior", every, rows, batch, replicated, probabilities, blocks)

    def _add_prior_groups(self, every: list[Selection], rows: LabelledRows) -> None:
        replicated = np.arange(self.lengths["prior_predictive"])
        for batch in self._batches(self.lengths["prior"]):
            size = batch.stop - batch.start
            blocks = [selection.posterior.draw_prior(size, self.rng) or {} for selection in every]
            probabilities = prior_class_probabilities(self.fitted, size, self.rng)
            self._add_batch("prior", every, rows, batch, replicated, probabilities, blocks)

    def _add_batch(
        self,
        group: str,
        every: list[Selection],
        rows: LabelledRows,
        batch: slice,
        replicated: Ints,
        probabilities: Floats,
        blocks: list[Parameters],
    ) -> None:
        """Store a batch of draws, and what those among the `replicated` ones predict.

        A block with an improper prior has no draws, and then the labels have none either.
        """
        predictive = f"{group}_predictive"
        at = np.flatnonzero((batch.start <= replicated) & (replicated < batch.stop))
        which = replicated[at] - batch.start
        for selection, table, values in zip(every, rows.tables, blocks, strict=True):
            if selection not in self.selections or not values:
                continue
            if group == "posterior":
                self._store_posterior(selection, batch, values)
            else:
                self._store_block(group, selection, batch, selection.narrow(values))
            if selection not in self.cells:
                first = first_draw(values)
                self.cells[selection] = ObservedCells(selection, table, rows.labels, first)
            if at.size:
                replicates = self.cells[selection].replicate(values, which, self.rng)
                self._store(
                    predictive, selection.naming("x"), self.cells[selection].dims, at, replicates
                )
        self._store_classes(group, batch, probabilities)
        if at.size and all(blocks):
            draws = Draws(probabilities, _for_likelihood(every, blocks)).take(which)
            self._store(predictive, "y", ("row",), at, rows.draw_labels(draws, self.rng))

    def _dataset(self, variables: dict[str, Any], cell_coords: dict[str, Any]) -> Any:
        dataset = xr.Dataset(variables, attrs={"inference_library": "bayesnb"})
        coords = {dim: self.coords.get(dim, range(n)) for dim, n in dataset.sizes.items()}
        dataset = dataset.assign_coords(coords)
        for name, (dims, values) in cell_coords.items():
            if dims[0] in dataset.dims:  # with an index, so that `sel` can choose a feature
                dataset = dataset.assign_coords({name: (dims, values)}).set_xindex(name)
        return dataset

    def datasets(self) -> dict[str, Any]:
        cell_coords = {k: v for c in self.cells.values() for k, v in c.cell_coords().items()}
        datasets = {}
        for group, variables in self.groups.items():
            if group != "observed_data":
                n_chains = 1 if group.startswith("prior") else self.shape[0]
                by_chain = (n_chains, self.lengths[group] // n_chains)
                variables = {
                    name: (("chain", "draw", *dims), values.reshape(by_chain + values.shape[1:]))
                    for name, (dims, values) in variables.items()
                }
            datasets[group] = self._dataset(variables, cell_coords)
        if self.sample_stats:
            stats = {name: (("chain", "draw"), v) for name, v in self.sample_stats.items()}
            datasets["sample_stats"] = self._dataset(stats, {})
        return datasets


def _for_likelihood(selections: list[Selection], blocks: list[Parameters]) -> list[Parameters]:
    """Each block's draws without its hyperparameters."""
    return [
        selection.posterior.parameters(own)
        for selection, own in zip(selections, blocks, strict=True)
    ]
