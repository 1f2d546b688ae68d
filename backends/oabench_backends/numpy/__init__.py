"""The reference backend."""

from functools import cache

import numpy as np

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.contract import Backend
from oabench_backends.host import kernels

ARITHMETIC = Arithmetic(np, "cpu", kernels, np.asarray, np.asarray, np.correlate, allocate=np.empty)


@cache
def backend() -> Backend:
    from oabench_backends.arrays.backend import array_backend

    return array_backend("numpy", ARITHMETIC)
