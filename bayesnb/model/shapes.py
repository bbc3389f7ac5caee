"""How far the columns of a sample are from bell curves, by their moments and their ties."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from bayesnb.arrays import Bools, Floats
from bayesnb.data.sample import RowSample, count_distinct
from bayesnb.kernels.moments import shape_sums

#: Ties are looked for in so many of the sample's rows.
_FIRST_ROWS = 64


@dataclass(frozen=True, eq=False)
class Shapes:
    """For each column: the weight of its `cells`, their `skewness` and `kurtosis`, the p-value of
    Jarque and Bera's test of `normality` within the classes, and whether it `may_have_ties`."""

    cells: Floats
    skewness: Floats
    kurtosis: Floats
    normality: Floats
    may_have_ties: Bools

    @classmethod
    def of(cls, sample: RowSample) -> Shapes:
        n_classes, n_columns = len(sample.classes), sample.x.shape[1]
        with np.errstate(all="ignore"):  # a column may be constant, blank or infinite
            unit = 1 / (sample.high - sample.low)  # so that fourth powers cannot overflow

            def sums_around(centre: Floats) -> Floats:
                sums = np.zeros((n_classes, 5, n_columns))
                centre = np.ascontiguousarray(np.broadcast_to(centre, (n_classes, n_columns)))
                shape_sums(sample.x, sample.labels, sample.observations, centre, unit, sums)
                return sums

            rough = sums_around(sample.low)
            means = np.nan_to_num(rough[:, 1] / rough[:, 0])
            within = sums_around(sample.low + means / unit)
            pooled = _pooled(within, means - rough[:, 1].sum(axis=0) / rough[:, 0].sum(axis=0))
            if sample.one_row < 1:  # the sample may have missed a lone outlier
                lowest = -rough[:, 1].sum(axis=0) / pooled[0]
                for extreme in lowest, lowest + 1:
                    pooled += sample.one_row * extreme ** np.arange(5)[:, None]
            skewness, kurtosis = _standardised(pooled)
            normality = _jarque_bera(within[sample.is_class])
        return cls(pooled[0], skewness, kurtosis, normality, _may_have_ties(sample))


def _pooled(within: Floats, offsets: Floats) -> Floats:
    """From (classes, 5, columns) sums of powers around the class means, those around the mean."""
    sums = np.zeros(within.shape[1:])
    for p in range(5):
        for q in range(p + 1):
            sums[p] += special.comb(p, q) * (within[:, q] * offsets ** (p - q)).sum(axis=0)
    return sums


def _standardised(sums: Floats) -> tuple[Floats, Floats]:
    n, _, squares, cubes, fourths = sums
    return cubes / n / (squares / n) ** 1.5, fourths / n / (squares / n) ** 2


def _jarque_bera(within: Floats) -> Floats:
    """Each class of 8 rows or more adds its statistic. One that is constant is not normal."""
    n, (skewness, kurtosis) = within[:, 0], _standardised(within.swapaxes(0, 1))
    by_class = np.nan_to_num(n / 6 * (skewness**2 + (kurtosis - 3) ** 2 / 4), nan=np.inf)
    counted = n >= 8
    statistic, freedom = by_class.sum(axis=0, where=counted), 2 * counted.sum(axis=0)
    return np.where(freedom > 0, special.chdtrc(freedom, statistic), 1)


def _may_have_ties(sample: RowSample) -> Bools:
    """False only where a value cannot be common, which spares sorting most measurements."""
    weights = sample.observations
    distinct = count_distinct(sample.x[:_FIRST_ROWS])
    is_even = weights.max() * len(weights) < 2 * weights.sum()
    return np.asarray((distinct < 0.9 * min(_FIRST_ROWS, max(len(weights), 12))) | ~is_even)
