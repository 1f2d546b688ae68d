"""The sum over y in (22): each offset in x raises s by δ, which falls between two nodes.

`shifts` has a column for each offset: δ in whole steps of s, and the part of a step that is left.
"""

import math

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.arrays.primitives import Floats1, Floats2, Floats3, lanes, primitive
from oabench_backends.host import kernels
from oabench_backends.numerics.types import Array


def _weigh_offsets(
    arithmetic: Arithmetic, s: Array, n: float, packets: float, s_step: float, shifts: Array, out: Array
) -> None:
    log_kernel, above = arithmetic.kernels.log_kernel, shifts[1, :, None]
    delta = (shifts[0, :, None] + above) * s_step
    factors = arithmetic.xp.exp(
        log_kernel(s, 1.0, delta, n, packets) - log_kernel(s + delta, 1.0, 0.0, n, packets)
    )
    out[0, ...] = factors * (1 - above)
    out[1, ...] = factors * above
    out[:, 0, :] /= 2


@primitive(_weigh_offsets)
def weigh_offsets(
    offset: int, s: Floats1, n: float, packets: float, s_step: float, shifts: Floats2, out: Floats3
) -> None:
    """The weights of the nodes below and above s + δ. The offset 0, its own mirror image, has half."""
    above = shifts[1, offset]
    delta = (shifts[0, offset] + above) * s_step
    for i in lanes(0, len(s)):
        log = kernels.log_kernel(s[i], 1.0, delta, n, packets)
        log -= kernels.log_kernel(s[i] + delta, 1.0, 0.0, n, packets)
        factor = math.exp(log) * (1.0 if offset else 0.5)
        out[0, offset, i] = factor * (1 - above)
        out[1, offset, i] = factor * above


def _convolve(
    arithmetic: Arithmetic, transposed: int, shifts: Array, weights: Array, values: Array, out: Array
) -> None:
    xp, (along, across) = arithmetic.xp, values.shape
    steps = [int(shift) for shift in arithmetic.listed(shifts[0, :])]
    reach, margin = len(steps), steps[-1] + 1

    def padded(array: Array) -> Array:
        blank = arithmetic.zeros(*array.shape[:-2], margin, array.shape[-1])
        return xp.concat([blank, array, blank], axis=-2)

    columns = xp.clip(xp.arange(-reach, across + reach, device=arithmetic.device), 0, across - 1)
    values, weights = padded(xp.take(values, columns, axis=1)), weights[..., None]
    if transposed:
        weights = padded(weights)
    total = xp.zeros_like(out)
    for offset, shift in enumerate(steps):
        first = margin - shift - 1 if transposed else margin + shift
        rows = slice(first, first + along + 1)
        left = reach - offset
        right = reach + offset
        pair = values[rows, left : left + across] + values[rows, right : right + across]
        if transposed:
            low, high = weights[1, offset, rows, :][:-1, :], weights[0, offset, rows, :][1:, :]
        else:
            low, high = weights[0, offset, :, :], weights[1, offset, :, :]
        total = arithmetic.kernels.add_cell(total, low, pair[:-1, :], high, pair[1:, :])
    out[...] = total


@primitive(_convolve)
def convolve(
    row: int, transposed: int, shifts: Floats2, weights: Floats3, values: Floats2, out: Floats2
) -> None:
    """Beyond the grid, values keep their last value along x and are 0 along s.

    A weight belongs to the node that the step starts from, which in the transpose is the one that is read.
    """
    along, across, total = values.shape[0], values.shape[1], out[row]
    for i in lanes(0, across):
        total[i] = 0.0
    for offset in range(shifts.shape[1]):
        direction = -1 if transposed else 1
        near = row + direction * int(shifts[0, offset])
        if not 0 <= near < along:
            break
        far = min(max(near + direction, 0), along - 1)
        first, second = values[near], values[far]
        low = weights[0, offset, near if transposed else row]
        high = weights[1, offset, far if transposed else row] if far != near else 0.0
        for i in lanes(0, across - offset):
            total[i] = kernels.add_cell(total[i], low, first[i + offset], high, second[i + offset])
        for i in lanes(across - offset, across):
            total[i] = kernels.add_cell(total[i], low, first[across - 1], high, second[across - 1])
        for i in lanes(0, offset):
            total[i] = kernels.add_cell(total[i], low, first[0], high, second[0])
        for i in lanes(0, across - offset):
            total[i + offset] = kernels.add_cell(total[i + offset], low, first[i], high, second[i])
