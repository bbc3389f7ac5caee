"""Optimisation and sampling through PyMC, for any family. Importing this does not import PyMC."""

from bayesnb.inference.block import SampledBlock, fit_block, process_of
from bayesnb.inference.chains import ConvergenceWarning
from bayesnb.inference.solution import NoModeError

__all__ = ["ConvergenceWarning", "NoModeError", "SampledBlock", "fit_block", "process_of"]
