"""Model files: JSON and arrays in a zip. Opening one runs no code from it."""
