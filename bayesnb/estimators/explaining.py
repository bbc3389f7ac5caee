"""Why a prediction is what it is."""

import copy
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

from bayesnb.estimators.base import Core, seed_of
from bayesnb.priors import ByColumn

if TYPE_CHECKING:
    from bayesnb.explain.description import Description
    from bayesnb.explain.explanation import Explanation


class Explaining(Core):
    def explain(
        self,
        X: Any,
        *,
        target: Any = None,
        reference: Any = None,
        prob: float | None = None,
        draws: int = 1000,
        random_state: Any = None,
    ) -> "Explanation":
        """Each row's working, and the weight of evidence of each of its features or words.

        Parameters
        ----------
        X : table of shape (rows, columns)
        target, reference : label, or array-like of shape (rows,), optional
            The weights are for `target` and against `reference`: by default, the predicted class
            and the runner-up.
        prob : float, optional
            Also give each weight's equal-tailed interval, from `draws` draws of the posterior.
        random_state : int, Generator or RandomState, optional
            By default, the model's.

        Returns
        -------
        Explanation
            It prints itself, and has the DataFrames `.working(row)`, `.evidence(row)`,
            `.predictions`, `.weights` and `.table`.
        """
        from bayesnb.explain.explanation import Explanation

        fitted = self._fitted
        seed = fitted.settings.seed if random_state is None else seed_of(random_state)
        # The tables are computed when asked for, by when the caller may have changed X.
        return Explanation.of(fitted, copy.deepcopy(X), target, reference, prob, draws, seed)

    def feature_relevance(self, *, words: bool | None = None, inclusion: float = 0.5) -> Any:
        """The features ranked by what each, on its own, tells about the class.

        Parameters
        ----------
        words : bool, optional
            Whether a column of text gets a line for each word. By default, if it is the only one.
        inclusion : float, default 0.5
            The prior probability that a feature matters.

        Returns
        -------
        DataFrame of shape (features, 4)
            `information_gain` in bits, the posterior `probability` that the feature's distribution
            differs between classes, its `log_bayes_factor`, and which `prior` that used.
        """
        from bayesnb.explain.relevance import feature_relevance

        return feature_relevance(self._fitted, words, inclusion)

    def tables(self, features: Sequence[Hashable] | None = None) -> ByColumn:
        """Each column's fitted table, as `from_tables` takes it: a DataFrame of classes by levels,
        words or parameters. Under `method="posterior"` it holds the posterior means."""
        from bayesnb.explain.tables import tables

        return tables(self._fitted, [features] if isinstance(features, str) else features)

    def parameter_table(self, name: str) -> Any:
        """One of "mu", "variance", "p" and "rate", as a DataFrame of classes by all the columns
        (or levels, or words) that have it."""
        from bayesnb.explain.tables import parameter_table

        return parameter_table(self._fitted, name)

    def describe(self) -> "Description":
        """The classes, and the family of each column, ready to print."""
        from bayesnb.explain.description import Description

        return Description(self._fitted)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """In Jupyter, the description follows scikit-learn's diagram."""
        bundle: dict[str, str] = super()._repr_mimebundle_(**options)
        if hasattr(self, "fitted_") and "text/html" in bundle:
            bundle["text/html"] += self.describe()._repr_html_()
        return bundle
