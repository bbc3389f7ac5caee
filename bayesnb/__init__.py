"""Naive Bayes with explicit priors: maximum likelihood, MAP and the full posterior.

Names load on first use, so that the command line starts at once and a conjugate model never
imports PyMC, ArviZ or matplotlib.
"""

from typing import TYPE_CHECKING

import lazy_loader

__version__ = "0.2.0"

if not TYPE_CHECKING:  # the exports are listed once, in __init__.pyi
    __getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
