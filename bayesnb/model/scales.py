"""The answers of the usual Likert scales, which have an order that their strings do not show."""

from collections.abc import Collection
from typing import Any

from bayesnb.data.levels import loosely

#: Each scale from low to high. A step lists its synonyms, of which a column uses one.
_SCALES = (
    "strongly disagree < disagree < somewhat disagree, slightly disagree"
    " < neutral, neither agree nor disagree, undecided"
    " < somewhat agree, slightly agree < agree < strongly agree",
    "very dissatisfied, very unsatisfied < dissatisfied, unsatisfied < somewhat dissatisfied"
    " < neutral, neither satisfied nor dissatisfied"
    " < somewhat satisfied < satisfied < very satisfied",
    "very unlikely < unlikely < neutral < likely < very likely",
    "never < rarely, seldom < sometimes, occasionally < often, frequently < very often < always",
    "very poor, very bad < poor, bad < fair, average < good < very good < excellent",
    "전혀 그렇지 않다, 매우 그렇지 않다 < 그렇지 않다 < 보통이다, 보통 < 그렇다 < 매우 그렇다",
    "매우 불만족, 매우 불만 < 불만족, 불만 < 보통이다, 보통 < 만족 < 매우 만족",
)


def likert_order(values: Collection[Any]) -> tuple[str, ...]:
    """The values from low to high, if they are five or more answers of one scale. Otherwise ().

    With fewer, a later batch would be likely to bring an answer that has no place.
    """
    if not 5 <= len(values) <= 7 or not all(isinstance(value, str) for value in values):
        return ()
    for scale in _SCALES:
        rank = {word: i for i, step in enumerate(scale.split(" < ")) for word in step.split(", ")}
        ranks = {rank.get(loosely(value)): value for value in values}
        if None not in ranks and len(ranks) == len(values):
            return tuple(ranks[i] for i in range(len(rank)) if i in ranks)
    return ()
