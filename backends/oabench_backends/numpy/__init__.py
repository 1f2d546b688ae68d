"""The reference backend."""

import numpy as np

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.contract import Backend
from oabench_backends.host import kernels

ARITHMETIC = Arithmetic(np, "cpu", kernels, np.asarray, np.asarray, np.correlate, allocate=np.empty)


def backend() -> Backend:
    from oabench_backends.arrays.backend import array_backend

    return array_backend("numpy", ARITHMETIC)
