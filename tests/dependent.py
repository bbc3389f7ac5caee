"""A table whose columns depend on each other within a class."""

import numpy as np
import pandas as pd


def dependent(n, seed=0):
    """Sorted by label. Only `site` with `switch`, and `a` with `b`, tell much about it."""
    rng, label = np.random.default_rng(seed), 2 * np.arange(n) // n
    site, a = rng.integers(0, 2, n), rng.normal(size=n)
    switch = site ^ label ^ (rng.random(n) < 0.15)
    return pd.DataFrame(
        {
            "id": np.arange(n),
            "site": np.array(["north", "south"])[site],
            "switch": np.array(["up", "down"])[switch],
            "a": a,
            "b": (label - 0.5) * a + rng.normal(label / 2, 1, n),
            "label": np.array(["x", "y"])[label],
        }
    )
