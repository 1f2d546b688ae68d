"""Gaussian steps between the lines of two stages, each line on a lattice of its own.

A batch on the arm that has had more of them teaches little, so it is a short step, and its line needs a fine
lattice. Spacings are powers of two apart, which makes most steps convolutions.
"""

import math

import numpy as np

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.arrays.fast.line.mesh import TAPS_AT_ONCE
from oabench_backends.arrays.fast.line.walk import NODES_PER_SD, sum_gaussians
from oabench_backends.arrays.fast.resolution import Resolution
from oabench_backends.arrays.primitives import Floats2, Ints2, lanes, primitive, scratch
from oabench_backends.model.two_arms import TwoArmSchedule
from oabench_backends.numerics.types import Array, Floats

# The columns of a move's places: the row that it reads, that row's size, and the size of its output.
SOURCE, SIZE, COUNT = range(3)
# And of its lengths. The output's first node is at START, where the source's is at 0.
SPACING, START, OUT_SPACING, SD, FACTOR = range(5)


def spacings(schedule: TwoArmSchedule, sds: Floats, resolution: Resolution) -> Floats:
    """For each line, one that suits the steps to it and from it."""
    needed = np.append(
        sds.min(axis=0), np.ones(len(schedule.information) - sds.shape[1]) * sds.max(initial=1)
    )
    for arm in range(2):
        np.minimum.at(needed, schedule.next_lines[arm], sds[arm])
    least = needed.min()
    result: Floats = least / (NODES_PER_SD * resolution.fineness) * 2 ** np.floor(np.log2(needed / least))
    return result


def work(places: Array, lengths: Floats, reach: float) -> float:
    """In seconds on NumPy."""
    taps = 2 * reach * lengths[..., SD] / lengths[..., SPACING]
    each = np.where(lengths[..., SPACING] == lengths[..., OUT_SPACING], 3e-10, 1e-8)
    return float((6e-5 + places[..., COUNT] * taps * each).sum())


def _move(
    arithmetic: Arithmetic, first: int, places: Array, lengths: Array, reach: float, values: Array, out: Array
) -> None:
    moves = slice(first, first + out.shape[0])
    tables = zip(arithmetic.listed(places[moves, :]), arithmetic.listed(lengths[moves, :]), strict=True)
    for row, ((source, size, count), (spacing, start, out_spacing, sd, factor)) in enumerate(tables):
        sums = sum_gaussians(arithmetic, values[source, :size], count, spacing, start, out_spacing, sd, reach)
        out[row, :count] = factor * sums


@primitive(_move)
def move(
    row: int, first: int, places: Ints2, lengths: Floats2, reach: float, values: Floats2, out: Floats2
) -> None:
    """`out[row]` is FACTOR times the mean after a step, of a row of `values` with zeros beyond its ends."""
    place, length = places[first + row], lengths[first + row]
    source, size, count, sums = values[place[SOURCE]], place[SIZE], place[COUNT], out[row]
    spacing, start, stride = (
        length[SPACING],
        length[START] / length[SPACING],
        length[OUT_SPACING] / length[SPACING],
    )
    radius, rate = math.ceil(reach * length[SD] / spacing), -((spacing / length[SD]) ** 2) / 2
    weight = length[FACTOR] * spacing / length[SD] / math.sqrt(2 * math.pi)
    for i in lanes(0, count):
        sums[i] = 0.0
    if stride == 1:
        end = math.floor(start) + 1 + radius
        for node in range(end - 2 * radius, end, TAPS_AT_ONCE):
            taps = scratch(TAPS_AT_ONCE)
            for tap in lanes(0, TAPS_AT_ONCE):
                taps[tap] = weight * math.exp((node + tap - start) ** 2 * rate) if node + tap < end else 0.0
            low = min(max(-node, 0), count)
            high = max(min(size - node - TAPS_AT_ONCE + 1, count), low)
            for i in lanes(low, high):
                total = sums[i]
                for tap in range(TAPS_AT_ONCE):
                    total += taps[tap] * source[node + i + tap]
                sums[i] = total
            # Near the source's ends, only some of the taps meet it.
            for side in range(2):
                near = high if side else max(low - TAPS_AT_ONCE, 0)
                for i in lanes(near, min(high + TAPS_AT_ONCE, count) if side else low):
                    for tap in range(max(-node - i, 0), min(size - node - i, TAPS_AT_ONCE)):
                        sums[i] += taps[tap] * source[node + i + tap]
    else:
        for i in lanes(0, count):
            at, total = start + stride * i, 0.0
            for node in range(max(math.floor(at) + 1 - radius, 0), min(math.floor(at) + 1 + radius, size)):
                total += math.exp((node - at) ** 2 * rate) * source[node]
            sums[i] = weight * total
