"""CSV, TSV, Parquet and Excel files, read whole or in batches of one fixed schema.

`reader.DataFile` takes a file through these stages, under the user's `options`:

1. Split it into cells: `delimited` (with `quotes`), `workbook` (with `sheet_xml`) or `parquet`.
2. Find the header and the table's columns in the first rows: `table_layout`.
3. Drop what is not data: empty rows and repeated headers (`rows`), totals and notes (`footer`).
4. Try every format on every cell of a column: `scan`, with `formats`, `units` and `dates`.
5. Choose each column's type, or say why it is ambiguous: `type_inference`.
6. Parse each batch in those types: `column_type`.

Parquet skips 2 and 3. `reading` is what a saved model remembers of its training file.
"""

from typing import TYPE_CHECKING

import lazy_loader

if not TYPE_CHECKING:  # the exports are listed once, in __init__.pyi
    __getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
