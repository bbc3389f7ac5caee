"""A fitted model as PyMC and ArviZ see it: summaries, draws, simulation and diagnosis."""
