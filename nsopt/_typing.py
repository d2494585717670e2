"""Type aliases shared by every layer."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]
Shape: TypeAlias = tuple[int, ...]
Matrix: TypeAlias = Any
"""A 2-D NumPy array or a SciPy sparse array."""
Oracle: TypeAlias = Callable[[Floats], tuple[Any, Any]]
"""x -> (value, subgradient)."""
