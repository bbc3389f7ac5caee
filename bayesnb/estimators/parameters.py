"""The parameters that every estimator has, as scikit-learn sets them and as a fit reads them."""

import copy
import math
from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Self, get_args

import numpy as np
from sklearn.base import BaseEstimator

from bayesnb.checks import check_choice
from bayesnb.families.update import Method
from bayesnb.inference.options import check_options
from bayesnb.model.class_prior import as_shares
from bayesnb.model.fitted import Engine, Repeats, Settings
from bayesnb.tuning import changed_within, with_nested

_CHOICES = {
    "method": get_args(Method.__value__),
    "engine": get_args(Engine.__value__),
    "repeats": get_args(Repeats.__value__),
}


def seed_of(random_state: Any) -> int | None:
    """A plain seed from whatever scikit-learn or NumPy accept as a source of randomness."""
    if random_state is None or (isinstance(random_state, Integral) and int(random_state) >= 0):
        return None if random_state is None else int(random_state)
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    if isinstance(random_state, np.random.RandomState) or random_state is np.random:
        return int(random_state.randint(2**31))
    raise ValueError(
        "random_state must be None, a whole number of 0 or more, a Generator or a RandomState, "
        f"but it is {random_state!r}."
    )


class NestedParameters(BaseEstimator):
    """Lets scikit-learn's searches reach into families and priors."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters. `deep` adds those of families and priors, such as `features__alpha`."""
        own: dict[str, Any] = super().get_params(deep=False)
        return with_nested(own) if deep else own

    def set_params(self, **params: Any) -> Self:
        """Set parameters. A nested one, such as `features__Age__prior`, replaces its family or
        prior by a changed copy."""
        nested: dict[str, dict[str, Any]] = defaultdict(dict)
        own = self.get_params(deep=False)
        for path in list(params):
            name, _, rest = path.partition("__")
            if rest and name in own:
                nested[name][rest] = params.pop(path)
        for name, changes in nested.items():
            params[name] = changed_within(params.get(name, own[name]), changes, name)
        super().set_params(**params)
        return self


@dataclass(eq=False, repr=False, kw_only=True)
class EstimatorParameters(NestedParameters):
    """`NaiveBayes` documents them. As scikit-learn asks, they are checked when a fit needs them."""

    class_prior: Any = None
    method: Method = "posterior"
    engine: Engine = "auto"
    sampler: Mapping[str, Any] | None = None
    calibrate: bool | str | float | Mapping[Hashable, float] = False
    repeats: Repeats = "auto"
    unlabelled: str | float = "error"
    n_threads: int | None = None
    random_state: Any = None

    @property
    def learns_calibration(self) -> bool:
        return isinstance(self.calibrate, str | bool | np.bool_) and bool(self.calibrate)

    @property
    def calibrates_by_column(self) -> bool:
        learns_each = self.learns_calibration and self.calibrate != "temperature"
        return learns_each or isinstance(self.calibrate, Mapping)

    @property
    def learns_from_unlabelled(self) -> bool:
        return str(self.unlabelled) not in ("error", "skip")

    @property
    def _fixed_weight(self) -> float | None:
        """Of a row without a label, unless the labelled rows are to choose it."""
        return None if isinstance(self.unlabelled, str) else float(self.unlabelled)

    def settings(self) -> Settings:
        """The parameters, checked and copied."""
        for name, choices in _CHOICES.items():
            check_choice(name, getattr(self, name), choices)
        self._check_unlabelled()
        if not (self.sampler is None or isinstance(self.sampler, Mapping)):
            raise ValueError(
                f"sampler must be a dict of options for pm.sample, but it is {self.sampler!r}."
            )
        if self.sampler:
            check_options(self.sampler)
        return Settings(
            method=self.method,
            class_prior=copy.copy(as_shares(self.class_prior)),
            engine=self.engine,
            sampler=copy.copy(self.sampler),
            exponent=_fixed_exponent(self.calibrate),
            n_threads=thread_count(self.n_threads),
            seed=seed_of(self.random_state),
            repeats=self.repeats,
            keeps_margins=self.calibrates_by_column,
        )

    def _check_unlabelled(self) -> None:
        given: Any = self.unlabelled
        if given is EstimatorParameters.unlabelled:
            return
        is_weight = (
            isinstance(given, Real) and not isinstance(given, bool) and 0 <= float(given) <= 1
        )
        if not (is_weight or str(given) in ("error", "skip", "learn")):
            raise ValueError(
                'unlabelled must be "error", "skip", "learn" or a weight from 0 to 1, but it is '
                f"{given!r}."
            )
        if self.learns_from_unlabelled and self.learns_calibration:
            raise ValueError(
                "A calibration is learned by leaving out counted rows, so it cannot join learning "
                "from unlabelled ones. Fix the exponent, as in calibrate=0.2, or use "
                'unlabelled="skip".'
            )


def _fixed_exponent(calibrate: Any) -> float | dict[Hashable, float]:
    def is_exponent(value: Any) -> bool:
        return isinstance(value, Real) and 0 <= float(value) < math.inf

    if isinstance(calibrate, bool | np.bool_) or str(calibrate) == "temperature":
        return 1.0
    if isinstance(calibrate, Mapping) and all(map(is_exponent, calibrate.values())):
        return {name: float(value) for name, value in calibrate.items()}
    if is_exponent(calibrate):
        return float(calibrate)
    raise ValueError(
        'calibrate must be True, False, "temperature", an exponent of 0 or more, or a mapping from '
        f"each column to one, but it is {calibrate!r}."
    )


def thread_count(n_threads: Any) -> int | None:
    if n_threads is None or (isinstance(n_threads, Integral) and n_threads == -1):
        return None
    if isinstance(n_threads, Integral) and int(n_threads) > 0:
        return int(n_threads)
    raise ValueError(f"n_threads must be 1 or more, or None for all, but it is {n_threads!r}.")
