"""What the user's `features` says of each column."""

from collections import Counter
from collections.abc import Hashable, Mapping
from typing import Any

from bayesnb.arrays import Names
from bayesnb.data.errors import show
from bayesnb.data.table import positions_of
from bayesnb.families.base import CONSTANT, Family, LeftOut
from bayesnb.printing.by_column import Features
from bayesnb.priors import ConjugatePrior, Prior

type Choice = Family[Any] | LeftOut

DROPPED = LeftOut.because("dropped")


def serves_all(features: Any) -> bool:
    """Whether `features` is one family that takes all the columns as they are, as one group."""
    is_family = isinstance(features, Family)
    return is_family and features.groups_columns and not features.needs_sample


def members_of(key: Any, names: Names) -> Names:
    """The columns that a key of `features` names."""
    return key if isinstance(key, tuple | range) and key not in names else (key,)


def by_column(names: Names, features: Any) -> dict[Hashable, Choice]:
    """What `features` declares for each column."""
    choices = read_features(names, features).items()
    return {name: choice for key, choice in choices for name in members_of(key, names)}


def read_features(names: Names, features: Any) -> dict[Any, Choice]:
    """`features`, checked, as a mapping from columns or tuples of them."""
    if features is None:
        return {}
    if isinstance(features, Family):
        return dict.fromkeys(names, features)
    if not isinstance(features, Mapping):
        raise ValueError(
            "features must be None, a family such as Gaussian(), or a mapping from columns to "
            f"families, but it is {show(features)}."
        )
    choices: dict[Any, Choice] = {}
    for key, choice in features.items():
        if isinstance(features, Features) and choice == CONSTANT:
            choice = features.waiting.get(key, choice)
        if not (
            isinstance(choice, Family | LeftOut) or (isinstance(choice, str) and choice == "drop")
        ):
            is_prior = isinstance(choice, ConjugatePrior | Prior | Mapping)
            hint = (
                " A prior goes inside its family, as in Categorical(prior=...)." if is_prior else ""
            )
            raise ValueError(
                f'Column {show(key)} must be given a family such as Gaussian(), or "drop", but it '
                f"is given {show(choice)}.{hint}"
            )
        choices[key] = choice if isinstance(choice, Family | LeftOut) else DROPPED
    members = [name for key in choices for name in members_of(key, names)]
    if len(set(positions_of(members, names))) < len(members):
        twice = Counter(members).most_common(1)[0][0]
        raise ValueError(f"Column {show(twice)} is in features more than once. Give it one family.")
    return choices


def check_named_columns(names: Names, features: Any) -> None:
    """Refuse a family whose options name a column that X lacks, as misspelt `cuts` do."""
    for choice in features.values() if isinstance(features, Mapping) else [features]:
        if isinstance(choice, Family) and choice.named_columns:
            positions_of(choice.named_columns, names)
