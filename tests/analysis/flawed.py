"""Tables with one planted flaw in the column "x", and the family that it hurts."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import bayesnb as bnb

y = np.arange(600) % 2


class Flawed(NamedTuple):
    check: str
    X: pd.DataFrame
    family: Any
    flag: str


def table(x):
    return pd.DataFrame({"fine": np.random.default_rng(1).normal(y), "x": x})


def _cases():
    rng = np.random.default_rng(0)
    bell, chance = rng.normal(20 + 6 * y, 2), rng.random(600)
    counts, gappy = rng.poisson(5 + y), chance < 0.1 + 0.5 * y
    gaussian, poisson = (bnb.Gaussian(), "Gaussian"), (bnb.Poisson(), "Poisson")
    tight = bnb.Poisson(bnb.Gamma(5000, 1000)), "Poisson(prior=Gamma(5000, 1000))"
    loose = bnb.Poisson(bnb.Gamma(1.234567, 1)), "Poisson(prior=Gamma(1.234567, 1))"
    twin = table(0)["fine"] + rng.normal(size=600) / 3
    for name, (check, x, family) in {
        "zeros among counts": ("zeros", counts * (chance < 0.6), poisson),
        "zeros far below": ("zeros", bell * (chance < 0.6), gaussian),
        "nearly all zeros": ("zeros", 1.0 * (chance < 0.01), gaussian),
        "a cap": ("zeros", np.minimum(bell, 26), gaussian),
        "one sentinel": ("sentinel", np.where(np.arange(600) == 7, -999, bell), gaussian),
        "many sentinels": ("sentinel", np.where(chance < 0.3, 9999, counts), poisson),
        "no nines": ("sentinel", np.where(np.arange(600) == 7, -32768, bell), gaussian),
        "gaps": ("gaps", np.where(gappy, np.nan, counts), loose),
        "only gaps": ("gaps", np.where(gappy, np.nan, 5), gaussian),
        "log-normal": ("fit", rng.lognormal(y), gaussian),
        "two peaks": ("fit", rng.normal(rng.choice([-3, 3], 600)), gaussian),
        "prior": ("prior", rng.poisson(5, 600), tight),
        "twin": ("dependence", twin, gaussian),
    }.items():
        yield name, Flawed(check, table(x), *family)


CASES = dict(_cases())
