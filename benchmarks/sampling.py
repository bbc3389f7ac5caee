"""Smallest effective sample size per second, beside the same model written per row in PyMC.

    python benchmarks/sampling.py [--sampler pymc] [--baseline-draws 100] [--only digits]

Times run from the rows to the draws, compilation included, and imports excluded. Run it twice,
so that the caches on disk are warm. All samplers use one core and two chains, and tune for as
long as they draw. The baseline is run short, which tunes it less well: pass --baseline-draws 1000
for equal lengths.
"""

import argparse
import logging
import time

import arviz as az
import numpy as np
import pymc as pm
import xarray as xr

import bayesnb as bnb


def digits():
    X, y = map(np.asarray, bnb.datasets.load("digits"))
    X = (X > 7).astype(int)

    def per_row():
        p = pm.Beta("p", 1, 1, shape=(10, 64))
        pm.Bernoulli("x", p[y], observed=X)

    return X, y, bnb.Bernoulli(bnb.Beta(1, 1)), per_row


def gaussian():
    y = np.arange(100_000) % 3
    X = np.random.default_rng(0).normal(y[:, None], 1, (len(y), 4))

    def per_row():
        variance = pm.InverseGamma("variance", 2, 2, shape=(3, 4))
        mu = pm.Normal("mu", 0, pm.math.sqrt(variance / 0.1))
        pm.Normal("x", mu[y], pm.math.sqrt(variance)[y], observed=X)

    return X, y, bnb.Gaussian(bnb.NormalInverseGamma(0, 0.1, 2, 2)), per_row


def lengths(draws):
    return {"draws": draws, "tune": draws, "chains": 2, "cores": 1, "progressbar": False}


def measure(make, sampler, baseline_draws):
    X, y, family, per_row = make()

    def baseline():
        with pm.Model():
            per_row()
            options = lengths(baseline_draws) | {"compute_convergence_checks": False}
            return pm.sample(nuts_sampler=sampler, random_seed=0, **options)

    def ours(engine):
        options = lengths(1000) | {"nuts_sampler": sampler}
        model = bnb.NaiveBayes(family, engine=engine, sampler=options, n_threads=1, random_state=0)
        return model.fit(X, y).to_arviz(draws=1000, chains=2)

    bnb.NaiveBayes(family).fit(X, y).to_arviz(draws=1)  # imports
    runs = {"per row": baseline, "our NUTS": lambda: ours("pymc"), "exact": lambda: ours("exact")}
    rates = {}
    for name, run in runs.items():
        start = time.perf_counter()
        posterior = run().posterior
        seconds = time.perf_counter() - start
        sizes = az.ess(xr.Dataset({key: posterior[key] for key in family.parameters}))
        ess = min(float(sizes[key].min()) for key in family.parameters)
        rates[name] = ess / seconds
        print(
            f"{make.__name__:9}{name:9}{seconds:9.3f} s  ESS {ess:5.0f}  {rates[name]:11,.1f} a "
            f"second  {rates[name] / rates['per row']:9,.1f} times",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sampler", choices=["nutpie", "pymc"], default="nutpie")
    parser.add_argument("--baseline-draws", type=int, default=300)
    parser.add_argument("--only", choices=["digits", "gaussian"])
    arguments = parser.parse_args()
    logging.getLogger("pymc").setLevel(logging.ERROR)
    for make in digits, gaussian:
        if arguments.only in (None, make.__name__):
            measure(make, arguments.sampler, arguments.baseline_draws)
