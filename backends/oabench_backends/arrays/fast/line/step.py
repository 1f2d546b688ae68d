"""The backward step: the better action at each node, and its mean after a batch."""

import math

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.arrays.fast.line.mesh import BELOW, FROM, LENGTH, SIZE, TAPS_AT_ONCE, TO
from oabench_backends.arrays.fast.line.walk import HALF, STENCIL, inner_cell, share_above
from oabench_backends.arrays.primitives import (
    Floats1,
    Floats2,
    Floats3,
    Floats4,
    Ints2,
    lanes,
    primitive,
    scratch,
)
from oabench_backends.numerics.types import Array


def _choose_and_convolve(
    arithmetic: Arithmetic,
    first: int,
    layout: Array,
    shares: Array,
    taps: Array,
    crossings: Array,
    losses: Array,
    futures: Array,
    values: Array,
    out: Array,
) -> None:
    for row in range(values.shape[0]):
        _, size, below, start, end, length = arithmetic.listed(layout[first + row, :])
        place = float(crossings[row, 0])
        inside = below + end - start
        cell = inner_cell(math.floor(place), size)
        low, high = cell + 1 - HALF, cell + 1 + HALF
        best = losses[row, 1, 0, :size] + futures[row, 0, :size]
        lower = losses[row, 0, 0, :high]
        if futures.shape[1] > 1:
            lower = lower + futures[row, 1, :high]
        weights = (place - cell) ** arithmetic.arange(STENCIL + 1) @ shares
        near = lower[low:]
        best[:low], best[low:high] = lower[:low], near + weights * (best[low:high] - near)
        values[row, :below], values[row, below:inside] = losses[row, 0, 1, :below], best[start:end]
        values[row, inside:length] = losses[row, 1, 1, : length - inside]
    if out.shape[0]:
        out[:] = arithmetic.correlate(values[0, :], taps[first - 1, :])


@primitive(_choose_and_convolve)
def choose_and_convolve(
    row: int,
    first: int,
    layout: Ints2,
    shares: Floats2,
    taps: Floats2,
    crossings: Floats2,
    losses: Floats4,
    futures: Floats3,
    values: Floats2,
    out: Floats1,
) -> None:
    """`values` are those of the better action, at all nodes that steps read. A single line may have `out`.

    The losses and futures are those of `find_crossing`.
    """
    line, sides = first + row, futures.shape[1]
    below, start, end, best = layout[line, BELOW], layout[line, FROM], layout[line, TO], values[row]
    cell = inner_cell(math.floor(crossings[row, 0]), layout[line, SIZE])
    shift = below - start
    low = cell + 1 - HALF
    high = cell + 1 + HALF
    place = crossings[row, 0] - cell
    lower, upper, future = losses[row, 0], losses[row, 1], futures[row, 0]
    rival = futures[row, sides - 1]
    weights = scratch(STENCIL)
    for i in lanes(0, STENCIL):
        weights[i] = share_above(shares, i, place)
    for i in lanes(0, below):
        best[i] = lower[1, i]
    for i in lanes(start, min(high, end)):
        best[shift + i] = lower[0, i] + (sides - 1) * rival[i]
    for i in lanes(max(low, start), min(high, end)):
        best[shift + i] += weights[i - low] * (upper[0, i] + future[i] - best[shift + i])
    for i in lanes(max(high, start), end):
        best[shift + i] = upper[0, i] + future[i]
    for i in lanes(0, layout[line, LENGTH] - shift - end):
        best[shift + end + i] = upper[1, i]
    for i in lanes(0, out.shape[0]):
        out[i] = 0.0
    for tap_0 in range(0, taps.shape[1] if out.shape[0] else 0, TAPS_AT_ONCE):
        some = scratch(TAPS_AT_ONCE)
        for tap in lanes(0, TAPS_AT_ONCE):
            some[tap] = taps[line - 1, tap_0 + tap]
        for i in lanes(0, out.shape[0]):
            total = out[i]
            for tap in range(TAPS_AT_ONCE):
                total += some[tap] * best[tap_0 + i + tap]
            out[i] = total
