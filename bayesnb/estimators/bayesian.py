"""The model as PyMC and ArviZ see it."""

from typing import TYPE_CHECKING, Any

import numpy as np

from bayesnb.arrays import Ints
from bayesnb.data.labels import match_labels, read_weights
from bayesnb.data.table import Table
from bayesnb.estimators.base import Core, seed_of
from bayesnb.summary import Examples

if TYPE_CHECKING:
    import pandas as pd

    from bayesnb.bayesian.findings import Diagnosis


class Bayesian(Core):
    def _labelled_rows(self, X: Any, y: Any) -> tuple[Table, Ints]:
        if X is None or y is None:
            raise ValueError(f"{'X' if X is None else 'y'} is None. Give rows and their labels.")
        table = self._table(X)
        return table, match_labels(y, len(table), self._fitted.classes)

    def _generator(self, random_state: Any) -> np.random.Generator:
        seed = self._fitted.settings.seed if random_state is None else seed_of(random_state)
        return np.random.default_rng(seed)

    def summary(self, prob: float = 0.9, features: Any = None) -> "pd.DataFrame":
        """Every parameter by MLE, by MAP and in full, under the one prior in `prior_`.

        Parameters
        ----------
        prob : float, default 0.9
            The posterior probability of the equal-tailed interval.
        features : name or list of names, optional
            Only these columns, words, or levels such as "Sex=male".

        Returns
        -------
        DataFrame
            Indexed by (parameter, label, feature), with the columns mle, map, mean, sd, lower,
            upper, and boundary, which marks a MAP on the edge of its range. What does not exist,
            such as the mean of an improper posterior, is NaN.
        """
        from bayesnb.bayesian.summaries import summary

        return summary(self._fitted, prob, features)

    def to_pymc(self, X: Any = None, y: Any = None, sample_weight: Any = None) -> Any:
        """The generative `pm.Model`, with the priors in `prior_`.

        Given X of shape (rows, columns) and y, it observes them as "x" and "y". Without them, the
        likelihood is that of the training rows, from their sufficient statistics: the same
        posterior, much faster to sample. Weights and fractional counts make it a `pm.Potential`.
        """
        from bayesnb.bayesian.generative import to_pymc

        if X is None and y is None:
            return to_pymc(self._fitted, None)
        table, labels = self._labelled_rows(X, y)
        return to_pymc(self._fitted, (table, labels, read_weights(sample_weight, len(table))))

    def to_arviz(
        self,
        X: Any = None,
        y: Any = None,
        draws: int | None = None,
        chains: int | None = None,
        *,
        features: Any = None,
        joint: bool = False,
        random_state: Any = None,
    ) -> Any:
        """Posterior draws for ArviZ: exact and independent wherever there is a closed form.

        Parameters
        ----------
        X, y : rows of shape (rows, columns) and their labels, optional
            They add the prior, the prior and posterior predictive, the observed data, and the
            log likelihood that `az.loo` and `az.compare` need: log P(label | row, parameters).
        draws, chains : int, optional
            By default 1000 and 4, or as many as the sampler drew.
        features : name or list of names, optional
            Only these columns, words, or levels such as "Sex=male".
        joint : bool, default False
            Give log p(row, label | parameters) as the log likelihood instead. It judges how well
            the rows are described, so it compares only models of the same columns and units.
        random_state : int, Generator or RandomState, optional
            By default, the model's.

        Returns
        -------
        InferenceData under ArviZ 0.x, or DataTree
            Parameters have the dimensions (chain, draw, class_label, feature). With several
            families, their names and "feature" begin with the family, as in "gaussian_mu".
        """
        from bayesnb.bayesian.groups import to_arviz

        rows = None if X is None and y is None else self._labelled_rows(X, y)
        rng = self._generator(random_state)
        data = to_arviz(self._fitted, rows, draws, chains, features, joint, rng)
        is_calibrated = any((block.exponents != 1).any() for block in self._fitted.blocks)
        if rows is not None and is_calibrated and not joint:
            self._check_leave_one_out(data, *rows)
        return data

    def _check_leave_one_out(self, data: Any, table: Table, labels: Ints) -> None:
        from bayesnb.bayesian.optimism import warn_of_optimism
        from bayesnb.uncertainty.leave_one_out import loo_proba

        examples = Examples.read(table, self._fitted.classes[labels])
        try:
            log_proba = loo_proba(self._fitted, examples, as_log=True)
        except ValueError:  # these are not the training rows, or there is no closed form
            return
        exact = log_proba[np.arange(len(labels)), labels].sum()
        if np.isfinite(exact):
            warn_of_optimism(data["log_likelihood"]["y"].to_numpy(), float(exact))

    def simulate(
        self,
        n: int,
        *,
        prior: bool = False,
        return_parameters: bool = False,
        random_state: Any = None,
    ) -> tuple[Any, ...]:
        """Draw labelled rows from the fitted model, or from its `prior`.

        All the rows share one value of the parameters: the method's estimate, or under
        "posterior" and from the prior, one draw.

        Returns
        -------
        X : DataFrame, or array if the model was fitted on one, of shape (n, columns)
            A column that the model leaves out is missing.
        y : array of shape (n,)
        parameters : dict, if `return_parameters`
            The values used, under their names in `to_arviz`.
        """
        from bayesnb.bayesian import simulation

        fitted, rng = self._fitted, self._generator(random_state)
        fitted.require_generative("simulate")
        if prior:
            truth = simulation.from_prior(fitted, rng)
        elif fitted.settings.method == "posterior":
            truth = simulation.from_posterior(fitted, rng)
        else:
            truth = simulation.estimated(fitted)
        rows = simulation.draw_rows(fitted, truth, n, rng)
        return (*rows, simulation.labelled(fitted, truth)) if return_parameters else rows

    def diagnose(self, X: Any, y: Any, *, random_state: Any = 0) -> "Diagnosis":
        """What to worry about in this fit, and what to try, judged on rows and their labels.

        It checks the sampler, parameters that the prior decides, columns whose family fits badly,
        and pairs of columns that depend on each other within a class. Print the result, or read
        its `table`.
        """
        from bayesnb.bayesian.diagnosis import diagnose

        return diagnose(self._fitted, *self._labelled_rows(X, y), self._generator(random_state))
