"""Frames, arrays, sparse matrices and files, read as tables of typed columns."""
