"""People's CSV, TSV, Parquet and Excel files, read whole or in batches of one fixed schema."""
