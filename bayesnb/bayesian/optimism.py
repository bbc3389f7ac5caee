"""Whether ArviZ's leave-one-out estimate can be believed for a calibrated model.

ArviZ takes a row out of the draws by dividing by its likelihood. The posterior holds the whole
likelihood, so dividing by a tempered one leaves part of the row in, and Pareto k does not show it.
"""

import warnings

import numpy as np
from scipy import special

from bayesnb.arrays import Floats
from bayesnb.kernels.threads import chunks

#: A gap in the sum of log probabilities is harmless below this many nats, or this share of it.
_HARMLESS_GAP, _HARMLESS_SHARE = 4, 0.05


def warn_of_optimism(log_likelihood: Floats, exact: float) -> None:
    """Compare importance sampling on (chains, draws, rows) with the `exact` leave-one-out sum."""
    n_rows = log_likelihood.shape[-1]
    by_draw = log_likelihood.reshape(-1, n_rows)
    estimate = n_rows * np.log(len(by_draw))
    for rows in chunks(n_rows, len(by_draw)):
        estimate -= special.logsumexp(-by_draw[:, rows], axis=0).sum()
    if estimate - exact > max(_HARMLESS_GAP, _HARMLESS_SHARE * abs(exact)):
        warnings.warn(
            f"az.loo and az.compare will flatter this calibrated model: they estimate about "
            f"{estimate:,.0f} where leave-one-out gives {exact:,.0f}. To compare it with others, "
            "use loo_predict_proba or bayesnb.compare.",
            stacklevel=4,
        )
