"""NumPy's arrays, with the primitives compiled by Numba. It is imported when the first of them is run."""

from collections.abc import Callable
from functools import cache

import numpy as np

from oabench_backends.arrays.arithmetic import Arithmetic, Loops
from oabench_backends.arrays.backend import array_backend
from oabench_backends.arrays.primitives import Primitive
from oabench_backends.contract import Backend
from oabench_backends.host import kernels


def _compiled(primitive: Primitive) -> Callable[..., None]:
    from oabench_backends.numba.loops import compiled

    return compiled(primitive)


ARITHMETIC = Arithmetic(
    np,
    "cpu",
    kernels,
    np.ascontiguousarray,
    np.asarray,
    np.correlate,
    loops=Loops(_compiled),
    allocate=np.empty,
)


@cache
def backend() -> Backend:
    return array_backend("numba", ARITHMETIC)
