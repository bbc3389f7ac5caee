"""Model files: JSON and arrays in a zip. Opening one runs no code from it."""

from typing import TYPE_CHECKING

import lazy_loader

if not TYPE_CHECKING:  # the exports are listed once, in __init__.pyi
    __getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
