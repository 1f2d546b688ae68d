"""The choice at one stage: its crossings, and the lesser loss with the kinks there corrected.

A plain sum over min(r₁, r₂) is of second order. Here each node near a crossing gets the integral, on the
side that goes on, of its Lagrange basis function, which keeps the order of the interpolation.
"""

import math

import numpy as np

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.arrays.fast.plane.crossings import (
    BAR,
    PLACE,
    SIGN,
    crossing_arrays,
    find_crossings,
    go_loss,
)
from oabench_backends.arrays.fast.plane.lattice import HALF, STENCIL
from oabench_backends.arrays.fast.plane.mixing import combine
from oabench_backends.arrays.primitives import Floats1, Floats2, Floats3, Floats4, lanes, on_host, primitive
from oabench_backends.numerics.stencils import step_polynomials
from oabench_backends.numerics.types import Array, Floats, Indices


def weight_above(steps: Floats2, place: float, node: int) -> float:
    """A node's weight in the integral from `place` upwards. `steps` is `step_polynomials(STENCIL)`."""
    cell = math.floor(place)
    near, weight = node - cell + HALF - 1, 0.0
    if not 0 <= near < STENCIL:
        return 1.0 * (near > 0)
    for power in range(STENCIL + 1):
        weight = weight * (place - cell) + steps[STENCIL - power, near]
    return weight


def weights_around(place: Floats) -> tuple[Indices, Floats]:
    """The stencil around each place, and `weight_above` there."""
    cell = np.floor(place)[:, None]
    terms = (place[:, None] - cell) ** np.arange(STENCIL + 1.0)
    return cell.astype(np.intp) + np.arange(1 - HALF, 1 + HALF), terms @ step_polynomials(STENCIL)


@on_host
def _lesser_arrays(stop: Floats, go: Floats, table: Floats, out: Floats) -> None:
    row, _slot = found = table[..., SIGN].nonzero()
    sign, place = table[found].T[:BAR]
    nodes, weights = weights_around(place)
    inside = (nodes >= 0) & (nodes < out.shape[1])
    cells = (row[:, None] * out.shape[1] + nodes)[inside]
    weights = (sign[:, None] * (weights - (nodes > place[:, None])))[inside]
    np.add.at(np.minimum(stop, go, out=out).reshape(-1), cells, weights * (go - stop).take(cells))


def _choose_arrays(
    arithmetic: Arithmetic,
    band: int,
    top: int,
    probe: int,
    stride: int,
    remaining: float,
    stake: float,
    least: float,
    *arrays: Array,
) -> None:
    _, _, ratios, bumps, future, table, probes, losses, out = arrays
    height, size = future.shape
    losses[...] = ratios[top : top + height, :] @ bumps[band, :, :, :size]
    loss, table = losses[1, ...], table[top : top + height, ...]
    stop = remaining * losses[0, ...]
    go = stake * loss + arithmetic.xp.maximum(future, 0.0)
    crossing_arrays(arithmetic, remaining, least, stop, go, loss, table)
    _lesser_arrays(arithmetic, stop, go, table, out)
    probed = arithmetic.xp.reshape(future[:, ::stride], (-1,))
    probes[probe : probe + probed.shape[0]] = probed


@primitive(_choose_arrays, lanes=256)
def choose(
    row: int,
    band: int,
    top: int,
    probe: int,
    stride: int,
    remaining: float,
    stake: float,
    least: float,
    to_powers: Floats2,
    steps: Floats2,
    ratios: Floats2,
    bumps: Floats4,
    future: Floats2,
    table: Floats3,
    probes: Floats1,
    losses: Floats3,
    out: Floats2,
) -> None:
    """Gives values whose plain sum along a row integrates the lesser loss, and g₁ and g₂ as the `losses`.

    The band's crossings go into the `table` from its `top`, and its `future` into the `probes` from `probe`.
    """
    gain, loss, later, slots = losses[0, row], losses[1, row], future[row], table[top + row]
    for side in range(2):
        combine(ratios[top + row], bumps[band, side], 0, len(later), losses[side, row])
    count = (len(later) + stride - 1) // stride
    for i in lanes(0, len(later)):
        out[row, i] = min(remaining * gain[i], go_loss(stake, loss, later, i))
    for i in lanes(0, count):
        probes[probe + row * count + i] = later[i * stride]
    find_crossings(remaining, stake, least, gain, loss, later, to_powers, slots)
    for slot in range(slots.shape[0]):
        sign, place = slots[slot, SIGN], slots[slot, PLACE]
        if sign == 0:
            break
        for i in lanes(max(int(place) + 1 - HALF, 0), min(int(place) + 1 + HALF, len(later))):
            excess = go_loss(stake, loss, later, i) - remaining * gain[i]
            out[row, i] += sign * (weight_above(steps, place, i) - (i > place)) * excess
