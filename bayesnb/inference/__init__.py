"""Optimisation and sampling through PyMC, for any family. Only `backend` imports PyMC."""

from bayesnb.blocks.chains import ConvergenceWarning
from bayesnb.blocks.posterior import NoModeError

__all__ = ["ConvergenceWarning", "NoModeError"]
