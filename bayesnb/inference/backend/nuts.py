"""The posterior by NUTS: nutpie's if it is installed, else PyMC's."""

import ctypes
import logging
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op

from bayesnb.arrays import Floats
from bayesnb.blocks.chains import Chains
from bayesnb.checks import check_size
from bayesnb.deferred import Deferred
from bayesnb.inference.backend.density import Density, Target
from bayesnb.inference.interrupts import uncatchable
from bayesnb.inference.options import COMMON_OPTIONS
from bayesnb.kernels.threads import one_blas_thread

nutpie: Any = Deferred("nutpie")  # it is optional
compiled_pyfunc: Any = Deferred("nutpie.compiled_pyfunc")

_STATS = ("diverging", "energy", "step_size", "n_steps")


@one_blas_thread()  # threads that share a tiny triangular solve mostly wait for each other
def sample(density: Density, names: list[str], given: Mapping[str, Any], seed: int) -> Chains:
    """Draws of the named variables. `given` holds options for `pm.sample`."""
    watched = sys.stdout.isatty() or "ipykernel" in sys.modules
    options = {"draws": 1000, "chains": 4, "cores": 1, "progressbar": watched, "random_seed": seed}
    options |= given
    if given.get("callback") is not None:
        options["callback"] = uncatchable(given["callback"])
    if "nuts" not in options:
        options.setdefault("target_accept", 0.9 if density.is_hierarchical else 0.8)
    plain = set(options) <= COMMON_OPTIONS
    sampler = options.pop("nuts_sampler", None)
    sampler = sampler or ("nutpie" if plain and find_spec("nutpie") else "pymc")
    shape, size = (options["chains"], options["draws"]), len(density.start)
    remedy = "Ask for fewer draws in sampler=, or use a conjugate prior, which needs none."
    check_size(4 * shape[0] * shape[1] * size, f"Sampling {density.title}", remedy)
    if sampler == "nutpie" and plain:
        run = _nutpie
    elif sampler == "pymc" and not {"initvals", "step"} & set(options):
        run = _pymc
    else:  # these need the model itself, and compile it in their own way
        trace = _sample_model(density.model, nuts_sampler=sampler, **options)
        return Chains({name: trace.posterior[name].to_numpy() for name in names}, _stats(trace))

    centre, scales = density.start, density.scales(density.start, "posterior")
    trace = run(density.standardised("posterior", centre, scales), size, options)
    z = trace.posterior["z"].to_numpy()
    values = density.expand(centre + scales * z.reshape(-1, size), names)
    by_chain = {name: v.reshape(*z.shape[:2], *v.shape[1:]) for name, v in values.items()}
    return Chains(by_chain, _stats(trace))


def _stats(trace: Any) -> dict[str, Any]:
    stats = trace.sample_stats
    return {name: stats[name].to_numpy() for name in _STATS if name in stats}


def _nutpie(target: Target, size: int, options: dict[str, Any]) -> Any:
    if not find_spec("nutpie"):
        raise ImportError('nuts_sampler="nutpie" needs nutpie: pip install "bayesnb[nutpie]".')

    def start_chain() -> Target:
        # nutpie's thread is not Python's, which would make and free a state for it around every
        # call. That costs as much as a small model's density. An extra hold keeps the state, of
        # a few kilobytes, for good.
        ctypes.pythonapi.PyGILState_Ensure()
        return target

    # Not compile_pymc_model, which takes seconds for every fit and keeps nothing on disk.
    compiled = compiled_pyfunc.from_pyfunc(
        size,
        start_chain,
        lambda *_: lambda z: {"z": np.array(z)},
        [np.dtype(float)],
        [(size,)],
        ["z"],
        make_initial_point_fn=lambda seed: np.random.default_rng(seed).uniform(-2, 2, size),
    )
    return nutpie.sample(
        compiled,
        **{
            key: options[key]
            for key in ("draws", "tune", "chains", "target_accept")
            if key in options
        },
        cores=1,  # the target holds Python's lock, so threads would only wait for each other
        seed=int(np.random.default_rng(options["random_seed"]).integers(2**31)),
        progress_bar=bool(options["progressbar"]),
        save_warmup=False,
    )


class _Precompiled(Op):  # type: ignore[misc]
    """A target as a node of a graph, so that `pm.sample` has nothing to compile."""

    def __init__(self, target: Target) -> None:
        self.target = target

    def make_node(self, z: Any) -> Any:
        return Apply(self, [z], [pt.dscalar(), z.type()])

    def perform(self, node: Any, inputs: list[Floats], outputs: list[list[Any]]) -> None:
        logp, outputs[1][0] = self.target(inputs[0])
        outputs[0][0] = np.asarray(logp)

    def pullback(self, inputs: list[Any], outputs: list[Any], gradients: list[Any]) -> list[Any]:
        return [gradients[0] * outputs[1]]


def _pymc(target: Target, size: int, options: dict[str, Any]) -> Any:
    with pm.Model() as model:
        pm.Potential("target", _Precompiled(target)(pm.Flat("z", shape=size))[0])
    options = options | {"compile_kwargs": {"mode": "FAST_COMPILE"}}
    return _sample_model(model, nuts_sampler="pymc", **options)


@contextmanager
def _quiet() -> Iterator[None]:
    logger = logging.getLogger("pymc")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        with np.errstate(all="ignore"):  # the first steps of tuning may overflow
            yield
    finally:
        logger.setLevel(level)


def _sample_model(model: Any, **options: Any) -> Any:
    with _quiet():
        return pm.sample(model=model, **options | {"compute_convergence_checks": False})
