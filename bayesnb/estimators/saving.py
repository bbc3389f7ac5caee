"""Saving a model and opening it again."""

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

import bayesnb
from bayesnb.estimators.base import Core

if TYPE_CHECKING:
    from bayesnb.estimators.naive_bayes import Estimator


def _public_estimators() -> list[str]:
    return [name for name in dir(bayesnb) if name == "NaiveBayes" or name.endswith("NB")]


class Saving(Core):
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to one file, atomically, for `bayesnb.load` to open.

        The file holds no code: a `Custom` function or a tokenizer is stored by name only.
        """
        from bayesnb.storage import archive

        fitted, names = self._fitted, _public_estimators()
        public = next(kind for kind in type(self).__mro__ if kind.__name__ in names)
        parameters = {name: getattr(self, name) for name in public().get_params(deep=False)}
        if isinstance(self.random_state, np.random.Generator | np.random.RandomState):
            parameters["random_state"] = fitted.settings.seed
        archive.write(path, archive.Saved(public.__name__, parameters, fitted))


def load(
    path: str | os.PathLike[str], *, functions: Sequence[Callable[..., Any]] = ()
) -> "Estimator":
    """Open a model that `save` wrote. No code in the file is run.

    Parameters
    ----------
    path : str or path
    functions : list of functions, optional
        The model's `Custom` functions and tokenizers, if it has any. They are matched by name.
    """
    from bayesnb.storage import archive

    saved = archive.read(path, _public_estimators(), functions)
    model: Estimator = getattr(bayesnb, saved.estimator)().set_params(**saved.parameters)
    model.fitted_ = saved.fitted
    return model
