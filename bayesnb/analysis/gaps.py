"""Gaps whose rate differs by class, in columns whose gaps the model skips."""

from collections.abc import Hashable, Iterator

import numpy as np
from scipy import stats

from bayesnb.analysis.findings import FALSE_ALARM, Finding
from bayesnb.analysis.remedies import Adviser
from bayesnb.arrays import Bools, Ints
from bayesnb.data.errors import show
from bayesnb.data.examples import Examples
from bayesnb.data.table import ArrayTable, Table
from bayesnb.kernels.threads import chunks
from bayesnb.model.gaps import SAME_GAPS, with_informative_gaps
from bayesnb.model.profile import Profile


def _gaps_by_column(table: Table) -> dict[Hashable, Bools]:
    """The gaps of each column that has both gaps and values."""
    if table.is_numeric():  # a wide or sparse table is slow to take apart, and seldom has any
        parts = (table.rows(rows) for rows in chunks(len(table), table.stored_width()))
        if not any(np.isnan(part.stored().values).any() for part in parts):
            return {}
    each = ((name, table.column(j).gaps()) for j, name in enumerate(table.names))
    return {name: gaps for name, gaps in each if gaps.any() and not gaps.all()}


def telling_gaps(adviser: Adviser, table: Table, labels: Ints) -> Iterator[Finding]:
    fitted, given = adviser.fitted, set(table.names)
    if not (modelled := [name for name in fitted.plan.families if name in given]):
        return
    gaps = _gaps_by_column(table.select(modelled))
    counted = [gaps.pop(name) for name in fitted.plan.gaps if name in gaps]
    skipped = [
        name
        for name, own in gaps.items()
        if not any(np.corrcoef(own, other)[0, 1] > SAME_GAPS for other in counted)
    ]
    if not skipped:
        return
    view = table.select(skipped)
    if view.is_numeric():  # a sparse table would be profiled as counts
        view = ArrayTable(view.numbers(), view.names)
    profile = Profile.of(Examples.read(view, labels), None, is_whole=True)
    classes, codes, rows = np.unique(labels, return_inverse=True, return_counts=True)
    for name in with_informative_gaps(profile):
        missing = np.bincount(codes, gaps[name])
        # Among many columns, one would pass the Bayes factor by chance.
        if stats.chi2_contingency([missing, rows - missing]).pvalue > FALSE_ALARM / len(skipped):
            continue
        rates = missing / rows
        most, least = (
            f"{rates[k]:.1%} of class {show(fitted.classes[classes[k]])}"
            for k in (rates.argmax(), rates.argmin())
        )
        finding = f"Column {show(name)} is missing in {most}, but in {least}."
        # Another option for one column of a joint family would part it from the others.
        group = next(group for group in fitted.plan.groups if name in group.columns)
        columns = group.columns if group.family.joint else (name,)
        sentence = f"Count the gaps of {show(name)} as evidence"
        remedy = adviser.adjust(sentence, columns, missing="informative")
        yield Finding("gaps", str(name), float(np.ptp(rates)), finding, (remedy,))
