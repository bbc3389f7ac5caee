"""Scores under normal and Student-t curves, one for each class and column."""

from typing import NoReturn

import numpy as np

from bayesnb.arrays import Floats
from bayesnb.data.table import Table
from bayesnb.families.contrasts import ROUNDING, Contrast, Contrasting
from bayesnb.kernels import gaussian as kernels
from bayesnb.kernels.jit import require_shape


def normal_or_t_scorer(
    centre: Floats, scale: Floats, constant: Floats, power: Floats | None
) -> Contrasting:
    """Scores constant - t, or constant - power * log(1 + t), with t = scale * (x - centre)**2."""
    curves = np.empty((*centre.shape, 4))
    curves[..., 0], curves[..., 1], curves[..., 2] = centre, scale, constant
    curves[..., 3] = 0 if power is None else power
    # Columns of equal power go side by side, where they share a logarithm.
    order = np.add.reduce(curves[..., 3]).argsort(kind="stable")
    place, curves = order.argsort(), curves.take(order, axis=1)

    def score(table: Table, out: Floats) -> None:
        X = table.numbers()
        require_shape(curves, out.shape[1], X.shape[1], 4)
        if not kernels.normal_or_t(X, place, curves, power is not None, out):
            refuse_extreme(table, remoteness(X))

    def remoteness(X: Floats) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            return np.asarray(np.abs(X - centre[0]) * np.sqrt(scale.max(axis=0) + 1e-300))

    def contrast(table: Table, reference: int) -> Contrast:
        X, found = table.numbers().astype(float), Contrast.zero(len(table), len(curves))
        by_column, present = curves[:, place].transpose(0, 2, 1), ~np.isnan(X)
        gaps_of = _normal_gaps if power is None else _student_t_gaps
        for k, ours in enumerate(by_column):
            gaps, sizes = gaps_of(X, ours, by_column[reference])
            found.gaps[:, k] = gaps.sum(axis=1, where=present)
            found.errors[:, k] = ROUNDING * sizes.sum(axis=1, where=present)
        return found

    return Contrasting(score, contrast, remoteness)


def _normal_gaps(X: Floats, ours: Floats, theirs: Floats) -> tuple[Floats, Floats]:
    """One normal log density less another, and the size of the terms that rounding can change.

    Each curve is (centre, scale, constant, power) by column. The difference is factored, so that
    the squares cancel exactly where the scales are equal.
    """
    (centre, scale, constant, _), (their_centre, their_scale, their_constant, _) = ours, theirs
    gap, their_gap = X - centre, X - their_centre
    of_narrower = np.where(scale > their_scale, gap, their_gap)
    least, most = np.minimum(scale, their_scale), np.maximum(scale, their_scale)
    of_scales = of_narrower * (scale - their_scale) * of_narrower
    of_centres = least * (their_centre - centre) * (gap + their_gap)
    centres = (centre != their_centre) * (np.abs(centre) + np.abs(their_centre))
    sizes = of_narrower * (most * (scale != their_scale)) * of_narrower
    sizes += least * centres * (np.abs(gap) + np.abs(their_gap))
    return constant - their_constant - of_scales - of_centres, sizes


def _student_t_gaps(X: Floats, ours: Floats, theirs: Floats) -> tuple[Floats, Floats]:
    """As `_normal_gaps`, for Student's t."""
    first, second = (
        constant - power * np.log1p((X - centre) * scale * (X - centre))
        for centre, scale, constant, power in (ours, theirs)
    )
    return first - second, (np.abs(first) + np.abs(second)) * (ours != theirs).any(axis=0)


def refuse_extreme(table: Table, sizes: Floats, family: str = "Gaussian") -> NoReturn:
    """Name the cell that has the largest of the (rows, columns) sizes."""
    row, column = divmod(int(np.nanargmax(sizes)), sizes.shape[1])
    reason = (
        f"{family} needs finite values that are not too large to square and compare. Mark the "
        "value as missing, or rescale the column."
    )
    table.refuse_cell(row, column, table.numbers()[row, column], reason)
