"""Names for the array types that the package passes around."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Floats = NDArray[np.floating[Any]]
type Ints = NDArray[np.integer[Any]]
type Bools = NDArray[np.bool_]

#: Column names: a tuple, or a range for an array's columns.
type Names = Sequence[Hashable]

#: A family's parameters by name, each of shape (..., classes, *its dimensions).
type Parameters = dict[str, Floats]

#: A PyTensor variable. Its library is imported only for models that need it.
type Tensor = Any
