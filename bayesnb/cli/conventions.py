"""A training file's conventions: noting them in the model, and holding later files to them."""

import math
import warnings
from collections.abc import Hashable, Mapping
from dataclasses import replace

from bayesnb.data.errors import show
from bayesnb.files.column_type import ColumnType
from bayesnb.files.reader import DataFile
from bayesnb.files.reading import ColumnReading, Percent, Reading
from bayesnb.model.fitted import Fitted

#: The two scales of a percentage are 100 apart. Sizes within this factor are on the same one.
_SAME_SCALE = 5


def with_reading(
    fitted: Fitted, file: DataFile, types: Mapping[str, ColumnType], target: str
) -> Fitted:
    """The same model, knowing how its training file was read."""
    sizes, options = _sizes(file, types), file.options
    columns = {
        name: ColumnReading(
            kind.format if kind.format_is_known else None,
            kind.unit,
            kind.latest_year,
            sizes.get(name),
        )
        for name, kind in types.items()
        if kind.format or name in sizes
    }
    reading = Reading(
        names=tuple(name for name in file.names if name in types),
        target=target,
        has_header=file.has_header,
        encoding=options.encoding,
        separator=file.separator,
        missing=tuple(options.missing),
        not_missing=tuple(options.not_missing),
        percent=options.percent or "fraction",
        columns=columns,
    )
    plan = replace(fitted.plan, reading=reading)
    return replace(fitted, training=replace(fitted.training, plan=plan))


def _sizes(file: DataFile, types: Mapping[str, ColumnType]) -> dict[str, float]:
    """The mean absolute value of each column of numbers, in the file's first batch."""
    batch = file.parse(next(file.raw_batches()), types)
    numeric = (batch[name] for name in types if batch[name].dtype.is_numeric())
    means = {column.name: column.cast(float).fill_nan(None).abs().mean() for column in numeric}
    return {name: m for name, m in means.items() if isinstance(m, float) and 0 < m < math.inf}


def on_trained_scale(
    file: DataFile, source: str, kind: ColumnType, fitted: Fitted, name: Hashable
) -> ColumnType:
    """The type that gives the file's column `source` the scale of the model's column `name`.

    Where only one of the two has percent signs, the other may hold 0.86 or 86 for 86%.
    """
    reading, stated = fitted.plan.reading or Reading(), file.options.percent
    had_signs, has_signs = reading.column(name).unit == "%", kind.unit == "%"
    if not (had_signs or has_signs):
        return kind
    trained: Percent | None = reading.percent if had_signs else stated
    given: Percent | None = (stated or "fraction") if has_signs else stated
    if trained and given:
        return replace(
            kind, rescale_power=0 if trained == given else 2 if given == "fraction" else -2
        )
    size = _sizes(file, {source: kind}).get(source)
    if size is None:  # nothing but zeros and gaps
        return kind
    trained_size = reading.column(name).size or _modelled_size(fitted, name)
    side = "the training data" if has_signs else file.path.name
    cure = f"Say what a bare number of {side} is, with {file.options.percent_hint()}."
    for places in 0, -2 if trained == "fraction" else 2:
        if trained_size and _are_on_one_scale(size * 10.0**places, trained_size):
            if places:
                taken = "86% as 86" if has_signs else f"86 as {86 * 10**places:g}"
                warnings.warn(
                    f"Column {show(source)} is put on the scale that it had in training, which "
                    f"takes {taken}. {cure}",
                    stacklevel=2,
                )
            return replace(kind, rescale_power=places)
    raise ValueError(
        f"Column {show(source)} holds percentages, but their scale in {side} is unknown. {cure}"
    )


def _are_on_one_scale(one: float, other: float) -> bool:
    """Fractions seldom pass 1, so a 2 beside 0.5 may well be 2%, however near the two are."""
    return 1 / _SAME_SCALE < one / other < _SAME_SCALE and (one > 1) == (other > 1)


def _modelled_size(fitted: Fitted, name: Hashable) -> float | None:
    """The size of a column's numbers by its statistics, for a model that has no note of it."""
    block = fitted.block_of(name)
    sizes = block.family.root_mean_square(block.statistics)
    return None if sizes is None else float(sizes[0])
