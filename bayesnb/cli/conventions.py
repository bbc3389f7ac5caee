"""A training file's conventions: saving them in the model, and applying them to later files."""

import math
import warnings
from collections.abc import Hashable, Mapping
from dataclasses import replace

from bayesnb.data.errors import show
from bayesnb.files.column_type import ColumnType
from bayesnb.files.reader import DataFile
from bayesnb.files.reading import ColumnReading, Percent, Reading
from bayesnb.model.fitted import Fitted
from bayesnb.model.stack import Predictor, with_each_member

#: Fractions and percentage points differ by 100. Sizes within this factor count as one scale.
_SAME_SCALE = 5
#: The power of ten by which each scale multiplies a fraction.
_POWER = {"fraction": 0, "points": 2}


def with_reading(
    fitted: Predictor, file: DataFile, types: Mapping[str, ColumnType], target: str
) -> Predictor:
    """The same model, knowing how its training file was read."""
    sizes, options = _typical_sizes(file, types), file.options
    columns = {
        name: ColumnReading(
            format=column_type.format if column_type.format_is_known else None,
            unit=column_type.unit,
            latest_year=column_type.latest_year,
            size=sizes.get(name),
        )
        for name, column_type in types.items()
        if column_type.format or name in sizes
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

    def remembering(member: Fitted) -> Fitted:
        plan = replace(member.plan, reading=reading)
        return replace(member, training=replace(member.training, plan=plan))

    return with_each_member(fitted, remembering)


def _typical_sizes(file: DataFile, types: Mapping[str, ColumnType]) -> dict[str, float]:
    """The mean absolute value of each column of numbers, in the file's first batch."""
    batch = file.parse(next(file.raw_batches()), types)
    numeric = (batch[name] for name in types if batch[name].dtype.is_numeric())
    means = {column.name: column.cast(float).fill_nan(None).abs().mean() for column in numeric}
    return {name: m for name, m in means.items() if isinstance(m, float) and 0 < m < math.inf}


def match_percent_scale(
    file: DataFile, source: str, column_type: ColumnType, fitted: Fitted, name: Hashable
) -> ColumnType:
    """The type that gives the file's column `source` the scale of the model's column `name`.

    Where only one of the two has percent signs, the other may hold 0.86 or 86 for 86%.
    """
    reading, stated = fitted.plan.reading or Reading(), file.options.percent
    had_signs, has_signs = reading.column(name).unit == "%", column_type.unit == "%"
    if not (had_signs or has_signs):
        return column_type
    trained: Percent | None = reading.percent if had_signs else stated
    given: Percent | None = (stated or "fraction") if has_signs else stated
    if trained and given:
        power = _POWER[trained] - _POWER[given]
        return replace(column_type, rescale_power=power)
    size = _typical_sizes(file, {source: column_type}).get(source)
    if size is None:  # nothing but zeros and gaps
        return column_type
    trained_size = reading.column(name).size or _size_from_statistics(fitted, name)
    side = "the training data" if has_signs else file.path.name
    cure = f"Say what a bare number of {side} is, with {file.options.percent_hint()}."
    other_scale = -2 if trained == "fraction" else 2
    for power in 0, other_scale:
        if trained_size and _is_same_scale(size * 10.0**power, trained_size):
            if power:
                taken = "86% as 86" if has_signs else f"86 as {86 * 10**power:g}"
                warnings.warn(
                    f"Column {show(source)} is put on the scale that it had in training, which "
                    f"takes {taken}. {cure}",
                    stacklevel=2,
                )
            return replace(column_type, rescale_power=power)
    raise ValueError(
        f"Column {show(source)} holds percentages, but their scale in {side} is unknown. {cure}"
    )


def _is_same_scale(one: float, other: float) -> bool:
    """Fractions seldom pass 1, so a 2 beside 0.5 may well be 2%, however near the two are."""
    return 1 / _SAME_SCALE < one / other < _SAME_SCALE and (one > 1) == (other > 1)


def _size_from_statistics(fitted: Fitted, name: Hashable) -> float | None:
    """The typical size of a column's numbers, for a model that saved none from its file."""
    if name in fitted.left_out:  # it is only a parent
        return None
    block = fitted.block_of(name)
    sizes = block.family.root_mean_square(block.statistics)
    return None if sizes is None else float(sizes[block.columns.index(name)])
