"""Running PyTensor graphs: once without compiling, or often after compiling only once."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor
from pymc.model.transform.conditioning import remove_value_transforms
from pymc.pytensorf import compile as compile_graph
from pytensor.compile import SharedVariable
from pytensor.graph.basic import Constant, equal_computations
from pytensor.graph.replace import clone_replace, vectorize_graph
from pytensor.graph.traversal import ancestors, io_toposort
from pytensor.tensor import TensorType

from bayesnb.arrays import Array, Parameters

#: A PyTensor function keeps its inputs in itself, so threads must take turns.
_LOCK = threading.RLock()

#: The latest graphs and their compiled functions.
_COMPILED: deque[tuple[list[Any], list[Any], Any]] = deque(maxlen=32)


def interpret(inputs: Sequence[Any], outputs: Sequence[Any]) -> Callable[..., list[Array]]:
    """A function that runs in NumPy: slow for each call, but ready at once."""
    mode = pytensor.compile.mode.Mode(linker="py", optimizer=None)
    function = pytensor.function(inputs, outputs, mode=mode, on_unused_input="ignore")

    def run(*values: Any) -> list[Array]:
        with _LOCK, np.errstate(all="ignore"):
            return list(map(np.asarray, function(*values)))

    return run


def evaluate(outputs: Sequence[Any]) -> list[Array]:
    return interpret([], outputs)() if outputs else []


def draw_prior(model: Any, names: list[str], n: int, rng: np.random.Generator) -> Parameters | None:
    """`n` draws of some variables, or None if the prior is no distribution to draw from."""
    if model.potentials or any(rv.owner.op.name in ("flat", "half_flat") for rv in model.free_RVs):
        return None
    seed = int(rng.integers(2**31))
    drawn = pm.draw([model[name] for name in names], n, random_seed=seed, mode="FAST_COMPILE")
    return {name: v if n > 1 else v[None] for name, v in zip(names, drawn, strict=True)}


def log_prior(model: Any) -> Callable[[Parameters], Parameters]:
    """A function from draws of a model's variables to the log density of each, and its potentials.

    The densities are of the variables as they are declared, and not of their transforms.
    """
    model = remove_value_transforms(model)
    variables = [*model.free_RVs, *model.potentials]
    logs = [term.sum() for term in model.logp(variables, sum=False)]
    values = [model.rvs_to_values[rv] for rv in model.free_RVs]
    batches = [value.type.clone(shape=(None, *value.type.shape))() for value in values]
    run = interpret(batches, vectorize_graph(logs, dict(zip(values, batches, strict=True))))

    def at(draws: Parameters) -> Parameters:
        given = [draws[rv.name] for rv in model.free_RVs]
        found = zip(variables, run(*given), strict=True)
        return {variable.name: np.broadcast_to(log, len(given[0])) for variable, log in found}

    return at


def _is_data(variable: Any) -> bool:
    if isinstance(variable, Constant):
        data = variable.data
        return isinstance(data, np.ndarray) and data.size > 1 and data.dtype.kind in "fb"
    return isinstance(variable, SharedVariable)


def _data_terms(inputs: Sequence[Any], output: Any) -> list[Any]:
    """The largest parts of a graph that depend on the data, and not on the inputs."""
    live, data = set(inputs), set(filter(_is_data, ancestors([output])))
    terms: dict[Any, None] = {}
    for node in io_toposort(inputs, [output]):
        if not live.isdisjoint(node.inputs):
            live.update(node.outputs)
            terms |= dict.fromkeys(term for term in node.inputs if term in data)
        elif not data.isdisjoint(node.inputs):
            data.update(node.outputs)
    return list(terms)


def compiled(
    inputs: list[Any], output: Any, finish: Callable[[Any, list[Any]], Any]
) -> Callable[..., Sequence[Array]]:
    """The list of outputs `finish(output, inputs)` as a fast function of `inputs`.

    The data in the graph become further inputs. A graph that differs from an earlier one only in
    its data, as the folds of a cross-validation do, therefore reuses that one's machine code.
    """
    terms = _data_terms(inputs, output)
    data = [
        np.array(value, order="C") if isinstance(term.type, TensorType) else value[()]
        for term, value in zip(terms, evaluate(terms), strict=True)
    ]
    fresh = [variable.type() for variable in (*terms, *inputs)]
    graph = [clone_replace(output, dict(zip((*terms, *inputs), fresh, strict=True)))]
    with _LOCK:
        for known_inputs, known, function in _COMPILED:
            if (
                function.name == finish.__name__
                and [v.type for v in known_inputs] == [v.type for v in fresh]
                and equal_computations(known, graph, known_inputs, fresh)
            ):
                break
        else:
            outputs = finish(clone_replace(graph[0]), fresh[len(terms) :])
            function = compile_graph(
                fresh, outputs, name=finish.__name__, on_unused_input="ignore", mode="NUMBA"
            )
            _COMPILED.append((fresh, graph, function))
    # Numba's own function keeps no inputs, so threads can share it, and is quicker to call.
    return partial(function.vm.jit_fn, *data)
