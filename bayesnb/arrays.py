"""Names for the array types that the package passes around."""

from collections.abc import Hashable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]

#: Column names: a tuple, or a range for an array's columns.
Names: TypeAlias = Sequence[Hashable]

#: A family's parameters by name, each of shape (..., classes, *its dimensions).
Parameters: TypeAlias = dict[str, Floats]

#: A PyTensor variable. Its library is imported only for models that need it.
Tensor: TypeAlias = Any
