"""h in (24) at given states, for those who want to see it."""

from fractions import Fraction

import numpy as np

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.arrays.primitives import Floats1, Floats2, lanes, primitive
from oabench_backends.host import kernels
from oabench_backends.host.special_kernels import log_constant
from oabench_backends.numerics.types import Array, Floats


def kernel(arithmetic: Arithmetic, states: Floats, share: Fraction, packets: int, digits: None) -> Floats:
    logs, later = np.zeros(states.shape[1]), states[2] > 0
    if later.any():
        out = arithmetic.empty(int(later.sum()))
        given = arithmetic.to_device(np.ascontiguousarray(states[:, later], dtype=float))
        arithmetic.run(log_kernels, 1, float(share), float(packets), given, out)
        logs[later] = arithmetic.to_host(out)
    result: Floats = np.exp(logs + log_constant(float(share), packets))
    return result


def _log_kernels(arithmetic: Arithmetic, share: float, packets: float, states: Array, out: Array) -> None:
    x, s, k, y, u = (states[row, :] for row in range(5))
    delta = arithmetic.kernels.deviation_step(x, k * share, y, share)
    out[...] = arithmetic.kernels.log_kernel(s, u, delta, k * packets, packets)


@primitive(_log_kernels)
def log_kernels(_: int, share: float, packets: float, states: Floats2, out: Floats1) -> None:
    for i in lanes(0, len(out)):
        delta = kernels.deviation_step(states[0, i], states[2, i] * share, states[3, i], share)
        out[i] = kernels.log_kernel(states[1, i], states[4, i], delta, states[2, i] * packets, packets)
