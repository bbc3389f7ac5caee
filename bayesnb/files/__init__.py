"""People's CSV, TSV, Parquet and Excel files, read whole or in batches of one fixed schema."""

from typing import TYPE_CHECKING

import lazy_loader

if not TYPE_CHECKING:  # the exports are listed once, in __init__.pyi
    __getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
