"""Worked examples, as arithmetic that owes nothing to the package."""

from math import prod
from statistics import NormalDist


def share(first, second):
    """Bayes' rule for two classes: the probability of the first, from their joint probabilities."""
    return first / (first + second)


# Manning, Raghavan and Schütze, Introduction to Information Retrieval, chapter 13: P(China) for
# "Chinese Chinese Chinese Tokyo Japan". Each product is the class prior, then the words.
CHINA_ADD_ONE = share(3 / 4 * (3 / 7) ** 3 * (1 / 14) ** 2, 1 / 4 * (2 / 9) ** 5)
# Chinese is present, then Tokyo and Japan, and Beijing, Shanghai and Macao are absent.
CHINA_BERNOULLI = share(3 / 4 * 4 / 5 * (1 / 5) ** 2 * (3 / 5) ** 3, 1 / 4 * (2 / 3) ** 6)
# Each class is scored by the inverse of the other's likelihood, with no class prior.
CHINA_COMPLEMENT = share((2 / 9) ** -5, (3 / 7) ** -3 * (1 / 14) ** -2)


def china_predictive(prior):
    """Under Dirichlet(1), by Pólya's urn: each word of the query is counted before the next."""
    china = 6 / 14 * 7 / 15 * 8 / 16 * 1 / 17 * 1 / 18
    other = 2 / 9 * 3 / 10 * 4 / 11 * 2 / 12 * 2 / 13
    return share(prior * china, (1 - prior) * other)


# Quinlan's weather table, with 5 days of "no" and 9 of "yes": P(no | sunny, cool, high, windy).
WEATHER_MLE = share(5 / 14 * 3 / 5 * 1 / 5 * 4 / 5 * 3 / 5, 9 / 14 * 2 / 9 * 3 / 9 * 3 / 9 * 3 / 9)
_NO, _YES = 4 / 8 * 2 / 8 * 5 / 7 * 4 / 7, 3 / 12 * 4 / 12 * 4 / 11 * 4 / 11
WEATHER_ADD_ONE = share(5 / 14 * _NO, 9 / 14 * _YES)
WEATHER_POSTERIOR = share(6 / 16 * _NO, 10 / 16 * _YES)  # one is added to each class too

# The person example in Wikipedia's "Naive Bayes classifier": four males, then four females.
PEOPLE = {
    "height": [6, 5.92, 5.58, 5.92, 5, 5.5, 5.42, 5.75],
    "weight": [180, 190, 170, 165, 100, 150, 130, 150],
    "foot": [12, 11, 12, 10, 6, 8, 7, 9],
}
SEXES = ["male"] * 4 + ["female"] * 4
PERSON = {"height": 6, "weight": 130, "foot": 8}
# `from_samples` takes the n - 1 variance.
MALE, FEMALE = (
    prod(NormalDist.from_samples(PEOPLE[name][rows]).pdf(x) for name, x in PERSON.items()) / 2
    for rows in (slice(4), slice(4, 8))
)
