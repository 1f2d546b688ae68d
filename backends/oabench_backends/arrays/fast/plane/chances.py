"""From the density that arrives at a stage to the chance that costs regret, at each point."""

import math

import numpy as np

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.arrays.primitives import Floats1, Floats2, Floats3, lanes, primitive
from oabench_backends.host import kernels
from oabench_backends.numerics.types import Array

ALPHA, BETA, LINE = range(3)  # of the points
REACH = 8.3  # standard deviations, beyond which a bump is lost in rounding


def _going_on_arrays(arithmetic: Arithmetic, start: int, weights: Array, arrived: Array, out: Array) -> None:
    columns = np.clip(np.arange(arrived.shape[1]) - start, 0, weights.shape[1] - 1)
    out[0, ...] = arrived * arithmetic.xp.take(weights, arithmetic.to_device(columns), axis=1)
    out[1, ...] = arrived - out[0, ...]


@primitive(_going_on_arrays)
def going_on(row: int, start: int, weights: Floats2, arrived: Floats2, out: Floats3) -> None:
    """What goes on and what stops. `weights` begin at the node `start`, and stay level beyond their ends."""
    for i in lanes(0, arrived.shape[1]):
        out[0, row, i] = arrived[row, i] * weights[row, min(max(i - start, 0), weights.shape[1] - 1)]
        out[1, row, i] = arrived[row, i] - out[0, row, i]


def _bump_arrays(
    arithmetic: Arithmetic,
    t: float,
    low: float,
    spacing: float,
    points: Array,
    sides: Array,
    out: Array,
) -> None:
    """Neighbouring points have like effects, so a block of them needs only a part of the lattice."""
    alpha, beta, line = arithmetic.to_host(points)
    _, lines, size = sides.shape
    values = arithmetic.to_host(sides).reshape(-1, size)
    line = (line + lines * (alpha > 0)).astype(np.intp)
    means = low + spacing * np.arange(size)
    reach = REACH * math.sqrt(beta.max() / t)
    sums = []
    stride = 1 + 2 * arithmetic.block // size
    for start in range(0, len(alpha), stride):
        own = slice(start, start + stride)
        near = slice(*means.searchsorted([alpha[own].min() - reach, alpha[own].max() + reach]))
        logs = kernels.log_normal_step(means[near] - alpha[own, None], 1 / t, beta[own, None])
        sums.append(np.vecdot(np.exp(logs, out=logs), values[line[own], near]))
    out[...] = arithmetic.to_device(spacing * np.concatenate(sums))


@primitive(_bump_arrays)
def bump_sums(
    point: int,
    t: float,
    low: float,
    spacing: float,
    points: Floats2,
    sides: Floats3,
    out: Floats1,
) -> None:
    """The integral of one line of `sides` against the density of the mean. The lattice starts at `low`."""
    alpha, beta = points[ALPHA, point], points[BETA, point]
    line = sides[int(alpha > 0), int(points[LINE, point])]
    total = 0.0
    centre = (alpha - low) / spacing
    width = REACH * math.sqrt(beta / t) / spacing
    first = int(max(centre - width, 0.0))
    end = int(max(min(centre + width + 1, 1.0 * line.shape[0]), 0.0))
    for i in lanes(first, end):
        total += line[i] * math.exp(kernels.log_normal_step(low + i * spacing - alpha, 1 / t, beta))
    out[point] = total * spacing
