"""How far to trust a prediction."""

from typing import Any

from bayesnb.arguments import check_count, check_share
from bayesnb.arrays import Array, Bools, Floats
from bayesnb.data.labels import match_labels, read_weights
from bayesnb.deferred import pd
from bayesnb.estimators.base import Core, seed_of
from bayesnb.priors import ByColumn
from bayesnb.summary import Examples


class Uncertain(Core):
    @property
    def exponents_(self) -> ByColumn:
        """The power of each column's likelihood: 1 unless calibrated, and 0 if it is ignored."""
        return self._fitted.exponents

    def loo_predict_proba(self, X: Any, y: Any, sample_weight: Any = None) -> Floats:
        """Each training row's probabilities under the model without it, as (rows, classes).

        The row is subtracted from the statistics, exactly, and the priors in `prior_` stay. A model
        that learns its calibration learns exponents and priors again, without the row's fold. The
        arguments must be those that `fit` was given. A row leaves with all its weight, unless that
        is a count (see `repeats`).
        """
        from bayesnb.uncertainty.calibration import calibrated_loo_proba
        from bayesnb.uncertainty.leave_one_out import among_classes, loo_proba

        fitted = self._fitted
        examples = among_classes(fitted, Examples.read(self._table(X), y, sample_weight))
        if self._learns_calibration:
            return calibrated_loo_proba(fitted, examples, self.calibrate != "temperature")
        return loo_proba(fitted, examples)

    def log_evidence(self) -> float:
        """The exact log marginal likelihood of the training rows and labels, given `prior_`.

        It belongs to the generative model, so calibration does not change it.
        """
        from bayesnb.uncertainty.leave_one_out import log_evidence

        return log_evidence(self._fitted)

    def _seed_for_draws(self, what: str, prob: float, draws: int, random_state: Any) -> int | None:
        from bayesnb.uncertainty.intervals import require_posterior

        require_posterior(self._fitted, what)
        check_share("prob", prob)
        check_count("draws", draws, 2)
        return self._fitted.settings.seed if random_state is None else seed_of(random_state)

    def predict_interval(
        self, X: Any, prob: float = 0.9, *, draws: int = 1000, random_state: Any = None
    ) -> Floats:
        """Equal-tailed credible intervals of P(class | row), of shape (rows, classes, 2).

        They show what is unknown about the parameters, and not whether the model is wrong.

        Parameters
        ----------
        prob : float, default 0.9
            The posterior probability that an interval holds.
        draws : int, default 1000
            How many sets of parameters to draw.
        random_state : int, Generator or RandomState, optional
            By default the model's. With a seed, a row's answer ignores the rows beside it.
        """
        from bayesnb.uncertainty.intervals import intervals

        seed = self._seed_for_draws("predict_interval", prob, draws, random_state)
        return intervals(self._fitted, self._query(X), float(prob), int(draws), seed)

    def predict_uncertainty(
        self, X: Any, prob: float = 0.9, *, draws: int = 1000, random_state: Any = None
    ) -> Any:
        """A DataFrame that says how far to trust each row's prediction.

        The arguments are those of `predict_interval`. The columns are:

        label, probability, lower, upper
            The prediction, its probability, and the credible interval of that.
        entropy, aleatoric, epistemic
            The doubt in bits, split into what more training rows would leave and would remove.
        used, unseen
            How many cells or words were evidence, and how many never occurred in training.
        novelty
            From 0, as typical as the training rows of that class, to 1, wholly foreign.
        """
        from bayesnb.uncertainty.intervals import spread
        from bayesnb.uncertainty.novelty import familiarity

        seed = self._seed_for_draws("predict_uncertainty", prob, draws, random_state)
        fitted, table = self._fitted, self._query(X)
        proba = fitted.proba(table)
        labels = proba.argmax(axis=1)
        columns = {
            "label": fitted.classes[labels],
            "probability": proba.max(axis=1),
            **spread(fitted, table, labels, float(prob), int(draws), seed),
            **familiarity(fitted, table, labels),
        }
        # A Series may be a column, whose index names the rows, or one row, whose index does not.
        indexed = isinstance(X, pd.DataFrame | pd.Series) and len(X) == len(table)
        return pd.DataFrame(columns, X.index if indexed else None)

    def predict_set(self, X: Any, coverage: float = 0.9, *, by_class: bool = False) -> Bools:
        """Sets of classes that hold the truth as often as asked, as booleans (rows, classes).

        The model must have learned a calibration. Coverage holds on average over rows like those
        of training, even if the model is wrong. No set is empty.

        Parameters
        ----------
        coverage : float, default 0.9
        by_class : bool, default False
            Give the coverage to each class, however rare. The sets grow: a class with too few
            rows to tell (under 9, for 0.9) is in all of them.
        """
        from bayesnb.uncertainty.sets import predict_set

        check_share("coverage", coverage)
        return predict_set(self._fitted, self._query(X), float(coverage), by_class)

    def decide(self, X: Any, costs: Any = None, *, abstain: float | None = None) -> Array:
        """The action of least expected cost for each row, of shape (rows,).

        Parameters
        ----------
        costs : DataFrame, mapping or array, optional
            A DataFrame with a row for each true class and a column for each action, or a mapping
            from action to class to cost. In an array of shape (classes, classes), the actions
            are the classes. By default a wrong class costs 1.
        abstain : float, optional
            The cost of one more action, "abstain", whatever the truth.
        """
        from bayesnb.uncertainty.decisions import cheapest, read_costs

        return cheapest(self.predict_proba(X), *read_costs(costs, self.classes_, abstain))

    def abstention_table(
        self, X: Any, y: Any, sample_weight: Any = None, *, steps: int = 10
    ) -> Any:
        """Error against the share of rows answered, on labelled rows that `fit` did not see.

        Each of the DataFrame's at most `steps` lines answers the rows whose top probability is
        `threshold` or more: the share `answered`, their number `rows`, and their `error` rate.
        """
        from bayesnb.uncertainty.decisions import abstention_table

        check_count("steps", steps, 1)
        proba = self.predict_proba(X)
        wrong = proba.argmax(axis=1) != match_labels(y, len(proba), self.classes_)
        weights = read_weights(sample_weight, len(proba))
        return abstention_table(proba.max(axis=1), wrong, weights, int(steps))
