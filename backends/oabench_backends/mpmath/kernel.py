"""h in (24) at given states, for those who want to see it."""

from fractions import Fraction
from math import ceil, log10
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oabench_backends.mpmath import kernels, special_kernels
from oabench_backends.mpmath.calculus import Long
from oabench_backends.mpmath.context import lasting, mp
from oabench_backends.mpmath.space import long
from oabench_backends.numerics.types import Real

USUAL_DIGITS = 15


def kernel(states: NDArray[Any], share: Fraction, packets: int, digits: int | None) -> NDArray[Any]:
    digits = digits or USUAL_DIGITS

    def at(state: list[Real]) -> Long:
        # Far apart magnitudes cancel in δ, and a large exponent takes digits from its power.
        extreme = max(abs(log10(abs(float(size)))) for size in [*state, share, packets] if size)
        with mp.workdps(10 * ceil((digits + 4 * extreme) / 10 + 1)):
            x, s, k, y, u, epsilon = map(long, (*state, share))
            log = special_kernels.log_constant(epsilon, packets)
            if k:
                log += kernels.log_kernel(
                    s, u, kernels.deviation_step(x, k * epsilon, y, epsilon), k * packets, packets
                )
            return lasting(mp.exp(log), digits + 2)

    return np.array(list(map(at, states.T.tolist())), dtype=object)
