"""Whether ArviZ's leave-one-out estimate can be believed for a calibrated model.

ArviZ takes a row out of the draws by dividing by its likelihood. The posterior holds the whole
likelihood, so dividing by a tempered one leaves part of the row in, and Pareto k does not show it.
"""

import warnings

import numpy as np
from scipy import special

from bayesnb.arrays import Floats, Ints
from bayesnb.data.examples import Examples
from bayesnb.data.table import Table
from bayesnb.kernels.threads import chunks
from bayesnb.model.fitted import Fitted
from bayesnb.uncertainty.leave_one_out import loo_proba

#: A gap in the sum of log probabilities is harmless below this many nats, or this share of it.
_HARMLESS_GAP, _HARMLESS_SHARE = 4, 0.05


def warn_of_optimism(fitted: Fitted, table: Table, labels: Ints, log_likelihood: Floats) -> None:
    """Compare importance sampling on (draws, rows) with the exact leave-one-out sum."""
    try:
        log_proba = loo_proba(fitted, Examples.read(table, fitted.classes[labels]), as_log=True)
    except ValueError:  # these are not the training rows, or there is no closed form
        return
    exact = log_proba[np.arange(len(labels)), labels].sum()
    n_draws, n_rows = log_likelihood.shape
    estimate = n_rows * np.log(n_draws)
    for rows in chunks(n_rows, n_draws):
        estimate -= special.logsumexp(-log_likelihood[:, rows], axis=0).sum()
    if np.isfinite(exact) and estimate - exact > max(_HARMLESS_GAP, _HARMLESS_SHARE * abs(exact)):
        warnings.warn(
            f"az.loo and az.compare will flatter this calibrated model: they estimate about "
            f"{estimate:,.0f} where leave-one-out gives {exact:,.0f}. To compare it with others, "
            "use loo_predict_proba or bayesnb.compare.",
            stacklevel=4,
        )
